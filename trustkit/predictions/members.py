"""Members that are quantiles of the outcome: the last step of an ensemble's repair.

A few draws are a noisy picture of a distribution, and its quantiles score better. They are found
by quantile regression on the corrected ensemble. As in EMOS (Gneiting et al., "Calibrated
Probabilistic Forecasting Using Ensemble Model Output Statistics and Minimum CRPS Estimation"),
the spread has an additive term beside the members' own; but the shape is free, and quantiles are
censored where outcomes end, which gives rain its mass at zero.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_MOST_RANKS = 12  # those between are interpolated
_MOST_ROWS = 20_000  # to fit so few numbers by; more would only take longer
_LEAST_SIZE = 1e-3  # of a term that is constant, since parameters are divided by their size
_SEARCH = {"maxfun": 300, "ftol": 1e-7}  # the loss has corners, so its gradient never vanishes
_FARTHEST = 1e3  # typical errors; a wilder outcome pulls no harder, but would swamp the sum


class Summary(NamedTuple):
    """A corrected ensemble, in units of the typical error."""

    centres: np.ndarray  # (row, term): the members' mean and the shift, which differ in their noise
    spreads: np.ndarray  # (row, term), each of which the true spread may grow with
    deviations: np.ndarray  # (row, member), sorted


class QuantileRegression(NamedTuple):
    """A quantile is a linear centre, plus shape × a linear spread, plus own × its deviation."""

    pivots: list[float]
    intercept: float
    own: float
    slopes: list[float]
    spread_weights: list[float]
    scores: list[float]
    shape: list[float]  # at those normal scores

    def predict(self, summary: Summary) -> np.ndarray:
        """Shape (row, member), not yet sorted or censored."""
        scores = special.ndtri(member_levels(summary.deviations.shape[1]))
        return self._quantiles(summary, np.interp(scores, self.scores, self.shape))

    def _quantiles(self, summary: Summary, shape: np.ndarray) -> np.ndarray:
        centre = self.intercept + (summary.centres - self.pivots) @ self.slopes
        spread = summary.spreads @ self.spread_weights
        return centre[:, None] + np.outer(spread, shape) + self.own * summary.deviations

    @classmethod
    def fit(
        cls, summary: Summary, y: np.ndarray, ends: tuple[np.ndarray, ...], weights: np.ndarray
    ) -> "QuantileRegression":
        """By least pinball loss, which at these levels is the CRPS of the members."""
        rows = slice(None, None, 1 + len(y) // _MOST_ROWS)
        ranks = _fitted_ranks(summary.deviations.shape[1])
        levels = member_levels(summary.deviations.shape[1])[ranks]
        centres, spreads, deviations, y, low, high, weights = (
            part[rows] for part in (*summary, y[:, None], *ends, weights[:, None])
        )
        summary, pivots = Summary(centres, spreads, deviations[:, ranks]), centres.mean(axis=0)
        centre, scores = centres.sum(axis=1, keepdims=True), special.ndtri(levels)
        y, weights = y.clip(centre - _FARTHEST, centre + _FARTHEST), weights / weights.sum()
        n_centres, n_spreads = centres.shape[1], spreads.shape[1]
        # The search wants every parameter to matter about as much.
        sizes = np.r_[1, 1, centres.std(axis=0), spreads.mean(axis=0), 1 + 0 * scores]
        sizes = sizes.clip(_LEAST_SIZE)

        def model(change: np.ndarray) -> "QuantileRegression":
            parts = np.split(start + change / sizes, np.cumsum([2, n_centres, n_spreads]))
            (intercept, own), slopes, spread_weights, shape = (part.tolist() for part in parts)
            return cls(
                pivots.tolist(), intercept, own, slopes, spread_weights, scores.tolist(), shape
            )

        def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
            fit = model(change)
            free = fit._quantiles(summary, np.array(fit.shape))
            held = free.clip(low, high)
            pulls = weights * ((held > y) - levels)
            total = (pulls * (held - y)).sum()
            pulls *= held == free
            gradient = np.r_[
                pulls.sum(),
                (pulls * summary.deviations).sum(),
                pulls.sum(axis=1) @ (centres - pivots),
                pulls @ fit.shape @ spreads,
                spreads @ fit.spread_weights @ pulls,
            ]
            return total, gradient / sizes

        # Half the members' own spread and half a normal's. No term's weight may turn negative.
        halves = 0.5 / n_spreads / spreads.mean(axis=0).clip(_LEAST_SIZE)
        start = np.r_[centre.mean(), 0.5, np.ones(n_centres), halves, scores]
        least = np.r_[-np.inf, np.zeros(1 + n_centres + n_spreads), scores - np.inf]
        bounds = optimize.Bounds((least - start) * sizes)
        return model(optimize.minimize(loss, 0 * start, jac=True, bounds=bounds, options=_SEARCH).x)


def member_levels(n_members: int) -> np.ndarray:
    """The levels of the quantiles that make the ensemble of least CRPS."""
    return (np.arange(n_members) + 0.5) / n_members


def _fitted_ranks(n_members: int) -> np.ndarray:
    if n_members <= _MOST_RANKS:
        return np.arange(n_members)
    reach = -special.ndtri(0.5 / n_members)
    levels = special.ndtr(np.linspace(-reach, reach, _MOST_RANKS))
    return np.unique(np.round(levels * n_members - 0.5).astype(int))
