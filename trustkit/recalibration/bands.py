"""How far the true bias could lie from the fitted one.

The fitted correction holds only the terms that the data demanded, so its own posterior would give
a band of width zero to a group of eleven that it had no reason to correct. The band comes from a
wider model instead, in which each column, and all columns together, may hide a further fault.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import coo_array
from scipy.special import ndtri

from trustkit.recalibration.auto.screening import suspect_columns
from trustkit.recalibration.auto.terms import Blocks, Correction, Fitted, Term, kernel_term
from trustkit.recalibration.blocks import (
    N_POSITIONS,
    Block,
    ObservedBlock,
    TermSpace,
    overdispersion,
)
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.recalibration.membership import recognised_shares
from trustkit.rows.checked import Rows
from trustkit.support.computing import Sums
from trustkit.support.results import joined, parted

HIDDEN_VARIANCE = 0.25  # a fault that went unseen is taken to be of half a logit or so
JOINT_RANK = 96  # of the term over all columns; more would cost as much as the repair
COARSE_ERROR = 0.05  # a basis that misses more of its kernel was cut short on purpose
NUDGE = 0.1  # of η: small, yet large enough to move a count's or an ensemble's effect
MOST_TABLES = 6  # of the learner's, the largest; each adds a few hundred coefficients
TABLE_VARIANCE = 1.0  # where a fault was found, a fit may have blurred away a whole logit of it
UNDERSMOOTHING = 0.5  # a kernel as wide as the fitted table's would share its blur
FINEST_WIDTH = 0.1  # standard deviations for each column; a basis cannot hold a narrower kernel
MARGIN = 0.5  # of its half-width, by which a band always reaches past the estimate


@dataclass(frozen=True)
class Doubt:
    """The normal posterior of what one output of a correction has left uncorrected."""

    remainder: Correction
    covariance: np.ndarray

    def features(self, block: Block, fine_variance: float = np.inf) -> np.ndarray:
        """The remainder's features, and last the prior's std in all directions that they miss.

        Terms with a prior variance of at least `fine_variance` are left out of that last column.
        """
        features = self.remainder.features(block)
        missed = np.zeros(len(block))
        for term, span in zip(self.remainder.terms, self.remainder.spans, strict=True):
            # A basis that is coarse by design says nothing of how strange a row is.
            if term.basis and term.basis.error < COARSE_ERROR and term.variance < fine_variance:
                missed += term.variance * (1 - (features[:, span] ** 2).sum(axis=1)).clip(0)
        return np.column_stack([features, np.sqrt(missed)])

    def moments(self, features: np.ndarray) -> np.ndarray:
        """(2, row): the mean and variance of η's error, for rows or for averages of rows."""
        features, missed = features[:, :-1], features[:, -1]
        variance = ((features @ self.covariance) * features).sum(axis=1).clip(0) + missed**2
        return np.stack([features @ self.remainder.vector, variance])


