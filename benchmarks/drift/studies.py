"""An audit that is given times: the test for drift, when a finding holds, and the backtest."""

from time import process_time

import numpy as np
import pandas as pd

import trustkit as tk
from benchmarks import real_cases
from benchmarks.simulations.drift import CHANGE, drift_pvalue, sequence

STEADY = {
    "independent rows": {},
    "200 rows": {"n_rows": 200},
    "correlation 0.5": {"lasting": 0.5},
    "correlation 0.9": {"lasting": 0.9},
    "correlation 0.98": {"lasting": 0.98},
    "events, 30%": {"rate": 0.3},
    "events, 2%": {"rate": 0.02},
}


def false_drift(n_runs=400):
    """Calibrated models on 4,000 rows: the percentage of runs with a false drift."""
    table = {}
    for name, options in STEADY.items():
        pvalues = np.array([drift_pvalue(sequence(seed, **options)) for seed in range(n_runs)])
        table[name] = 100 * np.mean(pvalues <= 0.05)
    return pd.Series(table)


def courses(n_runs=10):
    """Audits of a shift by one standard deviation in a third of 4,000 rows, in percent of runs.

    "rows off" is the median distance between the change that is named and the true one.
    """
    table = {}
    for course in ("throughout", "since", "until", "varies", "lately"):
        runs = [_audited_course(sequence(seed, course), course) for seed in range(n_runs)]
        runs = pd.DataFrame(runs)
        table[course] = {
            "drifts": 100 * runs["drifts"].mean(),
            "trusts North": 100 * runs["trusts"].mean(),
            **(100 * runs["said"].value_counts(normalize=True)),
            "rows off": runs["rows off"].dropna().median(),
        }
    return pd.DataFrame.from_dict(table, orient="index")


def _audited_course(table, course):
    result = tk.audit(table.x, table.y, table.prediction, time=table.time)
    is_trusted = result["verdict"].values[result["sample_region"].values] == "trusted"
    run = {
        "drifts": result["is_drifting"].item(),
        "trusts": is_trusted[table.x["depot"] == "North"].mean() > 0.5,
        "said": result["finding_course"].values[0] if result.sizes["finding"] else "no finding",
        "rows off": np.nan,
    }
    if course in CHANGE and run["said"] in ("since", "until"):
        named = table.time.searchsorted(result["finding_change"].values[0])
        run["rows off"] = abs(named - CHANGE[course] * len(table.y))
    return run


def backtests():
    """The field's calibration rows: the backtest's mean gain and coverage, and its cost in fits."""
    table = {}
    for name in real_cases.names(real_cases.FIELD):
        if real_cases.is_panel(name):
            continue
        rows = real_cases.load(name, "calibrate", folder=real_cases.FIELD)[:3]
        stored = pd.read_parquet(real_cases.FIELD / f"{name}.parquet")
        time = stored["time"][stored["part"] == "calibrate"].to_numpy()
        start = process_time()
        tk.LocalRecalibrator().fit(*rows, nan_policy="keep")
        middle = process_time()
        backtest = tk.LocalRecalibrator().fit(*rows, time=time, nan_policy="keep").backtest_
        table[name] = {
            "drifts": backtest["is_drifting"].item(),
            "gain": backtest["period_gain"].mean().item(),
            "worst gain": backtest["period_gain"].min().item(),
            "coverage": backtest["period_coverage"].mean().item(),
            "time": (process_time() - middle) / (middle - start),
        }
    return pd.DataFrame.from_dict(table, orient="index").round(3)


STUDIES = [false_drift, courses, backtests]
