"""Fit a correction's coefficients and prior variances, from sums over blocks of rows.

Near the current coefficients the log likelihood is taken as quadratic (Fisher scoring, and
Laplace's approximation). Everything here then follows from its gradient and its information.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from trustkit.predictions.link import Slopes
from trustkit.recalibration.auto.terms import Blocks, Correction
from trustkit.recalibration.blocks import MAX_STEP, ObservedBlock, gram, overdispersion

VARIANCES = np.geomspace(1e-5, 100, 57)  # of a prior: from next to none to as good as flat
MAX_ITERATIONS = 40  # a prediction that is off by orders of magnitude needs most of them


@dataclass(frozen=True)
class Posterior:
    """The normal approximation to the coefficients of `correction`, given the rows."""

    correction: Correction
    gradient: np.ndarray
    information: np.ndarray
    dispersion: np.ndarray
    """Per output, how much noisier the gradients are than the likelihood says (at least 1)."""

    @property
    def prior_precision(self) -> np.ndarray:
        return self.dispersion[self.correction.outputs] / self.correction.variances

    @property
    def slope(self) -> np.ndarray:
        """The gradient of the log posterior."""
        return self.gradient - self.prior_precision * self.correction.vector

    @cached_property
    def _root(self) -> np.ndarray:
        return cholesky(self.information + np.diag(self.prior_precision))

    def solve(self, values: np.ndarray) -> np.ndarray:
        """`values` over the penalised information, whose inverse is the covariance / dispersion."""
        return cho_solve((self._root, False), values, check_finite=False)

    def _mean_and_inverse_root(self) -> tuple[np.ndarray, np.ndarray]:
        """The top of the quadratic, and the R for which `solve` multiplies by R Rᵀ."""
        return self.correction.vector + self.solve(self.slope), lapack.dtrtri(self._root)[0]

    def without_newest(self) -> "Posterior":
        """The same quadratic, with the last term's coefficients set to zero and dropped."""
        fit = self.correction
        older, newest = slice(fit.spans[-1].start), fit.spans[-1]
        return Posterior(
            fit.keeping([True] * (len(fit.terms) - 1)),
            self.gradient[older] + self.information[older, newest] @ fit.coefficients[-1],
            self.information[older, older],
            self.dispersion,
        )

    def retuned(self) -> "Posterior":
        """Move each variance towards the largest marginal likelihood (MacKay's update)."""
        fit, (mean, root) = self.correction, self._mean_and_inverse_root()
        determined = 1 - self.prior_precision * np.einsum("ij,ij->i", root, root)
        terms = []
        for term, span in zip(fit.terms, fit.spans, strict=True):
            variance = mean[span] @ mean[span] / max(determined[span].sum(), 1e-9)
            terms.append(replace(term, variance=float(np.clip(variance, *VARIANCES[[0, -1]]))))
        return replace(self, correction=replace(fit, terms=tuple(terms)))

    def gains(self) -> np.ndarray:
        """The log marginal likelihood that would be lost with each term."""
        if not self.correction.terms:  # LAPACK would complain of an empty matrix
            return np.empty(0)
        fit, (mean, root) = self.correction, self._mean_and_inverse_root()
        gains = []
        for term, span in zip(fit.terms, fit.spans, strict=True):
            precision = np.linalg.inv(root[span] @ root[span].T)
            information = precision - np.diag(self.prior_precision[span])
            gradient, dispersion = precision @ mean[span], self.dispersion[term.output]
            gains.append(bayes_factor(gradient / dispersion, information / dispersion)[0])
        return np.array(gains)


def bayes_factor(gradient: np.ndarray, information: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The log Bayes factor of new coefficients against none, their best variance v, and their mean.

    Along each eigenvector of the information, with eigenvalue h and gradient g, the factor is
    (v g² / (1 + v h) - log(1 + v h)) / 2.
    """
    eigenvalues, directions = np.linalg.eigh(information)
    growth = 1 + np.outer(VARIANCES, np.maximum(eigenvalues, 0))
    explained = np.outer(VARIANCES, (gradient @ directions) ** 2) / growth
    gains = 0.5 * (explained - np.log(growth)).sum(axis=1)
    best = gains.argmax()
    mean = directions @ (VARIANCES[best] * (gradient @ directions) / growth[best])
    return float(gains[best]), float(VARIANCES[best]), mean


def fit_coefficients(correction: Correction, blocks: Blocks) -> Posterior:
    """Climb from `correction` until a further step would gain next to nothing."""
    probe = correction.features(blocks.probe)
    posterior, promised = _expand(correction, blocks), np.inf
    for _ in range(MAX_ITERATIONS if correction.terms else 0):
        posterior = posterior.retuned()
        correction, slope = posterior.correction, posterior.slope
        step = posterior.solve(slope)
        # Ranks and coverage jump with η, so their gradient settles in the noise, short of zero.
        promised, before = slope @ step, promised
        if promised < 0.5 or 0.8 * before < promised < len(step) / 4:
            return posterior
        step /= max(1, np.abs(correction.with_vector(step).combine(probe)).max() / MAX_STEP)
        for _ in range(5):
            posterior = _expand(correction.with_vector(correction.vector + step), blocks)
            if posterior.slope @ step > -0.7 * (slope @ step):
                break
            step /= 2
    return posterior


def information_within(slopes: Slopes, features: np.ndarray, output: int) -> np.ndarray:
    """The information of `features` that all act on one output."""
    return gram(_scaled(features, np.sqrt(slopes.weight[:, [output]])))


def information_between(
    slopes: Slopes, correction: Correction, features: np.ndarray, other: np.ndarray, output: int
) -> np.ndarray:
    """The information between a correction's `features` and `other` ones, which act on `output`."""
    information = np.zeros((features.shape[1], other.shape[1]))
    weighted = _scaled(other, slopes.weight[:, [output]])
    for term, span in zip(correction.terms, correction.spans, strict=True):
        if term.output == output:
            information[span] = features[:, span].T @ weighted
        elif slopes.shares is not None:
            rivalry = slopes.shares[:, [term.output]] * slopes.shares[:, [output]]
            information[span] = features[:, span].T @ _scaled(other, -rivalry)
    return information


def _scaled(features: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """In float32. Tiny factors count as zero, since subnormal products are very slow."""
    return features * np.where(abs(factors) < 1e-12, 0, factors).astype(np.float32)


def _expand(correction: Correction, blocks: Blocks) -> Posterior:
    gradient, information, squares, weights = blocks.sum(partial(_block_sums, correction))
    return Posterior(correction, gradient, information, overdispersion(squares, weights))


def _block_sums(correction: Correction, block: ObservedBlock) -> tuple[np.ndarray, ...]:
    features, outputs = correction.features(block), correction.outputs
    slopes = block.slopes(correction.combine(features))
    gradients = features.T @ slopes.gradient.astype(np.float32)
    gradient = gradients[np.arange(len(outputs)), outputs].astype(float)
    if slopes.shares is None:
        information = np.zeros((len(outputs), len(outputs)))
    else:
        shared = _scaled(features, slopes.shares[:, outputs])
        information = -(shared.T @ shared).astype(float)
    for output in np.unique(outputs):
        own = outputs == output
        information[np.ix_(own, own)] = information_within(
            slopes, features.compress(own, 1), output
        )
    return gradient, information, (slopes.gradient**2).sum(axis=0), slopes.weight.sum(axis=0)
