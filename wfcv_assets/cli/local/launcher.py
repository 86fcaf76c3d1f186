"""How `wfcv ui` starts runs: each in a process of its own, forked from one that has the imports.

Dagster's own launcher starts a new interpreter, whose imports take longer than an update does.
"""

import multiprocessing
import sys
from typing import Any, Self

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from dagster._core.launcher import LaunchRunContext, RunLauncher
from dagster._core.run_coordinator import QueuedRunCoordinator
from dagster._serdes import ConfigurableClass, ConfigurableClassData

_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
_PRELOADED = ["wfcv_assets.cli.local.worker"]


class Queue(QueuedRunCoordinator):
    """Dagster's run queue. Its daemon launches the runs, and so gets ready for the first."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if _CAN_FORK and sys.modules["__main__"].__package__ == "dagster._daemon":
            from multiprocessing import forkserver

            forkserver.set_forkserver_preload(_PRELOADED)
            forkserver.ensure_running()


class Launcher(RunLauncher, ConfigurableClass):
    def __init__(self, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__()
        self._inst_data = inst_data

    @property
    def inst_data(self) -> ConfigurableClassData | None:
        return self._inst_data

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Any) -> Self:
        return cls(inst_data)

    def launch_run(self, context: LaunchRunContext) -> None:
        processes: Any = multiprocessing.get_context("forkserver" if _CAN_FORK else "spawn")
        where = dg.serialize_value(self._instance.get_ref())
        processes.Process(target=_execute, args=(where, context.dagster_run.run_id)).start()

    def terminate(self, run_id: str) -> bool:
        """The run's own process watches for this, so it may be asked for from any other."""
        run = self._instance.get_run_by_id(run_id)
        if not run or run.is_finished:
            return False
        self._instance.report_run_canceling(run)
        return True


def _execute(where: str, run_id: str) -> None:
    from wfcv_assets.cli.local.worker import execute

    with dg.DagsterInstance.from_ref(dg.deserialize_value(where, InstanceRef)) as instance:
        execute(instance, run_id)
