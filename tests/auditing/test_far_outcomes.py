"""A few far or impossible outcomes speak of their own rows, and give no other row a fault."""

import numpy as np
import pytest
from scipy import special, stats

import trustkit as tk
from benchmarks.cases import flagged
from tests.auditing.common import run


@pytest.mark.parametrize("seed", range(4))
def test_skew_that_is_the_same_everywhere_gets_no_place(seed, recwarn):
    rng = np.random.default_rng(seed)
    x, shape = rng.normal(size=(1500, 2)), stats.lognorm(2.5)
    scale = np.exp(x[:, 0] / 2)
    y = scale * rng.lognormal(0, 2.5, 1500)
    result = run(x, y, tk.Normal(scale * shape.mean(), std=scale * shape.std()))
    assert result.sizes["finding"] == 0
    assert not recwarn.list


def rounded_risks():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(4000, 3))
    p = special.expit(3 * x[:, 0])
    return x, rng.random(4000) < p, p.round(2)


@pytest.mark.parametrize("floor", [0, 1e-15])
def test_an_outcome_that_rounding_ruled_out_condemns_no_other_row(floor):
    x, y, p = rounded_risks()
    is_ruled_out = np.where(y, p, 1 - p) == 0
    result = run(x, y, tk.Probabilities(p.clip(floor, 1 - floor)))
    assert is_ruled_out.sum() == 1
    assert (result.is_wild.values == is_ruled_out).all()
    assert not flagged(result)[~is_ruled_out].any()
    assert (result.sizes["finding"], result.advice) == (0, "nothing")


def test_an_impossible_count_condemns_no_other_row():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    chance = special.expit(x[:, 0])
    y = rng.binomial(10, chance)
    y[7] = 11
    result = run(x, y, tk.Distribution(stats.binom(10, chance)))
    assert np.flatnonzero(flagged(result)).tolist() == [7]
    assert result.advice == "nothing"


def test_a_group_whose_outcomes_are_often_ruled_out_is_at_fault():
    rng = np.random.default_rng(0)
    is_new = rng.random(3000) < 0.1
    p = rng.uniform(0.1, 0.5, 3000)
    result = run({"new": is_new}, rng.random(3000) < p, tk.Probabilities(np.where(is_new, 0, p)))
    assert flagged(result)[is_new].all()
    assert not flagged(result)[~is_new].any()
    assert result.advice != "nothing"
