"""Bounds and p-values for a count of events, which hold when the events are rare."""

import numpy as np
from scipy import special

_LARGEST_TILT = 800.0  # on the logit scale; it turns the smallest float into a probability of 1
_NEWTON_STEPS = 60  # enough even if each falls back on bisection
_COUNT_ROUNDING = 1e-6  # weighted counts are not whole, so none and all need a margin


def clopper_pearson(
    hits: np.ndarray, misses: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's exact bounds on a frequency. Each fails with chance `alpha` at most.

    They are the alpha quantile of Beta(hits, misses + 1), and the 1 - alpha quantile of
    Beta(hits + 1, misses).
    """
    # Beta quantiles are slow, so each distinct pair is computed once. A complex number is a pair.
    pairs, place = np.unique(hits + 1j * misses, return_inverse=True)
    hits, misses = pairs.real, pairs.imag
    lower = np.where(hits == 0, 0, special.betaincinv(hits, misses + 1, alpha))
    upper = np.where(misses == 0, 1, special.betainccinv(hits + 1, misses, alpha))
    return lower[place], upper[place]


def count_pvalue(count: np.ndarray, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The two-sided p-value of each group's `count` of events: twice the smaller tail.

    Its rows are pooled in bins of like probability: `trials` and `chance` have shape (group, bin).
    Pooling only widens the distribution (Hoeffding, "On the Distribution of the Number of Successes
    in Independent Trials"). One bin is an exact binomial. Counts need not be whole, so that
    weighted rows can stand for fewer plain ones.
    """
    total = trials.sum(axis=1)
    # The lower tail of the events is the upper tail of the non-events.
    is_low = count < (trials * chance).sum(axis=1)
    chance = np.where(is_low[:, None], 1 - chance, chance)
    count = np.where(is_low, total - count, count).clip(0, total)

    mean_chance = ((trials * chance).sum(axis=1) / total).clip(0, 1)
    tail = np.where(count > 0, special.betainc(count, total - count + 1, mean_chance), 1)
    has_several_bins = (trials > 0).sum(axis=1) > 1
    if has_several_bins.any():
        tail[has_several_bins] = _upper_tail(
            count[has_several_bins], trials[has_several_bins], chance[has_several_bins]
        )
    return np.minimum(2 * tail, 1)


def _upper_tail(count: np.ndarray, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """P(S ≥ count), where S adds a binomial for each bin.

    Bins of chance 0 or 1 are set aside. If none or all of the other events happened, the tail is
    exact. Otherwise it is the saddlepoint approximation.
    """
    count = count - (trials * (chance == 1)).sum(axis=1)
    is_uncertain = (chance > 0) & (chance < 1)
    trials = trials * is_uncertain
    chance = np.where(is_uncertain, chance, 0.5)

    tail = np.exp((trials * np.log(chance)).sum(axis=1))  # that all happen
    tail[count <= _COUNT_ROUNDING] = 1
    inside = (count > _COUNT_ROUNDING) & (count < trials.sum(axis=1) - _COUNT_ROUNDING)
    tail[inside] = _saddlepoint(count[inside], trials[inside], special.logit(chance[inside]))
    return tail


def _saddlepoint(count: np.ndarray, trials: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """P(S ≥ count) ≈ 1 - Φ(w) + φ(w) (1 / u - 1 / w), by Lugannani and Rice's formula.

    With K the cumulant generating function of S, and the tilt t for which K'(t) = count,
    w² = 2 (t count - K(t)) and u = (1 - exp(-t)) √K''(t).
    """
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
    tilt = np.zeros(len(count))
    low = np.zeros(len(count))
    high = np.full(len(count), _LARGEST_TILT)
    active = np.arange(len(count))  # the groups that have not converged
    for _ in range(_NEWTON_STEPS):
        now = tilt[active]
        tilted = special.expit(logit[active] + now[:, None])
        means = trials[active] * tilted
        gap = count[active] - means.sum(axis=1)
        low[active[gap > 0]] = now[gap > 0]
        high[active[gap < 0]] = now[gap < 0]
        step = gap / np.maximum((means * (1 - tilted)).sum(axis=1), 1e-200)
        guess = now + step.clip(-3 - now, 3 + now)  # where the mean is flat, a step overshoots
        is_bracketed = (guess >= low[active]) & (guess <= high[active])
        tilt[active] = np.where(is_bracketed, guess, (low[active] + high[active]) / 2)
        active = active[abs(gap) > _COUNT_ROUNDING / 10]
        if not len(active):
            break
    return tilt
