"""Tables in time, with a fault that may come or go."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

import trustkit as tk
from trustkit.measures.drift import drift_test
from trustkit.recalibration.backtest import error_series
from trustkit.rows.checked import check_rows
from trustkit.rows.periods import Periods

CHANGE = {"since": 0.6, "until": 0.4, "lately": 0.94}  # as a share of the time
# For each share of the time that has passed, how much of the fault there is.
COURSES = {
    "none": np.zeros_like,
    "throughout": np.ones_like,
    "since": lambda passed: passed >= CHANGE["since"],
    "until": lambda passed: passed < CHANGE["until"],
    "varies": lambda passed: abs(passed - 0.5) < 0.2,
    "lately": lambda passed: passed >= CHANGE["lately"],
}


class Sequence(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray
    prediction: object
    time: pd.Series


def sequence(seed, course="none", *, n_rows=4000, size=1.0, is_local=True, lasting=0.0, rate=None):
    """Hourly rows. The fault shifts the outcome by `size` standard deviations, or its logit.

    A local fault lies where `depot` is North, which is a third of the rows. `lasting` is the
    correlation of consecutive errors, and with a `rate` the outcome is an event.
    """
    rng = np.random.default_rng(seed)
    depot = rng.choice(["North", "South", "East"], n_rows)
    x = pd.DataFrame({"load": rng.normal(size=n_rows), "depot": depot})
    time = pd.Series(pd.date_range("2024-01-01", periods=n_rows, freq="h"), name="hour")
    shift = size * COURSES[course](np.arange(n_rows) / n_rows)
    if is_local:
        shift = shift * (depot == "North")
    shocks = rng.normal(size=n_rows)
    shocks[1:] *= np.sqrt(1 - lasting**2)
    noise = signal.lfilter([1], [1, -lasting], shocks)
    load = x["load"].to_numpy()
    if rate is None:
        return Sequence(x, load + shift + noise, tk.Normal(load, std=1), time)
    logit = special.logit(rate) + load / 2
    y = special.ndtr(noise) < special.expit(logit + shift)
    return Sequence(x, y, tk.Probabilities(special.expit(logit)), time)


def drift_pvalue(table):
    """The test for drift over all rows, without the fits that `audit` and `fit` make around it."""
    rows = check_rows(None, table.y, table.prediction, time=table.time)
    return drift_test(error_series(rows, Periods.of(rows.time, rows.design), seed=0))[0]
