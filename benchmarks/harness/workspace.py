"""The folder of scratch projects, and the reuse of runs that were kept there."""

import json
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import label
from benchmarks.harness.kinds import OWN_LABEL
from benchmarks.harness.measure import CHECKOUT, Measurement, measure
from benchmarks.harness.options import reading_keys
from benchmarks.harness.project import Keys, ScratchProject
from benchmarks.harness.table import progress
from wfcv_assets.ingest.files import find_files
from wfcv_assets.records import fingerprint
from wfcv_assets.store.files import stat_fingerprint

_QUIET_CORES = 0.1
RUN_WITH_TIMERS = [sys.executable, "-m", "benchmarks.harness.lightgbm_timers", "run", "--json"]


class Workspace:
    """`notes` name every figure that comes from an earlier run or a busy machine."""

    def __init__(self, folder: Path, options: Namespace) -> None:
        self.folder, self.notes, self._options = folder, [], options
        sources = sorted((CHECKOUT / "wfcv_assets").rglob("*.py"))
        self._code = fingerprint([path.read_text(encoding="utf-8") for path in sources])

    def empty_project(self, name: str) -> ScratchProject:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return ScratchProject(self.folder / name)

    def finished_project(self, bars: Path, **keys: object) -> tuple[ScratchProject, Measurement]:
        """A project on `bars` with these experiment keys, and its run from nothing."""
        reading = reading_keys(self._options) if bars == self._options.bars else {}
        experiment: Keys = {"side": "long", "thin": "auto", "lightgbm": {}} | self._options.set
        experiment |= keys | {"lightgbm": experiment["lightgbm"] | keys.get("lightgbm", {})}
        inputs = fingerprint(stat_fingerprint(find_files(str(bars), CHECKOUT)), reading, experiment)
        name = f"{bars.stem}-{experiment['side']}-thin-{experiment['thin']}-{inputs[:8]}"
        project, exact = ScratchProject(self.folder / name), experiment["thin"] == 1

        def run_from_nothing() -> Measurement:
            self.empty_project(name).configure({"bars": str(bars), **reading}, experiment)
            if experiment.get("outcome") == OWN_LABEL:
                shutil.copy(label.__file__, project.root)
            return measure(RUN_WITH_TIMERS, project.root) if exact else project.run()

        record = project.root / "measurement.json"
        return project, self.once(name, record, run_from_nothing, outlives_code=exact)

    def once(
        self, name: str, record: Path, work: Callable[[], Measurement], outlives_code: bool
    ) -> Measurement:
        """Do `work`, unless its measurement was kept in `record`."""
        if record.exists() and not self._options.fresh:
            kept = json.loads(record.read_text())
            same_code = kept.pop("code") == self._code
            if same_code or outlives_code:
                since = "" if same_code else ", and wfcv's code has changed since"
                self.notes.append(f"`{name}` was kept from an earlier run{since}.")
                return self._noting_load(name, Measurement(**kept))
        progress(name)
        measurement = work()
        record.write_text(json.dumps(asdict(measurement) | {"code": self._code}))
        return self._noting_load(name, measurement)

    def _noting_load(self, name: str, measurement: Measurement) -> Measurement:
        # LightGBM on all cores slows several times over if anything else takes one of them.
        if measurement.other_cores > _QUIET_CORES:
            busy = f"other processes kept {measurement.other_cores:.1f} cores busy"
            self.notes.append(f"**Do not trust the time of `{name}`**: {busy}.")
        return measurement


@contextmanager
def open_workspace(options: Namespace) -> Iterator[Workspace]:
    with TemporaryDirectory(prefix="wfcv-benchmark-") as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        yield Workspace(folder, options)
