"""Sharp edges, which a learner blurs: a box, an oval, a band, or where a reference disagrees.

An outline becomes a region only if one fault inside it explains the outcomes better than the
learned error does, even after paying for the search. Real models seldom have one.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import LUCK, MIN_ROWS, Box, after_search, best_boxes
from trustkit.auditing.residuals import (
    Summands,
    learned_log_ratios,
    log_likelihood_ratio,
    pvalue_against_rest,
    recentred,
    shared_log_ratio,
    without_rows,
)
from trustkit.measures.inference import GUARD_LEVEL
from trustkit.measures.verdicts import group_verdicts
from trustkit.predictions.aspects import Family
from trustkit.predictions.distances import distance
from trustkit.regions.rules import BentOval, Near, Range, Ribbon, Rule, columns_of, follows
from trustkit.rows.checked import Rows
from trustkit.rows.coding import column_scales
from trustkit.rows.features import Features
from trustkit.support.checks import warn
from trustkit.support.computing import spread_rows

COST_PER_NUMBER = np.log(100)  # as for a range's end, which is one of 100 percentiles
_MOST_OUTLINES = 5  # each costs a search
_BLUR_SIZE = 0.5  # of the error inside; a larger one outside is another fault, not its blur
_PLANAR = 0.8  # of the importance; curves are tried only if two columns hold that much
_FITTED_ROWS = 10_000  # enough to place an edge; all rows then test it
_DEGREES = (1, 5)  # of a band's curve: straight, or winding
_BLURS = (0.25, 0.1, 0.04)  # of a range's width: the first finds the shape, and the last its edge
_CLIMB = {"maxiter": 15, "ftol": 1e-3}  # rough, since the next blur moves the summit anyway
_LONGEST_LEAP = 3  # in a pose's units, or the first step may leave the data
_THINNEST = 1e-3  # an oval's width over its length, should its rows lie on a line
_WORTH_REFINING = 0.5  # of the learner's log likelihood ratio, for a shape's first guess

# Where most of the error lies: inside the outlines, in all rows alike, or here and there.
Extent = Literal["outlined", "global", "diffuse"]


class Outline(NamedTuple):
    rule: Rule
    inside: np.ndarray
    aspect: int
    cost: float
    is_cut: bool = False  # whether an earlier outline took some of the rule's rows
    is_sound_only: bool = False  # whether it takes only the rule's rows of little estimated error


def sharp_outlines(audited: AuditedRows) -> list[Outline]:
    """The clearest first. Each is sought among the rows that the earlier ones left free."""
    ratios = learned_log_ratios(audited.original, audited.errors)
    distances = _reference_distances(audited.rows)
    outlines: list[Outline] = []
    free = ~audited.is_outlier
    for j in np.argsort(-ratios.sum(axis=0)).tolist():
        while len(outlines) < _MOST_OUTLINES:
            rivals = _rivals(audited, j, free, ratios[:, j], distances)
            best = next((each for each in rivals if _stands(each, audited, ratios, free)), None)
            if best is None:
                break
            outlines.append(best)
            free = free & ~best.inside
    return outlines


def extent_of(audited: AuditedRows, outlines: list[Outline]) -> Extent:
    """A global repair can mimic a sharp fault, so its gain counts only if some is left outside."""
    if outlines:
        inside = np.any([outline.inside for outline in outlines], axis=0)
        verdicts = group_verdicts(audited.evidence, inside.astype(int), 2, audited.settings)
        learned_outside = learned_log_ratios(audited.original, audited.errors)[~inside].sum()
        if learned_outside <= 0 and verdicts.reason[0] != "outside tolerance":
            return "outlined"
    return "global" if audited.global_share > 0.5 else "diffuse"


def _rivals(
    audited: AuditedRows, j: int, free: np.ndarray, ratios: np.ndarray, distances: np.ndarray | None
) -> list[Outline]:
    """The best shape of each family for aspect `j`, best first."""
    features, stated = audited.rows.x, audited.original
    summands = Summands.of(stated, j)
    summands.table[~free] = 0
    taken = ~(free | audited.is_outlier)
    if not taken.any():
        boxes = [box for aspect, box in audited.boxes if aspect == j]
    else:
        left = without_rows(stated, ~free)
        boxes = best_boxes(audited.search, stated, left, j, audited.settings.tolerance)
    shapes = [(box.rule, box.cost) for box in boxes]
    if plane := _plane(complete_numbers(features), audited.learned.importance, boxes):
        shapes += curved_shapes(features.values, plane, summands, audited.errors[:, j], ratios)
    if distances is not None:
        shapes.append(_where_reference_differs(features, distances, summands))
    reaches = (follows(rule, features.values) for rule, _ in shapes)
    rivals = [
        Outline(rule, reach & free, j, cost, bool((reach & taken).any()))
        for (rule, cost), reach in zip(shapes, reaches, strict=True)
    ]
    return sorted(rivals, key=lambda rival: LUCK * rival.cost - summands.log_ratio(rival.inside))


def _stands(outline: Outline, audited: AuditedRows, ratios: np.ndarray, free: np.ndarray) -> bool:
    """Whether it beats the learner, and its rows differ from the others.

    All aspects count together, or opposite biases would pass for one wide spread.
    """
    stated, inside, j = audited.original, outline.inside, outline.aspect
    sharp = shared_log_ratio(stated, inside) - LUCK * outline.cost
    if sharp <= 0:
        return False
    size = abs(audited.errors[:, j] - (stated.checks[j].family is Family.SPREAD))
    blur = free & ~inside & (size < _BLUR_SIZE * np.median(size[inside]))
    if sharp <= ratios[inside].sum() + min(ratios[blur].sum(), 0):
        return False
    pvalue = pvalue_against_rest(recentred(stated, free), inside, j)
    return after_search(pvalue, outline.cost) <= GUARD_LEVEL


def complete_numbers(features: Features) -> list[int]:
    """The columns in which a shape can be drawn."""
    is_number = np.isin(features.columns.kinds, ["number"]) & ~features.columns.is_embedded
    return np.flatnonzero(is_number & ~np.isnan(features.values).any(axis=0)).tolist()


def _plane(numbers: list[int], importance: np.ndarray, boxes: list[Box]) -> list[int]:
    """The two numeric columns in which to try curves, or none.

    The learner may have used the prediction in place of one, which the boxes then name.
    """
    boxed = [j for box in boxes for j in columns_of(box.rule)]
    used = [j for j in numbers if importance[j] or j in boxed]
    plane = sorted(sorted(used, key=lambda j: (-importance[j], -boxed.count(j)))[:2])
    return plane if boxes and len(plane) == 2 and importance[plane].sum() > _PLANAR else []


def _reference_distances(rows: Rows) -> np.ndarray | None:
    if rows.reference is None:
        return None
    distances = distance(rows.prediction, rows.reference).values
    if complete_numbers(rows.x):
        return distances
    warn("reference is not used: to place new rows by it, x needs a complete numeric column.")
    return None


def _where_reference_differs(
    features: Features, distances: np.ndarray, summands: Summands
) -> tuple[Rule, float]:
    """The Voronoi cells of the rows in a range of the two models' distance."""
    _, low, high = _best_range(distances, summands)
    chosen, numbers = (
        np.flatnonzero((low < distances) & (distances <= high)),
        complete_numbers(features),
    )
    scale = column_scales(features.values[:, numbers])
    return (Near(tuple(numbers), (), tuple(chosen.tolist()), tuple(scale)),), 2 * COST_PER_NUMBER


