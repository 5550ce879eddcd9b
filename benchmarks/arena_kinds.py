"""What each heuristic of the kinds and of the rows earns: the change when it is taken out."""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk
from benchmarks import forecast_problems, network_problems, real_cases
from benchmarks.ablation import ablation_table, without
from benchmarks.arena_compare import best_overlap
from benchmarks.cases import flagged
from trustkit.predictions import (
    base,
    bend,
    distribution,
    ensemble,
    members,
    normal,
    quantiles,
    warping,
)
from trustkit.predictions.link import Link
from trustkit.predictions.location_scale import OutcomeRange
from trustkit.rows import coding, embeddings

N_ROWS = 1500
LEVELS = np.array([0.02, 0.1, 0.5, 0.9, 0.98])
UNBOUNDED = without(OutcomeRange, "learn", lambda *_: OutcomeRange())


def _by_seed(figures, n_seeds):
    """A `measure` for `ablation_table`, from `figures(rng)`. It adds the CPU seconds."""

    def one(seed):
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            return figures(np.random.default_rng(seed)) | {"seconds": time.process_time() - start}

    return lambda: pd.DataFrame(map(one, range(n_seeds)), dtype=float)


def _real(name):
    def draw(n, rng):
        x, y, prediction, _ = real_cases.load(name)
        rows = rng.choice(len(y), n, replace=False)
        return x.iloc[rows], y[rows], prediction[rows]

    return draw


def _losses(problems, rng, **settings):
    """For each problem: 100 times the loss on new rows, relative or as a difference in logs."""
    losses = {}
    for name, draw in problems.items():
        x, y, stated = draw(3 * N_ROWS, rng)
        seen, new = slice(N_ROWS), slice(N_ROWS, None)
        fix = tk.LocalRecalibrator(**settings)
        fix.fit(x[seen], y[seen], stated[seen], nan_policy="keep", rng=0)
        repaired, outcomes = fix.recalibrate(x[new], stated[new]), stated.encode(y)[new]
        before, after = (each.loss(outcomes).mean() for each in (stated[new], repaired))
        losses[name] = 100 * (after if stated.loss_name == "log loss" else after / before)
    return losses


def _members(noise, *, n_members=8, width=0.5, flat=0.0):
    """Members that are `width` times as wide as the truth, or twice that where x is high."""

    def draw(n, rng):
        x, mean, std = rng.random(n), rng.normal(0, 2, n), rng.lognormal(0, 0.3, n)
        stated = std * (1 if width == 1 else width * (1 + (x > 0.5))) * (rng.random(n) >= flat)
        draws = noise.rvs(size=(n, n_members + 1), random_state=rng)
        samples = mean[:, None] + stated[:, None] * draws[:, 1:]
        return x, mean + std * draws[:, 0], tk.Ensemble(samples)

    return draw


def _as_quantiles(problem):
    def draw(n, rng):
        x, y, stated = problem(n, rng)
        return x, y, tk.Quantiles(np.quantile(stated.samples, LEVELS, axis=1).T, levels=LEVELS)

    return draw


def _stated_normal(noise):
    def draw(n, rng):
        mean = rng.normal(size=n)
        return rng.random(n), mean + noise.rvs(n, random_state=rng), tk.Normal(mean, std=1)

    return draw


def _stated_poisson(size):
    """Counts that scatter more than a Poisson's, the more the smaller `size` is."""

    def draw(n, rng):
        rate = rng.lognormal(1, 0.5, n)
        y = rng.poisson(rate * rng.gamma(size, 1 / size, n))
        return rng.random(n), y, tk.Distribution(stats.poisson(rate))

    return draw


def _biased_where_narrow(n, rng):
    x = rng.random(n)
    std = np.exp(4 * x - 2) * rng.lognormal(0, 0.5, n)
    return x, rng.normal((x < 0.2) * std, std), tk.Ensemble(rng.normal(0, std[:, None], (n, 40)))


def _positive(n, rng):
    size = rng.lognormal(0, 0.2, (n, 1))
    y, samples = size[:, 0] * rng.gamma(0.5, 4, n), size * rng.gamma(2, 0.5, (n, 10))
    return rng.random(n), y, tk.Ensemble(samples)


