"""A fault in words. A sentence quotes the measure that decided, and says which way it errs."""

from typing import NamedTuple

import numpy as np

from trustkit.measures.evidence import Evidence
from trustkit.predictions import Aspect
from trustkit.rows.phrases import counted, describe_pvalue, number, percentages

_PLAIN_CLASSES = ("class 1", "class 1.0", "class True")  # these go without saying
_SIDE_CHECKS = {  # what is counted, and the fault if that comes too seldom or too often
    "confidence": ("the likeliest class comes", "overconfident", "underconfident"),
    "coverage": ("the central interval holds the outcome", "too narrow", "too wide"),
    "zero": ("the outcome is exactly zero", "too sure of zero", "too doubtful of zero"),
}


class Claim(NamedTuple):
    """One check's effect in some rows, and the means behind it; those are NaN if unknown.

    For an ensemble's spread they are squared errors, since ranks cannot show how far out one is.
    """

    check: Aspect
    effect: float
    predicted: float = np.nan
    observed: float = np.nan

    @classmethod
    def of(cls, evidence: Evidence, inside: np.ndarray, j: int) -> "Claim":
        check, weights = evidence.checks[j], evidence.weights_or_ones[inside]

        def mean(values: np.ndarray) -> float:
            return float(np.average(values[inside], weights=weights))

        residual = mean(evidence.residuals[:, j])
        if check.family == "spread":
            errors = ("member_error", "squared_error") * ("member_error" in evidence.terms)
            effect = np.sqrt(max(1 + np.sqrt(2) * residual, 0))
            return cls(check, effect, *(mean(evidence.terms[k]) for k in errors))
        if check.family == "location":
            means = (mean(evidence.terms[k][:, check.output]) for k in ("predicted", "observed"))
            return cls(check, residual, *means)
        chance = mean(evidence.chances[:, j])
        return cls(check, residual, chance, round(chance + residual, 12))

    @property
    def is_above(self) -> bool:
        return self.effect > (self.check.family == "spread")

    @property
    def unit(self) -> float | None:
        """Outcome units for each unit of effect, unless wild rows turn the plain means around."""
        ratio = (self.observed - self.predicted) / (self.effect or np.nan)
        return ratio if 0 < ratio < np.inf else None

    def plain_spread(self, effect: float) -> float:
        """An `effect` on the spread, on the scale of the squared errors if they are known."""
        with np.errstate(all="ignore"):
            power = np.log(np.divide(self.observed, self.predicted)) / np.log(self.effect) / 2
        return effect**power if 0 < power < np.inf else effect

    def measure(self) -> str:
        """Such as "predicted 51%, observed 63%"."""
        name, family = self.check.name, self.check.family
        owner = f" for {name.split(' of ', 1)[1]}" if " of " in name else ""
        if family == "spread":
            plain = self.plain_spread(self.effect)
            ratio = number(plain, min(10 * abs(plain - 1), 9 * plain))
            return f"errors {ratio} times the predicted spread{owner}"
        if family == "location" and self.unit is None:
            return f"outcomes off by {abs(self.effect):.2g} predicted standard deviations{owner}"
        if family == "location":
            gap = min(10 * abs(self.observed - self.predicted), max(map(abs, self[2:])))
            predicted, observed = number(self.predicted, gap), number(self.observed, gap)
            return f"predicted {predicted}, observed {observed}{owner}"
        if np.isnan(self.predicted):
            points = f"{100 * abs(self.effect):.2g} points {'more' if self.is_above else 'less'}"
            return f"{_SIDE_CHECKS[name][0]} {points} often than predicted"
        predicted, observed = percentages(self.predicted, self.observed)
        if name == "confidence":
            return f"{predicted} confident, {observed} right"
        if name == "coverage":
            return f"predicted coverage {predicted}, observed {observed}"
        what = f"for {_class_name(name)}" if name.startswith("class ") or name == "zero" else name
        return f"predicted {predicted}, observed {observed}" + f" {what}" * (
            name not in _PLAIN_CLASSES
        )

    def with_pvalue(self, pvalue: float) -> str:
        """Such as "predicted 51%, observed 63% (the model is too low, p = 0.002)"."""
        fault = f"{subject_of(self.check)} is {direction(self.check, self.is_above)}"
        return f"{self.measure()} ({fault}, {describe_pvalue(pvalue)})"


def residual_name(check: Aspect) -> str:
    """What a mean residual of the check is, for an axis."""
    owner = f" of {check.name.split(' of ', 1)[1]}" if " of " in check.name else ""
    if check.family == "location":
        return f"error{owner}, in predicted standard deviations"
    if check.family == "spread":
        return f"excess of the squared error{owner}"
    return f"observed − predicted {share_name(check)}"


def share_name(check: Aspect, outcome: str = "outcome") -> str:
    """What is counted by a check of events."""
    if check.name in _PLAIN_CLASSES:
        return f"share of {'events' if outcome == 'outcome' else outcome}"
    if check.name.startswith("class "):
        return f"share of {_class_name(check.name)}"
    return {"confidence": "accuracy", "coverage": "coverage"}.get(check.name, f"share {check.name}")


def _class_name(check: str) -> str:
    """Such as "rain", but "class 3"."""
    label = check.removeprefix("class ")
    return label if label[:1].isalpha() and label not in ("True", "False") else check


def subject_of(check: Aspect) -> str:
    if check.name.startswith("below "):
        return check.name.removeprefix("below ")
    return "the interval" if check.family == "coverage" else "the model"


def direction(check: Aspect, is_above: bool) -> str:
    """How the prediction errs if the check's effect lies above, or below, none."""
    if check.name in _SIDE_CHECKS:
        return _SIDE_CHECKS[check.name][1 + is_above]
    if check.family == "spread":
        return "overconfident" if is_above else "underconfident"
    # Outcomes that fall below a quantile too often show that it is too high.
    return "too high" if is_above == check.name.startswith("below ") else "too low"


def sentence(place: str, n_rows: int, claim: Claim, pvalue: float) -> str:
    return f"{sized(place, n_rows)}: {claim.with_pvalue(pvalue)}"


def expectation(claim: Claim, effect: float, lower: float, upper: float) -> str:
    """What to expect on new rows, given a fair `effect` and its bounds."""
    if claim.check.family == "spread":
        effect, lower, upper = (claim.plain_spread(max(v, 0)) for v in (effect, lower, upper))
        gap = 30 * min(upper - lower, effect)
        size, low, high = (number(v, gap) for v in (effect, lower, upper))
        return f"On new rows, expect {size} times the spread ({low} to {high})."
    unit, name = 100.0, " percentage points"
    if claim.check.family == "location":
        unit, name = (claim.unit, "") if claim.unit else (1.0, " standard deviations")
    gaps = np.array([effect, lower, upper]) * (unit if claim.is_above else -unit)
    size, low, high = (number(gap, 10 * abs(gaps[0])) for gap in (gaps[0], *np.sort(gaps[1:])))
    return f"On new rows, expect a gap of {size}{name} ({low} to {high})."


def sized(place: str, n_rows: int) -> str:
    return f"{place} ({counted(n_rows, 'row')})"


def impossible_sentence(place: str, n_rows: int, n_impossible: int) -> str:
    outcomes = counted(n_impossible, "outcome")
    return f"{sized(place, n_rows)}: {outcomes} had been given probability 0"
