"""Where an ELCE test's fault lies: the picture that its explorer and its report share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.ndimage import maximum_filter

from trustkit.plots.axes import Axis
from trustkit.plots.steered import BiasCurve, BiasField
from trustkit.predictions import Aspect
from trustkit.recalibration.steering import GRID_CELLS, BiasSteering
from trustkit.rows.features import Columns

STRENGTH = 10.0
NEARBY = 7  # Cells of the grid, across.


def telling_columns(test: xr.Dataset) -> tuple[str, ...]:
    """The two columns that scored highest alone, if the test tried that, or else the first two."""
    columns = Columns.from_dataset(test)
    kernels, scores = test["rung_kernel"].values, test["score"].values
    best = np.array([scores[kernels == f"column {name}"].max(initial=0) for name in columns.names])
    best[[len(categories) > GRID_CELLS[2] for categories in columns.categories]] = -1
    chosen = np.argsort(-best, kind="stable")[: max(1, min(2, (best >= 0).sum()))]
    return tuple(columns.names[j] for j in np.sort(chosen))


def residual_label(aspect: Aspect) -> str:
    if aspect.family == "location":
        return f"{aspect.name}, in standard deviations"
    if aspect.family == "spread":
        return f"{aspect.name}: mean of (z² − 1) / √2"
    return f"{aspect.name}: observed − predicted"


def bias_figure(
    steering: BiasSteering, columns: Columns, names: Sequence[str], **size: Any
) -> BiasCurve | BiasField:
    axes = [Axis.of(columns, columns.names.index(name)) for name in names]
    if len(axes) == 1:
        return BiasCurve(axes[0], steering.axes[0], title="Estimated bias", **size)
    reach = [1 if axis.kind == "category" else NEARBY for axis in axes]
    inhabited = maximum_filter(steering.counts > 0, size=reach)
    return BiasField(axes, steering.axes, inhabited, title="Estimated bias", **size)
