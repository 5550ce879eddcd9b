"""Figures of merit for the audit's steps, with a row for each seeded problem."""

from functools import cache
from itertools import permutations, product
from unittest.mock import patch

import numpy as np
import pandas as pd

import trustkit as tk
from benchmarks import cases, real_cases
from benchmarks.arena_audit import SHARES, audit, is_within
from benchmarks.arena_compare import best_overlap
from benchmarks.cases import flagged, overlap
from benchmarks.forecast_problems import Network
from trustkit.auditing import auditor
from trustkit.auditing.residuals import Summands, recentred, searched_residuals
from trustkit.rows.checked import check_rows

_learned = {}


def quick_audit(key, *arguments, **options):
    """The learner's fit is kept under `key`, since the heuristics come after it."""
    learn_error = auditor.learn_error

    def kept(rows, seed):
        return _learned.get(key) or _learned.setdefault(key, learn_error(rows, seed))

    with patch.object(auditor, "learn_error", kept):
        return audit(*arguments, **{"n_resamples": 39, **options})


load = cache(real_cases.load)


def standard(n_rows):
    return tk.Normal(np.zeros(n_rows), std=1)


def twin_verdicts(n_draws=4):
    """The twins' pooled shares in percent, for fresh draws of their outcomes."""
    records = []
    for draw, name in product(range(n_draws), real_cases.names()):
        (x, _, prediction, twin), rng = load(name), np.random.default_rng(draw)
        if twin.empty:
            continue
        is_event = "twin_p" in twin
        y = (
            rng.random(len(x)) < twin.twin_p
            if is_event
            else rng.normal(twin.twin_mean, twin.twin_std)
        )
        result = quick_audit((name, draw), x, np.asarray(y), prediction, max_findings=1)
        rows = {"trusted": flagged(result, "trusted"), "flagged": flagged(result)}
        rows |= {"sound": is_within(twin, prediction, 1), "gross": ~is_within(twin, prediction, 2)}
        for share, (part, whole) in SHARES.items():
            records.append((draw, share, (rows[part] & rows[whole]).mean(), rows[whole].mean()))
    sums = pd.DataFrame(records, columns=["draw", "share", "part", "whole"])
    sums = sums.groupby(["draw", "share"], sort=False).sum()
    return (100 * sums.part / sums.whole).unstack(sort=False)


def planted_verdicts(n_runs=6):
    """Sharp faults of every shape, in percent."""
    faults = {"subgroup": cases.subgroup, "two discs": cases.two_discs}
    faults["disc among 20"] = lambda rng: cases.noisy_shape("disc", rng, n_columns=20)
    for shape in cases.SHAPES:
        faults[f"noisy {shape}"] = lambda rng, shape=shape: cases.noisy_shape(shape, rng)
    for shape in ("disc", "wave", "crescent"):
        faults[f"biased {shape}"] = lambda rng, shape=shape: cases.biased_shape(shape, rng)
    records = {}
    for (name, draw), run in product(faults.items(), range(n_runs)):
        case = draw(np.random.default_rng([7, run]))
        result = quick_audit((name, run), *case[:3], max_findings=1)
        trusted = flagged(result, "trusted")
        records[name, run] = {
            "IoU": overlap(flagged(result), case.faulty),
            "sound rows trusted": trusted[~case.faulty].mean(),
            "faulty rows trusted": trusted[case.faulty].mean(),
        }
    return 100 * pd.DataFrame(records).T


def fresh_findings():
    """Each case's findings on rows that did not choose them, by halves both ways round."""
    records = {}
    for name, parts in product(real_cases.names(), permutations(["calibrate", "test"])):
        fitted, fresh = (load(name, part)[:3] for part in parts)
        result = quick_audit((name, parts), *fitted)
        again = tk.remeasure(result, *fresh, nan_policy="keep", rng=0)
        none = np.char.startswith(result.finding_aspect.values, "spread")
        stated, found = (each.finding_effect.values - none for each in (result, again))
        records[name, parts[0]] = {
            "log of fresh evidence": np.log1p(_evidence_in_findings(again, *fresh)),
            "findings": len(stated),
            "conditions": result.finding_uses.sum("feature").mean().item()
            if len(stated)
            else np.nan,
            "effect's excess, %": 100 * np.median(stated / found - 1) if len(stated) else np.nan,
        }
    return pd.DataFrame(records).T


