import pandas as pd
from click.testing import CliRunner

from wfcv_assets.cli.inspect import inspect
from wfcv_assets.market.sessions import Session
from wfcv_assets_tests.ingest.examples import NEW_YORK, bars, saved


def test_inspect_shows_the_reading_and_writes_the_bars(tmp_path):
    frame = bars(1, "30min", session=Session(timezone=NEW_YORK, open="09:30", close="16:00"))
    path = saved(
        frame.shift(freq="30min").rename(columns={"close": "Px"}), tmp_path / "a", NEW_YORK
    )
    options = f"--timezone {NEW_YORK} --stamp close --columns close=Px"
    options += f" --session timezone={NEW_YORK},open=09:30,close=16:00"
    out = tmp_path / "out.parquet"
    result = CliRunner().invoke(inspect, [str(path), *options.split(), "--out", str(out)])
    assert "close = Px" in result.output
    assert "2024-01-15 14:30 UTC to 2024-01-19 20:30 UTC" in result.output
    assert pd.read_parquet(out).set_index("ts")["close"].to_dict() == frame["close"].to_dict()


def test_inspect_never_overwrites_what_it_reads(tmp_path):
    path = str(saved(bars(), tmp_path / "a.csv"))
    result = CliRunner().invoke(inspect, [path, "--out", path])
    assert "one of the files being read" in str(result.exception)
