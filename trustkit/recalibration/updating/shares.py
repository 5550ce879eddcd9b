"""The experts' shares: exponential weights that can move on to another expert.

This is the fixed-share algorithm of Herbster and Warmuth, "Tracking the Best Expert". Shares have
shape (stage, tracker), where tracker 0 adds nothing to its stage, and they sum to 1.
"""

import numpy as np
from scipy.special import softmax

from trustkit.recalibration.updating.stages import Stage
from trustkit.recalibration.updating.tracking import SPANS


_UNTRACKED = 0.2  # the prior share of following nothing, which is best if nothing drifts
# The fit has chosen among its stages already, so the last two start far ahead.
PRIOR = np.outer(
    [0.05, 0.05, 0.45, 0.45], [_UNTRACKED, *[(1 - _UNTRACKED) / len(SPANS)] * len(SPANS)]
)
_SWITCH_PER_ROW = 0.001  # the chance that another expert has become the best
_MOST_SWITCH = 0.25  # in one update, however many rows it has
_SWITCH_ROWS = 2  # as whose mean loss counts in the shares that are dealt anew
_LEAST_SHARE = 1e-12  # so that no loss rules an expert out for good


def learning_rate(n_rows: float) -> float:
    """The factor on an update's mean loss, √n / 2.

    Bayes' rule has n for independent rows, and 1 for rows that share all their noise. Rows that
    arrive together lie between, and with n the shares chase each update's luckiest expert.
    """
    return float(np.sqrt(n_rows) / 2)


def switch_rate(n_rows: float) -> float:
    """The part of the shares that is dealt anew after an update."""
    return min(_SWITCH_PER_ROW * n_rows, _MOST_SWITCH)


def shares_after(shares: np.ndarray, losses: np.ndarray, n_rows: float) -> np.ndarray:
    """Given each expert's mean loss on `n_rows` new rows, on the scale of a log likelihood.

    The part that is dealt anew follows the prior, but passes over experts that were far off.
    Otherwise a model that has failed would keep a fixed part in every prediction.
    """
    excess = losses - losses.min()
    learned = softmax(np.log(shares) - learning_rate(n_rows) * excess)
    dealt = softmax(np.log(PRIOR) - _SWITCH_ROWS * excess)
    switch = switch_rate(n_rows)
    return ((1 - switch) * learned + switch * dealt).clip(_LEAST_SHARE)


def with_even_local_stages(shares: np.ndarray) -> np.ndarray:
    """A part that was fitted to other rows than the last one does not inherit its standing."""
    evened = shares.copy()
    evened[Stage.LOCAL :] = shares[Stage.LOCAL :].mean(axis=0)
    return evened
