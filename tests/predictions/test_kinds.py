import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, stats

import trustkit as tk

RNG = np.random.default_rng(0)


def test_the_error_has_the_documented_form():
    std = np.ones(3000)
    std[[41, 50, 60]] = 0
    with pytest.raises(ValueError) as error:
        tk.Normal(np.zeros(3000), std=std)
    assert str(error.value).startswith(
        "std must be positive, but 3 of 3000 values are not (first at row 41). That value is 0.0."
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tk.Normal([0, 1]), "exactly one of"),
        (lambda: tk.Normal([0, 1], std=1, var=1), "exactly one of"),
        (lambda: tk.Normal([0, 1], std=[1, 1, 1]), r"shape \(2,\).*has \(3,\)"),
        (lambda: tk.Normal([0, np.nan], std=1), "mean must be finite.*row 1.*nan_policy"),
        (lambda: tk.Normal([0, 1], var=[1, np.inf]), "var must be finite"),
        (lambda: tk.Normal([0, 1], std=[1, -999]), "-999.*missing"),
        (lambda: tk.Normal([0, "n/a"], std=1), "be numbers.*'n/a'"),
        (lambda: tk.Normal([[0, 0]], cov=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: tk.Normal([[0, 0]], cov=[[1, 0], [0.5, 1]]), "symmetric.*Cholesky"),
        (lambda: tk.Probabilities([20, 80.5]), "2 of 2.*20.0.*divide by 100"),
        (lambda: tk.Probabilities([-1.3, 0.2, 2.5]), "2 of 3.*-1.3.*logits"),
        (lambda: tk.Probabilities([0.2, -999]), "-999.*missing"),
        (lambda: tk.Probabilities([[0.2, 0.3]]), "row sums.*0.5"),
        (lambda: tk.Probabilities([0.2], classes=["a", "a"]), "2 distinct names"),
        (lambda: tk.Probabilities([[0.2, 0.8]], classes="ab", positive="c"), "distinct names"),
        (lambda: tk.Probabilities(np.full((1, 101), 1 / 101)), "limit is 100 classes"),
        (lambda: tk.Ensemble([1, 2, 3]), r"\(n, members\)"),
        (lambda: tk.Ensemble([[1, 2], [3]]), "same number of values"),
        (lambda: tk.Ensemble(np.sort(RNG.random((50, 4)))).split(), "every row is sorted"),
        (lambda: tk.Interval([0, 2], [1, 1], level=0.9), "at least lower.*row 1"),
        (lambda: tk.Interval([0], [1], level=90), "between 0 and 1"),
        (lambda: tk.Distribution(stats.gamma([1, -1])), "be valid.*row 1"),
        (lambda: tk.Distribution(stats.norm(0, 1)), "one value per row"),
        (lambda: tk.nll([1.5], tk.Distribution(stats.poisson([1]))), "whole numbers"),
        (lambda: tk.nll([-1], tk.Distribution(stats.poisson([1]))), "missing"),
        (lambda: tk.mse(np.zeros(30), tk.Ensemble(np.ones((8, 30)))), "8 against 30.*transposed"),
        (lambda: tk.distance(tk.Normal([0], std=1), tk.Probabilities([0.5])), "no distance"),
    ],
)
def test_bad_predictions(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_one_mean_serves_all_rows():
    assert tk.Normal(3, std=[1, 2]).mean.tolist() == [3, 3]


def test_bare_numbers_are_not_a_prediction():
    with pytest.raises(TypeError, match=r"tk\.Probabilities"):
        tk.ece([0, 1], np.array([0.2, 0.7]))


def test_a_prediction_neither_changes_nor_follows_its_input():
    mean = np.zeros(3)
    prediction = tk.Normal(mean, std=1)
    mean[0] = 5
    assert prediction.mean[0] == 0


def test_variances_given_as_std_warn_and_right_ones_do_not(recwarn):
    std = RNG.uniform(5, 9, 500)
    y = RNG.normal(0, std)
    tk.anees(y, tk.Normal(0 * y, std=std))
    tk.anees(y, tk.Normal(0 * y, var=std**2))
    assert not recwarn
    with pytest.warns(UserWarning, match="std may hold variances.*500 rows.*var="):
        tk.anees(y, tk.Normal(0 * y, std=std**2))


def test_distances_between_normals_equal_their_integrals():
    a, b = stats.norm(0.3, 1.0), stats.norm(-0.5, 2.5)
    pair = tk.Normal([0.3], std=1.0), tk.Normal([-0.5], std=2.5)
    expected = {
        "squared_wasserstein": integrate.quad(lambda u: (a.ppf(u) - b.ppf(u)) ** 2, 0, 1)[0],
        "wasserstein_1": integrate.quad(lambda t: abs(a.cdf(t) - b.cdf(t)), -30, 30)[0],
        "hellinger": np.sqrt(
            1 - integrate.quad(lambda t: np.sqrt(a.pdf(t) * b.pdf(t)), -30, 30)[0]
        ),
    }
    for metric, value in expected.items():
        assert tk.distance(*pair, metric=metric).item() == pytest.approx(value, rel=1e-6)
    general = tk.distance(pair[0], tk.Distribution(stats.norm([-0.5], 2.5)))
    assert general.item() == pytest.approx(expected["squared_wasserstein"], rel=0.01)


def test_distance_between_samples_of_unequal_size_equals_scipy():
    a, b = RNG.normal(size=(4, 14)), RNG.gamma(2, size=(4, 6))
    for members, (m, k) in {"all": (14, 6), "half": (7, 3)}.items():
        found = tk.distance(tk.Ensemble(a), tk.Ensemble(b), metric="wasserstein_1", members=members)
        np.testing.assert_allclose(found, list(map(stats.wasserstein_distance, a[:, :m], b[:, :k])))


def test_several_outputs_equal_scipy():
    a, b, y = np.array([[2, 0.9], [0.9, 1]]), np.array([[1, -0.3], [-0.3, 3]]), np.array([1.0, -2])
    first, second = tk.Normal([[0, 0]], cov=a), tk.Normal([[1, 1]], cov=b)
    bures = np.trace(a + b - 2 * linalg.sqrtm(a @ b))
    assert tk.distance(first, second).item() == pytest.approx(2 + bures)
    assert tk.nll([y], first) == pytest.approx(-stats.multivariate_normal(cov=a).logpdf(y))
    assert tk.anees([y], first) == pytest.approx(y @ np.linalg.solve(a, y) / 2)


def test_named_columns_are_matched_by_name():
    p = pd.DataFrame({"cat": [0.7], "dog": [0.2], "eel": [0.1]})
    assert tk.distance(
        tk.Probabilities(p), tk.Probabilities(p.iloc[:, ::-1])
    ).item() == pytest.approx(0)
    mean = pd.DataFrame({"east": [1.0], "north": [9.0]})
    assert tk.mse(mean.iloc[:, ::-1], tk.Normal(mean, std=1)) == 0


def test_an_ensemble_of_tied_members_is_not_blamed_for_ties():
    draws = RNG.poisson(0.5, (20_000, 5))
    assert tk.anees(draws[:, 0], tk.Ensemble(draws[:, 1:]), rng=0) == pytest.approx(1, abs=0.04)


def test_far_tails_keep_their_scores_and_heavy_tails_can_be_audited():
    assert tk.anees([20.0], tk.Distribution(stats.norm([0.0]))) == pytest.approx(400)
    cauchy = stats.cauchy(np.linspace(0, 1, 300))
    result = tk.audit(
        RNG.random(300), cauchy.rvs(random_state=1) + 2, tk.Distribution(cauchy), rng=0
    )
    assert "predicted standard deviations (the model is too low" in result.global_fault.item()


def test_outputs_are_matched_by_name_between_models():
    mean = pd.DataFrame({"east": [1.0], "north": [9.0]})
    cov = pd.DataFrame([[1, 0.5], [0.5, 4]], mean.columns, mean.columns)
    first, second = tk.Normal(mean, cov=cov), tk.Normal(mean.iloc[:, ::-1], cov=cov)
    assert second.std.tolist() == [[2, 1]]
    assert second.recode(first.encode(mean), first).tolist() == [[9, 1]]
    assert tk.distance(first, second).item() == pytest.approx(0, abs=1e-9)


def test_zero_density_on_the_edge_is_impossible_and_drowns_no_other_row():
    y = np.array([0.0, 0, 0, -1, 1e-300])
    assert tk.Distribution(stats.gamma([2, 1, 0.5, 1, 2])).impossible(y).tolist() == [1, 0, 0, 1, 0]
    y = np.r_[np.zeros(15), RNG.lognormal(size=1485)]
    stated = tk.Distribution(stats.lognorm(np.ones(1500)))
    scored = tk.score_regions(tk.group_regions(np.zeros(1500)), y, stated)
    assert (scored.n_impossible.item(), scored.anees.item()) == (15, pytest.approx(1, abs=0.2))


def test_a_parameter_may_be_infinite_if_it_leaves_a_distribution():
    half = tk.Distribution(stats.truncnorm([0, -np.inf], np.inf), nan_policy="omit")
    assert not half.missing().any()
    np.testing.assert_allclose(half.mean, [np.sqrt(2 / np.pi), 0])
    for frozen in (stats.poisson([1, np.inf]), stats.norm([0, 0], [1, np.inf])):
        with pytest.raises(ValueError, match="must be finite"):
            tk.Distribution(frozen)
        assert tk.Distribution(frozen, nan_policy="omit").missing().tolist() == [False, True]


def test_coverage_needs_no_moments(monkeypatch):
    monkeypatch.setattr(tk.Distribution, "_moments", None)
    frozen = stats.gompertz(np.ones(2))
    assert tk.coverage(frozen.ppf([0.5, 0.99]), tk.Distribution(frozen)) == 0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda a: stats.Normal(mu=a, sigma=2),
        lambda a: 3 * stats.Normal(mu=a) + 1,
        lambda a: stats.Normal() * a,
        lambda a: stats.Uniform(a=a, b=5),
        lambda a: stats.exp(stats.Normal(mu=a)),
        lambda a: stats.truncate(stats.Normal(mu=a, sigma=2), lb=0),
        lambda a: stats.make_distribution(stats.weibull_min)(c=a) * 2,
    ],
)
def test_random_variables_are_taken(make):
    variable, y = make(np.array([1.0, 2.0])), np.array([2.5, 3.0])
    assert tk.nll(y, tk.Distribution(variable)) == pytest.approx(-variable.logpdf(y).mean())


