"""The charts of what signals earned, which need no model."""

from wfcv_assets.evaluation.judgement import Judgement
from wfcv_assets.evaluation.wording import RETURN_UNITS
from wfcv_assets.report.axes import as_days
from wfcv_assets.report.chart import BLUE, GREY, ORANGE, Chart


def running_total(judgement: Judgement) -> Chart:
    scale, unit = RETURN_UNITS[judgement.terms.unit]
    chart = Chart(f"Running total over all signals, before costs ({unit})", dates=True)
    if judgement.pooled["trades"]:
        curve = judgement.curve * scale
        chart.level(0)
        chart.line(as_days(curve.index), curve["signal_return"], GREY, "As traded")
        chart.line(as_days(curve.index), curve["excess_return"], BLUE, "Over the market's drift")
    return chart


def decay(judgement: Judgement) -> Chart:
    scale, unit = RETURN_UNITS[judgement.terms.unit]
    chart = Chart(f"Return per signal as the entry is delayed ({unit})", "Bars of delay")
    table, pooled = judgement.earnings.decay, judgement.pooled
    delay, returns = table["delay"], table * scale
    chart.level(0)
    chart.line(delay, returns["delayed_return"], BLUE, "Mean")
    chart.line(delay, returns["delayed_return_low"], BLUE, "Its interval", dashed=True)
    chart.line(delay, returns["delayed_return_high"], BLUE, dashed=True)
    drift = pooled["signal_return"] - pooled["excess_return"]
    chart.level(drift * scale, "The market's drift", ORANGE)
    return chart
