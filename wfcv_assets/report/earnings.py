"""The charts of what signals earned, which need no model."""

from math import ceil

import pandas as pd

from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.wording import RETURN_UNITS, amount, counted
from wfcv_assets.market.prices import ReturnUnit
from wfcv_assets.report.chart import BLUE, GREY, ORANGE, PALE_BLUE, Chart, Places

_MOST_DAYS = 400


def curves(totals: pd.DataFrame) -> pd.DataFrame:
    """Running totals on no more days than a screen has room for, the first and last among them."""
    step = ceil(len(totals) / _MOST_DAYS)
    return totals.iloc[[*range(0, len(totals) - 1, step), -1]]


def running_total(judgement: Judgement) -> Chart:
    scale, unit = RETURN_UNITS[judgement.terms.unit]
    totals = curves(judgement.curve * scale)
    chart = Chart("Running total of all signals, before costs", Places.of_days(totals.index), unit)
    if judgement.pooled["trades"]:
        chart.add("level", GREY, "", 0)
        chart.add("line", GREY, "As traded", totals["signal_return"])
        chart.add("line", BLUE, "Over the market's drift", totals["excess_return"])
    return chart


def decay(judgement: Judgement) -> Chart:
    scale, unit = RETURN_UNITS[judgement.terms.unit]
    table, pooled = judgement.earnings.decay, judgement.pooled
    waits, returns = table["delay"] + judgement.terms.entry_delay, table * scale
    places = Places.of_numbers((f"After {counted(wait, 'bar')}" for wait in waits), waits)
    title, drift = (
        "Return per signal, by the wait",
        pooled["signal_return"] - pooled["excess_return"],
    )
    return (
        Chart(title, places, unit, "Bars between the signal and the entry", height=200)
        .add("band", PALE_BLUE, "95% interval", *returns.filter(regex="_low|_high").T.to_numpy())
        .add("level", GREY, "", 0)
        .add("line", BLUE, "Mean", returns["delayed_return"])
        .add("level", ORANGE, "The market's drift", drift * scale)
    )


def totals(title: str, places: Places, gains: pd.DataFrame, unit: ReturnUnit) -> Chart:
    """Means would flatter a rule that buys dips: it signals least where the market soon rose."""
    scale, name = RETURN_UNITS[unit]
    each = [
        f"{counted(count, 'signal')}, {amount(gain, unit)} each" if count else "No signals"
        for count, gain in zip(gains["judged_signals"], gains["signal_return"], strict=True)
    ]
    total = gains["signal_return_total"] * scale
    return (
        Chart(title, places, name, remarks=[each])
        .add("bars", BLUE, "Gained", total.where(total > 0))
        .add("bars", ORANGE, "Lost", total.where(total < 0))
        .add(
            "dots",
            GREY,
            "Over the market's drift",
            gains["excess_return_total"].where(total != 0) * scale,
        )
    )


def totals_by_year(judgement: Judgement) -> Chart:
    years = judgement.gains.years
    return totals("Total by year", Places.of_names(years.index), years, judgement.terms.unit)
