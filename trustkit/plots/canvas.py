"""A figure of many coloured *units*: rows as dots, or sites with their Voronoi cells.

Python says where each unit lies, which group it is in, and each group's shade and tooltip.
`canvas.js` paints that in the page, again after each zoom, so a map needs no kernel.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bokeh.events import RangesUpdate, Tap
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    CustomJS,
    CustomJSHover,
    CustomJSTickFormatter,
    FixedTicker,
    HoverTool,
    LinearColorMapper,
)

from trustkit.plots.axes import empty_frame
from trustkit.plots.changes import ByRegion, Changes, change, empty_source
from trustkit.plots.shading import SEQUENTIAL, Scale, palette_bytes
from trustkit.plots.style import INK, NUMBER_IN_JS, wrapped

_PAINTER = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
_NONE = np.empty(0, np.uint8)
_UNITS: dict[str, Any] = {
    **dict.fromkeys(["x", "y", "cells", "group", "hatched", "shade", "palette", "chosen"], _NONE),
    **{"reach": 0, "sites": False, "is_by_group": False, "on_top": -1, "selected": -1},
}
_BAR_LABELS = f"if (isLog) tick = +(10 ** tick).toPrecision(2)\n{NUMBER_IN_JS}"
# Labels and looked-up values are inserted as text nodes; no user's text enters a template.
_LOOK_UP = """
const entry = table.data[format][units.data.group[0][value] ?? value]
if (typeof entry === "string") return entry
if (format in words) return words[format][entry]
if (Number.isNaN(entry)) return "none"
if (Number.isInteger(entry)) return entry.toLocaleString("en")
return Math.abs(entry) < 1e-4 ? entry.toExponential(1) : `${+entry.toPrecision(3)}`
"""


class Canvas:
    """The tooltip has a line for each of `lines`. Those in `words` get codes, which index words."""

    def __init__(
        self,
        lines: Sequence[str] = (),
        words: Mapping[str, Sequence[str]] | None = None,
        **size: Any,
    ) -> None:
        self.figure = plot = empty_frame(**size)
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
            self._add_tooltip(picture, words or {})

    def _add_color_bar(self) -> None:
        self._bar = ColorBar(
            color_mapper=LinearColorMapper(palette=SEQUENTIAL, low=0, high=1),
            ticker=FixedTicker(),
            formatter=CustomJSTickFormatter(args={"isLog": False}, code=_BAR_LABELS),
            width=12,
            padding=6,
            margin=4,
            title_standoff=4,
            title_text_font_style="normal",
            title_text_font_size="13px",
            title_text_color=INK,
            major_label_text_font_size="12px",
            major_tick_line_color=None,
            visible=False,
        )
        self.figure.add_layout(self._bar, "right")

    def _add_tooltip(self, picture: Any, words: Mapping[str, Sequence[str]]) -> None:
        coded = {field: list(words[k]) for k, field in self._fields.items() if k in words}
        args = {"table": self._table, "units": self.units, "words": coded}
        hover = HoverTool(
            renderers=[picture],
            tooltips=[(label, f"@unit{{{field}}}") for label, field in self._fields.items()],
            formatters={"@unit": CustomJSHover(args=args, code=_LOOK_UP)},
            filters={"@unit": CustomJS(code="export default (_, __, {value}) => value >= 0")},
            point_policy="follow_mouse",
            visible=False,
        )
        self.figure.add_tools(hover)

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

    def colors(
        self,
        shades: np.ndarray,
        scale: Scale | Sequence[str],
        *,
        is_by_group: bool = False,
        on_top: int = -1,
    ) -> Changes:
        """`scale` may be a colour for each shade, which a legend then has to explain."""
        palette = palette_bytes(scale.colors if isinstance(scale, Scale) else scale)
        changes = self._set(shade=shades, palette=palette, is_by_group=is_by_group, on_top=on_top)
        if not isinstance(scale, Scale):
            return changes | self.no_bar()
        bar = self._bar
        return (
            changes
            | change(bar.ticker, ticks=scale.ticks())
            | change(bar.formatter, args={"isLog": scale.log})
            | change(bar.color_mapper, palette=list(scale.colors), low=scale.low, high=scale.high)
            | change(bar, visible=True, title=wrapped(scale.label, 0.7 * self.figure.height))
        )

    def no_bar(self) -> Changes:
        return change(self._bar, visible=False)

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
