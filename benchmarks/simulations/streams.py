"""Rows that arrive period by period, for every kind of prediction.

Each row has a latent normal score, from which its outcome is drawn through the predicted
distribution. With standard normal scores the model is calibrated, whatever the rows share.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special, stats

import trustkit as tk

DEPOTS = np.array(["North", "South", "East", "West", "Harbour"])


class Stream(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray
    prediction: object
    time: np.ndarray

    def __call__(self, **options):
        return tk.monitor(self.x, self.y, self.prediction, time=self.time, **options)

    def at(self, rows):
        x = None if self.x is None else self.x.iloc[rows].reset_index(drop=True)
        return Stream(x, self.y[rows], self.prediction[rows], self.time[rows])


def features(rng, n_rows):
    numbers = {name: rng.random(n_rows) for name in ("load", "age", "distance")}
    return pd.DataFrame({"depot": rng.choice(DEPOTS, n_rows), **numbers})


def lasting_noise(rng, n_periods, correlation):
    """A stationary autoregression of variance 1."""
    shocks = rng.standard_normal(n_periods)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)


def scores(rng, time, shared=0.0, correlation=0.0):
    """Standard normal, with the `shared` part of their variance common to a period's rows."""
    common = lasting_noise(rng, time.max() + 1, correlation)[time]
    return np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.standard_normal(len(time))


def _normal(rng, mean, z):
    return mean + z, tk.Normal(mean, std=1)


def _two_outputs(rng, mean, z):
    means = np.column_stack([mean, -mean])
    errors = np.column_stack([z, 0.6 * z + 0.8 * rng.standard_normal(len(z))])
    return means + errors, tk.Normal(means, cov=np.array([[1, 0.6], [0.6, 1]]))


def _events(base_rate):
    def make(rng, mean, z):
        chance = special.expit(special.logit(base_rate) + mean)
        return (special.ndtr(-z) < chance).astype(int), tk.Probabilities(chance)

    return make


def _classes(n_classes):
    def make(rng, mean, z):
        table = special.softmax(np.outer(mean + 2, np.linspace(0, 1, n_classes) ** 8), axis=1)
        y = (table.cumsum(axis=1)[:, :-1] < special.ndtr(z)[:, None]).sum(axis=1)
        return y, tk.Probabilities(table, classes=range(n_classes))

    return make


def _counts(rng, mean, z):
    law = stats.poisson(np.exp(mean))
    return law.ppf(special.ndtr(z.clip(-7, 7))), tk.Distribution(law)


def _ensemble(rng, mean, z):
    return mean + z, tk.Ensemble(mean[:, None] + rng.standard_normal((len(z), 10)))


def _rain(rng, mean, z):
    members = mean[:, None] + rng.standard_normal((len(z), 10))
    return (mean + z).clip(0), tk.Ensemble(members.clip(0))


def _quantiles(rng, mean, z):
    levels = [0.1, 0.5, 0.9]
    return mean + z, tk.Quantiles(mean[:, None] + special.ndtri(levels), levels=levels)


def _tied_quantiles(rng, mean, z):
    y, exact = _quantiles(rng, mean, z)
    return y.round(), tk.Quantiles(exact.values.round(), levels=exact.levels)


def _interval(rng, mean, z):
    half = special.ndtri(0.95)
    return mean + z, tk.Interval(mean - half, mean + half, level=0.9)


KINDS = {
    "normal": _normal,
    "two outputs": _two_outputs,
    "binary": _events(0.3),
    "rare events": _events(0.01),
    "3 classes": _classes(3),
    "20 classes": _classes(20),
    "counts": _counts,
    "ensemble": _ensemble,
    "rain ensemble": _rain,
    "quantiles": _quantiles,
    "tied quantiles": _tied_quantiles,
    "interval": _interval,
}


def stream(rng, kind="normal", sizes=(50,) * 200, fault=None, **noise):
    """Periods of these `sizes`. `fault(z, x, time)` gives the scores of a model that is wrong."""
    time = np.repeat(np.arange(len(sizes)), sizes)
    x = features(rng, len(time))
    z = scores(rng, time, **noise)
    if fault is not None:
        z = fault(z, x, time)
    y, prediction = KINDS[kind](rng, 2 * x["load"].to_numpy() - 1, z)
    return Stream(x, y, prediction, time)


def shift(size, since=0, where="load >= 0"):
    """A `fault` that adds to the scores, from one period on, in the rows that a query picks."""
    return lambda z, x, time: z + size * ((time >= since) & x.eval(where).to_numpy())


def stretch(factor, since=0):
    return lambda z, x, time: z * np.where(time >= since, factor, 1)
