"""How a correction acts on a prediction. Each kind has its own link, in its own file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from trustkit.support.results import StoredNames

if TYPE_CHECKING:
    from trustkit.predictions.base import Prediction

WILDEST_SCORE = 5.0  # further out, one outlier would outvote thousands of rows
LEAST_STRETCH = 1e-3  # a group whose outcome is constant would drive its spread to nothing


class Slopes(NamedTuple):
    """Each row's log likelihood near η: its gradient and its information, both (row, output)."""

    gradient: np.ndarray
    weight: np.ndarray
    shares: np.ndarray | None = None
    """Where outputs compete, the information between two is minus the product of their shares."""


Likelihood = Callable[[np.ndarray], Slopes]
Loss = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link(ABC):
    """Turns free numbers η, a few for each row, into a valid prediction; η = 0 changes nothing.

    The first outputs move the mean of the outcome, one for each of `names`, and any others
    multiply a spread by exp(η). A link's fields are JSON values.
    """

    names: list[Any]

    stored: ClassVar[StoredNames] = StoredNames()
    kind: ClassVar[type["Prediction"]]
    effect_names: ClassVar[tuple[str, ...]] = ("bias", "spread")
    """What the columns of `effects` hold, in blocks of one for each of `names`."""
    bias_label: ClassVar[str] = "observed − predicted"

    def __init_subclass__(cls) -> None:
        Link.stored.admit(cls)

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    @property
    def rounds(self) -> list[list[int]]:
        """The outputs in the order to learn them: a spread is measured about the new mean."""
        outputs = list(range(self.n_outputs))
        return [part for part in (outputs[: len(self.names)], outputs[len(self.names) :]) if part]

    @property
    def loss_name(self) -> str:
        return self.kind.loss_name

    @abstractmethod
    def scores(self, prediction: Any) -> np.ndarray:
        """Columns that describe the prediction. Output j's global map is linear in column j."""

    @abstractmethod
    def likelihood(self, prediction: Any, y: np.ndarray) -> Likelihood:
        """The slopes of these rows, as a function of η."""

    def loss(self, prediction: Any, y: np.ndarray) -> Loss:
        """Each row's proper loss as a function of η: finite, and not ruled by one wild row."""
        return lambda eta: self.apply(prediction, eta).loss(y)

    @abstractmethod
    def apply(self, prediction: Any, eta: np.ndarray) -> "Prediction":
        """The corrected prediction."""

    def with_shape(
        self,
        prediction: Any,
        y: np.ndarray,
        eta: np.ndarray,
        weights: np.ndarray | None = None,
        *,
        any_kind: bool = False,
    ) -> Self:
        """A link whose `apply` also gives the errors that an out-of-fold η leaves their shape.

        Only with `any_kind` may it return another kind of prediction. Where there is nothing to
        learn, this link comes back. `likelihood`, `loss` and `errors` take no notice of the shape.
        """
        return self

    def stretching(self, prediction: Any, log_stretch: float) -> np.ndarray:
        """The η, (row, output), that multiplies every spread by one factor and moves no mean."""
        eta = np.zeros((len(prediction), self.n_outputs))
        eta[:, min(1, self.n_outputs - 1)] = log_stretch
        return eta

    @abstractmethod
    def effects(self, before: Any, after: Any) -> np.ndarray:
        """What changed, (row, output): differences in outcome units, then ratios of spreads."""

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

    @abstractmethod
    def offset(self, prediction: Any, bias: np.ndarray) -> "Prediction":
        """The prediction, changed in one step so that mean residuals of `bias` would vanish."""

    def certainties(self, prediction: Any) -> np.ndarray:
        """Flags, (row, output, flag), on predictions that lie off the scale of their score."""
        return np.empty((len(prediction), self.n_outputs, 0))

    def check(self, prediction: Any) -> None:
        """Refuse a prediction unlike those that the link was learned from."""
        if not isinstance(prediction, self.kind):
            raise TypeError(
                f"prediction must be of the kind that was fitted, {self.kind.__name__}, "
                f"but is {type(prediction).__name__}."
            )

    def to_json(self) -> str:
        return json.dumps({"kind": Link.stored.name_of(type(self)), **asdict(self)})

    @staticmethod
    def from_json(text: str) -> "Link":
        fields = json.loads(text)
        return Link.stored.class_of(fields.pop("kind"))(**fields)


def log_stretch_of(eta: np.ndarray) -> np.ndarray:
    return np.maximum(eta, np.log(LEAST_STRETCH))


def tamed_square(z: np.ndarray) -> np.ndarray:
    """z², which beyond twice the wildest score goes on with the same slope in log |z|."""
    edge, size = 2 * WILDEST_SCORE, abs(z)
    return np.minimum(size, edge) ** 2 + 2 * edge**2 * np.log(np.maximum(size / edge, 1))


def eta_for(bias: np.ndarray, std: np.ndarray) -> np.ndarray:
    """η from the mean residuals of location and spread; `std` is in the unit of the shift."""
    mean = bias[:, 0::2]
    variance = (1 + np.sqrt(2) * bias[:, 1::2] - mean**2).clip(0.04)
    return np.hstack([mean * std.reshape(mean.shape), np.log(variance) / 2])


def typical(sizes: np.ndarray) -> float:
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0


def typical_error(prediction: "Prediction", y: np.ndarray) -> list[float]:
    errors = np.abs(prediction.observed(y) - prediction.expected())
    return [1.5 * typical(column) for column in errors.T]  # about the std of normal errors


def truncated_moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of z and z², for a standard normal z known to lie between `low` and `high`."""
    low, high = (end.clip(-WILDEST_SCORE, WILDEST_SCORE) for end in (low, high))
    is_point = high - low < 1e-4
    mass = np.where(is_point, 1, special.ndtr(high) - special.ndtr(low)) * np.sqrt(2 * np.pi)
    at_low, at_high = (np.exp(-(end**2) / 2) / mass for end in (low, high))
    first, second = at_low - at_high, 1 + low * at_low - high * at_high
    return np.where(is_point, low, first), np.where(is_point, low**2, second)
