"""The learner's formulas, each against a direct computation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import trustkit as tk
from trustkit.recalibration.blocks import TermSpace
from trustkit.recalibration.learning.narrowing import narrowing_margins
from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.posterior import Posterior
from trustkit.recalibration.learning.terms import LinePiece, Term, screen
from trustkit.rows.checked import check_rows


def objective_of(y, prediction, has_temperature=False, **design):
    rows = check_rows(None, y, prediction, **design)
    link = rows.prediction.link(rows.y)
    if not has_temperature:
        link = replace(link, unit=[1.0])  # so that η shifts the mean in the outcome's own units
    space = TermSpace.of(rows, link, has_temperature)
    return Objective(space, rows, seed=0)


def standard(n):
    return tk.Normal(np.zeros(n), std=1)


def log_evidence(y, features, variances):
    """Of y = features · normal coefficients + standard normal noise."""
    covariance = np.eye(len(y)) + (features * variances) @ features.T
    return stats.multivariate_normal(cov=covariance).logpdf(y)


def fitted_mean(objective, features, penalties):
    """The posterior of a mean with a term for each feature, and the fit after one Newton step."""
    posterior, fit = Posterior(objective, 0), np.zeros((len(objective), 2))
    for k, penalty in enumerate(penalties):
        posterior.terms.append(Term(k, [LinePiece(k, features[:, k])], 0.0, 1.0, penalty))
    posterior.update_information(fit)
    posterior.tune(fit, prune=True)
    posterior.step(fit)
    return posterior, fit


def test_screening_gives_the_exact_bayes_factor_of_orthogonal_features():
    rng = np.random.default_rng(0)
    features = np.linalg.qr(rng.normal(size=(40, 3)))[0] * [5, 3, 2]
    y = rng.normal(features @ [1, -1, 0.5])
    found = screen(y @ features, (features**2).sum(axis=0))
    exact = log_evidence(y, features, found.variance) - log_evidence(y, features, 0)
    assert found.log_bayes_factor == pytest.approx(exact)


@pytest.mark.parametrize(("excess", "n_kept"), [(-0.01, 2), (0.01, 1)])
def test_a_term_stays_while_its_bayes_factor_given_the_others_beats_its_penalty(excess, n_kept):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 2)) @ [[1, 0.6], [0, 0.8]]
    y = rng.normal(features @ [0.3, 0.2], 0.5)  # so that the dispersion is 1
    objective = objective_of(y, standard(200))
    variances = np.array([t.variance for t in fitted_mean(objective, features, [0, 0])[0].terms])
    exact = log_evidence(y, features, variances) - log_evidence(y, features, variances * [1, 0])
    assert len(fitted_mean(objective, features, [0, exact + excess])[0].terms) == n_kept
    for change in (0.8, 1.25):  # the variances are those of the largest marginal likelihood
        assert log_evidence(y, features, variances) > log_evidence(y, features, variances * change)


def test_with_clusters_the_fit_is_generalised_least_squares():
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    features = rng.normal(size=(240, 1)) + rng.normal(size=(30, 1))[cluster]
    y = rng.normal(0.3 * features[:, 0] + rng.normal(0, 0.4, 30)[cluster], 0.4)
    posterior, fit = fitted_mean(objective_of(y, standard(240), clusters=cluster), features, [0])

    together, centred = cluster[:, None] == cluster, y - y.mean()
    shared_variance = np.outer(centred, centred)[together & ~np.eye(240, dtype=bool)].mean()
    whitened = np.linalg.solve(np.eye(240) + shared_variance * together, features[:, 0])
    slope = whitened @ y / (whitened @ features[:, 0] + 1 / posterior.terms[0].variance)
    np.testing.assert_allclose(fit[:, 0], slope * features[:, 0], rtol=1e-3)


def test_the_temperatures_derivatives_are_those_of_the_weighted_loss():
    rng = np.random.default_rng(0)
    prediction = tk.Probabilities(special.softmax(rng.normal(size=(50, 3)), axis=1))
    objective = objective_of(rng.integers(3, size=50), prediction, True, weights=rng.random(50))
    fit, step = rng.normal(0, 0.3, (50, 4)), np.array([0, 0, 0, 1e-3])
    weights = objective.rows.design.weights
    below, at, above = (weights * objective.loss(fit + k * step) for k in (-1, 0, 1))
    gradient, information = objective.derivatives(fit, 3)
    np.testing.assert_allclose(gradient, (below - above) / 2e-3, atol=1e-5)
    np.testing.assert_allclose(information, (below - 2 * at + above) / 1e-6, atol=1e-5)


def test_the_narrowing_margin_by_hand():
    z = np.array([-1.0, 1.0] * 9 + [0.0, 3.0])  # after the spread is halved
    fit = np.tile([0, np.log(0.5)], (20, 1))
    excess = np.append(z, 6) ** 2 - 1
    bound = 1 + (excess.sum() + np.linalg.norm(excess)) / 21
    margins = narrowing_margins(objective_of(z / 2, standard(20)), fit)
    assert margins == pytest.approx([np.log(bound) / 2])
