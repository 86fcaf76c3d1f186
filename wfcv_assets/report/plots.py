"""The report's charts, each drawn from an assessment's tables. A gain is up, on either side."""

from functools import cached_property

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.assess import Assessment
from wfcv_assets.evaluation.evidence import Evidence
from wfcv_assets.evaluation.tails import Tails
from wfcv_assets.evaluation.wording import RETURN_UNITS, counted
from wfcv_assets.report.chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE_BLUE,
    Chart,
    Places,
    Shape,
    milliseconds,
)
from wfcv_assets.report.earnings import totals

_MOST_FOLDS_UNSMOOTHED = 60


class Plots:
    """One method for each chart. One that would show nothing is false."""

    def __init__(self, evidence: Evidence, assessment: Assessment) -> None:
        self._evidence, self._assessment, self._folds = evidence, assessment, assessment.folds
        self._task, self._tails = evidence.task, Tails.of(evidence.task)
        names = [f"Fold {name}" for name in self._folds.index]
        self._places = Places.of_periods(
            names, *(evidence.folds[f"val_{n}"] for n in ("start", "end"))
        )

    def totals_by_fold(self) -> Chart:
        return totals("Total by fold", self._places, self._folds, self._evidence.unit)

    def score_by_fold(self) -> Chart:
        # Lines through hundreds of folds would be a scribble.
        window = 1 if len(self._folds) <= _MOST_FOLDS_UNSMOOTHED else len(self._folds) // 15
        scores = self._folds.rolling(window, min_periods=1, center=True).mean()
        by_fold = " by fold" + f", moving mean of {window}" * (window > 1)
        if not self._task.is_classifier:
            chart = Chart("Rank IC" + by_fold, self._places).add("level", GREY, "", 0)
            return chart.add("line", BLUE, "Rank IC", scores["rank_ic"])
        chart = Chart("AUC" + by_fold, self._places).add("line", BLUE, "Model", scores["auc"])
        return chart.add("line", ORANGE, "Trailing volatility alone", scores["volatility_auc"])

    def tails_by_fold(self) -> Chart:
        rates, usual = 100 * self._folds, 100 * self._assessment.pooled["wanted_tail_base_rate"]
        return (
            Chart("Where signals ended, by fold", self._places, "%")
            .add("bars", BLUE, self._tails.wanted.capitalize(), rates["wanted_tail_rate"])
            .add("dots", ORANGE, self._tails.opposite.capitalize(), rates["opposite_tail_rate"])
            .add(
                "level", GREY, f"{self._tails.wanted.capitalize()}, with or without a signal", usual
            )
        )

    def signal_rate(self) -> Chart:
        chart = Chart("Signal rate by fold", self._places, "%")
        chart.add("bars", BLUE, "Out of sample", 100 * self._folds["signal_rate"])
        return chart.add("level", ORANGE, "Intended", 100 * self._task.intended_rate)

    def calibration(self) -> Chart:
        (scale, unit), table = self._prediction_unit(), self._assessment.calibration
        bins = table * scale * self._task.prediction_direction
        predicted = bins["calibration_predicted"]
        what = "chance" if self._task.is_classifier else "gain"
        what = "rise" if self._task.side == "both" else what
        places = Places.of_numbers(
            (counted(n, "bar") for n in table["calibration_rows"]), predicted
        )
        return (
            Chart("Calibration", places, unit, f"Predicted {what}", height=200)
            .add("dashes", GREY, "Predicted", predicted)
            .add("line", BLUE, "Observed", bins["calibration_observed"])
        )

    def label_threshold(self) -> Chart:
        chart = Chart("Gain at which the wanted tail begins", self._places, height=160)
        if self._tails.fixed:
            return chart
        return self._thresholds(chart, "label", self._task.direction, *self._outcome_unit())

    def signal_threshold(self) -> Chart:
        what = "chance" if self._task.is_classifier else "gain"
        chart = Chart(f"Predicted {what} at which signals begin", self._places, height=160)
        sign = self._task.prediction_direction
        return self._thresholds(chart, "signal", sign, *self._prediction_unit())

    def losses_by_rounds(self) -> Chart | None:
        """At the grid point that most folds chose."""
        if (table := self._candidates)["rounds"].nunique() < 2:
            return None
        favourite = table.groupby("settings", observed=True)["times_chosen"].sum().idxmax()
        shown = table[table["settings"] == favourite]
        places = Places.of_numbers(shown.index, shown["rounds"])
        title = "by rounds" + f", with {favourite}" * bool(favourite)
        return self._losses(Chart(title, places, axis_title="Rounds", height=200), "line", shown)

    def losses_by_grid_point(self) -> Chart | None:
        """Each at its best rounds in cross-validation, the best first."""
        if (table := self._candidates)["settings"].nunique() < 2:
            return None
        chosen = table.groupby("settings", observed=True)["times_chosen"].transform("sum")
        shown = table.assign(times_chosen=chosen).sort_values("cv_loss").drop_duplicates("settings")
        lines = 1 + shown["settings"].str.count(", ").max()  # a line for each parameter
        axis = {
            "labelExpr": "split(datum.label, ', ')",
            "labelOffset": -7 * int(lines - 1),
            "labelOverlap": False,
        }
        chart = Chart(
            "by grid point",
            Places.of_names(shown["settings"]),
            sideways=True,
            axis=axis,
            height=len(shown) * int(14 * lines + 12),
        )
        return self._losses(chart, "dots", shown)

    def chosen_rounds(self) -> Chart | None:
        if self._candidates["rounds"].nunique() < 2:
            return None
        chart = Chart("Rounds chosen, by fold", self._places)
        return chart.add("bars", BLUE, "Rounds", self._folds["rounds"])

    def timeline(self) -> Chart:
        folds, places = self._evidence.folds, Places.of_names(self._folds.index)
        chart = Chart("Fold timeline", places, sideways=True, height=min(40 + 12 * len(folds), 320))
        usable, complete = folds["status"] == "ok", folds["complete"].astype(bool)
        for part, rows, colour, label in [
            ("train", True, PALE_BLUE, "Training"),
            ("val", usable & complete, BLUE, "Validation"),
            ("val", usable & ~complete, GREEN, "Still open"),
            ("val", ~usable, ORANGE, "Empty or constant"),
        ]:
            ends = (milliseconds(folds[f"{part}_{bound}"]) for bound in ("start", "end"))
            chart.add("spans", colour, label, *(np.where(rows, end, np.nan) for end in ends))
        return chart

    @cached_property
    def _candidates(self) -> pd.DataFrame:
        """With each loss as a percentage above the best candidate's."""
        table = self._assessment.candidates
        best = table[["cv_loss", "oos_loss"]].min().replace(0, np.nan)
        return table.assign(**100 * (table[best.index] / best - 1))

    def _losses(self, chart: Chart, shape: Shape, shown: pd.DataFrame) -> Chart:
        chart.title, chart.unit = f"Mean {self._task.loss_name} above the best, {chart.title}", "%"
        chart.remarks = [[f"Chosen by {counted(times, 'fold')}" for times in shown["times_chosen"]]]
        chart.add(shape, BLUE, "CV", shown["cv_loss"]).add(shape, ORANGE, "OOS", shown["oos_loss"])
        best = self._assessment.candidates["oos_loss"].min() or np.nan
        nested = self._assessment.pooled["nested_oos_loss"] / best
        return chart.add("level", GREEN, "The folds' own choices, OOS", 100 * (nested - 1))

    def _thresholds(self, chart: Chart, kind: str, sign: int, scale: float, unit: str) -> Chart:
        chart.unit, short = unit, self._folds.get(f"short_{kind}_threshold")
        label = "Threshold" if short is None else "Long"
        chart.add("line", BLUE, label, self._folds[f"{kind}_threshold"] * sign * scale)
        return chart if short is None else chart.add("line", ORANGE, "Short", -short * scale)

    def _outcome_unit(self) -> tuple[float, str]:
        """What to multiply an `outcome` by for display, and the name of the result."""
        if not isinstance(outcome := self._task.outcome, str):
            return 1.0, "label's units"
        others = {"scaled": (1.0, "expected moves"), "barrier": (1.0, "barrier widths")}
        return others.get(outcome, RETURN_UNITS[self._evidence.unit])

    def _prediction_unit(self) -> tuple[float, str]:
        return (100, "%") if self._task.is_classifier else self._outcome_unit()
