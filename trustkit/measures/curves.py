"""The numbers behind a calibration plot."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from trustkit.measures.evidence import Evidence, equal_width_bins, gather_evidence, nees_quantile
from trustkit.predictions import Prediction
from trustkit.rows.checked import check_rows
from trustkit.support.limits import require_bins
from trustkit.support.seeds import draw_seed, stream


def calibration_curve(
    y: Any, prediction: Prediction, *, n_bins: int = 10, nan_policy: str = "raise", rng: Any = None
) -> xr.Dataset:
    """Observed frequency against predicted probability, with 95% Clopper-Pearson bounds.

    Returns `predicted`, `observed`, `lower`, `upper` and `n_samples` over (curve, point). Classes
    get a curve each, with a point for each of `n_bins` bins of probability (NaN if empty).
    Numbers get two curves: how often the outcome fell below a predicted quantile, and how often
    inside a central interval. An `Interval` is a single point.

    >>> from trustkit import Probabilities
    >>> calibration_curve([0, 1, 1], Probabilities([0.2, 0.2, 0.9]), n_bins=2).observed.values
    array([[0.5, 1. ]])
    """
    require_bins(n_bins)
    rows = check_rows(None, y, prediction, nan_policy=nan_policy)
    evidence = gather_evidence(rows.y, rows.prediction, stream(draw_seed(rng)))
    return curve_of(evidence, n_bins=n_bins)


def curve_of(evidence: Evidence, rows: Any = slice(None), *, n_bins: int = 10) -> xr.Dataset:
    """The calibration curves of some of the rows."""
    counter = _quantile_counts if "nees" in evidence.terms else _event_counts
    curves = counter(evidence, rows, n_bins)
    predicted, hits, n = np.array(list(curves.values()), dtype=float).transpose(1, 0, 2)
    n_or_nan = np.where(n > 0, n, np.nan)
    variables = {
        "predicted": np.where(n > 0, predicted, np.nan),
        "observed": hits / n_or_nan,
        "lower": np.where((hits == 0) & (n > 0), 0, special.betaincinv(hits, n - hits + 1, 0.025)),
        "upper": np.where((hits == n) & (n > 0), 1, special.betaincinv(hits + 1, n - hits, 0.975)),
        "n_samples": n.astype(int),
    }
    return xr.Dataset(
        {name: (("curve", "point"), values) for name, values in variables.items()},
        coords={"curve": list(curves)},
    )


def _event_counts(evidence: Evidence, rows: Any, n_bins: int) -> dict[str, tuple[np.ndarray, ...]]:
    curves: dict[str, tuple[np.ndarray, ...]] = {}
    for j, aspect in enumerate(evidence.checks[: evidence.n_aspects]):
        chance, happened = evidence.chances[rows, j], evidence.terms["observed"][rows, j]
        size = n_bins if aspect.family == "event" else 1
        bins = equal_width_bins(chance, size)
        n = np.bincount(bins, minlength=size)
        predicted = np.bincount(bins, chance, size) / np.maximum(n, 1)
        curves[aspect.name] = (predicted, np.bincount(bins, happened, size), n)
    return curves


def _quantile_counts(
    evidence: Evidence, rows: Any, n_bins: int
) -> dict[str, tuple[np.ndarray, ...]]:
    levels = (np.arange(n_bins) + 0.5) / n_bins
    n_outputs = evidence.terms["predicted"].shape[1]
    scores = {
        "inside the central interval": (evidence.terms["nees"], nees_quantile(levels, n_outputs))
    }
    if n_outputs == 1:
        scores["below the quantile"] = (evidence.residuals[:, 0], special.ndtri(levels))
    curves: dict[str, tuple[np.ndarray, ...]] = {}
    for name, (values, edges) in scores.items():
        ordered = np.sort(values[rows])
        hits = np.searchsorted(ordered, edges, side="right")
        curves[name] = (levels, hits, np.full(n_bins, len(ordered)))
    return curves
