"""The rows divided into regions within which no two faults can cancel, and each one's verdict.

Outliers are set apart, and outlines take their rows. The others go by their grade: a range of the
estimated error.
"""

from typing import Literal, NamedTuple

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import after_search
from trustkit.auditing.outlines import Outline
from trustkit.auditing.residuals import learned_log_ratios
from trustkit.measures.unevenness import Neighbours, together_and_alone
from trustkit.measures.verdicts import Verdicts, group_verdicts

# Grades. Below these come the outlines; above them, four faults for each aspect.
WILD, SOUND, DOUBTFUL = -1, 0, 1
_WIDEST_MARGIN = 1 / 3  # in tolerances; set on the twins, see docs/audit.md
_GROSS = 2.5  # tolerances; apart from these, the rim of a blurred fault must prove itself
_TYPICAL_SCORE = np.exp(-np.euler_gamma / 2) / np.sqrt(2)  # a normal score's geometric mean size

# Where most of the error lies: inside the outlines, in all rows alike, or here and there.
Extent = Literal["outlined", "global", "diffuse"]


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

    @property
    def faults(self) -> dict[int, Fault]:
        return {k: Fault.of(grade) for k, grade in enumerate(self.grades) if grade > DOUBTFUL}


def divide(audited: AuditedRows, outlines: list[Outline]) -> Division:
    extent = _extent(audited, outlines)
    margin = 0.0 if extent == "outlined" else _margin(audited)
    grades = grades_of(audited.estimates.sizes, margin)
    grades[audited.is_outlier | (audited.is_wild & (grades <= DOUBTFUL))] = WILD
    for k, outline in enumerate(outlines):
        grades[outline.inside] = WILD - len(outlines) + k
    distinct, region = np.unique(grades, return_inverse=True)
    return Division(region, distinct, outlines, extent, margin)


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


def _extent(audited: AuditedRows, outlines: list[Outline]) -> Extent:
    """A global repair can mimic a sharp fault, so its gain counts only if some is left outside."""
    if outlines:
        inside = np.any([outline.inside for outline in outlines], axis=0)
        verdicts = group_verdicts(audited.evidence, inside.astype(int), 2, audited.settings)
        learned_outside = learned_log_ratios(audited.stated, audited.errors)[~inside].sum()
        if learned_outside <= 0 and verdicts.reason[0] != "outside tolerance":
            return "outlined"
    return "global" if audited.global_share > 0.5 else "diffuse"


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
        if is_rim and fault.is_above and audited.stated.checks[fault.aspect].family == "spread":
            scores = audited.evidence.residuals[division.region == k, fault.aspect - 1]
            typical = np.exp(np.log(abs(scores) + 1e-9).mean())
            if typical < _TYPICAL_SCORE * audited.settings.tolerance.spread[1]:
                rims.append(k)
    return rims