def _best_range(position: np.ndarray, summands: Summands) -> tuple[float, float, float]:
    """The greatest log likelihood ratio of a range of `position`, and the range's ends."""
    order = np.argsort(position)
    ordered = np.r_[-np.inf, position[order], np.inf]
    cuts = np.flatnonzero(ordered[:-1] < ordered[1:])  # so that ties stay together
    running = np.pad(summands.table[order].cumsum(axis=0), [(1, 0), (0, 0)])[cuts].T

    def ratios_from(end: int) -> np.ndarray:
        sums = (running - running[:, [end]]) * np.sign(cuts - cuts[end])
        return np.where(sums[0] >= MIN_ROWS, log_likelihood_ratio(summands.family, *sums), 0)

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
    summands: Summands,
    error: np.ndarray,
    learned_ratios: np.ndarray,
) -> Iterator[tuple[Rule, float]]:
    """The best of each family with its cost, if it comes near the learner's log ratios.

    One oval starts around the largest error alone, in case there are several faults.
    """
    rows = spread_rows(len(values), _FITTED_ROWS)
    table, free = np.asfortranarray(values[rows]), summands.table[rows, 0] > 0
    summands = summands._replace(table=summands.table[rows])
    excess = (error[rows] - np.median(error)) ** 4 * free + 1e-300
    offsets = (table[:, plane] - table[excess.argmax(), plane]) / column_scales(table[:, plane])
    focus = free & (np.linalg.norm(offsets, axis=1) < 1)

    def fit(family: _Family, pose: np.ndarray | None = None) -> tuple[float, float, float]:
        pose = np.zeros(family.n_numbers) if pose is None else pose
        return _best_range(family.shape(pose, 0, 0).position(table), summands)

    families = [_ovals(table, plane, excess * focus + 1e-300, can_bend=False)]
    families += [_ovals(table, plane, excess, can_bend) for can_bend in (False, True)]
    for degree in _DEGREES:
        bands = (_bands(table, pair, excess, degree) for pair in (plane, plane[::-1]))
        families.append(max(bands, key=lambda family: fit(family)[0]))
    for k, family in enumerate(families):
        if fit(family)[0] >= _WORTH_REFINING * learned_ratios[rows][free if k else focus].sum():
            pose = _fitted_pose(family, table, summands)
            rule = (family.shape(pose, *fit(family, pose)[1:]),)
            yield rule, family.cost + np.log(values.shape[1] ** 2 * len(families))


