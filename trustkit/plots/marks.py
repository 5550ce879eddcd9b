"""Marks that several figures use, and the legend and tooltips that explain them."""

from collections.abc import Mapping, Sequence
from typing import Any

from bokeh import models
from bokeh.models import ColumnDataSource, Glyph, GlyphRenderer
from bokeh.plotting import figure

from trustkit.plots.changes import Changes
from trustkit.plots.style import BLUE, INK, MUTED, SMALL_SIZE

DASHED: dict[str, Any] = {"color": MUTED, "line_dash": "dashed"}  # where a sound model would lie

# Entries flow onto as many lines as the figure's width needs.
_LEGEND_CSS = """
:host { width: max-content; max-width: 100% }
.bk-grid { display: flex !important; flex-wrap: wrap; justify-content: center;
           width: auto !important; gap: 2px 14px !important }
.bk-label { white-space: normal !important; overflow-wrap: anywhere }
"""


def error_bars(
    plot: figure,
    source: ColumnDataSource,
    place: str = "x",
    value: str = "y",
    sideways: bool = False,
    *,
    color: str = BLUE,
    alpha: float | str = 1,
    **dot: Any,
) -> list[GlyphRenderer]:
    """A bar from the column "lower" to "upper" at each `place`, and a dot at its `value`."""
    ends = ((name, place) if sideways else (place, name) for name in ("lower", "upper", value))
    low, high, middle = ends
    look = {"source": source, "color": color, "alpha": alpha}
    bars = plot.segment(*low, *high, line_width=2 if sideways else 1, **look)
    return [bars, plot.scatter(*middle, **{"size": 9 if sideways else 7} | dot, **look)]


def band(plot: figure, source: ColumnDataSource) -> tuple[GlyphRenderer, GlyphRenderer]:
    """A line through the columns "x" and "y", and the area from "lower" to "upper"."""
    area = plot.varea("x", "lower", "upper", source=source, color=BLUE, alpha=0.2)
    return plot.line(source=source, color=BLUE, line_width=2.5), area


def add_tooltips(plot: figure, marks: list[GlyphRenderer], lines: Any, **options: Any) -> None:
    """`lines` are pairs of a label and a field. The toolbar gets no button for them."""
    plot.add_tools(models.HoverTool(renderers=marks, tooltips=lines, visible=False, **options))


def swatch(fill: str | None, line: str | None = None, **look: Any) -> Glyph:
    """A legend's key for an area of a canvas, which is no mark that Bokeh knows of."""
    return models.Quad(left=0, right=0, top=0, bottom=0, fill_color=fill, line_color=line, **look)


def add_legend(plot: figure, entries: Mapping[str, Sequence[GlyphRenderer | Glyph]]) -> None:
    """Explain marks below the figure, where the legend can hide no data.

    Bokeh draws no key for an empty mark, and rebuilds a legend whenever its marks' data change. So
    a mark that is still to be filled gets a hidden twin, with the same glyph and one fixed row.
    """
    row, view = ColumnDataSource(), models.CDSView()

    def key(mark: GlyphRenderer | Glyph) -> GlyphRenderer:
        if isinstance(mark, GlyphRenderer):
            if all(map(len, mark.data_source.data.values())):
                return mark
            row.data.update({column: [1] for column in mark.data_source.data})
            mark = mark.glyph
        return plot.add_glyph(row, mark, view=view, visible=False)

    legend = models.Legend(
        items=[
            models.LegendItem(label={"value": label}, renderers=list(map(key, marks)))
            for label, marks in entries.items()
        ],
        orientation="horizontal",
        location="center",
        border_line_color=None,
        background_fill_alpha=0,
        label_text_font_size=SMALL_SIZE,
        label_text_color=INK,
        glyph_height=16,
        label_height=16,
        margin=2,
        label_standoff=4,
        stylesheets=[_LEGEND_CSS],
    )
    plot.add_layout(legend, "below")


def explain(plot: figure, is_shown: Mapping[str, Any]) -> Changes:
    """Show or hide entries of the legend, by their labels."""
    items = {item.label.value: item for item in plot.legend[0].items}
    return {(item, "visible"): is_shown[k] for k, item in items.items() if k in is_shown}
