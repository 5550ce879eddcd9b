"""An audit's regions, measured again on rows that did not choose them."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.auditor import with_sentences
from trustkit.measures.settings import Settings
from trustkit.predictions import Prediction
from trustkit.regions.locating import OUTSIDE, locate_features
from trustkit.regions.partitions import partition, region_variables
from trustkit.regions.scoring import score_rows
from trustkit.rows.checked import check_rows
from trustkit.rows.features import Columns
from trustkit.support.results import check_result
from trustkit.support.seeds import draw_seed

_UNFAMILIAR = {
    "place": "rows unlike any that were audited",
    "is_finding": False,
    "finding_check": -1,
    "uses_feature": False,
    "uses_prediction": False,
}


def remeasure(
    result: xr.Dataset,
    x: Any,
    y: Any,
    prediction: Prediction,
    *,
    clusters: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
) -> xr.Dataset:
    """Score an audit's regions on held-out rows, free of the search's optimism.

    The regions keep their numbers, and one more holds any rows unlike those audited. `alpha` and
    `tolerance` are the audit's. The p-values hold only if these rows were not in the audit.

    >>> from trustkit import Probabilities, audit
    >>> x, even = {"site": ["north"] * 500 + ["south"] * 500}, Probabilities([0.5] * 1000)
    >>> result = audit(x, [1, 0] * 250 + [1, 1, 1, 1, 0] * 100, even, rng=0)
    >>> remeasure(result, x, [0, 1] * 250 + [1, 1, 1, 0] * 125, even).description.values[0]
    'site south (500 rows): predicted 50%, observed 75% (too low, p < 0.001)'
    """
    check_result(result, "audit")
    settings = replace(Settings.from_dataset(result), seed=draw_seed(rng))
    columns = Columns.from_dataset(result)
    rows = check_rows(x, y, prediction, clusters=clusters, nan_policy=nan_policy, columns=columns)
    checks, audited = [a.name for a in rows.prediction.aspects], result["check"].values.tolist()
    if not set(checks) <= set(audited):
        raise ValueError(f"prediction must be of the audited kind, {audited}, but has {checks}.")
    region = locate_features(result, rows.x, rows.prediction)

    kept = result[list(_UNFAMILIAR)].reset_coords(drop=True)
    numbers = [checks.index(audited[j]) if j >= 0 else -1 for j in kept["finding_check"].values]
    kept["finding_check"] = ("region", np.array(numbers))
    if (region == OUTSIDE).any():
        region[region == OUTSIDE] = result.sizes["region"]
        kept = kept.reindex(region=np.arange(result.sizes["region"] + 1), fill_value=_UNFAMILIAR)
    variables = {name: kept[name] for name in _UNFAMILIAR}
    variables |= region_variables(region, kept["place"].values)
    regions = partition("remeasured", rows.x, rows.labels, variables, members="half")
    return with_sentences(score_rows(regions, rows, settings), rows)
