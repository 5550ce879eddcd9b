"""Observed frequency against predicted probability."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from trustkit.plots.style import COLORS, MUTED, add_legend, blank

_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "hex", "star")
_VARIABLES = ("predicted", "observed", "lower", "upper", "n_samples")

Curves = xr.Dataset | Mapping[str, xr.Dataset]


class CalibrationPlot:
    """A calibration plot whose curves can be replaced by others of the same names."""

    def __init__(self, curves: Curves, *, title: str, width: int, height: int) -> None:
        self.figure = plot = blank(
            "predicted probability",
            "observed frequency",
            title=title,
            width=width,
            height=height,
            x_range=(-0.03, 1.03),
            y_range=(-0.03, 1.03),
        )
        ideal = plot.line([0, 1], [0, 1], color=MUTED, line_dash="dashed")
        self._sources = {name: ColumnDataSource(data) for name, data in _columns(curves).items()}
        entries, dots = {}, []
        looks = zip(self._sources.items(), cycle(COLORS), cycle(_MARKERS), strict=False)
        for (name, source), color, marker in looks:
            plot.segment("predicted", "lower", "predicted", "upper", source=source, color=color)
            line = plot.line("predicted", "observed", source=source, color=color, line_width=2)
            dots.append(
                plot.scatter(
                    "predicted", "observed", source=source, color=color, marker=marker, size=7
                )
            )
            entries[name] = [line, dots[-1]]
        bar = plot.line([np.nan], [np.nan], color=MUTED)
        entries |= {"calibrated": [ideal], "bars: 95% intervals": [bar]}
        per_row = int(width // (6 * max(map(len, entries)) + 25))
        add_legend(plot, entries, columns=max(1, min(per_row, len(entries))))
        tooltips = [("predicted", "@predicted{0.0%}"), ("observed", "@observed{0.0%}")]
        tooltips.append(("rows", "@n_samples{0,0}"))
        plot.add_tools(HoverTool(renderers=dots, tooltips=tooltips, visible=False))

    def show(self, curves: Curves) -> None:
        columns = _columns(curves)
        for name, source in self._sources.items():
            source.data.update(columns.get(name) or {key: np.empty(0) for key in _VARIABLES})


def _columns(curves: Curves) -> dict[str, dict[str, np.ndarray]]:
    """For each curve's name in the legend, its points that hold any rows."""
    columns = {}
    for prefix, dataset in ({"": curves} if isinstance(curves, xr.Dataset) else curves).items():
        if not isinstance(dataset, xr.Dataset) or not set(_VARIABLES) <= set(dataset.variables):
            raise ValueError("calibration_plot draws what tk.calibration_curve returns. Pass that.")
        values = {name: dataset.variables[name].values.astype(float) for name in _VARIABLES}
        names = dataset.variables["curve"].values.tolist()
        for row, name in enumerate(names):
            label = f"{prefix}: {name}" if prefix and len(names) > 1 else str(prefix or name)
            filled = values["n_samples"][row] > 0
            columns[label] = {key: table[row, filled] for key, table in values.items()}
    return columns


def calibration_plot(
    curves: Curves, *, title: str = "Calibration", width: int = 420, height: int = 420
) -> figure:
    """Draw the result of ``tk.calibration_curve``, or a dict that names several of them.

    A calibrated model's points lie on the diagonal, to within their intervals.

    >>> import trustkit as tk
    >>> curve = tk.calibration_curve([0, 1, 1], tk.Probabilities([0.2, 0.2, 0.9]))
    >>> calibration_plot({"forest": curve}).legend.items[0].label.value
    'forest'
    """
    return CalibrationPlot(curves, title=title, width=width, height=height).figure
