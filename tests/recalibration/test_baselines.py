"""The global recalibrators."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

import trustkit as tk
from benchmarks.simulations import recalibration as problems

FOR_CLASSES = ["platt", "temperature", "isotonic", "histogram", "bbq"]


def recalibrated(method, y, p, new=None, **settings):
    fix = tk.GlobalRecalibrator(method=method, **settings).fit(None, y, tk.Probabilities(p))
    return fix.recalibrate(None, tk.Probabilities(p if new is None else new)).p


class Scores(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its decision function."""

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, x):
        return x.squeeze()

    def predict(self, x):
        return x.argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["platt", "temperature", "isotonic"])
def test_scikit_learn_gives_the_same(method, n_classes):
    if method == "temperature":
        pytest.importorskip("sklearn", minversion="1.8")
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(500, n_classes))
    y, p = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(2 * logits, 1)
    scores = {"platt": special.logit(p), "temperature": np.log(p), "isotonic": p}[method]
    if n_classes == 2:  # scikit-learn takes one score s for the logits -s and s
        scores = p[:, 1:] if method == "isotonic" else special.logit(p[:, 1:])
    model = FrozenEstimator(Scores().fit(scores, y))
    oracle = CalibratedClassifierCV(model, method=method.replace("platt", "sigmoid")).fit(scores, y)
    found, expected = recalibrated(method, y, p), oracle.predict_proba(scores)
    if method == "isotonic":  # where scikit-learn's curve reaches 0 or 1, ours stops short
        curves = oracle.calibrated_classifiers_[0].calibrators
        heights = np.array([curve.predict(s) for curve, s in zip(curves, scores.T, strict=True)])
        is_inside = ((heights > 0) & (heights < 1)).all(axis=0)
        assert is_inside.mean() > 0.7
        found, expected = found[is_inside], expected[is_inside]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_histogram_by_hand():
    y, p = [0, 0, 1, 1, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.4, 0.7, 0.8, 0.9]
    found = recalibrated("histogram", y, p, [0, 0.4, 0.41, 1], n_bins=2)
    np.testing.assert_allclose(found, [3 / 5, 3 / 5, 2 / 3, 2 / 3])


