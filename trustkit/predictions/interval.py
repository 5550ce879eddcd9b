"""Prediction intervals, as from quantile regression or conformal prediction."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import as_column, per_row, row_labels
from trustkit.inputs.levels import is_same_level
from trustkit.predictions.aspects import COVERAGE, Aspect
from trustkit.predictions.base import Metric, simulate_events
from trustkit.predictions.chunked import accepts_dask
from trustkit.predictions.few_quantiles import FewQuantiles
from trustkit.predictions.few_quantiles_link import FewQuantilesLink
from trustkit.predictions.link import Likelihood, Link, Slopes
from trustkit.predictions.location_scale import typical
from trustkit.predictions.scoring import ScoringRule, central_levels
from trustkit.support.checks import Mistake, require, require_fraction, require_numbers

_NARROWEST = 1000  # times narrower than the typical width, since zero has no logarithm
_FEWEST_TIES = 30  # on one value of an end, to tell that they outweigh its tail
_COVERAGES = (0.01, 0.9999)  # a noisy estimate beyond these would ask for no width, or for infinity
_HALF_WIDTH_LABEL = "needed half-width - stated half-width"


def squared_ends(a: "Interval", b: "Interval") -> np.ndarray:
    """The mean squared gap between their ends. Two equal infinite ends have none."""
    if a.level != b.level:
        raise ValueError(f"Intervals must share one level, but have {a.level} and {b.level}.")
    gaps = np.subtract(a.values, b.values, out=np.zeros((len(a), 2)), where=a.values != b.values)
    return (gaps**2).mean(axis=1)


class Interval(FewQuantiles):
    """For each row, a range that holds the outcome with probability `level`, ends included.

    Ends that are quantiles of counts cover more than that, as outcomes fall on them. Tests allow
    for such ties, as they do for `Quantiles`.

    Parameters
    ----------
    lower, upper : array-like of shape (n,)
        The ends. One may be the same for all rows. A one-sided interval has an infinite end.
    level : float
        The stated coverage, between 0 and 1.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Interval([0, 1], [2, 5], level=0.9).upper
    array([2., 5.])
    """

    metrics: ClassVar[dict[str, Metric]] = {"squared_ends": squared_ends}
    scoring_rule = ScoringRule.INTERVAL_SCORE

    @accepts_dask
    def __init__(self, lower: Any, upper: Any, *, level: float, nan_policy: str = "raise") -> None:
        require_fraction(level, "level")
        column = as_column(upper, "upper") if np.isscalar(lower) else as_column(lower, "lower")
        low = per_row(lower, "lower", column.shape)
        high = per_row(upper, "upper", column.shape)
        index = row_labels({"lower": lower, "upper": upper})

        # An end may be infinite on its own side. On the other side, infinity counts as missing.
        require_numbers(np.where(low == -np.inf, 0, low), "lower", nan_policy)
        require_numbers(np.where(high == np.inf, 0, high), "upper", nan_policy)
        low[low == np.inf] = np.nan
        high[high == -np.inf] = np.nan

        remedy = "Are the two swapped? Quantiles that cross can be sorted first."
        mistake = Mistake.UPPER_BELOW_LOWER
        require(~(high < low), "upper", "be at least lower", high, remedy, mistake=mistake)
        super().__init__({"lower": low, "upper": high}, index, level=float(level))

    @property
    def lower(self) -> np.ndarray:
        return self._arrays["lower"]

    @property
    def upper(self) -> np.ndarray:
        return self._arrays["upper"]

    @property
    def level(self) -> float:
        return self._settings["level"]

    @property
    def stated_coverage(self) -> float:
        return self.level

    @property
    def values(self) -> np.ndarray:
        return np.column_stack([self.lower, self.upper])

    @property
    def levels(self) -> np.ndarray:
        return central_levels(self.level)

    def with_values(self, values: np.ndarray) -> Self:
        lower, upper = values.T
        return self.with_arrays({"lower": lower, "upper": upper})

    def row_levels(self) -> np.ndarray:
        """Where one end is infinite, the other has all of the misses."""
        is_open = np.isinf(self.values)
        if not is_open.any():
            return super().row_levels()
        is_other_open = is_open[:, ::-1]
        tails = np.where(is_other_open, 1 - self.level, (1 - self.level) / 2)
        lower_tail, upper_tail = np.where(is_open, 0, tails).T
        return np.column_stack([lower_tail, 1 - upper_tail])

    def finite_values(self) -> np.ndarray:
        """The ends, with the other one or zero standing in for an infinite one."""
        ends = self.values
        if not np.isinf(ends).any():
            return ends
        ends = np.where(np.isinf(ends), ends[:, ::-1], ends)
        return np.where(np.isinf(ends), 0, ends)

    def missing(self) -> np.ndarray:
        return np.isnan(self.values).any(axis=1)

    # Residuals.

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        return (COVERAGE,)

    def expected(self) -> np.ndarray:
        return np.full((len(self), 1), self.level)

    def _holds(self, y: np.ndarray) -> np.ndarray:
        """1 where the outcome is inside or on an end, and 0 elsewhere."""
        return ((self.lower <= y) & (y <= self.upper)).astype(float)

    def observed(self, y: np.ndarray) -> np.ndarray:
        return self._holds(y)[:, None]

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.observed(y) - self.level

    def tie_range(self, y: np.ndarray) -> np.ndarray:
        """An outcome on an end is covered, but may as well count towards the misses at that end."""
        lower_level, upper_level = self.row_levels().T
        as_misses = _ties_as_misses(y, self.lower, lower_level)
        as_misses += _ties_as_misses(y, self.upper, 1 - upper_level)
        highest = self.observed(y) - self.level
        return np.stack([highest - as_misses.clip(max=1)[:, None], highest])

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        return simulate_events(self.expected(), n_resamples, rng)

    def coordinates(self) -> dict[str, np.ndarray]:
        ends = self.finite_values()
        return {"interval centre": ends.mean(axis=1), "interval width": np.ptp(ends, axis=1)}

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        return {"covered": self._holds(y)}

    # Losses, coverage and repair.

    def loss(self, y: np.ndarray) -> np.ndarray:
        """The interval score. It is infinite for an interval with two infinite ends."""
        score = 2 / (1 - self.level) * self.pinball_losses(y).sum(axis=1)
        return np.where(np.isinf(self.lower) & np.isinf(self.upper), np.inf, score)

    def interval_score(self, y: np.ndarray, level: float | None = None) -> np.ndarray:
        if level is None or is_same_level(level, self.level):
            return self.loss(y)
        return super().interval_score(y, level)

    def crps(self, y: np.ndarray) -> np.ndarray:
        raise ValueError("crps needs more than an Interval gives. Use tk.interval_score.")

    def central_level(self, wanted: float) -> float:
        return self.level

    def is_covered(
        self, y: np.ndarray, level: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        if level not in (None, self.level):
            raise ValueError(f"level must be the interval's own, {self.level}, but is {level}.")
        return self._holds(y)

    def covered_between(
        self, y: np.ndarray, ends: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self._holds(y)

    def link(self, y: np.ndarray) -> Link:
        return EndsLink.learn(self, y)

    def simple_link(self, y: np.ndarray) -> Link:
        if np.isinf(self.values).any():
            return self.link(y)
        width = self.upper - self.lower
        if not width.any():
            raise ValueError(
                "Intervals are recalibrated by scaling their width, but all have width zero. "
                "Start from any positive width."
            )
        return IntervalLink(["half-width"], self.level, typical(width))


def _ties_as_misses(y: np.ndarray, end: np.ndarray, tail: np.ndarray) -> np.ndarray:
    """How much of a miss each row may count as, at an end with the probability `tail` beyond it.

    A tie counts as a whole miss. But where the ties on one value of the end outnumber its tail, as
    dry days do on a lower end of 0, each row with that value counts as the tail's probability.
    """
    is_tied = y == end
    _, value = np.unique(end, return_inverse=True)
    n_ties = np.bincount(value, is_tied)
    n_in_tail = np.bincount(value, tail)
    are_ties_common = n_ties > np.maximum(n_in_tail, _FEWEST_TIES)
    return np.where(are_ties_common[value], tail, is_tied)


@dataclass(frozen=True)
class EndsLink(FewQuantilesLink, saved_as="Interval ends"):
    """The ends are two quantiles, so the interval moves and grows until each tail is right."""

    kind = Interval
    effect_names = ("shift", "bias")
    bias_label = _HALF_WIDTH_LABEL

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        lower_level, upper_level = self.levels
        _require_level(prediction, round(upper_level - lower_level, 12))

    def errors(self, prediction: Any, eta: np.ndarray) -> np.ndarray:
        """The error in coverage is that below the upper end, less that below the lower one."""
        return np.diff(super().errors(prediction, eta))

    def effects(self, before: Any, after: Any) -> np.ndarray:
        moves = after.finite_values() - before.finite_values()
        outwards = moves * [-1, 1] * np.isfinite(before.values)
        return np.column_stack([moves.mean(axis=1), outwards.mean(axis=1)])

    def bias_and_spread(self, prediction: Any, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The move of the centre, and the ratio of the widths."""
        shift, ratio = np.hsplit(super().effects(prediction, self.apply(prediction, eta)), 2)
        return shift, ratio

    def offset(self, prediction: Any, bias: np.ndarray) -> FewQuantiles:
        """Each tail takes half of the error in coverage."""
        return super().offset(prediction, bias * [-0.5, 0.5])


