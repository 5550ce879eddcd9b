"""The experts' shares: exponential weights that can move on to another expert.

This is the fixed-share algorithm of Herbster and Warmuth, "Tracking the Best Expert". Shares have
shape (stage, tracker), where tracker 0 adds nothing to its stage, and they sum to 1.
"""

import numpy as np
from scipy.special import softmax

from trustkit.recalibration.updating.stages import Stage

# The fit has chosen among its stages already, so the last two start ahead.
_STAGE_PRIOR = [0.1, 0.1, 0.4, 0.4]
# To follow nothing is best if nothing drifts. The outermost spans are seldom best.
_TRACKER_PRIOR = [0.2, 0.1, 0.2, 0.2, 0.2, 0.1]
PRIOR = np.outer(_STAGE_PRIOR, _TRACKER_PRIOR)
_SWITCH_PER_ROW = 0.001  # the chance that another expert has become the best
_MOST_SWITCH = 0.25  # in one update, however many rows it has
_HINDSIGHT_ROWS = 2  # what a mean loss with hindsight counts as: little, as it favours short spans
_LUCK = 1.0  # the loss per row of a shift by 1.4 standard deviations
_LARGEST_JUMP = 5.0  # it already deals all shares anew
_JUMP_ROWS = 32
LEAST_SHARE = 1e-12  # so that no loss rules an expert out for good


def learning_rate(n_rows: float) -> float:
    """The factor on an update's mean loss, √n / 2.

    Bayes' rule has n for independent rows, and 1 for rows that share all their noise. Rows that
    arrive together lie between, and with n the shares chase each update's luckiest expert.
    """
    return float(np.sqrt(n_rows) / 2)


def shares_after(
    shares: np.ndarray, losses: np.ndarray, hindsight_losses: np.ndarray, n_rows: float
) -> np.ndarray:
    """After `n_rows` new rows. Losses are each expert's mean, on the scale of a log likelihood.

    `losses` are those of its predictions. A part of the shares is then dealt anew, by the prior and
    by `hindsight_losses`: those on the latest rows, once the trackers have followed them. So an
    expert that is still far off gets none of it.
    """
    learned = softmax(np.log(shares) - learning_rate(n_rows) * losses)
    jump = jump_size(losses, hindsight_losses)
    dealt = softmax(np.log(PRIOR) - _HINDSIGHT_ROWS * (1 + jump) * hindsight_losses)
    kept = np.exp(-switch_cost(jump, n_rows))
    return (kept * learned + (1 - kept) * dealt).clip(LEAST_SHARE)


def jump_size(losses: np.ndarray, hindsight_losses: np.ndarray) -> float:
    """How far the best loss with hindsight lies below the best without, beyond what luck gives."""
    return float(np.clip(losses.min() - hindsight_losses.min() - _LUCK, 0, _LARGEST_JUMP))


def switch_cost(jump: float, n_rows: float) -> float:
    """Minus the logarithm of the part of the shares that is kept.

    After a jump, past losses say nothing. Few rows do not show one, as an outlier looks the same.
    """
    chance = min(_SWITCH_PER_ROW * n_rows, _MOST_SWITCH)
    return float(-np.log1p(-chance) + _HINDSIGHT_ROWS * jump * min(n_rows / _JUMP_ROWS, 1) ** 2)


def with_even_local_stages(shares: np.ndarray) -> np.ndarray:
    """A part that was fitted to other rows than the last one does not inherit its standing."""
    evened = shares.copy()
    evened[Stage.LOCAL :] = shares[Stage.LOCAL :].mean(axis=0)
    return evened
