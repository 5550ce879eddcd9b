"""Which parts of two samples' answers differ."""

import json
import re

import numpy as np

ROUGHLY = 0.02  # a mean difference, in probabilities or standard deviations


def differences(first, second, calls, is_same, *, allowed=None, rows=None):
    """Each part that differs, as "call / part", unless that matches the pattern `allowed`.

    Of a part with a value for each row, only those in the mask `rows` count.
    """
    found = []
    for call in calls:
        old, new = first.parts(call), second.parts(call)
        for name in old | new:
            label, a, b = f"{call} / {name}", old.get(name), new.get(name)
            if allowed and re.search(allowed, label):
                continue
            if a is None or b is None or a.shape != b.shape:
                found.append(label)
                continue
            if rows is not None and a.shape[:1] == rows.shape:
                a, b = a[rows], b[rows]
            if a.size and not is_same(a, b):
                found.append(label)
    return found


def exactly(a, b):
    if _is_text(a):
        return _texts(a) == _texts(b)
    return np.allclose(a, b, rtol=1e-5, atol=1e-5, equal_nan=True)


def on_average(a, b):
    """For what is learned: a tie between two splits of a tree may move a few rows far."""
    if _is_text(a):
        old, new = ([re.sub(r"-?\d[\d.,]*", "0", text) for text in _texts(v)] for v in (a, b))
        return np.mean(np.not_equal(old, new)) <= ROUGHLY
    a, b = a.astype(float), b.astype(float)
    is_known = np.isfinite(a)
    if not np.array_equal(is_known, np.isfinite(b)):
        return False
    return abs(a - b)[is_known].sum() <= ROUGHLY * (1 + abs(a[is_known])).sum()


def after_renaming(names):
    """`exactly`, once the texts of the first have got the new names."""

    def is_same_text(old, new):
        plain = in_json = old
        for name, new_name in names.items():
            plain = plain.replace(name, new_name)
            in_json = in_json.replace(name, json.dumps(new_name)[1:-1])
        return new.split() in (plain.split(), in_json.split())  # longer names wrap elsewhere

    def is_same(a, b):
        return all(map(is_same_text, _texts(a), _texts(b))) if _is_text(a) else exactly(a, b)

    return is_same


def _is_text(values):
    return values.dtype.kind in "OUT"


def _texts(values):
    return [str(each) for each in values.flat]
