"""The options that all scoring shares, among them how wrong a trusted prediction may be."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from trustkit.predictions.base import Family
from trustkit.support.checks import require_choice, require_fraction
from trustkit.support.limits import require_bins
from trustkit.support.seeds import draw_seed


@dataclass(frozen=True)
class Tolerance:
    bias: float = 0.25  # predicted standard deviations
    spread: tuple[float, float] = (0.8, 1.25)  # observed over predicted
    coverage: float = 0.05
    probability: float = 0.05
    odds: tuple[float, float] = (0.5, 2.0)  # observed over predicted
    skewness: float = 0.5  # of the normal scores; about here one 5% tail holds twice the other
    kurtosis: float = 1.0  # excess; about here 3 standard deviations are passed 3 times too often

    def limits(self, family: Family, chance: Any) -> tuple[Any, Any]:
        """The least and greatest tolerable effect, where events have the mean `chance`."""
        if family == "spread":
            return self.spread
        if family == "event":
            logit = special.logit(np.clip(chance, 0, 1))
            low, high = (special.expit(logit + np.log(ratio)) - chance for ratio in self.odds)
            return np.maximum(low, -self.probability), np.minimum(high, self.probability)
        most = self.bias if family == "location" else self.coverage
        return -most, most

    def half_width(self, family: Family, chance: Any) -> Any:
        """Half the range of tolerable mean residuals."""
        low, high = self.limits(family, chance)
        return (high**2 - low**2) / np.sqrt(8) if family == "spread" else (high - low) / 2

    def to_coords(self) -> dict[str, float]:
        coords: dict[str, float] = {}
        for field in fields(self):
            value, name = getattr(self, field.name), f"tolerance_{field.name}"
            is_pair = isinstance(value, tuple)
            coords |= (
                {f"{name}_low": value[0], f"{name}_high": value[1]} if is_pair else {name: value}
            )
        return coords


def as_tolerance(changes: Mapping[str, Any] | None) -> Tolerance:
    """The default tolerance with the user's changes, such as {"bias": 0.1}."""
    defaults = {field.name: field.default for field in fields(Tolerance)}
    if not isinstance(changes, Mapping | None):
        raise TypeError(f"tolerance must be a dict such as {defaults}, but is {changes!r}.")
    settings: dict[str, Any] = {}
    for name, value in (changes or {}).items():
        require_choice(name, "Each key of tolerance", defaults)
        if isinstance(defaults[name], tuple):
            rule = "a pair (low, high) with 0 < low < 1 < high"
            ok = np.shape(value) == (2,) and 0 < value[0] < 1 < value[1]
        else:
            rule, ok = "a positive number", np.shape(value) == () and value > 0
        if not ok:
            raise ValueError(f"tolerance[{name!r}] must be {rule}, but is {value!r}.")
        settings[name] = tuple(map(float, value)) if np.ndim(value) else float(value)
    return Tolerance(**settings)


def saved_tolerance(result: xr.Dataset) -> Tolerance:
    """A limit that the result does not state, as in an older file, has its default."""
    limits: dict[str, Any] = {}
    for field in fields(Tolerance):
        name = f"tolerance_{field.name}"
        if name in result.coords:
            limits[field.name] = float(result[name])
        elif f"{name}_low" in result.coords:
            limits[field.name] = float(result[f"{name}_low"]), float(result[f"{name}_high"])
    return Tolerance(**limits)


@dataclass(frozen=True)
class Settings:
    alpha: float
    tolerance: Tolerance
    n_bins: int  # 0 for each measure's own default
    seed: int

    @classmethod
    def checked(cls, alpha: float, tolerance: Any, n_bins: int | None, rng: Any) -> "Settings":
        require_fraction(alpha, "alpha")
        if n_bins is not None:
            require_bins(n_bins)
        return cls(float(alpha), as_tolerance(tolerance), n_bins or 0, draw_seed(rng))

    @classmethod
    def from_dataset(cls, result: xr.Dataset) -> "Settings":
        alpha, n_bins, seed = (result[name].item() for name in ("alpha", "n_bins", "seed"))
        return cls(alpha, saved_tolerance(result), n_bins, seed)

    def to_coords(self) -> dict[str, Any]:
        plain = {"alpha": self.alpha, "n_bins": self.n_bins, "seed": self.seed}
        return plain | self.tolerance.to_coords()
