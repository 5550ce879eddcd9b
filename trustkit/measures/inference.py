"""Standard errors, bounds and p-values, for any statistic."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from trustkit.rows.checked import Rows, effective_size
from trustkit.support.checks import MAX_RESAMPLES, InputError, require_count, require_within, warn
from trustkit.support.computing import sum_by

MIN_CLUSTERS = 10  # with fewer, their scatter is known no better than within a factor of two
_FEW_CLUSTERS = 15  # effective ones
_LEAST_FREEDOM = 0.5  # with less, all the weight lies on one cluster, whose scatter is unknown
# The tests that can only withhold trust keep this level, or a stricter alpha would add trust.
# It is small so that they cost a calibrated model next to nothing.
GUARD_LEVEL = 0.002
BAND_ALPHA = 0.05  # of the bands in curves and histograms, which readers take for 95% ones
_ROUNDING = 1e-5  # simulations run in float32
_LARGEST_TILT = 800.0  # makes a certainty of the smallest probability that a float holds
_NEWTON_STEPS = 60  # enough even if each falls back on bisection
_COUNT_ROUNDING = 1e-6  # weighted counts are not whole, so none and all need a margin


def require_enough_clusters(codes: np.ndarray, weights: np.ndarray | None = None) -> None:
    sizes = np.bincount(codes, weights)
    shares = sizes / sizes.sum()
    if len(shares) < MIN_CLUSTERS:
        raise InputError(
            f"clusters must name at least {MIN_CLUSTERS} clusters, but names {len(shares)}. "
            "So few say nothing about how clusters vary.",
            argument="clusters",
        )
    if (effective := 1 / (shares @ shares)) < _FEW_CLUSTERS:
        warn(
            f"The {len(shares)} clusters weigh as much as {effective:.0f} of equal size, so the "
            "p-values are rough and only a large fault can show.",
            argument="clusters",
        )


def cluster_weights(rows: Rows) -> np.ndarray:
    """The summed weight of each cluster. Without clusters, each row is one."""
    weights = rows.weights_or_ones
    return weights if rows.clusters is None else np.bincount(rows.clusters, weights)


class Estimate(NamedTuple):
    """Numbers with their standard errors and degrees of freedom, in arrays of one shape."""

    value: np.ndarray
    standard_error: np.ndarray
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
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    *,
    against_rest: bool = False,
) -> Estimate:
    """The mean of `values` in each set of rows, or that minus their mean in the other rows.

    `inside` has shape (row, set), and `values` (row,) or the same. Sets may overlap.

    >>> inside = np.array([[True], [True], [False], [False]])
    >>> gap = mean_in_sets(np.array([4.0, 6, 0, 2]), inside, against_rest=True)
    >>> gap.value, gap.standard_error**2
    (array([4.]), array([2.]))
    """
    values = values.reshape(len(values), -1)
    weight = np.ones((len(values), 1)) if weights is None else weights[:, None]
    mean, deviations, freedom = _jackknife_mean(values, weight * inside, clusters)
    if against_rest:
        rest = _jackknife_mean(values, weight * ~inside, clusters)
        mean, deviations = mean - rest[0], deviations - rest[1]
        freedom = np.minimum(freedom, rest[2])
    return Estimate(mean, np.linalg.norm(deviations, axis=0), freedom)


def cluster_totals(
    residuals: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
) -> dict[str, np.ndarray]:
    """For each group: the variance of its mean residuals, and its clusters' Σ share²."""
    n_clusters = clusters.max() + 1
    part, keys = pd.factorize(groups.astype(np.int64) * n_clusters + clusters)
    group = keys // n_clusters
    sizes = sum_by(part, weights, len(keys))[:, None]
    sums = sum_by(part, weights[:, None] * residuals, len(keys))
    total = sum_by(group, sizes, n_groups)[group]
    shares, parts = sizes / total, sums / total
    concentration = sum_by(group, shares**2, n_groups)
    mean = sum_by(group, parts, n_groups)
    deviations = _deviations(parts, shares, mean[group], concentration[group])
    return {
        "cluster_variance": sum_by(group, deviations**2, n_groups),
        "cluster_concentration": concentration,
    }


def mean_over_pairs(terms: np.ndarray, sizes: np.ndarray) -> Estimate:
    """A U-statistic, from each cluster's weight and its summed term with all others."""
    pairs = sizes * (sizes.sum() - sizes)
    without_each = (terms.sum() - 2 * terms) / (pairs.sum() - 2 * pairs)
    error = np.sqrt(len(terms) - 1) * without_each.std()
    return Estimate(terms.sum() / pairs.sum(), error, np.asarray(effective_size(sizes) - 1))


