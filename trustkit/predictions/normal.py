"""Normal predictions of one or several outputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import as_floats, column_names, drop_single_column, per_row, row_labels
from trustkit.predictions import multivariate, normal_distances
from trustkit.predictions.aspects import Aspect, SideCheck
from trustkit.predictions.base import Metric, Prediction, require_few_columns
from trustkit.predictions.chunked import accepts_dask
from trustkit.predictions.distribution import Distribution
from trustkit.predictions.distributional import Distributional
from trustkit.predictions.gaussian import OUTLIER_SCORE, capped_square, normal_log_density
from trustkit.predictions.link import MAX_LOG_STRETCH, Likelihood, Link, Loss, Slopes
from trustkit.predictions.location_scale import LEAST_STRETCH, eta_for
from trustkit.predictions.mistakes import warn_if_reversed, warn_if_swapped, warn_if_variances
from trustkit.predictions.sinh_arcsinh import fit_shape
from trustkit.support.checks import (
    MAX_SIZE,
    require,
    require_finite,
    require_moderate,
    require_numbers,
)

_MOST_PAIRED = 10  # outputs; of more, only neighbours are paired, as all pairs would be too many
_STEEPEST = 1e12  # stds that one unit of η moves a row; its square must fit in float32


class Normal(Distributional):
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
        "squared_wasserstein": normal_distances.squared_wasserstein,
        "wasserstein_2": normal_distances.wasserstein_2,
        "wasserstein_1": normal_distances.wasserstein_1,
        "hellinger": normal_distances.hellinger,
    }

    @accepts_dask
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
        means = _read_mean(mean, name, spread, nan_policy)
        outputs = []
        if means.ndim == 2:
            numbered = [f"y{j + 1}" for j in range(means.shape[1])]
            outputs = [str(output) for output in column_names(mean) or numbered]

        # The labels of a spread that all rows share are those of outputs, and not of rows.
        ndim_per_row = means.ndim + 1 if name == "cov" else means.ndim
        is_shared = np.ndim(spread) < ndim_per_row
        index = row_labels({"mean": mean} if is_shared else {"mean": mean, name: spread})

        spread = multivariate.by_name(spread, outputs, name)
        arrays = {"mean": means, **_read_spread(name, spread, means.shape, nan_policy)}
        super().__init__(arrays, index, outputs=outputs, given=name)

    @property
    def mean(self) -> np.ndarray:
        return self._arrays["mean"]

    @property
    def std(self) -> np.ndarray:
        return self._arrays["std"]

    @property
    def cov(self) -> np.ndarray:
        """Shape (n, outputs, outputs)."""
        if self._has_cov:
            return self._arrays["cov"]
        variances = self.std.reshape(len(self), -1, 1) ** 2
        return variances * np.eye(variances.shape[1])

    @property
    def _has_cov(self) -> bool:
        return "cov" in self._arrays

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
        order = multivariate.output_order(source.outputs, self.outputs)
        return y if order is None else y[:, order]

    def ordered_as(self, other: Prediction) -> Self:
        order = multivariate.output_order(self.outputs, other.outputs)
        if order is None or self.outputs == other.outputs:
            return self
        arrays = {name: array[:, order] for name, array in self._arrays.items()}
        if self._has_cov:
            arrays["cov"] = arrays["cov"][:, :, order]
        return self.with_arrays(arrays, outputs=other.outputs)

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.decorrelated((y - self.mean) / self.std)

    def decorrelated(self, z: np.ndarray) -> np.ndarray:
        """Standardised errors, (row, output), made independent by the predicted correlations."""
        if not self._has_cov:
            return z
        return (self._whitener @ z[:, :, None])[:, :, 0]

    @cached_property
    def _whitener(self) -> np.ndarray:
        """R^-½. Of all ways to decorrelate, this keeps each score closest to its own output."""
        return multivariate.matrix_power(multivariate.correlations(self.cov), -0.5)

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        outputs = range(len(self.outputs))
        pairs = pairwise(outputs) if len(outputs) > _MOST_PAIRED else combinations(outputs, 2)
        return super().side_checks(y, residuals) + [self._same_sign(y, i, j) for i, j in pairs]

    def _same_sign(self, y: np.ndarray, i: int, j: int) -> SideCheck:
        """The check of a correlation: whether the errors of outputs i and j have the same sign.

        With correlation r, its chance is 1/2 + arcsin(r) / π (Sheppard, 1899). Unlike the product
        of the errors, it does not depend on their spreads, and no far outcome can decide it.
        """
        covariance = self.cov[:, i, j] if self._has_cov else 0
        correlation = covariance / (self.std[:, i] * self.std[:, j])
        chance = 0.5 + np.arcsin(correlation.clip(-1, 1)) / np.pi
        is_same = (y[:, i] > self.mean[:, i]) == (y[:, j] > self.mean[:, j])
        aspect = Aspect.correlation(i, self.outputs[i], self.outputs[j])
        return SideCheck(aspect, is_same - chance, chance)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        if not self.outputs:
            return normal_log_density(y, self.mean, self.std)
        error = (y - self.mean)[:, :, None]
        mahalanobis = (error.mT @ np.linalg.solve(self.cov, error))[:, 0, 0]
        return -0.5 * (mahalanobis + np.linalg.slogdet(2 * np.pi * self.cov).logabsdet)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.mean[:, None] + self.std[:, None] * special.ndtri(levels)

    def crps(self, y: np.ndarray) -> np.ndarray:
        """σ (z (2 Φ(z) - 1) + 2 φ(z) - 1 / √π), where z is the standardised error."""
        self._require_one_output("crps")
        z = (y - self.mean) / self.std
        return self.std * (z * special.erf(z / np.sqrt(2)) + 2 * stats.norm.pdf(z) - np.pi**-0.5)

    def link(self, y: np.ndarray) -> Link:
        return NormalLink(self.outputs or ["y"], self.typical_errors(y))

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        """Only of the first mistake that fits, since one can look like the next."""
        given = self._settings["given"]
        if given is None:
            return
        if not self.outputs:
            spread_as_given = self.std if given == "std" else self.std**2
            if warn_if_swapped(self.mean, spread_as_given, y):
                return
            if warn_if_reversed(self.mean, y, "mean", "Is its sign right?"):
                return
        if given == "std":
            warn_if_variances(y - self.mean, self.std)


def _read_mean(mean: Any, spread_name: str, spread: Any, nan_policy: str) -> np.ndarray:
    """Shape (n,) or (n, outputs). A single number is repeated to the shape of the spread."""
    require_few_columns(mean, "mean", "outputs")
    means = drop_single_column(as_floats(mean, "mean"))
    if means.ndim == 0 and spread_name != "cov":
        require_few_columns(spread, spread_name, "outputs")
        means = np.full(drop_single_column(as_floats(spread, spread_name)).shape, means)
    if means.ndim not in (1, 2):
        raise ValueError(f"mean must have shape (n,) or (n, outputs), but has {means.shape}.")
    require_numbers(means, "mean", nan_policy)
    return means


def _read_spread(
    name: str, spread: Any, shape: tuple[int, ...], nan_policy: str
) -> dict[str, np.ndarray]:
    """The array "std", with the mean's `shape`; and "cov", if a matrix was given."""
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
    rule = f"give a spread of {1 / MAX_SIZE:g} or more"
    remedy = "Errors over so small a spread cannot be squared. Give it a floor."
    require(~(std * MAX_SIZE < 1), name, rule, values, remedy)
    return {"std": std}


