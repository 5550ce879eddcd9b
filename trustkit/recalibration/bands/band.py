"""A fitted band: the limits of the bias of rows, and of groups of rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import xarray as xr
from scipy.special import ndtri

from trustkit.recalibration.bands.membership import recognised_shares
from trustkit.recalibration.bands.posterior import Moments, Posterior, by_output
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.corrections.base import Correction, LinkCorrection
from trustkit.recalibration.corrections.methods import read_correction
from trustkit.recalibration.new_rows import NewRows, Piece
from trustkit.recalibration.terms import TermSum
from trustkit.saved.packing import embedded, joined, parted, prefixed
from trustkit.support.computing import sum_by

ETA_STEP = 0.1  # of a finite difference; a smaller one may not move a count's or an ensemble's bias
CENTRE_PREFIX = "centre_"  # of the saved variables of a centre that is not the correction itself


class Limits(NamedTuple):
    """Estimated effects and their band. Each is (row or group, output), as from `Link.effects`."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class _Covered(NamedTuple):
    """The effects that a band must contain, each of shape (row or group, output)."""

    estimate: np.ndarray
    posterior_lower: np.ndarray
    posterior_upper: np.ndarray
    estimate_minus_margin: np.ndarray
    estimate_plus_margin: np.ndarray

    def limits(self) -> Limits:
        return Limits(self.estimate, np.min(self, axis=0), np.max(self, axis=0))


@dataclass(frozen=True)
class BiasBand:
    """The band about the bias that `correction` estimates.

    It is the posterior interval of the wider model, extended to reach past the estimate.
    """

    correction: Correction
    centre: LinkCorrection
    posteriors: list[Posterior]  # one for each output of the link
    margin: float  # the share of the posterior's half-width by which it reaches past the estimate
    group_variance: float  # the prior variance of the fault of a group that x does not reveal
    fine_variance: float  # terms with this prior variance have fine detail, which cancels in groups

    def of_rows(self, rows: NewRows, level: float) -> Limits:
        """Each row's estimate and pointwise band."""
        pieces = []
        for piece in rows.pieces():
            block = self._block(piece)
            moments = by_output([posterior.row_moments(block) for posterior in self.posteriors])
            pieces.append(self._covered(piece, block, moments, level))
        return _Covered(*np.concatenate(pieces, axis=1)).limits()

    def of_groups(self, rows: NewRows, groups: np.ndarray, level: float) -> Limits:
        """The mean estimate of each group, and a band for that mean.

        `groups` numbers each row's group from 0. All rows of a group are moved by the same error in
        η, and the effects of that are averaged.
        """
        sizes = np.bincount(groups)
        moments = self._group_moments(rows, groups, len(sizes))
        totals = np.zeros((len(_Covered._fields), len(sizes), len(self.posteriors)))
        for piece in rows.pieces():
            group = groups[piece.at]
            own_moments = Moments(moments.mean[group], moments.variance[group])
            covered = self._covered(piece, self._block(piece), own_moments, level)
            totals += [sum_by(group, effects, len(sizes)) for effects in covered]
        return _Covered(*totals / sizes[:, None]).limits()

    def _block(self, piece: Piece) -> Block:
        return Block(self.centre.space, piece.x, piece.prediction)

    def _covered(self, piece: Piece, block: Block, moments: Moments, level: float) -> _Covered:
        """Carry the posterior interval and the margin from the link's scale to that of effects."""
        half_width = ndtri((1 + level) / 2) * np.sqrt(moments.variance)
        margin = self.margin * half_width
        eta = self.centre.eta(block)
        estimate = self.correction.effects(piece.x, piece.prediction)
        at_centre = _moved_effects(block, eta, np.zeros_like(eta))
        return _Covered(
            estimate=estimate,
            posterior_lower=_moved_effects(block, eta, moments.mean - half_width),
            posterior_upper=_moved_effects(block, eta, moments.mean + half_width),
            estimate_minus_margin=estimate + (_moved_effects(block, eta, -margin) - at_centre),
            estimate_plus_margin=estimate + (_moved_effects(block, eta, margin) - at_centre),
        )

    def _group_moments(self, rows: NewRows, groups: np.ndarray, n_groups: int) -> Moments:
        """The moments of each group's mean error in η, of shape (group, output).

        A row is weighted by how fast its effect changes with η, as in the delta method.
        """
        means = [_GroupMeans(posterior, n_groups) for posterior in self.posteriors]
        tables = []
        for piece in rows.pieces():
            block = self._block(piece)
            sensitivities = _sensitivities(block, self.centre.eta(block))
            for mean, sensitivity in zip(means, sensitivities.T, strict=True):
                mean.add(block, groups[piece.at], sensitivity, self.fine_variance)
            # A column that was constant in the fit holds only rounding error.
            varies = np.ptp(block.space.quantiles, axis=1) > 0
            tables.append(np.where(varies, block.filled, 0))
        moments = by_output([mean.moments() for mean in means])

        # A group's own fault was learned only as far as the columns tell who belongs to it.
        unrecognised = 1 - recognised_shares(np.concatenate(tables), groups, n_groups)
        unlearned_variance = self.group_variance * unrecognised[:, None] ** 2
        return Moments(moments.mean, moments.variance + unlearned_variance)

    def to_variables(self) -> dict[str, Any]:
        """All but `correction`, which the recalibrator saves."""
        has_own_centre = self.centre is not self.correction
        means = TermSum.concatenate([posterior.mean for posterior in self.posteriors])
        variables = {
            **means.to_variables(self.centre.space, "band"),
            **joined("band_covariances", (posterior.covariance for posterior in self.posteriors)),
            "band_margin": self.margin,
            "band_group_variance": self.group_variance,
            "band_fine_variance": self.fine_variance,
            "band_has_own_centre": int(has_own_centre),
        }
        if has_own_centre:
            centre = xr.Dataset(self.centre.to_variables() | {"method": self.centre.method})
            variables |= prefixed(centre, CENTRE_PREFIX)
        return variables

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, correction: Correction) -> "BiasBand":
        centre = correction
        if dataset["band_has_own_centre"]:
            centre = read_correction(embedded(dataset, CENTRE_PREFIX))
        all_means = TermSum.from_dataset(dataset, centre.space, "band")
        means = [all_means.for_output(output) for output in range(centre.space.link.n_outputs)]
        shapes = [(len(mean.vector), len(mean.vector)) for mean in means]
        covariances = parted(dataset, "band_covariances", shapes)
        return cls(
            correction,
            cast(LinkCorrection, centre),
            list(map(Posterior, means, covariances)),
            margin=float(dataset["band_margin"]),
            group_variance=float(dataset["band_group_variance"]),
            fine_variance=float(dataset["band_fine_variance"]),
        )