def _jackknife_mean(
    values: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of `weights`: the mean, each cluster's deviation, the degrees of freedom."""
    with np.errstate(divide="ignore", invalid="ignore"):  # an empty set has no mean
        shares = weights / weights.sum(axis=0)
    parts = shares * values
    if clusters is not None:
        shares, parts = (sum_by(clusters, each, clusters.max() + 1) for each in (shares, parts))
    mean, concentration = parts.sum(axis=0), (shares**2).sum(axis=0)
    return mean, _deviations(parts, shares, mean, concentration), 1 / concentration - 1


def _deviations(
    parts: np.ndarray, shares: np.ndarray, mean: np.ndarray, concentration: np.ndarray
) -> np.ndarray:
    """How far leaving out each cluster moves the mean. Their squares add up to its variance."""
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


def two_sided_pvalue(count: np.ndarray, trials: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Twice the smaller tail at `count`, for each group.

    `trials` and `expected`, of shape (group, bin), count the rows and sum their probabilities in
    bins of similar probability. Pooling a bin only widens the distribution (Hoeffding, "On the
    Distribution of the Number of Successes in Independent Trials"). One bin is an exact binomial;
    several use the saddlepoint formula of Lugannani and Rice, which holds for rare events too.
    Counts need not be whole, so that weighted rows can stand for fewer plain ones.
    """
    total = trials.sum(axis=1)
    is_low = count < expected.sum(axis=1)
    chance = mean_chances(trials, expected)
    chance = np.where(is_low[:, None], 1 - chance, chance)  # few successes are many failures
    count = np.where(is_low, total - count, count).clip(0, total)
    mean_chance = (trials * chance).sum(axis=1) / total
    tail = np.where(count > 0, special.betainc(count, total - count + 1, mean_chance.clip(0, 1)), 1)
    mixed = (trials > 0).sum(axis=1) > 1
    if mixed.any():
        tail[mixed] = _upper_tail(count[mixed], trials[mixed], chance[mixed])
    return np.minimum(2 * tail, 1)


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


def mean_chances(trials: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return (expected / np.where(trials > 0, trials, 1)).clip(0, 1)


def _upper_tail(count: np.ndarray, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    count = count - (trials * (chance == 1)).sum(axis=1)
    is_open = (chance > 0) & (chance < 1)
    trials, chance = trials * is_open, np.where(is_open, chance, 0.5)
    most = trials.sum(axis=1)
    tail = np.exp((trials * np.log(chance)).sum(axis=1))
    tail[count <= _COUNT_ROUNDING] = 1
    inside = (count > _COUNT_ROUNDING) & (count < most - _COUNT_ROUNDING)
    tail[inside] = _saddlepoint(count[inside], trials[inside], special.logit(chance[inside]))
    return tail


def _saddlepoint(count: np.ndarray, trials: np.ndarray, logit: np.ndarray) -> np.ndarray:
    tilt = np.zeros(len(count))  # the shift of all logits that makes `count` the mean
    low, high = np.zeros(len(count)), np.full(len(count), _LARGEST_TILT)
    active = np.arange(len(count))
    for _ in range(_NEWTON_STEPS):
        now = tilt[active]
        tilted = special.expit(logit[active] + now[:, None])
        means = trials[active] * tilted
        gap = count[active] - means.sum(axis=1)
        low[active[gap > 0]], high[active[gap < 0]] = now[gap > 0], now[gap < 0]
        step = gap / np.maximum((means * (1 - tilted)).sum(axis=1), 1e-200)
        guess = now + step.clip(-3 - now, 3 + now)
        is_bracketed = (guess >= low[active]) & (guess <= high[active])
        tilt[active] = np.where(is_bracketed, guess, (low[active] + high[active]) / 2)
        active = active[abs(gap) > 1e-7]
        if not len(active):
            break
    shifted = logit + tilt[:, None]
    cumulant = (trials * (np.logaddexp(0, shifted) - np.logaddexp(0, logit))).sum(axis=1)
    tilted = special.expit(shifted)
    w = np.sqrt(2 * (tilt * count - cumulant).clip(min=1e-12))
    u = -np.expm1(-tilt) * np.sqrt((trials * tilted * (1 - tilted)).sum(axis=1))
    correction = np.exp(-(w**2) / 2) / np.sqrt(2 * np.pi) * (1 / u.clip(min=1e-12) - 1 / w)
    tail = np.where(w < 0.01, 0.5, special.ndtr(-w) + correction)  # at the mean it is 0 / 0
    return np.minimum(tail, np.exp(-(w**2) / 2)).clip(0, 1)  # Chernoff's bound always holds
