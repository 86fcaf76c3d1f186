"""`wfcv status`."""

import json
from datetime import timedelta
from math import inf
from typing import Any

import click


@click.command()
@click.argument("experiments", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--max-age",
    metavar="TIME",
    help="Exit with 1 if a latest signal is older, e.g. 10min. Only the market's hours count.",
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
    old = [name for name, one in found.items() if limit is not None and _age(one) > limit]
    if old:
        named = (
            name + " (its holdout is sealed)" * bool(found[name]["sealed_from"]) for name in old
        )
        click.echo(
            f"Stale: no signal within {max_age} of market time for {', '.join(named)}.", err=True
        )
    return 1 if old else 0


def _age(found: dict[str, Any]) -> float:
    """By the wall clock, where the settings or the bars are in no state to tell market time."""
    ages = found["market_age_seconds"], found["age_seconds"]
    return next((age for age in ages if age is not None), inf)


def _describe(name: str, found: dict[str, Any]) -> str:
    from wfcv_assets.store.status import DIRECTIONS

    state = (
        "up to date" if found["up_to_date"] else "stalled" if found["stalled"] else "out of date"
    )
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
            f"latest signal  {DIRECTIONS[signal['direction']]}, known at {signal['known_at']} "
            f"({_length(found['age_seconds'])} ago)",
            f"               prediction {prediction}, threshold {threshold}"
            + ("" if signal["tradable"] else ", not tradable"),
            f"last fired     {found['last_fired_at'] or 'not in this fold'}",
        ]
    lines += _timing(found)
    stalled = found["stalled"] or ""
    lines += [f"stalled        {stalled}"] * bool(stalled)
    lines += [f"waiting        {text}" for text in found["waiting"] if text not in stalled]
    lines += [f"error          {text}" for text in found["errors"]]
    if (fault := found["notify_error"]) and fault not in found["errors"]:
        lines.append(f"notify error   {fault}")
    lines += [f"note           {text}" for text in found["notes"]]
    return "\n  ".join(lines)


def _timing(found: dict[str, Any]) -> list[str]:
    lines = []
    starts = {"publish_seconds": "its data was written", "delay_seconds": "its bar closed"}
    if took := [f"{_length(found[k])} after {starts[k]}" for k in starts if found[k] is not None]:
        lines.append(f"published      {', and '.join(took)}")
    if found["live"]:
        age, limit = _length(found["market_age_seconds"]), _length(found["max_age_seconds"])
        lines.append(f"live           {age} old in market time, of {limit} allowed")
    return lines


def _length(seconds: float) -> str:
    return f"{seconds:.1f} s" if abs(seconds) < 60 else str(timedelta(seconds=round(seconds)))
