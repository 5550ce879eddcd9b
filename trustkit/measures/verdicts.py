"""From effects to a verdict: the one place where trust is decided.

A group is trusted if the bounds on its effects lie inside the tolerance and nothing withholds
trust. Otherwise it is miscalibrated if an effect is significant and outside the tolerance, or an
outcome was impossible. Only the bounds on trust depend on alpha, so a stricter one never adds any.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from trustkit.measures.effects import Effects, estimate_effects
from trustkit.measures.evidence import Evidence, Totals, residual_totals
from trustkit.measures.inference import GUARD_LEVEL, holm, skewed_tail
from trustkit.measures.unevenness import Neighbours, local_variance
from trustkit.predictions import Aspect
from trustkit.predictions.aspects import Family, check_variables
from trustkit.support.checks import require_bins, require_choice, require_fraction
from trustkit.support.computing import draw_seed

VERDICTS = np.array(["trusted", "inconclusive", "miscalibrated"])
SUSPICION_LEVEL = 0.05  # the default alpha; fixed, or a stricter one would add trust
_FEWEST_ROWS = 30  # with fewer, the shape tests' large-sample formulas fail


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
        return (high**2 - low**2) / np.sqrt(8) if family is Family.SPREAD else (high - low) / 2

    def to_coords(self) -> dict[str, float]:
        coords: dict[str, float] = {}
        for field in fields(self):
            value, name = getattr(self, field.name), f"tolerance_{field.name}"
            if isinstance(value, tuple):
                coords[f"{name}_low"], coords[f"{name}_high"] = value
            else:
                coords[name] = value
        return coords


@dataclass(frozen=True)
class Settings:
    """The options that all scoring shares."""

    alpha: float
    tolerance: Tolerance
    n_bins: int  # 0 for each measure's own default
    seed: int

    @classmethod
    def checked(cls, alpha: float, tolerance: Any, n_bins: int | None, rng: Any) -> "Settings":
        require_fraction(alpha, "alpha")
        if n_bins is not None:
            require_bins(n_bins)
        return cls(float(alpha), _checked_tolerance(tolerance), n_bins or 0, draw_seed(rng))

    @classmethod
    def from_dataset(cls, result: xr.Dataset) -> "Settings":
        alpha, n_bins, seed = (result[name].item() for name in ("alpha", "n_bins", "seed"))
        return cls(alpha, saved_tolerance(result), n_bins, seed)

    def to_coords(self) -> dict[str, Any]:
        plain = {"alpha": self.alpha, "n_bins": self.n_bins, "seed": self.seed}
        return plain | self.tolerance.to_coords()


def group_verdicts(
    evidence: Evidence,
    groups: np.ndarray,
    n_groups: int,
    settings: Settings,
    *,
    neighbours: Neighbours | None = None,
    withheld: np.ndarray | bool = False,
) -> "Verdicts":
    """The verdict on each group of rows, with Holm's adjustment over all groups and checks.

    With `neighbours`, a group that is uneven inside is not trusted. Nor are the `withheld` ones.
    """
    totals = evidence.totals(groups, n_groups)
    effects = estimate_effects(totals, evidence.checks, settings.alpha)
    verdicts = Verdicts(evidence.checks, evidence.n_aspects, settings, totals, effects, withheld)
    if neighbours is None or not verdicts.is_trusted.any():
        return verdicts
    return verdicts.with_unevenness(neighbours.pair_sums(groups, verdicts.is_trusted, totals))


@dataclass(frozen=True)
class Verdicts:
    """The outcome of every check in every group. Tables have shape (group, check)."""

    checks: tuple[Aspect, ...]
    n_aspects: int
    settings: Settings
    totals: Totals
    effects: Effects
    withheld: np.ndarray | bool = False
    given_pvalue: np.ndarray | None = None  # adjusted by the caller, in place of Holm's
    unevenness: np.ndarray | None = None  # the root mean square local effect, in tolerances

    @cached_property
    def doubts(self) -> dict[str, Any]:
        """Each reason not to trust a group, gravest first, with the groups that it holds for."""
        return {
            "impossible outcome": self.is_impossible,
            "outside tolerance": self._is_suspect.any(axis=1),
            "uneven": self.unevenness is not None and (self.unevenness > 1).any(axis=1),
            "skew": self.shape is not None and self.shape.is_skewed,
            "heavy tails": self.shape is not None and self.shape.has_heavy_tails,
            "wide bounds": ~(self.reach <= 1).all(axis=1),
            "withheld": self.withheld,
        }

    @cached_property
    def is_trusted(self) -> np.ndarray:
        return ~np.any(np.broadcast_arrays(*self.doubts.values()), axis=0)

    @cached_property
    def is_faulty(self) -> np.ndarray:
        """Shape (group, check): the checks that make a group miscalibrated.

        A p-value assumes the predicted spread and tails, and bounds allow for the observed ones.
        Where the bounds hold no effect, the p-value speaks of another fault than this check's.
        """
        is_significant = self.check_pvalue <= self.settings.alpha
        is_bounded = (self.effects.lower > self._no_effect) | (self.effects.upper < self._no_effect)
        return is_significant & is_bounded & self._is_outside & ~self.is_trusted[:, None]

    @property
    def verdict(self) -> np.ndarray:
        is_miscalibrated = self.is_faulty.any(axis=1) | self.is_impossible
        return VERDICTS[np.where(self.is_trusted, 0, 1 + is_miscalibrated)]

    @cached_property
    def reason(self) -> np.ndarray:
        """Why each group has its verdict: one of `doubts`, or "within tolerance"."""
        holds = np.broadcast_arrays(self.is_faulty.any(axis=1), *self.doubts.values(), True)
        names = np.array(["outside tolerance", *self.doubts, "within tolerance"], dtype=object)
        return names[np.argmax(holds, axis=0)]

    @property
    def deciding_check(self) -> np.ndarray:
        """The check that the `reason` speaks of, or -1. An aspect goes before a side check."""
        is_miscalibrated = self.is_faulty.any(axis=1, keepdims=True)
        faults = np.where(is_miscalibrated, self.is_faulty, self._is_suspect)
        faults[faults[:, : self.n_aspects].any(axis=1), self.n_aspects :] = False
        by_reason = {"outside tolerance": np.where(faults, self.size, 0), "wide bounds": self.reach}
        if self.unevenness is not None:
            by_reason["uneven"] = self.unevenness
        worst = [table.argmax(axis=1) for table in by_reason.values()]
        return np.select([self.reason == reason for reason in by_reason], worst, -1)

    @property
    def is_impossible(self) -> np.ndarray:
        return self.totals["impossible"] > 0

    @property
    def pvalue(self) -> np.ndarray:
        return np.where(self.is_impossible, 0, self.check_pvalue.min(axis=1))

    @property
    def check_pvalue(self) -> np.ndarray:
        return self._holm_pvalue if self.given_pvalue is None else self.given_pvalue

    @cached_property
    def limits(self) -> np.ndarray:
        """The least and the greatest tolerable effects."""
        low, high = limits = np.empty((2, *self.effects.effect.shape))
        for j, check in enumerate(self.checks):
            chance = self.effects.chance[:, j]
            low[:, j], high[:, j] = self.settings.tolerance.limits(check.family, chance)
        return limits

    def in_tolerances(self, effects: np.ndarray) -> np.ndarray:
        """How far effects lie from none: 1 is the edge of the tolerance, on either side."""
        none = self._no_effect
        edge = np.where(effects < none, *self.limits)
        return abs(effects - none) / np.maximum(abs(edge - none), 1e-12)

    @cached_property
    def size(self) -> np.ndarray:
        """Each estimated effect, in tolerances."""
        return self.in_tolerances(self.effects.effect)

    @cached_property
    def reach(self) -> np.ndarray:
        """The farther of each effect's bounds, in tolerances. Side checks need no bounds."""
        lower, upper = map(self.in_tolerances, (self.effects.lower, self.effects.upper))
        return np.maximum(lower, upper)[:, : self.n_aspects]

    @cached_property
    def shape(self) -> "Shape | None":
        """Of the normal scores, if the prediction has any."""
        sizes = self.effects.effective_size[
            :, [check.family is Family.SPREAD for check in self.checks]
        ]
        return _measure_shape(self.totals, sizes, self.settings.tolerance) if sizes.size else None

    def with_pvalues(self, adjusted: np.ndarray) -> "Verdicts":
        """With the caller's adjusted p-values, per check or per group. Trust stays as it is."""
        table = adjusted.reshape(len(adjusted), -1)
        return replace(self, given_pvalue=np.broadcast_to(table, self.size.shape))

    def with_unevenness(self, pair_sums: np.ndarray) -> "Verdicts":
        """Withhold trust from local faults, given `Neighbours.pair_sums` of the trusted groups."""
        unevenness, trusted = np.zeros(self.size.shape), self.is_trusted
        means = residual_totals(self.totals)[trusted].T / self.totals["count"][trusted]
        for j, (mean, variance) in enumerate(zip(means, local_variance(pair_sums).T, strict=False)):
            chance = self.effects.chance[trusted, j]
            unit = self.settings.tolerance.half_width(self.checks[j].family, chance)
            local_effect = np.where(variance > 0, np.sqrt(mean**2 + variance), 0)
            unevenness[trusted, j] = local_effect / np.maximum(unit, 1e-12)
        return replace(self, unevenness=unevenness)

    def to_variables(self) -> dict[str, Any]:
        tables = {
            "effect": self.effects.effect,
            "effect_lower": self.effects.lower,
            "effect_upper": self.effects.upper,
            "raw_pvalue": self.effects.pvalue,
            "check_pvalue": self.check_pvalue,
        }
        unevenness = np.zeros(self.size.shape) if self.unevenness is None else self.unevenness
        columns = {
            "pvalue": self.pvalue,
            "verdict": self.verdict,
            "reason": self.reason,
            "deciding_check": self.deciding_check,
            "unevenness": unevenness.max(axis=1),
        }
        if self.shape is not None:
            columns |= {"skewness": self.shape.skewness, "kurtosis": self.shape.kurtosis}
        stated = self.effects.chance[:, [check.family is Family.COVERAGE for check in self.checks]]
        return {
            **({"coverage_level": ((), np.nanmax(stated).round(9))} if stated.size else {}),
            **check_variables(self.checks),
            **{name: (("region", "check"), table) for name, table in tables.items()},
            **{name: ("region", column) for name, column in columns.items()},
        }

    @property
    def _no_effect(self) -> np.ndarray:
        return np.array([check.family.no_effect for check in self.checks])

    @cached_property
    def _holm_pvalue(self) -> np.ndarray:
        return holm(self.effects.pvalue)

    @property
    def _is_outside(self) -> np.ndarray:
        return self.size > 1 + 1e-9  # the edge itself is tolerable, however it rounds

    @property
    def _is_suspect(self) -> np.ndarray:
        """The checks that withhold trust, whatever alpha and the caller's p-values are."""
        return (self._holm_pvalue <= SUSPICION_LEVEL) & self._is_outside


