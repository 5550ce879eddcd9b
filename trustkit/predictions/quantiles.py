"""Quantile forecasts, as from boosted quantile regression."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special, stats

from trustkit.inputs.arrays import as_floats, row_labels
from trustkit.inputs.levels import are_same_levels, as_levels, is_same_level, require_wide
from trustkit.predictions.base import (
    Aspect,
    Metric,
    require_few_columns,
    warn_if_reversed,
)
from trustkit.predictions.link import Likelihood, Link, Loss, Slopes, Weights
from trustkit.predictions.location_scale import (
    OutcomeRange,
    robust_std,
    stretch_of,
    typical,
)
from trustkit.predictions.numeric import Quantitative, draw_scores, normal_scale, pinball
from trustkit.predictions.scoring import ScoringRule
from trustkit.predictions.tails import stray_outcomes
from trustkit.support.checks import InputError, require_numbers, warn

_LENT_WIDTH = 0.01  # of the typical one, since quantiles that all agree have none to multiply
_SURE_MISS = 3.5  # standard errors, by which a level must be missed if nothing else is wrong
_RAREST = 1e-4  # share of outcomes beyond a quantile; a noisy estimate may say none
_FEWEST_BEYOND = 10  # outcomes beyond a level, for their quantile to be worth more than its noise


class FewQuantiles(Quantitative):
    """Some quantiles of each row's outcome, and no claim about the shape between or beyond."""

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """The quantiles, shape (n, levels), in the order of `levels`."""

    @property
    @abstractmethod
    def levels(self) -> np.ndarray:
        """The levels, from the lowest up."""

    @abstractmethod
    def with_values(self, values: np.ndarray) -> Self:
        """The same kind and labels, with other quantiles."""

    def row_levels(self) -> np.ndarray:
        return np.broadcast_to(self.levels, (len(self), len(self.levels)))

    def finite_values(self) -> np.ndarray:
        return self.values

    def knots(self) -> tuple[np.ndarray, np.ndarray]:
        return self.finite_values(), special.ndtri(self.levels)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.values[:, self.columns_of(levels)]

    def columns_of(self, levels: np.ndarray) -> np.ndarray:
        is_same = is_same_level(levels[:, None], self.levels)
        if not is_same.any(axis=1).all():
            raise ValueError(
                f"This prediction holds the quantiles at {self.levels.round(9).tolist()}, and says "
                f"nothing of the one at {levels[~is_same.any(axis=1)][0]:g}."
            )
        return abs(levels[:, None] - self.levels).argmin(axis=1)

    def share_below(self, y: np.ndarray) -> np.ndarray:
        """1 where the outcome is below a quantile and 0 where above, shape (row, level).

        A quantile q of counts or rain is right if P(y < q) ≤ level ≤ P(y ≤ q). So a tie counts by
        the share that brings like rows closest to the level: those with the same quantile, and
        about the same others.
        """
        values = self.values
        below, is_tied = (y[:, None] < values).astype(float), y[:, None] == values
        if not is_tied.any():
            return below
        levels, band = self.row_levels(), _bands(self.finite_values().mean(axis=1))
        for j in np.flatnonzero(is_tied.any(axis=0)):
            alike = pd.factorize(pd.factorize(values[:, j])[0] * (band.max() + 1) + band)[0]
            lacking = np.bincount(alike, levels[:, j] - below[:, j])
            share = lacking / np.bincount(alike, is_tied[:, j]).clip(1)
            below[:, j] += is_tied[:, j] * share.clip(0, 1)[alike]
        return below

    def strays(self, y: np.ndarray) -> np.ndarray:
        is_beyond = (y < self.values[:, 0]) | (y > self.values[:, -1])  # never an infinite end
        return is_beyond & stray_outcomes(y, self.finite_values())

    def pinball_losses(self, y: np.ndarray) -> np.ndarray:
        """Shape (row, level). An infinite end, whose level is 0 or 1, costs nothing."""
        return pinball(self.finite_values(), self.row_levels(), y) * np.isfinite(self.values)


def _bands(values: np.ndarray) -> np.ndarray:
    """Each value's bin, of ∛n that hold equally many."""
    levels = np.linspace(0, 1, int(np.cbrt(len(values))) + 1)
    return np.searchsorted(np.quantile(values, levels), values)


