"""What `benchmarks.speed` times. Each workload prepares n rows and returns the call to time."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import Voronoi
from scipy.special import expit

import trustkit as tk
from benchmarks.recalibration.peers import mcgrad_fit
from benchmarks.simulations import recalibration
from benchmarks.speed.tables import FILES
from trustkit.regions.rescoring import Rescorer

Call = Callable[[], Any]


class Table(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    prediction: Any
    reference: Any


def classes(n: int, n_columns: int = 2) -> Table:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, n_columns))
    truth = expit(x[:, 0] + 1.5 * np.exp(-2 * ((x[:, :2] - 1) ** 2).sum(axis=1)))
    return Table(
        x, rng.random(n) < truth, tk.Probabilities(expit(x[:, 0])), tk.Probabilities(truth)
    )


def numbers(n: int) -> Table:
    """A bump of extra noise that only the reference knows of, and distances that are ragged."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (n, 2))
    noise = 1 + 2 * np.exp(-((x - 1) ** 2).sum(axis=1))
    drift = 0.03 * (x**2).sum(axis=1) * rng.normal(1, 0.1, n)
    return Table(
        x, rng.normal(0, noise), tk.Normal(np.zeros(n), std=1), tk.Normal(drift, std=noise)
    )


def dense(n: int) -> Call:
    """One float32 kernel matrix, and one product with 999 resamples that are drawn beforehand."""
    table = classes(n)
    x = table.x.astype(np.float32)
    residuals = table.prediction.simulate_residuals(999, np.random.default_rng(0))[:, 0]

    def statistics() -> np.ndarray:
        half = (x**2).sum(axis=1) / 2
        kernel = np.exp(x @ x.T - half - half[:, None])
        np.fill_diagonal(kernel, 0)
        return np.einsum("ib,ib->b", residuals, kernel @ residuals)

    return statistics


def rescore(n: int) -> Call:
    rescorer = Rescorer(tk.trust_regions(*numbers(n)))
    quantiles = iter(np.linspace(0.3, 0.7, 50))
    return lambda: rescorer.at(quantile=next(quantiles))


def merge(n: int) -> Call:
    table = numbers(n)
    return partial(tk.merge_regions, tk.tessellate(table.x), tk.distance(*table[2:]))


def merge_and_score(n: int, clusters: bool | None = None) -> Call:
    """The two public calls, which share no work between thresholds as the slider does."""
    table = numbers(n)
    cells = tk.tessellate(table.x)
    distance = tk.distance(table.prediction, table.reference)
    return lambda: tk.score_regions(
        tk.merge_regions(cells, distance), table.y, table.prediction, clusters=clusters
    )


def score(n: int) -> Call:
    table = numbers(n)
    return partial(tk.score_regions, tk.kdtree_regions(table.x), table.y, table.prediction)


def intervals(n: int) -> Call:
    table = numbers(n)
    return partial(tk.interval_regions, table.x[:, 0], tk.distance(*table[2:]))


def locate(n: int) -> Call:
    table = numbers(n)
    return partial(tk.locate, tk.trust_regions(*table), table.x)


def on_audit(use: Callable[[Any, Table], Any], n: int) -> Call:
    return partial(use, tk.audit(*classes(min(n, 10_000))[:3], rng=0), classes(n))


def on_regions(use: Callable[[Any], Any], n: int) -> Call:
    return partial(use, tk.trust_regions(*numbers(n)))


def on_fitted(use: Callable[[Any, Table], Any], n: int) -> Call:
    return partial(use, tk.LocalRecalibrator().fit(*classes(5000)[:3]), classes(n))


def write_report(result: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tk.report(result, Path(folder, "report.html"))


def read_file(name: str, n: int, *, by_pandas: bool) -> Call:
    """Reading one of the `FILES`. pandas is told its separator, and leaves its dates as text."""
    draw, options = FILES[name]
    folder = tempfile.TemporaryDirectory()  # lives as long as the call that refers to it
    draw(n, np.random.default_rng(0)).to_csv(Path(folder.name, "table.csv"), index=False, **options)
    read = partial(pd.read_csv, **options) if by_pandas else tk.read_table
    return lambda: read(Path(folder.name, "table.csv"))


def measure(function: Callable, n: int) -> Call:
    return partial(function, *(classes if function is tk.ece else numbers)(n)[1:3])


def bump(n: int) -> tuple[Any, ...]:
    return tuple(recalibration.classification("bump", n, np.random.default_rng(0), 2)[:3])


def mcgrad(n: int) -> Call:
    x, y, prediction = bump(n)
    return partial(mcgrad_fit, x, y, prediction.p)


_MEASURES = (tk.uce, tk.ence, tk.qce, tk.ece, tk.anees, tk.coverage, tk.mse, tk.nll)

PUBLIC: dict[str, Callable[[int], Call]] = {
    **{function.__name__: partial(measure, function) for function in _MEASURES},
    "calibration_curve": partial(measure, tk.calibration_curve),
    "distance": lambda n: partial(tk.distance, *numbers(n)[2:]),
    "tessellate": lambda n: partial(tk.tessellate, numbers(n).x),
    "merge_regions": merge,
    "score_regions": score,
    "trust_regions": lambda n: partial(tk.trust_regions, *numbers(n)),
    "interval_regions": intervals,
    "kdtree_regions": lambda n: partial(tk.kdtree_regions, numbers(n).x),
    "balltree_regions": lambda n: partial(tk.balltree_regions, numbers(n).x),
    "group_regions": lambda n: partial(tk.group_regions, np.arange(n) % 100),
    "locate": locate,
    "elce_test": lambda n: partial(tk.elce_test, *classes(n)[:3]),
    "compare_elce": lambda n: partial(tk.compare_elce, *classes(n)),
    "audit": lambda n: partial(tk.audit, *classes(n, 10)[:3]),
    "remeasure": partial(on_audit, lambda audit, table: tk.remeasure(audit, *table[:3])),
    "LocalRecalibrator.fit": lambda n: partial(tk.LocalRecalibrator().fit, *bump(n)),
    "LocalRecalibrator.recalibrate": partial(
        on_fitted, lambda f, t: f.recalibrate(t.x, t.prediction)
    ),
    "LocalRecalibrator.bias": partial(on_fitted, lambda f, t: f.bias(t.x, t.prediction)),
    "LocalRecalibrator.group_bias": partial(
        on_fitted, lambda f, t: f.group_bias(t.x, t.prediction, t.x[:, 0] > 0)
    ),
    "GlobalRecalibrator.fit": lambda n: partial(
        tk.GlobalRecalibrator(method="platt").fit, *bump(n)
    ),
    "describe": partial(on_regions, tk.describe),
    "report": partial(on_regions, write_report),
    "read_table": partial(read_file, "floats", by_pandas=False),
}

WORKLOADS: dict[str, Callable[[int], Call]] = {
    **PUBLIC,
    "dense": dense,
    "Voronoi": lambda n: partial(Voronoi, numbers(n).x),
    "MCGrad": mcgrad,
    "one bandwidth": lambda n: partial(tk.elce_test, *classes(n)[:3], bandwidth=1.0),
    "rescore": rescore,
    "merge and score": merge_and_score,
    "merge and score, independent": partial(merge_and_score, clusters=False),
    **{f"read_table, {name}": partial(read_file, name, by_pandas=False) for name in FILES},
    **{f"read_csv, {name}": partial(read_file, name, by_pandas=True) for name in FILES},
}
