"""Normal predictions of one or several outputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import (
    as_floats,
    column_names,
    drop_single_column,
    per_row,
    row_labels,
)
from trustkit.predictions import multivariate
from trustkit.predictions.base import (
    SURE,
    Aspect,
    Metric,
    Prediction,
    SideCheck,
    require_few_columns,
    warn_if_reversed,
)
from trustkit.predictions.bend import fit_bend
from trustkit.predictions.distribution import Distribution
from trustkit.predictions.link import WILDEST_SCORE, Likelihood, Link, Loss, Slopes, Weights
from trustkit.predictions.location_scale import LEAST_STRETCH, eta_for, tamed_square, typical_error
from trustkit.predictions.numeric import Numeric, normal_log_density
from trustkit.support.checks import (
    MAX_SIZE,
    require,
    require_finite,
    require_moderate,
    require_numbers,
    warn,
)

_FEWEST_ROWS = 20  # with fewer, errors may fit the square root of std by chance
_MUCH_CLOSER = 0.5  # skewed outcomes may well lie a little closer to std than to mean
_MOST_REACH = 1e12  # stds that one unit of η moves a row; its square must fit in float32
_SAME_ORDER = 5  # numbers within this factor may be the same quantity
_FIT_LEVELS = np.array([0.5, 0.9])  # heavy tails can fit at one of them, but not at both
_LEAST_ON_A_SIDE = 0.3  # of the errors; a bias of half a standard deviation leaves that many
_FAR_LEVEL = 0.998  # leaves room for a stray row among a thousand
_MOST_PAIRED = 10  # outputs; of more, only neighbours are paired, as all pairs would be too many
_FITS_WITHIN = 0.4  # how far from 1 the errors over a poor model's spread may lie


def squared_wasserstein(a: "Normal", b: "Normal") -> np.ndarray:
    if a.outputs:
        return ((a.mean - b.mean) ** 2).sum(axis=1) + multivariate.squared_bures(a.cov, b.cov)
    return (a.mean - b.mean) ** 2 + (a.std - b.std) ** 2


def wasserstein_1(a: "Normal", b: "Normal") -> np.ndarray:
    """The mean of |shift + stretch * Z|, a folded normal."""
    if a.outputs:
        raise ValueError('metric="wasserstein_1" needs one output. Use "wasserstein_2".')
    shift, stretch = abs(a.mean - b.mean), abs(a.std - b.std)
    ratio = shift / np.maximum(np.sqrt(2) * stretch, 1e-9 * shift + 1e-300)
    return stretch * np.sqrt(2 / np.pi) * np.exp(-(ratio**2)) + shift * special.erf(ratio)


def hellinger(a: "Normal", b: "Normal") -> np.ndarray:
    pooled, shift = (a.cov + b.cov) / 2, (a.expected() - b.expected())[:, :, None]
    log_a, log_b, log_pooled = (np.linalg.slogdet(cov)[1] for cov in (a.cov, b.cov, pooled))
    separation = (shift.mT @ np.linalg.solve(pooled, shift))[:, 0, 0]
    log_overlap = (log_a + log_b) / 4 - log_pooled / 2 - separation / 8
    return np.sqrt(-np.expm1(log_overlap.clip(max=0)))


class Normal(Numeric):
    """A normal distribution for each row.

    Parameters
    ----------
    mean : array-like of shape (n,) or (n, outputs)
        A table's columns name the outputs.
    std, var, cov : array-like
        Exactly one of them, for each row or once for all.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Normal([1.0, 2.0], var=4).std
    array([2., 2.])
    """

    metrics: ClassVar[dict[str, Metric]] = {
        "squared_wasserstein": squared_wasserstein,
        "wasserstein_2": lambda a, b: np.sqrt(squared_wasserstein(a, b)),
        "wasserstein_1": wasserstein_1,
        "hellinger": hellinger,
    }

    def __init__(
        self,
        mean: Any,
        *,
        std: Any = None,
        var: Any = None,
        cov: Any = None,
        nan_policy: str = "raise",
    ) -> None:
        given = {k: v for k, v in {"std": std, "var": var, "cov": cov}.items() if v is not None}
        if len(given) != 1:
            raise ValueError(
                f"Normal needs exactly one of std=, var= and cov=, but got {[*given]}."
            )
        [(name, spread)] = given.items()
        require_few_columns(mean, "mean", "outputs")
        centre = drop_single_column(as_floats(mean, "mean"))
        if centre.ndim == 0 and name != "cov":
            require_few_columns(spread, name, "outputs")
            centre = np.full(drop_single_column(as_floats(spread, name)).shape, centre)
        if centre.ndim not in (1, 2):
            raise ValueError(f"mean must have shape (n,) or (n, outputs), but has {centre.shape}.")
        require_numbers(centre, "mean", nan_policy)
        outputs = []
        if centre.ndim == 2:
            numbered = [f"y{j + 1}" for j in range(centre.shape[1])]
            outputs = [str(output) for output in column_names(mean) or numbered]
        is_shared = np.ndim(spread) < centre.ndim + (name == "cov")
        index = row_labels({"mean": mean} if is_shared else {"mean": mean, name: spread})
        arrays = _spread_arrays(
            name, multivariate.by_name(spread, outputs, name), centre.shape, nan_policy
        )
        super().__init__({"mean": centre, **arrays}, index, outputs=outputs, given=name)

    @property
    def mean(self) -> np.ndarray:
        return self._arrays["mean"]

    @property
    def std(self) -> np.ndarray:
        return self._arrays["std"]

    @property
    def cov(self) -> np.ndarray:
        """Shape (n, outputs, outputs)."""
        if "cov" in self._arrays:
            return self._arrays["cov"]
        variances = self.std.reshape(len(self), -1, 1) ** 2
        return variances * np.eye(variances.shape[1])

    def with_arrays(self, arrays: dict[str, np.ndarray], **settings: Any) -> Self:
        """Numbers that we made were not typed in, so they draw no warning of mistakes."""
        return super().with_arrays(arrays, given=None, **settings)

    def encode(self, y: Any) -> np.ndarray:
        if not self.outputs:
            return super().encode(y)
        outcomes = as_floats(multivariate.by_name(y, self.outputs, "y"), "y")
        if outcomes.shape[1:] != self.mean.shape[1:]:
            raise ValueError(
                f"y must have the shape of mean, {self.mean.shape}, but has {outcomes.shape}."
            )
        return outcomes

    def recode(self, y: np.ndarray, source: Prediction) -> np.ndarray:
        order = multivariate.output_order(getattr(source, "outputs", []), self.outputs)
        return y if order is None else y[:, order]

    def ordered_as(self, other: "Normal") -> Self:
        """With its outputs in the order of the other's, if they have the same names."""
        if (order := multivariate.output_order(self.outputs, other.outputs)) is None:
            return self
        arrays = {name: array[:, order] for name, array in self._arrays.items()}
        if "cov" in arrays:
            arrays["cov"] = arrays["cov"][:, :, order]
        return self.with_arrays(arrays, outputs=other.outputs)

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.decorrelated((y - self.mean) / self.std)

    def decorrelated(self, z: np.ndarray) -> np.ndarray:
        return (self._whitener @ z[:, :, None])[:, :, 0] if "cov" in self._arrays else z

    @cached_property
    def _whitener(self) -> np.ndarray:
        """Of all ways to decorrelate, this keeps each score closest to its own output."""
        return multivariate.matrix_power(multivariate.correlations(self.cov), -0.5)

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        return super().side_checks(y, residuals) + self._correlation_checks(y)

    def _correlation_checks(self, y: np.ndarray) -> list[SideCheck]:
        """For pairs of outputs: whether their errors have the same sign.

        With correlation r, its chance is 1/2 + arcsin(r) / π (Sheppard, 1899). Unlike the product
        of the errors, it does not depend on their spreads, and no far outcome can decide it.
        """
        outputs, checks = range(len(self.outputs)), []
        for i, j in pairwise(outputs) if len(outputs) > _MOST_PAIRED else combinations(outputs, 2):
            covariance = self.cov[:, i, j] if "cov" in self._arrays else 0
            correlation = covariance / (self.std[:, i] * self.std[:, j])
            chance = 0.5 + np.arcsin(correlation.clip(-1, 1)) / np.pi
            is_same = (y[:, i] > self.mean[:, i]) == (y[:, j] > self.mean[:, j])
            aspect = Aspect.correlation(i, self.outputs[i], self.outputs[j])
            checks.append(SideCheck(aspect, is_same - chance, chance))
        return checks

    def log_density(self, y: np.ndarray) -> np.ndarray:
        if not self.outputs:
            return normal_log_density(y, self.mean, self.std)
        error = (y - self.mean)[:, :, None]
        squared = (error.mT @ np.linalg.solve(self.cov, error))[:, 0, 0]
        return -0.5 * (squared + np.linalg.slogdet(2 * np.pi * self.cov)[1])

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.mean[:, None] + self.std[:, None] * special.ndtri(levels)

    def link(self, y: np.ndarray) -> Link:
        return NormalLink(self.outputs or ["y"], typical_error(self, y))

    def crps(self, y: np.ndarray) -> np.ndarray:
        z = (y - self.mean) / self.std
        return self.std * (z * special.erf(z / np.sqrt(2)) + 2 * stats.norm.pdf(z) - np.pi**-0.5)

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        if (given := self._settings["given"]) is None:
            return
        if not self.outputs and (
            _warn_if_swapped(self.mean, self.std if given == "std" else self.std**2, y)
            or warn_if_reversed(self.mean, y, "mean", "Is its sign right?")
        ):
            return
        if given == "std":
            _warn_if_variances(y - self.mean, self.std)


