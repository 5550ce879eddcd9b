"""Any named SciPy distribution, continuous or discrete."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from trustkit.inputs.arrays import as_floats, drop_single_column, per_row, row_labels
from trustkit.predictions.link import (
    Likelihood,
    Link,
    Loss,
    Slopes,
    eta_for,
    tamed_square,
    truncated_moments,
)
from trustkit.predictions.numeric import Numeric, log_normal_mass, scores_from_tails
from trustkit.predictions.warping import family_named, warp
from trustkit.support.checks import require, require_finite


class Distribution(Numeric):
    """A frozen `scipy.stats` distribution with per-row parameters.

    Counts are judged by their randomised PIT. `nan_policy="omit"` lets rows be missing.

    >>> Distribution(stats.poisson([1.0, 4.0])).std
    array([1., 2.])
    """

    def __init__(self, frozen: Any, *, nan_policy: str = "raise") -> None:
        family = getattr(frozen, "dist", None)
        named = family_named(getattr(family, "name", None) or "")
        if family is None or type(named) is not type(family):
            raise TypeError(
                "frozen must be one of scipy.stats' own distributions, called with its parameters, "
                f"such as stats.poisson(rates), but is a {type(frozen).__name__}. "
                "For any other, pass draws to tk.Ensemble."
            )
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {**dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
        arrays = {name: drop_single_column(as_floats(given[name], name)) for name in given}
        n_rows = max((len(array) for array in arrays.values() if array.ndim), default=0)
        if n_rows == 0:
            raise ValueError(
                "frozen must have a parameter with one value per row, but all are single numbers. "
                "Repeat one with np.full(n, value)."
            )
        arrays = {name: per_row(array, name, (n_rows,)) for name, array in arrays.items()}
        super().__init__(arrays, row_labels(given), family=family.name)
        for name, array in arrays.items():
            require_finite(array, name, nan_policy)
        is_valid = ~np.isnan(self.frozen.support()[0]) | self.missing()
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
        return family_named(self._settings["family"])

    @property
    def is_discrete(self) -> bool:
        return isinstance(self._family, stats.rv_discrete)

    @property
    def mean(self) -> np.ndarray:
        return self.frozen.mean()

    @property
    def std(self) -> np.ndarray:
        return self.frozen.std()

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

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        frozen = self.frozen
        if not self.is_discrete:
            return scores_from_tails(frozen.cdf(y), frozen.sf(y))
        mass, share = frozen.pmf(y), rng.random(len(y))
        return scores_from_tails(
            frozen.cdf(y - 1) + share * mass, frozen.sf(y) + (1 - share) * mass
        )

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self.frozen.logpmf(y) if self.is_discrete else self.frozen.logpdf(y)

    def impossible(self, y: np.ndarray) -> np.ndarray:
        if self.is_discrete:
            return np.isneginf(self.log_density(y))
        low, high = self.frozen.support()
        return (y < low) | (y > high)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.frozen.ppf(levels[:, None]).T

    def score_range(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends between which each outcome's normal score lies. Only a count's ends differ."""
        frozen = self.frozen
        high = scores_from_tails(frozen.cdf(y), frozen.sf(y))
        if not self.is_discrete:
            return high, high
        return scores_from_tails(frozen.cdf(y - 1), frozen.sf(y - 1)), high

    def link(self, y: np.ndarray) -> Link:
        return DistributionLink(["y"])

    def coordinates(self) -> dict[str, np.ndarray]:
        moments = super().coordinates()
        if all(np.isfinite(values).all() for values in moments.values()):
            return moments
        low, median, high = self.quantiles(np.array([0.25, 0.5, 0.75])).T  # heavy tails
        return {"predicted median": median, "predicted interquartile range": high - low}


@dataclass(frozen=True)
class DistributionLink(Link):
    """The outcome's normal score gets mean η and spread exp(η); see `predictions.warping`."""

    kind = Distribution

    @property
    def n_outputs(self) -> int:
        return 2

    def scores(self, prediction: Distribution) -> np.ndarray:
        if prediction.is_discrete:
            return np.column_stack([np.arcsinh(prediction.mean), np.log(prediction.std + 1e-3)])
        low, median, high = prediction.quantiles(np.array([0.25, 0.5, 0.75])).T
        return np.column_stack([median, np.log(np.maximum(high - low, np.finfo(float).tiny))])

    def likelihood(self, prediction: Distribution, y: np.ndarray) -> Likelihood:
        low, high = prediction.score_range(y)
        can_happen = ~prediction.impossible(y)[:, None]  # no warp reaches outside the support

        def slopes(eta: np.ndarray) -> Slopes:
            stretch = np.exp(eta[:, 1])
            z, squared = truncated_moments(*((end - eta[:, 0]) / stretch for end in (low, high)))
            information = (1 - (squared - z**2)).clip(0, 1)
            gradient = np.column_stack([z / stretch, squared - 1])
            weight = np.column_stack([information / stretch**2, 2 * information])
            return Slopes(gradient * can_happen, weight * can_happen)

        return slopes

    def loss(self, prediction: Distribution, y: np.ndarray) -> Loss:
        low, high = prediction.score_range(y)

        def score_loss(eta: np.ndarray) -> np.ndarray:
            start, end = ((score - eta[:, 0]) / np.exp(eta[:, 1]) for score in (low, high))
            nearest = np.clip(0, start, end)
            excess = (nearest**2 - tamed_square(nearest)) / 2
            with np.errstate(divide="ignore", invalid="ignore"):
                of_range = -log_normal_mass(start, end)
            return np.where(high - low < 1e-6, start**2 / 2 + eta[:, 1], of_range) - excess

        stated = prediction.loss(y)
        can_happen = np.isfinite(stated)
        rest = np.where(can_happen, stated, 0) - score_loss(np.zeros((len(y), 2)))
        return lambda eta: (score_loss(eta) + rest) * can_happen

    def errors(self, prediction: Distribution, eta: np.ndarray) -> np.ndarray:
        return np.column_stack([eta[:, 0], np.exp(eta[:, 1])])

    def apply(self, prediction: Distribution, eta: np.ndarray) -> Distribution:
        frozen = prediction.frozen
        family, arrays = warp(frozen.dist.name, frozen.kwds, eta[:, 0], np.exp(eta[:, 1]))
        return prediction.with_arrays(arrays, family=family)

    def offset(self, prediction: Distribution, bias: np.ndarray) -> Distribution:
        return self.apply(prediction, eta_for(bias, np.ones(len(bias))))

    def effects(self, before: Distribution, after: Distribution) -> np.ndarray:
        shift = after.mean - before.mean
        if not np.isfinite(shift).all():  # tails too heavy for a mean
            shift = np.where(
                np.isfinite(shift), shift, after.frozen.median() - before.frozen.median()
            )
        old, new = (side.frozen.kwds.get("stretch", np.ones(len(side))) for side in (before, after))
        return np.column_stack([shift, new / old])