def _evidence_in_findings(result, x, y, prediction):
    """The log likelihood ratio of each finding in turn, beyond the earlier ones."""
    left = searched_residuals(check_rows(None, y, prediction), np.random.default_rng(0))
    left, names, total = recentred(left, np.ones(len(y), bool)), [c.name for c in left.checks], 0
    for inside, aspect in zip(
        result.in_finding.values.T, result.finding_aspect.values, strict=True
    ):
        if inside.any():
            j = names.index(aspect)
            total += Summands.of(left, j).log_ratio(inside)
            left = recentred(left, inside)
    return total


def subtle_verdicts(n_runs=8):
    """Faults near the tolerance's edge, too fine for the learner, or of nearly all rows."""
    records = []
    for run in range(n_runs):
        rng = np.random.default_rng([15, run])
        x = cases.inputs(4000, rng)
        board = (-1) ** (np.floor(8 * x.x1) + np.floor(8 * x.x2))
        outcomes = {
            "slight": rng.normal(0.19, 1, 4000),
            "board": rng.normal(0.6 * board, 0.8),
            "wide": rng.normal(0, np.where(x.x2 > 0.7, 1, 2)),
        }
        slight, board, wide = (
            quick_audit((name, run), x, y, standard(4000), max_findings=1)
            for name, y in outcomes.items()
        )
        records.append(
            {
                "slight bias trusted": flagged(slight, "trusted").mean(),
                "checkerboard trusted": flagged(board, "trusted").mean(),
                "general fault outlined": "rule" in wide,
            }
        )
    return 100 * pd.DataFrame(records).astype(float)


def planted_findings(n_runs=12):
    """The IoU of the best finding in percent, and how many sets of stations are found."""
    places = {
        "three columns": (lambda x: (x.x1 > 0.2) & (x.x2 < 0) & (abs(x.x3) < 0.3), 0.6),
        "extreme rows": (lambda x: x.income > x.income.quantile(0.996), 2.0),
    }
    records = []
    for run in range(n_runs):
        rng, record = np.random.default_rng([8, run]), {}
        for name, (place, bias) in places.items():
            x = cases.inputs(5000, rng, 5).assign(income=rng.lognormal(size=5000))
            inside = place(x).to_numpy()
            result = quick_audit((name, run), x, rng.normal(bias * inside), standard(5000))
            record[name] = 100 * best_overlap(result, inside)
        x, y, ensemble, day = Network(100, rng).days(15)
        result = quick_audit(("stations", run), x[["station"]], y, ensemble, clusters=day)
        records.append(record | {"sets of stations": result.sizes["finding"]})
    return pd.DataFrame(records)


def power(n_runs=30):
    """How often the overall test rejects a faint fault in 1,500 rows of 20 columns, in percent."""
    biases = {
        "everywhere": lambda x: 0.08 + 0 * x.x1,
        "a quarter": lambda x: 0.22 * (x.x1 > 0.5),
        "a corner": lambda x: 1.0 * ((x.x1 > 0.6) & (x.x2 > 0.6)),
        "all columns": lambda x: 0.085 * x.sum(axis=1),
    }
    records = {}
    for (name, bias), run in product(biases.items(), range(n_runs)):
        rng = np.random.default_rng([9, run])
        x, prediction = cases.inputs(1500, rng, 20), standard(1500)
        result = quick_audit(
            (name, run), x, rng.normal(bias(x)), prediction, n_resamples=199, max_findings=1
        )
        records.setdefault(name, []).append(result.overall_pvalue.item() <= 0.05)
    return 100.0 * pd.DataFrame(records)
