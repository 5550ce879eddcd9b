"""The parts of the search, each against a slow and obvious version."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import trustkit as tk
from trustkit.auditing.boxes import Box, BoxSearch, Part
from trustkit.auditing.conditions import round_cuts, searchable_columns
from trustkit.auditing.estimates import in_tolerances
from trustkit.auditing.levels import Fault, Level, error_levels
from trustkit.auditing.likelihood_ratios import (
    SufficientStatistics,
    Sums,
    learned_log_ratios,
    log_likelihood_ratio,
    shared_log_ratio,
)
from trustkit.auditing.overall import learned_error_pvalue
from trustkit.auditing.residuals import searched_residuals
from trustkit.measures.tolerance import Tolerance
from trustkit.predictions import Family
from trustkit.regions.rules import Missing, follows
from trustkit.rows.checked import check_rows
from trustkit.rows.features import as_features


@pytest.fixture(scope="module")
def features():
    rng = np.random.default_rng(0)
    x = {
        "count": rng.choice([1, 2, 5, 9, np.nan], 400),
        "letter": rng.choice([*"abcdefgh", None], 400),
        "day": pd.Timestamp("2024-01-29") + pd.to_timedelta(rng.integers(0, 6, 400), unit="D"),
    }
    return as_features(pd.DataFrame(x), nan_policy="keep")


def test_an_options_sums_are_those_of_the_rows_that_meet_its_condition(features):
    values = np.random.default_rng(1).random((400, 3))
    for column in searchable_columns(features):
        histogram = np.array([np.bincount(column.bins, v, column.n_bins) for v in values.T])
        options = column.options(histogram)
        for option, sums in enumerate(options.sums.T):
            rows = options.condition(option).holds(features.values, features.values)
            np.testing.assert_allclose(sums, values[rows].sum(axis=0), atol=1e-9)


def test_all_conditions_of_a_column_together_spend_at_most_alpha(features):
    for column in searchable_columns(features):
        rng, shares = np.random.default_rng(2), {}
        for _ in range(1500):  # which sets of categories are offered depends on the outcomes
            options = column.options(rng.random((3, column.n_bins)))
            conditions = map(options.condition, range(len(options.penalties)))
            shares |= dict(zip(conditions, np.exp(-options.penalties), strict=True))
        assert 0.9 < sum(shares.values()) <= 1 + 1e-9


def test_the_search_finds_the_best_of_all_boxes(features):
    rng, table = np.random.default_rng(3), features.values
    z = rng.normal(2.0 * ((table[:, 0] >= 5) & np.isin(table[:, 1], (1, 4))))
    search, terms = BoxSearch(features), np.column_stack([np.ones(400), z, np.ones(400)])
    best = search.best(
        terms, lambda s: log_likelihood_ratio(Family.LOCATION, Sums(*s)), lambda s: s[1] > 0
    )[0]
    pairs = (
        np.isin(table[:, 1], letters) & (low <= table[:, 0]) & (table[:, 0] < high)
        for letters in combinations(range(8), 2)
        for low, high in combinations([1, 2, 5, 9, 10], 2)
    )
    expected = max(pairs, key=lambda rows: z[rows].sum() / np.sqrt(max(rows.sum(), 1)))
    np.testing.assert_array_equal(follows(best.rule, table), expected)
    assert best.log_ratio == pytest.approx(z[expected].sum() ** 2 / expected.sum() / 2)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_cuts_are_round_and_separate_the_percentiles(scale):
    values = np.random.default_rng(4).normal(size=5000) * scale
    cuts = round_cuts(values)
    assert np.mean([float(f"{cut:.3g}") == cut for cut in cuts]) > 0.95
    assert np.histogram(values, np.r_[-np.inf, cuts, np.inf])[0].max() <= 101


@pytest.mark.filterwarnings("error")
def test_the_tiniest_chances_of_a_naive_bayes_model_raise_no_warning():
    assert round_cuts(np.array([0, 5e-324, 1e-320, 0.3, 1])).tolist()[-2:] == [0.3, 1]


def test_a_cut_means_the_same_in_a_float32_column():
    values = (np.arange(2000) % 1000 / 100).astype(np.float32)
    for cut in round_cuts(values.astype(float)).tolist():
        np.testing.assert_array_equal(values >= cut, values.astype(float) >= cut)


def test_log_ratios_are_those_of_scipys_likelihoods():
    rng = np.random.default_rng(5)
    z, p = rng.normal(0.3, 1.2, 50), rng.uniform(0.2, 0.7, 50)
    normal = searched_residuals(check_rows(None, z, tk.Normal(0 * z, std=1)), rng)
    rms, null = np.sqrt(np.mean(z**2)), stats.norm.logpdf(z)
    expected = np.c_[stats.norm.logpdf(z, z.mean()) - null, stats.norm.logpdf(z, 0, rms) - null]
    joint = learned_log_ratios(normal, np.tile(stats.norm.fit(z), (50, 1)))
    np.testing.assert_allclose(joint[:, 0], expected[:, 0])
    np.testing.assert_allclose(joint.sum(axis=1), stats.norm.logpdf(z, *stats.norm.fit(z)) - null)
    assert shared_log_ratio(normal, np.ones(50, bool)) == pytest.approx(joint.sum())
    for j in (0, 1):
        found = SufficientStatistics.of(normal, j).log_ratio(np.ones(50, bool))
        assert found == pytest.approx(expected[:, j].sum())
    events = searched_residuals(check_rows(None, z > 0, tk.Probabilities(p)), rng)
    expected = stats.bernoulli.logpmf(z > 0, p + 0.1) - stats.bernoulli.logpmf(z > 0, p)
    np.testing.assert_allclose(learned_log_ratios(events, np.full((50, 1), 0.1))[:, 0], expected)


def test_error_levels_by_hand():
    stated = tk.Probabilities([0.5, 0.5, 0.5, 0.5, 0.01])
    frame = stated.aspects, stated.chances(), Tolerance()
    sizes = in_tolerances(np.array([[0.02], [-0.05], [-0.1], [0.2], [0.02]]), *frame)
    np.testing.assert_allclose(sizes[:, 0], [0.4, -1, -2, 4, 0.02 / (2 / 101 - 0.01)])
    levels = error_levels(sizes, margin=0.3, trust_margin=0.3)
    assert levels[:2].tolist() == [Level.WITHIN, Level.NEAR_EDGE]
    assert list(map(Fault.of, levels[2:])) == [
        (0, False, False),
        (0, True, True),
        (0, True, False),
    ]


def test_the_boxes_of_all_lengths_together_spend_at_most_alpha():
    """With one condition in each of 20 columns, which therefore has all of its column's share."""
    part = Part(Missing((0,)), penalty=np.log(20))
    shares = [comb(20, k) * np.exp(-Box((part,) * k, 0).penalty) for k in (1, 2, 3)]
    assert 0.9 < sum(shares) <= 1


def test_the_test_of_the_learned_error_by_hand():
    z = np.random.default_rng(6).normal(0.5, 0.7, 200)
    evidence = searched_residuals(check_rows(None, z, tk.Normal(0 * z, std=1)), None)
    errors = np.tile([0.3, 1.0], (200, 1))  # a bias, and the right spread
    standard_error = np.sqrt(5 / 200)  # the predicted one, which is above that of these rows
    expected = 2 * stats.t(199).sf(z.mean() / standard_error)
    assert learned_error_pvalue(evidence, errors, n_folds=5) == pytest.approx(expected)
    assert learned_error_pvalue(evidence, errors * [-1, 1], n_folds=5) == 1
