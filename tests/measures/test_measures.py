import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, metrics

import trustkit as tk
from trustkit.measures.binomial import count_pvalue
from trustkit.measures.evidence import equal_width_bins
from trustkit.measures.inference import holm, simulated_pvalue

# Two sharp rows with errors 2 and 0, and two wide ones with errors 1 and 1.
Y, NORMAL = [2, 0, 1, -1], tk.Normal([0, 0, 0, 0], std=[1, 1, 2, 2])


def test_regression_measures_by_hand():
    assert tk.uce(Y, NORMAL) == pytest.approx(abs(1.5 - 2.5))
    assert tk.uce(Y, NORMAL, n_bins=2) == pytest.approx((abs(2 - 1) + abs(1 - 4)) / 2)
    assert tk.ence(Y, NORMAL, n_bins=2) == pytest.approx((2**0.5 - 1 + 0.5) / 2)
    assert tk.qce(Y, NORMAL, levels=0.6) == pytest.approx(0.15)
    assert tk.qce(Y, NORMAL, levels=0.6, n_bins=2) == pytest.approx((0.1 + 0.4) / 2)
    assert tk.anees(Y, NORMAL) == pytest.approx((4 + 0 + 0.25 + 0.25) / 4)
    assert (tk.coverage(Y, NORMAL), tk.coverage(Y, NORMAL, level=0.99)) == (0.75, 1)
    assert tk.nll(Y, NORMAL) == pytest.approx(-stats.norm(0, NORMAL.std).logpdf(Y).mean())


def test_class_measures_equal_scikit_learn():
    rng = np.random.default_rng(0)
    p, y = rng.random(500), rng.integers(2, size=500)
    prediction = tk.Probabilities(p)
    observed, predicted = calibration.calibration_curve(y, p, n_bins=10)
    assert tk.ece(y, prediction) == pytest.approx(
        np.histogram(p, 10, (0, 1))[0] @ abs(observed - predicted) / 500
    )
    assert tk.mse(y, prediction) == pytest.approx(metrics.brier_score_loss(y, p))
    np.testing.assert_allclose(tk.calibration_curve(y, prediction).observed[0], observed)
    table, labels = rng.dirichlet([1, 1, 1], 500), rng.integers(3, size=500)
    assert tk.nll(labels, tk.Probabilities(table)) == pytest.approx(metrics.log_loss(labels, table))


def test_several_classes_are_binned_by_the_likeliest():
    assert tk.ece([0, 1], tk.Probabilities([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])) == pytest.approx(
        0.3
    )


def test_a_measure_without_meaning_says_so():
    interval = tk.Interval([0, 0], [1, 1], level=0.8)
    assert tk.coverage([1, 2], interval) == 0.5
    with pytest.raises(ValueError, match=r"UCE needs the variance.*It has coverage"):
        tk.uce([1, 2], interval)
    with pytest.raises(ValueError, match=r"interval's own, 0\.8"):
        tk.coverage([1, 2], interval, level=0.95)


@pytest.mark.parametrize("shape", [(1, 1), (0.05, 0.05), (0.1, 10), (5, 5)])
@pytest.mark.parametrize("n", [3, 20, 200])
def test_counts_of_unequal_events_keep_their_level(shape, n):
    p, counts = np.random.default_rng(n).beta(*shape, n), np.arange(n + 1.0)
    bins, pmf = equal_width_bins(p, 20), stats.poisson_binom(p).pmf(counts)
    trials, expected = (np.tile(np.bincount(bins, w, 20), (n + 1, 1)) for w in (None, p))
    found = count_pvalue(counts, trials, expected / trials.clip(min=1))
    exact = 2 * np.minimum(pmf.cumsum(), pmf[::-1].cumsum()[::-1])
    for level in (0.05, 1e-3, 1e-6):
        assert pmf[found <= level].sum() <= level
    near_alpha = (exact > 0.005) & (exact < 0.2)
    np.testing.assert_allclose(found[near_alpha], exact[near_alpha], rtol=0.35)


def test_holm_equals_its_step_down_rule():
    p = np.random.default_rng(1).random(30) ** 6
    passes = np.sort(p) <= 0.05 / np.arange(30, 0, -1)
    assert 0 < passes.argmin() == (holm(p) <= 0.05).sum()


def test_simulated_pvalue_counts_the_observation_itself():
    assert simulated_pvalue(np.array([-1, 2, 9]), np.arange(4.0)).tolist() == [1, 0.6, 0.2]
