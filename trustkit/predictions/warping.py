"""A SciPy distribution whose normal scores are shifted, stretched and perhaps bent.

With F the original CDF, the new one is Φ(bend((Φ⁻¹(F(y)) - shift) / stretch)). Any family can be
changed in this way, and it keeps its support: counts stay counts, and amounts stay positive.
Two warps make one, unless a bend lies between them; so a family has a layer for each bend.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special, stats

from trustkit.predictions.bend import Bend
from trustkit.predictions.numeric import level_quadrature, log_normal_mass, moments
from trustkit.support.checks import MAX_SIZE

PREFIX = "warped_"
REACH = 1e3  # the normal score at which quantiles stop
_N_NODES = 32  # in the quadrature that gives a mean and a variance
_N_RUNS = 64  # of counts, likewise
_BENT_RUN_POWER = 4  # how fast they lengthen after a bend, whose tail can be very long
_LIKELY_SCORE = 5.0  # counts beyond it hardly move a mean
_TINY = 1e-300  # a smaller chance underflows
_LAST_LEVEL_SCORE = 7  # beyond it, many of SciPy's quantiles fail
_MOST_DOUBLINGS = 50  # of a search's step; floats tell whole numbers apart only up to 2⁵³
_PRECISION = 1e-6  # of a far outcome, as a share of its distance from the median


def family_named(name: str, bends: Any = (None,), reach: float = REACH) -> Any:
    """The SciPy family of this name, plain or warped, or None."""
    if not name.startswith(PREFIX):
        return getattr(stats, name, None)
    layers = tuple(bend and Bend(*map(tuple, bend)) for bend in bends)
    return _warped_family(name.removeprefix(PREFIX), layers, reach)


def layer_names(layer: int) -> tuple[str, str]:
    return f"shift{layer or ''}", f"stretch{layer or ''}"


def score_of(family: Any, y: np.ndarray, *shapes: np.ndarray, **parameters: Any) -> np.ndarray:
    """Φ⁻¹(F(y)), infinite where the support ends."""
    frozen = {"args": shapes, "kwds": parameters}
    below = family.cdf(y, *shapes, **parameters)
    is_upper = below > 1 - 1e-6  # there, 1 - below has lost its digits
    tail = np.where(is_upper, _at(family.sf, y, is_upper, **frozen), below)
    z = np.asarray(special.ndtri(tail))
    if (is_far := tail < _TINY).any():  # a tail that underflows is about as large as its first term
        low, high = family.support(*shapes, **parameters)
        if isinstance(family, stats.rv_discrete):
            log_tail = _at(family.logpmf, y + is_upper, is_far, **frozen)
        else:
            log_tail = _at(family.logpdf, y, is_far, **frozen).clip(-1e300)
            log_tail[(y <= low) | (y >= high)] = -np.inf
        z[is_far] = special.ndtri_exp(log_tail[is_far].clip(max=np.log(_TINY)))
    return np.where(is_upper, -z, z)


def outcome_at(family: Any, z: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
    """The inverse of `score_of`. A gross fault moves scores beyond what any level can express."""
    z, *own = np.broadcast_arrays(z, *shapes)
    if family is stats.norm:  # the commonest, which needs no search
        return z
    tail = special.ndtr(-np.minimum(abs(z), _LAST_LEVEL_SCORE))
    y = np.asarray(_at(family.ppf, tail, z <= 0, own, {}) + _at(family.isf, tail, z > 0, own, {}))
    if (is_far := (abs(z) > _LAST_LEVEL_SCORE) & (abs(y) < MAX_SIZE)).any():
        y[is_far] = _search_outwards(family, y[is_far], z[is_far], [shape[is_far] for shape in own])
    return y


def _search_outwards(
    family: Any, start: np.ndarray, wanted: np.ndarray, shapes: list[np.ndarray]
) -> np.ndarray:
    """The least outcome whose score reaches `wanted`, by doubling a step and then halving it."""
    side, is_count = np.sign(wanted), isinstance(family, stats.rv_discrete)
    step = np.ones(len(start)) if is_count else abs(start - family.median(*shapes))
    finest = step if is_count else _PRECISION * step
    is_count_above = is_count & (side > 0)  # a count's score is that of its upper end
    inner = start - is_count_above

    def falls_short(step: np.ndarray) -> np.ndarray:
        return (score_of(family, inner + side * step, *shapes) < wanted) == (side > 0)

    for _ in range(_MOST_DOUBLINGS):
        if not (is_short := falls_short(step)).any():
            break
        step = np.where(is_short, 2 * step, step)
    while (step > finest).any():
        step = np.where(step > finest, step / 2, 0)
        inner += side * step * falls_short(step)
    return inner + is_count_above


def moments_of(family: Any, *shapes: Any, **parameters: Any) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances. Where SciPy would integrate row by row, all rows are done at once."""
    kind, plain = type(family), stats.rv_continuous
    if kind._stats is not plain._stats or kind._munp is not plain._munp:
        return family.stats(*shapes, **parameters)
    levels, weights = level_quadrature()
    columns = {name: np.asarray(values)[..., None] for name, values in parameters.items()}
    values = family.ppf(levels, *(np.asarray(shape)[..., None] for shape in shapes), **columns)
    return moments(values, weights)


