"""Several experiments side by side, on the period that all of them cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import Assessment, assess
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.ranking import mean, share
from wfcv_assets.evaluation.wording import RETURN_UNITS, amount, counted, number, percent
from wfcv_assets.report.axes import as_days
from wfcv_assets.report.chart import PALETTE, Chart
from wfcv_assets.report.plots import WIDE
from wfcv_assets.report.templating import render


@dataclass(frozen=True)
class Comparison:
    """A self-contained page, and its gist for a terminal."""

    html: str
    text: str


class _Entry(NamedTuple):
    evidence: Evidence
    assessment: Assessment


class _Clash(NamedTuple):
    """How one experiment's longs and another's shorts fall on the bars that both score."""

    long: str
    short: str
    bars: int
    together: int
    of_long: float
    of_short: float
    by_chance: float


def render_comparison(evidences: Sequence[Evidence]) -> Comparison:
    """Assess each experiment afresh on the common period."""
    common = _on_common_period(evidences)
    entries = [_Entry(evidence, assess(evidence)) for evidence in common]
    pairs = [(a, b) for a, b in permutations(common, 2) if 1 in a.direction and -1 in b.direction]
    clashes = [clash for pair in pairs if (clash := _clash(*pair)).bars]
    first, last = common[0].oos["ts"].iloc[[0, -1]].dt.tz_convert(common[0].session.timezone)
    period = f"{first.date()} to {last.date()}"
    keys = dict.fromkeys(key for evidence in common for key in evidence.settings)
    html = render(
        "comparison.html",
        entries=entries,
        clashes=clashes,
        period=period,
        charts=_running_totals(entries),
        differing=[key for key in keys if len({e.settings.get(key) for e in common}) > 1],
    )
    lines = [f"Common period: {period}", *map(_summary, entries), *map(_describe, clashes)]
    return Comparison(html, "\n".join(lines))


def _on_common_period(evidences: Sequence[Evidence]) -> list[Evidence]:
    if len(evidences) < 2:
        raise WfcvError("A comparison needs at least two experiments. Name another.")
    for evidence in evidences:
        if evidence.oos.empty:
            raise WfcvError(f"{evidence.name} has no out-of-sample bars to compare. Run it first.")
    firsts, lasts = ([e.oos["ts"].iloc[row] for e in evidences] for row in (0, -1))
    common = [evidence.between(max(firsts), min(lasts)) for evidence in evidences]
    if any(evidence.oos.empty for evidence in common):
        spans = zip(evidences, firsts, lasts, strict=True)
        covered = "; ".join(f"{e.name} covers {a.date()} to {b.date()}" for e, a, b in spans)
        raise WfcvError(
            f"The experiments have no common period: {covered}. "
            "Report on them one at a time, or give them data that overlaps."
        )
    # Whoever picks the best of these has tried at least this many, whatever their datasets.
    return [replace(evidence, trials=max(evidence.trials, len(common))) for evidence in common]


def _clash(long: Evidence, short: Evidence) -> _Clash:
    ours, theirs = long.instants("known_at"), short.instants("known_at")
    match = np.minimum(theirs.searchsorted(ours), len(theirs) - 1)
    shared = theirs[match] == ours
    buys = long.direction[shared] > 0
    sells = short.direction[match[shared]] < 0
    both = int((buys & sells).sum())
    shares = share(both, buys.sum()), share(both, sells.sum())
    return _Clash(long.name, short.name, len(buys), both, *shares, mean(buys) * sells.sum())


def _running_totals(entries: Sequence[_Entry]) -> list[Chart]:
    """One chart for each unit of return."""
    charts: dict[str, Chart] = {}
    for (evidence, assessment), colour in zip(entries, cycle(PALETTE)):
        scale, unit = RETURN_UNITS[evidence.unit]
        if unit not in charts:
            title = f"Running total over the market's drift, before costs ({unit})"
            charts[unit] = Chart(title, dates=True, width=WIDE, height=340)
            charts[unit].level(0)
        curve: pd.Series = assessment.judgement.curve["excess_return"] * scale
        charts[unit].line(as_days(curve.index), curve, colour, evidence.name)
    return list(charts.values())


def _summary(entry: _Entry) -> str:
    pooled, unit = entry.assessment.pooled, entry.evidence.unit
    low, high = (amount(pooled[f"excess_return_corrected_{n}"], unit) for n in ("low", "high"))
    return (
        f"{entry.evidence.name}: {entry.assessment.verdict.headline} Excess return "
        f"{amount(pooled['excess_return'], unit)} ({low} to {high}), "
        f"{counted(pooled['trades'], 'trade')}, AUC {number(pooled['auc'], 3)}."
    )


def _describe(clash: _Clash) -> str:
    return (
        f"The longs of {clash.long} and the shorts of {clash.short} fire together on "
        f"{counted(clash.together, 'bar')}: "
        f"{percent(clash.of_long, 0)} of the long signals and {percent(clash.of_short, 0)} of the "
        f"short ones. Unrelated signals would on {number(clash.by_chance)}."
    )
