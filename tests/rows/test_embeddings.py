import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import trustkit as tk
from trustkit.rows.columns import Columns
from trustkit.rows.features import with_embeddings

RNG = np.random.default_rng(0)
TOPIC = np.arange(800) % 10
VECTORS = (0.5 * RNG.normal(size=(10, 256))[TOPIC] + RNG.normal(size=(800, 256))).astype("f4")
AGE = RNG.uniform(18, 80, 800)
FORMS = {
    "array": lambda v, age: v,
    "frame": lambda v, age: pd.DataFrame(v).assign(age=age),
    "numbered": lambda v, age: pd.DataFrame(v).add_prefix("text_").assign(age=age),
    "vectors": lambda v, age: pd.DataFrame({"text": list(v), "age": age}),
    "series": lambda v, age: pd.Series(v.tolist()),
    "polars": lambda v, age: pl.DataFrame({"age": age, "text": v}),
    "dict": lambda v, age: {"text": v, "age": age},
    "lists": lambda v, age: {"text": v.tolist()},
    "xarray": lambda v, age: xr.Dataset({"text": (("i", "d"), v), "age": ("i", age)}),
}


def read(x, nan_policy="raise"):
    return with_embeddings(x, nan_policy=nan_policy)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_cells_that_hold_one_topic_and_new_rows_land_alike(form, tmp_path):
    features = read(FORMS[form](VECTORS, AGE))
    columns = features.columns
    plain = np.array(columns.names)[~columns.is_embedded].tolist()
    assert plain == ([] if form in ("array", "series", "lists") else ["age"])
    assert pd.Series(TOPIC).groupby(features.values[:, -1]).nunique().max() == 1
    xr.Dataset(columns.to_variables()).to_netcdf(tmp_path / "columns.nc")
    loaded = Columns.from_dataset(xr.load_dataset(tmp_path / "columns.nc"))
    new = loaded.encode(FORMS[form](VECTORS[5:8], AGE[5:8]))
    np.testing.assert_allclose(new, features.values[5:8], atol=1e-9)


def test_coordinates_are_matched_by_name_and_another_width_is_refused():
    table = FORMS["numbered"](VECTORS, AGE)
    features = read(table)
    np.testing.assert_allclose(features.columns.encode(table.iloc[:, ::-1]), features.values)
    with pytest.raises(ValueError, match="embedding 'text' of 256 columns, but lacks it"):
        features.columns.encode(table.drop(columns="text_7"))
    with pytest.raises(ValueError, match="of 256 columns, but its vectors have 257"):
        read(VECTORS).columns.encode(np.c_[VECTORS, AGE])


def test_a_table_within_the_limit_stays_as_it_is():
    np.testing.assert_array_equal(read(VECTORS[:, :200]).values, VECTORS[:, :200])


def test_a_missing_vector_is_kept_on_request():
    x = pd.Series([None, *VECTORS[1:]])
    assert np.isnan(read(x, "keep").values).all(axis=1).nonzero()[0].tolist() == [0]
    with pytest.raises(ValueError, match="first at row 0"):
        read(x)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 4097)), "limit is 4,096 columns"),
        ({"text": np.broadcast_to(0.5, (10**10, 300))}, "limit is 5,000,000 rows"),
        ({"text": np.zeros((3, 4, 5))}, r"shape \(n, width\)"),
        ({"text": VECTORS.T, "age": AGE}, "transposed"),
        ({"text": [[1, 2], [3]]}, "lengths of the vectors in 'text' must be 2"),
        ({"text": [["a", "b"], ["c", "d"]]}, "must be numbers"),
    ],
)
def test_bad_embeddings_are_refused(x, message):
    with pytest.raises(ValueError, match=message):
        read(x)


def test_a_column_may_not_have_the_name_of_an_embeddings_component():
    taken = read({"text": VECTORS}).columns.names[0]
    with pytest.raises(ValueError, match="Rename them"):
        read({"text": VECTORS, taken: AGE})


def test_the_local_test_finds_one_faulty_topic():
    y = np.random.default_rng(1).normal(0.8 * (TOPIC == 3) - 0.08)
    result = tk.elce_test(VECTORS, y, tk.Normal(np.zeros(800), std=1), n_resamples=199, rng=0)
    assert result.pvalue <= 0.01
