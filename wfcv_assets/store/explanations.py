"""What drove a published signal."""

from dataclasses import dataclass
from datetime import datetime
from math import isclose, isnan
from typing import Any

import numpy as np
import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.store.models import PublishedModels
from wfcv_assets.store.views import open_table

_DIRECTIONS = {1: "LONG", 0: "no signal", -1: "SHORT"}
_TIME = "%Y-%m-%d %H:%M:%S UTC"


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """`base` and the `contribution` column of `features` add up to `prediction`."""

    experiment: str
    ts: pd.Timestamp
    known_at: pd.Timestamp
    fold: str
    direction: int
    prediction: float
    threshold: float
    base: float
    features: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """As `wfcv explain --json` prints it."""
        rows = [_as_json(row) for row in self.features.to_dict("records")]
        return _as_json(vars(self)) | {"features": rows}

    def __repr__(self) -> str:
        rows = [("feature", "value", "contribution")]
        for name, value, term in self.features.itertuples(index=False):
            rows.append((name, "missing" if isnan(value) else f"{value:.6g}", f"{term:+.6g}"))
        rows += [
            ("(base)", "", f"{self.base:+.6g}"),
            ("(prediction)", "", f"{self.prediction:+.6g}"),
        ]
        width = max(len(name) for name, _, _ in rows)
        threshold = "none" if isnan(self.threshold) else f"{self.threshold:.6g}"
        return "\n".join(
            [
                f"{self.experiment}: {_DIRECTIONS[self.direction]} on the bar of "
                f"{self.ts:{_TIME}}, known at {self.known_at:{_TIME}}",
                f"prediction {self.prediction:.6g}, threshold {threshold}, fold {self.fold}",
                "",
                *(f"{name:{width}}  {value:>12}  {term:>12}" for name, value, term in rows),
            ]
        )


def explain_signal(project: Project, experiment: str, at: str | datetime | None) -> Explanation:
    models = PublishedModels(project, experiment)
    signal = _signal_at(models, None if at is None else _instant(at))
    model = models.of_fold(signal["fold"])
    with open_table(project, experiment, "features") as table:
        row = table.filter(f"ts = '{signal['ts'].isoformat()}'").to_arrow_table().to_pandas()
    # Features are not kept with the signals, so only the prediction can vouch for them.
    found = model.predict(row) if set(model.columns) <= set(row) else []
    slack = 1e-5 * np.nan_to_num(abs(signal["threshold"]))
    if not len(found) or not isclose(found[0], signal["prediction"], rel_tol=1e-5, abs_tol=slack):
        raise WfcvError(
            f"The features of {signal['ts']:{_TIME}} have changed since {experiment} scored "
            "that bar. Use `wfcv run` first."
        )
    base, terms = model.contributions(row)
    values = row[model.columns].to_numpy(float)[0]
    features = pd.DataFrame(
        {"feature": model.columns, "value": values, "contribution": terms.to_numpy()[0] + 0.0}
    )
    return Explanation(
        experiment,
        ts=signal["ts"],
        known_at=signal["known_at"],
        fold=signal["fold"],
        direction=int(signal["direction"]),
        prediction=float(signal["prediction"]),
        threshold=float(signal["threshold"]),
        base=float(base[0]),
        features=features.sort_values(
            "contribution", key=abs, ascending=False, kind="stable", ignore_index=True
        ),
    )


def _signal_at(models: PublishedModels, time: pd.Timestamp | None) -> pd.Series:
    """The last bar that opened by `time`, or the last that has a prediction."""
    found = models.published.manifest
    if time and found.holdout_start and time >= found.holdout_start and not found.opened:
        raise WfcvError(f"{time:{_TIME}} is in the holdout, which is sealed from {found.holdout}.")
    for name in reversed(models.published.names("oos/*.parquet")):
        rows = models.published.take(name).to_pandas()
        if (
            earlier := rows[rows["ts"] <= time] if time else rows.dropna(subset="prediction")
        ).empty:
            continue
        row = earlier.iloc[-1]
        if time and time > row["known_at"]:
            raise WfcvError(
                f"{models.name} scored no bar at {time:{_TIME}}. "
                f"The last before it opened at {row['ts']:{_TIME}}."
            )
        if isnan(row["prediction"]):
            raise WfcvError(f"The bar of {row['ts']:{_TIME}} is no event, so nothing predicted it.")
        return row
    first = models.folds["val_start"].min().tz_convert("UTC")
    raise WfcvError(f"{models.name} has no prediction by then. Its folds begin at {first:{_TIME}}.")


def _instant(at: str | datetime) -> pd.Timestamp:
    """Only ISO 8601, since 03/04 could be either of two days."""
    try:
        time = pd.to_datetime(str(at).removesuffix(" UTC"), format="ISO8601", utc=True)
    except ValueError:
        time = pd.NaT
    if pd.isna(time):
        raise WfcvError(
            f'{at!r} is not a time like "2024-03-07 15:00" or "2024-03-07T09:00-06:00".'
        )
    return time


def _as_json(values: dict[Any, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, pd.Timestamp):
            return value.isoformat()
        return None if isinstance(value, float) and isnan(value) else value

    return {name: plain(value) for name, value in values.items()}