def _ovals(table: np.ndarray, plane: list[int], excess: np.ndarray, can_bend: bool) -> _Family:
    points, scale = table[:, plane], column_scales(table[:, plane])
    centre = np.average(points, axis=0, weights=excess)
    scatter = np.cov((points / scale).T, aweights=excess, ddof=0)
    variances, axes = np.linalg.eigh(scatter + 1e-6 * np.eye(2))
    frame = axes.T[::-1] / np.sqrt(variances[1]) / scale  # along the long axis, and across
    along, across = frame @ (points - centre).T
    basis = np.column_stack([np.ones(len(along)), along**2 / 2])
    sag, bend = _weighted_fit(basis, across, excess) * can_bend
    width = np.sqrt(np.average((across - basis @ (sag, bend)) ** 2, weights=excess)) + _THINNEST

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
    guess = _weighted_fit(basis, across, excess)
    width = np.average(abs(across - basis @ guess), weights=excess) + 1e-300

    def band(pose: np.ndarray, low: float, high: float) -> Range:
        return Ribbon(tuple(pair), low, high, span, tuple(guess + np.r_[0, 2 * width * pose]))

    return _Family(band, degree)


def _weighted_fit(basis: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    root = np.sqrt(weights)
    return np.linalg.lstsq(basis * root[:, None], values * root)[0]


def _fitted_pose(family: _Family, table: np.ndarray, summands: Summands) -> np.ndarray:
    """Climb with blurred edges, which leave no bumps to stick on, and sharpen them in steps."""
    pose = np.zeros(family.n_numbers)
    position = family.shape(pose, 0, 0).position(table)
    ends = np.clip(_best_range(position, summands)[1:], position.min(), position.max())
    width = np.ptp(ends) + 1e-300
    weight, total, variance, *tie_range = summands.table.T.copy()

    def depth(numbers: np.ndarray, blur: float) -> float:
        position = family.shape(numbers[2:], 0, 0).position(table) / width
        share = expit((position - numbers[0]) / blur) * expit((numbers[1] - position) / blur)
        sums = share @ weight, share @ total, share**2 @ variance, *(share @ t for t in tie_range)
        return -float(log_likelihood_ratio(summands.family, *sums))

    numbers = np.r_[ends / width, pose]
    for blur in _BLURS:
        nearby = Bounds(numbers - _LONGEST_LEAP, numbers + _LONGEST_LEAP)
        numbers = minimize(depth, numbers, (blur,), "L-BFGS-B", bounds=nearby, options=_CLIMB).x
    return numbers[2:]
