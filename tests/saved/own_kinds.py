"""Kinds that a user might write. Saved files hold their class names, so those must not change."""

import numpy as np
from scipy import stats

from trustkit.predictions.base import Aspect, Prediction, simulate_events
from trustkit.predictions.numeric import Numeric


class Waiting(Numeric):
    """An exponential distribution for each row, as in the manual."""

    def __init__(self, mean):
        super().__init__({"mean": mean}, None)

    mean = std = property(lambda self: self._arrays["mean"])

    def normal_scores(self, y, rng):
        return stats.norm.isf(np.exp(-y / self.mean))

    def log_density(self, y):
        return -y / self.mean - np.log(self.mean)

    def quantiles(self, levels):
        return -self.mean[:, None] * np.log1p(-levels)


class Siren(Prediction):
    """The chance of one event, with nothing but what every kind must say. It has no link."""

    aspects = (Aspect("alarm", "event"),)

    def __init__(self, chance):
        super().__init__({"chance": chance}, None)

    def expected(self):
        return self._arrays["chance"][:, None]

    def residuals(self, y, rng):
        return self.observed(y) - self.expected()

    def simulate_residuals(self, n_resamples, rng):
        return simulate_events(self.expected(), n_resamples, rng)

    def coordinates(self):
        return {"chance": self._arrays["chance"]}

    def terms(self, y, residuals):
        return {"squared_error": residuals[:, 0] ** 2}
