"""The rows divided into regions within which no two faults can cancel, and each one's verdict.

Outliers are set apart, and outlines take their rows. The others go by their grade: a range of the
estimated error. Where a finding shows a fault that the estimate missed, its sound rows are set
apart too, so that a verdict never contradicts a finding.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import MIN_ROWS, after_search
from trustkit.auditing.findings import Finding, find_places
from trustkit.auditing.outlines import Extent, Outline, extent_of
from trustkit.auditing.residuals import effects_in
from trustkit.measures.unevenness import Neighbours, together_and_alone
from trustkit.measures.verdicts import Verdicts, group_verdicts
from trustkit.predictions.aspects import Family

# Grades. Below these come the outlines; above them, four faults for each aspect.
WILD, SOUND, DOUBTFUL = -1, 0, 1
DEFAULT_FINDINGS = 8  # just these can withhold trust, so max_findings changes no verdict
_WIDEST_MARGIN = 1 / 3  # in tolerances; set on the twins, see docs/audit.md
_GROSS = 2.5  # tolerances; apart from these, the rim of a blurred fault must prove itself
_TYPICAL_SCORE = np.exp(-np.euler_gamma / 2) / np.sqrt(2)  # a normal score's geometric mean size


class Fault(NamedTuple):
    """What a grade says of its rows."""

    aspect: int
    is_above: bool
    is_gross: bool

    @classmethod
    def of(cls, grade: int) -> "Fault":
        aspect, kind = divmod(int(grade) - DOUBTFUL - 1, 4)
        return cls(aspect, kind >= 2, kind % 2 == 1)


class Division(NamedTuple):
    region: np.ndarray  # of each row
    grades: np.ndarray  # of each region
    outlines: list[Outline]  # of the first regions
    extent: Extent
    margin: float
    findings: list[Finding]  # in the order found, and not yet in words

    @property
    def faults(self) -> dict[int, Fault]:
        return {k: Fault.of(grade) for k, grade in enumerate(self.grades) if grade > DOUBTFUL}


def divide(
    audited: AuditedRows, outlines: list[Outline], max_findings: int = DEFAULT_FINDINGS
) -> Division:
    extent = extent_of(audited, outlines)
    margin = 0.0 if extent == "outlined" else _margin(audited)
    grades = grades_of(audited.estimates.sizes, margin)
    grades[audited.is_outlier | (audited.is_extreme & (grades <= DOUBTFUL))] = WILD
    found = find_places(audited, extent)
    findings, set_apart = _reconciled(audited, found, grades, outlines, max_findings)
    outlines = outlines + set_apart
    for k, outline in enumerate(outlines):
        grades[outline.inside] = WILD - len(outlines) + k
    grades[_unexplained_impossible(audited, grades)] = WILD
    distinct, region = np.unique(grades, return_inverse=True)
    return Division(region, distinct, outlines, extent, margin, findings)


def _reconciled(
    audited: AuditedRows,
    found: Iterator[Finding],
    grades: np.ndarray,
    outlines: list[Outline],
    max_findings: int,
) -> tuple[list[Finding], list[Outline]]:
    """The findings to keep, up to one more than are listed, and the sound rows to set apart.

    A finding's sound rows are set apart if they are outside the tolerance themselves, or are most
    of its rows. But a box of mostly sound rows around an outline only blurs that outline.
    """
    is_outlined = np.zeros(len(grades), dtype=bool)
    for outline in outlines:
        is_outlined |= outline.inside
    is_sound = (grades == SOUND) & ~is_outlined
    kept: list[Finding] = []
    set_apart: list[Outline] = []
    for finding in found:
        sound = finding.inside & is_sound
        is_mostly_sound = 2 * sound.sum() > finding.inside.sum()
        is_missed = _shows_fault(audited, finding, sound)
        can_withhold = len(kept) < DEFAULT_FINDINGS
        blurs_outline = not is_missed and _owes_fault_to(audited, finding, is_outlined)
        if is_mostly_sound and (blurs_outline or not can_withhold):
            continue
        if can_withhold and (is_missed or is_mostly_sound):
            j = audited.searched.checks.index(finding.aspect)
            set_apart.append(Outline(finding.rule, sound, j, finding.cost, is_sound_only=True))
            is_sound &= ~sound
        kept.append(finding)
        if len(kept) > max(max_findings, DEFAULT_FINDINGS):
            break
    return kept, set_apart


def _owes_fault_to(audited: AuditedRows, finding: Finding, rows: np.ndarray) -> bool:
    """Whether it holds some of the `rows`, and shows no fault without them."""
    is_touched = (finding.inside & rows).any()
    return is_touched and not _shows_fault(audited, finding, finding.inside & ~rows)


def _shows_fault(audited: AuditedRows, finding: Finding, rows: np.ndarray) -> bool:
    """Whether the estimated effect in some of its `rows` is outside the tolerance, on its side."""
    if rows.sum() < MIN_ROWS:
        return False
    stated = audited.searched
    j, effects = stated.checks.index(finding.aspect), effects_in(stated, rows)
    low, high = audited.settings.tolerance.limits(stated.checks[j].family, effects.chance[j])
    return bool(effects.effect[j] > high if finding.is_above else effects.effect[j] < low)


def _unexplained_impossible(audited: AuditedRows, grades: np.ndarray) -> np.ndarray:
    """Impossible outcomes in a grade of faults that fails no test, which they alone would flag."""
    is_graded = audited.is_impossible & (grades > DOUBTFUL)
    if not is_graded.any():
        return is_graded
    distinct, region = np.unique(grades, return_inverse=True)
    verdicts = group_verdicts(audited.evidence, region, len(distinct), audited.settings)
    return is_graded & ~verdicts.is_faulty[region].any(axis=1)


def confirm(audited: AuditedRows, division: Division, overall_pvalue: float) -> Verdicts:
    """The regions' verdicts, from their outcomes. Only sound rows can be trusted."""
    evidence, grades = audited.evidence, division.grades
    tables = together_and_alone(audited.rows.with_coordinates().values)
    verdicts = group_verdicts(
        evidence,
        division.region,
        len(grades),
        audited.settings,
        neighbours=Neighbours(evidence, tables),
        withheld=grades != SOUND,
    )
    pvalues = verdicts.check_pvalue.copy()
    for k, outline in enumerate(division.outlines):
        pvalues[k] = [after_search(pvalue, outline.cost) for pvalue in pvalues[k]]
    pvalues[grades == DOUBTFUL] = 1  # about half of these rows are sound
    pvalues[_mostly_sound_rims(audited, division)] = 1
    return verdicts.with_pvalues(np.maximum(pvalues, overall_pvalue))