@dataclass(frozen=True)
class BiasBand:
    """A fitted correction, and the doubt about each of its outputs."""

    fitted: Fitted
    doubts: list[Doubt]
    # Files of formats 1 and 2 have none of these three allowances.
    margin: float = MARGIN
    group_variance: float = HIDDEN_VARIANCE  # of the fault of a group that x does not reveal
    fine_variance: float = TABLE_VARIANCE  # marks terms whose finest detail cancels in a group

    @classmethod
    def fit(cls, fitted: Fitted, terms: Sequence[Term], blocks: Blocks) -> "BiasBand":
        """`terms` are those that were found, whose sizes are in doubt as well."""
        hidden, n_outputs = _hidden_terms(fitted, blocks), blocks.space.link.n_outputs
        models = [_wider(terms, output, hidden, blocks) for output in range(n_outputs)]
        squares, weights, *sums = blocks.sum(partial(_block_sums, fitted, models))
        doubts, dispersions = [], overdispersion(squares, weights)
        for model, dispersion, gradient, information in zip(
            models, dispersions, sums[0::2], sums[1::2], strict=True
        ):
            precision = information / dispersion + np.diag(1 / model.variances)
            covariance = cho_solve(cho_factor(precision), np.eye(len(precision)))
            doubts.append(Doubt(model.with_vector(covariance @ gradient / dispersion), covariance))
        return cls(fitted, doubts)

    @classmethod
    def of_learner(cls, learned: LearnedCorrection, rows: Rows) -> "BiasBand":
        blocks = Blocks(learned.space, rows)
        tables = [item for p in learned.parts if p.smooth for item in p.smooth.tables.items()]
        largest = sorted(tables, key=lambda item: -np.ptp(item[1]))[:MOST_TABLES]
        terms = []
        for (output, *columns), table in largest:
            length = _length_scale(table, columns, blocks.probe)
            width = max(UNDERSMOOTHING * length, FINEST_WIDTH * len(columns))
            term = kernel_term(output, tuple(columns), width, blocks)
            terms.append(replace(term, variance=TABLE_VARIANCE))
        return cls.fit(learned, terms, blocks)

    def row_moments(self, block: Block) -> np.ndarray:
        """(2, row, output): the mean and variance of each row's error in η."""
        return np.stack([doubt.moments(doubt.features(block)) for doubt in self.doubts], axis=2)

    def group_moments(
        self, blocks: Iterable[tuple[np.ndarray, Block]], n_groups: int
    ) -> np.ndarray:
        """(2, group, output): the same for whole groups. Each block comes with its rows' groups."""
        sums = [np.zeros((n_groups, len(doubt.covariance) + 1)) for doubt in self.doubts]
        totals = np.zeros((len(self.doubts), n_groups, 1))
        tables, groups = [], []
        for codes, block in blocks:
            # A row counts by how much its effect moves with η.
            nudges = np.tile([[[-NUDGE]], [[NUDGE]]], (1, len(block), len(self.doubts)))
            paces = np.abs(np.subtract(*self.effects(block, nudges))) + 1e-300
            for output, doubt in enumerate(self.doubts):
                places = codes, np.arange(len(block))
                members = coo_array((paces[:, output], places), (n_groups, len(block)))
                sums[output] += members @ doubt.features(block, self.fine_variance)
                totals[output, :, 0] += members.sum(axis=1)
            varies = np.ptp(block.space.quantiles, axis=1) > 0  # others hold only rounding error
            tables.append(block.filled * varies)
            groups.append(codes)
        by_output = zip(self.doubts, sums, totals, strict=True)
        moments = np.stack([doubt.moments(part / total) for doubt, part, total in by_output], 2)

        # A group's own fault was learned only as far as the columns tell who belongs to it.
        unseen = 1 - recognised_shares(np.concatenate(tables), np.concatenate(groups), n_groups)
        moments[1] += self.group_variance * unseen[:, None] ** 2
        return moments

    def ends(self, block: Block, moments: np.ndarray, level: float) -> np.ndarray:
        """(4, row, output): the posterior's two ends as effects, then the margin on either side."""
        mean, variance = moments
        reach = ndtri((1 + level) / 2) * np.sqrt(variance)
        margin = self.margin * reach
        offsets = np.stack([mean - reach, mean + reach, -margin, margin, 0 * margin])
        *ends, below, above, fitted = self.effects(block, offsets)
        return np.stack([*ends, below - fitted, above - fitted])

    def effects(self, block: Block, offsets: np.ndarray) -> np.ndarray:
        """Each output's effect when its η alone is moved by `offsets`, (end, row, output)."""
        link, eta, effects = block.space.link, self.fitted(block), np.empty(offsets.shape)
        for end, output in np.ndindex(len(offsets), link.n_outputs):
            moved = eta.copy()
            moved[:, output] += offsets[end, :, output]
            after = link.apply(block.prediction, moved)
            effects[end, :, output] = link.effects(block.prediction, after)[:, output]
        return effects

    def to_variables(self, space: TermSpace) -> dict[str, Any]:
        remainders = [doubt.remainder for doubt in self.doubts]
        together = Correction(
            len(remainders),
            tuple(term for remainder in remainders for term in remainder.terms),
            tuple(part for remainder in remainders for part in remainder.coefficients),
        )
        covariances = joined("band_covariances", (doubt.covariance for doubt in self.doubts))
        settings = {
            "band_margin": self.margin,
            "band_group_variance": self.group_variance,
            "band_fine_variance": self.fine_variance,
        }
        return together.to_variables(space, "band") | covariances | settings

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, space: TermSpace, fitted: Fitted) -> "BiasBand":
        together = Correction.from_dataset(dataset, space, "band")
        remainders = [
            together.keeping([term.output == output for term in together.terms])
            for output in range(together.n_outputs)
        ]
        shapes = [(sum(remainder.ranks),) * 2 for remainder in remainders]
        return cls(
            fitted,
            list(map(Doubt, remainders, parted(dataset, "band_covariances", shapes))),
            float(dataset.get("band_margin", 0)),
            float(dataset.get("band_group_variance", 0)),
            float(dataset.get("band_fine_variance", np.inf)),
        )


