from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import trustkit as tk
from benchmarks.simulations import groups as study
from trustkit.measures.evidence import gather_evidence
from trustkit.measures.inference import mean_in_sets
from trustkit.measures.unevenness import Neighbours, together_and_alone
from trustkit.measures.verdicts import group_verdicts
from trustkit.rows.design import SamplingDesign


def standard(n):
    return tk.Normal(np.zeros(n), std=1)


def quantiles_of(distribution, n):
    return distribution.ppf((np.arange(n) + 0.5) / n)


def as_one_region(y, prediction=None, **options):
    regions = tk.group_regions([0] * len(y))
    return tk.score_regions(regions, y, prediction or standard(len(y)), **options).isel(region=0)


def stripes(n=4000):
    rng = np.random.default_rng(4)
    x = rng.random(n)
    return x, rng.normal(np.where(np.floor(16 * x) % 2, 0.8, -0.8), 0.6)


@pytest.mark.parametrize(
    ("errors", "verdict", "reason", "check"),
    [
        (stats.norm(), "trusted", "within tolerance", None),
        (stats.norm(0.24), "inconclusive", "wide bounds", "bias"),
        (stats.norm(0.3), "miscalibrated", "outside tolerance", "bias"),
        (stats.norm(0.2, 0.7), "miscalibrated", "outside tolerance", "spread"),
        (stats.t(5, scale=0.6**0.5), "inconclusive", "heavy tails", None),
        (stats.t(20, scale=0.9**0.5), "trusted", "within tolerance", None),
        (stats.gamma(4, -2, 0.5), "inconclusive", "skew", None),
    ],
)
def test_each_verdict_names_its_reason_and_check(errors, verdict, reason, check):
    scored = as_one_region(quantiles_of(errors, 3000))
    names = [*scored.check.values, None]
    assert (scored.verdict, scored.reason) == (verdict, reason)
    assert names[scored.deciding_check.item()] == check


def test_shape_equals_scipy_and_its_tolerance_can_be_lifted():
    z = quantiles_of(stats.gamma(4, -2, 0.5), 1000).clip(-4, 4)
    scored = as_one_region(z, tolerance={"skewness": np.inf, "kurtosis": np.inf})
    assert scored.skewness == pytest.approx(stats.skew(z))
    assert scored.kurtosis == pytest.approx(stats.kurtosis(z))
    assert scored.verdict == "trusted"


def test_heavy_tails_widen_the_bounds_on_spread():
    z = quantiles_of(stats.laplace(scale=0.5**0.5), 5000)
    spread = as_one_region(z).sel(check="spread")
    delta_method = 2 * 1.645 * stats.sem(z**2) / (2 * z.std())
    assert spread.effect_upper - spread.effect_lower == pytest.approx(delta_method, rel=0.01)


@pytest.mark.parametrize("design", ["independent", "50 unequal, weights"])
def test_a_stricter_alpha_or_weaker_pvalues_never_add_trust(design):
    rng = np.random.default_rng(0)
    z, options = study.scores(rng, 60, 1500, **study.DESIGNS[design], shared=0.02)
    groups = np.arange(len(z)) // 1500
    p = rng.choice([0.25, 0.75], len(z))
    y = stats.norm.cdf(z) < p + np.linspace(0, 0.4, 60)[groups] * (0.5 - p)
    design = SamplingDesign(len(z), options.get("weights"), options.get("clusters"))
    evidence = gather_evidence(y.astype(float), tk.Probabilities(p), design, rng)
    settings = (replace(study.SETTINGS, alpha=alpha) for alpha in (0.3, 0.05, 1e-3, 1e-9))
    verdicts = [group_verdicts(evidence, groups, 60, each) for each in settings]
    trusted = np.array([each.is_trusted for each in verdicts])
    assert trusted[0].any()
    assert (trusted[1:] <= trusted[:-1]).all()
    assert (verdicts[0].with_pvalues(np.ones(60)).is_trusted == trusted[0]).all()


@pytest.mark.filterwarnings("ignore:The 12 clusters")
@pytest.mark.parametrize("n_clusters", [12, 50])
def test_a_gross_fault_in_clusters_is_shown_at_any_alpha(n_clusters):
    z, options = study.scores(np.random.default_rng(0), 1, 1000, n_clusters=n_clusters)
    assert as_one_region(z + 5, alpha=1e-9, **options).verdict == "miscalibrated"


@pytest.mark.parametrize("kind", ["normal", "rare"])
@pytest.mark.parametrize("design", ["weights, sigma 2", "50 unequal, weights", "3 clusters"])
def test_level_holds_under_weights_and_clusters(design, kind):
    rng = np.random.default_rng(0)
    z, options = study.scores(rng, 1000, 100, **study.DESIGNS[design])
    pvalues = study.verdicts_of(*study.outcomes(kind, z, rng), 1000, rng, **options).effects.pvalue
    for level in (0.05, 0.005):
        assert (pvalues <= level).sum(axis=0).max() <= stats.binom.isf(0.001, 1000, level)


