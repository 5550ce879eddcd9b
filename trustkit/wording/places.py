"""A rule in words: where some rows lie, in the user's own columns and units."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from trustkit.auditing.examples import shared_value, typical_rows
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
from trustkit.regions.stored_rules import saved_rules
from trustkit.rows.columns import Columns
from trustkit.rows.features import Features
from trustkit.rows.naming import describe_values, visible
from trustkit.rows.notation import DIGITS
from trustkit.support.text import listed

_MOST_COLUMNS = 3  # of a range of rows; more cannot be read at a glance
_LONGEST_EXAMPLE = 80  # characters of a row's label; more would not fit a line
_LEAST_HOLE = 0.25  # of an oval's radius, for it to be called a ring


def finding_places(result: xr.Dataset) -> list[str]:
    """The rule of each finding of an audit or a comparison."""
    return [describe_rule(rule, result) for rule in saved_rules(result, "finding_rule")]


def describe_rule(rule: Rule, result: xr.Dataset, inside: np.ndarray | None = None) -> str:
    """A rule on the result's columns. A box comes in words that can be typed into pandas.

    Curved shapes and neighbourhoods are told by the rows `inside`, by default all that follow it.
    """
    features = Features.from_dataset(result)
    is_embedded = features.columns.is_embedded
    if inside is None:
        inside = follows(rule, features.values)
    phrases = []
    if is_embedded[columns_of(rule)].any():
        labels = result["sample"].values[typical_rows(features, inside)]
        examples = listed([_quoted(label) for label in labels])
        phrases.append(f"the neighbourhood of rows {examples}")
    for condition in rule:
        if not is_embedded[condition.columns[0]]:
            phrases.append(_describe_condition(condition, features, inside))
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
    return "for " if all(map(_is_inequality, rule)) else "where "


def _is_inequality(condition: Condition) -> bool:
    if not isinstance(condition, Between):
        return False
    return bool(np.isfinite(condition.low) or np.isfinite(condition.high))


def describe_span(features: Features, used: list[int], inside: np.ndarray) -> str:
    """The range of the rows `inside` in the columns `used`, or in the three narrowest of them."""
    table = features.values
    if len(used) > _MOST_COLUMNS:
        widths = [_relative_width(table[:, j], inside) for j in used]
        used = sorted(np.array(used)[np.argsort(widths)[:_MOST_COLUMNS]])
    return " and ".join(describe_values(features.columns, j, table[inside, j]) for j in used)


def _relative_width(column: np.ndarray, inside: np.ndarray) -> float:
    """The standard deviation of the rows `inside` over that of all; 1 if either is zero."""
    own, overall = column[inside].std(), column.std()
    return float(own / overall) if own and overall else 1.0


def _describe_condition(condition: Condition, features: Features, inside: np.ndarray) -> str:
    j = condition.columns[0]
    name, categories = features.columns.names[j], features.columns.categories[j]
    match condition:
        case Missing():
            return f"{name} is missing"
        case Without(rule=[Missing()]):
            return f"{name} is not missing"
        case OneOf(codes=codes):
            return f"{name} is {listed([visible(categories[code]) for code in codes], 'or')}"
        case Without(rule=[OneOf(codes=[code])]):
            return f"{name} is not {visible(categories[code])}"
        case Between():
            return _describe_between(condition, features)
        case Oval(high=np.inf):
            span = describe_span(features, list(condition.columns), ~inside)
            return f"outside an oval within {span}"
    span = describe_span(features, list(condition.columns), inside)
    return f"{_shape_name(condition)} within {span}"


def _shape_name(condition: Condition) -> str:
    if isinstance(condition, Ribbon):
        return "a band"
    if isinstance(condition, BentOval) and condition.bend:
        return "an arc"
    if isinstance(condition, Oval):
        return "a ring" if condition.low > _LEAST_HOLE * condition.high else "an oval"
    return "a patch"


def _describe_between(between: Between, features: Features) -> str:
    j = between.columns[0]
    name = features.columns.names[j]
    if notation := features.columns.notations.get(name):
        return describe_range(name, between.low, between.high, write=notation.write)
    held = features.values[follows((between,), features.values), j]
    return describe_range(name, between.low, between.high, shared_value(held))


def _exactly(value: float) -> str:
    """Text that reads back as the same number."""
    text = f"{value:.{DIGITS}g}"
    return text if float(text) == value else repr(float(value))


def describe_range(
    name: str,
    low: float,
    high: float,
    only_value: float = np.nan,
    write: Callable[[float], str] = _exactly,
) -> str:
    """Such as "18 <= age < 26", or "age = 18" if the range's `only_value` is a whole number.

    >>> describe_range("age", 60, np.inf), describe_range("age", 17.5, 18.5, only_value=18.0)
    ('age >= 60', 'age = 18')
    """
    if np.isinf(low) and np.isinf(high):
        return f"{name} is not missing"
    if float(only_value).is_integer():
        return f"{name} = {only_value:.0f}"
    if low == -np.inf:
        return f"{name} < {write(high)}"
    if high == np.inf:
        return f"{name} >= {write(low)}"
    return f"{write(low)} <= {name} < {write(high)}"


def _quoted(label: object) -> str:
    """A row's label: a number as it is, and text in quotes and cut to fit a line."""
    if not isinstance(label, str):
        return str(label)
    if len(label) > _LONGEST_EXAMPLE:
        return f'"{label[:_LONGEST_EXAMPLE]}..."'
    return f'"{label}"'
