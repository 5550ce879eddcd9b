"""The options that all scoring shares, checked once and saved with the result."""

from dataclasses import dataclass
from typing import Any

import xarray as xr

from trustkit.measures.tolerance import Tolerance, as_tolerance, saved_tolerance
from trustkit.support.checks import require_fraction
from trustkit.support.limits import require_bins
from trustkit.support.seeds import draw_seed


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
