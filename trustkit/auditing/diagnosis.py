"""Which of an audit's faults are reported, and which repair is advised."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trustkit.auditing.advice import advise, gains_much
from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boundaries import ErrorPattern
from trustkit.auditing.categories import CategoryFaults, category_faults
from trustkit.auditing.classes import ClassFaults, class_faults
from trustkit.auditing.division import Division
from trustkit.auditing.findings import Finding, measured_findings
from trustkit.auditing.global_faults import ShapeFaults, overall_faults, range_faults, shape_faults
from trustkit.auditing.levels import Level
from trustkit.auditing.residuals import has_many_classes
from trustkit.auditing.subsets import Subset, subset_variables
from trustkit.measures.verdicts import Verdicts
from trustkit.predictions.aspects import Role


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    is_complete: bool  # whether the search found no more than are listed
    overall: list[Subset]  # the faults of all rows
    ranges: list[Subset]  # of the prediction
    shape: ShapeFaults
    classes: ClassFaults
    are_classes_global: bool  # whether the worst classes count as a global fault
    categories: CategoryFaults
    advice: str
    is_flagged_globally: bool  # whether a global fault explains most of the flagged rows

    def to_variables(self) -> dict[str, Any]:
        """All but the findings."""
        subsets = [
            *self.overall,
            *self.ranges,
            *self.classes.confidence,
            *self.classes.worst,
            *self.categories.worst,
        ]
        variables = subset_variables(subsets) | {
            "is_complete": self.is_complete,
            "global_skewness": self.shape.skewness,
            "global_kurtosis": self.shape.kurtosis,
            "n_worse_classes": self.classes.n_worse,
            "are_classes_global": self.are_classes_global,
            "advice": self.advice,
            "is_flagged_globally": self.is_flagged_globally,
        }
        if len(self.categories.n_faulty):
            variables["n_faulty_categories"] = ("feature", self.categories.n_faulty)
        return variables


def diagnose(
    audited: AuditedRows, division: Division, verdicts: Verdicts, pvalue: float, max_findings: int
) -> Diagnosis:
    """Unless the overall `pvalue` is significant, there are no findings and no faulty means."""
    alpha, pattern = audited.settings.alpha, division.pattern
    is_significant = pvalue <= alpha
    is_trusted = verdicts.is_trusted[division.region]
    is_widespread = is_trusted.mean() < 0.5 and pattern is not ErrorPattern.SHARP

    found = [each for each in division.findings if is_significant and each.is_shown(alpha)]
    findings = measured_findings(audited, found[:max_findings], pattern)
    overall = overall_faults(audited) if is_significant and is_widespread else []
    overall_roles = {fault.measurement.check.role for fault in overall}
    shape = shape_faults(audited) if is_widespread else ShapeFaults()
    classes = class_faults(audited, is_significant=is_significant)

    # An error that the prediction alone can tell is located by its classes or by its ranges.
    ranges: list[Subset] = []
    are_classes_global = False
    if is_significant and pattern is ErrorPattern.GLOBAL and (is_widespread or not findings):
        if has_many_classes(audited.rows.prediction):
            are_classes_global = bool(classes.worst)
        elif Role.CONFIDENCE not in overall_roles:  # both ends would only repeat that fault
            ranges = range_faults(audited, is_trusted)

    has_global_error = bool(overall or ranges or are_classes_global)
    has_global_fault = has_global_error or shape.any
    is_flagged = (verdicts.verdict == "miscalibrated") & (division.levels != Level.EXTREME)
    has_flagged_rows = is_flagged.any()
    # However wide a 95% interval is, its coverage stays within the tolerance. Only its loss shows.
    is_costly = is_significant and not verdicts.is_trusted.all() and gains_much(audited.learned)
    advice = "nothing"
    if has_global_fault or findings or has_flagged_rows or is_costly:
        # No repair changes a correlation, so such a fault is no reason for one.
        advice = advise(
            audited,
            has_findings=any(each.aspect.role is not Role.CORRELATION for each in findings),
            is_widespread=is_widespread,
            has_overall_fault=bool(overall_roles - {Role.CORRELATION}),
        )
    if advice == "nothing" and shape.any and not findings:
        advice = "global"  # with shape=True, whose gain an audit does not measure

    return Diagnosis(
        findings=findings,
        is_complete=len(found) <= max_findings,
        overall=overall,
        ranges=ranges,
        shape=shape,
        classes=classes,
        are_classes_global=are_classes_global,
        categories=category_faults(audited),
        advice=advice,
        is_flagged_globally=has_global_error and _is_global(audited, is_flagged[division.region]),
    )


def _is_global(audited: AuditedRows, rows: np.ndarray) -> bool:
    """Whether in most of the `rows`, the global repair makes half of the estimated error or more.

    Each row is judged in the aspect where its error is largest.
    """
    whole = audited.estimates.sizes[rows]
    shared = audited.pooled_estimates("global").sizes[rows]
    worst = np.arange(len(whole)), abs(whole).argmax(axis=1)
    is_explained = shared[worst] * np.sign(whole[worst]) >= abs(whole[worst]) / 2
    return bool(is_explained.sum() > len(whole) / 2)
