"""Formats 1 and 2 give a rule's columns and categories by position, and dates as numbers."""

import json
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from trustkit.saved.contents import rule_columns

_NANOSECONDS_A_DAY = 86_400 * 10**9


def with_named_rules(result: xr.Dataset) -> xr.Dataset:
    """Rewrite each rule as strict JSON, in the user's own names and values."""
    by_name = partial(_by_name, result=result)
    rewritten = {}
    for name in ("rule", "finding_rule"):
        if name in result:
            rules = [json.loads(text, object_hook=by_name) for text in result[name].values]
            texts = [json.dumps(rule, allow_nan=False) for rule in rules]
            rewritten[name] = (result[name].dims, np.array(texts, dtype=str))
    return result.assign(rewritten)


def _by_name(condition: dict[str, Any], result: xr.Dataset) -> dict[str, Any]:
    positions, names = condition["columns"], rule_columns(result)
    condition["columns"] = [names[j] for j in positions]
    if condition["condition"] == "OneOf":
        labels = result["category_name"].values[result["category_feature"].values == positions[0]]
        condition["values"] = labels[condition.pop("codes")].tolist()
    is_of_dates = (
        condition["condition"] == "Between"
        and result["feature_kind"].values[positions[0]] == "date"
    )
    for end in {"low", "high"} & condition.keys():
        if np.isinf(condition[end]):
            condition[end] = None
        elif is_of_dates:
            condition[end] = _as_date(condition[end])
    return condition


def _as_date(days: float) -> str:
    """Days since 1970 in ISO 8601, with enough digits to give the same float again."""
    nanoseconds = round(Fraction(days) * _NANOSECONDS_A_DAY)
    if abs(nanoseconds) < 2**63:
        return str(np.datetime64(nanoseconds, "ns"))
    return str(np.datetime64(round(Fraction(nanoseconds, 1000)), "us"))
