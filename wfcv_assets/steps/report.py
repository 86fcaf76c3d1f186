"""`report`: judge the published series, and store the page and its numbers."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.assess import Assessment, assess, judge
from wfcv_assets.evaluation.chosen import ChosenPeriod
from wfcv_assets.evaluation.evidence import Evidence, Opening
from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.trials import Trials, weigh_trials
from wfcv_assets.market.prices import ReturnUnit, trailing_volatility
from wfcv_assets.market.sessions import Session
from wfcv_assets.records import fingerprint
from wfcv_assets.report.page import render_report
from wfcv_assets.report.pictures import key_plots
from wfcv_assets.steps.origin import origin_of, settings_in_use
from wfcv_assets.store.files import write_text
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import BarsManifest, OosManifest, ReportManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.published_trials import PublishedTrial
from wfcv_assets.store.schemas import validated
from wfcv_assets.store.snapshot import staging
from wfcv_assets.store.trials import trial_log
from wfcv_assets.targets.task import Task

_JUDGED = [
    *("ts", "known_at", "prediction", "direction", "label", "outcome", "forward_return"),
    *("volatility", "tradable"),
]


_weighed: dict[str, Trials] = {}  # by the log's key, so that a study's members share one bootstrap


def store_report(plan: Plan) -> dict[str, str]:
    """Return the key plots, by title."""
    evidence = load_evidence(plan)
    judgement = judge(evidence)
    plan.trial.log_series(judgement.series)
    _log_the_neighbours_series(plan)
    assessment = assess_among_trials(plan, evidence, judgement)
    plan.trial.log_result(assessment.verdict, assessment.metrics)
    headline, text = assessment.gist
    page = render_report(evidence, assessment, origin_of([plan]))
    with staging(plan.report.target) as stage:
        write_text(stage.folder / "report.html", page)
        stage.write("metrics.parquet", validated(assessment.metrics, "metrics"))
        keys = {"key": plan.report_key, "edition": plan.edition_key}
        stage.publish(ReportManifest(**keys, headline=headline, text=text))
    return key_plots(judgement)


def assess_among_trials(
    plan: Plan, evidence: Evidence, judgement: Judgement | None = None
) -> Assessment:
    """With a verdict that allows for the logged trials. It writes nothing."""
    if (key := plan.trial.key) not in _weighed:
        _weighed[key] = weigh_trials(plan.trial.series().values())
    return assess(evidence, (judgement or judge(evidence)).allowing_for(_weighed[key]))


def _log_the_neighbours_series(plan: Plan) -> None:
    """Or a verdict would depend on whose report came first."""
    for name in plan.trial.neighbours:
        if PublishedTrial.of(plan.project, name).lacks_series:
            with suppress(WfcvError):  # its own report will say why; meanwhile it counts in full
                other = Plan(plan.project, name)
                series = judge(load_evidence(other)).series
                other.trial.log_series(series)


def hold_published(plan: Plan) -> Held[OosManifest]:
    if not (published := plan.hold()).whole:
        raise WfcvError(f"{plan.name} has no `oos` yet. Materialize it first, or use `wfcv run`.")
    return published


def within_the_seal(chosen: ChosenPeriod, plan: Plan) -> ChosenPeriod:
    """By today's settings, since the results may be from before the holdout was sealed."""
    days = [plan.dataset.settings.holdout]
    with suppress(WfcvError):  # the dataset that made them may be another, and gone
        days.append(plan.project.dataset(plan.trial.dataset).holdout)
    sealed = min(filter(None, days), default=None)
    return chosen if plan.settings.open_holdout else replace(chosen, sealed=sealed)


