"""The sentences that earlier releases stored, respelled in ASCII like today's."""

import re

import xarray as xr

_IN_ASCII = {"≥": ">=", "≤": "<=", "×": "*", "…": "..."}
_USERS_TEXTS = ("feature", "category_name", "model", "check", "sample")


def respelled(text: str, result: xr.Dataset) -> str:
    """`text` about `result` with our own signs in ASCII. The user's names and labels stay."""
    if text.isascii():
        return text
    labels = (result[name].values.tolist() for name in _USERS_TEXTS if name in result.variables)
    kept = {str(label) for each in labels for label in each if _IN_ASCII.keys() & set(str(label))}
    # The longest alternative is tried first, so a sign within a label is passed over with it.
    pattern = "|".join(map(re.escape, sorted([*kept, *_IN_ASCII], key=len, reverse=True)))
    return re.sub(
        pattern, lambda found: found[0] if found[0] in kept else _IN_ASCII[found[0]], text
    )
