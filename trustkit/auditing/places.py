"""Sets of rows in words: conditions that can be typed into pandas, outlines and grades."""

import numpy as np

from trustkit.auditing.grades import DOUBTFUL, SOUND, Fault
from trustkit.auditing.sentences import direction, subject_of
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
)
from trustkit.rows.features import Features, as_dates
from trustkit.rows.phrases import describe_extent, listed, visible

_N_EXAMPLES = 3
_LONGEST_EXAMPLE = 80  # characters


def describe_rule(rule: Rule, features: Features, labels: np.ndarray, inside: np.ndarray) -> str:
    """The rule that the rows `inside` follow. `labels` name the rows."""
    is_embedded = features.columns.is_embedded
    phrases = [
        _describe_condition(condition, features, inside)
        for condition in rule
        if not is_embedded[condition.columns[0]]
    ]
    if is_embedded[columns_of(rule)].any():
        examples = [_quoted(label) for label in labels[typical_rows(features, inside)]]
        phrases.insert(0, f"the neighbourhood of rows {listed(examples)}")
    return " and ".join(phrases)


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


def describe_grade(grade: int, aspects: tuple[Aspect, ...]) -> str:
    if grade == SOUND:
        return "rows with little or no estimated error"
    if grade == DOUBTFUL:
        return "rows whose estimated error is near the edge of the tolerance"
    fault = Fault.of(grade)
    aspect = aspects[fault.aspect]
    how = direction(aspect, fault.is_above)
    degree = ("far " if how.startswith("too") else "very ") * fault.is_gross
    return f"rows where {subject_of(aspect)} seems {degree}{how}"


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
    name, is_date = features.columns.names[j], features.columns.kinds[j] == "date"
    if np.isinf([between.low, between.high]).all():
        return f"{name} is not missing"
    held = table[between.holds(table, table), j]
    if not is_date and len(held) and (held == held[0]).all() and held[0].is_integer():
        return f"{name} = {held[0]:.0f}"
    low, high = (_exactly(end, is_date) for end in (between.low, between.high))
    if between.low == -np.inf:
        return f"{name} < {high}"
    return f"{name} ≥ {low}" if between.high == np.inf else f"{low} ≤ {name} < {high}"


def _exactly(value: float, is_date: bool) -> str:
    if is_date and np.isfinite(value):
        return str(as_dates(value)).removesuffix(" 00:00:00")
    return f"{value:.15g}"


def _quoted(label: object) -> str:
    if not isinstance(label, str):
        return str(label)
    return f'"{label[:_LONGEST_EXAMPLE]}{"…" * (len(label) > _LONGEST_EXAMPLE)}"'
