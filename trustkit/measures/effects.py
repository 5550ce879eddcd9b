"""For each group and check: how wrong the prediction is, within what bounds, and a p-value."""

from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.measures.evidence import Totals
from trustkit.measures.tails import two_sided_pvalue
from trustkit.predictions import Aspect


class Effects(NamedTuple):
    """Arrays of shape (group, check). The p-values are two-sided and not yet adjusted."""

    effect: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray
    chance: np.ndarray  # the mean predicted probability, for events


def estimate_effects(totals: Totals, checks: tuple[Aspect, ...], alpha: float) -> Effects:
    """Each bound is one-sided and fails with probability `alpha`."""
    estimators = {"location": _location, "spread": _spread, "event": _event, "coverage": _event}
    has_rows = totals["count"] > 0
    if not has_rows.all():
        totals = {name: values[has_rows] for name, values in totals.items()}
    effects = Effects(*np.full((len(Effects._fields), len(has_rows), len(checks)), np.nan))
    effects.pvalue[:] = 1
    for j, check in enumerate(checks):
        for table, column in zip(effects, estimators[check.family](totals, j, alpha), strict=True):
            table[has_rows, j] = column
    return effects


def _location(totals: Totals, j: int, alpha: float) -> Effects:
    """The mean normal score: a z test, and Student's bounds since the spread may be wrong too."""
    n = totals["count"]
    mean = totals["residual"][:, j] / n
    freedom = np.maximum(n - 1, 1)
    variance = (totals["squared_residual"][:, j] - n * mean**2).clip(min=0) / freedom
    sizes, size_of = np.unique(freedom, return_inverse=True)  # quantiles are slow, sizes are few
    margin = -special.stdtrit(sizes, alpha)[size_of] * np.sqrt(variance / n)
    margin[n == 1] = np.inf
    pvalue = 2 * special.ndtr(-abs(mean) * np.sqrt(n))
    return Effects(mean, mean - margin, mean + margin, pvalue, np.zeros(len(n)))


def _spread(totals: Totals, j: int, alpha: float) -> Effects:
    """The root of ANEES, against chi-squared."""
    n = totals["count"]
    squares = (n + np.sqrt(2) * totals["residual"][:, j]).clip(min=0)
    sizes, size_of = np.unique(n, return_inverse=True)
    lower = np.sqrt(squares / (2 * special.gammainccinv(sizes / 2, alpha))[size_of])
    upper = np.sqrt(squares / (2 * special.gammaincinv(sizes / 2, alpha)).clip(min=1e-250)[size_of])
    pvalue = 2 * np.minimum(special.chdtr(n, squares), special.chdtrc(n, squares))
    return Effects(np.sqrt(squares / n), lower, upper, pvalue, np.zeros(len(n)))


def _event(totals: Totals, j: int, alpha: float) -> Effects:
    """Frequency minus probability, with Clopper and Pearson's bounds."""
    n, trials, expected = totals["count"], totals[f"trials {j}"], totals[f"chance {j}"]
    chance = expected.sum(axis=1) / n
    count = np.round(totals["residual"][:, j] + n * chance)
    frequency = count / n

    # Rows near 0 and 1 vary less than coins at their mean do, so each counts for more.
    predicted_variance = (expected * (1 - expected / np.maximum(trials, 1))).sum(axis=1)
    variance = np.maximum(predicted_variance, totals["squared_residual"][:, j]) + 3
    is_mixed = (trials > 0).sum(axis=1) > 1
    size = n * np.where(is_mixed, np.maximum(n * chance * (1 - chance) / variance, 1), 1)
    pairs, pair_of = np.unique(size * frequency + 1j * size * (1 - frequency), return_inverse=True)
    hits, misses = pairs.real, pairs.imag
    lower = np.where(hits > 0, special.betaincinv(hits, misses + 1, alpha), 0)[pair_of]
    upper = np.where(misses > 0, special.betainccinv(hits + 1, misses, alpha), 1)[pair_of]
    pvalue = two_sided_pvalue(count, trials, expected)
    return Effects(frequency - chance, lower - chance, upper - chance, pvalue, chance)
