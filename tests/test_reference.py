"""The public surface is documented, and is no larger than it means to be."""

import inspect
import pkgutil

import pytest

import trustkit as tk
from tools.api_reference import PAGE, page, parameters_of, public_methods, public_names, sections_of

CALLABLES = {name: value for name, value in public_names().items() if callable(value)}
METHODS = {k: v for value in CALLABLES.values() for k, v in public_methods(value).items()}


def test_the_reference_matches_the_docstrings():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run python tools/api_reference.py"


@pytest.mark.parametrize("name", CALLABLES | METHODS)
def test_a_docstring_lists_each_parameter_and_what_is_returned(name):
    value = (CALLABLES | METHODS)[name]
    sections = sections_of(value)
    listed = [
        part.strip("* ") for entry in sections["Parameters"] for part in entry.name.split(",")
    ]
    assert sections["Summary"] != [""]
    assert sorted(listed) == sorted(parameter.name for parameter in parameters_of(value))
    returns_nothing = inspect.isclass(value) or inspect.signature(value).return_annotation is None
    assert sections["Returns"] or returns_nothing


@pytest.mark.parametrize("name", CALLABLES)
def test_a_function_or_class_has_an_example_that_the_doctests_run(name):
    examples = sections_of(CALLABLES[name])["Examples"]
    assert any(line.startswith(">>> ") for line in examples)
    assert not any("+SKIP" in line for line in examples)


def test_no_module_shares_a_public_name():
    modules = {m.name.rpartition(".")[2] for m in pkgutil.walk_packages(tk.__path__, "trustkit.")}
    assert modules & {name.rpartition(".")[2] for name in public_names()} == set()
