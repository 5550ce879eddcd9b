"""A model and its local repair as one scikit-learn estimator."""

import copy
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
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
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_is_fitted,
    column_or_1d,
    has_fit_parameter,
    validate_data,
)

from trustkit.inputs.arrays import shape_of
from trustkit.predictions import Normal, Prediction, Probabilities
from trustkit.predictions.base import WRAP_BY_HAND, is_estimator
from trustkit.predictions.estimators import mean_and_own_std
from trustkit.recalibration.local import LocalRecalibrator
from trustkit.recalibration.model_inputs import InputReader
from trustkit.support.checks import require_finite

LEAST_ADDED_VARIANCE = 1e-4  # of the squared error, so that no row states a spread of zero


class _Recalibrated(MetaEstimatorMixin, BaseEstimator):
    # Under metadata routing, the repair takes both without being asked to.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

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
        X : array-like, DataFrame, or list of texts or dicts
            What the model takes. The repair reads the same columns, missing values included, and
            texts as an embedding of their words.
        y : array-like
            The outcomes.
        groups : array-like, optional
            Each row's cluster. Folds keep it whole, unless `cv` is a splitter that does not.
        **fit_params
            For the model's `fit`. `sample_weight` goes to a `Pipeline`'s last step, or under
            metadata routing to the steps that ask for it. The repair takes it too, as sampling
            weights, so a weight of 2 is not the same as a repeated row.

        Returns
        -------
        self

        Examples
        --------
        >>> RecalibratedRegressor(cv=2).fit([[0], [1], [2], [3]], [0, 2, 1, 3]).n_features_in_
        1
        """
        # The work is done on a copy, so a fit that fails or is interrupted changes nothing.
        fresh = copy.copy(self)
        fresh.__dict__ = {name: kept for name, kept in vars(self).items() if not name.endswith("_")}
        weights = fit_params.pop("sample_weight", None)
        fresh._fit(X, y, weights, groups, fit_params)
        self.__dict__ = fresh.__dict__
        return self

    def _fit(self, X: Any, y: Any, weights: Any, groups: Any, fit_params: dict[str, Any]) -> None:
        if not is_estimator(self._model()):
            raise TypeError(
                "estimator must have scikit-learn's interface, as LGBMClassifier has, but this "
                f"{type(self.estimator).__name__} does not. Give its predictions to "
                f"tk.LocalRecalibrator. {WRAP_BY_HAND}"
            )
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        y = self._outcomes(column_or_1d(y, warn=True))
        X, y, groups, weights = indexable(X, y, groups, weights)
        params = self._model_params(weights, groups, fit_params)
        self.estimator_ = clone(self._model()).fit(X, y, **params)
        if is_classifier(self):
            self.classes_ = _classes_of(self.estimator_)
        stated = self._out_of_sample(X, y, groups, params)
        self._reader = InputReader(X)
        self.recalibrator_ = LocalRecalibrator().fit(
            self._features(X, reset=True),
            y,
            self._prediction(stated, y),
            weights=weights,
            clusters=groups,
            nan_policy="keep",
            rng=self.random_state,
        )

    def _model_params(self, weights: Any, groups: Any, params: dict[str, Any]) -> dict[str, Any]:
        """The keyword arguments of the model's `fit`."""
        if isinstance(self.estimator, FrozenEstimator):
            if params:
                raise TypeError(
                    f"fit got {sorted(params)}, but a frozen model is not fitted again. The repair "
                    "takes only sample_weight and groups."
                )
            return {}
        if get_config()["enable_metadata_routing"]:
            metadata = params | {"sample_weight": weights, "groups": groups}
            given = {name: value for name, value in metadata.items() if value is not None}
            return dict(process_routing(self, "fit", **given)["estimator"]["fit"])
        return params if weights is None else params | {_name_of_weights(self._model()): weights}

    def get_metadata_routing(self) -> MetadataRouter:
        """Where scikit-learn's metadata routing sends the arguments of `fit`.

        Returns
        -------
        MetadataRouter
            The repair takes `sample_weight` and `groups`, and the model what it has requested.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if isinstance(self.estimator, FrozenEstimator):
            return router
        model = self._model()
        if self.estimator is None and get_config()["enable_metadata_routing"]:
            model.set_fit_request(sample_weight=True)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=model, method_mapping=mapping)

    def _out_of_sample(
        self, X: Any, y: np.ndarray, groups: Any, params: dict[str, Any]
    ) -> np.ndarray:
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
        parts = []
        for train, test in splits:
            X_train, X_test = _safe_indexing(X, train), _safe_indexing(X, test)
            if get_tags(self._model()).input_tags.pairwise:  # a column for each training row
                X_train, X_test = (_safe_indexing(K, train, axis=1) for K in (X_train, X_test))
            own_params = {
                name: _safe_indexing(value, train) if _is_per_row(value, len(y)) else value
                for name, value in params.items()
            }
            model = clone(self._model()).fit(X_train, y[train], **own_params)
            parts.append(self._stated(model, X_test))
        return np.concatenate(parts)[np.argsort(held_out)]

    def _splitter(self, y: np.ndarray, groups: Any) -> Any:
        """A model that has seen a row's cluster would look better than it is on new clusters."""
        if groups is not None and isinstance(self.cv, Integral | None):
            return (StratifiedGroupKFold if is_classifier(self) else GroupKFold)(self.cv or 5)
        return check_cv(self.cv, y, classifier=is_classifier(self))

    def _new_rows(self, X: Any) -> tuple[Any, Prediction]:
        """The arguments that the recalibrator's methods take."""
        check_is_fitted(self, "recalibrator_")
        (X,) = indexable(X)
        stated = self._stated(self.estimator_, X)  # first, as the model knows best what it takes
        return self._features(X, reset=False), self._prediction(stated)

    def _features(self, X: Any, *, reset: bool) -> Any:
        """What the repair reads. A table's columns are noted, or checked against those noted."""
        if self._reader.is_table:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return self._reader.read(X)

    def _model(self) -> Any:
        return self._default_model() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if is_estimator(self._model()):
            tags.input_tags = get_tags(self._model()).input_tags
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
        return np.column_stack(mean_and_own_std(model, X))

    def _prediction(self, stated: np.ndarray, y: np.ndarray | None = None) -> Prediction:
        mean, std = stated.T
        if y is not None:
            require_finite(y, "y")
            squared_error = np.mean((y - mean) ** 2) or 1e-12
            added = max(squared_error - np.mean(std**2), LEAST_ADDED_VARIANCE * squared_error)
            self.added_std_ = float(np.sqrt(added))
        return Normal(mean, std=np.hypot(std, self.added_std_))


def _classes_of(model: Any) -> np.ndarray:
    """Of a fitted model, since a stack shows its `predict_proba` only then."""
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"estimator must have predict_proba, but this {type(model).__name__} does not. "
            "Wrap it in CalibratedClassifierCV."
        )
    return model.classes_


def _name_of_weights(model: Any) -> str:
    """Without metadata routing, a pipeline takes them under its last step's name."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_name_of_weights(last)}"
    # A search, or a regressor of a transformed target, hands its keywords on as they are.
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    if inner is None or has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    return _name_of_weights(inner)


def _is_per_row(value: Any, n_rows: int) -> bool:
    return not isinstance(value, dict) and shape_of(value)[:1] == (n_rows,)