class Shape(NamedTuple):
    """For each group, of its worst output. A fault is both significant and beyond tolerance."""

    skewness: np.ndarray
    kurtosis: np.ndarray  # excess, so 0 for normal scores
    is_skewed: np.ndarray
    has_heavy_tails: np.ndarray


def _measure_shape(totals: Totals, size: np.ndarray, tolerance: Tolerance) -> Shape:
    """`size` is the effective number of rows, for each (group, output)."""
    level = GUARD_LEVEL / size.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):  # no rows, or all alike
        mean, m2, m3, m4 = np.hsplit(totals["score_powers"] / totals["count"][:, None], 4)
        variance = m2 - mean**2
        variance[~((size >= _FEWEST_ROWS) & (variance > 1e-6))] = np.nan
        skewness = (m3 - 3 * mean * m2 + 2 * mean**3) / variance**1.5
        kurtosis = (m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4) / variance**2 - 3
    # Of n normal scores the skewness has variance 6/n; the kurtosis 24/n, and skewness √(216/n).
    is_skewed = 2 * special.ndtr(-abs(skewness) * np.sqrt(size / 6)) <= level
    is_heavy = skewed_tail(kurtosis * np.sqrt(size / 24), np.sqrt(216 / size)) <= level
    return Shape(
        skewness[np.arange(len(size)), np.nan_to_num(abs(skewness)).argmax(axis=1)],
        np.fmax.reduce(kurtosis, axis=1),
        (is_skewed & (abs(skewness) > tolerance.skewness)).any(axis=1),
        (is_heavy & (kurtosis > tolerance.kurtosis)).any(axis=1),
    )


def _checked_tolerance(changes: Mapping[str, Any] | None) -> Tolerance:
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
    """The result's limits. One that it did not apply is NaN there, and gets its default."""
    limits: dict[str, Any] = {}
    for field in fields(Tolerance):
        name = f"tolerance_{field.name}"
        if isinstance(field.default, tuple):
            limits[field.name] = float(result[f"{name}_low"]), float(result[f"{name}_high"])
        elif not np.isnan(result[name]):
            limits[field.name] = float(result[name])
    return Tolerance(**limits)
