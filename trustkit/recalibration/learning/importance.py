"""Each column's share of what a correction gains."""

from typing import NamedTuple

import numpy as np

from trustkit.recalibration.learning.correction import LocalPart, Tables
from trustkit.recalibration.learning.objective import Objective
from trustkit.support.computing import stream

_LEAST_USED_SHARE = 0.02  # trees split on a column of pure noise for up to about so much


class ColumnShares(NamedTuple):
    features: np.ndarray  # of the local gain; they sum to 1, or are all 0 if no column is used
    scores: np.ndarray  # of the whole gain, for each of the prediction's scores

    def used(self) -> dict[int, float]:
        """The shares of the columns that the correction relies on, numbered as in its space."""
        shares = np.concatenate([self.features, self.scores])
        least = min(_LEAST_USED_SHARE, 1 / (2 * len(shares)))  # very many may share the work
        return {j: float(share) for j, share in enumerate(shares) if share >= least}


def column_shares(
    objective: Objective, global_map: Tables, parts: list[LocalPart], fit: np.ndarray, seed: int
) -> ColumnShares:
    """The importance of each column of x, and of each score of the prediction.

    Smooth terms count by permutation importance and trees by the gain of their splits, each times
    its stacking weight. Both are on the scale of twice a log likelihood. `fit` is out of fold.
    """
    space = objective.space
    permutation = stream(seed, 14).permutation(len(objective))
    credit = _permutation_importance(objective, global_map, fit, permutation)
    for part in parts:
        if part.smooth is not None:
            importance = _permutation_importance(objective, part.smooth, fit, permutation)
            credit += part.weights.smooth * importance
        if part.trees is not None:
            credit[part.trees.columns] += part.weights.trees * part.trees.gains()
    features, scores = np.split(credit, [space.n_features])
    return ColumnShares(features / max(features.sum(), 1e-300), scores / max(credit.sum(), 1e-300))


def _permutation_importance(
    objective: Objective, smooth: Tables, fit: np.ndarray, permutation: np.ndarray
) -> np.ndarray:
    """For each column, Σ h d² / 2φ, where d is what permuting that column changes in a term."""
    space = objective.space
    importance = np.zeros(space.n_columns)
    has_slope = smooth.lines[:, 1:].any(axis=1)
    for output in np.flatnonzero(has_slope).tolist():
        derivatives = objective.derivatives(fit, output)
        line = objective.line(output) @ smooth.lines[output]
        squares = (line[permutation] - line) ** 2 @ derivatives.information
        importance[space.score_columns[output]] += squares / derivatives.dispersion / 2
    for (output, *columns), flat_table in smooth.tables.items():
        derivatives = objective.derivatives(fit, output)
        table = flat_table.reshape([space.n_bins(column) for column in columns])
        bins = {column: objective.bins(column) for column in columns}
        for column in columns:
            permuted_bins = bins | {column: bins[column][permutation]}
            change = table[*permuted_bins.values()] - table[*bins.values()]
            importance[column] += change**2 @ derivatives.information / derivatives.dispersion / 2
    return importance
