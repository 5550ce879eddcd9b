"""What was learned: a global map, and weighted sums of smooth terms and trees on top of it."""

import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.predictions.link import Link
from trustkit.recalibration.blocks import Block, TermSpace
from trustkit.recalibration.conformal import ConformalScores
from trustkit.recalibration.learning.trees import Trees
from trustkit.saved.packing import embedded, joined, parted

PREFIX = "repair_"  # of the variables in which an audit holds its repair


class Gain(NamedTuple):
    """The mean loss that a repair saves on a new row, and a confidence interval for it."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Tables:
    """Smooth terms: each output's line, and look-up tables by bin for (output, *columns)."""

    lines: np.ndarray
    tables: dict[tuple[int, ...], np.ndarray]

    def __call__(self, block: Block) -> np.ndarray:
        outputs = np.zeros((len(block), len(self.lines)))
        for output in np.flatnonzero(self.lines.any(axis=1)).tolist():
            outputs[:, output] = block.line(output) @ self.lines[output]
        for (output, *columns), table in self.tables.items():
            outputs[:, output] += table[block.cells(tuple(columns))]
        return outputs

    def to_variables(self, name: str) -> dict[str, Any]:
        contents = [[list(map(int, key)), len(table)] for key, table in self.tables.items()]
        return {
            f"{name}_lines": (("learned_output", "line_part"), self.lines),
            f"{name}_contents": ((), json.dumps(contents)),
            **joined(f"{name}_tables", self.tables.values()),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, name: str) -> "Tables":
        contents = json.loads(dataset[f"{name}_contents"].item())
        tables = parted(dataset, f"{name}_tables", [[size] for _, size in contents])
        keys = (tuple(key) for key, _ in contents)
        return cls(dataset[f"{name}_lines"].values, dict(zip(keys, tables, strict=True)))


@dataclass(frozen=True)
class LocalPart:
    """For some outputs: what `smooth` adds to the global map, and `trees`, with their `weights`."""

    outputs: list[int]
    smooth: Tables | None
    trees: Trees | None
    weights: list[float]

    def __call__(self, block: Block, at_global: np.ndarray) -> np.ndarray:
        """What to add to `at_global`, which holds these outputs only."""
        smooth = self.smooth(block)[:, self.outputs] if self.smooth else at_global
        boosted = self.trees(block) if self.trees else 0 * at_global
        return np.tensordot(self.weights, [smooth - at_global, boosted], 1)


@dataclass(frozen=True)
class Widening:
    """A large correction of the mean is itself uncertain, so it widens the spread.

    Few rows have one, too few for smooth terms or trees to learn their spread from. A variance
    grows by (`rates` × shift)², and all log spreads give back `centres`.
    """

    rates: list[float]
    centres: list[float]

    def __call__(self, outputs: np.ndarray, at_global: np.ndarray) -> np.ndarray:
        """`outputs`, whose first half are shifts and whose second half are log spreads."""
        shift, log_spread = np.hsplit(outputs, 2)
        local_shift = shift - at_global[:, : shift.shape[1]]
        doubt = self.rates * local_shift * np.exp(-log_spread.clip(-50))
        return np.hstack([shift, log_spread + np.log1p(doubt**2) / 2 - self.centres])


def with_margins(outputs: np.ndarray, link: Link, margins: list[float]) -> np.ndarray:
    """`outputs`, with each narrowed log spread raised by its margin, at most to the stated one."""
    raised = outputs.copy()
    for output, margin in zip(link.spread_outputs, margins, strict=False):
        raised[:, output] += np.clip(-outputs[:, output], 0, margin)
    return raised


@dataclass(frozen=True)
class LearnedCorrection:
    """The mean of the folds' fits, for new rows, and what their out-of-fold errors say of it."""

    space: TermSpace
    global_map: Tables
    parts: list[LocalPart]
    widening: Widening | None
    narrowing_margins: list[float]  # files of format 2 have none
    has_shape: bool  # whether the link changes a prediction even where η is zero
    gain: Gain
    global_gain: Gain
    importance: np.ndarray  # each column's share of the local gain
    conformal: ConformalScores

    def __call__(self, block: Block) -> np.ndarray:
        """η, (row, output of the link)."""
        at_global = self.global_map(block)
        outputs = at_global.copy()
        for part in self.parts:
            outputs[:, part.outputs] += part(block, at_global[:, part.outputs])
        outputs = self.widening(outputs, at_global) if self.widening else outputs
        faded = at_global + block.nearness[:, None] * (outputs - at_global)
        return block.eta(with_margins(faded, self.space.link, self.narrowing_margins))

    @property
    def is_identity(self) -> bool:
        is_mapped = self.global_map.lines.any() or self.global_map.tables
        return not (is_mapped or self.parts or self.has_shape)

    def to_variables(self) -> dict[str, Any]:
        variables, parts = self.space.to_variables() | self.global_map.to_variables("global"), []
        for number, part in enumerate(self.parts):
            variables |= part.smooth.to_variables(f"smooth{number}") if part.smooth else {}
            trees = part.trees and asdict(part.trees)
            parts.append(vars(part) | {"smooth": bool(part.smooth), "trees": trees})
        text = json.dumps(
            {
                "parts": parts,
                "widening": self.widening and asdict(self.widening),
                "narrowing_margins": self.narrowing_margins,
            }
        )
        return variables | {
            "local_parts": ((), np.array(text, dtype=object)),
            "has_shape": int(self.has_shape),
            "gains": (("repair", "estimate"), [self.gain, self.global_gain]),
            "importance": ("feature", self.importance),
            **self.conformal.to_variables(),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "LearnedCorrection":
        stored, parts = json.loads(dataset["local_parts"].item()), []
        for number, fields in enumerate(stored["parts"]):
            smooth = Tables.from_dataset(dataset, f"smooth{number}") if fields["smooth"] else None
            trees = fields["trees"] and Trees(**fields["trees"])
            parts.append(LocalPart(**fields | {"smooth": smooth, "trees": trees}))
        gain, global_gain = map(Gain._make, dataset["gains"].values.tolist())
        return cls(
            TermSpace.from_dataset(dataset),
            Tables.from_dataset(dataset, "global"),
            parts,
            stored["widening"] and Widening(**stored["widening"]),
            stored.get("narrowing_margins", []),
            bool(dataset["has_shape"]),
            gain,
            global_gain,
            dataset["importance"].values,
            ConformalScores.from_dataset(dataset),
        )


def audited_eta(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction
) -> tuple[Link, np.ndarray]:
    """An audit's link, and η for new rows, whose features are encoded and complete already."""
    dataset = embedded(result, PREFIX)
    correction = LearnedCorrection.from_dataset(dataset)
    correction.space.link.check(prediction)
    eta = correction(Block(correction.space, values, prediction))
    return Link.from_json(dataset["plain_link"].item()), eta
