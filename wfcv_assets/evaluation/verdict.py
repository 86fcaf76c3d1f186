"""Whether to believe signals, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from wfcv_assets.evaluation.blocks import LEAST_BLOCKS, LEAST_TRADES, LEVEL
from wfcv_assets.evaluation.conditions import Source
from wfcv_assets.evaluation.wording import (
    amount,
    counted,
    interval,
    number,
    percent,
    settings_tried,
)
from wfcv_assets.market.prices import ReturnUnit

Conclusion = Literal[
    "too few", "holding", "edge", "conditional", "unproven", "reversed", "volatility", "nothing"
]
Pooled = Mapping[str, float]

_LEAST_MOVE_RATIO = 1.1
_IMPLAUSIBLE_HIT_RATE = 0.8
_NOTABLY_PROMPT = 1.5

_HEADLINES: dict[Conclusion, str] = {
    "too few": "Too few signals to tell whether there is an edge.",
    "holding": "No directional edge shown: the signals change too seldom to differ from holding.",
    "edge": "The signals predict direction, before costs.",
    "conditional": "The signals have an edge, before costs, that belongs to the {source}.",
    "unproven": "No directional edge shown, once the number of settings tried is allowed for.",
    "reversed": "No directional edge: the signals did worse than the market's drift.",
    "volatility": "No directional edge shown: the model predicts volatility.",
    "nothing": "No directional edge shown: the signals did about as well as the market's drift.",
}
_ADVICE: dict[Conclusion, str] = {
    "too few": "Add history, or signal more often.",
    "volatility": (
        'To look for direction instead, try side = "both", target = "return" and '
        'outcome = "scaled": a regression on moves measured against their expected size.'
    ),
}


@dataclass(frozen=True)
class Verdict:
    """A `headline` of one sentence, the `reasons` for it, and `advice` on what to try next."""

    conclusion: Conclusion
    headline: str
    reasons: tuple[str, ...]
    advice: str

    @property
    def edge(self) -> bool:
        """Whether the signals beat the market's drift. It says nothing of profit after costs."""
        return self.conclusion in ("edge", "conditional")

    @property
    def text(self) -> str:
        return " ".join(filter(None, [*self.reasons, self.advice]))


def reach_verdict(pooled: Pooled, source: Source | None, unit: ReturnUnit) -> Verdict:
    conclusion = _conclude(pooled, source)
    if conclusion == "too few":
        reasons = [_shortage(pooled)]
    elif conclusion == "holding":
        earned = amount(pooled["signal_return"], unit)
        reasons = [f"A signal earned {earned}, which cannot be told from the market's own drift."]
    else:
        reasons = [_excess(pooled, unit), _entry(pooled, unit), _moves(pooled)]
    if source and conclusion == "conditional":
        reasons.append(_matched(source, unit))
    if conclusion in ("edge", "conditional"):
        reasons += [_costs(pooled, unit), _too_good(pooled)]
    named = source and source.kind + f" ({source.where})" * bool(source.where)
    headline = _HEADLINES[conclusion].format(source=named)
    return Verdict(conclusion, headline, tuple(reasons), _ADVICE.get(conclusion, ""))


def predicts_volatility(pooled: Pooled) -> bool:
    return pooled["move_ratio_low"] > 1 and pooled["move_ratio"] >= _LEAST_MOVE_RATIO


def _conclude(pooled: Pooled, source: Source | None) -> Conclusion:
    if pooled["trades"] < LEAST_TRADES or pooled["effective_blocks"] < LEAST_BLOCKS:
        return "too few"
    if not pooled["excess_return_error"] >= 0:
        return "holding"
    if pooled["excess_return_corrected_low"] > 0:
        return "conditional" if source else "edge"
    if pooled["excess_return_low"] > 0:
        return "unproven"
    if pooled["excess_return_corrected_high"] < 0:
        return "reversed"
    return "volatility" if predicts_volatility(pooled) else "nothing"


