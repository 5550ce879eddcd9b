"""Outcomes that their prediction rules out, and whether they say anything about other rows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.auditing.multiplicity import MIN_ROWS
from trustkit.measures.inference import GUARD_LEVEL
from trustkit.predictions import Prediction

_ROUNDING = 0.005  # the largest probability that two decimals write as 0
_FORESEEN = 0.05  # an outcome to which the repair gives this probability is part of a learned fault


class _RuledOut(NamedTuple):
    rows: np.ndarray  # a mask
    expected_count: float  # the most such rows to expect, if probabilities were rounded down


def isolated_outcomes(y: np.ndarray, original: Prediction, repaired: Prediction) -> np.ndarray:
    """A mask of the outcomes that were ruled out, or nearly so, and are evidence on no other row.

    A single one always is. Several are not, if they are at least `MIN_ROWS` and a Poisson test
    finds them more than rounding would bring about. Otherwise those are isolated that the
    out-of-fold repair did not foresee either.
    """
    if original.has_classes:
        ruled_out = _unlikely_classes(y, original)
    else:
        ruled_out = _RuledOut(original.impossible(y), expected_count=0.0)
    count = ruled_out.rows.sum()
    if count <= 1:
        return ruled_out.rows
    pvalue = special.pdtrc(count - 1, ruled_out.expected_count)  # P(Poisson >= count)
    if count >= MIN_ROWS and pvalue <= GUARD_LEVEL:
        return np.zeros(len(y), dtype=bool)
    return ruled_out.rows & (repaired.loss(y) > -np.log(_FORESEEN))


def _unlikely_classes(y: np.ndarray, prediction: Prediction) -> _RuledOut:
    """The rows whose class is so unlikely that a calibrated model should have none like it.

    That is a probability p for which all predicted probabilities up to p, of any row and class, sum
    to at most `GUARD_LEVEL`. The step of rounding is taken to be the smallest of the larger ones.
    """
    table = prediction.table
    own_chance = table[np.arange(len(y)), y.astype(int)]
    candidates = np.unique(own_chance[own_chance <= GUARD_LEVEL])
    small = table[table <= candidates.max(initial=-1)]
    # For each candidate, the expected number of outcomes that are at least as unlikely.
    expected = np.bincount(np.searchsorted(candidates, small), small, len(candidates)).cumsum()
    threshold = candidates[expected <= GUARD_LEVEL].max(initial=-1)

    rounding_step = table.min(where=table > threshold, initial=1)
    expected_count = (table <= threshold).sum() * min(rounding_step / 2, _ROUNDING)
    return _RuledOut(own_chance <= threshold, expected_count)
