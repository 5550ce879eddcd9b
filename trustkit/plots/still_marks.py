"""Bokeh's common glyphs, and a Canvas, drawn by Matplotlib."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh import models
from bokeh.util.serialization import convert_datetime_array
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.ndimage import binary_dilation
from scipy.spatial import KDTree

from trustkit.plots.style import INK, SELECTED

PIXEL = 0.75  # In points.
MAX_DOTS = 50_000
MAX_SITES = 8000  # As in canvas.js.
_MARKERS: dict[str, Any] = {
    "square": "s",
    "triangle": "^",
    "inverted_triangle": "v",
    "diamond": "d",
    "x": "x",
}
_MARKERS |= {"hex": "h", "star": "*", "cross": "+", "dot": ".", "dash": "_"}
_BASELINES = {"top": "top", "middle": "center"}


class Marks:
    """A renderer's properties as arrays, whether they are given as values or as columns."""

    def __init__(self, renderer: models.GlyphRenderer, plot: models.Plot | None = None) -> None:
        self.glyph, self._data, self._plot = renderer.glyph, renderer.data_source.data, plot

    def __getitem__(self, name: str) -> Any:
        spec = self.glyph.lookup(name).get_value(self.glyph)
        if isinstance(getattr(spec, "transform", None), models.Transform):
            raise TypeError(f"{name} is worked out in the browser.")
        return self._data[spec.field] if hasattr(spec, "field") else getattr(spec, "value", spec)

    def along(self, side: str, name: str | None = None) -> np.ndarray:
        values = np.atleast_1d(self[name or side])
        if factors := getattr(getattr(self._plot, f"{side}_range"), "factors", None):
            return np.array(
                [factors.index(v) + 0.5 if v in factors else v for v in values.tolist()]
            )
        return convert_datetime_array(values).astype(float)

    def color(self, part: str) -> np.ndarray:
        color = self[f"{part}_color"]
        if color is None:
            return np.zeros((1, 4))
        rgba, alpha = np.broadcast_arrays(
            to_rgba_array(color), np.c_[np.atleast_1d(self[f"{part}_alpha"])]
        )
        return np.c_[rgba[:, :3], rgba[:, 3] * alpha[:, 3]]

    def stroke(self) -> dict[str, Any]:
        style = "--" if len(self["line_dash"]) and self["line_dash"] != "solid" else "-"
        return {"linewidth": np.mean(self["line_width"]) * PIXEL, "linestyle": style}


def _line(axes: Axes, m: Marks) -> None:
    steps = "steps-post" if isinstance(m.glyph, models.Step) else "default"
    axes.plot(m.along("x"), m.along("y"), color=m.color("line")[0], drawstyle=steps, **m.stroke())


def _scatter(axes: Axes, m: Marks) -> None:
    marker = _MARKERS.get(str(m["marker"]), "o")
    look: dict[str, Any] = {"c": m.color("fill"), "ec": m.color("line")}
    if marker in "x+_":  # These have no inside.
        look = {"c": m.color("line")}
    x, y = np.broadcast_arrays(m.along("x"), m.along("y"))
    size = (np.asarray(m["size"]) * PIXEL) ** 2
    axes.scatter(x, y, size, marker=marker, lw=PIXEL, **look)


def _segment(axes: Axes, m: Marks) -> None:
    ends = np.broadcast_arrays(*(m.along(name[0], name) for name in ("x0", "y0", "x1", "y1")))
    lines: Any = np.column_stack(ends).reshape(-1, 2, 2)
    axes.add_collection(LineCollection(lines, colors=m.color("line"), **m.stroke()))


def _polygons(axes: Axes, m: Marks, xs: Any, ys: Any) -> None:
    shapes = [np.column_stack(shape) for shape in zip(xs, ys, strict=True)]
    axes.add_collection(
        PolyCollection(shapes, facecolors=m.color("fill"), edgecolors=m.color("line"), **m.stroke())
    )


def _boxes(axes: Axes, m: Marks) -> None:
    if isinstance(m.glyph, models.VBar):
        left, right = (m.along("x") + side * np.asarray(m["width"]) for side in (-0.5, 0.5))
    else:
        left, right = m.along("x", "left"), m.along("x", "right")
    if isinstance(m.glyph, models.HBar):
        bottom, top = (m.along("y") + side * np.asarray(m["height"]) for side in (-0.5, 0.5))
    else:
        bottom, top = m.along("y", "bottom"), m.along("y", "top")
    corners = np.array(np.broadcast_arrays(left, right, right, left, bottom, bottom, top, top))
    _polygons(axes, m, corners[:4].T, corners[4:].T)


def _circle(axes: Axes, m: Marks) -> None:
    rim = np.outer(m["radius"], np.exp(2j * np.pi * np.arange(64) / 64))
    _polygons(axes, m, m.along("x")[:, None] + rim.real, m.along("y")[:, None] + rim.imag)


def _band(axes: Axes, m: Marks) -> None:
    axes.fill_between(
        m.along("x"), m.along("y", "y1"), m.along("y", "y2"), color=m.color("fill"), lw=0
    )


def _spans(axes: Axes, m: Marks) -> None:
    side, draw = ("y", axes.axhline) if isinstance(m.glyph, models.HSpan) else ("x", axes.axvline)
    for position in m.along(side):
        draw(position, color=m.color("line")[0], **m.stroke())


def _text(axes: Axes, m: Marks) -> None:
    offset = np.array([np.mean(m["x_offset"]), -np.mean(m["y_offset"])]) * PIXEL
    box = {"fc": tuple(m.color("background_fill")[0]), "lw": 0}
    specs = (m[name] for name in ("text", "text_align", "text_baseline"))
    for x, y, text, align, side in np.broadcast(m.along("x"), m.along("y"), *specs):
        look: dict[str, Any] = {"ha": align, "va": _BASELINES.get(str(side), "bottom"), "bbox": box}
        axes.annotate(str(text), (x, y), offset, textcoords="offset points", **look)


