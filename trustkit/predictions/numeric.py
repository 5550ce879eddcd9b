"""The base of a user's own kind that predicts a number."""

import numpy as np

from trustkit.predictions.distributional import Distributional
from trustkit.predictions.link import Link
from trustkit.predictions.rescaled import RescaledLink


class Numeric(Distributional):
    """A distribution over numbers that needs no link of its own.

    A subclass defines `mean`, `std`, `normal_scores`, `log_density` and `quantiles`. It is repaired
    by a shift and a stretch of its normal scores if it predicts one number, and its `quantiles`
    take a level for each row. Otherwise it can only be audited.
    """

    def link(self, y: np.ndarray) -> Link:
        if self.outputs or not self._takes_a_level_per_row():
            return super().link(y)
        return RescaledLink(["y"])

    def _takes_a_level_per_row(self) -> bool:
        try:
            medians = self[[0, 0]].quantiles(np.full((2, 1), 0.5))
        except (ValueError, IndexError):
            return False
        return medians.shape == (2, 1)
