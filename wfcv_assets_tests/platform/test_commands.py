import subprocess
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
from click.testing import CliRunner

from wfcv_assets import WfcvError, evaluate
from wfcv_assets.cli.main import wfcv
from wfcv_assets.project import Project
from wfcv_assets.settings import DatasetSettings
from wfcv_assets_tests.report.pages import results_on

CHECKOUT = Path(__file__).parents[2]


def test_init_writes_the_checkouts_own_project_and_replaces_nothing(tmp_path):
    with chdir(tmp_path):
        CliRunner().invoke(wfcv, ["init", "--sample"], catch_exceptions=False)
        for name in ("wfcv.toml", "workspace.yaml", "dagster.yaml"):
            assert Path(name).read_text() == (CHECKOUT / name).read_text()
        assert Path(Project.load().dataset("synthetic").bars).is_file()
        Path("wfcv.toml").write_text("# mine")
        assert CliRunner().invoke(wfcv, ["init"]).exit_code == 1
        assert Path("wfcv.toml").read_text() == "# mine"


def test_every_option_that_init_shows_is_valid(tmp_path):
    with chdir(tmp_path):
        CliRunner().invoke(wfcv, ["init"], catch_exceptions=False)
    lines = (tmp_path / "wfcv.toml").read_text().splitlines()
    options = [
        tomllib.loads(line[2:]) for line in lines if line.split()[2:3] == ["="] and line[0] == "#"
    ]
    assert len(options) > 15
    for option in options:
        config = tomllib.loads("\n".join(lines))
        dataset, experiment = config["datasets"]["nq"], config["experiments"]["nq_long"]
        shared = option.keys() <= DatasetSettings.model_fields.keys()
        (dataset if shared else experiment).update(option)
        experiment |= {"outcome": "barrier"} if "barrier" in option else {}
        (tmp_path / "wfcv.toml").write_text(tomlkit.dumps(config))
        project = Project.load(tmp_path)
        for name in project.choose(["nq_long"]):
            assert project.dataset(project.experiment(name).dataset)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_round_trips(finished, tmp_path, suffix):
    path = tmp_path / f"oos.{suffix}"
    finished.invoke("export", "long", "oos", str(path))
    times = ["ts", "known_at", "label_end"]
    found = pd.read_csv(path, parse_dates=times) if suffix == "csv" else pd.read_parquet(path)
    pd.testing.assert_frame_equal(found, finished.table("oos"), check_exact=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "lng", "oos", "x.csv"], "Did you mean 'long'"),
        (["export", "long", "signal", "x.csv"], "Did you mean 'signals'"),
        (["export", "long", "oos", "x.xlsx"], "must end in .parquet or .csv"),
        (["export", "long", "oos", "data/raw/bars.parquet"], "the project's own files"),
        (["sql", "FROM ooz"], "ooz"),
        (["status", "--max-age", "10"], "not a length of time"),
    ],
)
def test_mistakes_are_named(finished, arguments, message):
    with pytest.raises(WfcvError, match=message):
        finished.invoke(*arguments)


def test_an_error_has_no_traceback(tmp_path):
    command = [sys.executable, "-m", "wfcv_assets", "status"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert (
        result.stderr
        == f"Error: There is no wfcv.toml in {tmp_path}. Run `wfcv init` there first.\n"
    )


def test_status_shows_the_latest_signal_and_its_age(finished):
    last = finished.table("signals").iloc[-1]
    assert last["known_at"].isoformat() in finished.invoke("status").stdout
    assert finished.status()["latest_signal"]["prediction"] == last["prediction"]
    assert finished.invoke("status", "--max-age", "1h").return_value == 1
    assert finished.invoke("status", "--max-age", "9999 weeks").return_value == 0


def test_an_out_of_date_export_says_so(project):
    project.set(horizon="3 bars")
    assert "out of date" in project.invoke("export", "long", "oos", "x.csv").stderr


def test_sql_in_a_folder_with_an_awkward_name(finished, tmp_path):
    project = finished.copy(tmp_path / "it's [1] x=y")
    assert (
        str(len(finished.table("oos"))) in project.invoke("sql", "SELECT count(*) FROM oos").stdout
    )
    assert project.run()["fits_trained"] == 0


def test_report_compares_experiments_and_counts_their_trials(project):
    project.config["experiments"]["short"] = project.config["experiments"]["long"] | {
        "side": "short"
    }
    project.save()
    project.run()
    assert "fire together" in project.invoke("report", "--out", "both.html").stdout
    assert "short" in (project.root / "both.html").read_text(encoding="utf-8")
    assert project.table("metrics").query("metric == 'trials'")["value"].tolist() == [2]


def test_the_report_is_what_evaluate_makes_of_the_tables(finished):
    direction = finished.table("signals").set_index("ts")["direction"]
    horizon = finished.config["experiments"]["long"]["horizon"]
    alone = evaluate(direction, finished.table("bars"), horizon).metrics
    pd.testing.assert_frame_equal(finished.table("metrics")[: len(alone)], alone)


def test_a_report_keeps_to_the_bars_that_made_the_signals(project):
    def earnings():
        project.invoke("report", "--out", "page.html")
        return results_on(project.root / "page.html").partition("as traded")[2]

    before, bars = earnings(), project.table("bars").set_index("ts")
    project.write_bars(bars[["high", "low", "close", "volume"]].assign(open=bars["low"]))
    project.execute("ingest")
    assert earnings() == before
    project.run()
    assert earnings() != before


@pytest.mark.thorough
def test_the_notebook_example_runs():
    command = [sys.executable, str(CHECKOUT / "docs" / "example.py")]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "Lasso" in result.stdout
