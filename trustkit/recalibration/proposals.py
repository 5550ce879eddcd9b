"""Which kernel terms are worth a close look, and what each must gain to be taken."""

from dataclasses import replace
from itertools import combinations, product
from math import comb

import numpy as np

from trustkit.recalibration.blocks import Blocks
from trustkit.recalibration.screening import Lead
from trustkit.recalibration.terms import Term
from trustkit.rows.basis import KernelBasis, gaussian_kernel

MAX_RANK = 256
BANDWIDTHS = 2.0 ** np.arange(-4, 3)
MIN_GAIN = 2.0
FOCUS_PRICE = 4.0


def price(columns: tuple[int, ...], blocks: Blocks) -> float:
    """The log Bayes factor that a term must beat: the more rivals it had, the more."""
    size = len(columns) if len(columns) <= 4 else 0
    n_rivals = comb(blocks.space.n_columns, size) * blocks.space.link.n_outputs
    # Of two equal stories, take that with fewer columns, and that told in the user's own.
    n_scores = sum(column >= blocks.space.n_features for column in columns)
    return MIN_GAIN + float(np.log(n_rivals)) + 0.5 * (size + n_scores)


def kernel_term(
    output: int,
    columns: tuple[int, ...],
    bandwidth: float,
    blocks: Blocks,
    max_rank: int = MAX_RANK,
) -> Term:
    # A wide kernel bends only through its faintest directions, so it needs them all the more.
    tolerance = 3e-3 / np.clip(bandwidth, 1, 4) ** 3
    if n_coded := blocks.space.n_coded(columns):
        tolerance /= 30  # or a rare category would get no landmark
    points = blocks.probe.points(columns)
    basis = KernelBasis.fit(
        points, float(bandwidth), max_rank=max_rank, tolerance=tolerance, n_coded=n_coded
    )
    return Term(output, columns, basis)


def stationary_terms(leads: list[Lead], blocks: Blocks, bandwidth: float | None) -> list[Term]:
    """Terms over the best column, the two best pairs, those pairs together, and all of x."""
    promising = [lead for lead in leads if lead.gain > price(lead.columns, blocks) - 5]
    single = [lead for lead in promising if len(lead.columns) == 1][:1]
    pairs = [lead for lead in promising if len(lead.columns) == 2][:2]
    widths: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
    for lead in single + pairs:
        nearest = np.argsort(np.abs(np.log(BANDWIDTHS * lead.frequencies / 4.5)))
        widths[lead.output, lead.columns] = BANDWIDTHS[nearest[:2]]
    if len(pairs) == 2:
        together = tuple(sorted({*pairs[0].columns, *pairs[1].columns}))
        widths.setdefault((pairs[0].output, together), BANDWIDTHS[4:6])
    if leads and blocks.space.n_features > 2:
        everything = tuple(range(blocks.space.n_features))
        widths.setdefault((leads[0].output, everything), np.sqrt([len(everything)]))
    return [
        kernel_term(output, columns, width, blocks, MAX_RANK if promising else MAX_RANK // 2)
        for (output, columns), choices in widths.items()
        for width in (choices if bandwidth is None else [bandwidth])
    ]


def variants(term: Term, blocks: Blocks, bandwidth: float | None) -> list[Term]:
    """`term` a little narrower and wider, and with one column fewer."""
    assert term.basis is not None
    own = term.basis.bandwidth
    choices = [] if bandwidth else [(term.columns, own * factor) for factor in (0.7, 1.4, 2.8)]
    if 1 < len(term.columns) <= 4:
        widths = [bandwidth] if bandwidth else [own, 2 * own]
        choices += product(combinations(term.columns, len(term.columns) - 1), widths)
    return [kernel_term(term.output, columns, width, blocks) for columns, width in choices]


def focused_terms(
    term: Term, coefficients: np.ndarray, blocks: Blocks, bandwidth: float | None
) -> list[Term]:
    """Versions of `term` with landmarks only where its fit stands out.

    One prior variance for the whole space is too small inside a small faulty patch, and too large
    everywhere else.
    """
    assert term.basis is not None
    if bandwidth is not None or len(term.columns) > 4:
        return []
    points, values = blocks.probe.points(term.columns), term.features(blocks.probe) @ coefficients
    excess = np.abs(values - np.median(values))
    excess /= max(np.quantile(excess, 0.995), 1e-12)
    bases = _hills(points, (excess - 0.5).clip(0), term.basis)
    for patch in (points[excess > share] for share in (0.4, 0.7)):
        if 0 < len(patch) < len(points) / 4:
            bases += [
                KernelBasis.fit(patch, width, tolerance=0.05, n_coded=term.basis.n_coded)
                for width in term.basis.bandwidth * np.array([0.35, 0.7])
            ]
    errors = [1 - (basis.features(points) ** 2).sum(axis=1).mean() for basis in bases]
    return [
        replace(term, basis=replace(basis, error=error), is_focused=True)
        for basis, error in zip(bases, errors, strict=True)
    ]


def _hills(points: np.ndarray, weights: np.ndarray, like: KernelBasis) -> list[KernelBasis]:
    """Bases of one landmark, at the top of the highest hill of `weights`."""
    if not weights.any():
        return []
    top = points[[weights.argmax()]]
    n_numeric = points.shape[1] - like.n_coded
    for _ in range(3):
        nearness = gaussian_kernel(points, top, like.bandwidth, n_coded=like.n_coded)[:, 0]
        top[0, :n_numeric] = np.average(points[:, :n_numeric], axis=0, weights=weights * nearness)
    widths = like.bandwidth * np.array([0.35, 0.5, 0.7, 1.0, 1.4])
    return [KernelBasis(top, np.ones((1, 1)), width, n_coded=like.n_coded) for width in widths]
