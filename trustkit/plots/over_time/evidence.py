"""A monitor's evidence against its threshold."""

from math import ceil, floor, log10

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, FixedTicker, LogScale
from bokeh.plotting import figure

from trustkit.plots.axes import Axis, figure_over
from trustkit.plots.marks import DASHED, add_legend, add_tooltips
from trustkit.plots.over_time.effects import moments_of
from trustkit.plots.over_time.time_axis import TimeAxis
from trustkit.plots.over_time.timeline import LEFT_PIXELS, MOMENT_LOOKS
from trustkit.plots.style import BLUE
from trustkit.plots.text import tick_label

# The axis ends at these factors of 1 and of the threshold, so that the crossing stays easy to see.
_LEAST, _MOST = 1e-3, 1e2
_PADDING = 1.5  # a factor at both ends of the axis
_FEW_POINTS = 60  # More would merge into the line.


def evidence_plot(result: xr.Dataset, time: TimeAxis, *, width: int, height: int) -> figure:
    """Of each run, the period with the most evidence. It is counted up to the first alarm only."""
    threshold = float(result["alarm_threshold"])
    periods = time.runs.argmax(result["evidence"].values)
    if (is_alarm := result["is_alarm"].values).any():
        ringing = is_alarm.argmax()
        periods = np.append(periods[: time.runs.run[ringing]], ringing)
    evidence = result["evidence"].values[periods]
    lowest = floor(log10(np.clip(evidence.min(), _LEAST, 1)))
    highest = ceil(log10(np.clip(evidence.max(), threshold, _MOST * threshold)))
    low, high = 10.0**lowest, 10.0**highest

    up = Axis("evidence (log scale)", (low / _PADDING, high * _PADDING))
    plot = figure_over(time.axis, up, title="Evidence of a fault", width=width, height=height)
    plot.update(y_scale=LogScale(), min_border_left=LEFT_PIXELS)
    plot.yaxis.ticker = FixedTicker(ticks=[10.0**power for power in range(lowest, highest + 1)])

    places, heights = time.place(result["period"].values[periods]), evidence.clip(low, high)
    names = time.names[: len(periods)]
    source = ColumnDataSource({"x": places, "y": heights, "value": evidence, "when": names})
    line = plot.line(source=source, color=BLUE, line_width=2)
    dots = plot.scatter(source=source, color=BLUE, size=6 if len(places) <= _FEW_POINTS else 2)
    keys = {"evidence": [line]}
    for entry, marker, is_beyond in (
        ("above the axis", "triangle", evidence > high),
        ("below the axis", "inverted_triangle", evidence < low),
    ):
        if is_beyond.any():
            beyond = places[is_beyond], heights[is_beyond]
            keys[entry] = [plot.scatter(*beyond, marker=marker, color=BLUE, size=9)]
    threshold_name = f"threshold, {tick_label(float(f'{threshold:.3g}'))}"
    keys[threshold_name] = [plot.hspan([threshold], **DASHED)]
    if is_alarm.any():
        for moment, at in moments_of(result, time, finding=0).items():
            keys[moment.value] = [plot.vspan(at, **MOMENT_LOOKS[moment])]
    add_legend(plot, keys)
    add_tooltips(plot, [dots], {"when": "@when", "evidence": "@value"})
    return plot