ENSEMBLES = {
    "sound": _members(stats.norm, width=1),
    "500 members": _members(stats.norm, n_members=500),
    "biased where narrow": _biased_where_narrow,
    "positive": _positive,
    "showers": forecast_problems.showers,
}
QUANTILES = {
    "hotel": _real("hotel"),
    "income": _real("income"),
    "skewed": _as_quantiles(_members(stats.expon, n_members=200)),
    "4 members": _as_quantiles(_members(stats.norm, n_members=4)),
    "some flat": _as_quantiles(_members(stats.norm, flat=0.4)),
    "all flat": _as_quantiles(_members(stats.norm, flat=1)),
    "showers": _as_quantiles(forecast_problems.showers),
}
SHAPES = {
    **{name: _real(name) for name in ("wages", "deliveries", "doctor")},
    "heavy tails": _stated_normal(stats.t(2.5)),
    "skewed": _stated_normal(stats.expon(-1)),
    "sound counts": _stated_poisson(1e9),
    "wild counts": _stated_poisson(0.2),
}


def ensembles():
    """The repair's CRPS in % of the raw one, and the trusted share of sound heavy-tailed rows."""

    def figures(rng):
        heavy = _members(stats.t(2.5), n_members=20, width=1)(N_ROWS, rng)
        trusted = flagged(tk.audit(*heavy, n_resamples=19, rng=0), "trusted").mean()
        return _losses(ENSEMBLES, rng) | {"trusted": trusted}

    def without_amount(self, prediction, eta):
        whole = summary(self, prediction, eta)
        return whole._replace(spreads=whole.spreads[:, :3])

    link, spread_model = ensemble.MemberLink, ensemble._spread_model
    summary = link._summary
    heuristics = {
        "reliability": without(ensemble, "_spread_model", lambda s: (spread_model(s)[0], 0.5)),
        "cut-off scores": without(ensemble, "WILDEST_SCORE", 1e9),
        "spread grows with rain": without(link, "_summary", without_amount),
        "censoring only where reached": without(
            link, "_censoring_ends", lambda self, p, y: self._range.ends(p.samples)
        ),
        "range of outcomes": UNBOUNDED,
        "sound ones unchanged": without(ensemble, "_SOUND_PVALUE", 1),
        "few members in the loss": without(ensemble, "_ENOUGH_MEMBERS", 999),
        "few ranks in the regression": without(members, "_MOST_RANKS", 999),
    }
    return ablation_table(_by_seed(figures, 5), heuristics)


def strays(n_runs=400):
    """Sound ensembles of 500 rows: how often any outcome strays, and how often -999 does."""
    noises = {"normal": stats.norm(), "t, 3 degrees": stats.t(3), "lognormal": stats.lognorm(1)}
    table = {}
    for (name, noise), n_members in product(noises.items(), (2, 8, 50)):
        rng, runs = np.random.default_rng(0), []
        for _ in range(n_runs):
            y, *draws = noise.rvs((n_members + 1, 500), random_state=rng)
            stated = tk.Ensemble(np.transpose(draws))
            runs.append([stated.strays(y).any(), stated.strays(np.r_[-999, y[1:]])[0]])
        table[name, n_members] = np.mean(runs, axis=0)
    return pd.DataFrame(table, ["false", "found"]).T


def few_quantiles():
    """The repair's pinball loss or interval score, in % of the raw one."""
    link = quantiles.QuantileLink
    heuristics = {
        "lean": without(link, "n_outputs", 2),
        "all outputs at once": without(link, "rounds", Link.rounds),
        "width lent to flat rows": without(quantiles, "_LENT_WIDTH", 1e-12),
        "steadied scale": without(link, "_scale", lambda s, p, eta: s._stretch(eta) * s._std(p)),
        "offsets after any repair": without(quantiles, "_FEWEST_BEYOND", np.inf),
        "offsets for a sure miss": without(quantiles, "_SURE_MISS", np.inf),
        "ties shared within bands": without(quantiles, "_bands", lambda v: np.zeros(len(v), int)),
        "range of outcomes": UNBOUNDED,
    }
    return ablation_table(_by_seed(partial(_losses, QUANTILES), 5), heuristics)


def shapes():
    """100 times the log loss of the repair with shape=True."""
    heuristics = {
        "more than 3 knots": without(bend, "_MOST_KNOTS", 3),
        "rows beyond the outer knots": without(bend, "_TAIL_ROWS", 1),
        "BIC": without(distribution, "fit_bend", lambda *given: (bend.fit_bend(*given)[0], True)),
    }
    return ablation_table(_by_seed(partial(_losses, SHAPES, shape=True), 4), heuristics)


def far_tails():
    """After a bend: the chance beyond the 99.99% quantile over 0.01%, and the mean's error in %."""

    def figures(rng):
        found, eta = {}, np.tile([0, 0.5], (3000, 1))
        for name in ("heavy tails", "doctor", "wild counts"):
            _, y, stated = SHAPES[name](3000, rng)
            link = stated.link(y).with_shape(stated, stated.encode(y), eta, None, True)
            bent = link.apply(stated[:4], eta[:4])
            found[name] = bent.frozen.sf(bent.frozen.ppf(0.9999)).mean() / 1e-4
        counts = np.arange(6000)
        error = bent.mean / (counts @ bent.frozen.pmf(counts[:, None])) - 1
        return found | {"mean": 100 * abs(error).mean()}

    heuristics = {
        "bisection": without(warping, "_search_outwards", lambda _, start, *__: start),
        "longer runs": without(warping, "_BENT_RUN_POWER", 2),
    }
    return ablation_table(_by_seed(figures, 4), heuristics)


