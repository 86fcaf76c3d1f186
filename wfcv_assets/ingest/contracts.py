"""What a symbol or a file's name says about the contract."""

import calendar
import re
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

_MONTH_CODES = "FGHJKMNQUVXZ"
_MONTH_NAMES = [name.upper() for name in calendar.month_abbr[1:]]
_ROOT = r"(?P<root>[A-Z][A-Z0-9]{0,4}?|\d\d?[A-Z]{1,2}?)"
_CODE = rf"(?P<month>[{_MONTH_CODES}])"
_NAME = rf"(?P<month>{'|'.join(_MONTH_NAMES)})"
_YEAR = r"(?P<year>(?:19|20)\d\d|\d\d)"
_FORMS = [
    re.compile(rf"(?<![A-Z0-9]){form}(?![A-Z0-9!])", re.IGNORECASE)
    for form in (
        rf"{_ROOT} (?P<month>0[1-9]|1[0-2])-(?P<year>\d\d)(?!-\d)",  # ES 03-24
        rf"{_ROOT} {_NAME}{_YEAR}",  # ES MAR24
        rf"{_ROOT}{_CODE}(?P<year>(?:19|20)\d\d|\d\d?)",  # ESH4, ESH24, ESH2024
        rf"{_ROOT}[_ ]{_CODE}{_YEAR}",  # ES_H24
    )
]
# Products and words that end in a month's letter: NQ2024 is not the August contract of "N".
_NOT_CONTRACTS = re.compile(
    r"M?(NQ|YM|NG|HG|6J)|M2K|Z[FMNQ]|6[MNZ]|VXM?|Q[GM]|SPX|NDX|VIX|F?DAX|M?ETH|QQQ"
    r"|JAN|JUN|AUG|NOV|MARCH|WEEK|MONTH|BATCH|CHUNK|BLOCK|RUN|MIN|FIX|SEQ|CSV|REV"
)
_SPREAD = re.compile(
    rf"[{_MONTH_CODES}]\d{{1,4}}\s*[-/]\s*\w*[{_MONTH_CODES}]\d|^\w+:\w{{1,3}}[: ]| [CP]\d+$"
)
_SPREAD_IN_NAME = re.compile(
    rf"(?<![A-Z0-9])\w{{2,4}}[{_MONTH_CODES}]\d\d?-\w{{2,4}}[{_MONTH_CODES}]\d\d?(?![A-Z0-9])",
    re.IGNORECASE,
)
# An expiry with no product. In a file's name, it could as well be the month of the data.
_MONTHS = [
    re.compile(rf"(?<!\d){form}(?!\d)", re.IGNORECASE)
    for form in (
        r"(?P<year>(?:19|20)\d\d)[-_]?(?P<month>0[1-9]|1[0-2])(-?\d\d)?",
        rf"{_NAME}[-_ ]?{_YEAR}",
        rf"(?P<month>0[1-9]|1[0-2])-{_YEAR}",
        rf"(?P<year>(?:19|20)\d\d){_CODE}(?![A-Z])",
        r"(?P<year>\d\d)(?P<month>0[1-9]|1[0-2])",
        rf"{_CODE}(?P<year>(?:19|20)\d\d|\d\d?)",
    )
]
# Vendors name a continuous series after its newest contract.
_CONTINUOUS = re.compile(r"near(by|est)|contin|(?<![a-z])cont(?![a-z])|perpetual|^@", re.IGNORECASE)
_MOST_MONTHS_AHEAD = 30
_CENTURY_MIDDLE = 600  # in months since 1970, so that years of two digits run from then


class Contract(NamedTuple):
    name: str | None  # as the vendor spells it; None for a product with no contract named
    product: str | None = None
    expiry: int | None = None  # in months since 1970

    @property
    def identity(self) -> object:
        """Equal for NQH4 and NQH24, and different for the NQZ0 of 2010 and of 2020."""
        return self.name if self.expiry is None else self.expiry


def is_spread(symbol: str) -> bool:
    """Whether this is a spread, another combination or an option: NQH4-NQM4, CL:BF F4-G4-H4."""
    return _SPREAD.search(symbol) is not None


@lru_cache(maxsize=2**14)
def contract_of(label: str, month: int, *, names_contract: bool) -> Contract:
    """Read a label seen in this month since 1970.

    One of no known form is a contract if its column `names_contract`, and otherwise a product.
    """
    if contract := _search(label, month):
        return contract._replace(name=label)
    if not names_contract:
        return Contract(
            None, re.sub(r"^[@/]|(\d!|=F|\.[cnv]\.0|\.FUT)$", "", label).upper() or None
        )
    if match := next(filter(None, (form.fullmatch(label) for form in _MONTHS)), None):
        return Contract(label, None, _expiry(match, month))
    return Contract(label or None)


def contract_in_path(source: str, last_month: int) -> Contract:
    """The contract in the name of a file or its folder, if its data could be that contract's."""
    path = PurePath(source)
    if _CONTINUOUS.search(path.name):
        return Contract(None)
    for text, whole in ((path.name, False), (path.parent.name.rpartition("=")[2], True)):
        found = _search(text, last_month)
        if (
            found
            and found.expiry is not None
            and -1 <= found.expiry - last_month <= _MOST_MONTHS_AHEAD
            and 2 <= len(found.product or "") <= 4
            and (not whole or found.name == text)
        ):
            return found
    return Contract(None)


def spread_in_name(source: str) -> bool:
    found = _SPREAD_IN_NAME.search(PurePath(source).name.replace("_", " "))
    return found is not None and all(_search(leg, 0) for leg in found[0].split("-"))


def month_in_name(source: str) -> Contract:
    """The contract that a name like `es_202403.csv` would mean, if it is not the data's month."""
    for text in reversed(PurePath(source).parts[-2:]):
        if found := next(filter(None, (form.search(text) for form in _MONTHS)), None):
            return Contract(found[0], None, _expiry(found, _CENTURY_MIDDLE))
    return Contract(None)


def _search(text: str, month: int) -> Contract | None:
    for form in _FORMS:
        for match in form.finditer(text):
            if not _NOT_CONTRACTS.fullmatch(match[0].upper().rstrip("0123456789")):
                return Contract(match[0].upper(), match["root"].upper(), _expiry(match, month))
    return None


def _expiry(match: re.Match[str], seen: int) -> int:
    """A year of one or two digits is the first such year that had not passed when `seen`."""
    text = match["month"].upper()
    if text.isdigit():
        month = int(text) - 1
    else:
        month = _MONTH_NAMES.index(text) if len(text) == 3 else _MONTH_CODES.index(text)
    expiry = (int(match["year"]) - 1970) * 12 + month
    if len(match["year"]) == 4:
        return expiry
    # Some contracts settle a quarter after the month that names them.
    earliest = seen - (4 if len(match["year"]) == 1 else 600)
    return earliest + (expiry - earliest) % (12 * 10 ** len(match["year"]))
