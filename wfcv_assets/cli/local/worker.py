"""The process of one run under `wfcv ui`. What this module imports is there before it starts."""

import gc
from contextlib import suppress
from importlib import import_module
from threading import Event, Thread

import dagster as dg
from dagster._core.errors import DagsterExecutionInterruptedError
from dagster._grpc.impl import core_execute_run
from dagster._utils import send_interrupt
from dagster._utils.hosted_user_process import recon_job_from_origin
from dagster._utils.interrupts import capture_interrupts

_SECONDS_BETWEEN_LOOKS = 0.5
# What an update would otherwise import on its way. None may start a thread, since this is forked.
_AHEAD = (
    "dagster._core.storage.runs.sqlite",
    "dagster._core.storage.schedules.sqlite",
    "dagster_duckdb",
    "lightgbm",
    "wfcv_assets.cli.local.event_log",
    "wfcv_assets.defs.definitions",
    "wfcv_assets.report.pictures",
    "wfcv_assets.steps.bars",
    "wfcv_assets.steps.features",
    "wfcv_assets.steps.returns",
    "wfcv_assets.store.parsed",
    "wfcv_assets.store.status",
)

for name in _AHEAD:
    import_module(name)
gc.freeze()


def execute(instance: dg.DagsterInstance, run_id: str) -> None:
    run, ended = instance.get_run_by_id(run_id), Event()
    if not run or not run.job_code_origin:
        return  # it was deleted meanwhile

    def interrupt_if_cancelled() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            found = instance.get_run_by_id(run_id)
            if found and found.status.value in ("CANCELING", "CANCELED"):
                send_interrupt()
                return

    job = recon_job_from_origin(run.job_code_origin)
    # Dagster has logged any error by the time that it raises it.
    with capture_interrupts(), suppress(Exception, DagsterExecutionInterruptedError):
        Thread(target=interrupt_if_cancelled, daemon=True).start()
        try:
            for _ in core_execute_run(job, run, instance, inject_env_vars=False):
                pass
        finally:
            ended.set()
    # Dagster passes over a run that was cancelled as it started, and leaves it unfinished.
    if (run := instance.get_run_by_id(run_id)) and run.status.value == "CANCELING":
        instance.report_run_canceled(run)
