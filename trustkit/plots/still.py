"""Bokeh figures as one PNG, drawn with no browser: what a notebook keeps when it is saved."""

import warnings
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from bokeh import models
from matplotlib import colors, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageOps

from trustkit.plots.axes import MILLISECONDS_PER_DAY
from trustkit.plots.still_marks import PIXEL, draw_marks, legend_key
from trustkit.plots.style import INK, MUTED, tick_label

MAX_BYTES = 200_000  # A notebook holds a third more, as text.
PAGE_WIDTH = 1060
SHARPNESS = 1.5  # Pixels of the picture for each one on the page.
_STYLE: dict[Any, Any] = {
    "font.size": 11 * PIXEL,
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": "#CCCCCC",
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}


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
    inches = np.array([plot.width or 600, plot.height or 600]) * PIXEL / 72
    figure = Figure(tuple(inches), dpi=SHARPNESS * 72 / PIXEL, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(_plain(getattr(plot.title, "text", "")), size=12 * PIXEL, wrap=True)
    _set_axis(axes, "x", [*plot.below, *plot.above], plot.x_range, plot.x_scale)
    _set_axis(axes, "y", [*plot.left, *plot.right], plot.y_range, plot.y_scale)
    if any(part.visible for part in plot.center if isinstance(part, models.Grid)):
        axes.grid(color="#EEEEEE")
    if left_out := draw_marks(axes, plot):
        note = f"Only in the live figure: {', '.join(left_out)}"
        axes.text(0.02, 0.02, note, transform=axes.transAxes, backgroundcolor="white")
    for part in [*plot.center, *plot.below, *plot.above, *plot.left, *plot.right]:
        if isinstance(part, models.ColorBar) and part.visible:
            _add_color_bar(figure, axes, part)
        elif isinstance(part, models.Legend) and part.visible:
            _add_legend(figure, part, plot.width or 600)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of missing letters
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _set_axis(axes: Axes, side: str, parts: list[Any], extent: Any, scale: Any) -> None:
    drawn = getattr(axes, f"{side}axis")
    axis = next((part for part in parts if isinstance(part, models.Axis)), models.LinearAxis())
    axes.set(**{f"{side}label": _plain(axis.axis_label or "")})
    if isinstance(scale, models.LogScale):
        axes.set(**{f"{side}scale": "log"})
        drawn.set_minor_locator(ticker.NullLocator())
    else:
        drawn.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    drawn.set_major_formatter(lambda tick, _: tick_label(round(tick, 15)))
    if isinstance(extent, models.FactorRange):
        drawn.set_ticks(np.arange(len(extent.factors)) + 0.5, [str(f) for f in extent.factors])
        axes.set(**{f"{side}lim": (0, len(extent.factors))})
    elif isinstance(extent.start, float | int) and np.isfinite([extent.start, extent.end]).all():
        axes.set(**{f"{side}lim": (extent.start, extent.end)})
    if isinstance(axis.ticker, models.CustomJSTicker) and axis.tags:
        drawn.set_ticks(*_ticks(drawn, *axis.tags))
    elif isinstance(axis, models.DatetimeAxis):
        drawn.set_major_formatter(lambda tick, _: str(np.datetime64(int(tick), "ms"))[:10])
    elif isinstance(axis.ticker, models.FixedTicker):
        drawn.set_major_locator(ticker.FixedLocator(axis.ticker.ticks))
    if isinstance(slant := axis.major_label_orientation, float) and slant:
        for label in drawn.get_ticklabels():
            label.set(rotation=np.degrees(slant), ha="right", rotation_mode="anchor")


def _ticks(
    drawn: Any, rule: str, first: float, named: list[float], labels: list[str], room: float
) -> tuple[list[float], list[str]]:
    """The ticks that the page would choose; see `plots.axes`."""
    start, end = drawn.get_view_interval()
    regular: Any = drawn.get_majorticklocs() if rule else []
    texts = [tick_label(round(tick, 15)) for tick in regular]
    if rule == "date":
        locator = AutoDateLocator(minticks=3, maxticks=6)
        days = locator.tick_values(*(np.datetime64(int(t), "ms").item() for t in (start, end)))
        regular, texts = (
            days * MILLISECONDS_PER_DAY,
            ConciseDateFormatter(locator).format_ticks(days),
        )
    candidates = [*zip(named, labels, strict=True)]
    candidates += [
        pair for pair in zip(regular, texts, strict=True) if not named or pair[0] >= first
    ]
    kept: dict[float, str] = {}
    for tick, label in candidates:
        if start <= tick <= end and all(abs(tick - k) * room >= end - start for k in kept):
            kept[tick] = label
    return list(kept), list(kept.values())


def _add_color_bar(figure: Figure, axes: Axes, bar: models.ColorBar) -> None:
    mapper = bar.color_mapper
    if not isinstance(bar.ticker, models.FixedTicker):  # Not of a Canvas.
        return
    shades = ScalarMappable(
        colors.Normalize(mapper.low, mapper.high), colors.ListedColormap(mapper.palette)
    )
    ticks = np.array(bar.ticker.ticks)
    values = (
        [float(f"{10**t:.2g}") for t in ticks] if bar.formatter.args["isLog"] else ticks.round(15)
    )
    drawn = figure.colorbar(shades, ax=axes, label=_plain(bar.title), aspect=30, pad=0.02)
    drawn.set_ticks(ticks.tolist(), labels=[tick_label(value) for value in values])


def _add_legend(figure: Figure, legend: models.Legend, width: int) -> None:
    items = [i for i in legend.items if i.visible and i.renderers and hasattr(i.label, "value")]
    if labels := [str(item.label.value) for item in items]:
        keys: Any = [tuple(legend_key(renderer) for renderer in item.renderers) for item in items]
        fitting = max(1, int(width // (5.5 * max(map(len, labels)) + 35)))
        figure.legend(
            keys,
            labels,
            loc="outside lower center",
            ncols=fitting,
            frameon=False,
            columnspacing=1,
            handletextpad=0.4,
            borderpad=0,
        )


def _plain(text: Any) -> str:
    return str(text).replace("\u2060", "")
