"""Samples with a local fault, and changes to them that must not change any answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

import trustkit as tk
from tests.contract.calls import Sample

KINDS = ("numbers", "two classes", "three classes")
N_ROWS = 600
COLUMNS = ("Qwa", "Qwe", "Qwi")  # in no sentence of ours, so a plain replacement renames them
MODELS = ("Qwo", "Qwu")
NEGLIGIBLE = 1e-12


def make_sample(kind):
    """The model errs where the first column is above 0.6, and its rival errs elsewhere.

    A quarter of the rows have a negligible weight, and the others weigh 1, 2 or 3.
    """
    rng = np.random.default_rng(0)
    first, second = rng.random((2, N_ROWS))
    group = rng.choice(["north", "south", "west"], N_ROWS)
    x = pd.DataFrame(dict(zip(COLUMNS, (first, second, group), strict=True)))
    plain = 2 * second - 1
    truth = plain + 3 * (first > 0.6)
    scores = plain, plain + 3
    if kind == "numbers":
        y = rng.normal(truth)
        prediction, rival = (tk.Normal(score, std=0.8 + 0.4 * second) for score in scores)
    else:
        classes = np.array(["dry", "rain", "snow"] if kind == "three classes" else ["dry", "rain"])
        slopes = np.array([0, 1, -0.5])[: len(classes)]
        true, *stated = (special.softmax(np.outer(s, slopes), axis=1) for s in (truth, *scores))
        y = classes[rng.multinomial(1, true).argmax(axis=1)]
        prediction, rival = (tk.Probabilities(p, classes) for p in stated)
    weights = rng.choice([NEGLIGIBLE, 1, 2, 3], N_ROWS)
    return Sample(x, y, prediction, rival, prediction, weights, MODELS)


def with_other_light_outcomes(sample):
    """The rows of negligible weight get outcomes that are off, and the weights a new scale."""
    is_normal = isinstance(sample.prediction, tk.Normal)
    y = np.where(sample.weights == NEGLIGIBLE, sample.y - 2 if is_normal else "dry", sample.y)
    return replace(sample, y=y, weights=1024 * sample.weights)


def with_repeated_rows(sample):
    """Each row as often as its weight says."""
    rows = np.repeat(np.arange(N_ROWS), sample.weights.astype(int))
    stated = sample.prediction[rows], sample.rival[rows], sample.later[rows]
    return Sample(sample.x.iloc[rows], sample.y[rows], *stated, None, MODELS)


def with_reordered(sample, *roles):
    """The predictions in those roles list their classes in another order."""
    classes = np.roll(sample.prediction.classes, 1).tolist()
    tables = {role: getattr(sample, role).table_for(classes) for role in roles}
    return replace(sample, **{k: tk.Probabilities(p, classes) for k, p in tables.items()})


def with_names(sample, names):
    models = tuple(names[model] for model in MODELS)
    return replace(sample, x=sample.x.rename(columns=names), model_names=models)
