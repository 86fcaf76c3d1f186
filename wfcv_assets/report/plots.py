"""The report's charts, each drawn from an assessment's tables."""

import numpy as np

from wfcv_assets.evaluation.assess import Assessment
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.wording import RETURN_UNITS
from wfcv_assets.report.axes import as_days
from wfcv_assets.report.chart import BLUE, GREEN, GREY, ORANGE, Chart
from wfcv_assets.report.timeline import fold_timeline

WIDE = 1096
_MOST_FOLDS_UNSMOOTHED = 60


def outcome_unit(evidence: Evidence) -> tuple[float, str]:
    """What to multiply an `outcome` by for display, and the name of the result."""
    if not isinstance(evidence.task.outcome, str):
        return 1.0, "the label's units"
    others = {"scaled": (1.0, "expected moves"), "barrier": (1.0, "barrier widths")}
    return others.get(evidence.task.outcome, RETURN_UNITS[evidence.unit])


class Plots:
    """One method for each chart."""

    def __init__(self, evidence: Evidence, assessment: Assessment) -> None:
        self._evidence, self._assessment, self._folds = evidence, assessment, assessment.folds
        self._start, self._end = (as_days(evidence.folds[n]) for n in ("val_start", "val_end"))
        self._middle = (self._start + self._end) / 2
        self._scale, self._unit = RETURN_UNITS[evidence.unit]

    def excess_by_fold(self) -> Chart:
        chart = Chart(f"Total excess return, by fold ({self._unit})", dates=True, width=WIDE)
        # Means would flatter a rule that buys dips: it signals least where the market soon rose.
        excess = self._folds["excess_return"] * self._folds["signals"] * self._scale
        chart.bars(self._start, self._end, excess.where(excess >= 0), BLUE, "Beat the drift")
        chart.bars(self._start, self._end, excess.where(excess < 0), ORANGE, "Fell short")
        return chart

    def auc_by_fold(self) -> Chart:
        # Two lines through hundreds of folds would be a scribble.
        window = 1 if len(self._folds) <= _MOST_FOLDS_UNSMOOTHED else len(self._folds) // 15
        scores = self._folds.rolling(window, min_periods=1, center=True).mean()
        chart = Chart("AUC by fold" + f", moving mean of {window}" * (window > 1), dates=True)
        chart.line(self._middle, scores["auc"], BLUE, "Model")
        chart.line(self._middle, scores["volatility_auc"], ORANGE, "Trailing volatility alone")
        return chart

    def tails_by_fold(self) -> Chart:
        chart = Chart("Where signals landed, by fold", y_suffix="%", dates=True)
        wanted, opposite = (100 * self._folds[f"{n}_tail_rate"] for n in ("wanted", "opposite"))
        chart.bars(self._start, self._middle, wanted, BLUE, "Wanted tail")
        chart.bars(self._middle, self._end, opposite, ORANGE, "As far the other way")
        chart.level(100 * self._assessment.pooled["wanted_tail_base_rate"], "Any bar")
        return chart

    def signal_rate(self) -> Chart:
        chart = Chart("Signal rate by fold", y_suffix="%", dates=True)
        chart.bars(self._start, self._end, 100 * self._folds["signal_rate"], BLUE, "Out of sample")
        chart.level(100 * self._evidence.task.intended_rate, "Intended", ORANGE)
        return chart

    def calibration(self) -> Chart:
        scale, unit = self._prediction_unit()
        chart = Chart(f"Calibration: observed against predicted ({unit})", "Predicted")
        bins = self._assessment.calibration * scale
        predicted = bins["calibration_predicted"]
        chart.line(predicted, bins["calibration_observed"], BLUE, "Observed")
        chart.line(predicted, predicted, GREY, "Perfect", dashed=True)
        return chart

    def label_threshold(self) -> Chart:
        return self._thresholds("label", *outcome_unit(self._evidence))

    def signal_threshold(self) -> Chart:
        return self._thresholds("signal", *self._prediction_unit())

    def candidate_losses(self) -> Chart:
        """Against rounds, at the grid point that most folds chose."""
        table, loss = self._assessment.candidates, self._evidence.task.loss_name
        chart = Chart(f"Mean {loss} above the best candidate's", "Rounds", y_suffix="%")
        if table.empty:
            return chart
        favourite = table.groupby("settings", observed=True)["times_chosen"].sum().idxmax()
        best = table[["cv_loss", "oos_loss"]].min().replace(0, np.nan)
        shown = table[table["settings"] == favourite]
        above = 100 * (shown[best.index] / best - 1)
        chart.x_label += f", with {favourite}" if favourite else ""
        chart.line(shown["rounds"], above["cv_loss"], BLUE, "CV")
        chart.line(shown["rounds"], above["oos_loss"], ORANGE, "OOS")
        most = shown["times_chosen"] == shown["times_chosen"].max()
        chart.dots(shown["rounds"][most], above["cv_loss"][most], GREEN, "Chosen most")
        nested = self._assessment.pooled["nested_oos_loss"] / best["oos_loss"]
        chart.level(100 * (nested - 1), "Nested choice, OOS", GREEN)
        return chart

    def chosen_rounds(self) -> Chart:
        chart = Chart("Rounds chosen, by fold", dates=True)
        chart.bars(self._start, self._end, self._folds["rounds"], BLUE)
        return chart

    def timeline(self) -> Chart:
        return fold_timeline(self._evidence.folds, WIDE)

    def _thresholds(self, kind: str, scale: float, unit: str) -> Chart:
        chart = Chart(f"{kind.title()} threshold by fold ({unit})", dates=True, height=220)
        short = self._folds.get(f"short_{kind}_threshold")
        label = "" if short is None else "Long"
        chart.line(self._middle, self._folds[f"{kind}_threshold"] * scale, BLUE, label)
        if short is not None:
            chart.line(self._middle, short * scale, ORANGE, "Short")
        return chart

    def _prediction_unit(self) -> tuple[float, str]:
        return (100, "%") if self._evidence.task.is_classifier else outcome_unit(self._evidence)
