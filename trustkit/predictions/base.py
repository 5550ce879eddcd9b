"""What every kind of prediction must know about itself."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_column, is_chunked, row_labels, shape_of
from trustkit.predictions.aspects import Aspect, SideCheck
from trustkit.predictions.aspects import Family as Family
from trustkit.predictions.aspects import residual_variance as residual_variance
from trustkit.predictions.deferred import ChunkedPrediction
from trustkit.predictions.link import Link, StoredNames, require_repair
from trustkit.predictions.scoring import ScoringRule
from trustkit.support.checks import MAX_CLASSES, require_within, warn
from trustkit.support.computing import stream

Metric = Callable[[Any, Any], np.ndarray]

WRAP_BY_HAND = (
    "Say what its output is: tk.Probabilities(model.predict(x)) for a classifier, or "
    "tk.Normal(model.predict(x), std=held_out_rmse) for a regressor."
)

SURE = 4.0  # standard errors: a sound model is accused of a mistake once in 30,000 times
_CLEAR_CORRELATION = 0.1  # a weaker one is more likely a poor model than a reversed one
_WILD_SHARE = 0.001  # of the values at either end, which must not decide a correlation
_ENOUGH_ROWS = 20_000  # to place the quantiles at that share


class Prediction(ABC):
    """A predictive distribution for each row.

    A kind keeps its numbers in `_arrays`, rows first, and all else in `_settings`, as JSON
    values. Methods that take `y` want it as `encode` returns it.
    """

    metrics: ClassVar[dict[str, Metric]]  # distances to another prediction; the first is default
    scoring_rule: ClassVar[ScoringRule] = ScoringRule.OWN  # the one that `loss` computes

    # What every kind must say.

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
        """The per-row numbers whose sums give this kind's measures."""

    # What a kind may say of its outcomes.

    def encode(self, y: Any) -> np.ndarray:
        """The user's outcomes as floats, with NaN where one is missing."""
        return as_column(y, "y")

    def recode(self, y: np.ndarray, source: "Prediction") -> np.ndarray:
        """Outcomes that `source` encoded, as this prediction would have encoded them."""
        return y

    def observed(self, y: np.ndarray) -> np.ndarray:
        """The outcomes in the units of `expected`."""
        return y.reshape(len(y), -1)

    def impossible(self, y: np.ndarray) -> np.ndarray:
        """The rows whose outcome was given probability zero."""
        return np.zeros(len(y), dtype=bool)

    def warn_of_mistakes(self, y: np.ndarray) -> None:  # noqa: B027 - not every kind has any
        """Warn if the outcomes suggest that the prediction was entered wrongly."""

    # What it may say of how it is tested.

    def chances(self) -> np.ndarray:
        """The probability of each event aspect, shape (row, aspect); 0 for other families."""
        return self.expected()

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        return []

    def tie_range(self, y: np.ndarray) -> np.ndarray | None:
        """If a tie may count either way: the lowest and highest residuals, (2, row, aspect).

        A calibrated prediction gives the lowest a mean of at most 0, and the highest at least 0.
        """
        return None

    def rank_edges(self) -> np.ndarray | None:
        """If the PIT is known only to lie in one of a few bins, their edges from 0 to 1."""
        return None

    def expected_squared_error(self) -> np.ndarray | None:
        """Of each row's mean, if the spread is to be told by that and not by the residuals."""
        return None

    def strays(self, y: np.ndarray) -> np.ndarray:
        """The rows whose outcome is wild, if the residuals cannot show that."""
        return np.zeros(len(y), dtype=bool)

    def split(self) -> tuple[Self, Self]:
        """A part that may choose regions and kernels, and a held-out part for the residuals."""
        return self, self

    # What it may say of how it is repaired.

    @property
    def loss_name(self) -> str:
        return self.scoring_rule.label

    def loss(self, y: np.ndarray) -> np.ndarray:
        """Each row's proper loss, the one that `loss_name` names."""
        return (self.residuals(y, stream(0)) ** 2).sum(axis=1)

    def link(self, y: np.ndarray) -> Link:
        """How predictions like these are corrected. The outcomes only set its units."""
        from trustkit.predictions.own_kinds import ResidualLink  # which builds on this module

        return ResidualLink.learn(self)

    def simple_link(self, y: np.ndarray) -> Link:
        """The link of the methods "auto", "ridge" and "variance", where a kind has two."""
        require_repair(link := self.link(y), self)
        return link

    # What it gets for free: choosing rows, saving, and Dask.

    stored: ClassVar[StoredNames] = StoredNames()
    stored_name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        Prediction.stored.admit(cls, cls.__name__)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Numbers that are backed by Dask stay where they are, to be checked chunk by chunk."""
        if any(map(is_chunked, [*args, *kwargs.values()])):
            return ChunkedPrediction.of(cls, args, kwargs)  # type: ignore[return-value]
        return super().__new__(cls)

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
        index = None if self.row_index is None else self.row_index[rows]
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
        return self._assemble(arrays, self.row_index, self._settings | settings)

    def missing(self) -> np.ndarray:
        """The rows with NaN or infinity, which `nan_policy="omit"` let in."""
        finite = [np.isfinite(a).reshape(len(a), -1).all(axis=1) for a in self._arrays.values()]
        return ~np.all(finite, axis=0)

    def to_variables(self, prefix: str) -> dict[str, Any]:
        """Dataset variables from which `from_dataset` rebuilds the prediction."""
        header = {"kind": self.stored_name, "arrays": list(self._arrays), **self._settings}
        variables: dict[str, Any] = {prefix: ((), json.dumps(header))}
        for name, array in self._arrays.items():
            dims = ("sample", *(f"{prefix}_axis{axis}" for axis in range(1, array.ndim)))
            variables[f"{prefix}_{name}"] = (dims, array)
        return variables

    @staticmethod
    def from_dataset(dataset: xr.Dataset, prefix: str) -> "Prediction":
        header = json.loads(dataset[prefix].item())
        arrays = {name: dataset[f"{prefix}_{name}"].values.view() for name in header.pop("arrays")}
        return Prediction.stored.class_of(header.pop("kind"))._assemble(arrays, None, header)


def is_estimator(model: Any) -> bool:
    """Whether it has scikit-learn's interface, which a native LightGBM or XGBoost Booster lacks."""
    return hasattr(model, "fit") and hasattr(model, "get_params")


