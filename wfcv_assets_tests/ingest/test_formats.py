import gzip
import zipfile
from datetime import date
from types import SimpleNamespace

import databento_dbn as dbn
import pandas as pd
import pyarrow as pa
import pytest
import xlwt

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.growing import Contents
from wfcv_assets.ingest.tables.read import read_table
from wfcv_assets_tests.ingest.examples import (
    NEW_YORK,
    PRICES,
    assert_same_bars,
    bars,
    read,
    saved,
)

BARS = bars()
HOUR = pd.Timedelta(hours=1)
LOCAL = {"timezone": NEW_YORK}
OHLCV = "{o},{h},{l},{c},{v}"

# Header, row and settings. In a row, `t` is the open in New York, and `end` is the close.
LAYOUTS = {
    "databento": (
        "ts_event,rtype,publisher_id,instrument_id,open,high,low,close,volume,symbol",
        "{utc:%Y-%m-%dT%H:%M:%S}.000000000Z,34,1,7," + OHLCV + ",NQH4",
        {},
    ),
    "databento fixed point": (
        "ts_event,rtype,instrument_id,open,high,low,close,volume",
        "{utc.value},34,7,{nanos},{v}",
        {},
    ),
    "ninjatrader": (
        "",
        "{utc_end:%Y%m%d %H%M%S};{o};{h};{l};{c};{v}",
        {"timezone": "UTC", "stamp": "close"},
    ),
    "tradestation": (
        '"Date","Time","Open","High","Low","Close","Up","Down"',
        "{end:%m/%d/%Y,%H:%M},{o},{h},{l},{c},{up},1",
        {**LOCAL, "stamp": "close"},
    ),
    "firstrate": ("", "{t:%Y-%m-%d %H:%M:%S}," + OHLCV, LOCAL),
    "barchart": (
        "Time,Open,High,Low,Last,Change,%Chg,Volume",
        '"{t:%m/%d/%Y %H:%M}",{o},{h},{l},{c},-3.,+0.05%,{v}',
        LOCAL,
    ),
    "tradingview": ("time,open,high,low,close,Volume,MA", "{epoch}," + OHLCV + ",NaN", {}),
    "offsets": ("date,open,high,low,close,volume", "{t}," + OHLCV, {}),
    "ibkr": ("Date/Time,Open,High,Low,Close,Volume", "{t:%Y%m%d  %H:%M:%S}," + OHLCV, LOCAL),
    "ibkr with zone": ("date,o,h,l,c,v", "{t:%Y%m%d %H:%M:%S} US/Eastern," + OHLCV, {}),
    "mt5": (
        "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>",
        "{t:%Y.%m.%d\t%H:%M:%S}\t{o}\t{h}\t{l}\t{c}\t{v}\t0",
        LOCAL,
    ),
    "sierra": (
        "Date, Time, Open, High, Low, Last, Volume, NumberOfTrades",
        "{t.year}/{t.month}/{t.day}, {t:%H:%M:%S}, {o}, {h}, {l}, {c}, {v}, 5",
        LOCAL,
    ),
    "kibot": ("", "{t:%m/%d/%Y,%H:%M}," + OHLCV, LOCAL),
    "digits only": ("", "NQ,{t:%Y%m%d},{t.hour}00," + OHLCV, LOCAL),
    "twelve hours": ("Date,O,H,L,C,Vol.", '"{t:%b %d, %Y %I:%M %p}",' + OHLCV, LOCAL),
    "serial numbers": ("Time,Open,High,Low,Close,Volume", "{serial:.5f}," + OHLCV, LOCAL),
    "thousands": (
        "Report\n\nExported,2024-02-01\nTime,Open,High,Low,Close,Volume\n,USD,USD,USD,USD,lots",
        '{t:%d %b %Y %H:%M},"{o:,}","{h:,}","{l:,}","{c:,}","{v:,}"',
        LOCAL,
    ),
    "named by setting": (
        "When,A,B,C,Px,Qty",
        "{t}," + OHLCV,
        {"columns": {"open": "A", "high": 3, "low": "C", "close": "px", "volume": "Qty"}},
    ),
}


def as_text(header, row):
    lines = [header] if header else []
    for utc, *prices, volume in BARS.itertuples():
        local = utc.tz_convert(NEW_YORK)
        fields = dict(zip("ohlc", prices, strict=True))
        fields |= {"v": volume, "up": volume - 1, "epoch": int(utc.timestamp())}
        fields |= {"utc": utc, "utc_end": utc + HOUR, "t": local, "end": local + HOUR}
        fields["nanos"] = ",".join(str(round(price * 100) * 10**7) for price in prices)
        fields["serial"] = (local.tz_localize(None) - pd.Timestamp("1899-12-30")) / (24 * HOUR)
        lines.append(row.format(**fields))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("vendor", LAYOUTS)
