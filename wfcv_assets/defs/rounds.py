"""Which experiments' status may have changed, so that an idle tick reads none of them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pandas as pd

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.files import find_files
from wfcv_assets.project import CONFIG_NAME, Project, project_home
from wfcv_assets.store import logs
from wfcv_assets.store.files import stat_fingerprint
from wfcv_assets.store.plan import Plan
from wfcv_assets.store.status import Status

# The longest is for what no stamp shows, such as a stored file that is damaged in place.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 300
_GRACE = timedelta(seconds=15)  # for a run to take up a live feed's new bar


class Rounds:
    """It lives in the sensor's process. A new one looks at every experiment."""

    def __init__(self, root: Path, experiments: list[str]) -> None:
        self._root, self._experiments = root, experiments
        self._next_look: dict[str, pd.Timestamp] = {}
        self._patterns: set[str] = set()
        self._paths: set[Path] = set()
        self._state: object = None
        self._changed_at = logs.now()

    def restart_if_changed(self, history: object) -> bool:
        """Make all due if a file, a result or this token of Dagster's `history` has changed."""
        if self._state == (history, self._stamp()):
            return False
        settings = stat_fingerprint([self._root / CONFIG_NAME])
        with suppress(WfcvError, OSError):
            self._find_paths(Project.load(self._root))
        self._state = history, [settings, *self._stamp()[1:]]
        self._changed_at = logs.now()
        self._next_look.clear()
        return True

    def due(self) -> list[str]:
        now = logs.now()
        return [name for name in self._experiments if self._next_look.get(name, now) <= now]

    def put_off(self, name: str, status: Status) -> bool:
        """Look again soon, and say so, if a live feed is only just behind, as at every bar."""
        decided = any(status.get(key) for key in ("up_to_date", "report_due", "stalled", "errors"))
        if decided or not status["live"] or logs.now() >= self._changed_at + _GRACE:
            return False
        self._next_look[name] = self._changed_at + _GRACE
        return True

    def seen(self, name: str, status: Status) -> None:
        """Market time never outruns the clock, so nothing stalls within its allowance."""
        pause = _LONGEST_PAUSE
        if status.get("live") and not status["stalled"]:
            pause = min(pause, status["max_age_seconds"] - status["market_age_seconds"])
        self._next_look[name] = logs.now() + timedelta(seconds=max(pause, _SHORTEST_PAUSE))

    def _stamp(self) -> list[str]:
        groups: list[Iterable[Path]] = [[self._root / CONFIG_NAME], self._paths, self._bar_files()]
        return list(map(stat_fingerprint, groups))

    def _bar_files(self) -> Iterator[Path]:
        for pattern in self._patterns:
            with suppress(WfcvError):
                yield from find_files(pattern, self._root, project_home(self._root))

    def _find_paths(self, project: Project) -> None:
        """A folder's stamp changes when a result in it is published."""
        self._patterns = {str(table.get("bars")) for table in project.datasets.values()}
        self._paths = {project.home / "failures", *project.logs_folder.glob("*")}
        self._paths.update(map(project.dataset_folder, project.datasets))
        for name in project.experiments:
            self._paths.add(project.experiment_folder(name))
            with suppress(WfcvError):
                plan = Plan(project, name)
                self._paths.update(plan.dataset.feature_files, plan.function_files)
                if notify := plan.settings.notify:
                    self._paths.add(project.root / notify.file)
