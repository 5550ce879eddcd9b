"""Simulated tables with a known truth, for the studies and tests of `elce_test`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit, softmax

import trustkit as tk

Problem = Callable[[np.random.Generator, int, int], tuple[Any, Any, Any]]


def binary(truth: Callable, model: Callable | None = None) -> Problem:
    """Outcomes with the logit `truth(x)`, and a model that says `model(x)`, or else the truth."""

    def draw(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
        x = rng.normal(size=(n, d))
        y = rng.random(n) < expit(truth(x.T))
        return x, y, tk.Probabilities(expit((model or truth)(x.T)))

    return draw


def regression(shift: Callable = lambda x: 0, noise: Callable = lambda x: 1) -> Problem:
    """A normal prediction whose standardised error has mean `shift(x)` and spread `noise(x)`."""

    def draw(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
        x = rng.normal(size=(n, d))
        mean, std = np.sin(x[:, 0]), np.exp(0.3 * x[:, 1])
        y = mean + std * (shift(x.T) + noise(x.T) * rng.normal(size=n))
        return x, y, tk.Normal(mean, std=std)

    return draw


def three_classes(tilt: float = 0.0) -> Problem:
    def draw(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
        x = rng.normal(size=(n, d))
        logits = np.outer(x[:, 0], [1, 0, -1])
        truth = softmax(logits + tilt * np.outer(x[:, 1] ** 2 - 1, [0, 1, 0]), axis=1)
        return (
            x,
            rng.multinomial(1, truth).argmax(axis=1),
            tk.Probabilities(softmax(logits, axis=1)),
        )

    return draw


def dense_cluster(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
    """A tight tenth of the rows at p = 0.5, among rows at p = 0.02."""
    inside = np.arange(n) < n // 10
    x = rng.normal(size=(n, d)) * np.where(inside, 0.05, 1)[:, None] + 2 * inside[:, None]
    p = np.where(inside, 0.5, 0.02)
    return x, rng.random(n) < p, tk.Probabilities(p)


def small_ensemble(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
    x = rng.normal(size=(n, d))
    draws = 0.3 * x[:, :1] + rng.normal(size=(n, 9))
    return x, draws[:, 0], tk.Ensemble(draws[:, 1:])


def counts(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
    x = rng.normal(size=(n, d))
    rate = np.exp(x[:, 0] / 2)
    return x, rng.poisson(rate), tk.Distribution(stats.poisson(rate))


def hidden_overconfidence(rng: np.random.Generator, n: int, d: int) -> tuple[Any, Any, Any]:
    """The model doubles the logit of an input that is not among the audit features."""
    x, y, prediction = binary(lambda x: x[0], lambda x: 2 * x[0])(rng, n, d + 1)
    return x[:, 1:], y, prediction


def _fault(size: Callable) -> Problem:
    return binary(lambda x: x[0] + size(x), lambda x: x[0])


CALIBRATED: dict[str, Problem] = {
    "rare events": binary(lambda x: x[0] - 4.5),
    "confident model": binary(lambda x: 8 * x[0]),
    "dense cluster": dense_cluster,
    "three classes": three_classes(),
    "regression": regression(),
    "ensemble of 8": small_ensemble,
    "counts": counts,
}

# The default kernels were chosen on these three. Each comes with its number of rows.
TUNED: dict[str, tuple[Problem, int]] = {
    "missing feature": (_fault(lambda x: x[1]), 100),
    "fast wave": (_fault(lambda x: 0.9 * np.sin(5 * x[1])), 600),
    "overconfident": (binary(lambda x: x[0], lambda x: 1.8 * x[0]), 300),
}

UNTUNED: dict[str, tuple[Problem, int]] = {
    "checkerboard": (_fault(lambda x: 0.9 * np.sign(np.sin(2.5 * x[0]) * np.sin(2.5 * x[1]))), 600),
    "oblique stripe": (_fault(lambda x: 2.0 * (abs(x[0] + x[1] - 0.5) < 0.3)), 600),
    "ring": (_fault(lambda x: 1.5 * (abs(np.hypot(x[0], x[1]) - 1.2) < 0.2)), 600),
    "interaction": (_fault(lambda x: 0.7 * x[0] * x[1]), 600),
    "overconfident in no audited feature": (hidden_overconfidence, 300),
    "three classes, one curved": (three_classes(0.4), 600),
    "regression, noisy disc": (
        regression(noise=lambda x: 1 + (np.hypot(x[0] - 1, x[1]) < 0.5)),
        600,
    ),
    "regression, too sure everywhere": (regression(noise=lambda x: 1.2), 300),
}

# Faint enough to need thousands of rows. They involve only the first two columns.
FAINT: dict[str, Problem] = {
    "missing feature": _fault(lambda x: 0.2 * x[1]),
    "fast wave": _fault(lambda x: 0.4 * np.sin(5 * x[1])),
    "overconfident": binary(lambda x: x[0], lambda x: 1.2 * x[0]),
    "interaction": _fault(lambda x: 0.4 * x[0] * x[1]),
}


def clustered(
    rng: np.random.Generator,
    kind: str,
    *,
    unequal: bool = False,
    fault: float = 0.0,
    shared: float = 0.3,
) -> tuple[Any, Any, Any, np.ndarray]:
    """About 1,000 rows in 50 clusters, within which some latent variance is `shared`.

    The first feature belongs to the cluster and the second to the row. Without a `fault`, every
    row's prediction is right. `kind` is "common", "rare" or "regression".
    """
    sizes = 1 + rng.poisson(19 * rng.lognormal(-0.5, 1, 50)) if unequal else np.full(50, 20)
    cluster = np.repeat(np.arange(50), sizes)
    x = np.column_stack([rng.normal(size=50)[cluster], rng.normal(size=len(cluster))])
    cluster_effect = rng.normal(size=50)[cluster]
    latent = np.sqrt(shared) * cluster_effect + np.sqrt(1 - shared) * rng.normal(size=len(x))
    if kind == "regression":
        y = x[:, 0] + latent * (1 + fault * (x[:, 1] > 0.5))
        return x, y, tk.Normal(x[:, 0], std=1.0), cluster
    logit = x[:, 0] / 2 - (4 if kind == "rare" else 0)
    y = stats.norm.cdf(latent) < expit(logit + fault * x[:, 1])
    return x, y, tk.Probabilities(expit(logit)), cluster
