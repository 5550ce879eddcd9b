"""From values to colours.

A mark carries one byte, its *shade*, which the browser looks up in a palette. A slider step
therefore sends a byte per mark or pixel, whatever the colouring is.
"""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from bokeh.models import (
    BasicTicker,
    BasicTickFormatter,
    ColorBar,
    CustomJSTickFormatter,
    FixedTicker,
    LinearColorMapper,
)
from bokeh.palettes import Inferno256, RdBu11, interp_palette
from bokeh.plotting import figure

from trustkit.plots.style import INK, VERDICT_COLORS, literal

LEVELS = 81  # Shades from 0 to LEVELS - 1 are the scale's own.
MISSING = LEVELS
FADED, DARKENED = np.uint8(LEVELS + 1), np.uint8(2 * (LEVELS + 1))  # Added to a shade.
LINE, EMPTY = np.uint8(254), np.uint8(255)
MISCALIBRATED = list(VERDICT_COLORS).index("miscalibrated")
MISSING_COLOR = "#999999"
CLEAR = "#FFFFFF00"
MAX_DECADES = 4

SEQUENTIAL = interp_palette(Inferno256[244:95:-1], LEVELS)  # Black lines show on all of it.
DIVERGING = interp_palette((*RdBu11[1:5], "#E8E8E8", *RdBu11[6:-1]), LEVELS)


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

    def round_powers(self) -> list[float]:
        """Where a logarithmic scale has its ticks."""
        if not self.log:
            return []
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


def _round_up(size: float) -> float:
    if size <= 0:
        return 1.0
    decade = 10.0 ** floor(log10(size))
    return next(m * decade for m in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if m * decade >= size)


def _mix(color: str, grey: int, share: float) -> str:
    return "#" + bytes(round(c + share * (grey - c)) for c in bytes.fromhex(color[1:7])).hex()


def verdict_shades(verdicts: np.ndarray) -> np.ndarray:
    shades = np.zeros(len(verdicts), np.uint8)
    for shade, verdict in enumerate(VERDICT_COLORS):
        shades[verdicts == verdict] = shade
    return shades


class Palette:
    """A figure's colours and its colour bar. A scale of None stands for the three verdicts."""

    def __init__(self, plot: figure) -> None:
        self.scale: Scale | None = None
        self.mapper = LinearColorMapper(palette=[CLEAR], low=-0.5, high=255.5)
        self._evenly, self._powers = BasicTicker(), FixedTicker()
        self._plain_ticks = BasicTickFormatter()
        self._power_ticks = CustomJSTickFormatter(code="return `${+(10 ** tick).toPrecision(2)}`")
        self.bar = ColorBar(
            color_mapper=LinearColorMapper(palette=SEQUENTIAL, low=0, high=1),
            ticker=self._evenly,
            width=12,
            padding=6,
            title_text_font_style="normal",
            title_text_font_size="13px",
            title_text_color=INK,
            major_label_text_font_size="12px",
            major_tick_line_color=None,
            visible=False,
        )
        plot.add_layout(self.bar, "right")
        self._set_colors(tuple(VERDICT_COLORS.values()))

    def use(self, scale: Scale | None) -> None:
        if scale == self.scale:
            return
        self.scale = scale
        self.bar.visible = scale is not None
        self._set_colors(scale.colors if scale else tuple(VERDICT_COLORS.values()))
        if scale:
            self.bar.color_mapper.update(palette=scale.colors, low=scale.low, high=scale.high)
            self._powers.ticks = scale.round_powers()
            self.bar.ticker = self._powers if scale.log else self._evenly
            self.bar.formatter = self._power_ticks if scale.log else self._plain_ticks
            self.bar.title = literal(scale.label)

    def _set_colors(self, colors: tuple[str, ...]) -> None:
        plain = [*colors, *[MISSING_COLOR] * (LEVELS + 1 - len(colors))]
        faded, darkened = ([_mix(c, *into) for c in plain] for into in ((255, 0.8), (0, 0.4)))
        unused = [CLEAR] * (LINE - 3 * len(plain))
        self.mapper.palette = [*plain, *faded, *darkened, *unused, INK, CLEAR]
