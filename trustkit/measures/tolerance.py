"""How wrong a prediction may be, and still be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from trustkit.predictions.aspects import Family
from trustkit.support.checks import require_choice


@dataclass(frozen=True)
class Tolerance:
    """How wrong a trusted prediction may be. The user can change each limit."""

    bias: float = 0.25  # predicted standard deviations
    spread: tuple[float, float] = (0.8, 1.25)  # observed over predicted
    coverage: float = 0.05
    probability: float = 0.05
    odds: tuple[float, float] = (0.5, 2.0)  # observed over predicted
    skewness: float = 0.5  # of the normal scores; about here one 5% tail holds twice the other
    kurtosis: float = 1.0  # excess; about here 3 standard deviations are passed 3 times too often

    def limits(self, family: Family, chance: Any) -> tuple[Any, Any]:
        """The least and greatest tolerable effect, where events have the mean `chance`."""
        if family is Family.SPREAD:
            return self.spread
        if family is Family.EVENT:
            logit = special.logit(np.clip(chance, 0, 1))
            low, high = (special.expit(logit + np.log(ratio)) - chance for ratio in self.odds)
            return np.maximum(low, -self.probability), np.minimum(high, self.probability)
        most = self.bias if family is Family.LOCATION else self.coverage
        return -most, most

    def half_width(self, family: Family, chance: Any) -> Any:
        """Half the range of tolerable mean residuals."""
        low, high = self.limits(family, chance)
        if family is Family.SPREAD:  # a ratio r gives the mean residual (r² - 1) / √2
            return (high**2 - low**2) / np.sqrt(8)
        return (high - low) / 2

    def to_coords(self) -> dict[str, float]:
        coords: dict[str, float] = {}
        for field in fields(self):
            name = f"tolerance_{field.name}"
            value = getattr(self, field.name)
            if isinstance(value, tuple):
                coords[f"{name}_low"], coords[f"{name}_high"] = value
            else:
                coords[name] = value
        return coords


def checked_tolerance(changes: Mapping[str, Any] | None) -> Tolerance:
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
            rule = "a positive number"
            ok = np.shape(value) == () and value > 0
        if not ok:
            raise ValueError(f"tolerance[{name!r}] must be {rule}, but is {value!r}.")
        settings[name] = tuple(map(float, value)) if np.ndim(value) else float(value)
    return Tolerance(**settings)


def saved_tolerance(result: xr.Dataset) -> Tolerance:
    """The result's limits. One that it did not apply is NaN there, and gets its default."""
    limits: dict[str, Any] = {}
    for field in fields(Tolerance):
        name = f"tolerance_{field.name}"
        if isinstance(field.default, tuple):
            limits[field.name] = float(result[f"{name}_low"]), float(result[f"{name}_high"])
        elif not np.isnan(result[name]):
            limits[field.name] = float(result[name])
    return Tolerance(**limits)
