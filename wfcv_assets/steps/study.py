"""A study's `report`: judge the members together, and store the page and the ranking."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.evaluation.chosen import ChosenPeriod
from wfcv_assets.evaluation.series import SessionSeries
from wfcv_assets.evaluation.standings import Absent
from wfcv_assets.evaluation.study import Member, Period, compare
from wfcv_assets.project import Project
from wfcv_assets.report.study import StudyPage
from wfcv_assets.steps.origin import origin_of, settings_in_use
from wfcv_assets.steps.report import hold_published, load_evidence, within_the_seal
from wfcv_assets.store.files import write_text
from wfcv_assets.store.held import Held
from wfcv_assets.store.manifests import ReportManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import staging
from wfcv_assets.store.studies import Standing, StudyPlan, markets_left_out
from wfcv_assets.store.trials import trial_log

Values = Mapping[str, Mapping[str, Any]]


def store_study(plan: StudyPlan) -> None:
    keys, page = {"key": plan.key, "edition": plan.edition_key}, _study_page(plan)
    with staging(plan.stored.target) as stage:
        write_text(stage.folder / "report.html", page.html)
        stage.write("ranking.parquet", page.ranking)
        stage.publish(ReportManifest(**keys, headline=page.headline, text=page.text))


def read_study(plan: StudyPlan, chosen: ChosenPeriod | None = None) -> tuple[str, str]:
    """Its page and its gist: those that are stored, unless they are out of date."""
    if not (plans := [member.plan for member in plan.members.values() if member.plan]):
        raise WfcvError(f"No member of {plan.name} has results yet. Use `wfcv run {plan.name}`.")
    held = Held(plan.stored.target, ReportManifest)
    if not chosen and held.matches(plan.key) and not origin_of(plans).out_of_date:
        html = held.content("report.html").to_pybytes().decode()
        return html, f"{held.manifest.headline}\n{held.manifest.text}"
    page = _study_page(plan, chosen)
    return page.html, f"{page.headline}\n{page.text}"


def _study_page(plan: StudyPlan, chosen: ChosenPeriod | None = None) -> StudyPage:
    study = plan.study
    return _page(plan.name, study.keys, study.members, plan.members, chosen)


def comparison_page(
    project: Project, names: Sequence[str], chosen: ChosenPeriod | None = None
) -> StudyPage:
    """Any experiments, as a study of the settings in which they differ."""
    standings = {name: _standing(project, name) for name in names}
    settings = {
        name: settings_in_use(hold_published(plan).manifest.settings)
        for name, (plan, _) in standings.items()
        if plan
    }
    keys = [
        key
        for key in dict.fromkeys(key for one in settings.values() for key in one)
        if len({one.get(key) for one in settings.values()}) > 1
    ]
    values = {name: {key: settings.get(name, {}).get(key) for key in keys} for name in names}
    page = _page(f"{len(names)} experiments compared", keys, values, standings, chosen)
    members = [entry.member for entry in page.findings.entries]
    if members and not page.findings.period:
        spans = (f"{m.name} covers {m.period[0].date()} to {m.period[1].date()}" for m in members)
        raise WfcvError(
            f"The experiments have no common period: {'; '.join(spans)}. "
            "Report on them one at a time, or give them data that overlaps."
        )
    return page


def _standing(project: Project, name: str) -> Standing:
    """Outside a study, results from before a failure still stand, as they do on their own page."""
    if not project.study_of(name):
        with suppress(WfcvError):
            if (plan := Plan(project, name)).published.whole:
                return Standing(plan)
    return Standing.of(project, name)


def _page(
    title: str,
    keys: Sequence[str],
    values: Values,
    standings: Mapping[str, Standing],
    chosen: ChosenPeriod | None,
) -> StudyPage:
    plans = [plan for plan, _ in standings.values() if plan]
    members = [
        _member(one, values[one.name], period, chosen)
        for one in plans
        if (period := _period(one, chosen))
    ]
    if chosen and plans and not members:
        load_evidence(plans[0], chosen)  # which says why
    shown = {member.name for member in members}
    absent = [
        Absent(name, values[name], "outside" if plan else "failed" if cause else "not run", cause)
        for name, (plan, cause) in standings.items()
        if name not in shown
    ]
    plans = [plan for plan in plans if plan.name in shown]
    findings = compare(members, _other_trials(plans), markets_left_out(plans))
    return StudyPage(title, keys, findings, absent, origin_of(plans, chosen))


def _period(plan: Plan, chosen: ChosenPeriod | None) -> Period | None:
    published = hold_published(plan)
    files = published.names("oos/*.parquet")
    times = [published.take(file, ["ts"])["ts"] for file in dict.fromkeys([files[0], files[-1]])]
    first, last = pd.Timestamp(times[0][0].as_py()), pd.Timestamp(times[-1][-1].as_py())
    if chosen:
        start, end = within_the_seal(chosen, plan).instants(plan.session)
        first, last = max(first, start), min(last, end)
    return Period(first, last) if first <= last else None


def _member(
    plan: Plan, values: Mapping[str, Any], period: Period, chosen: ChosenPeriod | None
) -> Member:
    market, load = (
        trial_log(plan.project).market(plan.trial.dataset),
        partial(load_evidence, plan, chosen),
    )
    return Member(plan.name, values, market, period, load, plan.trial.name)


def _other_trials(plans: Sequence[Plan]) -> dict[str, list[SessionSeries | None]]:
    """By market, the series of the trials that count against a member and are not among them."""
    others: dict[str, list[SessionSeries | None]] = defaultdict(list)
    members = [plan.trial for plan in plans]
    seen = {member.name for member in members}
    # A sealed member comes first, since it is given no series that saw the holdout.
    for member in sorted(members, key=lambda one: (one.published.opened, one.experiment)):
        if new := [trial for trial in member.trials if trial.name not in seen]:
            series, log = member.series(), trial_log(member.project)
            for trial in new:
                others[log.market(trial.first.dataset)].append(series[trial.name])
                seen.add(trial.name)
    # Results of format 1 do not say which trial they are, but it is one with no series.
    for member in members:
        rest = others[trial_log(member.project).market(member.dataset)] if not member.name else []
        if None in rest:
            rest.remove(None)
    return others
