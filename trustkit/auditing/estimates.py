"""Each row's estimated error: out of fold for the audited rows, from the whole fit for new ones."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.auditing.grades import grades_of, in_tolerances
from trustkit.auditing.residuals import has_many_classes, searched_errors, searched_prediction
from trustkit.measures.verdicts import Tolerance, saved_tolerance
from trustkit.predictions import Prediction
from trustkit.predictions.link import Link
from trustkit.recalibration.local import audited_eta
from trustkit.regions.rules import NEEDS_PREDICTION, apply_rules
from trustkit.rows.basis import gaussian_kernel
from trustkit.rows.checked import Rows
from trustkit.rows.coding import Coding
from trustkit.rows.features import Features
from trustkit.support.computing import spread_rows, sum_by

_N_STAND_INS = 1000
_BLOCK = 4096


class Estimates(NamedTuple):
    """What a correction η says of each row."""

    errors: np.ndarray  # (row, searched aspect), on the tolerance's scale
    sizes: np.ndarray  # the same in tolerances
    bias: np.ndarray  # in the outcome's units, for the output that errs most
    spread: np.ndarray

    @classmethod
    def of(
        cls, link: Link, prediction: Prediction, eta: np.ndarray, tolerance: Tolerance
    ) -> "Estimates":
        searched, errors = searched_prediction(prediction), searched_errors(link, prediction, eta)
        sizes = in_tolerances(errors, searched.aspects, searched.chances(), tolerance)
        outputs = np.array([aspect.output for aspect in searched.aspects])
        output = outputs[abs(sizes).argmax(axis=1)].clip(max=len(link.names) - 1)
        if has_many_classes(prediction):
            output = prediction.expected().argmax(axis=1)
        bias, spread = link.bias_and_spread(prediction, eta)
        rows = np.arange(len(sizes))
        return cls(errors, sizes, bias[rows, output], spread[rows, output])

    def to_columns(self) -> dict[str, np.ndarray]:
        error = abs(self.sizes).max(axis=1)
        return {"sample_bias": self.bias, "sample_spread": self.spread, "sample_error": error}


def pooled_over_repeats(rows: Rows, eta: np.ndarray) -> np.ndarray:
    """Rows that are alike in all but their outcome get one η, and so one verdict."""
    repeat, distinct = pd.factorize(_fingerprints(rows.with_coordinates().values))
    return (sum_by(repeat, eta, len(distinct)) / np.bincount(repeat)[:, None])[repeat]


def estimate_new_rows(
    result: xr.Dataset, features: Features, prediction: Prediction | None
) -> dict[str, np.ndarray]:
    """`sample_region` and the estimates. A row that was audited gets what it got then."""
    audited, tolerance = Rows.from_dataset(result), saved_tolerance(result)
    if prediction is None:
        if result["uses_prediction"].any():
            raise ValueError(NEEDS_PREDICTION)
        prediction = audited.prediction[_nearest_rows(audited.x, features.values)]
    link, eta = audited_eta(result, features.values, prediction)
    estimates = Estimates.of(link, prediction, eta, tolerance)
    grades = grades_of(estimates.sizes, float(result["error_margin"]))
    region = _positions(grades, result["region_grade"].values)
    if "rule" in result:
        outlined = apply_rules(result, features.values, prediction)
        region = np.where(outlined < 0, region, outlined)

    table = features.beside(prediction.split()[0].coordinates()).values
    same = _positions(_fingerprints(table), _fingerprints(audited.with_coordinates().values))
    return {
        name: np.where(same < 0, values, result[name].values[same])
        for name, values in {"sample_region": region, **estimates.to_columns()}.items()
    }


def follows_from_features(rows: Rows) -> bool:
    """Whether a like row's prediction is a fair stand-in: nearer than a random row's, by half."""
    if not rows.x.columns.names or len(rows) < 2:
        return False
    some = rows[spread_rows(len(rows), 2 * _N_STAND_INS)]
    known, new = some[::2], some[1::2]
    stated = new.prediction.expected()
    stand_ins = known.prediction[_nearest_rows(known.x, new.x.values)].expected()
    return bool(np.mean((stated - stand_ins) ** 2) <= stated.var(axis=0).mean() + 1e-12)


def _nearest_rows(known: Features, values: np.ndarray) -> np.ndarray:
    """For each new row: a known row with the same features, or else the nearest of a sample."""
    nearest = _positions(_fingerprints(values), _fingerprints(known.values))
    sample, columns = spread_rows(len(known), _N_STAND_INS), range(values.shape[1])
    coding = Coding.learn(known.columns, known.values[sample])
    sites = coding.points(coding.filled(known.values[sample]), columns)
    others = np.flatnonzero(nearest < 0)
    for block in np.split(others, range(_BLOCK, len(others), _BLOCK)):
        points = coding.points(coding.filled(values[block]), columns)
        likeness = gaussian_kernel(points, sites, n_coded=coding.n_coded(columns))
        nearest[block] = sample[likeness.argmax(axis=1)]
    return nearest


def _fingerprints(table: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()


def _positions(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each key first stands among the `known` ones, or -1."""
    distinct, firsts = np.unique(known, return_index=True)
    return np.append(firsts, -1)[pd.Index(distinct).get_indexer(keys)]
