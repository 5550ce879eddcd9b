"""How a correction acts on a prediction. Each kind has its own link, in its own file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from trustkit.predictions.scoring import ScoringRule

if TYPE_CHECKING:
    from trustkit.predictions.base import Prediction

WILDEST_SCORE = 5.0  # further out, one outlier would outvote thousands of rows


class Slopes(NamedTuple):
    """Each row's log likelihood near η: its gradient and its information, both (row, output)."""

    gradient: np.ndarray
    weight: np.ndarray
    shares: np.ndarray | None = None
    """Where outputs compete, the information between two is minus the product of their shares."""


Likelihood = Callable[[np.ndarray], Slopes]
Loss = Callable[[np.ndarray], np.ndarray]
Weights = np.ndarray | None


class StoredNames:
    """The names under which classes are saved. Files hold them, so none may ever change."""

    def __init__(self) -> None:
        self.classes: dict[str, Any] = {}

    def admit(self, cls: Any, name: str) -> None:
        """A user's class goes by its own name, and never takes one from a class of ours."""
        holder = self.classes.get(name, cls)
        is_taken = holder.__module__ != cls.__module__ and holder.__module__.startswith("trustkit.")
        cls.stored_name = f"own {name}" if is_taken else name
        self.classes[cls.stored_name] = cls

    def class_of(self, name: str) -> Any:
        if name not in self.classes:
            raise ValueError(
                f"This result was saved with a class {name}, which is not defined here. "
                "Define or import it first."
            )
        return self.classes[name]


@dataclass(frozen=True)
class Link(ABC):
    """Turns free numbers η, a few for each row, into a valid prediction; η = 0 changes nothing.

    The first outputs move the mean of the outcome, one for each of `names`, and any others
    multiply a spread by exp(η). A link's fields are JSON values.
    """

    names: list[Any]

    stored: ClassVar[StoredNames] = StoredNames()
    stored_name: ClassVar[str]
    kind: ClassVar[type["Prediction"]]
    can_repair: ClassVar[bool] = True
    effect_names: ClassVar[tuple[str, ...]] = ("bias", "spread")
    """What the columns of `effects` hold, in blocks of one for each of `names`."""
    bias_label: ClassVar[str] = "observed - predicted"

    def __init_subclass__(cls, saved_as: str = "") -> None:
        Link.stored.admit(cls, saved_as or cls.__name__)

    def to_json(self) -> str:
        return json.dumps({"kind": self.stored_name, **asdict(self)})

    @staticmethod
    def from_json(text: str) -> "Link":
        fields = json.loads(text)
        return Link.stored.class_of(fields.pop("kind"))(**fields)

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    @property
    def rounds(self) -> list[list[int]]:
        """The outputs in the order to learn them: a spread is measured about the new mean."""
        outputs = list(range(self.n_outputs))
        return [part for part in (outputs[: len(self.names)], outputs[len(self.names) :]) if part]

    @property
    def spread_outputs(self) -> list[int]:
        """The log spreads, if each of `names` has one that is learned after its mean."""
        first, *later = self.rounds
        return later[0] if later and len(later[0]) == len(first) else []

    @property
    def scoring_rule(self) -> ScoringRule:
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
        """The slopes of these rows, as a function of η."""

    def loss(self, prediction: Any, y: np.ndarray) -> Loss:
        """Each row's proper loss as a function of η: finite, and not ruled by one wild row."""
        return lambda eta: self.apply(prediction, eta).loss(y)

    # Applying it.

    def check(self, prediction: Any) -> None:
        """Refuse a prediction unlike those that the link was learned from."""
        if not isinstance(prediction, self.kind):
            raise TypeError(
                f"prediction must be of the kind that was fitted, {self.kind.__name__}, "
                f"but is {type(prediction).__name__}."
            )

    @abstractmethod
    def apply(self, prediction: Any, eta: np.ndarray) -> "Prediction":
        """The corrected prediction."""

    def uncorrected(self, prediction: Any) -> "Prediction":
        """What a repair gives when it has found no fault: `apply` at η = 0, without rounding."""
        return prediction

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: Weights, any_kind: bool
    ) -> Self:
        """A link whose `apply` also gives the errors that an out-of-fold η leaves their shape.

        Only with `any_kind` may it return another kind of prediction. Where there is nothing to
        learn, this link comes back. `likelihood`, `loss` and `errors` take no notice of the shape.
        """
        return self

    def offset(self, prediction: Any, bias: np.ndarray) -> "Prediction":
        """The prediction, changed in one step so that mean residuals of `bias` would vanish."""
        raise TypeError(f"A {type(prediction).__name__} cannot be offset by its residuals.")

    def stretching(self, prediction: Any, log_stretch: float) -> np.ndarray:
        """The η, (row, output), that multiplies every spread by one factor and moves no mean."""
        eta = np.zeros((len(prediction), self.n_outputs))
        eta[:, min(1, self.n_outputs - 1)] = log_stretch
        return eta

    # Saying what it means.

    def effects(self, before: Any, after: Any) -> np.ndarray:
        """What changed, (row, output): differences in outcome units, then ratios of spreads."""
        return np.column_stack([after.mean - before.mean, after.std / before.std])

    @abstractmethod
    def errors(self, prediction: Any, eta: np.ndarray) -> np.ndarray:
        """How wrong the prediction is in each aspect, (row, aspect), if η gives the truth.

        The scales are the tolerance's: the mean normal score for "location", true over stated for
        "spread", and the true chance minus the stated one for "event" and "coverage".
        """

    def bias_and_spread(self, prediction: Any, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`effects` of η in two parts, each (row, name). Without a spread the ratio is 1."""
        effects = self.effects(prediction, self.apply(prediction, eta))
        bias, ratio = np.hsplit(effects, [len(self.names)])
        return bias, ratio[:, : len(self.names)] if ratio.size else np.ones_like(bias)


def require_repair(link: Link, prediction: "Prediction") -> None:
    if not link.can_repair:
        raise TypeError(
            f"This {type(prediction).__name__} cannot be recalibrated: it has no link method to "
            "say how a correction would change it."
        )
