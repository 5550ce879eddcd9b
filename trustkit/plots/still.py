"""Bokeh figures as one PNG: what a notebook keeps when it is saved.

Bokeh can draw only in a browser, which a kernel may not have. So Matplotlib draws the same models.
"""

import warnings
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from bokeh import models
from bokeh.util.serialization import convert_datetime_array
from matplotlib import cm, colors, dates, rc_context, ticker
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage, spatial

from trustkit.plots import style
from trustkit.plots.axes import MILLISECONDS_PER_DAY
from trustkit.plots.canvas import FEW_CELLS
from trustkit.plots.style import INK, MUTED

MAX_BYTES = 200_000  # A notebook holds a third more, as text.
PAGE_WIDTH = 1060  # That of JupyterLab's outputs on a laptop.
SHARPNESS = 1.5  # Pixels of the picture for each one on the page.
PIXEL = 0.75  # In points.
MAX_DOTS = 50_000  # More take long, and cover each other.
MAX_SITES = 8000  # As in canvas.js.
MAX_MILLISECONDS = 6e13  # From 1970. Python's dates begin with the year 1.
_STYLE: dict[Any, Any] = {
    "font.size": 11 * PIXEL,
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": style.OUTLINE,
    "grid.color": style.GRID,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}
_MARKERS = {"square": "s", "triangle": "^", "inverted_triangle": "v", "diamond": "d", "hex": "h"}
_MARKERS |= {"star": "*", "dot": ".", "x": "x", "cross": "+", "dash": "_"}


