"""What the released manual shows still works, and so does what today's shows.

Any other name may go. To drop one that was shown, give its upgrade step in CHANGELOG.md, and then
delete its line in released_manual.json.
"""

import json

import pytest

from tests.repository import ROOT
from tests.saved import manual
from tests.saved.manual import exists, narrowings, parameters, resolve

RELEASED = json.loads(manual.RELEASED.read_text())


def test_every_name_in_the_released_manual_exists():
    assert [name for name in RELEASED["names"] if not exists(name)] == []


def test_every_call_in_the_released_manual_is_still_taken():
    calls = {name: old for name, old in RELEASED["names"].items() if old and exists(name)}
    faults = {name: narrowings(old, parameters(resolve(name))) for name, old in calls.items()}
    assert {name: found for name, found in faults.items() if found} == {}


def test_every_name_in_todays_manual_exists():
    names = manual.shown_names(manual.manual_text(ROOT))
    assert "trustkit:LocalRecalibrator.fit" in names
    assert [name for name in names if not exists(name)] == []


def test_every_keyword_in_todays_manual_is_taken():
    def is_taken(name, keyword):
        listed = parameters(resolve(name))
        return any(own == keyword or kind == "VAR_KEYWORD" for own, kind, _ in listed)

    shown = manual.shown_keywords(manual.manual_text(ROOT))
    assert ("trustkit:audit", "weights") in shown
    assert [pair for pair in shown if not is_taken(*pair)] == []


def test_a_manual_is_read_for_names_and_for_the_keywords_of_each_call():
    text = """Call `tk.plots.gone(x, f(inner=1), title="a, b=c", width=3)`.
from trustkit.inputs.arrays import one, two
## tk.Normal
Has `.mean`, `len()`.
### LocalRecalibrator.fit
"""
    assert manual.shown_names(text) == [
        "trustkit.inputs.arrays:one",
        "trustkit.inputs.arrays:two",
        "trustkit:LocalRecalibrator.fit",
        "trustkit:Normal",
        "trustkit:Normal.mean",
        "trustkit:plots.gone",
    ]
    assert [keyword for _, keyword in manual.shown_keywords(text)] == ["title", "width"]
    assert exists("trustkit:Normal.mean") and not exists("trustkit:plots.gone")


def test_explorers_and_recalibrators_keep_their_attributes(results):
    now = manual.objects(results)
    lost = [(name, k) for name, old in RELEASED["objects"].items() for k in {*old} - {*now[name]}]
    assert lost == []


def test_results_keep_their_variables_and_dimensions(results):
    now = manual.layouts(results)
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
