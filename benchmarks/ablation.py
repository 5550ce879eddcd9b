"""Take each heuristic out in turn, and see which figures move beyond their noise."""

from contextlib import ExitStack
from unittest.mock import patch

import pandas as pd


def ablation_table(measure, heuristics):
    """The mean change in each figure without each heuristic, and its standard error.

    `measure()` gives a table with a row for each seeded problem and a column for each figure.
    `heuristics` maps a name to the `unittest.mock` patches that take that heuristic out.
    """
    whole = measure()
    rows = {"with all": whole.mean().map("{:.4g}".format)}
    for name, patches in heuristics.items():
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(each)
            change = measure() - whole  # paired, so the problems' own differences cancel
        rows[name] = change.apply(lambda c: f"{c.mean():+.2g} ± {c.sem():.1g}")
    return pd.DataFrame(rows).T


def without(target, name, value):
    """The patches that put `value` in place of one heuristic."""
    return [patch.object(target, name, value)]
