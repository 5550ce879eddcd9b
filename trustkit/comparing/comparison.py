"""`compare`: which model has the lower proper loss, how sure that is, and where it differs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.auditor import check_rows_to_search, outcome_name
from trustkit.comparing.contest import Contest
from trustkit.comparing.losses import score_models
from trustkit.comparing.places import find_places
from trustkit.comparing.variables import (
    column_variables,
    finding_table,
    model_variables,
    plain_figures,
    region_table,
    trusted_share,
)
from trustkit.inputs.arrays import row_labels
from trustkit.measures.verdicts import Settings
from trustkit.predictions import Prediction, Probabilities
from trustkit.predictions.base import require_prediction, require_same_rows
from trustkit.regions.nearness import landmark_variables
from trustkit.rows.checked import Rows, complete_rows
from trustkit.saved.stamps import stamp
from trustkit.support.checks import require_count, require_within
from trustkit.support.computing import clock

MAX_MODELS = 20  # each is searched against the leader, and audited


@clock("Comparing")
def compare(
    x: Any,
    y: Any,
    models: Mapping[str, Prediction],
    *,
    loss: str | None = None,
    audit: bool = True,
    alpha: float = 0.05,
    max_findings: int = 8,
    clusters: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
) -> xr.Dataset:
    """Tell which model has the lower proper loss, how sure that is, and where it is otherwise.

    No model need be calibrated. If all are equally good in every place, the chance that a winner
    or a place is named is at most about `alpha`: half is spent on each.

    Parameters
    ----------
    x : table or None
        The columns along which to look, and any embedding. None compares over all rows only.
    y : array-like
        The outcomes of rows that no model was trained on.
    models : dict
        Two or more predictions by name. Predictions of a number may be of different kinds.
    loss : {"log_loss", "brier_score", "crps", "pinball_loss", "interval_score"}, optional
        By default the first of these that every model has, and that is finite.
    audit : bool
        Audit each model for its share of trusted rows. This takes most of the time.
    alpha : float
        The chance of a false alarm.
    max_findings : int
        The most places to list.
    clusters, weights, nan_policy
        As in `audit`.
    rng : int or numpy.random.Generator
        The seed of the audits. Nothing else is random.

    Returns
    -------
    xarray.Dataset
        `loss` and the other figures by `model`, the `best` model, the findings, and `sample_best`;
        see docs/comparing.md. `describe`, `explore` and `report` show it, and `locate` applies it
        to new rows.

    Examples
    --------
    >>> import numpy as np
    >>> from trustkit import Normal
    >>> age = np.arange(2000) % 50 + 15
    >>> y = np.random.default_rng(0).normal(size=2000)
    >>> old, new = Normal(0.8 * (age < 60), std=1), Normal(1.0 * (age >= 60), std=1)
    >>> result = compare({"age": age}, y, {"old": old, "new": new}, audit=False)
    >>> result.best.item(), result.finding_place.item(), result.finding_best.item()
    ('new', 'age >= 60', 'old')
    """
    settings = Settings.checked(alpha, None, None, rng)
    require_count(max_findings, "max_findings")
    checked = check_models(x, y, models, clusters=clusters, weights=weights, nan_policy=nan_policy)
    by_model = list(checked.values())

    contest = Contest(by_model[0], list(checked), score_models(checked, loss), alpha)
    leader, runner_up = (by_model[k] for k in contest.ranking()[:2])
    found = find_places(contest, max_findings) if leader.x.columns.names else []

    rows, places = replace(leader, reference=runner_up.prediction), found[:max_findings]
    variables = {
        **rows.to_variables(),
        **model_variables(contest, places),
        **plain_figures(by_model, settings.seed),
        **finding_table(contest, places),
        **region_table(contest, places),
        **column_variables(contest, places),
        **landmark_variables(rows.x),
        "is_complete": len(found) == len(places),
    }
    if audit:
        shares = [trusted_share(name, each, settings) for name, each in checked.items()]
        variables["trusted"] = ("model", shares)
    coords = rows.labels.to_coords() | {"alpha": settings.alpha, "seed": settings.seed}
    attrs = {"trustkit_partition": "comparison", **outcome_name(y)}
    return stamp(xr.Dataset(variables, coords, attrs).set_coords("level"), "comparison")


def check_models(x: Any, y: Any, models: Any, **options: Any) -> dict[str, Rows]:
    """Each model with the rows that all of them have. `options` are those of `check_rows`."""
    _require_named(models)
    arguments = {f"models[{name!r}]": prediction for name, prediction in models.items()}
    for argument, prediction in arguments.items():
        require_prediction(prediction, argument)
    _require_same_outcome(models)
    outcomes = [prediction.encode(y) for prediction in models.values()]
    require_same_rows({"y": outcomes[0]} | arguments)
    row_labels({"y": y} | arguments | {"x": x})

    first, *others = models.values()
    stated = complete_rows(arguments, arguments, options["nan_policy"]).position
    rows = check_rows_to_search(x, y, first, **options)
    rows = rows[np.isin(rows.labels.position, stated)]
    if len(rows) < 2:
        raise ValueError(f"A comparison needs at least 2 complete rows, but has {len(rows)}.")
    kept = rows.labels.position
    checked = [
        replace(rows, y=outcome[kept], prediction=prediction[kept])
        for prediction, outcome in zip(others, outcomes[1:], strict=True)
    ]
    for each in checked:
        each.prediction.warn_of_mistakes(each.y)
    return dict(zip(models, [rows, *checked], strict=True))


def _require_named(models: Any) -> None:
    if not isinstance(models, Mapping):
        raise TypeError(
            'models must be a dict from names to predictions, such as {"old": a, "new": b}, '
            f"but is a {type(models).__name__}."
        )
    if len(models) < 2:
        raise ValueError(
            f"models must hold at least 2 predictions, but holds {len(models)}. "
            "For one model, use tk.audit."
        )
    require_within(len(models), MAX_MODELS, "models", "Choose those that matter.")
    for name in models:
        if not (isinstance(name, str) and name):
            raise ValueError(f"Each model's name must be some text, but one is {name!r}.")


def _require_same_outcome(models: Mapping[str, Prediction]) -> None:
    (first_name, first), *others = models.items()
    for name, other in others:
        if _outcome(other) != _outcome(first):
            raise ValueError(
                f"The models must predict the same outcome, but {first_name!r} predicts "
                f"{_in_words(first)} and {name!r} predicts {_in_words(other)}."
            )


def _outcome(prediction: Prediction) -> set[Any] | list[str]:
    """Classes may come in any order, but outputs are matched with y by position."""
    if isinstance(prediction, Probabilities):
        return set(prediction.classes)
    return getattr(prediction, "outputs", [])


def _in_words(prediction: Prediction) -> str:
    if isinstance(prediction, Probabilities):
        return f"the classes {prediction.classes}"
    return f"the outputs {_outcome(prediction)}" if _outcome(prediction) else "one number"
