"""The check for rows that repeat each other, though no clusters were given.

A duplicate counts as new evidence, and in another fold it gives a row's error away. Noise then
passes for a fault.
"""

import numpy as np
import pandas as pd

from trustkit.predictions import Prediction
from trustkit.rows.coding import Coding
from trustkit.rows.features import Features
from trustkit.support.checks import warn
from trustkit.support.computing import spread_rows, stream

FEWEST_ROWS = 50  # in a smaller table, rows are often alike by chance
EXACT_SHARE = 0.1  # of the rows; fewer copies do little harm
CONTINUOUS_SHARE = 0.95  # of the rows; a column with so many distinct values has no chance ties

FEWEST_ROWS_FOR_NEAR = 100  # fewer cannot tell a share of near copies from chance
N_PROBES = 200  # rows whose neighbours are looked at; they fix a share to within 7 points
N_NEIGHBOURS = 32  # of each probe, itself included, so sets of up to 31 copies are found
NEAR_GAP = 10  # near copies are so many times nearer than the next row
NEAR_SHARE = 0.25  # of the rows; along a single column 11% have such a neighbour by chance
SCALE_ROWS = 20_000  # enough to fix the columns' scales
BLOCK_ROWS = 16_384  # their distances from the probes take 26 MB


def warn_of_duplicates(x: Features, y: np.ndarray, prediction: Prediction) -> None:
    """Warn once if many rows are exact copies, or near copies with much the same error."""
    if not x.columns.names:
        return
    if n_copies := _count_exact_copies(x, y):
        finding = f"{n_copies:,} of {len(y):,} rows are copies of another, outcome included."
    elif share := _share_with_near_copy(x, y, prediction):
        finding = f"About {share:.0%} of the rows have a near copy, with much the same error."
    else:
        return
    warn(
        f"{finding} They count as new evidence, so noise may pass for a fault, and a repair may do "
        "harm.",
        "Drop the copies, or name each set of them in clusters.",
        argument="x",
    )


def _count_exact_copies(x: Features, y: np.ndarray) -> int:
    """The rows that repeat an earlier one, or 0 if that is rare or may be chance.

    Features that repeat with other outcomes are new measurements of one site, and no copies.
    """
    if len(y) < FEWEST_ROWS or not np.ptp(y):
        return 0
    table = pd.DataFrame(x.values)
    keys = pd.util.hash_pandas_object(table, index=False)
    distinct = table[~keys.duplicated()]
    n_copies = len(table) - len(distinct)
    if n_copies < EXACT_SHARE * len(table) or len(distinct) < FEWEST_ROWS:
        return 0
    has_continuous_column = distinct.nunique().max() >= CONTINUOUS_SHARE * len(distinct)
    outcomes = pd.DataFrame(y.reshape(len(y), -1)).assign(key=keys)
    outcomes_repeat_too = outcomes.duplicated().sum() == n_copies
    return n_copies if has_continuous_column and outcomes_repeat_too else 0


def _share_with_near_copy(x: Features, y: np.ndarray, prediction: Prediction) -> float:
    """The share of rows that have a near copy, or 0 if it is small or their errors are unalike.

    A row has near copies if the sorted distances to its neighbours jump by a factor of `NEAR_GAP`.
    Errors are alike if a row's residuals differ from its nearest copy's by less than half as much
    as from those of the first row beyond the jump.
    """
    if len(y) < FEWEST_ROWS_FOR_NEAR:
        return 0.0
    coding = Coding.learn(x.columns, x.values[spread_rows(len(y), SCALE_ROWS)])
    points = coding.standardised(coding.filled(x.values))
    probes = spread_rows(len(y), N_PROBES)
    neighbours, distances = _nearest_others(points, probes)

    is_untied = distances[:, 0] > 0  # exact ties are usual in a table of few values
    jumps_after = distances[:, 1:] > NEAR_GAP * distances[:, :-1]
    has_copy = is_untied & jumps_after.any(axis=1)
    if has_copy.mean() < NEAR_SHARE:
        return 0.0

    def residuals(rows: np.ndarray) -> np.ndarray:
        rows = rows[has_copy]
        return prediction[rows].held_out().residuals(y[rows], stream(0))

    first_beyond = neighbours[np.arange(len(probes)), 1 + jumps_after.argmax(axis=1)]
    gap_to_copy = abs(residuals(probes) - residuals(neighbours[:, 0])).sum()
    gap_to_beyond = abs(residuals(probes) - residuals(first_beyond)).sum()
    return float(has_copy.mean()) if gap_to_copy < gap_to_beyond / 2 else 0.0


def _nearest_others(points: np.ndarray, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows nearest to each probe, and their distances: (probe, neighbour), nearest first.

    The search is by brute force, since a tree takes minutes in 50 columns.
    """
    candidates = []
    for start in range(0, len(points), BLOCK_ROWS):
        block = points[start : start + BLOCK_ROWS]
        # |a - b|² without |a|², which does not change the order of one probe's neighbours.
        ranking = (block**2).sum(axis=1) - 2 * points[probes] @ block.T
        n_kept = min(N_NEIGHBOURS, len(block))
        candidates.append(start + np.argpartition(ranking, n_kept - 1, axis=1)[:, :n_kept])
    rows = np.hstack(candidates)
    # Inner products leave an exact tie a little above 0, so the distances are computed again.
    distances = np.empty(rows.shape)
    for i, probe in enumerate(probes):
        distances[i] = np.linalg.norm(points[rows[i]] - points[probe], axis=1)
    order = distances.argsort(axis=1)[:, 1:N_NEIGHBOURS]  # the nearest is the probe itself
    return np.take_along_axis(rows, order, axis=1), np.take_along_axis(distances, order, axis=1)
