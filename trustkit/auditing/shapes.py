"""Ovals, rings and bands in two columns. Each is the best range of a position with a few numbers.

A shape starts from the rows with the largest learned error, and is then fitted to the outcomes.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from trustkit.auditing.boxes import MIN_ROWS
from trustkit.auditing.residuals import log_likelihood_ratio, summands
from trustkit.measures.evidence import Evidence
from trustkit.regions.rules import BentOval, Range, Ribbon, Rule
from trustkit.rows.coding import column_scales
from trustkit.support.computing import spread_rows

COST_PER_NUMBER = np.log(100)  # as for a range's end, which is one of 100 percentiles
_FITTED_ROWS = 10_000
_DEGREES = (1, 3, 5)  # of a band's curve: straight, bent or winding
_BLURS = (0.25, 0.1, 0.04)  # of a range's width
_WORTH_REFINING = 0.5  # of the learner's log likelihood ratio, for a shape's first guess


class Target:
    """One aspect's evidence among the rows that are still free."""

    def __init__(self, stated: Evidence, j: int, free: np.ndarray) -> None:
        self._family, self.summands = stated.checks[j].family, summands(stated, j) * free[:, None]
        self.free = free

    def log_ratio(self, inside: np.ndarray) -> float:
        return float(log_likelihood_ratio(self._family, *inside @ self.summands))

    def soft_log_ratio(self, share: np.ndarray, summands: np.ndarray) -> float:
        """For a set that holds only a `share` of each row, with `summands` (summand, row)."""
        weight, total, variance = summands
        sums = share @ weight, share @ total, share**2 @ variance
        return float(log_likelihood_ratio(self._family, *sums))

    def best_range(self, position: np.ndarray, rows: np.ndarray) -> tuple[float, float, float]:
        """The greatest log likelihood ratio of a range of `position`, and the range's ends."""
        order = np.argsort(position)
        ordered = np.r_[-np.inf, position[order], np.inf]
        cuts = np.flatnonzero(ordered[:-1] < ordered[1:])  # so that ties stay together
        running = np.vstack([np.zeros(3), self.summands[rows[order]].cumsum(axis=0)])[cuts].T

        def ratios_from(end: int) -> np.ndarray:
            sums = (running - running[:, [end]]) * np.sign(cuts - cuts[end])
            return np.where(sums[0] >= MIN_ROWS, log_likelihood_ratio(self._family, *sums), 0)

        ends = [int((ratios_from(0) + ratios_from(-1)).argmax())]
        for _ in range(2):  # move each end in turn
            ratios = ratios_from(ends[-1])
            ends.append(int(ratios.argmax()))
        low, high = sorted(ordered[cuts[end] : cuts[end] + 2].mean() for end in ends[-2:])
        return ratios.max(), low, high


class _Family(NamedTuple):
    """Shapes by a pose of `n_numbers`, each on a scale of about 1; zeros give the first guess."""

    shape: Callable[[np.ndarray, float, float], Range]
    n_numbers: int

    @property
    def cost(self) -> float:
        return (self.n_numbers + 2) * COST_PER_NUMBER


def curved_shapes(
    values: np.ndarray,
    plane: list[int],
    target: Target,
    error: np.ndarray,
    learned_ratios: np.ndarray,
) -> Iterator[tuple[Rule, float]]:
    """The best of each family with its cost, if it comes near the learner's log ratios.

    One oval starts around the largest error alone, in case there are several faults.
    """
    rows = spread_rows(len(values), _FITTED_ROWS)
    table, free = np.asfortranarray(values[rows]), target.free[rows]
    excess = (error[rows] - np.median(error)) ** 4 * free + 1e-300
    offsets = (table[:, plane] - table[excess.argmax(), plane]) / column_scales(table[:, plane])
    focus = free & (np.linalg.norm(offsets, axis=1) < 1)

    def fit(family: _Family, pose: np.ndarray | None = None) -> tuple[float, float, float]:
        pose = np.zeros(family.n_numbers) if pose is None else pose
        return target.best_range(family.shape(pose, 0, 0).position(table), rows)

    families = [_ovals(table, plane, excess * focus + 1e-300, can_bend=False)]
    families += [_ovals(table, plane, excess, can_bend) for can_bend in (False, True)]
    for degree in _DEGREES:
        bands = (_bands(table, pair, excess, degree) for pair in (plane, plane[::-1]))
        families.append(max(bands, key=lambda family: fit(family)[0]))
    for k, family in enumerate(families):
        if fit(family)[0] >= _WORTH_REFINING * learned_ratios[rows][free if k else focus].sum():
            pose = _fitted_pose(family, table, rows, target)
            rule = (family.shape(pose, *fit(family, pose)[1:]),)
            yield rule, family.cost + np.log(values.shape[1] ** 2 * len(families))


