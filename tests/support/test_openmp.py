import sys
from types import SimpleNamespace

import numpy as np
import pytest

import trustkit as tk
from tests.repository import ROOT
from trustkit.support import openmp

FAILURE = "libgomp.so.1: cannot open shared object file"
COMMANDS = {
    "darwin": "brew install libomp",
    "linux": "sudo apt-get install libgomp1",
    "win32": "winget install Microsoft.VCRedist.2015+.x64",
}


@pytest.fixture(autouse=True)
def without_openmp(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text(f"raise OSError({FAILURE!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)


def test_an_audit_names_the_missing_library_and_the_cause():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    y = rng.normal(2 * (x > 0).all(axis=1))
    with pytest.raises(OSError, match=f"(?s)OpenMP.*{FAILURE}"):
        tk.audit(x, y, tk.Normal(np.zeros(2000), std=1))


@pytest.mark.parametrize(("platform", "command"), COMMANDS.items())
def test_each_system_is_told_its_own_command_which_the_readme_gives_too(
    platform, command, monkeypatch
):
    monkeypatch.setattr(openmp, "sys", SimpleNamespace(platform=platform))
    with pytest.raises(OSError) as caught:
        openmp.import_lightgbm()
    assert [each for each in COMMANDS.values() if each in str(caught.value)] == [command]
    assert command in (ROOT / "README.md").read_text(encoding="utf-8")
