"""Kernel ridge regression of the errors on x: b(x) = eᵀ(K + strength I)⁻¹κ(x).

`Ridge` is `method="ridge"`, and `GridRidge` is the same on a grid, for an explorer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import solve

from trustkit.predictions import Ensemble, Normal, Prediction, Probabilities
from trustkit.predictions.ensemble import EnsembleLink
from trustkit.predictions.normal import NormalLink
from trustkit.predictions.probabilities import ClassLink
from trustkit.recalibration.blocks import Block, TermSpace
from trustkit.rows.basis import KernelBasis, gaussian_kernel
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.coding import column_scales
from trustkit.rows.design import SamplingDesign
from trustkit.support.checks import require_choice, require_within
from trustkit.support.computing import stream

EXACT_ROWS = 5_000  # their kernel takes 200 MB
MAX_RANK = 512  # landmarks for more rows; the time is quadratic in them
GRID_CELLS = {1: 128, 2: 64}  # along each of so many columns: a few pixels each
MAX_FEATURES = 400  # on the grid; more would slow the slider
MAX_HELD_OUT = 5_000  # rows that are repaired at each step, enough for a calibration curve
N_GROUPS = 10  # points of that curve
_KEPT_BANDWIDTHS = 16  # each takes up to 7 MB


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
            # With sampling weights W, the solution is √W (√W K √W + strength I)⁻¹ √W e.
            roots = np.sqrt(sample.design.weights)[:, None]
            kernel *= roots  # in place, as it can take 200 MB
            kernel *= roots.T
            kernel.flat[:: len(kernel) + 1] += strength
            solved = solve(kernel.T, roots * _errors(sample), assume_a="pos", overwrite_a=True)
            return cls(points, roots * solved, bandwidth)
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
        points = _points(block.space, block.filled)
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
    weighted = features.T * rows.design.weights
    return weighted @ features, weighted @ _errors(rows)


@dataclass(frozen=True)
class GridFit:
    """The fit at one bandwidth and penalty. Arrays have the residuals' aspects first."""

    bias: np.ndarray
    """The estimated mean residual on the grid."""
    margin: np.ndarray
    """Half the width of its 95% band."""
    local_estimate: np.ndarray
    """The mean estimate in each of ten groups of held-out rows, sorted by it. NaN if empty."""
    local_before: np.ndarray
    """The mean residual of those groups."""
    local_after: np.ndarray
    error_before: np.ndarray
    """The mean squared residual of all held-out rows."""
    error_after: np.ndarray
    before: Prediction
    """Of some held-out rows, as are `after`, `y` and `design`."""
    after: Prediction
    y: np.ndarray
    design: SamplingDesign


class _CellSums(NamedTuple):
    """Over the rows of each cell of the grid."""

    weights: np.ndarray
    squared_weights: np.ndarray
    residuals: np.ndarray  # weighted, of shape (aspect, cell)


