"""How a correction acts on a prediction. Each kind has its own link, in its own file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize

from trustkit.predictions.naming import stored_name
from trustkit.predictions.outcome_range import RowEnds
from trustkit.predictions.scoring import ScoringRule
from trustkit.support.computing import spread_rows

MAX_LOG_STRETCH = 20.0  # no spread is wrong by a factor of 500 million
_FARTHEST = np.exp(MAX_LOG_STRETCH)  # standard deviations between two means
_STRETCH_BRACKETS = (1, 2, 4, MAX_LOG_STRETCH)  # log stretches, tried in turn to enclose a root
_ROWS_FOR_SHIFT = 300  # holding a skewed mean takes quadrature, and few rows give the usual shift


class Slopes(NamedTuple):
    """The derivatives of each row's log likelihood in η. All have shape (row, output)."""

    gradient: np.ndarray
    information: np.ndarray  # Fisher's: minus the expected diagonal of the Hessian
    shares: np.ndarray | None = None
    """Where outputs compete, the information between two is minus the product of their shares."""


Likelihood = Callable[[np.ndarray], Slopes]  # a function of η
Loss = Callable[[np.ndarray], np.ndarray]  # likewise, with shape (row,)


@dataclass(frozen=True)
class Link(ABC):
    """Turns free numbers η, shape (row, output), into a valid prediction. η = 0 changes nothing.

    The first outputs move the mean of the outcome, one for each of `names`, and any others
    multiply a spread by exp(η). A link's fields are JSON values. It takes predictions of its
    `kind`, and is saved under the `saved_as` in its class statement.
    """

    names: list[Any]

    kind: ClassVar[Any]
    saved_as: ClassVar[str]
    can_repair: ClassVar[bool] = True
    can_add_to_mean: ClassVar[bool] = False
    effect_names: ClassVar[tuple[str, ...]] = ("bias", "spread")
    """What the columns of `effects` hold, in blocks of one for each of `names`."""
    bias_label: ClassVar[str] = "observed - predicted"

    def __init_subclass__(cls, saved_as: str = "") -> None:
        cls.saved_as = saved_as

    def to_json(self) -> str:
        """The text from which `stored.load_link` rebuilds the link."""
        return json.dumps({"kind": stored_name(type(self)), **asdict(self)})

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    @property
    def rounds(self) -> list[list[int]]:
        """The outputs in the order to learn them: a spread is measured about the new mean."""
        means = list(range(len(self.names)))
        others = list(range(len(self.names), self.n_outputs))
        return [means, others] if others else [means]

    @property
    def spread_outputs(self) -> list[int]:
        """The log spreads, if each of `names` has one that is learned after its mean."""
        first, *later = self.rounds
        if later and len(later[0]) == len(first):
            return later[0]
        return []

    @property
    def stretch_outputs(self) -> list[int]:
        """The log spreads, one for each of `names` or none, whenever they are learned."""
        return self.spread_outputs

    @property
    def scoring_rule(self) -> ScoringRule:
        """The rule that `loss` follows."""
        return self.kind.scoring_rule

    @property
    def loss_name(self) -> str:
        return self.scoring_rule.label

    # Learning η.

    @abstractmethod
    def scores(self, prediction: Any) -> np.ndarray:
        """Columns that describe the prediction. Output j's global map is linear in column j."""

    def certainties(self, prediction: Any) -> np.ndarray:
        """Flags, (row, output, flag), on predictions that lie off the scale of their score."""
        return np.empty((len(prediction), self.n_outputs, 0))

    @abstractmethod
    def likelihood(self, prediction: Any, y: np.ndarray) -> Likelihood:
        """The gradient and information of these rows, as a function of η."""

    def loss(self, prediction: Any, y: np.ndarray) -> Loss:
        """Each row's proper loss as a function of η: finite, and not dominated by one outlier."""
        return lambda eta: self.apply(prediction, eta).loss(y)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, any_kind: bool
    ) -> Self:
        """A link whose `apply` also fits the shape of the errors that an out-of-fold η leaves.

        Only with `any_kind` may it return another kind of prediction. Where there is nothing to
        learn, this link comes back. `likelihood`, `loss` and `errors` take no notice of the shape.
        """
        return self

    def without_shape(self) -> Self:
        """The link from which `with_shape` made this one."""
        return self

    def admitting(self, y: np.ndarray) -> Self:
        """With any range of outcomes that it has learned opened for these later ones."""
        return self

    # Applying it.

    def check(self, prediction: Any) -> None:
        """Refuse a prediction unlike those that the link was learned from."""
        if not isinstance(prediction, self.kind):
            raise TypeError(
                f"prediction must be of the kind that was fitted, {self.kind.__name__}, "
                f"but is {type(prediction).__name__}."
            )

    def standard_form(self, prediction: Any) -> Any:
        """The same prediction, held alike however it was given, so that rows can be joined."""
        return prediction.with_arrays(prediction._arrays)

    @abstractmethod
    def apply(self, prediction: Any, eta: np.ndarray) -> Any:
        """The corrected prediction."""

    def apply_beyond(self, prediction: Any, fitted: np.ndarray, eta: np.ndarray) -> Any:
        """`apply`, for an `eta` that has moved on from the η that the shape was `fitted` with."""
        return self.apply(prediction, eta)

    def composed(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The η that does what `second` does to a prediction that `first` has corrected."""
        return first + second

    def possible_outcomes(self, prediction: Any) -> RowEnds:
        """The ends that the fitted outcomes have shown, such as zero for amounts of rain."""
        return RowEnds(np.full((1, 1), -np.inf), np.full((1, 1), np.inf))

    def uncorrected(self, prediction: Any) -> Any:
        """What a repair gives when it has found no fault: `apply` at η = 0, without rounding."""
        return prediction

    def offset(self, prediction: Any, bias: np.ndarray) -> Any:
        """The prediction, changed in one step so that mean residuals of `bias` would vanish."""
        raise TypeError(f"A {type(prediction).__name__} cannot be offset by its residuals.")

    def add_to_mean(self, prediction: Any, bias: np.ndarray) -> Any:
        """The prediction with `bias`, (row, name), added to its mean, if `can_add_to_mean`."""
        raise TypeError(f"Nothing can be added to the mean of a {type(prediction).__name__}.")

    # Pooling two corrections.

    def pooled(
        self, prediction: Any, eta: np.ndarray, other: np.ndarray, share: np.ndarray
    ) -> np.ndarray:
        """The η nearest to a mixture of two corrections, in which `other` has a `share`, (row,).

        This is the linear opinion pool (Stone, 1961). A row whose share is 0 keeps its η exactly.
        """
        pooled = eta.copy()
        rows = np.flatnonzero((share > 0) & (eta != other).any(axis=1))
        if len(rows):
            pooled[rows] = self._mixture(
                prediction[rows], eta[rows], other[rows], share[rows, None]
            )
        return pooled

    def _mixture(
        self, prediction: Any, eta: np.ndarray, other: np.ndarray, share: np.ndarray
    ) -> np.ndarray:
        """Match its mean and variance: the mean variance, plus the variance of the two means."""
        mixture = (1 - share) * eta + share * other
        if spreads := self.stretch_outputs:
            disagreement = (eta - other)[:, : len(spreads)] * self._shift_in_spreads(prediction)
            log_stretches = np.stack([eta[:, spreads], other[:, spreads]])
            own, others = np.exp(2 * log_stretches.clip(-MAX_LOG_STRETCH, MAX_LOG_STRETCH))
            within = (1 - share) * own + share * others
            between = share * (1 - share) * disagreement.clip(-_FARTHEST, _FARTHEST) ** 2
            mixture[:, spreads] = np.log(within + between) / 2
        return mixture

    def _shift_in_spreads(self, prediction: Any) -> Any:
        """How many predicted standard deviations a shift of η = 1 is, (row, name) or a number."""
        return 1.0

    # One factor on every spread.

    @property
    def _stretch_output(self) -> int:
        """The output after the mean's, or the only one if there is no mean to move."""
        return min(1, self.n_outputs - 1)

    def stretching(self, prediction: Any, log_stretch: float) -> np.ndarray:
        """The η, (row, output), that multiplies every spread by one factor and moves no mean."""
        eta = np.zeros((len(prediction), self.n_outputs))
        eta[:, self._stretch_output] = log_stretch
        return eta

    def fit_stretch(self, prediction: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The η for all rows, shape (output,), that fits the spread best and moves no mean.

        It is the root of the weighted sum of the spread's gradient, by Brent's method.
        """
        slopes = self.likelihood(prediction, y)
        some_rows = prediction[spread_rows(len(y), _ROWS_FOR_SHIFT)]

        def eta_at(log_stretch: float) -> np.ndarray:
            return self.stretching(some_rows, log_stretch).mean(axis=0)

        def total_gradient(log_stretch: float) -> float:
            eta = np.tile(eta_at(log_stretch), (len(y), 1))
            return slopes(eta).gradient[:, self._stretch_output] @ weights

        direction = np.sign(total_gradient(0))
        if direction == 0:
            return np.zeros(self.n_outputs)
        for bracket in _STRETCH_BRACKETS:
            if total_gradient(direction * bracket) * direction <= 0:
                return eta_at(optimize.brentq(total_gradient, 0, direction * bracket, xtol=1e-6))
        raise ValueError(
            "No factor on the spread calibrates these rows: their means are too far off, or too "
            "many have no spread at all, or an outcome exactly at the centre. "
            "Use tk.LocalRecalibrator."
        )

    def stretched(self, prediction: Any, eta: np.ndarray) -> Any:
        """The prediction after the η that `fit_stretch` gave."""
        return self.apply(prediction, np.tile(eta, (len(prediction), 1)))

    # Saying what it means.

    def effects(self, before: Any, after: Any) -> np.ndarray:
        """What changed, (row, output): differences in outcome units, then ratios of spreads."""
        return np.column_stack([after.mean - before.mean, after.std / before.std])

    @abstractmethod
    def errors(self, prediction: Any, eta: np.ndarray) -> np.ndarray:
        """How wrong the prediction is in each aspect, (row, aspect), if η gives the truth.

        The scales are the tolerance's: the mean normal score for a location, true over predicted
        for a spread, and the true probability minus the predicted one for an event or a coverage.
        """

    def bias_and_spread(self, prediction: Any, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `effects` of η in two parts, each (row, name). Without a spread the ratio is 1."""
        effects = self.effects(prediction, self.apply(prediction, eta))
        n_names = len(self.names)
        bias = effects[:, :n_names]
        ratio = effects[:, n_names : 2 * n_names]
        return bias, ratio if ratio.size else np.ones_like(bias)


def require_repair(link: Link, prediction: Any) -> None:
    """Refuse to recalibrate a kind whose link can only say where it errs."""
    if not link.can_repair:
        raise TypeError(
            f"This {type(prediction).__name__} cannot be recalibrated: it has no link method to "
            "say how a correction would change it."
        )