class _GroupMeans:
    """Running weighted means, for each group, of what `Posterior.moments` takes."""

    def __init__(self, posterior: Posterior, n_groups: int) -> None:
        self._posterior = posterior
        self._features = np.zeros((n_groups, len(posterior.covariance)))
        self._missed_std = np.zeros(n_groups)
        self._weights = np.zeros(n_groups)

    def add(
        self, block: Block, group: np.ndarray, weights: np.ndarray, fine_variance: float
    ) -> None:
        n_groups = len(self._weights)
        features = self._posterior.mean.features(block)
        missed_std = self._posterior.missed_std(features, below_variance=fine_variance)
        self._features += sum_by(group, weights[:, None] * features, n_groups)
        self._missed_std += sum_by(group, weights * missed_std, n_groups)
        self._weights += sum_by(group, weights, n_groups)

    def moments(self) -> Moments:
        features = self._features / self._weights[:, None]
        return self._posterior.moments(features, self._missed_std / self._weights)


def _moved_effects(block: Block, eta: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each output's effect when its η alone is moved by its offset. All are (row, output)."""
    link = block.space.link
    effects = np.empty(offsets.shape)
    for output in range(link.n_outputs):
        moved = eta.copy()
        moved[:, output] += offsets[:, output]
        repaired = link.apply(block.prediction, moved)
        effects[:, output] = link.effects(block.prediction, repaired)[:, output]
    return effects


def _sensitivities(block: Block, eta: np.ndarray) -> np.ndarray:
    """|d effect / dη| up to a constant factor, by a central difference: (row, output), positive."""
    step = np.full(eta.shape, ETA_STEP)
    change = _moved_effects(block, eta, step) - _moved_effects(block, eta, -step)
    return abs(change) + 1e-300