def _length_scale(table: np.ndarray, columns: list[int], block: Block) -> float:
    """Over how many standard deviations of its columns a table varies; at most 1.

    For a Gaussian process this is its standard deviation over the root mean square of its slope.
    """
    space, lengths = block.space, [1.0]
    table = table.reshape([space.n_bins(column) for column in columns])
    bins = [block.bins(column) for column in columns]
    for axis, column in enumerate(columns):
        if space.is_category[column]:
            continue
        step = np.ptp(space.span(column)) / space.scale[column] / (N_POSITIONS - 1)
        starts = [*bins[:axis], bins[axis].clip(max=N_POSITIONS - 2), *bins[axis + 1 :]]
        slopes = np.diff(table, axis=axis)[*starts] / step
        if slopes.any():
            lengths.append(table[*bins].std() / np.sqrt(np.mean(slopes**2)))
    return min(lengths)


def _wider(terms: Sequence[Term], output: int, hidden: list[Term], blocks: Blocks) -> Correction:
    """One output's terms: the global map, a curve in its score, the hidden and the fitted ones."""
    curve = kernel_term(output, (blocks.space.n_features + output,), 1.0, blocks)
    kernels = [term for term in terms if term.output == output and term.basis is not None]
    model = Correction(blocks.space.link.n_outputs)
    for term in [Term(output), curve, *hidden, *kernels]:
        rank = term.basis.rank if term.basis else blocks.probe.line(output).shape[1]
        variance = max(term.variance, HIDDEN_VARIANCE)
        model = model.adding(replace(term, output=output, variance=variance), np.zeros(rank))
    return model


def _hidden_terms(fitted: Fitted, blocks: Blocks) -> list[Term]:
    """A term for each column of x, and one for all of them together."""
    space = blocks.space
    suspects = suspect_columns(fitted, blocks, np.ones(space.link.n_outputs))
    columns = [c for c in suspects if c < space.n_features]
    terms = [kernel_term(0, (c,), 0.5 if space.is_category[c] else 1.0, blocks) for c in columns]
    if columns:
        width = 0.5 * np.sqrt(len(columns))
        terms.append(kernel_term(0, tuple(sorted(columns)), width, blocks, JOINT_RANK))
    return terms


def _block_sums(fitted: Fitted, models: list[Correction], block: ObservedBlock) -> Sums:
    slopes = block.slopes(fitted(block))
    sums = [block.noise(slopes.gradient), slopes.weight.sum(axis=0)]
    for output, model in enumerate(models):
        features = model.features(block)
        weighted = features * np.sqrt(slopes.weight[:, [output]])
        sums += [slopes.gradient[:, output] @ features, weighted.T @ weighted]
    return tuple(sums)
