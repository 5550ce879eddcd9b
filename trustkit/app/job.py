"""What the app does with a table once its columns are chosen. Nothing here draws."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.model_selection import GroupKFold

import trustkit as tk
from trustkit.app.kinds import Kind
from trustkit.app.messages import Remarks, in_users_words
from trustkit.app.upload import Upload
from trustkit.predictions.base import Prediction
from trustkit.rows.checked import check_rows

N_FOLDS = 5
SEED = 0  # the same table gives the same page


@dataclass(frozen=True)
class Model:
    kind: Kind
    prediction: Prediction
    columns: list[str]
    arguments: dict[str, list[str]]  # the columns behind each of the library's arguments
    meaning: str
    scale: int  # 100 for probabilities in percent


@dataclass(frozen=True)
class Job:
    """The chosen columns for all of a table's rows, and the `rows` that are complete."""

    upload: Upload
    x: pd.DataFrame
    y: pd.Series
    models: list[Model]  # one to audit, or two to compare
    weights: pd.Series | None
    clusters: pd.Series | None
    rows: np.ndarray
    remarks: Remarks  # what a reader should know of the table; each step adds to them

    def prediction_in_words(self) -> str:
        columns = " against ".join(", ".join(model.columns) for model in self.models)
        words = [f"{columns}: {self.models[0].meaning}"]
        if self.weights is not None:
            words.append(f"weighted by {self.weights.name}")
        if self.clusters is not None:
            words.append(f"rows grouped by {self.clusters.name}")
        return "; ".join(words)

    def doubts(self) -> list[str]:
        """Signs that a column was chosen for the wrong part."""
        for model in self.models:
            with self._in_users_words(model):
                check_rows(*self._data(self.rows, model), **self._options(self.rows))
        return self.remarks.doubts

    def run(self) -> xr.Dataset:
        """The audit or the comparison. Its rows are labelled by their lines in the file."""
        x, y, prediction = self._data(self.rows, self.models[0])
        options = self._options(self.rows)
        with self._in_users_words(self.models[0]):
            if len(self.models) == 1:
                return tk.audit(x, y, prediction, rng=SEED, **options)
            # A model is called by its first column that is not also the other's.
            pairs = zip_longest(*(model.columns for model in self.models), fillvalue="the other")
            names = next(pair for pair in pairs if pair[0] != pair[1])
            predictions = (model.prediction[self.rows] for model in self.models)
            return tk.compare(x, y, dict(zip(names, predictions, strict=True)), rng=SEED, **options)

    def new_columns(self, result: xr.Dataset) -> pd.DataFrame:
        """What the download adds to each row of the table."""
        places = [f"{k}: {place}" for k, place in enumerate(result["finding_place"].values, 1)]
        is_inside = result["in_finding"].values
        findings = [" | ".join(places[k] for k in np.flatnonzero(row)) for row in is_inside]
        judged = self.rows[result["position"].values]
        if len(self.models) == 1:
            new = self._recalibrated(result, judged)
            new["verdict"] = "not audited"
            new.loc[judged, "verdict"] = result["verdict"].values[result["sample_region"].values]
        else:
            new = pd.DataFrame({"better model": "not compared"}, self.x.index)
            new.loc[judged, "better model"] = [k or "neither" for k in result["sample_best"].values]
        new["findings"] = pd.Series(findings, judged, dtype=object)
        while self.upload.table.columns.isin(new.columns).any():
            new = new.add_suffix(" again")
        return new

    def _recalibrated(self, result: xr.Dataset, audited: np.ndarray) -> pd.DataFrame:
        """No row is corrected by a fit that saw its outcome, so the result can be judged."""
        model = self.models[0]
        groups = audited if self.clusters is None else pd.factorize(self.clusters[audited])[0]
        folds = GroupKFold(N_FOLDS, shuffle=True, random_state=SEED).split(audited, groups=groups)
        names = [*model.columns, *model.kind.extras]
        values = np.full((len(self.x), len(names)), np.nan)

        def correct(rows: np.ndarray, fix: tk.LocalRecalibrator) -> None:
            x, _, prediction = self._data(rows, model)
            better = fix.recalibrate(x, prediction, nan_policy="keep")
            values[rows] = model.scale * model.kind.write(better).reshape(len(rows), -1)

        with self._in_users_words(model):
            for fit, held_out in folds:
                data, options = self._data(audited[fit], model), self._options(audited[fit])
                correct(audited[held_out], tk.LocalRecalibrator().fit(*data, **options))
            if len(others := np.setdiff1d(np.flatnonzero(~model.prediction.missing()), audited)):
                correct(others, tk.LocalRecalibrator.from_audit(result))
        return pd.DataFrame(values, columns=[f"{name} (recalibrated)" for name in names])

    def _data(self, rows: np.ndarray, model: Model) -> tuple[pd.DataFrame, pd.Series, Prediction]:
        return self._take(self.x, rows), self._take(self.y, rows), model.prediction[rows]

    def _take(self, values: Any, rows: np.ndarray) -> Any:
        return values.iloc[rows].set_axis(self.upload.line_numbers[rows])

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        given = {"weights": self.weights, "clusters": self.clusters}
        options = {key: self._take(v, rows) for key, v in given.items() if v is not None}
        return options | {"nan_policy": "keep"}

    def _in_users_words(self, model: Model) -> AbstractContextManager[None]:
        given = {"y": self.y, "weights": self.weights, "clusters": self.clusters}
        names = {key: [str(column.name)] for key, column in given.items() if column is not None}
        return in_users_words(self.upload, names | model.arguments, self.rows, self.remarks)
