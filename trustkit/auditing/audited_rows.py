"""The audited rows with their learned error, and what several steps of an audit need of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from trustkit.auditing.boxes import Box, BoxSearch
from trustkit.auditing.estimates import Estimates, pooled_over_repeats
from trustkit.auditing.findings import best_boxes, boxes_outside_tolerance
from trustkit.auditing.outlines import Outline, sharp_outlines
from trustkit.auditing.residuals import learned_log_ratios, searched_residuals
from trustkit.auditing.stake import global_share
from trustkit.measures.evidence import Evidence, evidence_of, gather_evidence
from trustkit.measures.inference import GUARD_LEVEL
from trustkit.measures.verdicts import Settings, Verdicts, group_verdicts
from trustkit.predictions import Prediction
from trustkit.recalibration.learning.learner import LearnedError
from trustkit.rows.checked import Rows
from trustkit.support.computing import stream


@dataclass(frozen=True)
class AuditedRows:
    """Each property is computed once, by the first step that needs it."""

    rows: Rows
    learned: LearnedError
    settings: Settings

    def draws(self) -> np.random.Generator:
        """The same for every residual, so that a tie is broken one way throughout."""
        return stream(self.settings.seed)

    @cached_property
    def evidence(self) -> Evidence:
        """What verdicts and sentences go by."""
        return evidence_of(self.rows, self.draws(), self.rows.prediction.split()[1])

    @cached_property
    def stated(self) -> Evidence:
        """What searches go by: the residuals of the prediction as it was stated."""
        return searched_residuals(self.rows, self.draws())

    def repaired(self, stage: str) -> Prediction:
        return self.learned.space.link.apply(self.rows.prediction, self.learned.eta[stage])

    @cached_property
    def repaired_evidence(self) -> Evidence:
        return self.evidence_after("local")

    def evidence_after(self, stage: str) -> Evidence:
        repaired, rows = self.repaired(stage), self.rows
        design = {"weights": rows.weights, "clusters": rows.clusters}
        return gather_evidence(
            rows.y, repaired, self.draws(), held_out=repaired.split()[1], **design
        )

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
        return group_verdicts(self.evidence, np.zeros(len(self.rows), int), 1, self.settings)

    @cached_property
    def wild_pvalues(self) -> np.ndarray:
        return _wild_pvalues(self.evidence)

    @cached_property
    def is_wild(self) -> np.ndarray:
        """Impossible, or too far out for the prediction and for its repair as well."""
        pvalues = np.maximum(self.wild_pvalues, _wild_pvalues(self.repaired_evidence))
        return (pvalues <= GUARD_LEVEL) | (self.evidence.terms["impossible"] > 0)

    @cached_property
    def search(self) -> BoxSearch:
        return BoxSearch(self.rows.x)

    @cached_property
    def boxes(self) -> list[tuple[int, Box]]:
        tolerance = self.settings.tolerance
        return boxes_outside_tolerance(self.search, self.stated, self.stated, tolerance)

    @cached_property
    def outlines(self) -> list[Outline]:
        def boxes_among(j: int, free: np.ndarray) -> list[Box]:
            if free.all():
                return [box for aspect, box in self.boxes if aspect == j]
            left = replace(self.stated, residuals=self.stated.residuals * free[:, None])
            return best_boxes(self.search, self.stated, left, j, self.settings.tolerance)

        importance = self.learned.importance
        return sharp_outlines(self.rows, self.stated, self.errors, importance, boxes_among)

    @cached_property
    def is_sharp(self) -> bool:
        """Whether outlines hold the whole fault. A global repair then only mimics them."""
        if not self.outlines:
            return False
        inside = np.any([outline.inside for outline in self.outlines], axis=0)
        verdicts = group_verdicts(self.evidence, inside.astype(int), 2, self.settings)
        learned_outside = learned_log_ratios(self.stated, self.errors)[~inside].sum()
        return learned_outside <= 0 and verdicts.reason[0] != "outside tolerance"

    @cached_property
    def is_mostly_global(self) -> bool:
        return global_share(self.learned) > 0.5 and not self.is_sharp

    def check_of(self, aspect: int) -> int:
        """Where a searched aspect stands among the evidence's checks."""
        return [check.name for check in self.evidence.checks].index(self.stated.checks[aspect].name)

    @cached_property
    def leading_aspect(self) -> int:
        return int(learned_log_ratios(self.stated, self.errors).sum(axis=0).argmax())


def _wild_pvalues(evidence: Evidence) -> np.ndarray:
    """For each row: the chance that any calibrated row strays as far. Impossible ones get 0."""
    spreads = [j for j, check in enumerate(evidence.checks) if check.family == "spread"]
    scores = abs(evidence.residuals[:, [j - 1 for j in spreads]])
    pvalues = 2 * special.ndtr(-scores.max(axis=1, initial=0)) * max(scores.size, 1)
    return np.where(evidence.terms["impossible"], 0, pvalues.clip(max=1))
