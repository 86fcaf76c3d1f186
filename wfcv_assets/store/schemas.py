"""What each table holds. A frame is validated before it is stored."""

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaError

from wfcv_assets.cv.folds import BOUNDS
from wfcv_assets.errors import WfcvError

__all__ = ["BARS", "FEATURES", "FOLDS", "OOS", "RETURNS", "validated"]

_TIME = pd.DatetimeTZDtype("us", "UTC")
_FINITE = pa.Check(lambda values: not np.isinf(values.to_numpy()).any(), name="finite")
_IN_ORDER = pa.Check(
    lambda frame: frame.index.dtype == _TIME and bool((np.diff(frame.index.asi8) > 0).all()),
    name="ts is UTC, unique and sorted",
)
_ENDS_LATER = pa.Check(
    lambda frame: not (frame["label_end"] <= frame.index).any(), name="label_end is after ts"
)
_KNOWN_LATER = pa.Check(
    lambda frame: bool((frame["known_at"] > frame.index).all()), name="known_at is after ts"
)
_OUTCOME = {
    "known_at": pa.Column(_TIME),
    "forward_return": pa.Column(float, _FINITE, nullable=True),
    "label_end": pa.Column(_TIME, nullable=True),
    "outcome": pa.Column(float, _FINITE, nullable=True),
    "tradable": pa.Column(bool),
}

BARS = pa.DataFrameSchema(
    {
        "known_at": pa.Column(_TIME),
        "session": pa.Column(),
        **{name: pa.Column(float) for name in ("open", "high", "low", "raw_close")},
        "close": pa.Column(float, _FINITE),
        "volume": pa.Column(float, nullable=True),
        "contract": pa.Column(nullable=True),
    },
    checks=[_IN_ORDER, _KNOWN_LATER],
    name="bars",
)
FEATURES = pa.DataFrameSchema(
    checks=[
        _IN_ORDER,
        _FINITE,
        pa.Check(lambda frame: bool((frame.dtypes == np.float32).all()), name="float32"),
    ],
    name="features",
)
RETURNS = pa.DataFrameSchema(_OUTCOME, checks=[_IN_ORDER, _ENDS_LATER], name="returns")
OOS = pa.DataFrameSchema(
    {
        **_OUTCOME,
        "fold": pa.Column(),
        "prediction": pa.Column(float, _FINITE),
        "threshold": pa.Column(float, nullable=True),
        "signal": pa.Column(bool),
        "direction": pa.Column(np.int8),
        "label": pa.Column(float, pa.Check.isin([0, 1]), nullable=True),
    },
    checks=[_IN_ORDER, _KNOWN_LATER, _ENDS_LATER],
    name="oos",
)
FOLDS = pa.DataFrameSchema(
    {
        "fold": pa.Column(str, unique=True),
        "fold_id": pa.Column(int, unique=True),
        **{name: pa.Column(_TIME) for name in BOUNDS},
        "complete": pa.Column(bool),
        "status": pa.Column(str, pa.Check.isin(["ok", "empty", "constant"])),
        "label_threshold": pa.Column(float, nullable=True),
        "signal_threshold": pa.Column(float, nullable=True),
        "rounds": pa.Column("Int64", nullable=True),
    },
    name="folds",
)


def validated(schema: pa.DataFrameSchema, frame: pd.DataFrame) -> pd.DataFrame:
    try:
        return schema.validate(frame, inplace=True)
    except SchemaError as error:
        raise WfcvError(
            f"The {schema.name} table is not stored, as it is invalid: {error}"
        ) from None
