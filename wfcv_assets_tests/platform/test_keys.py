"""Each setting makes exactly the right results stale, and no spelling of it makes any."""

import pytest

from wfcv_assets import load_table
from wfcv_assets.settings import DatasetSettings, ExperimentSettings
from wfcv_assets.store.folds import FOLD_ASSETS
from wfcv_assets_tests.sandbox import QUICK

FROM_BARS = {"bars", "features", "returns", "folds"}
FROM_LABELS = {*FOLD_ASSETS, "oos"}
FROM_BOOSTERS = FROM_LABELS - {"labels"}
# A new value for each key, and what is stale at once. What reads `returns`, `folds` or the bars
# can be told only once those are made again.
DATASET = {
    "bars": ("data/raw/bars.parquet", FROM_BARS),
    "timezone": ("UTC", FROM_BARS),
    "stamp": ("close", FROM_BARS),
    "trade_dates": (True, FROM_BARS),
    "date_order": ("dmy", FROM_BARS),
    "decimal": (",", FROM_BARS),
    "encoding": ("utf-16", FROM_BARS),
    "columns": ({"close": "open"}, FROM_BARS),
    "bar_size": ("1h", FROM_BARS),
    "resample": ("2h", FROM_BARS),
    "symbol": ("NQ", FROM_BARS),
    "prefer": ("a.csv", FROM_BARS),
    "bad_prints": ("drop", FROM_BARS),
    "adjustment": ("ratio", FROM_BARS),
    "roll_dates": (["2023-03-13"], FROM_BARS),
    "roll_cycle": ("gold", FROM_BARS),
    "returns": ("points", FROM_BARS),
    "session": ({"close": "15:00"}, FROM_BARS),
    "holdout": ("2023-03-27", FROM_BARS),
    "features": (["builtin", "mine.csv"], {"features", "folds"}),
}
EXPERIMENT = {
    "dataset": ("other", FROM_BARS),
    "horizon": ("3 bars", {"returns"}),
    "max_gap": ("4h", {"returns"}),
    "outcome": ("scaled", {"returns"}),
    "barrier": (3.0, {"returns"}),
    "volatility_bars": (20, {"returns"}),
    "entry_delay": (1, {"returns"}),
    "hours": ("08:00-15:00", {"returns"}),
    "train_weeks": (5, {"folds"} | FROM_LABELS),
    "val_weeks": (1, {"folds"} | FROM_LABELS),
    "window": ("expanding", {"folds"} | FROM_LABELS),
    "train_from": ("2023-01-15", {"folds"} | FROM_LABELS),
    "anchor": ("2024-01-14", {"folds"} | FROM_LABELS),
    "gap": ("1D", {"folds"} | FROM_LABELS),
    "include": (["momentum_*"], {"folds"} | FROM_BOOSTERS),
    "exclude": (["momentum_*"], {"folds"} | FROM_BOOSTERS),
    "side": ("short", FROM_LABELS),
    "label_percentile": (90, FROM_LABELS),
    "clip_percentile": (95, FROM_LABELS),
    "target": ("return", FROM_BOOSTERS),
    "model": ("logistic", FROM_BOOSTERS),
    "rounds": ([3, 9], FROM_BOOSTERS),
    "thin": (2, FROM_BOOSTERS),
    "lightgbm": ({"learning_rate": 0.3}, FROM_BOOSTERS),
    "grid": ({"num_leaves": [3, 7]}, FROM_BOOSTERS),
    "events": ("mine.py:build", {"returns"}),
    "weights": ("uniqueness", FROM_BOOSTERS),
    "half_life": ("4 weeks", FROM_BOOSTERS),
    "signal_percentile": (90, {"signals", "oos"}),
}
NEEDS = {
    "barrier": {"outcome": "barrier"},
    "clip_percentile": {"target": "return"},
    "train_from": {"window": "expanding"},
}
WITHOUT = {"model": ("rounds", "lightgbm")}


