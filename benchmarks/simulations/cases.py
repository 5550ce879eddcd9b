"""Simulated models for the studies of regions and audits: calibrated, or with a planted fault."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import trustkit as tk


class Case(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray
    prediction: object
    reference: object = None
    faulty: np.ndarray | None = None


def inputs(n, rng, n_columns=2):
    names = [f"x{j + 1}" for j in range(n_columns)]
    return pd.DataFrame(rng.uniform(-1, 1, (n, n_columns)), columns=names)


def _normal(a, b, rng):
    mean, std = np.sin(3 * a), 0.5 + b**2
    return rng.normal(mean, std), tk.Normal(mean, std=std), tk.Normal(mean + a * b, std=0.7)


def _multivariate(a, b, rng):
    mean, root = np.column_stack([a, a * b]), np.zeros((len(a), 2, 2))
    root[:, 0, 0], root[:, 1, 0], root[:, 1, 1] = 1, b, 0.5
    y = mean + (root @ rng.normal(size=(len(a), 2, 1)))[:, :, 0]
    return y, tk.Normal(mean, cov=root @ root.mT), tk.Normal(mean, std=1)


def _binary(logit):
    def make(a, b, rng):
        p = special.expit(logit(a))
        y = rng.random(len(p)) < p
        return y, tk.Probabilities(p), tk.Probabilities(special.expit(logit(a) + b))

    return make


def _three_classes(a, b, rng):
    p = special.softmax(np.column_stack([2 * a, b, -a - 1]), axis=1)
    y = rng.multinomial(1, p).argmax(axis=1)
    return y, tk.Probabilities(p), tk.Probabilities(np.full(p.shape, 1 / 3))


def _ensemble(a, b, rng):
    draws = a[:, None] + rng.gamma(2, 1 + b[:, None] ** 2, (len(a), 17))
    return draws[:, 0], tk.Ensemble(draws[:, 1:9]), tk.Ensemble(draws[:, 9:] + b[:, None])


def _interval(a, b, rng):
    half = stats.norm.ppf(0.95) * (1 + b**2)
    intervals = (tk.Interval(a - width, a + width, level=0.9) for width in (half, 2))
    return rng.normal(a, 1 + b**2), *intervals


def _quantiles(a, b, rng):
    levels, truth = [0.05, 0.25, 0.5, 0.9], stats.gamma(2, a, 1 + b**2)
    values = truth.ppf(np.c_[levels]).T
    forecasts = (tk.Quantiles(values + shift, levels=levels) for shift in (0, b[:, None]))
    return truth.rvs(len(a), random_state=rng), *forecasts


def _distribution(family):
    def make(a, b, rng):
        frozen = family(np.exp(a))
        return (
            frozen.rvs(len(a), random_state=rng),
            tk.Distribution(frozen),
            tk.Normal(1 + b, std=1),
        )

    return make


KINDS = {
    "normal": _normal,
    "two outputs": _multivariate,
    "two classes": _binary(lambda a: 2 * a),
    "rare events": _binary(lambda a: a - 4),
    "confident classes": _binary(lambda a: 12 * a),
    "three classes": _three_classes,
    "ensemble of 8": _ensemble,
    "interval": _interval,
    "quantiles": _quantiles,
    "gamma": _distribution(stats.gamma),
    "counts": _distribution(stats.poisson),
}


def calibrated(kind, n, rng):
    x = inputs(n, rng)
    return Case(x, *KINDS[kind](x.x1.to_numpy(), x.x2.to_numpy(), rng))


def clustered(kind, rng, *, shift=0.0, is_unequal=False, n_clusters=50):
    """1,000 rows from stations with a random effect, and their labels. `shift` biases x1 > 0.

    Each row by itself is calibrated. Kinds: "normal", "spread" (the stations differ in noise) and
    "rare events".
    """
    sizes = rng.lognormal(0, 1, n_clusters) if is_unequal else np.ones(n_clusters)
    station = np.sort(rng.choice(n_clusters, 1000, p=sizes / sizes.sum()))
    x = inputs(n_clusters, rng).iloc[station].reset_index(drop=True) + rng.normal(
        0, 0.02, (1000, 2)
    )
    z = np.sqrt(0.3) * rng.normal(size=n_clusters)[station] + np.sqrt(0.7) * rng.normal(size=1000)
    if kind == "spread":
        z = rng.choice([-1, 1], 1000) * stats.halfnorm.ppf(special.ndtr(z))
    z += shift * (x.x1.to_numpy() > 0)
    if kind == "rare events":
        return Case(x, z > special.ndtri(0.97), tk.Probabilities(np.full(1000, 0.03))), station
    return Case(x, z, tk.Normal(np.zeros(1000), std=1)), station


def _disc(a, b, rng):
    radius = np.sqrt(0.07 * 4 / np.pi)
    centre = rng.uniform(radius - 1, 1 - radius, 2)
    return np.hypot(a - centre[0], b - centre[1]) < radius


def _band(a, b, rng):
    angle = rng.uniform(0.4, 1.2) * rng.choice([-1, 1])
    return abs(np.cos(angle) * a + np.sin(angle) * b - rng.uniform(-0.3, 0.3)) < 0.09


SHAPES = {
    "disc": _disc,
    "slanted band": _band,
    "ring": lambda a, b, rng: abs(np.hypot(a, b) - 0.6) < 0.06,
    "crescent": lambda a, b, rng: (np.hypot(a, b) < 0.6) & (np.hypot(a - 0.2, b - 0.2) > 0.55),
    "wave": lambda a, b, rng: abs(b - 0.5 * np.sin(3 * a + rng.uniform(0, 6))) < 0.12,
    "triangle": lambda a, b, rng: (b > 0.3 * a) & (b < 1 + 2 * a) & (b < 0.8 - 1.5 * a),
    "cross": lambda a, b, rng: abs(abs(a) - abs(b)) < 0.07,
}


def noisy_shape(shape, rng, n=3000, n_columns=2):
    """A regression whose noise is three times the predicted one inside the shape."""
    x = inputs(n, rng, n_columns)
    faulty = SHAPES[shape](x.x1.to_numpy(), x.x2.to_numpy(), rng)
    mean = np.sin(2 * x.x1.to_numpy()) + x.x2.to_numpy()
    y = rng.normal(mean, np.where(faulty, 0.9, 0.3))
    return Case(x, y, tk.Normal(mean, std=0.3), faulty=faulty)


def biased_shape(shape, rng, n=8000):
    """A classifier whose probability is too low by 0.25 inside the shape."""
    x = inputs(n, rng)
    faulty = SHAPES[shape](x.x1.to_numpy(), x.x2.to_numpy(), rng)
    p = 0.4 + 0.3 * x.x1.to_numpy()
    return Case(x, rng.random(n) < p + 0.25 * faulty, tk.Probabilities(p), faulty=faulty)


def two_discs(rng, n=4000):
    """Three times the predicted noise in two discs that lie apart."""
    x = inputs(n, rng)
    faulty = (np.hypot(abs(x.x1) - 0.5, x.x2 - 0.4 * np.sign(x.x1)) < 0.3).to_numpy()
    return Case(x, rng.normal(0, 1 + 2 * faulty), tk.Normal(np.zeros(n), std=1), faulty=faulty)


def subgroup(rng, n=8000):
    """8% of the rows, set apart by a number and a category, with a probability off by 0.25."""
    x = pd.DataFrame(
        {
            "age": rng.integers(18, 78, n),
            "income": rng.lognormal(10, 0.5, n),
            "sex": rng.choice(["Female", "Male"], n),
            "city": rng.choice(list("ABCDE"), n),
        }
    )
    youngest = rng.integers(18, 55)
    faulty = (x.age.between(youngest, youngest + 23) & (x.city == "C")).to_numpy()
    p = 0.1 + 0.6 * special.expit(2 * np.log(x.income.to_numpy()) - 20 + rng.normal(size=n))
    return Case(x, rng.random(n) < p + 0.25 * faulty, tk.Probabilities(p), faulty=faulty)
