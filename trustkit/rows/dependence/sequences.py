"""Errors that last: they are alike among rows that follow each other."""

import numpy as np

from trustkit.rows.dependence.errors import CONFIRMED, SIGNIFICANT, Errors, standard_error
from trustkit.support.computing import sum_by

FEWEST_TIMES = 10  # in a sequence; fewer are occasions that an audit is meant to compare
_WINDOWS = (1, 8, 64)  # rows; a long window shows a faint correlation that lasts
_LAGS = (4, 32)  # at which a sorted table's autocorrelation is tested for its bend
_N_BATCHES = 100  # runs of rows that count as independent in a standard error
_FOLD_ROWS = 64  # in a run that is held out, so that the trees cannot learn its noise
_LEAST_UNEXPLAINED = 0.2  # of the correlation; trees miss about so much of a sharp fault
_RANGES_PER_BLOCK = 5  # blocks of this many ranges miss about a tenth of a mean's variance
_MOST_BLOCKS = 100  # more would add little power, and be less safe against a slow drift
_FEWEST_BLOCKS = 5  # one for each fold


def has_lasting_errors(errors: Errors, steps: np.ndarray, *, is_sorted: bool) -> bool:
    """Whether rows err like those that follow them, beyond what their features explain.

    The rows are in their sequence's order. `steps` numbers its moments, and rows may share one.
    In a table that `is_sorted` by a feature, a fault along that feature lasts too. It changes
    gradually, though, whereas the correlation of noise falls off fastest at the start.
    """
    values = errors.values
    windows = [window for window in _WINDOWS if window * _N_BATCHES <= 4 * len(values)]
    scores = np.array([_batch_score(values * _mean_ahead(values, w)) for w in windows])
    for channel in np.flatnonzero(scores.max(axis=0, initial=0) >= SIGNIFICANT).tolist():
        own = values[:, channel]
        if is_sorted and not _falls_off_steeply(own):
            continue
        remainder = errors.unexplained(runs_of(steps, _FOLD_ROWS), channel)
        for window in windows:
            covariance = np.mean(own * _mean_ahead(own, window))
            unexplained = own * _mean_ahead(remainder, window)
            # A large fault may explain most of the covariance, and still leave noise that lasts.
            least = _LEAST_UNEXPLAINED * np.clip(covariance, 0, remainder.var())
            if _batch_score(unexplained - least) >= SIGNIFICANT:
                return True
    return False


def block_length(errors: Errors, n_rows: int) -> int:
    """The rows in a block of a sequence of `n_rows`, such that blocks are nearly independent.

    The range is the autocorrelation time Σ ρ(k) / ρ(1) of the longest-lasting channel, summed over
    the lags k until ρ first fails to be positive, and doubled for the two directions.
    """
    spectrum = np.fft.rfft(errors.values, 2 * len(errors), axis=0)
    covariances = np.fft.irfft(abs(spectrum) ** 2, axis=0)[1 : len(errors)]
    longest = 1.0
    for correlation in covariances.T / len(errors):
        if correlation[0] * np.sqrt(len(errors)) >= CONFIRMED:
            n_positive = np.argmax(correlation <= 0)
            longest = max(longest, 2 * correlation[:n_positive].sum() / correlation[0])
    shortest = n_rows / _MOST_BLOCKS
    return int(np.ceil(np.clip(_RANGES_PER_BLOCK * longest, shortest, n_rows / _FEWEST_BLOCKS)))


def runs_of(steps: np.ndarray, length: int) -> np.ndarray:
    """Number the runs of about `length` rows. `steps` is sorted, and no run ends within one."""
    first_of_step = np.searchsorted(steps, steps)
    return np.unique(first_of_step // length, return_inverse=True)[1]


def _falls_off_steeply(values: np.ndarray) -> bool:
    """Whether the autocorrelation is convex: ρ(1) - 2 ρ(1 + k) + ρ(1 + 2k) > 0 for some lag k.

    For a fault that is a smooth function or a step, it is concave or straight.
    """
    for lag in _LAGS:
        near, middle, far = (np.roll(values, -1 - k * lag) for k in range(3))
        if _batch_score(values * (near - 2 * middle + far)) >= CONFIRMED:
            return True
    return False


def _mean_ahead(values: np.ndarray, window: int) -> np.ndarray:
    """For each row, the mean of the next `window` rows. Rows past the end count as 0."""
    running = values.cumsum(axis=0)
    last = np.minimum(np.arange(len(values)) + window, len(values) - 1)
    return (running[last] - running) / window


def _batch_score(terms: np.ndarray) -> np.ndarray:
    """The z score of the terms' mean, with a standard error by batch means."""
    batch = np.arange(len(terms)) * _N_BATCHES // len(terms)
    totals = sum_by(batch, terms, _N_BATCHES)
    return totals.sum(axis=0) / standard_error(totals, np.bincount(batch, minlength=_N_BATCHES))
