"""Fit smooth terms together, and keep those that clearly raise the marginal likelihood."""

from collections.abc import Iterator
from copy import copy
from itertools import compress, pairwise

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import coo_array
from scipy.special import chdtri, roots_sh_legendre

from trustkit.recalibration.blocks import MAX_STEP, Objective, Pull, gram, row_slices
from trustkit.recalibration.learning.correction import Tables
from trustkit.recalibration.learning.proposals import LinePart, Product, Proposer, Term

LINES_LEVEL = 0.01  # the share of calibrated models that get a line all the same
MAX_NEWTON_STEPS = 40  # a prediction that is off by orders of magnitude needs most of them
ROUGH_STEPS = 3  # enough for a fit that starts near its best, or that need not be exact
FAR_SHARE, FAR_STEPS = 0.01, 3  # so few rows may take so many `MAX_STEP`, or they hold all back
MAX_HALVINGS = 6  # a step that is cut further changes nothing
FAR_OFF = 50.0  # nats still to gain, as when a group's spread must fall to nothing
SETTLED = 0.5  # nats that a further step would gain
# Ranks and coverage jump with η, so their gradient settles in the noise, short of zero. A fit with
# fewer nats to gain stops once that number falls by less than this share.
NOISY_GAIN, LEAST_FALL = 5.0, 0.3
MAX_VARIANCE = 100.0  # as good as a flat prior, yet it keeps a separable fit finite
DECIMALS = 12  # beyond lies what a dropped term leaves behind, and a z test would take for a gain
# Rounds of tuning. Each is cubic in the number of coefficients, so large fits get few; small ones
# get many, or a term would be dropped before its variance has settled.
FEW_ROUNDS, MANY_ROUNDS, LARGE_FIT = 2, 5, 300


