"""With many classes: confidence against accuracy, over all rows and by the class that is picked."""

from dataclasses import dataclass, field, replace

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.measurements import Measurement
from trustkit.auditing.residuals import has_many_classes
from trustkit.auditing.subsets import Scope, Subset
from trustkit.measures.evidence import Evidence
from trustkit.measures.verdicts import group_verdicts
from trustkit.predictions.aspects import CONFIDENCE

_MOST_WORSE = 5  # classes that are listed as worse than the rest; more would bury the worst
_MOST_ALIKE = 3  # classes that are listed as examples of a fault that all share
_CONFIDENCE_BINS = 15  # as is usual for the expected calibration error


@dataclass(frozen=True)
class ClassFaults:
    """Empty for a prediction that does not have many classes."""

    confidence: list[Subset] = field(default_factory=list)  # one entry, for all rows
    worst: list[Subset] = field(default_factory=list)
    n_worse: int = 0  # classes that are shown to be worse than the rest


def class_faults(audited: AuditedRows, *, is_significant: bool) -> ClassFaults:
    """No fault is reported unless the audit's overall test `is_significant`."""
    if not has_many_classes(audited.rows.prediction):
        return ClassFaults()
    all_rows, verdicts = np.ones(len(audited.rows), dtype=bool), audited.all_rows
    measurement = Measurement.of(audited.evidence, all_rows, CONFIDENCE)
    overall = Subset(Scope.CONFIDENCE, measurement, len(all_rows))
    if not is_significant:
        return ClassFaults([overall])
    j = audited.evidence.checks.index(CONFIDENCE)
    if verdicts.is_faulty[0, j]:
        overall = replace(overall, pvalue=verdicts.check_pvalue[0, j])
    worst, n_worse = _worst_classes(audited)
    return ClassFaults([overall], worst, n_worse)


def _worst_classes(audited: AuditedRows) -> tuple[list[Subset], int]:
    """The miscalibrated classes to list, and how many are worse than the rest.

    A class is worse if it still errs the same way against rows that are about as confident. If
    none is, those with the largest effect are listed.
    """
    prediction, settings = audited.rows.prediction, audited.settings
    confidence = audited.original  # of many classes, its only check
    picked, n_classes = prediction.expected().argmax(axis=1), len(prediction.aspects)
    own = group_verdicts(confidence, picked, n_classes, settings)
    relative = group_verdicts(_against_like_confidence(confidence), picked, n_classes, settings)

    effect = own.effects.effect[:, 0]
    is_same_way = effect * relative.effects.effect[:, 0] > 0
    is_worse = (relative.pvalue <= settings.alpha) & is_same_way
    faulty = [k for k in np.argsort(-abs(effect)) if own.is_faulty[k, 0]]
    worse = [k for k in faulty if is_worse[k]]
    chosen = worse[:_MOST_WORSE] if worse else faulty[:_MOST_ALIKE]

    subsets = []
    for k in chosen:
        inside, label = picked == k, prediction.aspects[k].label
        measurement = Measurement.of(confidence, inside, CONFIDENCE)
        subsets.append(
            Subset(Scope.PICKED_CLASS, measurement, inside.sum(), own.pvalue[k], label=label)
        )
    return subsets, len(worse)


def _against_like_confidence(evidence: Evidence) -> Evidence:
    """The residuals after histogram binning: each confidence becomes its bin's accuracy."""
    confidence, weights = evidence.chances[:, 0], evidence.design.weights
    is_right = confidence + evidence.residuals[:, 0]
    edges = np.quantile(confidence, np.arange(1, _CONFIDENCE_BINS) / _CONFIDENCE_BINS)
    bins = np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]
    accuracy = np.bincount(bins, weights * is_right) / np.bincount(bins, weights)
    chances = accuracy[bins].clip(0, 1)[:, None]
    return replace(evidence, residuals=is_right[:, None] - chances, chances=chances)
