"""Ensembles and posterior-predictive draws."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import as_floats, row_labels
from trustkit.predictions.chunked import accepts_dask
from trustkit.predictions.gaussian import OUTLIER_SCORE, truncated_moments
from trustkit.predictions.link import MAX_LOG_STRETCH, Likelihood, Link, Loss, Slopes
from trustkit.predictions.location_scale import eta_for, log_stretch_of, stretch_of, typical
from trustkit.predictions.members import Members, SpreadShrinkage
from trustkit.predictions.outcome_range import OutcomeRange, RowEnds
from trustkit.predictions.quantile_regression import Predictors, QuantileRegression, fit_quantiles
from trustkit.support.checks import InputError, require_numbers
from trustkit.support.computing import stream

_ENOUGH_MEMBERS = 32  # to fit a correction by; more would only make each step slow
_KNOWN_STRETCHES = 0.99  # the share of the fitted rows; the others are too few to fit a slope
_UNIFORM_PVALUE = 1e-3  # of the ranks; above it an ensemble with no other fault comes back as it is
_PRIOR_MEMBERS = 2  # of typical spread, added to a row's own, whose spread is noisy and can be zero


class Ensemble(Members):
    """Draws of each row's outcome, noise included: shape (n, members).

    The ensemble is calibrated if the outcome could be one more member. It is judged by the
    outcome's rank, so few members are no fault.

    Parameters
    ----------
    samples : array-like of shape (n, members)
        At least two members, in no order.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Ensemble([[1, 2, 6], [0, 1, 2]]).mean
    array([3., 1.])
    """

    @accepts_dask
    def __init__(self, samples: Any, *, nan_policy: str = "raise") -> None:
        draws = as_floats(samples, "samples")
        if draws.ndim != 2 or draws.shape[1] < 2:
            raise InputError(
                f"samples must have shape (n, members), with at least 2 members, but has "
                f"{draws.shape}.",
                "For a mean and a standard deviation, use tk.Normal.",
                argument="samples",
            )
        require_numbers(draws, "samples", nan_policy)
        super().__init__({"samples": draws}, row_labels({"samples": samples}))

    def link(self, y: np.ndarray) -> Link:
        overall_std, reliability = SpreadShrinkage.of(self.selection().samples)
        outcome_range = OutcomeRange.learn(y, self.samples, self.outliers(y))
        return MemberLink(
            names=["y"],
            unit=self.typical_errors(y),
            typical_std=overall_std or typical(self.std),
            reliability=reliability,
            outcome_range=list(outcome_range),
        )

    def simple_link(self, y: np.ndarray) -> Link:
        return EnsembleLink(["y"], self.typical_errors(y), typical(self.std))


@dataclass(frozen=True)
class EnsembleLink(Link, saved_as="Ensemble"):
    """All members move by unit η, and spread about their mean by exp(η), until ranks are uniform.

    Half of the members describe the row and the outcome is ranked among the others, since a rank
    is not uniform given the members that it was taken among.
    """

    unit: list[float]
    typical_std: float

    kind = Ensemble
    can_add_to_mean = True

    @property
    def n_outputs(self) -> int:
        return 2

    def _shrunk_std(self, part: Ensemble) -> np.ndarray:
        """Each row's spread, with its variance pooled with that of a few typical members."""
        freedom = part.n_members - 1
        sum_of_squares = freedom * part.std**2 + _PRIOR_MEMBERS * self.typical_std**2
        return np.sqrt(sum_of_squares / (freedom + _PRIOR_MEMBERS))

    def _shift_in_spreads(self, prediction: Ensemble) -> np.ndarray:
        return self.unit / self._shrunk_std(prediction)[:, None]

    def scores(self, prediction: Ensemble) -> np.ndarray:
        selection = prediction.selection()
        return np.column_stack([selection.mean, np.log(self._shrunk_std(selection))])

    def likelihood(self, prediction: Ensemble, y: np.ndarray) -> Likelihood:
        """That of a normal score z which is known only by its rank.

        The gradients are those of a normal, with z and z² replaced by their means given the rank.
        The information is their variance when ranks are uniform.
        """
        selection, held_out = prediction.split()
        std = self._shrunk_std(selection)
        error = y - prediction.mean
        deviations = held_out.samples - prediction.mean[:, None]
        can_spread = np.ptp(prediction.samples, axis=1) > 0
        edges = special.ndtri(held_out.rank_edges())
        rank_means, rank_squares = truncated_moments(edges[:-1], edges[1:])
        rank_chances = np.diff(held_out.rank_edges())
        information = np.array([rank_means**2, (rank_squares - 1) ** 2]) @ rank_chances

        def slopes(eta: np.ndarray) -> Slopes:
            shift, log_stretch = eta.T
            stretch = stretch_of(log_stretch)
            # To move the outcome the opposite way gives the same rank, and is less work.
            moved = ((error - self.unit * shift) / stretch)[:, None]
            n_below = (deviations < moved).sum(axis=1)
            n_at_most = (deviations <= moved).sum(axis=1)
            z, square = truncated_moments(edges[n_below], edges[n_at_most + 1])
            steepness = np.column_stack([self.unit / (std * stretch), can_spread])
            return Slopes(steepness * np.column_stack([z, square - 1]), steepness**2 * information)

        return slopes

    def errors(self, prediction: Ensemble, eta: np.ndarray) -> np.ndarray:
        shift, log_stretch = eta.T
        location = self.unit * shift / self._shrunk_std(prediction)
        return np.column_stack([location, np.exp(log_stretch)])

    def _moved(self, members: np.ndarray, centre: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """The `members`, (row, member), shifted, and stretched about each row's `centre`."""
        shift, log_stretch = np.hsplit(eta, 2)
        growth = np.expm1(log_stretch_of(log_stretch))
        return members + (self.unit * shift + growth * (members - centre[:, None]))

    def apply(self, prediction: Ensemble, eta: np.ndarray) -> Ensemble:
        moved = self._moved(prediction.samples, prediction.mean, eta)
        return prediction.with_arrays({"samples": moved})

    def offset(self, prediction: Ensemble, bias: np.ndarray) -> Ensemble:
        return self.apply(prediction, eta_for(bias, prediction.std / self.unit))

    def add_to_mean(self, prediction: Ensemble, bias: np.ndarray) -> Ensemble:
        return self.apply(prediction, np.hstack([bias / self.unit, np.zeros(bias.shape)]))

    def effects(self, before: Ensemble, after: Ensemble) -> np.ndarray:
        can_spread = np.ptp(before.samples, axis=1) > 0
        ratio = np.divide(after.std, before.std, out=np.ones(len(before)), where=can_spread)
        return np.column_stack([after.mean - before.mean, ratio])


@dataclass(frozen=True)
class MemberLink(EnsembleLink, saved_as="Ensemble members"):
    """As `EnsembleLink`, but within the outcomes' range, and in the end with quantiles for members.

    η is fitted to the error of the held-out members' mean and to their variance. That says more
    than a rank among a few does, and is not upset by ties.
    """

    reliability: float  # as in `SpreadShrinkage`
    outcome_range: list[Any]  # the fields of an `OutcomeRange`
    regression: list[Any] | None = None  # those of a `QuantileRegression`
    widest: float = MAX_LOG_STRETCH  # the largest log stretch that the regression is known for

    @property
    def _range(self) -> OutcomeRange:
        return OutcomeRange(*self.outcome_range)

    def admitting(self, y: np.ndarray) -> Self:
        return replace(self, outcome_range=list(self._range.admitting(y)))

    def possible_outcomes(self, prediction: Ensemble) -> RowEnds:
        return self._range.ends(prediction.samples)

    def _shrunk_std(self, part: Ensemble) -> np.ndarray:
        return SpreadShrinkage(self.typical_std, self.reliability).shrink(part.std)

    def likelihood(self, prediction: Ensemble, y: np.ndarray) -> Likelihood:
        """That of a normal, in which the members' mean square replaces the 1 that z² should be."""
        selection, held_out = prediction.split()
        size = held_out.n_members
        member_std = self._shrunk_std(selection)
        error = y - held_out.mean
        error_std = member_std * np.sqrt(1 + 1 / size)
        member_scores = (held_out.samples - held_out.mean[:, None]) / member_std[:, None]
        unbiased_squares = member_scores**2 * size / max(size - 1, 1)
        # Cut off as the outcome's score will be, or heavy tails would pass for too much spread.
        expected_square = unbiased_squares.clip(max=OUTLIER_SCORE**2).mean(axis=1)
        is_reachable = self._range.contains(y)
        can_learn = np.column_stack([is_reachable, is_reachable & (size > 1)])

        def slopes(eta: np.ndarray) -> Slopes:
            shift, log_stretch = eta.T
            std = error_std * stretch_of(log_stretch)
            z = ((error - self.unit * shift) / std).clip(-OUTLIER_SCORE, OUTLIER_SCORE)
            steepness = self.unit / std
            gradient = np.column_stack([z * steepness, z**2 - expected_square])
            information = np.column_stack([steepness**2, np.full(len(z), 2.0)])
            return Slopes(gradient * can_learn, information * can_learn)

        return slopes

    def loss(self, prediction: Ensemble, y: np.ndarray) -> Loss:
        """The CRPS at η = 0, plus the change in the fair CRPS of the held-out members.

        They spread about the others' mean, and so stay independent draws, as that score needs.
        """
        selection, held_out = prediction.split()
        members = held_out.samples[:, :_ENOUGH_MEMBERS]
        centre = selection.mean
        are_draws = prediction.holds_out_members and held_out.n_members > 1

        def held_out_crps(eta: np.ndarray) -> np.ndarray:
            moved = prediction.with_arrays({"samples": self._moved(members, centre, eta)})
            return moved.fair_crps(y) if are_draws else moved.crps(y)

        constant = prediction.crps(y) - held_out_crps(np.zeros((len(y), self.n_outputs)))
        return lambda eta: held_out_crps(eta) + constant

    def _moved(self, members: np.ndarray, centre: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return self._range.clip(super()._moved(members, centre, eta), self._range.ends(members))

    def errors(self, prediction: Ensemble, eta: np.ndarray) -> np.ndarray:
        return super().errors(prediction.selection(), eta)

    def _predictors(self, prediction: Ensemble, eta: np.ndarray) -> Predictors:
        """What the quantile regression sees of the ensemble that η has corrected."""
        shift, log_stretch = eta.T
        stretch = stretch_of(log_stretch)
        centres = np.column_stack([prediction.mean / self.unit, shift])
        deviations = np.sort(prediction.samples) - prediction.mean[:, None]
        deviations = stretch[:, None] * deviations / self.unit
        spreads = [np.ones(len(eta)), stretch, deviations.std(axis=1)]
        if self._range.low == 0:  # the spread of an amount, such as rain, grows with its mean
            spreads.append(centres.sum(axis=1).clip(min=0))
        return Predictors(centres, np.column_stack(spreads), deviations)

    def apply(self, prediction: Ensemble, eta: np.ndarray) -> Ensemble:
        if self.regression is None:
            return super().apply(prediction, eta)
        return self._with_quantiles(prediction, self._quantiles(prediction, eta))

    def apply_beyond(self, prediction: Ensemble, fitted: np.ndarray, eta: np.ndarray) -> Ensemble:
        """The regression may all but ignore an η that hardly varied, so the rest comes after it."""
        if self.regression is None:
            before, after = (self.apply(prediction, each).samples for each in (fitted, eta))
            spread = self._shrunk_std(prediction)[:, None]
            held = self.possible_outcomes(prediction).holding(before, after, spread)
            return prediction.with_arrays({"samples": held})
        quantiles = self._quantiles(prediction, fitted)
        moved = super()._moved(quantiles, quantiles.mean(axis=1), eta - fitted)
        return self._with_quantiles(prediction, moved)

    def _quantiles(self, prediction: Ensemble, eta: np.ndarray) -> np.ndarray:
        """Those of the regression, (row, member), not yet sorted or censored."""
        # The regression may have learned the spread as a constant. So a wider one than it knows, as
        # for an unfamiliar row, is applied to its quantiles.
        excess = (log_stretch_of(eta[:, [1]]) - self.widest).clip(0)
        predictors = self._predictors(prediction, eta - excess * [0, 1])
        quantiles = QuantileRegression(*self.regression or ()).predict(predictors)
        quantiles += np.expm1(excess) * (quantiles - quantiles.mean(axis=1, keepdims=True))
        return quantiles * self.unit

    def _with_quantiles(self, prediction: Ensemble, quantiles: np.ndarray) -> Ensemble:
        # Each member keeps its rank, and so its dependence on the same member in other rows.
        ranks = prediction.samples.argsort(kind="stable").argsort()
        members = np.take_along_axis(np.sort(quantiles), ranks, axis=1)
        members = self._range.clip(members, self._range.ends(prediction.samples))
        return prediction.with_arrays({"samples": members}, are_quantiles=True)

    def without_shape(self) -> Self:
        return replace(self, regression=None, widest=MAX_LOG_STRETCH)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, any_kind: bool
    ) -> Self:
        """With a quantile regression, unless η is 0 and a Kolmogorov-Smirnov test passes."""
        scores = prediction.normal_scores(y, stream(0))
        if not eta.any() and stats.kstest(scores, "norm").pvalue > _UNIFORM_PVALUE:
            return self
        low, high = self._range.ends(prediction.samples)
        # A censored quantile has no gradient, so only an end that outcomes reach censors it.
        if not (y == low[:, 0]).any():
            low = np.full_like(low, -np.inf)
        regression = fit_quantiles(
            self._predictors(prediction, eta),
            y / self.unit,
            RowEnds(low / self.unit, high / self.unit),
            self._range.contains(y) * weights,
        )
        widest = float(np.quantile(log_stretch_of(eta[:, 1]), _KNOWN_STRETCHES))
        return replace(self, regression=list(regression), widest=widest)
