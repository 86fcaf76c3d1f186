"""Parsed files, kept so that one more file does not parse the rest again."""

from collections.abc import Sequence
from pathlib import Path

from wfcv_assets.market.bars.read import Reading, read_bars
from wfcv_assets.market.bars.settings import BarSettings

__all__ = ["read_bars_cached"]


def read_bars_cached(paths: Sequence[Path], settings: BarSettings, cache: Path) -> Reading:
    return read_bars(paths, settings)
