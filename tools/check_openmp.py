"""Stop `make lab` and `make app`, with the remedy, if LightGBM cannot be loaded."""

import sys

from trustkit.support.openmp import import_lightgbm

try:
    import_lightgbm()
except OSError as error:
    sys.exit(str(error))