def _shortage(pooled: Pooled) -> str:
    if not pooled["signals"]:
        return "No bar gave a signal."
    signals = counted(pooled["signals"], "signal")
    if not pooled["trades"]:
        return f"The outcome of the {signals} is not known yet."
    sessions = pooled["block_sessions"]
    block = "day" if sessions == 1 else f"{sessions:.0f}-day period"
    return (
        f"The {signals} came to {counted(pooled['trades'], 'non-overlapping trade')}, with as "
        f"much evidence as {number(pooled['effective_blocks'], 1)} equally busy {block}s. A "
        f"verdict needs {LEAST_TRADES} trades and {LEAST_BLOCKS} such {block}s."
    )


def _excess(pooled: Pooled, unit: ReturnUnit) -> str:
    bounds = f"{percent(1 - LEVEL, 0)} interval {interval(pooled, 'excess_return', unit)}"
    if pooled["trials"] > 1:
        corrected = interval(pooled, "excess_return_corrected", unit)
        tried = settings_tried(pooled["trials"], pooled["effective_trials"])
        bounds += f", or {corrected} allowing for the {tried}"
    return (
        f"A signal earned {amount(pooled['excess_return'], unit)} over the market's drift "
        f"({bounds}), from {counted(pooled['trades'], 'non-overlapping trade')}."
    )


def _entry(pooled: Pooled, unit: ReturnUnit) -> str:
    """A word on the entry, where it may not be at a fair price of the next bar's own."""
    if pooled["waiting_share"] > 0:
        return (
            f"{percent(pooled['waiting_share'], 0)} of the signals were entered late, since "
            "opens are absent or often repeat the close before. The "
            f"{amount(pooled['prompt_return'], unit)} from that close may be bid-ask bounce, or "
            "from a settlement that nobody could have had."
        )
    if not pooled["excess_return_low"] > 0:
        return ""
    if pooled["stale_open_share"] > 0.5:
        return (
            "Opens are absent or only repeat the close before, so entries are at the signal's own "
            f"close; a bar later a signal earned {amount(pooled['late_return'], unit)}."
        )
    if pooled["prompt_return"] > _NOTABLY_PROMPT * pooled["signal_return"] > 0:
        return (
            f"From its own close a signal earned {amount(pooled['prompt_return'], unit)}. If that "
            "is bid-ask bounce, some of it may linger in the opens: check the spread."
        )
    return ""


def _moves(pooled: Pooled) -> str:
    if not predicts_volatility(pooled):
        return ""
    return f"Moves after a signal were {number(pooled['move_ratio'], 1)} times the usual size."


def _matched(source: Source, unit: ReturnUnit) -> str:
    excess, _, signals = source.matched
    sentence = f"{percent(signals, 0)} of the bars with the same {source.kind} were signals"
    if not excess.error > 0:
        return f"{sentence}."
    bounds = interval(excess.metrics("excess"), "excess", unit)
    return (
        f"{sentence}, and a signal earned {amount(excess.mean, unit)} over the others ({bounds})."
    )


def _costs(pooled: Pooled, unit: ReturnUnit) -> str:
    cost = amount(pooled["break_even_cost"], unit).removeprefix("+")
    if pooled["break_even_cost"] <= 0:
        return f"Yet the trades earned {cost} each, so there is nothing to pay costs with."
    low = pooled["break_even_cost_low"]
    least = amount(low, unit).removeprefix("+") if low > 0 else "none"
    return (
        f"The gain is gone at a round-trip cost of {cost}, and perhaps at {least}. "
        "Only a backtest with your own costs and fills can show a profit."
    )


def _too_good(pooled: Pooled) -> str:
    if pooled["hit_rate"] <= _IMPLAUSIBLE_HIT_RATE:
        return ""
    return (
        f"{percent(pooled['hit_rate'], 0)} of the signals gained, which is more than markets "
        "usually allow: suspect that they see the future."
    )
