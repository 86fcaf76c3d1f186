"""One file as rows of numbers. Nothing here looks at another file, so the result can be kept."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.market.bars.columns import PRICES, assign_columns, plain_name, stamp_column
from wfcv_assets.market.bars.contracts import Contract, contract_in_path, contract_of, is_spread
from wfcv_assets.market.bars.files import is_stray
from wfcv_assets.market.bars.rows import Rows, keep_rows
from wfcv_assets.market.bars.settings import BarSettings
from wfcv_assets.market.stamps import localize, read_stamps
from wfcv_assets.market.tables import NoTableError, Table, parse_numbers, read_tables

__all__ = ["PARSE_SETTINGS", "ParsedFile", "parse_file"]

PARSE_SETTINGS = {"timezone", "date_order", "decimal", "encoding", "columns", "symbol"}

_FIXED_POINT = 1e9  # Databento's integer prices
_UNDEFINED_PRICE = 9e18


@dataclass
class ParsedFile:
    """A file, or one member of an archive.

    `rows` has `stamp` (UTC), the prices, `volume`, and `contract`, a position in `contracts`.
    If every stamp is a midnight it also has their `day`, and `stamp` is NaT without a clock.
    A bars table that wfcv wrote also has `known_at` and `raw_close`.
    """

    source: str
    written: int = 0  # microseconds since 1970
    rows: Rows = field(default_factory=dict)
    contracts: list[Contract] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    has_offsets: bool = False
    products: list[str] = field(default_factory=list)  # including those that `symbol` left out
    set_aside: dict[str, int] = field(default_factory=dict)
    skipped_lines: list[str] = field(default_factory=list)
    stray: str | None = None  # why it holds no bars

    def __len__(self) -> int:
        return len(self.rows.get("stamp", ()))

    @property
    def is_own_table(self) -> bool:
        return "known_at" in self.columns

    @property
    def is_databento(self) -> bool:
        return plain_name(self.columns["time"]) == "tsevent"


def parse_file(path: Path, settings: BarSettings) -> list[ParsedFile]:
    """Read a file under the `PARSE_SETTINGS`. An archive gives one result per member."""
    # Taken first: if the file grows meanwhile, its newest bars count as unfinished.
    written = path.stat().st_mtime_ns // 1000 if path.exists() else 0
    parsed = []
    for table in read_tables(path, encoding=settings.encoding, skip=is_stray):
        try:
            if isinstance(table, NoTableError):
                raise table
            parsed.append(_parse_table(table, written, settings))
        except NoTableError as reason:
            parsed.append(ParsedFile(str(path), stray=str(reason)))
        except pa.ArrowException as error:
            raise WfcvError(
                f"{path} has a column of an unexpected type ({error}). Name the right ones with "
                "`columns`."
            ) from None
    return parsed


def _parse_table(table: Table, written: int, settings: BarSettings) -> ParsedFile:
    if table.cells.num_rows == 0:
        raise NoTableError(f"{table.source} holds no rows. Export it again, or leave it out.")
    parts = assign_columns(table, settings.columns)
    if not {"known_at", "raw_close"} <= parts.keys():
        parts = {part: at for part, at in parts.items() if part not in ("known_at", "raw_close")}
    names = table.cells.column_names
    columns = {
        part: names[at] if table.has_header and names[at] else f"column {at + 1}"
        for part, at in parts.items()
    }
    file = ParsedFile(table.source, written, columns=columns, skipped_lines=table.skipped)
    wall = _read_times(file, table, parts, settings)
    _read_values(file, table, parts, settings)
    wanted = _read_contracts(file, table, parts, wall, settings.symbol)
    keep_rows(file.rows, wanted & _priced(file, wanted, wall))
    return file


def _read_times(
    file: ParsedFile, table: Table, parts: dict[str, int], settings: BarSettings
) -> np.ndarray:
    stamps = read_stamps(stamp_column(table, parts), file.source, settings.date_order)
    file.has_offsets = stamps.utc is not None
    if stamps.all_midnight:
        file.rows["day"] = stamps.wall
    if stamps.utc is not None:
        file.rows["stamp"] = stamps.utc
    elif stamps.all_midnight and settings.timezone is None:
        file.rows["stamp"] = np.full_like(stamps.wall, "NaT")
    else:
        file.rows["stamp"] = localize(stamps.wall, settings.timezone, file.source)
    if file.is_own_table:
        known = read_stamps(table.cells.column(parts["known_at"]), file.source, settings.date_order)
        file.rows["known_at"] = (
            localize(known.wall, settings.timezone, file.source) if known.utc is None else known.utc
        )
    return stamps.wall


def _read_values(
    file: ParsedFile, table: Table, parts: dict[str, int], settings: BarSettings
) -> None:
    def numbers(part: str) -> np.ndarray:
        where = f"{file.source}: {file.columns[part]!r}"
        values = parse_numbers(
            table.cells.column(parts[part]), where, settings.decimal or table.decimal
        )
        if (infinite := np.isinf(values)).any():
            row = infinite.argmax() + 1
            raise WfcvError(f"{where} is infinite in data row {row}. Correct or remove the row.")
        return values

    prices = {part: numbers(part) for part in (*PRICES, "raw_close") if part in parts}
    if (file.is_databento or "instrument_id" in parts) and _is_fixed_point(prices["close"]):
        for part, values in prices.items():
            prices[part] = np.where(values > _UNDEFINED_PRICE, np.nan, values / _FIXED_POINT)
    volume = np.full(table.cells.num_rows, np.nan) if "volume" not in parts else numbers("volume")
    if "volume" not in parts and {"up", "down"} <= parts.keys():
        volume = numbers("up") + numbers("down")
    if "tick_volume" in parts:  # MetaTrader leaves the real volume at 0 where it has none
        volume = np.where(volume > 0, volume, numbers("tick_volume"))
    if (unknown := volume < 0).any():
        volume = np.where(unknown, np.nan, volume)
    file.rows |= dict.fromkeys(PRICES, prices["close"]) | prices | {"volume": volume}


def _is_fixed_point(close: np.ndarray) -> bool:
    head = close[np.isfinite(close)][:1000]
    return bool(len(head) and np.median(np.abs(head)) >= 1e6 and not (head % 1).any())


def _priced(file: ParsedFile, wanted: np.ndarray, wall: np.ndarray) -> np.ndarray:
    """Rows with no price at all are a vendor's padding. One that lacks only its close is broken."""
    empty = np.isnan(file.rows["close"]) & wanted
    if empty.any():
        broken = empty & np.any([~np.isnan(file.rows[part]) for part in PRICES], axis=0)
        if broken.any():
            raise WfcvError(
                f"{file.source}: the bar of {pd.Timestamp(wall[broken.argmax()])} in data row "
                f"{broken.argmax() + 1} has no close. Correct or remove the row."
            )
        file.set_aside["with no prices"] = int(empty.sum())
    return ~empty


