"""A quantile q is right if P(y < q) <= level <= P(y <= q), so ties are no evidence."""

import numpy as np
import pytest
from scipy import stats

import trustkit as tk
from benchmarks.simulations.scoring import flagged
from tests.auditing.common import run

KINDS = {
    "one quantile": lambda truth: tk.Quantiles(truth.ppf(0.8)[:, None], levels=[0.8]),
    "three quantiles": lambda truth: tk.Quantiles(
        truth.ppf([[0.1], [0.5], [0.9]]).T, levels=[0.1, 0.5, 0.9]
    ),
    "interval": lambda truth: tk.Interval(*truth.interval(0.8), level=0.8),
}


def counts(n_rows, rng):
    a = rng.normal(size=n_rows)
    return a, np.exp(0.7 * a - 1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_true_quantiles_of_counts_are_trusted(kind, recwarn):
    rng = np.random.default_rng(0)
    a, rate = counts(6000, rng)
    result = run({"a": a}, rng.poisson(rate), KINDS[kind](stats.poisson(rate)))
    assert result.overall_pvalue > 0.05
    assert (result.sizes["finding"], result.advice) == (0, "nothing")
    assert flagged(result, "trusted").mean() > 0.9
    gaps = abs(result.profile_observed - result.profile_predicted)
    assert not (gaps > 1.5 * result.profile_margin).any()
    assert not recwarn.list


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_no_group_is_blamed_for_its_ties(kind, design):
    rng = np.random.default_rng(1)
    a, rate = counts(20_000, rng)
    options = {"weights": rng.uniform(1, 3, 20_000), "clusters": np.arange(20_000) // 5}
    options = {name: value for name, value in options.items() if name == design}
    groups = tk.group_regions((2 * a).clip(-2, 2).round())
    scored = tk.score_regions(
        groups, rng.poisson(rate), KINDS[kind](stats.poisson(rate)), **options
    )
    assert (scored.verdict == "trusted").all()


@pytest.mark.parametrize(
    ("n_below", "n_tied", "effect"), [(100, 500, -0.2), (700, 200, 0), (900, 50, 0.1)]
)
def test_the_effect_is_the_distance_to_the_range_that_ties_allow(n_below, n_tied, effect):
    y = np.repeat([0, 1, 2], [n_below, n_tied, 1000 - n_below - n_tied])
    ones = tk.Quantiles(np.ones(1000), levels=[0.8])
    scored = tk.score_regions(tk.group_regions(np.zeros(1000)), y, ones)
    assert scored.effect.item() == pytest.approx(effect)
    assert scored.observed.item() == pytest.approx(0.8 + effect)
    assert tk.calibration_curve(y, ones).observed.item() == pytest.approx(0.8 + effect)
    tails = stats.binom.sf(n_below - 1, 1000, 0.8), stats.binom.cdf(n_below + n_tied, 1000, 0.8)
    assert scored.raw_pvalue.item() == pytest.approx(min(1, 2 * min(tails)), rel=1e-6, abs=0)


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_quantiles_of_counts_are_found(kind):
    rng = np.random.default_rng(2)
    (a, rate), is_busy = counts(4000, rng), rng.random(4000) < 0.25
    y = rng.poisson(rate * np.where(is_busy, 3, 1))
    result = run({"a": a, "busy": is_busy}, y, KINDS[kind](stats.poisson(rate)))
    assert is_busy[result.in_finding.values[:, 0]].all()
    assert flagged(result)[is_busy].mean() > 0.5
    assert flagged(result)[~is_busy].mean() < 0.1


def test_dry_days_excuse_only_the_lower_tail_of_an_interval():
    rng = np.random.default_rng(3)
    rain = rng.exponential(size=5000) * (rng.random(5000) < 0.4)
    everyone = tk.group_regions(np.zeros(5000))

    def scored(upper):
        return tk.score_regions(everyone, rain, tk.Interval(0, np.full(5000, upper), level=0.8))

    assert scored(np.log(0.4 / 0.1)).verdict == "trusted"  # the true 90% quantile
    assert scored(1000).verdict == "miscalibrated"
    assert scored(1000).effect.item() == pytest.approx(0.1)


def test_a_comparison_gives_counts_the_coverage_that_they_are_owed():
    y = np.random.default_rng(4).poisson(1, 4000)
    levels = [0.05, 0.95]
    models = {
        "true": tk.Distribution(stats.poisson(np.ones(4000))),
        "ends": tk.Quantiles(np.tile(stats.poisson(1).ppf(levels), (4000, 1)), levels=levels),
    }
    result = tk.compare(None, y, models, audit=False, rng=0)
    assert result.coverage.values == pytest.approx(0.9, abs=0.015)  # three standard errors


@pytest.mark.parametrize("kind", KINDS)
def test_the_elce_test_rejects_only_wrong_quantiles_of_counts(kind):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(4000, 3))
    rate = np.exp((x[:, 0] + x[:, 1]) / 2 - 1)
    original = KINDS[kind](stats.poisson(rate))
    true, wrong = (rng.poisson(rate * np.where(x[:, 2] > 0.5, factor, 1)) for factor in (1, 3))
    assert tk.elce_test(x, true, original, n_resamples=99).pvalue > 0.05
    assert tk.elce_test(x, wrong, original, n_resamples=99).pvalue == 0.01


@pytest.mark.parametrize("share", [1, 0.3])
def test_an_interval_that_is_far_too_wide_above_dry_days_is_to_be_repaired(share):
    rng = np.random.default_rng(6)
    rain = rng.gamma(2, 1, 3000) * (rng.random(3000) < 0.5)
    a = rng.random(3000)
    upper = np.where(a < share, 100, stats.gamma(2).ppf(0.9))
    result = run(a, rain, tk.Interval(0, upper, level=0.9))
    assert result.advice != "nothing"
    assert not flagged(result, "trusted")[a < share].any()
