"""`compare`: which model has the lower proper loss, how sure that is, and where it differs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from trustkit.auditing.auditor import outcome_name
from trustkit.comparing.contest import Contest
from trustkit.comparing.losses import score_models
from trustkit.comparing.models import check_models
from trustkit.comparing.places import find_places
from trustkit.comparing.scorecard import plain_figures, trusted_share
from trustkit.comparing.variables import (
    column_variables,
    finding_table,
    model_variables,
    region_table,
)
from trustkit.measures.verdicts import Settings
from trustkit.predictions import Prediction
from trustkit.regions.nearness import landmark_variables
from trustkit.support.checks import require_count
from trustkit.support.computing import clock
from trustkit.support.results import stamp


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
    rng: Any = None,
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
    rng : int or numpy.random.Generator, optional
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
    ('new', 'age ≥ 60', 'old')
    """
    settings = Settings.checked(alpha, None, None, rng)
    require_count(max_findings, "max_findings")
    checked = check_models(x, y, models, clusters=clusters, weights=weights, nan_policy=nan_policy)
    each = list(checked.values())
    contest = Contest(each[0], list(checked), score_models(checked, loss), alpha)
    leader, runner_up = (each[k] for k in contest.ranking()[:2])
    rows = replace(leader, reference=runner_up.prediction)
    found = find_places(contest, max_findings) if rows.x.columns.names else []
    places = found[:max_findings]
    variables = {
        **rows.to_variables(),
        **model_variables(contest, places),
        **plain_figures(each),
        **finding_table(contest, places),
        **region_table(contest, places),
        **column_variables(contest, places),
        **landmark_variables(rows.x),
        "is_complete": len(found) == len(places),
    }
    if audit:
        variables["trusted"] = (
            "model",
            [trusted_share(*named, settings) for named in checked.items()],
        )
    coords = rows.labels.to_coords() | {"alpha": settings.alpha, "seed": settings.seed}
    attrs = {"trustkit_partition": "comparison", **outcome_name(y)}
    return stamp(xr.Dataset(variables, coords, attrs).set_coords("level"), "comparison")
