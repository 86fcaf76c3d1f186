import numpy as np
import pytest

from wfcv_assets import WfcvError
from wfcv_assets.store.schemas import SCHEMAS, shown, validated


@pytest.mark.parametrize("table", SCHEMAS)
def test_what_users_read_has_its_schemas_columns(finished, table):
    found = validated(finished.table(table), table)
    stated = shown(table, found.columns)
    assert list(found)[: len(stated) if table == "features" else None] == stated


@pytest.mark.parametrize(
    ("table", "spoil", "message"),
    [
        ("bars", lambda t: t.assign(known_at=t["ts"]), "known_at is after ts"),
        ("bars", lambda t: t.assign(close=np.nan), "close"),
        ("features", lambda t: t.assign(bar_body=np.float32("inf")), "finite float32"),
        ("returns", lambda t: t.assign(label_end=t["ts"]), "label_end is after ts"),
        ("oos", lambda t: t[::-1], "unique and sorted"),
        ("oos", lambda t: t.assign(ts=t["ts"].dt.tz_localize(None)), "ts"),
        ("signals", lambda t: t.assign(direction=np.int8(2)), "direction"),
        ("folds", lambda t: t.assign(status="fine"), "status"),
        ("issued", lambda t: t.drop(columns="model"), "model"),
    ],
)
def test_an_invalid_table_is_rejected(finished, table, spoil, message):
    with pytest.raises(WfcvError, match=f"(?s)The {table} table is not stored.*{message}"):
        validated(spoil(finished.table(table)), table)
