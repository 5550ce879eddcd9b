"""How strongly a set of rows speaks against its predictions.

A *tally* has four numbers on its first axis: the count of rows, and the sums of their residuals,
of the residuals' variances, and of the events' chances.
"""

from typing import Any

import numpy as np
from scipy import special

from trustkit.measures.evidence import Evidence
from trustkit.measures.tolerance import Tolerance
from trustkit.predictions import Aspect
from trustkit.predictions.base import Family

COUNT, TOTAL, VARIANCE, CHANCE = range(4)
MIN_ROWS = 10
_TINY = 1e-12
_SCORE_CAP = 5.0  # one calibrated row in 1.7 million goes further


def row_tallies(evidence: Evidence) -> np.ndarray:
    """Shape (row, aspect, 4). Normal scores are capped, or one wild row would shape a finding."""
    ones = np.ones_like(evidence.residuals)
    parts = [ones, evidence.residuals, evidence.variance, evidence.chances]
    tallies = np.stack([part[:, : evidence.n_aspects] for part in parts], axis=2)
    caps = {"location": _SCORE_CAP, "spread": (_SCORE_CAP**2 - 1) / 2**0.5}
    largest = np.array(
        [caps.get(check.family, 1) for check in evidence.checks[: evidence.n_aspects]]
    )
    tallies[:, :, TOTAL] = tallies[:, :, TOTAL].clip(-largest, largest)
    return tallies


def strength(family: Family, count: Any, total: Any, variance: Any, chance: Any) -> Any:
    """S such that calibrated rows stray this far, in this direction, with chance at most e⁻ˢ.

    This is Chernoff's exponent, which is also the log-likelihood ratio of the best-fitting fault.
    """
    count = np.maximum(count, 1)
    if family == "location":
        return total * total * (0.5 / count)
    if family == "spread":
        excess = np.maximum(total * (2**0.5 / count), 1e-6 - 1)
        return (excess - np.log1p(excess)) * (count / 2)

    # Hoeffding's bound knows the skew of rare events; Bennett's knows that sure rows vary little.
    chance = np.clip(chance, _TINY, None)
    hits, misses = np.maximum(chance + total, _TINY), np.maximum(count - chance - total, _TINY)
    hoeffding = hits * np.log(hits / chance) + misses * np.log(
        misses / np.maximum(count - chance, _TINY)
    )
    size, variance = abs(total), np.maximum(variance, _TINY)
    return np.maximum(hoeffding, (variance + size) * np.log1p(size / variance) - size)


def is_tolerable(family: Family, tally: Any, tolerance: Tolerance, reach: float = 0) -> Any:
    """Whether the effect is within tolerance, and stays so `reach` standard errors either way."""
    count = np.maximum(tally[COUNT], 1)
    margin = reach * np.sqrt(tally[VARIANCE])
    least, most = (tally[TOTAL] - margin) / count, (tally[TOTAL] + margin) / count
    if family == "spread":
        least, most = (np.sqrt(np.maximum(1 + 2**0.5 * mean, 0)) for mean in (least, most))
    low, high = tolerance.limits(family, tally[CHANCE] / count)
    return (low <= least) & (most <= high)


def slope(tally: np.ndarray) -> float:
    """The size and sign of a fault, comparable between sets of rows."""
    return float(tally[TOTAL] / max(tally[VARIANCE], _TINY))


def recentred(tallies: np.ndarray, aspects: tuple[Aspect, ...]) -> np.ndarray:
    """The row tallies after correcting the fault that these rows share."""
    tallies = tallies.copy()
    for j, aspect in enumerate(aspects):
        residual, chance = tallies[:, j, TOTAL], tallies[:, j, CHANCE]
        if aspect.family == "location":
            residual[:] = (residual - residual.mean()) / max(residual.std(), _TINY)
        elif aspect.family == "spread":  # always follows its location
            residual[:] = (tallies[:, j - 1, TOTAL] ** 2 - 1) / 2**0.5
        else:
            happened, logit = residual + chance, special.logit(chance.clip(1e-6, 1 - 1e-6))
            for _ in range(20):
                chance[:] = special.expit(logit)
                variance = chance * (1 - chance)
                logit += np.clip((happened - chance).sum() / max(variance.sum(), _TINY), -1, 1)
            residual[:], tallies[:, j, VARIANCE] = happened - chance, variance
    return tallies
