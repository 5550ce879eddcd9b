"""More rows, or another order of the rows, change nothing that was said of earlier periods."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trustkit as tk
from benchmarks.simulations.streams import KINDS, shift, stream

OF_PERIODS = [
    "evidence",
    "is_alarm",
    "period_unfamiliar",
    "period_effect",
    "period_effect_lower",
    "period_end",
]
OF_FINDINGS = [
    "finding_text",
    "finding_rule",
    "finding_pvalue",
    "finding_effect",
    "finding_lower",
    "finding_change",
    "finding_alarm",
]
NORTH = 'depot == "North"'


def assert_begins_with(whole, early):
    """To the last digit."""
    sizes = {dim: slice(early.sizes[dim]) for dim in ("period", "finding")}
    beginning = whole.isel(sizes)
    for name in [*OF_PERIODS, *OF_FINDINGS, "finding_period_effect"]:
        np.testing.assert_array_equal(beginning[name].values, early[name].values, err_msg=name)
    later_alarms = whole["finding_alarm"].values[early.sizes["finding"] :]
    assert (later_alarms > early["period"].values[-1]).all()


def shuffled(rows, rng):
    return rows.at(rng.permutation(len(rows.y)))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_keeps_its_draws_and_its_alarm(kind):
    rng = np.random.default_rng(0)
    rows = stream(rng, kind, sizes=[100] * 45, fault=shift(2.5, 25, NORTH))
    rows = rows._replace(x=rows.x[["depot"]])
    whole = shuffled(rows, rng)()
    assert_begins_with(whole, rows.at(rows.time < 2)())
    early = shuffled(rows.at(rows.time < 40), rng)()
    assert early["finding_place"].values[0] == "depot is North"
    assert_begins_with(whole, early)


def test_ties_are_not_settled_by_later_rows():
    rows = stream(np.random.default_rng(0), "rain ensemble", sizes=[20] * 40)._replace(x=None)
    members = rows.prediction
    repaired = members.with_arrays({"samples": members.samples}, are_quantiles=True)
    interval = tk.Interval(np.zeros(800), members.samples.max(axis=1) + 1, level=0.8)
    for prediction in repaired, interval:
        tied = rows._replace(prediction=prediction)
        for n_periods in 1, 10:
            assert_begins_with(tied(), tied.at(tied.time < n_periods)())


def test_each_new_period_only_adds_to_the_record():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 60, 45)
    rows = stream(rng, sizes=sizes, fault=shift(4, 25, "load > 0.6"))
    rows = rows._replace(x=rows.x[["load"]])
    whole = rows()
    assert whole["is_alarm"][-1]
    assert (np.diff(whole["is_alarm"].values.astype(int)) >= 0).all()
    for n_periods in range(1, len(sizes), 3):
        assert_begins_with(whole, rows.at(rows.time < n_periods)())


def test_later_rows_may_bring_categories_ranges_gaps_types_and_weights():
    rng = np.random.default_rng(2)
    rows = stream(rng, "counts", sizes=[60] * 40, fault=shift(2.5, 20, f"{NORTH} and age > 0.3"))
    n_rows = len(rows.y)
    x = rows.x.assign(
        depot=pd.Categorical(rows.x["depot"], ["West", "South", "North", "Harbour", "East"]),
        floor=rng.integers(3, size=n_rows),
        doors=rng.integers(3, size=n_rows),
        is_new=rng.random(n_rows) < 0.5,
        seen=pd.Timestamp("2024") + pd.to_timedelta(rng.integers(5, size=n_rows), "s"),
        note=np.nan,
    )
    later = x.assign(
        depot=rng.choice(["Airport", "North", "Zoo"], n_rows),
        load=1000 * x["load"],
        floor=rng.choice([np.nan, 0.5], n_rows),
        doors=rng.choice(np.array([1, "unknown"], object), n_rows),
        is_new=rng.choice([None, True], n_rows),
        seen=pd.Timestamp("1990"),
        note="late",
    )
    y = np.tile(rows.y, 2)
    prediction = rows.prediction[np.tile(np.arange(n_rows), 2)]
    time = np.r_[rows.time, rows.time + 40.5]
    weights = np.r_[np.full(n_rows, 3.0), rng.uniform(1, 100, n_rows)]
    both = pd.concat([x, later], ignore_index=True)

    early = rows._replace(x=x)(weights=weights[:n_rows], nan_policy="keep")
    with pytest.warns(UserWarning, match="'doors' of x began with numbers.*'unknown'"):
        whole = tk.monitor(both, y, prediction, time=time, weights=weights, nan_policy="keep")
    assert "depot is North" in early["finding_place"].values[0]
    assert_begins_with(whole, early)
    assert (whole["period_unfamiliar"][40:] == 1).all()


def test_an_embedding_is_learned_from_the_first_rows():
    rng = np.random.default_rng(3)
    rows = stream(rng, "binary", sizes=[100] * 40, fault=shift(2.5, 20, NORTH))
    topics = pd.get_dummies(rows.x["depot"]).to_numpy(float) @ rng.normal(size=(5, 40))
    vectors = topics + rng.normal(size=topics.shape) * np.where(rows.time < 35, 0.1, 5)[:, None]

    def run(chosen):
        labels = pd.Index(chosen, name="row")
        x = pd.DataFrame({"text": list(vectors[chosen])}, labels)
        return tk.monitor(x, rows.y[chosen], rows.prediction[chosen], time=rows.time[chosen])

    early, whole = run(np.arange(3500)), run(rng.permutation(4000))
    assert "neighbourhood of rows" in early["finding_place"].values[0]
    xr.testing.assert_equal(whole["evidence"][:35], early["evidence"])
    xr.testing.assert_equal(whole["period_unfamiliar"][:35], early["period_unfamiliar"])
    assert whole["finding_rule"][0] == early["finding_rule"][0]


def test_more_rows_of_the_last_period_change_that_period_alone():
    rows = stream(np.random.default_rng(4), sizes=[50] * 30)._replace(x=None)
    whole, partial = rows(), rows.at(slice(-20))()
    xr.testing.assert_equal(whole["evidence"][:-1], partial["evidence"][:-1])
    assert whole["evidence"][-1] != partial["evidence"][-1]
