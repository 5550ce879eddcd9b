"""Noisy numbers of single rows as maps: the error before and after a repair, or a gap in loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.plotting import figure

from trustkit.measures.profiles import patches, profile_along
from trustkit.plots.audits import loss_gap_label
from trustkit.plots.axes import Axis, ColumnAxis, frame_changes
from trustkit.plots.calibration import MIN_JOINED
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply, change
from trustkit.plots.plane import Names, Plane, shuffled
from trustkit.plots.shading import Scale
from trustkit.support.results import check_result

_TOOLTIP = ("mean", "± 2 s.e.", "rows")
FEW_CATEGORIES = 12  # As many as `patches` keeps apart.


def _patches(axes: list[ColumnAxis]) -> np.ndarray:
    """Each of many categories is a patch by itself, since its neighbours are not like it."""
    widest = max(axes, key=lambda axis: axis.n_categories)
    if widest.n_categories <= FEW_CATEGORIES:
        return patches(axes[0].place(), axes[-1].place())
    _, category, sizes = np.unique(widest.place(), return_inverse=True, return_counts=True)
    return np.unique(np.where(sizes[category] < MIN_JOINED, -1, category), return_inverse=True)[1]


class RepairMaps:
    """Maps of means over patches, side by side in one colour scale."""

    def __init__(self, result: xr.Dataset, plane: Plane, **size: Any) -> None:
        assert plane.rows is not None
        self._plane, self._weights = plane, plane.rows.weights_or_ones
        if "sample_difference" in result:
            self._label = loss_gap_label(result)
            self._values = {"The gap in loss": -result["sample_difference"].values}
        else:
            before, after = result["sample_residual_before"], result["sample_residual_after"]
            self._label = before.attrs["long_name"]
            self._values = {
                "Before: the model": before.values,
                "After: its local repair, on held-out rows": after.values,
            }
        self._canvases = [Canvas(_TOOLTIP, title=title, **size) for title in self._values]
        self.figures = [canvas.figure for canvas in self._canvases]

    def over(self, columns: Names, kept: np.ndarray) -> Changes:
        """Over a single column, each row stands at its patch's mean."""
        axes = [self._plane.axis(name) for name in columns]
        patch = _patches(axes)
        sizes = np.bincount(patch)
        weights = self._weights / (np.bincount(patch, self._weights) / sizes)[patch]
        profiles = [
            profile_along(patch, np.zeros(len(patch)), weights * values, is_category=True)
            for values in self._values.values()
        ]
        scale = Scale.fit(np.array([p.observed for p in profiles]), self._label, centre=0)
        is_map, changes = len(axes) == 2, Changes()
        up = axes[1].axis() if is_map else Axis.around(self._label, [scale.low, scale.high])
        for canvas, (_, _, mean, margin) in zip(self._canvases, profiles, strict=True):
            y = axes[1].scatter() if is_map else mean[patch]
            shades = scale.shades(np.where(abs(mean) > margin, mean, 0))
            changes |= (
                frame_changes(canvas.figure, axes[0].axis(), up)
                | canvas.dots(axes[0].scatter()[kept], y[kept])
                | canvas.groups(patch[kept])
                | canvas.colors(shades, scale, is_by_group=True)
                | canvas.tooltips(dict(zip(_TOOLTIP, (mean, margin, sizes), strict=True)))
                | change(canvas.figure.ygrid[0], visible=not is_map)
                | ({} if is_map else canvas.no_bar())
            )
        return changes


def repair_maps(
    result: xr.Dataset,
    *,
    columns: str | Sequence[str] | None = None,
    max_rows: int | None = None,
    width: int = 480,
    height: int = 400,
) -> list[figure]:
    """Map an audited model's error before and after its local repair.

    Each row takes the mean error of its patch of the map, which holds about 150 rows or more. A
    patch is grey if that lies within two standard errors of zero.

    Parameters
    ----------
    result : xarray.Dataset
        From ``audit``. One from ``compare`` gets a single map, of the gap in loss.
    columns, max_rows
        As in `region_map`.
    width, height : int

    Returns
    -------
    list of bokeh.plotting.figure
        Before and after; or none, if the result holds no repair.

    Examples
    --------
    >>> import trustkit as tk
    >>> age = np.arange(600) / 6
    >>> result = tk.audit({"age": age}, age > 50, tk.Probabilities([0.5] * 600), rng=0)
    >>> repair_maps(result)[0].title.text
    'Before: the model'
    """
    check_result(result, "audit", "comparison")
    if not {"sample_residual_after", "sample_difference"} & {*result}:
        return []
    plane = Plane(result)
    maps = RepairMaps(result, plane, width=width, height=height)
    names = plane.telling() if columns is None else plane.checked(columns)
    apply(maps.over(names, shuffled(result.sizes["sample"], max_rows)))
    return maps.figures
