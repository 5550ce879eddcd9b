"""The look that all figures share, and how their text is written."""

import re
import textwrap
from functools import partial
from typing import Any

from bokeh.models import Column, CustomJSTickFormatter, LayoutDOM, LinearAxis, Row, WheelZoomTool
from bokeh.plotting import figure

#: Okabe and Ito's colours, which stay apart under each kind of colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#000000")
BLUE, RED, _, _, _, SKY, YELLOW, _ = COLORS
VERDICT_COLORS = {"trusted": SKY, "inconclusive": "#D0D0D0", "miscalibrated": RED}
INK, MUTED, OUTLINE, GRID = "#222222", "#777777", "#CCCCCC", "#EEEEEE"
SELECTED = "#0033CC"  # as in canvas.js
LABEL_SIZE, SMALL_SIZE = "13px", "12px"
LINE_PIXELS, LETTER_PIXELS = 16, 7  # about what a label takes, as only the page can measure it
AXIS_PIXELS = 70  # likewise for an upright axis of numbers, with its label

# 0.0002 and 100,000, where Bokeh would write 2.000e-4 and 1.000e+5. Years get no comma.
NUMBER_IN_JS = r"""
const sizes = [[1e12, "T"], [1e9, "B"], [1e6, "M"]]
const [size, unit] = sizes.find(([s]) => Math.abs(tick) >= s) ?? [1, ""]
const [whole, ...rest] = `${+(tick / size).toPrecision(12)}`.split(".")
const grouped = Math.abs(whole) < 1e4 ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",")
return [grouped, ...rest].join(".").replace("-", "−") + unit
"""


def tick_label(value: float) -> str:
    """A number as `NUMBER_IN_JS` writes it."""
    sizes = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
    size, unit = next(((s, u) for s, u in sizes if abs(value) >= s), (1, ""))
    grouping = "," if abs(value / size) >= 1e4 else ""
    return f"{value / size + 0:{grouping}.12g}{unit}".replace("-", "−")


def literal(text: object) -> str:
    """Text that Bokeh will not typeset as TeX: an invisible word joiner splits each delimiter."""
    return re.sub(r"(?<=\$)(?=\$)|(?<=\\)(?=[\[(])", "\u2060", str(text))


def wrapped(label: object, pixels: float) -> str:
    """A label on even lines that fit, since Bokeh would cut off its ends.

    >>> print(wrapped("median_income_of_the_block", 160))
    median_income_
    of_the_block
    """
    most = max(int(pixels / LETTER_PIXELS), 16)

    def broken(line: str) -> str:
        if len(line) <= most:
            return line
        words = line.replace("_", "_ ")  # A line may end after an underscore too.
        least = min(max(map(len, words.split()), default=1), most)
        fewest = min((textwrap.wrap(words, width) for width in range(least, most + 1)), key=len)
        return "\n".join(fewest).replace("_ ", "_")

    return literal("\n".join(map(broken, str(label).splitlines())))


def wrapped_title(title: object, pixels: float) -> str:
    return wrapped(title, 0.9 * pixels)  # Its letters are larger, and bold.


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
        title=wrapped_title(title, width - AXIS_PIXELS),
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
    plot.outline_line_color = OUTLINE
    plot.grid.grid_line_color = GRID
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_font_size=LABEL_SIZE,
            axis_label_text_color=INK,
            major_label_text_font_size=SMALL_SIZE,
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
    text = getattr(getattr(layout, "title", None), "text", "") or "untitled"
    return str(text).replace("_\n", "_").replace("\n", " ")
