"""The kinds of prediction that the page offers, between a table's columns and the library."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from trustkit.predictions import Distribution, Ensemble, Interval, Normal, Probabilities, Quantiles
from trustkit.predictions.base import Prediction
from trustkit.support.checks import require


class Settings(NamedTuple):
    """What a prediction needs besides its columns."""

    classes: list[str]  # for one probability, its own outcome comes last
    levels: list[float]


@dataclass(frozen=True)
class Kind:
    label: str
    read: Callable[[np.ndarray, Settings], Prediction]  # from (row, column), which may hold NaN
    write: Callable[[Any], np.ndarray]
    fields: dict[str, str] = field(default_factory=dict)  # the library's argument: its label
    is_list: bool = False  # whether its one field takes many columns
    has_classes: bool = False
    extras: tuple[str, ...] = ()  # what `write` gives after the model's own columns


def _counts(values: np.ndarray, _: Settings) -> Prediction:
    require(~(values[:, 0] < 0), "rate", "be zero or more", values[:, 0])
    return Distribution(stats.poisson(values[:, 0]), nan_policy="omit")


KINDS = {
    "event": Kind(
        "the probability of one outcome",
        lambda values, given: Probabilities(values[:, 0], given.classes, nan_policy="omit"),
        lambda prediction: prediction.p,
        {"p": "Its probability"},
        has_classes=True,
    ),
    "classes": Kind(
        "a probability for each outcome",
        lambda values, given: Probabilities(values, given.classes, nan_policy="omit"),
        lambda prediction: prediction.p,
        has_classes=True,
    ),
    "normal": Kind(
        "a mean and a standard deviation",
        lambda values, _: Normal(values[:, 0], std=values[:, 1], nan_policy="omit"),
        lambda prediction: np.c_[prediction.mean, prediction.std],
        {"mean": "Mean", "std": "Standard deviation"},
    ),
    "variance": Kind(
        "a mean and a variance",
        lambda values, _: Normal(values[:, 0], var=values[:, 1], nan_policy="omit"),
        lambda prediction: np.c_[prediction.mean, prediction.std**2],
        {"mean": "Mean", "var": "Variance"},
    ),
    "interval": Kind(
        "an interval",
        lambda values, given: Interval(*values.T, level=given.levels[0], nan_policy="omit"),
        lambda prediction: np.c_[prediction.lower, prediction.upper],
        {"lower": "Lower end", "upper": "Upper end"},
    ),
    "quantiles": Kind(
        "quantiles",
        lambda values, given: Quantiles(values, levels=given.levels, nan_policy="omit"),
        lambda prediction: prediction.values,
        {"values": "Quantiles"},
        is_list=True,
    ),
    "ensemble": Kind(
        "ensemble members",
        lambda values, _: Ensemble(values, nan_policy="omit"),
        lambda prediction: prediction.samples,
        {"samples": "Members"},
        is_list=True,
    ),
    "counts": Kind(
        "an expected count (Poisson)",
        _counts,
        lambda prediction: np.c_[prediction.mean, prediction.std],
        {"rate": "Expected count"},
        extras=("standard deviation",),  # A repaired count need not be Poisson.
    ),
}
