"""The asset graph. Dagster's assets and jobs, and the plan of what is due, are made from it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

# A run cannot create its own partitions, so ingest comes first. Reports wait until the trials of
# all experiments have been counted, and a study is ranked even if some of its reports failed.
Phase = Literal["ingest", "folds", "report", "ranking"]
PHASES: tuple[Phase, ...] = get_args(Phase)


class _Node(NamedTuple):
    kind: Literal["dataset", "experiment", "study"]
    phase: Phase
    upstream: tuple[str, ...]


_NODES = {
    "bars": _Node("dataset", "ingest", ()),
    "features": _Node("dataset", "ingest", ("bars",)),
    "returns": _Node("experiment", "ingest", ("bars",)),
    "folds": _Node("experiment", "ingest", ("features",)),
    "labels": _Node("experiment", "folds", ("returns", "folds")),
    "boosters": _Node("experiment", "folds", ("labels", "features")),
    "signals": _Node("experiment", "folds", ("boosters", "features")),
    "oos": _Node("experiment", "folds", ("signals",)),
    "report": _Node("experiment", "report", ("oos",)),
    "ranking": _Node("study", "ranking", ("report",)),
}


class Asset(NamedTuple):
    """One asset of a dataset, an experiment or a study."""

    owner: str
    name: str

    @property
    def kind(self) -> str:
        """Whether its owner is a "dataset", an "experiment" or a "study"."""
        return _NODES[self.name].kind

    @property
    def phase(self) -> Phase:
        return _NODES[self.name].phase


# What each asset reads. It comes after all of those.
Graph = dict[Asset, list[Asset]]


def asset_graph(
    datasets: Sequence[str],
    experiments: Mapping[str, str],
    inputs: Mapping[Asset, Sequence[str]],
    studies: Mapping[str, Sequence[str]],
) -> Graph:
    """`experiments` has each one's dataset, and `studies` each one's members.

    `inputs` has the datasets that an asset's functions read.
    """
    parents: dict[str, Mapping[str, Sequence[str]]] = {
        "dataset": dict.fromkeys(datasets, ()),
        "experiment": {name: [dataset] for name, dataset in experiments.items()},
        "study": studies,
    }
    graph: Graph = {}
    for name, node in _NODES.items():
        for owner, above in parents[node.kind].items():
            upstream = [
                Asset(whose, other)
                for other in node.upstream
                for whose in ([owner] if _NODES[other].kind == node.kind else above)
            ]
            upstream += [Asset(other, "bars") for other in inputs.get(Asset(owner, name), ())]
            graph[Asset(owner, name)] = [one for one in dict.fromkeys(upstream) if one in graph]
    return graph


def lineage(graph: Graph, last: Asset) -> Graph:
    """An asset, and all that it needs.

    >>> graph = asset_graph(["nq", "es"], {"long": "nq"}, {Asset("nq", "features"): ["es"]}, {})
    >>> needed = lineage(graph, Asset("long", "oos"))
    >>> [".".join(asset) for asset in needed if asset.kind == "dataset"]
    ['nq.bars', 'es.bars', 'nq.features']
    """
    needed = {last}
    for asset in reversed(graph):
        needed.update(graph[asset] if asset in needed else ())
    return {asset: upstream for asset, upstream in graph.items() if asset in needed}


def with_readers(graph: Graph, phase: Phase, is_due: Callable[[Asset], bool]) -> list[Asset]:
    """Each asset of a phase that is due, or that reads one which is."""
    due: list[Asset] = []
    for asset, upstream in graph.items():
        if asset.phase == phase and (set(upstream) & set(due) or is_due(asset)):
            due.append(asset)
    return due
