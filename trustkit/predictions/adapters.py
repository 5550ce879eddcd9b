"""Predictions from fitted scikit-learn models and from ArviZ's posterior-predictive draws."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from trustkit.inputs.arrays import row_labels
from trustkit.inputs.checks import require_choice
from trustkit.predictions.base import Prediction
from trustkit.predictions.ensemble import Ensemble
from trustkit.predictions.normal import Normal
from trustkit.predictions.probabilities import Probabilities


def from_sklearn(model: Any, x: Any, *, positive: Any = None) -> Prediction:
    """What a fitted scikit-learn model predicts for the rows `x`, with their labels.

    - A classifier gives `Probabilities`, from `predict_proba` and `classes_`. Of two classes,
      `positive` names the one that bias is stated for.
    - A regressor whose `predict` takes `return_std` gives a `Normal`. A Gaussian process includes
      the noise only if its kernel has a `WhiteKernel`.
    - A random forest, extra trees or a bagging regressor gives an `Ensemble`, a member per tree.
      A tree predicts the mean of a leaf, so large leaves leave out most of the noise.

    The model may be the last step of a pipeline, or the best estimator of a search.

    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [1]], ["dry", "rain"])
    >>> from_sklearn(model, [[0.5]]).classes
    ['dry', 'rain']
    """
    index = row_labels({"x": x})
    if hasattr(model, "predict_proba"):
        check_is_fitted(model)
        table = model.predict_proba(x)
        if isinstance(table, list) or len(model.classes_) < 2:
            raise ValueError(
                f"model must predict one of two or more classes, but its classes are "
                f"{model.classes_}. For several outputs, wrap each in tk.Probabilities."
            )
        return Probabilities(_labelled(table, index), model.classes_, positive=positive)
    if positive is not None:
        raise ValueError(f"positive needs a classifier, but model is a {type(model).__name__}.")
    model, x = _final_step(model, x)
    if "return_std" in inspect.signature(model.predict).parameters:
        mean, std = model.predict(x, return_std=True)
        return Normal(_labelled(mean, index), std=std)
    if isinstance(model, RandomForestRegressor | ExtraTreesRegressor | BaggingRegressor):
        return Ensemble(_labelled(_member_predictions(model, x), index))
    remedy = (
        "Wrap it in CalibratedClassifierCV."
        if is_classifier(model)
        else "State a spread yourself, as in tk.Normal(model.predict(x), std=held_out_rmse)."
    )
    raise TypeError(
        f"model must state its uncertainty, by predict_proba, return_std or the trees of a forest, "
        f"but this {type(model).__name__} does not. {remedy}"
    )


def from_arviz(
    draws: Any, name: str | None = None, *, group: str = "posterior_predictive"
) -> Ensemble:
    """Posterior-predictive draws as an `Ensemble`, with one member for each chain and draw.

    `draws` is an `InferenceData` or `DataTree` with the given `group`, or that group's Dataset, or
    one variable of it. `name` picks the variable if there are several. Its one dimension besides
    `chain` and `draw` is the rows, and that dimension's coordinate labels them.

    >>> draws = xr.DataArray(np.ones((4, 100, 30)), dims=["chain", "draw", "patient"])
    >>> from_arviz(draws).samples.shape
    (30, 400)
    """
    variable = _variable(draws, name, group)
    # `arviz.extract` has already stacked chain and draw into "sample".
    member_dims: list[str] = [dim for dim in ("chain", "draw") if dim in variable.dims] or [
        "sample"
    ]
    row_dims = [dim for dim in variable.dims if dim not in member_dims]
    if len(row_dims) != 1 or variable.ndim < 2:
        raise ValueError(
            f"The draws must have the dimensions chain and draw, and one for the rows, but have "
            f"{list(variable.dims)}. Select or stack the others."
        )
    samples = variable.transpose(*row_dims, *member_dims).to_numpy()
    index = variable.indexes.get(row_dims[0])
    if index is not None and index.equals(pd.RangeIndex(len(index))):
        index = None  # ArviZ numbers the rows that it was given no labels for
    return Ensemble(_labelled(samples.reshape(len(samples), -1), index))


def _final_step(model: Any, x: Any) -> tuple[Any, Any]:
    """The estimator that makes the prediction, and `x` as it reaches that estimator."""
    if not hasattr(model, "predict"):
        raise TypeError(f"model must be a scikit-learn model, but is a {type(model).__name__}.")
    # An unfitted Gaussian process would answer with its prior.
    check_is_fitted(model, "X_train_" if isinstance(model, GaussianProcessRegressor) else None)
    if isinstance(model, FrozenEstimator):
        return _final_step(model.estimator, x)
    if isinstance(model, Pipeline):
        return _final_step(model[-1], model[:-1].transform(x) if len(model) > 1 else x)
    if hasattr(model, "best_estimator_"):
        return _final_step(model.best_estimator_, x)
    return model, x


def _member_predictions(model: Any, x: Any) -> np.ndarray:
    # The members were fitted on bare arrays, so the column names are checked here.
    x = validate_data(model, x, reset=False, accept_sparse="csr", ensure_all_finite=False)
    if getattr(model, "n_outputs_", 1) > 1:
        raise ValueError(f"An Ensemble has one output, but this forest has {model.n_outputs_}.")
    subsets = getattr(model, "estimators_features_", [slice(None)] * len(model.estimators_))
    members = zip(model.estimators_, subsets, strict=True)
    return np.column_stack([member.predict(x[:, columns]) for member, columns in members])


def _variable(draws: Any, name: str | None, group: str) -> xr.DataArray:
    if isinstance(draws, xr.DataArray):
        return draws
    if not isinstance(draws, xr.Dataset):
        if not isinstance(draws, Mapping):
            raise TypeError(
                f"draws must come from ArviZ or xarray, but is a {type(draws).__name__}."
            )
        if not (isinstance(draws, xr.DataTree) and draws.is_leaf):
            if group not in draws:
                raise ValueError(
                    f"draws must have the group {group!r}, but has {list(draws)}. Draw from the "
                    "posterior predictive first: the posterior alone leaves out the noise."
                )
            draws = draws[group]
    names = list(draws.data_vars)
    name = names[0] if name is None and len(names) == 1 else name
    require_choice(name, "name", names)
    return draws[name]


def _labelled(values: Any, index: pd.Index | None) -> Any:
    return values if index is None else pd.DataFrame(np.asarray(values), index=index)