class SmoothSearch:
    """Grows a `Posterior` for each of the `chosen` outputs. `outputs` holds their present fit."""

    def __init__(self, objective: Objective, chosen: list[int]) -> None:
        self.objective, self._proposer = objective, Proposer(objective, len(chosen))
        self.outputs = np.zeros((len(objective), objective.space.n_outputs))
        self.posteriors = {output: Posterior(objective, output) for output in chosen}

    def grow_global(self, scores: dict[int, list[int]]) -> None:
        """Lines first, and then curves in each output's `scores`."""
        posteriors = [self.posteriors[output] for output in scores]
        # Competing classes only trade a little back and forth; a mean and a spread travel far.
        are_rivals = self.objective.space.has_temperature and len(posteriors) > 1
        n_steps = ROUGH_STEPS if are_rivals else MAX_NEWTON_STEPS
        self._try_lines([posterior for posterior in posteriors if not posterior.terms], n_steps)
        for posterior in posteriors:
            pull = posterior.pull(self.outputs, renew=True)
            if self._admit(posterior, self._proposer.curves(pull, scores[posterior.output]), pull):
                self._converge([posterior], MAX_NEWTON_STEPS)
        self._converge(posteriors, n_steps)
        self._refit(posteriors)

    def renew_lines(self, chosen: list[int]) -> None:
        """Test the lines of spreads again, since the mean that they are about has moved."""
        self._try_lines([self.posteriors[output] for output in chosen], MAX_NEWTON_STEPS)

    def grow_local(self, chosen: list[int], later: list[int], columns: list[int]) -> bool:
        """Add terms over `columns`, and refit the global ones with them. Does any of them read x?

        If so, the `later` outputs, which are spreads, get a rough fit. It weights the rows for a
        second look.
        """
        posteriors, spreads = ([self.posteriors[o] for o in some] for some in (chosen, later))
        for posterior in posteriors:
            self._add_curves(posterior, columns)
        for posterior in posteriors:
            self._add_surfaces(posterior, columns)
        used = (column for p in posteriors for term in p.terms for column in term.columns)
        reads_x = any(column < self.objective.space.n_features for column in used)
        if reads_x and not spreads and not self.objective.space.has_temperature:
            self.renew_lines(chosen)  # quantiles learn their width together with their place
        if reads_x and spreads:
            self._converge(spreads, ROUGH_STEPS)
            for posterior in spreads:
                self._add_curves(posterior, columns)
            for posterior in posteriors:
                self._add_surfaces(posterior, columns)
        self._refit(posteriors)
        return reads_x

    def by_fold(self, chosen: list[int]) -> tuple[np.ndarray, Tables]:
        """The chosen outputs tuned, pruned and fitted without each fold; and those fits' mean."""
        n_folds, n_outputs = self.objective.n_folds, self.objective.space.n_outputs
        by_fold = np.repeat(self.outputs[None], n_folds, axis=0)
        mean = Tables(np.zeros((n_outputs, self.objective.line(0).shape[1])), {})
        for fold, outputs in enumerate(by_fold):
            fits = [self.posteriors[output].without_fold(fold) for output in chosen]
            for fit in fits:
                fit.retune(outputs, prune=True)
                fit.step(outputs)
            for fit in fits:
                fit.step(outputs)
                fit.add_to(mean, 1 / n_folds)
        return by_fold.round(DECIMALS), mean

    def _try_lines(self, posteriors: list["Posterior"], n_steps: int) -> None:
        """Add what the outputs lack of their lines, if a likelihood-ratio test asks for it.

        All are fitted before the test, since a gradient understates how wrong a sure model is.
        """
        before = self.outputs.copy()
        earlier_terms = [list(map(copy, posterior.terms)) for posterior in posteriors]
        n_added = 0
        for posterior in posteriors:
            n_added += self._complete_line(posterior, posterior.pull(self.outputs, renew=True))
        self._converge(posteriors, n_steps)
        gain = sum(posterior.gain(before, self.outputs) for posterior in posteriors)
        if n_added and 2 * gain < chdtri(n_added, LINES_LEVEL):
            self.outputs = before
            for posterior, terms in zip(posteriors, earlier_terms, strict=True):
                posterior.terms = terms

    def _complete_line(self, posterior: "Posterior", pull: Pull) -> int:
        """Add the parts of the output's line that it lacks, and return their number."""
        present = {term.name for term in posterior.terms}
        line = self._proposer.line(pull, posterior.output)
        lacking = [term for term in line if term.name not in present]
        posterior.terms += lacking
        return len(lacking)

    def _add_curves(self, posterior: "Posterior", columns: list[int]) -> None:
        pull, proposer = posterior.pull(self.outputs, renew=True), self._proposer
        if pull.weight.any():
            terms = proposer.curves(pull, columns) + proposer.trend(pull, columns)
            if self._admit(posterior, terms, pull):
                self._refit([posterior])

    def _add_surfaces(self, posterior: "Posterior", columns: list[int]) -> None:
        """Curves may show anew, too."""
        pull, proposer = posterior.pull(self.outputs, renew=True), self._proposer
        if pull.weight.any():
            surfaces = proposer.surfaces(pull, columns, posterior.values_within)
            if self._admit(posterior, proposer.curves(pull, columns) + surfaces, pull):
                self._refit([posterior])

    def _admit(self, posterior: "Posterior", terms: list[Term], pull: Pull) -> bool:
        """Add those that are new, and the line for them to lean on. Were there any?"""
        present = {term.name for term in posterior.terms}
        if new := [term for term in terms if term.name not in present]:
            self._complete_line(posterior, pull)
            posterior.terms += new
        return bool(new)

    def _refit(self, posteriors: list["Posterior"]) -> None:
        """Prune and climb. The information is the costly part, so it serves for a few steps."""
        gain = self._newton(posteriors, prune=True)
        for _ in range(ROUGH_STEPS - 1):
            if gain > SETTLED:
                gain = max(posterior.step(self.outputs) for posterior in posteriors)
        if gain > FAR_OFF:
            self._converge(posteriors, MAX_NEWTON_STEPS)

    def _converge(self, posteriors: list["Posterior"], n_steps: int) -> None:
        gain = np.inf
        for _ in range(n_steps):
            gain, before = self._newton(posteriors, prune=False), gain
            if gain < SETTLED or (1 - LEAST_FALL) * before < gain < NOISY_GAIN:
                break

    def _newton(self, posteriors: list["Posterior"], *, prune: bool) -> float:
        gain = 0.0
        for posterior in posteriors:
            posterior.take_information(self.outputs)
            posterior.retune(self.outputs, prune=prune)
            gain = max(gain, posterior.step(self.outputs))
        return gain


