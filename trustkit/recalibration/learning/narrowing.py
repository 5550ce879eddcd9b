"""How far the rows allow a spread to be narrowed.

Much of a heavy-tailed variance comes from errors too rare to appear in a few hundred rows. Most
such samples therefore look too narrow, and a spread that follows them loses heavily on new rows.
So a spread is narrowed only down to an upper bound on the errors' variance.
"""

import numpy as np

from trustkit.predictions.link import WILDEST_SCORE
from trustkit.recalibration.blocks import Objective

# Without it, one in six small fits to lognormal errors does harm. More would cost the light tails.
TAIL_GROWTH = 2


def narrowing_margins(objective: Objective, outputs: np.ndarray) -> list[float]:
    """For each of the link's log spreads, how much of a narrowing to give back.

    `outputs`, (row, output), is the correction out of fold. With z the standardised errors that it
    leaves in the n narrowed rows, and one more row for the tail that went unseen, the bound is the
    mean of z² plus one standard error. That row has twice the largest z, but from 5 to 10. The
    margin is half the bound's logarithm: for normal errors about 0.25 with 100 rows, and 0.03
    with 2,000.
    """
    margins = []
    for output in objective.space.link.spread_outputs:
        gradient, information = objective.pull(outputs, output)  # z² - 1 and 2, times the weight
        # A row counts by how much it was narrowed, scaled so that the counts sum to Kish's n.
        depth = np.maximum(-outputs[:, output], 0)
        mass = depth * information / 2
        if not mass.any():
            margins.append(0.0)
            continue
        scale = mass.sum() / (mass @ mass)
        n_rows = scale * mass.sum()
        excess = scale * depth * gradient
        # A score at the cap may be a typing error, which says nothing of the tail.
        is_capped = np.isclose(2 * gradient, (WILDEST_SCORE**2 - 1) * information, atol=0)
        largest = np.sqrt(min(1 + excess[~is_capped].max(initial=0), WILDEST_SCORE**2))
        unseen_excess = max(WILDEST_SCORE, TAIL_GROWTH * largest) ** 2 - 1
        variance = objective.noise(excess[:, None]).item() + unseen_excess**2
        bound = (excess.sum() + unseen_excess + np.sqrt(variance)) / (n_rows + 1)
        margins.append(float(np.log1p(max(bound, 0)) / 2))
    return margins