@pytest.mark.parametrize("kind", [tk.Probabilities, lambda mean: tk.Normal(mean, std=1)])
def test_a_wide_table_is_refused_before_it_is_copied(kind):
    with pytest.raises(ValueError, match="limit is 100 "):
        kind(np.broadcast_to(0.5, (10**5, 10**4)))


def test_likely_slips_warn_and_right_entries_do_not(recwarn):
    rng = np.random.default_rng(0)
    p, mean, std = rng.beta(1, 3, 500), rng.uniform(50, 90, 500), rng.uniform(2, 5, 500)
    happened, y = rng.random(500) < p, rng.normal(mean, std)
    tk.nll(happened, tk.Probabilities(p))
    tk.nll(happened, tk.Probabilities(rng.random(500)))
    tk.nll(y, tk.Normal(mean, std=std))
    tk.nll(y + 40, tk.Normal(mean, std=std))
    assert not recwarn
    slips = {
        "p looks reversed": (happened, tk.Probabilities(1 - p)),
        "looks like labels": (happened, tk.Probabilities(p > 0.3)),
        "may be swapped": (y, tk.Normal(std, std=mean)),
        "mean looks reversed": (y, tk.Normal(-mean, std=std)),
    }
    for message, rows in slips.items():
        with pytest.warns(UserWarning, match=message):
            tk.mse(*rows)


