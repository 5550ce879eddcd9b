"""Choosing between models: false alarms, planted subgroups, and each case against its repair."""

import time
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk
from benchmarks import real_cases
from benchmarks.simulations import comparisons as problems
from benchmarks.simulations.scoring import best_overlap


def _paired_tests(result):
    """What an analyst might do: Student's test on all rows, and on each column's tenths."""
    differences, sets = result.sample_difference.values, [np.ones(result.sizes["sample"], bool)]
    for column in result.x.values.T:
        tenth = stats.rankdata(column, "min") * 10 // (len(column) + 1)
        sets += [tenth == k for k in np.unique(tenth)]
    sizes, means, spreads = np.transpose(
        [(rows.sum(), differences[rows].mean(), differences[rows].std(ddof=1)) for rows in sets]
    )
    pvalues = 2 * stats.t.sf(abs(means) * np.sqrt(sizes) / (spreads + 1e-300), sizes - 1)
    return pvalues[0] <= 0.025 or pvalues[1:].min() <= 0.025 / len(sets[1:])


def ties(n_runs=200, n_rows=3000):
    """Equally good models, 200 runs of 3,000 rows: how often a winner or a place is named."""
    table = {}
    for problem in problems.TIES:
        runs = []
        for seed in range(n_runs):
            result = problem(n_rows, np.random.default_rng(seed)).compare()
            winner, place = bool(result.best.item()), result.sizes["finding"] > 0
            runs.append([winner, place, winner or place, _paired_tests(result)])
        table[problem.__name__] = np.mean(runs, axis=0)
    return pd.DataFrame(table, ["winner", "place", "either", "paired t tests"]).T.round(3)


def subgroups(n_runs=5, n_rows=10_000):
    """A planted tenth of 10,000 rows: mean IoU of the best finding, and of `sample_best`."""
    table = {}
    for case in product(
        problems.SUBGROUPS, ("normal", "binary"), ("the same", "as good", "better")
    ):
        runs = []
        for seed in range(n_runs):
            problem, inside = problems.planted(n_rows, np.random.default_rng(seed), *case)
            start, result = time.process_time(), problem.compare()
            seconds, old = time.process_time() - start, result.sample_best.values == "old"
            by_row = (old & inside).sum() / (old | inside).sum()
            runs.append([best_overlap(result, inside), by_row, result.sizes["finding"], seconds])
        table[case] = np.mean(runs, axis=0)
    return pd.DataFrame(table, ["finding", "sample_best", "findings", "seconds"]).T.round(2)


def repairs():
    """Each real case against its repair, on rows that the repair had not seen."""
    table = {}
    for name in real_cases.names():
        (x, y, original, _), new = (real_cases.load(name, part) for part in ("calibrate", "test"))
        fix = tk.LocalRecalibrator().fit(x, y, original, nan_policy="keep", rng=0)
        models = {"model": new.prediction, "repair": fix.recalibrate(new.x, new.prediction)}
        result = tk.compare(new.x, new.y, models, nan_policy="keep", rng=0)
        figures = result[["loss", "trusted"]].reset_coords(drop=True).to_dataframe().unstack()
        table[name] = {" of ".join(key): round(value, 3) for key, value in figures.items()}
        table[name] |= {"best": result.best.item(), "places": result.sizes["finding"]}
    return pd.DataFrame(table).T


STUDIES = [ties, subgroups, repairs]
