"""Saving, repeats, late rows and errors: what an update must and must not change."""

import copy

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trustkit as tk
from benchmarks.simulations.later_rows import fitted_and_later
from tests.saved.frozen import FILES, load, name_of
from tests.saved.recipe import rows_of
from tests.saved.test_layouts import departures
from trustkit.recalibration.updating import history, memory, repeats, updates

pytestmark = pytest.mark.filterwarnings("error::trustkit.support.checks.InputWarning")
Y = np.random.default_rng(0).normal(size=1000)
DAYS = pd.date_range("2024-01-01", periods=1000, freq="h", tz="Europe/Paris")


def normal(n):
    return tk.Normal(np.zeros(n), std=1)


def fitted(times=None):
    time = None if times is None else times[:300]
    return tk.LocalRecalibrator().fit(None, Y[:300], normal(300), time=time)


def given(fix, rows, times=None):
    return fix.update(
        None, Y[rows], normal(len(Y[rows])), time=None if times is None else times[rows]
    )


def reloaded(fix, path):
    fix.to_dataset().to_netcdf(path)
    return tk.LocalRecalibrator.from_dataset(xr.load_dataset(path))


def assert_same(fix, other):
    xr.testing.assert_identical(fix.to_dataset(), other.to_dataset())


def test_saving_between_updates_changes_nothing(tmp_path):
    first, later = fitted_and_later("3 classes", "steady", 500, 450, np.random.default_rng(0))
    y = np.where(later.x["age"] > 0.5, 0, later.y)  # a change that calls for a refit
    kept = tk.LocalRecalibrator().fit(*first[:3])
    saved = copy.copy(kept)
    for at in (slice(300), slice(300, 301), slice(301, None)):
        saved = reloaded(saved, tmp_path / f"{at.start}.nc")
        for fix in (kept, saved):
            fix.update(later.x[at], y[at], later.prediction[at], time=DAYS[:450][at])
    assert kept.history_.period_is_refit[0]
    assert_same(kept, saved)
    assert departures(kept.to_dataset()) == []
    saved = reloaded(saved, tmp_path / "last.nc")
    xr.testing.assert_identical(kept.history_, saved.history_)
    x, prediction = later.x[:5], later.prediction[:5]
    xr.testing.assert_identical(kept.bias(x, prediction), saved.bias(x, prediction))
    assert tk.describe(kept) == tk.describe(saved)


def test_only_updated_rows_are_kept(tmp_path):
    fix = reloaded(fitted(), tmp_path / "fitted.nc")
    assert "memory_y" not in fix.to_dataset()
    with pytest.warns(UserWarning, match="Left out 50 of 100"):
        given(fix, slice(250, 350))
    np.testing.assert_array_equal(fix.to_dataset()["memory_y"], Y[300:350])


def test_the_history_holds_what_the_user_was_given():
    fix, gains, coverages = fitted(), [], []
    assert fix.history_ is None
    for start in (300, 400, 500):
        y = 1 + Y[start : start + 100]
        gains.append(np.mean(normal(100).loss(y) - fix.recalibrate(None, normal(100)).loss(y)))
        coverages.append(tk.coverage(y, fix.interval(None, normal(100))))
        fix.update(None, y, normal(100), time=DAYS[start : start + 100])
    record = fix.history_
    np.testing.assert_allclose(record.period_gain, gains, atol=1e-12)
    np.testing.assert_allclose(record.period_coverage, coverages)
    np.testing.assert_allclose(record.period_share.sum("stage"), 1)
    assert record.period_share.sel(stage="model").values[[0, 2]] == pytest.approx([1, 0], abs=0.1)
    assert record.period[0] == DAYS[300].tz_convert(None) and record.time_zone == "Europe/Paris"
    assert given(fix, slice(600, 700)).history_.period.values.tolist() == [1, 2, 3, 4]
    assert fix.fit(None, Y[:300], normal(300)).history_ is None
    assert_same(fix, fitted())


OLD = {
    "local-normal",
    "local-interval",
    "auto-binary",
    "local-embedded",
    "local-own",
    "audit-binary",
}


@pytest.mark.parametrize(
    "path",
    [path for path in FILES if name_of(path) in OLD],
    ids=lambda path: f"{path.parent.name}/{name_of(path)}",
)
@pytest.mark.filterwarnings("ignore::trustkit.support.checks.InputWarning")
def test_old_files_and_audits_can_be_updated(path):
    saved = load(path)
    if path.parent.name == "format_1" and "audit" in path.name:
        with pytest.raises(ValueError, match="holds no repair"):
            tk.LocalRecalibrator.from_audit(saved)
        return
    read = (
        tk.LocalRecalibrator.from_audit
        if "audit" in path.name
        else tk.LocalRecalibrator.from_dataset
    )
    fix = read(saved)
    x, y, prediction = rows_of(name_of(path), n=90, start=5000)
    before, n_before = fix.recalibrate(x, prediction).loss(prediction.encode(y)), fix.n_samples_
    fix = tk.LocalRecalibrator.from_dataset(fix.update(x, y, prediction).to_dataset())
    after = fix.recalibrate(x, prediction).loss(prediction.encode(y))
    assert fix.n_samples_ == n_before + 90
    assert before.mean() != after.mean() < before.mean() + 0.1 * abs(before.mean())


