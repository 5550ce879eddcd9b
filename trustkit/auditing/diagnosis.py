"""What is wrong in places, what is wrong wherever a row lies, and what to do about it."""

from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from trustkit.auditing.advice import advise, gains_much
from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import BoxSearch
from trustkit.auditing.division import WILD, Division
from trustkit.auditing.findings import Finding, claim_of, clearest_findings, find
from trustkit.auditing.residuals import MOST_CLASSES_APART, check_index, has_many_classes
from trustkit.auditing.sentences import Claim, describe_rule, sentence
from trustkit.measures.evidence import Evidence
from trustkit.measures.verdicts import Verdicts, group_verdicts
from trustkit.rows.phrases import counted

_LEAST_CLASS_GAP = 0.005  # of many classes; with less, a few stray rows would make a headline
_MOST_NAMED = 3  # checks, or classes that share one fault; more would bury the worst
_MOST_NAMED_APART = 5  # classes that are worse than the rest, likewise
_CONFIDENCE_BINS = 15  # as is usual for the expected calibration error


class Diagnosis(NamedTuple):
    findings: list[Finding]
    is_complete: bool  # whether the search found no more than are listed
    global_faults: dict[str, str]  # sentences, by their subject
    class_summary: list[str]
    advice: str

    def to_variables(self) -> dict[str, Any]:
        return {
            "is_complete": self.is_complete,
            "global_fault": "\n".join(self.global_faults.values()),
            "global_fault_subject": "\n".join(self.global_faults),
            "class_summary": "\n".join(self.class_summary),
            "advice": self.advice,
        }


def diagnose(
    audited: AuditedRows, division: Division, verdicts: Verdicts, pvalue: float, max_findings: int
) -> Diagnosis:
    """Unless the overall `pvalue` is significant, only a fault of shape is told."""
    alpha, extent = audited.settings.alpha, division.extent
    is_significant = pvalue <= alpha
    found = [each for each in division.findings if is_significant and each.is_shown(alpha)]
    findings = clearest_findings(audited, found[:max_findings], extent)
    is_widespread = verdicts.is_trusted[division.region].mean() < 0.5 and extent != "outlined"
    faults = _faults_of_all_rows(audited) if is_significant and is_widespread else {}
    correlations = {check.name for check in audited.evidence.checks if check.is_correlation}
    has_overall_fault = bool(faults.keys() - correlations)  # no repair changes a correlation
    if is_significant and extent == "global" and (is_widespread or not findings):
        faults |= _faults_along_prediction(audited, verdicts.is_trusted[division.region], faults)
    shape_faults = _faults_of_shape(audited) if is_widespread else {}
    faults |= shape_faults

    advice = "nothing"
    is_flagged = (verdicts.verdict == "miscalibrated") & (division.grades != WILD)
    # However wide a 95% interval is, its coverage stays within the tolerance. Its loss tells.
    is_costly = is_significant and not verdicts.is_trusted.all() and gains_much(audited.learned)
    if faults or findings or is_flagged.any() or is_costly:
        advice = advise(
            audited,
            has_findings=any(each.aspect not in correlations for each in findings),
            is_widespread=is_widespread,
            has_overall_fault=has_overall_fault,
        )
    if advice == "nothing" and shape_faults and not findings:
        advice = "global"  # with shape=True, whose gain an audit does not measure
    classes = _class_summary(audited, is_significant=is_significant)
    return Diagnosis(findings, len(found) <= max_findings, faults, classes, advice)


def _class_summary(audited: AuditedRows, *, is_significant: bool) -> list[str]:
    """With many classes: confidence against accuracy, and then the classes that are worst."""
    if not has_many_classes(audited.rows.prediction):
        return []
    j, verdicts = check_index(audited.evidence, "confidence"), audited.all_rows
    claim = Claim.of(audited.evidence, np.ones(len(audited.rows), dtype=bool), "confidence")
    is_faulty = is_significant and verdicts.is_faulty[0, j]
    figures = claim.with_pvalue(verdicts.check_pvalue[0, j]) if is_faulty else claim.measure()
    worst = _worst_classes(audited) if is_significant else {}
    return [f"Over all rows: {figures}", *worst.values()]


