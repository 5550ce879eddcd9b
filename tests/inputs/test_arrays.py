"""The same numbers in any container give the same result, or an error that says why not."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy.sparse import csr_array

import trustkit as tk
from trustkit.rows.features import as_features

X, P, Y = [[0.5, 2.0], [1.5, 1.0], [2.5, 4.0], [3.0, 3.0]], [0.25, 0.5, 0.75, 0.875], [0, 1, 1, 0]
BRIER = np.mean((np.array(Y) - P) ** 2)


class Tensor:
    """The part of a tensor that needs a gradient, as our input layer meets it."""

    def __init__(self, values, is_detached=False):
        self.values, self.is_detached = np.array(values), is_detached

    def detach(self):
        return Tensor(self.values, is_detached=True)

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def double(self):
        return Tensor(self.values.astype(float), self.is_detached)

    def numpy(self):
        assert self.is_detached
        return self.values


CONTAINERS = {
    "list": lambda v: v,
    "tuple": tuple,
    "float32": lambda v: np.array(v, dtype=np.float32),
    "object": lambda v: np.array(v, dtype=object),
    "masked": np.ma.array,
    "column": lambda v: np.array(v).reshape(4, -1),
    "pandas": lambda v: pd.DataFrame(v).squeeze(axis=1),
    "nullable": lambda v: pd.DataFrame(v).convert_dtypes(),
    "arrow": lambda v: pd.DataFrame(v).convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda v: pl.DataFrame(v, orient="row") if np.ndim(v) == 2 else pl.Series(v),
    "xarray": xr.DataArray,
    "tensor": Tensor,
}


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(wrap):
    prediction, plain = tk.Probabilities(wrap(P)), tk.Probabilities(P)
    assert tk.mse(wrap(Y), prediction) == pytest.approx(BRIER)
    assert tk.nll(wrap(Y), tk.Normal(wrap(P), std=wrap(P))) == tk.nll(Y, tk.Normal(P, std=P))
    assert tk.elce(wrap(X), wrap(Y), prediction) == pytest.approx(tk.elce(X, Y, plain))
    regions = tk.merge_regions(tk.tessellate(wrap(X)), wrap(P), min_cells=1)
    assert tk.locate(regions, wrap(X)).values.tolist() == [0, 0, 0, 1]
    assert tk.group_regions(wrap(Y)).description.values.tolist() == ["0", "1"]


WORDS = ["no", "yes", "yes", "no"]
TABLE = pd.DataFrame({"no": 1 - np.array(P), "yes": P})


@pytest.mark.parametrize(
    ("y", "prediction"),
    [
        (np.array(Y, dtype=bool), tk.Probabilities(P)),
        (pd.array(Y, dtype="boolean"), tk.Probabilities(P)),
        (pd.Categorical(Y), tk.Probabilities(P)),
        (np.eye(2)[Y], tk.Probabilities(TABLE.to_numpy())),
        (WORDS, tk.Probabilities(P, classes=["no", "yes"])),
        (WORDS, tk.Probabilities(P, classes=["yes", "no"], positive="yes")),
        (WORDS, tk.Probabilities(P, positive="yes")),
        (pd.Categorical(WORDS, ["yes", "no"]), tk.Probabilities(TABLE)),
        (WORDS, tk.Probabilities(TABLE[["yes", "no"]])),
        (Y, tk.Probabilities(pd.DataFrame({1: P, 0: TABLE.no}))),
        (WORDS, tk.Probabilities(TABLE[["yes", "no"]], classes=["no", "yes"], positive="yes")),
        (pd.get_dummies(WORDS).iloc[:, ::-1], tk.Probabilities(TABLE)),
        (pd.get_dummies(WORDS, prefix="is").iloc[:, ::-1], tk.Probabilities(TABLE)),
        (Y, tk.Probabilities(TABLE.set_axis(["0", "1"], axis=1))),
        (Y, tk.Probabilities(TABLE.to_numpy() * 0.9999)),
        ([-1, 1, 1, -1], tk.Probabilities(P, classes=[-1, 1])),
    ],
)
def test_ways_to_write_classes(y, prediction):
    scored = tk.score_regions(tk.group_regions([0] * 4), y, prediction)
    assert scored.mse.item() == pytest.approx(BRIER)
    assert scored.bias.item() == pytest.approx(np.mean(Y) - np.mean(P))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0.5, 1, 0.5], {}, r"2 of 4 values are not \(first at row 1\).*0.5.*tie"),
        ([0, 1, -999, 1], {}, "row 2.*-999.*missing"),
        (WORDS, {}, r"classes \[0, 1\].*'no'.*classes="),
        (["no", "yes", "Yes", "no"], {"positive": "yes"}, "row 2.*'Yes'"),
        (["no", "Yes", "Yes", "no"], {"positive": "yes"}, "2 of 4"),
        ([[1, 0], [0.5, 0.5], [0, 1], [0, 1]], {}, "0 or 1.*row 1.*ties"),
        ([[1, 0], [0, 0], [0, 1], [0, 1]], {}, "row sums of y"),
        (pd.array([0, 1, None, 1]), {}, "finite.*row 2.*nan_policy"),
        (np.ma.masked_equal([0, 1, 9, 1], 9), {}, "finite.*row 2"),
        ([0, 1], {}, "has 4 against 2"),
        (pd.Series(Y, [3, 2, 1, 0]), {}, "index of prediction.*index of y.*4 of 4.*to_numpy"),
    ],
)
def test_outcomes_that_would_be_misread(y, options, message):
    with pytest.raises(ValueError, match=message):
        tk.ece(y, tk.Probabilities(pd.Series(P), **options))


def test_omitted_rows_are_counted_and_the_rest_keep_their_labels():
    index = pd.Index(list("vwxyz"))
    x = pd.DataFrame({"a": [1, np.inf, 3, 4, 5], "b": ["u", "u", None, "v", "v"]}, index)
    prediction = tk.Normal(pd.Series([0, 0, 0, np.nan, 0], index), std=1, nan_policy="omit")
    with pytest.warns(UserWarning, match=r"Omitted 3 of 5 rows .*first at row 1") as caught:
        result = tk.audit(x, np.ones(5), prediction, nan_policy="omit")
    assert caught[0].filename == __file__
    assert (result.n_omitted, result["sample"].values.tolist()) == (3, ["v", "z"])
    with pytest.raises(ValueError, match=r"prediction must be finite.*row 3"):
        tk.mse(np.ones(5), prediction)


@pytest.mark.parametrize("ids", [np.arange(1000, 1200), [f"p{k}" for k in range(200)]])
def test_an_identifier_warns(ids):
    x = pd.DataFrame({"patient": ids, "age": np.arange(200) % 60})
    with pytest.warns(UserWarning, match="'patient' looks like an identifier: 200 distinct"):
        tk.audit(x, np.arange(200) % 2, tk.Probabilities(np.full(200, 0.5)), n_resamples=19)


def test_dates_of_any_unit_and_zone_are_the_same_days():
    days = pd.Series(pd.to_datetime(["1970-01-02", "1970-01-05"]))
    forms = [days.dt.as_unit("s"), days.dt.as_unit("ns"), days.dt.date, days.dt.to_period("D")]
    forms += [
        days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pl.Series(days),
        days.to_numpy(),
    ]
    for form in forms:
        features = as_features(form)
        assert (features.columns.kinds, features.values.ravel().tolist()) == (("date",), [1, 4])


def test_a_dict_of_series_keeps_and_checks_its_labels():
    a = pd.Series([1.5, 2.5], ["u", "v"])
    assert tk.kdtree_regions({"a": a, "b": [0, 1]})["sample"].values.tolist() == ["u", "v"]
    with pytest.raises(ValueError, match="index of"):
        tk.kdtree_regions({"a": a, "b": a[::-1]})


@pytest.mark.parametrize("fitted", [["x2", "x1"], ["x1"], ["x2"]])
def test_columns_really_named_like_the_defaults_are_matched_by_name(fitted):
    table = pd.DataFrame({"x1": [1.0], "x2": [2.0]})
    assert (
        as_features(table[fitted]).columns.encode(table).tolist() == table[fitted].values.tolist()
    )


def test_an_xarray_dataset_is_a_table():
    features = as_features(xr.Dataset({"a": ("row", [1, 2]), "b": ("row", ["v", "u"])}))
    assert features.columns.names == ("a", "b")
    assert features.values.tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), r"repeats \['a'\]"),
        (np.zeros((2, 201)), "limit is 200 columns"),
        (np.broadcast_to(0.0, 5_000_001), "limit is 5,000,000 rows"),
        ([str(k) for k in range(10_001)], "limit is 10,000 categories"),
        (np.zeros((2, 2, 2)), "a column or a table"),
    ],
)
def test_tables_that_are_refused(x, message):
    with pytest.raises(ValueError, match=message):
        as_features(x)


def test_importing_loads_no_drawing_library():
    script = (
        "import sys, trustkit; "
        "print({'bokeh', 'ipywidgets', 'dask', 'jax', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def huge(*shape):
    return np.broadcast_to(0.5, shape)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, p: tk.audit(huge(10**10, 2), y, p),
        lambda y, p: tk.audit(huge(1000, 10**6), y, p),
        lambda y, p: tk.audit({"a": huge(10**10)}, y, p),
        lambda y, p: tk.audit(xr.DataArray(huge(10**10, 2)), y, p),
        lambda y, p: tk.audit(y, y, p, clusters=range(10**10)),
        lambda y, p: tk.ece(huge(10**10), p),
        lambda y, p: tk.group_regions(huge(10**10)),
        lambda y, p: tk.Probabilities(huge(10**6, 10**6)),
        lambda y, p: tk.Ensemble([huge(10**10)] * 2),
        lambda y, p: tk.Normal(y, std=huge(10**10)),
    ],
)
def test_oversized_input_is_refused_before_it_is_copied(call):
    y, p = [0, 1], tk.Probabilities([0.5, 0.5])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="The limit is"):
            call(y, p)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_a_dict_of_single_values_is_one_row():
    groups = tk.group_regions({"city": ["Oslo", "Rome"], "floor": [1, 2]})
    assert tk.locate(groups, {"city": "Rome", "floor": 2}).values.tolist() == [1]


def test_a_lazy_polars_frame_is_collected():
    assert as_features(pl.DataFrame(X, orient="row").lazy()).values.tolist() == X


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (None, "table of rows, but is None"),
        (set(P), "a set, which has no order"),
        (csr_array(X), r"sparse matrix. Pass x.toarray\(\)"),
        ({"depth": [1, 2, 1.79e308, 4]}, "'depth' of x must be smaller than 1e\\+150.*row 2"),
    ],
)
def test_what_cannot_be_a_table_is_refused_with_the_cause(x, message):
    with pytest.raises(ValueError, match=message):
        as_features(x)
