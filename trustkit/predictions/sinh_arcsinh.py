"""The shape of the errors: an increasing map that makes skewed, heavy-tailed scores normal.

Saved links and distributions hold its parameters under the names "bend" and "bends".
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from trustkit.predictions.gaussian import log_normal_mass

_MOST_KNOTS = 13  # enough for a knot about every 0.6 of a normal score
_TAIL_ROWS = 5  # beyond each outer knot, so that no knot rests on a single outcome
_MOST_ROWS = 50_000  # to fit so few numbers by; more would only take longer
_LOG_SLOPES = (-3, 7)  # tied outcomes would otherwise drive a piece's slope to infinity
_LARGEST = 30.0  # sinh of more is no less certain, and would overflow when squared
_LARGEST_IN_FIT = 7.5  # the fit also takes exponentials of such squares
_FAR_END = 1e9  # stands in for an infinite end of a count's range
_NARROWEST_RANGE = 1e-9  # a narrower range of scores is a single one


class SinhArcsinh(NamedTuple):
    """z ↦ sinh(line(asinh z)), where the line joins `heights` at `knots` and goes on straight.

    Two knots give the family of Jones and Pewsey, "Sinh-arcsinh distributions". The tails are
    powers of z, so one outlier on new rows adds little to the loss.
    """

    knots: tuple[float, ...]
    heights: tuple[float, ...]

    def __call__(self, z: np.ndarray) -> np.ndarray:
        piece, share = _place(np.arcsinh(z), self.knots)
        line = np.take(self.heights, piece) + share * np.diff(self.heights)[piece]
        return np.sinh(line.clip(-_LARGEST, _LARGEST))

    def inverse(self) -> "SinhArcsinh":
        return SinhArcsinh(knots=self.heights, heights=self.knots)

    def log_slope(self, z: np.ndarray) -> np.ndarray:
        """The logarithm of its derivative: the line's slope times √(1 + map(z)²) / √(1 + z²)."""
        slopes = np.diff(self.heights) / np.diff(self.knots)
        piece, _ = _place(np.arcsinh(z), self.knots)
        return np.log(slopes[piece] * np.hypot(1, self(z)) / np.hypot(1, z))


class ShapeFit(NamedTuple):
    parameters: list[list[float]]  # the knots and the heights, as JSON values
    is_needed: bool  # whether it beats the identity by the Bayesian information criterion


def fit_shape(low: np.ndarray, high: np.ndarray, weights: np.ndarray) -> ShapeFit:
    """The map under which these scores are likeliest to be standard normal.

    Each row's score lies from `low` to `high`. A count gives a range, any other outcome a point.
    """
    usable = np.flatnonzero(np.isfinite(low) | np.isfinite(high))
    rows = usable[:: 1 + len(low) // _MOST_ROWS]
    objective = _Objective(np.arcsinh(low[rows]), np.arcsinh(high[rows]), weights[rows])
    knots = objective.knots

    identity = np.r_[knots[0], np.zeros(len(knots) - 1)]
    bounds = [(None, None)] + [_LOG_SLOPES] * (len(knots) - 1)
    best = optimize.minimize(objective.loss_and_gradient, identity, jac=True, bounds=bounds)

    loss_of_identity, _ = objective.loss_and_gradient(identity)
    penalty = len(knots) * np.log(objective.weights.sum()) / 2
    parameters = [knots.tolist(), objective.heights(best.x).tolist()]
    return ShapeFit(parameters, bool(loss_of_identity - best.fun > penalty))


class _Objective:
    """The weighted log loss of scores, whose ends `low` and `high` are given as their asinh.

    Its parameters are the line's first height, and then the log slope of each piece.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, weights: np.ndarray) -> None:
        self.weights = weights * weights.sum() / (weights @ weights)  # sum to the effective size
        self.knots = _knots(np.where(np.isfinite(high), high, low))
        ends = np.stack([low, high]).clip(-_FAR_END, _FAR_END)
        self.pieces, self.shares = _place(ends, self.knots)  # each (end, row)
        self.is_point = high <= low + _NARROWEST_RANGE

    def heights(self, parameters: np.ndarray) -> np.ndarray:
        first_height, *log_slopes = parameters
        return np.cumsum([first_height, *(np.exp(log_slopes) * np.diff(self.knots))])

    def loss_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        heights = self.heights(parameters)
        log_slopes = parameters[1:]
        rises = np.diff(heights)
        lines = heights[self.pieces] + self.shares * rises[self.pieces]
        loss, by_line = _loss_of_lines(lines, self.is_point)
        by_line *= self.weights

        # A piece's rise lifts the scores within it by their share, and all beyond it in full.
        on_piece = np.bincount(self.pieces.ravel(), by_line.ravel(), len(rises))
        within = np.bincount(self.pieces.ravel(), (by_line * self.shares).ravel(), len(rises))
        by_log_slope = rises * (within + on_piece.sum() - on_piece.cumsum())

        # The density of a point also has the line's slope as a factor.
        point_piece = self.pieces[0]
        loss -= self.is_point * log_slopes[point_piece]
        by_log_slope -= np.bincount(point_piece, self.weights * self.is_point, len(rises))
        return self.weights @ loss, np.r_[on_piece.sum(), by_log_slope]


def _loss_of_lines(lines: np.ndarray, is_point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log loss if sinh(line) is standard normal, and its derivatives, (end, row).

    With z = sinh(line), a point has z² / 2 - log cosh(line), and a range -log(Φ(z₁) - Φ(z₀)).
    """
    lines = lines.clip(-_LARGEST_IN_FIT, _LARGEST_IN_FIT)
    low, high = np.sinh(lines)
    low_slope, high_slope = np.cosh(lines)
    loss = low**2 / 2 - np.log(low_slope)
    by_low = low * (low_slope - 1 / low_slope)
    by_high = np.zeros(len(high))

    is_range = ~is_point & (low < high)
    loss[is_range] = -log_normal_mass(low[is_range], high[is_range])

    def density_over_mass(z: np.ndarray) -> np.ndarray:
        return np.exp(loss[is_range] - z[is_range] ** 2 / 2) / np.sqrt(2 * np.pi)

    by_low[is_range] = density_over_mass(low) * low_slope[is_range]
    by_high[is_range] = -density_over_mass(high) * high_slope[is_range]
    return loss, np.stack([by_low, by_high])


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles at evenly spaced normal scores, as many as the rows can support."""
    outermost = -special.ndtri(min(_TAIL_ROWS / len(values), 0.25))
    n_knots = int(np.clip(np.cbrt(len(values)) / 2 + 2, 3, _MOST_KNOTS))
    levels = special.ndtr(np.linspace(-outermost, outermost, n_knots))
    knots = np.unique(np.quantile(values, levels).round(2))
    if len(knots) == 1:  # a line needs two
        return knots + np.array([-1, 1])
    return knots


def _place(
    values: np.ndarray, knots: tuple[float, ...] | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The piece between two knots that each value belongs to, and how far along it lies."""
    piece = np.searchsorted(knots[1:-1], values)
    return piece, (values - np.take(knots, piece)) / np.diff(knots)[piece]
