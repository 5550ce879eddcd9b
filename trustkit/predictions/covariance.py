"""Stacks of covariance matrices, one for each row."""

import numpy as np

from trustkit.support.checks import require


def matrix_power(matrices: np.ndarray, power: float) -> np.ndarray:
    """The symmetric power of each symmetric positive matrix."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values.clip(min=0)[:, None, :] ** power) @ vectors.mT


def correlations(cov: np.ndarray) -> np.ndarray:
    std = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
    return cov / (std[:, :, None] * std[:, None, :])


def require_covariances(cov: np.ndarray) -> None:
    """Refuse matrices that are not symmetric and positive definite. Missing ones pass."""
    is_missing = ~np.isfinite(cov).all(axis=(1, 2))
    cov = np.where(is_missing[:, None, None], np.eye(cov.shape[1]), cov)
    diagonal = np.diagonal(cov, axis1=1, axis2=2)
    require(diagonal > 0, "The diagonal of cov", "be positive", diagonal)
    scaled = correlations(cov)  # so that the outputs' units do not matter
    remedy = "Given a Cholesky factor L, pass L @ L.T."
    require(abs(scaled - scaled.mT) < 1e-5, "cov", "be symmetric", cov, remedy)
    smallest = np.linalg.eigvalsh(scaled)[:, 0]
    remedy = "That is the smallest eigenvalue of its correlations. Drop redundant outputs."
    require(smallest > 1e-12, "cov", "be positive definite", smallest, remedy)


def squared_bures(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """tr(A + B - 2 (A^½ B A^½)^½)."""
    root = matrix_power(a, 0.5)
    overlap = matrix_power(root @ b @ root, 0.5)
    return np.trace(a + b - 2 * overlap, axis1=1, axis2=2).clip(min=0)
