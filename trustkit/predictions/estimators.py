"""Predictions from fitted scikit-learn models."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted, validate_data

from trustkit.inputs.arrays import row_labels, with_row_labels
from trustkit.predictions.base import WRAP_BY_HAND, Prediction, is_estimator
from trustkit.predictions.ensemble import Ensemble
from trustkit.predictions.normal import Normal
from trustkit.predictions.probabilities import Probabilities
from trustkit.support.checks import warn

_MOST_LEAF_ROWS = 5  # the mean of so many keeps under half of the noise's spread


def from_sklearn(model: Any, x: Any, *, positive: Any = None) -> Prediction:
    """What a fitted scikit-learn model predicts for the rows `x`, with their labels.

    - A classifier gives `Probabilities`, from `predict_proba` and `classes_`.
    - A regressor whose `predict` takes `return_std` gives a `Normal`. A Gaussian process includes
      the noise only if its kernel has a `WhiteKernel`.
    - A random forest, extra trees or a bagging regressor gives an `Ensemble`, a member per tree.
      A tree predicts the mean of a leaf, so large leaves lose the noise, and draw a warning.

    Parameters
    ----------
    model : estimator
        It may be the last step of a pipeline, or the best estimator of a search.
    x : array-like
        What the model takes.
    positive : label, optional
        Of two classes, the one that bias is stated for.

    Returns
    -------
    Probabilities, Normal or Ensemble

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [1]], ["dry", "rain"])
    >>> from_sklearn(model, [[0.5]]).classes
    ['dry', 'rain']
    """
    if not is_estimator(model):
        raise TypeError(
            f"model must have scikit-learn's interface, as LGBMClassifier has, but this "
            f"{type(model).__name__} does not. {WRAP_BY_HAND}"
        )
    index = row_labels({"x": x})
    if hasattr(model, "predict_proba"):
        check_is_fitted(model)
        table = model.predict_proba(x)
        if isinstance(table, list) or len(model.classes_) < 2:
            raise ValueError(
                f"model must predict one of two or more classes, but its classes are "
                f"{model.classes_}. For several outputs, wrap each in tk.Probabilities."
            )
        return Probabilities(with_row_labels(table, index), model.classes_, positive=positive)
    if positive is not None:
        raise ValueError(f"positive needs a classifier, but model is a {type(model).__name__}.")
    model, x = _final_step(model, x)
    if "return_std" in inspect.signature(model.predict).parameters:
        mean, std = model.predict(x, return_std=True)
        return Normal(with_row_labels(mean, index), std=std)
    if isinstance(model, RandomForestRegressor | ExtraTreesRegressor | BaggingRegressor):
        return Ensemble(with_row_labels(_member_predictions(model, x), index))
    remedy = (
        "Wrap it in CalibratedClassifierCV."
        if is_classifier(model)
        else "State a spread yourself, as in tk.Normal(model.predict(x), std=held_out_rmse)."
    )
    raise TypeError(
        f"model must state its uncertainty, by predict_proba, return_std or the trees of a forest, "
        f"but this {type(model).__name__} does not. {remedy}"
    )


def _final_step(model: Any, x: Any) -> tuple[Any, Any]:
    """The estimator that makes the prediction, and `x` as it reaches that estimator."""
    if not hasattr(model, "predict"):
        raise TypeError(f"model must be a scikit-learn model, but is a {type(model).__name__}.")
    # An unfitted Gaussian process would answer with its prior.
    check_is_fitted(model, "X_train_" if isinstance(model, GaussianProcessRegressor) else None)
    if isinstance(model, FrozenEstimator):
        return _final_step(model.estimator, x)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:  # a slice that ends in a stateless step looks unfitted
            x = x if step in (None, "passthrough") else step.transform(x)
        return _final_step(model[-1], x)
    if hasattr(model, "best_estimator_"):
        return _final_step(model.best_estimator_, x)
    return model, x


def _member_predictions(model: Any, x: Any) -> np.ndarray:
    # The members were fitted on bare arrays, so the column names are checked here.
    x = validate_data(model, x, reset=False, accept_sparse="csr", ensure_all_finite=False)
    subsets = getattr(model, "estimators_features_", [slice(None)] * len(model.estimators_))
    members = zip(model.estimators_, subsets, strict=True)
    table = np.stack([member.predict(x[:, columns]) for member, columns in members], axis=-1)
    if table.ndim > 2 and table.shape[1] > 1:
        raise ValueError(f"An Ensemble has one output, but this model has {table.shape[1]}.")
    if cause := _why_noise_is_lost(model.estimators_[0]):
        warn(
            f"{cause}, so the members leave out the outcome's noise and will cover far too little.",
            "Add held-out errors to them, or repair them with tk.LocalRecalibrator.",
        )
    return table.reshape(len(table), -1)


def _why_noise_is_lost(member: Any) -> str:
    """A member is a draw of the outcome only if it repeats a training row's."""
    last = member[-1] if isinstance(member, Pipeline) else member
    if not isinstance(last, BaseDecisionTree):
        return f"Each bagged {type(member).__name__} predicts a mean"
    leaf_rows = last.tree_.n_node_samples[0] / last.get_n_leaves()
    return f"A leaf averages about {leaf_rows:.0f} rows" if leaf_rows >= _MOST_LEAF_ROWS else ""
