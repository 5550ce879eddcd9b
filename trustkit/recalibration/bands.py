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
from trustkit.recalibration.blocks import Block, ObservedBlock, TermSpace, overdispersion
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.rows.checked import Rows
from trustkit.support.computing import Sums
from trustkit.support.results import joined, parted

HIDDEN_VARIANCE = 0.25  # a fault that went unseen is taken to be of half a logit or so
JOINT_RANK = 96  # of the term over all columns; more would cost as much as the repair
COARSE_ERROR = 0.05  # a basis that misses more of its kernel was cut short on purpose
NUDGE = 0.1  # of η: small, yet large enough to move a count's or an ensemble's effect
MOST_TABLES = 6  # of the learner's, the largest; each adds a few hundred coefficients
TABLE_WIDTH = 0.3  # standard deviations for each column: narrow enough to follow such a table


@dataclass(frozen=True)
class Doubt:
    """The normal posterior of what one output of a correction has left uncorrected."""

    remainder: Correction
    covariance: np.ndarray

    def features(self, block: Block) -> np.ndarray:
        """The remainder's features, and last the prior's std in all directions that they miss."""
        features = self.remainder.features(block)
        missed = np.zeros(len(block))
        for term, span in zip(self.remainder.terms, self.remainder.spans, strict=True):
            # A basis that is coarse by design says nothing of how strange a row is.
            if term.basis is not None and term.basis.error < COARSE_ERROR:
                missed += term.variance * (1 - (features[:, span] ** 2).sum(axis=1)).clip(0)
        return np.column_stack([features, np.sqrt(missed)])

    def ends(self, features: np.ndarray, level: float) -> np.ndarray:
        """(2, row): how far η could be off either way, for rows or for averages of rows."""
        features, missed = features[:, :-1], features[:, -1]
        variance = ((features @ self.covariance) * features).sum(axis=1).clip(0) + missed**2
        scores = ndtri([(1 - level) / 2, (1 + level) / 2])
        return features @ self.remainder.vector + np.outer(scores, np.sqrt(variance))


@dataclass(frozen=True)
class BiasBand:
    """A fitted correction, and the doubt about each of its outputs."""

    fitted: Fitted
    doubts: list[Doubt]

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
        terms = [
            kernel_term(output, tuple(columns), TABLE_WIDTH * len(columns), blocks)
            for (output, *columns), _ in largest
        ]
        return cls.fit(learned, terms, blocks)

    def rows(self, block: Block, level: float) -> np.ndarray:
        """(2, row, output): the ends of each row's band, as effects."""
        offsets = [doubt.ends(doubt.features(block), level) for doubt in self.doubts]
        return self.effects(block, np.stack(offsets, axis=2))

    def group_offsets(
        self, blocks: Iterable[tuple[np.ndarray, Block]], n_groups: int, level: float
    ) -> np.ndarray:
        """(2, group, output): how far the η of a whole group could be off."""
        sums = [np.zeros((n_groups, len(doubt.covariance) + 1)) for doubt in self.doubts]
        totals = np.zeros((len(self.doubts), n_groups, 1))
        for codes, block in blocks:
            # A row counts by how much its effect moves with η.
            nudges = np.tile([[[-NUDGE]], [[NUDGE]]], (1, len(block), len(self.doubts)))
            paces = np.abs(np.subtract(*self.effects(block, nudges))) + 1e-300
            for output, doubt in enumerate(self.doubts):
                places = codes, np.arange(len(block))
                members = coo_array((paces[:, output], places), (n_groups, len(block)))
                sums[output] += members @ doubt.features(block)
                totals[output, :, 0] += members.sum(axis=1)
        means = (part / total for part, total in zip(sums, totals, strict=True))
        return np.stack([d.ends(m, level) for d, m in zip(self.doubts, means, strict=True)], axis=2)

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
        return together.to_variables(space, "band") | covariances

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, space: TermSpace, fitted: Fitted) -> "BiasBand":
        together = Correction.from_dataset(dataset, space, "band")
        remainders = [
            together.keeping([term.output == output for term in together.terms])
            for output in range(together.n_outputs)
        ]
        shapes = [(sum(remainder.ranks),) * 2 for remainder in remainders]
        return cls(
            fitted, list(map(Doubt, remainders, parted(dataset, "band_covariances", shapes)))
        )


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
