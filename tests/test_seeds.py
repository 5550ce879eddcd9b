"""The same call gives the same answer, from draws that no simulated data shares."""

import inspect

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import trustkit as tk
from tools.api_reference import public_methods, public_names


def test_every_default_seed_is_fixed():
    named = {name: value for name, value in public_names().items() if callable(value)}
    methods = {k: v for value in named.values() for k, v in public_methods(value).items()}
    defaults = {
        name: parameter.default
        for name, value in (named | methods).items()
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name in ("rng", "random_state") and parameter.default is not parameter.empty
    }
    assert {"tk.audit", "tk.compare", "tk.elce_test", "tk.coverage"} <= defaults.keys()
    assert {name: seed for name, seed in defaults.items() if seed != 0} == {}


def test_two_audits_of_the_same_rows_are_identical():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(500, 4))
    rows = x, rng.normal(0.2 * x[:, 0]), tk.Normal(np.zeros(500), std=1)
    xr.testing.assert_identical(tk.audit(*rows), tk.audit(*rows))


@pytest.mark.parametrize("seed", [0, 1])
def test_ties_are_not_broken_by_the_numbers_that_simulated_the_outcomes(seed):
    """Were they, an event's PIT would be 0.5 + u / 2 with u > 0.5, and none would be central."""
    y = 1.0 * (np.random.default_rng(seed).random(20_000) > 0.5)
    exact = tk.Distribution(stats.binom(1, np.full(20_000, 0.5)))
    assert tk.coverage(y, exact, level=0.5, rng=seed) == pytest.approx(0.5, abs=0.015)
