"""A chart as a Vega-Lite specification, which the page draws to fit its screen or its paper.

Text reaches a specification only as a value, never as a field's name or in an
expression, so no name can be taken for code. Titles and legends are the page's own HTML.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from wfcv_assets.evaluation.wording import significant

# Told apart with any common colour blindness, on a light ground or a dark one.
BLUE, ORANGE, GREEN, GREY, PALE_BLUE = "#3580d2", "#d9730d", "#159a79", "#8b95a3", "#9dbfe4"
PALETTE = (BLUE, ORANGE, GREEN, "#c268aa", "#56b4e9", "#a58424")

Spec = dict[str, Any]
Shape = Literal["line", "dashes", "dots", "bars", "band", "spans", "level"]

_MOST_POINTS_MARKED = 40
_DASHES = [5, 4]
_DATES = {"type": "temporal", "scale": {"type": "utc"}}
_MARKS: dict[Shape, Spec] = {
    "line": {"type": "line", "strokeWidth": 1.8},
    "dashes": {"type": "line", "strokeWidth": 1.3, "strokeDash": _DASHES},
    "dots": {"type": "circle", "opacity": 1},
    "bars": {"type": "bar"},
    "band": {"type": "area", "opacity": 0.45},
    "spans": {"type": "bar"},
    "level": {"type": "rule", "strokeDash": _DASHES},
}
_CONFIG = {
    "font": "system-ui, sans-serif",
    "view": {"stroke": None},
    "axis": {
        **{"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "domain": False},
        **{"labelAngle": 0, "labelOverlap": True, "labelSeparation": 8, "tickCount": 5},
    },
    "axisTemporal": {
        "format": {"year": "%Y", "quarter": "%b %Y", "month": "%b %Y", "week": "%b %d"}
    },
}


class Places(NamedTuple):
    """Where a chart's rows lie, and their `names`. Each is hovered from `start` to `end`."""

    names: list[str]
    scale: Spec
    at: np.ndarray | None = None
    start: np.ndarray | None = None
    end: np.ndarray | None = None

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        listed = list(names)
        return cls(listed, {"type": "nominal", "scale": {"domain": listed}})

    @classmethod
    def of_periods(cls, names: Iterable[str], start: Any, end: Any) -> Self:
        start, end = milliseconds(start), milliseconds(end)
        return cls(list(names), _DATES, (start + end) / 2, start, end)

    @classmethod
    def of_numbers(cls, names: Iterable[str], values: Any) -> Self:
        at = np.asarray(values, float)
        edges = np.concatenate([at[:1], (at[1:] + at[:-1]) / 2, at[-1:]])
        scale = {"type": "quantitative", "scale": {"zero": False, "nice": False, "padding": 8}}
        return cls(list(names), scale, at, edges[:-1], edges[1:])

    @classmethod
    def of_days(cls, days: pd.DatetimeIndex) -> Self:
        return cls.of_numbers(days.strftime("%Y-%m-%d"), milliseconds(days))._replace(scale=_DATES)


class Series(NamedTuple):
    """`values` has one row, or a lower and an upper one. A level's is a single number."""

    shape: Shape
    colour: str
    label: str
    values: np.ndarray


