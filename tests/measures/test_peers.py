"""Our measures against values that other packages gave. docs/peers.md explains the differences.

To make the values again, install netcal, uncertainty-toolbox and scores, and run
`python tests/measures/test_peers.py`.
"""

from pprint import pprint

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats
from sklearn import calibration, metrics

import trustkit as tk

N = 500
LEVELS = np.arange(1, 20) / 20
RNG = np.random.RandomState(0)  # its stream is frozen for good, unlike a Generator's

MEAN, STD = RNG.normal(size=N), RNG.uniform(0.5, 2, N)
Y = RNG.normal(MEAN + 0.2, 0.6 + 0.6 * STD)
MEMBERS = RNG.normal(MEAN[:, None], STD[:, None], (N, 19))
ROOTS = RNG.normal(size=(N, 2, 2))
MEANS, COV = RNG.normal(size=(N, 2)), ROOTS @ ROOTS.mT + np.eye(2)
YS = MEANS + 1.8 * RNG.normal(size=(N, 2))
P = special.expit(2 * MEAN)
HAPPENED = (RNG.uniform(size=N) < special.expit(MEAN)).astype(int)
TABLE = special.softmax(2 * RNG.normal(size=(N, 3)), axis=1)
LABELS = (np.log(TABLE) / 2 + RNG.gumbel(size=(N, 3))).argmax(axis=1)

NORMAL, JOINT = tk.Normal(MEAN, std=STD), tk.Normal(MEANS, cov=COV)
BINARY, CLASSES = tk.Probabilities(P), tk.Probabilities(TABLE)

# netcal 1.4.0, uncertainty-toolbox 0.1.1, scores 2.7.0
PEERS = {
    "netcal UCE, 1 bin": 0.0111419294,
    "netcal UCE, 10 bins": 0.6369038992,
    "netcal ENCE, 1 bin": 0.003228443,
    "netcal ENCE, 10 bins": 0.2375997364,
    "netcal QCE, 1 bin": 0.0403157895,
    "netcal QCE, 10 bins": 0.0984315789,
    "netcal QCE, 2 outputs": 0.0809473684,
    "netcal QCE, 2 outputs, 10 bins": 0.1185157895,
    "netcal NLL": 1.7521722926,
    "netcal NLL, 2 outputs": 4.3253869878,
    "netcal PICP": 0.898,
    "netcal ECE": 0.1231361969,
    "netcal ECE, 3 classes": 0.1634745795,
    "toolbox NLL": 1.7521722926,
    "toolbox RMSE": 1.3167952178,
    "toolbox coverage": 0.898,
    "toolbox MACE": 0.0364761905,
    "scores MSE": 1.7339496457,
    "scores Brier": 0.2201662445,
    "scores inner ranks": 0.842,
}


def recipe():
    import scores
    import uncertainty_toolbox as toolbox
    from netcal import metrics as netcal

    normal, joint = (MEAN, STD), (MEANS, COV)  # netcal takes a standard deviation
    binned_qce = netcal.QCE(bins=10, marginal=False)  # by default it ignores `bins`
    members = xr.DataArray(MEMBERS, dims=["row", "member"])
    y, mean, p, happened = (xr.DataArray(values, dims="row") for values in (Y, MEAN, P, HAPPENED))
    ranks = scores.probability.rank_histogram(members, y, "member")
    values = {
        "netcal UCE, 1 bin": netcal.UCE(bins=1).measure(normal, Y),
        "netcal UCE, 10 bins": netcal.UCE(bins=10).measure(normal, Y),
        "netcal ENCE, 1 bin": netcal.ENCE(bins=1).measure(normal, Y),
        "netcal ENCE, 10 bins": netcal.ENCE(bins=10).measure(normal, Y),
        "netcal QCE, 1 bin": netcal.QCE(bins=1).measure(normal, Y, LEVELS),
        "netcal QCE, 10 bins": binned_qce.measure(normal, Y, LEVELS),
        "netcal QCE, 2 outputs": netcal.QCE(bins=1).measure(joint, YS, LEVELS),
        "netcal QCE, 2 outputs, 10 bins": binned_qce.measure(joint, YS, LEVELS),
        "netcal NLL": netcal.NLL().measure(normal, Y),
        "netcal NLL, 2 outputs": netcal.NLL().measure(joint, YS),
        "netcal PICP": netcal.PICP().measure(normal, Y, q=0.95).picp,
        "netcal ECE": netcal.ECE(bins=10).measure(P, HAPPENED),
        "netcal ECE, 3 classes": netcal.ECE(bins=10).measure(TABLE, LABELS),
        "toolbox NLL": toolbox.nll_gaussian(MEAN, STD, Y),
        "toolbox RMSE": toolbox.prediction_error_metrics(MEAN, Y)["rmse"],
        "toolbox coverage": toolbox.get_proportion_in_interval(MEAN, STD, Y, 0.95),
        "toolbox MACE": toolbox.mean_absolute_calibration_error(MEAN, STD, Y, num_bins=21),
        "scores MSE": scores.continuous.mse(mean, y),
        "scores Brier": scores.probability.brier_score(p, happened),
        "scores inner ranks": ranks[1:-1].sum(),
    }
    return {name: round(np.asarray(value).item(), 10) for name, value in values.items()}


