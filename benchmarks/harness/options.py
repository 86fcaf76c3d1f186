"""The options that every benchmark takes."""

import tomllib
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any


def common_parser(benchmark: str, description: str | None, bars_needed: bool) -> ArgumentParser:
    parser = ArgumentParser(
        f"python -m benchmarks.{benchmark}",
        description=description,
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "bars",
        nargs=None if bars_needed else "?",
        type=lambda text: Path(text).resolve(),
        metavar="BARS",
        help="a file or folder of bars",
    )
    add("--timezone", metavar="ZONE", help="the clock of stamps that carry no offset")
    add("--stamp", choices=["open", "close"], help="which end of a bar the vendor stamps")
    add(
        "--set",
        type=toml_keys,
        default={},
        metavar="KEYS",
        help="experiment keys for every run, such as 'train_weeks=26, horizon=\"1h\"'",
    )
    add(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep the projects here, and reuse finished ones: `thin = 1` runs and rivals always, "
        "others until wfcv's code changes",
    )
    add("--fresh", action="store_true", help="with --keep, run everything anew")
    return parser


def toml_keys(text: str) -> dict[str, Any]:
    """`a=1, b="x"` as a dictionary."""
    return tomllib.loads(f"keys = {{{text}}}")["keys"]


def reading_keys(options: Namespace) -> dict[str, str]:
    """The dataset keys that say how to read BARS."""
    return {key: value for key in ("timezone", "stamp") if (value := getattr(options, key))}