class Posterior:
    """The terms of one output, and the normal approximation to their coefficients.

    What the rows of a cluster share is a random effect. It is integrated out, so that it is no
    evidence for a term, and no part of the correction. Methods keep `outputs` up to date, in place.
    """

    def __init__(self, objective: Objective, output: int) -> None:
        self.objective, self.output, self._clusters = (
            objective,
            output,
            objective.rows.design.clusters,
        )
        self.terms: list[Term] = []
        self._dispersion, self._shared_variance = 1.0, 0.0
        self._is_seen: np.ndarray | bool = True
        self._information = np.zeros((objective.n_folds, 0, 0), np.float32)  # of each fold's rows

    def without_fold(self, fold: int) -> "Posterior":
        """A copy that is blind to one fold's outcomes from now on."""
        blind = copy(self)
        blind.terms, blind._is_seen = list(map(copy, self.terms)), self.objective.fold != fold
        blind._information = np.delete(self._information, fold, axis=0)
        return blind

    def pull(self, outputs: np.ndarray, *, renew: bool = False) -> Pull:
        """In units of evidence. With `renew`, the noise of rows and clusters is estimated again."""
        pull = self.objective.pull(outputs, self.output)
        if renew:
            self._dispersion = float(pull.dispersion)
        pull = Pull(pull.gradient / self._dispersion, pull.weight / self._dispersion)
        if renew and self._clusters is not None:
            self._shared_variance = _shared_variance(pull, self._clusters)
        return pull

    def take_information(self, outputs: np.ndarray) -> None:
        weight, size, clusters = (
            self.pull(outputs, renew=True).weight,
            len(self._vector),
            self._clusters,
        )
        self._information = np.zeros((self.objective.n_folds, size, size), np.float32)
        # Tiny weights count as zero, since subnormal products are very slow.
        roots = np.sqrt(np.where(weight < 1e-12 * weight.max(), 0, weight)).astype(np.float32)
        for fold, total in enumerate(self._information if size else []):
            own = np.flatnonzero(self.objective.fold == fold)
            own = own if clusters is None else own[np.argsort(clusters[own], kind="stable")]
            for rows in (own[part] for part in row_slices(len(own))):
                parts = [piece.features(self.objective, rows) for piece in self._pieces]
                features = np.hstack(parts, dtype=np.float32)
                features *= roots[rows, None]
                total += gram(features, np.float32)
                if clusters is not None and self._shared_variance:
                    codes = np.unique(clusters[rows], return_inverse=True)[1]
                    doubt = (np.bincount(codes, weight[rows]) + 1 / self._shared_variance) ** -0.5
                    members = coo_array((roots[rows] * doubt[codes], (codes, np.arange(len(rows)))))
                    shared = members.astype(np.float32) @ features
                    total -= shared.T @ shared

    def retune(self, outputs: np.ndarray, *, prune: bool) -> None:
        """Move each variance towards the largest marginal likelihood (MacKay's update)."""
        if not self.terms:
            return
        information, start = self._information.sum(axis=0, dtype=float), self._vector
        target = self._gradient(outputs) + information @ start
        for _ in range(FEW_ROUNDS if len(start) > LARGE_FIT else MANY_ROUNDS):
            root = self._root_of(information)
            mean = root @ (target @ root)
            determined = 1 - self._precision * np.einsum("ij,ij->i", root, root)
            for term, span in zip(self.terms, self._spans, strict=True):
                variance = mean[span] @ mean[span] / max(determined[span].sum(), 1e-9)
                term.variance = float(np.clip(variance, 1e-12, MAX_VARIANCE))
        self._root = root = self._root_of(information)
        if prune and not all(kept := self._worth_keeping(root @ (target @ root), root)):
            own = np.repeat(kept, [len(term.coefficients) for term in self.terms])
            outputs[:, self.output] -= self._values(start)
            self.terms = list(compress(self.terms, kept))
            outputs[:, self.output] += self._values(start[own])
            self._information = self._information.compress(own, 1).compress(own, 2)
            self._root = self._root_of(information[own][:, own]) if self.terms else root

    def step(self, outputs: np.ndarray) -> float:
        """One step of Newton's method. Returns the gain that the quadratic promised."""
        if not self.terms:
            return 0.0
        start, present = self._vector, outputs[:, self.output].copy()
        slope = self._gradient(outputs) - self._precision * start
        step = self._root @ (slope @ self._root)
        change = self._values(step)
        size = max(np.quantile(abs(change), 1 - FAR_SHARE), abs(change).max() / FAR_STEPS)
        length = MAX_STEP / max(size, MAX_STEP)
        for _ in range(MAX_HALVINGS):
            outputs[:, self.output] = present + length * change
            prior = self._precision * (start + length * step)
            if self._row_gradients(outputs) @ change - prior @ step > -0.5 * slope @ step:
                break
            length /= 2
        outputs[:, self.output] = present + length * change
        for term, span in zip(self.terms, self._spans, strict=True):
            term.coefficients = start[span] + length * step[span]
        return slope @ step / 2

    def gain(self, before: np.ndarray, after: np.ndarray) -> float:
        """This output's part of the rise in log likelihood, as the integral of its gradient."""
        places, shares = roots_sh_legendre(3)
        slopes = [self._row_gradients(before + t * (after - before)) for t in places]
        return shares @ slopes @ (after - before)[:, self.output]

    def values_within(self, columns: tuple[int, ...]) -> np.ndarray:
        """The part of the fit that reads these columns and no others."""
        inside = (
            piece.values(self.objective, coefficients)
            for piece, coefficients in self._shared_out(self._vector)
            if piece.columns and {*piece.columns} <= {*columns}
        )
        return sum(inside, np.zeros(len(self.objective)))

    def add_to(self, total: Tables, share: float) -> None:
        for piece, coefficients in self._shared_out(share * self._vector):
            if isinstance(piece, LinePart):
                total.lines[self.output, piece.number] += coefficients[0]
            else:
                key = (self.output, *piece.columns)
                total.tables[key] = total.tables.get(key, 0) + piece.table(coefficients)

    def _worth_keeping(self, mean: np.ndarray, root: np.ndarray) -> list[bool]:
        """Drop the worst term while its Bayes factor is below its price (Savage and Dickey)."""
        spans, kept = self._spans, [True] * len(self.terms)
        blocks = [root[span] @ root[span].T for span in spans]
        while any(kept):
            margins = {}
            for i, term in compress(enumerate(self.terms), kept):
                upper = lapack.dpotrf(blocks[i] / term.variance)[0]
                z = lapack.dtrtrs(upper, mean[spans[i]], trans=1)[0]
                gain = z @ z / term.variance / 2 + np.log(upper.diagonal().clip(1e-300)).sum()
                margins[i] = gain - term.price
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

    def _root_of(self, information: np.ndarray) -> np.ndarray:
        """An R such that the coefficients' covariance is R Rᵀ."""
        penalised = information.copy().T  # symmetric, and now in the order that LAPACK takes
        penalised[np.diag_indices(len(penalised))] += self._precision
        return lapack.dtrtri(lapack.dpotrf(penalised, overwrite_a=True)[0], overwrite_c=True)[0]

    def _row_gradients(self, outputs: np.ndarray) -> np.ndarray:
        """Of the rows that are seen, less what their cluster's random effect explains."""
        gradient, weight = self.pull(outputs)
        if self._clusters is not None and self._shared_variance:
            sums, totals = (np.bincount(self._clusters, part) for part in (gradient, weight))
            gradient -= weight * (sums / (totals + 1 / self._shared_variance))[self._clusters]
        return gradient * self._is_seen

    def _gradient(self, outputs: np.ndarray) -> np.ndarray:
        gradients = self._row_gradients(outputs)
        return np.concatenate([piece.sums(self.objective, gradients) for piece in self._pieces])

    def _values(self, vector: np.ndarray) -> np.ndarray:
        each = (piece.values(self.objective, own) for piece, own in self._shared_out(vector))
        return sum(each, np.zeros(len(self.objective)))

    def _shared_out(self, vector: np.ndarray) -> Iterator[tuple[Product | LinePart, np.ndarray]]:
        """Each piece, with its share of a vector over the features of all."""
        ends = np.cumsum([piece.rank for piece in self._pieces], dtype=int)
        return zip(self._pieces, np.split(vector, ends), strict=False)

    @property
    def _pieces(self) -> list[Product | LinePart]:
        return [piece for term in self.terms for piece in term.pieces]

    @property
    def _vector(self) -> np.ndarray:
        return np.concatenate([np.empty(0), *(term.coefficients for term in self.terms)])

    @property
    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *(len(term.coefficients) for term in self.terms)])
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def _precision(self) -> np.ndarray:
        """Of each coefficient's prior."""
        sizes = [len(term.coefficients) for term in self.terms]
        return np.repeat([1 / term.variance for term in self.terms], sizes)


def _shared_variance(pull: Pull, clusters: np.ndarray) -> float:
    """The variance of the clusters' random effects, from products of rows of one cluster."""
    products, pairs = (
        (np.bincount(clusters, values) ** 2).sum() - values @ values for values in pull.centred()
    )
    return max(products / pairs, 0.0) if pairs > 1e-12 * pull.weight.sum() ** 2 else 0.0
