"""Audit features: a table of numbers, dates and categories as one float array."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count, permutations, takewhile
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import (
    as_floats,
    as_table,
    as_text,
    split_vectors,
    vector_columns,
    vectors_in,
)
from trustkit.rows.embeddings import Embedding, coordinate_columns
from trustkit.rows.notation import Notation
from trustkit.saved.contents import NAMES_UNKNOWN
from trustkit.support.checks import (
    MAX_CATEGORIES,
    MAX_COLUMNS,
    NAN_POLICIES,
    plain,
    require,
    require_choice,
    require_finite,
    require_moderate,
    require_within,
    warn,
)

Kind = Literal["number", "date", "category"]
UNSEEN = -1  # the code of a category that the first table lacked
_FEWEST_ALL_UNSEEN = 10  # rows; fewer may all be new by chance
_KEEP_REMEDY = (
    'Pass nan_policy="keep" to treat a missing value as information, or nan_policy="omit" to '
    "leave those rows out."
)
_DAY = pd.Timedelta(days=1)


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

    @property
    def is_category(self) -> np.ndarray:
        return np.array([kind == "category" for kind in self.kinds], dtype=bool)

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
        table, vectors = split_vectors(x, name) if self.embeddings else (as_table(x, name), {})
        reduced = []
        for embedding in self.embeddings:
            table, found = self._take_vectors(embedding, table, vectors, name)
            reduced.append(embedding.reduce(found))
        values = np.hstack([self._encode(self._select(table, name), name), *reduced])
        _require_complete(Features(values, self), name, nan_policy, can_keep=True)
        return values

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
        elif found is None and is_lone and self.is_embedded.all() and not _is_named(table):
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
        given, is_named = _names(table, name), _is_named(table)
        if (is_named or not wanted) and set(wanted) <= set(given):
            return table.iloc[:, [given.index(column) for column in wanted]]
        was_named = self.is_named
        if was_named is None:  # x1, x2, ... were the user's names, if the new ones are like them
            was_named = any(re.fullmatch(r"x[1-9]\d*", column) for column in given)
        if len(given) != len(wanted) or (is_named and was_named):
            came = list(given) if is_named else f"shape {table.shape}"
            is_one_row = set(wanted) <= set(map(str, table.index[:MAX_COLUMNS]))
            remedy = " For one row of a table, use .iloc[[0]]." * is_one_row
            raise ValueError(
                f"{name} must have the columns {list(wanted)}, but has {came}.{remedy}"
            )
        return table

    def _encode(self, table: pd.DataFrame, name: str) -> np.ndarray:
        values = np.empty(table.shape)
        for j in range(table.shape[1]):
            kind, categories = self.kinds[j], self.categories[j]
            column, label = table.iloc[:, j], f"Column {self.names[j]!r} of {name}"
            if kind == "category":
                values[:, j] = _codes(column, categories)
                if len(column) >= _FEWEST_ALL_UNSEEN and (values[:, j] == UNSEEN).all():
                    warn(
                        f"{label} holds none of the known categories: it starts with "
                        f"{plain(column.iloc[0])!r}, and they with {list(categories[:3])}."
                    )
            else:
                values[:, j] = _numbers(column, self.notations.get(self.names[j]), label)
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
        return cls(names, kinds, tuple(categories), embeddings, is_named, notations)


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
        parts = (self.columns.names, self.columns.kinds, self.columns.categories)
        names, kinds, categories = (cast(Any, tuple(part[j] for j in numbers)) for part in parts)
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
    _require_complete(features, name, nan_policy, can_keep=can_keep)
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
    _names(table, "x")  # refuses repeats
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
    _require_complete(features, "x", nan_policy, can_keep=True)
    return features


def _plain_features(table: pd.DataFrame, name: str, as_categories: bool = False) -> Features:
    require_within(table.shape[1], MAX_COLUMNS, f"columns in {name}", "Choose those that matter.")
    names = _names(table, name)
    series = [table.iloc[:, j] for j in range(len(names))]
    kinds = tuple("category" if as_categories else _kind(column) for column in series)
    categories = tuple(
        _categories(column, label) if kind == "category" else ()
        for column, label, kind in zip(series, names, kinds, strict=True)
    )
    notations = {
        label: notation
        for column, label, kind in zip(series, names, kinds, strict=True)
        if kind != "category" and (notation := _notation(column))
    }
    columns = Columns(names, kinds, categories, is_named=_is_named(table), notations=notations)
    values = columns._encode(table, name)
    for label, column in zip(names, values.T, strict=True):
        require_moderate(column, f"Column {label!r} of {name}")
    return Features(values, columns)


def _require_complete(features: Features, name: str, nan_policy: str, *, can_keep: bool) -> None:
    require_choice(nan_policy, "nan_policy", NAN_POLICIES if can_keep else ("raise", "omit"))
    if nan_policy == "omit":
        return
    for j in np.flatnonzero(~np.isfinite(features.values).all(axis=0)):
        values, label = features.values[:, j], f"Column {features.columns.names[j]!r} of {name}"
        if not can_keep:
            require_finite(values, label)
        if nan_policy == "raise":
            require(
                ~np.isnan(values), label, "be finite (no NaN or infinity)", values, _KEEP_REMEDY
            )
        remedy = 'Replace infinity by NaN or a number, or pass nan_policy="omit".'
        require(~np.isinf(values), label, "be finite", values, remedy)


def _default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(n_columns))


def _is_named(table: pd.DataFrame) -> bool:
    names = [str(column) for column in table.columns]
    return names not in ([str(j) for j in range(len(names))], [""])


def _names(table: pd.DataFrame, name: str) -> tuple[str, ...]:
    names = tuple(str(column) for column in table.columns)
    if not _is_named(table):
        return _default_names(len(names))
    if repeated := sorted(column for column, times in Counter(names).items() if times > 1):
        raise ValueError(f"{name} must name each column once, but repeats {repeated}. Rename them.")
    return names


def _kind(column: pd.Series) -> Kind:
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found in ("datetime64", "datetime", "date", "period"):
        return "date"
    is_number = re.match("integer|floating|decimal|mixed-integer-float|timedelta|complex", found)
    return "number" if is_number else "category"


def _categories(column: pd.Series, name: str) -> tuple[str, ...]:
    values = pd.Categorical(column).remove_unused_categories().categories
    remedy = "If it is an identifier, leave it out; otherwise group its rare categories."
    require_within(len(values), MAX_CATEGORIES, f"categories in column {name!r}", remedy)
    return tuple(dict.fromkeys(as_text(value) for value in values))


def _codes(column: pd.Series, categories: tuple[str, ...]) -> np.ndarray:
    position, distinct = pd.factorize(column)
    code_of = {category: code for code, category in enumerate(categories)}
    for spellings in (("True", "1"), ("False", "0")):  # as a file or a database gives them back
        for known, other in permutations(spellings):
            if known in code_of:
                code_of.setdefault(other, code_of[known])
    codes = [code_of.get(as_text(value), UNSEEN) for value in distinct]
    return np.array([*codes, np.nan])[position]  # factorize puts missing values at -1


def _notation(column: pd.Series) -> Notation | None:
    if _kind(column) == "date":
        return Notation.learn(column, "date")
    if _is_duration(column):
        return Notation.learn(column, "duration")
    return Notation.learn(column, "integer") if _is_whole(column) else None


def _is_whole(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column, skipna=True) == "integer"


def _is_duration(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column, skipna=True).startswith("timedelta")


def _numbers(column: pd.Series, notation: Notation | None, label: str) -> np.ndarray:
    if notation is None:
        return as_floats(column / _DAY if column.dtype.kind == "m" else column, label)
    if column.isna().all():
        return np.full(len(column), np.nan)
    if notation.kind == "date" and _kind(column) != "date":
        raise ValueError(f"{label} must hold dates, but holds {column.dtype}. Use pd.to_datetime.")
    if notation.kind == "duration" and not _is_duration(column):
        raise ValueError(
            f"{label} must hold durations, but holds {column.dtype}. Use pd.to_timedelta."
        )
    if notation.kind == "integer" and not _is_whole(column):
        return as_floats(column, label) - notation.shift
    return notation.encode(column)
