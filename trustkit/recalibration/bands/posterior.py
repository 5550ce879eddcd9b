"""The normal posterior of the error that is left in one output of the link."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trustkit.recalibration.blocks import Block
from trustkit.recalibration.terms import TermSum

COARSE_ERROR = 0.05  # a basis that misses more of its kernel was cut short on purpose


class Moments(NamedTuple):
    """The posterior mean and variance of the true η minus the centre's η. Both have one shape."""

    mean: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True)
class Posterior:
    """The error is φ(row)·β plus a part that the features φ miss, with β ~ N(mean, covariance)."""

    mean: TermSum  # the terms that give φ, with the posterior mean of β for their coefficients
    covariance: np.ndarray

    def missed_std(self, features: np.ndarray, below_variance: float = np.inf) -> np.ndarray:
        """The prior standard deviation of what each row's `features` miss, of shape (row,).

        A term with prior variance v misses v (1 - |φ|²), which is large far from its landmarks.
        Only terms with v < `below_variance` count.
        """
        variance = np.zeros(len(features))
        for term, span in zip(self.mean.terms, self.mean.spans, strict=True):
            if term.basis is None or term.variance >= below_variance:
                continue
            if term.basis.error >= COARSE_ERROR:  # it misses much of every row, unusual or not
                continue
            explained = (features[:, span] ** 2).sum(axis=1)
            variance += term.variance * (1 - explained).clip(0)
        return np.sqrt(variance)

    def moments(self, features: np.ndarray, missed_std: np.ndarray) -> Moments:
        """φ·mean, and φᵀ covariance φ + missed_std², for each row of `features`.

        The error is linear in φ, so a group's mean features give the moments of its mean error.
        """
        features = features.astype(float)
        fitted_variance = ((features @ self.covariance) * features).sum(axis=1).clip(0)
        return Moments(features @ self.mean.vector, fitted_variance + missed_std**2)

    def row_moments(self, block: Block) -> Moments:
        features = self.mean.features(block)
        return self.moments(features, self.missed_std(features))


def by_output(moments: list[Moments]) -> Moments:
    """The moments of each output, side by side: shape (row, output)."""
    means, variances = zip(*moments, strict=True)
    return Moments(np.column_stack(means), np.column_stack(variances))
