"""Rows as the learner reads them: each column in bins, and the directions that it may move η in."""

from functools import cached_property

import numpy as np

from trustkit.recalibration.blocks import CERTAINTY_SCALE, Block

N_POSITIONS = 128  # so fine that rounding to them costs less than one fitted parameter
REACH = 6.0  # standard deviations; rows further out share the last position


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
