"""A model's predictions for rows that it was not fitted to.

This is scikit-learn's `cross_val_predict`, but for any output, such as a mean with its spread.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing, get_tags

from trustkit.inputs.arrays import shape_of

DEFAULT_FOLDS = 5  # what cv=None means in scikit-learn


class Fold(NamedTuple):
    """The positions of the rows that one model is fitted to, and of those that it predicts."""

    train: np.ndarray
    test: np.ndarray


def folds_of(cv: Any, X: Any, y: np.ndarray, groups: Any, *, stratify: bool) -> list[Fold]:
    """The folds that `cv` stands for. Each row is held out exactly once."""
    if groups is not None and isinstance(cv, Integral | None):
        # A model that has seen a row's cluster would look better than it is on new clusters.
        splitter_class = StratifiedGroupKFold if stratify else GroupKFold
        splitter = splitter_class(cv or DEFAULT_FOLDS)
    else:
        splitter = check_cv(cv, y, classifier=stratify)
    folds = [Fold(train, test) for train, test in splitter.split(X, y, groups)]
    held_out = np.concatenate([fold.test for fold in folds])
    if not np.array_equal(np.sort(held_out), np.arange(len(y))):
        raise ValueError(
            f"cv must hold out each row exactly once, as KFold does, but {cv!r} does not. "
            "For another split, fit the model yourself and wrap it in FrozenEstimator."
        )
    return folds


def predict_out_of_fold(
    model: Any,
    X: Any,
    y: np.ndarray,
    folds: list[Fold],
    params: dict[str, Any],
    output_of: Callable[[Any, Any], np.ndarray],
) -> np.ndarray:
    """`output_of(fitted, rows)` for each row, from the copy of `model` that did not see it."""
    outputs = []
    for train, test in folds:
        X_train = _safe_indexing(X, train)
        X_test = _safe_indexing(X, test)
        if get_tags(model).input_tags.pairwise:  # X has a column for each training row
            X_train = _safe_indexing(X_train, train, axis=1)
            X_test = _safe_indexing(X_test, train, axis=1)
        fitted = clone(model).fit(X_train, y[train], **_params_of_rows(params, train, len(y)))
        outputs.append(output_of(fitted, X_test))
    held_out = np.concatenate([fold.test for fold in folds])
    return np.concatenate(outputs)[np.argsort(held_out)]


def _params_of_rows(params: dict[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """`params`, with those that have a value for each of the `n_rows` cut to `rows`."""
    chosen = {}
    for name, value in params.items():
        is_per_row = not isinstance(value, dict) and shape_of(value)[:1] == (n_rows,)
        chosen[name] = _safe_indexing(value, rows) if is_per_row else value
    return chosen
