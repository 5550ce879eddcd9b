"""A user's own kind of prediction, which has no link, is audited; a number is also repaired."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import trustkit as tk
from tests.saved.own_kinds import Siren, Waiting
from trustkit.inputs.arrays import as_column
from trustkit.predictions import ScoringRule
from trustkit.predictions.chunked import accepts_dask
from trustkit.predictions.stored import load_prediction

RNG = np.random.default_rng(0)
HOUR, MEAN = RNG.uniform(0, 24, 1500), RNG.uniform(4, 6, 1500)
WAITED = RNG.exponential(MEAN * np.where(HOUR > 20, 3, 1))
OWN, SCIPYS = Waiting(MEAN.copy()), tk.Distribution(stats.expon(scale=MEAN))


def test_it_is_corrected_as_the_same_scipy_distribution_is():
    eta, levels = RNG.normal(0, 0.3, (1500, 2)), np.array([0.1, 0.5, 0.99])
    own, scipys = (each.link(WAITED).apply(each, eta) for each in (OWN, SCIPYS))
    np.testing.assert_allclose(own.quantiles(levels), scipys.quantiles(levels), rtol=1e-6)
    np.testing.assert_allclose(own.loss(WAITED), scipys.loss(WAITED), rtol=1e-6)
    np.testing.assert_allclose([own.mean, own.std], [scipys.mean, scipys.std], rtol=0.05)


def test_its_audit_finds_the_fault_and_repairs_it_after_reloading(tmp_path):
    tk.audit({"hour": HOUR}, WAITED, OWN, rng=0).to_netcdf(tmp_path / "audit.nc")
    result = xr.load_dataset(tmp_path / "audit.nc")
    assert (result.in_finding.values[:, 0] == (HOUR > 20)).mean() > 0.95
    repaired = tk.LocalRecalibrator.from_audit(result).recalibrate({"hour": HOUR}, OWN)
    assert repaired.mean[HOUR > 21].mean() == pytest.approx(15, rel=0.2)


def test_quantiles_that_take_only_shared_levels_are_enough_for_an_audit():
    class Shared(Waiting):
        def quantiles(self, levels):
            return np.outer(self.mean, -np.log1p(-levels))

    result = tk.audit({"hour": HOUR}, WAITED, Shared(MEAN.copy()), rng=0)
    assert (result.in_finding.values[:, 0] == (HOUR > 20)).mean() > 0.95
    assert result.sample_bias.values[HOUR > 21].mean() > 5


def test_a_kind_without_a_link_is_audited_but_not_repaired(tmp_path):
    x, stated, is_late = {"hour": HOUR}, Siren(MEAN / 20), HOUR > 20
    y = np.random.default_rng(1).random(1500) < MEAN / 20 + 0.4 * is_late
    tk.audit(x, y, stated, rng=0).to_netcdf(tmp_path / "audit.nc")
    result = xr.load_dataset(tmp_path / "audit.nc")
    assert (result.in_finding.values[:, 0] == is_late).mean() > 0.95
    assert result.sample_bias.values[HOUR > 21].mean() == pytest.approx(0.4, abs=0.1)
    assert tk.locate(result, {"hour": [23]}, stated[0]).verdict.item() == "miscalibrated"
    with pytest.raises(TypeError, match="aspects that were fitted"):
        tk.locate(result, x, OWN)
    for repair in (
        lambda: tk.LocalRecalibrator().fit(x, y, stated),
        lambda: tk.LocalRecalibrator(method="ridge").fit(x, y, stated),
        lambda: tk.LocalRecalibrator.from_audit(result).recalibrate(x, stated),
    ):
        with pytest.raises(TypeError, match="Siren cannot be recalibrated"):
            repair()


def test_a_kind_may_share_its_name_with_one_of_ours():
    class Quantiles(Siren):
        pass

    for prediction in (Quantiles(MEAN / 20), tk.Quantiles([[1.0]], levels=[0.5])):
        saved = xr.Dataset(prediction.to_variables("p"))
        assert type(load_prediction(saved, "p")) is type(prediction)


def test_it_has_the_scores_and_coverage_of_the_same_scipy_distribution():
    for measure in (tk.crps, tk.nll, tk.coverage, partial(tk.interval_score, level=0.8)):
        assert measure(WAITED, OWN) == pytest.approx(measure(WAITED, SCIPYS), rel=1e-3)


def test_a_kind_that_names_its_scoring_rules_is_compared_with_ours():
    class Alarm(Siren):
        scoring_rules = (ScoringRule.BRIER_SCORE,)
        classes = (0, 1)
        table = property(lambda self: np.hstack([1 - self.expected(), self.expected()]))

        def brier_score(self, y):
            return (y - self.table[:, 1]) ** 2

        def class_losses(self, rule):
            return (1 - self.table) ** 2

    y = np.random.default_rng(1).random(1500) < MEAN / 20
    ours = {"a": tk.Probabilities(MEAN / 20), "b": tk.Probabilities(MEAN / 10)}
    mixed = ours | {"b": Alarm(MEAN / 10)}
    expected = tk.compare({"hour": HOUR}, y, ours, loss="brier_score", audit=False)
    found = tk.compare({"hour": HOUR}, y, mixed, audit=False)
    np.testing.assert_allclose(found["loss"], expected["loss"])


def test_a_kind_without_metrics_is_told_that_it_has_no_distance():
    with pytest.raises(ValueError, match="no distance between Siren and Siren"):
        tk.distance(Siren(MEAN / 20), Siren(MEAN / 10))


class ReadWaiting(Waiting):
    """Reads its argument as the manual's example does."""

    def __init__(self, mean):
        super().__init__(as_column(mean, "mean"))


class DaskWaiting(ReadWaiting):
    @accepts_dask
    def __init__(self, mean):
        super().__init__(mean)


@pytest.mark.parametrize(("kind", "size"), [(ReadWaiting, "1500 rows"), (DaskWaiting, "on Dask")])
def test_its_numbers_may_be_on_dask(kind, size):
    hour, waited, mean = (da.from_array(each, chunks=500) for each in (HOUR, WAITED, MEAN))
    assert repr(kind(mean)) == f"{kind.__name__}({size})"
    options = {"bandwidth": 1, "n_resamples": 19, "rng": 0}
    expected = tk.elce_test(HOUR, WAITED, OWN, **options).statistic.item()
    found = tk.elce_test(hour, waited, kind(mean), **options).statistic.item()
    assert found == pytest.approx(expected, rel=0.02)


def test_its_repair_takes_a_distribution_of_ours_too():
    eta = np.full((1500, 2), 0.2)
    repaired = OWN.link(WAITED).apply(SCIPYS, eta)
    np.testing.assert_allclose(repaired.mean, OWN.link(WAITED).apply(OWN, eta).mean, rtol=1e-3)
