"""What a dataset's files show only together: one product, one kind of price, which contracts."""

import re
from itertools import pairwise, takewhile

import numpy as np

from wfcv_assets.errors import WfcvError, listing
from wfcv_assets.ingest.contracts import Contract, month_in_name
from wfcv_assets.ingest.files import folder_and_name
from wfcv_assets.ingest.parse import ParsedFile, lacks_digits
from wfcv_assets.ingest.rows import PRICES, differ
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.tables.table import no_whole_row

_QUOTES = re.compile(r"((?<![A-Za-z])(?i:bid|ask|mid(point)?)|Bid|Ask)(?![a-z])")
_BARS_TO_COMPARE = 5


def files_of_one_series(parsed: list[ParsedFile], settings: BarSettings) -> list[ParsedFile]:
    """The files that have bars, once it is clear that they belong together."""
    _empty_cut_files(parsed)
    _require_one_product(parsed, settings)
    files = _without_quotes(list(filter(len, parsed)))
    own = [file for file in files if file.is_own_table]
    adjusted = [file for file in own if (file.rows["close"] != file.rows["raw_close"]).any()]
    if adjusted and len(own) < len(files):
        raise WfcvError(
            f"{adjusted[0].source} is a roll-adjusted table that wfcv wrote, and cannot be joined "
            "to a vendor's files. Move it out of their folder."
        )
    if len(files) > 1 and not any(file.names_each_row or file.is_own_table for file in files):
        _test_the_names(files)
    return files


def _empty_cut_files(parsed: list[ParsedFile]) -> None:
    """A lone row with no newline has no row above to show that it is cut, but other files do."""
    lone = [file for file in parsed if file.unterminated and len(file) == 1]
    others = [file for file in parsed if len(file) > file.unterminated]
    if not lone or not others:
        return
    usual = {*PRICES, "volume"}.intersection(*(file.columns for file in others))
    least = min(np.abs(file.rows["close"]).min() for file in others)
    for file in lone:
        is_narrow = not file.has_header and usual - file.columns.keys()
        if is_narrow or lacks_digits(file.rows["close"][0], least):
            file.stray = str(no_whole_row(file.source, "end it with a newline."))
            file.rows, file.products = {}, []


def _require_one_product(parsed: list[ParsedFile], settings: BarSettings) -> None:
    products = sorted({product for file in parsed for product in file.products})
    source = next((file.source for file in parsed if file.products), parsed[0].source)
    with_bars = sum(len(file) > 0 for file in parsed)
    if settings.symbol is None and len(products) > 1:
        others = " and the files beside it hold" if with_bars > 1 else " holds"
        raise WfcvError(
            f"{source}{others} several products: {listing(products)}. "
            f'Choose one, for example symbol = "{products[0]}".'
        )
    if not with_bars and settings.symbol is not None and products:
        raise WfcvError(
            f'{source} has no bars of symbol = "{settings.symbol}". Choose from: '
            f"{listing(products)}."
        )
    if not with_bars:
        empty = f"{source} holds only spreads or rows with no prices. Export outright contracts."
        raise WfcvError("\n".join([file.stray for file in parsed if file.stray][:3]) or empty)


def _without_quotes(files: list[ParsedFile]) -> list[ParsedFile]:
    """Beside trades, bars of bids or asks are passed over."""

    def kind(file: ParsedFile) -> str:
        found = _QUOTES.search("/".join(folder_and_name(file.source)))
        return found[1].lower() if found else "trade"

    kinds = list(map(kind, files))
    if len(set(kinds)) == 1:
        return files
    if "trade" not in kinds:
        raise WfcvError(
            f"{files[0].source} and the files beside it hold {' and '.join(sorted(set(kinds)))} "
            "prices, and no trades. Set `bars` to a glob that matches one kind."
        )
    for file, quoted in zip(files, kinds, strict=True):
        if quoted != "trade":
            file.stray = f"{file.source} holds {quoted} prices, beside files of trades."
    return [file for file in files if not file.stray]


def _test_the_names(files: list[ParsedFile]) -> None:
    """Two contracts differ in price wherever both have a bar, and two downloads of one do not."""
    stated = [max(file.contracts, key=lambda one: one.name or "") for file in files]
    if all(contract.name for contract in stated):
        if False in _overlaps_differ(files, stated):
            for file in files:
                file.contracts = [Contract(None, one.product) for one in file.contracts]
    elif not any(contract.name for contract in stated):
        named = (month_in_name(file.source) for file in files)
        months = list(takewhile(lambda month: month.name, named))
        if len(months) == len(files) and _overlaps_differ(files, months) == {True}:
            for file, month in zip(files, months, strict=True):
                file.contracts = [month] * len(file.contracts)


def _overlaps_differ(files: list[ParsedFile], contracts: list[Contract]) -> set[bool]:
    """For the files of successive contracts that overlap, whether their closes mostly differ."""
    found = set()
    in_order = sorted(zip(contracts, files, strict=True), key=lambda pair: pair[0].expiry or 0)
    for (one, first), (other, second) in pairwise(in_order):
        if one.expiry != other.expiry:
            ours, theirs = (file.rows.get("day", file.rows["stamp"]) for file in (first, second))
            shared, here, there = np.intersect1d(ours, theirs, return_indices=True)
            if len(shared) >= _BARS_TO_COMPARE:
                unlike = differ(first.rows["close"][here], second.rows["close"][there])
                found.add(bool(unlike.mean() > 0.1))
    return found
