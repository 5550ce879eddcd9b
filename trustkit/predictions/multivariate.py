"""Several outputs: their names, and a covariance matrix for each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trustkit.inputs.arrays import as_table, column_names
from trustkit.support.checks import require

_ASYMMETRY = 1e-5  # in a correlation, which float32 arithmetic can leave
_LEAST_EIGENVALUE = 1e-12  # of correlations; a smaller one is zero but for rounding


def output_order(names: list[str], wanted: list[str]) -> list[int] | None:
    """Where each wanted name is, or None if the outputs can only be matched by position."""
    if wanted and sorted(names) == sorted(wanted):
        return [names.index(name) for name in wanted]
    if any(name in wanted and wanted.index(name) != j for j, name in enumerate(names)):
        raise ValueError(
            f"The columns {names} match only some of the outputs {wanted}, and in another order. "
            "Rename them."
        )
    return None


def by_name(values: Any, outputs: list[str], name: str) -> Any:
    """A table or Series that names the outputs, put in their order. So are a cov's rows."""
    if outputs and isinstance(values, pd.Series) and len(values) == len(outputs):
        order = output_order([str(label) for label in values.index], outputs)
        return values if order is None else values.iloc[order]
    if isinstance(values, Mapping):
        values = as_table(values, name)
    order = output_order([str(column) for column in column_names(values) or []], outputs)
    if order is None:
        return values
    table = as_table(values, name)
    return table.iloc[order, order] if name == "cov" else table.iloc[:, order]


def matrix_power(matrices: np.ndarray, power: float) -> np.ndarray:
    """The symmetric power of each symmetric positive matrix, by its eigenvalues."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values.clip(min=0)[:, None, :] ** power) @ vectors.mT


def correlations(cov: np.ndarray) -> np.ndarray:
    """The correlation matrices of covariances, shape (row, output, output)."""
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
    require(abs(scaled - scaled.mT) < _ASYMMETRY, "cov", "be symmetric", cov, remedy)

    smallest = np.linalg.eigvalsh(scaled)[:, 0]
    remedy = "That is the smallest eigenvalue of its correlations. Drop redundant outputs."
    require(smallest > _LEAST_EIGENVALUE, "cov", "be positive definite", smallest, remedy)
