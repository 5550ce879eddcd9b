"""Quantile, count and ensemble forecasts: the repair beside each field's own."""

import time

import numpy as np
import pandas as pd
from scipy import optimize, stats

import trustkit as tk
from benchmarks import real_cases
from benchmarks.simulations import forecasts as problems
from benchmarks.simulations.emos import Emos
from benchmarks.simulations.scoring import flagged


def _parts(name):
    return (real_cases.load(name, part)[:3] for part in ("calibrate", "test"))


def _repaired(calibration, new_x, new):
    fix = tk.LocalRecalibrator().fit(*calibration, nan_policy="keep", rng=0)
    return fix.recalibrate(new_x, new)


def quantiles():
    """`hotel`: pinball loss, the worst miss of a level in points, and rows that cross."""
    (x, y, original), (new_x, new_y, new) = _parts("hotel")
    levels, widened = original.levels, new.values.copy()
    for j in range(len(levels) // 2):
        ends, level = [j, -1 - j], 1 - 2 * levels[j]
        old = tk.Interval(*original.values[:, ends].T, level=level)
        misses = np.maximum(old.lower - y, y - old.upper)
        widened[:, ends] += np.quantile(misses, level * (1 + 1 / len(y))) * np.array([-1, 1])
    forecasts = {
        "model": new.values,
        "conformalised quantile regression": widened,
        "trustkit": _repaired((x, y, original), new_x, new).values,
    }

    def scores(values):
        errors = values - new_y[:, None]
        return {
            "pinball loss": (errors * ((errors > 0) - levels)).mean(),
            "worst miss": 100 * abs((errors >= 0).mean(axis=0) - levels).max(),
            "crossing": (np.diff(values) < 0).any(axis=1).mean(),
        }

    return pd.DataFrame({name: scores(values) for name, values in forecasts.items()}).T.round(3)


def tails():
    """`income`: the shares of outcomes below and above the 90% interval, and its score."""
    (x, y, original), (new_x, new_y, new) = _parts("income")
    forecasts = {"model": new, "trustkit": _repaired((x, y, original), new_x, new)}
    scores = {
        name: [(new_y < p.lower).mean(), (new_y > p.upper).mean(), tk.interval_score(new_y, p)]
        for name, p in forecasts.items()
    }
    return pd.DataFrame(scores, ["below", "above", "interval score"]).T.round(3)


def counts():
    """`doctor`: log loss, beside a negative binomial with one fitted dispersion."""
    (x, y, original), (new_x, new_y, new) = _parts("doctor")

    def dispersed(poisson, size):
        return tk.Distribution(stats.nbinom(size, size / (size + poisson.mean)))

    size = optimize.minimize_scalar(
        lambda s: tk.nll(y, dispersed(original, s)), bounds=(0.05, 50)
    ).x
    forecasts = {
        "model": new,
        "negative binomial": dispersed(new, size),
        "trustkit": _repaired((x, y, original), new_x, new),
    }
    return pd.DataFrame({"log loss": {k: tk.nll(new_y, p) for k, p in forecasts.items()}}).round(4)


def stations():
    """CRPS on new days after 52 days of 8 members at each station, and the fit's CPU seconds."""
    table = {}
    for seed, n_stations in enumerate([385, 385, 969]):
        network = problems.Network(n_stations, np.random.default_rng(seed))
        (x, y, original, day), (new_x, new_y, new, _) = network.days(52), network.days(104)
        start = time.process_time()
        fix = tk.LocalRecalibrator().fit(x, y, original, clusters=day, rng=0)
        seconds, emos = time.process_time() - start, Emos().fit(x, y, original)
        forecasts = {
            "raw": new,
            "EMOS, normal": emos.predict(new_x, new),
            "EMOS at j / 9": emos.members(new_x, new, np.arange(1, 9) / 9),
            "EMOS at (j - 1/2) / 8": emos.members(new_x, new, np.arange(0.5, 8) / 8),
            "trustkit": fix.recalibrate(new_x, new),
        }
        scores = {name: tk.crps(new_y, forecast) for name, forecast in forecasts.items()}
        table[f"{len(y):,} rows, seed {seed}"] = scores | {"seconds": seconds}
    return pd.DataFrame(table).T.round(3)


def rain():
    """Rain on 3,000 rows: CRPS, the share of zeros, the mean, and the audit's trusted share."""
    table = {}
    for problem in (problems.rain, problems.showers):
        rng = np.random.default_rng(0)
        (x, y, original), (new_x, new_y, new) = problem(3000, rng), problem(3000, rng)
        repaired = _repaired((x, y, original), new_x, new)
        table[problem.__name__, "outcomes"] = {"zeros": (new_y == 0).mean(), "mean": new_y.mean()}
        for name, forecast in {"raw": new, "trustkit": repaired}.items():
            table[problem.__name__, name] = {
                "zeros": (forecast.samples == 0).mean(),
                "mean": forecast.samples.mean(),
                "least": forecast.samples.min(),
                "CRPS": tk.crps(new_y, forecast),
                "trusted": flagged(tk.audit(new_x, new_y, forecast, rng=0), "trusted").mean(),
            }
    return pd.DataFrame(table).T.round(3)


STUDIES = [quantiles, tails, counts, stations, rain]
