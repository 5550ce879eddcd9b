"""Scoring rules against scoringrules, and histograms and weights by hand."""

from functools import partial

import numpy as np
import pytest
import scoringrules as sr
from scipy import stats

import trustkit as tk
from benchmarks.simulations.cases import calibrated

RNG = np.random.default_rng(0)
Y, A = np.r_[RNG.gamma(2, size=19), 60], RNG.uniform(1, 4, 20)
MEMBERS, COUNTS = RNG.normal(size=(20, 7)).round(1), np.round(Y)
LEVELS = np.array([0.1, 0.5, 0.9])
VALUES = np.sort(MEMBERS[:, :3])


@pytest.mark.parametrize(
    ("y", "prediction", "oracle"),
    [
        (Y, tk.Normal(A, std=2), lambda: sr.crps_normal(Y, A, 2.0)),
        (Y, tk.Distribution(stats.gamma(A)), lambda: sr.crps_gamma(Y, A, 1.0)),
        (-Y, tk.Distribution(stats.gamma(A)), lambda: sr.crps_gamma(0 * Y, A, 1.0) + Y),
        (Y, tk.Distribution(stats.t(3, A, 2)), lambda: sr.crps_t(Y, 3.0, A, 2.0)),
        (Y, tk.Distribution(stats.lognorm(1, 0, A)), lambda: sr.crps_lognormal(Y, np.log(A), 1.0)),
        (COUNTS, tk.Distribution(stats.poisson(A)), lambda: sr.crps_poisson(COUNTS, A)),
        (Y, tk.Ensemble(MEMBERS), lambda: sr.crps_ensemble(Y, MEMBERS, estimator="nrg")),
        (Y, tk.Quantiles(VALUES, levels=LEVELS), lambda: sr.crps_quantile(Y, VALUES, LEVELS)),
    ],
)
def test_crps(y, prediction, oracle):
    assert tk.crps(y, prediction) == pytest.approx(oracle().mean(), rel=1e-5)


def test_the_other_rules():
    fair = sr.crps_ensemble(Y, MEMBERS, estimator="fair").mean()
    assert tk.crps(Y, tk.Ensemble(MEMBERS), fair=True) == pytest.approx(fair)
    few, ends = tk.Quantiles(VALUES, levels=LEVELS), VALUES[:, [0, 2]].T
    pinball = sr.quantile_score(Y[:, None], VALUES, LEVELS).mean()
    assert tk.pinball_loss(Y, few) == pytest.approx(pinball)
    assert tk.pinball_loss(Y, tk.Normal(A, std=1), levels=0.5) == pytest.approx(
        abs(Y - A).mean() / 2
    )
    winkler = pytest.approx(sr.interval_score(Y, *ends, 0.2).mean())
    assert tk.interval_score(Y, tk.Interval(*ends, level=0.8)) == winkler
    assert tk.interval_score(Y, few, level=0.8) == winkler
    happened, p = 1.0 * (Y > 2), A / 5
    assert tk.brier_score(happened, tk.Probabilities(p)) == pytest.approx(
        sr.brier_score(happened, p).mean()
    )
    assert tk.log_loss(happened, tk.Probabilities(p)) == pytest.approx(
        sr.log_score(happened, p).mean(), rel=1e-4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tk.crps([1], tk.Probabilities([0.5])), "of one number"),
        (lambda: tk.crps([1], tk.Interval([0], [1], level=0.5)), "interval_score"),
        (lambda: tk.crps([1], tk.Normal([0], std=1), fair=True), "needs an Ensemble"),
        (lambda: tk.pinball_loss([1], tk.Normal([0], std=1)), "levels must be given"),
        (lambda: tk.brier_score([1], tk.Normal([0], std=1)), "needs Probabilities"),
        (lambda: tk.rank_histogram([1], tk.Normal([0], std=1)), "pit_histogram"),
        (lambda: tk.pit_histogram([1], tk.Normal([0], std=1), where=[False]), "chooses none"),
    ],
)
def test_a_rule_without_meaning_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("kind", "measure"),
    [
        *[("normal", m) for m in (tk.uce, tk.ence, tk.qce, tk.anees, tk.coverage, tk.crps, tk.nll)],
        *[("three classes", m) for m in (tk.ece, tk.mse, tk.brier_score)],
        *[("quantiles", m) for m in (tk.pinball_loss, tk.coverage, tk.qce)],
        ("interval", tk.interval_score),
        ("normal", lambda *rows, **options: tk.uce(*rows, n_bins=3, **options)),
        ("normal", lambda *rows, **options: tk.pit_histogram(*rows, **options).observed),
        ("two classes", lambda *rows, **options: tk.calibration_curve(*rows, **options).observed),
    ],
)
def test_a_weight_is_a_repeated_row(kind, measure):
    _, y, prediction, *_ = calibrated(kind, 60, np.random.default_rng(0))
    times = np.arange(60) % 4 + 1
    rows = np.repeat(np.arange(60), times)
    weighted = measure(y, prediction, weights=times / 7)
    np.testing.assert_allclose(weighted, measure(y[rows], prediction[rows]))


def test_ranks_of_a_selection_by_hand():
    y, forecast = np.array([0, 2, 2, 9, 9]), tk.Ensemble([[3, 1]] * 5)
    assert tk.rank_histogram(y, forecast, where=np.arange(5) < 4).n_samples.values.tolist() == [
        1,
        2,
        1,
    ]
    few = tk.rank_histogram(y, tk.Quantiles([[1, 3]] * 5, levels=[0.1, 0.7]))
    np.testing.assert_allclose([few.observed, few.expected], [[0.2, 0.4, 0.4], [0.1, 0.6, 0.3]])


def test_the_band_holds_all_bins_of_tied_ranks_as_often_as_it_says():
    rng, n_outside = np.random.default_rng(0), 0
    for draws in rng.poisson(1, (200, 400, 6)):
        ranks = tk.rank_histogram(draws[:, 0], tk.Ensemble(draws[:, 1:]), rng=rng)
        lower, observed, upper = (ranks[name].values for name in ("lower", "observed", "upper"))
        n_outside += ((observed < lower) | (upper < observed)).any()
    assert 0 < n_outside <= stats.binom.ppf(0.999, 200, 0.05)


def test_scores_piled_near_zero_still_fill_the_bins():
    p = RNG.beta(0.5, 60, 1500)
    y, forecast = RNG.random(1500) < p, tk.Probabilities(p)
    assert tk.calibration_curve(y, forecast).n_samples.values.tolist() == [[150] * 10]
    assert tk.calibration_curve(y, forecast, strategy="uniform").n_samples.max() > 1490


def test_a_small_ensemble_speaks_only_of_levels_that_it_holds(recwarn):
    y, forecast = np.full(500, 1e6), tk.Ensemble(RNG.normal(size=(500, 8)))
    assert tk.coverage(y, forecast, level=0.75) == 0
    assert not recwarn
    with pytest.warns(UserWarning, match=r"8 members are too few for level 0\.95.*0\.778"):
        assert tk.coverage(y, forecast, level=0.95) == 0
    assert tk.calibration_curve(y, forecast).observed.max() == 0
    assert tk.score_regions(tk.group_regions(y), y, forecast).coverage.item() == 0


@pytest.mark.parametrize(
    "score", [partial(tk.interval_score, level=0.9), partial(tk.pinball_loss, levels=0.95)]
)
def test_scores_beyond_an_ensembles_members_warn(score):
    with pytest.warns(UserWarning, match="8 members are too few for level 0.9:"):
        score([0], tk.Ensemble([np.arange(8)]))
