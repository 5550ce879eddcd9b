"""Normal scores and moments of a SciPy family, accurate far beyond where its CDF reaches 0 or 1."""

from typing import Any

import numpy as np
from scipy import special, stats

from trustkit.predictions.quadrature import level_quadrature, moments
from trustkit.support.checks import MAX_SIZE

_NEAR_ONE = 1 - 1e-6  # above it, 1 minus the CDF has lost too many digits
_TINY = 1e-300  # a smaller chance underflows
_LAST_LEVEL_SCORE = 7  # beyond it, many of SciPy's quantiles fail
_MOST_DOUBLINGS = 50  # of a search's step; floats tell whole numbers apart only up to 2⁵³
_PRECISION = 1e-6  # of a far outcome, as a share of its distance from the median


def score_of(family: Any, y: np.ndarray, *shapes: np.ndarray, **parameters: Any) -> np.ndarray:
    """Φ⁻¹(F(y)), infinite where the support ends. It is computed from the nearer tail."""
    below = family.cdf(y, *shapes, **parameters)
    is_upper = below > _NEAR_ONE
    above = _only_where(is_upper, family.sf, y, *shapes, **parameters)
    tail = np.where(is_upper, above, below)
    z = np.asarray(special.ndtri(tail))

    is_far = tail < _TINY
    if is_far.any():  # a tail that underflows is about as large as its first term
        if isinstance(family, stats.rv_discrete):
            first_in_tail = np.where(is_upper, y + 1, y)
            log_tail = _only_where(is_far, family.logpmf, first_in_tail, *shapes, **parameters)
        else:
            log_tail = _only_where(is_far, family.logpdf, y, *shapes, **parameters)
            log_tail = log_tail.clip(min=-1 / _TINY)  # inside the support, a score is finite
            low, high = family.support(*shapes, **parameters)
            log_tail[(y <= low) | (y >= high)] = -np.inf
        z[is_far] = special.ndtri_exp(log_tail[is_far].clip(max=np.log(_TINY)))
    return np.where(is_upper, -z, z)


def outcome_at(family: Any, z: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
    """The inverse of `score_of`. A large fault moves scores beyond what any level can express."""
    z, *broadcast = np.broadcast_arrays(z, *shapes)
    if family is stats.norm:  # the commonest, which needs no search
        return z
    tail = special.ndtr(-np.minimum(abs(z), _LAST_LEVEL_SCORE))
    in_lower_half = _only_where(z <= 0, family.ppf, tail, *broadcast)
    in_upper_half = _only_where(z > 0, family.isf, tail, *broadcast)
    y = np.asarray(in_lower_half + in_upper_half)

    is_far = (abs(z) > _LAST_LEVEL_SCORE) & (abs(y) < MAX_SIZE)
    if is_far.any():
        far_shapes = [shape[is_far] for shape in broadcast]
        y[is_far] = _search_outwards(family, y[is_far], z[is_far], far_shapes)
    return y


def _search_outwards(
    family: Any, start: np.ndarray, wanted: np.ndarray, shapes: list[np.ndarray]
) -> np.ndarray:
    """The least outcome whose score reaches `wanted`, by doubling a step and then bisecting."""
    side = np.sign(wanted)
    if isinstance(family, stats.rv_discrete):
        step = finest = np.ones(len(start))
        # A count's score is that of its upper end, so the answer is one past the last short one.
        past_last_short = np.where(side > 0, 1, 0)
    else:
        step = abs(start - family.median(*shapes))
        finest = _PRECISION * step
        past_last_short = np.zeros(len(start), dtype=int)
    inner = start - past_last_short

    def falls_short(step: np.ndarray) -> np.ndarray:
        is_below = score_of(family, inner + side * step, *shapes) < wanted
        return np.where(side > 0, is_below, ~is_below)

    for _ in range(_MOST_DOUBLINGS):
        is_short = falls_short(step)
        if not is_short.any():
            break
        step = np.where(is_short, 2 * step, step)
    while (step > finest).any():
        step = np.where(step > finest, step / 2, 0)
        inner += side * step * falls_short(step)
    return inner + past_last_short


def moments_of(family: Any, *shapes: Any, **parameters: Any) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances. Where SciPy would integrate row by row, all rows are done at once."""
    own, generic = type(family), stats.rv_continuous
    has_formula = own._stats is not generic._stats or own._munp is not generic._munp
    if has_formula:
        return family.stats(*shapes, **parameters)
    levels, weights = level_quadrature()
    shape_columns = [np.asarray(shape)[..., None] for shape in shapes]
    columns = {name: np.asarray(values)[..., None] for name, values in parameters.items()}
    return moments(family.ppf(levels, *shape_columns, **columns), weights)


def _only_where(
    chosen: np.ndarray, method: Any, y: np.ndarray, *shapes: Any, **parameters: Any
) -> np.ndarray:
    """A SciPy method for the `chosen` entries only, and 0 for the others."""

    def pick(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, np.shape(chosen))[chosen]

    picked = {name: pick(values) for name, values in parameters.items()}
    found = np.zeros(np.shape(chosen))
    found[chosen] = method(pick(y), *map(pick, shapes), **picked)
    return found
