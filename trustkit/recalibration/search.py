"""Build a correction one term at a time, for as long as the marginal likelihood clearly grows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from trustkit.recalibration.blocks import Block, Blocks
from trustkit.recalibration.newton import (
    Posterior,
    bayes_factor,
    fit_coefficients,
    information_between,
    information_within,
)
from trustkit.recalibration.proposals import (
    FOCUS_PRICE,
    MIN_GAIN,
    focused_terms,
    price,
    stationary_terms,
    variants,
)
from trustkit.recalibration.screening import screen
from trustkit.recalibration.terms import Correction, Term
from trustkit.support.computing import Sums, progress

MAX_KERNEL_TERMS = 12


class Trial(NamedTuple):
    """A term at its best prior variance, its gain less its price, and a first guess at its fit."""

    term: Term
    margin: float
    coefficients: np.ndarray


def search(correction: Correction, blocks: Blocks, bandwidth: float | None = None) -> Posterior:
    """Extend `correction`: first by the global map, then by one kernel term at a time."""
    posterior = _add_global_map(fit_coefficients(correction, blocks), blocks)
    n_kernel_terms = sum(term.basis is not None for term in correction.terms)
    for _ in progress(range(n_kernel_terms, MAX_KERNEL_TERMS), "Searching"):
        best = _best(_first_trials(posterior, blocks, bandwidth))
        if best is None or best.margin <= 0:
            break
        extended = posterior.correction.adding(best.term, np.zeros_like(best.coefficients))
        posterior = _prune(_refine(fit_coefficients(extended, blocks), blocks, bandwidth), blocks)
    return posterior


def is_full(correction: Correction) -> bool:
    return sum(term.basis is not None for term in correction.terms) >= MAX_KERNEL_TERMS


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


def _trial_sums(correction: Correction, terms: list[Term], block: Block) -> Sums:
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
