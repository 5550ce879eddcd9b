"""What the app does with a table once its columns are chosen. Nothing here draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.model_selection import GroupKFold

from trustkit.auditing.auditor import audit
from trustkit.predictions import Ensemble, Interval, Normal, Probabilities
from trustkit.predictions.base import Prediction
from trustkit.recalibration.local import LocalRecalibrator

EVENT = "the probability of one outcome"
CLASSES = "a probability for each outcome"
NORMAL = "a mean and a standard deviation"
INTERVAL = "an interval"
ENSEMBLE = "ensemble members"
KINDS = (EVENT, CLASSES, NORMAL, INTERVAL, ENSEMBLE)

N_FOLDS = 5
SEED = 0  # the same table gives the same page

# Also after a semicolon, tab or line break, where some spreadsheets start a new cell.
_FORMULA_START = r"""((?:^|[;\t\r\n])[\s"]*)([-=+@])"""


@dataclass(frozen=True)
class Job:
    """A table, and the part that each of its columns plays."""

    table: pd.DataFrame
    outcome: str
    kind: str
    predicted: tuple[str, ...]
    features: tuple[str, ...]
    cluster: str | None = None
    classes: tuple[Any, ...] = ()  # the outcome that each of the predicted columns speaks of
    level: float = 0.9

    def check(self) -> None:
        """Raise what is wrong with the choice of columns, in the words of the page."""
        if self.outcome is None:
            raise ValueError("Choose the column that holds the outcome.")
        if not self.predicted or None in self.predicted:
            raise ValueError("Choose the columns that hold the prediction.")
        if not self.features:
            raise ValueError("Choose at least one column to search for faults.")
        if self.outcome in self.features:
            raise ValueError(
                f"{self.outcome!r} is the outcome. Every model looks wrong on rows that were "
                "picked by their outcome, so take it out of the columns to search."
            )
        used = pd.Index([self.outcome, *self.predicted])
        if used.has_duplicates:
            raise ValueError(f"{used[used.duplicated()][0]!r} is chosen twice. Change one choice.")
        for name in used[1:] if self.kind in (EVENT, CLASSES) else used:
            if not pd.api.types.is_numeric_dtype(self.table[name]):
                raise ValueError(f"{name!r} should hold numbers, but does not. Choose another.")

    def run_audit(self) -> xr.Dataset:
        self.check()
        clusters = None if self.cluster is None else self.table[self.cluster]
        return audit(*self._arguments(self.table), clusters=clusters, nan_policy="omit", rng=SEED)

    def recalibrated(self, result: xr.Dataset) -> pd.DataFrame:
        """The table with recalibrated predictions beside the given ones.

        No row is corrected by a fit that saw its outcome, so the new columns can be judged fairly.
        Rows without an outcome get the fit to all audited rows.
        """
        audited = self.table.iloc[result["position"].values]
        groups = audited.index if self.cluster is None else audited[self.cluster].astype(str)
        folds = GroupKFold(N_FOLDS, shuffle=True, random_state=SEED).split(audited, groups=groups)
        splits = [(audited.iloc[fit], audited.iloc[held_out]) for fit, held_out in folds]
        others = self.table.drop(audited.index).replace([np.inf, -np.inf], np.nan)
        others = others.dropna(subset=[*self.features, *self.predicted])
        if len(others):
            splits.append((audited, others))

        pieces = []
        for fit, target in splits:
            fix = LocalRecalibrator().fit(*self._arguments(fit))
            better = fix.recalibrate(target[list(self.features)], self._prediction(target))
            pieces.append(pd.DataFrame(_COLUMNS[self.kind](better), index=target.index))
        names = [f"{name} (recalibrated)" for name in self.predicted]
        while self.table.columns.isin(names).any():
            names = [f"{name} again" for name in names]
        return self.table.join(pd.concat(pieces).set_axis(names, axis=1))

    def _arguments(self, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series, Prediction]:
        return table[list(self.features)], table[self.outcome], self._prediction(table)

    def _prediction(self, table: pd.DataFrame) -> Prediction:
        values = table[list(self.predicted)].to_numpy(float, na_value=np.nan)
        if self.kind == EVENT:
            return Probabilities(values[:, 0], positive=self.classes[0], nan_policy="omit")
        if self.kind == CLASSES:
            return Probabilities(values, self.classes, nan_policy="omit")
        if self.kind == NORMAL:
            return Normal(values[:, 0], std=values[:, 1], nan_policy="omit")
        if self.kind == INTERVAL:
            return Interval(*values.T, level=self.level, nan_policy="omit")
        return Ensemble(values, nan_policy="omit")


_COLUMNS: dict[str, Callable[[Any], np.ndarray]] = {
    EVENT: lambda prediction: prediction.p,
    CLASSES: lambda prediction: prediction.p,
    NORMAL: lambda prediction: np.column_stack([prediction.mean, prediction.std]),
    INTERVAL: lambda prediction: np.column_stack([prediction.lower, prediction.upper]),
    ENSEMBLE: lambda prediction: prediction.samples,
}


def spreadsheet_safe_csv(table: pd.DataFrame) -> bytes:
    """CSV in which an apostrophe keeps text from running as a formula. Numbers stay numbers."""

    def defuse(texts: pd.Series) -> pd.Series:
        if texts.dtype.kind in "biufM":
            return texts
        texts = texts.astype(object).map(str, na_action="ignore").astype("string[python]")
        return texts.str.replace(_FORMULA_START, r"\1'\2", regex=True)

    safe = pd.DataFrame({name: defuse(column) for name, column in table.items()})
    header = defuse(table.columns.to_series()).tolist()
    # The byte-order mark is how Excel knows UTF-8.
    return safe.to_csv(index=False, header=header, lineterminator="\r\n").encode("utf-8-sig")