def squared_quantiles(a: "Quantiles", b: "Quantiles") -> np.ndarray:
    if not are_same_levels(a.levels, b.levels):
        raise ValueError(f"Quantiles must share their levels, but have {a.levels} and {b.levels}.")
    return ((a.values - b.values) ** 2).mean(axis=1)


class Quantiles(FewQuantiles):
    """Quantiles of each row's outcome, with no claim about the shape between or beyond them.

    Each level is judged on its own, by how often the outcome falls below its quantile.

    Parameters
    ----------
    values : array-like of shape (n, levels)
        The quantiles, a column for each level. Rows in which they cross are sorted, with a warning.
    levels : sequence of float
        The level of each column, between 0 and 1. Columns are put in the order of their levels.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Quantiles([[1, 2, 4], [0, 3, 9]], levels=[0.1, 0.5, 0.9]).values[:, 1]
    array([2., 3.])
    """

    metrics: ClassVar[dict[str, Metric]] = {"squared_quantiles": squared_quantiles}
    scoring_rule = ScoringRule.PINBALL_LOSS

    def __init__(self, values: Any, *, levels: Any, nan_policy: str = "raise") -> None:
        require_few_columns(values, "values", "levels")
        require_wide(values, levels)
        table, given = as_floats(values, "values"), as_levels(levels)
        if len(np.unique(given)) < len(given):
            raise InputError(f"levels must be distinct, but are {given}.", argument="levels")
        table = table[:, None] if table.ndim == 1 and len(given) == 1 else table
        if table.shape[1:] != given.shape:
            raise InputError(
                f"values must have shape (n, {len(given)}), a column for each of the levels, "
                f"but has {table.shape}.",
                "Is it transposed?",
                argument="values",
            )
        require_numbers(table, "values", nan_policy)
        super().__init__(
            {"values": _uncrossed(table[:, given.argsort()])},
            row_labels({"values": values}),
            levels=np.sort(given).tolist(),
        )

    @property
    def values(self) -> np.ndarray:
        return self._arrays["values"]

    @property
    def levels(self) -> np.ndarray:
        return np.array(self._settings["levels"])

    def with_values(self, values: np.ndarray) -> Self:
        return self.with_arrays({"values": values})

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        return tuple(Aspect.below_quantile(j, level) for j, level in enumerate(self.levels))

    def expected(self) -> np.ndarray:
        return self.row_levels().copy()

    def observed(self, y: np.ndarray) -> np.ndarray:
        return self.share_below(y)

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (rng.random((len(y), 1)) < self.share_below(y)) - self.levels

    def tie_range(self, y: np.ndarray) -> np.ndarray:
        return np.stack([y[:, None] < self.values, y[:, None] <= self.values]) - self.levels

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        levels = self.levels.astype(np.float32)[:, None]
        return (rng.random((len(self), 1, n_resamples), dtype=np.float32) < levels) - levels

    def rank_edges(self) -> np.ndarray:
        return np.r_[0, self.levels, 1]

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Drawn from the outcome's bin between the quantiles."""
        rank, edges = (self.residuals(y, rng) < 0).sum(axis=1), self.rank_edges()
        return draw_scores(edges[rank], edges[rank + 1], rng)

    def central_level(self, wanted: float) -> float:
        return float(np.ptp(self.levels).round(9))

    def coordinates(self) -> dict[str, np.ndarray]:
        middle = abs(self.levels - 0.5).argmin()
        named = {f"predicted {100 * self.levels[middle]:g}% quantile": self.values[:, middle]}
        return named | ({"predicted width": np.ptp(self.values, 1)} if self.levels[1:].size else {})

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        is_below = residuals > 0
        return {"covered": 1.0 * (is_below[:, -1] > is_below[:, 0])} if self.levels[1:].size else {}

    def loss(self, y: np.ndarray) -> np.ndarray:
        return self.pinball_losses(y).mean(axis=1)

    def link(self, y: np.ndarray) -> Link:
        return QuantileLink.learn(self, y)

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        warn_if_reversed(self.values.mean(axis=1), y, "values", "Is its sign right?")


