"""What each row says about its prediction, and the sums of that over groups of rows.

Every measure and every test is a function of such sums. They add up across chunks of rows and up
a tree, and a new grouping costs one pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from trustkit.predictions import Aspect, Prediction
from trustkit.predictions.base import residual_variance

Totals = dict[str, np.ndarray]  # the first axis is the group

COVERAGE_LEVEL = 0.95
QCE_LEVELS = tuple(np.arange(1, 20) / 20)
ECE_BINS = 10
_CHANCE_BINS = 20
_SUMMED = ("squared_error", "variance", "surprise", "nees", "covered")


@dataclass(frozen=True)
class Evidence:
    """Per-row numbers. `checks` names the columns of `residuals` and `chances`.

    The prediction's own aspects come first. After them come the side checks, which catch faults
    that cancel in a mean residual: coverage for numbers, and confidence for classes.
    """

    checks: tuple[Aspect, ...]
    n_aspects: int
    residuals: np.ndarray
    chances: np.ndarray
    terms: dict[str, np.ndarray]
    qce_levels: Sequence[float] = QCE_LEVELS
    ece_bins: int = ECE_BINS

    def totals(self, groups: np.ndarray, n_groups: int) -> Totals:
        """Sum over the rows of each group."""
        totals = {"count": np.bincount(groups, minlength=n_groups)}
        for name, values in self._summands.items():
            totals[name] = sum_by(groups, values, n_groups)
        for name, (bins, n_bins, weights) in self._histograms.items():
            slots = groups * n_bins + bins
            totals[name] = np.bincount(slots, weights, n_groups * n_bins).reshape(n_groups, n_bins)
        return totals

    @cached_property
    def variance(self) -> np.ndarray:
        """Of each residual, if the prediction is calibrated."""
        return residual_variance(self.checks, self.chances)

    @cached_property
    def _summands(self) -> dict[str, np.ndarray]:
        tables = {
            "residual": self.residuals,
            "squared_residual": self.residuals**2,
            "predicted": self.terms["predicted"],
            "observed": self.terms["observed"],
        }
        return {
            **{name: np.asfortranarray(table) for name, table in tables.items()},
            **{name: self.terms[name] for name in (*_SUMMED, "impossible") if name in self.terms},
        }

    @cached_property
    def _histograms(self) -> dict[str, tuple[np.ndarray, int, np.ndarray | None]]:
        """For each: every row's bin, the number of bins, and what to add up (None counts)."""
        histograms: dict[str, tuple[np.ndarray, int, np.ndarray | None]] = {}
        if "nees" in self.terms:
            edges = nees_quantile(np.array(self.qce_levels), self.terms["predicted"].shape[1])
            histograms["qce"] = (np.searchsorted(edges, self.terms["nees"]), len(edges) + 1, None)
        if "forecast" in self.terms:
            forecast = self.terms["forecast"]
            gap = self.terms["happened"] - forecast
            histograms["ece"] = (equal_width_bins(forecast, self.ece_bins), self.ece_bins, gap)
        for j, check in enumerate(self.checks):
            if check.family in ("event", "coverage"):
                chance = np.ascontiguousarray(self.chances[:, j])
                n_bins = _CHANCE_BINS if check.family == "event" else 1
                bins = equal_width_bins(chance, n_bins)
                histograms[f"trials {j}"] = (bins, n_bins, None)
                histograms[f"chance {j}"] = (bins, n_bins, chance)
        return histograms


def gather_evidence(
    y: np.ndarray,
    prediction: Prediction,
    rng: np.random.Generator,
    *,
    judge: Prediction | None = None,
) -> Evidence:
    """The evidence of checked rows. `judge` gives the residuals, if not the whole prediction."""
    judge = prediction if judge is None else judge
    residuals = judge.residuals(y, rng)
    terms = prediction.terms(y, residuals) | {
        "predicted": prediction.expected(),
        "observed": prediction.observed(y),
        "impossible": prediction.impossible(y).astype(float),
    }
    checks, chances = judge.aspects, judge.chances()
    side = None
    if "nees" in terms:
        edge = nees_quantile(COVERAGE_LEVEL, terms["predicted"].shape[1])
        terms["covered"] = (terms["nees"] <= edge).astype(float)
        side = Aspect("coverage", "coverage"), terms["covered"], np.full(len(y), COVERAGE_LEVEL)
    elif "confidence" in terms:
        side = Aspect("confidence", "event"), terms["correct"], terms["confidence"]
    if side is not None:
        check, happened, chance = side
        checks = (*checks, check)
        residuals = np.column_stack([residuals, happened - chance])
        chances = np.column_stack([chances, chance])
    return Evidence(checks, len(judge.aspects), residuals, chances, terms)


def nees_quantile(level: np.ndarray | float, n_outputs: int) -> np.ndarray:
    """The mean squared normal score that a calibrated outcome stays under with chance `level`."""
    return special.chdtri(n_outputs, 1 - level) / n_outputs


def equal_width_bins(fractions: np.ndarray, n_bins: int) -> np.ndarray:
    """Bins over [0, 1], each holding its lower edge."""
    return np.minimum((fractions * n_bins + 1e-9).astype(np.intp), n_bins - 1)


def sum_by(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of `values`, a column or a table, within each group."""
    if values.ndim == 1:
        return np.bincount(groups, values, n_groups)
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])
