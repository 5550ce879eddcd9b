"""Clean CSV files of the sorts that people bring, for timing `read_table`."""

import csv

import numpy as np
import pandas as pd


def floats(n, rng):
    return pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))


def short_numbers(n, rng):
    """What pandas reads quickest: identifiers, counts, and numbers with three decimals."""
    columns = {
        "id": np.arange(n),
        "age": rng.integers(18, 90, n),
        "y": rng.integers(2, size=n),
        "p": rng.random(n).round(3),
        "score": rng.normal(size=n).round(3),
    }
    return pd.DataFrame(columns)


def mixed(n, rng):
    """Text, days, times that all differ, booleans, and numbers with gaps."""
    start = pd.Timestamp("2020-01-01")
    columns = {
        "id": [f"row-{k}" for k in range(n)],
        "city": rng.choice(["Bern", "Köln", "New York", "Washington, D.C.", ""], n),
        "day": start + pd.to_timedelta(rng.integers(1500, size=n), "D"),
        "time": start + pd.to_timedelta(rng.integers(10**8, size=n), "s"),
        "is_new": rng.random(n) < 0.3,
        "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(10, 1, n).round(2)),
        "p": rng.random(n),
        "y": rng.integers(2, size=n),
    }
    return pd.DataFrame(columns)


def german(n, rng):
    table = mixed(n, rng)
    return table.assign(day=table["day"].dt.strftime("%d.%m.%Y"))


def local_times(n, rng):
    table = mixed(n, rng)
    return table.assign(time=table["time"].dt.strftime("%m/%d/%Y %I:%M:%S %p"))


# For each file: its table, and the options that pandas needs to write it and to read it back.
FILES = {
    "floats": (floats, {}),
    "short numbers": (short_numbers, {}),
    "mixed": (mixed, {}),
    "mixed, all quoted": (mixed, {"quoting": csv.QUOTE_ALL}),
    "mixed, decimal commas": (german, {"sep": ";", "decimal": ","}),
    "mixed, US times": (local_times, {}),
}
