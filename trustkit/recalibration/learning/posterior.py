"""The joint fit of one output's smooth terms, by Newton's method and marginal likelihood."""

from collections import defaultdict
from collections.abc import Hashable
from copy import copy
from itertools import compress, pairwise

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import coo_array
from scipy.special import roots_sh_legendre

from trustkit.recalibration.blocks import BLOCK_ROWS, MAX_STEP, gram
from trustkit.recalibration.learning.objective import Objective, Pull, dispersion
from trustkit.recalibration.learning.terms import Piece, Term, shared_out

MAX_VARIANCE = 100.0  # as good as a flat prior, yet it keeps a separable fit finite
# Rounds of tuning. Each is cubic in the number of coefficients, so large fits get few; small ones
# get many, or a faint term would be dropped before its variance has settled.
FEW_ROUNDS, MANY_ROUNDS, LARGE_FIT = 3, 6, 300


class Posterior:
    """The terms of one output, and the normal approximation to their coefficients.

    What the rows of a cluster share is a random effect. It is integrated out, so that it is no
    evidence for a term, and no part of the correction.
    """

    def __init__(self, objective: Objective, output: int) -> None:
        self.objective, self.cells, self.output = objective, objective.cells, output
        self.tried: set[Hashable] = set()
        self.terms: list[Term] = []
        self._dispersion, self._shared_variance = 1.0, 0.0
        self._is_seen: np.ndarray | bool = True
        self._by_fold = np.zeros((objective.n_folds, 0, 0), np.float32)

    @property
    def vector(self) -> np.ndarray:
        return np.concatenate([np.empty(0), *(term.coefficients for term in self.terms)])

    @property
    def spans(self) -> list[slice]:
        ends = np.cumsum([0, *(len(term.coefficients) for term in self.terms)])
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def precision(self) -> np.ndarray:
        """Of each coefficient's prior."""
        sizes = [len(term.coefficients) for term in self.terms]
        return np.repeat([1 / term.variance for term in self.terms], sizes)

    def values(self, vector: np.ndarray) -> np.ndarray:
        each = (piece.values(self.cells, own) for piece, own in shared_out(self.terms, vector))
        return sum(each, np.zeros(len(self.cells)))

    def values_within(self, columns: tuple[int, ...]) -> np.ndarray:
        """The part of the fit that looks at these columns and no others."""
        pieces = shared_out(self.terms, self.vector)
        inside = [
            np.full(p.rank, bool(p.columns) and {*p.columns} <= {*columns}) for p, _ in pieces
        ]
        return self.values(self.vector * np.concatenate([np.empty(0), *inside]))

    def sizes(self, pull: Pull) -> dict[int, float]:
        """Roughly the nats that the pieces which look at each column have gained."""
        sizes: dict[int, float] = defaultdict(float)
        for piece, own in shared_out(self.terms, self.vector):
            size = pull.weight @ piece.values(self.cells, own) ** 2 / 2
            for column in piece.columns:
                sizes[column] += size
        return sizes

    @property
    def pieces(self) -> list[Piece]:
        return [piece for term in self.terms for piece in term.pieces]

    def pull(self, outputs: np.ndarray, *, renew: bool = False) -> Pull:
        """With `renew`, the noise of rows and of clusters is estimated again."""
        (pull,) = self.objective.pulls(outputs, [self.output])
        if renew:
            self._dispersion = dispersion(pull)
        pull = Pull(pull.gradient / self._dispersion, pull.weight / self._dispersion)
        if renew and self.objective.clusters is not None:
            self._shared_variance = _shared_variance(pull, self.objective.clusters)
        return pull

    def renew(self, outputs: np.ndarray, *, prune: bool) -> None:
        """Take the information at `outputs`, and retune."""
        if self.terms:
            pull = self.pull(outputs, renew=True)
            self._by_fold = self._information_by_fold(pull.weight)
            self.retune(outputs, pull, prune=prune)

    def retune(self, outputs: np.ndarray, pull: Pull, *, prune: bool) -> None:
        """Set the variances by marginal likelihood, and perhaps drop terms, from `outputs` too."""
        information, start = self._by_fold.sum(axis=0, dtype=float), self.vector
        target = self._gradient(pull) + information @ start
        n_rounds = FEW_ROUNDS if len(start) > LARGE_FIT else MANY_ROUNDS
        mean, self._root = self._tuned(information, target, n_rounds)
        if not prune or all(kept := self._worth_keeping(mean, self._root)):
            return
        own = np.repeat(kept, [len(term.coefficients) for term in self.terms])
        outputs[:, self.output] -= self.values(start)
        self.terms, self._by_fold = (
            list(compress(self.terms, kept)),
            self._by_fold.compress(own, 1).compress(own, 2),
        )
        if self.terms:
            # The others take over what they can of the dropped terms, so that η hardly moves.
            remaining = information[own][:, own]
            self._root = self._tuned(remaining, target[own], 1)[1]
            taken_over = self._root @ (information[own][:, ~own] @ start[~own] @ self._root)
            self._set(start[own] + taken_over)
            outputs[:, self.output] += self.values(self.vector)

    def step(self, outputs: np.ndarray) -> float:
        """Climb, in `outputs` too. Returns the gain that the quadratic promised."""
        if not self.terms:
            return 0.0
        start = self.vector
        slope = self._gradient(self.pull(outputs)) - self.precision * start
        step = self._root @ (slope @ self._root)
        change, present = self.values(step), outputs[:, self.output].copy()
        length = min(
            1, MAX_STEP / max(np.quantile(abs(change), 0.99), abs(change).max() / 3, 1e-300)
        )
        for _ in range(6):
            outputs[:, self.output] = present + length * change
            pulled = self._unshared(self.pull(outputs)) @ change
            if pulled - (self.precision * (start + length * step)) @ step > -0.5 * slope @ step:
                break
            length /= 2
        outputs[:, self.output] = present + length * change
        self._set(start + length * step)
        return slope @ step / 2

    def gain(self, before: np.ndarray, after: np.ndarray) -> float:
        """This output's part of the rise in log likelihood, as the integral of its gradient."""
        places, shares = roots_sh_legendre(3)
        slopes = [self._unshared(self.pull(before + t * (after - before))) for t in places]
        return shares @ slopes @ (after - before)[:, self.output]

    def without_fold(self, fold: int) -> "Posterior":
        """A copy that is blind to one fold's outcomes from now on."""
        blind = copy(self)
        blind.terms, blind._is_seen = list(map(copy, self.terms)), self.objective.fold != fold
        blind._by_fold = np.delete(self._by_fold, fold, axis=0)
        return blind

    def _set(self, vector: np.ndarray) -> None:
        for term, span in zip(self.terms, self.spans, strict=True):
            term.coefficients = vector[span]

    def _tuned(
        self, information: np.ndarray, target: np.ndarray, n_rounds: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move each variance towards the largest marginal likelihood (MacKay's update).

        Returns the coefficients' mean, and an R such that their covariance is R Rᵀ.
        """
        for remaining in reversed(range(n_rounds)):
            penalised = information.copy().T  # symmetric, and now in the order that LAPACK takes
            penalised[np.diag_indices(len(target))] += self.precision
            upper, _ = lapack.dpotrf(penalised, overwrite_a=True)
            root = lapack.dtrtri(upper, overwrite_c=True)[0]
            mean = root @ (target @ root)
            determined = 1 - self.precision * np.einsum("ij,ij->i", root, root)
            for term, span in zip(self.terms, self.spans, strict=True) if remaining else ():
                variance = mean[span] @ mean[span] / max(determined[span].sum(), 1e-9)
                term.variance = float(np.clip(variance, 1e-12, MAX_VARIANCE))
        return mean, root

    def _worth_keeping(self, mean: np.ndarray, root: np.ndarray) -> list[bool]:
        """Drop the worst term while its Bayes factor is below its price (Savage and Dickey)."""
        spans, kept = self.spans, [True] * len(self.terms)
        blocks = [root[span] @ root[span].T for span in spans]
        while any(kept):
            margins = {}
            for i in compress(range(len(kept)), kept):
                upper = lapack.dpotrf(blocks[i] / self.terms[i].variance)[0]
                z = lapack.dtrtrs(upper, mean[spans[i]], trans=1)[0]
                gain = (
                    z @ z / self.terms[i].variance / 2 + np.log(upper.diagonal().clip(1e-300)).sum()
                )
                margins[i] = gain - self.terms[i].price
            worst = min(margins, key=margins.__getitem__)
            if margins[worst] > 0:
                break
            kept[worst] = False
            # The others' posterior, given that its coefficients are zero.
            directions, upper = np.linalg.qr(root[spans[worst]].T)
            overlap = root @ directions
            mean = mean - overlap @ lapack.dtrtrs(upper, mean[spans[worst]], trans=1)[0]
            root = root - overlap @ directions.T
            blocks = [b - overlap[s] @ overlap[s].T for b, s in zip(blocks, spans, strict=True)]
        return kept

    def _unshared(self, pull: Pull) -> np.ndarray:
        """The rows' gradients, less what their cluster's random effect explains."""
        clusters = self.objective.clusters
        if clusters is None or not self._shared_variance:
            return pull.gradient * self._is_seen
        gradient, weight = (np.bincount(clusters, part) for part in pull)
        effects = gradient / (weight + 1 / self._shared_variance)
        return (pull.gradient - pull.weight * effects[clusters]) * self._is_seen

    def _gradient(self, pull: Pull) -> np.ndarray:
        gradient = self._unshared(pull)
        return np.concatenate([piece.sums(self.cells, gradient) for piece in self.pieces])

    def _information_by_fold(self, weight: np.ndarray) -> np.ndarray:
        size, clusters = len(self.vector), self.objective.clusters
        information = np.zeros((self.objective.n_folds, size, size), np.float32)
        # Tiny weights count as zero, since subnormal products are very slow.
        roots = np.sqrt(np.where(weight < 1e-12 * weight.max(), 0, weight)).astype(np.float32)
        for fold, total in enumerate(information):
            own = np.flatnonzero(self.objective.fold == fold)
            own = own if clusters is None else own[np.argsort(clusters[own], kind="stable")]
            for rows in np.split(own, range(BLOCK_ROWS, len(own), BLOCK_ROWS)):
                parts = [piece.features(self.cells, rows) for piece in self.pieces]
                features = np.hstack(parts, dtype=np.float32)
                features *= roots[rows, None]
                total += gram(features, np.float32)
                if clusters is not None and self._shared_variance and len(rows):
                    codes = np.unique(clusters[rows], return_inverse=True)[1]
                    doubt = (np.bincount(codes, weight[rows]) + 1 / self._shared_variance) ** -0.5
                    members = coo_array((roots[rows] * doubt[codes], (codes, np.arange(len(rows)))))
                    shared = members.astype(np.float32) @ features
                    total -= shared.T @ shared
        return information


def _shared_variance(pull: Pull, clusters: np.ndarray) -> float:
    """The variance of the clusters' random effects, from products of rows of one cluster."""
    total = pull.weight.sum()
    centred = pull.centred().gradient
    products, pairs = (
        (np.bincount(clusters, v) ** 2).sum() - v @ v for v in (centred, pull.weight)
    )
    return max(products / pairs, 0.0) if pairs > 1e-12 * total**2 else 0.0
