"""A correction on the link scale, written as a sum of terms that are each linear in features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from trustkit.recalibration.blocks import Block
from trustkit.rows.basis import KernelBasis


@dataclass(frozen=True)
class Term:
    """Features for one output of the link, and the prior variance of their coefficients.

    A term with a basis is a Gaussian process over its columns. The term without one is the
    global map: an intercept, and a slope on the prediction's own score.
    """

    output: int
    columns: tuple[int, ...] = ()
    basis: KernelBasis | None = None
    variance: float = 0.0
    is_focused: bool = False
    """Whether the landmarks were put where the data had shown a fault."""

    def features(self, block: Block) -> np.ndarray:
        """Shape (row, rank), in float32."""
        if self.basis is None:
            return block.global_features(self.output).astype(np.float32)
        features = self.basis.features(block.points(self.columns), np.float32)
        features *= block.fade(self.columns).astype(np.float32)[:, None]
        return features


@dataclass(frozen=True)
class Correction:
    """η(row) for every output of the link. Without terms it is zero, and changes nothing."""

    n_outputs: int
    terms: tuple[Term, ...] = ()
    coefficients: tuple[np.ndarray, ...] = ()

    @property
    def is_identity(self) -> bool:
        return not self.terms

    @property
    def ranks(self) -> list[int]:
        return [len(part) for part in self.coefficients]

    @property
    def spans(self) -> list[slice]:
        """Where each term's coefficients lie when all are put end to end."""
        ends = np.cumsum([0, *self.ranks])
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def vector(self) -> np.ndarray:
        return np.concatenate([np.empty(0), *self.coefficients])

    @property
    def outputs(self) -> np.ndarray:
        """The output that each coefficient acts on."""
        return np.repeat([term.output for term in self.terms], self.ranks).astype(int)

    @property
    def variances(self) -> np.ndarray:
        """The prior variance of each coefficient."""
        return np.repeat([term.variance for term in self.terms], self.ranks)

    def with_vector(self, vector: np.ndarray) -> "Correction":
        return replace(self, coefficients=tuple(vector[span] for span in self.spans))

    def adding(self, term: Term, coefficients: np.ndarray) -> "Correction":
        return Correction(self.n_outputs, (*self.terms, term), (*self.coefficients, coefficients))

    def keeping(self, kept: Sequence[bool] | np.ndarray) -> "Correction":
        terms, coefficients = compress(self.terms, kept), compress(self.coefficients, kept)
        return Correction(self.n_outputs, tuple(terms), tuple(coefficients))

    def features(self, block: Block) -> np.ndarray:
        """All terms' features side by side. The block keeps them while the terms stay the same."""
        key = [(term.output, term.columns, term.basis) for term in self.terms]
        if block.kept_features[0] != key:
            none = np.empty((len(block), 0), np.float32)
            block.kept_features = key, np.hstack([none, *(t.features(block) for t in self.terms)])
        return block.kept_features[1]

    def combine(self, features: np.ndarray) -> np.ndarray:
        """η, of shape (rows, outputs), from the rows' `features`."""
        loadings = self.vector[:, None] * (self.outputs[:, None] == np.arange(self.n_outputs))
        return (features @ loadings.astype(np.float32)).astype(float)

    def __call__(self, block: Block) -> np.ndarray:
        return self.combine(self.features(block))