class _Modes:
    """One bandwidth's kernel on the grid, as features that are orthogonal over the fitted rows."""

    def __init__(self, factors: list[np.ndarray], sums: _CellSums) -> None:
        # The kernel is a product over columns, and so are its features.
        left, right = factors if len(factors) == 2 else (factors[0], np.ones((1, 1)))
        power = np.outer((left**2).sum(axis=0), (right**2).sum(axis=0))
        strongest = np.argsort(-power, axis=None)[:MAX_FEATURES]
        i, j = np.unravel_index(strongest[power.flat[strongest] > 1e-6 * power.max()], power.shape)
        features = (left[:, None, i] * right[None, :, j]).reshape(len(sums.weights), -1)
        has_rows = sums.weights > 0
        weighted = features[has_rows] * np.sqrt(sums.weights[has_rows, None])
        self._path = RidgePath(weighted.T @ weighted, (sums.residuals @ features).T)
        self._missed = (1 - (features**2).sum(axis=1)).clip(0)
        self._modes = self._path.axes.T.astype(np.float32) @ features.T.astype(np.float32)
        # The posterior takes a weight w for w rows, but one row's noise then counts w² times.
        excess = (sums.squared_weights - sums.weights).astype(np.float32)
        self._excess = (self._modes * excess) @ self._modes.T if excess.any() else None

    def ridge(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """The estimate, (aspect, cell), and its posterior std per unit of noise, (cell,)."""
        shrinkage = self._path.variances(penalty).astype(np.float32)
        estimate = self._path.coefficients(penalty).T.astype(np.float32) @ self._modes
        # What the features miss of a cell's kernel keeps its prior variance, 1 / penalty.
        variance = np.einsum("m,mc,mc->c", shrinkage, self._modes, self._modes)
        if self._excess is not None:  # the sandwich formula
            influence = shrinkage[:, None] * self._modes
            variance += (influence * (self._excess @ influence)).sum(axis=0)
        return estimate.astype(float), np.sqrt(variance.clip(0) + self._missed / penalty)


class GridRidge:
    """Over one or two columns, and fast enough to follow a slider at any number of rows.

    It fits half of `rows`, chosen by `seed`, and is scored on the other half. They are summed once
    on a fine grid, and a step never touches them again.
    """

    def __init__(self, rows: Rows, columns: Sequence[str], seed: int) -> None:
        known = rows.x.columns
        if len(columns) not in GRID_CELLS or len(rows) < 2:
            raise ValueError(f"Bias is drawn over one or two columns of 2 rows or more: {columns}.")
        self.axes: list[np.ndarray] = []
        self._points, cell = [], np.zeros(len(rows), dtype=int)
        for name in columns:
            require_choice(name, "columns", known.names)
            column = known.names.index(name)
            values, n_levels = rows.x.values[:, [column]], len(known.categories[column])
            limit = GRID_CELLS[len(columns)]
            require_within(n_levels, limit, f"categories in {name!r}", "Choose another column.")
            axis, codes = _grid(values[:, 0], n_levels, limit)
            self.axes.append(axis)
            standardised = axis[:, None] / column_scales(values)
            self._points.append(np.eye(n_levels) if n_levels else standardised - standardised[0])
            cell = cell * len(axis) + codes
        self._shape = tuple(map(len, self.axes))
        self.aspects = [aspect.name for aspect in rows.prediction.aspects]

        rng = stream(seed)
        residuals = rows.prediction.split()[1].residuals(rows.y, rng)
        fitted, held_out = np.array_split(rng.permutation(len(rows)), 2)
        weights, squares = rows.design.weights, residuals**2
        self._fitted, self._held_out = (
            self._sums(cell[i], weights[i], residuals[i]) for i in (fitted, held_out)
        )
        self.counts = np.bincount(cell, minlength=np.prod(self._shape)).reshape(self._shape)
        self._noise = np.sqrt(np.average(squares[fitted], axis=0, weights=weights[fitted] ** 2))
        self._error = np.average(squares[held_out], axis=0, weights=weights[held_out])
        self._shown, self._shown_cell = rows[held_out[:MAX_HELD_OUT]], cell[held_out[:MAX_HELD_OUT]]
        self._link = self._shown.prediction.simple_link(self._shown.y)
        self._modes = lru_cache(_KEPT_BANDWIDTHS)(self._find_modes)

    def _find_modes(self, bandwidth: float) -> _Modes:
        return _Modes([_factor(points, bandwidth) for points in self._points], self._fitted)

    def at(self, bandwidth: float, penalty: float) -> GridFit:
        bias, doubt = self._modes(bandwidth).ridge(penalty)
        weights, sums = self._held_out.weights, self._held_out.residuals
        estimate, before = np.stack(
            [_by_groups(b, weights, total) for b, total in zip(bias, sums, strict=True)], axis=1
        )
        saved = (2 * bias * sums - weights * bias**2).sum(axis=1) / weights.sum()
        return GridFit(
            bias=bias.reshape(-1, *self._shape),
            margin=1.96 * np.outer(self._noise, doubt).reshape(-1, *self._shape),
            local_estimate=estimate,
            local_before=before,
            local_after=before - estimate,
            error_before=self._error,
            error_after=self._error - saved,
            before=self._shown.prediction,
            after=self._link.offset(self._shown.prediction, bias[:, self._shown_cell].T),
            y=self._shown.y,
            design=self._shown.design.without_clusters(),
        )

    def _sums(self, cell: np.ndarray, weights: np.ndarray, residuals: np.ndarray) -> _CellSums:
        total = partial(np.bincount, cell, minlength=int(np.prod(self._shape)))
        weighted = np.array([total(weights * column) for column in residuals.T])
        return _CellSums(total(weights), total(weights**2), weighted)


def _grid(values: np.ndarray, n_levels: int, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the cells along one column, and each row's cell."""
    if n_levels:
        return np.arange(n_levels), values.astype(int)
    edges = np.histogram_bin_edges(values, n_cells)
    return (edges[:-1] + edges[1:]) / 2, np.searchsorted(edges[1:-1], values, side="right")


def _factor(points: np.ndarray, bandwidth: float) -> np.ndarray:
    """Features whose inner products are the kernel between `points`, strongest first."""
    eigenvalues, directions = np.linalg.eigh(gaussian_kernel(points, points, bandwidth))
    return (directions * np.sqrt(eigenvalues.clip(0)))[:, ::-1]


def _by_groups(bias: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The mean of the estimate and of the residual, in groups of about equal weight."""
    order = np.argsort(bias)
    middles = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    group = np.minimum(middles * N_GROUPS, N_GROUPS - 1).astype(int)
    summands = weights, weights * bias, sums
    sizes, *totals = (np.bincount(group, each[order], N_GROUPS) for each in summands)
    return np.array(totals) / np.where(sizes > 0, sizes, np.nan)
