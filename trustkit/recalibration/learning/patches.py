"""A patch: one bump or box in the plane of two columns, with a single coefficient.

A surface needs many coefficients to fit a small patch, and its Bayes factor suffers for each. A
patch is the product of two *profiles*, one for each column: a Gaussian bump, the indicator of a
range, or the indicator of a category.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from trustkit.recalibration.blocks import N_POSITIONS, N_SPECIAL_BINS, Block
from trustkit.recalibration.learning.bases import NEGLIGIBLE
from trustkit.recalibration.learning.objective import Derivatives
from trustkit.recalibration.learning.terms import BinnedPiece, Term, single_feature_term
from trustkit.rows.basis import gaussian_kernel

BUMP_WIDTHS = (3.5, 5, 7, 10, 14, 20)  # in positions, in steps of √2
COARSE_STEP = 4  # positions between the coarse bumps: so few that all their pairs can be tried


class _Profiles(NamedTuple):
    values: np.ndarray  # (bin, profile)
    log_prior: np.ndarray  # (profile,)

    @property
    def coarse(self) -> np.ndarray:
        """The leading profiles, from which a search starts."""
        return self.values[:, : _coarse_bumps().shape[1]]

    def posterior_mean(self, log_bayes_factors: np.ndarray) -> np.ndarray:
        """The profiles averaged by their posterior probabilities, (bin, 1)."""
        log_posterior = log_bayes_factors.ravel() + self.log_prior
        is_likely = log_posterior > log_posterior.max() - 12  # the rest would only cost time
        return (self.values[:, is_likely] @ softmax(log_posterior[is_likely]))[:, None]


def best_patch(block: Block, derivatives: Derivatives, pair: tuple[int, int]) -> Term:
    """From the best pair of coarse profiles, each in turn becomes its mean given the other."""
    centred = derivatives.centred()
    histograms = Derivatives(
        block.histogram(pair, centred.gradient).astype(np.float32),
        block.histogram(pair, centred.information).astype(np.float32),
    )
    lefts = _profiles(block, pair[0])
    rights = _profiles(block, pair[1])

    coarse = _log_bayes_factors(histograms, lefts.coarse, rights.coarse)
    right = rights.values[:, [coarse.max(axis=0).argmax()]]
    for _ in range(2):
        left = lefts.posterior_mean(_log_bayes_factors(histograms, lefts.values, right))
        right = rights.posterior_mean(_log_bayes_factors(histograms, left, rights.values))

    piece = BinnedPiece(pair, [left, right])
    feature = piece.values(block, np.ones(1))
    centred_feature = feature - np.average(feature, weights=derivatives.information)
    key = pair, left.round(1).tobytes(), right.round(1).tobytes()  # equal for similar patches
    return single_feature_term(key, piece, centred_feature, derivatives)


def _log_bayes_factors(histograms: Derivatives, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each product Φ of a `left` and a `right` profile: ½ [G² / (1 + H) - log(1 + H)].

    This is `screen` with a prior variance of 1, beside a free intercept: G = Σ g Φ, and
    H = Σ h Φ² - (Σ h Φ)² / Σ h. The `histograms` hold g and h summed in each pair of bins.
    """
    g, h = histograms
    gradient = np.linalg.multi_dot([left.T, g, right])
    first_moment = np.linalg.multi_dot([left.T, h, right])
    second_moment = np.linalg.multi_dot([left.T**2, h, right**2])
    information = (second_moment - first_moment**2 / h.sum()).clip(0)
    return (gradient**2 / (information + 1) - np.log1p(information)) / 2


def _profiles(block: Block, column: int) -> _Profiles:
    if not block.space.is_category[column]:
        return _numeric_profiles()
    n_bins = block.space.n_bins(column)
    n_levels = n_bins - 1  # the last bin is for unseen categories
    return _Profiles(np.eye(n_bins, n_levels, dtype=np.float32), np.zeros(n_levels))


@cache
def _numeric_profiles() -> _Profiles:
    """Four families of equal prior probability: bumps, and ranges with 0, 1 or 2 inner edges.

    Were all ranges equally likely, most would have two edges, and their posterior mean would fade
    towards a column's ends, where there are few rows.
    """
    positions = np.arange(N_POSITIONS)[:, None]
    fine_bumps = [gaussian_kernel(positions, positions, width) for width in BUMP_WIDTHS]
    families = [np.hstack([_coarse_bumps(), *fine_bumps])]

    low, high = np.triu_indices(N_POSITIONS)
    ranges = (low <= positions) & (positions <= high)
    n_edges = np.count_nonzero([low > 0, high < N_POSITIONS - 1], axis=0)
    families += [ranges[:, n_edges == n] for n in (0, 1, 2)]

    sizes = [family.shape[1] for family in families]
    values = np.pad(np.hstack(families, dtype=np.float32), ((0, N_SPECIAL_BINS), (0, 0)))
    return _Profiles(values * (values > NEGLIGIBLE), np.repeat(-np.log(sizes), sizes))


@cache
def _coarse_bumps() -> np.ndarray:
    """(position, bump): every second width, centred on every `COARSE_STEP`th position."""
    positions = np.arange(N_POSITIONS)[:, None]
    centres = positions[::COARSE_STEP]
    return np.hstack([gaussian_kernel(positions, centres, width) for width in BUMP_WIDTHS[1::2]])
