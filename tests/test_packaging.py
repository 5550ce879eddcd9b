"""pip users and conda users get the same dependencies, and the citation names this version."""

import tomllib

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.repository import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENVIRONMENT = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))


def floors(requirements):
    return {parsed.name: str(parsed.specifier) for parsed in map(Requirement, requirements)}


def test_the_conda_environment_holds_the_library_and_the_lab_extra():
    wanted = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["lab"]]
    python, *packages = ENVIRONMENT["dependencies"]
    assert floors(packages) == floors([*wanted, "pip"])
    assert python.removeprefix("python=") in SpecifierSet(PROJECT["requires-python"])


def test_binder_builds_the_same_environment():
    assert (ROOT / "binder/environment.yml").samefile(ROOT / "environment.yml")


def test_the_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == PROJECT["version"]
