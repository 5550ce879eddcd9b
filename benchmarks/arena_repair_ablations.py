"""What each of the learner's heuristics earns, by taking it out."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import special

import trustkit as tk
from benchmarks import real_cases
from benchmarks import recalibration_problems as problems
from benchmarks.ablation import ablation_table
from benchmarks.arena_recalibration import clipped_losses
from trustkit.recalibration import blocks
from trustkit.recalibration.learning import learner, proposals, smooth, trees

_grow_local = smooth.SmoothSearch.grow_local


def _nothing(*_):
    return []


HEURISTICS = {
    "the test of the lines": [patch.object(smooth, "LINES_LEVEL", 1)],
    "curves": [patch.object(proposals.Proposer, "curves", _nothing)],
    "the trend": [patch.object(proposals.Proposer, "trend", _nothing)],
    "surfaces and patches": [patch.object(proposals.Proposer, "surfaces", _nothing)],
    "patches": [patch.object(proposals, "PATCH_PRICE", np.inf)],
    "a patch's least share": [patch.object(proposals, "PATCH_SHARE", 0)],
    "a patch's view of the fit": [patch.object(smooth.Posterior, "values_within", lambda *_: 0)],
    "straight rivals": [
        patch.object(proposals, "_best_and_straight", lambda r: [max(r, key=lambda t: t.gain)])
    ],
    "the worst class first": [patch.object(proposals.Proposer, "promise", lambda *_: 0)],
    "prices": [patch.object(proposals.Proposer, "_price", lambda *_: 0)],
    "the surfaces' slack": [patch.object(proposals, "SLACK", 0)],
    "the rough fit of the spread": [
        patch.object(smooth.SmoothSearch, "grow_local", lambda s, o, _, c: _grow_local(s, o, [], c))
    ],
    "overdispersion": [patch.object(blocks, "overdispersion", lambda squares, _: 0 * squares + 1)],
    "random effects of clusters": [patch.object(smooth, "_shared_variance", lambda *_: 0)],
    "trees": [patch.object(trees, "LEAVES", [8]), patch.object(trees, "ROUNDS_PER_LOOK", 0)],
    "growing trees": [patch.object(trees, "LEAVES", [8] * len(trees.LEAVES))],
    "the trees' half start": [patch.object(learner, "TREES_START", 1)],
    "smooth terms unblended": [patch.object(learner, "TO_CORRECT", np.inf)],
    "shrinking the blend": [patch.object(learner, "BY_CHANCE", 1e-9)],
    "widening": [patch.object(learner, "TO_WIDEN", np.inf)],
}


def _faint_lines(x):
    return 0.05 * x.sum(axis=1), 1


def _closed_shops(x):
    return -5 * (x[:, 0] > 1), np.where(x[:, 0] > 1, 0.002, 1)


def _real(name, n_rows):
    """Pinball losses are in the outcome's units, so they count as shares of the model's own."""
    fitted, fresh = (
        real_cases.load(name, *part) for part in [("calibrate", n_rows), ("test", 3000)]
    )
    fix = tk.LocalRecalibrator().fit(*fitted[:3], nan_policy="keep")
    loss = clipped_losses(fresh.y, fix.recalibrate(fresh.x, fresh.prediction)).mean()
    has_units = isinstance(fresh.prediction, tk.Interval | tk.Quantiles)
    return loss / clipped_losses(fresh.y, fresh.prediction).mean() if has_units else loss


def _planted(fault, n_columns, n_rows, rng):
    fitted, fresh = (problems.classification(fault, n, rng, n_columns) for n in (n_rows, 3000))
    p = tk.LocalRecalibrator().fit(*fitted[:3]).recalibrate(fresh.x, fresh.prediction).p
    return -np.mean(special.xlogy(fresh.truth, p) + special.xlog1py(1 - fresh.truth, -p))


def _disc(rng):
    fitted, fresh = (problems.noisy_disc(n, rng) for n in (3000, 6000))
    fix = tk.LocalRecalibrator().fit(*fitted[:3])
    return tk.nll(fresh.y, fix.recalibrate(fresh.x, fresh.prediction))


def _normal(fault, n_columns, rng, cluster_size=1):
    """`fault` gives the true mean and spread. A cluster shares its x, and half of its variance."""
    stated, cluster = tk.Normal(np.zeros(1500), std=1), np.arange(1500) // cluster_size
    x, new_x = (rng.normal(size=(1500, n_columns)).round(1) for _ in range(2))
    (mean, std), noise = fault(x[cluster]), rng.normal(0, 0.5**0.5, (2, 1500))
    y, clusters = mean + std * (noise[0] + noise[1, cluster]), cluster if cluster_size > 1 else None
    fix = tk.LocalRecalibrator().fit(x[cluster], y, stated, clusters=clusters)
    return tk.nll(rng.normal(*fault(new_x), 1500), fix.recalibrate(new_x, stated))


def _losses():
    rng, names = np.random.default_rng(7), real_cases.names()
    losses = {
        "3,000 real rows": [_real(name, 3000) for name in names],
        "300 real rows": [_real(name, 300) for name in names],
        "planted": [_planted(fault, k, 5000, rng) for fault in problems.FAULTS for k in (2, 20)],
        "calibrated": [_planted("calibrated", 5, 300, rng) for _ in range(10)],
        "noisy disc": [_disc(rng) for _ in range(4)],
        "faint lines": [_normal(_faint_lines, 30, rng) for _ in range(2)],
        "closed shops": [_normal(_closed_shops, 2, rng) for _ in range(2)],
        "clusters": [_normal(lambda x: (0 * x[:, 0], 1), 2, rng, 50) for _ in range(3)],
    }
    return 1000 * pd.DataFrame({figure: pd.Series(each) for figure, each in losses.items()})


def heuristics():
    """The change in loss on new rows without each heuristic, in thousandths; about ten minutes."""
    return ablation_table(_losses, HEURISTICS)


STUDIES = [heuristics]