@pytest.mark.parametrize(("n_clusters", "shared"), [(12, 0.6), (30, 0.9)])
def test_level_holds_when_clusters_miss_their_rare_events(n_clusters, shared):
    rng = np.random.default_rng(0)
    z, options = study.scores(rng, 500, 600, n_clusters=n_clusters, shared=shared)
    y, prediction = 1.0 * (z < stats.norm.ppf(0.05)), tk.Probabilities(np.full(len(z), 0.05))
    effects = study.verdicts_of(y, prediction, 500, rng, **options).effects
    for level in (0.05, 0.005):
        assert (effects.pvalue[:, 0] <= level).sum() <= stats.binom.isf(0.001, 500, level)
    assert (effects.upper[:, 0] < 0).sum() <= stats.binom.isf(0.001, 500, 0.05)


@pytest.mark.parametrize("kind", ["normal", "common"])
def test_whole_weights_measure_as_repeated_rows_do_but_are_less_sure(kind):
    rng = np.random.default_rng(0)
    y, prediction = study.outcomes(kind, rng.normal(0.3, 1, 300), rng)
    weights = rng.integers(1, 9, 300)
    rows = np.repeat(np.arange(300), weights)
    weighted = as_one_region(y, prediction, weights=weights / 7)
    repeated = as_one_region(y[rows], prediction[rows])
    for name in {"effect", "bias", "mse", "nll", "qce", "ece"} & set(weighted):
        np.testing.assert_allclose(weighted[name], repeated[name])
    assert (weighted.effect_lower < repeated.effect_lower).all()
    assert weighted.n_samples == 300


def test_rows_copied_five_times_are_worth_a_fifth():
    rng = np.random.default_rng(0)
    z, clusters = np.repeat(rng.normal(size=400), 5), np.arange(2000) // 5
    effects = study.verdicts_of(z, standard(2000), 1, rng, clusters=clusters).effects
    np.testing.assert_allclose(effects.effective_size[0, :2], 400)


def test_means_in_sets_equal_welch_and_a_literal_jackknife():
    rng = np.random.default_rng(0)
    values, inside = rng.normal(size=120), rng.random((120, 2)) < 0.4
    gap = mean_in_sets(values, inside, SamplingDesign(len(values)), against_rest=True)
    welch = stats.ttest_ind(values[inside[:, 1]], values[~inside[:, 1]], equal_var=False)
    assert gap.value[1] / gap.standard_error[1] == pytest.approx(welch.statistic)

    clusters = np.arange(120) // 10
    mean = mean_in_sets(
        values, np.ones((120, 1), dtype=bool), SamplingDesign(120, clusters=clusters)
    )
    of_cluster_means = stats.ttest_1samp(values.reshape(12, 10).mean(axis=1), 0)
    assert mean.pvalue == pytest.approx(of_cluster_means.pvalue)


@pytest.mark.parametrize("alpha", [0.05, 1e-4])
def test_opposite_biases_do_not_cancel_into_trust_on_a_map(alpha):
    x, y = stripes()
    scored = tk.trust_regions(x, y, standard(4000), standard(4000), threshold=1, alpha=alpha)
    assert (scored.verdict.item(), scored.reason.item()) == ("inconclusive", "uneven")
    assert scored.unevenness.item() == pytest.approx(0.8 / 0.25, rel=0.1)


def test_nor_in_trees_intervals_or_groups():
    x, y = stripes()
    tree = tk.score_regions(tk.kdtree_regions(x, leaf_size=1000), y, standard(4000))
    assert {*tree.reason.values, *tree.coarse_reason.values} == {"uneven"}
    pieces = tk.interval_regions(x, x, min_samples=1000)
    assert set(tk.score_regions(pieces, y, standard(4000)).reason.values) == {"uneven"}
    assert as_one_region(x + y, tk.Normal(x, std=1)).reason == "uneven"


def test_unevenness_shows_among_many_columns_and_in_missing_values():
    rng = np.random.default_rng(0)
    x, is_missing = rng.normal(size=(3000, 30)), rng.random(3000) < 0.5
    x[is_missing, 29] = np.nan
    evidence = gather_evidence(
        rng.normal(is_missing - 0.5, 0.87), standard(3000), SamplingDesign(3000), rng
    )
    neighbours = Neighbours(evidence, together_and_alone(x))
    verdicts = group_verdicts(
        evidence, np.zeros(3000, int), 1, study.SETTINGS, neighbours=neighbours
    )
    assert verdicts.reason.tolist() == ["uneven"]


def test_calibrated_rows_are_not_called_uneven_for_their_order_clusters_or_members():
    rng = np.random.default_rng(0)
    assert as_one_region(np.sort(rng.normal(size=3000))).verdict == "trusted"
    draws = rng.normal(size=(3000, 9))
    assert as_one_region(draws[:, 0], tk.Ensemble(draws[:, 1:]), rng=0).verdict == "trusted"
    z, options = study.scores(rng, 1, 6000, n_clusters=300)
    place = tk.Normal(options["clusters"] / 100, std=1)
    assert as_one_region(place.mean + z, place, clusters=False).reason == "uneven"
    assert as_one_region(place.mean + z, place, **options).verdict == "trusted"
