"""Which arguments of a wrapper's `fit` go on to its model, and under which names."""

from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import has_fit_parameter


def params_for_model(
    wrapper: Any, model: Any, weights: Any, groups: Any, params: dict[str, Any]
) -> dict[str, Any]:
    """The keyword arguments of the model's `fit`. `params` are those that the repair ignores."""
    if isinstance(model, FrozenEstimator):
        if params:
            raise TypeError(
                f"fit got {sorted(params)}, but a frozen model is not fitted again. The repair "
                "takes only sample_weight and groups."
            )
        return {}
    if get_config()["enable_metadata_routing"]:
        metadata = params | {"sample_weight": weights, "groups": groups}
        given = {name: value for name, value in metadata.items() if value is not None}
        routed = process_routing(wrapper, "fit", **given)
        return dict(routed["estimator"]["fit"])
    if weights is None:
        return params
    return params | {_name_of_weights(model): weights}


def _name_of_weights(model: Any) -> str:
    """The keyword under which a model takes sampling weights when there is no metadata routing."""
    if isinstance(model, Pipeline):
        name, last_step = model.steps[-1]
        return f"{name}__{_name_of_weights(last_step)}"
    # A search, or a regressor of a transformed target, hands its keywords on as they are.
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    if inner is None or has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    return _name_of_weights(inner)
