"""What each heuristic of the verdicts and of `elce_test` earns, in the situation that it is for.

Each heuristic is taken out in turn, and the change is paired. A heuristic whose figures all stay
within their noise has no place in the package.
"""

import time
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import special, stats

import trustkit as tk
from benchmarks import elce_problems, real_cases
from benchmarks import verdicts as study
from benchmarks.ablation import ablation_table, without
from trustkit.kernels import clustered, multiscale, significance, space
from trustkit.measures import effects, evidence, unevenness, verdicts

N_RUNS, MOST_ROWS = 2000, 400_000  # of a situation's simulated regions


def normal_tail(score, skewness):
    return special.ndtr(-score)


Mean, Event = effects._MeanResidual, effects._Event
VERDICT_HEURISTICS = {
    "design effect": without(Mean, "effective_size", property(lambda self: self.size)),
    "worst-case test": without(effects, "_WORST_CASE_SHARE", 1e-300),
    "missed cluster": without(Event, "cluster_variance", Mean.cluster_variance),
    "Student's bounds": without(Mean, "size_for_bounds", lambda self, _: self.effective_size),
    "lumpiness": without(Mean, "lumpiness", 1),
    "variance as predicted": without(
        effects._Location, "row_variance", lambda self: self.variance * self.size
    ),
    "tail inflation": without(effects._Spread, "tail_inflation", lambda self: 1),
    "bins of probability": without(evidence, "_CHANCE_BINS", 1),
    "worth in coins": without(Event, "worth_in_coins", lambda self: 1),
    "rule of three": without(effects, "_UNSEEN_SURPRISES", 1e-9),
    "events on heavy rows": without(Event, "worth_if_weighted", lambda self, worth: worth),
    "side checks": [
        patch.object(kind, "side_checks", lambda *_: [])
        for kind in (tk.Normal, tk.Probabilities, tk.Distribution)
    ],
    "shape": without(verdicts.Verdicts, "shape", None),
    "fewest rows for shape": without(verdicts, "_FEWEST_ROWS", 0),
    "skewed null of kurtosis": without(verdicts, "skewed_tail", normal_tail),
    "score cap": [patch.object(module, "SCORE_CAP", 1e4) for module in (evidence, unevenness)],
    "unevenness": without(verdicts.Verdicts, "with_unevenness", lambda self, _: self),
    "short runs": without(unevenness, "_RUN_ROWS", (128, 512, 2048)),
    "long runs": without(unevenness, "_RUN_ROWS", (8, 32)),
    "skewed null of unevenness": without(unevenness, "skewed_tail", normal_tail),
    "single columns": without(unevenness, "together_and_alone", lambda table: [table]),
}


def standard(z):
    return z, tk.Normal(np.zeros(len(z)), std=1)


def events(z, stated, true=None):
    p = np.broadcast_to(stated, z.shape)
    return 1.0 * (special.ndtr(z) < (p if true is None else true)), tk.Probabilities(p)


def sure(x):
    return special.expit(30 * (x[:, 0] - 0.5))


def stripes(x, n):
    return np.where(np.floor(n * x[:, 0]) % 2, 1, -1)


def counts(z, x):
    return stats.poisson(0.1).ppf(special.ndtr(z)), tk.Distribution(stats.poisson(0.1 + 0 * z))


def student(z, x):
    return standard(z / np.sqrt(special.chdtri(5, x[:, 0]) / 3))


def alarm(level, check=0):
    return lambda found: found.effects.pvalue[:, check] <= level


def bound_misses(truth, check=0):
    """Either 95% bound, so 10% are allowed."""
    return lambda v: (v.effects.lower[:, check] > truth) | (v.effects.upper[:, check] < truth)


def trusted(found):
    return found.is_trusted


def blamed_for_shape(found):
    return np.isin(found.reason, ["skew", "heavy tails"])


