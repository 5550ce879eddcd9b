"""Simulated models whose true probabilities or spreads are known, to judge recalibration by."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

import trustkit as tk


def _bump(x):
    return 1.5 * np.exp(-((x[:, 0] - 1) ** 2 + (x[:, 1] - 1) ** 2) / 0.5)


# What the truth adds to the logit. The model says x1, and x is standard normal.
FAULTS = {
    "missing input": lambda x: x[:, 1],
    "bump": _bump,
    "calibrated": lambda x: 0 * x[:, 0],
    "ripple": lambda x: 0.9 * np.sin(5 * x[:, 1]),
    "saddle": lambda x: 0.7 * x[:, 0] * x[:, 1],
    "ring": lambda x: 1.2 * (np.abs(np.hypot(x[:, 0], x[:, 1]) - 1.2) < 0.25),
    "box": lambda x: -1.5 * ((x[:, 0] > 0) & (np.abs(x[:, 1] - 0.5) < 0.5)),
}


class Sample(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    prediction: object
    truth: np.ndarray


def classification(fault, n, rng, n_columns=2):
    """`truth` is each row's true probability."""
    x = rng.normal(size=(n, n_columns))
    truth = special.expit(x[:, 0] + FAULTS[fault](x))
    return Sample(x, rng.random(n) < truth, tk.Probabilities(special.expit(x[:, 0])), truth)


def squared_distance(fix, fresh):
    """The mean squared distance of the recalibrated probability from the true one."""
    return np.mean((fix.recalibrate(fresh.x, fresh.prediction).p - fresh.truth) ** 2)


def network(n, rng, is_uneven=False, n_classes=100):
    """Logits that are 1.7 times too large; or, if uneven, from 1.2 to 2.2 times, by x1."""
    x, logits = rng.normal(size=(n, 10)), rng.normal(size=(n, n_classes))
    logits[np.arange(n), rng.integers(n_classes, size=n)] += rng.normal(7, 2, n)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    factor = 1.7 + is_uneven * 0.5 * np.tanh(2 * x[:, :1])
    original, truth = (special.softmax(f * logits, axis=1) for f in (factor, 1))
    return Sample(x, y, tk.Probabilities(original), truth)


# A standard normal prediction about `mean`, given as each kind.
REGRESSIONS = {
    "Normal": lambda mean, rng: tk.Normal(mean, std=1),
    "Ensemble": lambda mean, rng: tk.Ensemble(rng.normal(mean[:, None], size=(len(mean), 39))),
    "Interval": lambda mean, rng: tk.Interval(mean - 1.96, mean + 1.96, level=0.95),
    "Distribution": lambda mean, rng: tk.Distribution(stats.norm(mean)),
}


def noisy_disc(n, rng, kind="Normal", n_columns=2):
    """Three times the predicted noise in a disc of 7% of the rows, which `truth` marks."""
    x = rng.uniform(-1, 1, (n, n_columns))
    inside = np.hypot(x[:, 0] - 0.4, x[:, 1] - 0.3) < np.sqrt(0.07 * 4 / np.pi)
    mean = np.sin(2 * x[:, 0]) + x[:, 1]
    y = rng.normal(mean, np.where(inside, 3, 1))
    return Sample(x, y, REGRESSIONS[kind](mean, rng), inside)


def disc_coverage(prediction, fresh):
    """How often the 95% interval covers, inside the disc and outside."""
    if isinstance(prediction, tk.Interval):
        lower, upper = prediction.lower, prediction.upper
    else:  # of 39 members these are the smallest and the largest, which cover 38 / 40
        lower, upper = prediction.quantiles(np.array([0.025, 0.975])).T
    covered = (lower <= fresh.y) & (fresh.y <= upper)
    return covered[fresh.truth].mean(), covered[~fresh.truth].mean()
