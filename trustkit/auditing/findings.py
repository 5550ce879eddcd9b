"""Findings: boxes that are outside the tolerance, and differ from the globally repaired rest."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import LUCK, Box, BoxSearch, after_search, boxes_outside_tolerance
from trustkit.auditing.division import Extent
from trustkit.auditing.neighbourhoods import fitted_neighbourhood
from trustkit.auditing.residuals import (
    Summands,
    check_index,
    effects_in,
    pvalue_against_rest,
    recentred,
    searched_residuals,
)
from trustkit.auditing.sentences import LEAST_SHOWN, Claim, describe_rule, expectation, sentence
from trustkit.measures.evidence import Evidence
from trustkit.regions.rules import Rule, follows

MOST_OVERLAP = 0.5  # intersection over union; with more, a finding repeats an earlier one


class Finding(NamedTuple):
    rule: Rule
    inside: np.ndarray
    aspect: str
    pvalue: float  # pays for the search
    effect: tuple[float, ...]  # to expect on new rows, and its bounds
    place: str = ""
    text: str = ""


def clearest_findings(
    audited: AuditedRows, extent: Extent, most: int
) -> tuple[list[Finding], bool]:
    """In words, first those whose repair would save most; and whether there are no more."""
    rows, stated = audited.rows, audited.stated
    repaired = audited.repaired("model" if extent == "outlined" else "global")
    null = searched_residuals(rows, audited.draws(), repaired)
    found = list(islice(find(audited, audited.search, null), most + 1))

    def saved(finding: Finding) -> float:
        return Summands.of(stated, check_index(stated, finding.aspect)).log_ratio(finding.inside)

    findings = []
    after = audited.evidence_after("global") if found and extent == "global" else None
    for finding in sorted(found[:most], key=saved, reverse=True):
        # The effect caps far outcomes and the sentence does not, so the bounds hold both effects.
        claim, (effect, lower, upper) = claim_of(finding, audited.evidence), finding.effect
        bounds = min(lower, claim.effect), max(upper, claim.effect)
        place = describe_rule(finding.rule, rows.x, rows.labels.values)
        finding = finding._replace(effect=(effect, *bounds), place=place)
        text = finding_text(finding, claim)
        if after and not claim.is_capped:  # or the finding would seem to restate the global fault
            left = Claim.of(after, finding.inside, finding.aspect)
            text += f" After a global repair: {left.measure()}."
        findings.append(finding._replace(text=text))
    return findings, len(found) <= most


def find(audited: AuditedRows, search: BoxSearch, repaired: Evidence) -> Iterator[Finding]:
    """Take the clearest box, repair its rows, and look again, until one is small, old or unproven.

    The `repaired` residuals, with what all rows share taken out, are the null: a prediction that
    has no fault but local ones.
    """
    features, stated, settings = search.features, audited.stated, audited.settings
    null = left = recentred(repaired, np.ones(len(features), dtype=bool))
    found: list[np.ndarray] = []

    def pvalue_of(box: Box, j: int) -> float:
        """A box must stand out before the earlier repairs too, or it may only echo them.

        And it must be wrong as stated: sound rows also stand out, if all the others are faulty.
        """
        inside = follows(box.rule, features.values)
        pvalues = [pvalue_against_rest(residuals, inside, j) for residuals in (left, null)]
        pvalues.append(effects_in(stated, inside).pvalue[j])
        return after_search(max(pvalues), box.cost + np.log(stated.n_aspects))

    while True:
        boxes = boxes_outside_tolerance(search, stated, left, settings.tolerance)
        for j, box in sorted(boxes, key=lambda each: -each[1].score()):
            if (pvalue := pvalue_of(box, j)) <= settings.alpha:
                break
        else:
            return
        if features.columns.embeddings:
            fitted = fitted_neighbourhood(box, features, Summands.of(left, j))
            is_better = fitted and _fair_log_ratio(fitted) > _fair_log_ratio(box)
            if fitted and is_better and (own := pvalue_of(fitted, j)) <= settings.alpha:
                box, pvalue = fitted, max(pvalue, own)
        inside, aspect = follows(box.rule, features.values), stated.checks[j]
        left = recentred(left, inside)
        effects = effects_in(audited.measured, inside, settings.alpha / 2)
        plain = [table[j] for table in effects[:3]]
        effect = _less_luck(box, plain, aspect.family == "spread", settings.alpha)
        low, high = settings.tolerance.limits(aspect.family, effects.chance[j])
        if low <= effect[0] <= high or any(overlap(inside, old) > MOST_OVERLAP for old in found):
            return
        found.append(inside)
        yield Finding(box.rule, inside, aspect.name, pvalue, effect)


def claim_of(finding: Finding, evidence: Evidence) -> Claim:
    """The plain numbers of its rows, unless a few far outcomes hide most of the fault."""
    claim, effect = Claim.of(evidence, finding.inside, finding.aspect), finding.effect[0]
    none = {"location": 0, "spread": 1}.get(claim.check.family)
    if none is None or np.sign(effect - none) * (claim.effect - none) >= LEAST_SHOWN * abs(
        effect - none
    ):
        return claim
    return Claim(claim.check, effect, is_capped=True)


def finding_text(finding: Finding, claim: Claim, alpha: float = 1) -> str:
    """What its rows show, and then the effect to expect on others."""
    seen = sentence(finding.place, finding.inside.sum(), claim, finding.pvalue, alpha)
    return (
        f"{seen}." if finding.pvalue > alpha else f"{seen}. {expectation(claim, *finding.effect)}"
    )


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / (first | second).sum())


def _fair_log_ratio(box: Box) -> float:
    return box.log_ratio - LUCK * box.cost


def _less_luck(box: Box, plain: list[float], none: float, alpha: float) -> tuple[float, ...]:
    """The `plain` effect without the winner's curse, and bounds that hold with and without it."""
    effect, lower, upper = plain
    luck = np.sqrt(2 * box.log_ratio) - np.sqrt(2 * max(_fair_log_ratio(box), 0))
    standard_error = ((lower if effect > none else upper) - effect) / -special.ndtri(alpha / 2)
    shift = luck * standard_error
    return effect + shift, min(lower, lower + shift), max(upper, upper + shift)
