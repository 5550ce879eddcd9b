"""Any named SciPy distribution, continuous or discrete."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import row_labels
from trustkit.predictions.aspects import SideCheck
from trustkit.predictions.distributional import Distributional, mean_check
from trustkit.predictions.family_scores import moments_of, score_of
from trustkit.predictions.frozen import QUARTILES, as_frozen, parameters_of, read_parameters
from trustkit.predictions.gaussian import capped_square, log_normal_mass, truncated_moments
from trustkit.predictions.link import Likelihood, Link, Loss, Slopes
from trustkit.predictions.location_scale import eta_for, log_stretch_of, stretch_of
from trustkit.predictions.sinh_arcsinh import fit_shape
from trustkit.predictions.warping import PREFIX, REACH, Warped, family_named, layer_names
from trustkit.support.checks import require

_EDGE_SCORE = 3.0  # for an outcome on or past the end of the support, whose own is infinite
_FARTHEST_SCORE = 1e6  # its fourth power can still be summed
_LEAST_STD = 1e-3  # a count that is certain has none, and so no logarithm of it
_NARROWEST_RANGE = 1e-6  # of scores; a narrower one has a density, and not a mass
_SECANT_STEPS = 8  # a mean is nearly linear in the shift, so few are needed
_SECANT_GAP = 1e-4  # stds; the search ends once every mean is this close
_COUNT_TAIL = 1e-9  # counts in a thinner tail add nothing to the CRPS
_MOST_STEPS = 2000  # in the sum over counts that gives the CRPS


class Distribution(Distributional):
    """A `scipy.stats` distribution with per-row parameters.

    Counts are judged by their randomised PIT.

    Parameters
    ----------
    frozen : frozen distribution or random variable
        Such as ``stats.poisson(rates)`` or ``stats.Normal(mu=means)``. A shape parameter may be
        infinite where SciPy allows it, as for the ends of ``truncnorm``.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Distribution(stats.poisson([1.0, 4.0])).std
    array([1., 2.])
    """

    farthest_score = 7.0  # beyond it, many of SciPy's quantiles fail

    def __init__(self, frozen: Any, *, nan_policy: str = "raise") -> None:
        frozen = as_frozen(frozen)
        family = frozen.dist
        given = parameters_of(frozen)
        arrays = read_parameters(family, given, nan_policy)
        settings = {"family": family.name}
        if isinstance(family, Warped):
            settings["bends"] = family.maps
        super().__init__(arrays, row_labels(given), **settings)

        lowest, _ = self._family.support(**arrays)  # NaN where SciPy rejects the parameters
        is_valid = ~np.isnan(lowest) | self.missing()
        if not is_valid.all():
            rows = np.rec.fromarrays(list(arrays.values()))
            remedy = f"See the documentation of scipy.stats.{family.name}."
            require(is_valid, f"The parameters {list(arrays)}", "be valid", rows, remedy)

    @property
    def frozen(self) -> Any:
        """The SciPy distribution."""
        return self._family(**self._arrays)

    @property
    def _maps(self) -> list[Any]:
        """For each layer of `warping`, the parameters of its `SinhArcsinh` map or None."""
        return list(self._settings.get("bends", [None]))

    @property
    def _family(self) -> Any:
        reach = self._settings.get("reach", REACH)
        return family_named(self._settings["family"], self._maps, reach)

    @property
    def is_discrete(self) -> bool:
        return isinstance(self._family, stats.rv_discrete)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return moments_of(self._family, **self._arrays)

    @property
    def mean(self) -> np.ndarray:
        mean, _ = self._moments
        return mean.copy()

    @property
    def std(self) -> np.ndarray:
        _, variance = self._moments
        return np.sqrt(variance)

    def missing(self) -> np.ndarray:
        return np.logical_or.reduce([np.isnan(array) for array in self.arrays])

    def encode(self, y: Any) -> np.ndarray:
        outcomes = super().encode(y)
        if not self.is_discrete:
            return outcomes
        is_whole = outcomes == np.round(outcomes)
        remedy = "Use a continuous distribution for such outcomes."
        require(is_whole | np.isnan(outcomes), "y", "be whole numbers", outcomes, remedy)
        lowest, _ = self.frozen.support()
        if not (lowest < 0).any():
            remedy = 'If it is a code for "missing", use NaN.'
            require(~(outcomes < 0), "y", "be counts from 0 up", outcomes, remedy)
        return outcomes

    def score_range(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends between which each outcome's normal score lies. Only a count's ends differ."""
        high = score_of(self._family, y, **self._arrays)
        if not self.is_discrete:
            return high, high
        return score_of(self._family, y - 1, **self._arrays), high

    def standardize(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        low, high = self.score_range(y)
        return _draw_between(low, high, rng) if self.is_discrete else high

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        return self.quantiles(special.ndtr(scores))

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z = self.standardize(y, rng)
        finite = z.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
        return np.where(np.isinf(z), np.sign(z) * _EDGE_SCORE, finite)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self.frozen.logpmf(y) if self.is_discrete else self.frozen.logpdf(y)

    def impossible(self, y: np.ndarray) -> np.ndarray:
        low, high = self._family.support(**self._arrays)
        # Well inside the support, a density of zero is only one that underflowed.
        is_suspect = self.is_discrete | (y <= low) | (y >= high)
        if not is_suspect.any():
            return is_suspect
        return is_suspect & np.isneginf(self.log_density(y))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        columns = {name: array[:, None] for name, array in self._arrays.items()}
        return self._family.ppf(levels, **columns)

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self._crps_of_counts(y) if self.is_discrete else super().crps(y)

    def _crps_of_counts(self, y: np.ndarray) -> np.ndarray:
        """Σ (F(k) - [y ≤ k])² over the counts k. Many counts are summed in lengthening runs."""
        low, high = self.quantiles(np.array([_COUNT_TAIL, 1 - _COUNT_TAIL])).T
        inside = y.clip(low, high)
        total = abs(y - inside)  # beyond the likely counts, each term is 1
        growth = np.log(high - low + 1) / _MOST_STEPS
        count = low
        while (count < high).any():
            run = np.ceil(growth * (count - low) + 1e-9)  # at least 1
            stop = np.where(count < inside, inside, high)  # no run passes the outcome
            run = np.minimum(run, stop - count)
            cdf = self._family.cdf(count + run // 2, **self._arrays)
            total = total + run * (cdf - (count >= inside)) ** 2
            count = count + run
        return total

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        checks = super().side_checks(y, residuals)
        if self.is_discrete:
            with np.errstate(divide="ignore", invalid="ignore"):
                error = (y - self.mean) / self.std
            checks.append(mean_check(np.nan_to_num(error, nan=0, posinf=0, neginf=0)))
        return checks

    def coordinates(self) -> dict[str, np.ndarray]:
        """The mean and the spread; or if the tails are too heavy for those, the quartiles."""
        moments = super().coordinates()
        if all(np.isfinite(values).all() for values in moments.values()):
            return moments
        low, median, high = self.quantiles(QUARTILES).T
        return {"predicted median": median, "predicted interquartile range": high - low}

    def warped(self, shift: np.ndarray, stretch: np.ndarray, reshape: Any = None) -> Self:
        """With its normal scores shifted, stretched and then reshaped; see `warping`."""
        maps = self._maps
        if maps[-1] is None:  # the last layer has no map yet, so it can take this change too
            maps.pop()
        shift_name, stretch_name = layer_names(len(maps))
        old_shift = self._arrays.get(shift_name, 0.0)
        old_stretch = self._arrays.get(stretch_name, 1.0)
        layer = {shift_name: old_shift + old_stretch * shift, stretch_name: old_stretch * stretch}
        family = PREFIX + self._settings["family"].removeprefix(PREFIX)
        return self.with_arrays(self._arrays | layer, family=family, bends=[*maps, reshape])

    def total_stretch(self) -> np.ndarray:
        """The product of all the stretches that `warped` has applied to each row."""
        total = np.ones(len(self))
        for layer in range(len(self._maps)):
            _, name = layer_names(layer)
            total = total * self._arrays.get(name, 1.0)
        return total

    def link(self, y: np.ndarray) -> Link:
        return DistributionLink(["y"])


def _draw_between(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standard normal draws, each truncated to its range of scores.

    They are drawn in the lower tail and by logarithms, since a far count's chance underflows. A
    range in the upper tail is mirrored first.
    """
    share = rng.random(len(low))
    is_upper = high > -low
    log_outer = special.log_ndtr(np.where(is_upper, -high, low))
    log_inner = special.log_ndtr(np.where(is_upper, -low, high))
    share = np.where(is_upper, 1 - share, share)
    z = special.ndtri_exp(np.logaddexp(log_outer + np.log1p(-share), log_inner + np.log(share)))
    return np.where(is_upper, -z, z)


@dataclass(frozen=True)
class DistributionLink(Link, saved_as="Distribution"):
    """The outcome's normal score gets mean η₀ and spread exp(η₁); see `predictions.warping`."""

    bend: list[list[float]] | None = None  # the knots and heights of a `SinhArcsinh`
    reach: float = REACH  # the normal score at which quantiles stop

    kind: ClassVar[Any] = Distribution

    @property
    def n_outputs(self) -> int:
        return 2

    def scores(self, prediction: Distribution) -> np.ndarray:
        if prediction.is_discrete:
            log_std = np.log(prediction.std + _LEAST_STD)
            return np.column_stack([np.arcsinh(prediction.mean), log_std])
        low, median, high = prediction.quantiles(QUARTILES).T
        return np.column_stack([median, np.log(np.maximum(high - low, np.finfo(float).tiny))])

    def likelihood(self, prediction: Distribution, y: np.ndarray) -> Likelihood:
        """That of a normal score z which, for a count, is known only to lie in a range.

        The gradients are those of a normal, with z and z² replaced by their means in that range.
        The information is reduced by the variance that the range leaves.
        """
        low, high = prediction.score_range(y)
        # No warp reaches the end of the support, or beyond.
        can_happen = (np.isfinite(low) | np.isfinite(high))[:, None]

        def slopes(eta: np.ndarray) -> Slopes:
            shift, log_stretch = eta.T
            stretch = stretch_of(log_stretch)
            z, square = truncated_moments((low - shift) / stretch, (high - shift) / stretch)
            share_known = (1 - (square - z**2)).clip(0, 1)
            gradient = np.column_stack([z / stretch, square - 1])
            information = np.column_stack([share_known / stretch**2, 2 * share_known])
            return Slopes(gradient * can_happen, information * can_happen)

        return slopes

    def loss(self, prediction: Distribution, y: np.ndarray) -> Loss:
        """The log loss of the warped score, plus the part of the outcome's that η leaves alone."""
        low, high = prediction.score_range(y)
        can_happen = np.isfinite(low) | np.isfinite(high)
        low = np.where(can_happen, low, 0)
        high = np.where(can_happen, high, 0)
        is_point = high - low < _NARROWEST_RANGE

        def score_loss(eta: np.ndarray) -> np.ndarray:
            shift = eta[:, 0]
            log_stretch = log_stretch_of(eta[:, 1])
            start = (low - shift) / np.exp(log_stretch)
            end = (high - shift) / np.exp(log_stretch)
            loss = np.where(is_point, start**2 / 2 + log_stretch, -log_normal_mass(start, end))
            nearest_to_zero = np.clip(0, start, end)
            excess_of_outlier = (nearest_to_zero**2 - capped_square(nearest_to_zero)) / 2
            return loss - excess_of_outlier

        constant = np.nan_to_num(prediction.loss(y), posinf=0, neginf=0)
        constant -= np.where(is_point, low**2 / 2, -log_normal_mass(low, high))
        return lambda eta: (score_loss(eta) + constant) * can_happen

    def errors(self, prediction: Distribution, eta: np.ndarray) -> np.ndarray:
        shift, log_stretch = eta.T
        return np.column_stack([shift, stretch_of(log_stretch)])

    def apply(self, prediction: Distribution, eta: np.ndarray) -> Distribution:
        shift, log_stretch = eta.T
        warped = prediction.warped(shift, stretch_of(log_stretch), self.bend)
        return warped.with_arrays(warped._arrays, reach=self.reach)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, any_kind: bool
    ) -> Self:
        shift, stretch = self.errors(prediction, eta).T
        low, high = prediction.score_range(y)
        fit = fit_shape((low - shift) / stretch, (high - shift) / stretch, weights)
        return replace(self, bend=fit.parameters) if fit.is_needed else self

    def without_shape(self) -> Self:
        return replace(self, bend=None)

    def composed(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The second shift is in scores that the first stretch has scaled."""
        shift = first[:, 0] + stretch_of(first[:, 1]) * second[:, 0]
        return np.column_stack([shift, first[:, 1] + second[:, 1]])

    def stretching(self, prediction: Distribution, log_stretch: float) -> np.ndarray:
        """Stretching skewed scores moves the mean, so a shift, by the secant method, undoes it."""
        stretch = np.full(len(prediction), np.exp(log_stretch))
        shift = np.zeros(len(prediction))
        last_gap = None
        with np.errstate(all="ignore"):  # rows without moments keep their median instead
            for _ in range(_SECANT_STEPS):
                gap = (prediction.warped(shift, stretch).mean - prediction.mean) / prediction.std
                if not (abs(gap) > _SECANT_GAP).any():
                    break
                if last_gap is None:
                    step = -gap / stretch
                else:
                    step *= gap / (last_gap - gap)
                step = np.nan_to_num(step).clip(-stretch, stretch)
                shift = shift + step
                last_gap = gap
        return np.column_stack([shift, np.log(stretch)])

    def stretched(self, prediction: Distribution, eta: np.ndarray) -> Distribution:
        """Each row gets the shift that holds its own mean."""
        _, log_stretch = eta
        return self.apply(prediction, self.stretching(prediction, log_stretch))

    def offset(self, prediction: Distribution, bias: np.ndarray) -> Distribution:
        return self.apply(prediction, eta_for(bias, np.ones(len(bias))))

    def effects(self, before: Distribution, after: Distribution) -> np.ndarray:
        """The move of the mean, or of the median if there is none; and the scores' stretch."""
        shift = after.mean - before.mean
        has_mean = np.isfinite(shift)
        if not has_mean.all():
            shift = np.where(has_mean, shift, after.frozen.median() - before.frozen.median())
        return np.column_stack([shift, after.total_stretch() / before.total_stretch()])
