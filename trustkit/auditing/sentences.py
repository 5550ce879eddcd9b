"""Regions and findings in words."""

import numpy as np

from trustkit.predictions import Aspect, Prediction
from trustkit.predictions.numeric import Numeric
from trustkit.regions.rules import (
    Band,
    Condition,
    Near,
    Oval,
    Patch,
    Rule,
    Without,
    follows,
    is_box,
)
from trustkit.rows.basis import gaussian_kernel
from trustkit.rows.features import Columns
from trustkit.rows.phrases import (
    counted,
    describe_pvalue,
    describe_value,
    describe_values,
    number,
    span,
)
from trustkit.support.scales import column_scales
from trustkit.support.seeds import spread_rows

_MOST_NAMED = 3
_PLAIN_ASPECTS = ("coverage", "class 1", "class 1.0", "class True")  # these go without saying


def describe_place(rules: list[Rule], columns: Columns, table: np.ndarray, rows: np.ndarray) -> str:
    """Where the `rows` of `table` lie, which follow one of the `rules`."""
    conditions = sorted((c for rule in rules for c in rule), key=lambda c: c.columns)
    used = [j for condition in conditions for j in condition.columns]
    is_intricate = len(rules) > 1 or (len(set(used)) < len(used) and not is_box(rules[0]))
    if is_intricate:
        return _describe_patch(sorted(set(used)), columns, table, rows)
    phrases = [_describe_condition(condition, columns, table, rows) for condition in conditions]
    return " and ".join(dict.fromkeys(phrases)) or "all rows"


def describe_extent(used: list[int], columns: Columns, table: np.ndarray, rows: np.ndarray) -> str:
    """The rows' range in the columns `used`, or in the three of them where it is narrowest."""
    if len(used) > _MOST_NAMED:
        narrowness = [table[rows, j].std() / (table[:, j].std() or np.inf) or 1 for j in used]
        used = sorted(np.array(used)[np.argsort(narrowness)[:_MOST_NAMED]])
    return " and ".join(describe_values(columns, j, table[rows, j]) for j in used)


def _describe_patch(used: list[int], columns: Columns, table: np.ndarray, rows: np.ndarray) -> str:
    """A patch that holds few of the rows in its extent is given a landmark too."""
    patch = f"a patch within {describe_extent(used, columns, table, rows)}"
    numbers = [j for j in used if not columns.is_category[j]]
    values, own = table[:, numbers], table[rows][:, numbers]
    n_within = ((own.min(axis=0) <= values) & (values <= own.max(axis=0))).all(axis=1).sum()
    if not 0 < len(numbers) <= _MOST_NAMED or n_within < 2 * len(own):
        return patch
    own = own[spread_rows(len(own), 1000)]
    points = own / column_scales(values)
    densest = own[gaussian_kernel(points, points, bandwidth=0.25).sum(axis=1).argmax()]
    at = (
        describe_value(columns, j, value, extent)
        for j, value, extent in zip(numbers, densest, np.ptp(own, axis=0), strict=True)
    )
    return f"{patch} (densest near {', '.join(at)})"


def _describe_condition(
    condition: Condition, columns: Columns, table: np.ndarray, rows: np.ndarray
) -> str:
    used = list(condition.columns)
    match condition:
        case Without(rule=rule):
            hole = follows(rule, table, table)
            return f"not ({describe_place([rule], columns, table, hole)})"
        case Band(weights=(a, b)):
            first, second = (columns.names[j] for j in used)
            values = condition.position(table)[rows] / b
            formula = f"{second} {'+' if a / b > 0 else '-'} {number(abs(a / b))} × {first}"
            return f"({formula}) {span(values.min(), values.max())}"
        case Oval(low=low, high=np.inf) if (hollow := condition.position(table) <= low).any():
            return f"outside an oval within {describe_extent(used, columns, table, hollow)}"
        case Oval(low=low, high=high):
            shape = "a ring" if low > high / 4 else "an oval"
            return f"{shape} within {describe_extent(used, columns, table, rows)}"
        case Near() | Patch():
            return _describe_patch(used, columns, table, rows)
    return describe_extent(used, columns, table, rows)


def sentence(
    place: str, y: np.ndarray, prediction: Prediction, aspect: Aspect, effect: float, pvalue: float
) -> str:
    """Such as "age 18 to 23 (412 rows): predicted 51%, observed 63% (too low, p = 0.002)"."""
    is_above = effect > (1 if aspect.family == "spread" else 0)
    direction = {
        "spread": ("underconfident", "overconfident"),
        "coverage": ("too narrow", "too wide"),
    }.get(aspect.family, ("too high", "too low"))[int(is_above)]
    comparison = _compare(y, prediction, aspect, effect, is_above)
    return (
        f"{place} ({counted(len(y), 'row')}): {comparison} ({direction}, {describe_pvalue(pvalue)})"
    )


def _compare(
    y: np.ndarray, prediction: Prediction, aspect: Aspect, effect: float, is_above: bool
) -> str:
    expected, outcomes = (
        part[:, aspect.output] for part in (prediction.expected(), prediction.observed(y))
    )
    predicted, observed = expected.mean(), outcomes.mean()
    if not isinstance(prediction, Numeric):
        decimals = int(np.clip(-np.floor(np.log10(abs(effect) + 1e-12)) - 2, 0, 4))
        subject = " coverage" * (aspect.family == "coverage")
        is_plain = len(prediction.aspects) == 1 and aspect.name in _PLAIN_ASPECTS
        owner = "" if is_plain else f" for {aspect.name}"
        return (
            f"predicted{subject} {predicted:.{decimals}%}, observed {observed:.{decimals}%}{owner}"
        )
    owner = f" for {prediction.outputs[aspect.output]}" if prediction.outputs else ""
    subject, in_scores = "", f"outcomes off by {abs(effect):.2f} predicted standard deviations"
    if aspect.family == "spread":
        subject, in_scores = " spread", f"errors {effect:.2f} times the predicted spread"
        predicted = np.sqrt((prediction.std.reshape(len(y), -1)[:, aspect.output] ** 2).mean())
        observed = np.sqrt(((outcomes - expected) ** 2).mean())
    if not np.isfinite(predicted) or (observed > predicted) != is_above:
        return in_scores + owner  # a few wide rows, or heavy tails, drown the plain averages
    gap = 10 * abs(observed - predicted)
    gap = min(gap, max(abs(observed), abs(predicted)))
    return f"predicted{subject} {number(predicted, gap)}, observed {number(observed, gap)}{owner}"
