import pytest

from wfcv_assets.errors import WfcvError
from wfcv_assets.features.sources import Builtin, FeatureFile, parse_source
from wfcv_assets.functions.named import Function


@pytest.mark.parametrize(
    ("entry", "expected", "shown"),
    [
        ("builtin", Builtin(), "builtin"),
        ("my/f.parquet", FeatureFile(file="my/f.parquet"), "my/f.parquet"),
        ("my/f.py:build", Function(function="my/f.py:build"), "my/f.py:build"),
        ({"file": "v.csv", "stamp": "open"}, FeatureFile(file="v.csv", stamp="open"), "v.csv"),
        (
            {"function": "f.py:go", "inputs": "es"},
            Function(function="f.py:go", inputs=("es",)),
            "f.py:go",
        ),
    ],
)
def test_forms(entry, expected, shown):
    assert parse_source(entry) == expected
    assert str(expected) == shown


def test_a_drive_letter_is_part_of_the_file():
    source = parse_source(r"C:\my\f.py:build")
    assert (source.file, source.name) == (r"C:\my\f.py", "build")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("built-in", 'Write "builtin"'),
        ("my.module:build", "not a source of features"),
        (3, "3 is not a source"),
        ("f.py", "does not name a file and a function"),
        ({"file": "f.py:build"}, "is code"),
        ({"file": "a.csv", "function": "f.py:build"}, "two entries"),
        ({"fle": "a.csv"}, "Did you mean 'file'"),
        ({"stamp": "open"}, "needs file ="),
        ({"file": "a.csv", "stamp": "clos"}, "Did you mean 'close'"),
        ({"file": "a.csv", "max_age": "3"}, "max_age: '3' is not a length of time"),
        ({"file": "a.csv", "period": "0min"}, "period: must be the time from one row"),
        ({"file": "a.csv", "known_time": "4pm"}, "not a time of day"),
        ({"function": "f.py:build", "inputs": ["es", "es"]}, "'es' twice"),
    ],
)
def test_mistakes(entry, message):
    with pytest.raises(WfcvError, match=message):
        parse_source(entry)
