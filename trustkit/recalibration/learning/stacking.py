"""Combine corrections by their out-of-fold loss, with "no correction" as a candidate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from trustkit.recalibration.learning.objective import Objective, shifted

TREES_START = 0.5
"""The share of the smooth fit that trees start from. From none they would spend their splits on
gentle faults; from all of it they could only patch its blur, and the two would err alike."""

LARGEST_WEIGHT = 2.0  # trees that stopped early may need more than 1, but not without end
# A candidate's loss must be below the simpler one's by so many standard errors.
TO_CORRECT = 1.0
TO_WIDEN = 0.7
Z_TO_BLEND = 1.4  # above √2, a fitted weight is expected to gain on new rows
Z_OF_CHANCE = 2.5  # what choosing the weights and the number of trees can reach in pure noise
DOUBTS = (0.1, 0.2, 0.3, 0.45)  # the error of a local shift, as a share of it


def stack(
    objective: Objective, base: np.ndarray, parts: np.ndarray, outputs: list[int]
) -> np.ndarray:
    """Weights for the smooth terms and the trees, whose `parts` are each (row, chosen output)."""

    def moved(weights: np.ndarray) -> np.ndarray:
        return shifted(base, outputs, np.tensordot(weights, parts, 1))

    best = np.zeros(len(parts))
    if not parts.any():
        return best
    smooth_only = np.array([1.0, 0.0])
    if objective.lead(objective.loss(base) - objective.loss(moved(smooth_only))) > TO_CORRECT:
        best = smooth_only
    blend = _blend(objective, moved, parts, outputs)
    z = objective.score(moved(best), np.tensordot(blend - best, parts, 1), outputs)
    if best.any():
        return blend if z > Z_TO_BLEND else best
    # Nothing else vouches for the blend, so it is shrunk as James and Stein shrink a mean.
    return blend * (1 - (Z_OF_CHANCE / max(z, Z_OF_CHANCE)) ** 2)


def _blend(
    objective: Objective,
    moved: Callable[[np.ndarray], np.ndarray],
    parts: np.ndarray,
    outputs: list[int],
) -> np.ndarray:
    """Newton's method under the constraint that no weight is negative."""
    weights, flat = np.array([TREES_START, 1.0]), parts.reshape(len(parts), -1)
    lowest = objective.mean_loss(moved(weights))
    for _ in range(3):
        gradient, weight = np.transpose(objective.pulls(moved(weights), outputs), (1, 2, 0))
        information = (flat * weight.ravel()) @ flat.T
        information += 1e-9 * np.diag(1 + information.diagonal())  # a part may be all zero
        root = np.linalg.cholesky(information)
        target = np.linalg.solve(root, flat @ gradient.ravel() + information @ weights)
        step = nnls(root.T, target)[0].clip(0, LARGEST_WEIGHT) - weights
        trials = ((objective.mean_loss(moved(w)), w) for w in (weights + step, weights + step / 2))
        if not (better := next((trial for trial in trials if trial[0] < lowest), None)):
            break
        lowest, weights = better
    return weights


@dataclass(frozen=True)
class Widening:
    """A large correction of the mean is itself uncertain, so it widens the spread.

    Few rows have one, too few for smooth terms or trees to learn their spread from. A variance
    grows by (`rates` × shift)², and all log spreads give back `centres`.
    """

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
    return best if objective.lead(saved) > TO_WIDEN else None


def _growth(shift: np.ndarray, log_spread: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return np.log1p((rates * shift * np.exp(-log_spread.clip(-50))) ** 2) / 2
