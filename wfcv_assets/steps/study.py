"""A study's `report`: judge the members together, and store the page and the ranking."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.series import SessionSeries
from wfcv_assets.evaluation.standings import Absent
from wfcv_assets.evaluation.study import Member, Period, compare
from wfcv_assets.project import Project
from wfcv_assets.report.study import StudyPage
from wfcv_assets.steps.report import hold_published, load_evidence
from wfcv_assets.store.files import write_text
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import ReportManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging
from wfcv_assets.store.studies import Standing, StudyPlan
from wfcv_assets.store.trials import trial_log

Values = Mapping[str, Mapping[str, Any]]


def store_study(plan: StudyPlan) -> None:
    key, page = plan.key, _study_page(plan)
    with staging(plan.stored.target) as stage:
        write_text(stage.folder / "report.html", page.html)
        stage.write("ranking.parquet", page.ranking)
        stage.publish(ReportManifest(key=key, headline=page.headline, text=page.text))


def read_study(plan: StudyPlan) -> tuple[str, str]:
    """Its page and its gist: those that are stored, unless they are out of date."""
    if not any(member.plan for member in plan.members.values()):
        raise WfcvError(f"No member of {plan.name} has results yet. Use `wfcv run {plan.name}`.")
    if (held := Held(plan.stored.target, ReportManifest)).matches(plan.key):
        html = held.content("report.html").to_pybytes().decode()
        return html, f"{held.manifest.headline}\n{held.manifest.text}"
    page = _study_page(plan)
    return page.html, f"{page.headline}\n{page.text}"


def _study_page(plan: StudyPlan) -> StudyPage:
    study = plan.study
    return _page(plan.name, study.keys, study.members, plan.members)


def comparison_page(project: Project, names: Sequence[str]) -> StudyPage:
    """Any experiments, as a study of the settings in which they differ."""
    standings = {
        name: Standing.of(project, name)
        if project.study_of(name)
        else Standing(Plan(project, name))
        for name in names
    }
    settings = {
        name: hold_published(plan).manifest.settings
        for name, (plan, _) in standings.items()
        if plan
    }
    keys = [
        key
        for key in dict.fromkeys(key for one in settings.values() for key in one)
        if len({str(one.get(key) or None) for one in settings.values()}) > 1
    ]
    values = {name: {key: settings.get(name, {}).get(key) for key in keys} for name in names}
    page = _page(f"{len(names)} experiments compared", keys, values, standings)
    members = [entry.member for entry in page.findings.entries]
    if members and not page.findings.period:
        spans = (f"{m.name} covers {m.period[0].date()} to {m.period[1].date()}" for m in members)
        raise WfcvError(
            f"The experiments have no common period: {'; '.join(spans)}. "
            "Report on them one at a time, or give them data that overlaps."
        )
    return page


def _page(
    title: str, keys: Sequence[str], values: Values, standings: Mapping[str, Standing]
) -> StudyPage:
    plans = [plan for plan, _ in standings.values() if plan]
    members = [
        Member(one.name, values[one.name], _market(one), _period(one), partial(load_evidence, one))
        for one in plans
    ]
    absent = [
        Absent(name, values[name], "failed" if cause else "not run", cause)
        for name, (plan, cause) in standings.items()
        if not plan
    ]
    return StudyPage(title, keys, compare(members, _other_trials(plans)), absent)


def _period(plan: Plan) -> Period:
    published = hold_published(plan)
    files = published.names("oos/*.parquet")
    times = [published.take(file, ["ts"])["ts"] for file in dict.fromkeys([files[0], files[-1]])]
    return Period(pd.Timestamp(times[0][0].as_py()), pd.Timestamp(times[-1][-1].as_py()))


def _market(plan: Plan) -> str:
    """The first by name of the datasets that are on its bars."""
    return min(trial_log(plan.project).datasets_like(plan.trial.dataset))


def _other_trials(plans: Sequence[Plan]) -> dict[str, list[SessionSeries | None]]:
    """By market, the series of the trials that are not among the members."""
    others = {}
    for market, group in groupby(sorted(plans, key=_market), _market):
        # A sealed member is given no series that saw the holdout.
        members = sorted((plan.trial for plan in group), key=lambda trial: trial.published.opened)
        names = [trial.name for trial in members]
        rest = [series for name, series in members[0].series().items() if name not in names]
        # Results of format 1 do not say which trial they are, but it is one with no series.
        others[market] = sorted(rest, key=lambda one: one is not None)[names.count(None) :]
    return others
