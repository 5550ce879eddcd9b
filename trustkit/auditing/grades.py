"""Rows sorted by their learned error into grades, within which no two faults can cancel."""

from typing import NamedTuple

import numpy as np

from trustkit.measures.settings import Tolerance
from trustkit.predictions import Aspect

SOUND, DOUBTFUL = 0, 1  # the grades above these are faults, numbered by `_FAULTS`
_WIDEST_MARGIN = 1 / 3  # in tolerances; set on the twins, see docs/audit.md
_GROSS = 2.5  # tolerances; apart from these, the rim of a blurred fault must prove itself
_FAULTS = (-1, 2, 2, 3)  # aspect; above or below; gross or not; middling, rare or near certain


class Fault(NamedTuple):
    """What a grade says of its rows."""

    aspect: int
    is_above: bool
    is_gross: bool
    extreme: int  # 1 for rare events and 2 for near certain ones, whose tolerance is on the odds

    @classmethod
    def of(cls, grade: int) -> "Fault":
        aspect, *rest = np.unravel_index(grade - DOUBTFUL - 1, (grade, *_FAULTS[1:]))
        return cls(int(aspect), bool(rest[0]), bool(rest[1]), int(rest[2]))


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


def grades_of(
    sizes: np.ndarray,
    aspects: tuple[Aspect, ...],
    chances: np.ndarray,
    tolerance: Tolerance,
    margin: float,
) -> np.ndarray:
    """Each row's grade, by the aspect in which it errs most."""
    rows, aspect = np.arange(len(sizes)), abs(sizes).argmax(axis=1)
    size, chance = sizes[rows, aspect], chances[rows, aspect]
    low, high = tolerance.limits("event", chance)
    is_by_odds = np.where(size > 0, high, -low) < tolerance.probability
    is_by_odds &= np.array([each.family == "event" for each in aspects])[aspect]
    parts = aspect, size > 0, abs(size) > _GROSS, is_by_odds * (1 + (chance > 0.5))
    faults = DOUBTFUL + 1 + np.ravel_multi_index(parts, (len(aspects), *_FAULTS[1:]))
    edges = [abs(size) <= 1 - margin, abs(size) <= 1 + margin]
    return np.select(edges, [SOUND, DOUBTFUL], faults)
