"""A repair that is updated, on later rows: beside a fixed one, a rolling one, and MAPIE."""

import time
from importlib.util import find_spec

import numpy as np
import pandas as pd

import trustkit as tk
from benchmarks import real_cases
from benchmarks.simulations.later_rows import DRIFTS, fitted_and_later
from benchmarks.updating.peers import AdaptiveMapie, RollingGlobal
from benchmarks.updating.walks import walk

N_STEPS = 20
ROLLING_STEPS = 3  # whose errors the rolling repair uses


def _figures(walked):
    is_finite = np.isfinite(walked.width)
    return {
        "gain": walked.saved.mean(),
        "coverage": walked.is_covered.mean(),
        "width": walked.width[is_finite].mean(),
        "infinite": 1 - is_finite.mean(),
    }


def _timed_fit(rows):
    start = time.process_time()
    fix = tk.LocalRecalibrator().fit(*rows[:3], nan_policy="keep")
    return fix, time.process_time() - start


def _trial(fitted, later, n_steps=N_STEPS):
    """The figures of each method. An update's cost is a share of the first fit's time."""
    fix, fit_seconds = _timed_fit(fitted)
    table = {"fixed": _figures(walk(fix, later, 1, is_updated=False))}
    updated = walk(fix, later, n_steps)
    table["updated"] = _figures(updated) | {"cost": updated.seconds / fit_seconds}
    if isinstance(fitted.prediction, tk.Normal | tk.Probabilities):
        n_rows = ROLLING_STEPS * len(later.y) // N_STEPS
        rolling = RollingGlobal(fitted.y, fitted.prediction, n_rows)
        table["rolling"] = _figures(walk(rolling, later, n_steps))
    return table


def _as_frame(trials):
    rows = {(name, method): row for name, trial in trials.items() for method, row in trial.items()}
    return pd.DataFrame.from_dict(rows, orient="index").round(4)


def field():
    """The test rows of the time cases in 20 steps: gain, and the 90% intervals or sets."""
    _timed_fit(fitted_and_later("normal", "steady", 500, 1, np.random.default_rng(0))[0])  # imports
    trials = {}
    for name in real_cases.names(real_cases.FIELD):
        if real_cases.is_panel(name):
            continue
        fitted = real_cases.load(name, "calibrate", folder=real_cases.FIELD)
        later = real_cases.load(name, "test", folder=real_cases.FIELD)
        trials[name] = _trial(fitted, later)
        if find_spec("mapie") and not fitted.prediction.has_classes:
            mapie = AdaptiveMapie(fitted.y, fitted.prediction)
            trials[name]["MAPIE"] = _figures(walk(mapie, later, N_STEPS))
    return _as_frame(trials)


def _simulated(kind, drift, n_later=4000):
    return fitted_and_later(kind, drift, 2000, n_later, np.random.default_rng(0))


def drifts():
    """A normal prediction under each kind of drift: 2,000 fitted rows, and 20 updates of 200."""
    return _as_frame({drift: _trial(*_simulated("normal", drift)) for drift in DRIFTS})


def kinds():
    """Other kinds, with a steady fault and with one that reverses."""
    cases = [
        (kind, drift)
        for kind in ("binary", "counts", "ensemble", "quantiles")
        for drift in ("steady", "reverses")
    ]
    return _as_frame({", ".join(case): _trial(*_simulated(*case)) for case in cases})


def batch_sizes():
    """Updates of few and of many rows, with a steady fault and with a shift."""
    n_later = {1: 1000, 20: 2000, 2000: 20_000}
    return _as_frame(
        {
            f"{drift}, {size} at a time": _trial(*_simulated("normal", drift, n), n // size)
            for drift in ("steady", "shift")
            for size, n in n_later.items()
        }
    )


STUDIES = [field, drifts, kinds, batch_sizes]
