"""Periods that are joined for a figure, and the patches of a period's map."""

import numpy as np
import pytest
from scipy import stats

from trustkit.measures.joined_periods import FEWEST_ROWS, MOST_RUNS, JoinedPeriods, Series
from trustkit.measures.period_errors import median_patches


@pytest.mark.parametrize("n_periods, most", [(1, 3), (30, 2), (5000, 4), (100_000, 40)])
def test_runs_are_few_and_large_enough(n_periods, most):
    sizes = np.random.default_rng(0).integers(1, most, n_periods)
    runs = JoinedPeriods.of(sizes)
    assert len(runs) <= MOST_RUNS and set(np.diff(runs.run)) <= {0, 1}
    assert runs.sums(sizes).tolist() == np.bincount(runs.run, sizes).tolist()
    assert runs.sums(sizes).min() >= min(FEWEST_ROWS, sizes.sum())


def test_large_periods_stay_apart():
    assert not JoinedPeriods.of(np.full(MOST_RUNS, FEWEST_ROWS)).joins_any


def test_a_run_of_several_periods_gets_students_interval():
    values = np.random.default_rng(0).normal(size=20)
    joined = JoinedPeriods.of(np.ones(20, int)).means(Series.without_bounds(values), np.ones(20))
    expected = stats.ttest_1samp(values.reshape(2, 10), 0, axis=1).confidence_interval()
    np.testing.assert_allclose([joined.lower, joined.upper], expected)


def test_a_run_of_few_periods_gets_the_interval_of_its_rows():
    sizes, means = np.array([4, 0, 5, 3]), np.array([1, np.nan, 2, 6])
    margins = 1.96 / np.sqrt(sizes.clip(min=1))
    joined = JoinedPeriods.of(sizes).means(Series(means, means - margins, means + margins), sizes)
    mean, margin = (4 + 10 + 18) / 12, 1.96 / np.sqrt(12)
    np.testing.assert_allclose(np.ravel(joined), [mean, mean - margin, mean + margin])


def test_ratios_of_single_rows_join_to_their_root_mean_square():
    z = np.random.default_rng(0).normal(size=10)
    runs = JoinedPeriods.of(np.ones(10, int))
    joined = runs.means(Series.without_bounds(abs(z)), np.ones(10), is_ratio=True)
    assert joined.estimate.item() == pytest.approx(np.sqrt(np.mean(z**2)))


def test_a_patch_lies_in_one_group_and_on_one_side_of_a_border():
    rng = np.random.default_rng(0)
    group, x, y = rng.integers(0, 5, 3000), rng.normal(size=3000), rng.integers(0, 4, 3000)
    patch = median_patches(group, [x, y.astype(float)], [x > 1], fewest_rows=10)
    assert np.bincount(patch).min() >= 10 and patch.max() > 60
    for label in (group, x > 1):
        assert len(set(zip(patch, label, strict=True))) == patch.max() + 1
