"""A correction on the link scale, written as a sum of terms that are each linear in features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any

import numpy as np
import xarray as xr

from trustkit.recalibration.blocks import BLOCK_ROWS, Block, ObservedBlock, TermSpace, row_slices
from trustkit.rows.basis import MAX_CANDIDATES, KernelBasis
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.support.computing import Sums, add_up, spread_rows
from trustkit.support.results import joined, parted

MAX_RANK = 256  # a fit is cubic in the ranks of its terms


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
            return block.line(self.output, margin=0).astype(np.float32)
        features = self.basis.features(block.space.points(block.filled, self.columns), np.float32)
        if min(self.columns) < block.space.n_features:
            features *= block.nearness.astype(np.float32)[:, None]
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
    def n_kernels(self) -> int:
        return sum(term.basis is not None for term in self.terms)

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
        if block.kept.get("terms") != key:
            none = np.empty((len(block), 0), np.float32)
            features = np.hstack([none, *(term.features(block) for term in self.terms)])
            block.kept.update(terms=key, features=features)
        return block.kept["features"]

    def combine(self, features: np.ndarray) -> np.ndarray:
        """η, of shape (rows, outputs), from the rows' `features`."""
        loadings = self.vector[:, None] * (self.outputs[:, None] == np.arange(self.n_outputs))
        return (features @ loadings.astype(np.float32)).astype(float)

    def __call__(self, block: Block) -> np.ndarray:
        return self.combine(self.features(block))

    def to_variables(self, space: TermSpace, name: str) -> dict[str, Any]:
        terms, dim = self.terms, f"{name}_term"
        bases = [term.basis for term in terms if term.basis is not None]
        uses = [[column in term.columns for column in range(space.n_columns)] for term in terms]
        return {
            f"{name}_output": (dim, np.array([term.output for term in terms], dtype=int)),
            f"{name}_uses": ((dim, "column"), np.reshape(uses, (-1, space.n_columns)) > 0),
            f"{name}_bandwidth": (dim, [t.basis.bandwidth if t.basis else np.inf for t in terms]),
            f"{name}_kernel_error": (dim, [t.basis.error if t.basis else 0.0 for t in terms]),
            f"{name}_variance": (dim, [term.variance for term in terms]),
            f"{name}_rank": (dim, np.array(self.ranks, dtype=int)),
            **joined(f"{name}_coefficients", self.coefficients),
            **joined(f"{name}_landmarks", (basis.landmarks for basis in bases)),
            **joined(f"{name}_whiteners", (basis.whitener for basis in bases)),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, space: TermSpace, name: str) -> "Correction":
        outputs, uses, bandwidths, errors, variances, ranks = (
            dataset[f"{name}_{part}"].values
            for part in ("output", "uses", "bandwidth", "kernel_error", "variance", "rank")
        )
        landmarks = parted(dataset, f"{name}_landmarks", np.c_[ranks, uses.sum(axis=1)])
        whiteners = parted(dataset, f"{name}_whiteners", np.c_[ranks, ranks * uses.any(axis=1)])
        terms = []
        for i, flags in enumerate(uses):
            columns = tuple(np.flatnonzero(flags).tolist())
            basis = KernelBasis(
                landmarks[i], whiteners[i], bandwidths[i], errors[i], space.n_coded(columns)
            )
            terms.append(Term(int(outputs[i]), columns, basis if columns else None, variances[i]))
        coefficients = parted(dataset, f"{name}_coefficients", ranks[:, None])
        return cls(space.link.n_outputs, tuple(terms), tuple(coefficients))


Fitted = Callable[[Block], np.ndarray]  # any correction: it gives a block's η


class Blocks:
    """A sample of the calibration rows, kept ready; or `everything`, read again for each sum."""

    def __init__(
        self, space: TermSpace, sample: Rows, everything: ChunkedRows | None = None
    ) -> None:
        self.space, self._everything = space, everything
        slices = row_slices(len(sample)) if everything is None else []
        self._kept = [ObservedBlock(space, sample[rows]) for rows in slices]
        few = sample[spread_rows(len(sample), MAX_CANDIDATES)]
        self.probe = Block(space, few.x.values, few.prediction)

    def sum(self, summands: Callable[[ObservedBlock], Sums]) -> Sums:
        if self._everything is None:
            return add_up(map(summands, self._kept)) or ()
        space = self.space  # workers need nothing else of this object
        return self._everything.sum(
            lambda rows, _: summands(ObservedBlock(space, rows)), "Fitting", piece_rows=BLOCK_ROWS
        )

    def points(self, columns: tuple[int, ...]) -> np.ndarray:
        return self.space.points(self.probe.filled, columns)


def kernel_term(
    output: int,
    columns: tuple[int, ...],
    bandwidth: float,
    blocks: Blocks,
    max_rank: int = MAX_RANK,
) -> Term:
    # A wide kernel bends only through its faintest directions, so it needs them all the more.
    tolerance = 3e-3 / np.clip(bandwidth, 1, 4) ** 3
    if n_coded := blocks.space.n_coded(columns):
        tolerance /= 30  # or a rare category would get no landmark
    points = blocks.points(columns)
    basis = KernelBasis.fit(
        points, float(bandwidth), max_rank=max_rank, tolerance=tolerance, n_coded=n_coded
    )
    return Term(output, columns, basis)
