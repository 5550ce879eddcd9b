"""Learn a prediction's error from checked rows, and give each of them an out-of-fold correction.

Begin at `learn_error`. Arrays named `at_...` hold each row's outputs, (row, output), from the fit
that did not see it. Those named `by_fold` hold every fold's fit for all rows, (fold, row, output).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.optimize import nnls

from trustkit.predictions import Prediction, Probabilities
from trustkit.predictions.link import Link
from trustkit.recalibration.blocks import Objective, TermSpace, mean_over, shifted, warn_of_twins
from trustkit.recalibration.conformal import ConformalScores
from trustkit.recalibration.learning.correction import (
    PREFIX,
    Gain,
    LearnedCorrection,
    LocalPart,
    Tables,
    with_margins,
)
from trustkit.recalibration.learning.narrowing import narrowing_margins
from trustkit.recalibration.learning.proposals import evidence
from trustkit.recalibration.learning.smooth import MAX_VARIANCE, SmoothSearch
from trustkit.recalibration.learning.trees import boost
from trustkit.rows.checked import Rows
from trustkit.saved.packing import prefixed
from trustkit.support.computing import stream

# Out of fold, a candidate must beat the simpler one by so many standard errors.
TO_CORRECT = 1.0  # smooth terms have paid their price already
TO_BLEND = 1.4  # above √2, a fitted weight is expected to gain on new rows
BY_CHANCE = 2.5  # what choosing the weights and the number of trees can reach in pure noise

# Trees start from this share of the smooth fit. From none they would spend their splits on gentle
# faults; from all of it they could only patch its blur, and the two would err alike.
TREES_START = 0.5
LARGEST_WEIGHT = 2.0  # trees that stopped early may need more than 1, but not without end
NEWTON_STEPS = 3  # enough for a few numbers that start near their best

ALL_UP_TO = 10  # classes; of more, only the common ones get terms of their own
MOST_CLASSES = 30  # each costs a search, and a tree in every round
FEWEST_ROWS = 150  # of a class; fewer can show little but its offset
OUTLYING_Z = 4.0  # one of 100 sound classes passes it in under 1% of fits
OFFSETS_PRICE = 2.0  # the log Bayes factor that the rare classes' offsets must beat together


@dataclass(frozen=True)
class LearnedError:
    """`eta` (row, output) and `loss` (row) are out of fold, by stage: model, global and local."""

    rows: Rows
    space: TermSpace  # its link has no shape, unlike the correction's
    correction: LearnedCorrection
    fold: np.ndarray
    eta: dict[str, np.ndarray]
    loss: dict[str, np.ndarray]

    @property
    def importance(self) -> np.ndarray:
        return self.correction.importance

    def gain(self, before: str = "model", after: str = "local", level: float = 0.95) -> Gain:
        return _gain(self.rows, self.loss[before] - self.loss[after], level)


def learn_error(
    rows: Rows, seed: int, *, shape: bool = False, link: Link | None = None
) -> LearnedError:
    """A global map, then smooth terms and trees for each round of outputs, then the shape."""
    if link is None:
        link = rows.prediction.link(rows.y)
    has_temperature = isinstance(rows.prediction, Probabilities) and link.n_outputs > 1
    space = TermSpace.of(rows, link, has_temperature)
    objective = Objective(space, rows, seed)
    warn_of_twins(objective)
    rounds = [[link.n_outputs, *_common_classes(rows)]] if has_temperature else link.rounds
    search = SmoothSearch(objective, [output for outputs in rounds for output in outputs])

    global_by_fold, global_map = _learn_global(search)
    at_global = objective.out_of_fold(global_by_fold)
    at_local, parts = at_global.copy(), []
    for outputs in rounds if space.n_features else []:
        if found := _learn_local(search, outputs, global_by_fold, at_local):
            parts.append(found[0])
            at_local[:, outputs] += found[1]
        # A spread is measured about the out-of-fold mean, whose errors are those of new rows.
        search.outputs[:, outputs] = at_local[:, outputs]

    # A stage that loses to the one before it, out of fold, is not applied.
    overall = _finish_stage(objective, at_global, shape)
    is_global_worse = overall.mean_loss > objective.mean_loss(0 * at_global)
    if is_global_worse:
        overall = _finish_stage(objective, 0 * at_global, shape)
    local = _finish_stage(objective, at_local, shape) if parts else overall
    if local.mean_loss >= overall.mean_loss:
        local, parts = overall, []
    if not parts and not overall.eta.any():
        global_map = Tables(0 * global_map.lines, {})

    loss = {"model": objective.loss(0 * at_local), "global": overall.loss, "local": local.loss}
    eta = {"model": np.zeros_like(local.eta), "global": overall.eta, "local": local.eta}
    correction = LearnedCorrection(
        replace(space, link=local.link),
        global_map,
        parts,
        None,
        local.narrowing_margins,
        has_shape=local.link is not link,
        gain=_gain(rows, loss["model"] - local.loss),
        global_gain=_gain(rows, loss["model"] - overall.loss),
        importance=_importance(objective, parts, at_local, seed),
        conformal=ConformalScores.of(local.repaired, rows.y, rows.design.weights, seed),
    )
    return LearnedError(rows, space, correction, objective.fold, eta, loss)


def repair_variables(learned: LearnedError) -> dict[str, Any]:
    """What an audit must hold for `from_audit` and `audited_eta`."""
    own = {"method": "stack", "plain_link": learned.space.link.to_json()}
    return prefixed(xr.Dataset(learned.correction.to_variables() | own), PREFIX)


def _learn_global(search: SmoothSearch) -> tuple[np.ndarray, Tables]:
    """The map of the prediction alone: by fold, and the folds' mean."""
    space, outputs = search.objective.space, list(search.posteriors)
    scores = list(range(space.n_features, space.n_columns))
    if not space.has_temperature:
        search.grow_global(dict.fromkeys(outputs, scores))
        return search.by_fold(outputs)
    search.grow_global({outputs[0]: scores[-1:]})  # the temperature goes first
    search.grow_global({output: [scores[output]] for output in outputs})
    by_fold, tables = search.by_fold(outputs)
    if rare := [k for k in range(space.link.n_outputs) if k not in outputs]:
        offsets = _class_offsets(search.objective, by_fold, rare)
        by_fold[:, :, rare] += offsets[:, None]
        tables.lines[rare, 0] = search.outputs[:, rare] = offsets.mean(axis=0)
    return by_fold, tables


