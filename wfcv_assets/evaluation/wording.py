"""Numbers as the verdict and the page spell them. An unknown one is "n/a"."""

import json
from collections.abc import Mapping
from math import floor, isfinite, log10

from wfcv_assets.market.prices import ReturnUnit

RETURN_UNITS = {"percent": (1e4, "bp"), "points": (1.0, "points")}
UNKNOWN = "n/a"


def number(value: float, decimals: int = 0) -> str:
    return f"{value:z,.{decimals}f}" if isfinite(value) else UNKNOWN


def percent(value: float, decimals: int = 1) -> str:
    return f"{value:z,.{decimals}%}" if isfinite(value) else UNKNOWN


def significant(value: float, digits: int = 3) -> str:
    """At least this many digits, with an exponent only for the very small."""
    if not isfinite(value) or value == 0:
        return number(value)
    decimals = max(digits - 1 - floor(log10(abs(value))), 0)
    return number(value, decimals) if decimals <= 7 else f"{value:.{digits - 1}e}"


def amount(value: float, unit: ReturnUnit, *, named: bool = True) -> str:
    """A signed return: "+1.2 bp"."""
    if not isfinite(value):
        return UNKNOWN
    scale, name = RETURN_UNITS[unit]
    return "+" * int(value > 0) + significant(value * scale, 2) + f" {name}" * named


def interval(metrics: Mapping[str, float], name: str, unit: ReturnUnit) -> str:
    """The bounds of a return among `metrics`: "-0.4 to +1.2 bp"."""
    low, high = metrics[f"{name}_low"], metrics[f"{name}_high"]
    if not isfinite(low):
        return UNKNOWN
    return f"{amount(low, unit, named=False)} to {amount(high, unit)}"


def counted(count: float, noun: str) -> str:
    """Such as "1 fold" and "1,200 signals"."""
    return f"{number(count)} {noun}{'' if round(count) == 1 else 's'}"


def settings_tried(count: float, effective: float) -> str:
    """
    >>> settings_tried(20, 2.64)
    '20 settings tried, which are worth 2.6 independent ones'
    """
    worth = number(effective, int(effective < 10))
    alike = f", which are worth {worth} independent ones" * (effective < 0.95 * count)
    return f"{counted(count, 'setting')} tried{alike}"


def setting(value: object) -> str:
    """A setting's value, much as it was typed. One that does not apply is empty."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, default=str)
