"""A study's stored page and ranking, against what its members have now published."""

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
        return fingerprint(self.study.keys, self.study.members, states, version("wfcv"))

    @property
    def due(self) -> bool:
        return not self.stored.matches(self.key)
