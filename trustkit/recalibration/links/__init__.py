"""How a correction acts on each kind of prediction."""

from trustkit.recalibration.links.base import Link, Slopes, link_for, rebuilt
from trustkit.recalibration.links.classes import ClassLink
from trustkit.recalibration.links.numbers import (
    DistributionLink,
    EnsembleLink,
    IntervalLink,
    NormalLink,
)

__all__ = [
    "ClassLink",
    "DistributionLink",
    "EnsembleLink",
    "IntervalLink",
    "Link",
    "NormalLink",
    "Slopes",
    "link_for",
    "rebuilt",
]
