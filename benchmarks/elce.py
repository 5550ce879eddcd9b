"""Level and power of `elce_test`, and the coverage of `compare_elce`'s interval.

python -m benchmarks.elce [level] [power] [fast] [survey] [clusters] [comparison]
"""

import argparse
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

import trustkit as tk
from benchmarks import elce_problems as problems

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
    result = tk.compare_elce(x, y, *models, weights=weights, clusters=clusters if heeded else None)
    return bool(result.lower <= 0 <= result.upper)


def rejects_ignoring_clusters(rng: np.random.Generator, kind: str) -> bool:
    *arguments, _ = problems.clustered(rng, kind)
    return bool(tk.elce_test(*arguments, n_resamples=199, rng=rng).pvalue <= ALPHA)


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


def show(name: str, trial: Callable, n_runs: int) -> None:
    rate = share(trial, n_runs, name)
    error = np.sqrt(rate * (1 - rate) / n_runs)
    print(f"| {name} | {rate:.3f} ± {error:.3f} | {n_runs} |", flush=True)


def level() -> None:
    for name, problem in problems.CALIBRATED.items():
        show(f"level: {name}, 200 rows", partial(rejects, problem=problem, n=200), 2000)
    for null in ("simulate", "permutation"):
        trial = partial(rejects, problem=problems.dense_cluster, n=200, bandwidth=1, null=null)
        show(f"level: dense cluster, bandwidth 1, {null}", trial, 1000)


def power() -> None:
    for faults, n_runs in ((problems.TUNED, 400), (problems.UNTUNED, 100)):
        for name, (problem, n) in faults.items():
            show(f"power: {name}, {n} rows", partial(rejects, problem=problem, n=n), n_runs)


def fast() -> None:
    """At 5,000 rows the bases come from a subsample, and the rows are summed in pieces."""
    for d in (2, 10, 50):
        trial = partial(rejects, n=5000, d=d, n_resamples=99)
        calibrated = partial(trial, problem=problems.binary(lambda x: x[0]))
        show(f"level: {d} columns", calibrated, 1000 if d == 50 else 200)
        show(f"level: {d} columns, one bandwidth", partial(calibrated, bandwidth=d**0.5 / 2), 200)
        for name, problem in problems.FAINT.items():
            show(f"power: {d} columns, faint {name}", partial(trial, problem=problem), 25)


def survey() -> None:
    for name in ("rare events", "regression", "three classes"):
        trial = partial(rejects_survey, problem=problems.CALIBRATED[name])
        show(f"level: {name}, 200 rows, weights and gaps", trial, 1000)


def clusters() -> None:
    for kind in ("common", "rare", "regression"):
        show(f"level: {kind}, clusters ignored", partial(rejects_ignoring_clusters, kind=kind), 50)
        for sizes in ("equal", "unequal"):
            trial = partial(rejects_clustered, kind=kind, unequal=sizes == "unequal")
            show(f"level: {kind}, {sizes} clusters", trial, 400)
            fault = {"common": 0.4, "rare": 1.0, "regression": 0.4}[kind]
            show(f"power: {kind}, {sizes} clusters", partial(trial, fault=fault), 50)
        show(f"level: {kind}, share 90%", partial(rejects_clustered, kind=kind, shared=0.9), 400)


def comparison() -> None:
    rivals = {"0.5 + 1.3 x1": lambda x: 0.5 + 1.3 * x[:, 0], "x2": lambda x: x[:, 1]}
    for name, second in rivals.items():
        trial = partial(covers, n=500, second=second, truth=true_difference(second))
        show(f"coverage: logit x1 against {name}, 500 rows", trial, 1000)
    for name, options in {
        "clusters ignored": {"weighted": False, "heeded": False},
        "clusters": {"weighted": False},
        "clusters and weights": {"weighted": True},
    }.items():
        show(f"coverage: {name}", partial(covers_clustered, **options), 400)


if __name__ == "__main__":
    studies = {
        study.__name__: study for study in (level, power, fast, survey, clusters, comparison)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(studies)}; all by default")
    print("| Study | Share ± standard error | Runs |\n|---|---|---|")
    for chosen in parser.parse_args().studies or studies:
        if chosen not in studies:
            parser.error(f"there is no study {chosen!r}")
        studies[chosen]()
