"""From values to colours.

A region or row carries one byte, its *shade*, which the page looks up in a palette.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10

import numpy as np
from bokeh.palettes import Inferno256, RdBu11, interp_palette

from trustkit.plots.style import tick_label

LEVELS = 81  # The scale's own shades: more than the eye can count, and odd, to have a middle.
MISSING, EMPTY = LEVELS, LEVELS + 1  # Two more shades: grey, and transparent.
MISSING_COLOR = "#999999"
MAX_DECADES = 4  # One value near zero would else use up all the colours.
SKEW = 30  # Sizes whose largest is so many times their lower quartile are read by their logarithm.

SEQUENTIAL = interp_palette(Inferno256[244:95:-1], LEVELS)  # Black lines show on all of it.
DIVERGING = interp_palette((*RdBu11[1:5], "#DEDEDE", *RdBu11[6:-1]), LEVELS)

Limits = tuple[float, float] | None


@dataclass(frozen=True)
class Scale:
    """A range of values and its colours. With `log`, the ends are powers of ten."""

    label: str
    low: float
    high: float
    log: bool = False
    diverging: bool = False

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        label: str,
        *,
        limits: Limits = None,
        log: bool | None = None,
        centre: float | None = None,
    ) -> "Scale":
        """Round limits that hold the values, and lie evenly about `centre` if there is one."""
        values = values[np.isfinite(values)]
        if limits is not None:
            low, high = limits
            if not low < high or (log and low <= 0):
                rule = "0 < low < high" if log else "low < high"
                raise ValueError(f"limits must be (low, high) with {rule}, but is {limits}.")
            ends = (log10(low), log10(high)) if log else (low, high)
            return cls(label, *ends, log=bool(log), diverging=low == -high or centre is not None)
        if log and (values < 0).any():
            raise ValueError(f"log=True needs values of at least 0, but {label} goes below.")
        positive = values[values > 0]
        if log is None:
            is_size = positive.size > 0 and values.min() >= 0 and centre != 0
            log = is_size and (bool(centre) or is_skewed(positive))
        if log:
            return cls(label, *_powers(positive, centre), log=True, diverging=bool(centre))
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        if centre is not None or (low < 0 < high and max(high, -low) < 4 * min(high, -low)):
            middle = centre or 0.0
            reach = _round_up(max(high - middle, middle - low))
            return cls(label, middle - reach, middle + reach, diverging=True)
        step = _round_up(high - low) / 10
        low = floor(low / step) * step
        return cls(label, low, max(ceil(high / step) * step, low + step))

    @property
    def colors(self) -> tuple[str, ...]:
        return DIVERGING if self.diverging else SEQUENTIAL

    def shades(self, values: np.ndarray) -> np.ndarray:
        """Values beyond an end take that end's colour."""
        if self.log:
            values = np.log10(np.maximum(values, 10.0**self.low))
        level = np.clip((values - self.low) / (self.high - self.low) * LEVELS, 0, LEVELS - 1)
        return np.where(np.isnan(level), MISSING, level).astype(np.uint8)

    def ticks(self) -> dict[float, str]:
        """The labels of round values, by their places on the scale."""
        if not self.log:
            step = _round_up((self.high - self.low) / 7, (1, 2, 5, 10))
            counts = range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)
            return {count * step: tick_label(count * step) for count in counts}
        steps = [1] if self.high - self.low > 2 else [1, 2, 5]
        powers = np.add.outer(np.arange(floor(self.low), self.high + 1), np.log10(steps)).ravel()
        powers = powers[(self.low <= powers) & (powers <= self.high)]
        powers = powers if len(powers) > 2 else np.linspace(self.low, self.high, 5)
        return {power: tick_label(float(f"{10**power:.2g}")) for power in powers.tolist()}

    def widened(self, other: "Scale") -> "Scale":
        """This scale, grown to hold another of its kind. Colours then stay put under a slider."""
        if (self.label, self.log, self.diverging) != (other.label, other.log, other.diverging):
            return other
        return replace(self, low=min(self.low, other.low), high=max(self.high, other.high))


def is_skewed(positive: np.ndarray) -> bool:
    return positive.size > 0 and bool(positive.max() > SKEW * np.quantile(positive, 0.25))


def _powers(positive: np.ndarray, centre: float | None) -> tuple[float, float]:
    """The ends of a logarithmic scale."""
    powers = np.log10(positive) if positive.size else np.zeros(1)
    if centre:
        reach = min(_round_up(np.abs(powers - log10(centre)).max()), MAX_DECADES / 2)
        return log10(centre) - reach, log10(centre) + reach
    high = ceil(powers.max())
    return min(max(floor(powers.min()), high - MAX_DECADES), high - 1), high


def _round_up(size: float, steps: Sequence[float] = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)) -> float:
    if size <= 0:
        return 1.0
    decade = 10.0 ** floor(log10(size))
    return next(m * decade for m in (*steps, 20) if m * decade >= size)


def word_shades(values: np.ndarray, words: Sequence[str]) -> np.ndarray:
    return np.select([values == word for word in words], range(len(words))).astype(np.uint8)


def palette_bytes(colors: Sequence[str]) -> np.ndarray:
    """Red, green, blue and opacity for each shade in turn."""
    padded = [*colors, *[MISSING_COLOR] * (EMPTY - len(colors))]
    return np.frombuffer(bytes.fromhex("".join(c[1:7] + "FF" for c in padded) + "0" * 8), np.uint8)
