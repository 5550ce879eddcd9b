"""Reading `time`, and cutting it into blocks, periods and batches."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import trustkit as tk
from trustkit.rows.checked import check_rows
from trustkit.rows.design import SamplingDesign
from trustkit.rows.periods import Periods
from trustkit.rows.times import Times

DAYS = ["2024-03-31", "2024-03-30", "2024-03-31"]
FORMS = {
    "text": DAYS,
    "dates": [datetime.date.fromisoformat(day) for day in DAYS],
    "NumPy": np.array(DAYS, "datetime64[D]"),
    "index": pd.DatetimeIndex(DAYS),
    "periods": pd.PeriodIndex(DAYS, freq="D"),
    "categories": pd.Categorical(pd.DatetimeIndex(DAYS)),
    "polars": pl.Series(DAYS).str.to_date(),
    "one column": pd.DataFrame({"day": pd.DatetimeIndex(DAYS)}),
}


def checked(time, **options):
    n = len(time)
    y = np.random.default_rng(0).normal(size=n)
    return check_rows(None, y, tk.Normal(np.zeros(n), std=1), time=time, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_dates_gives_the_same_times(form):
    times = Times.read(FORMS[form])
    np.testing.assert_array_equal(times.values, np.array(DAYS, "datetime64[ns]"))
    assert times.zone == ""


def test_the_hour_that_the_clocks_repeat_keeps_its_order():
    hours = pd.date_range("2024-10-27 01:00", periods=4, freq="h", tz="Europe/Paris", name="read")
    times = Times.read(hours)
    assert hours.hour.tolist() == [1, 2, 2, 3]
    assert (times.steps.tolist(), times.zone, times.name) == ([0, 1, 2, 3], "Europe/Paris", "read")


@pytest.mark.parametrize("day", ["2024-03-31", pd.Timestamp("2024-03-31"), FORMS["dates"][0]])
def test_a_single_time_stands_for_all_rows(day):
    given = tk.Normal([0, 0], std=1)
    rows = check_rows(None, [1, 2], given, time=day)
    np.testing.assert_array_equal(rows.time.values, np.array([DAYS[0]] * 2, "datetime64[ns]"))
    with pytest.raises(ValueError, match=r"Pass a column, as in table\['day'\]"):
        check_rows(None, [1, 2], given, time="day")


def test_huge_integers_stay_distinct():
    assert Times.read(1_700_000_000_000_000_000 + np.array([2, 0, 1])).steps.tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("time", "words"),
    [
        (["1/2/2024", "2/2/2024"], "pd.to_datetime"),
        (["January", "February"], "numbers, dates, or text"),
        ([[1, 2], [3, 4]], "one date or number per row"),
        ([datetime.date(9999, 12, 31)] * 2, "years 1678 to 2261"),
        (pd.DatetimeIndex(["2024-01-01", None]), 'time must be finite.*nan_policy="omit"'),
        ([1, np.inf], "time must be finite"),
    ],
)
def test_bad_times_are_named(time, words):
    with pytest.raises(ValueError, match=words):
        checked(time)


def test_times_must_match_the_rows():
    given = tk.Normal([0, 0, 0], std=1)
    with pytest.raises(ValueError, match="time must have as many rows"):
        check_rows(None, [1, 2, 3], given, time=[1, 2])
    with pytest.raises(ValueError, match="index of time"):
        check_rows(None, pd.Series([1, 2, 3]), given, time=pd.Series([1, 2, 3], [2, 1, 0]))


def test_a_row_without_a_time_can_be_omitted():
    with pytest.warns(UserWarning, match="Omitted 1 of 3"):
        rows = checked([3, None, 1], nan_policy="omit")
    assert rows.time.values.tolist() == [3, 1]


@pytest.mark.parametrize("n_rows", [60, 3000])
def test_times_give_blocks_that_split_no_time(n_rows):
    time = np.random.default_rng(0).integers(30, size=n_rows)
    design = checked(time, clusters=None).design
    spans = pd.Series(time).groupby(design.clusters).agg(["min", "max"]).sort_values("min")
    assert design.dependence == "time"
    assert len(spans) >= 5
    assert (spans["max"].to_numpy()[:-1] < spans["min"].to_numpy()[1:]).all()


def test_the_users_word_on_clusters_goes_before_the_times():
    time = np.arange(200)
    assert checked(time, clusters=False).design.dependence == "none"
    assert checked(time, clusters=time % 20).design.dependence == "given"


@pytest.mark.parametrize("seed", range(20))
def test_periods_follow_each_other_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(2, 2000))
    times = Times.read((rng.exponential(size=n_rows) ** 3 * 10 ** rng.uniform(-1, 3)).round())
    periods = Periods.of(times, SamplingDesign(n_rows))
    variables = {name: values for name, (_, values) in periods.to_variables().items()}
    assert variables["period_n_samples"].min() > 0
    assert (variables["period_end"][:-1] < variables["period"][1:]).all()
    np.testing.assert_array_equal(periods.period_of_batch[periods.batch], periods.period)
