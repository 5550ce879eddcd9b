"""Rows in order of time, whose model goes wrong in known ways after the rows that are fitted."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import trustkit as tk

KINDS = ("normal", "outputs", "binary", "classes", "ensemble", "quantiles", "interval", "counts")
DRIFTS = (
    "calibrated",
    "steady",
    "shift",
    "gradual",
    "spread",
    "appears",
    "reverses",
    "seasons",
    "wanders",
)


class Stream(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray
    prediction: object

    def rows(self, start, stop):
        return Stream(self.x[start:stop], self.y[start:stop], self.prediction[start:stop])


def stream(kind, drift, n_fitted, n_later, rng):
    """All but "calibrated" have a steady local fault too. Abrupt changes come 30% of the way in."""
    n = n_fitted + n_later
    x = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    x["depot"] = rng.choice(["North", "South", "East", "West"], n)
    elapsed = ((np.arange(n) - n_fitted) / n_later).clip(0)
    is_after = elapsed > 0.3
    fault = 0.8 * (x["b"].to_numpy() > 0.3)
    bias = {
        "calibrated": 0 * fault,
        "shift": fault + 1.5 * is_after,
        "gradual": fault - 2 * elapsed,
        "appears": fault + 1.5 * is_after * (x["depot"] == "North").to_numpy(),
        "reverses": np.where(is_after, -fault, fault),
        "seasons": fault + np.sin(6 * np.pi * np.arange(n) / n_later) * (0.7 + 0.5 * x["c"].values),
        "wanders": fault + _autoregression(n, 0.99, rng),
    }.get(drift, fault)
    spread = np.where(is_after & (drift == "spread"), 2.0, 1.0)
    return Stream(x, *_outcomes(kind, x["a"].to_numpy(), bias, spread, rng))


def _autoregression(n, correlation, rng):
    from scipy.signal import lfilter

    return 0.7 * lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=n))


def _outcomes(kind, mean, bias, spread, rng):
    """The outcomes, and a prediction that is calibrated where bias is 0 and spread is 1."""
    n = len(mean)
    y = mean + bias + spread * rng.normal(size=n)
    match kind:
        case "normal":
            return y, tk.Normal(mean, std=1)
        case "outputs":
            both = np.column_stack([y, rng.normal(size=n)])
            return both, tk.Normal(np.column_stack([mean, np.zeros(n)]), std=1)
        case "binary":
            chance = special.expit(mean / spread + bias)
            return rng.random(n) < chance, tk.Probabilities(special.expit(mean))
        case "classes":
            logits = np.column_stack([mean, -mean, np.zeros(n)])
            true = logits / spread[:, None] + np.outer(bias, [1, 0, 0])
            drawn = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
            return drawn, tk.Probabilities(special.softmax(logits, axis=1))
        case "ensemble":
            return y, tk.Ensemble(mean[:, None] + rng.normal(size=(n, 12)))
        case "quantiles":
            levels = [0.05, 0.25, 0.5, 0.75, 0.95]
            return y, tk.Quantiles(mean[:, None] + special.ndtri(levels), levels=levels)
        case "interval":
            return y, tk.Interval(mean - 1.645, mean + 1.645, level=0.9)
        case "counts":
            counts = stats.poisson(np.exp(3 + mean / 2))
            return counts.ppf(special.ndtr(y - mean).clip(max=1 - 1e-15)), tk.Distribution(counts)
    raise ValueError(f"There is no kind {kind!r}.")
