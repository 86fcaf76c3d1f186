"""`wfcv status`."""

import json
from datetime import timedelta
from typing import Any

import click

_DIRECTIONS = {1: "LONG", 0: "none", -1: "SHORT"}


@click.command()
@click.argument("experiments", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--max-age", metavar="TIME", help="Exit with 1 if a latest signal is older, e.g. 10min."
)
def status(experiments: tuple[str, ...], as_json: bool, max_age: str | None) -> int:
    """Show each experiment's folds, last bar and latest signal."""
    from wfcv_assets.project import Project
    from wfcv_assets.store.old_counts import old_ranking_warnings
    from wfcv_assets.store.status import experiment_status
    from wfcv_assets.validation import parse_duration

    limit = parse_duration(max_age).total_seconds() if max_age is not None else None
    project = Project.load()
    found = {name: experiment_status(project, name) for name in project.choose(experiments)}
    if as_json:
        click.echo(json.dumps({"experiments": found}))
    else:
        click.echo("\n\n".join(_describe(name, one) for name, one in found.items()))
    for warning in old_ranking_warnings(project, found):
        click.echo(f"Warning: {warning}", err=True)
    ages = {name: one["age_seconds"] for name, one in found.items()}
    old = [name for name, age in ages.items() if limit is not None and (age is None or age > limit)]
    if old:
        named = (
            name + " (its holdout is sealed)" * bool(found[name]["sealed_from"]) for name in old
        )
        click.echo(f"Stale: no signal within {max_age} for {', '.join(named)}.", err=True)
    return 1 if old else 0


def _describe(name: str, found: dict[str, Any]) -> str:
    state = "up to date" if found["up_to_date"] else "out of date"
    lines = [
        f"{click.style(name, bold=True)}: {'behind what it issued' if found['shrank'] else state}",
        "folds          " + ", ".join(f"{n} {state}" for state, n in found["folds"].items()),
        f"last bar       {found['last_bar'] or 'none read yet'}",
    ]
    if day := found["sealed_from"]:
        lines.append(f"holdout        sealed from {day}: no signal from then on")
    if signal := found["latest_signal"]:
        threshold = "none" if signal["threshold"] is None else f"{signal['threshold']:.4g}"
        prediction = (
            "none (no event)" if signal["prediction"] is None else f"{signal['prediction']:.4g}"
        )
        lines += [
            f"latest signal  {_DIRECTIONS[signal['direction']]}, known at {signal['known_at']} "
            f"({timedelta(seconds=round(found['age_seconds']))} ago)",
            f"               prediction {prediction}, threshold {threshold}"
            + ("" if signal["tradable"] else ", not tradable"),
            f"last fired     {found['last_fired_at'] or 'not in this fold'}",
        ]
    lines += [f"waiting        {text}" for text in found["waiting"]]
    lines += [f"error          {text}" for text in found["errors"]]
    lines += [f"note           {text}" for text in found["notes"]]
    return "\n  ".join(lines)