def _faults_of_all_rows(audited: AuditedRows) -> dict[str, str]:
    evidence, place, outliers = audited.evidence, "Over all rows", audited.is_outlier
    if outliers.any():
        place += f" but {counted(outliers.sum(), 'wild one')}"
    verdicts = group_verdicts(evidence, outliers.astype(int), 1 + outliers.max(), audited.settings)
    names, faults = [check.name for check in evidence.checks], {}
    is_faulty = _faults_of_their_own(evidence, verdicts)
    if any(check.is_correlation for check in evidence.checks):
        is_faulty = _told_apart_from_correlations(audited, is_faulty)
    worst = sorted(
        np.flatnonzero(is_faulty).tolist(),
        key=lambda j: (names[j] != "confidence", -verdicts.size[0, j]),
    )
    for j in worst[:_MOST_NAMED]:
        claim = Claim.of(evidence, ~outliers, names[j])
        faults[names[j]] = f"{place}: {claim.with_pvalue(verdicts.check_pvalue[0, j])}"
    return faults


def _faults_of_their_own(evidence: Evidence, verdicts: Verdicts) -> np.ndarray:
    """The checks that the first group fails, less those that another fault explains."""
    is_faulty, names = verdicts.is_faulty[0].copy(), [check.name for check in evidence.checks]
    effect, (low, high) = verdicts.effects.effect[0], verdicts.limits[:, 0]
    for j, check in enumerate(evidence.checks):
        if check.family == "spread":  # a bias alone also makes the errors large
            about_mean = np.sqrt(abs(effect[j] ** 2 - effect[j - 1] ** 2))
            is_faulty[j] &= not low[j] <= about_mean <= high[j]
    if "mean" in names:  # counts that only scatter too much have a low median, and so seem biased
        mean = names.index("mean")
        is_faulty[0] &= is_faulty[mean] or not is_faulty[1]
        is_faulty[mean] &= not is_faulty[0]
    if "coverage" in names:  # it would repeat any other fault
        coverage = names.index("coverage")
        if evidence.rank_edges is not None and not is_faulty[0]:  # few ranks understate a spread
            is_significant = verdicts.check_pvalue[0, 1] <= verdicts.settings.alpha
            is_faulty[1] |= is_faulty[coverage] and is_significant
        is_faulty[coverage] &= is_faulty.sum() == 1
    if "confidence" in names and evidence.n_aspects > MOST_CLASSES_APART:
        is_faulty &= abs(effect) >= _LEAST_CLASS_GAP
    return is_faulty


def _told_apart_from_correlations(audited: AuditedRows, is_faulty: np.ndarray) -> np.ndarray:
    """The faults of several outputs, less those that only echo another.

    A bias that two outputs share makes their errors agree, so a wrong correlation must outlast the
    repair. And it distorts the decorrelated spreads, so each must then be wrong by itself too.
    """
    rows, checks, settings = audited.rows, audited.evidence.checks, audited.settings
    is_correlation = np.array([check.is_correlation for check in checks])
    repaired = group_verdicts(audited.repaired_evidence, np.zeros(len(rows), int), 1, settings)
    is_faulty = is_faulty & (repaired.is_faulty[0] | ~is_correlation)
    if is_faulty[is_correlation].any():
        prediction: Any = rows.prediction
        squares = ((rows.y - prediction.mean) / prediction.std) ** 2
        spreads = np.sqrt(rows.design.mean(squares))
        low, high = settings.tolerance.spread
        is_faulty[[check.family == "spread" for check in checks]] &= (spreads < low) | (
            spreads > high
        )
    return is_faulty