def _spread_arrays(
    name: str, spread: Any, shape: tuple[int, ...], nan_policy: str
) -> dict[str, np.ndarray]:
    is_matrix = name == "cov" and len(shape) == 2
    if name == "cov" and not is_matrix and np.shape(spread)[-2:] == (1, 1):
        spread = as_floats(spread, name).squeeze()
    values = per_row(spread, name, (*shape, shape[1]) if is_matrix else shape)
    require_finite(values, name, nan_policy)
    require_moderate(values, name, MAX_SIZE if name == "std" else MAX_SIZE**2)
    if is_matrix:
        multivariate.require_covariances(values)
        return {"std": np.sqrt(np.diagonal(values, axis1=1, axis2=2)), "cov": values}
    remedy = 'If it is a code for "missing", use NaN; if it is a logarithm, take np.exp.'
    require(~(values <= 0), name, "be positive", values, remedy)
    std = values if name == "std" else np.sqrt(values)
    remedy = "Errors over so small a spread cannot be squared. Give it a floor."
    require(
        ~(std * MAX_SIZE < 1), name, f"give a spread of {1 / MAX_SIZE:g} or more", values, remedy
    )
    return {"std": std}


def _warn_if_swapped(mean: np.ndarray, std: np.ndarray, y: np.ndarray) -> bool:
    """The outcomes lie far closer to std than to mean, and about mean away from it."""
    if (mean <= 0).any():
        return False
    as_given, swapped = np.median(abs(y - mean)), np.median(abs(y - std))
    is_sure = np.sign(abs(y - mean) - abs(y - std)).sum() > SURE * np.sqrt(len(y))
    fits = 1 / _SAME_ORDER < np.median(abs(y - std) / mean) < _SAME_ORDER
    is_swapped = is_sure and swapped < as_given * _MUCH_CLOSER and fits
    if is_swapped:
        warn(
            f"mean and std may be swapped: over {len(y)} rows the outcome is typically "
            f"{as_given:.3g} from mean, but only {swapped:.3g} from std.",
            argument="mean",
            rule="not be swapped",
        )
    return is_swapped


