"""From the page's form to a `Job`. Every slip is named in the user's words."""

import re

import numpy as np
import pandas as pd

from trustkit.app.job import Job, Model
from trustkit.app.kinds import KINDS, Settings
from trustkit.app.messages import in_users_words, quoted
from trustkit.app.upload import MAX_OUTCOMES, Choices, Upload
from trustkit.rows.phrases import counted

MIN_ROWS = 30  # with fewer, not even the whole table could earn a verdict
_CLEAR_CORRELATION = 2  # standard errors
_LEVEL = r"[0-9]*\.?[0-9]+"


class Form:
    """Reads the choices for one upload, and keeps notes of what it made of them."""

    def __init__(self, upload: Upload, choices: Choices) -> None:
        self._upload, self._choices = upload, choices
        self._key = choices.one("kind") or "event"
        self._kind, self._outcome = KINDS[self._key], choices.one("outcome")
        self._notes: list[str] = []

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
        used = pd.Index([self._outcome, *(name for names in predicted for name in names)])
        if used.has_duplicates:
            raise ValueError(f"{used[used.duplicated()][0]!r} is chosen twice. Change one choice.")
        x = self._features()
        models = [self._model(names, y) for names in predicted]
        weights = self._numbers(name) if (name := self._choices.one("weights")) else None
        clusters = self._upload.table[name] if (name := self._choices.one("clusters")) else None
        needed = [y, *(self._numbers(name) for name in used[1:]), weights, clusters]
        rows = self._complete_rows([column for column in needed if column is not None], weights)
        return Job(self._upload, x, y, models, weights, clusters, rows, self._notes)

    def suggested_event(self) -> str:
        """The outcome that the probability rises with; failing that, whose share it is nearer."""
        y, p = self._labels(), self._numbers(*self._columns("first", None))
        is_known = y.notna() & p.notna()
        first, second = sorted(y.dropna().unique())
        came, p = (y == second)[is_known], p[is_known] / self._scale()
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
                self._note(
                    f"In {name!r}, {spelling!r} counts as {y[written == spelling].iloc[0]!r}."
                )
        return y

    def _numbers(self, name: str) -> pd.Series:
        if name in self._upload.errors:
            raise self._upload.errors[name]
        column = self._upload.table[name].astype(object)
        numbers = pd.to_numeric(column, errors="coerce").astype(float)
        if (is_word := numbers.isna() & column.notna()).any():
            raise ValueError(
                f"{name!r} should hold numbers, but {self._first(is_word)} holds "
                f"{str(column[is_word].iloc[0])[:60]!r}. Choose another column, or mend the cell."
            )
        return numbers

    def _columns(self, prefix: str, y: pd.Series | None) -> list[str]:
        fields = sorted(y.dropna().unique()) if y is not None and self._key == "classes" else []
        chosen = [
            self._choices.get(f"{prefix}.{self._key}.{k}") for k in fields or self._kind.fields
        ]
        names = [name for values in chosen for name in values or [""]]
        if "" in names or (self._kind.is_list and len(names) < 2):
            whose = "the second model's" if prefix == "second" else "the"
            raise ValueError(f"Choose all the columns that hold {whose} prediction.")
        return names

    def _features(self) -> pd.DataFrame:
        names = self._choices.get("features", [])
        if not names:
            raise ValueError("Tick at least one column to search for faults.")
        if self._outcome in names:
            raise ValueError(
                f"{self._outcome!r} is the outcome. Every model looks wrong on rows that were "
                "picked by their outcome, so untick it among the columns to search."
            )
        x = self._upload.table[names].copy()
        for name in names:
            if name in self._upload.errors:
                raise self._upload.errors[name]
            if x[name].dtype.kind == "f" and (is_infinite := np.isinf(x[name])).any():
                self._note(f"In {name!r}, infinity counts as blank ({self._first(is_infinite)}).")
                x[name] = x[name].mask(is_infinite)
        return x

    def _model(self, names: list[str], y: pd.Series) -> Model:
        classes = sorted(y.dropna().unique()) if self._kind.has_classes else []
        meaning, levels = self._kind.label, []
        if self._key == "event":
            event = self._choices.one("event")
            event = event if event in classes else self.suggested_event()
            classes.sort(key=lambda label: label == event)
            meaning = f"the probability that {self._outcome} is {event}"
        elif self._key == "interval":
            levels = _levels(re.findall(_LEVEL, self._choices.one("level").replace(",", ".")), 1)
            meaning = f"a {100 * levels[0]:g}% interval"
        elif self._key == "quantiles":
            in_names = [number for name in names for number in re.findall(_LEVEL, name)[-1:]]
            levels = _levels(
                re.findall(_LEVEL, self._choices.one("levels")) or in_names, len(names)
            )
            names, levels = [names[j] for j in np.argsort(levels)], sorted(levels)
            meaning = f"quantiles at {', '.join(f'{100 * level:g}%' for level in levels)}"
        values = np.column_stack([self._numbers(name) for name in names]) / self._scale()
        fields = list(self._kind.fields) or ["p"]
        is_pair = len(fields) > 1
        arguments = {key: names[j : j + 1] if is_pair else names for j, key in enumerate(fields)}
        with in_users_words(self._upload, arguments, np.arange(len(y))):
            prediction = self._kind.read(values, Settings(classes, levels))
        return Model(self._kind, prediction, names, arguments, meaning, self._scale())

    def _scale(self) -> int:
        return 100 if self._kind.has_classes and self._choices.one("percent") else 1

    def _complete_rows(self, needed: list[pd.Series], weights: pd.Series | None) -> np.ndarray:
        gaps = {f"{column.name!r} is blank or unknown": column.isna() for column in needed}
        if not self._kind.has_classes:
            gaps[f"{self._outcome!r} is infinite"] = np.isinf(needed[0])
        if weights is not None:
            gaps[f"{weights.name!r} is zero"] = weights == 0
        left_out = [
            f"Left out: {counted(gap.sum(), 'row')} in which {why} (first in {self._first(gap)})."
            for why, gap in gaps.items()
            if gap.any()
        ]
        rows = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
        if len(rows) < MIN_ROWS:
            raise ValueError(
                f"An audit needs at least {MIN_ROWS} complete rows, and some hundreds to say much, "
                f"but {self._upload.name} has {len(rows)}. Upload more rows. {' '.join(left_out)}"
            )
        self._notes += left_out
        return rows

    def _first(self, is_so: pd.Series) -> str:
        return self._upload.place(int(is_so.argmax()))

    def _note(self, note: str) -> None:
        self._notes += [note] * (note not in self._notes)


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
