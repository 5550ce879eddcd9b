"""Standard errors, bounds and p-values, for any statistic.

With clusters a variance is the jackknife's over them, and goes with Student's t on their effective
number less one (MacKinnon, Nielsen and Webb, "Cluster-robust inference: a guide to empirical
practice"). That is approximate, and improves with the number of clusters, not of rows.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from trustkit.rows.design import SamplingDesign
from trustkit.support.checks import MAX_RESAMPLES, InputError, require_count, require_within, warn
from trustkit.support.computing import sum_by

_MIN_CLUSTERS = 10  # with fewer, their scatter is known no better than within a factor of two
_FEW_CLUSTERS = 15  # effective ones; with fewer, the level is rough and the power low
_LEAST_FREEDOM = 0.5  # with less, all the weight lies on one cluster, whose scatter is unknown
# The tests that can only withhold trust keep this level, or a stricter alpha would add trust.
# It is small so that they cost a calibrated model next to nothing.
GUARD_LEVEL = 0.002
BAND_ALPHA = 0.05  # of the bands in curves and histograms, which readers take for 95% ones
_ROUNDING = 1e-5  # simulations run in float32
_LARGEST_TILT = 800.0  # makes a certainty of the smallest probability that a float holds
_NEWTON_STEPS = 60  # enough even if each falls back on bisection
_COUNT_ROUNDING = 1e-6  # weighted counts are not whole, so none and all need a margin


def require_enough_clusters(design: SamplingDesign) -> None:
    """Refuse clusters that are too few for a variance, and warn if it will be rough."""
    if not design.is_clustered:
        return
    sizes = design.unit_weights
    shares = sizes / sizes.sum()
    if len(shares) < _MIN_CLUSTERS:
        raise InputError(
            f"clusters must name at least {_MIN_CLUSTERS} clusters, but names {len(shares)}. "
            "So few say nothing about how clusters vary.",
            argument="clusters",
        )
    if (effective := 1 / (shares @ shares)) < _FEW_CLUSTERS:
        warn(
            f"The {len(shares)} clusters weigh as much as {effective:.0f} of equal size, so the "
            "p-values are rough and only a large fault can show.",
            argument="clusters",
        )


class Estimate(NamedTuple):
    """Numbers with their standard errors and degrees of freedom, which broadcast together."""

    value: Any
    standard_error: Any
    freedom: np.ndarray

    @property
    def pvalue(self) -> np.ndarray:
        """Two-sided, against a true value of zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            pvalue = 2 * special.stdtr(self.freedom, -abs(self.value) / self.standard_error)
        return np.where(self.freedom >= _LEAST_FREEDOM, np.nan_to_num(pvalue, nan=1), 1)

    def margin(self, alpha: float) -> np.ndarray:
        """How far to either side lies a bound that fails with probability `alpha`."""
        freedom, place = np.unique(self.freedom, return_inverse=True)  # quantiles are slow
        quantile = -special.stdtrit(freedom.clip(min=_LEAST_FREEDOM), alpha)[place]
        return np.where(self.freedom >= _LEAST_FREEDOM, quantile * self.standard_error, np.inf)


def mean_in_sets(
    values: np.ndarray,
    inside: np.ndarray,
    design: SamplingDesign,
    *,
    against_rest: bool = False,
) -> Estimate:
    """The mean of `values` in each set of rows, or that minus their mean in the other rows.

    `inside` has shape (row, set), and `values` (row,) or the same. Sets may overlap.

    >>> inside = np.array([[True], [True], [False], [False]])
    >>> gap = mean_in_sets(np.array([4.0, 6, 0, 2]), inside, SamplingDesign(4), against_rest=True)
    >>> gap.value, gap.standard_error**2
    (array([4.]), array([2.]))
    """
    values = values.reshape(len(values), -1)
    weight = design.weights[:, None]
    mean, deviations, freedom = _jackknife_mean(values, weight * inside, design)
    if against_rest:
        rest = _jackknife_mean(values, weight * ~inside, design)
        mean, deviations = mean - rest[0], deviations - rest[1]
        freedom = np.minimum(freedom, rest[2])
    return Estimate(mean, np.linalg.norm(deviations, axis=0), freedom)