def _faults_along_prediction(
    audited: AuditedRows, is_trusted: np.ndarray, told: dict[str, str]
) -> dict[str, str]:
    """The classes, or the ranges of the prediction, that are worst: as a rule, one at each end."""
    if has_many_classes(audited.rows.prediction):
        return _worst_classes(audited)
    if "confidence" in told:  # both ends would only repeat that
        return {}
    rows, faults = audited.rows, {}
    coordinates = rows.x.select([]).beside(rows.prediction.split()[0].coordinates())
    search = BoxSearch(coordinates, most_conditions=1)
    for each in islice(find(audited, search, audited.stated), 2):
        if not each.is_shown(audited.settings.alpha) or is_trusted[each.inside].mean() > 0.5:
            continue
        place = f"Where {describe_rule(each.rule, coordinates, rows.labels.values)}"
        claim = claim_of(each, audited.evidence)
        faults[place] = sentence(place, each.inside.sum(), claim, each.pvalue)
    return faults


def _faults_of_shape(audited: AuditedRows) -> dict[str, str]:
    """From the local repair's residuals, since a mixture of local faults has heavy tails too."""
    everyone, stated = np.zeros(len(audited.rows), int), audited.all_rows.shape
    shape = group_verdicts(audited.repaired_evidence, everyone, 1, audited.settings).shape
    faults: dict[str, str] = {}
    if shape is None or stated is None:
        return faults
    if shape.is_skewed[0] and shape.skewness[0] * stated.skewness[0] > 0:  # or the repair made it
        side = "above" if shape.skewness[0] > 0 else "below"
        faults["skew"] = (
            f"The errors are skewed (skewness {shape.skewness[0]:.2g}): outcomes far {side} the "
            "prediction come too often"
        )
    if shape.has_heavy_tails[0]:
        faults["heavy tails"] = (
            f"The errors have heavy tails (excess kurtosis {shape.kurtosis[0]:.2g}): large ones "
            "come more often than the prediction's shape allows"
        )
    return faults


def _worst_classes(audited: AuditedRows) -> dict[str, str]:
    """By the class that the model picks. Those that differ from the rest, if any do."""
    prediction, confidence, settings = audited.rows.prediction, audited.stated, audited.settings
    names, picked = [a.name for a in prediction.aspects], prediction.expected().argmax(axis=1)
    levelled = _levelled(confidence)
    own, beyond = (group_verdicts(e, picked, len(names), settings) for e in (confidence, levelled))
    effect = own.effects.effect[:, 0]
    is_worse = (beyond.pvalue <= settings.alpha) & (effect * beyond.effects.effect[:, 0] > 0)
    faulty = [k for k in np.argsort(-abs(effect)) if own.is_faulty[k, 0]]
    outstanding, faults = [k for k in faulty if is_worse[k]], {}
    for k in outstanding[:_MOST_NAMED_APART] or faulty[:_MOST_NAMED]:
        place, inside = f"Where the model picks {names[k]}", picked == k
        claim = Claim.of(confidence, inside, "confidence")
        faults[place] = sentence(place, inside.sum(), claim, own.pvalue[k])
    if (n_more := len(outstanding) - _MOST_NAMED_APART) > 0:
        verb = "are" if n_more > 1 else "is"
        faults["other classes"] = f"Of the other classes, {n_more} {verb} worse than the rest too"
    if faulty and not outstanding:
        faults["other classes"] = "No class is shown to be worse than the rest by more than chance"
    return faults


def _levelled(confidence: Evidence) -> Evidence:
    """Against the accuracy of all rows that are about as confident, whatever class they pick."""
    stated, weights = confidence.chances[:, 0], confidence.design.weights
    is_right = stated + confidence.residuals[:, 0]
    edges = np.quantile(stated, np.arange(1, _CONFIDENCE_BINS) / _CONFIDENCE_BINS)
    alike = np.unique(np.searchsorted(edges, stated), return_inverse=True)[1]
    accuracy = (np.bincount(alike, weights * is_right) / np.bincount(alike, weights))[alike]
    chances = accuracy.clip(0, 1)[:, None]
    return replace(confidence, residuals=is_right[:, None] - chances, chances=chances)
