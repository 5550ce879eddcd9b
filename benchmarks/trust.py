"""False alarms of Voronoi regions, and of regions and audits on clustered rows.

Run `python -m benchmarks.trust [study ...]`, with studies from regions, clusters.
"""

import sys

import numpy as np

import trustkit as tk
from benchmarks import cases
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.rescoring import Rescorer

N_RUNS = 1000


def generators(n_runs):
    return map(np.random.default_rng, range(n_runs))


def show(name, figures):
    print(f"{name:<34}{figures}", flush=True)


def regions():
    """Runs of 1,000 calibrated rows in which any Voronoi region has an adjusted p <= 0.05."""
    for kind in cases.KINDS:
        alarms = 0
        for rng in generators(N_RUNS):
            result = tk.trust_regions(*cases.calibrated(kind, 1000, rng)[:4], rng=rng)
            alarms += bool(result.pvalue.min() <= 0.05)
        show(kind, f"{alarms} of {N_RUNS}")
    alarms = np.zeros(2, dtype=int)
    for rng in generators(200):
        slider = Rescorer(tk.trust_regions(*cases.calibrated("normal", 1000, rng)[:4], rng=rng))
        stops = [slider.at(quantile=quantile) for quantile in THRESHOLD_STOPS]
        for k, name in enumerate(("pvalue", "pvalue_any_threshold")):
            alarms[k] += min(stop[name].min() for stop in stops) <= 0.05
    show("normal, at any slider stop", f"{alarms[0]} of 200 by pvalue, {alarms[1]} by the other")


def clusters(n_runs=100):
    """Share of runs with an alarm, on 1,000 rows in 50 clusters."""
    designs = {
        "normal": {"kind": "normal"},
        "spread": {"kind": "spread"},
        "rare events": {"kind": "rare events"},
        "unequal clusters": {"kind": "normal", "is_unequal": True},
        "power: half is off by 0.5 std": {"kind": "normal", "shift": 0.5},
        "power: half is off by 1 std": {"kind": "normal", "shift": 1},
    }
    for name, design in designs.items():
        alarms = np.zeros(3)
        for rng in generators(n_runs):
            (x, y, prediction, *_), labels = cases.clustered(rng=rng, **design)
            quadrants = tk.group_regions(x > 0)
            pvalues = [
                tk.score_regions(quadrants, y, prediction).pvalue.min(),
                tk.score_regions(quadrants, y, prediction, clusters=labels, rng=rng).pvalue.min(),
                tk.audit(
                    x, y, prediction, clusters=labels, n_resamples=99, max_findings=1, rng=rng
                ).overall_pvalue,
            ]
            alarms += np.array(pvalues) <= 0.05
        show(
            name, "ignoring clusters {:.1%}; regions {:.1%}; audit {:.1%}".format(*alarms / n_runs)
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (regions, clusters)}
    for chosen in sys.argv[1:] or studies:
        print(f"\n{studies[chosen].__doc__}")
        studies[chosen]()