@dataclass
class Chart:
    """Series over `places`, which run down the page if it is `sideways`."""

    title: str
    places: Places
    unit: str = ""
    axis_title: str | None = None
    sideways: bool = False
    axis: Spec = field(default_factory=dict)  # further options for that of the places
    height: int = 220
    series: list[Series] = field(default_factory=list)
    remarks: list[Iterable[str]] = field(default_factory=list)  # further lines to show on hover

    def add(self, shape: Shape, colour: str, label: str, *values: Any) -> Self:
        """Spans run between two times, in `milliseconds`. What has no value is left out."""
        rows = np.array(values, float).reshape(len(values), -1)
        if np.isfinite(rows).any():
            self.series.append(Series(shape, colour, label, rows))
        return self

    def __bool__(self) -> bool:
        return any(one.shape != "level" for one in self.series)

    @property
    def legend(self) -> list[Series]:
        labelled = [one for one in self.series if one.label]
        return labelled if len(labelled) > 1 else []

    @property
    def spec(self) -> Spec:
        at = self.places
        columns = {"at": at.at, "start": at.start, "end": at.end}
        columns |= {
            f"value_{position}_{bound}": row
            for position, one in enumerate(self.series)
            for bound, row in enumerate(one.values)
            if one.shape != "level"
        }
        data = {name: map(_plain, row.tolist()) for name, row in columns.items() if row is not None}
        texts = {"name": at.names, "tip": self._tips()}
        rows = zip(*texts.values(), *data.values(), strict=True)
        hover = {
            "name": "hover",
            "mark": {"type": "rect", "fill": "transparent"},
            "encoding": self._place("start", "end") | {"tooltip": {"field": "tip"}},
        }
        return {
            "description": self.title,
            "height": self.height,
            "autosize": {"type": "fit-x", "contains": "padding"},
            "background": None,
            "config": _CONFIG,
            "data": {"values": [dict(zip([*texts, *data], row, strict=True)) for row in rows]},
            "layer": [*(self._layer(*numbered) for numbered in enumerate(self.series)), hover],
        }

    def _layer(self, position: int, series: Series) -> Spec:
        shape, across = series.shape, "x" if self.sideways else "y"
        mark = _MARKS[shape] | {"color": series.colour, "aria": False}
        value = _DATES if shape == "spans" else {"type": "quantitative", "scale": {"zero": False}}
        first, second = ({"field": f"value_{position}_{bound}"} for bound in range(2))
        encoding: Spec = {across: first | value | {"title": None, "stack": None}}
        if shape == "level":
            alone = {"values": [{first["field"]: series.values.item()}]}
            return {"data": alone, "mark": mark, "encoding": encoding}
        if shape in ("bars", "band", "spans"):
            encoding[f"{across}2"] = {"datum": 0} if shape == "bars" else second
        few = len(self.places.names) <= _MOST_POINTS_MARKED
        if shape == "line" and few:
            mark["point"] = {"color": series.colour, "size": 25, "aria": False}
        elif shape == "dots":
            mark["size"] = 55 if few else 14
        place = self._place("start", "end") if shape == "bars" else self._place("at")
        return {"mark": mark, "encoding": encoding | place}

    def _place(self, *fields: str) -> Spec:
        along, named = "y" if self.sideways else "x", self.places.at is None
        channels = zip((along, f"{along}2"), ["name"] if named else fields, strict=False)
        place = {channel: {"field": name} for channel, name in channels}
        axis = {"title": self.axis_title, "grid": False, "ticks": not named, "labelPadding": 7}
        axis |= self.axis
        return place | {along: place[along] | self.places.scale | {"axis": axis}}

    def _tips(self) -> list[str]:
        lines = [
            [self._line(one, values) for values in one.values.T.tolist()]
            for one in self.series
            if one.label and one.shape != "level"
        ]
        rows = zip(self.places.names, *lines, *self.remarks, strict=True)
        return ["\n".join(filter(None, row)) for row in rows]

    def _line(self, series: Series, values: list[float]) -> str:
        if not all(map(isfinite, values)):
            return ""
        if series.shape == "spans":
            days = (str(np.datetime64(int(value), "ms").astype("M8[D]")) for value in values)
            return f"{series.label}: {' to '.join(days)}"
        unit = self.unit if self.unit in ("", "%") else f" {self.unit}"
        return f"{series.label}: {' to '.join(map(significant, values))}{unit}"


def milliseconds(times: Any) -> np.ndarray:
    """Since 1970, as Vega counts time."""
    instants = pd.DatetimeIndex(times).to_numpy("M8[us]")
    return (instants - np.datetime64(0, "D")) / np.timedelta64(1, "ms")


def _plain(value: float) -> float | None:
    """For JSON, which has no NaN, and with no more digits than a screen can show."""
    return float(f"{value:.7g}") if isfinite(value) else None
