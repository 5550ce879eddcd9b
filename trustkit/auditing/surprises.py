"""Outcomes that their prediction rules out, and whether they say anything about other rows."""

import numpy as np
from scipy import special

from trustkit.auditing.boxes import MIN_ROWS
from trustkit.measures.inference import GUARD_LEVEL
from trustkit.predictions import Prediction

_ROUNDING = 0.005  # the largest probability that two decimals write as 0
_FORESEEN = 0.05  # an outcome to which the repair gives this chance belongs to a learned fault


def isolated_surprises(y: np.ndarray, stated: Prediction, repaired: Prediction) -> np.ndarray:
    """The rows whose outcome was ruled out, or nearly so, and that are evidence on no other row.

    A single one always is. Several are if they are too few to make a place, or no more than
    rounding to 0 would bring about, and the out-of-fold repair did not foresee them either.
    """
    if stated.has_classes:
        is_surprise, n_by_rounding = _surprising_classes(y, stated)
    else:
        is_surprise, n_by_rounding = stated.impossible(y), 0.0
    n_surprises = is_surprise.sum()
    if n_surprises <= 1:
        return is_surprise
    poisson_tail = special.pdtrc(n_surprises - 1, n_by_rounding)
    if n_surprises >= MIN_ROWS and poisson_tail <= GUARD_LEVEL:
        return np.zeros(len(y), dtype=bool)
    return is_surprise & (repaired.loss(y) > -np.log(_FORESEEN))


def _surprising_classes(y: np.ndarray, prediction: Prediction) -> tuple[np.ndarray, float]:
    """The rows whose class is so unlikely that a calibrated model would have none like it.

    Also how many to expect at most, if those chances were rounded down. The rounding step is taken
    to be the smallest of the larger chances.
    """
    table = prediction.table
    chance = table[np.arange(len(y)), y.astype(int)]
    candidates = np.unique(chance[chance <= GUARD_LEVEL])
    small = table[table <= candidates.max(initial=-1)]
    # For each candidate, the expected number of outcomes that are at least as unlikely.
    expected = np.bincount(np.searchsorted(candidates, small), small, len(candidates)).cumsum()
    largest = candidates[expected <= GUARD_LEVEL].max(initial=-1)
    step = table.min(where=table > largest, initial=1)
    return chance <= largest, (table <= largest).sum() * min(step / 2, _ROUNDING)