def test_outputs_are_never_matched_across_their_names():
    mean = pd.DataFrame({"a": [0.0], "b": [20.0]})
    prediction = tk.Normal(mean, std=pd.Series({"b": 2, "a": 1}))
    assert prediction.std.tolist() == [[1, 2]]
    outcomes = pd.DataFrame({"b": [23.0], "a": [4.0]})
    for y in (outcomes, outcomes.to_dict("list"), outcomes.to_xarray()):
        assert tk.mse(y, prediction) == 25
    with pytest.raises(ValueError, match="match only some of the outputs"):
        tk.mse(outcomes.rename(columns={"a": "z"}), prediction)


def test_moments_without_a_formula_equal_scipys_integrals_but_need_none(monkeypatch):
    frozen = stats.gompertz([0.5, 2], scale=3)
    expected = frozen.mean(), frozen.std()
    monkeypatch.setattr(type(stats.gompertz), "stats", None)
    prediction = tk.Distribution(frozen)
    np.testing.assert_allclose((prediction.mean, prediction.std), expected, rtol=1e-6)


def test_a_repaired_normal_is_not_suspected_of_holding_variances(recwarn):
    y = np.random.default_rng(0).normal(size=500)
    fix = tk.GlobalRecalibrator(method="variance").fit(None, 0.01 * y, tk.Normal(0 * y, std=1))
    tk.log_loss(0.1 * y, fix.recalibrate(None, tk.Normal(0 * y, std=1)))
    assert not recwarn.list


@pytest.mark.parametrize(
    "shape", [stats.lognorm(1.5), stats.lognorm(2.5), stats.gamma(0.1), stats.t(2.1)]
)
def test_the_right_moments_of_a_long_tail_are_not_taken_for_variances(shape, recwarn):
    y = shape.rvs(3000, random_state=np.random.default_rng(0))
    for scale in np.geomspace(0.1, 1000, 25):  # at one of them the typical error is sqrt(std)
        tk.nll(scale * y, tk.Normal(np.full(3000, scale * shape.mean()), std=scale * shape.std()))
    assert not recwarn.list
