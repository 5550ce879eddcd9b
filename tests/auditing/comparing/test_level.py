"""Equally good models get no winner and no place. The long runs are in benchmarks/."""

import itertools

import numpy as np
import pytest

import trustkit as tk
from benchmarks.simulations import comparisons as problems
from tests.levels import assert_level_holds


@pytest.mark.parametrize("problem", problems.TIES, ids=lambda problem: problem.__name__)
def test_a_tie_seldom_gets_a_winner_or_a_place(problem):
    seeds = itertools.count()

    def raises_alarm():
        tie = problem(1000, np.random.default_rng(next(seeds)))
        result = tie._replace(x=tie.x[["age", "x1"]]).compare()
        return bool(result.best.item() or result.sizes["finding"])

    assert_level_holds(raises_alarm)


def test_no_event_at_all_does_not_prove_the_lower_chance_better():
    """Every row favours it by the same amount, so Student's t would be infinite."""

    def best(n_rows):
        models = {str(p): tk.Probabilities(np.full(n_rows, p)) for p in (0.001, 0.002)}
        return tk.compare(None, np.zeros(n_rows), models, audit=False).best.item()

    assert (best(1000), best(20_000)) == ("", "0.001")


def test_copies_of_a_row_count_once_if_they_are_a_cluster():
    y = np.random.default_rng(0).normal(size=100)

    def width(copies, **options):
        models = {str(m): tk.Normal(np.full(100 * copies, m), std=1) for m in (0.0, 0.5)}
        result = tk.compare(None, y.repeat(copies), models, audit=False, **options)
        return float((result.difference_upper - result.difference_lower).max())

    assert width(25, clusters=np.arange(100).repeat(25)) == pytest.approx(width(1), rel=0.01)
    assert width(25) == pytest.approx(width(1) / 5, rel=0.1)
