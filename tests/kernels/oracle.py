"""ELCE written straight from its definition, with whole matrices."""

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel


def embed(x):
    table = pd.DataFrame(x)
    numbers = table.select_dtypes("number")
    others = table.drop(columns=numbers.columns)
    parts = [(numbers - numbers.mean()) / numbers.std(ddof=0)]
    parts += [pd.get_dummies(others[name]) for name in others]
    return np.hstack(parts, dtype=float)


def kernel_matrix(points, bandwidth):
    return rbf_kernel(points, gamma=0.5 / bandwidth**2)


def pair_mean(kernel, residuals, counted=None):
    residuals = residuals.reshape(len(kernel), -1)
    counted = ~np.eye(len(kernel), dtype=bool) if counted is None else counted
    return (kernel * (residuals @ residuals.T))[counted].mean()


def mixed_table(rng, n):
    return pd.DataFrame(
        {
            "größe": rng.choice(["klein", "groß", "巨"], n),
            "age": rng.uniform(18, 80, n),
            "income": 1e6 + 1e4 * rng.normal(size=n),
        }
    )