def _learn_local(
    search: SmoothSearch, outputs: list[int], global_by_fold: np.ndarray, at_start: np.ndarray
) -> tuple[LocalPart, np.ndarray] | None:
    """What x adds to `at_start` in some outputs, with its out-of-fold values; or None."""
    objective, space, learned = search.objective, search.objective.space, list(search.posteriors)
    columns = objective.distinct_columns
    if space.has_temperature:  # the scores of rare classes are left out
        columns = [c for c in columns if c < space.n_features or c - space.n_features in learned]
    if not columns:
        return None
    by_fold = np.repeat(at_start[None], objective.n_folds, axis=0)
    by_fold[:, :, outputs] = global_by_fold[:, :, outputs]
    smooth, tables = np.zeros_like(by_fold[:, :, outputs]), None
    later = learned[learned.index(outputs[-1]) + 1 :]
    # A spread that made up for a local bias must be fitted again, even if it needs no local term.
    has_moved = (at_start != objective.out_of_fold(global_by_fold)).any()
    if has_moved:
        search.renew_lines(outputs)
    if search.grow_local(outputs, later, columns) or has_moved:
        smooth_by_fold, tables = search.by_fold(outputs)
        smooth = smooth_by_fold[:, :, outputs] - by_fold[:, :, outputs]
        by_fold[:, :, outputs] += TREES_START * smooth
        by_fold[:, :, later] = search.outputs[:, later]
    trees, boosted = boost(objective, by_fold, outputs, columns)
    changes = np.stack([objective.out_of_fold(smooth), boosted], axis=2)
    weights = _stack(objective, at_start, changes, outputs)
    if not (change := changes @ weights).any():
        return None
    return LocalPart(outputs, tables, trees if weights[1] else None, weights.tolist()), change


