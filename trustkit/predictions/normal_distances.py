"""Closed forms of the distances between two `Normal` predictions, row by row."""

from typing import Any

import numpy as np
from scipy import special

from trustkit.predictions.multivariate import matrix_power


def squared_wasserstein(a: Any, b: Any) -> np.ndarray:
    """(μ₁ - μ₂)² + (σ₁ - σ₂)². For several outputs the second term is Bures' distance, squared."""
    if a.outputs:
        return ((a.mean - b.mean) ** 2).sum(axis=1) + _squared_bures(a.cov, b.cov)
    return (a.mean - b.mean) ** 2 + (a.std - b.std) ** 2


def wasserstein_2(a: Any, b: Any) -> np.ndarray:
    return np.sqrt(squared_wasserstein(a, b))


def wasserstein_1(a: Any, b: Any) -> np.ndarray:
    """E|shift + stretch Z| for a standard normal Z, which is the mean of a folded normal."""
    if a.outputs:
        raise ValueError('metric="wasserstein_1" needs one output. Use "wasserstein_2".')
    shift = abs(a.mean - b.mean)
    stretch = abs(a.std - b.std)
    ratio = shift / np.maximum(np.sqrt(2) * stretch, 1e-9 * shift + 1e-300)  # finite if σ₁ = σ₂
    return stretch * np.sqrt(2 / np.pi) * np.exp(-(ratio**2)) + shift * special.erf(ratio)


def hellinger(a: Any, b: Any) -> np.ndarray:
    """√(1 - B), where Bhattacharyya's coefficient B is |Σ₁|^¼ |Σ₂|^¼ |Σ|^-½ exp(-dᵀ Σ⁻¹ d / 8).

    Σ is the mean of the two covariances, and d the difference between the means.
    """
    pooled = (a.cov + b.cov) / 2
    shift = (a.expected() - b.expected())[:, :, None]
    separation = (shift.mT @ np.linalg.solve(pooled, shift))[:, 0, 0]
    log_a, log_b, log_pooled = (np.linalg.slogdet(cov).logabsdet for cov in (a.cov, b.cov, pooled))
    log_overlap = (log_a + log_b) / 4 - log_pooled / 2 - separation / 8
    return np.sqrt(-np.expm1(log_overlap.clip(max=0)))


def _squared_bures(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """tr(A + B - 2 (A^½ B A^½)^½), for covariances of shape (row, output, output)."""
    root = matrix_power(a, 0.5)
    overlap = matrix_power(root @ b @ root, 0.5)
    return np.trace(a + b - 2 * overlap, axis1=1, axis2=2).clip(min=0)
