"""Predictions from fitted scikit-learn models."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import RANSACRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from trustkit.inputs.arrays import row_labels, with_row_labels
from trustkit.predictions.base import WRAP_BY_HAND, Prediction, is_estimator
from trustkit.predictions.ensemble import Ensemble
from trustkit.predictions.normal import Normal
from trustkit.predictions.probabilities import Probabilities
from trustkit.support.computing import draw_seed, stream

_STATE_A_SPREAD = (
    "State a spread yourself, as in tk.Normal(model.predict(x), std=held_out_rmse), or fit the "
    "model inside tk.RecalibratedRegressor, which learns one."
)
_IMPURITY_ROUNDING = 1e-9  # of the root's impurity: what rounding leaves in a pure leaf


def from_sklearn(model: Any, x: Any, *, positive: Any = None, rng: Any = 0) -> Prediction:
    """What a fitted scikit-learn model predicts for the outcomes of the rows `x`, noise included.

    - A classifier gives `Probabilities`, from `predict_proba` and `classes_`.
    - A regressor whose `predict` takes `return_std` gives a `Normal`. A Gaussian process gets its
      noise variance `alpha` added, which `return_std` leaves out.
    - A random forest, extra trees or a bagging regressor gives an `Ensemble`, whose mean is the
      model's prediction. Each member is a tree's value, plus normal noise with the variance of the
      training outcomes in its leaf. A leaf of one outcome adds none.

    A model that does not know the noise, such as bagged linear regressions, is refused.

    Parameters
    ----------
    model : estimator
        It may be the last step of a pipeline, or the best estimator of a search.
    x : array-like
        What the model takes.
    positive : label, optional
        Of two classes, the one that bias is stated for.
    rng : int or numpy.random.Generator
        Seeds the noise of an ensemble's members.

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
    check_is_fitted(model)
    index = row_labels({"x": x})
    if hasattr(model, "predict_proba"):
        table = _class_table(model, x)
        return Probabilities(with_row_labels(table, index), model.classes_, positive=positive)
    if is_classifier(model):
        raise TypeError(
            f"model must state its uncertainty, but this {type(model).__name__} has no "
            "predict_proba. Wrap it in CalibratedClassifierCV."
        )
    if positive is not None:
        raise ValueError(f"positive needs a classifier, but model is a {type(model).__name__}.")
    model, x = _final_step(model, x)
    if _takes_return_std(model):
        mean, std = _outcome_moments(model, x)
        return Normal(with_row_labels(mean, index), std=std)
    if isinstance(model, RandomForestRegressor | ExtraTreesRegressor | BaggingRegressor):
        members = _members(model, x, stream(draw_seed(rng)))
        return Ensemble(with_row_labels(members, index))
    raise TypeError(
        "model must state its uncertainty, by predict_proba, return_std or the trees of a forest, "
        f"but this {type(model).__name__} does not. {_STATE_A_SPREAD}"
    )


def mean_and_own_std(model: Any, x: Any) -> tuple[np.ndarray, np.ndarray]:
    """A regressor's prediction, and the spread that it states or else zero, for each row."""
    model, x = _final_step(model, x)
    if _takes_return_std(model):
        mean, std = model.predict(x, return_std=True)
        return np.ravel(mean), np.ravel(std)
    mean = np.ravel(model.predict(x))
    if isinstance(model, RANSACRegressor):
        _, std = mean_and_own_std(model.estimator_, x)
        return mean, std
    if isinstance(model, TransformedTargetRegressor):
        centre, std = mean_and_own_std(model.regressor_, x)
        # Half the range of one standard deviation to each side, in the outcome's units.
        invert = model.transformer_.inverse_transform
        low = np.ravel(invert((centre - std)[:, None]))
        high = np.ravel(invert((centre + std)[:, None]))
        return mean, np.nan_to_num(abs(high - low) / 2, posinf=0)
    return mean, np.zeros(len(mean))


def _final_step(model: Any, x: Any) -> tuple[Any, Any]:
    """The estimator that makes a regressor's prediction, and `x` as it reaches that estimator."""
    if not hasattr(model, "predict"):
        raise TypeError(f"model must have predict, but this {type(model).__name__} does not.")
    if isinstance(model, GaussianProcessRegressor):  # unfitted, it would answer with its prior
        check_is_fitted(model, "X_train_")
    if isinstance(model, FrozenEstimator):
        return _final_step(model.estimator, x)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:  # a slice that ends in a stateless step looks unfitted
            x = step.transform(x) if hasattr(step, "transform") else x
        return _final_step(model[-1], x)
    if hasattr(model, "best_estimator_"):
        return _final_step(model.best_estimator_, x)
    if isinstance(model, RFE):
        return _final_step(model.estimator_, model.transform(x))
    if isinstance(model, StackingRegressor):
        return _final_step(model.final_estimator_, model.transform(x))
    return model, x


