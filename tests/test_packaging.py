"""pip users and conda users get the same dependencies, and the citation names this version."""

import tomllib

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.repository import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENVIRONMENT = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))
STUDENTS_GET = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["lab"]]


def floors(requirements, python_version):
    return {
        parsed.name: str(parsed.specifier)
        for parsed in map(Requirement, requirements)
        if not parsed.marker or parsed.marker.evaluate({"python_version": python_version})
    }


def test_the_conda_environment_holds_the_library_and_the_lab_extra():
    python, *packages = ENVIRONMENT["dependencies"]
    version = python.removeprefix("python=")
    assert floors(packages, version) == floors([*STUDENTS_GET, "pip"], version)
    assert version in SpecifierSet(PROJECT["requires-python"])


def test_numba_is_installed_only_on_request():
    assert "numba" not in {Requirement(line).name for line in STUDENTS_GET}


def test_binder_builds_the_same_environment():
    assert (ROOT / "binder/environment.yml").samefile(ROOT / "environment.yml")


def test_the_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == PROJECT["version"]


def test_the_changelog_starts_with_this_version():
    lines = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").splitlines()
    assert next(line for line in lines if line.startswith("## ")) == f"## {PROJECT['version']}"
