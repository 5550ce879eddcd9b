"""A SciPy distribution whose normal scores are shifted and stretched.

With F the original CDF, the new one is Φ((Φ⁻¹(F(y)) - shift) / stretch). Any family can be moved
and widened in this way, and it keeps its support: counts stay counts, and amounts stay positive.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy import special, stats

from trustkit.predictions.numeric import scores_from_tails

_PREFIX = "warped_"
_N_NODES = 32
_WIDEST_QUANTILE = 8.0  # in normal scores; SciPy's quantiles fail further out


def family_named(name: str) -> Any:
    """The SciPy family of this name, plain or warped, or None."""
    if name.startswith(_PREFIX):
        return _warped_family(name.removeprefix(_PREFIX))
    return getattr(stats, name, None)


def warp(
    family: str, parameters: dict[str, np.ndarray], shift: np.ndarray, stretch: np.ndarray
) -> tuple[str, dict[str, np.ndarray]]:
    """The name and parameters of the warped distribution. Two warps make one."""
    before = parameters.get("shift", 0.0), parameters.get("stretch", 1.0)
    warps = {"shift": before[0] + before[1] * shift, "stretch": before[1] * stretch}
    return _PREFIX + family.removeprefix(_PREFIX), parameters | warps


class _Warped:
    """SciPy's hooks. Each takes the family's own shapes, then the shift and the stretch."""

    base: Any

    def _argcheck(self, *shapes: np.ndarray) -> np.ndarray:
        return ~np.isnan(self.base.support(*shapes[:-2])[0] + shapes[-2]) & (shapes[-1] > 0)

    def _get_support(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.base.support(*shapes[:-2])

    def _score(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        *own, shift, stretch = shapes
        below, above = self.base.cdf(y, *own), self.base.sf(y, *own)
        return (scores_from_tails(below, above) - shift) / stretch

    def _at_score(self, score: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        *own, shift, stretch = shapes
        z, *own = np.broadcast_arrays(shift + stretch * score, *own)
        tail = special.ndtr(-np.minimum(np.abs(z), _WIDEST_QUANTILE))
        values = np.empty(z.shape)
        for side, quantile in ((z <= 0, self.base.ppf), (z > 0, self.base.isf)):
            values[side] = quantile(tail[side], *(shape[side] for shape in own))
        return values

    def _cdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return special.ndtr(self._score(y, *shapes))

    def _sf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return special.ndtr(-self._score(y, *shapes))

    def _ppf(self, level: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return self._at_score(special.ndtri(level), *shapes)

    def _stats(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, None, None]:
        values, masses = self._nodes(*(np.asarray(shape)[..., None] for shape in shapes))
        mean = (values * masses).sum(axis=-1)
        variance = ((values - mean[..., None]) ** 2 * masses).sum(axis=-1)
        # Quadrature would give a number even where the tails are too heavy for there to be one.
        has_mean, has_variance = np.isfinite(self.base.stats(*shapes[:-2]))
        return (
            np.where(has_mean, mean, np.nan),
            np.where(has_variance, variance, np.inf),
            None,
            None,
        )

    def _nodes(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A few values and their probabilities, which stand in for the distribution."""
        scores, weights = special.roots_hermitenorm(_N_NODES)
        return self._at_score(scores, *shapes), weights / weights.sum()

    def __reduce__(self) -> tuple[Any, ...]:
        return _warped_family, (self.base.name,)


class _WarpedDensity(_Warped, stats.rv_continuous):
    def _logpdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        *own, shift, stretch = shapes
        score = self._score(y, *shapes)
        gain = ((shift + stretch * score) ** 2 - score**2) / 2 - np.log(stretch)
        return self.base.logpdf(y, *own) + gain

    def _pdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return np.exp(self._logpdf(y, *shapes))


class _WarpedCounts(_Warped, stats.rv_discrete):
    def _pmf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        low, high = self._score(y - 1, *shapes), self._score(y, *shapes)
        side = np.where(low + high > 0, -1, 1)  # subtract in the tail, where digits are kept
        return np.abs(special.ndtr(side * high) - special.ndtr(side * low))

    def _nodes(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every likely count; or, where there are many, runs of them."""
        low, high = (self._at_score(np.array(score), *shapes) for score in (-5.0, 5.0))
        share = np.linspace(0, 1, 2 * _N_NODES + 1)
        # Runs lengthen towards the upper tail, where counts are spread most thinly.
        ends = low - 1 + np.round(2 * _N_NODES * share + (high - low - 63).clip(0) * share**2)
        masses = np.diff(self._cdf(ends, *shapes))
        return (ends[..., :-1] + 1 + ends[..., 1:]) / 2, masses / masses.sum(-1, keepdims=True)


@cache
def _warped_family(name: str) -> Any:
    base = getattr(stats, name)
    parent = _WarpedCounts if isinstance(base, stats.rv_discrete) else _WarpedDensity
    shapes = ", ".join(filter(None, [base.shapes, "shift", "stretch"]))
    return type(_PREFIX + name, (parent,), {"base": base})(name=_PREFIX + name, shapes=shapes)
