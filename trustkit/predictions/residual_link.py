"""The link of a user's own kind that brings none: enough to audit it, but not to repair it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trustkit.predictions.aspects import Family, Role, columns_with, residual_variance, score_column
from trustkit.predictions.gaussian import OUTLIER_SCORE
from trustkit.predictions.link import Likelihood, Link, Loss, Slopes
from trustkit.predictions.location_scale import score_variance
from trustkit.predictions.scoring import ScoringRule
from trustkit.support.computing import stream


@dataclass(frozen=True)
class ResidualLink(Link, saved_as="Residuals"):
    """Each aspect's mean residual is `unit` times η, which is fitted by least squares."""

    unit: list[float]  # each residual's standard deviation under calibration

    can_repair = False

    @classmethod
    def learn(cls, prediction: Any) -> Self:
        variance = residual_variance(prediction.aspects, prediction.chances()).mean(axis=0)
        unit = np.sqrt(np.where(variance > 0, variance, 1))
        return cls([aspect.label for aspect in prediction.aspects], unit.tolist())

    @property
    def scoring_rule(self) -> ScoringRule:
        return ScoringRule.OWN

    def scores(self, prediction: Any) -> np.ndarray:
        return prediction.chances()

    def likelihood(self, prediction: Any, y: np.ndarray) -> Likelihood:
        scaled = _capped_residuals(prediction, y) / self.unit
        return lambda eta: Slopes(scaled - eta, np.ones(eta.shape))

    def loss(self, prediction: Any, y: np.ndarray) -> Loss:
        residuals = _capped_residuals(prediction, y)
        return lambda eta: ((residuals - eta * self.unit) ** 2).sum(axis=1)

    def check(self, prediction: Any) -> None:
        names = [aspect.label for aspect in prediction.aspects]
        if names != self.names:
            raise TypeError(
                f"prediction must have the aspects that were fitted, {self.names}, but has {names}."
            )

    def apply(self, prediction: Any, eta: np.ndarray) -> Any:
        return prediction

    def errors(self, prediction: Any, eta: np.ndarray) -> np.ndarray:
        aspects = prediction.aspects
        chances = prediction.chances()
        errors = eta * self.unit
        for j, aspect in enumerate(aspects):
            if aspect.family is Family.SPREAD:
                location = errors[:, score_column(aspects, aspect)]
                errors[:, j] = np.sqrt(score_variance(location, errors[:, j]))
            elif aspect.family.is_bernoulli:
                errors[:, j] = errors[:, j].clip(-chances[:, j], 1 - chances[:, j])
        return errors

    def bias_and_spread(self, prediction: Any, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = self.errors(prediction, eta)
        spreads = columns_with(prediction.aspects, Role.SPREAD)
        bias = np.delete(errors, spreads, axis=1) * prediction.residual_unit()
        return bias, errors[:, spreads] if spreads else np.ones(bias.shape)


def _capped_residuals(prediction: Any, y: np.ndarray) -> np.ndarray:
    """Cut off at the size that an outlier gives to the residual of a spread."""
    return prediction.residuals(y, stream(0)).clip(-(OUTLIER_SCORE**2), OUTLIER_SCORE**2)
