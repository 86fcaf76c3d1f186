"""What happened after each bar. Nothing downstream knows the horizon: only `label_end`."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from wfcv_assets.errors import WfcvError
from wfcv_assets.functions.given import run_given
from wfcv_assets.functions.named import Function, function_or, names_code
from wfcv_assets.market.expected_size import expected_size, warm_up_rows
from wfcv_assets.market.horizon import Horizon, default_max_gap, last_row_before_hole
from wfcv_assets.market.opens import filled_in
from wfcv_assets.market.prices import ReturnUnit, as_bars, move, trailing_volatility
from wfcv_assets.market.rolling import ratio
from wfcv_assets.market.sessions import CME_GLOBEX, Session, parse_clock
from wfcv_assets.targets.barriers import first_touch
from wfcv_assets.targets.own_labels import checked_labels, usual_horizon
from wfcv_assets.validation import Duration, Settings, compared_as, parse_duration, readable_by

BuiltinOutcome = Literal["return", "scaled", "barrier"]
Outcome = Annotated[BuiltinOutcome | Function, function_or(*get_args(BuiltinOutcome))]

_AS_LABELLED = "auto"
_DAY = pd.Timedelta(days=1)
# A missing open is stored as the close. So many such bars in a row show that there are no opens.
_BARS_WITHOUT_OPENS = 10


def _read_hours(text: str) -> tuple[timedelta, timedelta]:
    times = [parse_clock(part) for part in text.split("-")] if text.count("-") == 1 else []
    if len(set(times)) != 2:
        raise WfcvError(f'{text!r} is not a part of the day. Write it like "08:30-15:00".')
    return times[0], times[1]


def _read_horizon(text: str) -> object:
    return text if text == _AS_LABELLED else Horizon.read(text)


class ReturnSettings(Settings):
    """The keys of an experiment that decide its `returns`."""

    decides = "returns"

    horizon: Annotated[str, readable_by(_read_horizon), compared_as(_read_horizon)] = "15min"
    max_gap: Duration | None = None
    outcome: Outcome = "return"
    barrier: float = Field(2.0, gt=0)
    volatility_bars: int = Field(30, ge=2, le=100_000, strict=True)
    entry_delay: int = Field(0, ge=0, le=100_000, strict=True)
    hours: Annotated[str, readable_by(_read_hours), compared_as(_read_hours)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_length_of_own_labels(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        outcome = values.get("outcome")
        if isinstance(outcome, dict | Function) or names_code(str(outcome)):
            return {"horizon": _AS_LABELLED} | values
        if values.get("horizon") == _AS_LABELLED:
            raise WfcvError('horizon = "auto" needs an `outcome` function to take it from.')
        return values

    def beside(self, labels: pd.DataFrame) -> Self:
        """The settings of the forward returns that go with the user's own labels."""
        horizon = usual_horizon(labels) if self.horizon == _AS_LABELLED else self.horizon
        return self.model_copy(update={"outcome": "return", "horizon": horizon})

    @property
    def columns(self) -> list[str]:
        """What users see of the returns. With no `outcome`, their own `forward_return` counts."""
        if isinstance(self.outcome, Function):
            return ["forward_return", "label_end", "outcome", "horizon_end"]
        extra = {"return": [], "scaled": ["outcome"], "barrier": ["outcome", "barrier"]}
        return ["forward_return", "label_end", *extra[self.outcome]]

    def warm_up_rows(self, bar_size: pd.Timedelta) -> int:
        """How many earlier bars a row of the returns can read."""
        if self.outcome == "return":
            return max(self.volatility_bars, _BARS_WITHOUT_OPENS)
        return warm_up_rows(bar_size, self.volatility_bars)


