"""Rows without random draws, so that they are the same in every version of NumPy."""

import numpy as np
import pandas as pd
from scipy import special, stats

import trustkit as tk
from tests.saved.own_kinds import Siren, Waiting

KINDS = (
    *("normal", "outputs", "binary", "classes", "ensemble", "interval", "counts", "skewed"),
    *("quantiles", "one_sided", "rain", "votes", "many_classes", "heavy", "own"),
)


def example():
    k = np.arange(1, 81)
    x = pd.DataFrame({"größe": k * 0.618 % 1, "深さ": k * 0.414 % 1}, index=[f"é{i}" for i in k])
    x["città"] = np.where(k % 3, "Zürich", "東京")
    y = stats.norm.ppf(k * 0.7321 % 1) + 3 * (k % 3 == 0)
    return x, y, tk.Normal(np.zeros(80), std=1)


def uniforms(n, start=1):
    """Six evenly spread columns. The last two are for predictions and outcomes."""
    return (np.arange(start, start + n) * np.sqrt([[2], [3], [5], [7], [11], [13]])) % 1


def of_kind(kind, n=400, start=1):
    """A prediction that errs with a number, a category and its own value."""
    a, b, c, _, own, u = uniforms(n, start)
    x = pd.DataFrame({"a": a, "city": np.where(c < 0.4, "Zürich", "東京")})
    if kind == "ensemble":
        x["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((b * 300).round(), "D")
    fault = 3 * (own > 0.6) + 1.5 * (c < 0.4) - 2 * a
    z = stats.norm.ppf(u) * (1 + a) + fault
    table = special.softmax(np.c_[own, -own, 0 * own], axis=1)
    true_table = special.softmax(np.log(table) + np.c_[0 * a, fault, 0 * a], axis=1)
    members = np.sin(np.arange(start * 8, (start + n) * 8) ** 2).reshape(n, 8) * 1.4
    many = special.softmax(np.cos(own[:, None] * 9 + np.arange(12)), axis=1)
    true_many = special.softmax(np.log(many) * (1 + 3 * (c < 0.4))[:, None], axis=1)
    levels = [0.1, 0.5, 0.9]
    return x, *{
        "normal": lambda: (own + z, tk.Normal(own, std=1 + own / 4)),
        "outputs": lambda: (
            np.c_[own + z, b + stats.norm.ppf(u[::-1])],
            tk.Normal(np.c_[own, b], cov=[[1, 0.5], [0.5, 1]]),
        ),
        "binary": lambda: (
            np.where(u < special.expit(own - 1 + fault), "sì", "no"),
            tk.Probabilities(special.expit(own - 1), classes=["no", "sì"]),
        ),
        "classes": lambda: ((u[:, None] > true_table.cumsum(1)).sum(1), tk.Probabilities(table)),
        "ensemble": lambda: (9 * own + z, tk.Ensemble(9 * own[:, None] + members)),
        "interval": lambda: (own + z, tk.Interval(-2 - b, 2 + own, level=0.9)),
        "counts": lambda: (
            stats.poisson(np.exp(1 + own + fault / 3)).ppf(u),
            tk.Distribution(stats.poisson(np.exp(1 + own))),
        ),
        "skewed": lambda: (
            np.exp(own + z / 2),
            tk.Distribution(stats.lognorm(0.5, 0, np.exp(own))),
        ),
        "quantiles": lambda: (
            np.exp(own + z / 4),
            tk.Quantiles(np.exp(own[:, None] + stats.norm.ppf(levels) / 4), levels=levels),
        ),
        "one_sided": lambda: (own + z, tk.Interval(np.full(n, -np.inf), 1 + own, level=0.9)),
        "rain": lambda: ((own + z).clip(0), tk.Ensemble((own[:, None] + members).clip(0))),
        "votes": lambda: (
            u < special.expit(8 * own - 5 + fault),
            tk.Probabilities(special.expit(8 * own - 4).round(1)),
        ),
        "many_classes": lambda: ((u[:, None] > true_many.cumsum(1)).sum(1), tk.Probabilities(many)),
        "heavy": lambda: (own + np.exp(stats.norm.ppf(u)), tk.Distribution(stats.norm(own + 1, 2))),
        "own": lambda: (-np.log(u) * np.exp(own + fault / 2), Waiting(np.exp(own))),
        "unlinked": lambda: (u < special.expit(own - 1 + fault), Siren(special.expit(own - 1))),
    }[kind]()


# Faults that an audit outlines with its rarer conditions: (columns, where).
SHAPES = {
    "Oval": (2, lambda a, b: np.hypot(a - 0.5, b - 0.5) < 0.3),
    "Without": (3, lambda a, b, c: (a > 0.3) & ~((b > 0.6) & (c > 0.6))),
    "Near": (4, lambda *x: np.sum(x, axis=0) < 1.7),
    "Near_any_row": (3, lambda *x: abs(np.linalg.norm(np.array(x) - 0.5, axis=0) - 0.4) < 0.08),
    "Ribbon": (2, lambda a, b: abs(b - 0.5 - 0.25 * np.sin(6 * a)) < 0.12),
}


def of_shape(shape, n=1200, start=1):
    n_columns, is_faulty = SHAPES[shape]
    columns = uniforms(n, start)
    y = stats.norm.ppf(columns[-1]) + 2.5 * is_faulty(*columns[:n_columns])
    return columns[:n_columns].T, y, tk.Normal(np.zeros(n), std=1)


def with_gaps(n=600, start=1):
    """The prediction errs where a column is missing, and in all wards but one."""
    a, b, c, _, _, u = uniforms(n, start)
    x = pd.DataFrame({"a": np.where(b < 0.2, np.nan, a), "ward": list(map(str, (c * 6) // 1))})
    y = stats.norm.ppf(u) + 3 * (b < 0.2) - 2 * (c > 1 / 6) * (a > 0.7)
    return x, y, tk.Normal(np.zeros(n), std=1)


def embedded(n=600, start=1):
    """Vectors of 40 numbers in four topics. The prediction errs on one side of a plane."""
    a, b, c, _, _, u = uniforms(n, start)
    waves = np.sin(np.outer(np.arange(1, 7), np.arange(1, 41)) ** 2)
    vectors = waves[(4 * a).astype(int)] + np.outer(b, waves[4]) + np.outer(c, waves[5])
    y = stats.norm.ppf(u) + 2.5 * (b + c > 1.3)
    return {"text": vectors}, y, tk.Normal(np.zeros(n), std=1)


def rugged(n=1500, start=1):
    """A fault in three columns at once, which only trees can follow."""
    a, b, c, _, _, u = uniforms(n, start)
    y = stats.norm.ppf(u) + 3 * ((a > 0.4) & (b > 0.4) & (c > 0.4))
    return np.c_[a, b, c], y, tk.Normal(np.zeros(n), std=1)


TABLES = {"gaps": with_gaps, "embedded": embedded, "rugged": rugged}
