"""`audit`: learn the prediction's error, and say where it can be trusted and what to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing import global_fault, overall, stake
from trustkit.auditing.boxes import Box, BoxSearch
from trustkit.auditing.conditions import searchable_columns
from trustkit.auditing.division import Division
from trustkit.auditing.estimates import Estimates, follows_from_features, pooled_over_repeats
from trustkit.auditing.finding_table import finding_texts, finding_variables, places_of
from trustkit.auditing.findings import boxes_outside_tolerance, by_weight, find
from trustkit.auditing.grades import margin_for
from trustkit.auditing.outlines import explain_all, sharp_outlines
from trustkit.auditing.residuals import (
    learned_log_ratios,
    recentred,
    searched_prediction,
    searched_residuals,
)
from trustkit.measures.clusters import require_enough_clusters
from trustkit.measures.evidence import Evidence, evidence_of, gather_evidence
from trustkit.measures.null import GUARD_LEVEL, require_resamples
from trustkit.measures.settings import Settings
from trustkit.measures.verdicts import Verdicts, judge_groups
from trustkit.predictions import Prediction
from trustkit.recalibration.learning.learner import LearnedError, learn_error
from trustkit.recalibration.local import repair_variables
from trustkit.regions.familiarity import landmark_variables
from trustkit.rows.checked import Rows, check_rows
from trustkit.support.checks import require_count
from trustkit.support.limits import require_within
from trustkit.support.progress import clock
from trustkit.support.results import stamp
from trustkit.support.seeds import stream

MAX_AUDIT_COLUMNS = 50


@clock("Auditing")
def audit(
    x: Any,
    y: Any,
    prediction: Prediction,
    reference: Prediction | None = None,
    *,
    alpha: float = 0.05,
    tolerance: Mapping[str, Any] | None = None,
    max_findings: int = 8,
    n_resamples: int = 999,
    clusters: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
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
    rng : int or numpy.random.Generator, optional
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
    case = _Case(rows, learn_error(rows, settings.seed), settings)

    test = _overall_test(case, n_resamples)
    pvalue = test["overall_pvalue"]
    regions = _regions(case, pvalue)
    findings = _findings(case, max_findings if pvalue <= alpha else 0)
    faults = _global_faults(case, pvalue <= alpha)
    has_fault = bool(regions["is_finding"].any() or faults or len(findings["finding"][1]))
    variables = {
        **rows.to_variables(),
        **test,
        **findings,
        **_row_variables(case),
        **stake.stake_variables(case.learned, alpha),
        **stake.column_variables(rows, case.evidence, case.leading_check, case.learned.importance),
        **landmark_variables(rows.x),
        **repair_variables(case.learned),
        "global_fault": "\n".join(faults),
        "advice": stake.advise(
            case.learned, alpha, has_fault=has_fault, has_global_fault=bool(faults)
        ),
    }
    searched = {"max_findings": max_findings, "n_resamples": n_resamples, "members": "half"}
    result = regions.assign(variables).set_coords("n_candidates")
    result = result.assign_coords(rows.labels.to_coords() | settings.to_coords() | searched)
    return stamp(result.assign_attrs(trustkit_partition="audit", **outcome_name(y)), "audit")


def check_rows_to_search(x: Any, y: Any, *predictions: Any, **options: Any) -> Rows:
    rows = check_rows(x, y, *predictions, most_columns=MAX_AUDIT_COLUMNS, **options)
    n_columns = int((~rows.x.columns.is_embedded).sum())
    require_within(n_columns, MAX_AUDIT_COLUMNS, "columns in an audit", "Choose those that matter.")
    if rows.clusters is not None:
        require_enough_clusters(rows.clusters, rows.weights)
    return rows


def outcome_name(y: Any) -> dict[str, str]:
    name = getattr(y, "name", None)
    return {"outcome": name} if isinstance(name, str) and name else {}


@dataclass(frozen=True)
class _Case:
    """The rows and their learned error, and what several steps need of them."""

    rows: Rows
    learned: LearnedError
    settings: Settings

    def draws(self) -> np.random.Generator:
        """The same for every residual, so that a tie is broken one way throughout."""
        return stream(self.settings.seed)

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.rows, self.draws(), self.rows.prediction.split()[1])

    @cached_property
    def stated(self) -> Evidence:
        return searched_residuals(self.rows, self.draws())

    def repaired(self, stage: str) -> Prediction:
        return self.learned.space.link.apply(self.rows.prediction, self.learned.eta[stage])

    @cached_property
    def repaired_evidence(self) -> Evidence:
        repaired, rows = self.repaired("local"), self.rows
        design = {"weights": rows.weights, "clusters": rows.clusters}
        return gather_evidence(rows.y, repaired, self.draws(), judge=repaired.split()[1], **design)

    def estimates_of(self, eta: np.ndarray) -> Estimates:
        link = self.learned.space.link
        return Estimates.of(link, self.rows.prediction, eta, self.settings.tolerance)

    @cached_property
    def errors(self) -> np.ndarray:
        """Strictly out of fold, which those in `estimates` are not for repeated rows."""
        return self.estimates_of(self.learned.eta["local"]).errors

    @cached_property
    def estimates(self) -> Estimates:
        return self.estimates_of(pooled_over_repeats(self.rows, self.learned.eta["local"]))

    @cached_property
    def all_rows(self) -> Verdicts:
        return judge_groups(self.evidence, np.zeros(len(self.rows), int), 1, self.settings)

    @cached_property
    def wild_pvalues(self) -> np.ndarray:
        return overall.wild_pvalues(self.evidence)

    @cached_property
    def is_wild(self) -> np.ndarray:
        """Impossible, or too far out for the prediction and for its repair as well."""
        pvalues = np.maximum(self.wild_pvalues, overall.wild_pvalues(self.repaired_evidence))
        return (pvalues <= GUARD_LEVEL) | (self.evidence.terms["impossible"] > 0)

    @cached_property
    def search(self) -> BoxSearch:
        return BoxSearch(self.rows.x)

    @cached_property
    def boxes(self) -> list[tuple[int, Box]]:
        tolerance = self.settings.tolerance
        return boxes_outside_tolerance(self.search, self.stated, self.stated, tolerance)

    @cached_property
    def leading_aspect(self) -> int:
        return int(learned_log_ratios(self.stated, self.errors).sum(axis=0).argmax())

    @property
    def leading_check(self) -> int:
        names = [check.name for check in self.evidence.checks]
        return names.index(self.stated.checks[self.leading_aspect].name)


def _overall_test(case: _Case, n_resamples: int) -> dict[str, Any]:
    rows, some = case.rows, case.search.rows
    judge = searched_prediction(rows.prediction)
    guide = (
        judge if len(judge.aspects) < len(rows.prediction.aspects) else rows.prediction.split()[0]
    )
    coordinates = rows.x.select([]).beside(guide.coordinates())[some]
    scan = overall.Scan(some, case.search.columns + searchable_columns(coordinates))
    scanned, null = scan.test(case.stated, judge, n_resamples, stream(case.settings.seed, 1))
    n_folds = len(np.unique(case.learned.fold))
    pvalues = {
        "scan": scanned,
        "all rows": case.all_rows.pvalue.item(),
        "boxes": overall.boxes_pvalue(case.search, case.stated, case.boxes),
        "learned error": overall.learned_error_pvalue(case.stated, case.errors, n_folds),
        "wild rows": case.wild_pvalues.min(),
    }
    return {
        "overall_pvalue": float(overall.overall_pvalue(pvalues)),
        "null_distribution": ("resample", null),
        "n_candidates": len(scan),
    }


def _regions(case: _Case, pvalue: float) -> xr.Dataset:
    rows, learned, settings = case.rows, case.learned, case.settings
    at_global = case.estimates_of(pooled_over_repeats(rows, learned.eta["global"]))
    outlines = sharp_outlines(rows, case.stated, case.errors, learned.importance, case.boxes)
    margin = margin_for(case.estimates.sizes, at_global.sizes)
    if explain_all(outlines, case.stated, case.errors):
        margin = 0.0
    grades = case.estimates.grades(rows.prediction, settings.tolerance, margin)
    division = Division.of(grades, case.is_wild, outlines, case.stated.checks)
    verdicts = division.judge(rows, case.evidence, settings, pvalue)
    uses_prediction = not rows.x.columns.names or (
        stake.global_share(learned) > 0.5
        and len(division.grades) > 1
        and not follows_from_features(rows)
    )
    regions = division.to_dataset(
        rows, case.evidence, verdicts, learned.importance, uses_prediction
    )
    return regions.assign(error_margin=margin)


def _findings(case: _Case, max_findings: int) -> dict[str, Any]:
    rows, stated, found = case.rows, case.stated, []
    if max_findings:
        repaired = searched_residuals(rows, case.draws(), case.repaired("global"))
        null = recentred(repaired, np.ones(len(rows), dtype=bool))
        found = list(islice(find(case.search, stated, null, case.settings), max_findings + 1))
    findings = by_weight(found[:max_findings], stated)
    places, aspects = places_of(findings, rows), [stated.checks[f.aspect].name for f in findings]
    texts = finding_texts(findings, places, aspects, case.evidence)
    variables = finding_variables(findings, places, aspects, texts, rows)
    return variables | {"is_complete": len(found) == len(findings)}


def _global_faults(case: _Case, is_significant: bool) -> list[str]:
    faults = []
    if is_significant:
        faults += global_fault.faults_of_all_rows(case.evidence, case.all_rows)
    if is_significant and stake.global_share(case.learned) > 0.5:
        faults += global_fault.faults_along_prediction(
            case.rows, case.evidence, case.stated, case.settings
        )
    return faults + global_fault.faults_of_shape(case.repaired_evidence, case.settings)


def _row_variables(case: _Case) -> dict[str, Any]:
    j, aspect = case.leading_aspect, case.stated.checks[case.leading_aspect]
    after = searched_residuals(case.rows, case.draws(), case.repaired("local"))
    name = {"long_name": f"residual of {aspect.name}"}
    return {
        **{key: ("sample", values) for key, values in case.estimates.to_columns().items()},
        "is_wild": ("sample", case.is_wild),
        "sample_residual_before": ("sample", case.stated.residuals[:, j], name),
        "sample_residual_after": ("sample", after.residuals[:, j], name),
    }