def stale(project):
    plan = project.plan()
    found = {asset.name for asset in plan.ingest_due}
    if plan.consistent:
        found |= {a for a in FOLD_ASSETS if not all(f.partition(a).current for f in plan.folds)}
        found |= {"oos"} if plan.oos_due else set()
    return found


def test_every_setting_is_listed():
    assert DATASET.keys() == DatasetSettings.model_fields.keys()
    assert {
        *EXPERIMENT,
        "open_holdout",
        "notify",
        "max_age",
    } == ExperimentSettings.model_fields.keys()


def test_each_setting_in_turn(project):
    project.config["datasets"]["other"] = {"bars": "data/raw"}
    project.save()
    project.run()
    for table, changes in ((("datasets", "fut"), DATASET), (("experiments", "long"), EXPERIMENT)):
        original = project.config[table[0]][table[1]]
        for key, (value, expected) in changes.items():
            keys, kept = [], {k: v for k, v in original.items() if k not in WITHOUT.get(key, ())}
            for change in ({key: value}, {}):
                project.config[table[0]][table[1]] = kept | NEEDS.get(key, {}) | change
                project.save()
                plan = project.plan()
                keys.append(
                    (
                        plan.dataset.features_key,
                        plan.returns_key,
                        plan.folds_key,
                        plan.settings.canonical("labels"),
                    )
                )
                if change:
                    assert stale(project) == expected, key
            # With the key that it needs already changed, it must still count by itself.
            assert key not in NEEDS or keys[0] != keys[1]
        project.config[table[0]][table[1]] = original
    project.save()
    assert not stale(project)


@pytest.mark.parametrize("change", [{"max_gap": "4h"}, {"anchor": "2024-01-21"}])
def test_a_setting_that_changes_no_content_leaves_the_folds_done(project, change):
    project.set(**change)
    project.execute("ingest")
    assert stale(project) == {"oos"}


def test_a_new_setting_counts_for_every_asset_until_it_says_otherwise():
    class Extended(ExperimentSettings):
        novel: int = 0

    one, other = (Extended.parse({"dataset": "a", "side": "long", "novel": n}) for n in (0, 1))
    for asset in ("returns", "folds", *FOLD_ASSETS):
        assert one.canonical(asset) != other.canonical(asset)


def test_a_respelling_or_a_stated_default_changes_nothing(new_project):
    lightgbm = {"eta": 0.2, "min_sum_hessian": 1, "reg_lambda": 2.0, "objective": "binary"}
    spellings = {
        "horizon": ("4h", "240 minutes"),
        "hours": ("08:00-15:00", "8:00 - 15:00"),
        "gap": ("1D", "24h"),
        "side": ("long", "Long"),
        "rounds": ([3, 8], [8, 3, 8]),
        "exclude": (["trend_*", "bar_*"], ["bar_*", "trend_*"]),
        "lightgbm": (QUICK["lightgbm"], lightgbm),
    }
    project = new_project(**{key: first for key, (first, _) in spellings.items()})
    project.run()
    plan = project.plan()
    for kind, settings in (("datasets", plan.dataset.settings), ("experiments", plan.settings)):
        [table] = project.config[kind].values()
        table |= settings.model_dump(mode="json", exclude_none=True, exclude={"features"})
    project.set(**{key: second for key, (_, second) in spellings.items()})
    session = {"open": "17:00 ", "weekdays": ["Friday", "mon", "tue", "wed", "thu"]}
    project.set_dataset(
        bars="./data/raw/",
        encoding="UTF8",
        roll_cycle="index",
        session=session,
        features=["builtin"],
    )
    assert not stale(project)
    project.assert_equals_a_fresh_run()
    project.home.joinpath("experiments").rename(project.root / "aside")
    assert project.run()["fits_trained"] == 0
    assert len(load_table("long", "trials", project.root)) == 1
