"""Class probabilities, for two classes or several."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, log_softmax, softmax

from trustkit.inputs.arrays import (
    as_floats,
    class_codes,
    column_names,
    drop_single_column,
    row_labels,
    shape_of,
)
from trustkit.predictions.aspects import CONFIDENCE
from trustkit.predictions.base import (
    Aspect,
    Metric,
    Prediction,
    SideCheck,
    require_few_columns,
    simulate_events,
    warn_if_reversed,
)
from trustkit.predictions.link import Likelihood, Link, Loss, Slopes
from trustkit.predictions.scoring import ScoringRule
from trustkit.support.checks import plain, require, require_choice, require_finite, warn

_FLOAT_SLACK = 1e-6  # float32 arithmetic can overshoot 0 or 1 by this much
_ROUNDING = 0.005  # of a probability that is written with two decimals
_MOST_ROUNDING = 0.05  # of a row's sum; with many classes, a larger gap is a lost column
_FEWEST_LABELS = 20  # fewer probabilities may all be 0 or 1 by chance
_LEAST_FOR_ZERO = 1e-5  # chance that an exact 0 stands for; no correction could move a true zero
_COARSEST_STEP = 0.01  # two decimals, or the votes of 100 trees
_SMALLEST = 1e-12  # chance that a correction leaves; 1 minus it still differs from 1


def total_variation(a: "Probabilities", b: "Probabilities") -> np.ndarray:
    return abs(a.table - b.table_for(a.classes)).sum(axis=1) / 2


def hellinger(a: "Probabilities", b: "Probabilities") -> np.ndarray:
    return np.sqrt(((np.sqrt(a.table) - np.sqrt(b.table_for(a.classes))) ** 2).sum(axis=1) / 2)


class Probabilities(Prediction):
    """The probability of each class.

    Parameters
    ----------
    p : array-like of shape (n, classes), or (n,) for one of two classes
        Rows that miss a sum of 1 by rounding are rescaled.
    classes : sequence, optional
        The columns' names. By default a DataFrame's own, or else 0, 1, ...
    positive : label, optional
        Of two classes, the one that bias is stated for. A single column is its probability, and by
        default that is the second of `classes`; of two columns it is the one whose name sorts
        last, as in scikit-learn.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Probabilities([0.2, 0.9], classes=["dry", "rain"]).table.round(1)
    array([[0.8, 0.2],
           [0.1, 0.9]])
    """

    metrics: ClassVar[dict[str, Metric]] = {
        "total_variation": total_variation,
        "hellinger": hellinger,
    }
    scoring_rule = ScoringRule.LOG_LOSS

    def __init__(
        self, p: Any, classes: Any = None, *, positive: Any = None, nan_policy: str = "raise"
    ) -> None:
        if len(shape := shape_of(p)) > 2:  # as predict_proba gives it for several outputs
            raise ValueError(
                f"p must have shape (n,) or (n, classes), but has {shape}. If it holds a table for "
                "each of several labels (multilabel), pass one label's table at a time."
            )
        require_few_columns(p, "p", "classes")
        values = as_floats(p, "p")
        if values.ndim not in (1, 2):
            raise ValueError(f"p must have shape (n,) or (n, classes), but has {values.shape}.")
        is_single = drop_single_column(values).ndim == 1
        n_classes = 2 if is_single else values.shape[1]
        require_finite(values, "p", nan_policy)
        _require_probabilities(values, is_single)
        names = _class_names(classes, None if is_single else column_names(p), n_classes)
        positive = _as_label(positive)
        against_rest = is_single and classes is None and positive not in (None, 0, 1)
        if against_rest:
            names = [f"not {positive}", positive]
        elif positive is not None:
            require_choice(positive, "positive", names)
            if n_classes > 2:
                raise ValueError(f"positive needs two classes, but there are {n_classes}.")
        elif n_classes == 2 and not is_single:
            positive = max(names, key=lambda name: (isinstance(name, str), name))
        super().__init__(
            {"p": np.where(np.isfinite(values), values.clip(0, 1), np.nan)},
            row_labels({"p": p}),
            classes=names,
            positive=1 if positive is None else names.index(positive),
            against_rest=against_rest,
        )

    @property
    def p(self) -> np.ndarray:
        """The probabilities, shaped as given."""
        return self._arrays["p"]

    @property
    def classes(self) -> list[Any]:
        return list(self._settings["classes"])

    @cached_property
    def table(self) -> np.ndarray:
        """Shape (n, classes), each row summing to 1."""
        p = drop_single_column(self.p)
        if p.ndim == 2:
            return p / p.sum(axis=1, keepdims=True)
        return np.column_stack([1 - p, p] if self._settings["positive"] else [p, 1 - p])

    def table_for(self, classes: list[Any]) -> np.ndarray:
        """`table`, with its columns in the order of `classes`."""
        if set(classes) != set(self.classes):
            raise ValueError(f"The classes must agree, but are {classes} and {self.classes}.")
        return self.table[:, [self.classes.index(label) for label in classes]]

    @property
    def tracked(self) -> list[int]:
        """The classes that have a residual: of two, one says all."""
        n_classes = len(self.classes)
        return [self._settings["positive"]] if n_classes == 2 else list(range(n_classes))

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        names = self.classes
        return tuple(Aspect.of_class(j, names[k]) for j, k in enumerate(self.tracked))

    def encode(self, y: Any) -> np.ndarray:
        return class_codes(y, self.classes, against_rest=self._settings["against_rest"])

    def recode(self, y: np.ndarray, source: Prediction) -> np.ndarray:
        codes = [self.classes.index(label) for label in source._settings["classes"]]
        return np.array(codes, dtype=float)[y.astype(int)]

    def expected(self) -> np.ndarray:
        return self.table[:, self.tracked]

    def observed(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == self.tracked).astype(float)

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.observed(y) - self.expected()

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        if len(self.tracked) == 1:
            return simulate_events(self.expected(), n_resamples, rng)
        draws = rng.random((len(self), 1, n_resamples), dtype=np.float32)
        at_most = draws < self.table.cumsum(axis=1).astype(np.float32)[:, :, None]
        at_most[:, -1] = True
        at_most[:, 1:] ^= at_most[:, :-1].copy()  # now one-hot
        return at_most - self.table.astype(np.float32)[:, :, None]

    def _chance_of(self, y: np.ndarray) -> np.ndarray:
        return self.table[np.arange(len(y)), y.astype(int)]

    def impossible(self, y: np.ndarray) -> np.ndarray:
        return self._chance_of(y) == 0

    def loss(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -np.log(self._chance_of(y))

    def link(self, y: np.ndarray) -> Link:
        names = [self.classes[k] for k in self.tracked]
        others = [name for name in self.classes if name not in names]
        return ClassLink(names, names + others, _chance_behind_zeros(self.table))

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        """Overconfidence cancels in each class's mean residual."""
        confidence, is_correct = self.table.max(axis=1), self.table.argmax(axis=1) == y
        return [SideCheck(CONFIDENCE, is_correct - confidence, confidence)]

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        if len(self) >= _FEWEST_LABELS and np.isin(self.p, (0, 1)).all():
            warn(
                f"p looks like labels, not probabilities: all {len(self)} rows hold only 0 or 1.",
                "Pass what predict_proba returns, not predict.",
                argument="p",
                rule="not be labels",
            )
        remedy = "Say which class each column is for, with classes= or positive=."
        predicted = self.expected()
        if len(self.tracked) > 1:  # a class's base rate would hide that the columns are mixed up
            predicted = (predicted - predicted.mean(axis=0)).round(12)  # constant ones become 0
        warn_if_reversed(predicted.ravel(), self.observed(y).ravel(), "p", remedy)

    def coordinates(self) -> dict[str, np.ndarray]:
        if len(self.tracked) == 1:
            return {"predicted probability": self.expected()[:, 0]}
        return {f"probability of {name}": self.table[:, k] for k, name in enumerate(self.classes)}

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        confidence, correct = self.table.max(axis=1), (self.table.argmax(axis=1) == y).astype(float)
        is_binary = len(self.tracked) == 1
        return {
            "squared_error": (residuals**2).sum(axis=1),
            "surprise": self.loss(y),
            "confidence": confidence,
            "correct": correct,
            "forecast": self.expected()[:, 0] if is_binary else confidence,
            "happened": self.observed(y)[:, 0] if is_binary else correct,
        }


