"""The interface that local and global recalibrators share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from trustkit.predictions.base import Prediction, require_prediction
from trustkit.predictions.deferred import ChunkedPrediction
from trustkit.predictions.link import require_repair
from trustkit.recalibration.bands import BiasBand
from trustkit.recalibration.blocks import Block, Blocks, row_slices
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.recalibration.newton import fit_coefficients
from trustkit.recalibration.search import search
from trustkit.recalibration.space import TermSpace
from trustkit.recalibration.storage import correction_variables, read_correction
from trustkit.recalibration.tables import bias_table, group_codes
from trustkit.recalibration.terms import Correction
from trustkit.rows.checked import Labels, Rows, complete_rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.features import as_features
from trustkit.support.checks import require_fraction
from trustkit.support.computing import progress
from trustkit.support.results import check_result, stamp

SAMPLE_ROWS = 20_000
SEARCH_ROWS = 200_000  # more rows support larger terms, so the search would outgrow linear time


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
    def _own_variables(self) -> dict[str, Any]:
        """The method's settings and whatever else it has learned, as Dataset variables."""

    @classmethod
    @abstractmethod
    def _from_own_variables(cls, dataset: xr.Dataset, space: TermSpace) -> Self:
        """The inverse of `_own_variables`."""

    def _estimate(self, block: Block) -> np.ndarray:
        return self._space.link.effects(block.prediction, self._repair(block))

    @cached_property
    def _band(self) -> BiasBand:
        """It can cost more than the repair, so it is made when it is first asked for."""
        if self.method != "stack":
            return self._fit_terms(ChunkedRows.in_memory(self._band_rows))
        assert isinstance(self._correction, LearnedCorrection)
        blocks = Blocks(self._space, self._band_rows)
        return BiasBand.fit(self._correction, self._correction.kernel_terms(blocks), blocks)

    def _start_fit(self, data: ChunkedRows) -> None:
        """Set the columns and the link for any method but "stack"."""
        sample = data.sample(SAMPLE_ROWS)
        self._space = TermSpace.of(sample, sample.prediction.simple_link(sample.y))
        self.n_samples_, self.n_omitted_ = data.n_rows, data.n_omitted
        vars(self).pop("_band", None)

    def _fit_terms(self, data: ChunkedRows, bandwidth: float | None = None) -> BiasBand:
        """Search a small sample, where steps are cheap, then a large one. All rows fit the end."""
        sample, space = data.sample(SAMPLE_ROWS), self._space
        blocks = Blocks(space, sample)
        posterior = search(Correction(space.link.n_outputs), blocks, bandwidth)
        if data.n_rows > len(sample):
            blocks = Blocks(space, sample, data.thinned(SEARCH_ROWS))
            posterior = search(posterior.correction, blocks, bandwidth)
        if data.n_rows > SEARCH_ROWS:
            blocks = Blocks(space, sample, data)
            posterior = fit_coefficients(posterior.correction, blocks)
        self._correction = posterior.correction
        return BiasBand.fit(posterior.correction, posterior.correction.terms, blocks)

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
        return assembled([self._repair(block) for _, block in blocks], labels, prediction)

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
        parts = [(self._estimate(block), *self._band.rows(block, level)) for _, block in blocks]
        table = bias_table(np.concatenate(parts, axis=1), self._space.link, "sample", level)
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

        The band reflects the rows that were fitted, not the number of rows given here.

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
        codes, names = group_codes(members[labels.position])
        sizes = np.bincount(codes)
        offsets = self._band.group_offsets(((codes[at], b) for at, b in blocks), len(names), level)
        sums = np.zeros((len(names), 3, self._space.link.n_outputs))
        for at, block in blocks:
            ends = self._band.effects(block, offsets[:, codes[at]])
            np.add.at(sums, codes[at], np.stack([self._estimate(block), *ends], axis=1))
        table = bias_table(sums.swapaxes(0, 1) / sizes[:, None], self._space.link, "group", level)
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
        return stamp(self._without_band().assign(band), "recalibrator")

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
        check_result(dataset, "recalibrator")
        if (maker := dataset["recalibrator"].item()) != cls.stored_name:
            raise ValueError(f"This Dataset holds a {maker}. Use tk.{maker}.from_dataset.")
        fix = cls._read_without_band(dataset)
        fix._band = BiasBand.from_dataset(dataset, fix._space, fix._correction)
        return fix

    def _without_band(self) -> xr.Dataset:
        if isinstance(self._correction, LearnedCorrection):
            correction = self._correction.to_variables()
        else:
            correction = correction_variables(self._correction, self._space, "correction")
        settings = {
            "recalibrator": self.stored_name,
            "method": self.method,
            "n_samples": self.n_samples_,
            "n_omitted": self.n_omitted_,
            "keeps_missing": int(self._keeps_missing),
        }
        return xr.Dataset(self._space.to_variables() | correction | self._own_variables(), settings)

    @classmethod
    def _read_without_band(cls, dataset: xr.Dataset) -> Self:
        space = TermSpace.from_dataset(dataset)
        fix = cls._from_own_variables(dataset, space)
        if "local_parts" in dataset:
            fix._correction = LearnedCorrection.from_dataset(dataset)
        else:
            fix._correction = read_correction(dataset, space, "correction")
        fix._space, fix._keeps_missing = space, bool(dataset.get("keeps_missing", False))
        fix.n_samples_, fix.n_omitted_ = int(dataset["n_samples"]), int(dataset["n_omitted"])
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
    ) -> tuple[Labels, "_NewBlocks"]:
        """The complete rows among new ones. `others` are more arguments, encoded and as given."""
        self._require_fitted()
        if isinstance(prediction, ChunkedPrediction):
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
        return labels, _NewBlocks(self._space, values, prediction, labels.position)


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


class _NewBlocks:
    """New rows as blocks, each with its place among the complete rows. Can be read twice."""

    def __init__(
        self, space: TermSpace, values: np.ndarray, prediction: Prediction, kept: np.ndarray
    ) -> None:
        self._space, self._values, self._prediction, self._kept = space, values, prediction, kept

    def __iter__(self) -> Iterator[tuple[slice, Block]]:
        for at in progress(row_slices(len(self._kept)), "Recalibrating"):
            rows = self._kept[at]
            yield at, Block(self._space, self._values[rows], self._prediction[rows])
