"""A study's stored page and ranking, against what its members have now published."""

from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

from wfcv_assets.errors import WfcvError
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.failures import read_failures
from wfcv_assets.store.manifests import ReportManifest
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trial_keys import experiment_key, idea_key
from wfcv_assets.store.trials import trial_log


class Standing(NamedTuple):
    """A member's `plan`, if it has results. If not, it failed for a `cause`, or never ran."""

    plan: Plan | None
    cause: str = ""

    @classmethod
    def of(cls, project: Project, name: str) -> "Standing":
        try:
            plan = Plan(project, name)
            # What it published before it failed may be of other settings than its name says.
            if (failures := read_failures(project, plan.graph)) and not plan.current:
                return cls(None, failures[0].message)
        except WfcvError as error:
            return cls(None, str(error))
        return cls(plan if plan.published.whole else None)


def markets_left_out(plans: Sequence[Plan]) -> int:
    """How many other markets tried settings that these have, or all had. Perhaps those lost.

    Earlier settings count, or a small change after the choice of markets would hide it.
    """
    if not plans:
        return 0
    log = trial_log(plans[0].project)
    markets = set(map(log.market, {plan.trial.dataset for plan in plans}))
    if len(markets) < 2:
        return 0
    ideas = {experiment_key(plan.published.manifest.settings) for plan in plans}
    tried = {
        market: {idea_key(trial.first.settings) for trial in log.on(market)}
        for market in markets.union(map(log.market, log.datasets))
    }
    ideas |= set.intersection(*(tried[market] for market in markets))
    return sum(bool(ideas & tried[market]) for market in tried.keys() - markets)


class StudyPlan:
    """`stored` holds report.html and ranking.parquet."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name, self.study = project, name, project.studies[name]
        self.stored = Snapshot(project.home / "studies" / name, ReportManifest)

    @cached_property
    def members(self) -> dict[str, Standing]:
        return {name: Standing.of(self.project, name) for name in self.study.members}

    @property
    def key(self) -> str:
        states = {
            name: plan.report_key if plan else cause for name, (plan, cause) in self.members.items()
        }
        left_out = markets_left_out([plan for plan, _ in self.members.values() if plan])
        return fingerprint(self.study.keys, self.study.members, states, left_out, version("wfcv"))

    @property
    def due(self) -> bool:
        return not self.stored.matches(self.key)
