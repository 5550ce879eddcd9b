"""Build a correction one term at a time, for as long as the marginal likelihood clearly grows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from trustkit.inputs.chunks import Sums
from trustkit.inputs.progress import progress
from trustkit.recalibration.blocks import Block, Blocks
from trustkit.recalibration.newton import Posterior, evidence, fit_coefficients, information_between
from trustkit.recalibration.proposals import (
    FOCUS_PRICE,
    MIN_GAIN,
    focused_terms,
    price,
    stationary_terms,
)
from trustkit.recalibration.screening import screen
from trustkit.recalibration.terms import Correction, Term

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
        best = _best_trial(posterior, blocks, bandwidth)
        if best is None:
            break
        extended = posterior.correction.adding(best.term, len(best.coefficients))
        posterior = _prune(fit_coefficients(extended, blocks), blocks)
    return posterior


def _best_trial(posterior: Posterior, blocks: Blocks, bandwidth: float | None) -> Trial | None:
    terms = stationary_terms(screen(posterior, blocks), blocks, bandwidth)
    best = max(_try(terms, posterior, blocks), key=lambda trial: trial.margin, default=None)
    if best is None or best.margin <= 0:
        return None
    focused = _try(
        focused_terms(best.term, best.coefficients, blocks, bandwidth), posterior, blocks
    )
    rivals = [trial._replace(margin=trial.margin - FOCUS_PRICE) for trial in focused]
    return max([best, *rivals], key=lambda trial: trial.margin)


def _add_global_map(posterior: Posterior, blocks: Blocks) -> Posterior:
    correction = posterior.correction
    mapped = {term.output for term in correction.terms if term.basis is None}
    terms = [Term(output) for output in range(correction.n_outputs) if output not in mapped]
    for trial in _try(terms, posterior, blocks):
        if trial.margin > 0:
            correction = correction.adding(trial.term, len(trial.coefficients))
    if correction is posterior.correction:
        return posterior
    return fit_coefficients(correction, blocks)


def _prune(posterior: Posterior, blocks: Blocks) -> Posterior:
    """Drop the terms that later ones have made redundant."""
    while len(gains := posterior.gains()) and gains.min() < MIN_GAIN / 2:
        kept = np.arange(len(gains)) != gains.argmin()
        posterior = fit_coefficients(posterior.correction.keeping(kept), blocks)
    return posterior


def _try(terms: list[Term], posterior: Posterior, blocks: Blocks) -> list[Trial]:
    if not terms:
        return []
    covariance, trials = posterior.covariance(), []
    sums = blocks.sum(partial(_trial_sums, posterior.correction, terms))
    for term, gradient, information, between in zip(
        terms, sums[0::3], sums[1::3], sums[2::3], strict=True
    ):
        # Only what the present terms could not take over counts in the newcomer's favour.
        overlap, dispersion = between.T @ covariance, posterior.dispersion[term.output]
        gain, variance, coefficients = evidence(
            (gradient - overlap @ posterior.slope) / dispersion,
            (information - overlap @ between) / dispersion,
        )
        margin = gain - price(term.columns, blocks)
        trials.append(Trial(replace(term, variance=variance), margin, coefficients))
    return trials


def _trial_sums(correction: Correction, terms: list[Term], block: Block) -> Sums:
    present, outputs = correction.features(block), correction.outputs
    slopes = block.slopes(correction.combine(present))
    sums = []
    for term in terms:
        features = term.features(block)
        weighted = features * np.sqrt(slopes.weight[:, [term.output]])
        sums += [
            slopes.gradient[:, term.output] @ features,
            weighted.T @ weighted,
            information_between(slopes, present, outputs, features, term.output),
        ]
    return tuple(sums)
