"""What the last look-ahead check cleared, so that after a few more bars only those are searched.

Values that are, bit for bit, those that a shorter history gave owe nothing to the bars since.
"""

from collections.abc import Iterable

import numpy as np

from wfcv_assets.records import Record, digest_of_arrays


class Cleared(Record):
    """A digest of what a function gave for the first `rows` bars."""

    rows: int
    digest: str

    @classmethod
    def of(cls, rows: int, arrays: Iterable[np.ndarray]) -> "Cleared":
        return cls(rows=rows, digest=digest_of_arrays(arrays))