SAME = {
    "netcal UCE, 1 bin": lambda: tk.uce(Y, NORMAL),
    "netcal UCE, 10 bins": lambda: tk.uce(Y, NORMAL, n_bins=10),
    "netcal ENCE, 1 bin": lambda: tk.ence(Y, NORMAL),
    "netcal QCE, 1 bin": lambda: tk.qce(Y, NORMAL),
    "netcal QCE, 10 bins": lambda: tk.qce(Y, NORMAL, n_bins=10),
    "netcal QCE, 2 outputs": lambda: tk.qce(YS, JOINT),
    "netcal NLL": lambda: tk.nll(Y, NORMAL),
    "netcal NLL, 2 outputs": lambda: tk.nll(YS, JOINT),
    "netcal PICP": lambda: tk.coverage(Y, NORMAL),
    "netcal ECE": lambda: tk.ece(HAPPENED, BINARY, n_bins=10),
    "netcal ECE, 3 classes": lambda: tk.ece(LABELS, CLASSES, n_bins=10),
    "toolbox NLL": lambda: tk.nll(Y, NORMAL),
    "toolbox RMSE": lambda: np.sqrt(tk.mse(Y, NORMAL)),
    "toolbox coverage": lambda: tk.coverage(Y, NORMAL),
    "scores MSE": lambda: tk.mse(Y, NORMAL),
    "scores Brier": lambda: tk.mse(HAPPENED, BINARY),
    "scores inner ranks": lambda: tk.coverage(Y, tk.Ensemble(MEMBERS), level=0.9),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_measure_has_the_same_value(name):
    assert SAME[name]() == pytest.approx(PEERS[name], abs=1e-9)


def test_binned_ence_differs_from_netcal_only_in_its_bins():
    def over(bins):
        return np.mean([tk.ence(Y[bins == b], NORMAL[bins == b]) for b in range(10)])

    equal_width = np.digitize(STD, np.linspace(STD.min(), STD.max(), 11)[1:-1])
    equal_count = (stats.rankdata(STD) - 1) // (N // 10)
    assert over(equal_width) == pytest.approx(PEERS["netcal ENCE, 10 bins"], abs=1e-9)
    assert over(equal_count) == pytest.approx(tk.ence(Y, NORMAL, n_bins=10))


def test_binned_qce_of_two_outputs_differs_from_netcal_only_in_what_is_binned():
    def over(size):
        bins = np.digitize(size, np.linspace(size.min(), size.max(), 11)[1:-1])
        return sum(np.mean(bins == b) * tk.qce(YS[bins == b], JOINT[bins == b]) for b in set(bins))

    theirs, ours = np.linalg.det(COV) ** 0.25, np.sqrt(JOINT.std.prod(axis=1))
    assert over(theirs) == pytest.approx(PEERS["netcal QCE, 2 outputs, 10 bins"], abs=1e-9)
    assert over(ours) == pytest.approx(tk.qce(YS, JOINT, n_bins=10))


def test_the_toolbox_also_averages_over_the_levels_0_and_1_which_have_no_error():
    assert tk.qce(Y, NORMAL) * 19 / 21 == pytest.approx(PEERS["toolbox MACE"], abs=1e-9)


def test_scikit_learn_agrees_on_scores():
    assert tk.mse(Y, NORMAL) == pytest.approx(metrics.mean_squared_error(Y, MEAN))
    assert tk.mse(HAPPENED, BINARY) == pytest.approx(metrics.brier_score_loss(HAPPENED, P))
    assert tk.nll(HAPPENED, BINARY) == pytest.approx(metrics.log_loss(HAPPENED, P))
    assert tk.nll(LABELS, CLASSES) == pytest.approx(metrics.log_loss(LABELS, TABLE))
    per_class = [metrics.brier_score_loss(k == LABELS, TABLE[:, k]) for k in range(3)]
    assert tk.mse(LABELS, CLASSES) == pytest.approx(sum(per_class))


def test_scikit_learn_averages_over_outputs_where_we_add():
    assert tk.mse(YS, JOINT) == pytest.approx(2 * metrics.mean_squared_error(YS, MEANS))


def test_scikit_learn_clips_an_impossible_outcome():
    assert tk.nll([1, 0], tk.Probabilities([0.0, 0.0])) == np.inf
    assert metrics.log_loss([1, 0], [0.0, 0.0]) < 20


def test_scikit_learn_draws_the_same_calibration_curve():
    observed, predicted = calibration.calibration_curve(HAPPENED, P, n_bins=10)
    curve = tk.calibration_curve(HAPPENED, BINARY).squeeze()
    np.testing.assert_allclose([curve.observed, curve.predicted], [observed, predicted])


def test_scikit_learn_puts_a_probability_on_an_edge_in_the_lower_bin():
    y, p = [0, 1, 1], [0.25, 0.5, 0.75]
    ours = tk.calibration_curve(y, tk.Probabilities(p), n_bins=2).observed.values.ravel()
    assert ours.tolist() == [0, 1]
    assert calibration.calibration_curve(y, p, n_bins=2)[0].tolist() == [0.5, 1]


if __name__ == "__main__":
    pprint(recipe(), sort_dicts=False)
