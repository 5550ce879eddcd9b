"""Each column's share of what the local parts gain."""

import numpy as np

from trustkit.recalibration.learning.correction import LocalPart, Tables
from trustkit.recalibration.learning.objective import Objective
from trustkit.support.computing import stream


def column_importance(
    objective: Objective, parts: list[LocalPart], fit: np.ndarray, seed: int
) -> np.ndarray:
    """A share for each column of x. They sum to 1, or are all 0 if no column is used.

    Smooth terms count by permutation importance and trees by the gain of their splits, each times
    its stacking weight. Both are on the scale of twice a log likelihood. `fit` is out of fold.
    """
    space = objective.space
    permutation = stream(seed, 14).permutation(len(objective))
    credit = np.zeros(space.n_columns)
    for part in parts:
        if part.smooth is not None:
            importance = _permutation_importance(objective, part.smooth, fit, permutation)
            credit += part.weights.smooth * importance
        if part.trees is not None:
            credit[part.trees.columns] += part.weights.trees * part.trees.gains()
    credit = credit[: space.n_features]
    return credit / max(credit.sum(), 1e-300)


def _permutation_importance(
    objective: Objective, smooth: Tables, fit: np.ndarray, permutation: np.ndarray
) -> np.ndarray:
    """For each column, Σ h d² / 2φ, where d is what permuting that column changes in a table."""
    space = objective.space
    importance = np.zeros(space.n_columns)
    for (output, *columns), flat_table in smooth.tables.items():
        derivatives = objective.derivatives(fit, output)
        table = flat_table.reshape([space.n_bins(column) for column in columns])
        bins = {column: objective.bins(column) for column in columns}
        for column in columns:
            permuted_bins = bins | {column: bins[column][permutation]}
            change = table[*permuted_bins.values()] - table[*bins.values()]
            importance[column] += change**2 @ derivatives.information / derivatives.dispersion / 2
    return importance
