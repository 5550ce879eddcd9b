"""Combine corrections by their out-of-fold loss, and tell what a correction gains."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import stdtrit

from trustkit.recalibration.learning.knobs import K
from trustkit.recalibration.learning.objective import Objective


class Gain(NamedTuple):
    """The mean loss that is saved on a new row, and a 95% interval for it."""

    estimate: float
    lower: float
    upper: float


def gain_of(
    saved: np.ndarray, weights: np.ndarray | None, clusters: np.ndarray | None, level=0.95
) -> Gain:
    """The weighted mean of each row's `saved` loss. Clusters are the independent units."""
    mean, error, n_units = mean_and_error(saved, weights, clusters)
    margin = error * stdtrit(max(n_units - 1, 1), (1 + level) / 2)
    return Gain(mean, float(mean - margin), float(mean + margin))


def mean_and_error(saved, weights, clusters):
    shares = np.full(len(saved), 1 / len(saved)) if weights is None else weights / weights.sum()
    mean = float(shares @ saved)
    parts = shares * (saved - mean)
    parts = parts if clusters is None else np.bincount(clusters, parts)
    return mean, np.sqrt(parts @ parts * len(parts) / max(len(parts) - 1, 1)), len(parts)


def stack_parts(smooth: np.ndarray, boosted: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """The smooth terms up to their knee, their excess over it, and the trees.

    A Gaussian process blurs a small patch and ripples around it. With its small and its large
    values weighted apart, the stack can undo both.
    """
    small = smooth.clip(-knees, knees)
    return np.stack([small, smooth - small, boosted])


def stack(objective: Objective, base: np.ndarray, parts: np.ndarray, outputs: list[int]):
    """Weights for `parts`, (part, row, chosen output), which add to `base`."""

    def loss(weights):
        moved = base.copy()
        moved[:, outputs] += np.tensordot(weights, parts, 1)
        return objective.loss(moved)

    def z(before, after):
        mean, error, _ = mean_and_error(before - after, objective.weights, objective.clusters)
        return mean / max(error, 1e-300)

    weights = np.zeros(len(parts))
    lowest = loss(weights)
    for candidate, needed in (
        ([1, 1, 0], K.get("z0", 0.5)),
        (_best(objective, base, parts, outputs, loss), K.get("z1", 1.0)),
    ):
        losses = loss(candidate)
        if z(lowest, losses) > needed:
            weights, lowest = np.array(candidate, float), losses
    return weights


def _best(objective, base, parts, outputs, loss):
    weights = np.array([K["rho"], K["rho"], 1.0])
    lowest = np.average(loss(weights), weights=objective.weights)
    for _ in range(3):
        moved = base.copy()
        moved[:, outputs] += np.tensordot(weights, parts, 1)
        gradient, weight = np.transpose(objective.pulls(moved, outputs), (1, 2, 0))
        flat = parts.reshape(len(parts), -1)
        information = (flat * weight.ravel()) @ flat.T + 1e-9 * np.eye(len(parts))
        root = np.linalg.cholesky(information + 1e-9 * np.diag(information.diagonal()))
        target = np.linalg.solve(root, flat @ gradient.ravel() + information @ weights)
        step = nnls(root.T, target)[0].clip(0, 2) - weights
        for length in (1, 0.5):
            if (
                value := np.average(loss(weights + length * step), weights=objective.weights)
            ) < lowest:
                weights, lowest = weights + length * step, value
                break
        else:
            break
    return weights
