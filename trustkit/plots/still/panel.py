"""One Bokeh plot as a Matplotlib figure: its frame, marks, legend and colour bar."""

import warnings
from typing import Any

import numpy as np
from bokeh import models
from matplotlib import cm, colors, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from trustkit.plots import style
from trustkit.plots.marks import has_rows
from trustkit.plots.painting import COLOR_BAR_NAME, IMAGE_NAME
from trustkit.plots.still.canvas import draw_canvas
from trustkit.plots.still.glyphs import PIXEL, Glyphs
from trustkit.plots.still.ticks import label_axis
from trustkit.plots.text import as_typed

SHARPNESS = 1.5  # pixels of the picture for each one on the page
_PAGE_DPI = 96  # as CSS defines it
_DEFAULT_SIZE = 600  # Bokeh's own
_KEY_PIXELS = 35  # what a legend's entry takes besides its letters
_LETTER_PIXELS = 5.5  # in the legend's font
_STYLE: dict[Any, Any] = {
    "font.size": 11 * PIXEL,
    "text.parse_math": False,
    "text.color": style.INK,
    "axes.edgecolor": style.OUTLINE,
    "grid.color": style.GRID,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "xtick.color": style.MUTED,
    "ytick.color": style.MUTED,
    "xtick.labelcolor": style.INK,
    "ytick.labelcolor": style.INK,
}


@rc_context(_STYLE)
def panel_of(plot: models.Plot) -> Image.Image:
    """A picture of one plot, `SHARPNESS` times as large as on the page."""
    canvas = FigureCanvasAgg(_figure_of(plot))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of missing letters
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _figure_of(plot: models.Plot) -> Figure:
    width = plot.width or _DEFAULT_SIZE
    height = plot.height or _DEFAULT_SIZE
    inches = (width / _PAGE_DPI, height / _PAGE_DPI)
    figure = Figure(inches, dpi=_PAGE_DPI * SHARPNESS, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(as_typed(getattr(plot.title, "text", "")), size=12 * PIXEL, wrap=True)
    axes.grid(any(grid.visible for grid in plot.grid))
    axes.set(xscale=_scale_name(plot.x_scale), yscale=_scale_name(plot.y_scale))
    _draw_marks(axes, plot)
    axes.set(xlim=_limits(plot.x_range), ylim=_limits(plot.y_range))
    label_axis(axes.xaxis, next(iter(plot.xaxis), models.LinearAxis()), plot.x_range)
    label_axis(axes.yaxis, next(iter(plot.yaxis), models.LinearAxis()), plot.y_range)
    for part in [*plot.center, *plot.below, *plot.above, *plot.left, *plot.right]:
        if isinstance(part, models.Legend) and part.visible:
            _add_legend(figure, part, width)
        elif part.name == COLOR_BAR_NAME and part.visible:
            _add_color_bar(figure, axes, part)
    return figure


def _scale_name(scale: models.Scale) -> str:
    return "log" if isinstance(scale, models.LogScale) else "linear"


def _limits(axis_range: models.Range) -> tuple[float, float] | None:
    """The ends of an axis, or None if they are left to the data."""
    if isinstance(axis_range, models.FactorRange):
        return 0, len(axis_range.factors)
    ends = axis_range.start, axis_range.end
    is_set = isinstance(axis_range.start, float | int) and np.isfinite(ends).all()
    return ends if is_set else None


def _draw_marks(axes: Axes, plot: models.Plot) -> None:
    """Draw all that can be drawn. Users may show any figure, so other glyphs are named."""
    left_out = []
    for renderer in plot.renderers:
        if renderer.name == IMAGE_NAME:
            draw_canvas(axes, plot)
        elif renderer.visible:
            try:
                if has_rows(renderer):
                    Glyphs(renderer, plot).draw(axes)
            except (AttributeError, KeyError, TypeError, ValueError):
                left_out.append(type(getattr(renderer, "glyph", renderer)).__name__)
    if left_out:
        note = f"Only in the live figure: {', '.join(dict.fromkeys(left_out))}"
        axes.text(0.02, 0.02, note, transform=axes.transAxes, backgroundcolor="white")
    for artist in [*axes.lines, *axes.collections]:
        artist.set_zorder(1)  # Bokeh draws marks in the order in which they were added.
    axes.autoscale_view()


def _add_color_bar(figure: Figure, axes: Axes, bar: models.ColorBar) -> None:
    mapper = bar.color_mapper
    ends = colors.Normalize(mapper.low, mapper.high)
    shades = cm.ScalarMappable(ends, colors.ListedColormap(mapper.palette))
    drawn = figure.colorbar(shades, ax=axes, label=as_typed(bar.title), aspect=30, pad=0.02)
    ticks = bar.formatter.args
    drawn.set_ticks(ticks["places"], labels=ticks["labels"])


def _add_legend(figure: Figure, legend: models.Legend, width: int) -> None:
    """Add the entries whose labels are fixed texts, in as many columns as fit."""
    shown = [item for item in legend.items if item.visible and item.renderers]
    items = [item for item in shown if hasattr(item.label, "value")]
    if not items:
        return
    labels = [str(item.label.value) for item in items]
    keys: Any = [tuple(Glyphs(each).key() for each in item.renderers) for item in items]
    entry_pixels = _LETTER_PIXELS * max(map(len, labels)) + _KEY_PIXELS
    figure.legend(
        keys,
        labels,
        loc="outside lower center",
        ncols=max(1, int(width // entry_pixels)),
        frameon=False,
        columnspacing=1,
        handletextpad=0.4,
        borderpad=0,
    )
