"""The look that all figures share."""

import re
import textwrap
from collections.abc import Iterable
from functools import partial
from typing import Any

from bokeh.document import Document
from bokeh.models import (
    Column,
    ColumnDataSource,
    CustomJSTickFormatter,
    Glyph,
    GlyphRenderer,
    LayoutDOM,
    Legend,
    LegendItem,
    Line,
    LinearAxis,
    Row,
    Scatter,
    WheelZoomTool,
)
from bokeh.plotting import figure

#: Okabe and Ito's colours, which stay apart under each kind of colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#000000")
VERDICT_COLORS = {"trusted": "#56B4E9", "inconclusive": "#D0D0D0", "miscalibrated": "#D55E00"}
INK = "#222222"
MUTED = "#777777"
SELECTED = "#0033CC"
LINE_PIXELS, LETTER_PIXELS = 16, 7

# 0.0002 and 100,000, where Bokeh would write 2.000e-4 and 1.000e+5. Years get no comma.
NUMBER_IN_JS = r"""
const sizes = [[1e12, "T"], [1e9, "B"], [1e6, "M"]]
const [size, unit] = sizes.find(([s]) => Math.abs(tick) >= s) ?? [1, ""]
const [whole, ...rest] = `${+(tick / size).toPrecision(12)}`.split(".")
const grouped = Math.abs(whole) < 1e4 ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",")
return [grouped, ...rest].join(".").replace("-", "−") + unit
"""

_INSIDE_MATH_DELIMITER = re.compile(r"(?<=\$)(?=\$)|(?<=\\)(?=[\[(])")


def literal(text: object) -> str:
    """Text that Bokeh will not typeset as TeX: an invisible word joiner splits each delimiter."""
    return _INSIDE_MATH_DELIMITER.sub("\u2060", str(text))


def wrapped(label: str, pixels: float) -> str:
    """A label on as many lines as it needs, since Bokeh would cut off its ends."""
    letters = max(int(pixels / LETTER_PIXELS), 20)
    return literal(label if len(label) <= letters else textwrap.fill(label, letters))


def blank(
    x_label: str = "",
    y_label: str = "",
    *,
    title: str = "",
    width: int = 480,
    height: int = 340,
    **options: Any,
) -> figure:
    """An empty figure in trustkit's style, which shrinks to fit a narrow page.

    Parameters
    ----------
    x_label, y_label, title : str
        Shown as typed, never as TeX.
    width, height : int
        In pixels.
    **options
        Go to ``bokeh.plotting.figure``.

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> plot = blank("age", "risk", title="Risk by age")
    >>> _ = plot.line([20, 60], [0.6, 0.2], color=COLORS[0])
    >>> plot.xaxis.axis_label
    'age'
    """
    defaults: dict[str, Any] = {
        "tools": "pan,box_zoom,wheel_zoom,reset,save",
        "toolbar_location": "above",
        "sizing_mode": "stretch_width",
        "min_width": min(width, 240),  # A first paint at no width leaves specks at the left edge.
        "max_width": width,
        "min_border_right": 14,
    }
    plot = figure(
        title=literal(title),
        x_axis_label=literal(x_label),
        y_axis_label=literal(y_label),
        width=width,
        height=height,
        **defaults | options,
    )
    plot.toolbar.update(logo=None, autohide=True)
    for tool in plot.tools:
        if isinstance(tool, WheelZoomTool):
            tool.modifiers = {"ctrl": True}  # A bare wheel goes on scrolling the page.
            plot.toolbar.active_scroll = tool
    plot.title.update(text_font_size="14px", text_color=INK)
    plot.outline_line_color = "#CCCCCC"
    plot.grid.grid_line_color = "#EEEEEE"
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_font_size="13px",
            axis_label_text_color=INK,
            major_label_text_font_size="12px",
            axis_line_color=MUTED,
            major_tick_line_color=MUTED,
            major_tick_in=0,
            minor_tick_line_color=None,
        )
        if type(axis) is LinearAxis:
            axis.formatter = CustomJSTickFormatter(code=NUMBER_IN_JS)
    # A cell that ends with a plain Bokeh figure would show a list of its properties.
    plot._repr_html_, plot._repr_mimebundle_ = None, partial(_as_output, plot)
    return plot


def _as_output(plot: figure, **_options: Any) -> tuple[dict, dict]:
    from trustkit.plots.still import still_output  # Matplotlib is slow to import.

    data, metadata = still_output([plot], note="For a live figure, use tk.widgets.show(figure).")
    return data | {"text/plain": f"<Figure: {title_of(plot)}>"}, metadata


def title_of(layout: LayoutDOM) -> str:
    if isinstance(layout, Row | Column):
        return "; ".join(map(title_of, layout.children))
    return getattr(getattr(layout, "title", None), "text", "") or "untitled"


def tick_label(value: float) -> str:
    """A number as `NUMBER_IN_JS` writes it."""
    sizes = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
    size, unit = next(((s, u) for s, u in sizes if abs(value) >= s), (1, ""))
    grouping = "," if abs(value / size) >= 1e4 else ""
    return f"{value / size + 0:{grouping}.12g}{unit}".replace("-", "−")


def document_of(figures: Iterable[LayoutDOM]) -> Document:
    document = Document()
    with document.models.freeze():  # Else Bokeh walks all earlier figures again for each new one.
        for root in figures:
            document.add_root(root)
    return document


def _key(plot: figure, glyph: Glyph) -> GlyphRenderer:
    """A figure's keys share their empty data, as each model takes time to build and to show."""
    first = next((renderer for renderer in plot.renderers if renderer.name == "key"), None)
    shared = (
        {"source_or_glyph": first.data_source, "view": first.view}
        if first
        else {"source_or_glyph": ColumnDataSource()}
    )
    return plot.add_glyph(glyph=glyph, name="key", visible=False, **shared)


def dot_key(plot: figure, *, color: str = INK, alpha: float = 1, **look: Any) -> GlyphRenderer:
    """A mark for the legend alone. A legend is rebuilt whenever its marks' data change."""
    plain = {"fill_color": color, "line_color": color, "fill_alpha": alpha, "line_alpha": alpha}
    return _key(plot, Scatter(x=0, y=0, **plain | look))


def line_key(plot: figure, *, color: str, alpha: float = 1, **look: Any) -> GlyphRenderer:
    line = Line(x=0, y=0, line_color=color, line_alpha=alpha, **look)
    return _key(plot, line)


def add_legend(
    plot: figure, entries: dict[str, list[GlyphRenderer]], *, columns: int | None = None
) -> Legend:
    """Explain marks below the figure, where the legend can hide no data."""
    legend = Legend(
        items=[LegendItem(label={"value": text}, renderers=of) for text, of in entries.items()],
        orientation="horizontal",
        ncols=columns or "auto",
        location="center",
        border_line_color=None,
        background_fill_alpha=0,
        label_text_font_size="12px",
        label_text_color=INK,
        glyph_height=16,
        label_height=16,
        padding=0,
        margin=2,
        spacing=4,
        label_standoff=4,
        stylesheets=[".bk-grid { column-gap: 14px !important; }"],
    )
    plot.add_layout(legend, "below")
    return legend
