"""Walk through later rows: predict a step's rows, and only then learn from their outcomes."""

import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchmarks.recalibration.studies import clipped_losses

LEVEL = 0.9


class Walk(NamedTuple):
    """Figures of each row, and the mean CPU seconds of an update."""

    saved: np.ndarray  # the model's loss less the method's
    is_covered: np.ndarray
    width: np.ndarray  # of the interval, or the number of classes in the set
    seconds: float


def steps_of(n_rows, n_steps):
    ends = np.linspace(0, n_rows, n_steps + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(ends)]


def walk(fix, later, n_steps, times=None, is_updated=True):
    """`fix` is fitted, and has `recalibrate`, `update`, and `interval` or `sets`."""
    figures, seconds = [], 0.0
    for step in steps_of(len(later.y), n_steps):
        x, y, given = later.x[step], later.y[step], later.prediction[step]
        saved = clipped_losses(y, given) - clipped_losses(y, fix.recalibrate(x, given))
        figures.append((saved, *_covered_and_width(fix, x, y, given)))
        if is_updated:
            start = time.process_time()
            fix.update(x, y, given, time=None if times is None else times[step])
            seconds += time.process_time() - start
    return Walk(*np.concatenate(figures, axis=1), seconds / n_steps)


def _covered_and_width(fix, x, y, given):
    if given.outputs:
        return np.full((2, len(y)), np.nan)
    if given.has_classes:
        in_set = np.asarray(fix.sets(x, given, LEVEL))
        return in_set[np.arange(len(y)), given.encode(y).astype(int)], in_set.sum(axis=1)
    found = fix.interval(x, given, LEVEL)
    return (found.lower <= y) & (y <= found.upper), found.upper - found.lower
