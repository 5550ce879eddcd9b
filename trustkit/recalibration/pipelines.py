"""A model and its local repair as one scikit-learn estimator."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    clone,
    is_classifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from trustkit.predictions import Normal, Prediction, Probabilities
from trustkit.recalibration.local import LocalRecalibrator
from trustkit.support.checks import MAX_EMBEDDING_WIDTH, require_finite, require_within

LEAST_ADDED_VARIANCE = 1e-4  # of the squared error, so that no row states a spread of zero


class _Recalibrated(MetaEstimatorMixin, BaseEstimator):
    _default_model: type
    _outcomes: Callable[..., np.ndarray]  # `y`, checked
    _stated: Callable[..., np.ndarray]  # a model's prediction as a table of numbers
    _prediction: Callable[..., Prediction]  # that table as a kind; `y` comes only while fitting

    def __init__(self, estimator: Any = None, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.estimator, self.cv, self.random_state = estimator, cv, random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None, **fit_params: Any) -> Self:
        """Fit the model, and learn its error from rows that it had not seen.

        Parameters
        ----------
        X : array-like or DataFrame
            What the model takes. The repair reads the same columns, missing values included.
        y : array-like
            The outcomes.
        groups : array-like, optional
            Each row's cluster. Folds keep it whole, unless `cv` is a splitter that does not.
        **fit_params
            For the model's `fit`; a `Pipeline` hands `sample_weight` to its last step. The repair
            takes it as sampling weights, so a weight of 2 is not the same as a repeated row.

        Returns
        -------
        self

        Examples
        --------
        >>> RecalibratedRegressor(cv=2).fit([[0], [1], [2], [3]], [0, 2, 1, 3]).n_features_in_
        1
        """
        X = self._checked(X, reset=True)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        y = self._outcomes(column_or_1d(y, warn=True))
        check_consistent_length(X, y, groups)
        weights = fit_params.get("sample_weight")
        if weights is not None:
            fit_params[_name_of_weights(self._model())] = fit_params.pop("sample_weight")
        self.estimator_ = clone(self._model()).fit(X, y, **fit_params)
        if hasattr(self.estimator_, "classes_"):
            self.classes_ = self.estimator_.classes_
        stated = self._out_of_sample(X, y, groups, fit_params)
        self.recalibrator_ = LocalRecalibrator().fit(
            _readable(X),
            y,
            self._prediction(stated, y),
            weights=weights,
            clusters=groups,
            nan_policy="keep",
            rng=self.random_state,
        )
        return self

    def _out_of_sample(self, X: Any, y: np.ndarray, groups: Any, fit_params: Any) -> np.ndarray:
        """What the model says of each row when it was fitted without it."""
        if isinstance(self.estimator, FrozenEstimator):
            return self._stated(self.estimator_, X)
        splits = list(self._splitter(y, groups).split(X, y, groups))
        held_out = np.concatenate([rows for _, rows in splits])
        if not np.array_equal(np.sort(held_out), np.arange(len(y))):
            raise ValueError(
                f"cv must hold out each row exactly once, as KFold does, but {self.cv!r} does not. "
                "For another split, fit the model yourself and wrap it in FrozenEstimator."
            )
        fits = cross_validate(
            self._model(),
            X,
            y,
            cv=splits,
            scoring=lambda *_: 0,
            params=fit_params,
            return_estimator=True,
            error_score="raise",
        )
        parts = [
            self._stated(model, _safe_indexing(X, rows))
            for model, (_, rows) in zip(fits["estimator"], splits, strict=True)
        ]
        return np.concatenate(parts)[np.argsort(held_out)]

    def _splitter(self, y: np.ndarray, groups: Any) -> Any:
        """A model that has seen a row's cluster would look better than it is on new clusters."""
        if groups is not None and isinstance(self.cv, Integral | None):
            return (StratifiedGroupKFold if is_classifier(self) else GroupKFold)(self.cv or 5)
        return check_cv(self.cv, y, classifier=is_classifier(self))

    def _new_rows(self, X: Any) -> tuple[Any, Prediction]:
        """The arguments that the recalibrator's methods take."""
        check_is_fitted(self, "recalibrator_")
        X = self._checked(X, reset=False)
        return _readable(X), self._prediction(self._stated(self.estimator_, X))

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A frame stays as it is, since its text and dates are for the model to read."""
        is_frame = hasattr(X, "columns")
        options = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": "allow-nan"}
        return validate_data(self, X, reset=reset, skip_check_array=is_frame, **options)

    def _model(self) -> Any:
        return self._default_model() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags, own = super().__sklearn_tags__(), get_tags(self._model()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = own.sparse, own.allow_nan
        return tags


class RecalibratedClassifier(ClassifierMixin, _Recalibrated):
    """A classifier whose probabilities are repaired locally, used as `CalibratedClassifierCV` is.

    Parameters
    ----------
    estimator : classifier, optional
        Any with `predict_proba`; a logistic regression by default. Wrap one that is fitted already
        in `FrozenEstimator`, and give `fit` rows that it was not trained on.
    cv : int or splitter
        How the model's predictions for unseen rows are made. It is then fitted on all rows.
    random_state : int or numpy.random.Generator, optional
        Seeds the repair's folds.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    recalibrator_ : LocalRecalibrator
        Its repair, for `describe` and `gain_`.
    classes_ : numpy.ndarray
        The labels, in the order of the probabilities.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> model = RecalibratedClassifier(LogisticRegression()).fit(x, x[:, 0] * x[:, 1] > 0)
    >>> model.predict([[1, 1], [1, -1]])
    array([ True, False])
    """

    _default_model = LogisticRegression

    def predict_proba(self, X: Any) -> np.ndarray:
        """The repaired probabilities.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.

        Returns
        -------
        numpy.ndarray
            Of shape (row, class).
        """
        rows = self._new_rows(X)
        return self.recalibrator_.recalibrate(*rows).table.copy()

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class after the repair.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.

        Returns
        -------
        numpy.ndarray
            A label for each row.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_sets(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Conformal sets of classes, as from `LocalRecalibrator.sets`.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.
        level : float
            The share of outcomes to cover.

        Returns
        -------
        numpy.ndarray
            Booleans of shape (row, class).
        """
        rows = self._new_rows(X)
        return self.recalibrator_.sets(*rows, level).values

    def _outcomes(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        if not hasattr(self._model(), "predict_proba"):
            raise TypeError(
                f"estimator must have predict_proba, but this {type(self.estimator).__name__} does "
                "not. Wrap it in CalibratedClassifierCV."
            )
        return y

    def _stated(self, model: Any, X: Any) -> np.ndarray:
        """A class that a fold's model never met gets probability zero."""
        table = model.predict_proba(X)
        return table @ (model.classes_[:, None] == self.classes_)

    def _prediction(self, stated: np.ndarray, y: np.ndarray | None = None) -> Prediction:
        return Probabilities(stated, self.classes_)


class RecalibratedRegressor(RegressorMixin, _Recalibrated):
    """A regressor whose mean is repaired locally, and which gains a local spread and intervals.

    Parameters
    ----------
    estimator : regressor, optional
        Any of one output; a linear regression by default. It need not state a spread, but one from
        `return_std` is used. Wrap a model that is fitted already in `FrozenEstimator`, and give
        `fit` rows that it was not trained on.
    cv : int or splitter
        How the model's predictions for unseen rows are made. It is then fitted on all rows.
    random_state : int or numpy.random.Generator, optional
        Seeds the repair's folds.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model.
    recalibrator_ : LocalRecalibrator
        Its repair, for `describe` and `gain_`.
    added_std_ : float
        The part of the error on unseen rows that the model does not state itself.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-1, 1, (2000, 1))
    >>> model = RecalibratedRegressor().fit(x, rng.normal(4 * x[:, 0] ** 2, np.exp(x[:, 0])))
    >>> np.round(model.predict([[-0.5], [0.7]], return_std=True))
    array([[1., 2.],
           [1., 2.]])
    """

    _default_model = LinearRegression

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The repaired mean.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.
        return_std : bool
            Whether to return the repaired spread too.

        Returns
        -------
        numpy.ndarray
            Or, with `return_std`, the means and the standard deviations.
        """
        rows = self._new_rows(X)
        repaired = self.recalibrator_.recalibrate(*rows)
        return (repaired.mean.copy(), repaired.std.copy()) if return_std else repaired.mean.copy()

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Conformal intervals, as from `LocalRecalibrator.interval`.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.
        level : float
            The share of outcomes to cover.

        Returns
        -------
        numpy.ndarray
            The ends, of shape (row, 2).
        """
        rows = self._new_rows(X)
        interval = self.recalibrator_.interval(*rows, level)
        return np.column_stack([interval.lower, interval.upper])

    def _outcomes(self, y: np.ndarray) -> np.ndarray:
        return y.astype(float)

    def _stated(self, model: Any, X: Any) -> np.ndarray:
        try:
            stated = model.predict(X, return_std=True)
        except TypeError:  # a pipeline's signature does not tell
            stated = model.predict(X)
        mean, std = stated if isinstance(stated, tuple) else (stated, 0 * stated)
        return np.column_stack([mean, std])

    def _prediction(self, stated: np.ndarray, y: np.ndarray | None = None) -> Prediction:
        mean, std = stated.T
        if y is not None:
            require_finite(y, "y")
            squared_error = np.mean((y - mean) ** 2) or 1e-12
            added = max(squared_error - np.mean(std**2), LEAST_ADDED_VARIANCE * squared_error)
            self.added_std_ = float(np.sqrt(added))
        return Normal(mean, std=np.hypot(std, self.added_std_))


def _name_of_weights(model: Any) -> str:
    """A pipeline takes them under its last step's name, unless it routes them itself."""
    if not isinstance(model, Pipeline) or get_config()["enable_metadata_routing"]:
        return "sample_weight"
    name, last = model.steps[-1]
    return f"{name}__{_name_of_weights(last)}"


def _readable(X: Any) -> Any:
    if sparse.issparse(X):
        remedy = "Reduce them first, as with TruncatedSVD."
        require_within(X.shape[1], MAX_EMBEDDING_WIDTH, "columns in X", remedy)
        return X.toarray()
    return X
