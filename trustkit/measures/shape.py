"""Skew and heavy tails of the normal scores, which a right mean and spread can hide."""

from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.measures.evidence import Totals
from trustkit.measures.inference import GUARD_LEVEL, skewed_tail
from trustkit.measures.tolerance import Tolerance

_FEWEST_ROWS = 30  # with fewer, the tests' large-sample formulas fail


class Shape(NamedTuple):
    """For each group, of its worst output. A fault is both significant and beyond tolerance."""

    skewness: np.ndarray
    kurtosis: np.ndarray  # excess, so 0 for normal scores
    is_skewed: np.ndarray
    has_heavy_tails: np.ndarray


def measure_shape(totals: Totals, size: np.ndarray, tolerance: Tolerance) -> Shape:
    """Test each group's sample skewness and kurtosis against those of normal scores.

    `size` is the effective number of rows n, of shape (group, output). Under normality the
    skewness has variance 6 / n. The kurtosis has variance 24 / n and a skewness of √(216 / n).
    """
    level = GUARD_LEVEL / size.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):  # no rows, or all alike
        mean, m2, m3, m4 = np.hsplit(totals["score_powers"] / totals["count"][:, None], 4)
        variance = m2 - mean**2
        variance[~((size >= _FEWEST_ROWS) & (variance > 1e-6))] = np.nan
        skewness = (m3 - 3 * mean * m2 + 2 * mean**3) / variance**1.5
        kurtosis = (m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4) / variance**2 - 3
    is_skewed = 2 * special.ndtr(-abs(skewness) * np.sqrt(size / 6)) <= level
    is_heavy = skewed_tail(kurtosis * np.sqrt(size / 24), np.sqrt(216 / size)) <= level
    most_skewed = np.nan_to_num(abs(skewness)).argmax(axis=1)
    return Shape(
        skewness=skewness[np.arange(len(size)), most_skewed],
        kurtosis=np.fmax.reduce(kurtosis, axis=1),
        is_skewed=(is_skewed & (abs(skewness) > tolerance.skewness)).any(axis=1),
        has_heavy_tails=(is_heavy & (kurtosis > tolerance.kurtosis)).any(axis=1),
    )
