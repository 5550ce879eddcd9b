"""Level and power of the verdict engine. Each group of one large table is an independent run."""

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk
from benchmarks.simulations.groups import DESIGNS, outcomes, scores, verdicts_of


def level(n_runs=4000, n_rows=250):
    """Percent of calibrated groups whose raw p-value is at most 5% / 0.5%."""
    rng, table = np.random.default_rng(0), {}
    for name, options in DESIGNS.items():
        z, design = scores(rng, n_runs, n_rows, **options)
        for kind in ("normal", "common", "rare"):
            verdicts = verdicts_of(*outcomes(kind, z, rng), n_runs, rng, **design)
            for check, p in zip(verdicts.checks, verdicts.effects.pvalue.T, strict=True):
                rates = f"{100 * (p <= 0.05).mean():.1f} / {100 * (p <= 0.005).mean():.2f}"
                table.setdefault(name, {})[f"{kind} {check.label}"] = rates
    return pd.DataFrame(table).T


def power(n_runs=1000, n_rows=250):
    """Percent of groups in which a bias of so many standard deviations has a raw p <= 0.5%."""
    rng, table = np.random.default_rng(0), {}
    for name, options in DESIGNS.items():
        z, design = scores(rng, n_runs, n_rows, **options)
        for bias in (0.5, 1, 5):
            effects = verdicts_of(*outcomes("normal", z + bias, rng), n_runs, rng, **design).effects
            table.setdefault(name, {})[bias] = 100 * (effects.pvalue[:, 0] <= 0.005).mean()
    return pd.DataFrame(table).T


def bounds(n_runs=2000, n_rows=500):
    """Percent of groups whose 95% bound on the spread is wrong: upper / lower."""
    rng, table = np.random.default_rng(0), {}
    for name, errors in {
        "normal": stats.norm(),
        "Laplace": stats.laplace(),
        "t5": stats.t(5),
    }.items():
        z = errors.rvs(n_runs * n_rows, random_state=rng) / errors.std()
        effects = verdicts_of(*outcomes("normal", z, rng), n_runs, rng).effects
        table[name] = (effects.upper[:, 1] < 1).mean(), (effects.lower[:, 1] > 1).mean()
    return 100 * pd.DataFrame(table, ["upper", "lower"]).T


def guards(n_rows_in_all=300_000):
    """Percent of groups that are trusted (and that bounds and side checks alone would trust)."""
    rng, table = np.random.default_rng(0), {}
    for n_rows in (150, 300, 1000, 3000):
        n_runs = n_rows_in_all // n_rows
        x, z = rng.random((n_rows_in_all, 2)), rng.normal(size=n_rows_in_all)
        halves, stripes = (np.where(np.floor(k * x[:, 0]) % 2, 1, -1) for k in (2, 16))
        errors = {
            "calibrated": z,
            "halves off by 0.15": z + 0.15 * halves,
            "halves off by 0.4": z + 0.4 * halves,
            "halves with spread 0.6 and 1.28": z * np.sqrt(1 + 0.64 * halves),
            "16 stripes off by 0.8": 0.6 * z + 0.8 * stripes,
            "t5": rng.standard_t(5, len(z)) * 0.6**0.5,
            "t20": rng.standard_t(20, len(z)) * 0.9**0.5,
            "gamma(4)": (rng.gamma(4, size=len(z)) - 4) / 2,
        }
        cases = {name: outcomes("normal", values, rng) for name, values in errors.items()}
        for gap in (0, 0.1):
            y = (rng.random(len(z)) < 0.3 + gap * halves).astype(float)
            cases[f"30% events, halves off by {gap}"] = y, tk.Probabilities(np.full(len(z), 0.3))
        for name, case in cases.items():
            verdicts = verdicts_of(*case, n_runs, rng, [x])
            unguarded = ~(verdicts.doubts["wide bounds"] | verdicts.doubts["outside tolerance"])
            shares = f"{100 * verdicts.is_trusted.mean():.1f} ({100 * unguarded.mean():.1f})"
            table.setdefault(name, {})[f"{n_rows} rows"] = shares
    return pd.DataFrame(table).T


STUDIES = [level, power, bounds, guards]
