"""Prediction intervals, as from quantile regression or conformal prediction."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import as_column, per_row, row_labels
from trustkit.predictions.base import Aspect, Metric, Prediction, simulate_events
from trustkit.predictions.link import (
    Likelihood,
    Link,
    Slopes,
    typical,
)
from trustkit.support.checks import require, require_finite, require_fraction


def squared_ends(a: "Interval", b: "Interval") -> np.ndarray:
    if a.level != b.level:
        raise ValueError(f"Intervals must share one level, but have {a.level} and {b.level}.")
    return ((a.lower - b.lower) ** 2 + (a.upper - b.upper) ** 2) / 2


class Interval(Prediction):
    """For each row, a range that holds the outcome with probability `level`, ends included.

    `nan_policy="omit"` lets rows be missing.

    >>> Interval([0, 1], [2, 5], level=0.9).upper
    array([2., 5.])
    """

    metrics: ClassVar[dict[str, Metric]] = {"squared_ends": squared_ends}
    loss_name = "interval score"

    def __init__(self, lower: Any, upper: Any, *, level: float, nan_policy: str = "raise") -> None:
        require_fraction(level, "level")
        low = as_column(lower, "lower")
        high = per_row(upper, "upper", low.shape)
        index = row_labels({"lower": lower, "upper": upper})
        require_finite(low, "lower", nan_policy)
        require_finite(high, "upper", nan_policy)
        remedy = "Are the two swapped? Quantiles that cross can be sorted first."
        require(~(high < low), "upper", "be at least lower", high, remedy)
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
    def aspects(self) -> tuple[Aspect, ...]:
        return (Aspect("coverage", "coverage"),)

    def expected(self) -> np.ndarray:
        return np.full((len(self), 1), self.level)

    def observed(self, y: np.ndarray) -> np.ndarray:
        return ((self.lower <= y) & (y <= self.upper)).astype(float)[:, None]

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.observed(y) - self.level

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        return simulate_events(self.expected(), n_resamples, rng)

    def coordinates(self) -> dict[str, np.ndarray]:
        return {
            "interval centre": (self.lower + self.upper) / 2,
            "interval width": self.upper - self.lower,
        }

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        return {"covered": self.observed(y)[:, 0]}

    def loss(self, y: np.ndarray) -> np.ndarray:
        miss = np.maximum(self.lower - y, y - self.upper).clip(0)
        return self.upper - self.lower + 2 / (1 - self.level) * miss

    def link(self, y: np.ndarray) -> Link:
        width = self.upper - self.lower
        if not width.any():
            raise ValueError(
                "Intervals are recalibrated by scaling their width, but all have width zero. "
                "Start from any positive width."
            )
        return IntervalLink(["half-width"], self.level, typical(width))


@dataclass(frozen=True)
class IntervalLink(Link):
    """The interval grows about its middle by exp(η), until it covers as often as it says.

    It promises nothing but coverage, so there is no mean to move. Its bias is in its half-width.
    """

    level: float
    typical_width: float

    kind = Interval
    bias_label: ClassVar[str] = "needed half-width − stated half-width"

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        if prediction.level != self.level:
            raise ValueError(
                f"prediction must have the level that was fitted, {self.level}, but has "
                f"{prediction.level}. Coverage at one level says nothing about another."
            )

    def scores(self, prediction: Interval) -> np.ndarray:
        width = np.maximum(prediction.upper - prediction.lower, self.typical_width / 1000)
        return np.column_stack([np.log(width), (prediction.lower + prediction.upper) / 2])

    def likelihood(self, prediction: Interval, y: np.ndarray) -> Likelihood:
        can_grow = (prediction.upper > prediction.lower)[:, None]
        # How fast coverage grows with log width, were errors normal. It only sets the step size.
        edge = special.ndtri((1 + self.level) / 2)
        pace, variance = 2 * edge * stats.norm.pdf(edge), self.level * (1 - self.level)

        def slopes(eta: np.ndarray) -> Slopes:
            shortfall = self.level - self.apply(prediction, eta).observed(y)
            return Slopes(can_grow * shortfall * pace / variance, can_grow * pace**2 / variance)

        return slopes

    def errors(self, prediction: Interval, eta: np.ndarray) -> np.ndarray:
        return special.erf(special.erfinv(self.level) / np.exp(eta)) - self.level  # normal errors

    def apply(self, prediction: Interval, eta: np.ndarray) -> Interval:
        growth = np.expm1(eta[:, 0]) * (prediction.upper - prediction.lower) / 2
        return prediction.with_arrays(
            {"lower": prediction.lower - growth, "upper": prediction.upper + growth}
        )

    def offset(self, prediction: Interval, bias: np.ndarray) -> Interval:
        coverage = (self.level + bias).clip(0.01, 0.9999)
        stretch = special.erfinv(self.level) / special.erfinv(coverage)  # were errors normal
        return self.apply(prediction, np.log(stretch))

    def effects(self, before: Interval, after: Interval) -> np.ndarray:
        return (after.upper - before.upper)[:, None]
