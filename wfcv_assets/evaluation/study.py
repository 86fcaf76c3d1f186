"""Several experiments judged together: which is best, and whether to believe it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.assess import judge, judge_holdout
from wfcv_assets.evaluation.events import as_asked
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.holdout import HoldoutVerdict
from wfcv_assets.evaluation.joint import Joint, Leg, join_markets
from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.ranking import share
from wfcv_assets.evaluation.scores import score_folds
from wfcv_assets.evaluation.selection import differences_from_the_first, overfitting
from wfcv_assets.evaluation.series import SessionSeries, by_block
from wfcv_assets.evaluation.trials import Trials, weigh_trials
from wfcv_assets.evaluation.wording import setting

_YEAR = pd.Timedelta(days=365.25)


class Period(NamedTuple):
    first: pd.Timestamp
    last: pd.Timestamp


@dataclass(frozen=True)
class Member:
    """`values` are the settings that set it apart. Datasets on the same bars are one `market`.

    Its evidence is loaded when needed, since that of hundreds would not fit in memory. Members
    with the same `trial` differ only in spelling.
    """

    name: str
    values: Mapping[str, Any]
    market: str
    period: Period
    load: Callable[[], Evidence]
    trial: str | None = None

    @property
    def idea(self) -> str:
        """Its settings but for the dataset."""
        others = {key: value for key, value in self.values.items() if key != "dataset"}
        return ", ".join(f"{k} = {setting(v)}" for k, v in others.items() if v is not None)


@dataclass(frozen=True, eq=False)
class Entry:
    """A member on the period that is compared. `gap` is from the best one's ratio, with bounds."""

    member: Member
    judgement: Judgement
    scores: dict[str, float]
    notes: list[str]
    years: float
    holdout: HoldoutVerdict | None
    gap: tuple[float, float, float] = (np.nan, np.nan, np.nan)

    @property
    def judged(self) -> bool:
        return self.judgement.verdict.conclusion not in ("too few", "holding")

    @property
    def t(self) -> float:
        return self.judgement.earnings.excess.t if self.judged else np.nan

    @property
    def information_ratio(self) -> float:
        """The excess return of a year over its risk, which no horizon or signal rate flatters."""
        return share(self.t, np.sqrt(self.years))

    @property
    def running_total(self) -> pd.Series:
        """Of the excess return, by day. It climbs by the information ratio each year."""
        earnings = self.judgement.earnings
        risk = earnings.excess.error * len(earnings.signals) / np.sqrt(self.years)
        return self.judgement.curve["excess_return"] / risk

    @property
    def is_paired(self) -> bool:
        return not np.isnan(self.gap[0])

    @property
    def ties_with_best(self) -> bool:
        return self.gap[2] >= 0


@dataclass(frozen=True, eq=False)
class Findings:
    """`entries` and `ideas` are best first. With no common `period`, each is judged on its own."""

    entries: list[Entry]
    period: Period | None
    trials: Trials
    overfitting: float = np.nan
    ideas: dict[str, Joint] = field(default_factory=dict)


def common_period(members: Sequence[Member]) -> Period | None:
    if not members:
        return None
    first, last = max(m.period.first for m in members), min(m.period.last for m in members)
    return Period(first, last) if first <= last else None


def compare(
    members: Sequence[Member],
    others: Mapping[str, Collection[SessionSeries | None]],
    left_out: int = 0,
) -> Findings:
    """`others` has the rest of the trials on each market, which count against the members too.

    Their settings were also tried on `left_out` markets that are not among them.
    """
    period, entries = common_period(members), []
    ideas: dict[str, dict[str, Leg]] = defaultdict(dict)
    histories = _histories(members)
    for member in sorted(members, key=lambda one: one.name):
        evidence = member.load()
        entries.append(entry := _enter(member, evidence, period))
        if len(histories) > 1:
            # A young market must not cost the others their history.
            own = histories[member.market]
            judgement = entry.judgement if own == period else judge(_within(evidence, own))
            ideas[member.idea][evidence.dataset] = Leg.of(judgement.earnings)
    earlier = [series for trials in others.values() for series in trials]
    own_trials = {one.member.trial or one.member.name: one.judgement.series for one in entries}
    trials = weigh_trials([*own_trials.values(), *earlier])
    entries = [replace(one, judgement=one.judgement.allowing_for(trials)) for one in entries]
    entries.sort(key=lambda entry: -entry.t if entry.judged else np.inf)
    most = max((weigh_trials(one).effective for one in others.values() if one and ideas), default=0)
    findings = Findings(entries, period, trials, ideas=join_markets(ideas, round(most), left_out))
    return _with_the_choice(findings) if period else findings


def _histories(members: Sequence[Member]) -> dict[str, Period | None]:
    markets = {member.market for member in members}
    return {one: common_period([m for m in members if m.market == one]) for one in markets}


def _within(evidence: Evidence, period: Period | None) -> Evidence:
    """All of it, if a hole in its bars leaves nothing of the period."""
    part = evidence.between(*period) if period else evidence
    return evidence if part.oos.empty else part


def _enter(member: Member, evidence: Evidence, period: Period | None) -> Entry:
    part, (first, last) = _within(evidence, period), period or member.period
    scores, holdout = score_folds(as_asked(part))[1], judge_holdout(evidence)
    return Entry(member, judge(part), scores, evidence.notes, (last - first) / _YEAR, holdout)


def _with_the_choice(findings: Findings) -> Findings:
    """Add the gaps from the best member, and the risk in picking it."""
    judged = [entry for entry in findings.entries if entry.judged]
    if len(judged) < 2:
        return findings
    luck, gains = by_block([entry.judgement.series for entry in judged])
    gaps = differences_from_the_first([entry.judgement.earnings.excess for entry in judged], luck)
    root = np.sqrt(judged[0].years)
    paired = [
        replace(entry, gap=(mean / root, low / root, high / root))
        for entry, (mean, low, high) in zip(judged, gaps, strict=True)
    ]
    return replace(
        findings,
        entries=paired + findings.entries[len(judged) :],
        overfitting=overfitting(gains),
    )
