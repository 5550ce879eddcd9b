"""Where outcomes can lie, as learned from a sample. A repair of rain must not go below zero."""

from typing import Any, NamedTuple, Self

import numpy as np

_HOLD = 0.5  # spreads; a drift that is followed over a short span is noisy by about half of that
_FEWEST_ON_AN_END = 5  # fewer equal extremes may be an accident of rounding
_MOST_EXCEPTIONS = 10  # outcomes beyond an end; more could be a local fault, for a repair to learn
_ROWS_PER_EXCEPTION = 100  # commoner ones would decide the 1% quantile


class RowEnds(NamedTuple):
    """The least and the greatest outcome of each row. Both broadcast to (row, value)."""

    low: np.ndarray
    high: np.ndarray

    def holding(self, before: np.ndarray, after: np.ndarray, spread: Any) -> np.ndarray:
        """`after`, in which values that were on an end stay there unless they have moved far.

        They stand for values beyond the end. The least move would put every dry day outside them.
        """
        was_on_end = (before == self.low) | (before == self.high)
        return np.where(was_on_end & (abs(after - before) < _HOLD * spread), before, after)


class OutcomeRange(NamedTuple):
    """The least and the greatest outcome, and whether all are whole numbers."""

    low: float = -np.inf
    high: float = np.inf
    is_whole: bool = False

    @classmethod
    def learn(cls, y: np.ndarray, predicted: np.ndarray, is_outlier: np.ndarray) -> Self:
        """An end is where outcomes pile up. Positive outcomes, predicted so, also stay positive.

        A few exceptions, such as a count that a later correction made negative, do not move an end.
        `predicted` holds members or quantiles, (row, value).
        """
        predicted = predicted[np.isfinite(predicted)]
        n_negative = np.count_nonzero((y < 0) & ~is_outlier)
        if (predicted >= 0).all() and n_negative <= _most_exceptions(len(y)) and (y >= 0).any():
            y = y[y >= 0]

        low = _floor(y, predicted)
        smallest = predicted.min(initial=y.min())
        if low == -np.inf and smallest >= 0:
            low = float(smallest / 2)

        high = -_floor(-y, -predicted)
        if high <= y.min():  # a constant outcome would leave no room at all
            high = np.inf

        is_whole = not (y % 1).any() and not (predicted % 1).any()
        return cls(low, high, is_whole)

    def admitting(self, y: np.ndarray) -> Self:
        """Without an end that more than a few of these later outcomes have passed."""
        most = _most_exceptions(len(y))
        low, high = self.low, self.high
        if np.count_nonzero(y < low) > most:
            low = 0.0 if low > 0 and np.count_nonzero(y < 0) <= most else -np.inf
        if np.count_nonzero(y > high) > most:
            high = np.inf
        is_whole = self.is_whole and np.count_nonzero(y % 1) <= most
        return self._replace(low=low, high=high, is_whole=bool(is_whole))

    def contains(self, y: np.ndarray) -> np.ndarray:
        """False for the exceptions. No repair can reach them, so none should learn from them."""
        return (self.low <= y) & (y <= self.high)

    def ends(self, predicted: np.ndarray) -> RowEnds:
        """An end does not hold for a row that is `predicted` beyond it, unless it is zero."""
        has_low = (predicted.min(axis=1, keepdims=True) >= self.low) | (self.low == 0)
        has_high = predicted.max(axis=1, keepdims=True) <= self.high
        return RowEnds(np.where(has_low, self.low, -np.inf), np.where(has_high, self.high, np.inf))

    def clip(self, values: np.ndarray, ends: RowEnds) -> np.ndarray:
        """Corrected values, (row, value), brought back to where outcomes can lie."""
        clipped = values.clip(ends.low, ends.high)
        return clipped.round() if self.is_whole else clipped


def _floor(y: np.ndarray, predicted: np.ndarray) -> float:
    """The lowest outcome, if outcomes pile up on it; or -inf.

    The lowest prediction serves too, if outcomes pile up there and only a few lie below. A pile
    holds at least twice as many outcomes as the next value does.
    """
    values, counts = np.unique(y, return_counts=True)
    at_lowest_prediction = np.flatnonzero(values == predicted.min(initial=np.inf))
    for at in (*at_lowest_prediction, 0):
        n_on_next = counts[at + 1 : at + 2].sum()
        is_pile = counts[at] >= max(_FEWEST_ON_AN_END, 2 * n_on_next)
        if is_pile and counts[:at].sum() <= _most_exceptions(len(y)):
            return float(values[at])
    return -np.inf


def _most_exceptions(n_rows: int) -> int:
    return min(1 + n_rows // _ROWS_PER_EXCEPTION, _MOST_EXCEPTIONS)
