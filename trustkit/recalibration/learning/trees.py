"""Boosted trees for sharp and many-way faults. LightGBM grows them, on the link's own gradients.

Boosting runs in *epochs* of a few trees. The loss and its derivatives can cost more than a tree, so
they are computed once an epoch, and within it the loss is taken as quadratic.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trustkit.recalibration.blocks import Block
from trustkit.recalibration.learning.objective import Objective, shifted
from trustkit.support.computing import progress
from trustkit.support.openmp import import_lightgbm

TREES_PER_EPOCH = 5
PATIENCE = 3  # epochs without a gain; the loss is too noisy to stop at the first
# A tree's leaves in each epoch. A fault that outlasts thirty small trees can use larger ones.
LEAVES = [8] * 6 + [12, 12, 16, 16, 24, 24, 32, 32] + [40] * 18
LEARNING_RATE = 0.1  # LightGBM's default
JOINT_LEARNING_RATE = 0.075  # lower, since outputs that step together overshoot
CHANCE_GAIN = 12.0  # about the largest χ² that a leaf's best split finds in pure noise
THREADED_ROWS = 50_000  # on fewer, threads cost more than they save
SETTINGS = {
    "objective": "none",
    "num_leaves": LEAVES[0],
    "min_data_in_leaf": 35,
    "lambda_l2": 20,  # in rows, since gradients are scaled to a mean information of 1
    "feature_fraction": 0.8,
    "cat_smooth": 20,
    "max_delta_step": 3,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}


@dataclass(frozen=True)
class Trees:
    """A LightGBM model over `columns` for each fold, as text.

    A model's raw scores times `units`, one for each of its outputs, are changes of the fit.
    """

    columns: list[int]
    units: list[float]
    models: list[str]

    def __call__(self, block: Block) -> np.ndarray:
        """The mean of the folds' models, (row, their output)."""
        table = block.table[:, self.columns]
        total = sum(booster.predict(table, raw_score=True) for booster in self._boosters)
        return np.reshape(total, (len(table), -1)) * self.units / len(self.models)

    def gains(self) -> np.ndarray:
        """For each column, twice the log likelihood that its splits gained beyond chance.

        LightGBM states the χ² of a full step, of which a step at the rate r gains about 2 r.
        """
        split_columns = np.array(self._field("split_feature"), int)
        excess = (np.array(self._field("split_gain"), float) - CHANCE_GAIN).clip(0)
        total = np.bincount(split_columns, excess, len(self.columns))
        return 2 * LEARNING_RATE * total / len(self.models)

    def _field(self, name: str) -> list[str]:
        """The values of one field of LightGBM's text format, over all trees of all folds."""
        lines = re.findall(f"^{name}=(.*)", "\n".join(self.models), re.MULTILINE)
        return " ".join(lines).split()

    @cached_property
    def _boosters(self) -> list[Any]:
        lightgbm = import_lightgbm()
        return [lightgbm.Booster(model_str=model) for model in self.models]


def boost(
    objective: Objective, fold_starts: np.ndarray, outputs: list[int], columns: list[int]
) -> tuple[Trees | None, np.ndarray]:
    """Newton boosting of `outputs` from each fold's start, (fold, row, output).

    All folds stop at the epoch of least out-of-fold loss: a number of trees for each fold would be
    fitted to that fold's own rows. Returns the trees, or None if no epoch lowered the loss, and
    their out-of-fold values, (row, len(outputs)).
    """
    start = objective.out_of_fold(fold_starts)
    at_start = objective.derivatives_table(start, outputs)
    dispersion = at_start.dispersion
    # In these units the mean information of a row is 1, so `SETTINGS` suit every link.
    units = np.sqrt(dispersion / at_start.information.mean(axis=0).clip(1e-12))
    boosters = _fold_boosters(objective, columns, len(outputs))

    best_epoch = -1
    best_loss = objective.mean_loss(start)
    best_change = np.zeros((len(objective), len(outputs)))
    best_lengths: list[int] = []
    for epoch, n_leaves in enumerate(progress(LEAVES, "Boosting")):
        for booster, fold_start in zip(boosters, fold_starts, strict=True):
            fit = shifted(fold_start, outputs, booster.scores * units)
            gradient, information = objective.derivatives_table(fit, outputs)
            booster.grow(
                gradient * units / dispersion, information * units**2 / dispersion, n_leaves
            )
        change = objective.out_of_fold(np.array([booster.scores for booster in boosters])) * units
        loss = objective.mean_loss(shifted(start, outputs, change))
        if loss < best_loss:
            best_epoch = epoch
            best_loss = loss
            best_change = change
            best_lengths = [booster.model.current_iteration() for booster in boosters]
        elif epoch - best_epoch >= PATIENCE:
            break

    if not best_lengths:
        return None, best_change
    models = [
        booster.model.model_to_string(length)
        for booster, length in zip(boosters, best_lengths, strict=True)
    ]
    return Trees(columns, units.tolist(), models), best_change


class _FoldBooster:
    """One fold's model. It holds all rows, but those of the fold have no gradient or Hessian.

    `scores`, (row, output), are its present raw scores for all rows.
    """

    def __init__(self, model: Any, is_training: np.ndarray, n_outputs: int) -> None:
        self.model = model
        self.scores: np.ndarray = np.zeros((len(is_training), n_outputs), order="F")
        self._is_training = is_training[:, None]
        self._n_leaves = LEAVES[0]

    def grow(self, gradient: np.ndarray, information: np.ndarray, n_leaves: int) -> None:
        """One epoch, on the quadratic that these derivatives give about the present scores."""
        hessian = np.asfortranarray(information * self._is_training, np.float32)
        # LightGBM takes the gradient of the loss, which is minus that of the log likelihood.
        gradient_at_zero = -gradient * self._is_training - hessian * self.scores
        gradient_at_zero = np.asfortranarray(gradient_at_zero, np.float32)

        def quadratic(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            scores = scores.reshape(hessian.shape).astype(np.float32)
            return (gradient_at_zero + hessian * scores).ravel("F"), hessian.ravel("F")

        def keep_scores(scores: np.ndarray, _: Any) -> list[Any]:
            self.scores = scores.reshape(hessian.shape).copy("F")
            return []

        if n_leaves != self._n_leaves:
            self.model.reset_parameter({"num_leaves": n_leaves})
            self._n_leaves = n_leaves
        for _ in range(TREES_PER_EPOCH):
            self.model.update(fobj=quadratic)
        self.model.eval_train(keep_scores)  # the only public way to the scores that it holds


def _fold_boosters(objective: Objective, columns: list[int], n_outputs: int) -> list[_FoldBooster]:
    """A booster for each fold. They share one binned table."""
    lightgbm = import_lightgbm()
    settings = SETTINGS | {
        "num_class": n_outputs,
        "learning_rate": LEARNING_RATE if n_outputs == 1 else JOINT_LEARNING_RATE,
        "num_threads": 1 if len(objective) < THREADED_ROWS else 0,  # 0 takes all
    }
    categories = np.flatnonzero(objective.space.is_category[columns]).tolist()
    table = lightgbm.Dataset(
        objective.table[:, columns], categorical_feature=categories, params=settings
    )
    boosters = []
    for fold in range(objective.n_folds):
        model = lightgbm.Booster(settings | {"feature_fraction_seed": fold}, table)
        boosters.append(_FoldBooster(model, objective.fold != fold, n_outputs))
    return boosters
