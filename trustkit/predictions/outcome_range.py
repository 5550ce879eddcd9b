"""Where outcomes can lie. A repair of rain must not forecast less than none."""

from typing import NamedTuple

import numpy as np

_FEWEST_ON_AN_END = 5  # fewer equal extremes may be an accident of rounding


class OutcomeRange(NamedTuple):
    low: float = -np.inf
    high: float = np.inf
    is_whole: bool = False

    @classmethod
    def learn(cls, y: np.ndarray, predicted: np.ndarray) -> "OutcomeRange":
        """An end is where outcomes pile up. Positive outcomes, predicted so, also stay positive."""
        values, counts = np.unique(y, return_counts=True)
        predicted = predicted[np.isfinite(predicted)]
        on_low, on_high = (
            end[0] >= max(_FEWEST_ON_AN_END, 2 * end[1:2].sum()) for end in (counts, counts[::-1])
        )
        smallest = predicted.min(initial=values[0])
        is_whole = not (values % 1).any() and not (predicted % 1).any()
        return cls(
            float(values[0] if on_low else smallest / 2 if smallest >= 0 else -np.inf),
            float(values[-1] if on_high and len(values) > 1 else np.inf),
            is_whole,
        )

    def ends(self, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ends, (row, 1). A row predicted beyond one disproves it, unless it is zero."""
        is_held = (before.min(axis=1, keepdims=True) >= self.low) | (self.low == 0)
        high = np.where(before.max(axis=1, keepdims=True) <= self.high, self.high, np.inf)
        return np.where(is_held, self.low, -np.inf), high

    def hold(self, values: np.ndarray, ends: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Corrected values, (row, value), brought back to where outcomes can lie."""
        held = values.clip(*ends)
        return held.round() if self.is_whole else held
