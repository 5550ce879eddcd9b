"""Checks that belong to one kind of prediction."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk


def outliers(n_runs=400):
    """Calibrated ensembles of 500 rows: how often any outcome is an outlier, and a -999 is."""
    noises = {"normal": stats.norm(), "t, 3 degrees": stats.t(3), "lognormal": stats.lognorm(1)}
    table = {}
    for (name, noise), n_members in product(noises.items(), (2, 8, 50)):
        rng, runs = np.random.default_rng(0), []
        for _ in range(n_runs):
            y, *draws = noise.rvs((n_members + 1, 500), random_state=rng)
            original = tk.Ensemble(np.transpose(draws))
            runs.append([original.outliers(y).any(), original.outliers(np.r_[-999, y[1:]])[0]])
        table[name, n_members] = np.mean(runs, axis=0)
    return pd.DataFrame(table, ["false", "found"]).T


STUDIES = [outliers]
