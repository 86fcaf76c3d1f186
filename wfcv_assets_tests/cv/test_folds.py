from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from wfcv_assets import WfcvError, generate_folds
from wfcv_assets.cv.folds import BOUNDS
from wfcv_assets.cv.given_folds import as_folds


def at(text):
    return pd.Timestamp(text, tz="America/Chicago")


def folds_of(first, last, *arguments, **options):
    return generate_folds(pd.DatetimeIndex([at(first), at(last)]), *arguments, **options)


def written(fold, **changes):
    return {name: fold[name] for name in ("fold_id", *BOUNDS)} | changes


def test_the_default_grid():
    first, second = folds_of("2023-01-08 17:00", "2024-02-04 17:00")
    expected = ["2023-01-08 17:00", "2024-01-05 16:00", "2024-01-07 17:00", "2024-02-02 16:00"]
    assert [first[name] for name in BOUNDS] == [at(text) for text in expected]
    assert (second.key, second.fold_id, second.val_end) == ("2024-02-04", 2, at("2024-03-01 16:00"))
    assert second.inner == first.outer


def test_weeks_keep_their_wall_time_through_daylight_saving():
    opens = [fold.val_start for fold in folds_of("2024-02-26", "2024-03-12", 1, 1)]
    assert [f"{time.tz_convert('UTC'):%m-%d %H}" for time in opens] == ["03-03 23", "03-10 22"]
    steps = pairwise(
        fold.val_start.tz_localize(None) for fold in folds_of("2020-01-06", "2025-01-06")
    )
    assert {later - earlier for earlier, later in steps} == {pd.Timedelta(weeks=4)}


def test_a_fold_needs_its_first_training_week_and_a_validation_bar():
    assert folds_of("2023-01-13 15:00", "2024-01-07 17:00")[0].key == "2024-01-07"
    assert folds_of("2023-01-15 17:00", "2024-03-01")[0].key == "2024-02-04"
    with pytest.raises(WfcvError, match=r"there are 52 weeks .* and 53 are needed"):
        folds_of("2023-01-08 17:00", "2024-01-05 15:59")


@pytest.mark.parametrize("seed", range(10))
def test_more_data_moves_no_fold(seed):
    train, val, before, after = np.random.default_rng(seed).integers(1, 30, 4).tolist()
    first, last = pd.Timestamp("2020-03-04"), pd.Timestamp("2022-03-02")
    some = folds_of(first, last, train, val)
    more = folds_of(
        first - pd.Timedelta(weeks=before), last + pd.Timedelta(weeks=after), train, val
    )
    assert {(f.outer, f.inner) for f in some} <= {(f.outer, f.inner) for f in more}
    assert all(a.val_end == b.train_end for a, b in pairwise(more))


def test_expanding_windows_share_their_start():
    folds = folds_of("2022-06-01", "2024-03-01", window="expanding")
    assert {fold.train_start for fold in folds} == {at("2022-05-29 17:00")}
    later = folds_of("2022-06-01", "2024-03-01", window="expanding", train_from="2023-01-08")
    assert (later[0].key, later[-1].train_start) == ("2024-01-07", at("2023-01-08 17:00"))


def test_a_gap_counts_back_from_the_close_of_training():
    assert folds_of("2023-01-09", "2024-01-09", gap="1D")[0].purge_at == at("2024-01-04 16:00")


@pytest.mark.parametrize("window", ["rolling", "expanding"])
def test_hand_written_folds_equal_generated_ones(window):
    folds = folds_of("2023-01-09", "2024-06-01", window=window)
    in_utc = [written(f, **{n: f[n].tz_convert("UTC").isoformat() for n in BOUNDS}) for f in folds]
    assert as_folds(in_utc[::-1]) == folds
    assert as_folds(pd.DataFrame(map(asdict, folds))) == folds


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"val_start": "2024-02-04 17:00"}, "has no time zone"),
        ({"val_start": at("2024-02-04 18:00")}, "nearest is Sunday 2024-02-04 17:00"),
        ({"val_end": at("2024-03-01 17:00")}, "nearest is Friday 2024-03-01 16:00"),
        ({"train_end": at("2024-02-09 16:00")}, "overlap or run backwards"),
        (
            {"train_end": at("2024-01-26 16:00"), "val_start": at("2024-01-28 17:00")},
            "1 and 2 overlap",
        ),
        ({"fold_id": 1}, "Two folds have fold_id 1"),
    ],
)
def test_bad_hand_written_folds_are_refused(change, message):
    first, second = folds_of("2023-01-09", "2024-02-06")
    with pytest.raises(WfcvError, match=message):
        as_folds([written(first), written(second, **change)])
