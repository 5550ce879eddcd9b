"""Learn a prediction's error from checked rows, and give each of them an out-of-fold correction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trustkit.measures.inference import mean_in_sets
from trustkit.predictions import Prediction, Probabilities
from trustkit.predictions.link import Link
from trustkit.recalibration.blocks import distinct_columns
from trustkit.recalibration.conformal import ConformalScores
from trustkit.recalibration.learning.correction import LearnedCorrection, LocalPart, importance
from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.posterior import MAX_VARIANCE
from trustkit.recalibration.learning.proposals import evidence
from trustkit.recalibration.learning.smooth import SmoothSearch
from trustkit.recalibration.learning.stacking import TREES_START, learn_widening, stack
from trustkit.recalibration.learning.tables import Tables
from trustkit.recalibration.learning.trees import boost
from trustkit.recalibration.space import TermSpace
from trustkit.rows.checked import Rows

ALL_UP_TO = 10  # classes; of more, only the common ones get terms of their own
MOST_CLASSES = 30  # each costs a search, and a tree in every round
FEWEST_ROWS = 150  # of a class; fewer can show little but its offset
OUTLYING_Z = 4.0  # one of 100 sound classes passes it in under 1% of fits
OFFSETS_PRICE = 2.0  # the log Bayes factor that the rare classes' offsets must beat together


class Gain(NamedTuple):
    """The mean loss that a repair saves on a new row, and a confidence interval for it."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class LearnedError:
    """`eta` (row, output) and `loss` (row) are out of fold, by stage: model, global and local."""

    rows: Rows
    space: TermSpace
    correction: LearnedCorrection
    fold: np.ndarray
    eta: dict[str, np.ndarray]
    loss: dict[str, np.ndarray]
    importance: np.ndarray
    """Each column's share of the local gain."""
    shaped_link: Link
    """The link that repairs: it also gives the errors that are left their shape."""
    conformal: ConformalScores

    def gain(self, before: str = "model", after: str = "local", level: float = 0.95) -> Gain:
        saved = self.loss[before] - self.loss[after]
        if not saved.any():
            return Gain(0.0, 0.0, 0.0)
        everyone = np.ones((len(saved), 1), bool)
        mean = mean_in_sets(saved, everyone, self.rows.weights, self.rows.clusters)
        estimate, margin = mean.value.item(), mean.margin((1 - level) / 2).item()
        return Gain(estimate, estimate - margin, estimate + margin)


def learn_error(rows: Rows, seed: int, *, shape: bool = False) -> LearnedError:
    """A global map, then smooth terms and trees for each round of outputs, then the shape."""
    link = rows.prediction.link(rows.y)
    has_temperature = isinstance(rows.prediction, Probabilities) and link.n_outputs > 1
    space = TermSpace.of(rows, link, has_temperature)
    objective, rounds = Objective(space, rows, seed), _rounds(space, rows)
    search = SmoothSearch(objective, [output for outputs in rounds for output in outputs])

    global_by_fold, global_map = _learn_global(search, objective)
    at_global = objective.out_of_fold(global_by_fold)
    at_local, parts = at_global.copy(), []
    for number, outputs in enumerate(rounds if space.n_features else []):
        later = [output for others in rounds[number + 1 :] for output in others]
        if found := _learn_local(search, objective, outputs, later, global_by_fold, at_local):
            parts.append(found[0])
            at_local[:, outputs] += found[1]
        # A spread is measured about the out-of-fold mean, whose errors are those of new rows.
        search.outputs[:, outputs] = at_local[:, outputs]
    has_spreads = len(rounds) == 2 and len(rounds[0]) == len(rounds[1])
    if widening := learn_widening(objective, at_local, at_global) if has_spreads else None:
        at_local = widening(at_local, at_global)

    eta = {"global": objective.cells.eta(at_global), "local": objective.cells.eta(at_local)}
    eta["model"] = np.zeros_like(eta["local"])
    loss = {"model": objective.loss(np.zeros_like(at_local))}
    shaped = _shaped(link, rows, eta["global"], objective.loss(at_global), shape)
    loss["global"] = shaped.loss
    shaped = _shaped(link, rows, eta["local"], objective.loss(at_local), shape) if parts else shaped
    loss["local"] = shaped.loss
    return LearnedError(
        rows,
        space,
        LearnedCorrection(global_map, parts, widening, shaped.link is not link),
        objective.fold,
        eta,
        loss,
        importance(parts, objective, at_local),
        shaped.link,
        ConformalScores.of(shaped.repaired, rows.y, rows.weights_or_ones, seed),
    )


def _rounds(space: TermSpace, rows: Rows) -> list[list[int]]:
    if not space.has_temperature:
        return space.link.rounds
    counts = rows.prediction.observed(rows.y).sum(axis=0)
    return [[space.link.n_outputs, *common_classes(counts)]]