def _uncrossed(table: np.ndarray) -> np.ndarray:
    crossing = np.flatnonzero((table[:, 1:] < table[:, :-1]).any(axis=1))
    if len(crossing):
        warn(
            f"Quantiles cross in {len(crossing)} of {len(table)} rows (first at row "
            f"{crossing[0]}), so those rows were sorted.",
            "Are the levels in the order of the columns?" * (2 * len(crossing) > len(table)),
            argument="values",
            rule="not cross",
            rows=crossing,
        )
        table[crossing] = np.sort(table[crossing])
    return table


@dataclass(frozen=True)
class QuantileLink(Link, saved_as="Quantiles"):
    """Quantiles move by unit η, spread by exp(η), and lean by η towards their upper tail.

    Together the three repair each tail on its own, yet learn from all levels at once. The slopes
    are those of the pinball loss; the normal distribution only sets the length of a step.
    """

    levels: list[float]
    unit: float
    typical_std: float
    outcome_range: list[Any]
    offsets: list[float] | None = None

    kind: ClassVar[type[FewQuantiles]] = Quantiles
    effect_names: ClassVar[tuple[str, ...]] = ("bias", "spread", "skew")

    @classmethod
    def learn(cls, prediction: FewQuantiles, y: np.ndarray) -> Self:
        values, scores = prediction.knots()
        unit, std = robust_std(y - values.mean(axis=1)), normal_scale(values, scores)
        typical_std = typical(std) if std.any() else unit
        outcome_range = list(OutcomeRange.learn(y, prediction.values, prediction.strays(y)))
        return cls(["y"], prediction.levels.tolist(), unit, typical_std, outcome_range)

    @property
    def n_outputs(self) -> int:
        return min(len(self.levels), 3)

    @property
    def rounds(self) -> list[list[int]]:
        """All at once: a shift that was learned under the wrong spread misses the inner levels."""
        return [list(range(self.n_outputs))]

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        if not are_same_levels(prediction.levels, self.levels):
            raise ValueError(
                f"prediction must have the levels that were fitted, {np.round(self.levels, 9)}, "
                f"but has {prediction.levels.round(9)}. One level says nothing about another."
            )

    @property
    def _range(self) -> OutcomeRange:
        return OutcomeRange(*self.outcome_range)

    @cached_property
    def _scores(self) -> np.ndarray:
        return special.ndtri(self.levels)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        """Less their mean by normal density, which keeps the three outputs from competing."""
        return values - np.average(values, -1, stats.norm.pdf(self._scores), keepdims=True)

    def _directions(self, prediction: FewQuantiles) -> np.ndarray:
        """How each output moves each quantile at η = 0: shape (output, row, level)."""
        deviations = self._centred(prediction.finite_values())
        is_flat = (np.ptp(deviations, axis=1) == 0) & np.isfinite(prediction.values).all(axis=1)
        deviations[is_flat] = self._centred(self._scores) * self.unit * _LENT_WIDTH
        lean = self._centred(abs(deviations))
        return np.stack([np.full(lean.shape, self.unit), deviations, lean])[: self.n_outputs]

    def _std(self, prediction: FewQuantiles) -> np.ndarray:
        std = normal_scale(*prediction.knots())
        return np.where(std > 0, std, self.typical_std)[:, None]

    def _stretch(self, eta: np.ndarray) -> np.ndarray:
        return stretch_of(eta[:, 1:2].sum(axis=1, keepdims=True))  # 1 if there is a single level

    def _scale(self, prediction: FewQuantiles, eta: np.ndarray) -> np.ndarray:
        """The corrected spread, steadied: a row's own width is often a poor estimate."""
        return self._stretch(eta) * (self._std(prediction) + self.typical_std) / 2

    def _mover(self, prediction: FewQuantiles) -> Callable[[np.ndarray], np.ndarray]:
        """The quantiles as a function of η, not yet sorted or held within the outcomes' range."""
        values, directions = prediction.values, self._directions(prediction)

        def moved(eta: np.ndarray) -> np.ndarray:
            stretch = self._stretch(eta)
            amounts = eta[:, :1], stretch - 1, stretch * eta[:, 2:]
            return values + sum(a * d for a, d in zip(amounts, directions, strict=False))

        return moved

    def _builder(self, prediction: FewQuantiles) -> Callable[[np.ndarray], FewQuantiles]:
        """The valid prediction that moved quantiles make. Infinite ends stay."""
        outcomes, is_open = self._range, np.isinf(prediction.values)
        low, high = outcomes.ends(prediction.finite_values())
        ends = np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high)
        return lambda values: prediction.with_values(np.sort(outcomes.hold(values, ends)))

    def scores(self, prediction: FewQuantiles) -> np.ndarray:
        values, std = prediction.finite_values(), self._std(prediction)[:, 0]
        skew = (values[:, 0] + values[:, -1] - 2 * np.median(values, axis=1)) / std
        columns = [values.mean(axis=1), np.log(std + self.typical_std * _LENT_WIDTH), skew]
        return np.column_stack(columns[: self.n_outputs])

    def likelihood(self, prediction: FewQuantiles, y: np.ndarray) -> Likelihood:
        directions, levels = self._directions(prediction), prediction.row_levels()
        scale = self._scale(prediction, np.zeros((len(y), 1)))
        # Weigh each pinball gradient so that its variance is its information, as a likelihood's is.
        below = np.minimum.outer(self.levels, self.levels) - np.outer(self.levels, self.levels)
        variance = ((directions @ below) * directions).sum(axis=2).T
        pace = (directions**2 * stats.norm.pdf(special.ndtri(levels))).sum(axis=2).T
        factor = self._range.contains(y)[:, None] * pace / np.maximum(variance, 1e-300)
        move, build = self._mover(prediction), self._builder(prediction)

        def slopes(eta: np.ndarray) -> Slopes:
            pulls = np.einsum("rl,orl->ro", levels - build(move(eta)).share_below(y), directions)
            reach = np.repeat(1 / scale, self.n_outputs, axis=1)
            reach[:, :1] /= self._stretch(eta)
            return Slopes(factor * pulls * reach, factor * pace * reach**2)

        return slopes

    def loss(self, prediction: FewQuantiles, y: np.ndarray) -> Loss:
        move, build = self._mover(prediction), self._builder(prediction)
        has_an_end = np.isfinite(prediction.values).any(axis=1)
        return lambda eta: np.where(has_an_end, build(move(eta)).loss(y), 0)

    def apply(self, prediction: FewQuantiles, eta: np.ndarray) -> FewQuantiles:
        values = self._mover(prediction)(eta)
        if self.offsets is not None:
            values += self._scale(prediction, eta) * self.offsets
        return self._builder(prediction)(values)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: Weights, any_kind: bool
    ) -> Self:
        """Move each quantile until its level is met."""
        weights = self._range.contains(y) * (1.0 if weights is None else weights)
        size, levels = weights.sum() ** 2 / (weights @ weights), prediction.row_levels()
        gaps = weights @ (self.apply(prediction, eta).share_below(y) - levels) / weights.sum()
        moved = self._mover(prediction)(eta)
        misses, offsets = (y[:, None] - moved) / self._scale(prediction, eta), []
        for gap, miss, level in zip(gaps, misses.T, levels.mean(axis=0), strict=True):
            variance = level * (1 - level) / size
            is_worth_it = eta.any() and size * min(level, 1 - level) >= _FEWEST_BEYOND
            is_needed = gap and (is_worth_it or gap**2 > _SURE_MISS**2 * variance)
            offset = np.quantile(miss, level, weights=weights, method="inverted_cdf")
            offsets.append(float(offset) if is_needed and np.isfinite(offset) else 0.0)
        return replace(self, offsets=offsets) if any(offsets) else self

    def errors(self, prediction: FewQuantiles, eta: np.ndarray) -> np.ndarray:
        truth, levels = self.apply(prediction, eta), prediction.row_levels()
        moves = (truth.finite_values() - prediction.finite_values()) / self._std(truth)
        return special.ndtr(special.ndtri(levels) - moves) - levels

    def effects(self, before: FewQuantiles, after: FewQuantiles) -> np.ndarray:
        old, new = self.scores(before), self.scores(after)
        effects = new - old
        effects[:, 1:2] = (self._std(after) / self._std(before))[:, : self.n_outputs - 1]
        return effects

    def offset(self, prediction: FewQuantiles, bias: np.ndarray) -> FewQuantiles:
        reached = special.ndtri((self.levels + bias).clip(_RAREST, 1 - _RAREST))
        moves = self._std(prediction) * (self._scores - reached)
        return self._builder(prediction)(prediction.values + moves)
