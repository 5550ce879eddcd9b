"""The scikit-learn estimators, in the places where scikit-learn's own go."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import trustkit as tk


def saddle(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    return x, np.where(rng.random(n) < special.expit(x[:, 0] + 2 * x.prod(axis=1)), "yes", "no")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [tk.RecalibratedClassifier, tk.RecalibratedRegressor])
def test_scikit_learn_finds_no_fault(kind):
    check_estimator(kind(cv=2))


def test_a_frozen_model_gets_the_repair_that_one_would_fit_by_hand():
    model, (x, y) = LogisticRegression().fit(*saddle(500, 1)), saddle(800)
    wrapped = tk.RecalibratedClassifier(FrozenEstimator(model)).fit(x, y)
    stated = tk.from_sklearn(model, x)
    fix = tk.LocalRecalibrator().fit(x, y, stated)
    np.testing.assert_allclose(wrapped.predict_proba(x), fix.recalibrate(x, stated).table)
    np.testing.assert_array_equal(wrapped.predict_sets(x), fix.sets(x, stated))
    assert "worth using" in tk.describe(wrapped.recalibrator_)


def test_it_beats_a_global_calibration_in_a_pipeline():
    local, platt = (
        cross_val_score(
            make_pipeline(StandardScaler(), kind(LogisticRegression())),
            *saddle(1200),
            cv=2,
            scoring="neg_log_loss",
        ).mean()
        for kind in (tk.RecalibratedClassifier, CalibratedClassifierCV)
    )
    assert local > platt + 0.08


def test_a_search_reaches_the_model_and_its_memory_does_not_narrow_the_intervals():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (6000, 1))
    y = rng.normal(5 * x[:, 0], np.exp(x[:, 0]))
    wrapped = tk.RecalibratedRegressor(DecisionTreeRegressor(random_state=0))
    search = GridSearchCV(wrapped, {"estimator__max_depth": [30]}, cv=2).fit(x[:1000], y[:1000])
    assert search.best_estimator_.estimator_.max_depth == 30
    lower, upper = search.best_estimator_.predict_interval(x[1000:]).T
    for half in (x[1000:, 0] < 0, x[1000:, 0] > 0):
        assert ((lower < y[1000:]) & (y[1000:] < upper))[half].mean() == pytest.approx(
            0.9, abs=0.04
        )


def test_a_frame_with_text_gaps_and_groups():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.normal(size=900), "site": rng.choice(["a", "b"], 900)})
    x, y = x.set_axis(rng.permutation(900)), rng.normal(0, np.where(x.site == "a", 1, 3))
    x.iloc[::9, 0] = np.nan
    columns = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    model = make_pipeline(columns, HistGradientBoostingRegressor(max_iter=3))
    wrapped = tk.RecalibratedRegressor(model, cv=GroupKFold(3))
    wrapped.fit(x, pd.Series(y, x.index), groups=np.arange(900) // 10)
    std = pd.Series(tk.from_sklearn(wrapped, x).std).groupby(x.site.to_numpy()).mean()
    np.testing.assert_allclose(std, [1, 3], rtol=0.15)


def test_weights_reach_the_repair_and_sparse_columns_are_read():
    x, y = sparse.csr_array(np.ones((800, 1))), np.arange(800) % 2
    model = FrozenEstimator(LogisticRegression().fit(x, y))
    wrapped = tk.RecalibratedClassifier(model).fit(x, y, sample_weight=1 + 3 * y)
    assert wrapped.predict_proba(x[:1])[0, 1] == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(is_routed):
    x, y = np.ones((800, 1)), np.arange(800) % 2
    with config_context(enable_metadata_routing=is_routed):
        scaler, last = StandardScaler(), LogisticRegression()
        if is_routed:
            scaler.set_fit_request(sample_weight=False)
            last.set_fit_request(sample_weight=True)
        wrapped = tk.RecalibratedClassifier(make_pipeline(scaler, make_pipeline(last)))
        wrapped.fit(x, y, sample_weight=1 + 3 * y)
    for model in (wrapped, wrapped.estimator_):
        assert model.predict_proba(x[:1])[0, 1] == pytest.approx(0.8, abs=0.02)


def test_a_stated_spread_that_is_right_is_kept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 1))
    wrapped = tk.RecalibratedRegressor(BayesianRidge()).fit(x, rng.normal(x[:, 0], 2))
    assert wrapped.added_std_ < 0.4
    assert wrapped.predict(x, return_std=True)[1].mean() == pytest.approx(2, rel=0.1)


def test_what_cannot_work_says_why():
    with pytest.raises(TypeError, match="must have predict_proba"):
        tk.RecalibratedClassifier(LinearSVC()).fit(*saddle(50))
    with pytest.raises(ValueError, match="each row exactly once"):
        tk.RecalibratedClassifier(cv=ShuffleSplit(3)).fit(*saddle(50))


def test_intervals_hold_on_new_groups_though_the_model_remembers_old_ones():
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(1800) % 300)
    x, new_x = rng.normal(size=(2, 1800, 2))
    y, new_y = rng.normal(size=(2, 1800))
    model = tk.RecalibratedRegressor(DecisionTreeRegressor(random_state=0))
    model.fit(x[patient], y[patient], groups=patient)
    lower, upper = model.predict_interval(new_x, level=0.9).T
    assert 0.85 < np.mean((lower <= new_y) & (new_y <= upper)) < 0.95
