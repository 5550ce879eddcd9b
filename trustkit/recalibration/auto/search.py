"""Build a correction one term at a time, for as long as the marginal likelihood clearly grows."""

from dataclasses import replace
from functools import partial
from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np

from trustkit.recalibration.auto.newton import (
    Posterior,
    bayes_factor,
    fit_coefficients,
    information_between,
    information_within,
)
from trustkit.recalibration.auto.screening import Lead, screen
from trustkit.recalibration.auto.terms import MAX_RANK, Blocks, Correction, Term, kernel_term
from trustkit.recalibration.blocks import ObservedBlock, TermSpace
from trustkit.rows.basis import KernelBasis, gaussian_kernel
from trustkit.rows.chunked import ChunkedRows
from trustkit.support.checks import warn
from trustkit.support.computing import Sums, progress

SAMPLE_ROWS = 20_000  # the search begins on so few, where steps are cheap
SEARCH_ROWS = 200_000  # more rows support larger terms, so the search would outgrow linear time
MAX_KERNEL_TERMS = 12  # each makes all later trials slower
BANDWIDTHS = 2.0 ** np.arange(-4, 3)  # standard deviations: from a ripple to nearly a line
MIN_GAIN = 2.0  # the log Bayes factor that a term without rivals must beat
FOCUS_PRICE = 4.0  # on top of that, for putting landmarks where the data showed a fault


class Trial(NamedTuple):
    """A term at its best prior variance, its gain less its price, and a first guess at its fit."""

    term: Term
    margin: float
    coefficients: np.ndarray


def fit_terms(
    space: TermSpace, data: ChunkedRows, bandwidth: float | None = None
) -> tuple[Correction, Blocks]:
    """Search a small sample, then a large one. All rows fit the end, and come back as blocks."""
    sample = data.sample(SAMPLE_ROWS)
    blocks = Blocks(space, sample)
    posterior = search(Correction(space.link.n_outputs), blocks, bandwidth)
    if data.n_rows > len(sample):
        blocks = Blocks(space, sample, data.thinned(SEARCH_ROWS))
        posterior = search(posterior.correction, blocks, bandwidth)
    if data.n_rows > SEARCH_ROWS:
        blocks = Blocks(space, sample, data)
        posterior = fit_coefficients(posterior.correction, blocks)
    return posterior.correction, blocks


def simple_space(data: ChunkedRows) -> TermSpace:
    sample = data.sample(SAMPLE_ROWS)
    return TermSpace.of(sample, sample.prediction.simple_link(sample.y))


def search(correction: Correction, blocks: Blocks, bandwidth: float | None = None) -> Posterior:
    """Extend `correction`: first by the global map, then by one kernel term at a time."""
    posterior = _add_global_map(fit_coefficients(correction, blocks), blocks)
    for _ in progress(range(correction.n_kernels, MAX_KERNEL_TERMS), "Searching"):
        best = _best(_first_trials(posterior, blocks, bandwidth))
        if best is None or best.margin <= 0:
            break
        extended = posterior.correction.adding(best.term, np.zeros_like(best.coefficients))
        posterior = _prune(_refine(fit_coefficients(extended, blocks), blocks, bandwidth), blocks)
    return posterior


def warn_if_full(correction: Correction) -> None:
    if correction.n_kernels >= MAX_KERNEL_TERMS:
        warn(
            f'method="auto" stopped at its limit of {MAX_KERNEL_TERMS} terms.',
            "Faults may remain. The default method has no such limit.",
        )


def _first_trials(posterior: Posterior, blocks: Blocks, bandwidth: float | None) -> list[Trial]:
    terms = stationary_terms(screen(posterior, blocks), blocks, bandwidth)
    trials = _try(terms, posterior, blocks)
    # A small patch can be too faint for a term that spans the plane, and still be plain to see.
    pair = _best([trial for trial in trials if len(trial.term.columns) == 2])
    if pair is not None and abs(pair.margin) < 2 * FOCUS_PRICE:
        terms = focused_terms(pair.term, pair.coefficients, blocks, bandwidth)
        trials += _try(terms, posterior, blocks)
    return trials