def _ovals(table: np.ndarray, plane: list[int], excess: np.ndarray, can_bend: bool) -> _Family:
    points, scale = table[:, plane], column_scales(table[:, plane])
    centre = np.average(points, axis=0, weights=excess)
    scatter = np.cov((points / scale).T, aweights=excess, ddof=0)
    variances, axes = np.linalg.eigh(scatter + 1e-6 * np.eye(2))
    frame = axes.T[::-1] / np.sqrt(variances[1]) / scale  # along the long axis, and across
    along, across = frame @ (points - centre).T
    basis, root = np.column_stack([np.ones(len(along)), along**2 / 2]), np.sqrt(excess)
    sag, bend = np.linalg.lstsq(basis * root[:, None], across * root)[0] * can_bend
    width = np.sqrt(np.average((across - basis @ (sag, bend)) ** 2, weights=excess)) + 1e-3

    def oval(pose: np.ndarray, low: float, high: float) -> Range:
        middle = centre + np.linalg.solve(frame, [pose[0], sag + width * pose[1]])
        cos, sin = np.cos(pose[2]), np.sin(pose[2])
        stretch = tuple((np.array([[cos, sin], [-sin, cos]]) @ frame).ravel())
        slimness, curvature = np.exp(pose[3]) / width, bend + pose[4:].sum()
        return BentOval(tuple(plane), low, high, tuple(middle), stretch, slimness, curvature)

    return _Family(oval, 4 + can_bend)


def _bands(table: np.ndarray, pair: list[int], excess: np.ndarray, degree: int) -> _Family:
    along, across = table[:, pair].T
    span = along.min(), along.max()
    basis = np.polynomial.legendre.legvander(np.interp(along, span, (-1, 1)), degree)
    weights = excess
    for _ in range(5):  # least absolute deviations, so that stray rows do not bend the curve
        root = np.sqrt(weights)
        guess = np.linalg.lstsq(basis * root[:, None], across * root)[0]
        distance = abs(across - basis @ guess)
        width = np.average(distance, weights=excess) + 1e-300
        weights = excess / np.maximum(distance, width / 2)

    def band(pose: np.ndarray, low: float, high: float) -> Range:
        return Ribbon(tuple(pair), low, high, span, tuple(guess + np.r_[0, 2 * width * pose]))

    return _Family(band, degree)


def _fitted_pose(
    family: _Family, table: np.ndarray, rows: np.ndarray, target: Target
) -> np.ndarray:
    """Climb with blurred edges, which leave no bumps to stick on, and sharpen them in steps."""
    pose = np.zeros(family.n_numbers)
    position = family.shape(pose, 0, 0).position(table)
    ends = np.clip(target.best_range(position, rows)[1:], position.min(), position.max())
    width, sums = np.ptp(ends) + 1e-300, target.summands[rows].T.copy()

    def depth(numbers: np.ndarray, blur: float) -> float:
        position = family.shape(numbers[2:], 0, 0).position(table) / width
        share = expit((position - numbers[0]) / blur) * expit((numbers[1] - position) / blur)
        return -target.soft_log_ratio(share, sums)

    numbers, options = np.r_[ends / width, pose], {"maxiter": 15, "ftol": 1e-3}
    for blur in _BLURS:
        nearby = Bounds(numbers - 3, numbers + 3)  # or the first step may leap off the data
        numbers = minimize(depth, numbers, (blur,), "L-BFGS-B", bounds=nearby, options=options).x
    return numbers[2:]