def grades_of(sizes: np.ndarray, margin: float) -> np.ndarray:
    """Each row's grade, by the aspect in which it errs most."""
    aspect = abs(sizes).argmax(axis=1)
    size = sizes[np.arange(len(sizes)), aspect]
    faults = DOUBTFUL + 1 + 4 * aspect + 2 * (size > 0) + (abs(size) > _GROSS)
    edges = [abs(size) <= 1 - margin, abs(size) <= 1 + margin]
    return np.select(edges, [SOUND, DOUBTFUL], faults)


def _margin(audited: AuditedRows) -> float:
    """How far from the tolerance's edge a row's estimate must lie.

    An error that varies from place to place is known only roughly for any one row. One that does
    not is known from all rows together.
    """
    local_part = audited.estimates.sizes - audited.pooled_estimates("global").sizes
    variation = abs(local_part).max(axis=1).clip(max=_GROSS)
    return float(min(2 * np.sqrt(np.mean(variation**2)), _WIDEST_MARGIN))


def _mostly_sound_rims(audited: AuditedRows, division: Division) -> list[int]:
    """Around a very noisy place, a few of its rows raise the mean square of many sound ones."""
    faults, rims = division.faults, []
    for k, fault in faults.items():
        is_rim = not fault.is_gross and fault._replace(is_gross=True) in faults.values()
        if (
            is_rim
            and fault.is_above
            and audited.original.checks[fault.aspect].family is Family.SPREAD
        ):
            scores = audited.evidence.residuals[division.region == k, fault.aspect - 1]
            typical = np.exp(np.log(abs(scores) + 1e-9).mean())
            if typical < _TYPICAL_SCORE * audited.settings.tolerance.spread[1]:
                rims.append(k)
    return rims
