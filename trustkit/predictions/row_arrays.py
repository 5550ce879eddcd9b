"""How a prediction holds its numbers. Choosing rows, joining them and saving follow from that."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from trustkit.inputs.arrays import row_labels
from trustkit.predictions.chunked import ChunkedArguments
from trustkit.predictions.naming import stored_name


class _Contents(NamedTuple):
    arrays: dict[str, np.ndarray]
    row_index: pd.Index | None
    settings: dict[str, Any]


class RowArrays:
    """Named arrays whose first axis is the row, and settings that are JSON values.

    A subclass reads them as `_arrays` and `_settings`. If its arguments are on Dask it has
    neither, but only `chunked`.
    """

    chunked: ChunkedArguments | None = None

    def __init__(
        self, arrays: dict[str, np.ndarray], row_index: pd.Index | None, **settings: Any
    ) -> None:
        for array in arrays.values():
            array.flags.writeable = False  # they are checked once, so they must not change
        self._contents = _Contents(arrays, row_index, settings)

    @classmethod
    def _assemble(
        cls, arrays: dict[str, np.ndarray], row_index: pd.Index | None, settings: dict[str, Any]
    ) -> Self:
        """Build from parts that are already checked, without the subclass's `__init__`."""
        instance = cls.__new__(cls)
        RowArrays.__init__(instance, arrays, row_index, **settings)
        return instance

    def _in_memory(self) -> _Contents:
        if self.chunked is not None:
            raise TypeError(f"This {type(self).__name__} is backed by Dask. Call .compute() on it.")
        return self._contents

    @property
    def _arrays(self) -> dict[str, np.ndarray]:
        return self._in_memory().arrays

    @property
    def _settings(self) -> dict[str, Any]:
        return self._in_memory().settings

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """All of its numbers, read-only."""
        return tuple(self._arrays.values())

    @property
    def row_index(self) -> pd.Index | None:
        """The user's row labels, if the numbers came with any."""
        return self._contents.row_index if self.chunked is None else None

    def compute(self) -> Self:
        """The same prediction in memory, if it is on Dask."""
        return self if self.chunked is None else self.chunked.compute()

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __repr__(self) -> str:
        size = f"{len(self)} rows" if self.chunked is None else "on Dask"
        return f"{type(self).__name__}({size})"

    def __getitem__(self, rows: Any) -> Self:
        """The prediction for some rows, chosen by position, slice or mask."""
        if isinstance(rows, pd.Series) and pd.api.types.is_bool_dtype(rows):
            row_labels({"the prediction": self, "the mask": rows})
            rows = rows.to_numpy(bool)
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows)
            if rows.dtype.kind not in "biu":
                raise IndexError(
                    f"Rows are chosen by position, slice or mask, but got {rows.dtype} values. "
                    "For labels, use prediction[table.index.get_indexer(labels)]."
                )
        index = None if self.row_index is None else self.row_index[rows]
        arrays = {name: array[rows] for name, array in self._arrays.items()}
        return self._assemble(arrays, index, self._settings)

    def with_arrays(self, arrays: dict[str, np.ndarray], **settings: Any) -> Self:
        """The same kind and labels, with new numbers that are known to be valid."""
        return self._assemble(arrays, self.row_index, self._settings | settings)

    def can_join(self, other: "RowArrays") -> bool:
        """Whether the two have the same settings and the same numbers in a row."""
        own, others = (
            {name: array.shape[1:] for name, array in each._arrays.items()}
            for each in (self, other)
        )
        return type(self) is type(other) and own == others and self._settings == other._settings

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all `parts`, which share one kind and its settings, without row labels."""
        first = parts[0]
        arrays = {
            name: np.concatenate([part._arrays[name] for part in parts]) for name in first._arrays
        }
        return first._assemble(arrays, None, first._settings)

    def placed_at(self, positions: np.ndarray, like: "RowArrays") -> Self:
        """With the length and labels of `like`: these rows at `positions`, and NaN elsewhere."""
        arrays = {}
        for name, array in self._arrays.items():
            arrays[name] = np.full((len(like), *array.shape[1:]), np.nan)
            arrays[name][positions] = array
        return self._assemble(arrays, like.row_index, self._settings)

    def missing(self) -> np.ndarray:
        """The rows with NaN or infinity, which `nan_policy="omit"` let in."""
        finite = [np.isfinite(array).reshape(len(array), -1).all(axis=1) for array in self.arrays]
        return ~np.all(finite, axis=0)

    def to_variables(self, prefix: str) -> dict[str, Any]:
        """Dataset variables from which `stored.load_prediction` rebuilds the prediction."""
        header = {"kind": stored_name(type(self)), "arrays": list(self._arrays), **self._settings}
        variables: dict[str, Any] = {prefix: ((), json.dumps(header))}
        for name, array in self._arrays.items():
            dims = ("sample", *(f"{prefix}_axis{axis}" for axis in range(1, array.ndim)))
            variables[f"{prefix}_{name}"] = (dims, array)
        return variables