def test_bbq_by_hand():
    """Two rows allow one bin or two, and a prior that weighs two rows in all."""
    one_bin = 1 / 2 * 1 / 3  # the chance of a 0 and then a 1, under beta(1, 1)
    two_bins = 0.9 * 0.6  # bins [0, 0.2] and (0.2, 1] have their middles at 0.1 and 0.6
    share = two_bins / (one_bin + two_bins)
    expected = (1 - share) * 0.5 + share * np.array([0.1 / 2, 1.6 / 2])
    np.testing.assert_allclose(recalibrated("bbq", [0, 1], [0.2, 0.8]), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", FOR_CLASSES)
@pytest.mark.parametrize(
    ("y", "p"),
    [
        pytest.param([0] * 9 + [1] * 9, np.linspace(0.1, 0.9, 18), id="separable"),
        pytest.param([0, 1, 0, 1, 1, 0], [0, 0, 0, 1, 1, 1], id="exact"),
        pytest.param([0, 1, 1, 1], [0.3] * 4, id="ties"),
        pytest.param([1, 1, 1], [0.2, 0.5, 1.0], id="one class"),
        pytest.param([0, 0, 1], np.eye(3), id="one-hot"),
    ],
)
def test_hard_inputs_give_valid_output(method, y, p):
    new = np.linspace(0, 1, 11) if np.ndim(p) == 1 else np.vstack([np.eye(3), [0.3, 0.3, 0.4]])
    found = recalibrated(method, y, p, new)
    assert ((found > 0) & (found < 1)).all()
    if found.ndim == 2:
        np.testing.assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("method", FOR_CLASSES)
def test_each_repairs_overconfidence_and_returns_from_netcdf(method, tmp_path):
    rng = np.random.default_rng(0)
    logit = rng.normal(size=3000)
    truth, original = special.expit(logit), tk.Probabilities(special.expit(3 * logit))
    fix = tk.GlobalRecalibrator(method=method).fit(None, rng.random(3000) < truth, original)
    fix.to_dataset().to_netcdf(tmp_path / "fix.nc")
    again = tk.GlobalRecalibrator.from_dataset(xr.load_dataset(tmp_path / "fix.nc"))
    bias = again.bias(None, original)
    xr.testing.assert_allclose(bias, fix.bias(None, original))
    assert np.mean((original.p + bias.bias - truth) ** 2) < np.mean((original.p - truth) ** 2) / 8


@pytest.mark.parametrize("kind", problems.REGRESSIONS)
def test_variance_scaling_finds_the_factor_for_every_kind(kind):
    rng = np.random.default_rng(0)
    original, y = problems.REGRESSIONS[kind](np.zeros(4000), rng), rng.normal(0, 1.5, 4000)
    bias = tk.GlobalRecalibrator(method="variance").fit(None, y, original).bias(None, original[:1])
    factor = 1 + bias.bias / 1.96 if kind == "Interval" else bias.spread_ratio
    assert factor.item() == pytest.approx(1.5, rel=0.05)


@pytest.mark.parametrize(
    ("method", "prediction"),
    [("variance", tk.Probabilities([0.5])), ("platt", tk.Normal([0], std=1))],
)
def test_a_method_for_another_kind_says_which_to_use(method, prediction):
    with pytest.raises(ValueError, match='Use "'):
        tk.GlobalRecalibrator(method=method).fit(None, [0], prediction)


@pytest.mark.parametrize(
    ("original", "truth"),
    [(stats.poisson, stats.nbinom(1, 0.25)), (stats.gamma, stats.gamma(1, scale=3))],
)
def test_variance_scaling_keeps_a_skewed_mean(original, truth):
    y, new = truth.rvs(1000, random_state=0), tk.Distribution(original([0.5, 3, 40]))
    fix = tk.GlobalRecalibrator(method="variance")
    fix.fit(None, y, tk.Distribution(original(np.full(1000, 3))))
    repaired = tk.GlobalRecalibrator.from_dataset(fix.to_dataset()).recalibrate(None, new)
    np.testing.assert_allclose(repaired.mean, new.mean, rtol=1e-3)
    assert repaired.std[1] == pytest.approx(truth.std(), rel=0.2)


def test_bins_for_a_method_without_any_warn():
    with pytest.warns(UserWarning, match="n_bins=5 has no effect on method='platt'"):
        tk.GlobalRecalibrator(method="platt", n_bins=5)


@pytest.mark.parametrize("method", FOR_CLASSES)
def test_weights_undo_a_sample_with_too_many_events(method):
    rng = np.random.default_rng(0)
    p = rng.uniform(0.1, 0.9, 6000)
    y = rng.random(6000) < p
    kept = y | (rng.random(6000) < 0.25)
    fix = tk.GlobalRecalibrator(method=method)
    fix.fit(None, y[kept], tk.Probabilities(p[kept]), weights=np.where(y[kept], 1, 4))
    assert abs(fix.recalibrate(None, tk.Probabilities(p)).p - p).mean() < 0.05


@pytest.mark.parametrize("method", ["histogram", "bbq"])
def test_rounding_moves_no_probability_to_another_bin(method):
    y, p = [0] * 18 + [1] * 2 + [0] * 5 + [1] * 15, [0.3] * 20 + [0.6] * 20
    assert 1 - 0.7 > 0.3
    as_fitted, rounded = recalibrated(method, y, p, [0.3, 1 - 0.7])
    assert as_fitted == rounded < 0.2


def test_intervals_without_a_width_cannot_be_scaled():
    with pytest.raises(ValueError, match="width zero"):
        tk.GlobalRecalibrator(method="variance").fit(
            None, [0, 1], tk.Interval([0, 0], [0, 0], level=0.9)
        )
