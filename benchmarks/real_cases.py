"""Everyday models on public tables. They are read from TRUSTKIT_CASES, or from ../shared/cases."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk

FOLDER = Path(os.environ.get("TRUSTKIT_CASES", Path(__file__).parents[2] / "shared" / "cases"))


class RealCase(NamedTuple):
    """`twin` holds `twin_y` and the truth that it was drawn from, or has no columns."""

    x: pd.DataFrame
    y: np.ndarray
    prediction: object
    twin: pd.DataFrame


def names():
    found = sorted(path.stem for path in FOLDER.glob("*.parquet"))
    if not found:
        raise FileNotFoundError(f"There are no cases in {FOLDER}. Set TRUSTKIT_CASES.")
    return found


def load(name, part=None, n_rows=None):
    """The first `n_rows` of the part "calibrate" or "test" of a case, or of both."""
    table = pd.read_parquet(FOLDER / f"{name}.parquet")
    if part is not None:
        table = table[table.part == part]
    table = table[:n_rows].reset_index(drop=True)
    stated, twin = table.filter(regex="^pred_"), table.filter(regex="^twin_")
    x = table.drop(columns=["y", "part", *stated, *twin])
    return RealCase(x, table.y.to_numpy(), _prediction(stated), twin)


def _prediction(stated):
    stated = stated.rename(columns=lambda name: name.removeprefix("pred_"))
    if "p" in stated:
        return tk.Probabilities(stated["p"].to_numpy())
    if "std" in stated:
        return tk.Normal(stated["mean"].to_numpy(), std=stated["std"].to_numpy())
    if "lower" in stated:
        return tk.Interval(stated["lower"].to_numpy(), stated["upper"].to_numpy(), level=0.9)
    if "rate" in stated:
        return tk.Distribution(stats.poisson(stated["rate"].to_numpy()))
    if stated.columns[0].startswith("q"):
        return tk.Quantiles(stated.to_numpy(), levels=[float(name[1:]) for name in stated])
    return tk.Probabilities(stated.to_numpy(), classes=[name[2:] for name in stated])
