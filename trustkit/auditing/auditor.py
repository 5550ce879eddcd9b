"""`audit`: learn the prediction's error, and say where it can be trusted and what to do."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.categories import category_variables
from trustkit.auditing.diagnosis import diagnose
from trustkit.auditing.division import DEFAULT_FINDINGS, confirm, divide
from trustkit.auditing.outlines import sharp_outlines
from trustkit.auditing.overall import overall_test
from trustkit.auditing.variables import (
    error_variables,
    finding_variables,
    region_table,
    stake_variables,
)
from trustkit.measures.inference import require_enough_clusters, require_resamples
from trustkit.measures.verdicts import Settings
from trustkit.predictions import Prediction
from trustkit.recalibration.learning.learner import learn_error, repair_variables
from trustkit.regions.nearness import landmark_variables
from trustkit.rows.checked import Rows, check_rows
from trustkit.saved.stamps import stamp
from trustkit.support.checks import require_count, require_within
from trustkit.support.computing import clock

MAX_AUDIT_COLUMNS = 50  # each slows every search, and raises the price that a finding must pay


@clock("Auditing")
def audit(
    x: Any,
    y: Any,
    prediction: Prediction,
    reference: Prediction | None = None,
    *,
    alpha: float = 0.05,
    tolerance: Mapping[str, Any] | None = None,
    max_findings: int = DEFAULT_FINDINGS,
    n_resamples: int = 999,
    clusters: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
) -> xr.Dataset:
    """Find where a prediction can be trusted, where it is wrong, and what a repair would gain.

    The prediction's error is learned out of fold. Rows with a like error form regions, whose
    outcomes give each row its verdict. The findings name, in at most three conditions each, the
    places that are worse than the rest. For a calibrated model, the chance that anything is
    flagged or found is at most `alpha`.

    Parameters
    ----------
    x : table or None
        The columns along which to look, and any embedding. None audits along the prediction alone.
    y : array-like
        The outcomes of rows that the model was not trained on.
    prediction : Prediction
        The model's prediction of each row.
    reference : Prediction, optional
        A second model. The rows on which the two disagree are tried as a region.
    alpha : float
        The chance of a false alarm, and of a bound that fails.
    tolerance : dict, optional
        How wrong a trusted prediction may be, as in `score_regions`.
    max_findings : int
        The most findings to list. It does not change any verdict.
    n_resamples : int
        How often outcomes are simulated for the overall test.
    clusters : array-like, optional
        Labels of rows that depend on each other, which make the tests approximate.
    weights : array-like, optional
        Survey or sampling weights.
    nan_policy : {"raise", "keep", "omit"}
        "keep" takes a missing feature as a value of its own.
    rng : int or numpy.random.Generator
        The seed of the folds and of all draws.

    Returns
    -------
    xarray.Dataset
        A scored partition, with the stake, the findings and each row's estimated error; see
        docs/audit.md. `describe`, `explore` and `report` show it, `locate` applies it to new
        rows, and `LocalRecalibrator.from_audit` gives its repair.

    Examples
    --------
    >>> from trustkit import Probabilities
    >>> x = {"site": ["north"] * 500 + ["south"] * 500}
    >>> y = [1, 0] * 250 + [1, 1, 1, 1, 0] * 100
    >>> result = audit(x, y, Probabilities([0.5] * 1000), rng=0)
    >>> result.finding_place.values.tolist(), result.advice.item()
    (['site is south'], 'local')
    """
    settings = Settings.checked(alpha, tolerance, None, rng)
    require_count(max_findings, "max_findings")
    require_resamples(n_resamples)
    options: dict[str, Any] = {"clusters": clusters, "weights": weights, "nan_policy": nan_policy}
    rows = check_rows_to_search(x, y, prediction, reference, **options)

    learned = learn_error(rows, settings.seed)
    audited = AuditedRows(rows, learned, settings)
    test = overall_test(audited, n_resamples)
    division = divide(audited, sharp_outlines(audited), max_findings)
    verdicts = confirm(audited, division, test.pvalue)
    diagnosis = diagnose(audited, division, verdicts, test.pvalue, max_findings)

    variables = {
        **rows.to_variables(),
        **finding_variables(diagnosis.findings, rows),
        **stake_variables(learned, alpha),
        **error_variables(audited, outcome_name(y).get("outcome", "outcome")),
        **category_variables(audited),
        **landmark_variables(rows.x),
        **repair_variables(learned),
        **diagnosis.to_variables(),
        "overall_pvalue": test.pvalue,
        "null_distribution": ("resample", test.null_distribution),
    }
    searched = {"max_findings": max_findings, "n_resamples": n_resamples, "members": "half"}
    coords = rows.labels.to_coords() | settings.to_coords() | searched
    result = region_table(audited, division, verdicts).assign(variables)
    result = result.assign_coords(coords | {"n_candidates": test.n_candidates})
    return stamp(result.assign_attrs(trustkit_partition="audit", **outcome_name(y)), "audit")


def check_rows_to_search(x: Any, y: Any, *predictions: Any, **options: Any) -> Rows:
    rows = check_rows(x, y, *predictions, most_columns=MAX_AUDIT_COLUMNS, **options)
    n_columns = int((~rows.x.columns.is_embedded).sum())
    require_within(n_columns, MAX_AUDIT_COLUMNS, "columns in an audit", "Choose those that matter.")
    require_enough_clusters(rows.design)
    return rows


def outcome_name(y: Any) -> dict[str, str]:
    name = getattr(y, "name", None)
    return {"outcome": name} if isinstance(name, str) and name else {}
