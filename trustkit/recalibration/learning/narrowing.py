"""How far the rows allow a spread to be narrowed.

Much of a heavy-tailed variance comes from errors too rare to appear in a few hundred rows. Most
such samples therefore look too narrow, and a spread that follows them loses heavily on new rows.
So a spread is narrowed only down to an upper bound on the errors' variance.
"""

import numpy as np

from trustkit.predictions.gaussian import OUTLIER_SCORE
from trustkit.recalibration.learning.objective import Objective

# An unseen error is taken to be so many times the largest one. Without this factor, one in six
# small fits to lognormal errors does harm. A larger one would cost errors with light tails.
TAIL_GROWTH = 2


def narrowing_margins(objective: Objective, fit: np.ndarray) -> list[float]:
    """For each of the link's log spreads, how much of a narrowing to give back.

    `fit`, (row, output), is the correction out of fold. With z the standardised errors that it
    leaves in the n narrowed rows, and one more row for the tail that went unseen, the bound is the
    mean of z² plus one standard error. That row has twice the largest z, but from 5 to 10. The
    margin is half the bound's logarithm: for normal errors about 0.25 with 100 rows, and 0.03
    with 2,000.
    """
    return [_margin(objective, fit, output) for output in objective.space.link.spread_outputs]


def _margin(objective: Objective, fit: np.ndarray, output: int) -> float:
    # For a log spread, the gradient is w (z² - 1) and the information is 2 w.
    gradient, information = objective.derivatives(fit, output)

    # A row counts by how much it was narrowed, scaled so that the counts sum to Kish's n.
    narrowing = np.maximum(-fit[:, output], 0)
    weights = narrowing * information / 2
    if not weights.any():
        return 0.0
    scale = weights.sum() / (weights @ weights)
    effective_size = scale * weights.sum()
    excess = scale * narrowing * gradient  # z² - 1, times the row's count

    # A score at the cap may be a typing error, which says nothing of the tail.
    is_capped = np.isclose(2 * gradient, (OUTLIER_SCORE**2 - 1) * information, atol=0)
    largest_z = np.sqrt(min(1 + excess[~is_capped].max(initial=0), OUTLIER_SCORE**2))
    unseen_excess = max(OUTLIER_SCORE, TAIL_GROWTH * largest_z) ** 2 - 1

    variance = objective.noise(excess[:, None]).item() + unseen_excess**2
    upper_bound = (excess.sum() + unseen_excess + np.sqrt(variance)) / (effective_size + 1)
    return float(np.log1p(max(upper_bound, 0)) / 2)
