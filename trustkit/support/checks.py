"""What is refused, and one form for each complaint: argument, rule, what came, and remedy."""

import inspect
import warnings
from collections.abc import Collection
from enum import Enum, auto
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

NAN_POLICIES = ("raise", "omit", "keep")
MISSING_REMEDY = 'Mend those rows, or pass nan_policy="omit" to leave them out.'

# The sizes past which input is refused before any work starts.
MAX_ROWS = 5_000_000  # beyond it a laptop's memory runs out, and Dask takes over
MAX_COLUMNS = 200  # in more, no row has neighbours; a wider table is an embedding
MAX_EMBEDDING_WIDTH = 4096  # that of large language models
MAX_CATEGORIES = 10_000  # a column with more is nearly always an identifier
MAX_SIZE = 1e150  # the squares of larger values overflow when they are summed
MAX_CLASSES = 100  # each has a residual in every row and resample
MAX_RESAMPLES = 100_000  # gives p-values down to 0.00001
MAX_BINS = 1000  # more would be mostly empty


class Mistake(Enum):
    """The mistakes in input that a front end, such as the app, explains in words of its own."""

    REVERSED_PREDICTION = auto()
    LABELS_AS_PROBABILITIES = auto()
    ROW_SUMS_NOT_ONE = auto()
    MEAN_AND_STD_SWAPPED = auto()
    VARIANCE_AS_STD = auto()
    UPPER_BELOW_LOWER = auto()
    CROSSING_QUANTILES = auto()
    SORTED_MEMBERS = auto()
    OUTCOME_AMONG_FEATURES = auto()
    TOO_FEW_CLUSTERS = auto()


class Complaint(Exception):
    """A sentence for the library's users, and its parts for a front end that has other words.

    The sentence is the `problem` and then the `remedy`, which may speak of Python. The `argument`
    fails to keep the `rule` in the given `rows`. The first `value` that does so lies in the
    `column` of that name or number, if the argument has several.

    The texts are only to be shown. Code tells complaints apart by their `mistake`.
    """

    def __init__(
        self,
        problem: str,
        remedy: str = "",
        *,
        mistake: Mistake | None = None,
        argument: str = "",
        rule: str = "",
        rows: Any = (),
        column: int | str | None = None,
        value: Any = None,
    ) -> None:
        super().__init__(f"{problem} {remedy}".rstrip())
        self.problem = problem
        self.remedy = remedy
        self.mistake = mistake
        self.argument = argument
        self.rule = rule
        self.rows = rows
        self.column = column
        self.value = value


class InputError(Complaint, ValueError):
    """Input that is refused."""


class InputWarning(Complaint, UserWarning):
    """Input that is taken, but may not be what the user meant."""


def require(
    ok: np.ndarray,
    name: str,
    rule: str,
    values: np.ndarray,
    remedy: str = "",
    *,
    mistake: Mistake | None = None,
) -> None:
    """Raise unless `ok` holds for each of `values`, whose first axis is the rows."""
    if ok.all():
        return
    bad = ~ok
    first = np.unravel_index(bad.argmax(), bad.shape)
    n_bad, value = int(bad.sum()), plain(values[first])
    rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
    in_rows = f" They lie in {len(rows)} of {len(bad)} rows."
    raise InputError(
        f"{name} must {rule}, but {n_bad} of {bad.size} values {'is' if n_bad == 1 else 'are'} "
        f"not (first at row {first[0]}). That value is {value!r}."
        f"{in_rows if bad.size > len(bad) and n_bad > 1 else ''}",
        remedy,
        mistake=mistake,
        argument=name,
        rule=rule,
        rows=rows,
        column=int(first[1]) if bad.ndim > 1 else None,
        value=value,
    )


def require_finite(values: np.ndarray, name: str, nan_policy: str = "raise") -> None:
    """Refuse NaN and infinity, unless the rows that hold them are to be omitted."""
    require_choice(nan_policy, "nan_policy", NAN_POLICIES)
    if nan_policy != "omit":
        remedy = missing_remedy(nan_policy)
        require(np.isfinite(values), name, "be finite (no NaN or infinity)", values, remedy)


def require_moderate(values: np.ndarray, name: str, limit: float = MAX_SIZE) -> None:
    """Refuse finite numbers that are too large to compute with."""
    remedy = "If it is a code for a missing value, replace it by NaN; otherwise rescale the column."
    is_huge = np.isfinite(values) & (abs(values) >= limit)
    require(~is_huge, name, f"be smaller than {limit:g} in size", values, remedy)


def require_numbers(values: np.ndarray, name: str, nan_policy: str) -> None:
    require_finite(values, name, nan_policy)
    require_moderate(values, name)


def missing_remedy(nan_policy: str) -> str:
    if nan_policy == "keep":
        return f'{MISSING_REMEDY} "keep" keeps only missing features.'
    return MISSING_REMEDY


def require_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {list(choices)}, but is {value!r}.")


def require_fraction(value: Any, name: str, *, ends: bool = False) -> None:
    """Refuse a setting that is not between 0 and 1; `ends` allows 0 and 1 themselves."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (0 <= number <= 1 if ends else 0 < number < 1):
        remedy = "Neither end is allowed." if number in (0, 1) else "Write 5% as 0.05."
        raise ValueError(f"{name} must be between 0 and 1, but is {plain(value)!r}. {remedy}")


def require_count(value: Any, name: str, *, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but is {value!r}.")


def warn(problem: str, remedy: str = "", **fields: Any) -> None:
    """Warn, pointing at the user's line rather than ours. The fields are those of `Complaint`."""
    package = Path(__file__).parents[1]
    frame, level = inspect.currentframe(), 1
    while frame is not None and (
        Path(frame.f_code.co_filename).is_relative_to(package)
        or frame.f_globals.get("__name__") == "contextlib"  # which wraps a call in its clock
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(InputWarning(problem, remedy, **fields), stacklevel=level)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that reads well in a message."""
    return value.item() if isinstance(value, np.generic) else value


def require_within(size: int, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise InputError(f"The limit is {limit:,} {what}, but there are {size:,}.", remedy)


def require_bins(n_bins: int) -> None:
    require_count(n_bins, "n_bins")
    require_within(n_bins, MAX_BINS, "bins", "Most would be empty.")


def require_row_count(n_rows: int, name: str) -> None:
    if n_rows == 0:
        raise ValueError(f"{name} must have at least one row, but is empty.")
    require_within(n_rows, MAX_ROWS, f"rows in {name}", "Take a sample, or see docs/dask.md.")
