"""What recalibration must know about a kind of prediction."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from trustkit.predictions.base import Prediction


class Slopes(NamedTuple):
    """Each row's log likelihood near η: its gradient and its information, both (row, output)."""

    gradient: np.ndarray
    weight: np.ndarray
    shares: np.ndarray | None = None
    """Where outputs compete, the information between two is minus the product of their shares."""


SameKind = TypeVar("SameKind", bound=Prediction)
Likelihood = Callable[[np.ndarray], Slopes]


@dataclass(frozen=True)
class Link(ABC):
    """Turns free numbers η, a few for each row, into a valid prediction; η = 0 changes nothing.

    The first outputs move the mean of the outcome, one for each of `names`, and any others
    multiply a spread by exp(η). A link's fields are JSON values.
    """

    names: list[Any]

    kinds: ClassVar[dict[str, type["Link"]]] = {}
    kind: ClassVar[str]
    bias_label: ClassVar[str] = "observed − predicted"

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind, Link.kinds[kind] = kind, cls

    @classmethod
    @abstractmethod
    def learn(cls, prediction: Any, y: np.ndarray) -> Self:
        """The link for predictions like these."""

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    @abstractmethod
    def scores(self, prediction: Any) -> np.ndarray:
        """Columns that describe the prediction. Output j's global map is linear in column j."""

    @abstractmethod
    def likelihood(self, prediction: Any, y: np.ndarray) -> Likelihood:
        """The slopes of these rows, as a function of η."""

    @abstractmethod
    def apply(self, prediction: Any, eta: np.ndarray) -> Prediction:
        """The corrected prediction."""

    @abstractmethod
    def effects(self, before: Any, after: Any) -> np.ndarray:
        """What changed, (row, output): differences in outcome units, then ratios of spreads."""

    @abstractmethod
    def offset(self, prediction: Any, bias: np.ndarray) -> Prediction:
        """The prediction, changed in one step so that mean residuals of `bias` would vanish."""

    def certainties(self, prediction: Any) -> np.ndarray:
        """Flags, (row, output, flag), on predictions that lie off the scale of their score."""
        return np.empty((len(prediction), self.n_outputs, 0))

    def check(self, prediction: Any) -> None:
        """Refuse a prediction unlike those that the link was learned from."""
        if type(prediction).__name__ != self.kind:
            raise TypeError(
                f"prediction must be of the kind that was fitted, {self.kind}, "
                f"but is {type(prediction).__name__}."
            )

    def to_json(self) -> str:
        return json.dumps({"kind": self.kind, **asdict(self)})

    @staticmethod
    def from_json(text: str) -> "Link":
        fields = json.loads(text)
        return Link.kinds[fields.pop("kind")](**fields)


def link_for(prediction: Prediction, y: np.ndarray) -> Link:
    kind = type(prediction).__name__
    if kind not in Link.kinds:
        raise TypeError(
            f"A {kind} cannot be recalibrated: no link says how a correction would change it. "
            f"These kinds have one: {', '.join(Link.kinds)}."
        )
    return Link.kinds[kind].learn(prediction, y)


def rebuilt(prediction: SameKind, arrays: dict[str, np.ndarray], **settings: Any) -> SameKind:
    """`prediction`, with its labels, and with new numbers that a link has made valid."""
    return prediction._assemble(arrays, prediction.row_index, prediction._settings | settings)
