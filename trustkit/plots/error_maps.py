"""Maps of the error before and after a repair, or of the gap in loss between two models."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from bokeh.plotting import figure

from trustkit.measures.descriptive import PatchMeans, pool_small_groups
from trustkit.measures.profiles import patches
from trustkit.plots.axes import Axis
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply, change
from trustkit.plots.columns import ColumnAxis, Names
from trustkit.plots.marks import DASHED
from trustkit.plots.plane import Plane, shuffled
from trustkit.plots.shading import Scale
from trustkit.saved.contents import is_searched_partition
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.wording.captions import loss_gap_label

FEW_CATEGORIES = 12  # As many as `patches` keeps apart.
MIN_CATEGORY_ROWS = 10  # The mean of fewer would all but give away single outcomes.
_TOOLTIP_LINES = ("mean", "± 2 s.e.", "rows")


class _PatchMap(Canvas):
    """Rows, coloured by the mean of some values over their patch."""

    def __init__(self, values: np.ndarray, *, title: str, width: int, height: int) -> None:
        super().__init__(_TOOLTIP_LINES, title=title, width=width, height=height)
        self.values = values
        self._zero_line = self.figure.hspan([], **DASHED)

    def show(
        self,
        axes: Sequence[ColumnAxis],
        patch: np.ndarray,
        means: PatchMeans,
        scale: Scale,
        drawn: np.ndarray,
    ) -> Changes:
        """Over a single column, each row stands at its patch's mean."""
        is_map = len(axes) == 2
        if is_map:
            up, y = axes[1].axis(), axes[1].scatter()
        else:
            up, y = Axis.around(scale.label, scale.low, scale.high), means.mean[patch]
        numbers = (means.mean, means.margin, means.n_rows)
        return (
            self.axes(axes[0].axis(), up)
            | self.dots(axes[0].scatter()[drawn], y[drawn])
            | self.groups(patch[drawn])
            | self.colors(scale.shades(means.thresholded), scale.colors, is_by_group=True)
            | self.bar(scale if is_map else None)
            | self.tooltips(dict(zip(_TOOLTIP_LINES, numbers, strict=True)))
            | change(self.figure.ygrid[0], visible=not is_map)
            | change(self._zero_line, y=[] if is_map else [0])
        )


class ErrorMaps:
    """Two maps for an audit and one for a comparison, in one colour scale."""

    def __init__(self, result: xr.Dataset, plane: Plane, *, width: int, height: int) -> None:
        assert plane.rows is not None
        self._plane = plane
        self._design = plane.rows.design
        if kind_of(result) == "comparison":
            self._label = loss_gap_label(result)
            by_title = {"The gap in loss": -result["sample_difference"].values}
        else:
            self._label = result["sample_residual_before"].attrs["long_name"]
            by_title = {
                "Before: the model": result["sample_residual_before"].values,
                "After: its local repair, on held-out rows": result["sample_residual_after"].values,
            }
        self._maps = [
            _PatchMap(values, title=title, width=width, height=height)
            for title, values in by_title.items()
        ]
        self.figures = [each.figure for each in self._maps]

    def over(self, columns: Names, drawn: np.ndarray) -> Changes:
        """The maps over some columns. All rows count in the means, but only some are `drawn`."""
        axes = [self._plane.axis(name) for name in columns]
        patch = _patch_of_rows(axes)
        all_means = [PatchMeans.of(each.values, patch, self._design) for each in self._maps]
        scale = Scale.fit(np.array([means.mean for means in all_means]), self._label, centre=0)
        changes = Changes()
        for each, means in zip(self._maps, all_means, strict=True):
            changes |= each.show(axes, patch, means, scale, drawn)
        return changes


def _patch_of_rows(axes: Sequence[ColumnAxis]) -> np.ndarray:
    """Each of many categories is a patch by itself, since its neighbours are not like it."""
    widest = max(axes, key=lambda axis: len(axis.categories))
    if len(widest.categories) > FEW_CATEGORIES:
        return pool_small_groups(widest.place(), MIN_CATEGORY_ROWS)
    return patches(axes[0].place(), axes[-1].place())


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
    result = open_result(result, "audit", "comparison")
    if is_searched_partition(result):
        return []
    plane = Plane(result)
    maps = ErrorMaps(result, plane, width=width, height=height)
    apply(maps.over(plane.chosen(columns), shuffled(result.sizes["sample"], max_rows)))
    return maps.figures
