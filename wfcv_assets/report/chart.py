"""A small chart that writes itself as SVG, in far less time than a plotting library loads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from markupsafe import Markup

from wfcv_assets.report.axes import Axis, date_axis, number_axis

# Told apart with any common colour blindness.
BLUE, ORANGE, GREEN, GREY = "#1f66b3", "#d9730d", "#12876a", "#8b95a3"
PALETTE = (BLUE, ORANGE, GREEN, "#b4569b", "#56b4e9", "#8a6d1d", "#303846", GREY)

_INK, _FAINT_INK, _GRID = "#1c2430", "#5b6675", "#e7eaee"
_LEFT, _RIGHT, _LINE_HEIGHT, _LETTER_WIDTH = 58, 28, 18, 6.4
_MOST_DOTS = 60

Scale = Callable[[Any], np.ndarray]


@dataclass
class _Series:
    kind: Literal["line", "dots", "bars", "spans", "level"]
    x: np.ndarray
    y: np.ndarray
    colour: str
    label: str
    dashed: bool = False


@dataclass
class Chart:
    """Add series, then call `svg`. With `dates`, x counts days since 1970."""

    title: str
    x_label: str = ""
    y_suffix: str = ""
    x_suffix: str = ""
    dates: bool = False
    width: int = 540
    height: int = 270
    series: list[_Series] = field(default_factory=list)

    def line(self, x: Any, y: Any, colour: str, label: str = "", *, dashed: bool = False) -> None:
        self.series.append(_Series("line", _floats(x), _floats(y), colour, label, dashed))

    def dots(self, x: Any, y: Any, colour: str, label: str = "") -> None:
        """Rings that mark points."""
        self.series.append(_Series("dots", _floats(x), _floats(y), colour, label))

    def bars(self, left: Any, right: Any, y: Any, colour: str, label: str = "") -> None:
        self.series.append(_Series("bars", _floats([left, right]), _floats(y), colour, label))

    def spans(self, left: Any, right: Any, y: Any, colour: str, label: str = "") -> None:
        """Level strips, one at each whole number of `y`."""
        self.series.append(_Series("spans", _floats([left, right]), _floats(y), colour, label))

    def level(self, y: float, label: str = "", colour: str = GREY) -> None:
        """A dashed line of reference across the chart."""
        self.series.append(_Series("level", _floats([]), _floats([y]), colour, label, True))

    def svg(self) -> Markup:
        """A standalone image on its own white ground, so that it reads on a dark page too."""
        legend, top = self._legend()
        parts = [
            _tag("rect", width=self.width, height=self.height, rx=8, fill="#fff"),
            _tag("text", self.title, x=14, y=23, fill=_INK, font_size=14, font_weight=600),
        ]
        if any(s.kind != "level" and np.isfinite(s.y).any() for s in self.series):
            parts += [*legend, *self._plot(top, self.height - (44 if self.x_label else 28))]
        else:
            parts.append(_label("Nothing to show yet", self.width / 2, self.height / 2))
        return _tag(
            "svg",
            Markup().join(parts),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {self.width} {self.height}",
            width=self.width,
            height=self.height,
            role="img",
            aria_label=self.title,
            font_family="system-ui, sans-serif",
            font_size=12,
            fill=_FAINT_INK,
        )

    def _legend(self) -> tuple[list[Markup], int]:
        """The legend, wrapped to the chart's width, and where the plot may begin below it."""
        parts, x, y = [], 14.0, 43
        for series in filter(lambda series: series.label, self.series):
            needed = 32 + _LETTER_WIDTH * len(series.label)
            if x > 14 and x + needed > self.width:
                x, y = 14, y + _LINE_HEIGHT
            tall = 2 if series.dashed else 10
            swatch = _tag(
                "rect", x=x, y=y - 4 - tall / 2, width=10, height=tall, fill=series.colour
            )
            parts += [swatch, _label(series.label, x + 15, y, "start")]
            x += needed
        return parts, y + 16 if parts else y

    def _plot(self, top: int, bottom: int) -> list[Markup]:
        right, ticks = self.width - _RIGHT, self.width // 90
        xs = np.concatenate([series.x.ravel() for series in self.series])
        ys = np.concatenate([_extent(series) for series in self.series])
        across = date_axis(xs, ticks) if self.dates else number_axis(xs, ticks, self.x_suffix)
        in_rows = any(series.kind == "spans" for series in self.series)
        up = number_axis(ys, 5, self.y_suffix, whole=in_rows)
        to_x = _scale(across, _LEFT, right)
        to_y = _scale(up, top, bottom) if in_rows else _scale(up, bottom, top)
        parts = [_label(self.x_label, (_LEFT + right) / 2, self.height - 8)]
        for value, text in up.ticks:
            y = float(to_y(value))
            parts.append(_tag("path", d=f"M{_LEFT} {y}H{right}", stroke=_GRID))
            parts.append(_label(text, _LEFT - 7, y + 4, "end"))
        for value, text in across.ticks:
            x = float(to_x(value))
            parts.append(_tag("path", d=f"M{x} {bottom}v4", stroke=GREY))
            parts.append(_label(text, x, bottom + 18))
        return parts + [_draw(series, to_x, to_y, right) for series in self.series]


