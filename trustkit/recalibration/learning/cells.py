"""Rows as the learner reads them: each column in bins, and the directions that it may move η in."""

from functools import cache, cached_property

import numpy as np

from trustkit.recalibration.blocks import CERTAINTY_SCALE, Block
from trustkit.rows.basis import gaussian_kernel

N_POSITIONS = 128  # so fine that rounding to them costs less than one fitted parameter
REACH = 6.0  # standard deviations; rows further out share the last position
STRAIGHT = np.inf
WIDTHS = (1 / 48, 1 / 24, 1 / 12, 1 / 6, 1 / 3, STRAIGHT)  # as shares of a column's span
MAX_LEVELS = 1200  # the joint fit is cubic in them, so rarer levels are left to the trees
N_COARSE_HILLS = 96


class Cells:
    """The learner's outputs are those of the link and, for several classes, one more.

    That last one multiplies all log probabilities, as an inverse temperature does. It has the logit
    of the confidence for its score.
    """

    def __init__(self, block: Block) -> None:
        self.block, self.space, self.table = block, block.space, block.table_with_gaps
        self.has_temperature = self.space.has_temperature
        self.n_outputs = self.space.link.n_outputs + self.has_temperature
        self._bins: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def sharpening(self) -> np.ndarray:
        """How η moves with the inverse temperature, (row, class)."""
        scores = self.table[:, self.space.n_features :][:, : self.space.link.n_outputs]
        return scores - scores.max(axis=1, keepdims=True)

    def eta(self, outputs: np.ndarray) -> np.ndarray:
        """The link's η, from the learner's outputs."""
        if self.has_temperature:
            return outputs[:, :-1] + outputs[:, -1:] * self.sharpening
        return outputs

    def n_bins(self, column: int) -> int:
        """A bin for each position or category, then one for missing and one for unseen values."""
        is_category = self.space.is_category[column]
        return 2 + (len(self.space.columns.categories[column]) if is_category else N_POSITIONS)

    def bins(self, columns: tuple[int, ...]) -> np.ndarray:
        """Each row's place in the flattened table over one or two columns."""
        if len(columns) == 2:
            return self.bins(columns[:1]) * self.n_bins(columns[1]) + self.bins(columns[1:])
        (column,) = columns
        if column not in self._bins:
            values, size = self.table[:, column], self.n_bins(column)
            if not self.space.is_category[column]:
                low, high = self.span(column)
                values = np.rint((values.clip(low, high) - low) / (high - low) * (N_POSITIONS - 1))
            self._bins[column] = np.nan_to_num(values, nan=size - 2).astype(int) % size
        return self._bins[column]

    def histogram(self, columns: tuple[int, ...], values: np.ndarray) -> np.ndarray:
        shape = [self.n_bins(column) for column in columns]
        return np.bincount(self.bins(columns), values, np.prod(shape)).reshape(shape)

    def span(self, column: int) -> tuple[float, float]:
        """The values of a numeric column's first and last position."""
        reach = self.space.centre[column] + np.array([-REACH, REACH]) * self.space.scale[column]
        low, high = reach.clip(*self.space.quantiles[column, [0, -1]])
        return (low, high) if low < high else (reach[0], reach[1])

    def line(self, output: int) -> np.ndarray:
        """(row, feature): 1, the output's standardised score, and flags on exact 0 and 1."""
        column = self.space.n_features + output
        centre, scale = self.space.centre[column], self.space.scale[column]
        # A slope is trusted a little way beyond the scores that were seen, and then held.
        ends = self.space.quantiles[column, [0, -1]] + [-scale, scale]
        score = (self.table[:, column].clip(*ends) - centre) / scale
        flags = self.block.certainties
        own = flags[:, output] if output < flags.shape[1] else 0 * flags[:, 0]
        return np.column_stack([np.ones(len(self)), score, CERTAINTY_SCALE * own])


def kernel_factors(cells: Cells, column: int) -> dict[float, np.ndarray]:
    """For each width, a kernel's features: orthogonal over the rows, and strongest first.

    A category has one feature for each level, whose coefficients are shrunken effects.
    """
    shares = cells.histogram((column,), np.ones(len(cells))) / len(cells)
    n_occupied = np.count_nonzero(shares)
    if cells.space.is_category[column]:
        levels = np.argsort(-shares, kind="stable")[: min(n_occupied, MAX_LEVELS)]
        return {STRAIGHT: (np.arange(len(shares))[:, None] == levels).astype(np.float32)}
    factors = {}
    for width in WIDTHS if n_occupied > 8 else WIDTHS[-3:] if n_occupied > 2 else WIDTHS[-1:]:
        centred = _kernel_factor(width) - shares @ _kernel_factor(width)
        centred[N_POSITIONS:] *= shares[N_POSITIONS:, None] > 0  # nothing is known of new gaps
        powers, turn = np.linalg.eigh((centred.T * shares) @ centred)
        factors[width] = (centred @ turn[:, powers > 1e-6][:, ::-1]).astype(np.float32)
    return factors


def patch_profiles(cells: Cells, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Each level of a category, or hills and every range of positions; with their log priors."""
    if cells.space.is_category[column]:
        n_levels = cells.n_bins(column) - 1
        return np.eye(n_levels + 1, n_levels, dtype=np.float32), np.zeros(n_levels)
    return _hills_and_ranges()


@cache
def _kernel_factor(width: float) -> np.ndarray:
    """Features whose inner products are the kernel between positions, and a flag for missing."""
    positions = np.linspace(-0.5, 0.5, N_POSITIONS)[:, None]
    factor = 4 * positions
    if width != STRAIGHT:
        powers, directions = np.linalg.eigh(gaussian_kernel(positions, positions, width))
        strong = powers > 1e-4 * powers[-1]
        factor = directions[:, strong] * np.sqrt(powers[strong])
    factor = np.pad(factor, ((0, 2), (0, 1)))
    factor[N_POSITIONS, -1] = 1
    return factor


@cache
def _hills_and_ranges() -> tuple[np.ndarray, np.ndarray]:
    positions = np.arange(N_POSITIONS)[:, None]
    coarse = [gaussian_kernel(positions, positions[::4], width) for width in (5, 10, 20)]
    fine = [gaussian_kernel(positions, positions, width) for width in (3.5, 5, 7, 10, 14, 20)]
    low, high = np.triu_indices(N_POSITIONS)
    families = np.hstack(coarse + fine), (low <= positions) & (positions <= high)
    prior = np.concatenate([np.full(f.shape[1], -np.log(f.shape[1])) for f in families])
    shapes = np.pad(np.hstack(families, dtype=np.float32), ((0, 2), (0, 0)))
    return shapes * (shapes > 1e-4), prior
