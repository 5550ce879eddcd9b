"""Learn a prediction's error from checked rows, and give each of them an out-of-fold correction."""

from dataclasses import dataclass

import numpy as np

from trustkit.recalibration.blocks import distinct_columns
from trustkit.recalibration.learning.correction import LearnedCorrection, stack_parts
from trustkit.recalibration.learning.knobs import K
from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.smooth import SmoothSearch
from trustkit.recalibration.learning.stacking import Gain, gain_of, stack
from trustkit.recalibration.learning.trees import boost
from trustkit.recalibration.space import TermSpace
from trustkit.rows.checked import Rows

MAX_CLASSES = 30
MIN_CLASS_ROWS = 150


@dataclass(frozen=True)
class LearnedError:
    """`eta` (row, output) and `loss` (row) are out of fold, by stage: model, global and local."""

    space: TermSpace
    correction: LearnedCorrection
    rows: Rows
    fold: np.ndarray
    eta: dict[str, np.ndarray]
    loss: dict[str, np.ndarray]
    importance: np.ndarray
    """Each column's share of the local gain. What the prediction's own scores earn is left out."""

    def gain(self, before: str = "model", after: str = "local", level: float = 0.95) -> Gain:
        saved = self.loss[before] - self.loss[after]
        return gain_of(saved, self.rows.weights, self.rows.clusters, level)


def learn_error(rows: Rows, seed: int) -> LearnedError:
    space = TermSpace.learn(rows, rows.prediction.link(rows.y))
    objective = Objective(space, rows, seed)
    cells = objective.cells
    rounds = _rounds(space, rows)
    learned = [output for outputs in rounds for output in outputs]
    search = SmoothSearch(objective, learned)
    scores = list(range(space.n_features, space.n_columns))
    if cells.has_temperature:
        own = {o: sorted({space.n_features + o, scores[-1]}) for o in learned}
        search.grow_global({learned[0]: own[learned[0]]})
        scores = [space.n_features + o for o in sorted(learned)]
    else:
        own = dict.fromkeys(learned, scores)
    search.grow_global(own)
    global_by_fold, global_map = search.by_fold(learned)
    tables = global_map
    at_global = objective.out_of_fold(global_by_fold)
    at_local = at_global.copy()
    columns = [c for c in distinct_columns(objective.block) if c < space.n_features or c in scores]
    weights, knees, forests = np.zeros((cells.n_outputs, 3)), np.zeros(cells.n_outputs), []
    credit = np.zeros(space.n_columns)
    for outputs in rounds if columns else []:
        starts = np.repeat(at_local[None], objective.n_folds, axis=0)
        starts[:, :, outputs] = global_by_fold[:, :, outputs]
        smooth = np.zeros_like(starts[:, :, outputs])
        if cells.has_temperature and K["notemp"]:
            outputs = outputs[1:]
            smooth = smooth[:, :, 1:]
        if search.grow_local(outputs, columns):
            by_fold, found = search.by_fold(outputs)
            smooth, tables = (
                by_fold[:, :, outputs] - starts[:, :, outputs],
                tables.replacing(outputs, found),
            )
        starts[:, :, outputs] += K["rho"] * smooth
        trees, boosted = boost(objective, starts, outputs, columns)
        smooth = objective.out_of_fold(smooth)
        knees[outputs] = K.get("knee", 1.0) * np.sqrt((smooth**2).mean(axis=0))
        parts = stack_parts(smooth, boosted[:, outputs], knees[outputs])
        weights[outputs] = shares = stack(objective, at_local, parts, outputs)
        at_local[:, outputs] += np.tensordot(shares, parts, 1)
        search.outputs[:, outputs] = at_local[:, outputs]
        forests += [trees] if trees and shares[-1] else []
    stages = {"model": 0 * at_global, "global": at_global, "local": at_local}
    return LearnedError(
        space,
        LearnedCorrection(global_map, tables, forests, weights, knees),
        rows,
        objective.fold,
        {stage: cells.eta(outputs) for stage, outputs in stages.items()},
        {stage: objective.loss(outputs) for stage, outputs in stages.items()},
        credit[: space.n_features] / max(credit.sum(), 1e-300),
    )


def _rounds(space: TermSpace, rows: Rows) -> list[list[int]]:
    link = space.link
    if space.has_temperature:
        counts = rows.prediction.observed(rows.y).sum(axis=0)
        common = np.argsort(-counts, kind="stable")[:MAX_CLASSES]
        own = sorted(int(k) for k in common if counts[k] >= MIN_CLASS_ROWS or len(counts) <= 10)
        return [[link.n_outputs, *own]]
    first = len(link.names)
    rounds = getattr(link, "rounds", [list(range(first)), list(range(first, link.n_outputs))])
    return [list(outputs) for outputs in rounds if outputs]
