"""Which bars a judgement was made on."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xxhash

from wfcv_assets.evaluation.trades import Market


class BarsStamp(NamedTuple):
    """`digest` is of their times, and of all the prices that a judgement reads."""

    rows: int
    first: pd.Timestamp
    last: pd.Timestamp
    digest: str

    @classmethod
    def of(cls, market: Market) -> Self:
        digest = xxhash.xxh3_64()
        for values in (market.times, market.opens, market.closes, market.middles):
            if values is not None:
                digest.update(np.ascontiguousarray(values).view(np.uint8).data)
        first, last = market.index[[0, -1]].tz_convert("UTC")
        return cls(len(market.index), first, last, digest.hexdigest())
