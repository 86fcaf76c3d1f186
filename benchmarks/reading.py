"""Time the reading of bars. Run it as `python -m benchmarks.reading [CASE...]`.

Each case writes synthetic one-minute bars to a temporary folder, and reads them in a fresh
process: first with an empty cache, then again with one more file.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wfcv_assets.ingest.files import find_files
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.market.synthetic import synthetic_bars
from wfcv_assets.store.parsed import read_bars_cached

ZONE = "America/New_York"
BARS_PER_WEEK = 6900
LATE_FILE = ".late.csv"  # hidden until the second read


def minute_bars(rows: int, folder: Path) -> pd.DataFrame:
    """That many bars. The next thousand go to the file that arrives late."""
    bars = synthetic_bars(rows // BARS_PER_WEEK + 2, "1min", start="1990-01-07").reset_index()
    bars[rows : rows + 1000].to_csv(folder / LATE_FILE, index=False)
    return bars[:rows]


def csv_files(folder: Path, stamp_format: str) -> None:
    bars = minute_bars(5_000_000, folder)
    wall = pa.array(bars.pop("ts").dt.tz_convert(ZONE).dt.tz_localize(None).dt.as_unit("s"))
    table = pa.Table.from_pandas(bars).add_column(0, "time", pc.strftime(wall, stamp_format))
    for number, start in enumerate(np.arange(0, len(bars), 1250)):
        pa.csv.write_csv(table.slice(start, 1250), folder / f"{number:04}.csv")


def parquet_file(folder: Path, rows: int) -> None:
    minute_bars(rows, folder).to_parquet(folder / "bars.parquet", index=False)


CASES: dict[str, tuple[Callable[[Path, Any], None], object]] = {
    "csv-iso": (csv_files, "%Y-%m-%d %H:%M:%S"),
    "csv-us": (csv_files, "%m/%d/%Y %H:%M"),
    "parquet-1.2M": (parquet_file, 1_200_000),
    "parquet-12M": (parquet_file, 12_000_000),
}


def measure(folder: Path) -> str:
    start, cpu_start = time.perf_counter(), time.process_time()
    paths = find_files(".", folder)
    reading = read_bars_cached(
        paths, BarSettings(timezone=ZONE, date_order="mdy"), folder / ".cache"
    )
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    units_per_gb = 2**30 if sys.platform == "darwin" else 2**20
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_gb
    size = f"{len(reading.bars):,} bars, {len(paths):,} files"
    return f"{size}: {wall:.1f} s ({cpu:.1f} CPU s), {peak:.2f} GB"


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    for name in sys.argv[1:] or CASES:
        write, argument = CASES[name]
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            in_fresh_process(write, folder, argument)
            print(f"{name:13} first read     {in_fresh_process(measure, folder)}", flush=True)
            (folder / LATE_FILE).rename(folder / "late.csv")
            print(f"{name:13} one more file  {in_fresh_process(measure, folder)}", flush=True)


if __name__ == "__main__":
    main()
