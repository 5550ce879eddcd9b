"""What the app does with a table once its columns are chosen. Nothing here draws."""

from contextlib import AbstractContextManager
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.model_selection import GroupKFold

import trustkit as tk
from trustkit.app.kinds import Kind
from trustkit.app.messages import Remarks
from trustkit.app.upload import Upload
from trustkit.predictions.base import Prediction
from trustkit.rows.checked import check_rows

N_FOLDS = 5  # so each fit has four fifths of the rows, at five times the cost of one
SEED = 0  # the same table gives the same page


class Model(NamedTuple):
    kind: Kind
    prediction: Prediction
    columns: list[str]
    arguments: dict[str, list[str]]  # the columns behind each of the library's arguments
    meaning: str
    scale: int  # 100 for probabilities in percent


class Job(NamedTuple):
    """The chosen columns for all of a table's rows, and the `rows` that are complete."""

    upload: Upload
    x: pd.DataFrame
    y: pd.Series
    models: list[Model]  # one to audit, or two to compare
    extras: dict[str, pd.Series]  # "weights" and "clusters", if they were chosen
    rows: np.ndarray
    remarks: Remarks  # what a reader should know of the table; each step adds to them

    def in_words(self) -> str:
        """What the prediction is."""
        columns = " against ".join(", ".join(model.columns) for model in self.models)
        roles = {"weights": "weighted by", "clusters": "rows grouped by"}
        extras = [f"{roles[key]} {column.name}" for key, column in self.extras.items()]
        return "; ".join([f"{columns}: {self.models[0].meaning}", *extras])

    def doubts(self) -> list[str]:
        """Signs that a column was chosen for the wrong part."""
        for model in self.models:
            with self._in_users_words(model):
                check_rows(**self._arguments(self.rows, model))
        return self.remarks.doubts

    def run(self) -> xr.Dataset:
        """The audit or the comparison. Its rows are labelled by their lines in the file."""
        arguments = self._arguments(self.rows, self.models[0])
        with self._in_users_words(self.models[0]):
            if len(self.models) == 1:
                return tk.audit(**arguments, rng=SEED)
            # A model is called by its first column that is not also the other's.
            pairs = zip_longest(*(model.columns for model in self.models), fillvalue="the other")
            names = next(pair for pair in pairs if pair[0] != pair[1])
            x, y, first = map(arguments.pop, ("x", "y", "prediction"))
            models = {names[0]: first, names[1]: self.models[1].prediction[self.rows]}
            return tk.compare(x, y, models, **arguments, rng=SEED)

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
        model, clusters = self.models[0], self.extras.get("clusters")
        groups = audited if clusters is None else pd.factorize(clusters[audited])[0]
        folds = GroupKFold(N_FOLDS, shuffle=True, random_state=SEED).split(audited, groups=groups)
        names = model.columns + ["standard deviation"] * ("rate" in model.arguments)
        values = np.full((len(self.x), len(names)), np.nan)

        def correct(rows: np.ndarray, fix: tk.LocalRecalibrator) -> None:
            better = fix.recalibrate(self.x.iloc[rows], model.prediction[rows], nan_policy="keep")
            values[rows] = model.scale * model.kind.columns_of(better)

        with self._in_users_words(model):
            for fit, held_out in folds:
                fix = tk.LocalRecalibrator().fit(**self._arguments(audited[fit], model))
                correct(audited[held_out], fix)
            if len(others := np.setdiff1d(np.flatnonzero(~model.prediction.missing()), audited)):
                correct(others, tk.LocalRecalibrator.from_audit(result))
        return pd.DataFrame(values, columns=[f"{name} (recalibrated)" for name in names])

    def _arguments(self, rows: np.ndarray, model: Model) -> dict[str, Any]:
        """The library's, for some rows. These are labelled by their lines."""
        lines, given = self.upload.line_numbers[rows], {"x": self.x, "y": self.y, **self.extras}
        columns = {key: values.iloc[rows].set_axis(lines) for key, values in given.items()}
        return columns | {"prediction": model.prediction[rows], "nan_policy": "keep"}

    def _in_users_words(self, model: Model) -> AbstractContextManager[None]:
        names = {key: [str(column.name)] for key, column in {"y": self.y, **self.extras}.items()}
        return self.remarks.in_users_words(names | model.arguments, self.rows)
