"""How well rolls are found in unadjusted series. Run it as `python -m benchmarks.rolls [SERIES]`.

Each series is two years of hourly bars that gap over every pause, with a vendor's rolls by the
exchange's calendar. Half of them also have a crash over one roll and news before three others.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BDay, WeekOfMonth

from benchmarks.harness.table import print_table
from wfcv_assets import CME_GLOBEX, WfcvError, load_bars, synthetic_bars

PRICES = ["open", "high", "low", "close"]
HOURLY_MOVE = 0.0025


class Product(NamedTuple):
    months: str
    gaps: tuple[float, float]  # the least and most, in an hour's moves
    either_way: bool = False


PRODUCTS = {
    "index": Product("HMUZ", (3, 6)),
    "currency": Product("HMUZ", (3, 6)),
    "bonds": Product("HMUZ", (2, 6)),
    "gold": Product("GJMQZ", (3, 6)),
    "silver": Product("HKNUZ", (2, 4)),
    "platinum": Product("FJNV", (2, 4)),
    "grains": Product("HKNUZ", (4, 16), either_way=True),
    "soybeans": Product("FHKNX", (3, 12), either_way=True),
    "meal": Product("FHKNZ", (3, 12), either_way=True),
    "crude": Product("FGHJKMNQUVXZ", (2, 8), either_way=True),
    "gas": Product("FGHJKMNQUVXZ", (4, 24), either_way=True),
}


def last_session(cycle: str, month: pd.Timestamp) -> pd.Timestamp:
    """The last day on which a series can follow this month's contract: expiry, or first notice."""
    return {
        "index": month + WeekOfMonth(week=2, weekday=4),
        "currency": month + WeekOfMonth(week=2, weekday=2) - BDay(2),
        "crude": BDay().rollback(month - pd.DateOffset(months=1, day=25)) - BDay(3),
        "gas": month - BDay(3),
    }.get(cycle, month - BDay(1))


def unadjusted(
    cycle: str, seed: int, *, at_open: bool, turmoil: bool, quiet: bool = False
) -> tuple[pd.DataFrame, np.ndarray]:
    """Bars, and the rows at which they roll. A `quiet` market moves a tenth as much."""
    rng, product = np.random.default_rng([seed, at_open, turmoil]), PRODUCTS[cycle]
    bars = synthetic_bars(106, "1h", start="2022-01-02", seed=seed)
    days = pd.DatetimeIndex(CME_GLOBEX.locate(bars.index).day)
    months = pd.date_range("2022-02-01", "2024-02-01", freq="MS")
    early = BDay(int(rng.integers(-1, 5)))  # -1 is the session after the last
    listed = [month for month in months if "FGHJKMNQUVXZ"[month.month - 1] in product.months]
    rolls = days.searchsorted([last_session(cycle, month) - early for month in listed])
    rolls = rolls[rolls < len(bars) - 23]
    rolls += 0 if at_open else int(rng.integers(1, 20))

    hours = np.diff(bars.index, prepend=bars.index[:1]) / pd.Timedelta(hours=1)
    usual = np.select([hours > 24, hours > 1], [1.0, 0.2], 0.02).astype(float)
    gaps = HOURLY_MOVE * usual * rng.standard_t(4, len(bars))
    moves = np.zeros(len(bars))
    if turmoil:
        crash, *news = rng.choice(rolls[1:-1], 4, replace=False)
        fortnight = slice(crash - 115, crash + 115)
        gaps[fortnight] *= 5
        gaps[fortnight] -= 0.03 * (hours[fortnight] > 24)
        moves[fortnight] = HOURLY_MOVE * rng.normal(-0.3, 4, 230)
        shocked = np.array(news) - rng.integers(1, 70, 3)
        shocks = HOURLY_MOVE * rng.choice([-1, 1], 3) * rng.uniform(4, 12, 3)
        at_once = rng.uniform(0, 0.5, 3)  # the share that comes before the bar's first trade
        gaps[shocked] += shocks * at_once
        moves[shocked] += shocks * (1 - at_once)
    if quiet:
        bars[PRICES], gaps = bars[PRICES] ** 0.1, gaps / 20
    signs = rng.choice([-1, 1], len(rolls) if product.either_way else 1)
    gaps[rolls] += HOURLY_MOVE * signs * rng.uniform(*product.gaps, len(rolls))

    level = np.exp(np.cumsum(gaps + moves))
    opening, close = bars["open"] * level / np.exp(moves), bars["close"] * level
    high, low = np.maximum(opening, close) * 1.0005, np.minimum(opening, close) * 0.9995
    return bars.assign(open=opening, high=high, low=low, close=close), rolls


def outcome(path: Path, rolls: np.ndarray, **settings: str) -> Counter[str]:
    try:
        bars = load_bars(path, **settings)
    except WfcvError:
        return Counter(stopped=1)
    factor = (bars["close"] / bars["raw_close"]).to_numpy()
    removed = np.flatnonzero(np.abs(np.diff(np.log(factor))) > 1e-9) + 1
    left, false = np.setdiff1d(rolls, removed), np.setdiff1d(removed, rolls)
    return Counter(rolls=len(rolls), left=len(left), false=len(false))


def main() -> None:
    series, rows = int(sys.argv[1]) if sys.argv[1:] else 40, []
    with TemporaryDirectory() as folder:
        path = Path(folder, "bars.parquet")
        for cycle in PRODUCTS:
            row, unnoticed = {"`roll_cycle`": cycle}, 0
            for market in ("Calm", "Turmoil"):
                found: Counter[str] = Counter()
                for seed in range(series):
                    at_open, turmoil = seed % 2 == 0, market == "Turmoil"
                    bars, rolls = unadjusted(cycle, seed, at_open=at_open, turmoil=turmoil)
                    bars.to_parquet(path)
                    found += outcome(path, rolls, adjustment="none", roll_cycle=cycle)
                    unnoticed += not outcome(path, rolls)["stopped"]
                row[f"{market}: stop"] = str(found["stopped"])
                row[f"{market}: left"] = f"{found['left']} of {found['rolls']}"
                row[f"{market}: false"] = str(found["false"])
            rows.append(row | {"Unnoticed with no settings": str(unnoticed)})
    notes = [f"{series} calm series of each cycle, and {series} in turmoil; half roll at opens."]
    print_table("rolls", rows, notes)


if __name__ == "__main__":
    main()