def _at(method: Any, y: np.ndarray, chosen: np.ndarray, args: Any, kwds: Any) -> np.ndarray:
    """A SciPy method for the chosen entries only, and 0 for the others."""

    def pick(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, np.shape(chosen))[chosen]

    found = np.zeros(np.shape(chosen))
    found[chosen] = method(pick(y), *map(pick, args), **{k: pick(v) for k, v in kwds.items()})
    return found


class Warped:
    """SciPy's hooks. Each takes the family's own shapes, then each layer's shift and stretch."""

    name: str
    base: Any
    bends: tuple[Bend | None, ...]
    reach: float

    def _own(self, shapes: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        return shapes[: self.base.numargs]

    def _layers(self, shapes: tuple[np.ndarray, ...]) -> Iterator[tuple[Any, Any, Bend | None]]:
        warps = shapes[self.base.numargs :]
        return zip(warps[0::2], warps[1::2], self.bends, strict=True)

    def _argcheck(self, *shapes: np.ndarray) -> np.ndarray:
        return ~np.isnan(self._get_support(*shapes)[0] + shapes[-2]) & (shapes[-1] > 0)

    def _get_support(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.base.support(*self._own(shapes))

    def _score(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        z = score_of(self.base, y, *self._own(shapes))
        for shift, stretch, bend in self._layers(shapes):
            z = bend((z - shift) / stretch) if bend else (z - shift) / stretch
        return z

    def _at_score(self, z: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        for shift, stretch, bend in reversed(list(self._layers(shapes))):
            z = shift + stretch * (bend.inverse()(z) if bend else z)
        return outcome_at(self.base, z.clip(-self.reach, self.reach), *self._own(shapes))

    def _cdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return special.ndtr(self._score(y, *shapes))

    def _sf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return special.ndtr(-self._score(y, *shapes))

    def _ppf(self, level: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return self._at_score(special.ndtri(level), *shapes)

    def _stats(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, None, None]:
        mean, variance = moments(*self._nodes(*(np.asarray(shape)[..., None] for shape in shapes)))
        # Quadrature would give a number even where the tails are too heavy for there to be one.
        has_mean, has_variance = np.isfinite(moments_of(self.base, *self._own(shapes)))
        mean, variance = np.where(has_mean, mean, np.nan), np.where(has_variance, variance, np.inf)
        return mean, variance, None, None

    def _nodes(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A few values and their probabilities, which stand in for the distribution."""
        scores, weights = special.roots_hermitenorm(_N_NODES)
        return self._at_score(scores, *shapes), weights / weights.sum()

    def __reduce__(self) -> tuple[Any, ...]:
        return _warped_family, (self.base.name, self.bends, self.reach)


class _WarpedDensity(Warped, stats.rv_continuous):
    def _logpdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        z = np.nan_to_num(score_of(self.base, y, *self._own(shapes)), posinf=0, neginf=0)
        log_density = self.base.logpdf(y, *self._own(shapes)) + z**2 / 2
        for shift, stretch, bend in self._layers(shapes):
            z, log_density = (z - shift) / stretch, log_density - np.log(stretch)
            if bend:
                z, log_density = bend(z), log_density + bend.log_slope(z)
        return log_density - z**2 / 2

    def _pdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return np.exp(self._logpdf(y, *shapes))


class _WarpedCounts(Warped, stats.rv_discrete):
    def _logpmf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return log_normal_mass(self._score(y - 1, *shapes), self._score(y, *shapes))

    def _pmf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return np.exp(self._logpmf(y, *shapes))

    def _nodes(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every likely count; or, where there are many, runs of them."""
        low, high = (self._at_score(np.array(side * _LIKELY_SCORE), *shapes) for side in (-1, 1))
        share = np.linspace(0, 1, _N_RUNS + 1)
        # Runs lengthen towards the upper tail, where counts are spread most thinly.
        power = _BENT_RUN_POWER if any(self.bends) else 2
        ends = (
            low - 1 + np.round(_N_RUNS * share + (high - low + 1 - _N_RUNS).clip(0) * share**power)
        )
        masses = np.diff(self._cdf(ends, *shapes))
        return (ends[..., :-1] + 1 + ends[..., 1:]) / 2, masses / masses.sum(-1, keepdims=True)


@lru_cache(maxsize=128)
def _warped_family(
    name: str, bends: tuple[Bend | None, ...] = (None,), reach: float = REACH
) -> Any:
    base = getattr(stats, name)
    parent = _WarpedCounts if isinstance(base, stats.rv_discrete) else _WarpedDensity
    warps = [warp for layer in range(len(bends)) for warp in layer_names(layer)]
    family = type(PREFIX + name, (parent,), {"base": base, "bends": bends, "reach": reach})
    return family(name=PREFIX + name, shapes=", ".join(filter(None, [base.shapes, *warps])))
