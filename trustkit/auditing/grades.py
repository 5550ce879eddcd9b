"""Rows sorted by their learned error into grades, within which no two faults can cancel."""

from typing import NamedTuple

import numpy as np

from trustkit.measures.verdicts import Tolerance
from trustkit.predictions import Aspect

SOUND, DOUBTFUL = 0, 1  # the grades above these are faults: four for each aspect
_WIDEST_MARGIN = 1 / 3  # in tolerances; set on the twins, see docs/audit.md
_GROSS = 2.5  # tolerances; apart from these, the rim of a blurred fault must prove itself


class Fault(NamedTuple):
    """What a grade says of its rows."""

    aspect: int
    is_above: bool
    is_gross: bool

    @classmethod
    def of(cls, grade: int) -> "Fault":
        aspect, kind = divmod(int(grade) - DOUBTFUL - 1, 4)
        return cls(aspect, kind >= 2, kind % 2 == 1)


def in_tolerances(
    errors: np.ndarray, aspects: tuple[Aspect, ...], chances: np.ndarray, tolerance: Tolerance
) -> np.ndarray:
    """Errors (row, aspect) with their signs, on a scale whose ±1 are the tolerance's edges."""
    sizes = np.empty(errors.shape)
    for j, aspect in enumerate(aspects):
        error, (low, high) = errors[:, j], tolerance.limits(aspect.family, chances[:, j])
        if aspect.family == "spread":
            error, low, high = np.log(np.maximum(error, 1e-300)), np.log(low), np.log(high)
        sizes[:, j] = error / np.maximum(np.where(error > 0, high, -low), 1e-12)
    return sizes


def margin_for(local: np.ndarray, global_: np.ndarray) -> float:
    """How far from the tolerance's edge a row's estimate must lie, from both stages' sizes.

    An error that varies from place to place is known only roughly for any one row. One that does
    not is known from all rows together.
    """
    variation = abs(local - global_).max(axis=1).clip(max=_GROSS)
    return float(min(2 * np.sqrt(np.mean(variation**2)), _WIDEST_MARGIN))


def grades_of(sizes: np.ndarray, margin: float) -> np.ndarray:
    """Each row's grade, by the aspect in which it errs most."""
    aspect = abs(sizes).argmax(axis=1)
    size = sizes[np.arange(len(sizes)), aspect]
    faults = DOUBTFUL + 1 + 4 * aspect + 2 * (size > 0) + (abs(size) > _GROSS)
    edges = [abs(size) <= 1 - margin, abs(size) <= 1 + margin]
    return np.select(edges, [SOUND, DOUBTFUL], faults)
