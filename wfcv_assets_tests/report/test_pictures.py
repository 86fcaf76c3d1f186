import pandas as pd
import pytest

from wfcv_assets.report.pictures import fold_timeline


@pytest.mark.parametrize("days", [0, 1, 3, 8])
def test_a_picture_of_a_few_days(days):
    start = pd.Timestamp("2024-01-08", tz="UTC")
    end = start + pd.Timedelta(days=days)
    folds = pd.DataFrame(
        {"train_start": [start], "train_end": [start], "val_start": [start], "val_end": [end]}
    )
    assert "2024-01-08" in fold_timeline(folds)