def _draw(series: _Series, to_x: Scale, to_y: Scale, right: int) -> Markup:
    known = np.isfinite(series.y)
    y, pen = to_y(series.y[known]), {"fill": "none", "stroke": series.colour}
    if series.dashed:
        pen["stroke_dasharray"] = "5 4"
    if series.kind == "level":
        return _tag("path", d=_steps(f"M{_LEFT} {{}}H{right}", y), **pen)
    x = to_x(series.x[..., known])
    if series.kind == "dots":
        rings = _steps("M{} {}m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0", x, y)
        return _tag("path", d=rings, stroke_width=2, **pen)
    if series.kind == "line":
        # A gap in the values lifts the pen.
        moves = np.where(np.append(False, known[:-1])[known], "L", "M")
        drawn = _tag("path", d=_steps("{}{} {}", moves, x, y), stroke_width=1.7, **pen)
        if len(y) <= _MOST_DOTS and not series.dashed:
            dots = _steps("M{} {}h0", x, y)
            drawn += _tag("path", d=dots, stroke_width=5, stroke_linecap="round", **pen)
        return drawn
    if series.kind == "spans":
        y, base = to_y(series.y[known] - 0.4), to_y(series.y[known] + 0.4)
    else:
        base = to_y(np.zeros(len(y)))
    boxes = _steps("M{} {}H{}V{}H{}Z", x[0], base, x[1], y, x[0])
    return _tag("path", d=boxes, fill=series.colour)


def _extent(series: _Series) -> np.ndarray:
    if series.kind == "spans":
        return np.concatenate([series.y - 0.5, series.y + 0.5])
    return np.append(series.y, 0) if series.kind == "bars" else series.y


def _scale(axis: Axis, start: float, stop: float) -> Scale:
    stretch = (stop - start) / (axis.high - axis.low)
    return lambda values: np.round(start + (_floats(values) - axis.low) * stretch, 1)


def _steps(pattern: str, *columns: Iterable[Any]) -> str:
    return "".join(map(pattern.format, *columns))


def _floats(values: Any) -> np.ndarray:
    return np.asarray(values, dtype=float)


def _label(text: str, x: float, y: float, anchor: str = "middle") -> Markup:
    return _tag("text", text, x=round(x, 1), y=round(y, 1), text_anchor=anchor)


def _tag(name: str, content: str = "", **attributes: object) -> Markup:
    """An element. Its content and attributes are escaped, unless they are `Markup` already."""
    pairs = (Markup(' {}="{}"').format(k.replace("_", "-"), v) for k, v in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(pairs), content)
