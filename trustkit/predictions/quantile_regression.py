"""Members that are quantiles of the outcome: the last step of an ensemble's repair.

A few draws are a noisy picture of a distribution, and its quantiles score better. They are found
by quantile regression on the corrected ensemble. As in EMOS (Gneiting et al., "Calibrated
Probabilistic Forecasting Using Ensemble Model Output Statistics and Minimum CRPS Estimation"),
the spread has an additive term beside the members' own; but the shape is free, and quantiles are
censored where outcomes end, which gives rain its mass at zero.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from trustkit.predictions.outcome_range import RowEnds
from trustkit.predictions.scoring import member_levels

_MOST_RANKS = 12  # those between are interpolated
_MOST_ROWS = 20_000  # to fit so few numbers by; more would only take longer
_LEAST_SIZE = 1e-3  # of a term that is constant, since parameters are divided by their size
_SEARCH = {"maxfun": 300, "ftol": 1e-7}  # the loss has corners, so its gradient never vanishes
_FARTHEST = 1e3  # typical errors; a farther outcome has the same gradient, but would swamp the sum


class Predictors(NamedTuple):
    """A corrected ensemble, in units of the typical error."""

    centres: np.ndarray  # (row, term): the members' mean and the shift, which differ in their noise
    spreads: np.ndarray  # (row, term), each of which the true spread may grow with
    deviations: np.ndarray  # (row, member), sorted


class QuantileRegression(NamedTuple):
    """A model of the outcome's quantiles.

    The quantile for the member of rank k is

        intercept + (centres - pivots) · slopes + shape[k] spreads · spread_weights
        + own deviations[k].

    Saved links hold the fields in this order.
    """

    pivots: list[float]
    intercept: float
    own: float
    slopes: list[float]
    spread_weights: list[float]
    scores: list[float]
    shape: list[float]  # at those normal scores

    def predict(self, predictors: Predictors) -> np.ndarray:
        """Shape (row, member), not yet sorted or censored."""
        scores = special.ndtri(member_levels(predictors.deviations.shape[1]))
        return self.quantiles(predictors, np.interp(scores, self.scores, self.shape))

    def quantiles(self, predictors: Predictors, shape: np.ndarray) -> np.ndarray:
        """As `predict`, given the `shape` at each member's rank."""
        centre = self.intercept + (predictors.centres - self.pivots) @ self.slopes
        spread = predictors.spreads @ self.spread_weights
        return centre[:, None] + np.outer(spread, shape) + self.own * predictors.deviations


def fit_quantiles(
    predictors: Predictors, y: np.ndarray, ends: RowEnds, weights: np.ndarray
) -> QuantileRegression:
    """By least pinball loss of the censored quantiles, which is the CRPS of the members."""
    rows = slice(None, None, 1 + len(y) // _MOST_ROWS)
    n_members = predictors.deviations.shape[1]
    ranks = _fitted_ranks(n_members)
    some = Predictors(
        predictors.centres[rows], predictors.spreads[rows], predictors.deviations[rows][:, ranks]
    )
    some_ends = RowEnds(ends.low[rows], ends.high[rows])
    return _PinballFit(
        some, member_levels(n_members)[ranks], y[rows], some_ends, weights[rows]
    ).run()


def _fitted_ranks(n_members: int) -> np.ndarray:
    """All ranks, or of many members a few at evenly spaced normal scores."""
    if n_members <= _MOST_RANKS:
        return np.arange(n_members)
    outermost = -special.ndtri(0.5 / n_members)
    levels = special.ndtr(np.linspace(-outermost, outermost, _MOST_RANKS))
    return np.unique(np.round(levels * n_members - 0.5).astype(int))


class _PinballFit:
    """The search, by L-BFGS-B. Its vectors are laid out by `_packed`."""

    def __init__(
        self,
        predictors: Predictors,
        levels: np.ndarray,
        y: np.ndarray,
        ends: RowEnds,
        weights: np.ndarray,
    ) -> None:
        self.predictors = predictors
        self.levels = levels
        self.ends = ends
        self.centre = predictors.centres.sum(axis=1, keepdims=True)
        self.y = y[:, None].clip(self.centre - _FARTHEST, self.centre + _FARTHEST)
        self.weights = (weights / weights.sum())[:, None]
        self.pivots = predictors.centres.mean(axis=0)
        self.scores = special.ndtri(levels)
        self.n_centres = predictors.centres.shape[1]
        self.n_spreads = predictors.spreads.shape[1]

    def run(self) -> QuantileRegression:
        mean_spreads = self.predictors.spreads.mean(axis=0)
        # Begin with half the members' own spread and half a normal's.
        start = self._packed(
            intercept=self.centre.mean(),
            own=0.5,
            slopes=1,
            spread_weights=0.5 / self.n_spreads / mean_spreads.clip(_LEAST_SIZE),
            shape=self.scores,
        )
        least = self._packed(intercept=-np.inf, own=0, slopes=0, spread_weights=0, shape=-np.inf)
        # The search runs in units in which every parameter matters about as much.
        sizes = self._packed(
            intercept=1,
            own=1,
            slopes=self.predictors.centres.std(axis=0),
            spread_weights=mean_spreads,
            shape=1,
        ).clip(_LEAST_SIZE)

        def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self._loss_and_gradient(self._model(start + change / sizes))
            return loss, gradient / sizes

        bounds = optimize.Bounds((least - start) * sizes)
        best = optimize.minimize(
            objective, np.zeros(len(start)), jac=True, bounds=bounds, options=_SEARCH
        )
        return self._model(start + best.x / sizes)

    def _loss_and_gradient(self, model: QuantileRegression) -> tuple[float, np.ndarray]:
        centres, spreads, deviations = self.predictors
        uncensored = model.quantiles(self.predictors, np.array(model.shape))
        quantiles = uncensored.clip(self.ends.low, self.ends.high)
        by_quantile = self.weights * ((quantiles > self.y) - self.levels)  # the loss's derivative
        loss = (by_quantile * (quantiles - self.y)).sum()
        by_quantile *= quantiles == uncensored
        gradient = self._packed(
            intercept=by_quantile.sum(),
            own=(by_quantile * deviations).sum(),
            slopes=by_quantile.sum(axis=1) @ (centres - self.pivots),
            spread_weights=by_quantile @ model.shape @ spreads,
            shape=spreads @ model.spread_weights @ by_quantile,
        )
        return loss, gradient

    def _packed(
        self, *, intercept: Any, own: Any, slopes: Any, spread_weights: Any, shape: Any
    ) -> np.ndarray:
        """One vector, in which a single number is repeated for all parameters of its name."""
        return np.r_[
            intercept,
            own,
            np.broadcast_to(slopes, self.n_centres),
            np.broadcast_to(spread_weights, self.n_spreads),
            np.broadcast_to(shape, len(self.scores)),
        ]

    def _model(self, parameters: np.ndarray) -> QuantileRegression:
        """The inverse of `_packed`."""
        parts = np.split(parameters, np.cumsum([1, 1, self.n_centres, self.n_spreads]))
        intercept, own, slopes, spread_weights, shape = parts
        return QuantileRegression(
            pivots=self.pivots.tolist(),
            intercept=intercept.item(),
            own=own.item(),
            slopes=slopes.tolist(),
            spread_weights=spread_weights.tolist(),
            scores=self.scores.tolist(),
            shape=shape.tolist(),
        )
