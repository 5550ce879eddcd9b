"""Pairs of models that are equally good in every place, and pairs that differ in one subgroup."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

import trustkit as tk


class Problem(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray
    models: dict
    design: dict = {}  # noqa: RUF012 - the weights and clusters, which nothing changes

    def compare(self, **options):
        with warnings.catch_warnings(action="ignore"):  # that such poor models may be slips
            return tk.compare(self.x, self.y, self.models, audit=False, **self.design, **options)


def people(n_rows, rng):
    columns = {f"x{j}": rng.normal(size=n_rows) for j in range(1, 4)}
    city = rng.choice(list("abcdefghij"), n_rows)
    return pd.DataFrame({"age": rng.uniform(15, 65, n_rows), "city": city, **columns})


def _pair(old, new):
    return {"old": old, "new": new}


def noisy_classifiers(n_rows, rng, n_models=2):
    x = people(n_rows, rng)
    y = rng.random(n_rows) < special.expit(x.x1)
    chances = special.expit(x.x1.to_numpy() + rng.normal(0, 0.5, (n_models, n_rows)))
    return Problem(x, y, {f"model {k}": tk.Probabilities(p) for k, p in enumerate(chances)})


def five_classifiers(n_rows, rng):
    return noisy_classifiers(n_rows, rng, 5)


def rare_events(n_rows, rng, low=0.002):
    """One model is too low and one too high, and the truth lies where their losses meet."""
    x = people(n_rows, rng)
    low = low * np.exp(0.5 * x.x1.to_numpy())
    high = 5 * low
    lost, won = np.log(high / low), np.log((1 - low) / (1 - high))
    y = rng.random(n_rows) < won / (won + lost)
    return Problem(x, y, _pair(tk.Probabilities(low), tk.Probabilities(high)))


def very_rare_events(n_rows, rng):
    return rare_events(n_rows, rng, 0.0002)


def narrow_and_wide(n_rows, rng, errors=None, differ=1.0):
    """A narrow normal wins on most rows and loses much on a few, for errors of variance 1."""
    x = people(n_rows, rng)
    wide = optimize.brentq(lambda s: np.log(s / 0.5) + (s**-2 - 4) / 2, 1, 10)
    y = rng.normal(size=n_rows) if errors is None else errors
    stds = 0.5, np.where(x.age >= 65 - 50 * differ, wide, 0.5)
    return Problem(x, y, _pair(*(tk.Normal(np.zeros(n_rows), std=std) for std in stds)))


def heavy_tails(n_rows, rng):
    return narrow_and_wide(n_rows, rng, rng.standard_t(5, n_rows) * np.sqrt(3 / 5))


def skewed_in_a_tenth(n_rows, rng):
    return narrow_and_wide(n_rows, rng, differ=0.1)


def uneven_noise(n_rows, rng):
    x = people(n_rows, rng)
    scale = np.exp(x.x1.to_numpy())
    members = [scale[:, None] * rng.normal(size=(n_rows, 8)) for _ in range(2)]
    return Problem(x, scale * rng.normal(size=n_rows), _pair(*map(tk.Ensemble, members)))


def weighted(n_rows, rng):
    problem = narrow_and_wide(n_rows, rng)
    weights = np.exp(0.5 * problem.x.x2 + rng.normal(size=n_rows))
    return problem._replace(design={"weights": weights})


def clustered(n_rows, rng, n_days=40, skewed=False):
    """Outcomes and both models' errors are shared by each day, and so is the column x1."""
    day = rng.integers(n_days, size=n_rows)
    weather, old, new, x1 = rng.normal(size=(4, n_days))[:, day]
    y = np.sqrt(0.5) * (weather + rng.normal(size=n_rows))
    problem = narrow_and_wide(n_rows, rng, y)
    models = problem.models if skewed else _pair(*(tk.Normal(m / 2, std=1) for m in (old, new)))
    return Problem(problem.x.assign(x1=x1), y, models, {"clusters": day})


def skewed_clusters(n_rows, rng):
    return clustered(n_rows, rng, skewed=True)


def identical(n_rows, rng):
    x, y, models, _ = noisy_classifiers(n_rows, rng)
    p = models["model 0"].p
    return Problem(x, y, _pair(tk.Probabilities(p), tk.Probabilities(1 - (1 - p))))


TIES = [
    noisy_classifiers,
    five_classifiers,
    rare_events,
    very_rare_events,
    narrow_and_wide,
    heavy_tails,
    skewed_in_a_tenth,
    uneven_noise,
    weighted,
    clustered,
    skewed_clusters,
    identical,
]

SUBGROUPS = {  # each is a tenth of the rows
    "range": lambda x: x.age >= 60,
    "category": lambda x: x.city == "c",
    "two columns": lambda x: (x.age < 31) & (x.x2 > 0.49),
    "diagonal": lambda x: x.x2 + x.x3 > 1.81,
    "disc": lambda x: np.hypot(x.x2 - 0.5, x.x3) < 0.49,
}


def planted(n_rows, rng, subgroup, kind, elsewhere):
    """The new model is off by 1 std or 1.5 logits in the subgroup. `elsewhere` it is "the same" as
    the old one, "as good" or "better". Returns the problem and the subgroup's rows."""
    x = people(n_rows, rng)
    inside, truth = SUBGROUPS[subgroup](x).to_numpy(), x.x1.to_numpy()
    old, new = truth + rng.normal(0, 0.3 * (elsewhere != "the same"), (2, n_rows))
    old = old + (elsewhere == "better") * ~inside * rng.normal(0, 0.6, n_rows)
    if kind == "normal":
        models = _pair(tk.Normal(old, std=1), tk.Normal(new + inside, std=1))
        return Problem(x, rng.normal(truth), models), inside
    models = _pair(*(tk.Probabilities(special.expit(m)) for m in (old, new + 1.5 * inside)))
    return Problem(x, rng.random(n_rows) < special.expit(truth), models), inside
