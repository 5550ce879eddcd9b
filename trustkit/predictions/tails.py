"""Outliers in a tail of unknown weight, by the gap between them and the rest of that tail."""

import numpy as np
import pandas as pd

from trustkit.predictions.location_scale import robust_std

_LEVEL = 0.00025  # a sample gets four tests, and so a false outlier once in 1,000 times
_MOST_OUTCOMES = 9  # distinct ones; more are a fault of the model, for a search to place
_LARGEST_SHARE = 0.05  # of the rows, likewise
_TAIL_SIZE = 50  # outcomes that measure a tail's weight; more would reach into the bulk
_FEWEST_IN_TAIL = 10  # distinct outcomes; fewer gaps give no usable estimate of its weight
_LIGHTEST_TAIL = 0.1  # as of Student's t with 10 degrees of freedom
_LIGHTEST_SHORT_TAIL = 0.5  # as with 2; few distinct outcomes cannot show a lighter one


def outlying_outcomes(y: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The rows over a width beyond their `quantiles` that are outliers among errors or outcomes.

    `quantiles` has shape (row, level). No shape is assumed: the other rows say what is too far.
    """
    centre = np.median(quantiles, axis=1)
    width = np.ptp(quantiles, axis=1)
    usual_width = np.median(width[width > 0]) if width.any() else robust_std(y - centre)
    width = np.maximum(width, usual_width)  # a row's own may be next to nothing
    error = (y - centre) / width
    outcome = y - np.median(y)
    is_low = _tail_outliers(-error, y) | _tail_outliers(-outcome, y)
    is_high = _tail_outliers(error, y) | _tail_outliers(outcome, y)
    is_low &= y < quantiles[:, 0] - width
    is_high &= y > quantiles[:, -1] + width
    return is_low | is_high


def _tail_outliers(distance: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The rows whose positive `distance` is too large for the tail that the next ones form.

    Rows with the same outcome `y` may be forecasts of one event, so they count once.

    >>> distance = np.r_[1e6, np.arange(1.0, 100)]
    >>> np.flatnonzero(_tail_outliers(distance, distance))
    array([0])
    """
    by_outcome = pd.Series(distance).groupby(y, sort=False).max()
    largest = by_outcome[by_outcome > 0].nlargest(_MOST_OUTCOMES + _TAIL_SIZE + 1)
    logs = np.log(largest.to_numpy())
    # Test whether the k largest are outliers, from the greatest k down.
    for k in range(min(_MOST_OUTCOMES, len(logs) - 1), 0, -1):
        is_beyond_gap = distance > largest.iloc[k]
        if len(logs) - k > _FEWEST_IN_TAIL:
            pvalue = _gap_pvalue(logs, k)
        else:  # as for small counts: Hill's estimate is from the rows, and taken as known
            rest = np.log(distance[(distance > 0) & ~is_beyond_gap])
            if len(rest) < _TAIL_SIZE:
                continue
            hill = max(rest.mean() - rest.min(), _LIGHTEST_SHORT_TAIL)
            pvalue = np.exp(-k * (logs[k - 1] - logs[k]) / hill)
        level = _LEVEL / (k * (k + 1))  # these shares add up to less than 1
        if pvalue <= level and is_beyond_gap.mean() <= _LARGEST_SHARE:
            return is_beyond_gap
    return np.zeros(len(y), dtype=bool)


def _gap_pvalue(logs: np.ndarray, k: int) -> float:
    """Of the gap below the k-th of some logarithms, which are sorted from the largest down.

    In a Pareto tail, each gap times its rank is exponential, with one mean. Hill's estimator takes
    that from the next m gaps, and the ratio t has the p-value (1 + t / m) ** -m (Bhattacharya,
    Kallitsis and Stoev, 2019, "Data-adaptive trimming of the Hill estimator and detection of
    outliers in the extremes of heavy-tailed data"). Lighter tails have smaller gaps at the top.
    """
    gaps = -np.diff(logs) * np.arange(1, len(logs))
    next_gaps = gaps[k : k + _TAIL_SIZE]
    m = len(next_gaps)
    t = gaps[k - 1] / max(next_gaps.mean(), _LIGHTEST_TAIL)
    return (1 + t / m) ** -m