def forward_returns(
    bars: pd.DataFrame | pd.Series,
    horizon: str | None = None,
    *,
    outcome: BuiltinOutcome | Callable[..., pd.DataFrame] = "return",
    inputs: Mapping[str, pd.DataFrame] | None = None,
    barrier: float = 2.0,
    volatility_bars: int = 30,
    entry_delay: int = 0,
    max_gap: str | None = None,
    hours: str | None = None,
    session: Session = CME_GLOBEX,
    returns: ReturnUnit = "percent",
) -> pd.DataFrame:
    """Each bar's `forward_return` and `label_end`; and `outcome`, if that is labelled instead.

    `bars` is a bars table or a series of closes. `session` and `returns` are the dataset keys,
    and the rest the experiment keys, of those names. An `outcome` that is a function is checked
    on cut history, and is passed the bars of other markets in `inputs` by name.

    >>> times = pd.date_range("2024-01-08 15:00Z", periods=3, freq="1min")
    >>> closes = pd.Series([100.0, 101.0, 125.0], times)
    >>> forward_returns(closes, "2 bars")["forward_return"].tolist()
    [0.25, nan, nan]
    """
    given, prices = dict(locals()), as_bars(bars, returns)
    if callable(outcome):
        labels = run_given(outcome, checked_labels, bars, inputs, session)
        stated = horizon not in (None, _AS_LABELLED)
        given |= {"outcome": None, "horizon": horizon if stated else usual_horizon(labels)}
        table = compute_returns(*prices, ReturnSettings.among(given), session, returns)
        return with_own_columns(table, delayed(labels, entry_delay))
    if isinstance((settings := ReturnSettings.among(given)).outcome, Function):
        raise WfcvError("outcome: only a project runs files. Import the function, and pass that.")
    table = compute_returns(*prices, settings, session, returns)
    return table if "outcome" in settings.columns else table.drop(columns="outcome")


def compute_returns(
    bars: pd.DataFrame,
    bar_size: pd.Timedelta,
    settings: ReturnSettings,
    session: Session,
    unit: ReturnUnit,
    last: int | None = None,
) -> pd.DataFrame:
    """`forward_returns` of some bars, or of their `last`, with `outcome` whatever is labelled."""
    horizon, recent = Horizon.resolve(settings.horizon, bar_size), settings.volatility_bars
    # Only the expected size reads weeks of earlier bars.
    last, close = last or len(bars), bars["close"]
    bars = bars.iloc[-last - max(recent, _BARS_WITHOUT_OPENS) :]
    scale = np.ones(len(bars))
    if settings.outcome != "return":
        scale = expected_size(close, bar_size, horizon, recent, session, unit, last=len(bars))
    prompt = _outcomes(bars, bar_size, horizon, settings, session, unit, scale)
    table = delayed(prompt, settings.entry_delay).assign(
        volatility=trailing_volatility(bars["close"].to_numpy(), recent, unit),
        known_at=pd.DatetimeIndex(bars["known_at"]),
        tradable=is_tradable(bars, bar_size, settings, session, unit),
    )
    table = table.iloc[-last:]
    return table[within_hours(table.index, settings.hours, session)] if settings.hours else table


def is_tradable(
    bars: pd.DataFrame,
    bar_size: pd.Timedelta,
    settings: ReturnSettings,
    session: Session,
    unit: ReturnUnit,
) -> np.ndarray:
    """Whether the market's hours let a trade after each bar begin and end."""
    horizon = Horizon.resolve(settings.horizon, bar_size)
    known_at = pd.DatetimeIndex(bars["known_at"])
    delay = settings.entry_delay * bar_size if horizon.clock else timedelta(0)
    in_session = (
        session.locate(known_at).is_open
        & session.locate(known_at + delay).is_open
        & horizon.ends_in_session(bars.index + delay, session)
    )
    return in_session | has_daily_opens(bars, bar_size, unit)


