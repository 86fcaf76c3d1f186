"""The verdict on a holdout that an experiment has opened."""

from dataclasses import dataclass, replace

import pandas as pd

from wfcv_assets.evaluation.evidence import Opening
from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.verdict import Verdict
from wfcv_assets.evaluation.wording import counted

_REPORTED = (
    *("edge", "signals", "trades", "excess_return", "excess_return_corrected_low"),
    *("excess_return_corrected_high", "p_value", "p_value_corrected", "trials"),
)


@dataclass(frozen=True, eq=False)
class HoldoutVerdict:
    """`judgement` is of the holdout's bars alone, with each setting that saw them as a trial."""

    holdout: Opening
    judgement: Judgement

    @property
    def metrics(self) -> dict[str, float]:
        return {f"holdout_{name}": self.judgement.pooled[name] for name in _REPORTED}

    @property
    def verdict(self) -> Verdict:
        """It gives no advice, since nothing should be tuned on a holdout."""
        own, ends = self.judgement.verdict, [self.judgement.first, self.judgement.last]
        first, last = self.judgement.terms.session.locate(pd.DatetimeIndex(ends)).day
        opened = "No other setting has opened it."
        if (openings := self.holdout.settings) > 1:
            opened = f"{counted(openings, 'setting')} have opened it, which the verdict allows for."
        reasons = [f"The holdout runs from {first} to {last}.", opened]
        if self.holdout.scored_before:
            reasons.append("It had been scored before it was sealed, so it is no fresh test.")
        headline = f"In the holdout: {own.headline[0].lower()}{own.headline[1:]}"
        return replace(own, headline=headline, reasons=(*reasons, *own.reasons), advice="")
