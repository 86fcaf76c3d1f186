"""Changes, failures and repairs under the real daemon, alone and in a firm's deployment."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import pytest

from wfcv_assets_tests.platform.screens import disagreements, marks
from wfcv_assets_tests.platform.serving import free_port, serving
from wfcv_assets_tests.sandbox import HISTORY, Sandbox, until, wait_for

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[2] / "docs" / "firm.py"


def more_bars(project, server, rng):
    days = (project.plan().dataset.bars.last - HISTORY.index[0]).days + rng.choice([3, 14])
    project.write_bars(HISTORY[(HISTORY.index - HISTORY.index[0]).days <= days], "more.parquet")
    yield


def another_setting(project, server, rng):
    project.set(signal_percentile=rng.randrange(80, 94))
    yield


def a_setting_with_the_sensor_off(project, server, rng):
    server.stop_sensor()
    project.set(lightgbm={"learning_rate": rng.uniform(0.05, 0.15), "min_child_weight": 1})
    yield "long/boosters"
    server.start_sensor()
    yield


def a_broken_file(project, server, rng):
    (project.raw / "bad.parquet").write_bytes(b"PAR1 and no more")
    yield "fut/bars"
    (project.raw / "bad.parquet").unlink()
    yield


def a_setting_that_fails(project, server, rng):
    project.set(train_weeks=500)
    yield "long/folds"
    project.set(train_weeks=6)
    yield


def a_slip_and_a_reload(project, server, rng):
    (project.root / "wfcv.toml").write_text("[[[")
    server.reload()
    wait_for(lambda: "not valid" in marks(server.ask).get("long/oos:up_to_date", ""))
    project.save()
    yield


def an_unknown_dataset(project, server, rng):
    project.set(dataset="futt")
    yield "long/oos:up_to_date"
    project.set(dataset="fut")
    yield


def a_run_that_is_stopped_and_undone(project, server, rng):
    server.stop_sensor()
    rounds, fits = project.config["experiments"]["long"]["rounds"], project.fits()
    project.set(rounds=[rng.randrange(20_000, 21_000)])
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with project.start("run", before=restore) as process:
        wait_for(lambda: project.fits() - fits)
        process.send_signal(rng.choice([signal.SIGINT, signal.SIGKILL]))
    project.set(rounds=rounds)
    server.start_sensor()
    yield


# Each yields what must be marked while it lasts, or nothing when all must be green.
STORIES = [
    more_bars,
    another_setting,
    a_setting_with_the_sensor_off,
    a_broken_file,
    a_setting_that_fails,
    a_slip_and_a_reload,
    an_unknown_dataset,
    a_run_that_is_stopped_and_undone,
]


def agrees(project, server, marked):
    state = marked in marks(server.ask) if marked else project.status()["up_to_date"]
    return state and not disagreements(project, server.ask)


@pytest.mark.timeout(2400)
@pytest.mark.parametrize("seed", [0])
def test_dagster_agrees_with_status_after_each_change(project, seed):
    rng = random.Random(seed)
    project.run()
    with serving(project.root, "wfcv_assets", "ui") as server:
        for story in rng.sample([*STORIES, more_bars], len(STORIES) + 1):
            for marked in story(project, server, rng):
                deadline = time.monotonic() + 240
                while not agrees(project, server, marked):
                    assert time.monotonic() < deadline, (story, project.status(), marks(server.ask))
                    time.sleep(3)
    project.assert_equals_a_fresh_run()


@contextmanager
def postgres():
    """A server of our own on the loopback. It will not run as root."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), shutil.which("pg_ctl")]
    if not found[0]:
        pytest.skip("needs PostgreSQL's pg_ctl")
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [found[0], "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        port = free_port()
        control("initdb", "-o", "--auth=trust --username=dagster --encoding=UTF8")
        control("start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql+psycopg2://dagster@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")


SLOW_JOB = """
import pathlib, time

@dg.op
def wait():
    while not pathlib.Path(__file__).with_name("finish").exists():
        time.sleep(0.5)

@dg.job(name="reports")
def slow_job():
    wait()

defs = dg.Definitions.merge(defs, dg.Definitions(jobs=[slow_job]))
"""
LAUNCH = """mutation {launchRun(executionParams: {selector: {
    repositoryLocationName: "firm.py", repositoryName: "__repository__", jobName: "%s", %s
}}) {... on LaunchRunSuccess {run {id}}}}"""


@pytest.mark.timeout(1800)
def test_two_projects_beside_a_firms_job_on_postgresql(tmp_path):
    """The definitions are the manual's example."""
    firm, home = tmp_path / "firm", tmp_path / "home"
    projects = [Sandbox(firm / "research" / name) for name in ("equities", "rates")]
    projects[0].rename(datasets={"fut": "nq"})
    (firm / "firm.py").write_text(EXAMPLE.read_text() + SLOW_JOB)
    home.mkdir()
    with postgres() as url:
        (home / "dagster.yaml").write_text(
            f"telemetry: {{enabled: false}}\nstorage: {{postgres: {{postgres_url: '{url}'}}}}\n"
        )
        with (
            dg.DagsterInstance.from_config(str(home)) as instance,
            serving(home, "dagster", "dev", "-f", firm / "firm.py", home=home) as server,
        ):

            def all_green():
                return marks(server.ask).keys() <= {"nq_files"}

            foreign = server.ask(LAUNCH % ("reports", ""))["launchRun"]["run"]["id"]
            began = time.monotonic()
            wait_for(all_green, 600, every=3)

            # By hand, under the firm's executor, and with the firm's asset in the same run.
            (projects[0].raw / "bars.parquet").unlink()
            paths = '{path: ["nq_files"]}, {path: ["equities", "nq", "bars"]}'
            server.ask(LAUNCH % ("__ASSET_JOB", f"assetSelection: [{paths}]"))
            projects[1].write_bars(until("2023-04-18"), "more.parquet")
            wait_for(lambda: all(len(one.table("folds")) > 4 for one in projects), 600)
            wait_for(lambda: not marks(server.ask) and time.monotonic() - began > 130, 600, every=3)

            assert instance.get_run_by_id(foreign).status == dg.DagsterRunStatus.STARTED
            (firm / "finish").touch()
            wait_for(lambda: all(run.is_finished for run in instance.get_runs()))
            assert all(run.is_success for run in instance.get_runs())
    for project in projects:
        project.assert_equals_a_fresh_run()
