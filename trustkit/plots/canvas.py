"""A figure of many coloured *units*: rows as dots, or sites with their Voronoi cells.

Python says where each unit lies, which group it is in, and each group's shade and tooltip.
`canvas.js` paints that in the page, again after each zoom, so a map needs no kernel.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bokeh import models
from bokeh.events import RangesUpdate, Tap
from bokeh.models import ColumnDataSource, CustomJS

from trustkit.plots.axes import Frame
from trustkit.plots.changes import ByRegion, Changes, change, empty_source
from trustkit.plots.marks import add_tooltips
from trustkit.plots.shading import SEQUENTIAL, Scale, palette_bytes
from trustkit.plots.style import INK, LABEL_SIZE, SMALL_SIZE, wrapped

FEW_CELLS = 100  # Up to here each cell's walls and site are drawn in full, as in canvas.js.

_PAINTER = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
_NONE = np.empty(0, np.uint8)
_UNITS: dict[str, Any] = {  # All that the painter is told.
    **dict.fromkeys(["x", "y", "group", "chosen"], _NONE),  # for each unit
    **{"shade": _NONE, "is_by_group": False, "palette": _NONE, "on_top": -1},  # its colour
    **{"hatched": _NONE, "selected": -1},  # which groups stand out
    **{"cells": _NONE, "reach": 0, "sites": False},  # unless the units are dots
}
# Labels and looked-up values are inserted as text nodes; no user's text enters a template.
_LOOK_UP = """
const entry = table.data[format][units.data.group[0][value] ?? value]
if (typeof entry === "string") return entry
if (format in words) return words[format][entry]
if (Number.isNaN(entry)) return "none"
if (Number.isInteger(entry)) return entry.toLocaleString("en")
return Math.abs(entry) < 1e-4 ? entry.toExponential(1) : `${+entry.toPrecision(3)}`
"""


class Canvas(Frame):
    """The tooltip has a line for each of `lines`. Those in `words` get codes, which index words."""

    def __init__(self, lines: Sequence[str], words: Mapping[str, Any] = {}, **size: Any) -> None:
        super().__init__(**size)
        plot = self.figure
        plot.grid.visible = False
        self.units = ColumnDataSource({name: [one] for name, one in _UNITS.items()}, name="units")
        pixel = {"image": [np.zeros((1, 1), np.uint32)], "unit": [-1]}
        image = ColumnDataSource(pixel | {name: [0] for name in ("x", "y", "dw", "dh")})
        picture = plot.image_rgba(source=image, name="canvas")
        painter = CustomJS(args={"plot": plot, "units": self.units, "image": image}, code=_PAINTER)
        self.units.js_on_change("data", painter)
        for side in ("inner_width", "inner_height"):
            plot.js_on_change(side, painter)
        for event in (RangesUpdate, Tap):
            plot.js_on_event(event, painter)
        self._add_color_bar()
        self._fields = {label: f"line{number}" for number, label in enumerate(lines)}
        self._table = empty_source(*self._fields.values())
        if lines:
            self._add_tooltip(picture, words)

    def _add_color_bar(self) -> None:
        self._bar = models.ColorBar(
            color_mapper=models.LinearColorMapper(palette=SEQUENTIAL, low=0, high=1),
            ticker=models.FixedTicker(),
            formatter=models.CustomJSTickFormatter(code="return labels[places.indexOf(tick)]"),
            width=12,
            padding=6,
            margin=4,
            title_standoff=4,
            title_text_font_style="normal",
            title_text_font_size=LABEL_SIZE,
            title_text_color=INK,
            major_label_text_font_size=SMALL_SIZE,
            major_tick_line_color=None,
            visible=False,
            name="canvas bar",
        )
        self.figure.add_layout(self._bar, "right")

    def _add_tooltip(self, picture: Any, words: Mapping[str, Sequence[str]]) -> None:
        coded = {field: list(words[k]) for k, field in self._fields.items() if k in words}
        args = {"table": self._table, "units": self.units, "words": coded}
        add_tooltips(
            self.figure,
            [picture],
            [(label, f"@unit{{{field}}}") for label, field in self._fields.items()],
            formatters={"@unit": models.CustomJSHover(args=args, code=_LOOK_UP)},
            filters={"@unit": CustomJS(code="export default (_, __, {value}) => value >= 0")},
            point_policy="follow_mouse",
        )

    def _set(self, **values: Any) -> Changes:
        return change(self.units, **{name: [value] for name, value in values.items()})

    def dots(self, x: np.ndarray = _NONE, y: np.ndarray = _NONE) -> Changes:
        return self._set(x=_compact_positions(x), y=_compact_positions(y), cells=_NONE)

    def cells(
        self, points: np.ndarray, box: Any, scales: Any, units: Any = (1, 1), **look: Any
    ) -> Changes:
        """Nearness is measured in `scales` along each axis, and the look's `reach` in `units`."""
        geometry = np.r_[np.ravel(box), scales, units].astype(float)
        return self.dots(*points.T) | self._set(cells=geometry, **look)

    def groups(self, group: np.ndarray, hatched: np.ndarray = _NONE) -> Changes:
        return self._set(group=compact(group), hatched=compact(hatched))

    def colors(self, shades: np.ndarray, palette: Sequence[str], **look: Any) -> Changes:
        """The look says if the shades are those of groups, and which of them lies `on_top`."""
        plain = {"is_by_group": False, "on_top": -1}
        return self._set(shade=shades, palette=palette_bytes(palette), **plain | look)

    def bar(self, scale: Scale | None) -> Changes:
        bar = self._bar
        if scale is None:
            return change(bar, visible=False)
        places, labels = map(list, zip(*scale.ticks().items(), strict=True))
        return (
            change(bar.ticker, ticks=places)
            | change(bar.formatter, args={"places": places, "labels": labels})
            | change(bar.color_mapper, palette=list(scale.colors), low=scale.low, high=scale.high)
            | change(bar, visible=True, title=wrapped(scale.label, 0.7 * self.figure.height))
        )

    def color_by(self, values: np.ndarray, scale: Scale, **look: Any) -> Changes:
        return self.colors(scale.shades(values), scale.colors, **look) | self.bar(scale)

    def tooltips(self, table: Mapping[str, np.ndarray]) -> Changes:
        """Each line's values: one for each group or, if there are no groups, for each unit."""
        columns = {field: compact(table[k]) for k, field in self._fields.items() if k in table}
        return change(self._table, **columns)

    def choose(self, mask: np.ndarray = _NONE) -> Changes:
        return self._set(chosen=compact(mask))

    def follow_selection(self, n_groups: int) -> Changes:
        numbers = np.arange(n_groups + 1, dtype=np.int32)
        return change(self.units, selected=ByRegion([-1], numbers, numbers))


def compact(values: np.ndarray) -> Any:
    """Values in the narrowest type that a page needs in order to show them."""
    if values.dtype.kind in "OUT":
        return values.tolist()
    if values.dtype.kind == "f":
        mantissa, exponent = np.frexp(values.clip(-1e38, 1e38))  # Five digits compress better.
        return np.ldexp(np.round(mantissa * 2**16) / 2**16, exponent).astype(np.float32)
    is_signed = values.min(initial=0) < 0
    return values.astype(np.int32 if is_signed else np.min_scalar_type(int(values.max(initial=0))))


def _compact_positions(values: np.ndarray) -> np.ndarray:
    """Single precision, unless the values differ too little for it, as the times of one day do."""
    is_wide = len(values) and 1e-30 < 0.01 * np.abs(values).max() < np.ptp(values) < 1e30
    return values.astype(np.float32 if is_wide else np.float64)
