"""From the user's `rng` to random draws that a saved result can repeat."""

from numbers import Integral
from typing import Any

import numpy as np


def draw_seed(rng: Any) -> int:
    """One integer that stands for `rng`, so that a saved result can repeat its draws."""
    if isinstance(rng, Integral) and 0 <= int(rng) < 2**63:
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


def stream(seed: int, *key: int) -> np.random.Generator:
    """Independent draws for each key, and never those that the user's data got from this seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xE1CE, *key)))


def spread_rows(n_rows: int, at_most: int) -> np.ndarray:
    """Row numbers of a subsample that depends on nothing but the number of rows."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, at_most, replace=False))
