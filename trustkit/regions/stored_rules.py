"""Rules as text in a result: strict JSON, in the user's own names and values.

A rule is a list with an object for each condition, which holds the condition's name and fields.
Columns go by name, categories by label, an open end as null, and a date as its text.
"""

import json
from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from trustkit.regions.rules import (
    Band,
    BentOval,
    Beside,
    Between,
    Condition,
    Missing,
    Near,
    OneOf,
    Oval,
    Patch,
    Range,
    Ribbon,
    Rule,
    Without,
)
from trustkit.rows.columns import Columns
from trustkit.rows.notation import Notation
from trustkit.saved.contents import rule_columns

# These names are in saved files, and stay if a class is renamed.
_STORED: dict[str, type[Condition]] = {
    "OneOf": OneOf,
    "Missing": Missing,
    "Between": Between,
    "Range": Range,
    "Band": Band,
    "Ribbon": Ribbon,
    "Oval": Oval,
    "BentOval": BentOval,
    "Patch": Patch,
    "Near": Near,
    "Without": Without,
    "Beside": Beside,
}
_NAMES = {condition: name for name, condition in _STORED.items()}
_OPEN_ENDS = {"low": -np.inf, "high": np.inf}


def rule_variables(rules: list[Rule], regions: np.ndarray, columns: Columns) -> dict[str, Any]:
    """A partition as a list of steps: a row is in the region of the first rule that it follows."""
    return {
        "rule": ("step", as_texts(rules, columns)),
        "rule_region": ("step", regions),
        "step": ("step", np.arange(len(rules))),
    }


def as_texts(rules: Iterable[Rule], columns: Columns) -> np.ndarray:
    """Each rule as JSON."""
    as_json = partial(_as_json, columns=columns)
    return np.array([json.dumps(rule, default=as_json, allow_nan=False) for rule in rules], str)


def saved_rules(result: xr.Dataset, variable: str) -> list[Rule]:
    """The rules that `as_texts` wrote into a variable of the result."""
    columns = Columns.from_dataset(result)
    from_json = partial(_from_json, columns=columns, known=rule_columns(result))
    return [json.loads(text, object_hook=from_json) for text in result[variable].values]


def _as_json(value: Any, columns: Columns) -> Any:
    """What JSON cannot write by itself: a NumPy number, or a condition."""
    if isinstance(value, np.generic):
        return value.item()
    stored = {field.name: getattr(value, field.name) for field in fields(value)}
    stored["columns"] = [columns.names[j] for j in value.columns]
    if isinstance(value, OneOf):
        labels = columns.categories[value.columns[0]]
        stored["values"] = [labels[code] for code in stored.pop("codes")]
    notation = columns.notations.get(stored["columns"][0]) if isinstance(value, Between) else None
    for end in _OPEN_ENDS.keys() & stored.keys():
        stored[end] = _written_end(stored[end], notation)
    return {"condition": _NAMES[type(value)], **stored}


def _written_end(end: float, notation: Notation | None) -> Any:
    if np.isinf(end):
        return None
    if notation is None:
        return end
    text = notation.write(end)
    return int(text) if notation.kind == "integer" else text


def _from_json(stored: dict[str, Any], columns: Columns, known: list[str]) -> Condition:
    """The inverse of `_as_json`. `known` names the columns of the table that rules see."""
    condition = _STORED[stored.pop("condition")]
    names = stored["columns"]
    stored["columns"] = tuple(known.index(name) for name in names)
    if condition is OneOf:
        labels = columns.categories[stored["columns"][0]]
        stored["codes"] = tuple(labels.index(label) for label in stored.pop("values"))
    notation = columns.notations.get(names[0]) if condition is Between else None
    for end in _OPEN_ENDS.keys() & stored.keys():
        if stored[end] is None:
            stored[end] = _OPEN_ENDS[end]
        elif notation is not None:
            stored[end] = notation.read(str(stored[end]))
    return condition(**stored)
