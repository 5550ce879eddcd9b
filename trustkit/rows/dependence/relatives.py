"""Whether the rows of a group share their noise, as the visits of one person do.

Relatives err alike, and that likeness ends abruptly at the edge of their group. A fault of the
model would carry on into the groups that lie next to it. In the terms of geostatistics, the
variogram has a nugget.
"""

from typing import NamedTuple

import numpy as np

from trustkit.rows.dependence.errors import CONFIRMED, SIGNIFICANT, Errors, standard_error
from trustkit.support.computing import sum_by

_FEWEST_GROUPS = 15  # with several rows; fewer give no standard error
_LEAST_UNEXPLAINED = 0.5  # of the nugget, once trees have predicted it from other groups


class Groups(NamedTuple):
    """A partition of the rows, and which of its groups are alike in their features."""

    of_row: np.ndarray  # (row,), numbered from 0
    adjacent: np.ndarray  # (group, side): the nearest other groups
    beyond: np.ndarray  # (group, side): groups at least twice as far in squared distance


class Nugget(NamedTuple):
    """For each channel, the variance that the rows of a group share."""

    total: np.ndarray  # summed over the rows, all but one of each group
    standard_error: np.ndarray
    share: np.ndarray  # of the whole variance
    likeness: np.ndarray  # the z score of γ1 - γ0 alone

    def is_at_least(self, share: np.ndarray | float) -> np.ndarray:
        """Whether it is significant, and estimated to be as large as this."""
        is_confirmed = self.total >= CONFIRMED * self.standard_error
        return (self.likeness >= SIGNIFICANT) & is_confirmed & (self.share >= share)


def nugget(values: np.ndarray, groups: Groups) -> Nugget:
    """Estimate (γ1 - γ0) - max(γ2 - γ1, 0) for each column of `values`, (row, channel).

    γ is half the mean squared difference between two rows: γ0 within a group, γ1 between adjacent
    groups, and γ2 between those beyond. A fault adds as much to the second step as to the first,
    or more, so the second term takes it out.
    """
    sizes = np.bincount(groups.of_row)
    repeats = sizes - 1.0
    if np.count_nonzero(repeats) < _FEWEST_GROUPS:
        nothing = np.zeros(values.shape[1])
        return Nugget(total=nothing, standard_error=nothing + 1, share=nothing, likeness=nothing)
    means = sum_by(groups.of_row, values, len(sizes)) / sizes[:, None]
    squares = sum_by(groups.of_row, values**2, len(sizes)) / sizes[:, None]

    def between(others: np.ndarray) -> np.ndarray:
        """Each group's γ with those `others`, times its number of repeats."""
        differences = squares + squares[others.T] - 2 * means * means[others.T]
        return repeats[:, None] * differences.mean(axis=0) / 2

    within = sizes[:, None] * (squares - means**2)
    adjacent = between(groups.adjacent)
    first_step = adjacent - within
    second_step = between(groups.beyond) - adjacent
    jumps = first_step - np.where(second_step.sum(axis=0) > 0, second_step, 0)
    total = jumps.sum(axis=0)
    share = total / np.maximum(adjacent.sum(axis=0), 1e-12)
    likeness = first_step.sum(axis=0) / standard_error(first_step, repeats)
    return Nugget(total, standard_error(jumps, repeats), share, likeness)


def share_noise(errors: Errors, groups: Groups, least_share: float) -> bool:
    """Whether there is a nugget, both in the errors and in what other groups cannot explain."""
    found = nugget(errors.values, groups)
    for channel in np.flatnonzero(found.is_at_least(least_share)).tolist():
        remainder = errors.unexplained(groups.of_row, channel)
        least_left = max(least_share, _LEAST_UNEXPLAINED * found.share[channel])
        if nugget(remainder[:, None], groups).is_at_least(least_left).item():
            return True
    return False
