"""One form for every complaint: the argument, the rule, what came, and the remedy."""

import inspect
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

NAN_POLICIES = ("raise", "omit", "keep")
MISSING_REMEDY = 'Mend those rows, or pass nan_policy="omit" to leave them out.'


def require(ok: np.ndarray, name: str, rule: str, values: np.ndarray, remedy: str = "") -> None:
    """Raise unless `ok` holds for each of `values`, whose first axis is the rows.

    >>> std = np.array([1.0, -2.0])
    >>> require(std > 0, "std", "be positive", std)
    Traceback (most recent call last):
    ValueError: std must be positive, but 1 of 2 values is not (first at row 1). That value is -2.0.
    """
    if ok.all():
        return
    bad = ~ok
    first = np.unravel_index(bad.argmax(), bad.shape)
    n_bad = int(bad.sum())
    in_rows = f" They lie in {len(np.unique(bad.nonzero()[0]))} of {len(bad)} rows."
    raise ValueError(
        f"{name} must {rule}, but {n_bad} of {bad.size} values {'is' if n_bad == 1 else 'are'} "
        f"not (first at row {first[0]}). That value is {plain(values[first])!r}."
        f"{in_rows if bad.size > len(bad) and n_bad > 1 else ''} {remedy}".rstrip()
    )


def require_finite(values: np.ndarray, name: str, nan_policy: str = "raise") -> None:
    """Refuse NaN and infinity, unless the rows that hold them are to be omitted."""
    require_choice(nan_policy, "nan_policy", NAN_POLICIES)
    if nan_policy != "omit":
        remedy = missing_remedy(nan_policy)
        require(np.isfinite(values), name, "be finite (no NaN or infinity)", values, remedy)


def missing_remedy(nan_policy: str) -> str:
    return MISSING_REMEDY + ' "keep" keeps only missing features.' * (nan_policy == "keep")


def require_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {list(choices)}, but is {value!r}.")


def require_fraction(value: Any, name: str, *, ends: bool = False) -> None:
    """Refuse a setting that is not between 0 and 1; `ends` allows 0 and 1 themselves."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (0 <= number <= 1 if ends else 0 < number < 1):
        raise ValueError(f"{name} must be between 0 and 1, but is {value!r}. Write 5% as 0.05.")


def require_count(value: Any, name: str, *, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but is {value!r}.")


def warn(message: str) -> None:
    """Warn, pointing at the user's line rather than ours."""
    package = Path(__file__).parents[1]
    frame, level = inspect.currentframe(), 1
    while frame is not None and (
        Path(frame.f_code.co_filename).is_relative_to(package)
        or frame.f_globals.get("__name__") == "contextlib"  # which wraps a call in its clock
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that reads well in a message."""
    return value.item() if isinstance(value, np.generic) else value
