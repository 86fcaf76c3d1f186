"""Any delimited text or Parquet file as a frame."""

from pathlib import Path

import pandas as pd

__all__ = ["read_table"]


def read_table(path: Path, *, encoding: str = "utf-8", decimal: str | None = None) -> pd.DataFrame:
    """The file's columns under their own names. A stored pandas index becomes a column."""
    if path.suffix != ".parquet":
        return pd.read_csv(path, encoding=encoding, decimal=decimal or ".")
    frame = pd.read_parquet(path)
    return frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