@dataclass(frozen=True)
class NormalLink(Link, saved_as="Normal"):
    """mean + unit η and std exp(η), for each output. Correlations stay as they are."""

    unit: list[float]
    bend: list[list[float]] | None = None  # the knots and heights of a `SinhArcsinh`

    kind = Normal
    can_add_to_mean = True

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

    def _changes(self, prediction: Normal, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shift and the log stretch, each (row, name). No spread shrinks to next to nothing."""
        shift, log_stretch = np.hsplit(eta, 2)
        least = LEAST_STRETCH * np.minimum(self.unit / prediction.residual_unit(), 1)
        return shift * self.unit, np.maximum(log_stretch, np.log(least))

    def _shift_in_spreads(self, prediction: Normal) -> np.ndarray:
        return self.unit / prediction.residual_unit()

    def likelihood(self, prediction: Normal, y: np.ndarray) -> Likelihood:
        """That of independent normal outputs.

        With z the corrected score and s = unit / corrected std, a shift has gradient z s and
        information s². A log stretch has gradient z² - 1 and information 2.
        """
        error = prediction.observed(y) - prediction.expected()

        def slopes(eta: np.ndarray) -> Slopes:
            shift, log_stretch = self._changes(prediction, eta)
            std = prediction.residual_unit() * np.exp(log_stretch)
            z = ((error - shift) / std).clip(-OUTLIER_SCORE, OUTLIER_SCORE)
            steepness = np.minimum(self.unit / std, _STEEPEST)
            excess = z**2 - 1
            is_at_least_spread = log_stretch > eta[:, len(self.names) :]
            excess[is_at_least_spread & (excess < 0)] = 0
            gradient = np.hstack([z * steepness, excess])
            return Slopes(gradient, np.hstack([steepness**2, np.full(z.shape, 2.0)]))

        return slopes

    def loss(self, prediction: Normal, y: np.ndarray) -> Loss:
        error = prediction.observed(y) - prediction.expected()
        loss_at_mean = prediction.loss(prediction.mean)

        def loss(eta: np.ndarray) -> np.ndarray:
            shift, log_stretch = self._changes(prediction, eta)
            z = (error - shift) / (prediction.residual_unit() * np.exp(log_stretch))
            by_output = log_stretch + capped_square(prediction.decorrelated(z)) / 2
            return loss_at_mean + by_output.sum(axis=1)

        return loss

    def errors(self, prediction: Normal, eta: np.ndarray) -> np.ndarray:
        shift, log_stretch = self._changes(prediction, eta)
        location = prediction.decorrelated(shift / prediction.residual_unit())
        return np.stack([location, np.exp(log_stretch)], axis=2).reshape(eta.shape)

    def apply(self, prediction: Normal, eta: np.ndarray) -> Normal | Distribution:
        shift, log_stretch = self._changes(prediction, eta)
        stretch = np.exp(log_stretch)
        mean = prediction.mean + shift.reshape(prediction.mean.shape)
        std = prediction.std * stretch.reshape(prediction.mean.shape)
        if self.bend is not None:
            parameters = {"loc": mean, "scale": std}
            normal = Distribution._assemble(parameters, prediction.row_index, {"family": "norm"})
            return normal.warped(np.zeros(len(eta)), np.ones(len(eta)), self.bend)
        arrays = {"mean": mean, "std": std}
        if prediction._has_cov:
            arrays["cov"] = prediction.cov * stretch[:, :, None] * stretch[:, None, :]
        return prediction.with_arrays(arrays)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, any_kind: bool
    ) -> Self:
        if not any_kind or prediction.outputs:
            return self
        shift, log_stretch = self._changes(prediction, eta)
        z = (y - prediction.mean - shift[:, 0]) / (prediction.std * np.exp(log_stretch[:, 0]))
        return replace(self, bend=fit_shape(z, z, weights).parameters)

    def without_shape(self) -> Self:
        return replace(self, bend=None)

    def offset(self, prediction: Normal, bias: np.ndarray) -> Prediction:
        return self.apply(prediction, eta_for(bias, prediction.std / self.unit))

    def add_to_mean(self, prediction: Normal, bias: np.ndarray) -> Prediction:
        return self.apply(prediction, np.hstack([bias / self.unit, np.zeros(bias.shape)]))

    def fit_stretch(self, prediction: Normal, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """In closed form: each output's stretch is the root mean square of its scores."""
        z = (prediction.observed(y) - prediction.expected()) / prediction.residual_unit()
        mean_square = np.average(z**2, axis=0, weights=weights)
        log_stretch = np.log(mean_square.clip(min=np.exp(-2 * MAX_LOG_STRETCH))) / 2
        return np.concatenate([np.zeros(len(self.names)), log_stretch])
