import os
import signal
import socket

import pytest
from distributed import LocalCluster

from wfcv_assets.cv import workers
from wfcv_assets.cv.workers import ComputeSettings


def die_in_fits(marker):
    """On a worker: die in mid-fit unless `marker` exists, and create it."""
    import lightgbm

    update = lightgbm.Booster.update

    def fatal(booster):
        try:
            marker.mkdir()
        except FileExistsError:
            return update(booster)
        return os.kill(os.getpid(), signal.SIGKILL)

    lightgbm.Booster.update = fatal


@pytest.fixture
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        yield cluster


def on_cluster(project, cluster, marker):
    with cluster.get_client() as client:
        client.run(die_in_fits, marker)
    project.config["compute"] = {"dask": cluster.scheduler_address}
    project.save()
    return project


@pytest.mark.thorough
def test_a_cluster_gives_the_same_results_though_a_worker_dies(
    new_project, finished, cluster, tmp_path
):
    project = on_cluster(new_project(), cluster, marker := tmp_path / "killed")
    assert project.run()["fits_trained"] == 5
    assert marker.exists()
    project.assert_equals(finished)


@pytest.mark.thorough
def test_a_cluster_that_gives_up_is_an_error(new_project, cluster, tmp_path):
    cluster.scheduler.allowed_failures = 0
    assert "KilledWorker" in on_cluster(new_project(), cluster, tmp_path / "killed").error()


def test_an_unreachable_scheduler_is_named(new_project, monkeypatch):
    monkeypatch.setattr("wfcv_assets.cv.cluster._SECONDS_TO_CONNECT", 0.5)
    project = new_project()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        project.config["compute"] = {"dask": address}
        project.save()
        assert f"Cannot reach the Dask scheduler at {address}" in project.error()


@pytest.mark.parametrize(("limit", "capped"), [("1000000", True), ("max", False)])
def test_a_containers_memory_limit_counts(tmp_path, limit, capped):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    assert (workers.usable_memory(tmp_path) == 1_000_000) == capped


def test_workers_are_as_many_as_cores_and_memory_allow(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr(workers, "usable_memory", lambda: 600)
    assert [workers.local_workers(ComputeSettings(), size) for size in (1, 100, 9999)] == [8, 3, 1]
