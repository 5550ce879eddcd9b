"""What each heuristic of the kinds and of the rows earns: the change when it is taken out."""

import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk
from benchmarks import forecast_problems, network_problems, real_cases
from benchmarks.ablation import ablation_table
from benchmarks.arena_compare import best_overlap
from trustkit.predictions import base, bend, ensemble, location_scale, members, normal, quantiles
from trustkit.rows import basis, coding, embeddings

N_ROWS = 1500
LEVELS = np.array([0.02, 0.1, 0.5, 0.9, 0.98])
off = patch.object


def _by_seed(figures, n_seeds):
    """A `measure` for `ablation_table`, from `figures(rng)`. It adds the CPU seconds."""

    def one(seed):
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            return figures(np.random.default_rng(seed)) | {"seconds": time.process_time() - start}

    return lambda: pd.DataFrame(map(one, range(n_seeds)), dtype=float)


def _real(name):
    def draw(n, rng):
        x, y, prediction, _ = real_cases.load(name)
        rows = rng.choice(len(y), n, replace=False)
        return x.iloc[rows], y[rows], prediction[rows]

    return draw


def _losses(problems, rng, **settings):
    """For each problem: 100 times the loss on new rows, relative or as a difference in logs."""
    losses = {}
    for name, draw in problems.items():
        x, y, stated = draw(3 * N_ROWS, rng)
        seen, new = slice(N_ROWS), slice(N_ROWS, None)
        fix = tk.LocalRecalibrator(**settings)
        fix.fit(x[seen], y[seen], stated[seen], nan_policy="keep", rng=0)
        repaired, outcomes = fix.recalibrate(x[new], stated[new]), stated.encode(y)[new]
        before, after = (each.loss(outcomes).mean() for each in (stated[new], repaired))
        losses[name] = 100 * (after if stated.loss_name == "log loss" else after / before)
    return losses


def _members(noise, *, n_members=8, width=0.5, flat=0.0, doubt=0.3):
    """Members that are `width` times as wide as the truth, or twice that where x is high."""

    def draw(n, rng):
        x, mean, std = rng.random(n), rng.normal(0, 2, n), rng.lognormal(0, doubt, n)
        stated = std * (1 if width == 1 else width * (1 + (x > 0.5))) * (rng.random(n) >= flat)
        draws = noise.rvs(size=(n, n_members + 1), random_state=rng)
        samples = mean[:, None] + stated[:, None] * draws[:, 1:]
        return x, mean + std * draws[:, 0], tk.Ensemble(samples)

    return draw


def _as_quantiles(problem):
    def draw(n, rng):
        x, y, stated = problem(n, rng)
        return x, y, tk.Quantiles(np.quantile(stated.samples, LEVELS, axis=1).T, levels=LEVELS)

    return draw


def _stated_normal(noise):
    def draw(n, rng):
        mean = rng.normal(size=n)
        return rng.random(n), mean + noise.rvs(n, random_state=rng), tk.Normal(mean, std=1)

    return draw


def _stated_poisson(size):
    """Counts that scatter more than a Poisson's, the more the smaller `size` is."""

    def draw(n, rng):
        rate = rng.lognormal(1, 0.5, n)
        y = rng.poisson(rate * rng.gamma(size, 1 / size, n))
        return rng.random(n), y, tk.Distribution(stats.poisson(rate))

    return draw


ENSEMBLES = {
    "sound": _members(stats.norm, width=1),
    "narrow": _members(stats.norm, n_members=4),
    "heavy tails": _members(stats.t(2.5), n_members=40),
    "some flat": _members(stats.norm, flat=0.4),
    "all flat": _members(stats.norm, flat=1),
    "varied": _members(stats.norm, n_members=20, doubt=1),
    "rain": forecast_problems.rain,
    "showers": forecast_problems.showers,
}
QUANTILES = {
    "hotel": _real("hotel"),
    "income": _real("income"),
    "skewed": _as_quantiles(_members(stats.expon, n_members=200)),
    **{name: _as_quantiles(ENSEMBLES[name]) for name in ("narrow", "some flat", "all flat")},
    "showers": _as_quantiles(forecast_problems.showers),
}
SHAPES = {
    **{name: _real(name) for name in ("wages", "deliveries", "doctor")},
    "heavy tails": _stated_normal(stats.t(2.5)),
    "skewed": _stated_normal(stats.expon(-1)),
    "sound counts": _stated_poisson(1e9),
    "wild counts": _stated_poisson(0.2),
}