def _refine(posterior: Posterior, blocks: Blocks, bandwidth: float | None) -> Posterior:
    """Swap the newest term for a better variant. Now that it is fitted, trials are more exact."""
    newest, coefficients = posterior.correction.terms[-1], posterior.correction.coefficients[-1]
    rivals = [] if newest.is_focused else variants(newest, blocks, bandwidth)
    rivals += focused_terms(newest, coefficients, blocks, bandwidth)
    trials = _try([newest, *rivals], posterior, blocks, in_place_of_newest=True)
    best = _best(trials)
    if best is None or best is trials[0]:
        return posterior
    older = posterior.without_newest().correction
    return fit_coefficients(older.adding(best.term, best.coefficients), blocks)


def _best(trials: list[Trial]) -> Trial | None:
    return max(trials, key=lambda trial: trial.margin, default=None)


def _add_global_map(posterior: Posterior, blocks: Blocks) -> Posterior:
    correction = posterior.correction
    mapped = {term.output for term in correction.terms if term.basis is None}
    terms = [Term(output) for output in range(correction.n_outputs) if output not in mapped]
    for trial in _try(terms, posterior, blocks):
        if trial.margin > 0:
            correction = correction.adding(trial.term, np.zeros_like(trial.coefficients))
    if correction is posterior.correction:
        return posterior
    return fit_coefficients(correction, blocks)


def _prune(posterior: Posterior, blocks: Blocks) -> Posterior:
    """Drop the terms that later ones have made redundant."""
    while len(gains := posterior.gains()) and gains.min() < MIN_GAIN / 2:
        kept = np.arange(len(gains)) != gains.argmin()
        posterior = fit_coefficients(posterior.correction.keeping(kept), blocks)
    return posterior


def _try(
    terms: list[Term], posterior: Posterior, blocks: Blocks, *, in_place_of_newest: bool = False
) -> list[Trial]:
    if not terms:
        return []
    others = posterior.without_newest() if in_place_of_newest else posterior
    n_others, trials = len(others.gradient), []
    sums = blocks.sum(partial(_trial_sums, posterior.correction, terms))
    for term, gradient, information, between in zip(
        terms, sums[0::3], sums[1::3], sums[2::3], strict=True
    ):
        gradient = gradient + posterior.correction.vector[n_others:] @ between[n_others:]
        between = between[:n_others]
        # Only what the other terms could not take over counts in the newcomer's favour.
        overlap, dispersion = others.solve(between).T, posterior.dispersion[term.output]
        gain, variance, coefficients = bayes_factor(
            (gradient - overlap @ others.slope) / dispersion,
            (information - overlap @ between) / dispersion,
        )
        margin = gain - price(term.columns, blocks) - FOCUS_PRICE * term.is_focused
        trials.append(Trial(replace(term, variance=variance), margin, coefficients))
    return trials


def _trial_sums(correction: Correction, terms: list[Term], block: ObservedBlock) -> Sums:
    present = correction.features(block)
    slopes = block.slopes(correction.combine(present))
    sums = []
    for term in terms:
        features = term.features(block)
        sums += [
            (slopes.gradient[:, term.output].astype(np.float32) @ features).astype(float),
            information_within(slopes, features, term.output),
            information_between(slopes, correction, present, features, term.output),
        ]
    return tuple(sums)


def price(columns: tuple[int, ...], blocks: Blocks) -> float:
    """The log Bayes factor that a term must beat: the more rivals it had, the more."""
    size = len(columns) if len(columns) <= 4 else 0
    n_rivals = comb(blocks.space.n_columns, size) * blocks.space.link.n_outputs
    # Of two equal stories, take that with fewer columns, and that told in the user's own.
    n_scores = sum(column >= blocks.space.n_features for column in columns)
    return MIN_GAIN + float(np.log(n_rivals)) + 0.5 * (size + n_scores)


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
    points, values = blocks.points(term.columns), term.features(blocks.probe) @ coefficients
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