def situation(make, figure, n_rows, n_columns=0, **design):
    """Each run is a group of rows. `make` turns its scores and uniform `x` into a model's case."""

    def measure():
        rng, n_runs = np.random.default_rng(0), min(N_RUNS, MOST_ROWS // n_rows)
        z, options = study.scores(rng, n_runs, n_rows, **design)
        x = rng.random((len(z), max(n_columns, 1)))
        y, prediction, *weights = make(z, x)
        options |= {"weights": weights[0]} if weights else {}
        tables = unevenness.together_and_alone(x) if n_columns else None
        found = study.verdicts_of(y, prediction, n_runs, rng, tables, **options)
        return pd.DataFrame({"figure": 100.0 * figure(found)})

    return measure


VERDICT_SITUATIONS = {
    "p <= 0.05, calibrated, 50 clusters": (
        situation(lambda z, x: standard(z), alarm(0.05), 250, n_clusters=50),
        ["design effect"],
    ),
    "p <= 0.005, bias of 5, 3 clusters": (
        situation(lambda z, x: standard(z + 5), alarm(0.005), 40, n_clusters=3),
        ["worst-case test"],
    ),
    "p <= 0.05, calibrated 5% events, 30 clusters that share 90%": (
        situation(lambda z, x: events(z, 0.05), alarm(0.05), 400, n_clusters=30, shared=0.9),
        ["missed cluster"],
    ),
    "a bound misses, 50% events, 3 clusters": (
        situation(lambda z, x: events(z, 0.5), bound_misses(0), 200, n_clusters=3),
        ["Student's bounds"],
    ),
    "p <= 0.005, calibrated 5% events, weights with sigma 2": (
        situation(lambda z, x: events(z, 0.05), alarm(0.005), 200, weight_sigma=2),
        ["lumpiness"],
    ),
    "p <= 0.05 for the mean, 40 calibrated counts": (
        situation(counts, lambda v: alarm(0.05, [c.name for c in v.checks].index("mean"))(v), 40),
        ["variance as predicted"],
    ),
    "a bound on spread misses, Student's t5": (
        situation(student, bound_misses(1, check=1), 400),
        ["tail inflation"],
    ),
    "p <= 0.005, a sure model that is too low": (
        situation(lambda z, x: events(z - 0.6, sure(x)), alarm(0.005), 400),
        ["bins of probability"],
    ),
    "trusted, a sure and calibrated model, 200 rows": (
        situation(lambda z, x: events(z, sure(x)), trusted, 200),
        ["worth in coins"],
    ),
    "a bound misses, all but certain and wrong in 3% of 40 rows": (
        situation(
            lambda z, x: events(
                z, 0.998 * (x[:, 0] > 0.5) + 0.001, 0.939 * (x[:, 0] > 0.5) + 0.001
            ),
            bound_misses(-0.0295),
            40,
        ),
        ["rule of three"],
    ),
    "a bound misses, events on a tenth of the rows that weighs double": (
        situation(
            lambda z, x: (*events(z, 0.05, 0.275 * (x[:, 0] < 0.1)), 1.0 + (x[:, 0] < 0.1)),
            bound_misses(0),
            400,
        ),
        ["events on heavy rows"],
    ),
    "trusted, says 10% and 90% for 30% and 70%": (
        situation(
            lambda z, x: events(z, 0.5 + 0.4 * stripes(x, 2), 0.5 + 0.2 * stripes(x, 2)),
            trusted,
            1000,
        ),
        ["side checks"],
    ),
    "trusted, Student's t5": (situation(student, trusted, 1000), ["shape"]),
    "blamed for its shape, 20 calibrated rows, weights with sigma 2": (
        situation(lambda z, x: standard(z), blamed_for_shape, 20, weight_sigma=2),
        ["fewest rows for shape"],
    ),
    "blamed for its shape, 50 calibrated rows": (
        situation(lambda z, x: standard(z), blamed_for_shape, 50),
        ["skewed null of kurtosis"],
    ),
    "trusted, one row in 2,000 is off by 10": (
        situation(
            lambda z, x: standard(z + 10 * (np.arange(len(z)) % 2000 == 0)), trusted, 2000, 1
        ),
        ["score cap"],
    ),
    "trusted, 16 stripes off by 0.8": (
        situation(lambda z, x: standard(0.6 * z + 0.8 * stripes(x, 16)), trusted, 1000, 1),
        ["unevenness", "short runs"],
    ),
    "trusted, 30% events, halves off by 0.07": (
        situation(lambda z, x: events(z, 0.3, 0.3 + 0.07 * stripes(x, 2)), trusted, 1000, 1),
        ["long runs"],
    ),
    "trusted, 200 calibrated rows in 10 columns": (
        situation(lambda z, x: standard(z), trusted, 200, 10),
        ["skewed null of unevenness"],
    ),
    "trusted, 4 stripes off by 0.5 in one of 10 columns": (
        situation(lambda z, x: standard(0.87 * z + 0.5 * stripes(x, 4)), trusted, 2000, 10),
        ["single columns"],
    ),
}


def without_kernels(name, bandwidths=None):
    """Of the default test's kernels, all whose name starts so, or those of some bandwidths."""

    def is_kept(kernel):
        is_meant = bandwidths is None or bandwidths(kernel.bandwidth)
        return not (kernel.name.startswith(name) and is_meant)

    def fewer(*arguments):
        return [k for k in multiscale.multiscale_kernels(*arguments) if is_kept(k.exact)]

    return without(significance, "multiscale_kernels", fewer)


def changed_kernels(change):
    def changed(*arguments):
        return [change(kernel) for kernel in multiscale.multiscale_kernels(*arguments)]

    return without(significance, "multiscale_kernels", changed)


ELCE_HEURISTICS = {
    "overall kernel": without_kernels("overall"),
    "halved bandwidths": without(multiscale, "_MOST_BANDWIDTHS", 1),
    "stop at few neighbours": without(multiscale, "_FEWEST_NEIGHBOURS", 0),
    "stop at duplicates": without(multiscale, "_ONLY_DUPLICATES", np.inf),
    "wide kernel on the prediction": without(multiscale, "_PREDICTION_WIDTHS", (0.125,)),
    "narrow kernel on the prediction": without(multiscale, "_PREDICTION_WIDTHS", (0.5,)),
    "joint kernel": without_kernels("features and prediction"),
    "wide kernels on columns": without(multiscale, "_NUMBER_WIDTHS", (0.25,)),
    "narrow kernels on columns": without(multiscale, "_NUMBER_WIDTHS", (2.0,)),
    "kernels on categories": without(multiscale, "_CATEGORY_WIDTHS", ()),
    "discount on columns": without(multiscale, "_COLUMN_DISCOUNT", 0),
    "tail quantile": without(
        multiscale, "_rare_size", lambda s: 2.5 * s.std(axis=-1, keepdims=True) + 1e-6
    ),
    "centring": changed_kernels(lambda k: k if k.is_overall else replace(k, centre=0 * k.centre)),
    "exact tiles": changed_kernels(lambda k: replace(k, reach=0)),
    "scale without strays": without(space, "_BLOWN_UP", np.inf),
    "predicted variance": without(clustered, "_shortfall", lambda *_: np.ones(1)),
}


def fault(size):
    return elce_problems.binary(lambda x: x[0] + size(x), lambda x: x[0])


def edited(problem, edit):
    def draw(rng, n, d):
        x, y, prediction = problem(rng, n, d)
        return edit(x), y, prediction

    return draw


def hidden(problem):
    """The model's own input is not audited."""
    return edited(problem, lambda x: x[:, 1:])


def rare_clusters(rng, n, d):
    z, design = study.scores(rng, 1, n, n_clusters=12, shared=0.9)
    return rng.normal(size=(n, d)), *events(z, 0.05), pd.factorize(design["clusters"])[0]


def rejections(problem, n_rows, n_columns=2, n_runs=100):
    def measure():
        pvalues = []
        for rng in map(np.random.default_rng, range(n_runs)):
            x, y, prediction, *clusters = problem(rng, n_rows, n_columns)
            options = {"clusters": clusters[0]} if clusters else {}
            pvalues.append(
                tk.elce_test(x, y, prediction, n_resamples=199, rng=rng, **options).pvalue
            )
        return pd.DataFrame({"figure": 100.0 * (np.array(pvalues) <= 0.05)})

    return measure


def seconds(features):
    def measure():
        times = []
        for rng in map(np.random.default_rng, range(4)):
            x, start = features(rng), time.process_time()
            tk.elce_test(x, *events(rng.normal(size=len(x)), 0.5), rng=rng)
            times.append(time.process_time() - start)
        return pd.DataFrame({"figure": times})

    return measure


WAVE, CHECKERBOARD = elce_problems.TUNED["fast wave"][0], elce_problems.UNTUNED["checkerboard"][0]
ELCE_SITUATIONS = {
    "a common shift": (rejections(fault(lambda x: 0.3), 300), ["overall kernel"]),
    "a checkerboard": (rejections(CHECKERBOARD, 360), ["halved bandwidths", "tail quantile"]),
    "a fine checkerboard in 3 columns": (
        rejections(fault(lambda x: 0.8 * np.sign(np.sin(4 * x).prod(axis=0))), 3000, 3, 30),
        ["exact tiles"],
    ),
    "overconfidence in no audited column": (
        rejections(elce_problems.hidden_overconfidence, 180),
        ["wide kernel on the prediction"],
    ),
    "a wave along the prediction": (
        rejections(hidden(fault(lambda x: 0.8 * np.sin(6 * x[0]))), 400, 3),
        ["narrow kernel on the prediction"],
    ),
    "a column times the prediction": (
        rejections(hidden(fault(lambda x: 0.9 * x[0] * x[1])), 400, 3),
        ["joint kernel"],
    ),
    "a trend in one of 15 columns": (
        rejections(fault(lambda x: 0.5 * x[1]), 300, 15),
        ["wide kernels on columns", "centring"],
    ),
    "a wave in one of 15 columns": (rejections(WAVE, 400, 15), ["narrow kernels on columns"]),
    "a trend in all 15 columns": (
        rejections(fault(lambda x: 0.2 * x[1:].sum(axis=0)), 300, 15),
        ["discount on columns"],
    ),
    "one of 8 columns of categories": (
        rejections(
            edited(
                fault(lambda x: 0.6 * np.sign(x[1])), lambda x: pd.DataFrame(x // 1).astype(str)
            ),
            300,
            8,
        ),
        ["kernels on categories"],
    ),
    "a wave beside a code of 999": (
        rejections(edited(WAVE, lambda x: np.vstack([[999, 999], x[1:]])), 400),
        ["scale without strays"],
    ),
    "no fault: 5% events, 12 clusters that share 90%": (
        rejections(rare_clusters, 300),
        ["predicted variance"],
    ),
    "CPU seconds, 10 columns": (
        seconds(lambda rng: rng.normal(size=(10_000, 10))),
        ["stop at few neighbours"],
    ),
    "CPU seconds, 200 categories": (
        seconds(lambda rng: rng.integers(200, size=10_000).astype(str)),
        ["stop at duplicates"],
    ),
}


def changes(situations, heuristics):
    rows = {}
    for name, (measure, chosen) in situations.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of what is meant
            table = ablation_table(measure, {key: heuristics[key] for key in chosen})["figure"]
        rows |= {key: (name, table["with all"], table[key]) for key in chosen}
    return pd.DataFrame(rows, ["situation", "with", "change without"]).T


def regions():
    """Percent of simulated regions for which the situation's first words hold."""
    return changes(VERDICT_SITUATIONS, VERDICT_HEURISTICS)


def elce():
    """Percent of runs in which `elce_test` gives p <= 0.05 for each fault, or else its time."""
    return changes(ELCE_SITUATIONS, ELCE_HEURISTICS)


def real():
    """The real cases, each in k-d tree leaves of up to 1,000 rows: percent with each verdict."""
    cases = {name: real_cases.load(name, n_rows=4000) for name in real_cases.names()}

    def shares(case):
        x = case.x.select_dtypes("number").iloc[:, :3]
        leaves = tk.kdtree_regions(x.fillna(x.median()), leaf_size=1000)
        verdict = tk.score_regions(leaves, case.y, case.prediction, rng=0).verdict.values
        return {name: 100 * (verdict == name).mean() for name in ("trusted", "miscalibrated")}

    def measure():
        return pd.DataFrame(map(shares, cases.values()), cases)

    return ablation_table(measure, VERDICT_HEURISTICS)


STUDIES = [regions, elce, real]