def _takes_return_std(model: Any) -> bool:
    return "return_std" in inspect.signature(model.predict).parameters


def _class_table(model: Any, x: Any) -> np.ndarray:
    """`predict_proba`, shape (row, class), of a model that predicts a single label."""
    if not hasattr(model, "classes_"):
        raise TypeError(
            f"model must predict an outcome, but this {type(model).__name__} has no classes_. "
            "If its columns are classes, name them: tk.Probabilities(p, classes=[...])."
        )
    table = model.predict_proba(x)
    if isinstance(table, list) or isinstance(model.classes_, list) or len(model.classes_) < 2:
        raise ValueError(
            f"model must predict one of two or more classes, but its classes are {model.classes_}. "
            "For several outputs (multilabel), wrap each one's table in tk.Probabilities."
        )
    return table


def _outcome_moments(model: Any, x: Any) -> tuple[np.ndarray, np.ndarray]:
    """Of a new outcome, from a model that takes `return_std`."""
    mean, std = model.predict(x, return_std=True)
    if isinstance(model, GaussianProcessRegressor):
        return mean, np.sqrt(std**2 + _noise_variance(model))
    if not np.any(std):
        raise ValueError(
            f"model must state its uncertainty, but this {type(model).__name__} gives a spread of "
            f"zero for every row. {_STATE_A_SPREAD}"
        )
    return mean, std


def _noise_variance(process: GaussianProcessRegressor) -> np.ndarray:
    """`alpha` in the outcome's units. A `WhiteKernel`'s noise is in `return_std` already.

    See Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, algorithm 2.1.
    """
    alphas = np.unique(process.alpha)
    if len(alphas) > 1:
        raise ValueError(
            "model must know the noise of new rows, but this Gaussian process has an alpha for "
            "each training row. Add theirs yourself: mean, std = model.predict(x, "
            "return_std=True), then tk.Normal(mean, var=std**2 + noise_variance)."
        )
    return alphas[0] * process._y_train_std**2  # which is 1 unless normalize_y is set


def _members(model: Any, x: Any, rng: np.random.Generator) -> np.ndarray:
    """Draws of the outcome, shape (row, member), whose mean is the model's prediction.

    Their variance is that of the members' means plus the mean of the members' noise variances
    (Hutter et al. 2014, Algorithm runtime prediction: methods and evaluation).
    """
    # The members were fitted on bare arrays, so the column names are checked here.
    x = validate_data(model, x, reset=False, accept_sparse="csr", ensure_all_finite=False)
    subsets = getattr(model, "estimators_features_", [slice(None)] * len(model.estimators_))
    moments = [
        _member_moments(*_final_step(member, x[:, columns]))
        for member, columns in zip(model.estimators_, subsets, strict=True)
    ]
    means = np.column_stack([mean for mean, _ in moments])
    stds = np.column_stack([std for _, std in moments])
    noise = stds * rng.standard_normal(stds.shape)
    # The noise's sum is taken back from the members that got any, so the mean stays.
    total_std = stds.sum(axis=1, keepdims=True)
    shares = np.divide(stds, total_std, out=np.zeros_like(stds), where=total_std > 0)
    return means + noise - shares * noise.sum(axis=1, keepdims=True)


def _member_moments(member: Any, x: Any) -> tuple[np.ndarray, np.ndarray]:
    """One member's mean, and the standard deviation of outcomes around it: each of shape (row,)."""
    if isinstance(member, DecisionTreeRegressor):
        mean, std = member.predict(x), _leaf_stds(member)[member.apply(x)]
    elif _takes_return_std(member):
        mean, std = _outcome_moments(member, x)
    else:
        raise TypeError(
            f"model must state the outcome's noise, but each bagged {type(member).__name__} "
            f"predicts only a mean, so their spread would cover far too little. {_STATE_A_SPREAD}"
        )
    if mean.size > len(mean):
        raise ValueError(f"An Ensemble has one output, but this model has {mean.shape[1]}.")
    return mean.ravel(), std.ravel()


def _leaf_stds(tree: DecisionTreeRegressor) -> np.ndarray:
    """The standard deviation of the training outcomes in each node, from its impurity."""
    nodes = tree.tree_
    rounding = _IMPURITY_ROUNDING * nodes.impurity[0]
    is_mixed = (nodes.n_node_samples > 1) & (nodes.impurity > rounding)
    impurity = np.where(is_mixed, nodes.impurity, 0)
    if tree.criterion == "absolute_error":
        return impurity * np.sqrt(np.pi / 2)  # the ratio for a normal distribution
    if tree.criterion == "poisson":  # half the deviance, which is about variance / (2 mean)
        return np.sqrt(2 * nodes.value[:, 0, 0] * impurity)
    return np.sqrt(impurity)
