"""What every kind of prediction must know about itself.

Other folders ask a prediction through these methods, and never test its class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from trustkit.inputs.arrays import as_column, shape_of
from trustkit.predictions.aspects import Aspect, SideCheck
from trustkit.predictions.link import Link, require_repair
from trustkit.predictions.residual_link import ResidualLink
from trustkit.predictions.row_arrays import RowArrays
from trustkit.predictions.scoring import ScoringRule
from trustkit.support.checks import MAX_CLASSES, require_within
from trustkit.support.computing import stream

Metric = Callable[[Any, Any], np.ndarray]  # the distance between two predictions, row by row

WRAP_BY_HAND = (
    "Say what its output is: tk.Probabilities(model.predict(x)) for a classifier, or "
    "tk.Normal(model.predict(x), std=held_out_rmse) for a regressor."
)


class Prediction(RowArrays, ABC):
    """A predictive distribution for each row.

    A kind must define the abstract methods. The others have defaults, which either suit most
    kinds or tell the user what this kind lacks. Methods want `y` as `encode` returns it.
    """

    metrics: ClassVar[dict[str, Metric]] = {}  # the first is the default
    scoring_rule: ClassVar[ScoringRule] = ScoringRule.OWN  # the one that `loss` computes
    has_normal_scores: ClassVar[bool] = False
    farthest_score: ClassVar[float] = np.inf  # up to which `outcomes_at` is finite

    # What every kind must say.

    @property
    @abstractmethod
    def aspects(self) -> tuple[Aspect, ...]:
        """What each column of the residuals measures."""

    @abstractmethod
    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shape (row, aspect), with mean zero if the prediction is calibrated."""

    @abstractmethod
    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Residuals of calibrated outcomes: float32, shape (row, aspect, resample)."""

    @abstractmethod
    def expected(self) -> np.ndarray:
        """The predicted mean of `observed`, shape (row, output)."""

    @abstractmethod
    def coordinates(self) -> dict[str, np.ndarray]:
        """A few named numbers per row, close together for rows that are predicted alike."""

    @abstractmethod
    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        """The per-row numbers whose sums give this kind's measures."""

    # What it predicts.

    @property
    def classes(self) -> list[Any]:
        """The names of the classes, if the outcome is one."""
        return []

    @property
    def has_classes(self) -> bool:
        return bool(self.classes)

    @property
    def table(self) -> np.ndarray:
        """The probability of each of `classes`, shape (row, class)."""
        return np.empty((len(self), 0))

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs, if the outcome is several numbers."""
        return self._settings.get("outputs", [])

    @property
    def is_discrete(self) -> bool:
        """Whether a number is predicted by probabilities, and not by a density."""
        return False

    @property
    def stated_levels(self) -> np.ndarray | None:
        """The levels of its quantiles, if it holds only those and no whole distribution."""
        return None

    @property
    def stated_coverage(self) -> float | None:
        """The probability of its interval, if that is all that it holds."""
        return None

    def ordered_as(self, other: "Prediction") -> Self:
        """With its classes or outputs in the order that `other` has them in."""
        return self

    # Its outcomes.

    def encode(self, y: Any) -> np.ndarray:
        """The user's outcomes as floats, with NaN where one is missing."""
        return as_column(y, "y")

    def recode(self, y: np.ndarray, source: "Prediction") -> np.ndarray:
        """Outcomes that `source` encoded, as this prediction would have encoded them."""
        return y

    def observed(self, y: np.ndarray) -> np.ndarray:
        """The outcomes in the units of `expected`."""
        return y.reshape(len(y), -1)

    def impossible(self, y: np.ndarray) -> np.ndarray:
        """The rows whose outcome was given probability zero."""
        return np.zeros(len(y), dtype=bool)

    def outliers(self, y: np.ndarray) -> np.ndarray:
        """The rows whose outcome is extreme, where the residuals may not show that."""
        return np.zeros(len(y), dtype=bool)

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        """Warn if the outcomes suggest that the prediction was entered wrongly."""

    # How it is tested.

    def chances(self) -> np.ndarray:
        """The probability of each event, shape (row, aspect); 0 for a location or a spread."""
        return self.expected()

    def residual_unit(self) -> np.ndarray | float:
        """The change in `expected`, (row, output), that moves a mean residual by 1."""
        return 1.0

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        """Further residuals, for faults that the aspects could miss."""
        return []

    def tie_range(self, y: np.ndarray) -> np.ndarray | None:
        """If a tie may count either way: the lowest and highest residuals, (2, row, aspect).

        A calibrated prediction gives the lowest a mean of at most 0, and the highest at least 0.
        """
        return None

    def rank_edges(self) -> np.ndarray | None:
        """If the PIT is known only to lie in one of a few bins, their edges from 0 to 1."""
        return None

    def expected_squared_error(self) -> np.ndarray | None:
        """Of each row's mean, if the spread is to be told by that and not by the residuals."""
        return None

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Φ⁻¹ of the outcome's PIT, shaped as `y`, if the kind `has_normal_scores`."""
        raise ValueError(f"A {type(self).__name__} gives its outcomes no normal scores.")

    # Sample splitting. An outcome's rank among random members is not uniform given those members,
    # so the members that choose a region or a kernel must not be the ones that test it.

    def split(self) -> tuple[Self, Self]:
        """The part for selection, and the held-out part. Most kinds need only one for both."""
        return self, self

    def selection(self) -> Self:
        """The part that may choose regions and kernels."""
        return self.split()[0]

    def selection_coordinates(self) -> dict[str, np.ndarray]:
        """The `coordinates` by which rows may be grouped or weighted before they are tested."""
        return self.selection().coordinates()

    def held_out(self) -> Self:
        """The part whose residuals test what the `selection` chose."""
        return self.split()[1]

    @property
    def holds_out_members(self) -> bool:
        """Whether `held_out` differs from the whole prediction."""
        return self.held_out() is not self

    # Its losses, each of shape (row,). `measures.scoring_rules` gives their formulas and sources.

    @property
    def scoring_rules(self) -> tuple[ScoringRule, ...]:
        """Those by which it can be compared with other models, the usual one first."""
        return (ScoringRule.OWN,)

    @property
    def loss_name(self) -> str:
        return self.scoring_rule.label

    def loss(self, y: np.ndarray) -> np.ndarray:
        """The proper loss that `scoring_rule` names. By default, the sum of squared residuals."""
        return (self.residuals(y, stream(0)) ** 2).sum(axis=1)

    def log_loss(self, y: np.ndarray) -> np.ndarray:
        terms = self.terms(y, self.residuals(y, stream(0)))
        if "surprise" not in terms:
            raise ValueError(
                f"negative log-likelihood needs a likelihood, which this {type(self).__name__} "
                f"does not give. Its loss is the {self.loss_name}."
            )
        return terms["surprise"]

    def brier_score(self, y: np.ndarray) -> np.ndarray:
        raise ValueError(
            f"brier_score needs Probabilities, but got {type(self).__name__}. Use tk.crps."
        )

    def class_losses(self, rule: ScoringRule) -> np.ndarray:
        """Shape (row, class): the loss, had each of `classes` been the outcome."""
        return np.empty((len(self), 0))

    def crps(self, y: np.ndarray) -> np.ndarray:
        raise self._not_one_number("crps")

    def fair_crps(self, y: np.ndarray) -> np.ndarray:
        raise ValueError(f"fair=True needs an Ensemble, but got {type(self).__name__}.")

    def pinball_loss(self, y: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        """The mean over `levels`, which by default are the `stated_levels`."""
        raise self._not_one_number("pinball_loss")

    def interval_score(self, y: np.ndarray, level: float | None = None) -> np.ndarray:
        """Of the central interval at `level`, which by default is the `stated_coverage`."""
        raise self._not_one_number("interval_score")

    def _not_one_number(self, needed_by: str) -> ValueError:
        return ValueError(
            f"{needed_by} needs a prediction of one number, but this {type(self).__name__} "
            "is of classes or of several outputs. Use tk.log_loss."
        )

    # Its coverage.

    def central_level(self, wanted: float) -> float:
        """The level of the central interval to speak of: `wanted`, if the prediction has one."""
        return wanted

    def warn_if_unresolved(self, level: float, consequence: str) -> None:
        """Warn if there are too few members to bound a central interval at this level."""

    def is_covered(
        self, y: np.ndarray, level: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        """Whether each outcome is in the central set at `level`. A tie may count as a fraction."""
        raise ValueError(
            "coverage needs a prediction of numbers, with a distribution or quantiles."
        )

    def covered_between(
        self, y: np.ndarray, ends: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """As `is_covered`, between the quantiles at the two levels `ends`."""
        raise self._not_one_number("coverage")

    def interval_between(self, ends: np.ndarray) -> np.ndarray:
        """The outcomes that bound `covered_between`, shape (row, 2)."""
        raise self._not_one_number("An interval")

    def conformal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """The scores, (row,), whose quantiles bound conformal sets; None if there are no sets."""
        return None

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        """For one number, the inverse of `conformal_scores`: shape (row, score)."""
        raise self._not_one_number("An interval")

    # How it is repaired.

    def link(self, y: np.ndarray) -> Link:
        """How predictions like these are corrected. The outcomes only set its units."""
        return ResidualLink.learn(self)

    def simple_link(self, y: np.ndarray) -> Link:
        """The link of the methods "ridge" and "variance", where a kind has two."""
        link = self.link(y)
        require_repair(link, self)
        return link


def simulate_events(chances: np.ndarray, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Happened minus chance, for independent events with `chances` of shape (row, 1)."""
    threshold = chances.astype(np.float32)[:, :, None]
    draws = rng.random((len(chances), 1, n_resamples), dtype=np.float32)
    return np.subtract(draws < threshold, threshold, out=draws)


def is_on_dask(value: Any) -> bool:
    """Whether `value` is a prediction whose numbers are backed by Dask."""
    return isinstance(value, Prediction) and value.chunked is not None


def is_estimator(model: Any) -> bool:
    """Whether it has scikit-learn's interface, which a native LightGBM or XGBoost Booster lacks."""
    return hasattr(model, "fit") and hasattr(model, "get_params")


def require_prediction(value: Any, name: str) -> None:
    """Refuse anything but a prediction in memory."""
    if is_on_dask(value):
        raise TypeError(
            f"{name} is backed by Dask, which only elce_test, LocalRecalibrator and scoring by "
            "groups take. Call .compute() on it."
        )
    if hasattr(type(value), "predict"):
        remedy = "Use tk.from_sklearn(model, x)." if is_estimator(value) else WRAP_BY_HAND
        raise TypeError(
            f"{name} must hold a model's predictions, but is the {type(value).__name__} itself. "
            f"{remedy}"
        )
    if not isinstance(value, Prediction):
        raise TypeError(
            f"{name} must say what kind of prediction it is, but is a bare {type(value).__name__}. "
            "Wrap it in tk.Probabilities, tk.Normal, tk.Ensemble, tk.Quantiles, tk.Interval or "
            "tk.Distribution."
        )


def require_few_columns(values: Any, name: str, what: str) -> None:
    """Refuse a table that is too wide by its shape alone, before it is copied."""
    width = max(shape_of(values)[1:], default=1)
    require_within(width, MAX_CLASSES, what, f"Is {name} transposed?")


def require_same_rows(parts: dict[str, Any]) -> None:
    """Refuse arguments, given by name, that differ in length from the first."""
    (first_name, first), *others = parts.items()
    for name, part in others:
        if len(part) == len(first):
            continue
        arrays = part.arrays if isinstance(part, Prediction) else ()
        is_transposed = any(array.shape[1:] == (len(first),) for array in arrays)
        remedy = "It looks transposed: pass its .T." if is_transposed else "Give the same rows."
        raise ValueError(
            f"{name} must have as many rows as {first_name}, but has {len(part)} "
            f"against {len(first)}. {remedy}"
        )
