"""A study's stored page and ranking, against what its members have now published."""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

from wfcv_assets.errors import WfcvError
from wfcv_assets.graph import Asset, Graph
from wfcv_assets.project import Project
from wfcv_assets.records import fingerprint
from wfcv_assets.store.editions import stands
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
        self.stored = Snapshot(project.studies_folder / name, ReportManifest)

    @property
    def graph(self) -> Graph:
        return {(ranking := Asset(self.name, "ranking")): self.project.graph[ranking]}

    @cached_property
    def members(self) -> dict[str, Standing]:
        return {name: Standing.of(self.project, name) for name in self.study.members}

    @property
    def key(self) -> str:
        return self._key(lambda plan: plan.report_key)

    @property
    def edition_key(self) -> str:
        return self._key(lambda plan: plan.edition_key)

    @property
    def due(self) -> bool:
        extended = any(plan.published.manifest.begun_as for plan in self._plans)
        return not stands(self.stored, self.key, self.edition_key if extended else None)

    @property
    def _plans(self) -> list[Plan]:
        return [plan for plan, _ in self.members.values() if plan]

    def _key(self, key_of: Callable[[Plan], str]) -> str:
        states = {
            name: key_of(one) if one else cause for name, (one, cause) in self.members.items()
        }
        left_out = markets_left_out(self._plans)
        return fingerprint(self.study.keys, self.study.members, states, left_out, version("wfcv"))