@dataclass(frozen=True)
class IntervalLink(Link, saved_as="Interval"):
    """The interval grows about its middle by exp(η), until it covers as often as it says.

    It promises nothing but coverage, so there is no mean to move. Its bias is in its half-width.
    Coverage and width are converted into each other as if errors were normal.
    """

    level: float
    typical_width: float

    kind = Interval
    bias_label = _HALF_WIDTH_LABEL

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        _require_level(prediction, self.level)
        remedy = "Fit on one-sided intervals, or use the default method of tk.LocalRecalibrator."
        ends = prediction.values
        require(~np.isinf(ends), "prediction", "have finite ends, as in fitting", ends, remedy)

    def scores(self, prediction: Interval) -> np.ndarray:
        width = np.maximum(prediction.upper - prediction.lower, self.typical_width / _NARROWEST)
        return np.column_stack([np.log(width), (prediction.lower + prediction.upper) / 2])

    def likelihood(self, prediction: Interval, y: np.ndarray) -> Likelihood:
        """A quasi-likelihood of the event of coverage. The slope only sets a step's length."""
        can_grow = (prediction.upper > prediction.lower)[:, None]
        edge = special.ndtri((1 + self.level) / 2)
        slope = 2 * edge * stats.norm.pdf(edge)  # of the coverage, in the log width
        variance = self.level * (1 - self.level)

        def slopes(eta: np.ndarray) -> Slopes:
            shortfall = self.level - self.apply(prediction, eta).observed(y)
            return Slopes(can_grow * shortfall * slope / variance, can_grow * slope**2 / variance)

        return slopes

    def errors(self, prediction: Interval, eta: np.ndarray) -> np.ndarray:
        coverage = special.erf(special.erfinv(self.level) / np.exp(eta))
        return coverage - self.level

    def apply(self, prediction: Interval, eta: np.ndarray) -> Interval:
        growth = np.expm1(eta[:, 0]) * (prediction.upper - prediction.lower) / 2
        return prediction.with_arrays(
            {"lower": prediction.lower - growth, "upper": prediction.upper + growth}
        )

    def offset(self, prediction: Interval, bias: np.ndarray) -> Interval:
        coverage = (self.level + bias).clip(*_COVERAGES)
        stretch = special.erfinv(self.level) / special.erfinv(coverage)
        return self.apply(prediction, np.log(stretch))

    def effects(self, before: Interval, after: Interval) -> np.ndarray:
        return (after.upper - before.upper)[:, None]


def _require_level(prediction: Interval, level: float) -> None:
    if abs(prediction.level - level) > 1e-9:
        raise ValueError(
            f"prediction must have the level that was fitted, {level}, but has "
            f"{prediction.level}. Coverage at one level says nothing about another."
        )
