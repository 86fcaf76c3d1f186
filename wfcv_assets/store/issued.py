"""The log of each live signal as it was first published. It only moves forward in time."""

import pandas as pd

from wfcv_assets.project import Project
from wfcv_assets.store.logs import Log, now


class IssuedLog(Log):
    def __init__(self, project: Project, experiment: str) -> None:
        super().__init__(project.logs_folder / "issued" / experiment, "*", "issued")
        # The settings that it was last written under, by which a renamed experiment finds it.
        self.owner_file = self.folder / "experiment.json"

    def add(self, signals: pd.DataFrame) -> None:
        """Log rows of `signals`, each with its `model`."""
        if len(signals):
            # Only the last file ever grows, so a reader finds the log as one run left it.
            stem = max([signals["fold"].iloc[-1], *(path.stem for path in self.paths)])
            self.append(stem, signals.assign(issued_at=now()))


def issued_logs(project: Project) -> dict[str, IssuedLog]:
    """Every log on disk, with those of removed experiments."""
    folders = sorted(project.logs_folder.glob("issued/*/"))
    return {folder.name: IssuedLog(project, folder.name) for folder in folders}
