"""The shape of the errors: an increasing map that makes skewed, heavy-tailed scores normal."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from trustkit.predictions.numeric import log_normal_mass

_MOST_KNOTS = 13  # enough for a knot about every 0.6 of a normal score
_TAIL_ROWS = 5  # beyond each outer knot, so that no knot rests on a single outcome
_MOST_ROWS = 50_000  # to fit so few numbers by; more would only take longer
_LOG_SLOPES = (-3, 7)  # tied outcomes would otherwise drive a piece's slope to infinity
_LARGEST = 30.0  # sinh of more is no less certain, and would overflow when squared


class Bend(NamedTuple):
    """z ↦ sinh(line(asinh z)), where the line joins `heights` at `knots` and goes on straight.

    Two knots give the family of Jones and Pewsey, "Sinh-arcsinh distributions". The tails are
    powers of z, so one wild outcome on new rows costs little.
    """

    knots: tuple[float, ...]
    heights: tuple[float, ...]

    def __call__(self, z: np.ndarray) -> np.ndarray:
        piece, share = _place(np.arcsinh(z), self.knots)
        line = np.take(self.heights, piece) + share * np.diff(self.heights)[piece]
        return np.sinh(line.clip(-_LARGEST, _LARGEST))

    def inverse(self) -> "Bend":
        return Bend(self.heights, self.knots)

    def log_slope(self, z: np.ndarray) -> np.ndarray:
        slopes = np.diff(self.heights) / np.diff(self.knots)
        piece, _ = _place(np.arcsinh(z), self.knots)
        return np.log(slopes[piece] * np.hypot(1, self(z)) / np.hypot(1, z))


def fit_bend(
    low: np.ndarray, high: np.ndarray, weights: np.ndarray | None
) -> tuple[list[list[float]], bool]:
    """The likeliest bend for scores from `low` to `high`, and whether it beats none by BIC.

    A count gives a range of scores, and any other outcome a single one.
    """
    weights = np.ones(len(low)) if weights is None else weights
    kept = np.flatnonzero(np.isfinite(low) | np.isfinite(high))[:: 1 + len(low) // _MOST_ROWS]
    ends, weights = np.arcsinh([low[kept], high[kept]]), weights[kept]
    weights = weights * weights.sum() / (weights @ weights)  # they now sum to the effective size
    knots = _knots(np.where(np.isfinite(ends[1]), ends[1], ends[0]))
    pieces, shares = _place(ends.clip(-1e9, 1e9), knots)
    is_point = ends[1] <= ends[0] + 1e-9

    def heights_of(parameters: np.ndarray) -> np.ndarray:
        return np.cumsum([parameters[0], *(np.exp(parameters[1:]) * np.diff(knots))])

    def total_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The parameters are the first height, then the log slope of each piece."""
        heights, log_slopes = heights_of(parameters), parameters[1:]
        rises = np.diff(heights)
        loss, pulls = _loss_of_lines(heights[pieces] + shares * rises[pieces], is_point)
        loss -= is_point * log_slopes[pieces[0]]
        pulls *= weights
        on_piece = np.bincount(pieces.ravel(), pulls.ravel(), len(rises))
        within = np.bincount(pieces.ravel(), (pulls * shares).ravel(), len(rises))
        gradient = rises * (within + on_piece.sum() - on_piece.cumsum())
        gradient -= np.bincount(pieces[0], weights * is_point, len(rises))
        return weights @ loss, np.r_[on_piece.sum(), gradient]

    straight = np.r_[knots[0], np.zeros(len(knots) - 1)]
    bounds = [(None, None), *[_LOG_SLOPES] * (len(knots) - 1)]
    best = optimize.minimize(total_loss, straight, jac=True, bounds=bounds)
    gain = total_loss(straight)[0] - best.fun
    is_needed = gain > len(knots) * np.log(weights.sum()) / 2
    return [knots.tolist(), heights_of(best.x).tolist()], bool(is_needed)


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles at evenly spaced normal scores, as many as the rows can support."""
    reach = -special.ndtri(min(_TAIL_ROWS / len(values), 0.25))
    n_knots = int(np.clip(np.cbrt(len(values)) / 2 + 2, 3, _MOST_KNOTS))
    levels = special.ndtr(np.linspace(-reach, reach, n_knots))
    knots = np.unique(np.quantile(values, levels).round(2))
    return knots if len(knots) > 1 else knots + np.array([-1, 1])


def _place(values: np.ndarray, knots: tuple[float, ...] | np.ndarray) -> tuple[np.ndarray, ...]:
    """The piece between two knots that each value belongs to, and how far along it lies."""
    piece = np.searchsorted(knots[1:-1], values)
    return piece, (values - np.take(knots, piece)) / np.diff(knots)[piece]


def _loss_of_lines(lines: np.ndarray, is_point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log loss if sinh(line) is normal, and its derivatives in the two ends' lines."""
    lines = lines.clip(-_LARGEST / 4, _LARGEST / 4)
    scores, paces = np.sinh(lines), np.cosh(lines)
    loss, pulls = scores[0] ** 2 / 2 - np.log(paces[0]), np.zeros(lines.shape)
    pulls[0] = scores[0] * (paces[0] - 1 / paces[0])
    ranges = ~is_point & (scores[0] < scores[1])
    loss[ranges] = -log_normal_mass(*scores[:, ranges])
    densities = np.exp(loss[ranges] - scores[:, ranges] ** 2 / 2) / np.sqrt(2 * np.pi)
    pulls[:, ranges] = [[1], [-1]] * densities * paces[:, ranges]
    return loss, pulls
