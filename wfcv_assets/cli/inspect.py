"""`wfcv inspect`: how files are read, with no project."""

from pathlib import Path
from typing import Any

import click

from wfcv_assets.cli.tables import save_table
from wfcv_assets.errors import WfcvError


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--timezone", metavar="ZONE", help="The clock of stamps that carry no offset.")
@click.option("--stamp", metavar="open|close", help="Which end of a bar the vendor stamps.")
@click.option("--trade-dates", is_flag=True, help="Evening bars carry the next day's date.")
@click.option("--date-order", metavar="dmy|mdy|ymd", help="How to read a date like 01/02/2024.")
@click.option("--decimal", metavar=".|,", help="The decimal mark, where 1,234 could be either.")
@click.option("--encoding", metavar="NAME", help="The text encoding, if not UTF-8.")
@click.option(
    "--columns", multiple=True, metavar="PART=NAME,...", help="For example time=When,close=Px."
)
@click.option("--bar-size", metavar="TIME", help="For data too sparse to show it.")
@click.option("--resample", metavar="TIME", help="Join the bars into larger ones, such as 15min.")
@click.option("--symbol", metavar="ROOT", help="The product to keep, such as NQ.")
@click.option(
    "--prefer", multiple=True, metavar="FILE", help="Whose bars stand where files differ."
)
@click.option("--bad-prints", metavar="drop|keep", help="What to do with prices far off the last.")
@click.option(
    "--adjustment", metavar="ratio|difference|none", help="How a ready-made series was joined."
)
@click.option("--roll-dates", metavar="DATE,...|suspected", help="Rolls to adjust away.")
@click.option("--roll-cycle", metavar="NAME", help="Whose expiries suspected rolls lie near.")
@click.option("--returns", metavar="percent|points", help="Use points for prices below zero.")
@click.option(
    "--session",
    multiple=True,
    metavar="KEY=VALUE,...",
    help="The market's hours, if not CME Globex: timezone=America/New_York,open=09:30,"
    "close=16:00,weekdays=mon+tue+wed+thu+fri.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the bars table to this .parquet or .csv file.",
)
def inspect(paths: tuple[str, ...], out: Path | None, **options: Any) -> None:
    """Show how files, folders or globs of bars are read.

    Each option is the dataset setting of the same name in wfcv.toml.
    """
    from wfcv_assets.ingest.files import find_files
    from wfcv_assets.ingest.read import read_bars
    from wfcv_assets.ingest.settings import BarSettings

    settings = BarSettings.parse(_as_settings(options))
    files = sorted({file for path in paths for file in find_files(path, Path.cwd())}, key=str)
    if out is not None and out.exists() and any(out.samefile(file) for file in files):
        raise WfcvError(f"--out {out} is one of the files being read. Write it somewhere else.")
    reading = read_bars(files, settings)
    facts = reading.summary.facts()
    width = max(map(len, facts))
    for label, text in facts.items():
        click.echo(f"{label:<{width}}  {text}")
    for warning in reading.summary.warnings():
        click.echo(f"Warning: {warning}")
    if out is not None:
        save_table(reading.bars.reset_index(), out, "bars")


def _as_settings(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, shaped as `wfcv.toml` would hold them."""
    values = {key: value for key, value in options.items() if value}
    if "columns" in values:
        columns = _pairs(values["columns"], "--columns")
        values["columns"] = {k: int(v) if v.isdecimal() else v for k, v in columns.items()}
    if "session" in values:
        session = _pairs(values["session"], "--session")
        values["session"] = {k: v.split("+") if k == "weekdays" else v for k, v in session.items()}
    if values.get("roll_dates", "suspected") != "suspected":
        values["roll_dates"] = [day.strip() for day in values["roll_dates"].split(",")]
    return values


def _pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in ",".join(texts).split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise click.BadParameter("write KEY=VALUE, with commas between pairs.", param_hint=option)
    return {key.strip(): value.strip() for key, _, value in pairs}
