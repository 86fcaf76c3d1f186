"""Daily markets that move together, and members that are as alike as one likes."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtri

from benchmarks.harness.markets import bars_of
from wfcv_assets import CME_GLOBEX
from wfcv_assets.evaluation.blocks import Estimate
from wfcv_assets.evaluation.joint import Leg
from wfcv_assets.evaluation.judgement import Judgement, Terms
from wfcv_assets.evaluation.series import SessionSeries

DAYS = 750
_SESSIONS = pd.bdate_range("2015-01-05", periods=DAYS)
_DATES = _SESSIONS.to_numpy("M8[D]")
_OPENS = CME_GLOBEX.opens(_SESSIONS).tz_convert("UTC")
_SIGNAL_RATE = 0.2


def _sharing(rng: np.random.Generator, count: int, likeness: float) -> np.ndarray:
    """Rows of normal draws, any two of which have this correlation."""
    shared, own = rng.standard_normal(DAYS), rng.standard_normal((count, DAYS))
    return np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * own


def alike(rng: np.random.Generator, count: int, likeness: float) -> np.ndarray:
    """A row of random longs for each member, from scores that have this correlation."""
    return _sharing(rng, count, likeness) < ndtri(_SIGNAL_RATE)


def panel(rng: np.random.Generator, count: int, likeness: float = 0) -> np.ndarray:
    """A row of daily returns for each market, with drift and clustered volatility of about 1."""
    mood = np.exp(lfilter([0.08], [1, -0.97], rng.standard_normal(DAYS)))
    return mood * _sharing(rng, count, likeness) + 0.03


def earning(signal: np.ndarray, returns: np.ndarray) -> Leg:
    """The slope of the latest sessions' returns on a signal, with no bars and no overlap."""
    days, surprise = len(signal), signal - signal.mean()
    gain = surprise * (returns - returns.mean()) / returns.std()
    series = SessionSeries(_DATES[-days:], np.arange(days) // 3, gain, surprise**2)
    error = np.linalg.norm(np.bincount(series.block, series.luck))
    return Leg(Estimate(gain.sum() / series.size.sum(), error, days / 5), signal.sum(), series)


def rules(rng: np.random.Generator) -> Iterator[Leg]:
    """Fifty ways to follow or fade a fall in one market, each put to the verdict's own test."""
    steps = np.column_stack([0.1 * rng.standard_normal(DAYS), panel(rng, 1)[0]])
    bars = bars_of(0.01 * steps, _OPENS)
    changes = [bars["close"].pct_change(past) for past in (1, 2, 5, 10, 20)]
    falls = [change < change.expanding(50).quantile(_SIGNAL_RATE) for change in changes]
    for days in (1, 2, 3, 5, 10):
        yield from judged([side * fell for side, fell in product((1, -1), falls)], bars, days)


def judged(signals: Sequence[pd.Series], bars: pd.DataFrame, days: int) -> list[Leg]:
    horizon = f"{days} bars"
    terms = Terms(horizon=horizon, trials=1, entry_delay=0, session=CME_GLOBEX, unit="percent")
    market = terms.market(bars)
    return [Leg.of(Judgement.on(market, signal, terms).earnings) for signal in signals]
