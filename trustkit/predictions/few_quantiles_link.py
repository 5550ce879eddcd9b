"""The correction of a few quantiles, which quantile forecasts and intervals share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from trustkit.predictions.few_quantiles import FewQuantiles
from trustkit.predictions.link import Likelihood, Link, Loss, Slopes
from trustkit.predictions.location_scale import robust_std, stretch_of, typical
from trustkit.predictions.outcome_range import OutcomeRange, RowEnds

# The columns of η. One level has only the first, and two levels only the first two.
_SHIFT = 0
_STRETCH = 1
_SKEW = 2

_LENT_WIDTH = 0.01  # of the typical one, since quantiles that all agree have none to multiply
_SURE_MISS = 3.5  # standard errors, by which a level must be missed if nothing else is wrong
_RAREST = 1e-4  # share of outcomes beyond a quantile; a noisy estimate may say none
_FEWEST_BEYOND = 10  # outcomes beyond a level, for their quantile to be worth more than its noise


@dataclass(frozen=True)
class FewQuantilesLink(Link):
    """Quantiles move by unit η, spread by exp(η), and are skewed by η towards their upper tail.

    With d a quantile's deviation from the row's centre, it moves by
    unit η₀ + (exp(η₁) - 1) d + exp(η₁) η₂ |d|, where |d| is centred too. Together the three repair
    each tail on its own, yet learn from all levels at once.
    """

    levels: list[float]
    unit: float
    typical_std: float
    outcome_range: list[Any]  # the fields of an `OutcomeRange`
    offsets: list[float] | None = None  # a last move of each quantile, in corrected spreads

    effect_names: ClassVar[tuple[str, ...]] = ("bias", "spread", "skew")

    @classmethod
    def learn(cls, prediction: FewQuantiles, y: np.ndarray) -> Self:
        """The link with the units, and the range of outcomes, of these rows."""
        knots = prediction.knots()
        unit = robust_std(y - knots.values.mean(axis=1))
        std = knots.std()
        typical_std = typical(std) if std.any() else unit
        outcome_range = OutcomeRange.learn(y, prediction.values, prediction.outliers(y))
        return cls(["y"], prediction.levels.tolist(), unit, typical_std, list(outcome_range))

    @property
    def n_outputs(self) -> int:
        return min(len(self.levels), len((_SHIFT, _STRETCH, _SKEW)))

    @property
    def rounds(self) -> list[list[int]]:
        """All at once: a shift that was learned under the wrong spread misses the inner levels."""
        return [list(range(self.n_outputs))]

    @property
    def stretch_outputs(self) -> list[int]:
        return [_STRETCH] if self.n_outputs > _STRETCH else []

    @property
    def _range(self) -> OutcomeRange:
        return OutcomeRange(*self.outcome_range)

    def admitting(self, y: np.ndarray) -> Self:
        return replace(self, outcome_range=list(self._range.admitting(y)))

    def possible_outcomes(self, prediction: FewQuantiles) -> RowEnds:
        return self._range.ends(prediction.finite_values())

    @cached_property
    def _level_scores(self) -> np.ndarray:
        return special.ndtri(self.levels)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        """Less their mean by normal density, which keeps the three outputs from competing."""
        density = stats.norm.pdf(self._level_scores)
        return values - np.average(values, axis=-1, weights=density, keepdims=True)

    def _directions(self, prediction: FewQuantiles) -> np.ndarray:
        """How each output moves each quantile at η = 0: shape (output, row, level)."""
        deviations = self._centred(prediction.finite_values())
        is_flat = (np.ptp(deviations, axis=1) == 0) & np.isfinite(prediction.values).all(axis=1)
        deviations[is_flat] = self._centred(self._level_scores) * self.unit * _LENT_WIDTH
        shift = np.full(deviations.shape, self.unit)
        skew = self._centred(abs(deviations))
        return np.stack([shift, deviations, skew])[: self.n_outputs]

    def _std(self, prediction: FewQuantiles) -> np.ndarray:
        """Each row's spread, (row, 1). A row that has none gets the typical one."""
        std = prediction.knots().std()
        return np.where(std > 0, std, self.typical_std)[:, None]

    def _shift_in_spreads(self, prediction: FewQuantiles) -> np.ndarray:
        return self.unit / self._std(prediction)

    def _stretch(self, eta: np.ndarray) -> np.ndarray:
        """The factor on each row's spread, (row, 1)."""
        if self.n_outputs == 1:
            return np.ones((len(eta), 1))
        return stretch_of(eta[:, [_STRETCH]])

    def _scale(self, prediction: FewQuantiles) -> np.ndarray:
        """Each row's spread, shrunk halfway to the typical one, as its own is a poor estimate."""
        return (self._std(prediction) + self.typical_std) / 2

    def _mover(self, prediction: FewQuantiles) -> Callable[[np.ndarray], np.ndarray]:
        """The quantiles as a function of η, not yet sorted or held within the outcomes' range."""
        values = prediction.values
        directions = self._directions(prediction)

        def moved(eta: np.ndarray) -> np.ndarray:
            stretch = self._stretch(eta)
            change = eta[:, [_SHIFT]] * directions[_SHIFT]
            if self.n_outputs > _STRETCH:
                change = change + (stretch - 1) * directions[_STRETCH]
            if self.n_outputs > _SKEW:
                change = change + stretch * eta[:, [_SKEW]] * directions[_SKEW]
            return values + change

        return moved

    def _builder(self, prediction: FewQuantiles) -> Callable[[np.ndarray], FewQuantiles]:
        """The valid prediction as a function of moved quantiles. Infinite ends stay."""
        is_open = np.isinf(prediction.values)
        low, high = self._range.ends(prediction.finite_values())
        ends = RowEnds(np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high))
        return lambda values: prediction.with_values(np.sort(self._range.clip(values, ends)))

    def scores(self, prediction: FewQuantiles) -> np.ndarray:
        """The centre, the log spread, and the skew: the upper tail's length less the lower's."""
        values = prediction.finite_values()
        std = self._std(prediction)[:, 0]
        skew = (values[:, 0] + values[:, -1] - 2 * np.median(values, axis=1)) / std
        columns = [values.mean(axis=1), np.log(std + self.typical_std * _LENT_WIDTH), skew]
        return np.column_stack(columns[: self.n_outputs])

    def likelihood(self, prediction: FewQuantiles, y: np.ndarray) -> Likelihood:
        """A quasi-likelihood whose gradient is that of the pinball loss, Σ (τ - [y < q]) dq/dη.

        It is scaled so that its variance equals its expected slope, as a likelihood's does. That
        slope is taken from the normal distribution, which only sets the length of a step.
        """
        directions = self._directions(prediction)
        levels = prediction.row_levels()
        scale = self._scale(prediction)
        # Of the indicators [y < q] at two levels: min(τ₁, τ₂) - τ₁ τ₂.
        covariance = np.minimum.outer(self.levels, self.levels) - np.outer(self.levels, self.levels)
        variance = ((directions @ covariance) * directions).sum(axis=2).T  # (row, output)
        curvature = (directions**2 * stats.norm.pdf(special.ndtri(levels))).sum(axis=2).T
        factor = self._range.contains(y)[:, None] * curvature / np.maximum(variance, 1e-300)
        move = self._mover(prediction)
        build = self._builder(prediction)

        def slopes(eta: np.ndarray) -> Slopes:
            shortfall = levels - build(move(eta)).share_below(y)
            gradient = np.einsum("rl,orl->ro", shortfall, directions)  # row, level, output
            # The moves of a stretch and a skew grow with the spread, and those of a shift do not.
            per_spread = np.repeat(1 / scale, self.n_outputs, axis=1)
            per_spread[:, [_SHIFT]] /= self._stretch(eta)
            return Slopes(factor * gradient * per_spread, factor * curvature * per_spread**2)

        return slopes

    def loss(self, prediction: FewQuantiles, y: np.ndarray) -> Loss:
        move = self._mover(prediction)
        build = self._builder(prediction)
        has_an_end = np.isfinite(prediction.values).any(axis=1)
        return lambda eta: np.where(has_an_end, build(move(eta)).loss(y), 0)

    def apply(self, prediction: FewQuantiles, eta: np.ndarray) -> FewQuantiles:
        values = self._mover(prediction)(eta)
        if self.offsets is not None:
            values += self._stretch(eta) * self._scale(prediction) * self.offsets
        return self._builder(prediction)(values)

    def apply_beyond(
        self, prediction: FewQuantiles, fitted: np.ndarray, eta: np.ndarray
    ) -> FewQuantiles:
        before, after = (self.apply(prediction, each) for each in (fitted, eta))
        ends = self.possible_outcomes(prediction)
        with np.errstate(invalid="ignore"):  # an infinite end has not moved
            held = ends.holding(before.values, after.values, self._scale(prediction))
        return after.with_values(np.sort(held))

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, any_kind: bool
    ) -> Self:
        """Offset each quantile by the quantile of its scaled errors, so that its level is met.

        Where η corrects nothing, or few outcomes lie beyond a level, it must be missed clearly.
        """
        weights = self._range.contains(y) * weights
        effective_size = weights.sum() ** 2 / (weights @ weights)
        levels = prediction.row_levels()
        gaps = weights @ (self.apply(prediction, eta).share_below(y) - levels) / weights.sum()
        spread = self._stretch(eta) * self._scale(prediction)
        errors = (y[:, None] - self._mover(prediction)(eta)) / spread

        offsets = []
        for gap, error, level in zip(gaps, errors.T, levels.mean(axis=0), strict=True):
            has_enough_rows = effective_size * min(level, 1 - level) >= _FEWEST_BEYOND
            is_clear_miss = gap**2 > _SURE_MISS**2 * level * (1 - level) / effective_size
            is_needed = gap != 0 and (is_clear_miss or (eta.any() and has_enough_rows))
            offset = np.quantile(error, level, weights=weights, method="inverted_cdf")
            offsets.append(float(offset) if is_needed and np.isfinite(offset) else 0.0)
        return replace(self, offsets=offsets) if any(offsets) else self

    def without_shape(self) -> Self:
        return replace(self, offsets=None)

    def fit_stretch(self, prediction: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not np.ptp(prediction.finite_values(), axis=1).any():
            raise ValueError(
                'method="variance" scales a spread, but a single quantile or a one-sided interval '
                "has none. Use tk.LocalRecalibrator."
            )
        return super().fit_stretch(prediction, y, weights)

    def errors(self, prediction: FewQuantiles, eta: np.ndarray) -> np.ndarray:
        """The chance below each quantile less its level, were the corrected prediction normal."""
        truth = self.apply(prediction, eta)
        levels = prediction.row_levels()
        moves = (truth.finite_values() - prediction.finite_values()) / self._std(truth)
        return special.ndtr(special.ndtri(levels) - moves) - levels

    def effects(self, before: FewQuantiles, after: FewQuantiles) -> np.ndarray:
        effects = self.scores(after) - self.scores(before)
        if self.n_outputs > _STRETCH:
            effects[:, [_STRETCH]] = self._std(after) / self._std(before)
        return effects

    def offset(self, prediction: FewQuantiles, bias: np.ndarray) -> FewQuantiles:
        reached_scores = special.ndtri((self.levels + bias).clip(_RAREST, 1 - _RAREST))
        moves = self._std(prediction) * (self._level_scores - reached_scores)
        return self._builder(prediction)(prediction.values + moves)
