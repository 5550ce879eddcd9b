"""False alarms of Voronoi regions, and of regions and audits on clustered rows."""

import numpy as np
import pandas as pd

import trustkit as tk
from benchmarks.simulations import cases
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.rescoring import Rescorer

ALPHA = 0.05


def _generators(n_runs):
    return [np.random.default_rng(seed) for seed in range(n_runs)]


def _calibrated_regions(kind, rng):
    case = cases.calibrated(kind, 1000, rng)
    return tk.trust_regions(case.x, case.y, case.prediction, case.reference, rng=rng)


def level(n_runs=1000):
    """Of 1,000 runs of 1,000 calibrated rows, those in which any adjusted p is at most 0.05."""
    alarms = {}
    for kind in cases.KINDS:
        results = (_calibrated_regions(kind, rng) for rng in _generators(n_runs))
        alarms[kind] = sum(result.pvalue.min().item() <= ALPHA for result in results)
    return pd.DataFrame({"alarms": alarms})


def any_threshold(n_runs=200):
    """Of 200 calibrated runs, those with an alarm at any stop of the threshold slider."""
    alarms = {"pvalue": 0, "pvalue_any_threshold": 0}
    for rng in _generators(n_runs):
        slider = Rescorer(_calibrated_regions("normal", rng))
        stops = [slider.at(quantile=quantile) for quantile in THRESHOLD_STOPS]
        for name in alarms:
            alarms[name] += any(stop[name].min() <= ALPHA for stop in stops)
    return pd.DataFrame({"alarms": alarms})


def clusters(n_runs=100):
    """The percentage of runs with an alarm, on 1,000 rows in 50 clusters."""
    designs = {
        "normal": {"kind": "normal"},
        "spread": {"kind": "spread"},
        "rare events": {"kind": "rare events"},
        "unequal clusters": {"kind": "normal", "is_unequal": True},
        "power: half is off by 0.5 std": {"kind": "normal", "shift": 0.5},
        "power: half is off by 1 std": {"kind": "normal", "shift": 1},
    }
    table = {}
    for name, design in designs.items():
        pvalues = pd.DataFrame(_clustered_pvalues(design, rng) for rng in _generators(n_runs))
        table[name] = 100 * (pvalues <= ALPHA).mean()
    return pd.DataFrame(table).T


def _clustered_pvalues(design, rng):
    case, labels = cases.clustered(rng=rng, **design)
    quadrants = tk.group_regions(case.x > 0)
    ignoring = tk.score_regions(quadrants, case.y, case.prediction, clusters=False)
    scored = tk.score_regions(quadrants, case.y, case.prediction, clusters=labels, rng=rng)
    audited = tk.audit(
        case.x, case.y, case.prediction, clusters=labels, n_resamples=99, max_findings=1, rng=rng
    )
    return {
        "ignoring clusters": ignoring.pvalue.min().item(),
        "regions": scored.pvalue.min().item(),
        "audit": audited.overall_pvalue.item(),
    }


STUDIES = [level, any_threshold, clusters]