@pytest.mark.parametrize("times", [None, DAYS], ids=["untimed", "timed"])
def test_rows_that_were_given_before_are_left_out(times):
    fix = given(fitted(times), slice(300, 400), times)
    clean = given(copy.copy(fix), slice(400, 450), times)
    for rows in (slice(100), slice(300, 400), [350], np.arange(399, 200, -3)):
        with pytest.warns(UserWarning, match="rows that were given before"):
            assert given(fix, rows, times).n_samples_ == 400
    with pytest.warns(UserWarning, match="Left out 30 of 80 rows"):
        given(fix, slice(370, 450), times)
    assert_same(fix, clean)


@pytest.mark.parametrize("is_timed", [False, True])
@pytest.mark.parametrize("n_values", [1, 3, 300])
def test_equal_rows_of_a_discrete_table_count_unless_a_run_of_them_repeats(n_values, is_timed):
    rng = np.random.default_rng(0)
    p = tk.Probabilities(0.3 + 0.001 * rng.integers(n_values, size=900))
    y, day = rng.random(900) < 0.3, np.arange(900) // 250

    def add(at):
        return fix.update(None, y[at], p[at], time=day[at] if is_timed else None)

    fix = tk.LocalRecalibrator().fit(None, y[:300], p[:300])
    ends = [300, 301, 302, 305, 330, 500, 600]
    for start, stop in zip(ends, [*ends[1:], 900], strict=True):
        add(slice(start, stop))
    assert fix.n_samples_ == 900
    with pytest.warns(UserWarning, match="Left out 300 of 300"):
        add(slice(600, 900))


def test_classes_may_come_in_another_order_and_form():
    rng = np.random.default_rng(0)
    p, y = rng.uniform(0.2, 0.8, 400), rng.choice(["no", "yes"], 400)
    single = tk.Probabilities(p, classes=["no", "yes"])
    both = tk.Probabilities(np.column_stack([p, 1 - p]), classes=["yes", "no"])
    fix = tk.LocalRecalibrator().fit(None, y[:200], single[:200])
    other = copy.copy(fix).update(None, y[200:], both[200:])
    fix.update(None, y[200:], single[200:])
    np.testing.assert_allclose(fix.recalibrate(None, single).p, other.recalibrate(None, single).p)
    with pytest.warns(UserWarning, match="given before"):
        fix.update(None, y[:200], both[:200])


def test_late_outcomes_count_but_do_not_pass_for_the_present():
    times = np.arange(1000)
    fix = fitted(times).update(None, 3 + Y[400:], normal(600), time=times[400:])
    given(fix, slice(300, 400), times)
    assert fix.n_samples_ == 1000
    assert fix.recalibrate(None, normal(1)).mean == pytest.approx(3, abs=0.5)


def test_the_order_within_an_update_does_not_matter_if_rows_have_times():
    shuffled = np.random.default_rng(0).permutation(np.arange(300, 500))
    assert_same(given(fitted(), shuffled, DAYS), given(fitted(), slice(300, 500), DAYS))


def test_the_file_is_bounded_and_forgotten_rows_are_still_not_counted_twice(monkeypatch):
    monkeypatch.setattr(repeats, "MOST_FINGERPRINTS", 200)
    monkeypatch.setattr(repeats, "_MOST_SAMPLED", 50)
    monkeypatch.setattr(memory, "_FEWEST_ROWS", 10)
    monkeypatch.setattr(memory, "MOST_ROWS", 100)
    monkeypatch.setattr(history, "MOST_ROWS", 100)
    monkeypatch.setattr(history, "MOST_PERIODS", 3)
    times = np.arange(1000)
    fix = fitted(times)
    sizes = [given(fix, slice(i, i + 100), times).to_dataset().nbytes for i in range(300, 900, 100)]
    assert sizes[2] == sizes[-1]
    with pytest.warns(UserWarning, match="100 of 100 rows whose time is before"):
        given(fix, slice(100), times)
    with pytest.raises(ValueError, match="so long ago"):
        given(fix, slice(1000))
    assert fix.n_samples_ == 900


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (np.arange(1000), "must hold dates with a time zone, as it did before, but holds numbers"),
        (DAYS.tz_convert(None), "but holds dates without a time zone"),
    ],
)
def test_another_kind_of_time_is_refused(time, message):
    with pytest.raises(ValueError, match=message):
        given(fitted(DAYS), slice(300, 400), time)


def test_a_failed_update_leaves_the_repair_as_it_was(monkeypatch):
    fix = given(fitted(), slice(300, 400))
    before = fix.to_dataset().copy(deep=True)
    with pytest.raises(ValueError, match="y must be finite"):
        fix.update(None, [np.nan], normal(1))
    with pytest.raises(TypeError, match="kind that was fitted"):
        fix.update(None, [1], tk.Probabilities([0.5]))
    monkeypatch.setattr(updates, "refit_if_due", lambda *_: 1 / 0)  # the last step
    with pytest.raises(ZeroDivisionError):
        given(fix, slice(400, 500))
    xr.testing.assert_identical(fix.to_dataset(), before)


def test_a_method_that_cannot_update_says_so():
    fix = tk.LocalRecalibrator(method="ridge").fit(Y[:50], Y[50:100], normal(50))
    with pytest.raises(ValueError, match="update needs the default method"):
        fix.update(Y[:5], Y[:5], normal(5))
