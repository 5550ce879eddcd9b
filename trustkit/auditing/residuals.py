"""The residuals that an audit searches, and how strongly a set of rows speaks against them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from trustkit.measures.effects import Effects, estimate_effects
from trustkit.measures.evidence import Evidence, nearest_zero
from trustkit.measures.inference import mean_in_sets
from trustkit.predictions import Prediction, Probabilities
from trustkit.predictions.aspects import CONFIDENCE, Family, Role, score_columns
from trustkit.predictions.gaussian import OUTLIER_SCORE
from trustkit.predictions.link import Link
from trustkit.rows.checked import Rows
from trustkit.support.computing import stream

MOST_CLASSES_APART = 10  # with more, each has too few events to be searched by itself
TINY = 1e-12  # stands in for 0 under a logarithm or a division
_CLOSE_ENOUGH = 1e-3  # logits, far below any tolerance
_NEWTON_STEPS = 20  # of at most one logit each, which reaches any chance that matters


def has_many_classes(prediction: Prediction) -> bool:
    return len(prediction.classes) > MOST_CLASSES_APART


def searched_prediction(prediction: Prediction) -> Prediction:
    """What gives the residuals: half of an ensemble, and of many classes the likeliest."""
    if has_many_classes(prediction):
        return Probabilities(prediction.expected().max(axis=1))
    return prediction.held_out()


def searched_residuals(
    rows: Rows, rng: np.random.Generator, repaired: Prediction | None = None
) -> Evidence:
    """Of the rows' prediction, or of its repair. They are capped, so no wild row rules a search.

    A repair's are searched along x alone, so an ensemble need hold no members back.
    """
    prediction, y = rows.prediction if repaired is None else repaired, rows.y
    if has_many_classes(prediction):
        likeliest = rows.prediction.expected().argmax(axis=1)
        prediction = Probabilities(_of_class(prediction.expected(), likeliest)[:, 0])
        y = 1.0 * (y == likeliest)
    tested = prediction.held_out() if repaired is None else prediction
    aspects = tested.aspects
    if has_many_classes(rows.prediction):
        aspects = (CONFIDENCE,)
    caps = {"location": OUTLIER_SCORE, "spread": (OUTLIER_SCORE**2 - 1) / np.sqrt(2)}
    cap = np.array([caps.get(aspect.family, 1) for aspect in aspects])
    residuals, terms = tested.residuals(y, rng).clip(-cap, cap), {"impossible": np.zeros(len(y))}
    return Evidence(
        aspects,
        len(aspects),
        residuals,
        tested.chances(),
        terms,
        rows.design,
        tie_range=tested.tie_range(y),
    )


def with_correlations(residuals: Evidence, evidence: Evidence) -> Evidence:
    """The `residuals`, and after them the checks of correlations that the `evidence` has."""
    columns = [j for j, check in enumerate(evidence.checks) if check.role is Role.CORRELATION]
    if not columns:
        return residuals
    return replace(
        residuals,
        checks=residuals.checks + tuple(evidence.checks[j] for j in columns),
        n_aspects=residuals.n_aspects + len(columns),
        residuals=np.hstack([residuals.residuals, evidence.residuals[:, columns]]),
        chances=np.hstack([residuals.chances, evidence.chances[:, columns]]),
    )


def capped_about(evidence: Evidence, stated: Evidence, errors: np.ndarray) -> Evidence:
    """`stated`, with its caps moved out by the learned `errors`, so that a gross fault is whole."""
    residuals = stated.residuals.copy()
    for j in score_columns(stated.checks):
        reach = OUTLIER_SCORE * errors[:, j + 1].clip(min=1)
        low, high = errors[:, j].clip(max=0) - reach, errors[:, j].clip(min=0) + reach
        residuals[:, j] = evidence.residuals[:, j].clip(low, high)
        residuals[:, j + 1] = (residuals[:, j] ** 2 - 1) / np.sqrt(2)
    return replace(stated, residuals=residuals)


def searched_errors(link: Link, prediction: Prediction, eta: np.ndarray) -> np.ndarray:
    """The error that η implies in each searched aspect, on the tolerance's scale."""
    errors = link.errors(prediction, eta)
    if has_many_classes(prediction):
        return _of_class(errors, prediction.expected().argmax(axis=1))
    return errors


