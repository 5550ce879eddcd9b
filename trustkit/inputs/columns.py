"""A column of text cells, which is examined one distinct value at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trustkit.support.checks import InputError

TEXT = pd.StringDtype("pyarrow")
NOT_AVAILABLE = ["", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null"]
FIRST_LOOK = 200  # cells that nearly always suffice to tell what a column cannot be

_PLACEHOLDERS = ["none", "-", "--", "–", "—", ".", "?"]  # among words, these may mean something
_LONGEST_MISSING = max(len(word.encode()) for word in NOT_AVAILABLE + _PLACEHOLDERS)
_VALUES_PER_WORD = 10  # distinct numbers, beside which one word is a gap and not a category
_LONGEST_QUOTE = 60  # characters of a cell that an error shows


def _in_every_case(word: str) -> list[str]:
    choices = [{letter.lower(), letter.upper()} for letter in word]
    return ["".join(letters) for letters in product(*choices)]


# Looking a cell up among these is quicker than putting it in lower case first.
_MISSING = pa.array(
    [spelling for word in NOT_AVAILABLE + _PLACEHOLDERS for spelling in _in_every_case(word)]
)


def is_missing(text: pd.Series) -> np.ndarray:
    """Which cells would mean "missing" among numbers, dates or booleans."""
    values = pa.array(text)
    if pc.all(pc.greater(pc.binary_length(values), _LONGEST_MISSING)).as_py():
        return np.zeros(len(text), bool)
    return np.asarray(pc.is_in(values, _MISSING))


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match a regular expression as a whole."""
    return np.asarray(pc.match_substring_regex(pa.array(text), f"^(?:{pattern})$"))


def as_text_series(values: Any, index: pd.Index) -> pd.Series:
    """Arrow's strings as a Series, without a Python object for each."""
    return pd.Series(pd.arrays.ArrowStringArray(values), index, copy=False)


def joined_bytes(values: Any) -> bytes:
    """All of Arrow's strings end to end, in which one scan finds a character."""
    pieces = []
    for chunk in values.chunks if isinstance(values, pa.ChunkedArray) else [values]:
        if len(chunk):
            _, offsets, data = chunk.cast(pa.large_string()).buffers()
            starts = np.frombuffer(offsets, np.int64)[chunk.offset :]
            pieces.append(data[starts[0] : starts[len(chunk)]])
    return b"".join(pieces)


def cast(values: Any, to: pa.DataType) -> Any:
    """Arrow's strings as another type, or None if any of them does not parse."""
    try:
        pc.cast(values[:FIRST_LOOK], to)  # a cast goes on after a failure, and slowly
        return pc.cast(values, to)
    except pa.ArrowInvalid:
        return None


@dataclass(frozen=True)
class Column:
    """A column's cells that are not missing. Masks have one entry for each of them."""

    name: str
    text: pd.Series  # indexed by line number, so that an error can point into the file
    is_typed: np.ndarray  # a workbook's own numbers and dates

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, mask: np.ndarray) -> "Column":
        return self if mask.all() else Column(self.name, self.text[mask], self.is_typed[mask])

    @cached_property
    def characters(self) -> bytes:
        """All cells end to end, in UTF-8."""
        return joined_bytes(pa.array(self.text))

    def holds_any(self, characters: str) -> bool:
        return any(character.encode() in self.characters for character in characters)

    @cached_property
    def _seldom_repeats(self) -> bool:
        """Finding the distinct values would then cost more than it saves in matching."""
        return self.text.iloc[:FIRST_LOOK].is_unique

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, pd.Series]:
        """Each cell's position among the distinct values, and those values."""
        positions, distinct = self.text.array.factorize()
        return positions, pd.Series(distinct)

    def convert(self, function: Callable[[pd.Series], Any]) -> Any:
        """`function(self.text)`, computed on the distinct values. It returns a Series or frame."""
        positions, distinct = self._factorized
        return function(distinct).take(positions).set_axis(self.text.index)

    def matches(self, pattern: str) -> np.ndarray:
        if self._seldom_repeats:
            return matches(self.text, pattern)
        positions, distinct = self._factorized
        return matches(distinct, pattern)[positions]

    def all_match(self, pattern: str) -> bool:
        first = self.text.iloc[:FIRST_LOOK]
        return bool(matches(first, pattern).all() and self.matches(pattern).all())

    def mostly_matches(self, pattern: str) -> bool:
        """Of the rows; or of the distinct values, where one common word stands for "unknown"."""
        fits = self.matches(pattern)
        if fits.mean() >= 0.5:
            return True
        if not fits.any():
            return False
        return self.text[fits].nunique() >= _VALUES_PER_WORD * self.text[~fits].nunique()

    def refuse(self, is_bad: np.ndarray, problem: str, remedy: str, option: str) -> None:
        """Raise an error that points to the first bad cell, if there is one."""
        if not is_bad.any():
            return
        bad = self.text[is_bad]
        raise InputError(
            f"In column {self.name!r}, {len(bad)} of {len(self)} values {problem} "
            f"(first on line {bad.index[0]}: {bad.iloc[0][:_LONGEST_QUOTE]!r}).",
            remedy,
            argument=option,
        )
