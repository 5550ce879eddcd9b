"""Level and power of `elce_test`, and the coverage of `compare_elce`'s interval."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.simulations import elce as problems
from benchmarks.simulations import elce_trials as trials


class Shares:
    """A table with a row for each kind of trial: the share of runs in which it came out true."""

    def __init__(self):
        self._rows = {}

    def add(self, name, trial, n_runs):
        """The name seeds the runs, so a new name gives new draws."""
        share = trials.share(trial, n_runs, name)
        standard_error = np.sqrt(share * (1 - share) / n_runs)
        self._rows[name] = {"share": share, "standard error": standard_error, "runs": n_runs}

    def table(self):
        return pd.DataFrame.from_dict(self._rows, orient="index").round(3)


def level():
    """The share of tests with p <= 0.05, on calibrated models."""
    shares = Shares()
    for name, problem in problems.CALIBRATED.items():
        trial = partial(trials.rejects, problem=problem, n=200)
        shares.add(f"level: {name}, 200 rows", trial, 2000)
    for null in ("simulate", "permutation"):
        trial = partial(
            trials.rejects, problem=problems.dense_cluster, n=200, bandwidth=1, null=null
        )
        shares.add(f"level: dense cluster, bandwidth 1, {null}", trial, 1000)
    return shares.table()


def power():
    """The share of tests with p <= 0.05, on faulty models."""
    shares = Shares()
    for faults, n_runs in ((problems.TUNED, 400), (problems.UNTUNED, 100)):
        for name, (problem, n) in faults.items():
            trial = partial(trials.rejects, problem=problem, n=n)
            shares.add(f"power: {name}, {n} rows", trial, n_runs)
    return shares.table()


def fast():
    """The share with p <= 0.05 at 5,000 rows, where the kernels are approximated."""
    shares = Shares()
    for d in (2, 10, 50):
        trial = partial(trials.rejects, n=5000, d=d, n_resamples=99)
        calibrated = partial(trial, problem=problems.binary(lambda x: x[0]))
        shares.add(f"level: {d} columns", calibrated, 1000 if d == 50 else 200)
        one_bandwidth = partial(calibrated, bandwidth=d**0.5 / 2)
        shares.add(f"level: {d} columns, one bandwidth", one_bandwidth, 200)
        for name, problem in problems.FAINT.items():
            shares.add(f"power: {d} columns, faint {name}", partial(trial, problem=problem), 25)
    return shares.table()


def survey():
    """The share with p <= 0.05, on calibrated models with weights and missing features."""
    shares = Shares()
    for name in ("rare events", "regression", "three classes"):
        trial = partial(trials.rejects_survey, problem=problems.CALIBRATED[name])
        shares.add(f"level: {name}, 200 rows, weights and gaps", trial, 1000)
    return shares.table()


def clusters():
    """The share with p <= 0.05, on about 1,000 rows in 50 clusters."""
    shares = Shares()
    for kind, fault in {"common": 0.4, "rare": 1.0, "regression": 0.4}.items():
        ignoring = partial(trials.rejects_ignoring_clusters, kind=kind)
        shares.add(f"level: {kind}, clusters ignored", ignoring, 50)
        for sizes in ("equal", "unequal"):
            trial = partial(trials.rejects_clustered, kind=kind, unequal=sizes == "unequal")
            shares.add(f"level: {kind}, {sizes} clusters", trial, 400)
            shares.add(f"power: {kind}, {sizes} clusters", partial(trial, fault=fault), 50)
        tight = partial(trials.rejects_clustered, kind=kind, shared=0.9)
        shares.add(f"level: {kind}, share 90%", tight, 400)
    return shares.table()


def comparison():
    """The share of runs in which the 95% interval of `compare_elce` holds the true difference."""
    shares = Shares()
    rivals = {"0.5 + 1.3 x1": lambda x: 0.5 + 1.3 * x[:, 0], "x2": lambda x: x[:, 1]}
    for name, second in rivals.items():
        trial = partial(trials.covers, n=500, second=second, truth=trials.true_difference(second))
        shares.add(f"coverage: logit x1 against {name}, 500 rows", trial, 1000)
    designs = {
        "clusters ignored": {"weighted": False, "heeded": False},
        "clusters": {"weighted": False},
        "clusters and weights": {"weighted": True},
    }
    for name, options in designs.items():
        shares.add(f"coverage: {name}", partial(trials.covers_clustered, **options), 400)
    return shares.table()


STUDIES = [level, power, fast, survey, clusters, comparison]