def require_prediction(value: Any, name: str) -> None:
    if isinstance(value, ChunkedPrediction):
        raise TypeError(
            f"{name} is backed by Dask, which only elce_test, LocalRecalibrator and scoring by "
            "groups take. Call .compute() on it."
        )
    if hasattr(type(value), "predict"):
        remedy = "Use tk.from_sklearn(model, x)." if is_estimator(value) else WRAP_BY_HAND
        raise TypeError(
            f"{name} must hold a model's predictions, but is the {type(value).__name__} itself. "
            f"{remedy}"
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


def simulate_events(chances: np.ndarray, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Happened minus chance, for independent events with `chances` of shape (row, 1)."""
    threshold = chances.astype(np.float32)[:, :, None]
    draws = rng.random((len(chances), 1, n_resamples), dtype=np.float32)
    return np.subtract(draws < threshold, threshold, out=draws)


def require_same_rows(parts: dict[str, Any]) -> None:
    (first_name, first), *others = parts.items()
    for name, part in others:
        if len(part) != len(first):
            arrays = part._arrays.values() if isinstance(part, Prediction) else ()
            is_transposed = any(array.shape[1:] == (len(first),) for array in arrays)
            remedy = "It looks transposed: pass its .T." if is_transposed else "Give the same rows."
            raise ValueError(
                f"{name} must have as many rows as {first_name}, but has {len(part)} "
                f"against {len(first)}. {remedy}"
            )


def warn_if_reversed(predicted: np.ndarray, y: np.ndarray, argument: str, remedy: str) -> bool:
    correlation = _correlation(predicted, y)
    is_reversed = correlation < -max(_CLEAR_CORRELATION, SURE / np.sqrt(len(y)))
    if is_reversed:
        warn(
            f"{argument} looks reversed: the higher it is, the lower the outcome (correlation "
            f"{correlation:.2f}).",
            remedy,
            argument=argument,
            rule="not be reversed",
        )
    return is_reversed


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """With the wildest values pulled in, so that one row cannot decide. 0 if either is constant."""
    usual = [_WILD_SHARE, 1 - _WILD_SHARE]
    a, b = (values.clip(*np.quantile(values[:_ENOUGH_ROWS], usual)) for values in (a, b))
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0
