"""The long form of the `metrics` table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def tidy(
    wide: pd.DataFrame, *, fold: Iterable[str] | None = None, item: Iterable[str] | None = None
) -> pd.DataFrame:
    """A row for each cell of `wide`, whose own rows are described by `fold` and `item`."""

    def repeated(labels: Iterable[str] | None) -> np.ndarray:
        each = [None] * len(wide) if labels is None else list(labels)
        return np.repeat(np.array(each, dtype=object), wide.shape[1])

    names = np.tile(wide.columns.to_numpy(object), len(wide))
    texts = {"fold": repeated(fold), "metric": names, "item": repeated(item)}
    return pd.DataFrame(texts, dtype="str").assign(value=wide.astype(float).to_numpy().ravel())
