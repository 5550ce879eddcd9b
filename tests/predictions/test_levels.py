"""Levels in float32, refusals that name their cause, and moments that are slow."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import trustkit as tk

LEVELS = [0.05, 0.5, 0.95]
RNG = np.random.default_rng(0)
Y = RNG.normal(0, 2, 199)
VALUES = np.tile(stats.norm.ppf(LEVELS), (len(Y), 1))
LOWER, UPPER = VALUES[:, 0], VALUES[:, 2]


@pytest.mark.parametrize(
    "levels",
    [
        np.float32(LEVELS),
        np.float32(LEVELS).tolist(),
        pd.Series(LEVELS, dtype="float32[pyarrow]"),
        (1 + np.float32([-0.9, 0, 0.9])) / 2,
    ],
)
def test_float32_levels_are_the_decimals_that_were_meant(levels):
    quantiles = tk.Quantiles(VALUES, levels=levels)
    assert quantiles.levels.tolist() == LEVELS
    assert tk.coverage(Y, quantiles, level=0.9) == np.mean((LOWER < Y) & (Y < UPPER))


def test_levels_in_full_precision_are_kept():
    levels = [1e-7, 0.1234561, 1 / 3, 1 - 1e-7]
    assert tk.Quantiles([[0, 1, 2, 3]], levels=levels).levels.tolist() == levels


def test_levels_without_a_short_decimal_match_their_float32():
    thirds = np.array([1, 2]) / 3
    exact = tk.Quantiles(VALUES[:, ::2], levels=thirds)
    rough = tk.Quantiles(VALUES[:, ::2] + 1, levels=np.float32(thirds))
    assert tk.pinball_loss(Y, exact, levels=rough.levels) == pytest.approx(
        tk.pinball_loss(Y, exact)
    )
    np.testing.assert_allclose(tk.distance(exact, rough), 1)
    compared = tk.compare(Y[::-1], Y, {"exact": exact, "rough": rough}, audit=False, rng=0)
    assert float(compared["level"]) == pytest.approx(1 / 3)
    fix = tk.LocalRecalibrator().fit(None, Y, exact)
    np.testing.assert_allclose(
        fix.recalibrate(None, rough).values, fix.recalibrate(None, exact).values + 1, atol=1e-5
    )


def test_a_float32_level_picks_the_same_member_and_the_same_conformal_rank():
    members = tk.Ensemble(np.arange(20.0)[None])
    assert tk.pinball_loss([0], members, levels=np.float32([0.35])) == pytest.approx(0.65 * 7)
    stated = tk.Normal(0 * Y, std=1)
    fix = tk.LocalRecalibrator().fit(None, Y, stated)
    rough, exact = (fix.interval(None, stated, level) for level in (np.float32(0.8), 0.8))
    np.testing.assert_array_equal(rough.values, exact.values)


def test_levels_that_differ_are_still_told_apart():
    with pytest.raises(ValueError, match=r"says nothing of the one at 0\.95001"):
        tk.pinball_loss(Y, tk.Quantiles(VALUES, levels=LEVELS), levels=0.95001)


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ([0, 0.5, 0.9], "least and greatest.*Leave out those levels"),
        ([0.1, 0.5, 1], "least and greatest.*Leave out those levels"),
        ([1, 50, 99], "Write 5% as 0.05"),
    ],
)
def test_the_ends_are_not_mistaken_for_percentages(levels, message):
    with pytest.raises(ValueError, match=message):
        tk.Quantiles(VALUES, levels=levels)


LONG = pd.DataFrame(
    {"id": np.repeat(np.arange(len(Y)), 3), "level": LEVELS * len(Y), "value": VALUES.ravel()}
)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (LONG["value"], LONG["level"]),
        (LONG[["value"]], LEVELS),
        (LONG, LEVELS),
        (LONG.to_numpy(), LEVELS),
        (LONG.astype({"id": str}), LONG["level"]),
    ],
)
def test_a_long_table_is_named(values, levels):
    with pytest.raises(ValueError, match=r"long table.*pivot"):
        tk.Quantiles(values, levels=levels)


def test_the_remedy_for_a_long_table_works():
    wide = LONG.pivot(index="id", columns="level", values="value")
    np.testing.assert_array_equal(tk.Quantiles(wide, levels=wide.columns).values, VALUES)


def test_multilabel_tables_are_told_from_transposed_ones():
    p = RNG.dirichlet(np.ones(3), 200)
    with pytest.raises(ValueError, match="looks transposed"):
        tk.Probabilities(p[:50].T)
    for multilabel in (RNG.random((200, 3)), [np.c_[1 - label, label] for label in p.T]):
        with pytest.raises(ValueError, match=r"multilabel.*at a time"):
            tk.Probabilities(multilabel)
    with pytest.raises(ValueError, match=r"multilabel.*at a time"):
        tk.nll(p > 0.2, tk.Probabilities(p))


def test_a_native_booster_is_told_how_to_wrap_its_output():
    x = Y[:, None]
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, Y > 0), 2)
    for call in (lambda: tk.from_sklearn(booster, x), lambda: tk.audit(x, Y > 0, booster)):
        with pytest.raises(TypeError, match=r"Booster.*tk\.Probabilities\(model\.predict\(x\)\)"):
            call()


def test_the_likelihood_needs_no_moments(monkeypatch):
    monkeypatch.delattr(tk.Distribution, "_moments")
    kappa, y, weights = np.array([1.0, 2, 4]), np.array([0.1, -1, 2]), [1, 2, 3]
    expected = np.average(np.log(2 * np.pi * np.i0(kappa)) - kappa * np.cos(y), weights=weights)
    stated = tk.Distribution(stats.vonmises(kappa))
    assert tk.nll(y, stated, weights=weights) == pytest.approx(expected)


def test_moments_that_scipy_cannot_integrate_in_time():
    kappa, j = np.array([0.5, 2, 50]), np.arange(1, 100)[:, None]
    ratios = special.ive(j, kappa) / special.ive(0, kappa)
    variance = np.pi**2 / 3 + 4 * ((-1) ** j * ratios / j**2).sum(axis=0)  # its Fourier series
    np.testing.assert_allclose(tk.Distribution(stats.vonmises(kappa)).std ** 2, variance, rtol=1e-4)