def mistakes():
    """How often a normal draws a warning of a slip. Only the first three have made one."""

    def is_warned(mean, std, y):
        with warnings.catch_warnings(record=True, action="always") as caught:
            tk.Normal(mean, std=std).warn_of_mistakes(y)
        return bool(caught)

    def figures(rng):
        _, y, real = _real("wages")(300, rng)
        (mean, noise), size = rng.normal(size=(2, 5000)), rng.lognormal(0, 0.3, 5000)
        situations = {
            "reversed": (-real.mean, real.std, y),
            "swapped": (real.std, real.mean, y),
            "variances": (real.mean, real.std**2, y),
            "one wild row": (np.r_[1e4, mean[1:]], 1, np.r_[-999, (mean + noise)[1:]]),
            "poor model": (mean, 1, noise - 0.08 * mean),
            "no skill": (mean[:30], 1, noise[:30]),
            "six rows": (size[:6], size[:6] / 2, rng.exponential(size[:6])),
            "skewed": (size, 0.7 * size, size * rng.gamma(2, 0.425, 5000)),
            "far too high": (100 * size, size, size + noise),
            "heavy tails": (0 * size, 0.1, 0.264 * rng.standard_t(1.5, 5000)),
        }
        return {name: is_warned(*given) for name, given in situations.items()}

    heuristics = {
        "wild values pulled in": without(base, "_WILD_SHARE", 0),
        "a clear correlation": without(base, "_CLEAR_CORRELATION", 0),
        "a sure correlation": without(base, "SURE", 0),
        "surely closer to std": without(normal, "SURE", -np.inf),
        "much closer to std": without(normal, "_MUCH_CLOSER", np.inf),
        "the swap fits": without(normal, "_SAME_ORDER", np.inf),
        "variances fit the tail too": without(normal, "_FIT_LEVELS", np.array([0.5])),
    }
    return ablation_table(_by_seed(figures, 20), heuristics)


def embedded():
    """A faulty topic among 10,000 embeddings: the IoU of the best finding."""

    def topics(n_topics, noise, unit=1):
        def draw(n, rng):
            vectors, topic = network_problems.topics(n, rng, n_topics=n_topics, noise=noise)
            vectors[:, :70:2] *= unit
            return vectors, topic == 0

        return draw

    clouds = {
        "5 topics": topics(5, 4),
        "60 topics": topics(60, 1),
        "other units": topics(20, 2, 1000),
        "across styles": network_problems.crossed_topics,
    }

    def overlap(cloud, rng):
        vectors, inside = cloud(10_000, rng)
        result = tk.audit(vectors, *network_problems.outcomes(inside, rng), n_resamples=39, rng=0)
        return best_overlap(result, inside)

    sizes = embeddings._N_CELLS
    heuristics = {
        **{f"{k} cells": without(embeddings, "_N_CELLS", set(sizes) - {k}) for k in sizes},
        "more directions": without(embeddings, "_N_DIRECTIONS", embeddings.N_COMPONENTS),
        "no column rules": without(embeddings, "_WIDEST_COLUMN", np.inf),
    }
    measure = _by_seed(lambda rng: {name: overlap(c, rng) for name, c in clouds.items()}, 3)
    return ablation_table(measure, heuristics)


def stray_codes():
    """1% of a column is 999: the ELCE test's power, and 100 times the repair's squared error."""

    def figures(rng):
        x, stated = rng.normal(size=(1000, 2)), tk.Normal(np.zeros(1000), std=1)
        bias = np.sin(3 * x[:, 0]) / 2
        y, x[:10, 0] = rng.normal(bias), 999
        repaired = tk.LocalRecalibrator().fit(x, y, stated, rng=0).recalibrate(x, stated)
        return {
            "power": tk.elce_test(x, y, stated, n_resamples=99, rng=0).pvalue.item() <= 0.05,
            "error": 100 * np.mean((repaired.mean - bias)[10:] ** 2),
        }

    summary = coding._summary
    plain = without(coding, "_summary", lambda c: (c.mean(), c.std() or 1, summary(c)[2]))
    return ablation_table(_by_seed(figures, 6), {"robust scale": plain})


STUDIES = [ensembles, strays, few_quantiles, shapes, far_tails, mistakes, embedded, stray_codes]
