"""Everyday models on public tables.

The shuffled cases are read from TRUSTKIT_CASES, or from ../shared/cases. The field cases, whose
test rows are later or from other groups, lie in the folder `field` beside that one.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk

FOLDER = Path(os.environ.get("TRUSTKIT_CASES", Path(__file__).parents[2] / "shared" / "cases"))
FIELD = FOLDER.parent / "field"


class RealCase(NamedTuple):
    """A model's predictions on a public table.

    Some cases have a semi-synthetic version, with the same features and prediction and a known
    truth. `semi_synthetic` then holds the true `p`, or `mean` and `std`, and outcomes `y` that were
    drawn from them. Otherwise it has no columns.
    """

    x: pd.DataFrame
    y: np.ndarray
    prediction: object
    semi_synthetic: pd.DataFrame


def names(folder=FOLDER):
    found = sorted(path.stem for path in folder.glob("*.parquet"))
    if not found:
        raise FileNotFoundError(f"There are no cases in {folder}. Set TRUSTKIT_CASES.")
    return found


def load(name, part=None, n_rows=None, folder=FOLDER):
    """The first `n_rows` of the part "calibrate" or "test" of a case, or of both."""
    table = pd.read_parquet(folder / f"{name}.parquet")
    if part is not None:
        table = table[table.part == part]
    table = table[:n_rows].reset_index(drop=True)
    predicted = table.filter(regex="^pred_")
    truth = table.filter(regex="^twin_")  # the files' prefix for the semi-synthetic columns
    ties = table.filter(["time", "group"] if folder == FIELD else [])  # which no user passes
    x = table.drop(columns=["y", "part", *predicted, *truth, *ties])
    truth = truth.rename(columns=lambda name: name.removeprefix("twin_"))
    return RealCase(x, table.y.to_numpy(), _prediction(predicted), truth)


def is_panel(name):
    """Whether the parts of a field case hold different groups, and not different times."""
    return "group" in pd.read_parquet(FIELD / f"{name}.parquet")


def _prediction(columns):
    columns = columns.rename(columns=lambda name: name.removeprefix("pred_"))
    if "p" in columns:
        return tk.Probabilities(columns["p"].to_numpy())
    if "std" in columns:
        return tk.Normal(columns["mean"].to_numpy(), std=columns["std"].to_numpy())
    if "lower" in columns:
        return tk.Interval(columns["lower"].to_numpy(), columns["upper"].to_numpy(), level=0.9)
    if "rate" in columns:
        return tk.Distribution(stats.poisson(columns["rate"].to_numpy()))
    if columns.columns[0].startswith("q"):
        return tk.Quantiles(columns.to_numpy(), levels=[float(name[1:]) for name in columns])
    return tk.Probabilities(columns.to_numpy(), classes=[name[2:] for name in columns])
