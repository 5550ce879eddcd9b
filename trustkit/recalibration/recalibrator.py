"""The interface that local and global recalibrators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.predictions.base import is_on_dask, require_prediction
from trustkit.predictions.link import Link, require_repair
from trustkit.recalibration.auto.search import fit_terms
from trustkit.recalibration.auto.terms import Correction
from trustkit.recalibration.bands import BiasBand
from trustkit.recalibration.blocks import Block, TermSpace, row_slices
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.rows.checked import Labels, Rows, complete_rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.features import Features, as_features
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import stamp
from trustkit.support.checks import MAX_CATEGORIES, require_fraction, require_within
from trustkit.support.computing import progress


class Recalibrator(ABC):
    """Whatever its method, a recalibrator has a self-tuning correction: the band rests on it."""

    stored_name: ClassVar[str]
    method: str
    _space: TermSpace
    _correction: Correction | LearnedCorrection
    _band_rows: Rows
    _keeps_missing = False
    n_samples_: int
    n_omitted_: int

    @abstractmethod
    def _repair(self, block: Block) -> Prediction:
        """The block's prediction, recalibrated."""

    @abstractmethod
    def _fit_band(self) -> BiasBand:
        """From `_band_rows`."""

    def _variables(self) -> dict[str, Any]:
        """The settings and all that was learned, but for the band."""
        assert isinstance(self._correction, Correction)
        return self._space.to_variables() | self._correction.to_variables(self._space, "correction")

    @classmethod
    @abstractmethod
    def _from_variables(cls, dataset: xr.Dataset) -> Self:
        """A recalibrator with the settings, and what its method alone has learned."""

    def _estimate(self, block: Block) -> np.ndarray:
        return self._space.link.effects(block.prediction, self._repair(block))

    def _banded(self, block: Block, moments: np.ndarray, level: float) -> np.ndarray:
        """(5, row, output): the estimate, the posterior's ends, and the estimate ± the margin."""
        estimate = self._estimate(block)
        lower, upper, below, above = self._band.ends(block, moments, level)
        return np.stack([estimate, lower, upper, estimate + below, estimate + above])

    @cached_property
    def _band(self) -> BiasBand:
        """It can cost more than the repair, so it is made when it is first asked for."""
        return self._fit_band()

    @contextmanager
    def _refitting(self) -> Iterator[Self]:
        """A copy to fit. It takes this one's place in a single step, and only if it is finished."""
        draft = copy(self)
        yield draft
        self.__dict__ = vars(draft)

    def _start(self, space: TermSpace, data: ChunkedRows) -> None:
        self._space, self.n_samples_, self.n_omitted_ = space, data.n_rows, data.n_omitted
        vars(self).pop("_band", None)

    def _band_of_terms(self, data: ChunkedRows, bandwidth: float | None = None) -> BiasBand:
        """The band about the correction of `method="auto"`, which is kept."""
        self._correction, blocks = fit_terms(self._space, data, bandwidth)
        return BiasBand.fit(self._correction, self._correction.terms, blocks)

    def recalibrate(self, x: Any, prediction: Any, *, nan_policy: str = "raise") -> Any:
        """Take the bias out of a prediction.

        Parameters
        ----------
        x : array-like
            The columns that were fitted.
        prediction : Prediction
            What the model says of those rows.
        nan_policy : {"raise", "omit", "keep"}
            Rows that "omit" leaves out keep their place, as NaN. A fit that kept missing features
            keeps them here too.

        Returns
        -------
        Prediction
            Of the same kind, shape and row labels.
        """
        labels, blocks = self._read(x, prediction, nan_policy)
        return assembled([self._repair(block) for _, block in blocks()], labels, prediction)

    def bias(
        self, x: Any, prediction: Prediction, *, level: float = 0.95, nan_policy: str = "raise"
    ) -> xr.Dataset:
        """Each row's estimated bias, observed minus predicted, in the outcome's units.

        Parameters
        ----------
        x : array-like
            The columns that were fitted.
        prediction : Prediction
            What the model says of those rows.
        level : float
            The probability that the band holds the true bias.
        nan_policy : {"raise", "omit", "keep"}
            As in `recalibrate`.

        Returns
        -------
        xarray.Dataset
            `bias`, and its band from `lower` to `upper`. Predictions with a spread add
            `spread_ratio`, true over stated, with `spread_lower` and `spread_upper`.
        """
        require_fraction(level, "level")
        labels, blocks = self._read(x, prediction, nan_policy)
        parts = [self._banded(b, self._band.row_moments(b), level) for _, b in blocks()]
        table = _bias_table(np.concatenate(parts, axis=1), self._space.link, "sample", level)
        return table.assign_coords(labels.to_coords())

    def group_bias(
        self,
        x: Any,
        prediction: Prediction,
        groups: Any,
        *,
        level: float = 0.95,
        nan_policy: str = "raise",
    ) -> xr.Dataset:
        """The mean of `bias` over each group's rows, with a band for that mean.

        The estimate is the part of a group's bias that `x` explains. The band is for all of it, so
        it is wide for a group whose members cannot be recognised from `x` in the rows given here.

        Parameters
        ----------
        x : array-like
            The columns that were fitted.
        prediction : Prediction
            What the model says of those rows.
        groups : array-like
            A label per row, or a table whose combinations of values are the groups.
        level : float
            The probability that the band holds the true bias.
        nan_policy : {"raise", "omit", "keep"}
            As in `recalibrate`.

        Returns
        -------
        xarray.Dataset
            The variables of `bias`, and `n_samples`, over `group`.
        """
        require_fraction(level, "level")
        members = as_features(groups, name="groups", nan_policy=nan_policy, as_categories=True)
        labels, blocks = self._read(x, prediction, nan_policy, groups=(members.values, groups))
        codes, names = _group_codes(members[labels.position])
        sizes = np.bincount(codes)
        moments = self._band.group_moments(((codes[at], b) for at, b in blocks()), len(names))
        sums = np.zeros((len(names), 5, self._space.link.n_outputs))
        for at, block in blocks():
            banded = self._banded(block, moments[:, codes[at]], level)
            np.add.at(sums, codes[at], banded.swapaxes(0, 1))
        table = _bias_table(sums.swapaxes(0, 1) / sizes[:, None], self._space.link, "group", level)
        table["n_samples"] = ("group", sizes)
        return table.assign_coords(group=names, n_omitted=labels.n_omitted)

    def to_dataset(self) -> xr.Dataset:
        """Everything that was learned, as plain arrays that `to_netcdf` can save.

        Returns
        -------
        xarray.Dataset
            For `from_dataset`. It holds some rows of the fitted `x`.
        """
        self._require_fitted()
        band = self._band.to_variables(self._space)
        settings = {
            "recalibrator": self.stored_name,
            "method": self.method,
            "n_samples": self.n_samples_,
            "n_omitted": self.n_omitted_,
            "keeps_missing": int(self._keeps_missing),
        }
        return stamp(xr.Dataset(self._variables() | band, settings), "recalibrator")

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The fitted recalibrator that `to_dataset` described.

        Parameters
        ----------
        dataset : xarray.Dataset
            Whole, as from `xarray.load_dataset`.

        Returns
        -------
        LocalRecalibrator or GlobalRecalibrator
        """
        dataset = open_result(dataset, "recalibrator")
        if (maker := dataset["recalibrator"].item()) != cls.stored_name:
            raise ValueError(f"This Dataset holds a {maker}. Use tk.{maker}.from_dataset.")
        fix = cls._from_variables(dataset)
        if fix.method == "stack":
            fix._correction = LearnedCorrection.from_dataset(dataset)
            fix._space = fix._correction.space
        else:
            fix._space = TermSpace.from_dataset(dataset)
            fix._correction = Correction.from_dataset(dataset, fix._space, "correction")
        fix.n_samples_, fix.n_omitted_ = int(dataset["n_samples"]), int(dataset["n_omitted"])
        fix._keeps_missing = bool(dataset.get("keeps_missing", False))
        fix._band = BiasBand.from_dataset(dataset, fix._space, fix._correction)
        return fix

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as `sklearn.clone` and `GridSearchCV` read them."""
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments. This forgets any fit."""
        self.__dict__ = vars(type(self)(**self.get_params() | params))
        return self

    def _require_fitted(self) -> None:
        if not hasattr(self, "_space"):
            from sklearn.exceptions import NotFittedError  # slow to import, and only needed here

            raise NotFittedError(
                f"This {type(self).__name__} is not fitted. Call .fit(x, y, prediction) first."
            )

    def _read(
        self, x: Any, prediction: Prediction, nan_policy: str, **others: tuple[np.ndarray, Any]
    ) -> tuple[Labels, Callable[[], Iterator[tuple[slice, Block]]]]:
        """The complete rows among new ones, and their blocks, each with its place among them.

        `others` are more arguments, encoded and as given.
        """
        self._require_fitted()
        if is_on_dask(prediction):
            raise TypeError(
                "prediction is backed by Dask, which only fit takes. Apply the fitted recalibrator "
                "to each chunk, as with map_partitions, or call .compute() on the prediction."
            )
        require_prediction(prediction, "prediction")
        self._space.link.check(prediction)
        require_repair(self._space.link, prediction)
        nan_policy = "keep" if nan_policy == "raise" and self._keeps_missing else nan_policy
        values = np.empty((len(prediction), 0))
        if self._space.n_features:
            values = self._space.columns.encode(x, nan_policy=nan_policy)
        arguments = {"prediction": (prediction, prediction), "x": (values, x), **others}
        parts, given = ({name: both[i] for name, both in arguments.items()} for i in (0, 1))
        labels = complete_rows(parts, given, nan_policy)

        def blocks() -> Iterator[tuple[slice, Block]]:
            for at in progress(row_slices(len(labels.position)), "Recalibrating"):
                rows = labels.position[at]
                yield at, Block(self._space, values[rows], prediction[rows])

        return labels, blocks


def assembled(parts: list[Prediction], labels: Labels, given: Prediction) -> Prediction:
    """One prediction with the `given` one's rows and labels, and NaN in those that were omitted."""
    first = parts[0]
    arrays = {
        name: np.full((len(given), *array.shape[1:]), np.nan)
        for name, array in first._arrays.items()
    }
    for name, array in arrays.items():
        array[labels.position] = np.concatenate([part._arrays[name] for part in parts])
    return first._assemble(arrays, given.row_index, first._settings)


