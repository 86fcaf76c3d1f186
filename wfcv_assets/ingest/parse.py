"""One file as rows of numbers. Nothing here looks at another file, so the result can be kept."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.columns import assign_columns
from wfcv_assets.ingest.contracts import Contract
from wfcv_assets.ingest.files import is_stray
from wfcv_assets.ingest.growing import Contents
from wfcv_assets.ingest.labels import LABELS, label_rows
from wfcv_assets.ingest.rows import PRICES, Rows, keep_rows
from wfcv_assets.ingest.settings import BarSettings
from wfcv_assets.ingest.summary import HALF_WRITTEN, NO_PRICES, OFF_GRID
from wfcv_assets.ingest.tables.numbers import parse_prices, parse_volumes
from wfcv_assets.ingest.tables.read import read_tables
from wfcv_assets.ingest.tables.stamps import read_stamps, split_clock
from wfcv_assets.ingest.tables.table import NoTableError, Table, no_whole_row
from wfcv_assets.ingest.tables.times import join_stamps, plain_name

PARSE_SETTINGS = {"timezone", "date_order", "decimal", "encoding", "columns", "symbol"}

Cells = dict[str, pa.ChunkedArray]

_FIXED_POINT = 1e9  # Databento's integer prices
_UNDEFINED_PRICE = 9e18


@dataclass
class ParsedFile:
    """A file, or one member of an archive.

    `rows` has `stamp` (UTC), the prices, `volume`, and `contract`, a position in `contracts`.
    If every stamp is a midnight it also has their `day`, and `stamp` is NaT without a clock.
    A bars table that wfcv wrote also has `raw_close`, and `known_at` unless that was dropped.
    """

    source: str
    modified: int = 0  # in microseconds since 1970, as is `seen`
    seen: int = 0  # when these contents were first read
    digest: str = ""  # of the contents, where they are cached
    rows: Rows = field(default_factory=dict)
    contracts: list[Contract] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    has_header: bool = True
    has_offsets: bool = False
    products: list[str] = field(default_factory=list)  # including those that `symbol` left out
    set_aside: dict[str, int] = field(default_factory=dict)
    skipped_lines: list[str] = field(default_factory=list)
    unterminated: bool = False  # no newline follows its latest row
    stray: str | None = None  # why it holds no bars

    def __len__(self) -> int:
        return len(self.rows.get("stamp", ()))

    @property
    def is_own_table(self) -> bool:
        return "raw_close" in self.columns

    @property
    def names_each_row(self) -> bool:
        """Whether its rows tell contracts apart. One label for them all may be just the newest."""
        return (
            sum(contract.name is not None for contract in self.contracts) > 1
            or "instrument_id" in self.columns
        )

    @property
    def is_databento(self) -> bool:
        return plain_name(self.columns["time"]) == "tsevent"


def parse_file(path: Path, settings: BarSettings) -> list[ParsedFile]:
    return parse_contents(Contents.read(path), settings)


def parse_contents(contents: Contents, settings: BarSettings) -> list[ParsedFile]:
    """Read a file under the `PARSE_SETTINGS`. An archive gives one result per member."""
    path, modified, seen = contents.path, contents.extent.modified, contents.seen
    parsed = []
    for table in read_tables(contents, encoding=settings.encoding, skip=is_stray):
        try:
            if isinstance(table, NoTableError):
                raise table
            file = ParsedFile(table.source, modified, seen)
            parsed.append(_parse_unless_cut(table, file, settings))
        except NoTableError as reason:
            parsed.append(ParsedFile(str(path), stray=str(reason)))
        except pa.ArrowException as error:
            raise WfcvError(
                f"{path} has a column of an unexpected type ({error}). Name the right ones with "
                "`columns`."
            ) from None
    return parsed


def _parse_unless_cut(table: Table, file: ParsedFile, settings: BarSettings) -> ParsedFile:
    try:
        return _parse_table(table, file, settings)
    except WfcvError as error:
        if table.unterminated and table.cells.num_rows == 1 and _may_be_cut(table):
            raise no_whole_row(table.source, error) from None
        raise


def _may_be_cut(lone: Table) -> bool:
    """So as to cause an error. Under a header, the row's width has left only its last cell open."""
    name, cell = lone.cells.column_names[-1], lone.cells.columns[-1][0].as_py()
    return not lone.has_header or not cell or plain_name(name) in PRICES


def _parse_table(table: Table, file: ParsedFile, settings: BarSettings) -> ParsedFile:
    if table.cells.num_rows == 0:
        raise NoTableError(f"{table.source} holds no rows. Export it again, or leave it out.")
    # Among few rows, a cut one would make the columns look wrong.
    is_last_in_doubt = table.unterminated and table.cells.num_rows > 1
    whole = replace(table, cells=table.cells[:-1]) if is_last_in_doubt else table
    parts = assign_columns(whole, settings.columns)
    if "raw_close" not in parts:
        parts.pop("known_at", None)
    names = table.cells.column_names
    file.columns = {
        part: names[at] if table.has_header and names[at] else f"column {at + 1}"
        for part, at in parts.items()
    }
    file.has_header, file.skipped_lines = table.has_header, table.skipped
    if table.unterminated and _ends_in_a_cut_cell(table, parts):
        table = replace(table, cells=table.cells[:-1], unterminated=False)
        file.set_aside[HALF_WRITTEN] = 1
    cells = {part: table.cells.column(at) for part, at in parts.items()}
    wall, timely = _read_times(file, cells, settings)
    _read_values(file, cells, settings.decimal or table.decimal)
    labelled = label_rows(cells, wall, None if file.is_own_table else file.source, settings.symbol)
    file.rows["contract"], file.contracts = labelled.codes, labelled.contracts
    file.products = sorted({each.product for each in file.contracts if each.product})
    file.unterminated = table.unterminated and bool(wall[-1] == wall.max())
    wanted = np.ones(len(wall), dtype=bool)
    unpriced = np.isnan(file.rows["close"])
    for reason, unfit in (labelled.unwanted | {OFF_GRID: ~timely, NO_PRICES: unpriced}).items():
        if reason == NO_PRICES:
            _refuse_missing_close(file, wanted & unpriced, wall)
        if count := int((wanted & unfit).sum()):
            file.set_aside[reason] = count
            wanted &= ~unfit
    keep_rows(file.rows, wanted)
    return file


