"""False alarms, location and trust of the partitions and the audit.

Run `python -m benchmarks.trust [study ...]`, with studies from regions, audit, location, clusters.
"""

import sys

import numpy as np

import trustkit as tk
from benchmarks import cases
from benchmarks.cases import flagged, overlap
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


def audit():
    """Runs of 400 calibrated rows, with 99 resamples, in which the audit finds anything."""
    for kind in cases.KINDS:
        alarms = 0
        for rng in generators(N_RUNS):
            result = tk.audit(*cases.calibrated(kind, 400, rng)[:3], n_resamples=99, rng=rng)
            alarms += bool(result.is_finding.any())
        show(kind, f"{alarms} of {N_RUNS}")


def location():
    """With default settings: how well planted faults are outlined, and what is trusted."""
    planted = {
        "disc, noise": (lambda rng: cases.noisy_shape("disc", rng), 40),
        "disc, 18 more columns": (lambda rng: cases.noisy_shape("disc", rng, n_columns=20), 40),
        "subgroup": (cases.subgroup, 40),
    }
    for shape in list(cases.SHAPES)[1:]:
        planted[f"{shape}, noise"] = (lambda rng, s=shape: cases.noisy_shape(s, rng), 15)
        planted[f"{shape}, probability"] = (lambda rng, s=shape: cases.biased_shape(s, rng), 15)
    for name, (make, n_runs) in planted.items():
        runs = np.array([_judge_audit(make(rng), rng) for rng in generators(n_runs)])
        _, sound, faulty, spurious, named = runs.mean(axis=0)
        show(
            name,
            f"IoU {np.median(runs[:, 0]):.2f}; sound rows trusted {sound:.0%}; trusted rows faulty "
            f"{faulty:.1%}; runs with a spurious finding {spurious:.0%}, naming just x1 and x2 "
            f"{named:.0%} ({n_runs} runs)",
        )
    results = (tk.audit(*cases.calibrated("normal", 3000, r)[:3], rng=r) for r in generators(40))
    shares = [flagged(result, "trusted").mean() for result in results]
    show("calibrated", f"trusted: mean {np.mean(shares):.0%}, least {min(shares):.0%} (40 runs)")


def _judge_audit(case, rng):
    result = tk.audit(*case[:3], rng=rng)
    trusted, region = flagged(result, "trusted"), result.sample_region.values
    findings = np.flatnonzero(result.is_finding)
    return (
        overlap(flagged(result), case.faulty),
        trusted[~case.faulty].mean(),
        (trusted & case.faulty).sum() / max(trusted.sum(), 1),
        any(not case.faulty[region == k].any() for k in findings),
        len(findings) and result.feature[result.uses_feature[0]].values.tolist() == ["x1", "x2"],
    )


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
    studies = {study.__name__: study for study in (regions, audit, location, clusters)}
    for chosen in sys.argv[1:] or studies:
        print(f"\n{studies[chosen].__doc__}")
        studies[chosen]()
