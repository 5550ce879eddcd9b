"""Observed frequency against predicted probability."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from trustkit.plots.style import COLORS, MUTED, add_legend, blank, dot_key, line_key

MIN_JOINED = 10
_FAINT = 0.25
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
        self._joined = {
            name: ColumnDataSource(_joined(s.data)) for name, s in self._sources.items()
        }
        entries, dots = {}, []
        looks = zip(self._sources.items(), cycle(COLORS), cycle(_MARKERS), strict=False)
        for (name, source), color, marker in looks:
            look = {"source": source, "color": color, "alpha": "alpha"}
            plot.segment("predicted", "lower", "predicted", "upper", **look)
            plot.line(source=self._joined[name], color=color, line_width=2)
            dots.append(plot.scatter("predicted", "observed", marker=marker, size=7, **look))
            line = line_key(plot, color=color, line_width=2)
            entries[name] = [line, dot_key(plot, marker=marker, color=color)]
        bar = line_key(plot, color=MUTED)
        faint = dot_key(plot, color=MUTED, alpha=_FAINT)
        entries |= {"calibrated": [ideal], "bars: 95% intervals": [bar]}
        entries[f"under {MIN_JOINED} rows"] = [faint]
        per_row = int(width // (6 * max(map(len, entries)) + 35))
        legend = add_legend(plot, entries, columns=max(1, min(per_row, len(entries))))
        self._faint_item = legend.items[-1]
        self._explain_faint_dots()
        tooltips = [("predicted", "@predicted{0.0%}"), ("observed", "@observed{0.0%}")]
        tooltips.append(("rows", "@n_samples{0,0}"))
        plot.add_tools(HoverTool(renderers=dots, tooltips=tooltips, visible=False))

    def show(self, curves: Curves) -> None:
        columns = _columns(curves)
        for name, source in self._sources.items():
            data = columns.get(name) or {key: np.empty(0) for key in source.data}
            if all(np.array_equal(values, source.data[key]) for key, values in data.items()):
                continue
            source.data.update(data)
            self._joined[name].data.update(_joined(data))
        self._explain_faint_dots()

    def _explain_faint_dots(self) -> None:
        counts = np.concatenate([source.data["n_samples"] for source in self._sources.values()])
        self._faint_item.visible = bool((counts < MIN_JOINED).any())


def _joined(points: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The points that a line goes through. Those of few rows would only make it zigzag."""
    is_solid = points["n_samples"] >= MIN_JOINED
    return {"x": points["predicted"][is_solid], "y": points["observed"][is_solid]}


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
            columns[label]["alpha"] = np.where(columns[label]["n_samples"] < MIN_JOINED, _FAINT, 1)
    return columns


def calibration_plot(
    curves: Curves, *, title: str = "Calibration", width: int = 420, height: int = 420
) -> figure:
    """Draw the result of ``tk.calibration_curve``, or a dict that names several of them.

    A calibrated model's points lie on the diagonal, to within their intervals. Points of fewer
    than 10 rows are faint, and are not joined.

    >>> import trustkit as tk
    >>> curve = tk.calibration_curve([0, 1, 1], tk.Probabilities([0.2, 0.2, 0.9]))
    >>> calibration_plot({"forest": curve}).legend.items[0].label.value
    'forest'
    """
    return CalibrationPlot(curves, title=title, width=width, height=height).figure