def load_evidence(plan: Plan, chosen: ChosenPeriod | None = None) -> Evidence:
    """The published series, with the settings and the bars that it was made with."""
    published = hold_published(plan)

    def table(name: str) -> pd.DataFrame:
        return published.take(f"{name}.parquet").to_pandas()

    settings, folds = published.manifest.settings | published.manifest.resolved, table("folds")
    dataset = published.manifest.dataset or _dataset_of_format_1(plan, folds)
    oos, unit = _read_series(published), dataset["returns"]
    if names := published.names("bars/*.parquet"):
        bars = _read_bars(published, names)
    else:
        bars = _bars_of_format_1(plan, oos, settings, unit)
    evidence = Evidence(
        name=plan.name,
        dataset=settings["dataset"],
        task=Task.parse({key: settings[key] for key in Task.model_fields.keys() & settings.keys()}),
        session=Session.parse(dataset["session"]),
        horizon=settings["horizon"],
        entry_delay=settings["entry_delay"],
        unit=unit,
        trials=max(len(plan.trial.trials), 1),
        settings=settings_in_use(settings),
        notes=plan.notes,
        bars=bars,
        oos=oos,
        folds=folds,
        candidate_scores=table("candidate_scores"),
        features=table("importance"),
        holdout=_opening(plan),
    )
    return within_the_seal(chosen, plan).cut(evidence) if chosen else evidence


def _opening(plan: Plan) -> Opening | None:
    if not (holdout := plan.trial.holdout) or not holdout.opened:
        return None
    start, scored_before = pd.Timestamp(holdout.start), holdout.scored_unsealed > 0
    return Opening(start, holdout.opened_by, scored_before, holdout.seen_by - holdout.opened_by)


def _dataset_of_format_1(plan: Plan, folds: pd.DataFrame) -> Any:
    """Its manifest lacks the dataset's settings, but its key tells which logged trial has them."""
    published, looks = plan.published, trial_log(plan.project).looks(plan.trial.dataset)
    keys = list(zip(published.manifest.folds.values(), folds["complete"].tolist(), strict=True))
    for trial in (json.loads(look.settings) for look in looks):
        if fingerprint(keys, trial) == published.manifest.key:
            return trial["dataset"]
    raise WfcvError(f"The settings that made {published.target} are not known. Use `wfcv run`.")


def _bars_of_format_1(
    plan: Plan, oos: pd.DataFrame, settings: dict[str, Any], unit: ReturnUnit
) -> pd.DataFrame:
    """It kept no bars, so the dataset's serve if they give the volatility that its rows hold."""
    stored = Held(plan.project.dataset_folder(settings["dataset"]) / "bars", BarsManifest)
    if stored.whole:
        bars = _read_bars(stored, stored.names("*.parquet"))
        volatility = trailing_volatility(
            bars["close"].to_numpy(), settings["volatility_bars"], unit
        )
        found = pd.Series(volatility, bars.index).reindex(oos["ts"], fill_value=np.inf)
        if np.allclose(found, oos["volatility"], rtol=1e-9, atol=0, equal_nan=True):
            return bars
    raise WfcvError(
        f"The signals of {plan.name} cannot be judged: the bars that made them have since "
        "changed, or are gone. Use `wfcv run`."
    )


def _read_bars(held: Held[Any], names: list[str]) -> pd.DataFrame:
    parts = [held.take(name, ["ts", "known_at", "open", "high", "low", "close"]) for name in names]
    return pa.concat_tables(parts).to_pandas().set_index("ts")


def _read_series(published: Held[OosManifest]) -> pd.DataFrame:
    """Filled in fold by fold: joining the folds' tables would hold the whole series twice."""
    files, rows = published.names("oos/*.parquet"), published.manifest.rows
    columns: dict[str, Any] = {}
    counts: list[int] = []
    judged = _JUDGED + ["event"] * bool(published.manifest.settings.get("events"))
    for file in files:
        part, start = published.take(file, judged), sum(counts)
        for name in judged:
            values = part[name].to_numpy()
            if name not in columns:
                columns[name] = np.empty(rows, values.dtype)
            columns[name][start : start + len(part)] = values
        counts.append(len(part))
    for name in _JUDGED:
        if columns[name].dtype.kind == "M":
            columns[name] = pd.DatetimeIndex(columns[name], tz="UTC").array
    columns["fold"] = pd.Categorical([Path(file).stem for file in files]).repeat(counts)
    return pd.DataFrame(columns, copy=False)
