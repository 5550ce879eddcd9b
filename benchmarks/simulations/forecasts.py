"""Simulated ensemble forecasts of temperature and rain."""

import numpy as np
import pandas as pd

import trustkit as tk


class Network:
    """Weather stations with lasting biases, from about -4 to +6 K."""

    def __init__(self, n_stations, rng):
        self.rng, self.place = rng, rng.uniform(0, 1, (n_stations, 2))
        self.bias = rng.normal(0.7, 1.5, n_stations)
        self.climate = 285 - 10 * self.place[:, 1] + rng.normal(0, 2, n_stations)

    def days(self, n_days, n_members=8):
        """x, y, the ensemble and each row's day. A day's stations share weather and some error."""
        rng, (n_stations, _) = self.rng, self.place.shape
        day, station = np.divmod(np.arange(n_days * n_stations), n_stations)
        weather = self.climate[station] + rng.normal(0, 4, n_days)[day]
        doubt = rng.lognormal(0, 0.25, n_days)[day] * rng.lognormal(0, 0.25, len(day))
        members = rng.normal(weather[:, None], 0.7 * doubt[:, None], (len(day), n_members))
        error = rng.normal(0, 0.7, n_days)[day] + rng.normal(0, np.hypot(1.6, doubt))
        east, north = self.place[station].T
        x = pd.DataFrame({"station": pd.Categorical(station), "east": east, "north": north})
        return x, weather + self.bias[station] + error, tk.Ensemble(members), day


def rain(n, rng, *, factor=2.5, n_members=12):
    """It rains on 30% of days, `factor` times as much as forecast. x says nothing."""

    def draw(shape):
        return rng.gamma(1, 3, shape) * (rng.random(shape) < 0.3)

    return rng.random((n, 2)), factor * draw(n), tk.Ensemble(draw((n, n_members)))


def showers(n, rng, n_members=12):
    """Rain that the forecast has skill at, but drizzles too often, and underrates in the hills."""
    x, wetness = pd.DataFrame({"height": rng.random(n)}), rng.normal(-0.3, 1, (n, 1))
    members = (wetness + 0.4 + rng.normal(0, 0.5, (n, n_members))).clip(0) ** 1.5
    y = (wetness[:, 0] + rng.normal(0, 0.8, n)).clip(0) ** 1.5 * (1 + 2 * x.height.to_numpy())
    return x, y, tk.Ensemble(members)
