"""A table that is drawn one chunk at a time, for Dask."""

import numpy as np
import pandas as pd
from scipy.special import expit


def make_chunk(number: int, n_rows: int) -> pd.DataFrame:
    """The model misses a faint effect of x2, and is too low at one site."""
    rng = np.random.default_rng(number)
    x1, x2 = rng.normal(size=(2, n_rows))
    site = rng.integers(20, size=n_rows)
    truth = expit(x1 + 0.1 * x2 + 0.5 * (site == 7))
    columns = {"x1": x1, "x2": x2, "site": site, "p": expit(x1), "y": rng.random(n_rows) < truth}
    return pd.DataFrame(columns)
