"""Boosted trees for sharp and many-way faults. LightGBM grows them, on the link's own gradients."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.learning.knobs import K
from trustkit.recalibration.learning.objective import Objective, dispersion

ROUNDS_PER_LOOK = 5  # a likelihood can cost more than a tree, so between looks it is a quadratic
MAX_LOOKS = 80
CHANCE_GAIN = 12.0  # about the best chi-squared that a leaf finds in pure noise


@dataclass(frozen=True)
class Trees:
    """A LightGBM model for each fold, as text. Its scores times `units` add to `outputs`."""

    columns: list[int]
    units: list[float]
    models: list[str]

    def __call__(self, cells: Cells) -> np.ndarray:
        """The folds' mean, (row, chosen output)."""
        import lightgbm  # slow to import

        table = cells.table[:, self.columns]
        scores = (lightgbm.Booster(model_str=m).predict(table, raw_score=True) for m in self.models)
        return sum(scores).reshape(len(table), -1) * self.units / len(self.models)

    def gains(self) -> np.ndarray:
        """For each column, twice the nats that its splits gained beyond what noise would."""
        used, gains = (
            np.array(
                " ".join(re.findall(f"^{name}=(.*)", "\n".join(self.models), re.M)).split(), float
            )
            for name in ("split_feature", "split_gain")
        )
        total = np.bincount(used.astype(int), (gains - CHANCE_GAIN).clip(0), len(self.columns))
        return 2 * K["lr"] * total / len(self.models)


def boost(objective: Objective, starts: np.ndarray, outputs: list[int], columns: list[int]):
    """Trees from each fold's start, (fold, row, output), until the out-of-fold loss stops falling.

    All folds stop together, since stopping each on its own rows would fit it to them.
    """
    import lightgbm

    cells, base = objective.cells, objective.out_of_fold(starts)
    pulls = objective.pulls(base, outputs)
    noise = np.array([dispersion(pull) for pull in pulls])
    units = np.sqrt(noise / np.array([max(pull.weight.mean(), 1e-12) for pull in pulls]))
    settings = {
        "objective": "none",
        "num_class": len(outputs),
        "learning_rate": K["lr"],
        "num_leaves": K["leaves"],
        "min_gain_to_split": K["gain"],
        "min_data_in_leaf": K["minleaf"],
        "lambda_l2": K["l2"],
        "feature_fraction": K["ff"],
        "cat_smooth": 20,
        "max_delta_step": 3.0,
        "verbose": -1,
        "num_threads": 1,
        "force_col_wise": True,
        "deterministic": True,
        "feature_pre_filter": False,
        **K["extra"],
    }
    categories = np.flatnonzero(cells.space.is_category[columns]).tolist()
    table = lightgbm.Dataset(
        cells.table[:, columns], categorical_feature=categories, params=settings
    ).construct()
    folds = [
        _Fold(
            lightgbm.Booster(settings | {"feature_fraction_seed": k}, table),
            objective.fold != k,
            len(outputs),
        )
        for k in range(objective.n_folds)
    ]
    best, lowest, values = 0, objective.mean_loss(base), None
    for look in range(1, K["maxlooks"] + 1):
        for fold, start in zip(folds, starts, strict=True):
            if K["grow"] and look > 8 and look % 2 == 0 and look < 30:
                fold.booster.reset_parameter({"num_leaves": min(K["grow"], 8 + 2 * (look - 8))})
            present = start.copy()
            present[:, outputs] += fold.scores * units
            gradient, weight = np.transpose(objective.pulls(present, outputs), (1, 2, 0))
            fold.grow(gradient * units / noise, weight * units**2 / noise)
        found = np.zeros_like(base)
        found[:, outputs] = objective.out_of_fold(np.array([f.scores for f in folds])) * units
        loss = objective.mean_loss(base + found)
        if loss < lowest:
            best, lowest, values = look, loss, found
            lengths = [fold.booster.current_iteration() for fold in folds]
        elif look - best >= K["patience"]:
            break
    K["looks"] = [*K.get("looks", []), best]
    if not best:
        return None, np.zeros_like(base[:, outputs])
    models = [f.booster.model_to_string(n) for f, n in zip(folds, lengths, strict=True)]
    return Trees(columns, units.tolist(), models), values[:, outputs]


class _Fold:
    """A booster that holds all rows. Those of its fold have no gradient, and so are only scored."""

    def __init__(self, booster: Any, is_fitted: np.ndarray, n_outputs: int) -> None:
        self.booster, self._is_fitted = booster, is_fitted[:, None]
        self.scores = np.zeros((len(is_fitted), n_outputs), order="F")

    def grow(self, gradient: np.ndarray, weight: np.ndarray) -> None:
        weight = np.asfortranarray(weight * self._is_fitted, np.float32)
        at_zero = np.asfortranarray(-gradient * self._is_fitted - weight * self.scores, np.float32)

        def quadratic(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            slope = at_zero + weight * scores.reshape(weight.shape).astype(np.float32)
            return slope.ravel("F"), weight.ravel("F")

        def read(scores: np.ndarray, _: Any) -> list[Any]:
            self.scores = scores.reshape(weight.shape).copy("F")
            return []

        for _ in range(ROUNDS_PER_LOOK):
            self.booster.update(fobj=quadratic)
        self.booster.eval_train(read)