def test_layouts_read_to_the_same_bars(tmp_path, vendor):
    header, row, settings = LAYOUTS[vendor]
    (tmp_path / "bars.txt").write_text(as_text(header, row))
    reading = read(tmp_path, **settings)
    assert_same_bars(reading, BARS)
    assert (reading.bars["known_at"] == BARS.index + HOUR).all()
    assert reading.summary.warnings() == []


def test_european_spreadsheet_newest_first_with_a_footer(tmp_path):
    path = saved(
        BARS[::-1], tmp_path / "a.csv", NEW_YORK, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
    )
    text = f"\ufeffsep=;\n{path.read_text()};;;;;\nTotal;;;;;99\nDownloaded from somewhere\n"
    path.write_text(text, newline="\r\n")
    reading = read(path, **LOCAL)
    assert_same_bars(reading, BARS)
    assert reading.summary.facts()["Skipped lines"].startswith("2:")


def test_packed_files_and_archive_members(tmp_path):
    first, second, third, fourth = (BARS[at : at + 30].to_csv().encode() for at in (0, 30, 60, 90))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(first))
    (tmp_path / "b.csv.zst").write_bytes(pa.compress(second, "zstd", asbytes=True))
    with zipfile.ZipFile(tmp_path / "c.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("c.csv", third)
        archive.writestr("d/d.csv.gz", gzip.compress(fourth))
        archive.writestr("metadata.json", "{}")
    assert_same_bars(read(tmp_path), BARS)


def dbn_bars():
    return [
        dbn.OHLCVMsg(34, 1, 7, ts.value, *(round(p * 100) * 10**7 for p in prices), volume)
        for ts, *prices, volume in BARS.itertuples()
    ]


def test_dbn_takes_its_symbols_from_its_metadata(tmp_path):
    span = SimpleNamespace(start_date=date(2024, 1, 1), end_date=date(2024, 2, 1), symbol="7")
    metadata = dbn.Metadata(
        dataset="GLBX.MDP3",
        start=BARS.index[0].value,
        stype_in=dbn.SType.RAW_SYMBOL,
        stype_out=dbn.SType.INSTRUMENT_ID,
        schema=dbn.Schema.OHLCV_1H,
        mappings=[SimpleNamespace(raw_symbol="NQH4", intervals=[span])],
    )
    data = bytes(metadata.encode()) + b"".join(map(bytes, dbn_bars()))
    (tmp_path / "a.dbn").write_bytes(data)
    reading = read(tmp_path)
    assert_same_bars(reading, BARS)
    assert set(reading.bars["contract"]) == {"NQH4"}
    (tmp_path / "a.dbn").write_bytes(data[:-9])
    with pytest.raises(WfcvError, match="middle of a record"):
        read(tmp_path)


def test_only_a_time_and_a_close_are_needed(tmp_path):
    frame = BARS[["close"]].tz_convert(NEW_YORK).rename_axis(None)
    table = read(saved(frame, tmp_path / "a.parquet")).bars
    assert all(table[name].tolist() == BARS["close"].tolist() for name in [*PRICES, "raw_close"])
    assert table[["volume", "contract"]].isna().all().all()
    table.iloc[0, table.columns.get_loc("open")] = 1.0
    assert table["close"].iloc[0] == BARS["close"].iloc[0]


def test_negative_volume_is_unknown(tmp_path):
    assert read(saved(BARS.assign(volume=-1), tmp_path / "a.csv")).bars["volume"].isna().all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2024-01-16 25:00:00+00:00,1,1,1,1,1", "25:00:00.* row 50"),
        ("soon,1,1,1,1,1", "'soon' in data row 50"),
        ("2024-01-17 01:00:00+00:00,1,1,1,#REF!,1", "#REF!.* row 50"),
        ("2024-01-17 01:00:00+00:00,1,1,1,,1", "has no close"),
        ("2024-01-17 01:00:00+00:00,1,1,1,inf,1", "infinite"),
        ("2024-01-17 01:00:00,1,1,1,1,1", "has a UTC offset"),
        ("2024-01-17 01:0", "1 fields where the others have 6"),
    ],
)
def test_a_broken_row_is_named(tmp_path, line, message):
    lines = BARS.to_csv().splitlines()
    lines[50] = line
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(WfcvError, match=rf"a\.csv.*{message}"):
        read(tmp_path)


