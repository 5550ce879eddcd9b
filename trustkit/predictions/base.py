"""What every kind of prediction must know about itself."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_column, row_labels, shape_of
from trustkit.predictions.deferred import ChunkedPrediction, defer
from trustkit.predictions.link import Link
from trustkit.support.checks import MAX_CLASSES, require_within
from trustkit.support.results import StoredNames

Family = Literal["location", "spread", "event", "coverage"]
Metric = Callable[[Any, Any], np.ndarray]


class Aspect(NamedTuple):
    """One way of being wrong: a column of the residuals.

    With z the normal score of the outcome, the residual is z for "location", (z² - 1) / √2
    for "spread", and happened (0 or 1) minus its chance for "event" and "coverage".
    `output` is the column of `Prediction.expected` that it speaks of.
    """

    name: str
    family: Family
    output: int = 0


class SideCheck(NamedTuple):
    """A further residual, for a fault that the aspects could miss. It can only withhold trust."""

    aspect: Aspect
    residual: np.ndarray
    chance: np.ndarray


class Prediction(ABC):
    """A predictive distribution for each row.

    A kind keeps its numbers in `_arrays`, rows first, and all else in `_settings`, as JSON
    values. Selecting rows and saving then work for every kind. Methods that take `y` want it
    as `encode` returns it.
    """

    stored: ClassVar[StoredNames] = StoredNames()
    loss_name: ClassVar[str] = "log loss"
    metrics: ClassVar[dict[str, Metric]]  # the first is the default

    def __init_subclass__(cls) -> None:
        Prediction.stored.admit(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Numbers that are backed by Dask stay where they are, to be checked chunk by chunk."""
        return defer(cls, args, kwargs) or super().__new__(cls)  # type: ignore[return-value]

    def __init__(
        self, arrays: dict[str, np.ndarray], row_index: pd.Index | None, **settings: Any
    ) -> None:
        for array in arrays.values():
            array.flags.writeable = False  # checked once, so they must not change
        self._arrays, self._row_index, self._settings = arrays, row_index, settings

    @property
    def row_index(self) -> pd.Index | None:
        """The user's row labels, if the numbers came with any."""
        return self._row_index

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def __getitem__(self, rows: Any) -> Self:
        """The prediction for some rows, chosen by position, slice or mask."""
        if isinstance(rows, pd.Series) and pd.api.types.is_bool_dtype(rows):
            row_labels({"the prediction": self, "the mask": rows})
            rows = rows.to_numpy(bool)
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        if not isinstance(rows, slice) and rows.dtype.kind not in "biu":
            raise IndexError(
                f"Rows are chosen by position, slice or mask, but got {rows.dtype} values. "
                "For labels, use prediction[table.index.get_indexer(labels)]."
            )
        index = None if self._row_index is None else self._row_index[rows]
        arrays = {name: array[rows] for name, array in self._arrays.items()}
        return self._assemble(arrays, index, self._settings)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} rows)"

    @classmethod
    def _assemble(
        cls, arrays: dict[str, np.ndarray], row_index: pd.Index | None, settings: dict[str, Any]
    ) -> Self:
        """Build from parts that are already checked."""
        prediction = cls.__new__(cls)
        Prediction.__init__(prediction, arrays, row_index, **settings)
        return prediction

    def with_arrays(self, arrays: dict[str, np.ndarray], **settings: Any) -> Self:
        """The same kind and labels, with new numbers that are known to be valid."""
        return self._assemble(arrays, self._row_index, self._settings | settings)

    @property
    @abstractmethod
    def aspects(self) -> tuple[Aspect, ...]:
        """What each column of the residuals measures."""

    @abstractmethod
    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shape (row, aspect), with mean zero if the prediction is calibrated."""

    @abstractmethod
    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Residuals of calibrated outcomes: float32, shape (row, aspect, resample)."""

    @abstractmethod
    def expected(self) -> np.ndarray:
        """The predicted mean of `observed`, shape (row, output)."""

    @abstractmethod
    def coordinates(self) -> dict[str, np.ndarray]:
        """A few named numbers per row, close together for rows that are predicted alike."""

    @abstractmethod
    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        """The per-row numbers from which `measures.evidence` builds this kind's measures."""

    @abstractmethod
    def loss(self, y: np.ndarray) -> np.ndarray:
        """Each row's proper loss, the one that `loss_name` names."""

    def link(self, y: np.ndarray) -> Link:
        """How predictions like these are corrected. The outcomes only set its units."""
        raise TypeError(
            f"A {type(self).__name__} cannot be recalibrated: it has no link method to say how a "
            "correction would change it."
        )

    def simple_link(self, y: np.ndarray) -> Link:
        """The link of the methods "auto", "ridge" and "variance", where a kind has two."""
        return self.link(y)

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        return []

    def central_level(self, wanted: float) -> float:
        """The level of the central interval to speak of: `wanted`, if the prediction has one."""
        return wanted

    def rank_edges(self) -> np.ndarray | None:
        """If the PIT is known only to lie in one of a few bins, their edges from 0 to 1."""
        return None

    def observed(self, y: np.ndarray) -> np.ndarray:
        """The outcomes in the units of `expected`."""
        return y.reshape(len(y), -1)

    def chances(self) -> np.ndarray:
        """The probability of each event aspect, shape (row, aspect); 0 for other families."""
        return self.expected()

    def encode(self, y: Any) -> np.ndarray:
        """The user's outcomes as floats, with NaN where one is missing."""
        return as_column(y, "y")

    def recode(self, y: np.ndarray, source: "Prediction") -> np.ndarray:
        """Outcomes that `source` encoded, as this prediction would have encoded them."""
        return y

    def impossible(self, y: np.ndarray) -> np.ndarray:
        """The rows whose outcome was given probability zero."""
        return np.zeros(len(y), dtype=bool)

    def missing(self) -> np.ndarray:
        """The rows with NaN or infinity, which `nan_policy="omit"` let in."""
        finite = [np.isfinite(a).reshape(len(a), -1).all(axis=1) for a in self._arrays.values()]
        return ~np.all(finite, axis=0)

    def split(self) -> tuple[Self, Self]:
        """A part that may choose regions and kernels, and a held-out part for the residuals."""
        return self, self

    def knots(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles, (row, knot), and their normal scores: the scale of conformal intervals."""
        raise TypeError(f"A {type(self).__name__} predicts no single number, so no interval.")

    def standardize(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A score that grows with the outcome, and is about standard normal if all is well."""
        values, scores = self.knots()
        gaps, above = np.diff(values), y[:, None] - values[:, :-1]
        passed = np.divide(above, gaps, out=1.0 * (above > 0), where=gaps > 0).clip(0, 1)
        beyond = y - y.clip(values[:, 0], values[:, -1])
        return scores[0] + passed @ np.diff(scores) + beyond / _tail_scale(values, scores)

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of `standardize`, shape (row, score)."""
        values, knots = self.knots()
        place = np.interp(scores, knots, np.arange(len(knots)))
        low, high = values[:, np.floor(place).astype(int)], values[:, np.ceil(place).astype(int)]
        beyond = scores - scores.clip(knots[0], knots[-1])
        return low + (high - low) * (place % 1) + np.outer(_tail_scale(values, knots), beyond)

    def warn_of_mistakes(self, y: np.ndarray) -> None:  # noqa: B027 - most kinds have none
        """Warn if the outcomes suggest that the prediction was entered wrongly."""

    def looks_transposed(self, n_rows: int) -> bool:
        return any(array.shape[1:] == (n_rows,) for array in self._arrays.values())

    def to_variables(self, prefix: str) -> dict[str, Any]:
        """Dataset variables from which `from_dataset` rebuilds the prediction."""
        kind = self.stored.name_of(type(self))
        header = {"kind": kind, "arrays": list(self._arrays), **self._settings}
        variables: dict[str, Any] = {prefix: ((), json.dumps(header))}
        for name, array in self._arrays.items():
            dims = ("sample", *(f"{prefix}_axis{axis}" for axis in range(1, array.ndim)))
            variables[f"{prefix}_{name}"] = (dims, array)
        return variables

    @staticmethod
    def from_dataset(dataset: xr.Dataset, prefix: str) -> "Prediction":
        header = json.loads(dataset[prefix].item())
        arrays = {name: dataset[f"{prefix}_{name}"].values.view() for name in header.pop("arrays")}
        kind: Any = Prediction.stored.class_of(header.pop("kind"))
        return kind._assemble(arrays, None, header)


def normal_scale(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's standard deviation, were its outermost quantiles those of a normal."""
    return (values[:, -1] - values[:, 0]) / (np.ptp(scores) or 1)


def _tail_scale(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    scale = normal_scale(values, scores)
    return np.where(scale > 0, scale, 1)


def require_prediction(value: Any, name: str) -> None:
    if isinstance(value, ChunkedPrediction):
        raise TypeError(
            f"{name} is backed by Dask, which only elce_test, LocalRecalibrator and scoring by "
            "groups take. Call .compute() on it."
        )
    if hasattr(type(value), "predict"):
        raise TypeError(
            f"{name} must hold a model's predictions, but is the {type(value).__name__} itself. "
            "Use tk.from_sklearn(model, x)."
        )
    if not isinstance(value, Prediction):
        raise TypeError(
            f"{name} must say what kind of prediction it is, but is a bare {type(value).__name__}. "
            "Wrap it in tk.Probabilities, tk.Normal, tk.Ensemble, tk.Quantiles, tk.Interval or "
            "tk.Distribution."
        )


def require_few_columns(values: Any, name: str, what: str) -> None:
    """Refuse a table that is too wide by its shape alone, before it is copied."""
    width = max(shape_of(values)[1:], default=1)
    require_within(width, MAX_CLASSES, what, f"Is {name} transposed?")


def residual_variance(aspects: Sequence[Aspect], chances: np.ndarray) -> np.ndarray:
    """The variance of each residual of a calibrated prediction, shaped as its `chances`."""
    is_event = [aspect.family in ("event", "coverage") for aspect in aspects]
    return np.where(is_event, chances * (1 - chances), 1)


def simulate_events(chances: np.ndarray, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Happened minus chance, for independent events with `chances` of shape (row, 1)."""
    threshold = chances.astype(np.float32)[:, :, None]
    draws = rng.random((len(chances), 1, n_resamples), dtype=np.float32)
    return np.subtract(draws < threshold, threshold, out=draws)


def require_same_rows(parts: dict[str, Any]) -> None:
    (first_name, first), *others = parts.items()
    for name, part in others:
        if len(part) != len(first):
            is_transposed = isinstance(part, Prediction) and part.looks_transposed(len(first))
            remedy = "It looks transposed: pass its .T." if is_transposed else "Give the same rows."
            raise ValueError(
                f"{name} must have as many rows as {first_name}, but has {len(part)} "
                f"against {len(first)}. {remedy}"
            )
