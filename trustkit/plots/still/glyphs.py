"""Bokeh's glyphs, drawn by Matplotlib."""

from typing import Any

import numpy as np
from bokeh import models
from bokeh.util.serialization import convert_datetime_array
from matplotlib import colors
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

PIXEL = 0.75  # in points
_CIRCLE_CORNERS = 64  # enough to look round at any size
_ALONG_X = {"x", "x0", "x1", "left", "right"}  # the other coordinates lie along y
_STEP_MODES: dict[str, Any] = {"before": "pre", "after": "post", "center": "mid"}
_BASELINES = {"top": "top", "middle": "center"}
_MARKERS = {
    "square": "s",
    "triangle": "^",
    "inverted_triangle": "v",
    "diamond": "d",
    "hex": "h",
    "star": "*",
    "dot": ".",
    "x": "x",
    "cross": "+",
    "dash": "_",
}
_UNFILLED_MARKERS = ("x", "+", "_")


class Glyphs:
    """The glyphs of one renderer. Without its `plot` they can give only a legend's key."""

    def __init__(self, renderer: models.GlyphRenderer, plot: models.Plot | None = None) -> None:
        self._glyph = renderer.glyph
        self._data = renderer.data_source.data
        self._plot = plot
        self._properties = self._glyph.properties()

    def key(self) -> Artist:
        """What stands for the glyphs in a legend."""
        try:
            fill = self._color("fill")[0]
            line = self._color("line")[0]
            stroke = self._stroke()
        except (IndexError, TypeError, ValueError):
            return Patch(visible=False)
        if isinstance(self._glyph, models.Scatter):
            marker = _MARKERS.get(str(self._glyph.marker), "o")
            return Line2D([], [], ls="", marker=marker, mfc=fill, mec=line, ms=5)
        if "fill_color" in self._properties:
            return Patch(fc=fill, ec=line, hatch="////" if self._glyph.hatch_pattern else None)
        return Line2D([], [], color=line, **stroke)

    def draw(self, axes: Axes) -> None:
        """Draw the glyphs, or raise a TypeError if a still has none of their kind."""
        pen = {"color": self._color("line")[0], **self._stroke()}
        match self._glyph:
            case models.Scatter():
                self._draw_markers(axes)
            case models.Line():
                axes.plot(self._at("x"), self._at("y"), **pen)
            case models.Step(mode=mode):
                axes.step(self._at("x"), self._at("y"), where=_STEP_MODES[mode], **pen)
            case models.HSpan():
                for y in self._at("y"):
                    axes.axhline(y, **pen)
            case models.VSpan():
                for x in self._at("x"):
                    axes.axvline(x, **pen)
            case models.VStrip():
                for left, right in zip(self._at("x0"), self._at("x1"), strict=True):
                    axes.axvspan(left, right, fc=self._color("fill")[0], ec=pen["color"])
            case models.Text():
                self._draw_text(axes)
            case _:
                self._draw_shapes(axes)

    def _draw_markers(self, axes: Axes) -> None:
        marker = _MARKERS.get(str(self._value("marker")), "o")
        area = np.square(self._value("size")) * PIXEL**2
        look: dict[str, Any] = {"c": self._color("fill"), "ec": self._color("line")}
        if marker in _UNFILLED_MARKERS:
            look = {"c": self._color("line")}
        axes.scatter(self._at("x"), self._at("y"), area, marker=marker, lw=PIXEL, **look)

    def _draw_text(self, axes: Axes) -> None:
        right = np.mean(self._value("x_offset")) * PIXEL
        down = np.mean(self._value("y_offset")) * PIXEL
        ground = {"fc": tuple(self._color("background_fill")[0]), "lw": 0}
        values = [self._value(name) for name in ("text", "text_align", "text_baseline")]
        for x, y, text, align, baseline in np.broadcast(self._at("x"), self._at("y"), *values):
            axes.annotate(
                str(text),
                (x, y),
                (right, -down),
                textcoords="offset points",
                ha=align,
                va=_BASELINES.get(str(baseline), "bottom"),
                bbox=ground,
            )

    def _draw_shapes(self, axes: Axes) -> None:
        xs, ys = self._corners()
        shapes = PolyCollection(
            [np.column_stack([x, y]) for x, y in zip(xs, ys, strict=True)],
            closed="fill_color" in self._properties,
            fc=self._color("fill"),
            ec=self._color("line"),
            **self._stroke(),
        )
        axes.add_collection(shapes)

    def _corners(self) -> tuple[Any, Any]:
        """The x and the y, each as (shape, corner), of each segment or area."""
        at = self._at
        match self._glyph:
            case models.Segment():
                return np.c_[at("x0"), at("x1")], np.c_[at("y0"), at("y1")]
            case models.VArea():
                return [np.r_[at("x"), at("x")[::-1]]], [np.r_[at("y1"), at("y2")[::-1]]]
            case models.Patches():
                return self._value("xs"), self._value("ys")
            case models.Circle():
                turns = np.arange(_CIRCLE_CORNERS) / _CIRCLE_CORNERS
                rim = np.outer(self._value("radius"), np.exp(2j * np.pi * turns))
                return at("x")[:, None] + rim.real, at("y")[:, None] + rim.imag
            case models.Quad():
                return _rectangles(at("left"), at("right"), at("bottom"), at("top"))
            case models.VBar():
                half = np.asarray(self._value("width")) / 2
                return _rectangles(at("x") - half, at("x") + half, at("bottom"), at("top"))
            case models.HBar():
                half = np.asarray(self._value("height")) / 2
                return _rectangles(at("left"), at("right"), at("y") - half, at("y") + half)
        raise TypeError(f"A still has no {self._glyph}.")

    def _value(self, name: str) -> Any:
        """A property, whether it is given as one value or as a column."""
        spec = self._glyph.lookup(name).get_value(self._glyph)
        if isinstance(getattr(spec, "transform", None), models.Transform):
            raise TypeError(f"{name} is worked out in the browser.")
        if hasattr(spec, "field"):
            return self._data[spec.field]
        return getattr(spec, "value", spec)

    def _at(self, name: str) -> np.ndarray:
        """A coordinate for each row. Categories and dates become numbers, as they do in Bokeh."""
        assert self._plot is not None
        n_rows = max(map(len, self._data.values()), default=1)
        values = np.broadcast_to(self._value(name), n_rows)
        axis_range = self._plot.x_range if name in _ALONG_X else self._plot.y_range
        if isinstance(axis_range, models.FactorRange):
            factors = axis_range.factors
            values = np.array([factors.index(v) + 0.5 if v in factors else v for v in values])
        return convert_datetime_array(values).astype(float)

    def _color(self, part: str) -> np.ndarray:
        """The RGBA colours, (row or 1, 4), of a part such as the "fill". None is transparent."""
        color = self._value(f"{part}_color") if f"{part}_color" in self._properties else None
        if color is None:
            return np.zeros((1, 4))
        alpha = np.c_[self._value(f"{part}_alpha")]
        rgba, alpha = np.broadcast_arrays(colors.to_rgba_array(color), alpha)
        return np.c_[rgba[:, :3], rgba[:, 3] * alpha[:, 3]]

    def _stroke(self) -> dict[str, Any]:
        if "line_dash" not in self._properties:
            return {}
        dash = self._value("line_dash")
        is_dashed = len(dash) > 0 and dash != "solid"
        return {"lw": np.mean(self._value("line_width")) * PIXEL, "ls": "--" if is_dashed else "-"}


def _rectangles(
    left: np.ndarray, right: np.ndarray, bottom: np.ndarray, top: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return np.c_[left, right, right, left], np.c_[bottom, bottom, top, top]