_DRAW: dict[str, Callable[[Axes, Marks], None]] = {
    **{"Line": _line, "Step": _line, "Scatter": _scatter, "Segment": _segment, "VArea": _band},
    **{"Quad": _boxes, "VBar": _boxes, "HBar": _boxes, "Circle": _circle, "Text": _text},
    **{"HSpan": _spans, "VSpan": _spans},
    "Patches": lambda axes, m: _polygons(axes, m, m["xs"], m["ys"]),
}


def draw_marks(axes: Axes, plot: models.Plot) -> list[str]:
    """Draw what can be drawn, and return the names of the other glyphs."""
    left_out = []
    for renderer in plot.renderers:
        kind = type(getattr(renderer, "glyph", renderer)).__name__
        if renderer.name == "canvas":
            units = plot.js_event_callbacks["tap"][0].args["units"]
            _canvas(axes, plot, {name: one for name, (one,) in units.data.items()})
        elif renderer.visible:
            try:
                if all(map(len, renderer.data_source.data.values())):
                    _DRAW[kind](axes, Marks(renderer, plot))
            except (AttributeError, KeyError, TypeError, ValueError):  # Any figure may be shown.
                left_out.append(kind)
    for artist in [*axes.lines, *axes.collections]:
        artist.set_zorder(1)
    axes.autoscale_view()
    return list(dict.fromkeys(left_out))


def legend_key(renderer: models.GlyphRenderer) -> Any:
    glyph, color = renderer.glyph, {}
    for part in ("fill", "line"):
        try:
            color[part] = tuple(Marks(renderer).color(part)[0])
        except (AttributeError, IndexError, TypeError, ValueError):
            color[part] = (0, 0, 0, 0)
    if isinstance(glyph, models.Scatter) and not (glyph.marker == "square" and glyph.size == 14):
        marker = _MARKERS.get(str(glyph.marker), "o")
        return Line2D([], [], ls="", marker=marker, mfc=color["fill"], mec=color["line"], ms=5)
    if hasattr(glyph, "fill_color"):
        hatch = "////" if getattr(glyph, "hatch_pattern", None) else None
        return Patch(facecolor=color["fill"], edgecolor=color["line"], hatch=hatch)
    return Line2D([], [], color=color["line"], **Marks(renderer).stroke())


def _canvas(axes: Axes, plot: models.Plot, look: dict[str, Any]) -> None:
    if not len(look["x"]):
        return
    points = np.column_stack([look["x"], look["y"]])
    shades = look["shade"][look["group"]] if look["is_by_group"] else look["shade"]
    rgba = look["palette"].reshape(-1, 4)[shades] / 255
    chosen = look["chosen"].astype(bool) if len(look["chosen"]) else None
    if look["selected"] >= 0:
        chosen = look["group"] == look["selected"]
    if len(look["cells"]):
        _cells(axes, plot, look, points, rgba, chosen)
        return
    size = np.clip(0.55 * np.sqrt(plot.width * plot.height / len(points)), 2.5, 9) * PIXEL
    on_top = shades == look["on_top"] if chosen is None else chosen
    if chosen is not None:
        rgba[~chosen, :3] = 0.75 + rgba[~chosen, :3] / 4
    step = -(-len(points) // MAX_DOTS)
    under, over = np.flatnonzero(~on_top)[::step], np.flatnonzero(on_top)[::step]
    x, y = points.T
    axes.scatter(x[under], y[under], size**2, rgba[under], lw=0)
    if chosen is not None:
        axes.scatter(x[over], y[over], (size + 2 * PIXEL) ** 2, INK, lw=0)
    axes.scatter(x[over], y[over], size**2, rgba[over], lw=0)


def _cells(
    axes: Axes,
    plot: models.Plot,
    look: dict[str, Any],
    sites: np.ndarray,
    rgba: np.ndarray,
    chosen: Any,
) -> None:
    box, scales, units = np.split(look["cells"], [4, 6])
    across, up = np.linspace(box[0], box[1], plot.width), np.linspace(box[2], box[3], plot.height)
    pixels = np.stack(np.meshgrid(across, up), axis=-1)
    owner = KDTree(sites / scales).query(pixels / scales)[1]
    image, ink = rgba[owner], to_rgba_array(INK)
    if len(look["group"]):
        group = look["group"][owner]
        is_stripe = np.subtract(*np.indices(owner.shape)) % 11 == 0
        is_hatched = look["hatched"][group].astype(bool) & is_stripe
        image[is_hatched] = (image[is_hatched] + ink) / 2
        strength, border = 0.9 if len(sites) <= MAX_SITES else 0.45, _borders(group)
        image[border] += strength * (ink - image[border])
    if chosen is not None:
        image[binary_dilation(_borders(chosen[owner]))] = to_rgba_array(SELECTED)
    is_far = np.linalg.norm((pixels - sites[owner]) / units, axis=-1) > (look["reach"] or np.inf)
    image[is_far] = 0
    axes.imshow(image, extent=tuple(box), origin="lower", aspect="auto", interpolation="nearest")
    if look["sites"] and len(sites) <= MAX_SITES:
        axes.scatter(sites[:, 0], sites[:, 1], 20 if len(sites) <= 100 else 1.5, "#00000066", lw=0)


def _borders(labels: np.ndarray) -> np.ndarray:
    is_border = np.zeros(labels.shape, bool)
    is_border[1:] = labels[1:] != labels[:-1]
    is_border[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return is_border
