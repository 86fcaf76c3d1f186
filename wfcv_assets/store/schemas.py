"""Each table's columns, stated once. Views select them, and what is stored is held to them."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaError

from wfcv_assets.errors import WfcvError
from wfcv_assets.store.positions import SIGNAL_COLUMNS

_TIME = pd.DatetimeTZDtype("us", "UTC")
_FINITE = pa.Check(lambda values: not np.isinf(values.to_numpy()).any(), name="finite")
_KINDS = {
    "ts known_at issued_at scored_at judged_at opened_at": pa.Column(_TIME),
    "train_start train_end val_start val_end purge_at": pa.Column(_TIME, coerce=True),
    "label_end": pa.Column(_TIME, nullable=True),
    "open high low close raw_close": pa.Column(float, _FINITE),
    "forward_return outcome prediction": pa.Column(float, _FINITE, nullable=True),
    "volume threshold label_threshold signal_threshold": pa.Column(float, nullable=True),
    "short_threshold short_label_threshold short_signal_threshold": pa.Column(
        float, nullable=True, required=False
    ),
    "cv_loss oos_loss gain drift value": pa.Column(float, nullable=True),
    "label": pa.Column(float, pa.Check.isin([0, 1]), nullable=True),
    "direction": pa.Column(np.int8, pa.Check.isin([-1, 0, 1])),
    # What was stored before there were positions has none.
    "position": pa.Column(
        "Int8", pa.Check.isin([-1, 0, 1]), nullable=True, coerce=True, required=False
    ),
    "signal tradable complete chosen opened edge": pa.Column(bool),
    "fold_id train_rows rows_purged val_rows signals": pa.Column(int),
    "rounds trees": pa.Column("Int64", nullable=True, coerce=True),
    "status": pa.Column(str, pa.Check.isin(["ok", "empty", "constant"])),
    "model": pa.Column("str", nullable=True, coerce=True),
    "session settings feature note metric trial first_experiment": pa.Column(),
    "experiment wfcv_version data_digest last_session headline verdict metrics": pa.Column(),
    "file source": pa.Column(),
    "fold contract item holdout": pa.Column(nullable=True),
}
_COLUMNS = {name: column for names, column in _KINDS.items() for name in names.split()}

_IN_ORDER = pa.Check(
    lambda t: t["ts"].is_monotonic_increasing and t["ts"].is_unique, name="ts is unique and sorted"
)
_ENDS_LATER = pa.Check(
    # Only a label of the user's, beside which the horizon has its own end, may end on its bar.
    lambda t: (
        not (t.get("horizon_end", t["label_end"]) <= t["ts"]).any()
        and not (t["label_end"] < t["ts"]).any()
    ),
    name="label_end is after ts",
)
_PREDICTED = pa.Check(
    lambda t: bool((t["prediction"].notna() == (t.get("event", 1) != 0)).all()),
    name="every event has a prediction, and no other bar",
)
_KNOWN_LATER = pa.Check(
    lambda t: bool((t["known_at"] > t["ts"]).all()), name="known_at is after ts"
)
_FEATURES = pa.Check(
    lambda t: (
        (t.dtypes.iloc[1:] == np.float32).all() and not np.isinf(t.iloc[:, 1:]).any(axis=None)
    ),
    name="features are finite float32",
)

_TABLES: dict[str, tuple[str, list[pa.Check]]] = {
    "bars": (
        "ts known_at session open high low close volume contract raw_close",
        [_IN_ORDER, _KNOWN_LATER],
    ),
    "features": ("ts", [_IN_ORDER, _FEATURES]),
    "returns": ("ts forward_return label_end", [_IN_ORDER, _ENDS_LATER]),
    "folds": (
        "fold fold_id train_start train_end val_start val_end complete label_threshold "
        "signal_threshold rounds trees settings status purge_at train_rows rows_purged val_rows "
        "signals model note short_label_threshold short_signal_threshold",
        [pa.Check(lambda t: t["fold"].is_unique and t["fold_id"].is_unique, name="unique folds")],
    ),
    "oos": (
        "ts known_at fold prediction signal label forward_return label_end outcome",
        [_IN_ORDER, _KNOWN_LATER, _ENDS_LATER, _PREDICTED],
    ),
    "signals": (f"{SIGNAL_COLUMNS} position", []),
    "candidates": ("ts fold settings rounds prediction signal", []),
    "candidate_scores": (
        "fold settings rounds threshold cv_loss oos_loss chosen short_threshold",
        [],
    ),
    "importance": ("fold feature gain drift", []),
    "metrics": ("fold metric item value", []),
    "issued": (f"{SIGNAL_COLUMNS} issued_at model position", [_IN_ORDER]),
    "trials": ("trial first_experiment scored_at settings", []),
    "trial_results": (
        "trial experiment judged_at wfcv_version data_digest last_session holdout opened edge "
        "headline verdict metrics",
        [],
    ),
    "trial_code": ("trial file source", []),
    "openings": ("trial experiment opened_at holdout last_session", []),
}
SCHEMAS = {
    table: pa.DataFrameSchema({name: _COLUMNS[name] for name in names.split()}, checks, name=table)
    for table, (names, checks) in _TABLES.items()
}


def columns_of(table: str) -> list[str]:
    """Those that it always has, in order. Settings add more to `features` and `returns`."""
    return [name for name, column in SCHEMAS[table].columns.items() if column.required]


def shown(table: str, stored: Collection[str]) -> list[str]:
    """Those that it always has, and the optional ones that are `stored`, in order."""
    columns = SCHEMAS[table].columns.items()
    return [name for name, column in columns if column.required or name in stored]


def selection_of(table: str) -> str:
    """Its files' columns in SQL. A table with optional ones is stored just as it is shown.

    But `signals` is cut from the files of `oos`, and its `position` is stored apart.
    """
    always = columns_of(table)
    return (
        ", ".join(always) if table == "signals" or always == list(SCHEMAS[table].columns) else "*"
    )


def validated(frame: pd.DataFrame, *tables: str) -> pd.DataFrame:
    """`frame`, if it holds each of these tables."""
    for table in tables:
        try:
            frame = SCHEMAS[table].validate(frame, inplace=True)
        except SchemaError as error:
            raise WfcvError(f"The {table} table is not stored, as it is invalid: {error}") from None
    return frame
