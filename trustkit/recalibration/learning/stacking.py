"""Stacking: weights for the smooth terms and the trees, from their out-of-fold values.

The weights are not negative, as in Breiman, "Stacked regressions" (1996). Throughout, `changes`
has shape (row, len(outputs), 2): what the smooth terms, and what the trees, would add to `start`.
"""

import numpy as np
from scipy.optimize import nnls

from trustkit.recalibration.learning.correction import StackingWeights
from trustkit.recalibration.learning.objective import (
    FEW_NEWTON_STEPS,
    Objective,
    estimated_mean,
    shifted,
)

# Trees start from this share of the smooth fit. From none, they would spend their splits on gentle
# faults. From all of it, they could only patch its blur, and the two would have the same errors.
TREES_START = 0.5
MAX_WEIGHT = 2.0  # trees that stopped early may need more than 1

# The z that a candidate needs, out of fold, to replace a simpler one.
Z_FOR_SMOOTH = 1.0  # low, since each smooth term has passed its own penalty
Z_FOR_BLEND = 1.4  # above about √2, a fitted weight is expected to gain on new rows
Z_BY_CHANCE = 2.5  # what choosing the weights and the number of trees can reach in pure noise


def stacking_weights(
    objective: Objective, start: np.ndarray, changes: np.ndarray, outputs: list[int]
) -> StackingWeights:
    """Choose among no change, the smooth terms alone, and the blend of least loss.

    If the smooth terms alone beat no change, they are taken, unless the blend beats them in turn.
    Otherwise the blend is tested against no change, and shrunk, to zero if the test is weak.
    """
    if not changes.any():
        return StackingWeights(smooth=0.0, trees=0.0)
    blend = _weights_of_least_loss(objective, start, changes, outputs)

    smooth_only = np.array(StackingWeights(smooth=1.0, trees=0.0))
    smooth_fit = shifted(start, outputs, changes @ smooth_only)
    if _paired_z(objective, start, smooth_fit) > Z_FOR_SMOOTH:
        z = _score_z(objective, smooth_fit, changes @ (blend - smooth_only), outputs)
        weights = blend if z > Z_FOR_BLEND else smooth_only
    else:
        z = _score_z(objective, start, changes @ blend, outputs)
        # Positive-part James-Stein shrinkage, 1 - (c / z)², since no other test supports the blend.
        weights = blend * (1 - (Z_BY_CHANCE / max(z, Z_BY_CHANCE)) ** 2)
    return StackingWeights(*weights.tolist())


def _weights_of_least_loss(
    objective: Objective, start: np.ndarray, changes: np.ndarray, outputs: list[int]
) -> np.ndarray:
    """By Newton's method. Each step is non-negative least squares on the quadratic expansion."""

    def fit_with(weights: np.ndarray) -> np.ndarray:
        return shifted(start, outputs, changes @ weights)

    features = changes.reshape(-1, 2)
    weights = np.array(StackingWeights(smooth=TREES_START, trees=1.0))  # as the trees were grown
    for _ in range(FEW_NEWTON_STEPS):
        gradient, information = objective.derivatives_table(fit_with(weights), outputs)
        hessian = (features.T * information.ravel()) @ features
        hessian += 1e-9 * np.diag(1 + hessian.diagonal())  # one of the changes may be all zero
        root = np.linalg.cholesky(hessian)
        target = np.linalg.solve(root, gradient.ravel() @ features + hessian @ weights)
        full_step = nnls(root.T, target)[0].clip(0, MAX_WEIGHT)
        half_step = (weights + full_step) / 2
        trials = [weights, full_step, half_step]
        weights = min(trials, key=lambda trial: objective.mean_loss(fit_with(trial)))
    return weights


def _paired_z(objective: Objective, before: np.ndarray, after: np.ndarray) -> float:
    """The mean fall in the rows' loss from one fit to another, over its standard error."""
    fall = estimated_mean(objective.loss(before) - objective.loss(after), objective.rows.design)
    return fall.value.item() / max(fall.standard_error.item(), 1e-300)


def _score_z(
    objective: Objective, fit: np.ndarray, direction: np.ndarray, outputs: list[int]
) -> float:
    """The score test of moving `fit` along d, (row, len(outputs)): Σ g d over its standard error.

    The variance is the larger of the observed one and the model's, Σ h d². A few rows may hold
    none of the rare outcomes on which the move would lose, and then the observed one is too small.
    """
    gradient, information = objective.derivatives_table(fit, outputs)
    row_scores = (gradient * direction).sum(axis=1, keepdims=True)
    observed_variance = objective.noise(row_scores - row_scores.mean()).item()
    model_variance = (information * direction**2).sum()
    return row_scores.sum() / np.sqrt(max(observed_variance, model_variance) + 1e-300)