def _learn_global(search: SmoothSearch, objective: Objective) -> tuple[np.ndarray, Tables]:
    """The map of the prediction alone: (fold, row, output), and the folds' mean."""
    space, outputs = objective.cells.space, list(search.posteriors)
    scores = list(range(space.n_features, space.n_columns))
    if not space.has_temperature:
        search.grow_global(dict.fromkeys(outputs, scores))
        return search.by_fold(outputs)
    search.grow_global({outputs[0]: scores[-1:]})
    search.grow_global({output: [scores[output]] for output in outputs})
    by_fold, tables = search.by_fold(outputs)
    if rare := [k for k in range(space.link.n_outputs) if k not in outputs]:
        offsets = class_offsets(objective, by_fold, rare)
        by_fold[:, :, rare] += offsets[:, None]
        tables.lines[rare, 0] = search.outputs[:, rare] = offsets.mean(axis=0)
    return by_fold, tables


def _learn_local(
    search: SmoothSearch,
    objective: Objective,
    outputs: list[int],
    later: list[int],
    global_by_fold: np.ndarray,
    base: np.ndarray,
) -> tuple[LocalPart, np.ndarray] | None:
    """What x adds to `base` in some outputs, with its out-of-fold values; or None."""
    space = objective.cells.space
    own_scores = {space.n_features + output for output in search.posteriors}
    columns = [
        column
        for column in distinct_columns(objective.block)
        if column < space.n_features or column in own_scores or not space.has_temperature
    ]
    if not columns:
        return None
    starts = np.repeat(base[None], objective.n_folds, axis=0)
    starts[:, :, outputs] = global_by_fold[:, :, outputs]
    smooth, tables = np.zeros_like(starts[:, :, outputs]), None
    # A spread that made up for a local bias must be fitted again, even if it needs no local term.
    has_moved = (base != objective.out_of_fold(global_by_fold)).any()
    if search.grow_local(outputs, later, columns) or has_moved:
        by_fold, tables = search.by_fold(outputs)
        smooth = by_fold[:, :, outputs] - starts[:, :, outputs]
        starts[:, :, outputs] += TREES_START * smooth
        starts[:, :, later] = search.outputs[:, later]
    trees, boosted = boost(objective, starts, outputs, columns)
    parts = np.stack([objective.out_of_fold(smooth), boosted])
    weights = stack(objective, base, parts, outputs)
    if not (values := np.tensordot(weights, parts, 1)).any():
        return None
    part = LocalPart(outputs, tables, trees if weights[1] else None, weights.tolist())
    return part, values


class _Shaped(NamedTuple):
    link: Link
    repaired: Prediction
    loss: np.ndarray


def _shaped(link: Link, rows: Rows, eta: np.ndarray, loss: np.ndarray, any_kind: bool) -> _Shaped:
    """`loss` is that without a shape. It stays where the exact one is infinite."""
    shaped = link.with_shape(rows.prediction, rows.y, eta, rows.weights, any_kind=any_kind)
    if shaped is link and not eta.any():
        return _Shaped(link, rows.prediction, loss)
    repaired = shaped.apply(rows.prediction, eta)
    exact = loss if shaped is link else repaired.loss(rows.y)
    return _Shaped(shaped, repaired, np.where(np.isfinite(exact), exact, loss))


def common_classes(counts: np.ndarray) -> list[int]:
    if len(counts) <= ALL_UP_TO:
        return list(range(len(counts)))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CLASSES]
    return sorted(int(k) for k in commonest if counts[k] >= FEWEST_ROWS)


def class_offsets(objective: Objective, by_fold: np.ndarray, rare: list[int]) -> np.ndarray:
    """(fold, rare class): intercepts shrunk under one variance, as a shift of priors needs.

    A class that stands out from the others is not shrunk with them.
    """
    offsets = np.zeros((objective.n_folds, len(rare)))
    for fold, outputs in enumerate(by_fold):
        is_seen, moved = (objective.fold != fold)[:, None], outputs.copy()
        for step in range(3):
            moved[:, rare] = outputs[:, rare] + offsets[fold]
            slopes = objective.block.slopes(objective.cells.eta(moved))
            rows_gradient = slopes.gradient[:, rare] * is_seen
            gradient = rows_gradient.sum(axis=0)
            information = (slopes.weight[:, rare] * is_seen).sum(axis=0)
            if step == 0:
                noise = np.maximum(objective.block.noise(rows_gradient), information)
                gain, shared, _ = evidence(gradient, information, noise)
                stands_out = gradient**2 > OUTLYING_Z**2 * noise
                if gain < OFFSETS_PRICE and not stands_out.any():
                    break
                variance = np.where(stands_out, MAX_VARIANCE, shared)
            slope = gradient - offsets[fold] / variance
            offsets[fold] += slope / (information + gradient.clip(0) / 2 + 1 / variance)
    return offsets
