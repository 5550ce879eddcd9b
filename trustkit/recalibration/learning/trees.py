"""Boosted trees for sharp and many-way faults. LightGBM grows them, on the link's own gradients."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trustkit.recalibration.blocks import Block, Objective, shifted
from trustkit.support.computing import progress
from trustkit.support.openmp import import_lightgbm

ROUNDS_PER_LOOK = 5  # a likelihood can cost more than a tree, so between looks it is a quadratic
PATIENCE = 3  # looks without gain; the loss is too noisy to stop at the first
# Leaves at each look. A fault that outlasts thirty small trees has structure for larger ones.
LEAVES = [8] * 6 + [12, 12, 16, 16, 24, 24, 32, 32] + [40] * 18
LEARNING_RATE = 0.1  # LightGBM's own
JOINT_RATE = 0.075  # outputs that step together overshoot
CHANCE_GAIN = 12.0  # about the best chi-squared that a leaf finds in pure noise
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
    """A LightGBM model over `columns` for each fold, as text. Its scores are in `units` of η."""

    columns: list[int]
    units: list[float]
    models: list[str]

    def __call__(self, block: Block) -> np.ndarray:
        """The folds' mean, (row, chosen output)."""
        table = block.table[:, self.columns]
        total = sum(booster.predict(table, raw_score=True) for booster in self._boosters)
        return np.reshape(total, (len(table), -1)) * self.units / len(self.models)

    def gains(self) -> np.ndarray:
        """For each column, twice the nats that its splits gained beyond what noise would."""
        text = "\n".join(self.models)
        used, gains = (
            " ".join(re.findall(f"^split_{name}=(.*)", text, re.MULTILINE)).split()
            for name in ("feature", "gain")
        )
        excess = (np.array(gains, float) - CHANCE_GAIN).clip(0)
        total = np.bincount(np.array(used, int), excess, len(self.columns))
        return 2 * LEARNING_RATE * total / len(self.models)

    @cached_property
    def _boosters(self) -> list[Any]:
        lightgbm = import_lightgbm()
        return [lightgbm.Booster(model_str=model) for model in self.models]


def boost(
    objective: Objective, starts: np.ndarray, outputs: list[int], columns: list[int]
) -> tuple[Trees | None, np.ndarray]:
    """Trees from each fold's start, (fold, row, output), and their out-of-fold values.

    All folds stop together, since stopping each on its own rows would fit it to them.
    """
    base = objective.out_of_fold(starts)
    pull = objective.pulls(base, outputs)
    noise = pull.dispersion
    units = np.sqrt(noise / pull.weight.mean(axis=0).clip(1e-12))
    folds = _folds(objective, columns, len(outputs))
    best_look, lowest, best_values = -1, objective.mean_loss(base), 0 * base[:, outputs]
    lengths: list[int] = []
    for look, n_leaves in enumerate(progress(LEAVES, "Boosting")):
        for fold, start in zip(folds, starts, strict=True):
            present = shifted(start, outputs, fold.scores * units)
            gradient, weight = objective.pulls(present, outputs)
            fold.grow(gradient * units / noise, weight * units**2 / noise, n_leaves)
        values = objective.out_of_fold(np.array([fold.scores for fold in folds])) * units
        if (loss := objective.mean_loss(shifted(base, outputs, values))) < lowest:
            best_look, lowest, best_values = look, loss, values
            lengths = [fold.booster.current_iteration() for fold in folds]
        elif look - best_look >= PATIENCE:
            break
    if not lengths:
        return None, best_values
    models = [fold.booster.model_to_string(n) for fold, n in zip(folds, lengths, strict=True)]
    return Trees(columns, units.tolist(), models), best_values


class _Fold:
    """A booster that holds all rows. Those of its fold have no gradient, and so are only scored."""

    def __init__(self, booster: Any, is_seen: np.ndarray, n_outputs: int) -> None:
        self.booster, self._is_seen, self._n_leaves = booster, is_seen[:, None], LEAVES[0]
        self.scores: np.ndarray = np.zeros((len(is_seen), n_outputs), order="F")

    def grow(self, gradient: np.ndarray, weight: np.ndarray, n_leaves: int) -> None:
        weight = np.asfortranarray(weight * self._is_seen, np.float32)
        at_zero = np.asfortranarray(-gradient * self._is_seen - weight * self.scores, np.float32)

        def quadratic(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            slope = at_zero + weight * scores.reshape(weight.shape).astype(np.float32)
            return slope.ravel("F"), weight.ravel("F")

        def keep(scores: np.ndarray, _: Any) -> list[Any]:
            self.scores = scores.reshape(weight.shape).copy("F")
            return []

        if n_leaves != self._n_leaves:
            self.booster.reset_parameter({"num_leaves": n_leaves})
            self._n_leaves = n_leaves
        for _ in range(ROUNDS_PER_LOOK):
            self.booster.update(fobj=quadratic)
        self.booster.eval_train(keep)  # the one public way to the scores that it holds already


def _folds(objective: Objective, columns: list[int], n_outputs: int) -> list[_Fold]:
    lightgbm = import_lightgbm()
    settings = SETTINGS | {
        "num_class": n_outputs,
        "learning_rate": LEARNING_RATE if n_outputs == 1 else JOINT_RATE,
        "num_threads": 1 if len(objective) < THREADED_ROWS else 0,
    }
    categories = np.flatnonzero(objective.space.is_category[columns]).tolist()
    table = lightgbm.Dataset(
        objective.table[:, columns], categorical_feature=categories, params=settings
    )
    return [
        _Fold(
            lightgbm.Booster(settings | {"feature_fraction_seed": fold}, table),
            objective.fold != fold,
            n_outputs,
        )
        for fold in range(objective.n_folds)
    ]
