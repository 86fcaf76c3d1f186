"""Results as Markdown, with the command and the hardware that gave them."""

import platform
import re
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count

from wfcv_assets.cv.workers import usable_memory

Row = dict[str, str]


def print_table(benchmark: str, rows: list[Row], notes: Iterable[str]) -> None:
    """A row may leave out columns."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    print(f"`{shlex.join(['python', '-m', f'benchmarks.{benchmark}', *sys.argv[1:]])}`\n")
    print(f"{_hardware()}\n")
    print(*(f"| {' | '.join(cells)} |" for cells in lines), sep="\n", end="\n\n")
    print(*(f"- {note}" for note in notes), sep="\n")


def cost(seconds: float, peak_bytes: int) -> Row:
    return {"Wall s": f"{seconds:.2f}", "Peak GB": f"{peak_bytes / 1e9:.2f}"}


def target(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else '**missed**'}"


def progress(text: str) -> None:
    print(f"{text} ...", file=sys.stderr, flush=True)


def _hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return (
        f"{processor}, {cpu_count()} cores, {usable_memory() / 1e9:.0f} GB; {platform.system()}, "
        f"Python {platform.python_version()}, LightGBM {version('lightgbm')}."
    )
