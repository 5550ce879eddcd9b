"""Observed frequency against predicted probability."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import HoverTool
from bokeh.plotting import figure

from trustkit.plots.changes import ByRegion, Changes, apply, change, empty_source
from trustkit.plots.style import COLORS, MUTED, add_legend, blank, dot_key, line_key

MIN_JOINED = 10  # A line through points of fewer rows would only zigzag.
_FAINT = 0.25
_TOPS = np.array([0.01, 0.03, 0.1, 0.3, 1])
_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "hex", "star")
_VARIABLES = ("predicted", "observed", "lower", "upper", "n_samples")

Curves = xr.Dataset | Mapping[str, xr.Dataset]
Points = dict[str, np.ndarray]  # each as (point,) or (group, point)


class CalibrationPlot:
    """A calibration plot for curves that are named as those of `like`, without too small points."""

    def __init__(
        self, like: Curves, *, title: str, width: int, height: int, min_rows: int = 1
    ) -> None:
        self._least = (min_rows, max(min_rows, MIN_JOINED))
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
        self._sources = {
            name: (empty_source(*_VARIABLES, "alpha"), empty_source("predicted", "observed"))
            for name in _by_name(like)
        }
        entries, dots = {}, []
        looks = zip(self._sources.items(), cycle(COLORS), cycle(_MARKERS), strict=False)
        for (name, (points, joined)), color, marker in looks:
            look = {"source": points, "color": color, "alpha": "alpha"}
            plot.segment("predicted", "lower", "predicted", "upper", **look)
            plot.line("predicted", "observed", source=joined, color=color, line_width=2)
            dots.append(plot.scatter("predicted", "observed", marker=marker, size=7, **look))
            entries[name] = [dot_key(plot, marker=marker, color=color)]
        entries |= {"calibrated": [ideal], "bars: 95% intervals": [line_key(plot, color=MUTED)]}
        entries[f"under {MIN_JOINED} rows"] = [dot_key(plot, color=MUTED, alpha=_FAINT)]
        per_row = int(width // (6 * max(map(len, entries)) + 35))
        legend = add_legend(plot, entries, columns=max(1, min(per_row, len(entries))))
        self._faint_item = legend.items[-1]
        tooltips = [("predicted", "@predicted{0.0%}"), ("observed", "@observed{0.0%}")]
        tooltips.append(("rows", "@n_samples{0,0}"))
        plot.add_tools(HoverTool(renderers=dots, tooltips=tooltips, visible=False))

    def show(self, curves: Curves) -> Changes:
        changes, has_faint = Changes(), False
        for name, points in _by_name(curves).items():
            for source, least in zip(self._sources[name], self._least, strict=True):
                is_drawn = points["n_samples"] >= least
                changes |= change(source, **{k: points[k][is_drawn] for k in source.data})
            has_faint |= bool((points["alpha"][points["n_samples"] >= self._least[0]] < 1).any())
        return (
            changes
            | change(self._faint_item, visible=has_faint)
            | self._zoom(*_span(curves).tolist())
        )

    def _zoom(self, start: Any, end: Any) -> Changes:
        across, up = self.figure.x_range, self.figure.y_range
        ends = {"start": start, "end": end, "reset_start": start, "reset_end": end}
        return change(across, **ends) | change(up, **ends)

    def show_by_region(self, of_all: Curves, of_groups: Curves, has: np.ndarray) -> Changes:
        """The curves of the selected region, or of all rows. The mask `has` says which have any."""
        changes = self.show(of_all)
        for name, points in _by_name(of_groups).items():
            for source, least in zip(self._sources[name], self._least, strict=True):
                is_drawn, counts = points["n_samples"] >= least, np.zeros(len(has) + 1, np.int32)
                counts[1:][has] = is_drawn.sum(axis=1)
                offsets = counts.cumsum(dtype=np.int32)
                for column in source.data:
                    each = points[column][is_drawn].round(3).astype(np.float32)  # As tooltips show.
                    changes[source, column] = ByRegion(changes[source, column], each, offsets)
        spans = np.tile(_span(of_all)[:, None], len(has))
        spans[:, has] = _span(of_groups)
        if (_span(of_all) != spans.T).any():
            changes |= self._zoom(*map(ByRegion, _span(of_all).tolist(), spans.tolist()))
        has_faint = changes[self._faint_item, "visible"]
        return changes | change(
            self._faint_item, visible=ByRegion(has_faint, self._least[0] < MIN_JOINED)
        )


def _span(curves: Curves) -> np.ndarray:
    """The ends of the axes. The chances of a rare event would all lie in one corner."""
    points = _by_name(curves).values()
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
