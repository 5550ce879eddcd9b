"""Predictions from scikit-learn models and ArviZ draws."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn import ensemble, linear_model
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import trustkit as tk

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 3)), index=[f"row {i}" for i in range(60)], columns=[*"abc"])
Y = X.a + RNG.normal(size=60)
LABELS = pd.cut(Y, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(str)


def test_a_classifier_keeps_its_classes_and_the_row_labels():
    model = make_pipeline(StandardScaler(), linear_model.LogisticRegression()).fit(X, LABELS)
    prediction = tk.from_sklearn(model, X)
    assert prediction.classes == ["high", "low", "mid"]
    np.testing.assert_array_equal(prediction.p, model.predict_proba(X))
    with pytest.raises(ValueError, match="index"):
        tk.nll(LABELS[::-1], prediction)


def test_the_positive_class_can_be_named():
    model = linear_model.LogisticRegression().fit(X, np.where(Y > 0, "ill", "well"))
    prediction = tk.from_sklearn(model, X, positive="ill")
    np.testing.assert_allclose(prediction.expected()[:, 0], model.predict_proba(X)[:, 0])


def test_return_std_gives_a_normal_through_a_pipeline():
    model = make_pipeline(StandardScaler(), linear_model.BayesianRidge()).fit(X, Y)
    prediction = tk.from_sklearn(model, X)
    np.testing.assert_allclose([prediction.mean, prediction.std], model.predict(X, return_std=True))
    assert prediction.row_index.equals(X.index)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestRegressor(5),
        ensemble.ExtraTreesRegressor(5),
        ensemble.RandomForestRegressor(5, min_samples_leaf=10),
        ensemble.BaggingRegressor(n_estimators=5, max_features=2),
        make_pipeline(OneHotEncoder(), ensemble.RandomForestRegressor(5)),
        make_pipeline(StandardScaler(), FunctionTransformer(), ensemble.RandomForestRegressor(5)),
        GridSearchCV(make_pipeline(ensemble.RandomForestRegressor(5)), {}, cv=2),
    ],
)
def test_the_trees_of_a_forest_average_to_its_prediction(model):
    prediction = tk.from_sklearn(FrozenEstimator(model.fit(X, Y)), X)
    assert prediction.samples.shape == (60, 5)
    assert prediction.std.any()
    np.testing.assert_allclose(prediction.mean, model.predict(X))


@pytest.mark.parametrize("normalize_y", [False, True])
def test_a_process_states_its_alpha_as_it_would_a_white_kernel(normalize_y):
    options = {"optimizer": None, "normalize_y": normalize_y}
    with_alpha = GaussianProcessRegressor(RBF(3), alpha=0.7, **options).fit(X, 10 * Y)
    with_kernel = GaussianProcessRegressor(RBF(3) + WhiteKernel(0.7), **options).fit(X, 10 * Y)
    for model in (with_alpha, with_kernel):
        prediction = tk.from_sklearn(model, X + 1)
        expected = with_kernel.predict(X + 1, return_std=True)
        np.testing.assert_allclose([prediction.mean, prediction.std], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        GaussianProcessRegressor(RBF(3), alpha=25, optimizer=None),
        ensemble.BaggingRegressor(linear_model.BayesianRidge(), 30, random_state=0),
        *(
            ensemble.RandomForestRegressor(30, criterion=loss, min_samples_leaf=50, random_state=0)
            for loss in ("squared_error", "absolute_error", "poisson")
        ),
    ],
)
def test_intervals_cover_outcomes_and_not_only_their_mean(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3600, 2))
    y = rng.normal(25 + x[:, 0], 5)
    offset = 25 if isinstance(model, GaussianProcessRegressor) else 0  # its prior's mean is zero
    prediction = tk.from_sklearn(model.fit(x[:600], y[:600] - offset), x[600:])
    assert tk.coverage(y[600:] - offset, prediction, level=0.9) == pytest.approx(0.9, abs=0.03)


def test_a_leaf_of_one_outcome_adds_no_noise():
    forest = ensemble.RandomForestRegressor(5, random_state=0).fit(X.values, Y + 1e6)
    trees = np.column_stack([tree.predict(X.values) for tree in forest.estimators_])
    np.testing.assert_array_equal(tk.from_sklearn(forest, X.values).samples, trees)


def test_a_forest_refuses_columns_in_another_order():
    with pytest.raises(ValueError, match="feature names"):
        tk.from_sklearn(ensemble.RandomForestRegressor(2).fit(X, Y), X[[*"cba"]])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (linear_model.LinearRegression(), Y, "State a spread"),
        (ensemble.GradientBoostingRegressor(n_estimators=3), Y, "State a spread"),
        (ensemble.BaggingRegressor(linear_model.LinearRegression()), Y, "only a mean.*State a"),
        (GaussianProcessRegressor(alpha=np.linspace(1, 2, 60)), Y, "alpha for each training row"),
        (LinearSVC(), Y > 0, "CalibratedClassifierCV"),
        (ensemble.RandomForestRegressor(2), X, "one output"),
        (ensemble.BaggingRegressor(n_estimators=2), X, "one output"),
        (ensemble.RandomForestClassifier(2), X > 0, "several outputs"),
        (ensemble.RandomForestClassifier(2), Y > 99, "two or more classes"),
    ],
)
def test_a_model_that_cannot_be_read_says_why(model, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tk.from_sklearn(model.fit(X, y), X)


def test_an_unfitted_process_is_not_taken_for_its_prior():
    with pytest.raises(NotFittedError):
        tk.from_sklearn(GaussianProcessRegressor(), X)


DRAWS = xr.DataArray(
    RNG.normal(size=(2, 5, 3)), {"city": ["Oslo", "Lima", "Pune"]}, ["chain", "draw", "city"]
)
TREE = xr.DataTree.from_dict({"posterior_predictive": DRAWS.to_dataset(name="rain")})


@pytest.mark.parametrize(
    "draws",
    [
        TREE,
        TREE["posterior_predictive"],
        DRAWS.to_dataset(name="rain"),
        DRAWS.transpose("draw", "city", "chain"),
        DRAWS.stack(sample=["chain", "draw"]),
    ],
)
def test_draws_become_members_and_keep_their_labels(draws):
    prediction = tk.from_arviz(draws)
    np.testing.assert_array_equal(prediction.samples[1], DRAWS.sel(city="Lima").values.ravel())
    assert list(prediction.row_index) == ["Oslo", "Lima", "Pune"]


def test_default_row_numbers_are_no_labels():
    assert tk.from_arviz(DRAWS.assign_coords(city=[0, 1, 2])).row_index is None


def test_draws_that_are_ambiguous_or_missing_are_refused():
    both = xr.Dataset({"rain": DRAWS, "wind": 2 * DRAWS})
    np.testing.assert_array_equal(tk.from_arviz(both, "wind").mean, 2 * tk.from_arviz(DRAWS).mean)
    with pytest.raises(ValueError, match=r"name must be one of \['rain', 'wind'\]"):
        tk.from_arviz(both)
    with pytest.raises(ValueError, match="leaves out the noise"):
        tk.from_arviz(xr.DataTree.from_dict({"posterior": both}))
    with pytest.raises(ValueError, match="Select or stack"):
        tk.from_arviz(DRAWS.expand_dims(day=2))
