"""A finding in dates, durations or huge numbers can be typed into pandas, and its rule is JSON."""

import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trustkit as tk
from trustkit.auditing.conditions import round_cuts
from trustkit.regions.rules import Between, Missing, OneOf, Without
from trustkit.regions.stored_rules import as_texts, saved_rules
from trustkit.rows.features import as_features
from trustkit.rows.naming import describe_values

U = np.random.default_rng(0).random(600)
IS_FAULTY = (U > 0.4) & (U < 0.62)
Y, STATED = np.random.default_rng(1).normal(2 * IS_FAULTY), tk.Normal(np.zeros(600), std=1)
START = pd.Timestamp("2024")


def steps(n, unit):
    return pd.Series(pd.to_timedelta((U * n).astype(np.int64), unit))


COLUMNS = {
    "minutes": steps(600, "min"),
    "negative microseconds": steps(900, "us") - pd.Timedelta("1ms"),
    "Arrow durations": steps(600, "s").astype("duration[s][pyarrow]"),
    "days in Tokyo": (START + steps(60, "D")).dt.tz_localize("Asia/Tokyo"),
    "as summer time ends": (pd.Timestamp("2024-10-26 22:00Z") + steps(360, "min")).dt.tz_convert(
        "Europe/Berlin"
    ),
    "a fixed offset": pd.Timestamp("2024-01-01 00:00+05:30") + steps(900, "h"),
    "two seconds": START + steps(2 * 10**9, "ns"),
    "one microsecond": START + steps(1000, "ns"),
    "long ago": pd.Series(np.datetime64("1200-01-01", "s") + (U * 9000).astype("m8[D]")),
    "close huge integers": pd.Series(17 * 10**17 + (U * 900).astype(np.int64)),
    "wide huge integers": pd.Series((U * 1.8e19).astype(np.uint64)),
    "close huge floats": pd.Series(1.7e18 + U * 1e6),
}


def typed(column, text):
    """An end as a user would type it: a time in quotes, and a number without."""
    return json.loads(text) if column.dtype.kind in "iuf" else text


def comparable(column):
    """Pandas compares Arrow's durations with no text."""
    return column.astype("m8[s]") if isinstance(column.dtype, pd.ArrowDtype) else column


@cache
def audit_of(name):
    return tk.audit(pd.DataFrame({"v": COLUMNS[name]}), Y, STATED, n_resamples=99)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_finding_and_its_rule_give_its_rows_in_pandas(name):
    result, column = audit_of(name), comparable(COLUMNS[name])
    inside = result["in_finding"].values[:, 0]
    assert np.mean(inside == IS_FAULTY) > 0.97
    ends = re.fullmatch("(.*) <= v < (.*)", result["finding_place"].item()).groups()
    low, high = (typed(column, end) for end in ends)
    np.testing.assert_array_equal((low <= column) & (column < high), inside)
    rule = {"condition": "Between", "columns": ["v"], "low": low, "high": high}
    assert json.loads(result["finding_rule"].item()) == [rule]


@pytest.mark.parametrize("name", COLUMNS)
def test_every_cut_divides_the_rows_as_its_text_does(name):
    column = COLUMNS[name]
    features = as_features(pd.DataFrame({"v": column}))
    values, notation = features.values[:, 0], features.columns.notations.get("v")
    cuts = round_cuts(values, notation)
    assert len(cuts) > 50
    for cut in cuts.tolist():
        text = notation.write(cut) if notation else repr(cut)
        np.testing.assert_array_equal(comparable(column) >= typed(column, text), values >= cut)
        assert not notation or notation.read(text) == cut


@pytest.mark.parametrize(
    ("name", "form"),
    [("minutes", r"\d+(min|h)"), ("days in Tokyo", r"2024-0\d-\d\d"), ("long ago", r"12[-\d]{8}")],
)
def test_the_ends_are_no_finer_than_the_column(name, form):
    assert re.fullmatch(f"{form} <= v < {form}", audit_of(name)["finding_place"].item())


@pytest.mark.parametrize("name", ["minutes", "days in Tokyo", "two seconds", "close huge integers"])
def test_a_reloaded_audit_and_its_repair_read_new_rows_alike(name, tmp_path):
    result, x = audit_of(name), pd.DataFrame({"v": COLUMNS[name]})
    result.to_netcdf(tmp_path / "audit.nc")
    saved = xr.load_dataset(tmp_path / "audit.nc")
    late = U > 0.5  # by themselves, these would get another origin
    located = tk.locate(saved, x[late], STATED[late])
    np.testing.assert_array_equal(located, result["sample_region"][late])
    again = tk.remeasure(saved, x[late], Y[late], STATED[late])
    np.testing.assert_array_equal(again["in_finding"], result["in_finding"][late])
    repaired = tk.LocalRecalibrator.from_audit(saved).recalibrate(x[late], STATED[late])
    assert abs(repaired.mean - 2 * IS_FAULTY[late]).mean() < 0.25


def test_both_ends_of_an_extent_have_one_unit():
    features = as_features({"wait": pd.to_timedelta([0, 229, 420], "min")})
    assert describe_values(features.columns, 0, features.values[:, 0]) == "wait 0min to 420min"


def test_the_same_moment_in_another_zone_or_unit_is_the_same_value():
    column = COLUMNS["days in Tokyo"]
    features = as_features(pd.DataFrame({"v": column}))
    other = pd.DataFrame({"v": column.dt.tz_convert("America/Lima").dt.as_unit("s")})
    np.testing.assert_array_equal(features.columns.encode(other), features.values)


def test_numbers_are_refused_where_durations_were():
    with pytest.raises(ValueError, match=r"'v' of new_x must hold durations.*pd\.to_timedelta"):
        tk.locate(audit_of("minutes"), {"v": [240]})


@pytest.mark.parametrize(
    ("name", "label", "span"),
    [
        ("minutes", "v (hours)", 10),
        ("two seconds", "v (milliseconds after 2024-01-01)", 2000),
        ("close huge integers", "v (less 1700000000000000000)", 900),
    ],
)
def test_an_axis_names_its_unit(name, label, span):
    plot = tk.plots.region_map(audit_of(name))
    assert plot.xaxis.axis_label == label
    assert plot.x_range.end == pytest.approx(span, rel=0.1)


def test_a_rule_names_its_columns_and_categories_and_has_null_for_an_open_end():
    features = as_features({"age": [1.0, 2.0], "city": ["Oslo", "Rome"]})
    rule = Between((0,), -np.inf, 2.0), Without((1,), (OneOf((1,), (1,)),)), Missing((0,))
    (text,) = as_texts([rule], features.columns)
    assert json.loads(text) == [
        {"condition": "Between", "columns": ["age"], "low": None, "high": 2},
        {
            "condition": "Without",
            "columns": ["city"],
            "rule": [{"condition": "OneOf", "columns": ["city"], "values": ["Rome"]}],
        },
        {"condition": "Missing", "columns": ["age"]},
    ]
    saved = xr.Dataset({"rule": ("step", [text]), **features.to_variables()})
    assert as_texts(saved_rules(saved, "rule"), features.columns) == [text]
