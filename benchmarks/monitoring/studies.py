"""`monitor`: false alarms, delays, the field's tables, and speed."""

import time as clock

import numpy as np
import pandas as pd
from scipy import special

import trustkit as tk
from benchmarks import real_cases
from benchmarks.simulations.streams import (
    DEPOTS,
    KINDS,
    Stream,
    lasting_noise,
    shift,
    stream,
    stretch,
)

NORTH = 'depot == "North"'
MONTHS = [10_000] * 12
UNEQUAL = np.random.default_rng(0).lognormal(3, 1.5, 200).astype(int) + 1
TIME_CASES = ["electricity", "nitrogen", "delays", "ridership", "returns"]


def _runs(n_runs, has_x=True, **options):
    """Each simulated stream with its result. The default is 200 periods of 50 rows."""
    for seed in range(n_runs):
        rows = stream(np.random.default_rng(seed), **options)
        yield rows, (rows if has_x else rows._replace(x=None))()


def _alarm_rate(n_runs, **options):
    return 100 * np.mean([result["is_alarm"][-1] for _, result in _runs(n_runs, **options)])


def kinds(n_runs=20):
    """The percentage of calibrated runs with an alarm, by the variance that a period shares."""
    return _rates_by_kind(KINDS, n_runs)


def lasting_events(n_runs=100):
    """The same for the kinds whose checks are events, with noise that lasts at 0.5."""
    return _rates_by_kind(["binary", "rare events", "quantiles"], n_runs, correlation=0.5)


def _rates_by_kind(names, n_runs, **noise):
    shares = {"30%": 0.3, "all": 1}
    rates = {
        kind: {
            name: _alarm_rate(n_runs, kind=kind, shared=share, **noise)
            for name, share in shares.items()
        }
        for kind in names
    }
    return pd.DataFrame.from_dict(rates, orient="index")


def _shared_by(groups_of, share, since=0):
    """A `fault` that is none: each group of a period shares some variance, from one period on."""

    def mixed(z, x, time):
        groups = pd.factorize(groups_of(x, time))[0]
        common = np.random.default_rng(int(1e9 * abs(z[0]))).standard_normal(len(z))[groups]
        return np.where(time >= since, np.sqrt(share) * common + np.sqrt(1 - share) * z, z)

    return mixed


def _depot_and_period(x, time):
    return time * len(DEPOTS) + pd.factorize(x["depot"])[0]


def noises(n_runs=40):
    """The percentage of runs of a Normal with an alarm that is false, by what else holds."""
    hourly = {"sizes": [1] * 10_000, "shared": 1}
    long = {"sizes": [50] * 2000, "has_x": False}
    cases = {
        "independent rows": {},
        "30% shared": {"shared": 0.3},
        "30% shared, lasting at 0.5": {"shared": 0.3, "correlation": 0.5},
        "all shared, lasting at 0.5": {"shared": 1, "correlation": 0.5},
        "all shared, lasting at 0.8": {"shared": 1, "correlation": 0.8},
        "all shared, lasting at 0.9": {"shared": 1, "correlation": 0.9},
        "50% shared within a depot": {"fault": _shared_by(_depot_and_period, 0.5)},
        "30% shared from period 100": {"fault": _shared_by(lambda x, time: time, 0.3, 100)},
        "30% shared, unequal periods": {"shared": 0.3, "sizes": UNEQUAL},
        "30% shared, 12 months, no x": {"shared": 0.3, "sizes": MONTHS, "has_x": False},
        "single rows, lasting at 0.99": {**hourly, "correlation": 0.99},
        "bias 0.2, 2,000 periods, no x": {**long, "shared": 0.3, "fault": shift(0.2)},
        "bias 0.25, 2,000 periods, no x": {**long, "shared": 0.3, "fault": shift(0.25)},
        "spread 1.25, 2,000 periods, no x": {**long, "shared": 0.3, "fault": stretch(1.25)},
    }
    return pd.Series({name: _alarm_rate(n_runs, **options) for name, options in cases.items()})


