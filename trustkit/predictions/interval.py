"""Prediction intervals, as from quantile regression or conformal prediction."""

from typing import Any, ClassVar

import numpy as np

from trustkit.inputs.arrays import as_column, per_row, row_labels
from trustkit.predictions.base import Aspect, Metric, Prediction, simulate_events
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
