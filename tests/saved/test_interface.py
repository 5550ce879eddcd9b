"""What was released may grow, but nothing of it goes or narrows."""

import json
from operator import attrgetter

import pytest

import trustkit as tk
from tests.saved import interface
from tests.saved.interface import narrowings, parameters

RELEASED = json.loads(interface.RELEASED.read_text())


def test_every_released_call_is_still_taken():
    assert {name for name in RELEASED["names"] if "." not in name} <= set(tk.__all__)
    now = {name: parameters(attrgetter(name)(tk)) for name in RELEASED["names"]}
    faults = {name: narrowings(old, now[name]) for name, old in RELEASED["names"].items() if old}
    assert {name: found for name, found in faults.items() if found} == {}


def test_explorers_and_recalibrators_keep_their_attributes(results):
    now = interface.objects(results)
    lost = [(name, k) for name, old in RELEASED["objects"].items() for k in {*old} - {*now[name]}]
    assert lost == []


def test_results_keep_their_variables_and_dimensions(results):
    now = interface.layouts(results)
    changed = [
        (name, variable, dims, now[name].get(variable))
        for name, old in RELEASED["layouts"].items()
        for variable, dims in old.items()
        if now[name].get(variable) != dims
    ]
    assert changed == []


@pytest.mark.parametrize(
    ("new", "faults"),
    [
        (lambda x, y=0, more=1, *, alpha=0.1, also=2, **state: 0, []),
        (lambda x=0, y=0, alpha=0, **others: 0, []),
        (lambda y=0, x=0, *, alpha=0, **state: 0, ["x moved or went", "y moved or went"]),
        (lambda x, *, y=0, alpha=0, **state: 0, ["y moved or went"]),
        (lambda x, y, *, alpha=0, **state: 0, ["y is required"]),
        (lambda x, y=0, *, level: 0, ["alpha went", "state went", "level is required"]),
    ],
)
def test_narrowing_is_told_from_growth(new, faults):
    old = parameters(lambda x, y=0, *, alpha=0, **state: 0)
    assert narrowings(old, parameters(new)) == faults