def _stack(
    objective: Objective, at_start: np.ndarray, changes: np.ndarray, outputs: list[int]
) -> np.ndarray:
    """Weights for the `changes` of smooth terms and trees, (row, output, 2). Zeros may win."""
    best, smooth_only = np.zeros(2), np.array([1.0, 0.0])
    if not changes.any():
        return best
    at_smooth = shifted(at_start, outputs, changes @ smooth_only)
    if _lead(objective, at_start, at_smooth) > TO_CORRECT:
        best = smooth_only
    blend = _best_weights(objective, at_start, changes, outputs)
    # A score test of the way from `best` to `blend`. Its variance is at least the model's own,
    # since a few rows may hold none of the rare outcomes on which a change would lose.
    gradient, weight = objective.pulls(at_smooth if best.any() else at_start, outputs)
    change = changes @ (blend - best)
    slope = (gradient * change).sum(axis=1, keepdims=True)
    variance = max(objective.noise(slope - slope.mean()).item(), (weight * change**2).sum())
    z = slope.sum() / np.sqrt(variance + 1e-300)
    if best.any():
        return blend if z > TO_BLEND else best
    # Nothing else vouches for the blend, so it is shrunk as James and Stein shrink a mean.
    return blend * (1 - (BY_CHANCE / max(z, BY_CHANCE)) ** 2)


def _best_weights(
    objective: Objective, at_start: np.ndarray, changes: np.ndarray, outputs: list[int]
) -> np.ndarray:
    """The weights of least loss, by Newton's method under the constraint that none is negative."""

    def moved(weights: np.ndarray) -> np.ndarray:
        return shifted(at_start, outputs, changes @ weights)

    weights, flat = np.array([TREES_START, 1.0]), changes.reshape(-1, 2)
    for _ in range(NEWTON_STEPS):
        gradient, weight = objective.pulls(moved(weights), outputs)
        information = (flat.T * weight.ravel()) @ flat
        information += 1e-9 * np.diag(1 + information.diagonal())  # a change may be all zero
        root = np.linalg.cholesky(information)
        target = np.linalg.solve(root, gradient.ravel() @ flat + information @ weights)
        top = nnls(root.T, target)[0].clip(0, LARGEST_WEIGHT)
        trials = weights, top, (weights + top) / 2
        weights = min(trials, key=lambda trial: objective.mean_loss(moved(trial)))
    return weights


class _Stage(NamedTuple):
    """A correction as it would be applied, and its loss out of fold."""

    eta: np.ndarray
    narrowing_margins: list[float]
    link: Link  # it also gives the errors that are left their shape
    repaired: Prediction
    loss: np.ndarray
    mean_loss: float


def _finish_stage(objective: Objective, outputs: np.ndarray, any_kind: bool) -> _Stage:
    """Limit how far `outputs` narrow the spread, and learn the shape of the errors left."""
    rows, link = objective.rows, objective.space.link
    margins = narrowing_margins(objective, outputs)
    limited = with_margins(outputs, link, margins)
    eta, plain_loss = objective.eta(limited), objective.loss(limited)
    plain_mean = float(rows.design.mean(plain_loss))

    # A shape has its own spread, and tails that reach beyond the rows, so it needs no margin.
    shape_eta = objective.eta(outputs)
    shaped = link.with_shape(
        rows.prediction, rows.y, shape_eta, rows.design.unequal_weights, any_kind=any_kind
    )
    if shaped is not link:
        repaired = shaped.apply(rows.prediction, shape_eta)
        exact = repaired.loss(rows.y)
        loss = np.where(np.isfinite(exact), exact, plain_loss)
        mean_loss = float(rows.design.mean(loss))
        is_asked_for = any_kind and type(repaired) is not type(rows.prediction)
        if is_asked_for or mean_loss <= plain_mean:
            return _Stage(shape_eta, [], shaped, repaired, loss, mean_loss)

    repaired = link.apply(rows.prediction, eta) if eta.any() else link.uncorrected(rows.prediction)
    return _Stage(eta, margins, link, repaired, plain_loss, plain_mean)


