"""Checks of the class probabilities and class names that a user gives."""

from typing import Any

import numpy as np

from trustkit.predictions.base import require_few_columns
from trustkit.support.checks import Mistake, plain, require

_FLOAT_SLACK = 1e-6  # float32 arithmetic can overshoot 0 or 1 by this much
_ROUNDING = 0.005  # of a probability that is written with two decimals
_MOST_ROUNDING = 0.05  # of a row's sum; with many classes, a larger gap is a lost column
_MOST_MISSING_CODES = 3  # more distinct whole numbers outside 0 to 1 are likelier to be scores


def require_probabilities(values: np.ndarray, is_single: bool) -> None:
    """Refuse values outside 0 to 1, and a table whose rows do not sum to 1. Missing ones pass."""
    known = np.where(np.isfinite(values), values, np.nan)
    is_outside = (known < -_FLOAT_SLACK) | (known > 1 + _FLOAT_SLACK)
    if is_outside.any():
        require(~is_outside, "p", "be between 0 and 1", values, _scale_remedy(values[is_outside]))
    if is_single:
        return
    total = known.sum(axis=1)
    rounding = min(_ROUNDING * values.shape[1], _MOST_ROUNDING) + _FLOAT_SLACK
    is_off = abs(total - 1) > rounding
    if is_off.any():
        remedy = _layout_remedy(known)
        require(
            ~is_off, "The row sums of p", "be 1", total, remedy, mistake=Mistake.ROW_SUMS_NOT_ONE
        )


def _scale_remedy(outside: np.ndarray) -> str:
    """The remedy for these values, which lie outside 0 to 1."""
    if outside.min() > 0 and outside.max() <= 100:
        return "If these are percentages, divide by 100; if logits, apply expit or softmax."
    if (outside == np.round(outside)).all() and len(np.unique(outside)) <= _MOST_MISSING_CODES:
        return 'If it is a code for "missing", use NaN with nan_policy="omit".'
    return "If these are logits, apply scipy.special.expit or softmax."


def _layout_remedy(table: np.ndarray) -> str:
    """The remedy for a table whose rows do not sum to 1."""
    if (abs(table.sum(axis=0) - 1) <= _MOST_ROUNDING).all():
        return "Its columns do, so p looks transposed. Give one row per sample."
    return (
        "If a row can have several labels or none (multilabel), take one label at a time: its "
        "column of p, with its column of y. Otherwise give a column for every class."
    )


def as_label(label: Any) -> Any:
    """A class's name as a JSON value."""
    label = plain(label)
    if label is None or isinstance(label, str | int | float):
        return label
    return str(label)


def class_names(classes: Any, columns: list[Any] | None, n_classes: int) -> list[Any]:
    """The name of each column's class: from `classes`, the table's own `columns`, or 0, 1, ..."""
    own = [as_label(name) for name in columns or []]
    if classes is None:
        names = own or list(range(n_classes))
    else:
        require_few_columns([classes], "classes", "classes")
        names = [as_label(name) for name in np.asarray(classes, dtype=object).ravel()]
    if len(set(names)) != n_classes or len(names) != n_classes:
        raise ValueError(f"classes must be {n_classes} distinct names, but are {names}.")
    if set(own) == set(names):  # the columns say best which is which, whatever order `classes` has
        return own
    return names