def _bias_table(effects: np.ndarray, link: Link, dim: str, level: float) -> xr.Dataset:
    """Label `effects`, as from `_banded`: the estimate, then the values that its band must hold."""
    effects = np.stack([effects[0], effects.min(axis=0), effects.max(axis=0)])
    blocks = np.split(effects, range(len(link.names), effects.shape[2], len(link.names)), axis=2)
    special = {
        "bias": (("bias", "lower", "upper"), link.bias_label),
        "spread": (("spread_ratio", "spread_lower", "spread_upper"), "true spread / stated spread"),
    }
    variables = {}
    for effect, block in zip(link.effect_names, blocks, strict=False):
        names, label = special.get(effect, ((effect, f"{effect}_lower", f"{effect}_upper"), effect))
        for name, values in zip(names, block, strict=True):
            variables[name] = (dim, "output"), values, {"long_name": label}
    table = xr.Dataset(variables, {"output": class_labels(link.names), "level": level})
    return table.squeeze("output", drop=True) if len(link.names) == 1 else table


def _group_codes(members: Features) -> tuple[np.ndarray, list[str]]:
    """Each row's group, numbered from 0, and the groups' names."""
    categories = members.columns.categories
    codes = np.zeros(len(members), dtype=int)
    for column, names in zip(members.values.T.astype(int), categories, strict=True):
        _, firsts, codes = np.unique(codes * len(names) + column, True, True)
    require_within(len(firsts), MAX_CATEGORIES, "groups", "Cut numeric columns into ranges first.")
    return codes, [
        ", ".join(names[int(code)] for names, code in zip(categories, row, strict=True))
        for row in members.values[firsts]
    ]


def class_labels(names: Sequence[Any]) -> list[Any]:
    """As they are, or as text if their types differ, which no coordinate could hold."""
    return list(names) if len({type(name) for name in names}) == 1 else list(map(str, names))