def _gain(rows: Rows, saved: np.ndarray, level: float = 0.95) -> Gain:
    if not saved.any():
        return Gain(0.0, 0.0, 0.0)
    mean = mean_over(rows, saved)
    estimate, margin = mean.value.item(), mean.margin((1 - level) / 2).item()
    return Gain(estimate, estimate - margin, estimate + margin)


def _lead(objective: Objective, before: np.ndarray, after: np.ndarray) -> float:
    """How far the loss falls, in standard errors."""
    mean = mean_over(objective.rows, objective.loss(before) - objective.loss(after))
    return mean.value.item() / max(mean.standard_error.item(), 1e-300)


def _importance(
    objective: Objective, parts: list[LocalPart], at_local: np.ndarray, seed: int
) -> np.ndarray:
    """Each column of x's share. Smooth terms and trees are both counted in twice the nats.

    A table credits a column with how its value changes when that column is taken from another row.
    """
    space = objective.space
    credit, others = np.zeros(space.n_columns), stream(seed, 14).permutation(len(objective))
    for part in parts:
        smooth_weight, tree_weight = part.weights
        for (output, *columns), table in part.smooth.tables.items() if part.smooth else ():
            pull = objective.pull(at_local, output)
            table = table.reshape([space.n_bins(column) for column in columns])
            bins = {column: objective.bins(column) for column in columns}
            for column in columns:
                swapped = bins | {column: bins[column][others]}
                change = table[*swapped.values()] - table[*bins.values()]
                credit[column] += smooth_weight * change**2 @ pull.weight / pull.dispersion / 2
        if part.trees:
            credit[part.trees.columns] += tree_weight * part.trees.gains()
    credit = credit[: space.n_features]
    return credit / max(credit.sum(), 1e-300)


def _common_classes(rows: Rows) -> list[int]:
    counts = rows.prediction.observed(rows.y).sum(axis=0)
    if len(counts) <= ALL_UP_TO:
        return list(range(len(counts)))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CLASSES]
    return sorted(int(k) for k in commonest if counts[k] >= FEWEST_ROWS)


def _class_offsets(objective: Objective, by_fold: np.ndarray, rare: list[int]) -> np.ndarray:
    """(fold, rare class): intercepts shrunk under one variance, as a shift of priors needs.

    A class that stands out from the others is not shrunk with them.
    """
    offsets = np.zeros((objective.n_folds, len(rare)))
    for fold, outputs in enumerate(by_fold):
        is_seen, moved = (objective.fold != fold)[:, None], outputs.copy()
        for step in range(NEWTON_STEPS):
            moved[:, rare] = outputs[:, rare] + offsets[fold]
            slopes = objective.slopes(objective.eta(moved))
            rows_gradient = slopes.gradient[:, rare] * is_seen
            gradient = rows_gradient.sum(axis=0)
            information = (slopes.weight[:, rare] * is_seen).sum(axis=0)
            if step == 0:
                noise = np.maximum(objective.noise(rows_gradient), information)
                discount = information / (noise + 1e-300)
                gain, shared, _ = evidence(discount * gradient, discount * information)
                stands_out = gradient**2 > OUTLYING_Z**2 * noise
                if gain < OFFSETS_PRICE and not stands_out.any():
                    break
                variance = np.where(stands_out, MAX_VARIANCE, shared)
            slope = gradient - offsets[fold] / variance
            offsets[fold] += slope / (information + gradient.clip(0) / 2 + 1 / variance)
    return offsets
