"""Formats 1 and 2 hold sentences with signs that today's spell in ASCII."""

import re

import numpy as np
import xarray as xr

_IN_ASCII = {"≥": ">=", "≤": "<=", "×": "*", "…": "..."}
_SENTENCES = (
    "description",
    "place",
    "finding_text",
    "finding_place",
    "global_fault",
    "class_summary",
    "loss_remark",
)
_USERS_TEXTS = ("feature", "category_name", "model", "check", "sample")


def with_ascii_signs(result: xr.Dataset) -> xr.Dataset:
    """Respell our own signs in the stored sentences. The user's names and labels stay."""
    replacements = _IN_ASCII | {label: label for label in _labels_with_signs(result)}
    # The longest alternative is tried first, so a sign within a label is passed over with it.
    longest_first = sorted(replacements, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)))

    respelled = {}
    for name in _SENTENCES:
        if name in result:
            stored = result[name].variable
            texts = [
                pattern.sub(lambda found: replacements[found[0]], text)
                for text in stored.values.ravel()
            ]
            respelled[name] = (stored.dims, np.array(texts, dtype=str).reshape(stored.shape))
    return result.assign(respelled)


def _labels_with_signs(result: xr.Dataset) -> set[str]:
    labels: set[str] = set()
    for name in _USERS_TEXTS:
        if name in result.variables and result[name].dtype.kind in "OU":
            labels.update(map(str, result[name].values))
    return {label for label in labels if not _IN_ASCII.keys().isdisjoint(label)}
