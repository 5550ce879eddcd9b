"""Quantile forecasts, as from boosted quantile regression."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from trustkit.inputs.arrays import as_floats, row_labels
from trustkit.inputs.levels import are_same_levels, as_levels, require_wide
from trustkit.predictions.aspects import Aspect
from trustkit.predictions.base import Metric, require_few_columns
from trustkit.predictions.chunked import accepts_dask
from trustkit.predictions.few_quantiles import FewQuantiles
from trustkit.predictions.few_quantiles_link import FewQuantilesLink
from trustkit.predictions.gaussian import draw_scores
from trustkit.predictions.link import Link
from trustkit.predictions.mistakes import warn_if_reversed
from trustkit.predictions.scoring import ScoringRule, central_levels
from trustkit.support.checks import InputError, Mistake, require_numbers, warn


def squared_quantiles(a: "Quantiles", b: "Quantiles") -> np.ndarray:
    """The mean squared gap between their quantiles."""
    if not are_same_levels(a.levels, b.levels):
        raise ValueError(f"Quantiles must share their levels, but have {a.levels} and {b.levels}.")
    return ((a.values - b.values) ** 2).mean(axis=1)


class Quantiles(FewQuantiles):
    """Quantiles of each row's outcome, which say nothing of the shape between or beyond them.

    Each level is judged on its own, by how often the outcome falls below its quantile.

    Parameters
    ----------
    values : array-like of shape (n, levels)
        The quantiles, a column for each level. Rows in which they cross are sorted, with a warning.
    levels : sequence of float
        The level of each column, between 0 and 1. Columns are put in the order of their levels.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Quantiles([[1, 2, 4], [0, 3, 9]], levels=[0.1, 0.5, 0.9]).values[:, 1]
    array([2., 3.])
    """

    metrics: ClassVar[dict[str, Metric]] = {"squared_quantiles": squared_quantiles}
    scoring_rule = ScoringRule.PINBALL_LOSS
    has_normal_scores = True

    @accepts_dask
    def __init__(self, values: Any, *, levels: Any, nan_policy: str = "raise") -> None:
        require_few_columns(values, "values", "levels")
        require_wide(values, levels)
        table = as_floats(values, "values")
        given = as_levels(levels)
        if len(np.unique(given)) < len(given):
            raise InputError(f"levels must be distinct, but are {given}.", argument="levels")
        if table.ndim == 1 and len(given) == 1:
            table = table[:, None]
        if table.shape[1:] != given.shape:
            raise InputError(
                f"values must have shape (n, {len(given)}), a column for each of the levels, "
                f"but has {table.shape}.",
                "Is it transposed?",
                argument="values",
            )
        require_numbers(table, "values", nan_policy)
        super().__init__(
            {"values": _uncrossed(table[:, given.argsort()])},
            row_labels({"values": values}),
            levels=np.sort(given).tolist(),
        )

    @property
    def values(self) -> np.ndarray:
        return self._arrays["values"]

    @property
    def levels(self) -> np.ndarray:
        return np.array(self._settings["levels"])

    def with_values(self, values: np.ndarray) -> Self:
        return self.with_arrays({"values": values})

    # Residuals.

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        return tuple(Aspect.below_quantile(j, level) for j, level in enumerate(self.levels))

    def expected(self) -> np.ndarray:
        return self.row_levels().copy()

    def observed(self, y: np.ndarray) -> np.ndarray:
        return self.share_below(y)

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Below (0 or 1) minus the level. One draw for each row breaks all of its ties."""
        is_below = rng.random((len(y), 1)) < self.share_below(y)
        return is_below - self.levels

    def tie_range(self, y: np.ndarray) -> np.ndarray:
        return np.stack([y[:, None] < self.values, y[:, None] <= self.values]) - self.levels

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        levels = self.levels.astype(np.float32)[:, None]
        pit = rng.random((len(self), 1, n_resamples), dtype=np.float32)
        return (pit < levels) - levels

    def rank_edges(self) -> np.ndarray:
        return np.r_[0, self.levels, 1]

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Drawn from the outcome's bin between the quantiles."""
        n_exceeded = (self.residuals(y, rng) < 0).sum(axis=1)
        edges = self.rank_edges()
        return draw_scores(edges[n_exceeded], edges[n_exceeded + 1], rng)

    def coordinates(self) -> dict[str, np.ndarray]:
        middle = abs(self.levels - 0.5).argmin()
        named = {f"predicted {100 * self.levels[middle]:g}% quantile": self.values[:, middle]}
        if len(self.levels) > 1:
            named["predicted width"] = np.ptp(self.values, axis=1)
        return named

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        if len(self.levels) == 1:
            return {}
        is_below = residuals > 0
        return {"covered": (is_below[:, -1] & ~is_below[:, 0]).astype(float)}

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        warn_if_reversed(self.values.mean(axis=1), y, "values", "Is its sign right?")

    # Losses, coverage and repair.

    def loss(self, y: np.ndarray) -> np.ndarray:
        return self.pinball_loss(y)

    def crps(self, y: np.ndarray) -> np.ndarray:
        """Twice the mean pinball loss, which nears the integral as even levels grow many."""
        return 2 * self.pinball_loss(y)

    def central_level(self, wanted: float) -> float:
        return float(np.ptp(self.levels).round(9))

    def is_covered(
        self, y: np.ndarray, level: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        if len(self.levels) == 1:
            raise ValueError("coverage needs two quantiles, but there is one. Use tk.qce.")
        ends = self.levels[[0, -1]] if level is None else central_levels(level)
        return self.covered_between(y, ends, rng)

    def covered_between(
        self, y: np.ndarray, ends: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        below_lower, below_upper = self.share_below(y)[:, self.columns_of(ends)].T
        return below_upper - below_lower

    def link(self, y: np.ndarray) -> Link:
        return QuantileLink.learn(self, y)


def _uncrossed(table: np.ndarray) -> np.ndarray:
    """The same table, in which rows whose quantiles cross have been sorted, with a warning."""
    crossing = np.flatnonzero((table[:, 1:] < table[:, :-1]).any(axis=1))
    if len(crossing):
        most_rows_cross = 2 * len(crossing) > len(table)
        warn(
            f"Quantiles cross in {len(crossing)} of {len(table)} rows (first at row "
            f"{crossing[0]}), so those rows were sorted.",
            "Are the levels in the order of the columns?" if most_rows_cross else "",
            mistake=Mistake.CROSSING_QUANTILES,
            argument="values",
            rows=crossing,
        )
        table[crossing] = np.sort(table[crossing])
    return table


@dataclass(frozen=True)
class QuantileLink(FewQuantilesLink, saved_as="Quantiles"):
    """A shift, a stretch and a skew, for forecasts at the levels that it was fitted to."""

    kind = Quantiles

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        if not are_same_levels(prediction.levels, self.levels):
            raise ValueError(
                f"prediction must have the levels that were fitted, {np.round(self.levels, 9)}, "
                f"but has {prediction.levels.round(9)}. One level says nothing about another."
            )
