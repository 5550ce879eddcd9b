"""Class probabilities are corrected by adding to their logarithms, and normalising again."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from trustkit.predictions.probabilities import Probabilities
from trustkit.recalibration.links.base import Likelihood, Link, Slopes, rebuilt

ZERO_STAND_IN = 1e-5  # no correction could move a true zero
SMALLEST = 1e-12


@dataclass(frozen=True)
class ClassLink(Link, kind="Probabilities"):
    """Of two classes only the positive one is in `names`, and η adds to its logit."""

    classes: list[Any]

    @classmethod
    def learn(cls, prediction: Probabilities, y: np.ndarray) -> Self:
        names = [prediction.classes[k] for k in prediction.tracked]
        return cls(names, [*names, *(name for name in prediction.classes if name not in names)])

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        self.table(prediction[:1])

    def table(self, prediction: Probabilities) -> np.ndarray:
        """The probabilities of all classes, those of the outputs first."""
        return prediction.table_for(self.classes)

    def happened(self, prediction: Probabilities, y: np.ndarray) -> np.ndarray:
        return y[:, None] == [prediction.classes.index(name) for name in self.names]

    def scores(self, prediction: Probabilities) -> np.ndarray:
        return self.logits(prediction) if self.n_outputs == 1 else _log(self.table(prediction))

    def logits(self, prediction: Probabilities) -> np.ndarray:
        chances = self.table(prediction)[:, : self.n_outputs]
        return _log(chances) - _log(1 - chances)

    def certainties(self, prediction: Probabilities) -> np.ndarray:
        chances = self.table(prediction)[:, : self.n_outputs]
        return np.stack([chances == 0, chances == 1], axis=2)

    def likelihood(self, prediction: Probabilities, y: np.ndarray) -> Likelihood:
        scores, happened = self.scores(prediction), self.happened(prediction, y)

        def slopes(eta: np.ndarray) -> Slopes:
            if self.n_outputs == 1:
                p = expit(scores + eta)
                return Slopes(happened - p, p * (1 - p))
            p = softmax(scores + eta, axis=1)
            return Slopes(happened - p, p * (1 - p), shares=p)

        return slopes

    def apply(self, prediction: Probabilities, eta: np.ndarray) -> Probabilities:
        scores = self.scores(prediction) + eta
        chances = expit(scores) if self.n_outputs == 1 else softmax(scores, axis=1)
        # A correction never makes an outcome impossible, not even by rounding.
        return self.with_chances(prediction, chances.clip(SMALLEST, 1 - SMALLEST))

    def offset(self, prediction: Probabilities, bias: np.ndarray) -> Probabilities:
        chances = self.table(prediction)[:, : self.n_outputs] + bias
        return self.with_chances(prediction, chances.clip(0, 1))

    def with_chances(self, prediction: Probabilities, chances: np.ndarray) -> Probabilities:
        """`prediction`, in its own shape and order of classes, with new chances for the outputs."""
        if self.n_outputs == 1:
            table = np.hstack([chances, 1 - chances])
        else:
            chances = np.where(chances.any(axis=1, keepdims=True), chances, 1.0)
            table = chances / chances.sum(axis=1, keepdims=True)
        table = table[:, [self.classes.index(name) for name in prediction.classes]]
        if table.shape != prediction.p.shape:
            table = table[:, prediction.tracked].reshape(prediction.p.shape)
        return rebuilt(prediction, {"p": table})

    def effects(self, before: Probabilities, after: Probabilities) -> np.ndarray:
        return (self.table(after) - self.table(before))[:, : self.n_outputs]


def _log(chances: np.ndarray) -> np.ndarray:
    return np.log(np.where(chances == 0, ZERO_STAND_IN, np.maximum(chances, SMALLEST)))
