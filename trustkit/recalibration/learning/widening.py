"""A large correction of the mean is itself uncertain, so it widens the spread.

Few rows have such corrections, too few for smooth terms or trees to learn their spread from.
"""

from dataclasses import dataclass

import numpy as np

from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.stacking import TO_BLEND

DOUBTS = (0.1, 0.2, 0.3, 0.45)  # the error of a local shift, as a share of it


@dataclass(frozen=True)
class Widening:
    """A variance grows by (`rates` × shift)², and all log spreads give back `centres`."""

    rates: list[float]
    centres: list[float]

    def __call__(self, outputs: np.ndarray, at_global: np.ndarray) -> np.ndarray:
        """`outputs`, whose first half are shifts and whose second half are log spreads."""
        shift, log_spread = np.hsplit(outputs, 2)
        growth = _growth(shift - at_global[:, : shift.shape[1]], log_spread, np.array(self.rates))
        return np.hstack([shift, log_spread + growth - self.centres])


def learn_widening(
    objective: Objective, outputs: np.ndarray, at_global: np.ndarray
) -> Widening | None:
    """The doubt of least out-of-fold loss, if it beats none."""
    shift, log_spread = np.hsplit(outputs, 2)
    shift = shift - at_global[:, : shift.shape[1]]
    if not shift.any():
        return None
    # The information of a shift is 1 / spread², which gives the spread in the shift's own unit.
    weights = np.transpose(
        [pull.weight for pull in objective.pulls(outputs, list(range(shift.shape[1])))]
    )
    per_spread = np.median(np.sqrt(weights) * np.exp(log_spread), axis=0)
    rivals = [
        Widening(rates.tolist(), _growth(shift, log_spread, rates).mean(axis=0).tolist())
        for rates in np.outer(DOUBTS, per_spread)
    ]
    best = min(rivals, key=lambda rival: objective.mean_loss(rival(outputs, at_global)))
    saved = objective.loss(outputs) - objective.loss(best(outputs, at_global))
    return best if objective.lead(saved) > TO_BLEND else None


def _growth(shift: np.ndarray, log_spread: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return np.log1p((rates * shift * np.exp(-log_spread.clip(-50))) ** 2) / 2
