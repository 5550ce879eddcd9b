"""Which kernel terms are worth a close look, and what each must gain to be taken."""

from dataclasses import replace
from math import comb

import numpy as np

from trustkit.kernels.basis import KernelBasis
from trustkit.recalibration.blocks import Blocks
from trustkit.recalibration.screening import Lead
from trustkit.recalibration.terms import Term

MAX_RANK = 256
LADDER = 2.0 ** np.arange(-4, 3)
MIN_GAIN = 2.0
FOCUS_PRICE = 4.0


def price(columns: tuple[int, ...], blocks: Blocks) -> float:
    """The log Bayes factor that a term must beat: the more rivals it had, the more."""
    size = len(columns) if len(columns) <= 4 else 0
    n_rivals = comb(blocks.space.n_columns, size) * blocks.space.link.n_outputs
    return MIN_GAIN + float(np.log(n_rivals)) + 0.5 * size


def kernel_term(
    output: int,
    columns: tuple[int, ...],
    bandwidth: float,
    blocks: Blocks,
    max_rank: int = MAX_RANK,
) -> Term:
    # A wide kernel bends only through its faintest directions, so it needs them all the more.
    tolerance = 3e-3 / np.clip(bandwidth, 1, 4) ** 3
    if not all(map(blocks.space.is_numeric, columns)):
        tolerance = min(tolerance, 1e-4)  # or a rare category would get no landmark
    points = blocks.probe.points(columns)
    basis = KernelBasis.fit(points, float(bandwidth), max_rank=max_rank, tolerance=tolerance)
    return Term(output, columns, basis)


def stationary_terms(leads: list[Lead], blocks: Blocks, bandwidth: float | None) -> list[Term]:
    """Terms over the best column, the two best pairs, those pairs together, and all of x."""
    promising = [lead for lead in leads if lead.evidence > price(lead.columns, blocks) - 4]
    single = [lead for lead in promising if len(lead.columns) == 1][:1]
    pairs = [lead for lead in promising if len(lead.columns) == 2][:2]
    widths: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
    for lead in single + pairs:
        nearest = np.argsort(np.abs(np.log(LADDER * lead.frequencies / 4.5)))
        widths[lead.output, lead.columns] = LADDER[nearest[:3]]
    if len(pairs) == 2:
        together = tuple(sorted({*pairs[0].columns, *pairs[1].columns}))
        widths.setdefault((pairs[0].output, together), LADDER[4:6])
    if leads and blocks.space.n_features > 2:
        everything = tuple(range(blocks.space.n_features))
        widths.setdefault((leads[0].output, everything), np.sqrt([len(everything)]))
    return [
        kernel_term(output, columns, width, blocks, MAX_RANK if promising else MAX_RANK // 2)
        for (output, columns), ladder in widths.items()
        for width in (ladder if bandwidth is None else [bandwidth])
    ]


def focused_terms(
    term: Term, coefficients: np.ndarray, blocks: Blocks, bandwidth: float | None
) -> list[Term]:
    """Versions of `term` with landmarks only where its fit stands out.

    One prior variance for the whole space is too small inside a small faulty patch, and too large
    everywhere else.
    """
    assert term.basis is not None
    points, values = blocks.probe.points(term.columns), term.features(blocks.probe) @ coefficients
    excess = np.abs(values - np.median(values))
    terms = []
    for share in (0.4, 0.7):
        patch = points[excess > share * np.quantile(excess, 0.995)]
        if not 0 < len(patch) < len(points) / 4:
            continue
        for width in [bandwidth] if bandwidth else term.basis.bandwidth * np.array([0.35, 0.7]):
            basis = KernelBasis.fit(patch, float(width), max_rank=MAX_RANK, tolerance=0.05)
            error = 1 - (basis.features(points) ** 2).sum(axis=1).mean()
            terms.append(replace(term, basis=replace(basis, error=float(error))))
    return terms
