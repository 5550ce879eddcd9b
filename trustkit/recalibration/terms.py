"""A function on the link's scale, written as a sum of terms that are each linear in features.

Bands are posteriors over such sums, and the saved repairs of `method="auto"` consist of one.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from trustkit.recalibration.blocks import Block, TermSpace
from trustkit.rows.basis import KernelBasis
from trustkit.saved.packing import joined, parted


@dataclass(frozen=True)
class Term:
    """Features for one output of the link, and the prior variance of their coefficients.

    A term with a basis is a Gaussian process over its columns. The term without one is a line: an
    intercept, and a slope on the prediction's own score.
    """

    output: int
    columns: tuple[int, ...] = ()
    basis: KernelBasis | None = None
    variance: float = 0.0

    def features(self, block: Block) -> np.ndarray:
        """Shape (row, rank), in float32. Features of x fade out beyond its fitted range."""
        if self.basis is None:
            return block.line(self.output, margin=0).astype(np.float32)
        points = block.space.points(block.filled, self.columns)
        features = self.basis.features(points, np.float32)
        reads_x = min(self.columns) < block.space.n_features
        if reads_x:
            features *= block.nearness.astype(np.float32)[:, None]
        return features


@dataclass(frozen=True)
class TermSum:
    """Terms, each with a vector of coefficients. Without terms the sum is zero."""

    terms: tuple[Term, ...]
    coefficients: tuple[np.ndarray, ...]

    @property
    def ranks(self) -> list[int]:
        """The number of coefficients of each term."""
        return [len(part) for part in self.coefficients]

    @property
    def spans(self) -> list[slice]:
        """Where each term's coefficients lie in `vector`."""
        ends = np.cumsum([0, *self.ranks])
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def vector(self) -> np.ndarray:
        """All coefficients, end to end."""
        return np.concatenate([np.empty(0), *self.coefficients])

    @property
    def prior_variances(self) -> np.ndarray:
        """The prior variance of each entry of `vector`."""
        return np.repeat([term.variance for term in self.terms], self.ranks)

    def with_vector(self, vector: np.ndarray) -> "TermSum":
        return replace(self, coefficients=tuple(vector[span] for span in self.spans))

    def for_output(self, output: int) -> "TermSum":
        """The terms that act on one output of the link."""
        kept = [i for i, term in enumerate(self.terms) if term.output == output]
        terms = tuple(self.terms[i] for i in kept)
        return TermSum(terms, tuple(self.coefficients[i] for i in kept))

    @classmethod
    def concatenate(cls, sums: list["TermSum"]) -> "TermSum":
        terms = tuple(term for each in sums for term in each.terms)
        coefficients = tuple(part for each in sums for part in each.coefficients)
        return cls(terms, coefficients)

    def features(self, block: Block) -> np.ndarray:
        """All terms' features side by side: shape (row, entry of `vector`), in float32."""
        no_columns = np.empty((len(block), 0), np.float32)
        return np.hstack([no_columns, *(term.features(block) for term in self.terms)])

    def eta(self, block: Block) -> np.ndarray:
        """The sum's value, of shape (row, output of the link)."""
        loadings = np.zeros((sum(self.ranks), block.space.link.n_outputs), np.float32)
        for term, span, part in zip(self.terms, self.spans, self.coefficients, strict=True):
            loadings[span, term.output] = part
        return (self.features(block) @ loadings).astype(float)

    def to_variables(self, space: TermSpace, name: str) -> dict[str, Any]:
        """Variables whose names begin with `name`, with one entry for each term."""
        dim = f"{name}_term"
        uses = np.zeros((len(self.terms), space.n_columns), dtype=bool)
        bandwidths = np.full(len(self.terms), np.inf)
        kernel_errors = np.zeros(len(self.terms))
        bases = []
        for i, term in enumerate(self.terms):
            if term.basis is not None:
                uses[i, list(term.columns)] = True
                bandwidths[i] = term.basis.bandwidth
                kernel_errors[i] = term.basis.error
                bases.append(term.basis)
        return {
            f"{name}_output": (dim, np.array([term.output for term in self.terms], dtype=int)),
            f"{name}_uses": ((dim, f"{name}_column"), uses),
            f"{name}_bandwidth": (dim, bandwidths),
            f"{name}_kernel_error": (dim, kernel_errors),
            f"{name}_variance": (dim, [term.variance for term in self.terms]),
            f"{name}_rank": (dim, np.array(self.ranks, dtype=int)),
            **joined(f"{name}_coefficients", self.coefficients),
            **joined(f"{name}_landmarks", (basis.landmarks for basis in bases)),
            **joined(f"{name}_whiteners", (basis.whitener for basis in bases)),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, space: TermSpace, name: str) -> "TermSum":
        uses = dataset[f"{name}_uses"].values
        ranks = dataset[f"{name}_rank"].values
        outputs = dataset[f"{name}_output"].values
        variances = dataset[f"{name}_variance"].values
        bandwidths = dataset[f"{name}_bandwidth"].values
        kernel_errors = dataset[f"{name}_kernel_error"].values

        n_landmarks = np.where(uses.any(axis=1), ranks, 0)  # a line has none
        landmark_shapes = np.column_stack([n_landmarks, uses.sum(axis=1)])
        whitener_shapes = np.column_stack([n_landmarks, n_landmarks])
        landmarks = parted(dataset, f"{name}_landmarks", landmark_shapes)
        whiteners = parted(dataset, f"{name}_whiteners", whitener_shapes)

        terms = []
        for i, is_used in enumerate(uses):
            columns = tuple(np.flatnonzero(is_used).tolist())
            basis = None
            if columns:
                n_coded = space.n_coded(columns)
                basis = KernelBasis(
                    landmarks[i], whiteners[i], bandwidths[i], kernel_errors[i], n_coded
                )
            terms.append(Term(int(outputs[i]), columns, basis, variances[i]))
        coefficients = parted(dataset, f"{name}_coefficients", ranks[:, None])
        return cls(tuple(terms), tuple(coefficients))
