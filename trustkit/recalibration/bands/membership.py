"""How well the columns that a repair reads tell which group a row belongs to."""

import numpy as np
from scipy.stats import rankdata

from trustkit.support.computing import spread_rows

MOST_ROWS = 5000  # they fix a large group's share to within a point or two
N_FOLDS = 5  # each tree sees 80% of the rows


def recognised_shares(table: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """For each group, the share of its rows that a decision tree assigns to it, out of fold.

    That is 1 for groups that follow from `table`, and the group's share of all rows for those that
    have nothing to do with it. `groups` numbers each row's group from 0.
    """
    from sklearn.model_selection import KFold, cross_val_predict  # slow to import
    from sklearn.tree import DecisionTreeRegressor

    if n_groups == 1:
        return np.ones(1)
    rows = spread_rows(len(groups), MOST_ROWS)
    groups = groups[rows]
    # Ranks, since the tree works in float32, where dates and large numbers would tie or overflow.
    ranks = rankdata(table[rows], axis=0)
    folds = KFold(min(N_FOLDS, len(groups)), shuffle=True, random_state=0)
    # A full regression tree has pure leaves too, and needs no memory for each group in each node.
    guesses = cross_val_predict(DecisionTreeRegressor(random_state=0), ranks, groups, cv=folds)
    n_recognised = np.bincount(groups, guesses == groups, n_groups)
    n_members = np.bincount(groups, minlength=n_groups)
    return n_recognised / np.maximum(n_members, 1)
