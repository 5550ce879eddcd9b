"""One run of `elce_test` or `compare_elce` on a simulated table, and the share of many runs."""

import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

import trustkit as tk
from benchmarks.simulations import elce as problems

ALPHA = 0.05


def share(trial: Callable[[np.random.Generator], Any], n_runs: int, name: str) -> np.ndarray:
    """The mean of `trial` over runs. Each study is seeded by its name."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return np.mean([trial(rng) for _ in range(n_runs)], axis=0)


def rejects(
    rng: np.random.Generator, problem: problems.Problem, n: int, d: int = 2, **options: Any
) -> bool:
    result = tk.elce_test(*problem(rng, n, d), **{"n_resamples": 199, **options}, rng=rng)
    return bool(result.pvalue <= ALPHA)


def rejects_clustered(rng: np.random.Generator, kind: str, **design: Any) -> bool:
    *arguments, clusters = problems.clustered(rng, kind, **design)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The 50 clusters weigh")  # the study wants those too
        result = tk.elce_test(*arguments, clusters=clusters, n_resamples=199, rng=rng)
    return bool(result.pvalue <= ALPHA)


def rejects_survey(rng: np.random.Generator, problem: problems.Problem, n: int = 200) -> bool:
    """With log-normal weights that follow the first column, and a third of the second missing."""
    x, y, prediction = problem(rng, n, 2)
    weights = rng.lognormal(x[:, 0] / 2, 1)
    x[rng.random(n) < 1 / 3, 1] = np.nan
    options = {"weights": weights, "nan_policy": "keep", "n_resamples": 99}
    return bool(tk.elce_test(x, y, prediction, **options, rng=rng).pvalue <= ALPHA)


def covers_clustered(rng: np.random.Generator, *, weighted: bool, heeded: bool = True) -> bool:
    """Two models that are off by as much, in opposite directions: the true difference is 0."""
    x, y, _, clusters = problems.clustered(rng, "regression")
    models = (tk.Normal(x[:, 0] + shift, std=1) for shift in (0.4, -0.4))
    weights = rng.lognormal(size=len(y)) if weighted else None
    result = tk.compare_elce(x, y, *models, weights=weights, clusters=clusters if heeded else False)
    return bool(result.lower <= 0 <= result.upper)


def rejects_ignoring_clusters(rng: np.random.Generator, kind: str) -> bool:
    *arguments, _ = problems.clustered(rng, kind)
    return bool(tk.elce_test(*arguments, clusters=False, n_resamples=199, rng=rng).pvalue <= ALPHA)


def covers(rng: np.random.Generator, n: int, second: Callable, truth: float) -> bool:
    """Whether the interval holds `truth`, for the model logit x1 against `second`."""
    x = rng.normal(size=(n, 2))
    y = rng.random(n) < expit(x.sum(axis=1))
    models = (tk.Probabilities(expit(logit)) for logit in (x[:, 0], second(x)))
    result = tk.compare_elce(x, y, *models)
    return bool(result.lower <= truth <= result.upper)


def true_difference(second: Callable) -> float:
    """By Gauss-Hermite quadrature over both rows of a pair."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    x = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    mass = np.outer(weights, weights).ravel() / (2 * np.pi)
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(axis=2) / 2)
    a, b = (mass * (expit(x.sum(axis=1)) - expit(logit)) for logit in (x[:, 0], second(x)))
    return a @ kernel @ a - b @ kernel @ b
