"""The tests on batch means, against SciPy and by simulation."""

from itertools import count

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations.drift import COURSES, drift_pvalue, sequence
from tests.levels import assert_level_holds
from trustkit.measures.drift import BatchMeans, leaves_tolerance, timing_of
from trustkit.rows.design import SamplingDesign
from trustkit.rows.periods import Periods
from trustkit.rows.times import Times

N = 3200
PERIODS = Periods.of(Times.read(np.arange(N)), SamplingDesign(N))
NOISE = np.random.default_rng(0).normal(size=N)
PASSED = np.arange(N) / N


def series(values, tolerance=0.25):
    return BatchMeans.of(values, np.ones(N, bool), PERIODS, tolerance)


def test_the_periods_are_compared_by_an_analysis_of_variance():
    by_period = NOISE.reshape(8, 4, 100).mean(axis=2)
    assert series(NOISE, 0).by_period.pvalue == pytest.approx(stats.f_oneway(*by_period).pvalue)


def test_the_step_is_the_best_of_the_t_tests_with_bonferronis_correction():
    values = NOISE + 0.2 * (PASSED >= 0.75)
    means = values.reshape(32, 100).mean(axis=1)
    pvalues = [stats.ttest_ind(means[:cut], means[cut:]).pvalue for cut in range(2, 31)]
    assert 29 * min(pvalues) < 1
    assert series(values, 0).step.pvalue == pytest.approx(29 * min(pvalues))


def test_a_change_within_the_tolerance_is_no_drift_however_clear():
    assert series(0.2 * (PASSED >= 0.5)).clearest_change.pvalue == 1
    assert series(0.3 * (PASSED >= 0.5)).clearest_change.pvalue < 1e-9


def test_a_drift_between_two_tolerable_levels_does_not_leave_the_tolerance():
    assert not leaves_tolerance([series(np.where(PASSED < 0.5, -0.2, 0.2))], 0.05)
    assert leaves_tolerance([series(np.where(PASSED < 0.5, -0.1, 0.3))], 0.05)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("truth", "course", "change"),
    [
        ("throughout", "throughout", 0),
        ("since", "since", 19),
        ("until", "until", 13),
        ("lately", "since", 30),
        ("varies", "varies", 0),
    ],
)
def test_each_course_is_named(truth, course, change, sign):
    values = NOISE + sign * COURSES[truth](PASSED).astype(float)
    assert timing_of(series(values), sign, 0.05) == (course, change)


def test_a_fault_that_grew_held_throughout_and_a_faint_one_is_unclear():
    assert timing_of(series(NOISE + 1 + (PASSED > 0.5)), 1, 0.05).course == "throughout"
    assert timing_of(series(10 * NOISE), 1, 0.05).course == "unclear"


@pytest.mark.parametrize("options", [{}, {"lasting": 0.7}, {"rate": 0.03}], ids=str)
def test_false_alarms(options):
    seeds = count()
    assert_level_holds(lambda: drift_pvalue(sequence(next(seeds), n_rows=1000, **options)) <= 0.05)
