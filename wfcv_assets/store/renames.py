"""An `issued` log follows its experiment, known by its settings and bars, to a new name."""

import shutil
from collections import Counter
from contextlib import suppress
from typing import Any

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.project import Project
from wfcv_assets.store.files import read_json, update_json
from wfcv_assets.store.issued import issued_logs
from wfcv_assets.store.manifests import OosManifest
from wfcv_assets.store.snapshot import Snapshot
from wfcv_assets.store.trial_keys import experiment_key
from wfcv_assets.store.trials import trial_log

Table = dict[str, Any]


def follow_renames(project: Project, name: str) -> list[str]:
    """Move the logs, before the experiment `name` publishes. Return what to tell the user of it."""
    owners, current = remember_owners(project), {}
    for experiment in project.experiments:
        with suppress(WfcvError):
            current[experiment] = project.experiment(experiment).model_dump(mode="json")
    logs, folder = issued_logs(project), project.logs_folder / "issued"
    moves = _moves(project, owners, current, set(logs))
    sources, heirs = Counter(old for old, _ in moves), Counter(new for _, new in moves)
    certain = {new: old for old, new in moves if sources[old] == heirs[new] == 1}
    if name in heirs and name not in certain:
        raise WfcvError(
            f"{name} may be {' or '.join(old for old, new in moves if new == name)} renamed. "
            f"Give the right log in {folder} its name, or make an empty folder {name} there."
        )
    # In two steps, since names may be swapped. After a crash, the logs are found as before.
    for new, old in certain.items():
        keeps_its_own = old in project.experiments and old not in certain
        if keeps_its_own:
            shutil.copytree(folder / old, folder / f"{new}.moving", dirs_exist_ok=True)
        else:
            (folder / old).rename(folder / f"{new}.moving")
    for new in certain:
        (folder / f"{new}.moving").rename(folder / new)
    if name in certain:
        return [f"The issued log of {certain[name]} goes on as that of {name}."]
    removed = sorted(owners.keys() - project.experiments.keys() - sources.keys())
    alike = [old for old in removed if _same_dataset(project, owners[old], current[name])]
    if name in logs or not alike:
        return []
    return [
        f"{name} begins a new issued log. If it is a removed experiment with other settings "
        f"({listing(alike)}), put that one's log in the place of {folder / name}."
    ]


def remember_owners(project: Project) -> dict[str, Table]:
    """The settings that each log was last written under. Older logs get them from the results."""
    owners = {}
    for name, log in issued_logs(project).items():
        if owner := read_json(log.owner_file) or _published_settings(project, name):
            update_json(log.owner_file, owner)
            owners[name] = owner
    return owners


def _published_settings(project: Project, name: str) -> Table:
    return Snapshot(project.experiment_folder(name) / "published", OosManifest).manifest.settings


def _moves(
    project: Project, owners: dict[str, Table], current: dict[str, Table], logged: set[str]
) -> list[tuple[str, str]]:
    """Each log that fits another experiment than its own, with that one's name."""
    was = {name: experiment_key(table) for name, table in owners.items()}
    now = {name: experiment_key(table) for name, table in current.items()}

    def fits(old: str, new: str) -> bool:
        return was[old] == now.get(new) and _same_dataset(project, owners[old], current[new])

    broken = project.experiments.keys() - current.keys()
    adrift = [old for old in owners if old not in broken and not fits(old, old)]
    moves = [(old, new) for old in adrift for new in current if fits(old, new)]
    # An experiment that has a log takes another only if its own moves on.
    while taken := {new for _, new in moves} & logged - {old for old, _ in moves}:
        moves = [(old, new) for old, new in moves if new not in taken]
    return moves


def _same_dataset(project: Project, before: Table, after: Table) -> bool:
    old, new = before["dataset"], after["dataset"]
    if old == new:
        return True
    gone_or_alike = project.datasets.get(old) in (None, project.datasets.get(new))
    marks = trial_log(project).marks
    return gone_or_alike and bool(marks(old) & marks(new))
