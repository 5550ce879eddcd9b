"""What is wrong with the prediction wherever a row lies, said once."""

from itertools import islice

import numpy as np
import xarray as xr

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import BoxSearch
from trustkit.auditing.classes import worst_classes
from trustkit.auditing.findings import find
from trustkit.auditing.places import describe_rule
from trustkit.auditing.residuals import MOST_CLASSES_APART, has_many_classes, recentred
from trustkit.auditing.sentences import Claim, sentence
from trustkit.measures.evidence import Evidence
from trustkit.measures.verdicts import Settings, Verdicts, group_verdicts
from trustkit.rows.checked import Rows

_LEAST_CLASS_GAP = 0.005  # of many classes; with less, a few stray rows would make a headline
_MOST_NAMED = 3  # checks


def global_faults(
    audited: AuditedRows, regions: xr.Dataset, *, is_significant: bool, has_findings: bool
) -> list[str]:
    """Over all rows, along the prediction, and in the errors' shape."""
    rows, settings, faults = audited.rows, audited.settings, []
    is_trusted = regions["verdict"].values[regions["sample_region"].values] == "trusted"
    is_widespread = is_trusted.mean() < 0.5 and not audited.is_sharp
    if is_significant and is_widespread:
        faults += _faults_of_all_rows(audited.evidence, audited.all_rows)
    if is_significant and audited.is_mostly_global and (is_widespread or not has_findings):
        is_told = any("confident, " in fault for fault in faults)  # both ends are that one fault
        if has_many_classes(rows.prediction):
            faults += worst_classes(audited)
        elif not is_told:
            faults += _faults_along_prediction(rows, audited.evidence, audited.stated, settings)
    return faults + (_faults_of_shape(audited) if is_widespread or not has_findings else [])


def _faults_of_all_rows(evidence: Evidence, verdicts: Verdicts) -> list[str]:
    """The worst checks that all rows together fail. `verdicts` has them as its one group."""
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
        if "member_error" in evidence.terms and not is_faulty[0]:  # few ranks understate a spread
            is_significant = verdicts.check_pvalue[0, 1] <= verdicts.settings.alpha
            is_faulty[1] |= is_faulty[coverage] and is_significant
        is_faulty[coverage] &= is_faulty.sum() == 1
    if "confidence" in names and evidence.n_aspects > MOST_CLASSES_APART:
        is_faulty &= abs(effect) >= _LEAST_CLASS_GAP
    worst = sorted(
        np.flatnonzero(is_faulty).tolist(),
        key=lambda j: (names[j] != "confidence", -verdicts.size[0, j]),
    )
    everyone = np.ones(len(evidence.residuals), dtype=bool)
    claims = {j: Claim.of(evidence, everyone, j) for j in worst[:_MOST_NAMED]}
    return [
        f"Over all rows: {claim.with_pvalue(verdicts.check_pvalue[0, j])}"
        for j, claim in claims.items()
    ]


def _faults_along_prediction(
    rows: Rows, evidence: Evidence, stated: Evidence, settings: Settings
) -> list[str]:
    """The ranges of the prediction that are worst."""
    coordinates = rows.x.select([]).beside(rows.prediction.split()[0].coordinates())
    centred = recentred(stated, np.ones(len(rows), dtype=bool))
    findings = find(BoxSearch(coordinates, most_conditions=1), stated, centred, settings)
    return [
        sentence(
            "Where " + describe_rule(each.rule, coordinates, rows.labels.values, each.inside),
            each.inside.sum(),
            Claim.of(evidence, each.inside, each.aspect),
            each.pvalue,
        )
        for each in islice(findings, 2)  # as a rule, one for each end
    ]


def _faults_of_shape(audited: AuditedRows) -> list[str]:
    """From the local repair's residuals, since a mixture of local faults has heavy tails too."""
    everyone, stated = np.zeros(len(audited.rows), int), audited.all_rows.shape
    shape = group_verdicts(audited.repaired_evidence, everyone, 1, audited.settings).shape
    sentences: list[str] = []
    if shape is None or stated is None:
        return sentences
    if shape.is_skewed[0] and shape.skewness[0] * stated.skewness[0] > 0:  # or the repair made it
        side = "above" if shape.skewness[0] > 0 else "below"
        sentences.append(
            f"The errors are skewed (skewness {shape.skewness[0]:.2g}): outcomes far {side} the "
            "prediction come too often"
        )
    if shape.has_heavy_tails[0]:
        sentences.append(
            f"The errors have heavy tails (excess kurtosis {shape.kurtosis[0]:.2g}): large ones "
            "come more often than the prediction's shape allows"
        )
    return sentences
