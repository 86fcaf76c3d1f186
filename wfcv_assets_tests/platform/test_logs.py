"""`issued` and `trials` only move forward, and survive renames, damage and pruning."""

import pandas as pd
import pytest

from wfcv_assets_tests.sandbox import until


def notes(project, name="long"):
    return " ".join(project.run()["experiments"][name]["notes"])


def test_missing_data_is_said_and_issues_nothing(project):
    issued = project.table("issued")
    project.write_bars(until("2023-03-08"))
    assert "The data shrank" in notes(project)
    assert "The data shrank" in notes(project)
    assert not project.status()["up_to_date"]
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


def test_a_half_written_line_is_never_issued(project):
    newer = until("2023-04-06")["2023-04-05":]
    text = newer[["open", "high", "low", "volume", "close"]].to_csv()
    (project.raw / "new.csv").write_text(text[:-4])
    assert "half written" in notes(project)
    assert project.status()["unconfirmed"]
    assert project.table("signals")["ts"].max() == newer.index[-1]
    assert project.table("issued")["ts"].max() == newer.index[-2]
    (project.raw / "new.csv").write_text(text)
    project.run()
    assert project.table("issued")["raw_close"].tail(3).tolist() == newer["close"][-3:].tolist()


@pytest.mark.slow
def test_a_feature_files_last_line_is_issued_once_its_newline_comes(new_project):
    project, known_at = new_project(), until("2023-04-05").index.shift(freq="1h")
    text = pd.Series(range(len(known_at)), known_at.rename("known_at"), name="x").to_csv()
    project.set_dataset(features=["builtin", "x.csv"])
    for written, issued in ((text[:-1], -2), (text, -1)):
        (project.root / "x.csv").write_text(written)
        project.run()
        assert project.table("issued")["known_at"].max() == known_at[issued]


@pytest.mark.thorough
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


@pytest.mark.thorough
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