def _ends_in_a_cut_cell(table: Table, parts: dict[str, int]) -> bool:
    """Whether the last cell is only the start of a price or symbol like the one above it."""
    last = table.cells.num_columns - 1
    if table.cells.num_rows < 2 or not (part := [p for p, at in parts.items() if at == last]):
        return False
    above, cell = (text.strip() for text in table.cells.column(last)[-2:].to_pylist())
    if part[0] in LABELS:
        return above != cell and above.startswith(cell)
    if part[0] not in (*PRICES, "raw_close"):
        return False
    try:
        before, price = np.abs(parse_prices(table.cells.column(last)[-2:], "", table.decimal))
    except WfcvError:
        return True
    return bool(np.isnan(price) or lacks_digits(price, before))


def lacks_digits(price: float, usual: float) -> bool:
    """A price that is cut before its decimal mark is a tenth of itself at most."""
    return abs(price) < usual / 4


def _read_times(
    file: ParsedFile, cells: Cells, settings: BarSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The stamps as written, and which are not a live quote's among dates."""
    column = join_stamps([cells[part] for part in ("date", "time") if part in cells])
    stamps = read_stamps(column, file.source, settings.date_order)
    # MetaTrader's own API labels the broker's clock as UTC.
    if stamps.utc is stamps.wall and split_clock(settings.timezone or "UTC")[1]:
        stamps = stamps if file.is_own_table else replace(stamps, utc=None)
    file.has_offsets = stamps.utc is not None
    midnights = stamps.at_midnight
    dated = midnights.all() or (
        midnights.mean() > 0.7 and midnights[1:-1].all() and len(np.unique(stamps.wall)) > 3
    )
    if dated:
        file.rows["day"] = stamps.wall
    if dated and not file.has_offsets and settings.timezone is None:
        file.rows["stamp"] = np.full_like(stamps.wall, "NaT")
    else:
        file.rows["stamp"] = stamps.in_utc(settings.timezone, file.source)
    if "known_at" in cells:
        known = read_stamps(cells["known_at"], file.source, settings.date_order)
        file.rows["known_at"] = known.in_utc(settings.timezone, file.source)
    return stamps.wall, midnights | (not dated)


def _read_values(file: ParsedFile, cells: Cells, decimal: str | None) -> None:
    def numbers(part: str, parse: Callable[..., np.ndarray] = parse_volumes) -> np.ndarray:
        where = f"{file.source}: {file.columns[part]!r}"
        values = parse(cells[part], where, decimal)
        if (infinite := np.isinf(values)).any():
            row = infinite.argmax() + 1
            raise WfcvError(f"{where} is infinite in data row {row}. Correct or remove the row.")
        return values

    prices = {part: numbers(part, parse_prices) for part in (*PRICES, "raw_close") if part in cells}
    if (file.is_databento or "instrument_id" in cells) and _is_fixed_point(prices["close"]):
        for part, values in prices.items():
            prices[part] = np.where(values > _UNDEFINED_PRICE, np.nan, values / _FIXED_POINT)
    if len(prices) > 1 and (untraded := np.all([p == 0 for p in prices.values()], axis=0)).any():
        prices = {part: np.where(untraded, np.nan, values) for part, values in prices.items()}
    if "settlement" in cells and (lacking := ~(np.abs(prices["close"]) > 0)).any():
        settled = numbers("settlement", parse_prices)
        prices["close"] = np.where(lacking & (np.abs(settled) > 0), settled, prices["close"])
    volume = numbers("volume") if "volume" in cells else np.full(len(prices["close"]), np.nan)
    if "volume" not in cells and {"up", "down"} <= cells.keys():
        volume = numbers("up") + numbers("down")
    if "tick_volume" in cells:  # MetaTrader leaves the real volume at 0 where it has none
        volume = np.where(volume > 0, volume, numbers("tick_volume"))
    if (unknown := volume < 0).any():
        volume = np.where(unknown, np.nan, volume)
    file.rows |= dict.fromkeys(PRICES, prices["close"]) | prices | {"volume": volume}


def _is_fixed_point(close: np.ndarray) -> bool:
    """No future is quoted in whole millions, nor only in whole thousands. Spreads may be small."""
    known = np.abs(close[close < _UNDEFINED_PRICE])
    largest = known.max(initial=0)
    return bool(largest >= 1e5 and not (known % (1 if largest >= 1e6 else 1000)).any())


def _refuse_missing_close(file: ParsedFile, unpriced: np.ndarray, wall: np.ndarray) -> None:
    """Rows with no price at all are a vendor's padding. One that lacks only its close is broken."""
    if unpriced.any():
        broken = unpriced & np.any([~np.isnan(file.rows[part]) for part in PRICES], axis=0)
        if broken.any():
            raise WfcvError(
                f"{file.source}: the bar of {pd.Timestamp(wall[broken.argmax()])} in data row "
                f"{broken.argmax() + 1} has no close. Correct or remove the row."
            )
