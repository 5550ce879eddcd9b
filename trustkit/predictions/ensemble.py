"""Ensembles and posterior-predictive draws."""

from typing import Any, Self

import numpy as np
from scipy import special

from trustkit.inputs.arrays import as_floats, row_labels
from trustkit.predictions.numeric import Numeric, normal_log_density, scores_from_tails
from trustkit.support.checks import require_finite


class Ensemble(Numeric):
    """Draws of each row's outcome, noise included: shape (n, members).

    The ensemble is calibrated if the outcome could be one more member. It is judged by the
    outcome's rank, so few members are no fault. `nan_policy="omit"` lets rows be missing.

    >>> Ensemble([[1, 2, 6], [0, 1, 2]]).mean
    array([3., 1.])
    """

    def __init__(self, samples: Any, *, nan_policy: str = "raise") -> None:
        draws = as_floats(samples, "samples")
        if draws.ndim != 2 or draws.shape[1] < 2:
            raise ValueError(
                f"samples must have shape (n, members), with at least 2 members, but has "
                f"{draws.shape}. For a mean and a standard deviation, use tk.Normal."
            )
        require_finite(draws, "samples", nan_policy)
        super().__init__({"samples": draws}, row_labels({"samples": samples}))

    @property
    def samples(self) -> np.ndarray:
        """Shape (n, members)."""
        return self._arrays["samples"]

    @property
    def mean(self) -> np.ndarray:
        return self.samples.mean(axis=1)

    @property
    def std(self) -> np.ndarray:
        return self.samples.std(axis=1, ddof=min(1, self.samples.shape[1] - 1))

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n_below = (self.samples < y[:, None]).sum(axis=1)
        n_tied = (self.samples == y[:, None]).sum(axis=1)
        pit = (n_below + rng.random(len(y)) * (n_tied + 1)) / (self.samples.shape[1] + 1)
        return scores_from_tails(pit, 1 - pit)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        """Of the normal with the members' mean and spread; NaN where the members all agree."""
        std = self.std
        return normal_log_density(y, self.mean, np.where(std > 0, std, np.nan))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        n_members = self.samples.shape[1]
        return np.sort(self.samples)[:, np.minimum(levels * n_members, n_members - 1).astype(int)]

    def quantile_edges(self) -> np.ndarray:
        return np.linspace(0, 1, self.samples.shape[1] + 1)

    def split(self) -> tuple[Self, Self]:
        """The two halves: a rank is uniform only among members that did not choose the row."""
        self._refuse_sorted_members()
        half = self.samples.shape[1] // 2
        guide, judge = (
            self._assemble({"samples": members}, self.row_index, {})
            for members in (self.samples[:, :half], self.samples[:, half:])
        )
        return guide, judge

    def _refuse_sorted_members(self) -> None:
        steps = np.diff(self.samples[:1000])
        log_orders = special.gammaln(1 + (steps != 0).any(axis=1) + (steps != 0).sum(axis=1))
        if ((steps >= 0).all() or (steps <= 0).all()) and log_orders.sum() > 30:
            raise ValueError(
                "samples must be in no order, but every row is sorted, so that half of the members "
                "is no fair draw. Shuffle draws with rng.permuted(samples, axis=1); "
                "for quantiles use tk.Interval."
            )
