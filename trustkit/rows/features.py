"""Audit features: a table of numbers, dates and categories as one float array."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_table
from trustkit.inputs.vectors import split_vectors, vector_columns, vectors_in
from trustkit.rows.columns import Columns, column_names, has_names
from trustkit.rows.embeddings import Embedding, coordinate_columns
from trustkit.rows.series import categories_of, kind_of, notation_of
from trustkit.support.checks import (
    MAX_COLUMNS,
    require_moderate,
    require_within,
)


@dataclass(frozen=True)
class Features:
    """Rows of audit features: `values` has one column for each of `columns`."""

    values: np.ndarray
    columns: Columns

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Features":
        return Features(self.values[rows], self.columns)

    def select(self, numbers: list[int]) -> "Features":
        """Some of the columns."""
        names = tuple(self.columns.names[j] for j in numbers)
        kinds = tuple(self.columns.kinds[j] for j in numbers)
        categories = tuple(self.columns.categories[j] for j in numbers)
        notations = {k: each for k, each in self.columns.notations.items() if k in names}
        columns = Columns(names, kinds, categories, notations=notations)
        return Features(self.values[:, numbers], columns)

    def beside(self, numbers: dict[str, np.ndarray]) -> "Features":
        """These features, followed by more columns such as a prediction's coordinates."""
        columns = self.columns.followed_by(dict.fromkeys(numbers, ()))
        return Features(np.column_stack([self.values, *numbers.values()]), columns)

    def to_variables(self) -> dict[str, Any]:
        return {"x": (("sample", "feature"), self.values), **self.columns.to_variables()}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Features":
        return cls(dataset["x"].values, Columns.from_dataset(dataset))


def as_features(
    x: Any,
    *,
    name: str = "x",
    nan_policy: str = "raise",
    as_categories: bool = False,
    can_keep: bool = True,
) -> Features:
    """Read the user's table. Text, booleans and categorical types are categories.

    A method that has no use for a row with a missing feature says `can_keep=False`.
    """
    table = as_table(x, name)
    if table.shape[1] == 0:
        raise ValueError(f"{name} must have at least one column, but has none.")
    if not as_categories and (holders := vector_columns(table)):
        raise ValueError(
            f"Column {table.columns[holders[0]]!r} of {name} holds vectors. Only audits, ELCE and "
            "repairs take an embedding, and only in memory."
        )
    features = _plain_features(table, name, as_categories)
    features.columns.require_complete(features.values, name, nan_policy, can_keep=can_keep)
    return features


def with_embeddings(x: Any, *, nan_policy: str, most_columns: int = MAX_COLUMNS) -> Features:
    """`as_features` for a table that may hold embeddings, which it reduces.

    An embedding is a column of vectors, a table within a dict, or the numbered columns of a table
    that has more than `most_columns`.
    """
    table, vectors = split_vectors(x, "x")
    sources = coordinate_columns(table) if table.shape[1] > most_columns else {}
    if not vectors and not sources:
        return as_features(table, nan_policy=nan_policy)
    column_names(table, "x")  # refuses repeats
    vectors |= {key: vectors_in(table, columns, key) for key, columns in sources.items()}
    plain_table = table.drop(columns=[column for each in sources.values() for column in each])
    features = _plain_features(plain_table, "x")
    for key, values in vectors.items():
        embedding = Embedding.learn(key, values, tuple(map(str, sources.get(key, ()))))
        if taken := sorted(set(embedding.labels) & set(features.columns.names)):
            raise ValueError(
                f"x must leave the names {taken} to the embedding {key!r}, but has such columns. "
                "Rename them."
            )
        columns = features.columns.followed_by(embedding.labels)
        columns = replace(columns, embeddings=(*columns.embeddings, embedding))
        features = Features(np.hstack([features.values, embedding.reduce(values)]), columns)
    features.columns.require_complete(features.values, "x", nan_policy, can_keep=True)
    return features


def _plain_features(table: pd.DataFrame, name: str, as_categories: bool = False) -> Features:
    """Learn what the columns of a table without embeddings are, and encode them."""
    require_within(table.shape[1], MAX_COLUMNS, f"columns in {name}", "Choose those that matter.")
    names = column_names(table, name)
    series = [table.iloc[:, j] for j in range(len(names))]
    kinds = tuple("category" if as_categories else kind_of(column) for column in series)
    categories = tuple(
        categories_of(column, label) if kind == "category" else ()
        for column, label, kind in zip(series, names, kinds, strict=True)
    )
    notations = {
        label: notation
        for column, label, kind in zip(series, names, kinds, strict=True)
        if kind != "category" and (notation := notation_of(column))
    }
    columns = Columns(names, kinds, categories, is_named=has_names(table), notations=notations)
    values = columns.encode_plain(table, name)
    for label, column in zip(names, values.T, strict=True):
        require_moderate(column, f"Column {label!r} of {name}")
    return Features(values, columns)
