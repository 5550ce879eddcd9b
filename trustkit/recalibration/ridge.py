"""Kernel ridge regression of the errors on x: b(x) = eᵀ(K + strength I)⁻¹κ(x)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import solve

from trustkit.predictions import Ensemble, Normal, Prediction, Probabilities
from trustkit.predictions.ensemble import EnsembleLink
from trustkit.predictions.normal import NormalLink
from trustkit.predictions.probabilities import ClassLink
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.space import TermSpace
from trustkit.rows.basis import KernelBasis, gaussian_kernel
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import ChunkedRows

EXACT_ROWS = 5_000
MAX_RANK = 512


class RidgePath:
    """Ridge regression on a kernel's features at any penalty, from one eigendecomposition."""

    def __init__(self, gram: np.ndarray, moments: np.ndarray) -> None:
        eigenvalues, self.axes = np.linalg.eigh(gram)
        self._eigenvalues, self._moments = eigenvalues.clip(0), self.axes.T @ moments

    def variances(self, penalty: float) -> np.ndarray:
        """Of the coefficients' posterior, per unit of noise."""
        return 1 / (self._eigenvalues + penalty)

    def coefficients(self, penalty: float) -> np.ndarray:
        """Along `axes`, of shape (axis, output)."""
        return self.variances(penalty)[:, None] * self._moments


@dataclass(frozen=True)
class Ridge:
    """b(x) = k(x, centres) @ weights. The centres are all rows, or landmarks if those are many."""

    centres: np.ndarray
    weights: np.ndarray
    bandwidth: float
    kernel_error: float = 0.0

    @classmethod
    def fit(cls, data: ChunkedRows, space: TermSpace, bandwidth: float, strength: float) -> "Ridge":
        sample = data.sample(EXACT_ROWS)
        points, n_coded = _points(space, sample.x.values), int(space.is_category.sum())
        if data.n_rows <= EXACT_ROWS:
            kernel = gaussian_kernel(points, points, bandwidth, n_coded=n_coded)
            kernel.flat[:: len(kernel) + 1] += strength  # in place, as it can take 200 MB
            weights = solve(kernel.T, _errors(sample), assume_a="pos", overwrite_a=True)
            return cls(points, weights, bandwidth)
        basis = KernelBasis.fit(
            points,
            bandwidth,
            max_rank=MAX_RANK,
            tolerance=1e-8,
            n_candidates=EXACT_ROWS,
            n_coded=n_coded,
        )
        path = RidgePath(*data.sum(partial(_normal_equations, space, basis), "Kernel ridge"))
        weights = basis.whitener @ path.axes @ path.coefficients(strength)
        return cls(basis.landmarks, weights, bandwidth, basis.error)

    def bias(self, block: Block) -> np.ndarray:
        points = _points(block.space, block.table)
        parts = np.array_split(points, 8)  # a whole block by 5,000 centres would be 330 MB
        kernel = partial(gaussian_kernel, n_coded=int(block.space.is_category.sum()))
        return np.vstack(
            [kernel(part, self.centres, self.bandwidth) @ self.weights for part in parts]
        )

    def repair(self, block: Block) -> Prediction:
        link, prediction, bias = block.space.link, block.prediction, self.bias(block)
        if isinstance(link, ClassLink) and isinstance(prediction, Probabilities):
            return link.offset(prediction, bias)
        assert isinstance(link, NormalLink | EnsembleLink)
        return block.space.link.apply(prediction, np.hstack([bias / link.unit, 0 * bias]))

    def to_variables(self) -> dict[str, Any]:
        return {
            "ridge_centres": (("centre", "coordinate"), self.centres),
            "ridge_weights": (("centre", "output"), self.weights),
            "ridge_bandwidth": self.bandwidth,
            "ridge_kernel_error": self.kernel_error,
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Ridge":
        return cls(
            dataset["ridge_centres"].values,
            dataset["ridge_weights"].values,
            float(dataset["ridge_bandwidth"]),
            float(dataset["ridge_kernel_error"]),
        )


def require_additive(prediction: Prediction) -> None:
    if not isinstance(prediction, Probabilities | Normal | Ensemble):
        raise ValueError(
            'method="ridge" adds its estimate to a probability or a mean. That has no meaning for '
            f"this {type(prediction).__name__}: an interval states no mean, and a shifted "
            "distribution would leave its support. Use the default method."
        )


def _points(space: TermSpace, table: np.ndarray) -> np.ndarray:
    return space.points(table, range(space.n_features))


def _errors(rows: Rows) -> np.ndarray:
    return rows.prediction.observed(rows.y) - rows.prediction.expected()


def _normal_equations(
    space: TermSpace, basis: KernelBasis, rows: Rows, key: object
) -> tuple[np.ndarray, np.ndarray]:
    features = basis.features(_points(space, rows.x.values))
    return features.T @ features, features.T @ _errors(rows)
