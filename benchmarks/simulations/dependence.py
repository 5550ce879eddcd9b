"""Tables whose rows share their noise, and tables that only look as if they did.

Each function takes a random generator, and returns x, y and a prediction.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import trustkit as tk


def standard_normal(n_rows):
    return tk.Normal(np.zeros(n_rows), std=1)


def autoregressive(rng, correlation, n_rows):
    """A stationary series of variance 1, with this correlation between consecutive rows."""
    shocks = rng.normal(size=2000 + n_rows)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)[2000:]


def _weather(rng, n_rows):
    temperature, wind = (autoregressive(rng, correlation, n_rows) for correlation in (0.99, 0.97))
    return pd.DataFrame({"hour": np.arange(n_rows) % 24, "temp": temperature, "wind": wind})


# Calibrated models on dependent rows.


def lasting_errors(rng, n_rows=4000):
    return _weather(rng, n_rows), autoregressive(rng, 0.95, n_rows), standard_normal(n_rows)


def faint_lasting_errors(rng, n_rows=4000):
    y = 0.3 * autoregressive(rng, 0.98, n_rows) + np.sqrt(0.91) * rng.normal(size=n_rows)
    return _weather(rng, n_rows), y, standard_normal(n_rows)


def shuffled_dates(rng, n_rows=4000):
    x, y, prediction = lasting_errors(rng, n_rows)
    x["when"] = pd.date_range("2020", periods=n_rows, freq="h")
    order = rng.permutation(n_rows)
    return x.iloc[order].reset_index(drop=True), y[order], prediction


def visits(rng, n_people=300, *, is_shuffled=False, has_id=False):
    """Seven visits a person, who share 72% of the variance."""
    person = np.repeat(np.arange(n_people), 7)
    n_rows = len(person)
    columns = {
        "age": rng.integers(20, 70, n_people)[person] + np.tile(np.arange(7), n_people),
        "height": rng.normal(170, 9, n_people).round()[person],
        "school": rng.integers(8, 20, n_people)[person],
        "weeks": rng.integers(35, 52, n_rows),
    }
    x = pd.DataFrame(columns | {"id": person} if has_id else columns)
    y = np.sqrt(0.72) * rng.normal(size=n_people)[person] + np.sqrt(0.28) * rng.normal(size=n_rows)
    order = rng.permutation(n_rows) if is_shuffled else np.arange(n_rows)
    return x.iloc[order].reset_index(drop=True), y[order], standard_normal(n_rows)


def copies(rng, n_sets=300, set_size=5, jitter=0.1, n_single=0):
    """Sets of rows with one outcome and nearly the same features, among single rows."""
    sizes = np.r_[np.full(n_sets, set_size), np.ones(n_single, int)]
    source = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.normal(size=(len(sizes), 4))[source] + jitter * rng.normal(size=(len(source), 4))
    return x, rng.normal(size=len(sizes))[source], standard_normal(len(source))


DEPENDENT = {
    "lasting errors": lasting_errors,
    "faint lasting errors": faint_lasting_errors,
    "shuffled, with dates": shuffled_dates,
    "visits": visits,
    "visits, shuffled": lambda rng: visits(rng, is_shuffled=True),
    "visits, shuffled, with id": lambda rng: visits(rng, is_shuffled=True, has_id=True),
    "exact copies": lambda rng: copies(rng, jitter=0),
    "near copies": copies,
    "sets of 40": lambda rng: copies(rng, n_sets=50, set_size=40),
    "5% copied": lambda rng: copies(rng, n_sets=75, set_size=2, jitter=0.02, n_single=1400),
}


# Independent rows. All but the first two have a fault, which makes some rows err alike.


def _with_fault(rng, x, bias):
    return x, bias + rng.normal(size=len(x)), standard_normal(len(x))


def calibrated(rng):
    return _with_fault(rng, rng.normal(size=(2000, 4)).round(1), 0)


def rare_events(rng):
    chance = np.full(2000, 0.01)
    return rng.normal(size=(2000, 4)).round(1), rng.random(2000) < chance, tk.Probabilities(chance)


def sorted_by_column(rng):
    x = rng.uniform(-1, 1, (3000, 3))
    x = x[np.argsort(x[:, 0])]
    return _with_fault(rng, x, 2 * (abs(x[:, 0] - 0.3) < 0.1))


def sorted_by_prediction(rng):
    mean = np.sort(rng.normal(size=3000))
    return rng.normal(size=(3000, 3)), rng.normal(1.5 * mean), tk.Normal(mean, std=1)


def sorted_by_outcome(rng):
    x, y, prediction = calibrated(rng)
    return x, np.sort(y), prediction


def grid(rng):
    side = np.linspace(-1, 1, 50)
    x = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    return _with_fault(rng, x, ((x - 0.2) ** 2).sum(axis=1) < 0.15)


def lasting_features(rng):
    x = _weather(rng, 4000)
    return _with_fault(rng, x, (x["temp"] > 0.5).to_numpy())


def whole_numbers(rng):
    age, school = rng.integers(20, 70, 3000), rng.integers(8, 16, 3000)
    return _with_fault(rng, np.c_[age, school], 2 * np.sin(age / 5) + (school > 12))


def crossed_categories(rng):
    codes = rng.integers(0, 8, (3000, 3))
    effects = rng.normal(size=(8, 3))[codes, np.arange(3)]
    return _with_fault(rng, pd.DataFrame(codes).astype(str), effects.sum(axis=1))


def fine_pattern(rng):
    x = rng.uniform(-1, 1, (3000, 2))
    return _with_fault(rng, x, 3 * np.sin(9 * x).prod(axis=1))


INDEPENDENT = {
    make.__name__.replace("_", " "): make
    for make in (
        calibrated,
        rare_events,
        sorted_by_column,
        sorted_by_prediction,
        sorted_by_outcome,
        grid,
        lasting_features,
        whole_numbers,
        crossed_categories,
        fine_pattern,
    )
}
