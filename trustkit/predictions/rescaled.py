"""The repair of a user's own kind of number: a shift and a stretch of its normal scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from trustkit.predictions.distribution import DistributionLink
from trustkit.predictions.distributional import Distributional
from trustkit.predictions.link import Likelihood, Link, Loss
from trustkit.predictions.naming import stored_name, subclass_named
from trustkit.predictions.quadrature import level_quadrature, moments
from trustkit.support.computing import stream

_LEAST_TAIL = 1e-16  # the quantiles at 0 and 1 may be infinite


class Rescaled(Distributional):
    """Another prediction, under which the outcome's normal score has a new mean and spread.

    With z the score under the original, the new one is (z - shift) / stretch.
    """

    @classmethod
    def of(cls, original: Distributional) -> Self:
        """The same distributions, with the methods that a `DistributionLink` needs."""
        if isinstance(original, cls):
            return original
        unchanged = {
            "score_shift": np.zeros(len(original)),
            "score_stretch": np.ones(len(original)),
        }
        return cls(
            original._arrays | unchanged,
            original.row_index,
            base=stored_name(type(original)),
            base_settings=original._settings,
        )

    @cached_property
    def _original(self) -> Distributional:
        arrays = dict(self._arrays)
        del arrays["score_shift"], arrays["score_stretch"]
        kind = subclass_named(Distributional, self._settings["base"])
        return kind._assemble(arrays, None, self._settings["base_settings"])

    @property
    def _shift(self) -> np.ndarray:
        return self._arrays["score_shift"]

    @property
    def _stretch(self) -> np.ndarray:
        return self._arrays["score_stretch"]

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        levels, weights = level_quadrature()
        return moments(self.quantiles(levels), weights)

    @property
    def mean(self) -> np.ndarray:
        mean, _ = self._moments
        return mean

    @property
    def std(self) -> np.ndarray:
        _, variance = self._moments
        return np.sqrt(variance)

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (self._original.normal_scores(y, rng) - self._shift) / self._stretch

    def score_range(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Distribution.score_range`. Each score is taken to be a single point."""
        z = self.normal_scores(y, stream(0))
        return z, z

    def log_density(self, y: np.ndarray) -> np.ndarray:
        """By a change of variables: the original density times φ(z) / (stretch φ(original z))."""
        z = self.normal_scores(y, stream(0))
        original_z = self._shift + self._stretch * z
        return self._original.log_density(y) + (original_z**2 - z**2) / 2 - np.log(self._stretch)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        original_z = self._shift[:, None] + self._stretch[:, None] * special.ndtri(levels)
        original_levels = special.ndtr(original_z).clip(_LEAST_TAIL, 1 - _LEAST_TAIL)
        columns = [self._original.quantiles(column[:, None]) for column in original_levels.T]
        return np.hstack(columns)

    def warped(self, shift: np.ndarray, stretch: np.ndarray, reshape: None = None) -> Self:
        """With its normal scores shifted and stretched once more."""
        combined = {
            "score_shift": self._shift + self._stretch * shift,
            "score_stretch": self._stretch * stretch,
        }
        return self.with_arrays(self._arrays | combined)

    def link(self, y: np.ndarray) -> Link:
        return RescaledLink(["y"])


@dataclass(frozen=True)
class RescaledLink(DistributionLink, saved_as="Rescaled"):
    """The link of a `Distribution`, from normal scores and quantiles alone. It learns no shape."""

    kind = Distributional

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

    def stretched(self, prediction: Any, eta: np.ndarray) -> Any:
        return Link.stretched(self, prediction, eta)

    def with_shape(self, *args: Any, **options: Any) -> Self:
        return self

    def effects(self, before: Any, after: Any) -> np.ndarray:
        return Link.effects(self, _rescaled(before), _rescaled(after))


def _rescaled(prediction: Distributional) -> Any:
    """Typed as anything, since it stands in for a `Distribution`."""
    return Rescaled.of(prediction)