def test_a_broken_first_row_is_not_taken_for_a_heading(tmp_path):
    (tmp_path / "a.csv").write_text(BARS.to_csv().replace("2024-01-14 23:00:00+00:00", "####"))
    with pytest.raises(WfcvError, match="'####' in data row 1"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.parquet"])
def test_a_cut_download_is_an_error(tmp_path, name):
    path = saved(BARS, tmp_path / name)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(WfcvError, match="damaged or still being written"):
        read(path)


def test_utf16_is_asked_for(tmp_path):
    path = saved(BARS, tmp_path / "a.csv", encoding="utf-16")
    with pytest.raises(WfcvError, match='encoding = "utf-16"'):
        read(path)
    assert_same_bars(read(path, encoding="utf-16"), BARS)


def test_an_unclear_comma_is_asked_for(tmp_path):
    (tmp_path / "a.csv").write_text("time;close\n1705359600;1,234\n1705359660;1,235\n")
    with pytest.raises(WfcvError, match="decimal = "):
        read(tmp_path)
    assert read(tmp_path, decimal=",").bars["close"].tolist() == [1.234, 1.235]
    assert read(tmp_path, decimal=".").bars["close"].tolist() == [1234, 1235]


def test_an_unknown_close_column_is_asked_for(tmp_path):
    saved(BARS.rename(columns={"close": "Schluss"}), tmp_path / "a.csv")
    with pytest.raises(WfcvError, match=r"Schluss.*columns = \{ close"):
        read(tmp_path)


def test_any_table_keeps_its_names_and_its_empty_first_rows(tmp_path):
    frame = pd.DataFrame({"ret[5,m]": [None, None, 1.5], 'a"b': [None, 2.0, 3.0], "7": list("xyz")})
    table = read_table(Contents.read(saved(frame.set_axis(BARS.index[:3]), tmp_path / "a.csv")))
    assert table.cells.drop_columns("ts").to_pydict() == {
        "ret[5,m]": ["", "", "1.5"],
        'a"b': ["", "2.0", "3.0"],
        "7": list("xyz"),
    }


@pytest.mark.parametrize("packed", [False, True])
def test_feather(tmp_path, packed):
    BARS.to_feather(path := tmp_path / "a.feather")
    if packed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert_same_bars(read(path), BARS)


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["Hourly bars"]}).to_excel(book, sheet_name="About")
        BARS.tz_convert(NEW_YORK).tz_localize(None).to_excel(book, sheet_name="NQ", startrow=2)
        book.sheets["NQ"]["A1"] = "E-mini Nasdaq"
    assert_same_bars(read(tmp_path, **LOCAL), BARS)


def test_an_old_workbook_with_dates_and_times_apart(tmp_path):
    sheet = (book := xlwt.Workbook()).add_sheet("NQ")
    styles = [xlwt.easyxf(num_format_str=form) for form in ("m/d/yy", "h:mm", *["General"] * 5)]
    for at, name in enumerate(["Date", "Time", *BARS]):
        sheet.write(0, at, name)
    for row, (ts, *values) in enumerate(BARS.tz_convert(NEW_YORK).itertuples(), 1):
        for at, value in enumerate([ts.date(), ts.time(), *values]):
            sheet.write(row, at, value, styles[at])
    book.save(tmp_path / "a.xls")
    assert_same_bars(read(tmp_path, **LOCAL), BARS)


def test_dbn_recorded_live_takes_its_symbols_from_the_stream(tmp_path):
    start, raw = BARS.index[0].value, dbn.SType.RAW_SYMBOL
    metadata = dbn.Metadata("GLBX.MDP3", start, None, dbn.SType.INSTRUMENT_ID, None)
    records = [
        dbn.SystemMsg(start, "Heartbeat"),
        dbn.SymbolMappingMsg(1, 7, start, raw, "NQH4", raw, "NQH4", start, 2 * start),
        *dbn_bars(),
    ]
    data = bytes(metadata.encode()) + b"".join(map(bytes, records))
    (tmp_path / "a.dbn").write_bytes(data)
    reading = read(tmp_path)
    assert_same_bars(reading, BARS)
    assert set(reading.bars["contract"]) == {"NQH4"}
    (tmp_path / "a.dbn").write_bytes(data[:-9])
    assert_same_bars(read(tmp_path), BARS[:-1])
