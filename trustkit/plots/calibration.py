"""Observed frequency against predicted probability."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import Line, Scatter
from bokeh.plotting import figure

from trustkit.plots.changes import ByRegion, Changes, apply, change, empty_source, span
from trustkit.plots.marks import DASHED, add_legend, add_tooltips, error_bars, explain
from trustkit.plots.style import COLORS, MUTED, blank

MIN_JOINED = 10  # A line through points of fewer rows would only zigzag.
_FAINT, _FAINT_KEY = 0.25, f"under {MIN_JOINED} rows"  # Such points' opacity, and their legend.
_TOPS = np.array([0.01, 0.03, 0.1, 0.3, 1])  # So few ends of the axes that a tap seldom moves them.
_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "hex", "star")
_VARIABLES = ("predicted", "observed", "lower", "upper", "n_samples")

Curves = xr.Dataset | Mapping[str, xr.Dataset]
Points = dict[str, np.ndarray]  # each as (point,) or (group, point)


class CalibrationPlot:
    """A calibration plot for curves that are named as those of `like`, without too small points."""

    def __init__(self, like: Curves, min_rows: int = 1, **size: Any) -> None:
        labels = "predicted probability", "observed frequency"
        self.figure = plot = blank(*labels, x_range=(0, 1), y_range=(0, 1), **size)
        self._min_rows = min_rows
        self._layers = []  # A curve's name, a source, and the fewest rows of a point in that.
        ideal, dots = plot.line([0, 1], [0, 1], **DASHED), {}
        for name, color, marker in zip(_by_name(like), cycle(COLORS), cycle(_MARKERS)):
            points, joined = empty_source(*_VARIABLES, "alpha"), empty_source(*_VARIABLES[:2])
            plot.line("predicted", "observed", source=joined, color=color, line_width=2)
            look: dict[str, Any] = {"color": color, "alpha": "alpha", "marker": marker}
            _, dots[name] = error_bars(plot, points, "predicted", "observed", **look)
            self._layers += [(name, points, min_rows), (name, joined, max(min_rows, MIN_JOINED))]
        faint = Scatter(x=0, y=0, fill_color=MUTED, fill_alpha=_FAINT, line_color=None)
        bars = Line(x=0, y=0, line_color=MUTED)
        keys = dots | {"calibrated": ideal, "bars: 95% intervals": bars, _FAINT_KEY: faint}
        add_legend(plot, {label: [key] for label, key in keys.items()})
        shares = [("predicted", "@predicted{0.0%}"), ("observed", "@observed{0.0%}")]
        add_tooltips(plot, list(dots.values()), [*shares, ("rows", "@n_samples{0,0}")])

    def show(self, curves: Curves) -> Changes:
        named, changes = _by_name(curves), Changes()
        for name, source, least in self._layers:
            is_drawn = named[name]["n_samples"] >= least
            changes |= change(source, **{k: named[name][k][is_drawn] for k in source.data})
        has_faint = any((values < 1).any() for (_, k), values in changes.items() if k == "alpha")
        changes |= explain(self.figure, {_FAINT_KEY: has_faint})
        return changes | self._zoom(*_ends(named).tolist())

    def show_by_region(self, of_all: Curves, of_groups: Curves, has: np.ndarray) -> Changes:
        """The curves of the selected region, or of all rows. The mask `has` says which have any."""
        changes, named = self.show(of_all), _by_name(of_groups)
        for name, source, least in self._layers:
            is_drawn, counts = named[name]["n_samples"] >= least, np.zeros(len(has) + 1, np.int32)
            counts[1:][has] = is_drawn.sum(axis=1)
            offsets = counts.cumsum(dtype=np.int32)
            for column in source.data:  # Three digits are all that a tooltip shows.
                each = named[name][column][is_drawn].round(3).astype(np.float32)
                changes[source, column] = ByRegion(changes[source, column], each, offsets)
        usual = _ends(_by_name(of_all))
        ends = np.tile(usual[:, None], len(has))
        ends[:, has] = _ends(named)
        if (usual != ends.T).any():
            changes |= self._zoom(*map(ByRegion, usual.tolist(), ends.tolist()))
        faint = self.figure.legend[0].items[-1], "visible"
        return changes | {faint: ByRegion(changes[faint], self._min_rows < MIN_JOINED)}

    def _zoom(self, start: Any, end: Any) -> Changes:
        return span(self.figure.x_range, start, end) | span(self.figure.y_range, start, end)


def _ends(curves: dict[str, Points]) -> np.ndarray:
    """Those of the axes. The chances of a rare event would all lie in one corner."""
    points = curves.values()
    highest = np.max([np.nan_to_num(p[k]).max(axis=-1) for p in points for k in _VARIABLES[:2]], 0)
    return np.multiply.outer([-0.03, 1.03], _TOPS[np.searchsorted(_TOPS[:-1], 1.2 * highest)])


def _by_name(curves: Curves) -> dict[str, Points]:
    """The points of each curve, by its name in the legend."""
    found = {}
    for prefix, dataset in ({"": curves} if isinstance(curves, xr.Dataset) else curves).items():
        if not isinstance(dataset, xr.Dataset) or not set(_VARIABLES) <= set(dataset.variables):
            raise ValueError("calibration_plot draws what tk.calibration_curve returns. Pass that.")
        values = {name: dataset.variables[name].values.astype(float) for name in _VARIABLES}
        values["alpha"] = np.where(values["n_samples"] < MIN_JOINED, _FAINT, 1)
        names = dataset.variables["curve"].values.tolist()
        for row, name in enumerate(names):
            label = f"{prefix}: {name}" if prefix and len(names) > 1 else str(prefix or name)
            found[label] = {key: table[..., row, :] for key, table in values.items()}
    return found


def calibration_plot(
    curves: Curves, *, title: str = "Calibration", width: int = 420, height: int = 420
) -> figure:
    """Draw calibration curves. A calibrated model's lie on the diagonal, within their intervals.

    Points of fewer than 10 rows are faint, and are not joined.

    Parameters
    ----------
    curves : xarray.Dataset or dict
        The result of ``tk.calibration_curve``, or several of them by name.
    title : str
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> import trustkit as tk
    >>> curve = tk.calibration_curve([0, 1, 1], tk.Probabilities([0.2, 0.2, 0.9]))
    >>> calibration_plot({"forest": curve}).legend.items[0].label.value
    'forest'
    """
    plot = CalibrationPlot(curves, title=title, width=width, height=height)
    apply(plot.show(curves))
    return plot.figure
