"""The public surface is documented, and is no larger than it means to be."""

import inspect
import pkgutil

import trustkit as tk
from tools.api_reference import PAGE, page, public_names


def test_the_reference_matches_the_docstrings():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run python tools/api_reference.py"


def test_every_public_callable_has_a_docstring():
    assert [
        name for name, v in public_names().items() if callable(v) and not inspect.getdoc(v)
    ] == []


def test_no_module_shares_a_public_name():
    modules = {m.name.rpartition(".")[2] for m in pkgutil.walk_packages(tk.__path__, "trustkit.")}
    assert modules & {name.rpartition(".")[2] for name in public_names()} == set()
