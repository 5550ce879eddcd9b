"""Arrow-backed and nullable columns give the answers of the plain columns with the same values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import trustkit as tk
from trustkit.rows.checked import check_rows

pytestmark = pytest.mark.filterwarnings("ignore:Omitted")

N_ROWS = 300
RNG = np.random.default_rng(0)
CODES = np.r_[0, 1, 2, RNG.integers(3, size=N_ROWS - 3)]
IS_BLANK = np.arange(N_ROWS) % 11 == 10
Y = RNG.normal(2.0 * (CODES == 1))
PREDICTION = tk.Normal(np.zeros(N_ROWS), std=1)


def cells(labels):
    return [None if blank else labels[code] for code, blank in zip(CODES, IS_BLANK, strict=True)]


def arrow(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


TEXTS, NUMBERS = cells("abc"), cells([1, 2, 3])
ENCODED = pa.array(TEXTS).dictionary_encode()
TEXT_COLUMNS = {
    "dictionary": arrow(ENCODED),
    "unsigned codes": arrow(ENCODED.cast(pa.dictionary(pa.uint32(), pa.large_string()))),
    "chunks": arrow(
        pa.chunked_array([pa.array(part).dictionary_encode() for part in (TEXTS[:2], TEXTS[2:])])
    ),
    "view": arrow(pa.array(TEXTS, pa.string_view())),
    "string": arrow(pa.array(TEXTS)),
    "nullable": pd.Series(TEXTS, dtype="string"),
    "category of strings": arrow(pa.array(TEXTS)).astype("category"),
}
NUMBER_COLUMNS = {
    "half": arrow(pa.array(NUMBERS).cast(pa.float16())),
    "decimal": arrow(pa.array(NUMBERS, pa.decimal128(5, 2))),
    "unsigned": arrow(pa.array(NUMBERS, pa.uint8())),
    "Int64": pd.Series(NUMBERS, dtype="Int64"),
    "Float32": pd.Series(NUMBERS, dtype="Float32"),
}


@pytest.mark.parametrize("column", TEXT_COLUMNS.values(), ids=TEXT_COLUMNS)
def test_text_as_features_classes_groups_and_clusters(column):
    x = check_rows(column.to_frame("site"), Y, PREDICTION, nan_policy="keep").x
    assert x.columns.categories == (("a", "b", "c"),)
    np.testing.assert_array_equal(x.values[:, 0], np.where(IS_BLANK, np.nan, CODES))

    chances, known = np.array([0.2, 0.3, 0.5]), CODES[~IS_BLANK]
    p = tk.Probabilities(np.tile(chances, (N_ROWS, 1)), classes=[*"abc"])
    assert tk.nll(column, p, nan_policy="omit") == pytest.approx(-np.log(chances[known]).mean())

    groups = tk.group_regions(column, nan_policy="omit")
    np.testing.assert_array_equal(groups["n_samples"], np.bincount(known))
    rows = check_rows(None, Y, PREDICTION, clusters=column, nan_policy="omit")
    np.testing.assert_array_equal(rows.design.clusters, known)


@pytest.mark.parametrize("column", NUMBER_COLUMNS.values(), ids=NUMBER_COLUMNS)
def test_numbers_as_features_outcomes_weights_and_clusters(column):
    values, known = np.array(NUMBERS, dtype=float), CODES[~IS_BLANK]
    x = check_rows({"dose": column}, Y, PREDICTION, nan_policy="keep").x
    np.testing.assert_array_equal(x.values[:, 0], values)
    assert tk.mse(column, PREDICTION, nan_policy="omit") == pytest.approx(np.nanmean(values**2))
    assert tk.mse(Y, PREDICTION, weights=column, nan_policy="omit") == pytest.approx(
        np.average(Y[~IS_BLANK] ** 2, weights=known + 1)
    )
    rows = check_rows(None, Y, PREDICTION, clusters=column, nan_policy="omit")
    np.testing.assert_array_equal(rows.design.clusters, known)


def test_an_audit_finds_the_arrow_category_and_leaves_the_table_as_it_was():
    x = pd.DataFrame({"site": TEXT_COLUMNS["dictionary"]}).set_axis(np.arange(N_ROWS)[::-1])
    result = tk.audit(x, Y, PREDICTION, nan_policy="keep", rng=0)
    plain = tk.audit(
        pd.DataFrame({"site": TEXTS}, x.index), Y, PREDICTION, nan_policy="keep", rng=0
    )
    assert result.sizes["finding"]
    assert result["finding_text"].values.tolist() == plain["finding_text"].values.tolist()
    assert isinstance(x["site"].dtype, pd.ArrowDtype)
