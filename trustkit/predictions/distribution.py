"""Any named SciPy distribution, continuous or discrete."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import as_floats, drop_single_column, per_row, row_labels
from trustkit.predictions.base import SideCheck
from trustkit.predictions.bend import fit_bend
from trustkit.predictions.link import Likelihood, Link, Loss, Slopes, Weights
from trustkit.predictions.location_scale import (
    eta_for,
    log_stretch_of,
    stretch_of,
    tamed_square,
    truncated_moments,
)
from trustkit.predictions.numeric import Numeric, log_normal_mass, mean_check
from trustkit.predictions.random_variables import as_frozen, shape_names
from trustkit.predictions.warping import (
    PREFIX,
    REACH,
    Warped,
    family_named,
    layer_names,
    moments_of,
    score_of,
)
from trustkit.support.checks import require, require_numbers

# An outcome on or past the end of the support has an infinite score, which would drown all others.
_EDGE_SCORE = 3.0
_FARTHEST_SCORE = 1e6  # its fourth power can still be summed
_QUARTILES = np.array([0.25, 0.5, 0.75])  # which exist where moments do not
_LEAST_STD = 1e-3  # a count that is certain has none, and so no logarithm of it
_SECANT_STEPS, _SECANT_GAP = 8, 1e-4  # the search ends with every mean within so many stds
_MOST_STEPS = 2000  # in the sum over counts that gives the CRPS


class Distribution(Numeric):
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

    def __init__(self, frozen: Any, *, nan_policy: str = "raise") -> None:
        frozen = as_frozen(frozen) if hasattr(type(frozen), "icdf") else frozen
        family: Any = getattr(frozen, "dist", None)
        named = getattr(stats, getattr(family, "name", None) or "", None)
        is_warped = isinstance(family, Warped)
        if not (is_warped or (named and type(named) is type(family))):
            raise TypeError(
                "frozen must be one of scipy.stats' own distributions, called with its parameters, "
                f"such as stats.poisson(rates), but is a {type(frozen).__name__}. "
                "For any other, pass draws to tk.Ensemble."
            )
        names = [*shape_names(family), "loc", "scale"]
        given = {**dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
        arrays = {name: drop_single_column(as_floats(given[name], name)) for name in given}
        n_rows = max((len(array) for array in arrays.values() if array.ndim), default=0)
        if n_rows == 0:
            raise ValueError(
                "frozen must have a parameter with one value per row, but all are single numbers. "
                "Repeat one with np.full(n, value)."
            )
        arrays = {name: per_row(array, name, (n_rows,)) for name, array in arrays.items()}
        is_usable = _is_usable_despite_infinity(family, arrays)
        for name, array in arrays.items():
            require_numbers(np.where(is_usable, 0, array), name, nan_policy)
            array[np.isinf(array) & ~is_usable] = np.nan
        bends = {"bends": family.bends} if is_warped else {}
        super().__init__(arrays, row_labels(given), family=family.name, **bends)
        is_valid = ~np.isnan(self._family.support(**arrays)[0]) | self.missing()
        if not is_valid.all():
            rows = np.rec.fromarrays(list(arrays.values()))
            remedy = f"See the documentation of scipy.stats.{family.name}."
            require(is_valid, f"The parameters {list(arrays)}", "be valid", rows, remedy)

    @property
    def frozen(self) -> Any:
        """The SciPy distribution."""
        return self._family(**self._arrays)

    @property
    def _family(self) -> Any:
        bends, reach = self._settings.get("bends", [None]), self._settings.get("reach", REACH)
        return family_named(self._settings["family"], bends, reach)

    @property
    def is_discrete(self) -> bool:
        return isinstance(self._family, stats.rv_discrete)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return moments_of(self._family, **self._arrays)

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0].copy()

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self._moments[1])

    def missing(self) -> np.ndarray:
        return np.logical_or.reduce([np.isnan(array) for array in self._arrays.values()])

    def encode(self, y: Any) -> np.ndarray:
        outcomes = super().encode(y)
        if self.is_discrete:
            is_whole = outcomes == np.round(outcomes)
            remedy = "Use a continuous distribution for such outcomes."
            require(is_whole | np.isnan(outcomes), "y", "be whole numbers", outcomes, remedy)
            if not (self.frozen.support()[0] < 0).any():
                remedy = 'If it is a code for "missing", use NaN.'
                require(~(outcomes < 0), "y", "be counts from 0 up", outcomes, remedy)
        return outcomes

    def score_range(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends between which each outcome's normal score lies. Only a count's ends differ."""
        high = score_of(self._family, y, **self._arrays)
        return score_of(self._family, y - 1, **self._arrays) if self.is_discrete else high, high

    def standardize(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        low, high = self.score_range(y)
        if not self.is_discrete:
            return high
        # Drawn in the nearer tail, and by logarithms, since a far count's chance underflows.
        share, is_upper = rng.random(len(y)), high > -low
        outer, inner = special.log_ndtr(np.where(is_upper, [-high, -low], [low, high]))
        share = np.where(is_upper, 1 - share, share)
        z = special.ndtri_exp(np.logaddexp(outer + np.log1p(-share), inner + np.log(share)))
        return np.where(is_upper, -z, z)

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        return self.quantiles(special.ndtr(scores))

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z = self.standardize(y, rng)
        return np.where(
            np.isinf(z), np.sign(z) * _EDGE_SCORE, z.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
        )

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self.frozen.logpmf(y) if self.is_discrete else self.frozen.logpdf(y)

    def impossible(self, y: np.ndarray) -> np.ndarray:
        low, high = self._family.support(**self._arrays)
        # Well inside the support, a density of zero is only one that underflowed.
        is_suspect = self.is_discrete | (y <= low) | (y >= high)
        return is_suspect & np.isneginf(self.log_density(y)) if is_suspect.any() else is_suspect

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._family.ppf(levels, **{k: v[:, None] for k, v in self._arrays.items()})

    def crps(self, y: np.ndarray) -> np.ndarray:
        if not self.is_discrete:
            return super().crps(y)
        low, high = self.quantiles(np.array([1e-9, 1 - 1e-9])).T
        inside = y.clip(low, high)
        total, count = abs(y - inside), low
        growth = np.log(high - low + 1) / _MOST_STEPS
        while (count < high).any():  # count by count, or by growing runs where there are many
            run = np.ceil(growth * (count - low) + 1e-9)
            run = np.minimum(run, np.where(count < inside, inside, high) - count)
            below = self._family.cdf(count + run // 2, **self._arrays)
            total, count = total + run * (below - (count >= inside)) ** 2, count + run
        return total

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        checks = super().side_checks(y, residuals)
        if self.is_discrete:
            with np.errstate(divide="ignore", invalid="ignore"):
                error = (y - self.mean) / self.std
            checks.append(mean_check(np.nan_to_num(error, nan=0, posinf=0, neginf=0)))
        return checks

    def warped(self, shift: np.ndarray, stretch: np.ndarray, bend: Any = None) -> Self:
        """With its normal scores shifted, stretched and then bent; see `warping`."""
        *bends, last = self._settings.get("bends", [None])
        bends = [*bends, bend] if last is None else [*bends, last, bend]
        shift_name, stretch_name = layer_names(len(bends) - 1)
        before = self._arrays.get(shift_name, 0.0), self._arrays.get(stretch_name, 1.0)
        warps = {shift_name: before[0] + before[1] * shift, stretch_name: before[1] * stretch}
        family = PREFIX + self._settings["family"].removeprefix(PREFIX)
        return self.with_arrays(self._arrays | warps, family=family, bends=bends)

    def link(self, y: np.ndarray) -> Link:
        return DistributionLink(["y"], reach=REACH)

    def coordinates(self) -> dict[str, np.ndarray]:
        moments = super().coordinates()
        if all(np.isfinite(values).all() for values in moments.values()):
            return moments
        low, median, high = self.quantiles(_QUARTILES).T  # heavy tails
        return {"predicted median": median, "predicted interquartile range": high - low}


def _is_usable_despite_infinity(family: Any, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """The rows with an infinite parameter that still leaves a distribution."""
    rows = np.logical_or.reduce([np.isinf(array) for array in arrays.values()])
    with np.errstate(all="ignore"):
        quartiles = family.ppf(_QUARTILES[:, None], **{k: v[rows] for k, v in arrays.items()})
    rows[rows] = np.isfinite(quartiles).all(axis=0)
    return rows


@dataclass(frozen=True)
class DistributionLink(Link, saved_as="Distribution"):
    """The outcome's normal score gets mean η and spread exp(η); see `predictions.warping`."""

    bend: list[list[float]] | None = None
    reach: float = 8.0  # where quantiles stopped in format 1, whose files keep their answers

    kind = Distribution

    @property
    def n_outputs(self) -> int:
        return 2

    def scores(self, prediction: Distribution) -> np.ndarray:
        if prediction.is_discrete:
            return np.column_stack(
                [np.arcsinh(prediction.mean), np.log(prediction.std + _LEAST_STD)]
            )
        low, median, high = prediction.quantiles(_QUARTILES).T
        return np.column_stack([median, np.log(np.maximum(high - low, np.finfo(float).tiny))])

    def likelihood(self, prediction: Distribution, y: np.ndarray) -> Likelihood:
        low, high = prediction.score_range(y)
        # No warp reaches the end of the support, or beyond.
        can_happen = (np.isfinite(low) | np.isfinite(high))[:, None]

        def slopes(eta: np.ndarray) -> Slopes:
            stretch = stretch_of(eta[:, 1])
            z, squared = truncated_moments(*((end - eta[:, 0]) / stretch for end in (low, high)))
            information = (1 - (squared - z**2)).clip(0, 1)
            gradient = np.column_stack([z / stretch, squared - 1])
            weight = np.column_stack([information / stretch**2, 2 * information])
            return Slopes(gradient * can_happen, weight * can_happen)

        return slopes

    def loss(self, prediction: Distribution, y: np.ndarray) -> Loss:
        ends = np.array(prediction.score_range(y))
        can_happen = np.isfinite(ends).any(axis=0)
        ends[:, ~can_happen] = 0
        is_point = ends[1] - ends[0] < 1e-6

        def score_loss(eta: np.ndarray) -> np.ndarray:
            log_stretch = log_stretch_of(eta[:, 1])
            start, end = (ends - eta[:, 0]) / np.exp(log_stretch)
            nearest = np.clip(0, start, end)
            loss = np.where(is_point, start**2 / 2 + log_stretch, -log_normal_mass(start, end))
            return loss - (nearest**2 - tamed_square(nearest)) / 2

        rest = np.nan_to_num(prediction.loss(y), posinf=0, neginf=0)
        rest -= np.where(is_point, ends[0] ** 2 / 2, -log_normal_mass(*ends))
        return lambda eta: (score_loss(eta) + rest) * can_happen

    def errors(self, prediction: Distribution, eta: np.ndarray) -> np.ndarray:
        return np.column_stack([eta[:, 0], stretch_of(eta[:, 1])])

    def apply(self, prediction: Distribution, eta: np.ndarray) -> Distribution:
        warped = prediction.warped(eta[:, 0], stretch_of(eta[:, 1]), self.bend)
        return warped.with_arrays(warped._arrays, reach=self.reach)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: Weights, any_kind: bool
    ) -> Self:
        shift, stretch = self.errors(prediction, eta).T
        low, high = ((end - shift) / stretch for end in prediction.score_range(y))
        bend, is_needed = fit_bend(low, high, weights)
        return replace(self, bend=bend) if is_needed else self

    def stretching(self, prediction: Distribution, log_stretch: float) -> np.ndarray:
        """Stretching skewed scores moves the mean, so a shift, by the secant method, undoes it."""
        stretch = np.full(len(prediction), np.exp(log_stretch))
        shift, last_gap = np.zeros(len(prediction)), None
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
                shift, last_gap = shift + step, gap
        return np.column_stack([shift, np.log(stretch)])

    def offset(self, prediction: Distribution, bias: np.ndarray) -> Distribution:
        return self.apply(prediction, eta_for(bias, np.ones(len(bias))))

    def effects(self, before: Distribution, after: Distribution) -> np.ndarray:
        shift = after.mean - before.mean
        if not (has_mean := np.isfinite(shift)).all():  # or its tails are too heavy
            shift = np.where(has_mean, shift, after.frozen.median() - before.frozen.median())
        return np.column_stack([shift, _total_stretch(after) / _total_stretch(before)])


def _total_stretch(prediction: Distribution) -> np.ndarray:
    stretches = (v for name, v in prediction._arrays.items() if name.startswith("stretch"))
    return np.prod([np.ones(len(prediction)), *stretches], axis=0)
