import numpy as np

import trustkit as tk


def run(*arguments, **options):
    return tk.audit(*arguments, **{"n_resamples": 99, "rng": 0, **options})


def standard(n):
    return tk.Normal(np.zeros(n), std=1)
