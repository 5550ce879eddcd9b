"""Findings: boxes that are outside the tolerance, and differ from the globally repaired rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import LUCK, Box, BoxSearch, after_search, boxes_outside_tolerance
from trustkit.auditing.neighbourhoods import fitted_neighbourhood
from trustkit.auditing.outlines import Extent
from trustkit.auditing.residuals import (
    Summands,
    check_index,
    effects_in,
    pvalue_against_rest,
    recentred,
    searched_residuals,
    with_correlations,
)
from trustkit.auditing.sentences import LEAST_SHOWN, Claim, describe_rule, expectation, sentence
from trustkit.measures.evidence import Evidence
from trustkit.measures.verdicts import SUSPICION_LEVEL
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
    cost: float = 0.0  # of its rule
    no_effect: float = 0.0  # 1 for a spread

    @property
    def is_above(self) -> bool:
        return self.effect[0] > self.no_effect

    def is_shown(self, alpha: float) -> bool:
        """Significant, and with bounds that exclude no effect, which heavy tails can widen."""
        _, lower, upper = self.effect
        return self.pvalue <= alpha and not lower <= self.no_effect <= upper


def find_places(audited: AuditedRows, extent: Extent) -> Iterator[Finding]:
    """The findings among the columns of x, the clearest first."""
    repaired = audited.repaired("model" if extent == "outlined" else "global")
    return find(
        audited, audited.search, searched_residuals(audited.rows, audited.draws(), repaired)
    )


def clearest_findings(audited: AuditedRows, found: list[Finding], extent: Extent) -> list[Finding]:
    """In words, first those whose repair would save most."""
    rows, stated = audited.rows, audited.boxed

    def saved(finding: Finding) -> float:
        return Summands.of(stated, check_index(stated, finding.aspect)).log_ratio(finding.inside)

    findings = []
    after = audited.evidence_after("global") if found and extent == "global" else None
    for finding in sorted(found, key=saved, reverse=True):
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
    return findings


def find(audited: AuditedRows, search: BoxSearch, repaired: Evidence) -> Iterator[Finding]:
    """Take the clearest box, repair its rows, and look again, until one is small, old or unproven.

    The `repaired` residuals, with what all rows share taken out, are the null: a prediction that
    has no fault but local ones. Findings withhold trust, which a strict alpha must not add to. So
    they are sought at `SUSPICION_LEVEL` at least, and the caller lists those that are shown.
    """
    features, stated, settings = search.features, audited.boxed, audited.settings
    level, everyone = max(settings.alpha, SUSPICION_LEVEL), np.ones(len(features), dtype=bool)
    # A bias that two outputs share makes their errors agree too, so it is repaired first.
    repaired = with_correlations(repaired, audited.repaired_evidence)
    null = left = recentred(repaired, everyone)
    nulls = [null]
    shape = audited.all_rows.shape
    if shape is not None and (shape.is_skewed | shape.has_heavy_tails).any():
        # A few far outcomes then steer the global repair, which can make differences of its own.
        nulls.append(recentred(stated, everyone))
    found: list[np.ndarray] = []

    def tested(box: Box, j: int, alpha: float = level) -> Finding:
        """The p-value is the largest of several, so the box must pass each of these tests.

        It stands out in what is `left`. It does so in the `nulls`, before the earlier boxes'
        repair, or it may only echo them. And it is wrong as stated: sound rows stand out if all
        others are faulty.
        """
        inside, aspect = follows(box.rule, features.values), stated.checks[j]
        pvalues = [pvalue_against_rest(each, inside, j) for each in (left, *nulls)]
        pvalues.append(effects_in(stated, inside).pvalue[j])
        pvalue = after_search(max(pvalues), box.cost + np.log(stated.n_aspects))
        no_effect = float(aspect.family == "spread")
        plain = [table[j] for table in effects_in(audited.measured, inside, alpha / 2)[:3]]
        effect = _less_luck(box, plain, no_effect, alpha)
        return Finding(
            box.rule, inside, aspect.name, pvalue, effect, cost=box.cost, no_effect=no_effect
        )

    while True:
        boxes = boxes_outside_tolerance(search, stated, left, settings.tolerance)
        for j, box in sorted(boxes, key=lambda each: -each[1].score()):
            if (finding := tested(box, j)).is_shown(level):
                break
        else:
            return
        if features.columns.embeddings:
            fitted = fitted_neighbourhood(box, features, Summands.of(left, j))
            is_better = fitted and _fair_log_ratio(fitted) > _fair_log_ratio(box)
            if fitted and is_better and (own := tested(fitted, j)).is_shown(level):
                box, finding = fitted, own._replace(pvalue=max(finding.pvalue, own.pvalue))
        inside = finding.inside
        chance = np.average(stated.chances[inside, j], weights=stated.design.weights[inside])
        low, high = settings.tolerance.limits(stated.checks[j].family, chance)
        if low <= finding.effect[0] <= high:
            return
        if any(overlap(inside, old) > MOST_OVERLAP for old in found):
            return
        if settings.alpha < level:
            finding = finding._replace(effect=tested(box, j, settings.alpha).effect)
        yield finding
        found.append(inside)
        left = recentred(left, inside)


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
    if finding.pvalue > alpha:
        return f"{seen}."
    _, lower, upper = finding.effect
    if lower <= float(claim.check.family == "spread") <= upper:
        return f"{seen}. These rows are too few, or too scattered, to bound its size on others."
    return f"{seen}. {expectation(claim, *finding.effect)}"


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / (first | second).sum())


def _fair_log_ratio(box: Box) -> float:
    return box.log_ratio - LUCK * box.cost


def _less_luck(box: Box, plain: list[float], none: float, alpha: float) -> tuple[float, ...]:
    """The `plain` effect without the winner's curse, and bounds that hold with and without it."""
    effect, lower, upper = plain
    if np.isinf(lower):  # the rows of a single cluster have no bounds
        return effect, lower, upper
    luck = np.sqrt(2 * box.log_ratio) - np.sqrt(2 * max(_fair_log_ratio(box), 0))
    standard_error = ((lower if effect > none else upper) - effect) / -special.ndtri(alpha / 2)
    shift = luck * standard_error
    return effect + shift, min(lower, lower + shift), max(upper, upper + shift)
