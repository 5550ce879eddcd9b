"""The audited rows with their learned error, and what several steps of an audit need of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from trustkit.auditing.boxes import Box, BoxSearch, boxes_outside_tolerance
from trustkit.auditing.residuals import (
    capped_about,
    has_many_classes,
    searched_errors,
    searched_prediction,
    searched_residuals,
    with_correlations,
    without_rows,
)
from trustkit.auditing.surprises import isolated_surprises
from trustkit.measures.evidence import Evidence, evidence_of, gather_evidence
from trustkit.measures.inference import GUARD_LEVEL
from trustkit.measures.verdicts import Settings, Tolerance, Verdicts, group_verdicts
from trustkit.predictions import Aspect, Prediction
from trustkit.predictions.link import Link
from trustkit.recalibration.learning.learner import LearnedError
from trustkit.regions.nearness import fingerprints
from trustkit.rows.checked import Rows
from trustkit.support.computing import stream, sum_by


class Estimates(NamedTuple):
    """What a correction η says of each row."""

    errors: np.ndarray  # (row, searched aspect), on the tolerance's scale
    sizes: np.ndarray  # the same in tolerances
    bias: np.ndarray  # in the outcome's units, for the output that errs most
    spread: np.ndarray

    @classmethod
    def of(
        cls, link: Link, prediction: Prediction, eta: np.ndarray, tolerance: Tolerance
    ) -> "Estimates":
        searched, errors = searched_prediction(prediction), searched_errors(link, prediction, eta)
        sizes = in_tolerances(errors, searched.aspects, searched.chances(), tolerance)
        outputs = np.array([aspect.output for aspect in searched.aspects])
        output = outputs[abs(sizes).argmax(axis=1)].clip(max=len(link.names) - 1)
        if has_many_classes(prediction):
            output = prediction.expected().argmax(axis=1)
        bias, spread = link.bias_and_spread(prediction, eta)
        rows = np.arange(len(sizes))
        return cls(errors, sizes, bias[rows, output], spread[rows, output])

    def to_columns(self) -> dict[str, np.ndarray]:
        error = abs(self.sizes).max(axis=1)
        return {"sample_bias": self.bias, "sample_spread": self.spread, "sample_error": error}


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
        """What searches go by: the capped residuals of the prediction as it was stated."""
        return without_rows(searched_residuals(self.rows, self.draws()), self.is_isolated)

    @cached_property
    def boxed(self) -> Evidence:
        """What boxes go by: `stated`, and then any correlations, which have no learned error."""
        return with_correlations(self.stated, self.evidence)

    @cached_property
    def measured(self) -> Evidence:
        """What the size of a finding goes by."""
        return capped_about(self.evidence, self.boxed, self.errors)

    def repaired(self, stage: str) -> Prediction:
        return self.learned.space.link.apply(self.rows.prediction, self.learned.eta[stage])

    @cached_property
    def repaired_evidence(self) -> Evidence:
        return self.evidence_after("local")

    def evidence_after(self, stage: str) -> Evidence:
        repaired, rows = self.repaired(stage), self.rows
        return gather_evidence(
            rows.y, repaired, rows.design, self.draws(), held_out=repaired.split()[1]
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
        return self.pooled_estimates("local")

    def pooled_estimates(self, stage: str) -> Estimates:
        """Rows that are alike in all but their outcome get one η, and so one verdict."""
        repeat, distinct = pd.factorize(fingerprints(self.rows.with_coordinates().values))
        sums = sum_by(repeat, self.learned.eta[stage], len(distinct))
        return self.estimates_of((sums / np.bincount(repeat)[:, None])[repeat])

    @cached_property
    def all_rows(self) -> Verdicts:
        return group_verdicts(self.evidence, np.zeros(len(self.rows), int), 1, self.settings)

    @cached_property
    def wild_pvalues(self) -> np.ndarray:
        return _wild_pvalues(self.evidence)

    @cached_property
    def is_isolated(self) -> np.ndarray:
        return isolated_surprises(self.rows.y, self.rows.prediction, self.repaired("local"))

    @cached_property
    def is_impossible(self) -> np.ndarray:
        return self.evidence.terms["impossible"] > 0

    @cached_property
    def is_wild(self) -> np.ndarray:
        """Impossible, or too far out for the prediction and for its repair as well."""
        pvalues = np.maximum(self.wild_pvalues, _wild_pvalues(self.repaired_evidence))
        return (pvalues <= GUARD_LEVEL) | self._strays() | self.is_impossible | self.is_isolated

    def _strays(self) -> np.ndarray:
        """A repair excuses no outcome that recurs, as it may have learned one copy from another."""
        y = self.rows.y
        strays = self.rows.prediction.strays(y)
        if strays.any():
            recurs = pd.Series(y[strays]).duplicated(keep=False).to_numpy()
            strays[strays] = recurs | self.repaired("local").strays(y)[strays]
        return strays

    @cached_property
    def is_outlier(self) -> np.ndarray:
        """Wild, and so far out that it alone could condemn any rows that it is counted with."""
        is_far = (self.is_wild & ~self.is_impossible) | self.is_isolated
        return is_far & (is_far.mean() < 0.5)  # what most rows do is the model's fault

    @cached_property
    def search(self) -> BoxSearch:
        return BoxSearch(self.rows.x)

    @cached_property
    def boxes(self) -> list[tuple[int, Box]]:
        tolerance = self.settings.tolerance
        return boxes_outside_tolerance(self.search, self.boxed, self.boxed, tolerance)

    @cached_property
    def global_share(self) -> float:
        """How much of the whole gain a repair that cannot see x makes."""
        steps = ("model", "global"), ("global", "local")
        gains = [max(self.learned.gain(*step).estimate, 0) for step in steps]
        return gains[0] / sum(gains) if any(gains) else 0.0


def in_tolerances(
    errors: np.ndarray, aspects: tuple[Aspect, ...], chances: np.ndarray, tolerance: Tolerance
) -> np.ndarray:
    """Errors (row, aspect) with their signs, on a scale whose ±1 are the tolerance's edges."""
    sizes = np.empty(errors.shape)
    for j, aspect in enumerate(aspects):
        error, (low, high) = errors[:, j], tolerance.limits(aspect.family, chances[:, j])
        if aspect.family == "spread":
            error, low, high = np.log(np.maximum(error, 1e-300)), np.log(low), np.log(high)
        sizes[:, j] = error / np.maximum(np.where(error > 0, high, -low), 1e-12)
    return sizes


def _wild_pvalues(evidence: Evidence) -> np.ndarray:
    """For each row: the chance that any calibrated row strays as far. Impossible ones get 0."""
    spreads = [j for j, check in enumerate(evidence.checks) if check.family == "spread"]
    scores = abs(evidence.residuals[:, [j - 1 for j in spreads]])
    pvalues = 2 * special.ndtr(-scores.max(axis=1, initial=0)) * max(scores.size, 1)
    return np.where(evidence.terms["impossible"], 0, pvalues.clip(max=1))
