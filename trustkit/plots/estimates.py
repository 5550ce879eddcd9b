"""The plain figure of estimates with their intervals."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

from trustkit.plots.axes import Axis, figure_over
from trustkit.plots.marks import DASHED, add_legend, add_tooltips, error_bars
from trustkit.plots.style import COLORS


def estimates_plot(
    series: Mapping[str, dict[str, Any]],
    *,
    along: Axis,
    label: str,
    ideal: float,
    ideal_name: str,
    tooltips: Mapping[str, str] | None = None,
    title: str,
    width: int,
    height: int,
) -> figure:
    """Draw estimates with their intervals, beside a dashed line at the `ideal` value.

    `series` holds a table for each entry of the legend, with the columns "place", "estimate",
    "lower" and "upper". Categories go up the side, where there is room for their names. Along
    numbers, a faint line joins the places in a further column, "joined".
    """
    ends = [table[end] for table in series.values() for end in ("estimate", "lower", "upper")]
    values = Axis.around(label, ideal, *ends)
    if along.is_category:
        plot = figure_over(values, along, title=title, width=width, height=height)
        ideal_line = plot.vspan([ideal], **DASHED)
    else:
        plot = figure_over(along, values, title=title, width=width, height=height)
        ideal_line = plot.hspan([ideal], **DASHED)

    entries = {}
    for (name, table), color in zip(series.items(), cycle(COLORS)):
        source = ColumnDataSource(table)
        if not along.is_category:
            plot.line("joined", "estimate", source=source, color=color, alpha=0.35)
        entries[name] = error_bars(
            plot, source, "place", "estimate", sideways=along.is_category, color=color
        )
    add_legend(plot, {**entries, ideal_name: [ideal_line]})
    if tooltips:
        add_tooltips(plot, [marks.dots for marks in entries.values()], tooltips)
    return plot
