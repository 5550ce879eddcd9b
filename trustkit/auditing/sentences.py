"""A fault in words: where it lies, the measure that decided, and which way the model errs."""

import re
from typing import NamedTuple

import numpy as np

from trustkit.auditing.residuals import check_index
from trustkit.measures.evidence import Evidence
from trustkit.predictions import Aspect
from trustkit.regions.rules import (
    BentOval,
    Between,
    Condition,
    Missing,
    OneOf,
    Oval,
    Ribbon,
    Rule,
    Without,
    columns_of,
    follows,
)
from trustkit.rows.features import Columns, Features
from trustkit.rows.notation import DIGITS
from trustkit.rows.phrases import (
    counted,
    describe_extent,
    describe_pvalue,
    listed,
    percentages,
    roughly,
    visible,
)

LEAST_SHOWN = 0.5  # of a tested effect; plain numbers that show less would belie its p-value
_PLAIN_CLASSES = ("class 1", "class 1.0", "class True")  # these go without saying
_N_EXAMPLES = 3  # rows that stand for a neighbourhood; more would not fit a line
_LONGEST_EXAMPLE = 80  # characters, likewise
_SIDE_CHECKS = {  # what is counted, and the fault if that comes too seldom or too often
    "confidence": ("the likeliest class comes", "overconfident", "underconfident"),
    "coverage": ("the central interval holds the outcome", "too narrow", "too wide"),
    "zero": ("the outcome is exactly zero", "too sure of zero", "too doubtful of zero"),
}


class Claim(NamedTuple):
    """One check's effect in some rows, and the means behind it; those are NaN if unknown.

    For a spread they are squared errors.
    """

    check: Aspect
    effect: float
    predicted: float = np.nan
    observed: float = np.nan
    is_capped: bool = False  # whether far outcomes were drawn in

    @classmethod
    def of(cls, evidence: Evidence, inside: np.ndarray, name: str) -> "Claim":
        j, weights = check_index(evidence, name), evidence.design.weights[inside]
        check = evidence.checks[j]

        def mean(values: np.ndarray) -> float:
            return float(np.average(values[inside], weights=weights))

        residual = float(evidence.mean_residuals(inside)[j])
        if check.family == "spread":
            effect = np.sqrt(max(1 + np.sqrt(2) * residual, 0))
            expected, seen = evidence.squared_errors(check.output)
            return cls(check, effect, mean(expected), mean(seen))
        if check.family == "location":
            stated, seen = (evidence.terms[k][:, check.output] for k in ("predicted", "observed"))
            return cls(check, residual, mean(stated), mean(seen))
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
        return effect**power if LEAST_SHOWN < power < np.inf else effect

    def measure(self) -> str:
        """Such as "predicted 51%, observed 63%"."""
        if self.check.family not in ("location", "spread"):
            return self._shares()
        measure = self._means() if self.check.family == "location" else self._ratio()
        return measure + part_of(self.check)

    def _means(self) -> str:
        if self.unit is None:
            return f"outcomes off by {abs(self.effect):.2g} predicted standard deviations"
        means = self.predicted, self.observed
        gap = min(abs(self.observed - self.predicted), max(map(abs, means)) / 10)
        return "predicted {}, observed {}".format(*(roughly(mean, gap) for mean in means))

    def _ratio(self) -> str:
        ratio = self.plain_spread(self.effect)
        return f"errors {roughly(ratio, min(abs(ratio - 1), ratio))} times the predicted spread"

    def _shares(self) -> str:
        name = self.check.name
        if self.check.is_correlation:
            return self._same_signs()
        if np.isnan(self.predicted):
            return f"{_SIDE_CHECKS[name][0]} {self._how_often()}"
        predicted, observed = percentages(self.predicted, self.observed)
        if name == "confidence":
            return f"{predicted} confident, {observed} right"
        if name == "coverage":
            return f"predicted coverage {predicted}, observed {observed}"
        shares = f"predicted {predicted}, observed {observed}"
        if name in _PLAIN_CLASSES:
            return shares
        if _is_quantile(self.check):
            return f"{shares} {name}"
        return f"{shares} for {_class_name(name)}"

    def _same_signs(self) -> str:
        outputs = self.check.name.removeprefix("correlation of ")
        event = f"the errors of {outputs} have the same sign"
        if np.isnan(self.predicted):
            return f"{event} {self._how_often()}"
        predicted, observed = percentages(self.predicted, self.observed)
        return f"{event} in {observed} of rows, predicted {predicted}"

    def _how_often(self) -> str:
        way = "more" if self.is_above else "less"
        return f"{100 * abs(self.effect):.2g} points {way} often than predicted"

    def with_pvalue(self, pvalue: float, alpha: float = 1) -> str:
        """Such as "predicted 51%, observed 63% (the model is too low, p = 0.002)"."""
        fault = f"{subject_of(self.check)} is {direction(self.check, self.is_above)}"
        measure = self.measure() + " with far outcomes capped" * self.is_capped
        verdict = fault if pvalue <= alpha else "not confirmed"
        return f"{measure} ({verdict}, {describe_pvalue(pvalue)})"


