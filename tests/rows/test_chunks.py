"""Rows on Dask give what the same rows give in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.sizeof import sizeof
from scipy import stats
from scipy.special import expit
from threadpoolctl import threadpool_limits

import trustkit as tk
from trustkit.rows.chunked import chunked_rows

FEATURES = ["a", "b", "site"]


@pytest.fixture(scope="module")
def table():
    """Sorted by site, so that no chunk sees every category."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 1500))
    site = np.sort(rng.choice(["east", "north", "süd"], 1500))
    y = rng.random(1500) < expit(a + b * 0.7)
    return pd.DataFrame({"a": a, "b": 1e6 + b, "site": site, "p": expit(a), "y": y, "z": a + noise})


def as_frame(table):
    return dd.from_pandas(table, npartitions=4)


def as_dataset(table):
    return xr.Dataset.from_dataframe(table.astype({"site": object})).chunk(index=400)


def run_test(rows, **options):
    prediction = tk.Probabilities(rows["p"], nan_policy=options.get("nan_policy", "raise"))
    return tk.elce_test(rows[FEATURES], rows["y"], prediction, n_resamples=199, rng=0, **options)


def score(rows, **options):
    groups = tk.group_regions(rows["site"], **options)
    prediction = tk.Normal(rows["a"], std=0.8, **options)
    return tk.score_regions(groups, rows["z"], prediction, rng=0, **options)


def assert_same_scores(chunked, whole):
    assert chunked.description.values.tolist() == whole.description.values.tolist()
    assert chunked.verdict.values.tolist() == whole.verdict.values.tolist()
    for name in ("n_samples", "n_omitted", "uce", "qce", "bias", "effect_lower", "pvalue"):
        np.testing.assert_allclose(chunked[name], whole[name], rtol=1e-8)


@pytest.mark.parametrize("chunk", [as_frame, as_dataset])
def test_elce_test_matches_memory(table, chunk):
    chunked, whole = run_test(chunk(table), bandwidth=1.5), run_test(table, bandwidth=1.5)
    assert chunked.statistic.item() == pytest.approx(whole.statistic.item(), rel=2e-3)
    assert stats.ks_2samp(chunked.null_distribution, whole.null_distribution).pvalue > 0.001
    assert "sample" not in chunked.dims


def test_default_test_matches_memory_and_saves(table, tmp_path):
    chunked, whole = run_test(as_frame(table)), run_test(table)
    assert chunked.elce.values[:2] == pytest.approx(whole.elce.values[:2], rel=0.02)
    assert chunked.pvalue == whole.pvalue == 0.005
    chunked.to_netcdf(tmp_path / "test.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "test.nc"), chunked)


def test_arrays_with_different_chunks_are_lined_up(table):
    x, members = table[["a", "b"]].to_numpy(), np.random.default_rng(0).normal(size=(1500, 6))
    prediction = tk.Ensemble(da.from_array(members, chunks=(333, 2)))
    arguments = da.from_array(x, chunks=(500, 1)), da.from_array(table.z.to_numpy(), chunks=700)
    sample = chunked_rows(*arguments, prediction).sample(1500)
    np.testing.assert_array_equal(sample.x.values, x)
    np.testing.assert_array_equal(sample.y, table.z)
    np.testing.assert_array_equal(sample.prediction.samples, members)
    assert tk.elce_test(*arguments, prediction, n_resamples=19).pvalue == 0.05


@pytest.mark.parametrize("chunk", [as_frame, as_dataset])
def test_scores_match_memory(table, chunk, tmp_path):
    chunked, whole = score(chunk(table)), score(table)
    assert_same_scores(chunked, whole)
    np.testing.assert_array_equal(chunked.sample_region, whole.sample_region)
    chunked.to_netcdf(tmp_path / "scored.nc")
    reloaded = xr.load_dataset(tmp_path / "scored.nc")
    assert tk.locate(reloaded, ["süd", "west"]).values.tolist() == [2, -1]


def test_parquet_with_missing_values_and_empty_partitions(table, tmp_path):
    holed = table.assign(keep=table.index // 375 != 2)  # drops the third chunk
    holed.loc[:400, "a"], holed.loc[1400:, "site"] = np.nan, None  # all of the first chunk
    as_frame(holed).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame, holed = (rows[rows["keep"]] for rows in (frame, holed))
    with pytest.raises(ValueError, match=r"In chunk \d.*finite"):
        run_test(frame)
    with pytest.warns(UserWarning, match="Omitted"):
        tests = [run_test(rows, bandwidth=2, nan_policy="omit") for rows in (frame, holed)]
        assert_same_scores(*(score(rows, nan_policy="omit") for rows in (frame, holed)))
    assert tests[0].n_omitted == tests[1].n_omitted == 501
    assert tests[0].statistic.item() == pytest.approx(tests[1].statistic.item(), rel=2e-3)


def test_wrapping_a_prediction_computes_nothing(table):
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        prediction = tk.Normal(as_frame(table).a, var=4)
    np.testing.assert_array_equal(prediction.compute().std, np.full(1500, 2))


def test_what_needs_memory_says_so(table):
    frame = as_frame(table)
    prediction = tk.Probabilities(frame.p)
    with pytest.raises(TypeError, match=r"compute\(\)"):
        tk.elce(frame.a, frame.y, prediction)
    with pytest.raises(ValueError, match="x must be backed by Dask"):
        tk.elce_test(table.a, frame.y, prediction)
    with pytest.raises(ValueError, match="same chunks"):
        tk.elce_test(frame.a.repartition(npartitions=2), frame.y, prediction)
    with pytest.raises(ValueError, match="only groups"):
        tk.score_regions(tk.kdtree_regions(table.a), frame.y, prediction)
    for options in ({"null": "permutation"}, {"clusters": frame.site}):
        with pytest.raises(ValueError, match="rows in memory"):
            run_test(frame, **options)


def test_threads_add_the_same_pieces_in_the_same_order(table):
    data = chunked_rows(table[FEATURES], table.y, tk.Probabilities(table.p))

    def total(n_threads):
        with threadpool_limits(n_threads):
            return data.sum(lambda rows, key: (rows.x.values.sum(axis=0), key[1]), piece_rows=100)

    np.testing.assert_array_equal(total(2)[0], total(1)[0])
    assert total(2)[1] == sum(range(15))


@pytest.mark.parametrize("wrap", [lambda array: array, xr.DataArray], ids=["array", "xarray"])
def test_arguments_cut_from_one_source_come_from_one_reading_of_it(wrap):
    def drawn_afresh(block):
        return np.repeat(np.random.default_rng().random((len(block), 1)), 3, axis=1)

    source = wrap(da.zeros((40, 3), chunks=(10, 3)).map_blocks(drawn_afresh, dtype=float))
    rows = chunked_rows(source[:, 0], source[:, 1], tk.Normal(source[:, 2], std=1)).sample(40)
    np.testing.assert_array_equal(rows.y, rows.x.values[:, 0])
    np.testing.assert_array_equal(rows.y, rows.prediction.mean)
    assert sizeof(rows) >= 4 * rows.y.nbytes
