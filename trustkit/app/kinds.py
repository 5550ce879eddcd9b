"""The kinds of prediction that the page offers, between a table's columns and the library."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import trustkit as tk
from trustkit.predictions import Prediction
from trustkit.support.checks import require


class Kind(NamedTuple):
    label: str
    make: Callable[..., Prediction]
    fields: dict[str, str]  # from each argument of `make` to its label; none for one per class

    @property
    def has_classes(self) -> bool:
        return self.make is tk.Probabilities

    @property
    def is_list(self) -> bool:
        """Whether its one field takes many columns."""
        return self.make in (tk.Quantiles, tk.Ensemble)

    def columns_of(self, prediction: Any) -> np.ndarray:
        """A prediction as a table again. A repaired count need not be Poisson, so has a spread."""
        names = ["mean", "std"] if "rate" in self.fields else self.fields or ["p"]
        parts = (prediction.std**2 if k == "var" else getattr(prediction, k) for k in names)
        return np.column_stack(list(parts))


def _poisson(rate: np.ndarray, nan_policy: str) -> Prediction:
    require(~(rate < 0), "rate", "be zero or more", rate)
    return tk.Distribution(stats.poisson(rate), nan_policy=nan_policy)


KINDS = {
    "event": Kind("the probability of one outcome", tk.Probabilities, {"p": "Its probability"}),
    "classes": Kind("a probability for each outcome", tk.Probabilities, {}),
    "normal": Kind(
        "a mean and a standard deviation", tk.Normal, {"mean": "Mean", "std": "Standard deviation"}
    ),
    "variance": Kind("a mean and a variance", tk.Normal, {"mean": "Mean", "var": "Variance"}),
    "interval": Kind("an interval", tk.Interval, {"lower": "Lower end", "upper": "Upper end"}),
    "quantiles": Kind("quantiles", tk.Quantiles, {"values": "Quantiles"}),
    "ensemble": Kind("ensemble members", tk.Ensemble, {"samples": "Members"}),
    "counts": Kind("an expected count (Poisson)", _poisson, {"rate": "Expected count"}),
}
