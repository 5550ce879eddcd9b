"""Ovals and bands in the plane of two columns, fitted to the largest log likelihood ratio.

A shape is a range of some *position* of the rows: the distance from a centre, or the height above
a curve. So an oval's family also holds rings and arcs. A family's parameters set that position.
Each has a scale of about 1, and zeros give a first guess, which comes from the estimated errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from trustkit.auditing.likelihood_ratios import SufficientStatistics, Sums, log_likelihood_ratio
from trustkit.auditing.multiplicity import MIN_ROWS, PENALTY_PER_PARAMETER
from trustkit.regions.rules import BentOval, Range, Ribbon, Rule
from trustkit.rows.coding import column_scales
from trustkit.rows.features import Features
from trustkit.support.computing import spread_rows

_FITTED_ROWS = 10_000  # enough to place an edge; all rows then test it
_BAND_DEGREES = (1, 5)  # of a band's curve: straight, or winding
_BLURS = (0.25, 0.1, 0.04)  # of a range's width: the first finds the shape, and the last its edge
_OPTIMISER = {"maxiter": 15, "ftol": 1e-3}  # rough, since the next blur moves the optimum anyway
_LONGEST_STEP = 3  # in each parameter, or the first step may leave the data
_THINNEST = 1e-3  # an oval's width over its length, should its rows lie on a line
_WORTH_FITTING = 0.5  # the share of the learned error's log ratio that a first guess must reach


class Shape(NamedTuple):
    rule: Rule
    penalty: float  # for multiple testing


class BestRange(NamedTuple):
    """The rows with low < position <= high, and their log likelihood ratio."""

    low: float
    high: float
    log_ratio: float


def complete_numbers(features: Features) -> list[int]:
    """The columns in which a shape can be drawn: plain numbers, of which none is missing."""
    is_number = np.isin(features.columns.kinds, ["number"]) & ~features.columns.is_embedded
    return np.flatnonzero(is_number & ~np.isnan(features.values).any(axis=0)).tolist()


def curved_shapes(
    values: np.ndarray,
    plane: list[int],
    statistics: SufficientStatistics,
    errors: np.ndarray,
    learned_ratios: np.ndarray,
) -> Iterator[Shape]:
    """The fitted shape of each family whose first guess is promising.

    `values` is the table of x, and `plane` names two of its columns. Rows of zero weight in
    `statistics` are left out. `errors`, (row,), places the first guesses, and `learned_ratios`,
    (row,), holds the log ratios that a shape has to compete with.
    """
    rows = spread_rows(len(values), _FITTED_ROWS)
    table = np.asfortranarray(values[rows])
    statistics = statistics.at(rows)
    is_free = statistics.by_row.weight > 0
    # The fourth power leaves little weight to the rows that the learner blurs the fault into.
    weights = (errors[rows] - np.median(errors)) ** 4 * is_free + 1e-300
    offsets = (table[:, plane] - table[weights.argmax(), plane]) / column_scales(table[:, plane])
    is_near_peak = is_free & (np.linalg.norm(offsets, axis=1) < 1)

    def guess_log_ratio(family: _Family) -> float:
        position = _position(family, np.zeros(family.n_parameters), table)
        return best_range(position, statistics).log_ratio

    # Each family comes with the rows that it is meant to explain. One oval starts around the
    # largest error alone, in case there are several faults.
    families: list[tuple[_Family, np.ndarray]] = [
        (_Ovals(table, plane, weights * is_near_peak + 1e-300, can_bend=False), is_near_peak),
        (_Ovals(table, plane, weights, can_bend=False), is_free),
        (_Ovals(table, plane, weights, can_bend=True), is_free),
    ]
    for degree in _BAND_DEGREES:
        both_ways = [_Bands(table, pair, weights, degree) for pair in (plane, plane[::-1])]
        families.append((max(both_ways, key=guess_log_ratio), is_free))

    choice_penalty = np.log(values.shape[1] ** 2 * len(families))  # two columns and a family
    for family, is_explained in families:
        if guess_log_ratio(family) >= _WORTH_FITTING * learned_ratios[rows][is_explained].sum():
            parameters = _fitted_parameters(family, table, statistics)
            ends = best_range(_position(family, parameters, table), statistics)
            n_fitted = family.n_parameters + 2  # with the two ends
            rule = (family.shape(parameters, ends.low, ends.high),)
            yield Shape(rule, n_fitted * PENALTY_PER_PARAMETER + choice_penalty)


def best_range(position: np.ndarray, statistics: SufficientStatistics) -> BestRange:
    """A range of `position`, (row,), with a large log likelihood ratio, by coordinate ascent.

    One end starts at the best split into two sides. Each end in turn is then set to its best place.
    """
    order = np.argsort(position)
    ordered = np.r_[-np.inf, position[order], np.inf]
    # Cut k has `cuts[k]` rows below it. There is none between equal positions.
    cuts = np.flatnonzero(ordered[:-1] < ordered[1:])
    running = np.pad(statistics.table[order].cumsum(axis=0), [(1, 0), (0, 0)])[cuts].T

    def log_ratios_from(end: int) -> np.ndarray:
        """Of the rows between cut `end` and each other cut."""
        sums = Sums(*(running - running[:, [end]]) * np.sign(cuts - cuts[end]))
        return np.where(sums.weight >= MIN_ROWS, log_likelihood_ratio(statistics.family, sums), 0)

    def position_of(end: int) -> float:
        below = cuts[end]
        return ordered[below : below + 2].mean()

    split = int((log_ratios_from(0) + log_ratios_from(-1)).argmax())
    one_end = int(log_ratios_from(split).argmax())
    log_ratios = log_ratios_from(one_end)
    other_end = int(log_ratios.argmax())
    low, high = sorted([position_of(one_end), position_of(other_end)])
    return BestRange(low, high, log_ratios.max())


class _Ovals:
    """Ovals near the one that has the weighted rows' mean and covariance.

    The parameters move it along and across its long axis, turn it, and change the logarithm of its
    slimness. If it `can_bend`, a fifth changes the curvature of the long axis.
    """

    def __init__(
        self, table: np.ndarray, plane: list[int], weights: np.ndarray, *, can_bend: bool
    ) -> None:
        self.n_parameters = 5 if can_bend else 4
        self._can_bend = can_bend
        self._plane = tuple(plane)
        points = table[:, plane]
        scale = column_scales(points)
        self._centre = np.average(points, axis=0, weights=weights)
        covariance = np.cov((points / scale).T, aweights=weights, ddof=0)
        variances, axes = np.linalg.eigh(covariance + 1e-6 * np.eye(2))
        # The frame gives the distances along and across the long axis, in units of its length.
        self._frame = axes.T[::-1] / np.sqrt(variances.max()) / scale
        along, across = self._frame @ (points - self._centre).T

        # A bent axis starts as the parabola across = offset + curvature × along² / 2.
        basis = np.column_stack([np.ones(len(along)), along**2 / 2])
        parabola = _least_squares(basis, across, weights) if can_bend else np.zeros(2)
        self._offset = float(parabola[0])
        self._curvature = float(parabola[1])
        mean_square = np.average((across - basis @ parabola) ** 2, weights=weights)
        self._width = np.sqrt(mean_square) + _THINNEST

    def shape(self, parameters: np.ndarray, low: float, high: float) -> Range:
        along, across, angle, log_slimness = parameters[:4]
        curvature = self._curvature + parameters[4] if self._can_bend else self._curvature
        move = np.linalg.solve(self._frame, [along, self._offset + self._width * across])
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return BentOval(
            self._plane,
            low,
            high,
            centre=tuple(self._centre + move),
            stretch=tuple((rotation @ self._frame).ravel()),
            slimness=np.exp(log_slimness) / self._width,
            bend=curvature,
        )


class _Bands:
    """Bands about a polynomial that gives the second column of `pair` from the first.

    The guess is the weighted least-squares fit. The parameters change its Legendre coefficients,
    but for the constant, since the range's ends already move the band up and down.
    """

    def __init__(
        self, table: np.ndarray, pair: list[int], weights: np.ndarray, degree: int
    ) -> None:
        self.n_parameters = degree
        self._pair = tuple(pair)
        along, across = table[:, pair].T
        self._span = along.min(), along.max()
        basis = np.polynomial.legendre.legvander(np.interp(along, self._span, (-1, 1)), degree)
        self._guess = _least_squares(basis, across, weights)
        self._half_width = np.average(abs(across - basis @ self._guess), weights=weights) + 1e-300

    def shape(self, parameters: np.ndarray, low: float, high: float) -> Range:
        coefficients = self._guess + np.r_[0, 2 * self._half_width * parameters]
        return Ribbon(self._pair, low, high, self._span, tuple(coefficients))


_Family = _Ovals | _Bands


def _position(family: _Family, parameters: np.ndarray, table: np.ndarray) -> np.ndarray:
    return family.shape(parameters, low=0, high=0).position(table)


def _least_squares(basis: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    root = np.sqrt(weights)
    return np.linalg.lstsq(basis * root[:, None], values * root)[0]


def _fitted_parameters(
    family: _Family, table: np.ndarray, statistics: SufficientStatistics
) -> np.ndarray:
    """Maximise the log ratio with soft edges, which make it smooth, and sharpen them in steps.

    A row then belongs to the shape with a share s between 0 and 1, and counts with the weight s w.
    """
    guess = np.zeros(family.n_parameters)
    position = _position(family, guess, table)
    found = best_range(position, statistics)
    ends = np.clip([found.low, found.high], position.min(), position.max())
    width = np.ptp(ends) + 1e-300  # the unit of the ends and of the blur
    weight, residual, variance, *tie_range = statistics.table.T.copy()

    def negative_log_ratio(unknowns: np.ndarray, blur: float) -> float:
        (low, high), parameters = np.split(unknowns, [2])
        position = _position(family, parameters, table) / width
        share = expit((position - low) / blur) * expit((high - position) / blur)
        tie_sums = [share @ end for end in tie_range]
        sums = Sums(share @ weight, share @ residual, share**2 @ variance, *tie_sums)
        return -float(log_likelihood_ratio(statistics.family, sums))

    unknowns = np.r_[ends / width, guess]
    for blur in _BLURS:
        nearby = Bounds(unknowns - _LONGEST_STEP, unknowns + _LONGEST_STEP)
        unknowns = minimize(
            negative_log_ratio, unknowns, (blur,), "L-BFGS-B", bounds=nearby, options=_OPTIMISER
        ).x
    _, parameters = np.split(unknowns, [2])
    return parameters
