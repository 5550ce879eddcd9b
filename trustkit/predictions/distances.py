"""How far apart two models' predictions are, row by row."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import row_labels
from trustkit.predictions.base import Metric, Prediction, require_prediction, require_same_rows
from trustkit.predictions.distributional import Distributional
from trustkit.support.checks import require_choice


def distance(
    prediction: Prediction,
    reference: Prediction,
    *,
    metric: str | None = None,
    members: str = "half",
) -> xr.DataArray:
    """The distance between two predictions of each row; NaN where either is missing.

    Numbers: "squared_wasserstein" (default), "wasserstein_2", "wasserstein_1", and between
    normals "hellinger". For normals the default is (μ₁ - μ₂)² + (σ₁ - σ₂)², equation 4 of Walker,
    Bien and Hanebeck, "Voronoi Trust Regions for Local Calibration Testing in Supervised Machine
    Learning Models"; with several outputs the squared Bures distance replaces the second term.
    Classes: "total_variation" (default) and "hellinger". Intervals: "squared_ends", the mean
    squared gap between their ends. Quantiles: "squared_quantiles", the same between theirs.

    Parameters
    ----------
    prediction, reference : Prediction
        Of one kind, or both distributions over numbers.
    metric : str, optional
        One of the above.
    members : {"half", "all"}
        An `Ensemble` lends the first half of its members, which leaves the rest to test the
        regions. "all" is for distances that will not be used to make regions.

    Returns
    -------
    DataArray
        Over `sample`.

    Examples
    --------
    >>> from trustkit import Normal
    >>> distance(Normal([0.0], std=1), Normal([3.0], std=5)).values
    array([25.])
    """
    pair = {"prediction": prediction, "reference": reference}
    for name, value in pair.items():
        require_prediction(value, name)
    require_choice(members, "members", ("half", "all"))
    require_same_rows(pair)
    index = row_labels(pair)
    if prediction.outputs:
        reference = reference.ordered_as(prediction)
    metrics = _shared_metrics(prediction, reference)
    metric = metric or next(iter(metrics))
    require_choice(metric, "metric", metrics)
    if members == "half":
        prediction = prediction.selection()
        reference = reference.selection()
    known = ~(prediction.missing() | reference.missing())
    values = np.full(len(known), np.nan)
    if known.any():
        rows = slice(None) if known.all() else known
        values[rows] = metrics[metric](prediction[rows], reference[rows])
    coords: dict[str, Any] = {"metric": metric, "members": members}
    if index is not None:
        coords["sample"] = index
    return xr.DataArray(values, coords, dims="sample", name="distance")


def _shared_metrics(a: Prediction, b: Prediction) -> dict[str, Metric]:
    """Those of their kind; or for two kinds of distribution, those that need only quantiles."""
    if isinstance(a, Distributional) and isinstance(b, Distributional):
        _require_same_outputs(a.outputs, b.outputs)
        return a.metrics if a.metrics is b.metrics else Distributional.metrics
    if a.metrics is not b.metrics or not a.metrics:
        raise ValueError(
            f"There is no distance between {type(a).__name__} and {type(b).__name__}. "
            "Give two predictions of one kind, or pass your own numbers to merge_regions."
        )
    return a.metrics


def _require_same_outputs(a: list[str], b: list[str]) -> None:
    """Outputs that were given no names match any others by position."""
    is_unnamed = ["y1"] in (a[:1], b[:1])
    if len(a) != len(b) or (a != b and not is_unnamed):
        raise ValueError(
            "prediction and reference must have the same outputs, "
            f"but have {a or 'one'} and {b or 'one'}."
        )