def _require_probabilities(values: np.ndarray, is_single: bool) -> None:
    known = np.where(np.isfinite(values), values, np.nan)
    outside = (known < -_FLOAT_SLACK) | (known > 1 + _FLOAT_SLACK)
    if outside.any():
        require(~outside, "p", "be between 0 and 1", values, _guess_scale(values[outside]))
    if not is_single:
        total = known.sum(axis=1)
        rounding = min(_ROUNDING * values.shape[1], _MOST_ROUNDING) + _FLOAT_SLACK
        if (is_off := abs(total - 1) > rounding).any():
            require(~is_off, "The row sums of p", "be 1", total, _guess_layout(known))


def _guess_layout(table: np.ndarray) -> str:
    """The remedy for a table whose rows do not sum to 1."""
    if (abs(table.sum(axis=0) - 1) <= _MOST_ROUNDING).all():
        return "Its columns do, so p looks transposed. Give one row per sample."
    return (
        "If a row can have several labels or none (multilabel), take one label at a time: its "
        "column of p, with its column of y. Otherwise give a column for every class."
    )


def _guess_scale(outside: np.ndarray) -> str:
    if outside.min() > 0 and outside.max() <= 100:
        return "If these are percentages, divide by 100; if logits, apply expit or softmax."
    if (outside == np.round(outside)).all() and len(np.unique(outside)) <= 3:
        return 'If it is a code for "missing", use NaN with nan_policy="omit".'
    return "If these are logits, apply scipy.special.expit or softmax."


def _as_label(label: Any) -> Any:
    label = plain(label)
    return label if label is None or isinstance(label, str | int | float) else str(label)


