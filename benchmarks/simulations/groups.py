"""Many groups of rows in one table, each of which is an independent run of the verdict engine."""

import numpy as np
from scipy import special

import trustkit as tk
from trustkit.measures.evidence import gather_evidence
from trustkit.measures.unevenness import Neighbours
from trustkit.measures.verdicts import Settings, group_verdicts
from trustkit.rows.design import SamplingDesign

SETTINGS = Settings.checked(0.05, None, None, 0)
DESIGNS = {
    "independent": {},
    "weights, sigma 1": {"weight_sigma": 1},
    "weights, sigma 2": {"weight_sigma": 2},
    "50 clusters": {"n_clusters": 50},
    "12 clusters": {"n_clusters": 12},
    "3 clusters": {"n_clusters": 3},
    "12 unequal clusters": {"n_clusters": 12, "size_sigma": 1},
    "50 unequal, weights": {"n_clusters": 50, "size_sigma": 1, "weight_sigma": 1},
    "12 clusters, share 0.9": {"n_clusters": 12, "shared": 0.9},
    "30 clusters, share 0.9": {"n_clusters": 30, "shared": 0.9},
}


def scores(rng, n_runs, n_rows, weight_sigma=0, n_clusters=0, size_sigma=0, shared=0.3):
    """Standard normal scores for `n_runs` groups of `n_rows`, and their weights and clusters."""
    z, design = rng.normal(size=n_runs * n_rows), {}
    if weight_sigma:
        design["weights"] = rng.lognormal(0, weight_sigma, len(z))
    if n_clusters:
        sizes = rng.lognormal(0, size_sigma, (n_runs, n_clusters))
        counts = rng.multinomial(n_rows, sizes / sizes.sum(axis=1, keepdims=True)).ravel()
        design["clusters"] = np.repeat(np.arange(len(counts)), counts)
        cluster_effect = rng.normal(size=len(counts))[design["clusters"]]
        z = np.sqrt(shared) * cluster_effect + np.sqrt(1 - shared) * z
    return z, design


def outcomes(kind, z, rng):
    """Outcomes with these scores, and their calibrated prediction."""
    if kind == "normal":
        return z, tk.Normal(np.zeros(len(z)), std=1)
    p = special.expit(rng.normal({"common": 0, "rare": -4}[kind], 1, len(z)))
    return (special.ndtr(z) < p).astype(float), tk.Probabilities(p)


def verdicts_of(y, prediction, n_runs, rng, tables=None, weights=None, clusters=None):
    evidence = gather_evidence(y, prediction, SamplingDesign(len(y), weights, clusters), rng)
    groups = np.repeat(np.arange(n_runs), len(y) // n_runs)
    neighbours = None if tables is None else Neighbours(evidence, tables)
    return group_verdicts(evidence, groups, n_runs, SETTINGS, neighbours=neighbours)
