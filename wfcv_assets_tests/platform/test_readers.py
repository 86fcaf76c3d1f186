"""A reader gets one whole version, read with the settings that made it, and changes nothing."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice

import duckdb
import pyarrow as pa
import pytest

from wfcv_assets import WfcvError, connect, load_booster
from wfcv_assets.store.filesystem import HeldFileSystem
from wfcv_assets.store.versions import StoredTable
from wfcv_assets_tests.report.pages import results_on
from wfcv_assets_tests.sandbox import wait_for

JOINED = """SELECT count(*) FILTER (signal), count(*) FILTER (direction != 0),
    (SELECT sum(signals) FROM long.folds) FROM long.oos JOIN signals USING (ts)"""
# Each publishes by turns what is in the projects that it is given.
PUBLISH = """
import itertools, pathlib, sys
from wfcv_assets.store.snapshot import Snapshot, staging
from wfcv_assets.store.manifests import OosManifest
place = pathlib.Path("data/wfcv/experiments/long/published")
for source in itertools.cycle(Snapshot(root / place, OosManifest) for root in sys.argv[1:]):
    with staging(place) as stage:
        for name in source.manifest.files:
            stage.link(name, source.folder / name)
        stage.publish(source.manifest)
    pathlib.Path("begun").touch()
"""
RUN = """
import itertools, pathlib, sys
from wfcv_assets_tests.sandbox import Sandbox
project = Sandbox.at(pathlib.Path.cwd())
for root in itertools.cycle(sys.argv[1:]):
    pathlib.Path("next.toml").write_bytes(pathlib.Path(root, "wfcv.toml").read_bytes())
    pathlib.Path("next.toml").replace("wfcv.toml")
    project.run()
    pathlib.Path("begun").touch()
"""


@pytest.fixture(scope="module")
def looser(finished, tmp_path_factory):
    """`finished` with more signals."""
    sandbox = finished.copy(tmp_path_factory.mktemp("looser") / "project")
    sandbox.set(signal_percentile=70)
    sandbox.run()
    return sandbox


def readers(project, con):
    """Every way to read, each giving something that tells the versions apart."""

    def written(*arguments):
        project.invoke(*arguments, "out.csv")
        return (project.root / "out.csv").read_text()

    def status():
        found = project.status()
        return found["latest_signal"], found["last_fired_at"], found["errors"], found["shrank"]

    return {
        "export": lambda: written("export", "long", "signals"),
        "sql": lambda: written("sql", JOINED, "--out"),
        "load_table": lambda: project.table("oos").to_csv(),
        "load_booster": lambda: load_booster("long", project=project.root).signal_threshold,
        "status": status,
        "report": lambda: project.invoke("report").stdout.partition("Wrote")[0],
        "connection": lambda: con.sql(JOINED).fetchall(),
        "cursor": lambda: con.cursor().execute(JOINED).fetchall(),
    }


@contextmanager
def publishing(project, script, versions):
    command = [sys.executable, "-c", script, *(str(version.root) for version in versions)]
    with subprocess.Popen(command, cwd=project.root) as process:
        try:
            wait_for((project.root / "begun").exists)
            yield
            assert process.poll() is None
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("script", "reads"),
    [
        pytest.param(PUBLISH, 32, id="quick"),
        pytest.param(PUBLISH, 1000, id="without pause", marks=pytest.mark.slow),
        pytest.param(RUN, 1000, id="real runs", marks=pytest.mark.slow),
    ],
)
@pytest.mark.thorough
def test_reads_during_publications_each_give_one_version(finished, looser, tmp_path, script, reads):
    project, before = (looser.copy(tmp_path / name) for name in ("project", "before"))
    before.set(signal_percentile=95)
    before.run()
    wholes = [
        {name: read() for name, read in readers(version, connect(version.root)).items()}
        for version in (before, project)
    ]
    seen = set()
    with connect(project.root) as con, publishing(project, script, (before, looser)):
        for name, read in islice(cycle(readers(project, con).items()), reads):
            seen.add([whole[name] for whole in wholes].index(read()))
    assert seen == {0, 1}


def test_a_transaction_keeps_its_version_and_the_next_follows(project):
    with connect(project.root) as con:
        before = con.begin().sql(JOINED).fetchall()
        project.set(signal_percentile=70, include=["momentum_2", "volatility_6"])
        project.run()
        assert con.sql(JOINED).fetchall() == before
        assert con.commit().sql(JOINED).fetchall() != before
        assert con.sql("FROM long.features").columns == ["ts", "momentum_2", "volatility_6"]


def test_threads_that_share_an_open_file_each_read_where_they_sought():
    files, table = HeldFileSystem(), StoredTable([lambda: pa.py_buffer(b"abcdef")], [])
    file = files.open(*files.offer(table))
    file.seek(1)
    with ThreadPoolExecutor(1) as other:
        other.submit(file.seek, 4).result()
        assert (file.read(2), other.submit(file.read, 2).result()) == (b"bc", b"ef")


def test_a_relation_and_a_cursor_outlive_their_connection(finished):
    relation, cursor = connect(finished.root).sql("FROM oos"), connect(finished.root).cursor()
    gc.collect()
    assert len(relation.df()) == len(cursor.sql("FROM oos").df()) == len(finished.table("oos"))


def test_reading_a_corrupt_file_changes_nothing_and_a_run_mends_it(project, finished):
    project.run()
    path = max(project.home.glob("experiments/long/published/oos/*"))
    stat, content = path.stat(), bytearray(path.read_bytes())
    content[300] ^= 0xFF
    path.write_bytes(content)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    status = project.status()
    assert not status["up_to_date"]
    assert "corrupt" in status["errors"][0]
    for command in (["report"], ["export", "long", "oos", "x.csv"], ["sql", "FROM oos"]):
        with pytest.raises(WfcvError, match="corrupt"):
            project.invoke(*command)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == (content, stat.st_mtime_ns)
    project.run()
    project.assert_equals(finished)


def test_a_damaged_table_fails_its_queries_and_no_others(project):
    min(project.home.glob("experiments/long/published/oos/*")).unlink()
    with connect(project.root) as con:
        assert con.sql("SELECT count(*) FROM bars").fetchall() == [(len(project.table("bars")),)]
        with pytest.raises(duckdb.Error, match="no whole `oos`"):
            con.sql("SELECT count(*) FROM oos").fetchall()


def test_results_are_read_with_the_settings_that_made_them(project):
    def read():
        project.invoke("report", "--out", "page.html")
        tables = [project.table(name).to_csv() for name in ("bars", "features", "trials")]
        return results_on(project.root / "page.html"), tables

    before = read()
    session = {"timezone": "America/New_York", "open": "09:30", "close": "16:00"}
    project.config["datasets"]["other"] = {"bars": "none", "returns": "points", "session": session}
    project.set(dataset="other", include=["momentum_2"])
    assert read() == before
