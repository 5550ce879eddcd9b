"""`make lab` in a path with a space, and with an environment or a system that is not fit for it.

Make, Python and the environment are real. Nothing is installed, and Jupyter is a stand-in.
"""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from tests.repository import ROOT
from tools import make_venv

# For INSTALL. It logs each call, and leaves a Jupyter that prints its arguments and its PATH.
INSTALLER = """
echo "$@" >> installs
printf '#!/bin/sh\\necho "opened $*"; command -v python' > .venv/bin/jupyter
chmod +x .venv/bin/jupyter
"""
NO_OPENMP = "raise OSError('libgomp.so.1: cannot open shared object file')"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "Ann's course work"
    shutil.copytree(ROOT / "tools", folder / "tools")
    for name in ("Makefile", "pyproject.toml", "trustkit/support/openmp.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "install.sh").write_text(INSTALLER)
    (folder / "lightgbm.py").touch()
    return folder


def make_lab(clone):
    """What it printed, and how many installs it ran."""
    (clone / "installs").write_text("")
    command = ["make", "lab", "INSTALL=sh install.sh", f'PYTHON="{sys.executable}"']
    environment = {"PATH": os.environ["PATH"]}
    run = subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True)
    assert (run.returncode == 0) == ("opened lab notebooks/01" in run.stdout)
    return run.stdout + run.stderr, len((clone / "installs").read_text().splitlines())


def test_it_installs_once_and_opens_the_lesson_with_its_own_python(clone):
    for expected_installs in (1, 0):
        said, n_installs = make_lab(clone)
        assert "opened lab" in said
        assert str(clone / ".venv/bin/python") in said
        assert n_installs == expected_installs


def test_an_environment_of_too_old_a_python_is_replaced(clone):
    make_lab(clone)
    (packages,) = clone.glob(".venv/lib/python*/site-packages")
    (packages / "old.pth").write_text("import sys; sys.version_info = (3, 9, 6)")
    said, n_installs = make_lab(clone)
    assert "Replacing .venv" in said and "opened lab" in said
    assert n_installs == 1


def test_an_environment_without_pip_gets_it_and_keeps_its_files(tmp_path):
    venv.create(tmp_path, symlinks=True, with_pip=False)
    (tmp_path / "mine").touch()
    make_venv.main(tmp_path)
    subprocess.run([tmp_path / "bin/python", "-c", "import pip"], check=True)
    assert (tmp_path / "mine").exists()


def test_a_missing_openmp_is_named_before_jupyter_opens(clone):
    (clone / "lightgbm.py").write_text(NO_OPENMP)
    said, _ = make_lab(clone)
    (clone / "lightgbm.py").write_text("")
    assert "OpenMP" in said
    assert "opened lab" not in said and "Traceback" not in said


def test_an_old_python_says_so_and_makes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(make_venv, "OLDEST_PYTHON", (3, 99))
    with pytest.raises(SystemExit, match=r"needs Python 3\.99 or newer.*make lab PYTHON="):
        make_venv.main(tmp_path / ".venv")
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(("name", "file"), [(".venv", "thesis.tex"), ("thesis", "pyvenv.cfg")])
def test_only_the_clones_own_environment_is_ever_emptied(name, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path(name)
    folder.mkdir()
    (folder / file).touch()
    with pytest.raises(SystemExit, match="holds files"):
        make_venv.main(folder)
    assert os.listdir(folder) == [file]


def test_the_oldest_python_is_the_declared_one():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["requires-python"] == ">={}.{}".format(*make_venv.OLDEST_PYTHON)
