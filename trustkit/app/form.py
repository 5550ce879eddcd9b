"""From the page's form to a `Job`. Every slip is named in the user's words."""

import re
from typing import Any

import numpy as np
import pandas as pd

from trustkit.app.job import Job, Model
from trustkit.app.kinds import KINDS
from trustkit.app.messages import Remarks, quoted
from trustkit.app.upload import MAX_OUTCOMES, Choices, Upload
from trustkit.support.text import counted

MIN_ROWS = 30  # with fewer, not even the whole table could earn a verdict
_CLEAR_CORRELATION = 2  # standard errors; a smaller one may have either sign by chance
_LEVEL = r"[0-9]*\.?[0-9]+"


class Form:
    """Reads the choices for one upload, and keeps notes of what it made of them."""

    def __init__(self, upload: Upload, choices: Choices) -> None:
        self._upload, self._choices = upload, choices
        self._key = choices.one("kind") or "event"
        self._kind, self._outcome = KINDS[self._key], choices.one("outcome")
        self._remarks = Remarks(upload)
        self._scale = 100 if self._kind.has_classes and choices.one("percent") else 1

    def job(self, prefixes: tuple[str, ...]) -> Job:
        """`prefixes` says whose fields to read: the first model's, or also the second's."""
        if not self._outcome:
            raise ValueError("Choose the column that holds the outcome, under 'What happened'.")
        y = self._labels() if self._kind.has_classes else self._numbers(self._outcome)
        if self._key == "counts" and (is_odd := (y < 0) | (y % 1 > 0)).any():
            raise ValueError(
                f"{self._outcome!r} should hold counts, but {self._first(is_odd)} holds "
                f"{y[is_odd].iloc[0]:g}. Choose another column, or another kind of prediction."
            )
        predicted = [self._columns(prefix, y) for prefix in prefixes]
        _require_distinct(self._outcome, predicted)
        x = self._features()
        models = [self._model(names, y) for names in predicted]
        readers = {"weights": self._numbers, "clusters": self._clusters}
        extras = {k: read(name) for k, read in readers.items() if (name := self._choices.one(k))}
        rows = self._complete_rows(self._gaps(y, models, extras))
        return Job(self._upload, x, y, models, extras, rows, self._remarks)

    def suggested_event(self) -> str:
        """The outcome that the probability rises with; failing that, whose share it is nearer."""
        y = self._labels()
        p = self._predicted(*self._columns("first", y))
        is_known = y.notna() & np.isfinite(p)
        first, second = sorted(y.dropna().unique())
        came, p = (y == second)[is_known], p[is_known]
        correlation = p.corr(came) if p.nunique() > 1 and came.nunique() > 1 else 0
        if abs(correlation) * np.sqrt(len(p)) > _CLEAR_CORRELATION:
            return second if correlation > 0 else first
        return first if (p.mean() - 0.5) * (came.mean() - 0.5) < 0 else second

    def _labels(self) -> pd.Series:
        name, y = self._outcome, self._upload.outcomes(self._outcome)
        y = y.mask(y == self._choices.one("unknown"))
        counts = y.value_counts()
        if len(counts) < 2:
            raise ValueError(f"{name!r} holds fewer than two outcomes. Choose another column.")
        if not self._upload.classes(name):
            raise ValueError(
                f"Probabilities need an outcome with at most {MAX_OUTCOMES} values, but {name!r} "
                f"has {len(counts):,}. Choose another column, or another kind of prediction."
            )
        if self._key == "event" and len(counts) > 2:
            rarest = counts.index[-1]
            raise ValueError(
                f"One probability needs two outcomes, but {name!r} holds {quoted(counts.index)}. "
                f"The rarest, {rarest!r}, first comes in {self._first(y == rarest)}. Mend it, or "
                "choose it under 'Outcome that means unknown', or give a probability for each."
            )
        written = self._upload.table[name]
        for spelling in written[y.notna()].unique():
            if isinstance(spelling, str) and spelling not in counts:
                label = y[written == spelling].iloc[0]
                self._remarks.note(f"In {name!r}, {spelling!r} counts as {label!r}.")
        return y

    def _numbers(self, name: str) -> pd.Series:
        column = self._upload.typed(name).astype(object)
        numbers = pd.to_numeric(column, errors="coerce").astype(float)
        if (is_word := numbers.isna() & column.notna()).any():
            raise ValueError(
                f"{name!r} should hold numbers, but {self._first(is_word)} holds "
                f"{str(column[is_word].iloc[0])[:60]!r}. Choose another column, or mend the cell."
            )
        return numbers

    def _predicted(self, name: str) -> pd.Series:
        """A column of the prediction. Probabilities are fractions, however they were written."""
        numbers = self._numbers(name)
        if self._scale == 1 or self._upload.has_percent_signs(name):
            return numbers
        # A workbook shows 0.711 as 71.1%. Several classes need no such doubt, as their sum tells.
        if self._key == "event" and numbers[np.isfinite(numbers)].max() <= 1:
            self._remarks.note(
                f"{name!r} is nowhere above 1, so with 'in percent' no probability is above 1%. "
                "If 0.5 means 50% there, untick 'in percent'.",
                is_doubt=True,
            )
        return numbers / self._scale

    def _clusters(self, name: str) -> pd.Series:
        """Only which rows share a value matters, so an unclear column will do as text."""
        return self._upload.column(name).astype(object).map(str, na_action="ignore")

    def _columns(self, prefix: str, y: pd.Series) -> list[str]:
        fields = self._kind.fields or sorted(y.dropna().unique())
        chosen = [self._choices.get(f"{prefix}.{self._key}.{field}") for field in fields]
        names = [name for values in chosen for name in values or [""]]
        if "" in names or (self._kind.is_list and len(names) < 2):
            whose = "the second model's" if prefix == "second" else "the"
            raise ValueError(f"Choose all the columns that hold {whose} prediction.")
        return names

    def _features(self) -> pd.DataFrame:
        names = self._choices.get("features", [])
        if not names:
            raise ValueError(
                "Tick at least one column to search for faults. If the table has no other, tick "
                "the prediction's."
            )
        if self._outcome in names:
            raise ValueError(
                f"{self._outcome!r} is the outcome. Every model looks wrong on rows that were "
                "picked by their outcome, so untick it among the columns to search."
            )
        x = pd.DataFrame({name: self._upload.typed(name) for name in names})
        for name in names:
            if x[name].dtype.kind == "f" and (is_infinite := np.isinf(x[name])).any():
                first = self._first(is_infinite)
                self._remarks.note(f"In {name!r}, infinity counts as blank ({first}).")
                x[name] = x[name].mask(is_infinite)
        return x

    def _model(self, names: list[str], y: pd.Series) -> Model:
        classes = sorted(y.dropna().unique()) if self._kind.has_classes else []
        meaning, settings = self._kind.label, dict[str, Any](classes=classes) if classes else {}
        if self._key == "event":
            event = self._choices.one("event")
            event = event if event in classes else self.suggested_event()
            classes.sort(key=lambda label: label == event)  # One probability is that of the last.
            meaning = f"the probability that {self._outcome} is {event}"
        elif self._key == "interval":
            (level,) = _levels(re.findall(_LEVEL, self._choices.one("level").replace(",", ".")), 1)
            meaning, settings = f"a {100 * level:g}% interval", {"level": level}
        elif self._key == "quantiles":
            typed = re.findall(_LEVEL, self._choices.one("levels"))
            in_names = [number for name in names for number in re.findall(_LEVEL, name)[-1:]]
            levels = _levels(typed or in_names, len(names))
            names, settings = [names[j] for j in np.argsort(levels)], {"levels": sorted(levels)}
            meaning = f"quantiles at {', '.join(f'{100 * level:g}%' for level in sorted(levels))}"
        fields = list(self._kind.fields) or ["p"]
        arguments = {key: names[j :: len(fields)] for j, key in enumerate(fields)}
        for key, columns in arguments.items():
            values = np.column_stack([self._predicted(name) for name in columns])
            settings[key] = values if columns[1:] else values[:, 0]
        with self._remarks.in_users_words(arguments, np.arange(len(y))):
            prediction = self._kind.make(**settings, nan_policy="omit")
        return Model(self._kind, prediction, names, arguments, meaning, self._scale)

    def _gaps(self, y: Any, models: list[Model], extras: dict[str, Any]) -> dict[str, pd.Series]:
        """For each reason to leave rows out, the rows that it holds for."""
        predicted = [self._numbers(name) for model in models for name in model.columns]
        needed = [y, *predicted, *extras.values()]
        gaps = {f"{column.name!r} is blank or unknown": column.isna() for column in needed}
        if not self._kind.has_classes:
            gaps[f"{self._outcome!r} is infinite"] = np.isinf(y)
        is_refused = np.any([model.prediction.missing() for model in models], axis=0)
        for column in predicted:  # An interval may be open at one end, and is then not refused.
            gaps[f"{column.name!r} is infinite"] = np.isinf(column) & is_refused
        if (weights := extras.get("weights")) is not None:
            gaps[f"{weights.name!r} is zero"] = weights == 0
        return gaps

    def _complete_rows(self, gaps: dict[str, pd.Series]) -> np.ndarray:
        left_out = [
            f"Left out: {counted(gap.sum(), 'row')} in which {why} (first in {self._first(gap)})."
            for why, gap in gaps.items()
            if gap.any()
        ]
        rows = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
        if len(rows) < MIN_ROWS:
            remedy = "Fill those cells, or choose other columns." if left_out else "Upload more."
            raise ValueError(
                f"An audit needs at least {MIN_ROWS} complete rows, and some hundreds to say much, "
                f"but {self._upload.name} has {len(rows)}. {' '.join([*left_out, remedy])}"
            )
        self._remarks.notes += left_out
        return rows

    def _first(self, is_so: pd.Series) -> str:
        return self._upload.place(int(is_so.argmax()))


def _require_distinct(outcome: str, predicted: list[list[str]]) -> None:
    """Two models may share a column, such as their standard deviation, but not all."""
    for names in predicted:
        if (used := pd.Index([outcome, *names])).has_duplicates:
            raise ValueError(f"{used[used.duplicated()][0]!r} is chosen twice. Change one choice.")
    if predicted[:1] == predicted[1:]:
        raise ValueError(
            f"Both models are {quoted(predicted[0])}. Change the second one's columns."
        )


def _levels(numbers: list[str], n_needed: int) -> list[float]:
    """Fractions, from fractions or percentages."""
    levels = np.array(numbers, dtype=float)
    levels /= 100 if (levels >= 1).any() else 1
    if len(levels) != n_needed or len(set(levels)) < n_needed or not all(abs(levels - 0.5) < 0.5):
        if n_needed == 1:
            raise ValueError("Under 'Level', give how often the interval should hold, such as 90%.")
        raise ValueError(
            f"Under 'Their levels', give a different level for each of the {n_needed} quantiles, "
            "in the order of the columns, such as 10%, 50%, 90%."
        )
    return levels.tolist()
