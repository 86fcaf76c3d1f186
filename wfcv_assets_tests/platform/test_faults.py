"""Whatever goes wrong, the last good results stay whole and the next run goes on from there."""

import errno
import os
import signal
from itertools import count

import dagster as dg
import psutil
import pytest

from wfcv_assets import WfcvError
from wfcv_assets.models.lightgbm.learner import LightGbmLearner
from wfcv_assets.store import snapshot
from wfcv_assets.store.files import write_parquet
from wfcv_assets_tests.sandbox import until, wait_for

KILL_AT_RENAME = """
import itertools, os, signal, sys
renames = itertools.count()
def watch(event, arguments):
    if event == "os.rename" and {only!r} in str(arguments[1]) and next(renames) == {number}:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def extended(finished, tmp_path_factory):
    """`finished` after two more folds."""
    sandbox = finished.copy(tmp_path_factory.mktemp("extended") / "project")
    sandbox.write_bars(until("2023-05-03"))
    sandbox.run()
    return sandbox


def assert_recovers(project, finished, extended):
    oos = project.table("oos")
    assert oos.equals(finished.table("oos")) or oos.equals(extended.table("oos"))
    lacking = extended.fits() - project.fits()
    assert project.run()["fits_trained"] == len(lacking)
    project.assert_equals(extended)
    assert project.table("issued")["ts"].equals(extended.table("issued")["ts"])


@pytest.mark.parametrize(
    ("only", "number"),
    [
        ("/fits/", 7),  # while the second fit is being stored
        ("/published", 0),  # between the two renames that publish
        *(pytest.param("", number, marks=pytest.mark.slow) for number in range(0, 48, 2)),
    ],
)
@pytest.mark.thorough
def test_kill_9(project, finished, extended, only, number):
    project.write_bars(until("2023-05-03"))
    process = project.start("run", before=KILL_AT_RENAME.format(only=only, number=number))
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert_recovers(project, finished, extended)
    with project.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())


@pytest.mark.parametrize("writes", [0, 16, 33])
@pytest.mark.thorough
def test_a_full_disk(project, finished, extended, monkeypatch, writes):
    project.write_bars(until("2023-05-03"))
    project.instance().dispose()  # a copied project rewrites Dagster's settings once
    calls = count()

    def sync(_):
        if next(calls) >= writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert "The disk is full" in project.error()
    assert_recovers(project, finished, extended)


@pytest.mark.parametrize(
    ("damage", "patterns", "fits"),
    [
        ("truncate", ["datasets/*/*/*.parquet", "experiments/*/returns/*.parquet"], 0),
        ("truncate", ["experiments/*/published/oos/*", "fits/*/model.txt", "dagster/*/*.db"], 1),
        ("delete", ["experiments/*/published/folds.parquet", "experiments/*/report/*.html"], 0),
        (
            "truncate",
            ["experiments/*/labels/*/manifest.json", "logs/*/*.parquet", "**/manifest.json"],
            0,
        ),
    ],
)
@pytest.mark.thorough
def test_damaged_files_are_rebuilt(project, finished, damage, patterns, fits):
    project.run()
    for pattern in patterns:
        path = min(project.home.glob(pattern))
        path.unlink() if damage == "delete" else os.truncate(path, path.stat().st_size // 2)
    assert project.run()["fits_trained"] == fits
    project.assert_equals(finished)
    assert project.plan().report.whole


def test_a_crash_under_one_setting_leaves_nothing_to_the_next(project, finished, monkeypatch):
    def write_only_oos(path, frame):
        if path.name != "oos.parquet":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_parquet(path, frame)

    project.set(signal_percentile=94)
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "write_parquet", write_only_oos)
        project.run(ok=False)
    project.set(signal_percentile=95)
    project.run()
    project.assert_equals(finished)


def test_one_changed_byte_is_noticed(project, finished):
    for pattern in ("experiments/*/published/oos/*", "logs/issued/*/*"):
        content = bytearray((path := min(project.home.glob(pattern))).read_bytes())
        content[300] ^= 0xFF
        path.write_bytes(content)
    with pytest.raises(WfcvError, match="no whole `oos`"):
        project.table("oos")
    with pytest.raises(WfcvError, match="no current results"):
        project.invoke("audit", "long")
    assert "A log was damaged" in " ".join(project.run()["experiments"]["long"]["notes"])
    project.assert_equals(finished)
    assert content in [path.read_bytes() for path in project.home.glob("logs/issued/*/*")]


def test_one_failing_fold_is_the_only_one_marked(new_project, monkeypatch):
    project, fit = new_project(), LightGbmLearner.fit
    project.config["compute"] = {"workers": 1}
    project.save()
    calls = count()

    def fail_last(learner, data):
        return 1 / 0 if next(calls) == 4 else fit(learner, data)

    with monkeypatch.context() as patch:
        patch.setattr(LightGbmLearner, "fit", fail_last)
        assert project.error().startswith("Fold 2023-04-02: ZeroDivisionError")
    assert project.status()["failed_folds"] == ["2023-04-02"]
    with project.instance() as instance:
        keys = project.plan().laid.manifest.folds
        folds = dg.DynamicPartitionsDefinition(name="long_fold")
        states = instance.get_status_by_partition(
            dg.AssetKey(["long", "boosters"]), list(keys), folds
        )
    assert [states[key].value for key in keys] == ["MATERIALIZED"] * 3 + ["FAILED"]
    assert project.run()["fits_trained"] == 1


def test_a_bad_file_is_named_and_leaves_the_results(project, finished):
    (project.raw / "bad.parquet").write_bytes((project.raw / "bars.parquet").read_bytes()[:5000])
    assert "bad.parquet" in project.error()
    assert "bad.parquet" in project.status()["errors"][0]
    project.assert_equals(finished)
    (project.raw / "bad.parquet").unlink()
    assert project.run()["fits_trained"] == 0


def test_broken_experiments_stop_no_other(project):
    good = project.config["experiments"]["long"]
    broken = {
        "misspelt": ({"sied": "long"}, "Did you mean 'side'"),
        "orphan": ({"dataset": "futt"}, "Did you mean 'fut'"),
        "uneven": ({"horizon": "90min"}, "the bar size is 1h"),
        "hungry": ({"train_weeks": 52}, "there are 13 weeks"),
        "lightgbm": ({"lightgbm": {"num_leafs": 3}}, "unknown setting 'num_leafs'"),
        "constant": ({"lightgbm": {"min_child_weight": 1e6}}, "Every fit is constant"),
    }
    project.config["experiments"] = {name: good | change for name, (change, _) in broken.items()}
    project.config["experiments"]["long"] = good | {"signal_percentile": 90}
    project.save()
    results = project.run(ok=False)["experiments"]
    assert results["long"]["ok"]
    for name, (_, message) in broken.items():
        assert message in results[name]["error"]


def processes_in(folder):
    """Those that work there, whoever their parent has become."""
    return {one.pid for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == str(folder)}


@pytest.mark.thorough
def test_ctrl_c_leaves_nothing_behind(new_project):
    project = new_project(rounds=[1000, 2000], lightgbm={"min_child_weight": 0.1}, val_weeks=1)
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = project.start("run", before=restore)
    wait_for(project.fits)
    assert process.pid in processes_in(project.root)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert not processes_in(project.root)
    assert "Traceback" not in process.communicate()[1]
    with project.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())
    assert not list(project.home.glob("runs/*"))
