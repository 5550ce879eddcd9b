"""Ensembles and posterior-predictive draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from trustkit.inputs.arrays import as_floats, row_labels
from trustkit.predictions.link import (
    Likelihood,
    Link,
    Slopes,
    eta_for,
    truncated_moments,
    typical,
    typical_error,
)
from trustkit.predictions.numeric import Numeric, normal_log_density, scores_from_tails
from trustkit.support.checks import require_finite


class Ensemble(Numeric):
    """Draws of each row's outcome, noise included: shape (n, members).

    The ensemble is calibrated if the outcome could be one more member. It is judged by the
    outcome's rank, so few members are no fault. `nan_policy="omit"` lets rows be missing.

    >>> Ensemble([[1, 2, 6], [0, 1, 2]]).mean
    array([3., 1.])
    """

    loss_name = "CRPS"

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

    def loss(self, y: np.ndarray) -> np.ndarray:
        n_members = self.samples.shape[1]
        errors, levels = (
            np.sort(self.samples) - y[:, None],
            (np.arange(n_members) + 0.5) / n_members,
        )
        return 2 * (errors * ((errors > 0) - levels)).mean(axis=1)

    def link(self, y: np.ndarray) -> Link:
        return EnsembleLink(["y"], typical_error(self, y), typical(self.std))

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


@dataclass(frozen=True)
class EnsembleLink(Link):
    """All members move by unit η, and spread about their mean by exp(η), until ranks are uniform.

    Half of the members describe the row and the outcome is ranked among the others, since a rank
    is not uniform given the members that it was taken among.
    """

    unit: list[float]
    typical_std: float

    kind = Ensemble

    @property
    def n_outputs(self) -> int:
        return 2

    def _steady_std(self, guide: Ensemble) -> np.ndarray:
        """The spread of a few members is noisy, and can be zero; two typical members steady it."""
        freedom = guide.samples.shape[1] - 1
        return np.sqrt((freedom * guide.std**2 + 2 * self.typical_std**2) / (freedom + 2))

    def scores(self, prediction: Ensemble) -> np.ndarray:
        guide, _ = prediction.split()
        return np.column_stack([guide.mean, np.log(self._steady_std(guide))])

    def likelihood(self, prediction: Ensemble, y: np.ndarray) -> Likelihood:
        guide, judge = prediction.split()
        centre, std = prediction.mean, self._steady_std(guide)
        error, members = y - centre, judge.samples - centre[:, None]
        can_spread = np.ptp(prediction.samples, axis=1) > 0
        edges = special.ndtri(np.linspace(0, 1, members.shape[1] + 2))
        first, second = truncated_moments(edges[:-1], edges[1:])
        information = np.mean(first**2), np.mean((second - 1) ** 2)

        def slopes(eta: np.ndarray) -> Slopes:
            stretch = np.exp(eta[:, 1])
            moved = ((error - self.unit * eta[:, 0]) / stretch)[:, None]
            below, at_most = (members < moved).sum(axis=1), (members <= moved).sum(axis=1)
            z, squared = truncated_moments(edges[below], edges[at_most + 1])
            reach = np.column_stack([self.unit / (std * stretch), can_spread])
            return Slopes(reach * np.column_stack([z, squared - 1]), reach**2 * information)

        return slopes

    def errors(self, prediction: Ensemble, eta: np.ndarray) -> np.ndarray:
        location = self.unit * eta[:, 0] / self._steady_std(prediction)
        return np.column_stack([location, np.exp(eta[:, 1])])

    def apply(self, prediction: Ensemble, eta: np.ndarray) -> Ensemble:
        deviations = prediction.samples - prediction.mean[:, None]
        change = self.unit * eta[:, :1] + np.expm1(eta[:, 1:]) * deviations
        return prediction.with_arrays({"samples": prediction.samples + change})

    def offset(self, prediction: Ensemble, bias: np.ndarray) -> Ensemble:
        return self.apply(prediction, eta_for(bias, prediction.std / self.unit))

    def effects(self, before: Ensemble, after: Ensemble) -> np.ndarray:
        can_spread = np.ptp(before.samples, axis=1) > 0
        ratio = np.divide(after.std, before.std, out=np.ones(len(before)), where=can_spread)
        return np.column_stack([after.mean - before.mean, ratio])
