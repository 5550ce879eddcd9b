"""The calibration measures of groups of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trustkit.measures.evidence import QCE_LEVELS, Evidence, Totals, equal_width_bins
from trustkit.predictions import Aspect

MEASURES = {
    "uce": "UCE",
    "ence": "ENCE",
    "qce": "QCE",
    "ece": "ECE",
    "anees": "ANEES",
    "coverage": "coverage",
    "mse": "MSE",
    "nll": "negative log-likelihood",
}
_MEANS = {"anees": "nees", "coverage": "covered", "mse": "squared_error", "nll": "surprise"}


def measures_of(totals: Totals, qce_levels: Sequence[float] = QCE_LEVELS) -> dict[str, np.ndarray]:
    """Each measure that the kind of prediction has, with all of a group's rows in one bin."""
    count = totals["count"]
    found = {name: totals[term] / count for name, term in _MEANS.items() if term in totals}
    if "variance" in totals:
        variance = totals["variance"] / count
        found["uce"] = abs(found["mse"] - variance)
        with np.errstate(divide="ignore", invalid="ignore"):  # members that all agree
            found["ence"] = abs(np.sqrt(found["mse"] / variance) - 1)
    if "qce" in totals:
        inside = totals["qce"].cumsum(axis=1)[:, :-1] / count[:, None]
        found["qce"] = abs(inside - np.array(qce_levels)).mean(axis=1)
    if "ece" in totals:
        found["ece"] = abs(totals["ece"]).sum(axis=1) / count
    return {name: found[name] for name in MEASURES if name in found}


def describe_totals(totals: Totals, aspects: tuple[Aspect, ...]) -> dict[str, Any]:
    """The measures, and the mean prediction and outcome. An empty region gets NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = measures_of(totals)
        predicted, observed = (
            totals[k] / totals["count"][:, None] for k in ("predicted", "observed")
        )
        means = {"predicted": predicted, "observed": observed, "bias": observed - predicted}
    variables: dict[str, Any] = {
        name: ("region", values, {"long_name": MEASURES[name]}) for name, values in measures.items()
    }
    variables["n_impossible"] = ("region", totals["impossible"].astype(int))
    if predicted.shape[1] == 1:
        return variables | {name: ("region", values[:, 0]) for name, values in means.items()}
    outputs = [a.name.removeprefix("bias of ") for a in aspects if a.family != "spread"]
    variables["output"] = ("output", np.array(outputs))
    return variables | {name: (("region", "output"), values) for name, values in means.items()}


def binned_measures(
    evidence: Evidence, groups: np.ndarray, n_groups: int, n_bins: int
) -> dict[str, np.ndarray]:
    """UCE, ENCE and QCE with each group cut into `n_bins` bins of predicted spread."""
    if "spread" not in evidence.terms:
        return {}
    spread = evidence.terms["spread"]
    binnings = {
        "uce": _by_width(spread**2, groups, n_groups, n_bins),
        "ence": _by_count(spread, evidence.weights_or_ones, groups, n_bins),
        "qce": _by_width(spread, groups, n_groups, n_bins),
    }
    binned = {}
    for name, bins in binnings.items():
        slots, slot_of_row = np.unique(groups * n_bins + bins, return_inverse=True)
        totals = evidence.totals(slot_of_row, len(slots))
        values = measures_of(totals, evidence.qce_levels).get(name)
        if values is not None:
            weights = np.ones(len(slots)) if name == "ence" else totals["count"]
            owner = slots // n_bins
            weight = np.bincount(owner, weights, n_groups)
            binned[name] = np.bincount(owner, weights * values, n_groups) / np.where(
                weight, weight, np.nan
            )
    return binned


def _by_width(values: np.ndarray, groups: np.ndarray, n_groups: int, n_bins: int) -> np.ndarray:
    low, high = np.full(n_groups, np.inf), np.full(n_groups, -np.inf)
    np.minimum.at(low, groups, values)
    np.maximum.at(high, groups, values)
    width = np.where(high > low, high - low, 1)
    return equal_width_bins(np.nan_to_num((values - low[groups]) / width[groups]), n_bins)


def _by_count(
    values: np.ndarray, weights: np.ndarray, groups: np.ndarray, n_bins: int
) -> np.ndarray:
    """Bins of equal weight. Ties share a bin, so that the order of the rows does not matter."""
    level = np.unique(values, return_inverse=True)[1]
    keys = groups * len(values) + level
    order = np.argsort(keys)
    before, ordered = np.r_[0, weights[order].cumsum()], keys[order]
    rank = before[ordered.searchsorted(keys)] - before[ordered.searchsorted(groups * len(values))]
    return equal_width_bins(rank / np.bincount(groups, weights)[groups], n_bins)
