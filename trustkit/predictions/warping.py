"""A SciPy distribution whose normal scores are shifted, stretched and perhaps reshaped.

With F the original CDF, the new one is Φ(g((Φ⁻¹(F(y)) - shift) / stretch)), where g is a
`SinhArcsinh` map or the identity. Any family can be changed in this way, and it keeps its support:
counts stay counts, and amounts stay positive. Two shifts and stretches make one, unless a map lies
between them; so a family has a layer for each map.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from trustkit.predictions.family_scores import moments_of, outcome_at, score_of
from trustkit.predictions.gaussian import log_normal_mass
from trustkit.predictions.quadrature import moments
from trustkit.predictions.sinh_arcsinh import SinhArcsinh

PREFIX = "warped_"  # before the name of SciPy's family, in saved results
REACH = 1e3  # the normal score at which quantiles stop
_N_NODES = 32  # in the quadrature that gives a mean and a variance
_N_RUNS = 64  # of counts, likewise
_RUN_POWER = 2  # how fast runs lengthen towards the upper tail
_RESHAPED_RUN_POWER = 4  # the same after a map, whose tail can be very long
_LIKELY_SCORE = 5.0  # counts beyond it hardly move a mean

Maps = tuple[SinhArcsinh | None, ...]  # one for each layer


def family_named(name: str, maps: Sequence[Any] = (None,), reach: float = REACH) -> Any:
    """The SciPy family of this name, plain or warped, or None. `maps` are JSON values."""
    if not name.startswith(PREFIX):
        return getattr(stats, name, None)
    hashable = tuple(None if each is None else SinhArcsinh(*map(tuple, each)) for each in maps)
    return _warped_family(name.removeprefix(PREFIX), hashable, reach)


def layer_names(layer: int) -> tuple[str, str]:
    """The names of the two parameters of a layer, which are counted from 0."""
    suffix = str(layer) if layer else ""
    return f"shift{suffix}", f"stretch{suffix}"


class _Layer(NamedTuple):
    shift: np.ndarray
    stretch: np.ndarray
    reshape: SinhArcsinh | None


class Warped:
    """SciPy's hooks. Each takes the family's own shapes, then each layer's shift and stretch."""

    name: str
    base: Any
    maps: Maps
    reach: float

    def _own(self, shapes: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        return shapes[: self.base.numargs]

    def _layers(self, shapes: tuple[np.ndarray, ...]) -> list[_Layer]:
        parameters = iter(shapes[self.base.numargs :])
        return [_Layer(next(parameters), next(parameters), reshape) for reshape in self.maps]

    def _argcheck(self, *shapes: np.ndarray) -> np.ndarray:
        lowest, _ = self._get_support(*shapes)  # NaN if the family's own shapes are invalid
        last = self._layers(shapes)[-1]
        return ~np.isnan(lowest + last.shift) & (last.stretch > 0)

    def _get_support(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.base.support(*self._own(shapes))

    def _score(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        """Φ⁻¹ of the warped CDF."""
        z = score_of(self.base, y, *self._own(shapes))
        for layer in self._layers(shapes):
            z = (z - layer.shift) / layer.stretch
            if layer.reshape is not None:
                z = layer.reshape(z)
        return z

    def _at_score(self, z: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        """The inverse of `_score`."""
        for layer in reversed(self._layers(shapes)):
            if layer.reshape is not None:
                z = layer.reshape.inverse()(z)
            z = layer.shift + layer.stretch * z
        return outcome_at(self.base, z.clip(-self.reach, self.reach), *self._own(shapes))

    def _cdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return special.ndtr(self._score(y, *shapes))

    def _sf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return special.ndtr(-self._score(y, *shapes))

    def _ppf(self, level: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return self._at_score(special.ndtri(level), *shapes)

    def _stats(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, None, None]:
        values, masses = self._nodes(*(np.asarray(shape)[..., None] for shape in shapes))
        mean, variance = moments(values, masses)
        # Quadrature would give a number even where the tails are too heavy for there to be one.
        has_mean, has_variance = np.isfinite(moments_of(self.base, *self._own(shapes)))
        mean = np.where(has_mean, mean, np.nan)
        variance = np.where(has_variance, variance, np.inf)
        return mean, variance, None, None

    def _nodes(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and masses that stand in for the distribution, by Gauss-Hermite quadrature."""
        scores, weights = special.roots_hermitenorm(_N_NODES)
        return self._at_score(scores, *shapes), weights / weights.sum()

    def __reduce__(self) -> tuple[Any, ...]:
        """Its class is made at run time, so a pickle holds the call that makes it."""
        return _warped_family, (self.base.name, self.maps, self.reach)


class _WarpedDensity(Warped, stats.rv_continuous):
    def _logpdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        """By a change of variables: φ(last z) times each layer's slope, times f(y) / φ(first z)."""
        z = np.nan_to_num(score_of(self.base, y, *self._own(shapes)), posinf=0, neginf=0)
        log_density = self.base.logpdf(y, *self._own(shapes)) + z**2 / 2
        for layer in self._layers(shapes):
            z = (z - layer.shift) / layer.stretch
            log_density = log_density - np.log(layer.stretch)
            if layer.reshape is not None:
                log_density = log_density + layer.reshape.log_slope(z)
                z = layer.reshape(z)
        return log_density - z**2 / 2

    def _pdf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return np.exp(self._logpdf(y, *shapes))


class _WarpedCounts(Warped, stats.rv_discrete):
    def _logpmf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return log_normal_mass(self._score(y - 1, *shapes), self._score(y, *shapes))

    def _pmf(self, y: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
        return np.exp(self._logpmf(y, *shapes))

    def _nodes(self, *shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every likely count; or, where there are many, the middles of runs of them."""
        low = self._at_score(np.array(-_LIKELY_SCORE), *shapes)
        high = self._at_score(np.array(_LIKELY_SCORE), *shapes)
        # Each run holds one count, and the rest go mostly to the upper tail, where mass is thin.
        n_further = (high - low + 1 - _N_RUNS).clip(min=0)
        share = np.linspace(0, 1, _N_RUNS + 1)
        power = _RESHAPED_RUN_POWER if any(self.maps) else _RUN_POWER
        run_ends = low - 1 + np.round(_N_RUNS * share + n_further * share**power)
        middles = (run_ends[..., :-1] + 1 + run_ends[..., 1:]) / 2
        masses = np.diff(self._cdf(run_ends, *shapes))
        return middles, masses / masses.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=128)
def _warped_family(name: str, maps: Maps = (None,), reach: float = REACH) -> Any:
    """A subclass for each family, since SciPy copies a family by its class when it freezes one."""
    base = getattr(stats, name)
    parent = _WarpedCounts if isinstance(base, stats.rv_discrete) else _WarpedDensity
    shapes = [base.shapes] if base.shapes else []
    for layer in range(len(maps)):
        shapes += layer_names(layer)
    family = type(PREFIX + name, (parent,), {"base": base, "maps": maps, "reach": reach})
    return family(name=PREFIX + name, shapes=", ".join(shapes))
