"""All that Dagster's definitions take from `wfcv.toml`. Runs read the values afresh."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from wfcv_assets.errors import WfcvError
from wfcv_assets.graph import Asset, Graph
from wfcv_assets.project import Project, project_home
from wfcv_assets.records import Record, fingerprint
from wfcv_assets.store.datasets import RESULTS_VERSION
from wfcv_assets.store.files import read_json, update_json


class Versions:
    """Each asset's code version: a digest of the settings that decide it, and all above it."""

    def __init__(self, project: Project) -> None:
        self.graph, self._studies = project.graph, project.studies
        self._settings = {
            "dataset": cache(project.dataset),
            "experiment": cache(project.experiment),
        }
        self._known: dict[Asset, str] = {}

    def __getitem__(self, asset: Asset) -> str:
        if asset.kind == "study":  # which stands, whatever is wrong with a member
            return self._studies[asset.owner].digest[:12]
        if asset not in self._known:
            own = self._settings[asset.kind](asset.owner).canonical(asset.name)
            above = [self[other] for other in self.graph[asset]]
            self._known[asset] = fingerprint(own, above, RESULTS_VERSION)[:12]
        return self._known[asset]


class Node(Record):
    asset: Asset
    upstream: list[Asset]
    group: tuple[str, str]
    version: str | None = None  # None while its settings are wrong


class Outline(Record):
    nodes: list[Node]

    @classmethod
    def of(cls, project: Project) -> Self:
        versions, nodes = Versions(project), []
        for asset, upstream in versions.graph.items():
            version = None
            with suppress(WfcvError):
                version = versions[asset]
            study = project.study_of(asset.owner) if asset.kind == "experiment" else None
            group = ("study", study) if study else (asset.kind, asset.owner)
            nodes.append(Node(asset=asset, upstream=upstream, group=group, version=version))
        return cls(nodes=nodes)

    @classmethod
    def load(cls, root: Path) -> Self:
        """While `wfcv.toml` cannot be read, the last outline stands.

        A slip there must not take down a code location, which may hold others' work too.
        """
        kept = project_home(root) / "outline.json"
        try:
            outline = cls.of(Project.load(root))
        except WfcvError:
            if last := read_json(kept):
                return cls(**last)
            raise
        with suppress(OSError):  # whoever only loads the code may have no right to write
            update_json(kept, outline.model_dump(mode="json"))
        return outline

    @property
    def graph(self) -> Graph:
        return {node.asset: node.upstream for node in self.nodes}