def _has_long_tail(scores: np.ndarray) -> bool:
    """Whether the scores are lopsided or have far outliers, unlike normal ones.

    A right std of such errors comes mostly from a few rows, and so is far above the typical error.
    """
    share_above = np.mean(scores > 0)
    is_lopsided = min(share_above, 1 - share_above) < _LEAST_ON_A_SIDE
    return bool(is_lopsided or np.quantile(abs(scores), _FAR_LEVEL) > WILDEST_SCORE)


def _warn_if_variances(error: np.ndarray, std: np.ndarray) -> None:
    if len(error) < _FEWEST_ROWS:
        return
    as_std, as_variance = (
        np.quantile(abs(error) / scale, _FIT_LEVELS) / special.ndtri((1 + _FIT_LEVELS) / 2)
        for scale in (std, np.sqrt(std))
    )
    fits_as_variance = (abs(as_variance - 1) < _FITS_WITHIN).all()
    if not 1 / 2 < as_std[0] < 2 and fits_as_variance and not _has_long_tail(error / np.sqrt(std)):
        warn(
            f"std may hold variances: over {len(error)} rows the errors are {as_std[0]:.2g} times "
            f"std, but {as_variance[0]:.2g} times its square root (the first value is "
            f"{std.flat[0]:.4g}).",
            "If so, pass var= instead of std=.",
            argument="std",
            rule="not be variances",
        )