def _class_names(classes: Any, columns: list[Any] | None, n_classes: int) -> list[Any]:
    own = None if columns is None else [_as_label(name) for name in columns]
    if classes is None:
        names = own or list(range(n_classes))
    else:
        require_few_columns([classes], "classes", "classes")
        names = [_as_label(name) for name in np.asarray(classes, dtype=object).ravel()]
    if len(set(names)) != n_classes or len(names) != n_classes:
        raise ValueError(f"classes must be {n_classes} distinct names, but are {names}.")
    return own if own and set(own) == set(names) else names  # a column knows its own class


def _chance_behind_zeros(table: np.ndarray) -> float:
    """The chance that an exact 0 in `table` stands for, before any outcome is seen.

    Votes and rounded probabilities come in steps, and 0 means less than one step. The estimate is
    half an event in (1 / step + the number of zeros) trials. So a lone zero becomes about half a
    step, and all zeros together never claim more than half an event.
    """
    if not (n_zeros := np.count_nonzero(table == 0)):
        return _LEAST_FOR_ZERO  # nothing says that these chances come in steps
    step = table[table > 0].min(initial=_COARSEST_STEP)
    n_trials = 1 / max(step, _LEAST_FOR_ZERO) + n_zeros
    return float(max(0.5 / n_trials, _LEAST_FOR_ZERO))


@dataclass(frozen=True)
class ClassLink(Link, saved_as="Probabilities"):
    """Of two classes only the positive one is in `names`, and η adds to its logit."""

    classes: list[Any]
    zero_chance: float | None = None
    """What an exact 0 stands for. Links of formats 1 and 2 have none, and may leave a 0 alone."""

    kind = Probabilities

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        self.table(prediction[:1])

    def table(self, prediction: Probabilities) -> np.ndarray:
        """The probabilities of all classes, those of the outputs first."""
        return prediction.table_for(self.classes)

    def happened(self, prediction: Probabilities, y: np.ndarray) -> np.ndarray:
        return y[:, None] == [prediction.classes.index(name) for name in self.names]

    def scores(self, prediction: Probabilities) -> np.ndarray:
        return self.logits(prediction) if self.n_outputs == 1 else self._log(self.table(prediction))

    def logits(self, prediction: Probabilities) -> np.ndarray:
        chances = self.table(prediction)[:, : self.n_outputs]
        return self._log(chances) - self._log(1 - chances)

    def _log(self, chances: np.ndarray) -> np.ndarray:
        for_zero = self.zero_chance or _LEAST_FOR_ZERO
        return np.log(np.where(chances == 0, for_zero, np.maximum(chances, _SMALLEST)))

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

    def loss(self, prediction: Probabilities, y: np.ndarray) -> Loss:
        scores, happened = self.scores(prediction), self.happened(prediction, y)
        if self.n_outputs == 1:
            return lambda eta: np.logaddexp(0, np.where(happened, -1, 1) * (scores + eta))[:, 0]
        return lambda eta: -log_softmax(scores + eta, axis=1)[happened]

    def errors(self, prediction: Probabilities, eta: np.ndarray) -> np.ndarray:
        return self.apply(prediction, eta).expected() - self.uncorrected(prediction).expected()

    def uncorrected(self, prediction: Probabilities) -> Probabilities:
        """No number of rows shows that an outcome is impossible, so exact 0 and 1 move inwards."""
        has_zero = (prediction.table == 0).any(axis=1)
        if self.zero_chance is None or not has_zero.any():
            return prediction
        p = prediction.p.copy()
        p[has_zero] = self.apply(prediction[has_zero], np.zeros(self.n_outputs)).p
        return prediction.with_arrays({"p": p})

    def apply(self, prediction: Probabilities, eta: np.ndarray) -> Probabilities:
        scores = self.scores(prediction) + eta
        chances = expit(scores) if self.n_outputs == 1 else softmax(scores, axis=1)
        return self.with_chances(prediction, chances)

    def offset(self, prediction: Probabilities, bias: np.ndarray) -> Probabilities:
        chances = self.table(prediction)[:, : self.n_outputs] + bias
        least = self.zero_chance or 0
        return self.with_chances(prediction, chances.clip(least, 1 - least))

    def with_chances(self, prediction: Probabilities, chances: np.ndarray) -> Probabilities:
        """`prediction`, in its own shape and order of classes, with new chances for the outputs."""
        # A correction never makes an outcome impossible, not even by rounding.
        chances = chances.clip(_SMALLEST, 1 - _SMALLEST)
        if self.n_outputs == 1:
            table = np.hstack([chances, 1 - chances])
        else:
            table = chances / chances.sum(axis=1, keepdims=True)
        table = table[:, [self.classes.index(name) for name in prediction.classes]]
        if table.shape != prediction.p.shape:
            table = table[:, prediction.tracked].reshape(prediction.p.shape)
        return prediction.with_arrays({"p": table})

    def effects(self, before: Probabilities, after: Probabilities) -> np.ndarray:
        return (self.table(after) - self.table(before))[:, : self.n_outputs]
