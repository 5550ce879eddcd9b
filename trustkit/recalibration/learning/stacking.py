"""Combine corrections by their out-of-fold loss, with "no correction" as a candidate."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from trustkit.recalibration.learning.objective import Objective, shifted

TREES_START = 0.5
"""The share of the smooth fit that trees start from. From none they would spend their splits on
gentle faults; from all of it they could only patch its blur, and the two would err alike."""

LARGEST_WEIGHT = 2.0
# A candidate must beat the simpler one by so many standard errors.
TO_CORRECT = 1.0
TO_BLEND = 0.7
Z_TO_BLEND = 1.4  # above √2, a fitted weight is expected to gain on new rows
Z_OF_CHANCE = 2.5  # what choosing the weights and the number of trees can reach in pure noise


def stack_parts(smooth: np.ndarray, boosted: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """The smooth terms up to their knee, their excess over it, and the trees.

    A Gaussian process blurs a small patch and ripples around it. With its small and its large
    values weighted apart, the stack can undo both.
    """
    small = smooth.clip(-knees, knees)
    return np.stack([small, smooth - small, boosted])


def stack(
    objective: Objective, base: np.ndarray, parts: np.ndarray, outputs: list[int]
) -> np.ndarray:
    """Weights for `parts`, (part, row, chosen output): none, the smooth terms alone, or a blend."""

    def moved(weights: np.ndarray) -> np.ndarray:
        return shifted(base, outputs, np.tensordot(weights, parts, 1))

    best = np.zeros(len(parts))
    if not parts.any():
        return best
    smooth_only = np.array([1.0, 1.0, 0.0])
    if objective.lead(objective.loss(base) - objective.loss(moved(smooth_only))) > TO_CORRECT:
        best = smooth_only
    blend = _blend(objective, moved, parts, outputs)
    z = objective.score(moved(best), np.tensordot(blend - best, parts, 1), outputs)
    if best.any():
        return blend if z > Z_TO_BLEND else best
    # Nothing else vouches for the blend, so it is shrunk as James and Stein shrink a mean.
    return blend * (1 - (Z_OF_CHANCE / max(z, Z_OF_CHANCE)) ** 2)


def _blend(
    objective: Objective,
    moved: Callable[[np.ndarray], np.ndarray],
    parts: np.ndarray,
    outputs: list[int],
) -> np.ndarray:
    """Newton's method under the constraint that no weight is negative."""
    weights, flat = np.array([TREES_START, TREES_START, 1.0]), parts.reshape(len(parts), -1)
    lowest = objective.mean_loss(moved(weights))
    for _ in range(3):
        gradient, weight = np.transpose(objective.pulls(moved(weights), outputs), (1, 2, 0))
        information = (flat * weight.ravel()) @ flat.T
        information += 1e-9 * np.diag(1 + information.diagonal())  # a part may be all zero
        root = np.linalg.cholesky(information)
        target = np.linalg.solve(root, flat @ gradient.ravel() + information @ weights)
        step = nnls(root.T, target)[0].clip(0, LARGEST_WEIGHT) - weights
        trials = ((objective.mean_loss(moved(w)), w) for w in (weights + step, weights + step / 2))
        if not (better := next((trial for trial in trials if trial[0] < lowest), None)):
            break
        lowest, weights = better
    return weights
