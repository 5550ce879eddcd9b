"""The parts of the search, each against a slow and obvious version."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

import trustkit as tk
from benchmarks import cases
from trustkit.auditing.candidates import make_views
from trustkit.auditing.patches import _best_cut, patch_cost
from trustkit.auditing.scanning import Scanner, _rule
from trustkit.auditing.space import SearchSpace, range_cost, subset_cost
from trustkit.auditing.strength import MIN_ROWS, TOTAL, row_tallies, strength
from trustkit.measures.evidence import gather_evidence
from trustkit.rows.checked import check_rows


def prepared(kind):
    rng = np.random.default_rng(0)
    x, y, prediction, reference, _ = cases.calibrated(kind, 300, rng)
    rows = check_rows(x.assign(group=rng.choice(list("abc"), 300)), y, prediction, reference)
    space = SearchSpace(rows)
    views = make_views(space, rows, rng)
    tallies = row_tallies(gather_evidence(rows.y, prediction, rng))
    return prediction, space, views, Scanner(views, 300, prediction.aspects), tallies


def test_a_candidates_sums_are_those_of_the_rows_that_follow_its_rule():
    _, space, views, scanner, tallies = prepared("normal")
    rng = np.random.default_rng(1)
    for view, (_, sums) in zip(views, scanner.scores(np.arange(300), tallies), strict=True):
        for candidate in rng.integers(sums.shape[2], size=5):
            rows = space.rows_of(_rule(view, candidate))
            np.testing.assert_allclose(
                sums[:, :, candidate].T, tallies[rows].sum(axis=0), atol=1e-9
            )


@pytest.mark.parametrize("kind", ["normal", "three classes"])
def test_simulated_maxima_equal_scanning_each_simulation(kind):
    prediction, _, _, scanner, tallies = prepared(kind)
    draws = prediction.simulate_residuals(12, np.random.default_rng(2))
    fast = scanner.null_maxima(tallies, lambda rows, batch: draws[rows, :, batch], 12)
    for resample in range(12):
        tallies[:, :, TOTAL] = draws[:, :, resample]
        assert fast[resample] == pytest.approx(
            scanner.seeds(np.arange(300), tallies)[0].score, abs=1e-3
        )


@pytest.mark.parametrize(
    "p", [np.full(40, 0.01), np.tile([0.02, 0.98], 20), np.linspace(0.1, 0.9, 40)]
)
def test_strength_bounds_the_tail_of_a_count(p):
    counts, exact = np.arange(41), stats.poisson_binom(p)
    pmf = exact.pmf(counts)
    tail = np.where(counts > p.sum(), pmf[::-1].cumsum()[::-1], pmf.cumsum())
    bound = np.exp(-strength("event", 40, counts - p.sum(), p @ (1 - p), p.sum()))
    assert (tail <= bound * (1 + 1e-6)).all()


def test_strength_bounds_the_tails_of_normal_scores():
    n, squares = MIN_ROWS, np.geomspace(0.1, 200, 50)
    bound = np.exp(-strength("spread", n, (squares - n) / 2**0.5, n, 0))
    assert (np.minimum(stats.chi2.cdf(squares, n), stats.chi2.sf(squares, n)) <= bound).all()
    assert strength("location", 25, 15.0, 25, 0) == pytest.approx(3**2 / 2)


@pytest.mark.parametrize("n", [2, 3, 9])
def test_the_costs_of_all_choices_fit_in_the_budget(n):
    ranges = [range_cost(a, b, n) for a, b in combinations(range(n + 1), 2)]
    subsets = [subset_cost(k, n) for k in range(1, n) for _ in combinations(range(n), k)]
    assert np.exp(-np.array(ranges)).sum() <= 1
    assert np.exp(-np.array(subsets)).sum() == pytest.approx(1 - 1 / n)


def test_the_cut_is_the_best_of_all_patches_and_their_costs_fill_the_budget():
    gain = np.random.default_rng(3).integers(-8, 9, (3, 3)) / 2
    patches = np.array(list(product([False, True], repeat=9))).reshape(-1, 3, 3)

    def worth(patch):
        return gain[patch].sum() - np.diff(patch, axis=0).sum() - np.diff(patch, axis=1).sum()

    assert worth(_best_cut(gain)) == max(map(worth, patches))
    assert sum(np.exp(-patch_cost(patch)) for patch in patches) == pytest.approx(1)


def test_the_compiled_sums_give_the_sparse_sums_audit(monkeypatch):
    x, y, prediction, *_ = cases.subgroup(np.random.default_rng(0))
    monkeypatch.setattr("trustkit.auditing.binned_sums.MOST_SPARSE_MEMBERSHIPS", np.inf)
    sparse = tk.audit(x, y, prediction, n_resamples=99, rng=0)
    monkeypatch.setattr("trustkit.auditing.binned_sums.MOST_SPARSE_MEMBERSHIPS", 0)
    compiled = tk.audit(x, y, prediction, n_resamples=99, rng=0)
    np.testing.assert_allclose(compiled.null_distribution, sparse.null_distribution, atol=1e-3)
    assert compiled.description.values.tolist() == sparse.description.values.tolist()