def cluster_variances(
    values: np.ndarray,
    design: SamplingDesign,
    groups: np.ndarray,
    n_groups: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For each group: the variance of its mean `values`, and its effective number of clusters."""
    weights, clusters, n_clusters = design.weights, design.units, design.n_units
    part, keys = pd.factorize(groups.astype(np.int64) * n_clusters + clusters)
    group = keys // n_clusters  # of each part, which holds one cluster's rows in one group
    row_shares = (weights / np.bincount(groups, weights)[groups])[:, None]
    shares, parts = (sum_by(part, each, len(keys)) for each in (row_shares, row_shares * values))
    mean, concentration = (sum_by(group, each, n_groups) for each in (parts, shares**2))
    deviations = _deviations(parts, shares, mean[group], concentration[group])
    with np.errstate(divide="ignore"):  # an empty group
        return sum_by(group, deviations**2, n_groups), 1 / concentration[:, 0]


def _jackknife_mean(
    values: np.ndarray, weights: np.ndarray, design: SamplingDesign
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of `weights`: the mean, each cluster's deviation, the degrees of freedom."""
    with np.errstate(divide="ignore", invalid="ignore"):  # an empty set has no mean
        shares = weights / weights.sum(axis=0)
    parts = design.unit_sums(shares * values)
    shares = design.unit_sums(shares)
    mean, concentration = parts.sum(axis=0), (shares**2).sum(axis=0)
    return mean, _deviations(parts, shares, mean, concentration), 1 / concentration - 1


def _deviations(
    parts: np.ndarray, shares: np.ndarray, mean: np.ndarray, concentration: np.ndarray
) -> np.ndarray:
    """How far leaving out each cluster moves the mean. Their squares add up to its variance.

    A cluster gives its `parts` of the mean and its `shares` of the weight. `concentration` is
    Σ shares², one over the effective number of clusters.
    """
    moved = (parts - shares * mean) / np.maximum(1 - shares, 1e-12)
    return moved * np.sqrt(np.maximum(1 - concentration, 0))


def simulated_pvalue(observed: Any, simulated: np.ndarray) -> Any:
    """(1 + simulated values at least as large) / (1 + simulations), exact under the null.

    Values that differ only by rounding count as ties.

    >>> float(simulated_pvalue(0.3, np.array([0.1, 0.1 + 0.2, 0.5])))
    0.75
    """
    ordered = np.sort(np.asarray(simulated, dtype=float))
    sizes = abs(ordered[np.isfinite(ordered)])
    slack = _ROUNDING * (np.median(sizes) if len(sizes) else 0)
    lowered = np.asarray(observed) * (1 - _ROUNDING * np.sign(observed)) - slack
    return (1 + len(ordered) - np.searchsorted(ordered, lowered)) / (1 + len(ordered))


def require_resamples(n_resamples: int) -> None:
    require_count(n_resamples, "n_resamples")
    require_within(n_resamples, MAX_RESAMPLES, "resamples", "Fewer give the same verdicts.")


def holm(pvalues: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values: the chance of any false alarm among them is at most alpha.

    >>> holm(np.array([0.04, 0.01, 0.03]))
    array([0.06, 0.03, 0.06])
    """
    flat = pvalues.ravel()
    order = np.argsort(flat)
    adjusted = np.empty_like(flat)
    adjusted[order] = np.maximum.accumulate(flat[order] * np.arange(len(flat), 0, -1))
    return adjusted.clip(max=1).reshape(pvalues.shape)


def clopper_pearson(
    hits: np.ndarray, misses: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on a frequency, each of which fails with probability `alpha` at most."""
    pairs, place = np.unique(hits + 1j * misses, return_inverse=True)  # beta quantiles are slow
    hits, misses = pairs.real, pairs.imag
    lower = np.where(hits == 0, 0, special.betaincinv(hits, misses + 1, alpha))
    upper = np.where(misses == 0, 1, special.betainccinv(hits + 1, misses, alpha))
    return lower[place], upper[place]


def skewed_tail(score: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """The upper tail of a standardised statistic with a positive skewness: Pearson's type III."""
    shape = 4 / skewness**2
    return special.gammaincc(shape, (shape + score * np.sqrt(shape)).clip(min=0))


def count_pvalue(count: np.ndarray, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Twice the smaller tail at each group's `count` of events.

    Its rows are pooled in bins of like probability: `trials` and `chance` have shape (group, bin).
    Pooling only widens the distribution (Hoeffding, "On the Distribution of the Number of Successes
    in Independent Trials"). One bin is an exact binomial. Counts need not be whole, so that
    weighted rows can stand for fewer plain ones.
    """
    total = trials.sum(axis=1)
    is_low = count < (trials * chance).sum(axis=1)
    chance = np.where(is_low[:, None], 1 - chance, chance)  # few successes are many failures
    count = np.where(is_low, total - count, count).clip(0, total)
    mean_chance = (trials * chance).sum(axis=1) / total
    tail = np.where(count > 0, special.betainc(count, total - count + 1, mean_chance.clip(0, 1)), 1)
    mixed = (trials > 0).sum(axis=1) > 1
    if mixed.any():
        tail[mixed] = _upper_tail(count[mixed], trials[mixed], chance[mixed])
    return np.minimum(2 * tail, 1)


def _upper_tail(count: np.ndarray, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Sure events are set aside. That none or all of the others happen has an exact chance."""
    count = count - (trials * (chance == 1)).sum(axis=1)
    is_open = (chance > 0) & (chance < 1)
    trials, chance = trials * is_open, np.where(is_open, chance, 0.5)
    tail = np.exp((trials * np.log(chance)).sum(axis=1))
    tail[count <= _COUNT_ROUNDING] = 1
    inside = (count > _COUNT_ROUNDING) & (count < trials.sum(axis=1) - _COUNT_ROUNDING)
    tail[inside] = _saddlepoint(count[inside], trials[inside], special.logit(chance[inside]))
    return tail


def _saddlepoint(count: np.ndarray, trials: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """The upper tail by the formula of Lugannani and Rice, which holds for rare events too."""
    tilt = _tilt(count, trials, logit)
    shifted = logit + tilt[:, None]
    cumulant = (trials * (np.logaddexp(0, shifted) - np.logaddexp(0, logit))).sum(axis=1)
    tilted = special.expit(shifted)
    w = np.sqrt(2 * (tilt * count - cumulant).clip(min=1e-12))
    u = -np.expm1(-tilt) * np.sqrt((trials * tilted * (1 - tilted)).sum(axis=1))
    chernoff = np.exp(-(w**2) / 2)  # a bound that always holds
    tail = special.ndtr(-w) + chernoff / np.sqrt(2 * np.pi) * (1 / u.clip(min=1e-12) - 1 / w)
    return np.where(w < 0.01, 0.5, tail.clip(0, chernoff))  # at the mean the formula is 0 / 0


def _tilt(count: np.ndarray, trials: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """The shift of all logits that makes `count` the mean, by Newton's method within a bracket."""
    tilt, low, high = np.zeros(len(count)), np.zeros(len(count)), np.full(len(count), _LARGEST_TILT)
    active = np.arange(len(count))
    for _ in range(_NEWTON_STEPS):
        now = tilt[active]
        tilted = special.expit(logit[active] + now[:, None])
        means = trials[active] * tilted
        gap = count[active] - means.sum(axis=1)
        low[active[gap > 0]], high[active[gap < 0]] = now[gap > 0], now[gap < 0]
        step = gap / np.maximum((means * (1 - tilted)).sum(axis=1), 1e-200)
        guess = now + step.clip(-3 - now, 3 + now)  # where the mean is flat, a step overshoots
        is_bracketed = (guess >= low[active]) & (guess <= high[active])
        tilt[active] = np.where(is_bracketed, guess, (low[active] + high[active]) / 2)
        active = active[abs(gap) > _COUNT_ROUNDING / 10]
        if not len(active):
            break
    return tilt