def still_output(
    *blocks: Sequence[models.LayoutDOM], columns: int | None = None, note: str = ""
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and metadata of a notebook's output. Each block's figures wrap as on the page."""
    rows: list[list[Image.Image]] = []
    for figures in blocks:
        rows.append([])
        for figure in figures:
            panel = _stack([_draw(plot) for plot in _plots(figure)])
            width = sum(image.width for image in [*rows[-1], panel])
            if rows[-1] and (len(rows[-1]) == columns or width > PAGE_WIDTH * SHARPNESS):
                rows.append([])
            rows[-1].append(panel)
    picture = _stack([_stack(row, across=True) for row in rows])
    if note:
        picture = ImageOps.expand(picture, (0, 0, 0, 26), "white")
        ImageDraw.Draw(picture).text((8, picture.height - 24), note, MUTED, font_size=17)
    metadata = {"image/png": {"width": round(picture.width / SHARPNESS)}}
    return {"image/png": _small_png(picture)}, metadata


def _plots(figure: Any) -> Iterator[models.Plot]:
    if isinstance(figure, models.Plot):
        yield figure
    for child in figure if isinstance(figure, list) else getattr(figure, "children", ()):
        yield from _plots(child[0] if isinstance(child, tuple) else child)


def _stack(images: Sequence[Image.Image], *, across: bool = False) -> Image.Image:
    sizes = np.array([(0, 0), *(image.size for image in images)])
    corners = sizes.cumsum(axis=0) * (across, not across)
    whole = Image.new("RGB", np.maximum(corners[-1], sizes.max(axis=0)).clip(1).tolist(), "white")
    for image, corner in zip(images, corners.tolist(), strict=False):
        whole.paste(image, corner)
    return whole


def _small_png(picture: Image.Image) -> bytes:
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(png := BytesIO(), "PNG")
    if png.tell() <= MAX_BYTES:
        return png.getvalue()
    return _small_png(picture.resize((picture.width * 3 // 4, picture.height * 3 // 4)))


@rc_context(_STYLE)
def _draw(plot: models.Plot) -> Image.Image:
    width, height = plot.width or 600, plot.height or 600
    figure = Figure((width / 96, height / 96), dpi=96 * SHARPNESS, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(_plain(getattr(plot.title, "text", "")), size=12 * PIXEL, wrap=True)
    axes.grid(any(grid.visible for grid in plot.grid))
    axes.set(xscale=_scale(plot.x_scale), yscale=_scale(plot.y_scale))
    _draw_marks(axes, plot)
    axes.set(xlim=_limits(plot.x_range), ylim=_limits(plot.y_range))
    _label(axes.xaxis, next(iter(plot.xaxis), models.LinearAxis()), plot.x_range)
    _label(axes.yaxis, next(iter(plot.yaxis), models.LinearAxis()), plot.y_range)
    for part in [*plot.center, *plot.below, *plot.above, *plot.left, *plot.right]:
        if isinstance(part, models.Legend) and part.visible:
            _add_legend(figure, part, width)
        elif part.name == "canvas bar" and part.visible:
            _add_color_bar(figure, axes, part)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of missing letters
        (canvas := FigureCanvasAgg(figure)).draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _plain(text: Any) -> str:
    return str(text or "").replace("\u2060", "")


def _scale(scale: models.Scale) -> str:
    return "log" if isinstance(scale, models.LogScale) else "linear"


def _limits(extent: models.Range) -> tuple[float, float] | None:
    """None, if they are left to the data."""
    if isinstance(extent, models.FactorRange):
        return 0, len(extent.factors)
    is_set = isinstance(extent.start, float | int) and np.isfinite([extent.start, extent.end]).all()
    return (extent.start, extent.end) if is_set else None


def _label(drawn: Any, axis: models.Axis, extent: models.Range) -> None:
    """With the ticks that the page would choose; see `plots.axes`."""
    factors = list(map(str, extent.factors)) if isinstance(extent, models.FactorRange) else []
    plain = "" if factors else "number", 0, np.arange(len(factors)) + 0.5, factors, np.inf
    is_ours = isinstance(axis.ticker, models.CustomJSTicker) and axis.tags
    rule, first, named, labels, room = axis.tags if is_ours else plain
    start, end = sorted(drawn.get_view_interval())
    regular = _regular_ticks(drawn, axis, rule) if rule else {}
    regular = {place: label for place, label in regular.items() if not labels or place >= first}
    kept: dict[float, str] = {}
    for place, label in [*zip(named, labels, strict=True), *regular.items()]:
        if start <= place <= end and all(abs(place - k) >= (end - start) / room for k in kept):
            kept[place] = label
    drawn.set_label_text(_plain(axis.axis_label))
    drawn.set_ticks([], minor=True)
    drawn.set_ticks(list(kept), list(kept.values()))
    if isinstance(slant := axis.major_label_orientation, float) and slant:
        for text in drawn.get_ticklabels():
            text.set(rotation=np.degrees(slant), ha="right", rotation_mode="anchor")


def _regular_ticks(drawn: Any, axis: models.Axis, rule: str) -> dict[float, str]:
    ends = sorted(drawn.get_view_interval())
    is_date = rule == "date" or isinstance(axis, models.DatetimeAxis)
    if is_date and np.abs(ends).max() < MAX_MILLISECONDS:
        locator = dates.AutoDateLocator(minticks=3, maxticks=6)
        days = locator.tick_values(*(np.datetime64(int(end), "ms").item() for end in ends))
        labels = dates.ConciseDateFormatter(locator).format_ticks(days)
        return dict(zip(np.multiply(days, MILLISECONDS_PER_DAY), labels, strict=True))
    if drawn.get_scale() == "linear":
        drawn.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    is_fixed = isinstance(axis.ticker, models.FixedTicker)
    places = axis.ticker.ticks if is_fixed else drawn.get_majorticklocs()
    return {place: style.tick_label(round(place, 15)) for place in places}


def _add_color_bar(figure: Figure, axes: Any, bar: models.ColorBar) -> None:
    mapper, ticks = bar.color_mapper, bar.formatter.args
    ends, palette = colors.Normalize(mapper.low, mapper.high), colors.ListedColormap(mapper.palette)
    shades = cm.ScalarMappable(ends, palette)
    drawn = figure.colorbar(shades, ax=axes, label=_plain(bar.title), aspect=30, pad=0.02)
    drawn.set_ticks(ticks["places"], labels=ticks["labels"])


def _add_legend(figure: Figure, legend: models.Legend, width: int) -> None:
    items = [i for i in legend.items if i.visible and i.renderers and hasattr(i.label, "value")]
    if labels := [str(item.label.value) for item in items]:
        keys: Any = [tuple(Marks(each).key() for each in item.renderers) for item in items]
        fitting = max(1, int(width // (5.5 * max(map(len, labels)) + 35)))
        tight = {"frameon": False, "columnspacing": 1, "handletextpad": 0.4, "borderpad": 0}
        figure.legend(keys, labels, loc="outside lower center", ncols=fitting, **tight)


def _draw_marks(axes: Any, plot: models.Plot) -> None:
    """Any figure may be shown, so glyphs that cannot be drawn are named."""
    left_out = {}
    for renderer in plot.renderers:
        if renderer.name == "canvas":
            units = plot.js_event_callbacks["tap"][0].args["units"]
            _draw_canvas(axes, plot, {name: one for name, (one,) in units.data.items()})
        elif renderer.visible:
            try:
                if all(map(len, renderer.data_source.data.values())):
                    Marks(renderer, plot).draw(axes)
            except (AttributeError, KeyError, TypeError, ValueError):
                left_out[type(getattr(renderer, "glyph", renderer)).__name__] = True
    if left_out:
        note = f"Only in the live figure: {', '.join(left_out)}"
        axes.text(0.02, 0.02, note, transform=axes.transAxes, backgroundcolor="white")
    for artist in [*axes.lines, *axes.collections]:
        artist.set_zorder(1)
    axes.autoscale_view()


class Marks:
    """A renderer's properties as arrays, whether they are given as values or as columns."""

    def __init__(self, renderer: models.GlyphRenderer, plot: models.Plot | None = None) -> None:
        self.glyph, self._data, self._plot = renderer.glyph, renderer.data_source.data, plot
        self._has = self.glyph.properties()

    def __getitem__(self, name: str) -> Any:
        spec = self.glyph.lookup(name).get_value(self.glyph)
        if isinstance(getattr(spec, "transform", None), models.Transform):
            raise TypeError(f"{name} is worked out in the browser.")
        return self._data[spec.field] if hasattr(spec, "field") else getattr(spec, "value", spec)

    def at(self, name: str) -> np.ndarray:
        """A coordinate for each row. Categories and dates become numbers, as they do in Bokeh."""
        n_rows = max(map(len, self._data.values()), default=1)
        values, side = np.broadcast_to(self[name], n_rows), "x" if name[0] in "xlr" else "y"
        if isinstance(extent := getattr(self._plot, f"{side}_range"), models.FactorRange):
            factors = extent.factors
            values = np.array([factors.index(v) + 0.5 if v in factors else v for v in values])
        return convert_datetime_array(values).astype(float)

    def color(self, part: str) -> np.ndarray:
        color = self[f"{part}_color"] if f"{part}_color" in self._has else None
        if color is None:
            return np.zeros((1, 4))
        rgba, alpha = np.broadcast_arrays(colors.to_rgba_array(color), np.c_[self[f"{part}_alpha"]])
        return np.c_[rgba[:, :3], rgba[:, 3] * alpha[:, 3]]

    def stroke(self) -> dict[str, Any]:
        if "line_dash" not in self._has:
            return {}
        is_dashed = len(self["line_dash"]) and self["line_dash"] != "solid"
        return {"lw": np.mean(self["line_width"]) * PIXEL, "ls": "--" if is_dashed else "-"}

    def key(self) -> Any:
        """What stands for the marks in a legend."""
        try:
            fill, line, stroke = self.color("fill")[0], self.color("line")[0], self.stroke()
        except (IndexError, TypeError, ValueError):
            return Patch(visible=False)
        if isinstance(self.glyph, models.Scatter):
            marker = _MARKERS.get(str(self.glyph.marker), "o")
            return Line2D([], [], ls="", marker=marker, mfc=fill, mec=line, ms=5)
        if "fill_color" in self._has:
            return Patch(fc=fill, ec=line, hatch="////" if self.glyph.hatch_pattern else None)
        return Line2D([], [], color=line, **stroke)

    def draw(self, axes: Any) -> None:
        at, fill, line = self.at, self.color("fill"), self.color("line")
        match self.glyph:
            case models.Scatter():
                marker, area = _MARKERS.get(str(self["marker"]), "o"), np.square(self["size"])
                look: Any = {"c": line} if marker in "x+_" else {"c": fill, "ec": line}
                axes.scatter(at("x"), at("y"), area * PIXEL**2, marker=marker, lw=PIXEL, **look)
            case models.Line():
                axes.plot(at("x"), at("y"), color=line[0], **self.stroke())
            case models.Step(mode=mode):
                where = {"before": "pre", "after": "post", "center": "mid"}[mode]
                axes.step(at("x"), at("y"), where=where, color=line[0], **self.stroke())
            case models.HSpan():
                for y in at("y"):
                    axes.axhline(y, color=line[0], **self.stroke())
            case models.VSpan():
                for x in at("x"):
                    axes.axvline(x, color=line[0], **self.stroke())
            case models.Text():
                self._write(axes)
            case _:
                shapes = [np.column_stack(shape) for shape in zip(*self._outlines(), strict=True)]
                look = {"closed": "fill_color" in self._has, **self.stroke()}
                axes.add_collection(PolyCollection(shapes, fc=fill, ec=line, **look))

    def _outlines(self) -> tuple[Any, Any]:
        """The x and the y of the points along each segment, or around each area."""
        at = self.at
        match self.glyph:
            case models.Segment():
                return np.c_[at("x0"), at("x1")], np.c_[at("y0"), at("y1")]
            case models.VArea():
                return [np.r_[at("x"), at("x")[::-1]]], [np.r_[at("y1"), at("y2")[::-1]]]
            case models.Patches():
                return self["xs"], self["ys"]
            case models.Circle():
                rim = np.outer(self["radius"], np.exp(2j * np.pi * np.arange(64) / 64))
                return at("x")[:, None] + rim.real, at("y")[:, None] + rim.imag
            case models.Quad() | models.VBar() | models.HBar():
                left, right = self._sides("x", "width", "left", "right")
                bottom, top = self._sides("y", "height", "bottom", "top")
                return np.c_[left, right, right, left], np.c_[bottom, bottom, top, top]
        raise TypeError(f"A still has no {self.glyph}.")

    def _sides(self, centre: str, size: str, *sides: str) -> list[np.ndarray]:
        if size not in self._has:
            return [self.at(side) for side in sides]
        return [self.at(centre) + half * np.asarray(self[size]) for half in (-0.5, 0.5)]

    def _write(self, axes: Any) -> None:
        offset = np.array([np.mean(self["x_offset"]), -np.mean(self["y_offset"])]) * PIXEL
        box = {"fc": tuple(self.color("background_fill")[0]), "lw": 0}
        specs = (self[name] for name in ("text", "text_align", "text_baseline"))
        for x, y, text, align, baseline in np.broadcast(self.at("x"), self.at("y"), *specs):
            side = {"top": "top", "middle": "center"}.get(str(baseline), "bottom")
            look: dict[str, Any] = {"ha": align, "va": side, "bbox": box}
            axes.annotate(str(text), (x, y), offset, textcoords="offset points", **look)


def _draw_canvas(axes: Any, plot: models.Plot, look: dict[str, Any]) -> None:
    """What canvas.js paints."""
    if not len(look["x"]):
        return
    points = np.column_stack([look["x"], look["y"]])
    shades = look["shade"][look["group"]] if look["is_by_group"] else look["shade"]
    rgba = look["palette"].reshape(-1, 4)[shades] / 255
    chosen = look["group"] == look["selected"] if look["selected"] >= 0 else look["chosen"] > 0
    if len(look["cells"]):
        return _draw_cells(axes, plot, look, rgba, chosen)
    size = np.clip(0.55 * np.sqrt(plot.width * plot.height / len(points)), 2.5, 9) * PIXEL
    on_top, step = chosen if chosen.any() else shades == look["on_top"], -(-len(points) // MAX_DOTS)
    under, over = np.flatnonzero(~on_top)[::step], np.flatnonzero(on_top)[::step]
    if chosen.any():
        rgba[under, :3] = 0.75 + rgba[under, :3] / 4
    axes.scatter(*points[under].T, s=size**2, c=rgba[under], lw=0)
    axes.scatter(*points[over].T, s=(size + 2 * PIXEL) ** 2, c=INK, lw=0, visible=chosen.any())
    axes.scatter(*points[over].T, s=size**2, c=rgba[over], lw=0)


def _draw_cells(axes: Any, plot: Any, look: dict[str, Any], rgba: Any, chosen: np.ndarray) -> None:
    sites, (box, scales, units) = np.c_[look["x"], look["y"]], np.split(look["cells"], [4, 6])
    across, up = np.linspace(box[0], box[1], plot.width), np.linspace(box[2], box[3], plot.height)
    pixels = np.stack(np.meshgrid(across, up), axis=-1)
    owner = spatial.KDTree(sites / scales).query(pixels / scales)[1]
    image, ink = rgba[owner], colors.to_rgba_array(INK)
    if len(look["group"]):
        group = look["group"][owner]
        is_stripe = np.subtract(*np.indices(owner.shape)) % 11 == 0
        is_hatched = look["hatched"][group].astype(bool) & is_stripe
        image[is_hatched] = (image[is_hatched] + ink) / 2
        strength, border = 0.9 if len(sites) <= MAX_SITES else 0.45, _borders(group)
        image[border] += strength * (ink - image[border])
    if chosen.any():
        image[ndimage.binary_dilation(_borders(chosen[owner]))] = colors.to_rgba_array(
            style.SELECTED
        )
    is_far = np.linalg.norm((pixels - sites[owner]) / units, axis=-1) > (look["reach"] or np.inf)
    image[is_far] = 0
    axes.imshow(image, extent=tuple(box), origin="lower", aspect="auto", interpolation="nearest")
    if look["sites"] and len(sites) <= MAX_SITES:
        axes.scatter(*sites.T, s=20 if len(sites) <= FEW_CELLS else 1.5, c="#00000066", lw=0)


def _borders(labels: np.ndarray) -> np.ndarray:
    is_border = np.zeros(labels.shape, bool)
    is_border[1:] = labels[1:] != labels[:-1]
    is_border[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return is_border
