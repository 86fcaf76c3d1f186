"""A study's findings as a table, and in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfcv_assets.errors import listing
from wfcv_assets.evaluation.blocks import LEVEL
from wfcv_assets.evaluation.joint import Joint
from wfcv_assets.evaluation.study import Entry, Findings
from wfcv_assets.evaluation.wording import (
    amount,
    counted,
    interval,
    number,
    percent,
    setting,
    settings_tried,
    significant,
)

_MEASURED = [
    *("excess_return", "p_value_corrected", "excess_return_corrected_low"),
    *("excess_return_corrected_high", "p_value", "break_even_cost", "trades", "signal_rate"),
    *("auc", "rank_ic", "trials", "effective_trials"),
]
_GAP = ["difference", "difference_low", "difference_high"]
_JOINT = ["joint_excess", "joint_p_value_corrected"]

_ABSENCES = {"failed": "failed", "not run": "did not run", "outside": "had no bars in the period"}


class Absent(NamedTuple):
    """A member with nothing to judge. Its `status` is "failed", "not run" or "outside"."""

    name: str
    values: Mapping[str, Any]
    status: str
    cause: str = ""


def ranking(findings: Findings, keys: Sequence[str], absent: Sequence[Absent]) -> pd.DataFrame:
    """A row for each member, best first. See docs/studies.md."""
    members: list[Any] = [*(entry.member for entry in findings.entries), *absent]
    rows = [_row(entry, findings.ideas.get(entry.member.idea)) for entry in findings.entries]
    rows += [{"edge": False, "status": one.status, "verdict": one.cause} for one in absent]
    kinds = {
        **dict.fromkeys(_MEASURED[:2], "float64"),
        **{"edge": "bool", "status": "str", "information_ratio": "float64"},
        **dict.fromkeys(_GAP, "float64"),
        "ties_with_best": "boolean",
        **dict.fromkeys(_MEASURED[2:] + _JOINT * bool(findings.ideas), "float64"),
        **({"joint_edge": "boolean"} if findings.ideas else {}),
        "verdict": "str",
    }
    named = {"experiment": pd.Series([one.name for one in members], dtype="str")}
    named |= {key: _column([one.values.get(key) for one in members]) for key in keys}
    return pd.DataFrame(named).join(pd.DataFrame(rows, columns=list(kinds)).astype(kinds))


def _row(entry: Entry, joint: Joint | None) -> dict[str, Any]:
    judgement = entry.judgement
    row: dict[str, Any] = entry.scores | judgement.pooled | dict(zip(_GAP, entry.gap, strict=True))
    row |= {
        "edge": judgement.edge,
        "status": "ranked" if entry.judged else "too few signals",
        "information_ratio": entry.information_ratio,
        "ties_with_best": entry.ties_with_best if entry.is_paired else None,
        "verdict": judgement.headline,
    }
    if not entry.judged:  # on so little, a small p-value would mislead
        row |= dict.fromkeys(["p_value", "p_value_corrected"], np.nan)
    if joint:
        row |= dict(zip(_JOINT, (joint.excess.mean, joint.p_value), strict=True))
        row["joint_edge"] = joint.edge
    return row


def _column(values: list[Any]) -> pd.Series:
    """Numbers or booleans if all of them are, and otherwise text."""
    kinds = {type(value) for value in values if value is not None}
    for fitting, dtype in (({bool}, "boolean"), ({int}, "Int64"), ({int, float}, "float64")):
        if kinds and kinds <= fitting:
            return pd.Series(values, dtype=dtype)
    return pd.Series([None if value is None else setting(value) for value in values], dtype="str")


def headline(findings: Findings) -> str:
    entries, joint = findings.entries, next(iter(findings.ideas.values()), None)
    edges = sum(entry.judgement.edge for entry in entries)
    if any(one.edge for one in findings.ideas.values()):
        when = " in the common period" * bool(findings.period)
        alone = f", though no member does alone{when}" * (not edges)
        return f"The idea predicts direction across the markets, before costs{alone}."
    if edges:
        verb = "predicts" if edges == 1 else "predict"
        return f"{edges} of {counted(len(entries), 'member')} {verb} direction, before costs."
    if not entries:
        return "No member has results to rank."
    if not (joint or entries[0].judged):
        return "No member has enough signals to tell whether there is an edge."
    return f"No directional edge shown by any member{', or across the markets' * bool(joint)}."


def conclusions(findings: Findings, absent: Sequence[Absent]) -> list[str]:
    """A sentence or two on each thing that there is to say."""
    best = f"{_best(findings)} {_ties(findings)}".strip()
    said = [
        f"{entry.member.name} has opened its holdout. {verdict.headline} {verdict.text}"
        for entry in findings.entries
        if entry.holdout and (verdict := entry.holdout.verdict)
    ]
    said += [_across_markets(findings), best, _overfitting(findings)]
    for status, verb in _ABSENCES.items():
        if names := [one.name for one in absent if one.status == status]:
            said.append(f"{counted(len(names), 'member')} {verb}: {listing(names, 3)}.")
    return [sentence for sentence in said if sentence]


def _best(findings: Findings) -> str:
    if not findings.entries or not (best := findings.entries[0]).judged:
        return ""
    pooled, unit = best.judgement.pooled, best.judgement.terms.unit
    tried = settings_tried(findings.trials.count, findings.trials.effective)
    return (
        f"The best member is {best.member.name}: a signal earned "
        f"{amount(pooled['excess_return'], unit)} over the market's drift "
        f"({percent(1 - LEVEL, 0)} interval {interval(pooled, 'excess_return_corrected', unit)}, "
        f"allowing for the {tried})."
    )


def _ties(findings: Findings) -> str:
    if not (rest := [entry for entry in findings.entries[1:] if entry.is_paired]):
        return ""
    ties = [entry.member.name for entry in rest if entry.ties_with_best]
    if len(rest) == 1:
        gap, low, high = (number(-value, 2) for value in rest[0].gap)
        return (
            f"It {'cannot be told apart from' if ties else 'beat'} {rest[0].member.name}: its "
            f"information ratio is higher by {gap} ({high} to {low})."
        )
    if not ties:
        return f"It beat each of the other {len(rest)}."
    if len(ties) == len(rest):
        return f"It cannot be told apart from any of the other {len(rest)}."
    return (
        f"It beat {len(rest) - len(ties)} of the other {len(rest)}, and cannot be told apart from "
        f"{listing(ties, 3)}."
    )


def _overfitting(findings: Findings) -> str:
    if np.isnan(findings.overfitting):
        return ""
    return (
        f"The probability of backtest overfitting is {percent(findings.overfitting, 0)}: that is "
        "how often the best member on half of the period fell below the median on the other half. "
        "Luck alone gives about 50%."
    )


def _across_markets(findings: Findings) -> str:
    if not findings.ideas:
        return ""
    idea, joint = max(findings.ideas.items(), key=lambda item: item[1].edge)
    low, high = (percent(bound) for bound in joint.interval)
    which = f", at its best ({idea})," * (len(findings.ideas) > 1)
    allowing = f", allowing for {counted(joint.trials.count, 'setting')}" * (joint.trials.count > 1)
    sentence = (
        f"Over the histories of {len(joint.legs)} markets, the idea{which} earned "
        f"{percent(joint.excess.mean)} of a trade's volatility per signal ({low} to {high}"
        f"{allowing}; p = {significant(joint.p_value, 2)}), and gained in {joint.gaining} of them."
    )
    if joint.left_out:
        more = counted(joint.left_out, "other market")
        sentence += f" It was also tried on {more}, so this allows for having chosen these."
    if joint.edge and not joint.without_strongest.interval()[0] > 0:
        sentence += f" Without {joint.strongest}, the others show no edge."
    if joint.edge and joint.late_excess < joint.excess.mean / 2:
        sentence += (
            f" Entered a bar later it earned {percent(joint.late_excess)}, so it rests on "
            "getting the next open: check that those prices can be had."
        )
    return sentence
