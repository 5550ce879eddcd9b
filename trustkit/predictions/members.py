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
_MOST_ROWS = 20_000


class Summary(NamedTuple):
    """A corrected ensemble, in units of the typical error."""

    centre: np.ndarray  # (row, 1)
    spreads: np.ndarray  # (row, term), each of which the true spread may grow with
    deviations: np.ndarray  # (row, member), sorted


class QuantileRegression(NamedTuple):
    """quantile = centre + intercept + slope (centre - pivot) + shape × spread + own × deviation."""

    pivot: float
    intercept: float
    slope: float
    own: float
    spread_weights: list[float]
    scores: list[float]
    shape: list[float]  # at those normal scores

    def predict(self, summary: Summary) -> np.ndarray:
        """Shape (row, member), not yet sorted or censored."""
        scores = special.ndtri(member_levels(summary.deviations.shape[1]))
        return self._quantiles(summary, np.interp(scores, self.scores, self.shape))

    def _quantiles(self, summary: Summary, shape: np.ndarray) -> np.ndarray:
        centre = summary.centre + self.intercept + self.slope * (summary.centre - self.pivot)
        spread = summary.spreads @ self.spread_weights
        return centre + np.outer(spread, shape) + self.own * summary.deviations

    @classmethod
    def fit(
        cls, summary: Summary, y: np.ndarray, ends: tuple[np.ndarray, ...], weights: np.ndarray
    ) -> "QuantileRegression":
        """By least pinball loss, which at these levels is the CRPS of the members."""
        rows = slice(None, None, 1 + len(y) // _MOST_ROWS)
        ranks = _fitted_ranks(summary.deviations.shape[1])
        levels = member_levels(summary.deviations.shape[1])[ranks]
        centre, spreads, deviations, y, low, high, weights = (
            part[rows] for part in (*summary, y[:, None], *ends, weights[:, None])
        )
        summary, pivot = Summary(centre, spreads, deviations[:, ranks]), float(centre.mean())
        n_terms, weights, scores = spreads.shape[1], weights / weights.sum(), special.ndtri(levels)
        # The search wants every parameter to matter about as much.
        sizes = np.r_[1, centre.std(), 1, spreads.mean(axis=0), np.ones(len(ranks))].clip(1e-3)

        def model(scaled: np.ndarray) -> "QuantileRegression":
            intercept, slope, own, *rest = (scaled / sizes).tolist()
            spread_weights, shape = rest[:n_terms], rest[n_terms:]
            return cls(pivot, intercept, slope, own, spread_weights, scores.tolist(), shape)

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            fit = model(scaled)
            free = fit._quantiles(summary, np.array(fit.shape))
            held = free.clip(low, high)
            pulls = weights * ((held > y) - levels)
            total = (pulls * (held - y.clip(centre - 1e3, centre + 1e3))).sum()
            pulls *= held == free
            by_row = pulls.sum(axis=1)
            gradient = np.r_[
                by_row.sum(),
                by_row @ (centre - pivot),
                (pulls * summary.deviations).sum(),
                pulls @ fit.shape @ spreads,
                spreads @ fit.spread_weights @ pulls,
            ]
            return total, gradient / sizes

        start = np.r_[0, 0, 0.5, np.full(n_terms, 0.5 / n_terms), scores]
        bounds = [(None, None)] * 2 + [(0, None)] * (1 + n_terms) + [(None, None)] * len(ranks)
        options = {"maxfun": 300, "ftol": 1e-7}
        return model(optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x)


def member_levels(n_members: int) -> np.ndarray:
    """The levels of the quantiles that make the ensemble of least CRPS."""
    return (np.arange(n_members) + 0.5) / n_members


def _fitted_ranks(n_members: int) -> np.ndarray:
    if n_members <= _MOST_RANKS:
        return np.arange(n_members)
    reach = -special.ndtri(0.5 / n_members)
    levels = special.ndtr(np.linspace(-reach, reach, _MOST_RANKS))
    return np.unique(np.round(levels * n_members - 0.5).astype(int))