def _detection(n_runs, since, where="load >= 0", **options):
    delays, errors, overlaps, is_covered = [], [], [], []
    for rows, result in _runs(n_runs, **options):
        if not result["is_alarm"][-1]:
            delays.append(np.inf)
            continue
        delays.append(result["alarm_time"].item() - since + 1)
        errors.append(abs(result["change_time"].item() - since))
        found, planted = result["in_finding"].values[:, 0], rows.x.eval(where).to_numpy()
        overlaps.append((found & planted).sum() / (found | planted).sum())
        later = np.nanmean(result["finding_period_effect"].values[since:, 0])
        is_covered.append(result["finding_lower"][0] <= later <= result["finding_upper"][0])
    return {
        "caught %": 100 * np.mean(np.isfinite(delays)),
        "median delay": np.median(delays),
        "error of the start": np.median(errors),
        "right place %": 100 * np.mean(np.array(overlaps) > 0.7),
        "bounds hold %": 100 * np.mean(is_covered),
    }


def delays(n_runs=40):
    """Periods from a change to its alarm. A right place overlaps the planted one by 70%."""

    def shifted(size, since=100, where="load >= 0", **options):
        return {"since": since, "where": where, "fault": shift(size, since, where), **options}

    cases = {
        "shift 0.75, 30% shared": shifted(0.75, shared=0.3),
        "shift 0.75": shifted(0.75),
        "shift 0.75 in one depot of five": shifted(0.75, where=NORTH),
        "shift 0.75 in a column's top fifth": shifted(0.75, where="load > 0.8"),
        "shift 0.75 in a fifth, by two columns": shifted(0.75, where="load > 0.55 and age > 0.55"),
        "shift 0.75 from the start": shifted(0.75, since=0),
        "spread 2, 30% shared": {"since": 100, "fault": stretch(2, 100), "shared": 0.3},
        "binary, shift 0.75, 30% shared": shifted(0.75, kind="binary", shared=0.3),
        "shift 1 in month 7 of 12, no x": shifted(1, since=6, sizes=MONTHS, has_x=False),
        "shift 1 in all 12 months, no x": shifted(1, since=0, sizes=MONTHS, has_x=False),
    }
    table = {name: _detection(n_runs, **options) for name, options in cases.items()}
    return pd.DataFrame.from_dict(table, orient="index").round(1)


def _field_case(name):
    """Both parts of a table, with its times."""
    times = pd.read_parquet(real_cases.FIELD / f"{name}.parquet")["time"].to_numpy()
    return Stream(*real_cases.load(name, folder=real_cases.FIELD)[:3], times)


def _calibrated(rows, rng, correlation):
    """With outcomes drawn from the prediction, by scores that last from row to row."""
    z = lasting_noise(rng, len(rows.y), correlation)
    if rows.prediction.has_classes:
        return rows._replace(y=(special.ndtr(-z) < rows.prediction.p).astype(int))
    return rows._replace(y=rows.prediction.mean + rows.prediction.std * z)


def field(n_runs=3):
    """The field's tables: alarms as they are and with shuffled times; runs that ring falsely."""
    table = {}
    for name in TIME_CASES:
        rows, rng = _field_case(name), np.random.default_rng(0)
        result = rows(nan_policy="keep")
        shuffled = rows._replace(time=rng.permutation(rows.time))(nan_policy="keep")
        table[name] = {"alarms": result.sizes["finding"], "shuffled": shuffled.sizes["finding"]}
        for correlation in (0, 0.9):
            runs = (_calibrated(rows, rng, correlation)(nan_policy="keep") for _ in range(n_runs))
            table[name][f"calibrated, lasting at {correlation}"] = sum(
                bool(each["is_alarm"][-1]) for each in runs
            )
        table[name]["first"] = tk.describe(result).splitlines()[0]
        table[name]["first if shuffled"] = tk.describe(shuffled).splitlines()[0]
    return pd.DataFrame.from_dict(table, orient="index")


def _seconds(function, *arguments):
    start = clock.process_time()
    function(*arguments)
    return clock.process_time() - start


def speed(n_rows=10**6):
    """The time to monitor a million rows, half of them with a local fault, over an audit's."""
    rows = stream(np.random.default_rng(0), sizes=[1] * n_rows, fault=shift(1, n_rows // 2, NORTH))
    audit = _seconds(tk.audit, *rows[:3])
    ratios = {}
    for n_periods in (12, 200, 20_000, n_rows):
        ratios[f"{n_periods:,} periods"] = (
            _seconds(rows._replace(time=rows.time * n_periods // n_rows)) / audit
        )
    return pd.Series(ratios).round(2)


STUDIES = [kinds, lasting_events, noises, delays, field, speed]