@dataclass(frozen=True)
class NormalLink(Link, saved_as="Normal"):
    """mean + unit η and std exp(η), for each output. Correlations stay as they are."""

    unit: list[float]
    bend: list[list[float]] | None = None

    kind = Normal

    @property
    def n_outputs(self) -> int:
        return 2 * len(self.names)

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        if (prediction.outputs or ["y"]) != self.names:
            raise ValueError(
                f"prediction must have the outputs that were fitted, {self.names}, "
                f"but has {prediction.outputs or 'a single one'}."
            )

    def scores(self, prediction: Normal) -> np.ndarray:
        return np.column_stack([prediction.mean, np.log(prediction.std)])

    def _parts(self, prediction: Normal, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shift and the log stretch, which stops where the spread is next to nothing."""
        shift, log_stretch = np.hsplit(eta, 2)
        least = LEAST_STRETCH * np.minimum(self.unit / prediction.std.reshape(shift.shape), 1)
        return shift * self.unit, np.maximum(log_stretch, np.log(least))

    def likelihood(self, prediction: Normal, y: np.ndarray) -> Likelihood:
        error = prediction.observed(y) - prediction.expected()
        stated = prediction.std.reshape(error.shape)

        def slopes(eta: np.ndarray) -> Slopes:
            shift, log_stretch = self._parts(prediction, eta)
            std = stated * np.exp(log_stretch)
            z = ((error - shift) / std).clip(-WILDEST_SCORE, WILDEST_SCORE)
            reach, excess = np.minimum(self.unit / std, _MOST_REACH), z**2 - 1
            excess[(log_stretch > eta[:, len(self.names) :]) & (excess < 0)] = 0
            return Slopes(np.hstack([z * reach, excess]), np.hstack([reach**2, 0 * z + 2]))

        return slopes

    def loss(self, prediction: Normal, y: np.ndarray) -> Loss:
        error = prediction.observed(y) - prediction.expected()
        stated = prediction.std.reshape(error.shape)
        at_the_mean = prediction.loss(prediction.mean)

        def loss(eta: np.ndarray) -> np.ndarray:
            shift, log_stretch = self._parts(prediction, eta)
            z = (error - shift) / (stated * np.exp(log_stretch))
            return at_the_mean + (log_stretch + tamed_square(prediction.decorrelated(z)) / 2).sum(1)

        return loss

    def errors(self, prediction: Normal, eta: np.ndarray) -> np.ndarray:
        shift, log_stretch = self._parts(prediction, eta)
        location = prediction.decorrelated(shift / prediction.std.reshape(shift.shape))
        return np.stack([location, np.exp(log_stretch)], axis=2).reshape(eta.shape)

    def apply(self, prediction: Normal, eta: np.ndarray) -> Normal | Distribution:
        shift, log_stretch = self._parts(prediction, eta)
        shape, stretch = prediction.mean.shape, np.exp(log_stretch)
        arrays = {
            "mean": prediction.mean + shift.reshape(shape),
            "std": prediction.std * stretch.reshape(shape),
        }
        if self.bend is not None:
            parameters = {"loc": arrays["mean"], "scale": arrays["std"]}
            normal = Distribution._assemble(parameters, prediction.row_index, {"family": "norm"})
            return normal.warped(np.zeros(len(eta)), np.ones(len(eta)), self.bend)
        if "cov" in prediction._arrays:
            arrays["cov"] = prediction.cov * stretch[:, :, None] * stretch[:, None, :]
        return prediction.with_arrays(arrays)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: Weights, any_kind: bool
    ) -> Self:
        if not any_kind or prediction.outputs:
            return self
        shift, log_stretch = self._parts(prediction, eta)
        z = (y - prediction.mean - shift[:, 0]) / (prediction.std * np.exp(log_stretch[:, 0]))
        return replace(self, bend=fit_bend(z, z, weights)[0])

    def offset(self, prediction: Normal, bias: np.ndarray) -> Prediction:
        return self.apply(prediction, eta_for(bias, prediction.std / self.unit))
