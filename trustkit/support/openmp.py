"""Loading LightGBM, whose wheels need the system's OpenMP library."""

import sys
from types import ModuleType

_COMMANDS = {
    "darwin": "brew install libomp",
    "win32": "winget install Microsoft.VCRedist.2015+.x64",
}
_LINUX_COMMAND = "sudo apt-get install libgomp1  # on Fedora: sudo dnf install libgomp"


def import_lightgbm() -> ModuleType:
    """Import LightGBM, which is slow, and so waits until trees are needed."""
    try:
        import lightgbm
    except OSError as error:
        command = _COMMANDS.get(sys.platform, _LINUX_COMMAND)
        raise OSError(
            "LightGBM could not be loaded. It needs the system's OpenMP library. To install it:\n"
            f"    {command}\n"
            f"The system said: {error}"
        ) from error
    return lightgbm
