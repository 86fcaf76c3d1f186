"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.tables.table import is_text

_MISSING = pa.array(["", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_OTHER_MARK = {".": ",", ",": "."}
_SUFFIXES = {"k": 1e3, "m": 1e6, "b": 1e9}

# 110'165, 110-16+, 110'16.5, 450'2 and 450 1/4
FRACTION = r"(\d+)(?:['\u2019^-](\d{1,3})(\+|\.\d+)?| (\d+(?:\.\d+)?)/([1-9]\d*))"
# The third digit of a Treasury's price counts eighths of a 32nd, as tenths rounded down.
_EIGHTHS = "01235678"


def _number(mark: str) -> str:
    thousands = f"[ {_OTHER_MARK[mark]}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


_NUMBER = {mark: re.compile(_number(mark)) for mark in _OTHER_MARK}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that is a number only one way: 12,5 is; 1,234 is not."""
    for cell in cells:
        if "." in cell or "," in cell:
            plain = " ".join(cell.split()).rstrip("KMB")
            fitting = [mark for mark, number in _NUMBER.items() if number.match(plain)]
            if len(fitting) == 1:
                return fitting[0]
    return None


def parse_numbers(column: pa.ChunkedArray, where: str, decimal: str | None = None) -> np.ndarray:
    """A column as float64, with NaN for empty cells. `where` names the column in errors."""
    if (plain := _plain_numbers(column, where, decimal)) is not None:
        return plain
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


def parse_prices(column: pa.ChunkedArray, where: str, decimal: str | None = None) -> np.ndarray:
    """`parse_numbers`, and the 32nds of Treasuries and the eighths of grains."""
    if (plain := _plain_numbers(column, where, decimal)) is not None:
        return plain
    # Exchanges mark a settlement, a bid or an offer with a letter.
    column = pc.replace_substring_regex(column, r"(\d)[sAB]\s*$", r"\1")
    cells = pc.unique(column.filter(pc.match_substring_regex(column, r"\d[-'^\x{2019}/]\d")))
    quotes = [re.fullmatch(FRACTION, (cell or "").strip()) for cell in cells.to_pylist()]
    # 110'5 among 110'16 could be 5 32nds or 5 eighths, so it is left for the error to name.
    in_32nds = any(quote and len(quote[2] or "") > 1 for quote in quotes)
    prices = np.array([_fraction(quote, in_32nds) if quote else np.nan for quote in quotes])
    prices = np.append(prices, np.nan)[pc.index_in(column, cells).fill_null(-1).to_numpy()]
    others = parse_numbers(pc.if_else(np.isnan(prices), column, None), where, decimal)
    return np.where(np.isnan(prices), others, prices)


def parse_volumes(column: pa.ChunkedArray, where: str, decimal: str | None = None) -> np.ndarray:
    """`parse_numbers`, and amounts like 150.25K or 1.2M."""
    if (plain := _plain_numbers(column, where, decimal)) is not None:
        return plain
    scale = np.ones(len(column))
    for suffix, times in _SUFFIXES.items():
        scale[pc.match_substring_regex(column.fill_null(""), rf"(?i)\d ?{suffix}\s*$")] = times
    bare = pc.replace_substring_regex(column, r"(?i)(\d) ?[kmb]\s*$", r"\1")
    return np.round(parse_numbers(bare, where, decimal) * scale, 6)


def _plain_numbers(column: pa.ChunkedArray, where: str, decimal: str | None) -> np.ndarray | None:
    """None for text that needs more than a cast."""
    try:
        return None if decimal == "," and is_text(column) else _floats(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if is_text(column):
            return None
        raise WfcvError(f"{where} holds {column.type} values, not numbers.") from None


def _fraction(quote: re.Match[str], in_32nds: bool) -> float:
    """NaN if the digits cannot be a fraction, as in 38'125, where the mark counts thousands."""
    whole, digits, rest, over, under = quote.groups()
    if under:
        return int(whole) + float(over) / int(under)
    if len(digits) == 1:
        return np.nan if in_32nds or rest or digits > "7" else int(whole) + int(digits) / 8
    ticks, eighths = int(digits[:2]), _EIGHTHS.find(digits[2:])
    if ticks > 31 or eighths < 0 or (digits[2:] and rest) or not 50 <= int(whole) < 250:
        return np.nan
    return int(whole) + (ticks + eighths / 8 + (0.5 if rest == "+" else float(rest or 0))) / 32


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
