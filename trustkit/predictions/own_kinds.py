"""Links for a user's own kind that brings none. A number can be repaired; others only audited."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from trustkit.predictions.base import Prediction, residual_variance
from trustkit.predictions.distribution import DistributionLink
from trustkit.predictions.link import WILDEST_SCORE, Likelihood, Link, Loss, Slopes
from trustkit.predictions.location_scale import variance_from
from trustkit.predictions.numeric import Numeric, level_quadrature, moments
from trustkit.support.computing import stream


class Rescaled(Numeric):
    """Another prediction, under which the outcome's normal score has a new mean and spread."""

    is_discrete = False

    @cached_property
    def _parts(self) -> tuple[Numeric, np.ndarray, np.ndarray]:
        arrays = dict(self._arrays)
        shift, stretch = arrays.pop("score_shift"), arrays.pop("score_stretch")
        kind = Prediction.stored.class_of(self._settings["base"])
        return kind._assemble(arrays, None, self._settings["base_settings"]), shift, stretch

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        levels, weights = level_quadrature()
        return moments(self.quantiles(levels), weights)

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0]

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self._moments[1])

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        base, shift, stretch = self._parts
        return (base.normal_scores(y, rng) - shift) / stretch

    def score_range(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self.normal_scores(y, stream(0))
        return z, z

    def log_density(self, y: np.ndarray) -> np.ndarray:
        base, shift, stretch = self._parts
        z = self.score_range(y)[0]
        return base.log_density(y) + ((shift + stretch * z) ** 2 - z**2) / 2 - np.log(stretch)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        base, shift, stretch = self._parts
        own = special.ndtr(shift[:, None] + stretch[:, None] * special.ndtri(levels))
        return np.hstack([base.quantiles(each[:, None]) for each in own.clip(1e-16, 1 - 1e-16).T])

    def warped(self, shift: np.ndarray, stretch: np.ndarray, bend: None = None) -> Self:
        _, mean, spread = self._parts
        changed = {"score_shift": mean + spread * shift, "score_stretch": spread * stretch}
        return self.with_arrays(self._arrays | changed)


@dataclass(frozen=True)
class RescaledLink(DistributionLink, saved_as="Rescaled"):
    """The link of a `Distribution`, from normal scores and quantiles alone. It learns no shape."""

    kind = Numeric  # type: ignore[assignment]

    @staticmethod
    def serves(prediction: Numeric) -> bool:
        """Whether it predicts one number, and its `quantiles` take a level for each row."""
        try:
            medians = prediction[[0, 0]].quantiles(np.full((2, 1), 0.5))
        except (ValueError, IndexError):
            return False
        return not prediction.outputs and medians.shape == (2, 1)

    def scores(self, prediction: Any) -> np.ndarray:
        return super().scores(_rescaled(prediction))

    def likelihood(self, prediction: Any, y: np.ndarray) -> Likelihood:
        return super().likelihood(_rescaled(prediction), y)

    def loss(self, prediction: Any, y: np.ndarray) -> Loss:
        return super().loss(_rescaled(prediction), y)

    def apply(self, prediction: Any, eta: np.ndarray) -> Any:
        return super().apply(_rescaled(prediction), eta)

    def stretching(self, prediction: Any, log_stretch: float) -> np.ndarray:
        return super().stretching(_rescaled(prediction), log_stretch)

    def with_shape(self, *args: Any, **options: Any) -> Self:
        return self

    def effects(self, before: Any, after: Any) -> np.ndarray:
        return Link.effects(self, _rescaled(before), _rescaled(after))


def _rescaled(base: Numeric) -> Any:
    """The same prediction, with all that the link asks of a `Distribution`."""
    if isinstance(base, Rescaled):
        return base
    arrays = {"score_shift": np.zeros(len(base)), "score_stretch": np.ones(len(base))}
    settings = {"base": base.stored_name, "base_settings": base._settings}
    return Rescaled(base._arrays | arrays, base.row_index, **settings)


@dataclass(frozen=True)
class ResidualLink(Link, saved_as="Residuals"):
    """Each aspect's mean residual is unit η. That says where a prediction errs, but no cure."""

    unit: list[float]

    kind = Prediction
    can_repair = False

    @classmethod
    def learn(cls, prediction: Prediction) -> Self:
        variance = residual_variance(prediction.aspects, prediction.chances()).mean(axis=0)
        names = [aspect.label for aspect in prediction.aspects]
        return cls(names, np.sqrt(np.where(variance > 0, variance, 1)).tolist())

    def scores(self, prediction: Prediction) -> np.ndarray:
        return prediction.chances()

    def likelihood(self, prediction: Prediction, y: np.ndarray) -> Likelihood:
        scaled = _capped_residuals(prediction, y) / self.unit
        return lambda eta: Slopes(scaled - eta, np.ones(eta.shape))

    def loss(self, prediction: Prediction, y: np.ndarray) -> Loss:
        residuals = _capped_residuals(prediction, y)
        return lambda eta: ((residuals - eta * self.unit) ** 2).sum(axis=1)

    def check(self, prediction: Prediction) -> None:
        if (names := [aspect.label for aspect in prediction.aspects]) != self.names:
            raise TypeError(
                f"prediction must have the aspects that were fitted, {self.names}, but has {names}."
            )

    def apply(self, prediction: Prediction, eta: np.ndarray) -> Prediction:
        return prediction

    def errors(self, prediction: Prediction, eta: np.ndarray) -> np.ndarray:
        errors, chances = eta * self.unit, prediction.chances()
        for j, aspect in enumerate(prediction.aspects):
            if aspect.family == "spread":  # it follows its location
                errors[:, j] = np.sqrt(variance_from(errors[:, j - 1], errors[:, j]))
            elif aspect.family != "location":
                errors[:, j] = errors[:, j].clip(-chances[:, j], 1 - chances[:, j])
        return errors

    def bias_and_spread(self, prediction: Any, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = self.errors(prediction, eta)
        is_spread = np.array([aspect.family == "spread" for aspect in prediction.aspects])
        bias = errors[:, ~is_spread]
        if isinstance(prediction, Numeric):
            bias *= prediction.std.reshape(bias.shape)
        return bias, errors[:, is_spread] if is_spread.any() else np.ones(bias.shape)


def _capped_residuals(prediction: Prediction, y: np.ndarray) -> np.ndarray:
    return prediction.residuals(y, stream(0)).clip(-(WILDEST_SCORE**2), WILDEST_SCORE**2)
