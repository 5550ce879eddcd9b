"""Only `predictions/` knows the kinds apart, so that a new kind needs no edit elsewhere."""

import ast
from inspect import isabstract
from pathlib import Path

import pytest

import trustkit
from trustkit.predictions import Link, Prediction
from trustkit.predictions.numeric import Numeric
from trustkit.predictions.stored import KINDS, LINKS

PACKAGE = Path(trustkit.__file__).parent
FOLDER = PACKAGE / "predictions"


def our_subclasses(base):
    for subclass in base.__subclasses__():
        if subclass.__module__.startswith("trustkit."):
            yield subclass
            yield from our_subclasses(subclass)


CLASS_NAMES = {cls.__name__ for base in (Prediction, Link) for cls in our_subclasses(base)}
CLASS_NAMES.add(Numeric.__name__)


def names_a_kind(node):
    parts = ast.walk(node)
    return any(getattr(part, "id", getattr(part, "attr", "")) in CLASS_NAMES for part in parts)


def is_call_of(node, *functions):
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") in functions


def crosses_the_boundary(node):
    """Whether it tests for a kind, halves an ensemble, or reads a prediction's private arrays."""
    if is_call_of(node, "isinstance", "issubclass"):
        return names_a_kind(node.args[1])
    if isinstance(node, ast.Compare) and is_call_of(node.left, "type"):
        return names_a_kind(node)
    if isinstance(node, ast.MatchClass):
        return names_a_kind(node.cls)
    if isinstance(node, ast.Attribute) and node.attr == "split":
        return ast.unparse(node.value).endswith(("prediction", "repaired", "reference"))
    return isinstance(node, ast.Attribute) and node.attr in ("_arrays", "_assemble")


def crossings(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if crosses_the_boundary(node)]


@pytest.mark.parametrize(
    "source",
    [
        "isinstance(p, Numeric | tk.Quantiles)",
        "isinstance(link, (int, ClassLink))",
        "type(p) is Ensemble",
        "match p:\n case Normal(): pass",
        "rows.prediction.split()[1]",
        "p._arrays",
    ],
)
def test_the_guard_sees_each_way_to_cross(source):
    assert crossings(source)


def test_no_other_folder_tells_the_kinds_apart():
    outside = (path for path in PACKAGE.rglob("*.py") if FOLDER not in path.parents)
    found = [
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in outside
        for line in crossings(path.read_text(encoding="utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(("base", "listed"), [(Prediction, KINDS), (Link, LINKS)])
def test_every_kind_and_link_of_ours_can_be_loaded(base, listed):
    ours = [cls for cls in our_subclasses(base) if not isabstract(cls)]
    with_no_subclass = {cls for cls in ours if not list(our_subclasses(cls))}
    assert with_no_subclass <= set(listed)
