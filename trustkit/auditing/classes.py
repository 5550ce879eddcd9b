"""With many classes: confidence against accuracy, and then the classes that are worst."""

from dataclasses import replace

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.residuals import has_many_classes
from trustkit.auditing.sentences import Claim, sentence
from trustkit.measures.evidence import Evidence
from trustkit.measures.verdicts import group_verdicts

_N_BINS = 15  # of confidence, as is usual for the expected calibration error
_MOST_NAMED = 5
_MOST_NAMED_ALIKE = 3  # if all share one fault, the worst are so by chance


def class_summary(audited: AuditedRows, *, is_significant: bool) -> list[str]:
    """No sentences for a prediction of few classes, or of numbers."""
    if not has_many_classes(audited.rows.prediction):
        return []
    j, verdicts = audited.check_of(0), audited.all_rows
    claim = Claim.of(audited.evidence, np.ones(len(audited.rows), dtype=bool), j)
    is_faulty = is_significant and verdicts.is_faulty[0, j]
    figures = claim.with_pvalue(verdicts.check_pvalue[0, j]) if is_faulty else claim.measure()
    return [f"Over all rows: {figures}", *(worst_classes(audited) if is_significant else [])]


def worst_classes(audited: AuditedRows) -> list[str]:
    """By the class that the model picks. Those that differ from the rest, if any do."""
    prediction, confidence, settings = audited.rows.prediction, audited.stated, audited.settings
    names, picked = [a.name for a in prediction.aspects], prediction.expected().argmax(axis=1)
    levelled = _levelled(confidence)
    own, beyond = (group_verdicts(e, picked, len(names), settings) for e in (confidence, levelled))
    effect = own.effects.effect[:, 0]
    is_worse = (beyond.pvalue <= settings.alpha) & (effect * beyond.effects.effect[:, 0] > 0)
    faulty = [k for k in np.argsort(-abs(effect)) if own.is_faulty[k, 0]]
    outstanding = [k for k in faulty if is_worse[k]]
    lines = [
        sentence(
            f"Where the model picks {names[k]}",
            (picked == k).sum(),
            Claim.of(confidence, picked == k, 0),
            own.pvalue[k],
        )
        for k in outstanding[:_MOST_NAMED] or faulty[:_MOST_NAMED_ALIKE]
    ]
    if (n_more := len(outstanding) - _MOST_NAMED) > 0:
        verb = "are" if n_more > 1 else "is"
        lines.append(f"Of the other classes, {n_more} {verb} worse than the rest too")
    if faulty and not outstanding:
        lines.append("No class is shown to be worse than the rest by more than chance")
    return lines


def _levelled(confidence: Evidence) -> Evidence:
    """Against the accuracy of all rows that are about as confident, whatever class they pick."""
    stated, weights = confidence.chances[:, 0], confidence.weights_or_ones
    is_right = stated + confidence.residuals[:, 0]
    edges = np.quantile(stated, np.arange(1, _N_BINS) / _N_BINS)
    alike = np.unique(np.searchsorted(edges, stated), return_inverse=True)[1]
    accuracy = (np.bincount(alike, weights * is_right) / np.bincount(alike, weights))[alike]
    chances = accuracy.clip(0, 1)[:, None]
    return replace(confidence, residuals=is_right[:, None] - chances, chances=chances)
