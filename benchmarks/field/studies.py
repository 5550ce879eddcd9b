"""Later rows and other people: the default settings on tables that are not shuffled."""

import numpy as np
import pandas as pd

import trustkit as tk
from benchmarks import real_cases
from benchmarks.recalibration.studies import clipped_losses
from benchmarks.simulations import dependence
from benchmarks.simulations.scoring import has_alarm
from trustkit.measures.inference import mean_in_sets
from trustkit.rows.checked import check_rows
from trustkit.rows.design import SamplingDesign

N_TEST_BLOCKS = 20  # of consecutive test rows, which give the real gain its standard error


def _reordered(case, order):
    return case.x.iloc[order].reset_index(drop=True), case.y[order], case.prediction[order]


def _repair_trial(calibration, test):
    """The promised gain, the real one on the test rows, and the coverage of 90% intervals."""
    fix = tk.LocalRecalibrator().fit(*calibration, nan_policy="keep")
    x, y, original = test[:3]
    saved = clipped_losses(y, original) - clipped_losses(y, fix.recalibrate(x, original))
    blocks = SamplingDesign(len(y), clusters=np.arange(len(y)) * N_TEST_BLOCKS // len(y))
    real = mean_in_sets(saved, np.ones((len(y), 1), bool), blocks)
    figures = {
        "dependence": fix.to_dataset()["dependence"].item(),
        "promised": fix.gain_.estimate,
        "lower": fix.gain_.lower,
        "upper": fix.gain_.upper,
        "real": real.value.item(),
        "its error": real.standard_error.item(),
    }
    if not original.has_classes:
        figures["coverage"] = tk.coverage(y, fix.interval(x, original, level=0.9))
    return figures


def repairs():
    """The repair on later rows or other groups, and with each panel's calibration rows shuffled."""
    table = {}
    for name in real_cases.names(real_cases.FIELD):
        calibration = real_cases.load(name, "calibrate", folder=real_cases.FIELD)
        test = real_cases.load(name, "test", folder=real_cases.FIELD)
        table[name] = _repair_trial(calibration[:3], test)
        if real_cases.is_panel(name):
            order = np.random.default_rng(0).permutation(len(calibration.y))
            table[f"{name}, shuffled"] = _repair_trial(_reordered(calibration, order), test)
    return pd.DataFrame.from_dict(table, orient="index").round(3)


def sorted_cases():
    """The gain on shuffled cases: taken as independent, by default, and sorted by a column.

    The column is the one that the error depends on most.
    """
    table = {}
    for name in real_cases.names():
        calibration = real_cases.load(name, "calibrate")
        x, y, original = test = real_cases.load(name, "test")[:3]
        independent = tk.audit(*calibration[:3], clusters=False, nan_policy="keep", n_resamples=19)
        repaired = tk.LocalRecalibrator.from_audit(independent).recalibrate(x, original)
        column = independent["importance"].to_series().idxmax()
        order = calibration.x[column].sort_values(kind="stable").index.to_numpy()
        by_default = _repair_trial(calibration[:3], test)
        when_sorted = _repair_trial(_reordered(calibration, order), test)
        table[name] = {
            "independent": np.mean(clipped_losses(y, original) - clipped_losses(y, repaired)),
            "default": by_default["real"],
            "found": by_default["dependence"],
            "sorted": when_sorted["real"],
            "found when sorted": when_sorted["dependence"],
        }
    return pd.DataFrame.from_dict(table, orient="index").round(4)


def known_rows():
    """The percentage of each shuffled case's test rows that `locate` does not call unknown."""
    table = {}
    for name in real_cases.names():
        result = tk.audit(
            *real_cases.load(name, "calibrate")[:3], nan_policy="keep", n_resamples=19
        )
        x, _, prediction = real_cases.load(name, "test")[:3]
        located = tk.locate(result, x, prediction=prediction, nan_policy="keep")
        table[name] = 100 * float((located["verdict"] != "unknown").mean())
    return pd.Series(table).round(1)


def detection(n_runs=50):
    """The percentage of runs in which dependence is assumed."""
    table = {}
    for truth, makers in {"dependent": dependence.DEPENDENT, "no": dependence.INDEPENDENT}.items():
        for name, make in makers.items():
            tables = (make(np.random.default_rng(seed)) for seed in range(n_runs))
            found = [check_rows(*each, clusters=None).design.is_clustered for each in tables]
            table[truth, name] = 100 * np.mean(found)
    return pd.Series(table)


def false_alarms(n_runs=20):
    """Calibrated models on dependent rows: the percentage of audits that flag or find anything."""
    table = {}
    for name, make in dependence.DEPENDENT.items():
        tables = (make(np.random.default_rng(seed)) for seed in range(n_runs))
        table[name] = 100 * np.mean([has_alarm(tk.audit(*each, rng=0)) for each in tables])
    return pd.Series(table)


STUDIES = [repairs, sorted_cases, known_rows, detection, false_alarms]
