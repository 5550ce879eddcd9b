"""Any named SciPy distribution, continuous or discrete."""

from typing import Any

import numpy as np
from scipy import stats

from trustkit.inputs.arrays import as_floats, drop_single_column, per_row, row_labels
from trustkit.predictions.numeric import Numeric, scores_from_tails
from trustkit.predictions.warping import family_named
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

    def coordinates(self) -> dict[str, np.ndarray]:
        moments = super().coordinates()
        if all(np.isfinite(values).all() for values in moments.values()):
            return moments
        low, median, high = self.quantiles(np.array([0.25, 0.5, 0.75])).T  # heavy tails
        return {"predicted median": median, "predicted interquartile range": high - low}
