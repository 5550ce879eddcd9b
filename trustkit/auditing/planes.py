"""The best oval, ring, slanted band or patch in two columns.

An oval or a band is a range of some position, on a fixed lattice of centres, angles and
elongations. Its cost is the logarithm of the number of shapes that it was chosen from.
"""

from functools import cache
from itertools import product
from math import comb

import numpy as np

from trustkit.auditing.fitting import Fault
from trustkit.auditing.patches import fit_patch, patch_cost
from trustkit.auditing.space import BAND_SHARE, OVAL_SHARE, PATCH_SHARE, SearchSpace, range_cost
from trustkit.auditing.strength import TOTAL
from trustkit.regions.rules import Band, Oval, Patch, grid_square

_PIXELS, _CENTRES, _ANGLES, _ELONGATIONS, _BINS = 192, 64, 48, 16, 96
_GRIDS = (12, 16, 24, 32, 48)
_RADII = np.geomspace(0.012, 1.2, _BINS - 1)
_OFFSETS = np.linspace(-0.7, 0.7, _BINS - 1)

Pose = tuple[int, int, int, int]  # centre across and up, angle, elongation


class Plane:
    """Two columns scaled to a unit square, with the rows pooled into pixels for speed."""

    def __init__(
        self,
        space: SearchSpace,
        pair: tuple[int, int],
        fault: Fault,
        rows: np.ndarray,
        tallies: np.ndarray,
    ) -> None:
        self._pair, self._fault = pair, fault
        self._pair_cost = np.log(comb(len(space.numbers), 2))
        low, high = np.array([space.cuts[j][[0, -1]] for j in pair]).T
        self._middle, self._side = (low + high) / 2, high - low
        points = np.column_stack([space.table[rows, j] for j in pair])
        points = ((points - self._middle) / self._side).clip(-1, 1)
        across, up = np.floor((points.T + 1) * _PIXELS).astype(np.intp)
        pixel = across * (2 * _PIXELS + 1) + up
        count = np.bincount(pixel)
        used = np.flatnonzero(count)
        self._points = np.array([np.bincount(pixel, c)[used] / count[used] for c in points.T])
        self._tallies = np.array([np.bincount(pixel, part)[used] for part in tallies])

    def best_band(self) -> Band:
        directions = [_rotation(angle)[0] for angle in range(_ANGLES) if angle % (_ANGLES // 2)]
        fits = [self._best_range(_OFFSETS, direction @ self._points) for direction in directions]
        (_, low, high, cost), direction = max(
            zip(fits, directions, strict=True), key=lambda f: f[0]
        )
        weights = direction / self._side
        shift = weights @ self._middle
        cost += self._pair_cost + np.log(_ANGLES / BAND_SHARE)
        return Band(self._pair, low + shift, high + shift, tuple(weights), cost=cost)

    def best_oval(self, near: np.ndarray) -> Oval:
        """Climb from the best of a few starts: around the point `near`, and across the square."""

        @cache
        def fit(pose: Pose) -> tuple[float, float, float, float]:
            offset = self._points - _centre(pose)[:, None]
            score, low, high, cost = self._best_range(_RADII, np.hypot(*_stretch(pose) @ offset))
            extra = np.log(2 * (_ANGLES * _ELONGATIONS if pose[3] else 1))
            return score - extra, low, high, cost + extra

        def climb(pose: Pose) -> Pose:
            for step in (4, 2, 1):
                while fit(better := max(_moves(pose, step), key=fit))[0] > fit(pose)[0]:
                    pose = better
            return pose

        excess = np.maximum(self._fault.sign * self._tallies[TOTAL], 1e-12) ** 2
        hints = [(near - self._middle) / self._side, self._points @ excess / excess.sum()]
        centres = [
            np.round((hint + 0.5) * _CENTRES).clip(0, _CENTRES).astype(int) for hint in hints
        ]
        circles = [
            (x, y, 0, 0) for x, y in [*centres, *product(range(0, _CENTRES + 1, 16), repeat=2)]
        ]
        long_ones = [(centres[0][0], centres[0][1], angle, 6) for angle in range(0, _ANGLES, 6)]
        pose = max((climb(max(starts, key=fit)) for starts in (circles, long_ones)), key=fit)
        _, low, high, cost = fit(pose)
        cost += self._pair_cost + np.log((_CENTRES + 1) ** 2 / OVAL_SHARE)
        centre, stretch = self._middle + _centre(pose) * self._side, _stretch(pose) / self._side
        return Oval(self._pair, low, high, tuple(centre), tuple(stretch.ravel()), cost=cost)

    def best_patches(self, start: np.ndarray) -> list[Patch]:
        """One for each grid. `start` is the tally of a first guess at the fault."""
        patches = []
        for n in _GRIDS:
            square = grid_square(self._points, n)
            tallies = np.array([np.bincount(square, part, n * n) for part in self._tallies])
            chosen = fit_patch(self._fault, tallies.reshape(4, n, n), start)
            cost = patch_cost(chosen) + self._pair_cost + np.log(len(_GRIDS) / PATCH_SHARE)
            frame = tuple(self._middle), tuple(self._side), n
            patches.append(Patch(self._pair, *frame, tuple(np.flatnonzero(chosen)), cost=cost))
        return patches

    def _best_range(
        self, cuts: np.ndarray, position: np.ndarray
    ) -> tuple[float, float, float, float]:
        """The score, the two ends and the cost."""
        bins = np.searchsorted(cuts, position)
        score, start, stop = self._fault.best_range(bins, self._tallies, _BINS)
        edges = [-np.inf, *cuts.tolist(), np.inf]
        return score, edges[start], edges[stop], float(range_cost(start, stop, _BINS))


def _moves(pose: Pose, step: int) -> list[Pose]:
    moves = []
    for change in np.vstack([np.eye(4, dtype=int), -np.eye(4, dtype=int)]) * step:
        x, y, angle, elongation = (pose + change).tolist()
        if 0 <= min(x, y) <= max(x, y) <= _CENTRES and elongation <= _ELONGATIONS:
            moves.append((x, y, angle % _ANGLES, elongation) if elongation > 0 else (x, y, 0, 0))
    if not pose[3]:  # a circle may stretch in any direction
        moves += [(pose[0], pose[1], angle, step) for angle in range(0, _ANGLES, _ANGLES // 4)]
    return moves


def _centre(pose: Pose) -> np.ndarray:
    return np.array(pose[:2]) / _CENTRES - 0.5


def _rotation(angle: int) -> np.ndarray:
    cos, sin = np.cos(np.pi * angle / _ANGLES), np.sin(np.pi * angle / _ANGLES)
    return np.array([[cos, sin], [-sin, cos]])


def _stretch(pose: Pose) -> np.ndarray:
    factor = 2 ** (pose[3] / 8)  # the axes' ratio is its square, up to 16
    return np.array([[1 / factor], [factor]]) * _rotation(pose[2])
