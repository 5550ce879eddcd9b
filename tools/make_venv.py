"""Make the Makefile's environment, unless a usable one is there: python tools/make_venv.py FOLDER

An old Python must be able to run this file too, in order to say that it is too old.
"""

import platform
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 11)
OWN_FOLDER = Path(".venv")  # Any other may hold the user's own packages, so it is never emptied.


def can_run(python, code):
    if not python.exists():
        return False
    return subprocess.call([str(python), "-c", code], stderr=subprocess.DEVNULL) == 0


def run(*command):
    """A command that fails has said why, so no traceback is added."""
    status = subprocess.call([str(part) for part in command])
    if status != 0:
        sys.exit(status)


def make_anew(folder):
    oldest = ".".join(map(str, OLDEST_PYTHON))
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"trustkit needs Python {oldest} or newer, but {sys.executable} is "
            f"{platform.python_version()}. Install a newer one and name it, as in: "
            "make lab PYTHON=python3.13"
        )
    if folder == OWN_FOLDER and (folder / "pyvenv.cfg").exists():
        print(f"Replacing {folder}, whose Python is older than {oldest}, or gone.", flush=True)
    elif folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} holds files, but no Python {oldest} or newer. Move it, or set VENV.")
    run(sys.executable, "-m", "venv", "--clear", folder)


def main(folder):
    python = folder / "bin" / "python"
    if not can_run(python, f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"):
        make_anew(folder)
    stamp = folder / ".python"
    if stamp.exists():
        return
    # uv leaves an environment without pip, and so does Debian until python3-venv is installed.
    if not can_run(python, "import pip"):
        run(python, "-m", "ensurepip")
    stamp.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
