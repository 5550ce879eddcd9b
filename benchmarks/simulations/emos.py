"""The textbook repair of a temperature ensemble, as a peer."""

import numpy as np
import pandas as pd
from scipy import optimize, stats

import trustkit as tk


class Emos:
    """A normal whose mean and variance are linear in the members', fitted by CRPS.

    Each station's mean error is taken off first. Gneiting, Raftery, Westveld and Goldman,
    "Calibrated Probabilistic Forecasting Using Ensemble Model Output Statistics and Minimum CRPS
    Estimation".
    """

    def fit(self, x, y, ensemble):
        self.bias = pd.Series(y - ensemble.mean).groupby(x.station.cat.codes).mean().to_numpy()
        self.pivot, summary = y.mean(), self._summary(x, ensemble)
        self.parameters = optimize.minimize(
            lambda parameters: self._normal(parameters, *summary).crps(y).mean(), [0, 1, 1, 1]
        ).x
        return self

    def predict(self, x, ensemble):
        return self._normal(self.parameters, *self._summary(x, ensemble))

    def members(self, x, ensemble, levels):
        normal = self.predict(x, ensemble)
        return tk.Ensemble(stats.norm.ppf(levels, normal.mean[:, None], normal.std[:, None]))

    def _summary(self, x, ensemble):
        return ensemble.mean + self.bias[x.station.cat.codes], ensemble.std

    def _normal(self, parameters, mean, std):
        a, b, c, d = parameters
        return tk.Normal(self.pivot + a + b * (mean - self.pivot), std=np.hypot(c, d * std))
