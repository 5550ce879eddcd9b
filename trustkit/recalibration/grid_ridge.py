"""Kernel ridge over one or two columns, fast enough to follow a slider at any number of rows.

Rows are summed once on a fine grid, and a step never touches them again. Each bandwidth's features
are turned so that they are orthogonal over the rows; any penalty then only shrinks each of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trustkit.predictions import Prediction
from trustkit.recalibration.ridge import RidgePath
from trustkit.rows.basis import gaussian_kernel
from trustkit.rows.checked import Rows
from trustkit.rows.coding import column_scales
from trustkit.support.checks import require_choice, require_within
from trustkit.support.computing import stream

GRID_CELLS = {1: 128, 2: 64}
MAX_FEATURES = 400
MAX_HELD_OUT = 5_000
N_GROUPS = 10
_KEPT_BANDWIDTHS = 16  # each takes up to 7 MB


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
    """Of some held-out rows, as are `after` and `y`."""
    after: Prediction
    y: np.ndarray


class _Modes:
    """One bandwidth's kernel on the grid, as features that are orthogonal over the fitted rows."""

    def __init__(self, factors: list[np.ndarray], counts: np.ndarray, sums: np.ndarray) -> None:
        # The kernel is a product over columns, and so are its features.
        left, right = factors if len(factors) == 2 else (factors[0], np.ones((1, 1)))
        power = np.outer((left**2).sum(axis=0), (right**2).sum(axis=0))
        strongest = np.argsort(-power, axis=None)[:MAX_FEATURES]
        i, j = np.unravel_index(strongest[power.flat[strongest] > 1e-6 * power.max()], power.shape)
        features = (left[:, None, i] * right[None, :, j]).reshape(len(counts), -1)
        weighted = features[counts > 0] * np.sqrt(counts[counts > 0, None])
        self._path = RidgePath(weighted.T @ weighted, (sums @ features).T)
        self._missed = (1 - (features**2).sum(axis=1)).clip(0)
        self._modes = self._path.axes.T.astype(np.float32) @ features.T.astype(np.float32)

    def ridge(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """The estimate, (aspect, cell), and its posterior std per unit of noise, (cell,)."""
        shrinkage = self._path.variances(penalty).astype(np.float32)
        estimate = self._path.coefficients(penalty).T.astype(np.float32) @ self._modes
        # What the features miss of a cell's kernel keeps its prior variance, 1 / penalty.
        variance = np.einsum("m,mc,mc->c", shrinkage, self._modes, self._modes)
        return estimate.astype(float), np.sqrt(variance + self._missed / penalty)


class GridRidge:
    """Fits half of `rows`, chosen by `seed`, and is scored on the other half."""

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
        self._fitted, self._held_out = (
            self._sums(cell[i], residuals[i]) for i in (fitted, held_out)
        )
        self.counts = (self._fitted[0] + self._held_out[0]).reshape(self._shape)
        self._noise = np.sqrt((residuals[fitted] ** 2).mean(axis=0))
        self._error = (residuals[held_out] ** 2).mean(axis=0)
        self._shown, self._shown_cell = rows[held_out[:MAX_HELD_OUT]], cell[held_out[:MAX_HELD_OUT]]
        self._link = self._shown.prediction.simple_link(self._shown.y)
        self._modes = lru_cache(_KEPT_BANDWIDTHS)(self._find_modes)

    def _find_modes(self, bandwidth: float) -> _Modes:
        return _Modes([_factor(points, bandwidth) for points in self._points], *self._fitted)

    def at(self, bandwidth: float, penalty: float) -> GridFit:
        bias, doubt = self._modes(bandwidth).ridge(penalty)
        counts, sums = self._held_out
        estimate, before = np.stack(
            [_by_groups(b, counts, total) for b, total in zip(bias, sums, strict=True)], axis=1
        )
        saved = (2 * bias * sums - counts * bias**2).sum(axis=1) / counts.sum()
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
        )

    def _sums(self, cell: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_cells = int(np.prod(self._shape))
        sums = [np.bincount(cell, column, n_cells) for column in residuals.T]
        return np.bincount(cell, minlength=n_cells), np.array(sums)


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


def _by_groups(bias: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The mean of the estimate and of the residual, in groups of about equal count."""
    order = np.argsort(bias)
    middles = (np.cumsum(counts[order]) - counts[order] / 2) / counts.sum()
    group = np.minimum(middles * N_GROUPS, N_GROUPS - 1).astype(int)
    sizes, *totals = (np.bincount(group, v[order], N_GROUPS) for v in (counts, counts * bias, sums))
    return np.array(totals) / np.where(sizes > 0, sizes, np.nan)
