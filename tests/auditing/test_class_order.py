"""New rows may list their classes, or their outputs, in another order than the audited ones."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trustkit as tk

X, NEW_X = np.random.default_rng(0).random((2, 900))


def three_classes():
    rng = np.random.default_rng(1)
    original = pd.DataFrame(rng.dirichlet([4, 6, 10], 900), columns=[*"abc"])
    drawn = original.columns[rng.multinomial(1, original).argmax(axis=1)]
    y = np.where(rng.random(900) < 0.8 * X, "a", drawn)
    return y, tk.Probabilities(original), tk.Probabilities(original[[*"cab"]])


def another_positive_class():
    y, p = 1 * (np.random.default_rng(1).random(900) < X), np.full(900, 0.25)
    return y, tk.Probabilities(p), tk.Probabilities(1 - p, classes=[1, 0])


def two_outputs():
    mean = pd.DataFrame({"rain": np.zeros(900), "wind": 5.0})
    y = mean + np.random.default_rng(1).normal(size=(900, 2)) + np.outer(3 * X, [1, 0])
    return y, tk.Normal(mean, std=1), tk.Normal(mean[["wind", "rain"]], std=1)


@pytest.mark.parametrize("make", [three_classes, another_positive_class, two_outputs])
def test_rows_are_located_as_if_they_came_in_the_audited_order(make):
    y, original, reordered = make()
    result = tk.audit(X, y, original, n_resamples=99)
    for x in (X, NEW_X):
        xr.testing.assert_allclose(tk.locate(result, x, reordered), tk.locate(result, x, original))
    np.testing.assert_array_equal(tk.locate(result, X, reordered), result["sample_region"])
    assert (tk.locate(result, NEW_X, reordered)["sample_bias"][NEW_X > 0.8] > 0.2).mean() > 0.5
