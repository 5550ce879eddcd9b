"""The log Bayes factor that a smooth term must beat.

It rises with the log of the number of the term's rivals, and falls once others of its sort have
proved real: a model that is wrong along one column is seldom right along all the rest. The
constants keep calibrated models unchanged in most fits, and were checked on the
planted faults and the real cases of benchmarks/arena_recalibration.py.
"""

from math import comb, log

from scipy.special import chdtri

PATCH_SEARCH = 4.0  # on top of its pair's price, for the choice of a place and a size
BEND = 0.5  # of two equal stories, take the straight one
GENTLE_SURFACE = 2.0  # low, since only the pairs of three strong columns are tried
STAYING_SHARE = 0.7  # a term must earn this share of its price again in each fold's rows
SCREENING_SLACK = 3.0  # histograms understate a pair that overlaps with fitted terms
BEYOND_DOUBT = 10.0
LINES_LEVEL = 0.01  # the share of calibrated models that get a line all the same


def whole_lines(n_coefficients: int) -> float:
    """A likelihood ratio, not a Bayes factor: faint errors in each coefficient add up."""
    return chdtri(n_coefficients, LINES_LEVEL) / 2


def line(n_outputs: int, n_terms: int) -> float:
    return (2.5 + log(n_outputs)) / (1 + n_terms) ** 2


def trend(n_outputs: int) -> float:
    return 2.5 + log(n_outputs)


def curve(n_columns: int, n_outputs: int, n_real: int) -> float:
    return max(0.5, 2.5 + log(max(n_columns, 1) * n_outputs) - 2 * log(max(n_real, 1)))


def surface(n_columns: int, n_outputs: int, n_real: int) -> float:
    return 3.5 + log(comb(n_columns, 2) * n_outputs / (1 + n_real))