def with_own_columns(table: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """The returns of the bars that the user's labels, events or weights have rows for."""
    if "label_end" in own:
        table = table.drop(columns="outcome").rename(columns={"label_end": "horizon_end"})
    return table.join(own, how="inner")


def _outcomes(
    bars: pd.DataFrame,
    bar_size: pd.Timedelta,
    horizon: Horizon,
    settings: ReturnSettings,
    session: Session,
    unit: ReturnUnit,
    scale: np.ndarray,
) -> pd.DataFrame:
    """The outcome of entering as soon as each bar is known."""
    times, close = bars.index, bars["close"].to_numpy()
    max_gap = parse_duration(settings.max_gap) if settings.max_gap else default_max_gap(bar_size)
    end, known = horizon.reach(times, session, max_gap)
    entry, columns = _entry_prices(bars, bar_size, unit), {}
    if settings.outcome == "barrier":
        scale = scale * settings.barrier
        width = scale if unit == "points" else scale * entry
        touch = first_touch(close, entry - width, entry + width, end)
        # Before a closure only the touches would have a label, which would teach the clock.
        known = ((touch >= 0) | known) & (scale > 0) & horizon.ends_in_session(times, session)
        end = np.where(touch >= 0, touch, end)
    # A missing open gives way to its bar's close, so a trade that ends there was never held.
    at_open = has_daily_opens(bars, bar_size, unit)
    unopened = _lacks_open(bars, unit).to_numpy() & at_open
    known = known & ~((end == np.arange(len(bars)) + 1) & unopened[end])
    if at_open.any():  # a day that was filled in opens at a price from before the signal
        known &= ~(at_open & np.append(filled_in(bars)[1:], False))
    if settings.outcome == "barrier":
        columns["barrier"] = np.where(known, np.sign(close[end] - entry) * (touch >= 0), np.nan)
    change = np.where(known, move(entry, close[end], unit), np.nan)
    outcome = ratio(change, scale)
    if "barrier" in columns:
        inside = np.nextafter(1.0, 0)
        outcome = np.where(touch >= 0, columns["barrier"], outcome.clip(-inside, inside))
    base = {"forward_return": change, "label_end": times[end].where(known), "outcome": outcome}
    return pd.DataFrame(base | columns, index=times)


def _entry_prices(bars: pd.DataFrame, bar_size: pd.Timedelta, unit: ReturnUnit) -> np.ndarray:
    """Each bar's close, or on daily bars the next open.

    A daily close is usually a settlement from hours before the session ends. The bar's own high
    and low would then tell of a return that began at its close.
    """
    opens = _opens(bars, unit).where(has_daily_opens(bars, bar_size, unit))
    return opens.shift(-1).fillna(bars["close"]).to_numpy()


def has_daily_opens(bars: pd.DataFrame, bar_size: pd.Timedelta, unit: ReturnUnit) -> np.ndarray:
    """Which bars are daily ones with opens, going by that bar and those just before it."""
    if bar_size < _DAY:
        return np.zeros(len(bars), dtype=bool)
    differs = _opens(bars, unit) != bars["close"]
    return differs.rolling(_BARS_WITHOUT_OPENS, min_periods=1).max().to_numpy(bool)


def _opens(bars: pd.DataFrame, unit: ReturnUnit) -> pd.Series:
    """A notebook's opens, with the missing ones filled as the reader fills them."""
    return bars["open"].astype(float).mask(_lacks_open(bars, unit), bars["close"])


def _lacks_open(bars: pd.DataFrame, unit: ReturnUnit) -> pd.Series:
    opens = bars["open"].astype(float)
    return opens.isna() if unit == "points" else ~(opens > 0)


def delayed(outcomes: pd.DataFrame, bars: int) -> pd.DataFrame:
    """The outcomes of entering `bars` bars later."""
    reachable = np.arange(len(outcomes)) + bars <= last_row_before_hole(outcomes.index)
    return outcomes.shift(-bars)[reachable].reindex(outcomes.index)


def within_hours(times: pd.DatetimeIndex, hours: str, session: Session) -> np.ndarray:
    start, end = _read_hours(hours)
    wall = session.wall_clock(times)
    clock = wall - wall.normalize()
    return (clock >= start) & (clock < end) if start < end else (clock >= start) | (clock < end)
