"""`wfcv init`."""

from importlib.resources import files
from pathlib import Path

import click

from wfcv_assets.errors import WfcvError

_SAMPLE = "data/raw/synthetic_sample.parquet"


@click.command()
@click.option("--sample", is_flag=True, help="Add synthetic bars, to try wfcv on.")
def init(sample: bool) -> None:
    """Write a commented wfcv.toml here. No existing file is replaced."""
    from jinja2 import Template

    if Path("wfcv.toml").exists() and not sample:
        raise WfcvError("There is a wfcv.toml here already. Edit it, or remove it to start anew.")
    values = (
        {"bars": _SAMPLE, "horizon": "1h"}
        if sample
        else {"bars": "data/raw/nq", "horizon": "15min"}
    )
    for name in ("wfcv.toml", "workspace.yaml", "dagster.yaml"):
        if not Path(name).exists():
            template = (files(__package__) / "templates" / name).read_text(encoding="utf-8")
            text = Template(template, keep_trailing_newline=True).render(sample=sample, **values)
            Path(name).write_text(text, encoding="utf-8")
            click.echo(f"Wrote {name}")
    if not sample:
        Path(values["bars"]).mkdir(parents=True, exist_ok=True)
        click.echo(f"Put your bar files in {values['bars']}, then: wfcv run")
        return
    if not Path(_SAMPLE).exists():
        from wfcv_assets.market.synthetic import synthetic_bars
        from wfcv_assets.store.export import write_table

        # Ending in mid-week leaves the last fold open, as it is with live data.
        bars = synthetic_bars(83, "15min", edge=0.33, seed=1).iloc[:-200]
        write_table(bars.reset_index(), Path(_SAMPLE))
        click.echo(f"Wrote {_SAMPLE}: synthetic bars with a planted trend, not market data")
    click.echo("Next: wfcv run")
