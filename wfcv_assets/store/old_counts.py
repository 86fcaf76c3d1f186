"""A stored verdict allows for the trials logged when it was made. There may be more now.

There may be more bars of its last session, too.
"""

from collections.abc import Collection
from contextlib import suppress

import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.project import Project
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import ReportManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.published_trials import PublishedTrial
from wfcv_assets.store.studies import StudyPlan

CORRECTED_TABLES = ("metrics", "ranking")


def reader_warnings(project: Project, experiments: Collection[str]) -> list[str]:
    """All that a reader of these experiments' `metrics` or `ranking` should know."""
    trailing = []
    for name in experiments:
        with suppress(WfcvError):
            trailing += [name] * Plan(project, name).report_trails
    warning = (
        f"The stored `metrics` of {listing(trailing, 3)} leave out this session's latest bars. "
        "`wfcv report` judges them too."
    )
    return old_count_warnings(project, experiments) + [warning] * bool(trailing)


def old_count_warnings(project: Project, experiments: Collection[str]) -> list[str]:
    """Of stored reports and rankings that allow for too few trials."""
    behind = [f"{name} ({gap})" for name in experiments if (gap := _gap(project, name))]
    warning = (
        f"The stored report and `metrics` of {listing(behind, 3)} allow for too few trials, so "
        "the verdict may be too kind. `wfcv run` renews them."
    )
    return [warning] * bool(behind) + old_ranking_warnings(project, experiments)


def old_ranking_warnings(project: Project, experiments: Collection[str]) -> list[str]:
    """A ranking may be behind though each member is up to date, as when one has been dropped."""
    studies = (StudyPlan(project, name) for name in project.studies_among(experiments))
    return [
        f"The stored page and `ranking` of {study.name} are out of date with its members or "
        f"their trials. `wfcv run {study.name}` renews them."
        for study in studies
        if study.stored.whole and study.due
    ]


def _gap(project: Project, name: str) -> str | None:
    with suppress(WfcvError):  # then there is no count to read either
        report = Held(project.experiment_folder(name) / "report", ReportManifest)
        metrics = report.take("metrics.parquet", ["metric", "value"])
        counted = pc.max(metrics.filter(pc.field("metric") == "trials")["value"]).as_py()
        if counted and counted < (tried := len(PublishedTrial.of(project, name).trials)):
            return f"{counted:,.0f} of {tried:,}"
    return None
