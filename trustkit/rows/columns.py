"""What the columns of the features are, so that later tables can be read in the same way."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress, count, takewhile
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_table
from trustkit.inputs.vectors import split_vectors, vectors_in
from trustkit.rows.embeddings import Embedding
from trustkit.rows.notation import Notation
from trustkit.rows.series import UNSEEN, Kind, as_numbers, categories_of, category_codes
from trustkit.saved.contents import NAMES_UNKNOWN
from trustkit.support.checks import (
    MAX_CATEGORIES,
    MAX_COLUMNS,
    NAN_POLICIES,
    plain,
    require,
    require_choice,
    require_finite,
    warn,
)

_FEWEST_ALL_UNSEEN = 10  # rows; fewer may all be new by chance
_KEEP_REMEDY = (
    'Pass nan_policy="keep" to treat a missing value as information, or nan_policy="omit" to '
    "leave those rows out."
)


@dataclass(frozen=True)
class Columns:
    """What the columns are. A category is stored as its code, and a date by its `Notation`.

    The user's plain columns come first, and then those to which the `embeddings` are reduced.
    """

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    categories: tuple[tuple[str, ...], ...]  # empty for numbers and dates
    embeddings: tuple[Embedding, ...] = field(default=(), compare=False)
    is_named: bool | None = True  # False if x1, x2, ... are our own names; None if a file is silent
    notations: dict[str, Notation] = field(default_factory=dict, compare=False)  # by name
    identifiers: tuple[str, ...] = ()  # names of the columns that are read as 0

    @property
    def is_category(self) -> np.ndarray:
        return np.array([kind == "category" for kind in self.kinds], dtype=bool)

    @property
    def is_identifier(self) -> np.ndarray:
        return np.array([name in self.identifiers for name in self.names], dtype=bool)

    @property
    def is_embedded(self) -> np.ndarray:
        """The columns that stand for an embedding, whose values mean nothing to a reader."""
        reduced = {name for e in self.embeddings for name in e.labels}
        return np.array([name in reduced for name in self.names], dtype=bool)

    def totals_by_source(self, values: np.ndarray) -> pd.Series:
        """A number for each column, summed over those that stand for one embedding."""
        sources = {name: each.name for each in self.embeddings for name in each.labels}
        labelled = pd.Series(values, [sources.get(name, name) for name in self.names], float)
        return labelled.groupby(level=0, sort=False).sum()

    def followed_by(self, labels: dict[str, tuple[str, ...]]) -> "Columns":
        """With more columns: each one's name, and its categories if it is no number."""
        kinds: list[Kind] = ["category" if each else "number" for each in labels.values()]
        return replace(
            self,
            names=(*self.names, *labels),
            kinds=(*self.kinds, *kinds),
            categories=(*self.categories, *labels.values()),
        )

    def encode(self, x: Any, *, name: str = "x", nan_policy: str = "raise") -> np.ndarray:
        """New rows as floats. Named columns are matched by name; an unseen category is -1."""
        table, vectors = self._plain_table(x, name)
        reduced = [each.reduce(found) for each, found in zip(self.embeddings, vectors, strict=True)]
        values = np.hstack([self.encode_plain(table, name), *reduced])
        self.require_complete(values, name, nan_policy, can_keep=True)
        return values

    def _plain_table(self, x: Any, name: str) -> tuple[pd.DataFrame, list[np.ndarray]]:
        """The plain columns in their order, and the vectors of each embedding."""
        table, vectors = split_vectors(x, name) if self.embeddings else (as_table(x, name), {})
        taken = []
        for embedding in self.embeddings:
            table, found = self._take_vectors(embedding, table, vectors, name)
            taken.append(found)
        return self._select(table, name), taken

    def with_categories_of(self, x: Any) -> "Columns":
        """With the unseen categories of new rows after the known ones, which keep their codes."""
        if not self.is_category.any():
            return self
        table = self._plain_table(x, "x")[0]
        categories = list(self.categories)
        for j in np.flatnonzero(self.is_category[: table.shape[1]]):
            column = table.iloc[:, j]
            unseen = column[category_codes(column, categories[j]) == UNSEEN]
            if len(unseen):
                named = categories_of(unseen, self.names[j])
                categories[j] = (*categories[j], *named)[:MAX_CATEGORIES]
        return replace(self, categories=tuple(categories))

    def as_known(self, values: np.ndarray) -> np.ndarray:
        """Rows that were encoded `with_categories_of` later ones, as these columns encode them."""
        n_known = np.where(self.is_category, [len(each) for each in self.categories], np.nan)
        return np.where(values >= n_known, UNSEEN, values)

    def identifier_codes(self, x: Any) -> np.ndarray:
        """The identifiers of new rows, which `encode` leaves out, as ranks: (row, identifier)."""
        table = split_vectors(x, "x")[0] if self.embeddings else as_table(x, "x")
        table = self._select(table, "x")
        columns = [table.iloc[:, j] for j in np.flatnonzero(self.is_identifier)]
        return np.column_stack([pd.factorize(column, sort=True)[0] for column in columns])

    def require_complete(
        self, values: np.ndarray, name: str, nan_policy: str, *, can_keep: bool
    ) -> None:
        """Refuse the gaps that `nan_policy` does not allow, and name their column."""
        require_choice(nan_policy, "nan_policy", NAN_POLICIES if can_keep else ("raise", "omit"))
        if nan_policy == "omit":
            return
        for j in np.flatnonzero(~np.isfinite(values).all(axis=0)):
            column = values[:, j]
            label = f"Column {self.names[j]!r} of {name}"
            if not can_keep:
                require_finite(column, label)
            if nan_policy == "raise":
                rule = "be finite (no NaN or infinity)"
                require(~np.isnan(column), label, rule, column, _KEEP_REMEDY)
            remedy = 'Replace infinity by NaN or a number, or pass nan_policy="omit".'
            require(~np.isinf(column), label, "be finite", column, remedy)

    def _take_vectors(
        self, embedding: Embedding, table: pd.DataFrame, vectors: dict[str, np.ndarray], name: str
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The table without the embedding, and its vectors. A lone embedding needs no name."""
        key, width = embedding.name, len(embedding.mean)
        labels = {str(column): column for column in table.columns}
        is_lone = len(self.embeddings) == 1
        found = vectors.get(key)
        if found is None and is_lone and len(vectors) == 1 and "embedding" in (key, *vectors):
            (found,) = vectors.values()
        elif found is None and is_lone and self.is_embedded.all() and not has_names(table):
            found = vectors_in(table, list(table.columns), key)
        elif found is None and embedding.sources and set(embedding.sources) <= labels.keys():
            sources = [labels[source] for source in embedding.sources]
            table, found = table.drop(columns=sources), vectors_in(table, sources, key)
        if found is None or found.shape[1] != width:
            came = "lacks it" if found is None else f"its vectors have {found.shape[1]}"
            raise ValueError(
                f"{name} must hold the embedding {key!r} of {width} columns, but {came}. "
                "Give it in the same form as at first."
            )
        return table, found

    def _select(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        """The plain columns in their order: by name, or by position if one side has no names."""
        wanted = self.names[: (~self.is_embedded).sum()]
        given = column_names(table, name)
        is_named = has_names(table)
        if (is_named or not wanted) and set(wanted) <= set(given):
            return table.iloc[:, [given.index(column) for column in wanted]]
        was_named = self.is_named
        if was_named is None:  # x1, x2, ... were the user's names, if the new ones are like them
            was_named = any(re.fullmatch(r"x[1-9]\d*", column) for column in given)
        if len(given) != len(wanted) or (is_named and was_named):
            came = list(given) if is_named else f"shape {table.shape}"
            is_one_row = set(wanted) <= set(map(str, table.index[:MAX_COLUMNS]))
            remedy = " For one row of a table, use .iloc[[0]]." if is_one_row else ""
            raise ValueError(
                f"{name} must have the columns {list(wanted)}, but has {came}.{remedy}"
            )
        return table

    def encode_plain(self, table: pd.DataFrame, name: str) -> np.ndarray:
        """A table of the plain columns, in their order, as floats."""
        values = np.empty(table.shape)
        for j in range(table.shape[1]):
            kind, categories = self.kinds[j], self.categories[j]
            column, label = table.iloc[:, j], f"Column {self.names[j]!r} of {name}"
            if self.names[j] in self.identifiers:
                values[:, j] = 0
            elif kind == "category":
                values[:, j] = category_codes(column, categories)
                if len(column) >= _FEWEST_ALL_UNSEEN and (values[:, j] == UNSEEN).all():
                    warn(
                        f"{label} holds none of the known categories: it starts with "
                        f"{plain(column.iloc[0])!r}, and they with {list(categories[:3])}."
                    )
            else:
                values[:, j] = as_numbers(column, self.notations.get(self.names[j]), label)
        return values

    def to_variables(self) -> dict[str, Any]:
        owners = [j for j, categories in enumerate(self.categories) for _ in categories]
        variables: dict[str, Any] = {
            "feature": ("feature", np.array(self.names)),
            "feature_kind": ("feature", np.array(self.kinds)),
            "features_named": ((), NAMES_UNKNOWN if self.is_named is None else int(self.is_named)),
        }
        if self.notations:
            texts = {name: notation.to_json() for name, notation in self.notations.items()}
            variables["feature_notation"] = ("feature", [texts.get(k, "") for k in self.names])
        if self.identifiers:
            variables["feature_is_identifier"] = ("feature", self.is_identifier)
        for number, embedding in enumerate(self.embeddings):
            variables |= embedding.to_variables(f"embedding{number}")
        if owners:
            names = [category for categories in self.categories for category in categories]
            variables["category_name"] = ("category", np.array(names))
            variables["category_feature"] = ("category", np.array(owners))
        return variables

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Columns":
        if "feature" not in dataset:  # as for x=None
            return cls((), (), ())
        names = tuple(dataset["feature"].values.tolist())
        categories: list[tuple[str, ...]] = [()] * len(names)
        if "category_name" in dataset:
            labels, owners = dataset["category_name"].values, dataset["category_feature"].values
            categories = [tuple(labels[owners == j].tolist()) for j in range(len(names))]
        prefixes = takewhile(dataset.__contains__, (f"embedding{number}" for number in count()))
        embeddings = tuple(Embedding.from_dataset(dataset, prefix) for prefix in prefixes)
        named = int(dataset["features_named"])
        is_named = None if named == NAMES_UNKNOWN else bool(named)
        kinds = tuple(dataset["feature_kind"].values.tolist())
        notations = {}
        if "feature_notation" in dataset:  # only with dates, durations or huge integers
            texts = zip(names, dataset["feature_notation"].values, strict=True)
            notations = {name: Notation.from_json(text) for name, text in texts if text}
        identifiers: tuple[str, ...] = ()
        if "feature_is_identifier" in dataset:  # only if there are any
            identifiers = tuple(compress(names, dataset["feature_is_identifier"].values))
        return cls(names, kinds, tuple(categories), embeddings, is_named, notations, identifiers)


def has_names(table: pd.DataFrame) -> bool:
    """Whether the columns have names of the user's, and not just numbers from 0."""
    names = [str(column) for column in table.columns]
    return names not in ([str(j) for j in range(len(names))], [""])


def column_names(table: pd.DataFrame, name: str) -> tuple[str, ...]:
    """The columns' own names as text, or x1, x2, ... if they have none."""
    names = tuple(str(column) for column in table.columns)
    if not has_names(table):
        return tuple(f"x{j + 1}" for j in range(len(names)))
    if repeated := sorted(column for column, times in Counter(names).items() if times > 1):
        raise ValueError(f"{name} must name each column once, but repeats {repeated}. Rename them.")
    return names