def output_of(check: Aspect) -> list[str]:
    """The name of the output that a location or spread is of, if there are several."""
    return check.name.split(" of ", 1)[1:] if check.family in ("location", "spread") else []


def part_of(check: Aspect) -> str:
    """Such as " for rain": the class or the output that a check is of, among several."""
    names = [_class_name(check.name)] if check.name.startswith("class ") else output_of(check)
    return "".join(f" for {name}" for name in names)


def residual_name(check: Aspect) -> str:
    """What a mean residual of the check is, for an axis."""
    owner = "".join(f" of {output}" for output in output_of(check))
    if check.family == "location":
        return f"error{owner}, in predicted standard deviations"
    if check.family == "spread":
        return f"excess of the squared error{owner}"
    return f"observed - predicted {share_name(check)}"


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


def _is_quantile(check: Aspect) -> bool:
    """By the key that `Quantiles` gives it. A user's own kind may call an event "below zero"."""
    return re.fullmatch(r"below the [-\d.e]+% quantile", check.name) is not None


def subject_of(check: Aspect) -> str:
    if check.is_correlation:
        return "the predicted correlation"
    if _is_quantile(check):
        return check.name.removeprefix("below ")
    return "the interval" if check.family == "coverage" else "the model"


def direction(check: Aspect, is_above: bool) -> str:
    """How the prediction errs if the check's effect lies above, or below, none."""
    if check.name in _SIDE_CHECKS:
        return _SIDE_CHECKS[check.name][1 + is_above]
    if check.family == "spread":
        return "overconfident" if is_above else "underconfident"
    # Outcomes that fall below a quantile too often show that it is too high.
    return "too high" if is_above == _is_quantile(check) else "too low"


def sentence(place: str, n_rows: int, claim: Claim, pvalue: float, alpha: float = 1) -> str:
    return f"{sized(place, n_rows)}: {claim.with_pvalue(pvalue, alpha)}"


def expectation(claim: Claim, effect: float, lower: float, upper: float) -> str:
    """What to expect on new rows, given a fair `effect` and its bounds."""
    if claim.check.family == "spread":
        effect, lower, upper = (claim.plain_spread(max(v, 0)) for v in (effect, lower, upper))
        gap = 3 * min(upper - lower, effect)
        size, low, high = (roughly(v, gap) for v in (effect, lower, upper))
        return f"On new rows, expect {size} times the spread ({low} to {high})."
    unit, name = 100.0, " percentage points"
    if claim.check.family == "location":
        unit, name = (claim.unit, "") if claim.unit else (1.0, " standard deviations")
    gaps = np.array([effect, lower, upper]) * (unit if claim.is_above else -unit)
    step = min(abs(gaps[0]), 10 * np.ptp(gaps))
    size, low, high = (roughly(gap, step) for gap in (gaps[0], *np.sort(gaps[1:])))
    return f"On new rows, expect a gap of {size}{name} ({low} to {high})."


def sized(place: str, n_rows: int) -> str:
    return f"{place} ({counted(n_rows, 'row')})"


def impossible_sentence(place: str, n_rows: int, n_impossible: int) -> str:
    outcomes = counted(n_impossible, "outcome")
    return f"{sized(place, n_rows)}: {outcomes} had been given probability 0"


