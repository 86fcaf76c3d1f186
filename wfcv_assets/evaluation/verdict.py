"""Whether to believe an experiment, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from wfcv_assets.evaluation.blocks import LEVEL
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.wording import amount, counted, number, percent

Finding = Literal["too few", "edge", "unproven", "reversed", "volatility", "nothing"]

_LEAST_TRADES = 30
_LEAST_BLOCKS = 10
_LEAST_MOVE_RATIO = 1.1
_IMPLAUSIBLE_RANK_IC = 0.3

_HEADLINES: dict[Finding, str] = {
    "too few": "Too few signals to tell whether there is an edge.",
    "edge": "The signals predict direction, before costs.",
    "unproven": "No directional edge shown, once the number of settings tried is allowed for.",
    "reversed": "No directional edge: the signals did worse than like bars.",
    "volatility": "No directional edge shown: the model predicts volatility.",
    "nothing": "No directional edge shown: the signals did about as well as like bars.",
}


@dataclass(frozen=True)
class Verdict:
    """A `headline` of one sentence, and a paragraph of `text` that gives the reasons."""

    finding: Finding
    headline: str
    text: str

    @property
    def edge(self) -> bool:
        """Whether the signals beat like bars. It says nothing of profit after costs."""
        return self.finding == "edge"


def reach_verdict(evidence: Evidence, pooled: Mapping[str, float]) -> Verdict:
    """Judge by the pooled metrics alone, so that the `metrics` table explains any verdict."""
    finding = _find(pooled)
    if finding == "too few":
        sentences = [_shortage(pooled)]
    else:
        sentences = [_excess(evidence, pooled), _volatility(pooled)]
    if finding == "edge":
        sentences.append(_costs(evidence, pooled))
    if finding != "too few" and pooled["rank_ic"] > _IMPLAUSIBLE_RANK_IC:
        sentences.append(
            f"A rank IC of {number(pooled['rank_ic'], 2)} is more than markets usually allow: "
            "suspect a feature that sees the future, and run `wfcv audit`."
        )
    return Verdict(finding, _HEADLINES[finding], " ".join(filter(None, sentences)))


def _find(pooled: Mapping[str, float]) -> Finding:
    enough = pooled["trades"] >= _LEAST_TRADES and pooled["effective_blocks"] >= _LEAST_BLOCKS
    if not (enough and pooled["excess_return_error"] >= 0):
        return "too few"
    if pooled["excess_return_corrected_low"] > 0:
        return "edge"
    if pooled["excess_return_low"] > 0:
        return "unproven"
    if pooled["excess_return_corrected_high"] < 0:
        return "reversed"
    return "volatility" if _predicts_volatility(pooled) else "nothing"


def _predicts_volatility(pooled: Mapping[str, float]) -> bool:
    return pooled["move_ratio_low"] > 1 and pooled["move_ratio"] >= _LEAST_MOVE_RATIO


def _shortage(pooled: Mapping[str, float]) -> str:
    if not pooled["signals"]:
        return (
            f"None of {counted(pooled['rows'], 'out-of-sample bar')} gave a signal. "
            "Add history, or move signal_percentile towards 50."
        )
    signals = counted(pooled["signals"], "signal")
    if not pooled["trades"]:
        return f"The outcome of the {signals} is not known yet. Run again when more bars are in."
    sessions = pooled["block_sessions"]
    block = "day" if sessions == 1 else f"{sessions:.0f}-day period"
    return (
        f"The {signals} came to {counted(pooled['trades'], 'non-overlapping trade')}, with as "
        f"much evidence as {number(pooled['effective_blocks'], 1)} equally busy {block}s. A "
        f"verdict needs {_LEAST_TRADES} trades and {_LEAST_BLOCKS} such {block}s, and like bars "
        "from other days. Add history, or move signal_percentile towards 50."
    )


def _excess(evidence: Evidence, pooled: Mapping[str, float]) -> str:
    def span(name: str) -> str:
        low = amount(pooled[f"{name}_low"], evidence.returns, unit=False)
        return f"{low} to {amount(pooled[f'{name}_high'], evidence.returns)}"

    excess = amount(pooled["excess_return"], evidence.returns)
    interval = f"{percent(1 - LEVEL, 0)} interval {span('excess_return')}"
    if pooled["trials"] > 1:
        tried = counted(pooled["trials"], "setting")
        interval += f", or {span('excess_return_corrected')} allowing for the {tried} tried"
    return (
        f"Entered one bar late, a signal earned {excess} over bars with like volatility and time "
        f"of day ({interval}), from "
        f"{counted(pooled['trades'], 'non-overlapping trade')}."
    )


def _volatility(pooled: Mapping[str, float]) -> str:
    tails = (
        f"{percent(pooled['wanted_tail_rate'], 0)} of signals landed in the wanted tail and "
        f"{percent(pooled['opposite_tail_rate'], 0)} went as far the other way."
    )
    if not _predicts_volatility(pooled):
        return tails
    return (
        f"Moves after a signal were {number(pooled['move_ratio'], 1)} times the usual size: "
        f"{tails} The model's AUC is {number(pooled['auc'], 2)}, and trailing volatility alone "
        f"scores {number(pooled['volatility_auc'], 2)}."
    )


def _costs(evidence: Evidence, pooled: Mapping[str, float]) -> str:
    cost = amount(pooled["break_even_cost"], evidence.returns).removeprefix("+")
    if pooled["break_even_cost"] <= 0:
        return f"Yet the trades earned {cost} each, so there is nothing to pay costs with."
    low = amount(pooled["break_even_cost_low"], evidence.returns).removeprefix("+")
    doubt = (
        f", and perhaps at {low}" if pooled["break_even_cost_low"] > 0 else ", and perhaps at none"
    )
    return (
        f"The gain is gone at a round-trip cost of {cost}{doubt}. "
        "Only a backtest with your own costs and fills can show a profit."
    )
