"""The most memory that a process has held."""

import resource
import sys


def as_megabytes(maxrss: int) -> float:
    return maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def peak_megabytes() -> float:
    return as_megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
