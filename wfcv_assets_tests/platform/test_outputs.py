"""No command overwrites an input, a log or a stored result."""

import os
from contextlib import chdir

import pandas as pd
import pytest
from click.testing import CliRunner

from wfcv_assets import WfcvError
from wfcv_assets.cli.main import wfcv
from wfcv_assets_tests.sandbox import Sandbox, until

FUNCTION = """
import helper
def build(bars):
    return helper.change(bars)
"""
WRITERS = {
    "export": lambda path: ("export", "long", "oos", path),
    "sql": lambda path: ("sql", "FROM oos", "--out", path),
    "copy": lambda path: ("sql", f"SELECT 1; copy (FROM oos) to '{path}' (USE_TMP_FILE false)"),
    "inspect": lambda path: ("inspect", "other.parquet", "--out", path),
    "report": lambda path: ("report", "--out", path),
}


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A project whose `data` and logs lie elsewhere, with features of its own."""
    top = tmp_path_factory.mktemp("linked")
    for folder in ("project/my", "disk/wfcv", "backed_up"):
        (top / folder).mkdir(parents=True)
    (top / "project/data").symlink_to(top / "disk")
    (top / "disk/wfcv/logs").symlink_to(top / "backed_up")
    project, bars = Sandbox(top / "project", until("2023-02-22")), until("2023-02-22")
    bars.to_parquet(project.root / "other.parquet")
    (project.root / "my/build.py").write_text(FUNCTION)
    (project.root / "my/helper.py").write_text("change = lambda bars: bars[['close']].diff()")
    project.set_dataset(features=["my/build.py:build"])
    project.run()
    bars[["volume"]].to_parquet(project.root / "my/features.parquet")
    broken = {"bars": "my/*/x*.csv", "features": [{"file": "my/features.parquet"}], "stmp": 1}
    project.config["datasets"]["broken"] = broken
    project.save()
    (project.root / "my/bars").mkdir()
    bars.to_csv(project.root / "my/bars/x1.csv")
    (project.root / "soft.parquet").symlink_to(project.raw / "bars.parquet")
    os.link(min(top.glob("backed_up/trials/*.parquet")), project.root / "hard.parquet")
    return project


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "path",
    [
        "my/features.parquet",
        "my/helper.py",
        "wfcv.toml",
        "soft.parquet",
        "hard.parquet",
        "data/wfcv/logs/trials/fut.parquet",
        "../backed_up/issued/long/new.parquet",
        "../disk/wfcv/experiments/long/report/report.html",
        "../disk/raw/more/new.csv",
        "my/bars/x2.csv",
    ],
)
def test_the_projects_own_files_are_refused(linked, writer, path):
    with pytest.raises(WfcvError, match=r"own files|would be read as bars"):
        linked.invoke(*WRITERS[writer](path))


@pytest.mark.parametrize("writer", ["export", "sql", "copy", "inspect"])
def test_other_files_are_written_and_replaced(linked, writer):
    linked.invoke(*WRITERS[writer]("my/bars/out.csv"))
    assert "known_at" in pd.read_csv(linked.root / "my/bars/out.csv")


@pytest.mark.parametrize(
    "query", ["COPY oos TO 'my' (PARTITION_BY fold, OVERWRITE)", "EXPORT DATABASE 'data/raw'"]
)
def test_sql_writes_into_no_folder(linked, query):
    with pytest.raises(WfcvError, match="own files"):
        linked.invoke("sql", query)


def test_a_project_is_guarded_from_outside_it(linked):
    arguments = ["inspect", "project/other.parquet", "--out", "project/my/features.parquet"]
    with chdir(linked.root.parent):
        assert "own files" in str(CliRunner().invoke(wfcv, arguments).exception)


def test_a_table_prints_in_a_narrow_encoding(linked):
    with chdir(linked.root):
        result = CliRunner("cp1252").invoke(wfcv, ["sql", "SELECT 'é→' AS text"])
    assert "| é\\u2192" in result.stdout
    assert "+---" in result.stdout
