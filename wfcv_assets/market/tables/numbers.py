"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.tables.table import is_text

__all__ = ["decimal_mark", "parse_numbers"]

_MISSING = pa.array(["", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_OTHER_MARK = {".": ",", ",": "."}


def _number(mark: str) -> str:
    thousands = f"[ {_OTHER_MARK[mark]}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


_NUMBER = {mark: re.compile(_number(mark)) for mark in _OTHER_MARK}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that is a number only one way: 12,5 is; 1,234 is not."""
    for cell in cells:
        if "." in cell or "," in cell:
            plain = " ".join(cell.split())
            fitting = [mark for mark, number in _NUMBER.items() if number.match(plain)]
            if len(fitting) == 1:
                return fitting[0]
    return None


def parse_numbers(column: pa.ChunkedArray, where: str, decimal: str | None = None) -> np.ndarray:
    """A column as float64, with NaN for empty cells. `where` names the column in errors."""
    if decimal != "," or not is_text(column):
        try:
            return _floats(column)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if not is_text(column):
                raise WfcvError(f"{where} holds {column.type} values, not numbers.") from None
    text = pc.utf8_trim(pc.utf8_normalize(column, "NFKC"), ' \t"$€£')
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), _MISSING), None, text)
    decimal = decimal or _settle_mark(text, where)
    row = pc.index(pc.match_substring_regex(text, _number(decimal)), False).as_py()
    if row >= 0:
        raise WfcvError(
            f"{where} has {column[row].as_py()!r} in data row {row + 1}, which is not a number "
            f"with the decimal mark {decimal!r}. Correct or remove the row."
        )
    text = pc.replace_substring_regex(text, f"[ +{_OTHER_MARK[decimal]}]", "")
    return _floats(pc.replace_substring(text, ",", "."))


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # a direct cast is off in the last bit
    return column.cast(pa.float64(), safe=False).to_numpy()


def _settle_mark(text: pa.ChunkedArray, where: str) -> str:
    with_comma = text.filter(pc.match_substring_regex(text, r"^[+-]?[\d. ]+,[\d.,]+$"))
    if len(with_comma) == 0:
        return "."
    if mark := decimal_mark(pc.unique(text).drop_null().to_pylist()):
        return mark
    raise WfcvError(
        f"{where} has {with_comma[0].as_py()!r}, where the comma may mark thousands or decimals. "
        'Set decimal = "." for thousands, or decimal = "," for decimals.'
    )
