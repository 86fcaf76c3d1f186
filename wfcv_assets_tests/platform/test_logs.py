"""`issued` and `trials` only move forward, and survive renames, damage and pruning."""

import json

import pytest

from wfcv_assets_tests.sandbox import until


def notes(project, name="long"):
    return " ".join(project.run()["experiments"][name]["notes"])


def test_missing_data_is_said_and_issues_nothing(project):
    issued = project.table("issued")
    project.write_bars(until("2023-03-08"))
    assert "The data shrank" in notes(project)
    assert "The data shrank" in notes(project)
    assert "up to date" not in project.invoke("status").stdout
    assert "The data shrank" in project.invoke("export", "long", "signals", "x.csv").stderr
    assert project.table("issued").equals(issued)

    project.write_bars(until("2023-04-18"))
    assert "shrank" not in notes(project)
    assert not project.status()["shrank"]
    assert project.table("issued")["ts"].tolist() == list(until("2023-04-18")["2023-04-02":].index)


@pytest.mark.slow
def test_after_a_long_pause_only_the_newest_fold_is_issued(project):
    before = len(project.table("issued"))
    project.write_bars(until("2023-05-03"))
    project.run()
    assert set(project.table("issued")["fold"][before:]) == {"2023-04-30"}


@pytest.mark.parametrize("table", ["bars", pytest.param("features", marks=pytest.mark.slow)])
def test_unconfirmed_rows_wait_to_be_issued(project, table):
    project.run()
    project.home.joinpath("logs").rename(project.root / "earlier")
    signals, path = project.table("signals"), project.home / f"datasets/fut/{table}/manifest.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"unconfirmed_from": str(signals["known_at"].iloc[-2])}))
    assert "half written" in notes(project)
    assert project.table("issued")["ts"].max() == signals["ts"].iloc[-3]
    assert project.table("signals").equals(signals)
    path.write_text(json.dumps(manifest))
    project.run()
    assert project.table("issued")["ts"].tail(3).tolist() == signals["ts"].tail(3).tolist()


def test_logs_follow_new_names_there_and_back(project):
    project.set(signal_percentile=90)
    project.run()
    issued, trials = project.table("issued"), project.table("trials")
    project.rename(datasets={"fut": "nq"}, experiments={"long": "up"})
    project.raw = project.raw.rename(project.root / "moved")
    project.config["datasets"]["nq"]["bars"] = "moved"
    project.save()
    project.invoke("prune")
    project.write_bars(until("2023-04-06"))
    assert "log of long goes on" in notes(project, "up")
    longer = project.table("issued", "up")
    assert len(longer) > len(issued)
    assert longer[: len(issued)].equals(issued)
    assert project.table("trials", "up").equals(trials)

    project.rename(datasets={"nq": "fut"}, experiments={"up": "long"})
    project.run()
    assert project.table("issued").equals(longer)
    assert project.table("trials").equals(trials)


@pytest.mark.slow
def test_swapped_names_swap_their_logs(project):
    experiments = project.config["experiments"]
    experiments["other"] = experiments["long"] | {"signal_percentile": 80}
    project.save()
    project.run()
    long, other = project.table("issued"), project.table("issued", "other")
    project.rename(experiments={"long": "other", "other": "long"})
    project.run()
    assert project.table("issued", "other").equals(long)
    assert project.table("issued").equals(other)


@pytest.mark.slow
def test_another_experiment_takes_no_log_and_two_heirs_stop_the_run(project):
    long, issued = project.config["experiments"]["long"], project.table("issued")
    project.config["experiments"] = {"idea": long | {"signal_percentile": 80}}
    project.save()
    assert "begins a new issued log" in notes(project, "idea")
    assert project.table("issued", "idea")["threshold"][0] < issued["threshold"][0]
    assert len(project.table("trials", "idea")) == 2

    project.config["experiments"] = {"one": long, "two": long}
    project.save()
    assert "may be long renamed" in project.error("one")
    (project.home / "logs/issued/two").mkdir()
    project.run()
    assert project.table("issued", "one").equals(issued)


def test_trials_count_together_on_the_same_bars_only(project):
    (until("2023-04-05") * 2).to_parquet(project.root / "es.parquet")
    project.config["datasets"] |= {"twin": {"bars": "data/raw"}, "es": {"bars": "es.parquet"}}
    long = project.config["experiments"]["long"]
    for name in ("twin", "es"):
        project.config["experiments"][name] = long | {"dataset": name, "signal_percentile": 80}
    project.save()
    project.run()
    assert [len(project.table("trials", name)) for name in ("long", "twin", "es")] == [2, 2, 1]


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-1]), None])
def test_damaged_or_deleted_logs_are_restored_and_their_models_kept(project, damage):
    issued, trials = project.table("issued"), project.table("trials")
    for path in project.home.glob("logs/**/*.parquet"):
        damage(path) if damage else path.unlink()
    assert project.table("issued").equals(issued)
    project.set(rounds=[2])
    project.run()
    project.invoke("prune")
    assert project.table("issued").equals(issued)
    assert project.table("trials")[:-1].equals(trials)
    assert project.fits() == set(project.table("folds")["model"]) | set(issued["model"])