def describe_rule(
    rule: Rule, features: Features, labels: np.ndarray, inside: np.ndarray | None = None
) -> str:
    """In words that can be typed into pandas, where the rule is a box. `labels` name the rows."""
    is_embedded = features.columns.is_embedded
    inside = follows(rule, features.values) if inside is None else inside
    phrases = [
        _describe_condition(condition, features, inside)
        for condition in rule
        if not is_embedded[condition.columns[0]]
    ]
    if is_embedded[columns_of(rule)].any():
        examples = [_quoted(label) for label in labels[typical_rows(features, inside)]]
        phrases.insert(0, f"the neighbourhood of rows {listed(examples)}")
    return " and ".join(phrases)


def preposition(rule: Rule, columns: Columns) -> str:
    """What goes before `describe_rule`: "for age >= 60", "where city is Oslo" or "in an oval"."""
    first = rule[0]
    if columns.is_embedded[columns_of(rule)].any():
        return "in "
    if isinstance(first, Oval) and first.high == np.inf:
        return ""  # its description begins with "outside"
    if not isinstance(first, Between | Missing | OneOf | Without):
        return "in "
    are_ranges = (isinstance(c, Between) and np.isfinite([c.low, c.high]).any() for c in rule)
    return "for " if all(are_ranges) else "where "


def typical_rows(features: Features, inside: np.ndarray) -> np.ndarray:
    """The positions of a few unlike rows, each nearest to the middle of its part of `inside`.

    The parts are the embedding's coarsest cells, which get examples in proportion to their rows.
    """
    columns, rows = features.columns, np.flatnonzero(inside)
    values = np.nan_to_num(features.values[rows][:, columns.is_embedded])
    is_cell = columns.is_category[columns.is_embedded]
    points, cell = values[:, ~is_cell], values[:, is_cell.argmax()].astype(int)
    by_size = cell[np.lexsort([cell, -np.bincount(cell)[cell]])]
    chosen, is_new = [], np.ones(len(rows), dtype=bool)
    for part in by_size[((np.arange(_N_EXAMPLES) + 0.5) / _N_EXAMPLES * len(rows)).astype(int)]:
        distance = np.linalg.norm(points - points[cell == part].mean(axis=0), axis=1)
        if is_new.any():
            chosen.append(np.where(is_new, distance, np.inf).argmin())
            is_new &= (points != points[chosen[-1]]).any(axis=1)
    return rows[chosen]


def _describe_condition(condition: Condition, features: Features, inside: np.ndarray) -> str:
    j = condition.columns[0]
    name, categories = features.columns.names[j], features.columns.categories[j]
    categories = tuple(map(visible, categories))
    match condition:
        case Missing():
            return f"{name} is missing"
        case Without(rule=[Missing()]):
            return f"{name} is not missing"
        case OneOf(codes=codes):
            return f"{name} is {listed([categories[code] for code in codes], 'or')}"
        case Without(rule=[OneOf(codes=[code])]):
            return f"{name} is not {categories[code]}"
        case Between():
            return _describe_range(condition, features)
    shape = "a band" if isinstance(condition, Ribbon) else "a patch"
    if isinstance(condition, Oval) and condition.high < np.inf:
        shape = "a ring" if condition.low > condition.high / 4 else "an oval"
        shape = "an arc" if isinstance(condition, BentOval) and condition.bend else shape
    elif isinstance(condition, Oval):
        shape, inside = "outside an oval", ~inside
    return f"{shape} within {describe_extent(features, list(condition.columns), inside)}"


def _describe_range(between: Between, features: Features) -> str:
    (j,), table = between.columns, features.values
    name = features.columns.names[j]
    if np.isinf([between.low, between.high]).all():
        return f"{name} is not missing"
    held = table[between.holds(table, table), j]
    is_plain = name not in features.columns.notations
    if is_plain and len(held) and (held == held[0]).all() and held[0].is_integer():
        return f"{name} = {held[0]:.0f}"
    low, high = (_exactly(end, features.columns, j) for end in (between.low, between.high))
    if between.low == -np.inf:
        return f"{name} < {high}"
    return f"{name} >= {low}" if between.high == np.inf else f"{low} <= {name} < {high}"


def _exactly(value: float, columns: Columns, j: int) -> str:
    if (notation := columns.notations.get(columns.names[j])) and np.isfinite(value):
        return notation.write(value)
    text = f"{value:.{DIGITS}g}"
    return text if float(text) == value else repr(float(value))


def _quoted(label: object) -> str:
    if not isinstance(label, str):
        return str(label)
    return f'"{label[:_LONGEST_EXAMPLE]}{"..." * (len(label) > _LONGEST_EXAMPLE)}"'
