"""A study, or any experiments compared: its page, and its gist for a terminal."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from wfcv_assets.evaluation.clashes import Clash, find_clashes
from wfcv_assets.evaluation.standings import Absent, conclusions, headline, ranking
from wfcv_assets.evaluation.study import Entry, Findings
from wfcv_assets.evaluation.wording import amount, number, setting
from wfcv_assets.report.chart import GREY, PALETTE, Chart, Places
from wfcv_assets.report.earnings import curves
from wfcv_assets.report.origin import Origin
from wfcv_assets.report.templating import render

_ROWS_PRINTED, _LINES_DRAWN, _WIDTH = 12, 6, 100
_SHORT_VERDICTS = {
    "edge": "edge",
    "conditional": "edge, conditional",
    "unproven": "no edge after trials",
    "reversed": "worse than drift",
    "volatility": "volatility",
    "nothing": "no edge",
    "too few": "too few signals",
    "holding": "like holding",
}


@dataclass(frozen=True, eq=False)
class StudyPage:
    """`keys` are the settings in which the members differ."""

    title: str
    keys: Sequence[str]
    findings: Findings
    absent: Sequence[Absent] = ()
    origin: Origin = field(default_factory=Origin)

    @property
    def headline(self) -> str:
        return headline(self.findings)

    @property
    def ranking(self) -> pd.DataFrame:
        return ranking(self.findings, self.keys, self.absent)

    @property
    def text(self) -> str:
        """The ranked table and the conclusions, to follow the headline."""
        few = len(self.findings.entries) == 2
        clashes = [str(one) for one in self._clashes if few or one.together > one.by_chance][:2]
        said = [*conclusions(self.findings, self.absent), *clashes]
        table = [self._scope, *self._table(), ""] if self.findings.entries else []
        wrapped = (textwrap.fill(one, _WIDTH - 2, break_on_hyphens=False) for one in said)
        return "\n".join([*table, *wrapped]).rstrip()

    @property
    def html(self) -> str:
        entries, ideas = self.findings.entries, self.findings.ideas
        edge = any(one.edge for one in ideas.values()) or any(e.judgement.edge for e in entries)
        notes = {note: [e for e in entries if note in e.notes] for e in entries for note in e.notes}
        return render(
            "study.html",
            page=self,
            origin=self.origin,
            bars={entry.judgement.bars: entry.member.market for entry in entries},
            scope=self._scope,
            tone="edge" if edge else "nothing" if entries and entries[0].judged else "too-few",
            conclusions=conclusions(self.findings, self.absent),
            entries=entries,
            ideas=ideas,
            markets=sorted({market for joint in ideas.values() for market in joint.legs}),
            clashes=self._clashes,
            chart=_running_totals([entry for entry in entries if entry.judged][:_LINES_DRAWN]),
            notes=notes,
            short=_SHORT_VERDICTS,
            setting=setting,
            p_value=_p_value,
        )

    @cached_property
    def _clashes(self) -> list[Clash]:
        return find_clashes(self.findings)

    @property
    def _scope(self) -> str:
        if not (period := self.findings.period):
            return "No common period, so each member is judged on its own"
        zone = self.findings.entries[0].judgement.terms.session.timezone
        return "Common period: " + " to ".join(str(end.tz_convert(zone).date()) for end in period)

    def _table(self) -> list[str]:
        entries = self.findings.entries
        rows = [["", "experiment", "excess", "ratio", "p corr.", "vs best", "verdict"]]
        rows += [_cells(rank, entry) for rank, entry in enumerate(entries[:_ROWS_PRINTED], 1)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map("{:{}{}}".format, row, "><>>><<", widths)).rstrip() for row in rows]
        hidden = len(entries) - _ROWS_PRINTED
        return lines + [f"and {hidden} more, on the page and in `ranking`"] * (hidden > 0)


def _cells(rank: int, entry: Entry) -> list[str]:
    judgement = entry.judgement
    standing = "best" if rank == 1 else "tied" if entry.ties_with_best else "worse"
    return [
        str(rank) * entry.judged,
        entry.member.name,
        amount(judgement.pooled["excess_return"], judgement.terms.unit),
        number(entry.information_ratio, 2),
        _p_value(judgement.pooled["p_value_corrected"]) * entry.judged,
        standing * entry.is_paired,
        _SHORT_VERDICTS[judgement.verdict.conclusion],
    ]


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, 3)


def _running_totals(entries: Sequence[Entry]) -> Chart | None:
    """Each in units of its own risk, or the slowest and wildest would flatten the rest."""
    if not entries:
        return None
    title = "The best members' running totals over the drift, in units of a year's risk"
    totals = curves(pd.DataFrame({entry.member.name: entry.running_total for entry in entries}))
    chart = Chart(title, Places.of_days(totals.index), height=280).add("level", GREY, "", 0)
    for name, colour in zip(totals, PALETTE, strict=False):
        chart.add("line", colour, name, totals[name])
    return chart
