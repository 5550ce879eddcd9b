"""The repair of a user's own `Numeric` kind, which needs only its normal scores and quantiles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from trustkit.predictions.base import Prediction
from trustkit.predictions.distribution import DistributionLink
from trustkit.predictions.link import Likelihood, Loss
from trustkit.predictions.numeric import Numeric, level_quadrature


class Rescaled(Numeric):
    """Another prediction, under which the outcome's normal score has a new mean and spread."""

    is_discrete = False

    @cached_property
    def _parts(self) -> tuple[Numeric, np.ndarray, np.ndarray]:
        arrays = dict(self._arrays)
        shift, stretch = arrays.pop("score_shift"), arrays.pop("score_stretch")
        kind: Any = Prediction.stored.class_of(self._settings["base"])
        return kind._assemble(arrays, None, self._settings["base_settings"]), shift, stretch

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        levels, weights = level_quadrature()
        values = self.quantiles(levels)
        mean = values @ weights
        return mean, np.sqrt((values - mean[:, None]) ** 2 @ weights)

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0]

    @property
    def std(self) -> np.ndarray:
        return self._moments[1]

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        base, shift, stretch = self._parts
        return (base.normal_scores(y, rng) - shift) / stretch

    def score_range(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self.normal_scores(y, np.random.default_rng(0))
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
class RescaledLink(DistributionLink):
    """The link of a `Distribution`, for any prediction of one number. It learns no shape."""

    kind = Numeric  # type: ignore[assignment]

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
        before, after = _rescaled(before), _rescaled(after)
        return np.column_stack([after.mean - before.mean, after.std / before.std])


def _rescaled(base: Numeric) -> Any:
    """The same prediction, with all that the link asks of a `Distribution`."""
    if isinstance(base, Rescaled):
        return base
    arrays = {"score_shift": np.zeros(len(base)), "score_stretch": np.ones(len(base))}
    settings = {"base": Prediction.stored.name_of(type(base)), "base_settings": base._settings}
    return Rescaled(base._arrays | arrays, base.row_index, **settings)
