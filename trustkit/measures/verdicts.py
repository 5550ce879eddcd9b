"""Trusted, miscalibrated or inconclusive."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trustkit.measures.effects import Effects
from trustkit.measures.evidence import Totals
from trustkit.measures.null import holm
from trustkit.measures.settings import Settings
from trustkit.measures.tolerance import Tolerance
from trustkit.predictions import Aspect

VERDICTS = np.array(["trusted", "inconclusive", "miscalibrated"])


@dataclass(frozen=True)
class Tests:
    """The outcome of every check in every region."""

    checks: tuple[Aspect, ...]
    effects: Effects
    check_pvalue: np.ndarray  # adjusted
    pvalue: np.ndarray
    is_trusted: np.ndarray
    alpha: float

    @classmethod
    def of(
        cls,
        effects: Effects,
        totals: Totals,
        checks: tuple[Aspect, ...],
        n_aspects: int,
        settings: Settings,
        adjusted: np.ndarray | None = None,
    ) -> "Tests":
        adjusted = holm(effects.pvalue) if adjusted is None else adjusted
        is_refuted = totals["impossible"] > 0
        tolerable, surely_tolerable = _within_tolerance(effects, checks, settings.tolerance)
        is_vetoed = ((adjusted <= settings.alpha) & ~tolerable).any(axis=1) | is_refuted
        is_trusted = surely_tolerable[:, :n_aspects].all(axis=1) & ~is_vetoed
        pvalue = np.where(is_refuted, 0, adjusted.min(axis=1))
        return cls(checks, effects, adjusted, pvalue, is_trusted, settings.alpha)

    def verdict(self, pvalue: np.ndarray) -> np.ndarray:
        """Trust comes first: with enough rows, a fault too small to matter is still significant."""
        return VERDICTS[np.where(self.is_trusted, 0, np.where(pvalue <= self.alpha, 2, 1))]

    def to_variables(self, n_regions: int) -> dict[str, Any]:
        tables = {
            "effect": self.effects.effect,
            "effect_lower": self.effects.lower,
            "effect_upper": self.effects.upper,
            "raw_pvalue": self.effects.pvalue,
            "check_pvalue": self.check_pvalue,
        }
        return {
            "check": ("check", np.array([check.name for check in self.checks])),
            "check_family": ("check", np.array([check.family for check in self.checks])),
            **{name: (("region", "check"), table[:n_regions]) for name, table in tables.items()},
            "pvalue": ("region", self.pvalue[:n_regions]),
            "verdict": ("region", self.verdict(self.pvalue)[:n_regions]),
        }


def _within_tolerance(
    effects: Effects, checks: tuple[Aspect, ...], tolerance: Tolerance
) -> tuple[np.ndarray, np.ndarray]:
    """For each group and check: is the estimate tolerable, and are both of its bounds?"""
    low, high = np.empty((2, *effects.effect.shape))
    for j, check in enumerate(checks):
        low[:, j], high[:, j] = tolerance.limits(check.family, effects.chance[:, j])
    return (
        (low <= effects.effect) & (effects.effect <= high),
        (low <= effects.lower) & (effects.upper <= high),
    )
