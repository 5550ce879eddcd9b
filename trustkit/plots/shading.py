"""From values to colours.

A region or row carries one byte, its *shade*, which the page looks up in a palette.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from bokeh.palettes import Inferno256, RdBu11, interp_palette

LEVELS = 81  # Shades from 0 to LEVELS - 1 are the scale's own.
MISSING, EMPTY = LEVELS, LEVELS + 1
MISSING_COLOR = "#999999"
MAX_DECADES = 4

SEQUENTIAL = interp_palette(Inferno256[244:95:-1], LEVELS)  # Black lines show on all of it.
DIVERGING = interp_palette((*RdBu11[1:5], "#DEDEDE", *RdBu11[6:-1]), LEVELS)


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
        limits: tuple[float, float] | None = None,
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
            log = is_size and bool(centre or positive.max() > 30 * np.quantile(positive, 0.25))
        if log:
            powers = np.log10(positive) if positive.size else np.zeros(1)
            if centre:
                reach = min(_round_up(np.abs(powers - log10(centre)).max()), MAX_DECADES / 2)
                return cls(label, log10(centre) - reach, log10(centre) + reach, True, True)
            high = ceil(powers.max())
            return cls(
                label, min(max(floor(powers.min()), high - MAX_DECADES), high - 1), high, True
            )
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

    def ticks(self) -> list[float]:
        """Round values, or their logarithms."""
        if not self.log:
            step = _round_up((self.high - self.low) / 7, (1, 2, 5, 10))
            counts = range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)
            return [count * step for count in counts]
        steps = [1] if self.high - self.low > 2 else [1, 2, 5]
        powers = np.add.outer(np.arange(floor(self.low), self.high + 1), np.log10(steps)).ravel()
        powers = powers[(self.low <= powers) & (powers <= self.high)]
        return powers.tolist() if len(powers) > 2 else np.linspace(self.low, self.high, 5).tolist()

    def widened(self, other: "Scale") -> "Scale":
        """This scale, grown to hold another of its kind. Colours then stay put under a slider."""
        if (self.label, self.log, self.diverging) != (other.label, other.log, other.diverging):
            return other
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Scale(self.label, low, high, self.log, self.diverging)


def _round_up(size: float, steps: Sequence[float] = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)) -> float:
    if size <= 0:
        return 1.0
    decade = 10.0 ** floor(log10(size))
    return next(m * decade for m in (*steps, 20) if m * decade >= size)


def word_shades(values: np.ndarray, words: Sequence[str]) -> np.ndarray:
    shades = np.zeros(len(values), np.uint8)
    for shade, word in enumerate(words):
        shades[values == word] = shade
    return shades


def palette_bytes(colors: Sequence[str]) -> np.ndarray:
    """Red, green, blue and opacity for each shade in turn."""
    padded = [*colors, *[MISSING_COLOR] * (EMPTY - len(colors))]
    return np.frombuffer(bytes.fromhex("".join(c[1:7] + "FF" for c in padded) + "0" * 8), np.uint8)
