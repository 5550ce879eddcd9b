"""Audit features: a table of numbers, dates and categories as one float array."""

import re
from dataclasses import dataclass
from itertools import permutations
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_floats, as_table, as_text
from trustkit.support.checks import (
    NAN_POLICIES,
    plain,
    require,
    require_choice,
    require_finite,
    warn,
)
from trustkit.support.limits import MAX_CATEGORIES, MAX_COLUMNS, require_within

Kind = Literal["number", "date", "category"]
UNSEEN = -1
_KEEP_REMEDY = (
    'Pass nan_policy="keep" to treat a missing value as information, or nan_policy="omit" to '
    "leave those rows out."
)
_DAY = pd.Timedelta(days=1)
_EPOCH = pd.Timestamp(0, tz="UTC", unit="s")


@dataclass(frozen=True)
class Columns:
    """What the columns are. A category is stored as its code, a date as days since 1970."""

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    categories: tuple[tuple[str, ...], ...]  # empty for numbers and dates

    @property
    def is_category(self) -> np.ndarray:
        return np.array([kind == "category" for kind in self.kinds], dtype=bool)

    def encode(self, x: Any, *, name: str = "x", nan_policy: str = "raise") -> np.ndarray:
        """New rows as floats. Named columns are matched by name; an unseen category is -1."""
        values = self._encode(self._select(as_table(x, name), name), name)
        _require_complete(Features(values, self), name, nan_policy, can_keep=True)
        return values

    def _select(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        given = _names(table, name)
        is_named = _is_named(table)
        if is_named and set(self.names) <= set(given):
            return table.iloc[:, [given.index(column) for column in self.names]]
        was_named = self.names != _default_names(len(self.names))
        if len(given) != len(self.names) or (is_named and was_named):
            came = list(given) if is_named else f"shape {table.shape}"
            is_one_row = set(self.names) <= set(map(str, table.index[:MAX_COLUMNS]))
            remedy = " For one row of a table, use .iloc[[0]]." * is_one_row
            raise ValueError(
                f"{name} must have the columns {list(self.names)}, but has {came}.{remedy}"
            )
        return table

    def _encode(self, table: pd.DataFrame, name: str) -> np.ndarray:
        values = np.empty(table.shape)
        for j, (kind, categories) in enumerate(zip(self.kinds, self.categories, strict=True)):
            column, label = table.iloc[:, j], f"Column {self.names[j]!r} of {name}"
            if kind == "category":
                values[:, j] = _codes(column, categories)
                if len(column) >= 10 and (values[:, j] == UNSEEN).all():
                    warn(
                        f"{label} holds none of the known categories: it starts with "
                        f"{plain(column.iloc[0])!r}, and they with {list(categories[:3])}."
                    )
            else:
                values[:, j] = _days(column, label) if kind == "date" else _numbers(column, label)
        return values

    def to_variables(self) -> dict[str, Any]:
        owners = [j for j, categories in enumerate(self.categories) for _ in categories]
        variables = {
            "feature": ("feature", np.array(self.names)),
            "feature_kind": ("feature", np.array(self.kinds)),
        }
        if owners:
            names = [category for categories in self.categories for category in categories]
            variables["category_name"] = ("category", np.array(names))
            variables["category_feature"] = ("category", np.array(owners))
        return variables

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Columns":
        names = tuple(dataset["feature"].values.tolist())
        categories: list[tuple[str, ...]] = [()] * len(names)
        if "category_name" in dataset:
            labels, owners = dataset["category_name"].values, dataset["category_feature"].values
            categories = [tuple(labels[owners == j].tolist()) for j in range(len(names))]
        return cls(names, tuple(dataset["feature_kind"].values.tolist()), tuple(categories))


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
        chosen: list[Any] = [tuple(part[j] for j in numbers) for part in parts]
        return Features(self.values[:, numbers], Columns(*chosen))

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
    if isinstance(x, Features):
        return x
    table = as_table(x, name)
    if table.shape[1] == 0:
        raise ValueError(f"{name} must have at least one column, but has none.")
    require_within(table.shape[1], MAX_COLUMNS, f"columns in {name}", "Choose those that matter.")
    names = _names(table, name)
    series = [table.iloc[:, j] for j in range(len(names))]
    kinds = tuple("category" if as_categories else _kind(column) for column in series)
    categories = tuple(
        _categories(column, label) if kind == "category" else ()
        for column, label, kind in zip(series, names, kinds, strict=True)
    )
    columns = Columns(names, kinds, categories)
    features = Features(columns._encode(table, name), columns)
    _require_complete(features, name, nan_policy, can_keep=can_keep)
    return features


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


def as_dates(days: Any) -> Any:
    return pd.to_datetime(np.round(np.asarray(days) * 86_400), unit="s")


def _default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(n_columns))


def _is_named(table: pd.DataFrame) -> bool:
    names = [str(column) for column in table.columns]
    return names not in ([str(j) for j in range(len(names))], [""])


def _names(table: pd.DataFrame, name: str) -> tuple[str, ...]:
    names = tuple(str(column) for column in table.columns)
    if not _is_named(table):
        return _default_names(len(names))
    if repeated := sorted({column for column in names if names.count(column) > 1}):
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


def _numbers(column: pd.Series, label: str) -> np.ndarray:
    return as_floats(column / _DAY if column.dtype.kind == "m" else column, label)


def _days(column: pd.Series, label: str) -> np.ndarray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if _kind(column) != "date" and column.notna().any():
        raise ValueError(f"{label} must hold dates, but holds {column.dtype}. Use pd.to_datetime.")
    return as_floats((pd.to_datetime(column, utc=True) - _EPOCH) / _DAY, label)