def _of_class(table: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return np.take_along_axis(table, classes[:, None], axis=1)


def check_index(evidence: Evidence, name: str) -> int:
    return [check.label for check in evidence.checks].index(name)


class Summands(NamedTuple):
    """What a search sums over a set of rows, for one aspect.

    The columns of `table` are each row's weight, its weighted residual, and the variance of that.
    If there are ties, the lowest and the highest weighted residual follow.
    """

    family: Family
    table: np.ndarray

    @classmethod
    def of(cls, residuals: Evidence, j: int) -> "Summands":
        weight = residuals.design.weights
        columns = [weight, weight * residuals.residuals[:, j], weight**2 * residuals.variance[:, j]]
        if residuals.tie_range is not None and residuals.has_ties:
            columns += list(weight * residuals.tie_range[:, :, j])
        return cls(residuals.checks[j].family, np.column_stack(columns))

    def log_ratio(self, inside: np.ndarray) -> float:
        return float(log_likelihood_ratio(self.family, *inside @ self.table))


def summed_residual(sums: Any) -> Any:
    """From a set's sums of `Summands`, with any ties counted in the prediction's favour."""
    _, total, _, *tie_range = sums
    return nearest_zero(*tie_range) if tie_range else total


def log_likelihood_ratio(family: Family, *sums: Any) -> Any:
    """Of the best-fitting common fault against none, from a set's sums of `Summands`.

    It steers the search; the p-values come from `effects_in`.
    """
    weight, variance = np.maximum(sums[0], TINY), np.maximum(sums[2], TINY)
    total = summed_residual(sums)
    if family is Family.SPREAD:
        excess = np.maximum(np.sqrt(2) * total / weight, 1e-6 - 1)
        return (excess - np.log1p(excess)) * weight**2 / variance / 2
    if family is Family.LOCATION:
        return total**2 / variance / 2
    size = abs(total)  # Bennett's exponent, which is not fooled by one event among rare ones
    return (variance + size) * np.log1p(size / variance) - size


def learned_log_ratios(residuals: Evidence, errors: np.ndarray) -> np.ndarray:
    """For each row and aspect: the log likelihood ratio of its learned error against none.

    A spread is taken about the shifted location, so that an output's two ratios add up.
    """
    ratios = np.empty(errors.shape)
    for j, aspect in enumerate(residuals.checks):
        residual, error = residuals.residuals[:, j], errors[:, j]
        if aspect.family is Family.LOCATION:
            ratios[:, j] = error * residual - error**2 / 2
        elif aspect.family is Family.SPREAD:
            centred = residuals.residuals[:, j - 1] - errors[:, j - 1]
            ratios[:, j] = centred**2 * (1 - error**-2.0) / 2 - np.log(error)
        else:
            chance = residuals.chances[:, j]
            happened = chance + residual > 0.5
            stated, learned = (np.where(happened, p, 1 - p) for p in (chance, chance + error))
            ratios[:, j] = np.log(learned.clip(TINY) / stated.clip(TINY))
    return ratios * residuals.design.weights[:, None]


def shared_log_ratio(residuals: Evidence, inside: np.ndarray) -> float:
    """Of the one fault, in all aspects at once, that fits the rows `inside` best."""
    if not inside.any():
        return 0.0
    values, weight = residuals.residuals[inside], residuals.design.weights[inside]
    errors = np.zeros(residuals.residuals.shape)
    for j, aspect in enumerate(residuals.checks):
        if aspect.family is Family.LOCATION:
            errors[:, j] = np.average(values[:, j], weights=weight)
        elif aspect.family is Family.SPREAD:
            squares = (values[:, j - 1] - errors[0, j - 1]) ** 2
            errors[:, j] = np.sqrt(np.average(squares, weights=weight) + TINY)
        else:
            chances = residuals.chances[inside, j]
            errors[inside, j] = _shifted_to_match(chances, chances + values[:, j], weight) - chances
    return float(learned_log_ratios(residuals, errors)[inside].sum())


def effects_in(residuals: Evidence, inside: np.ndarray, alpha: float = 0.5) -> Effects:
    """Each aspect's effect, bounds and p-value in one set of rows, as if it had not been picked."""
    totals = {name: sums[1:] for name, sums in residuals.totals(inside.astype(int), 2).items()}
    return Effects(*(table[0] for table in estimate_effects(totals, residuals.checks, alpha)))


def pvalue_against_rest(null: Evidence, inside: np.ndarray, j: int) -> float:
    """Student's test must agree where rows are clustered, or a wrong spread could pass for bias."""
    independent = (
        replace(null, design=null.design.without_clusters()) if null.design.is_clustered else null
    )
    pvalue = effects_in(independent, inside).pvalue[j]
    if null.design.clusters is None and null.checks[j].family is not Family.LOCATION:
        return pvalue
    gap = mean_in_sets(null.residuals[:, j], inside[:, None], null.design, against_rest=True)
    return max(pvalue, gap.pvalue.item())


def recentred(residuals: Evidence, inside: np.ndarray) -> Evidence:
    """The residuals once the fault that the rows `inside` share is repaired, shape included."""
    values, chances = residuals.residuals.copy(), residuals.chances.copy()
    weight, shared = residuals.design.weights[inside], residuals.mean_residuals(inside)
    for j, aspect in enumerate(residuals.checks):
        own = values[inside, j]
        if aspect.family is Family.LOCATION:
            shuffled = stream(0).permutation(len(own))  # ties must not pass for a narrow spread
            ranks = np.lexsort([shuffled, own]).argsort()
            values[inside, j] = special.ndtri((ranks + 0.5) / len(own))
        elif aspect.family is Family.SPREAD:  # always follows its location
            values[inside, j] = (values[inside, j - 1] ** 2 - 1) / np.sqrt(2)
        else:
            happened = own + chances[inside, j]
            needed = chances[inside, j] + shared[j]  # whose mean is the frequency to reach
            chances[inside, j] = _shifted_to_match(chances[inside, j], needed, weight)
            values[inside, j] = happened - chances[inside, j]
    tie_range = residuals.tie_range
    if tie_range is not None:
        tie_range = tie_range + (residuals.chances - chances)
    return replace(residuals, residuals=values, chances=chances, tie_range=tie_range)


def without_rows(residuals: Evidence, rows: np.ndarray) -> Evidence:
    """With no evidence in the `rows`, whose residuals become 0."""
    is_kept, tie_range = ~rows[:, None], residuals.tie_range
    tie_range = None if tie_range is None else tie_range * is_kept
    return replace(residuals, residuals=residuals.residuals * is_kept, tie_range=tie_range)


def _shifted_to_match(chances: np.ndarray, happened: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The chances with one number added to their logits, by Newton's method."""
    logit = special.logit(chances.clip(1e-6, 1 - 1e-6))
    for _ in range(_NEWTON_STEPS):
        chances = special.expit(logit)
        step = weight @ (happened - chances) / max(weight @ (chances * (1 - chances)), TINY)
        if abs(step) < _CLOSE_ENOUGH:
            break
        logit += np.clip(step, -1, 1)
    return chances