def _read_contracts(
    file: ParsedFile, table: Table, parts: dict[str, int], wall: np.ndarray, symbol: str | None
) -> np.ndarray:
    """Give each row its contract, and say which rows are outrights of the wanted product."""
    labels = [part for part in ("contract", "symbol", "expiry", "instrument_id") if part in parts]
    labels = [part for part in labels if table.cells.column(parts[part]).null_count < len(wall)]
    by_name = contract_in_path(file.source, int(wall.max().astype("M8[M]").astype(int)))
    if file.is_own_table:
        by_name = Contract(None)
    codes, found = np.zeros(len(wall), np.int32), list[Contract | None]([by_name])
    if labels:
        codes, groups = _group([table.cells.column(parts[part]) for part in labels], wall)
        found = [
            _identify(dict(zip(labels, texts, strict=True)), month, by_name)
            for month, texts in groups
        ]
    file.contracts = list(dict.fromkeys(contract or Contract(None) for contract in found))
    positions = [file.contracts.index(contract or Contract(None)) for contract in found]
    file.rows["contract"] = np.array(positions, np.int32)[codes] if labels else codes
    file.products = sorted({each.product for each in file.contracts if each.product})
    spreads = np.array([contract is None for contract in found])
    others = np.array([each is not None and not _is_wanted(each, symbol) for each in found])
    wanted = np.ones(len(wall), dtype=bool)
    for reason, dropped in (("of spreads", spreads), ("of other symbols", others)):
        if dropped.any():
            file.set_aside[reason] = int(dropped[codes].sum())
            wanted &= ~dropped[codes]
    return wanted


def _group(
    columns: list[pa.ChunkedArray], wall: np.ndarray
) -> tuple[np.ndarray, list[tuple[int, list[str]]]]:
    """Number the distinct combinations of month and labels, so that each is read once."""
    day_codes, days = pd.factorize(wall.view(np.int64) // 86_400_000_000)
    months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
    codes = pd.factorize(months)[0][day_codes]
    for column in columns:
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        codes = pd.factorize(codes * len(encoded.dictionary) + encoded.indices.to_numpy())[0]
    examples = np.empty(codes.max() + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    cells = zip(*(column.take(examples).to_pylist() for column in columns), strict=True)
    texts = [["" if cell is None else str(cell).strip(" \"'") for cell in row] for row in cells]
    return codes, list(zip(months[day_codes[examples]].tolist(), texts, strict=True))


def _identify(labels: dict[str, str], month: int, by_name: Contract) -> Contract | None:
    """The most that a row's labels and its file's name say. None is a spread."""
    if any(is_spread(labels.get(part, "")) for part in ("contract", "symbol")):
        return None
    found = [
        contract_of(label, month, names_contract=part != "symbol")
        for part, label in labels.items()
        if part != "instrument_id"
    ] + [by_name]
    product = next((each.product for each in found if each.product), None)
    # Databento's continuous symbols keep their name through a roll; only the id changes.
    unnamed = Contract(f"#{labels['instrument_id']}" if labels.get("instrument_id") else None)
    return next((each for each in found if each.name), unnamed)._replace(product=product)


def _is_wanted(contract: Contract, symbol: str | None) -> bool:
    if symbol is None or contract.product is None:
        return True
    as_product = contract_of(symbol, 0, names_contract=False)
    if as_product.name is None:
        return as_product.product == contract.product
    return symbol.upper() == (contract.name or "").upper()
