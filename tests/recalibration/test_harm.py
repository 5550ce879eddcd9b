"""Small tables on which a careless repair loses on new rows, or claims more than it knows."""

import numpy as np
import pytest
from scipy import special, stats

import trustkit as tk
from trustkit.predictions.outcome_range import OutcomeRange
from trustkit.recalibration.bands.membership import recognised_shares

FOR_CLASSES = {
    "stack": tk.LocalRecalibrator(),
    "ridge": tk.LocalRecalibrator(method="ridge"),
    **{
        method: tk.GlobalRecalibrator(method=method)
        for method in ("platt", "temperature", "isotonic", "histogram", "bbq")
    },
}


def normal(n_rows, std=1):
    return tk.Normal(np.zeros(n_rows), std=std)


@pytest.mark.parametrize("method", FOR_CLASSES)
def test_a_forests_votes_come_back_without_certainty(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=21_000)
    true = special.expit(-1 + 2.5 * x)
    y, votes = rng.random(21_000) < true, tk.Probabilities(rng.binomial(100, true) / 100)
    assert tk.nll(y[4000:], votes[4000:]) == np.inf
    best = tk.nll(y[4000:], tk.Probabilities(true[4000:]))
    for rows in np.split(np.arange(4000), 4):
        fix = FOR_CLASSES[method].fit(x[rows], y[rows], votes[rows])
        repaired = fix.recalibrate(x[4000:], votes[4000:])
        assert 0 < repaired.p.min() < repaired.p.max() < 1
        assert tk.nll(y[4000:], repaired) == pytest.approx(best, abs=0.03)


def test_one_zero_whose_event_happened_leaves_other_zeros_small():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3))
    p = special.expit(2 * x[:, 0])
    y = rng.random(4000) < p
    p[0], y[0] = 0, True
    fix = tk.LocalRecalibrator().fit(x, y, tk.Probabilities(p))
    repaired = fix.recalibrate([[-3, 0, 0]] * 2, tk.Probabilities([0, 1e-4]))
    assert ((repaired.p > 0) & (repaired.p < 1e-3)).all()


def test_isotonic_gives_rows_without_an_event_jeffreys_estimate():
    y, p = [0] * 9 + [1] * 4, tk.Probabilities([0.2] * 9 + [0.7] * 4)
    repaired = tk.GlobalRecalibrator(method="isotonic").fit(None, y, p).recalibrate(None, p)
    np.testing.assert_allclose(repaired.p[[0, -1]], [0.5 / 10, 4.5 / 5])


@pytest.mark.parametrize("seed", range(4))
def test_quantiles_of_rain_that_are_too_narrow_are_repaired_as_promised(seed):
    rng, levels = np.random.default_rng(seed), [0.1, 0.5, 0.9]
    x, is_dry = rng.normal(size=(8000, 2)), rng.random(8000) < 0.4
    scale = np.exp(x[:, 1] / 2)
    drizzle = rng.gamma(1, 2, 8000) * (rng.random(8000) < 0.15)
    y = np.where(is_dry, drizzle, 1.5 * rng.gamma(2, scale))
    values = np.where(is_dry[:, None], 0, stats.gamma.ppf(levels, 2) * scale[:, None])
    original, widened = (tk.Quantiles(f * values, levels=levels) for f in (1, 1.5))
    fix = tk.LocalRecalibrator().fit(x[:2000], y[:2000], original[:2000])
    before, by_hand, after = (
        tk.pinball_loss(y[2000:], prediction[2000:])
        for prediction in (original, widened, fix.recalibrate(x, original))
    )
    assert fix.gain_.estimate > 0
    assert before - after > 0.5 * (before - by_hand) > 0


@pytest.mark.parametrize("counts", [[-3], [-270_000], [-270_000] * 9, -270_000 - np.arange(9)])
@pytest.mark.parametrize("kind", ["quantiles", "ensemble"])
def test_one_negative_count_does_not_spoil_the_repair(kind, counts):
    rng = np.random.default_rng(0)
    size = np.r_[rng.uniform(8e4, 1e5, 9), 10 ** rng.uniform(1, 5, 2441)][:, None]
    levels = np.r_[0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99]
    original = tk.Quantiles(size * np.exp(0.3 * stats.norm.ppf(levels)), levels=levels)
    if kind == "ensemble":
        original = tk.Ensemble(size * rng.lognormal(0, 0.3, (2450, 30)))
    y = size[:, 0] * rng.lognormal(0, 0.5, 2450)
    spoiled = np.r_[counts, y[len(counts) : 450]]
    clean, repaired = (
        tk.LocalRecalibrator().fit(None, outcomes, original[:450]).recalibrate(None, original[450:])
        for outcomes in (y[:450], spoiled)
    )
    assert (repaired.samples if kind == "ensemble" else repaired.values).min() > 0
    assert repaired.loss(y[450:]).mean() == pytest.approx(clean.loss(y[450:]).mean(), rel=0.03)


@pytest.mark.parametrize(
    ("extra", "ends"),
    [
        pytest.param([], (0, 100), id="none"),
        pytest.param([-3, 250], (0, 100), id="a stray beyond each end"),
        pytest.param([-999] * 9, (0, 100), id="one event, nine times"),
        pytest.param([-1] * 200, (-1, 100), id="a usual outcome"),
        pytest.param([120] * 15 + [150] * 9, (0, np.inf), id="higher bins of a survey"),
        pytest.param(-np.arange(1, 21), (-np.inf, 100), id="a tail"),
    ],
)
def test_the_range_of_percentages(extra, ends):
    y = np.r_[np.linspace(-20, 120, 500).clip(0, 100), extra]
    assert OutcomeRange.learn(y, np.array([0.0, 50.0, 100.0]), y == -999)[:2] == ends


def test_a_group_whose_outcomes_are_negative_is_repaired():
    rng, levels = np.random.default_rng(0), [0.1, 0.5, 0.9]
    is_return = np.arange(2000) < 45
    y = np.where(is_return, -5, rng.normal(20, 4, 2000).round())
    original = tk.Quantiles(np.tile(stats.norm(20, 4).ppf(levels), (2000, 1)), levels=levels)
    repaired = tk.LocalRecalibrator().fit(is_return, y, original).recalibrate(is_return, original)
    assert repaired.values[0, 1] == pytest.approx(-5, abs=1)


def test_a_zero_stays_below_small_chances_if_the_fit_saw_none():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.01, 0.6, 1000)
    fix = tk.LocalRecalibrator().fit(None, rng.random(1000) < p, tk.Probabilities(p))
    zero, small = fix.recalibrate(None, tk.Probabilities([0, 1e-4])).p
    assert 0 < zero < small


def test_a_hundred_rows_narrow_quantiles_about_a_repaired_median():
    rng, scores = np.random.default_rng(0), stats.norm.ppf([0.1, 0.5, 0.9])
    x = rng.normal(size=100)
    original = tk.Quantiles(np.tile(2.06 * scores, (100, 1)), levels=[0.1, 0.5, 0.9])
    repaired = (
        tk.LocalRecalibrator().fit(x, rng.normal(2 * x, 0.5), original).recalibrate(x, original)
    )
    assert np.ptp(repaired.values, axis=1).mean() == pytest.approx(0.5 * np.ptp(scores), rel=0.3)


@pytest.mark.parametrize("n_columns", [1, 2])
def test_the_spread_follows_a_repaired_mean(n_columns):
    rng = np.random.default_rng(0)
    x, original = rng.normal(size=(2000, n_columns)), normal(2000, 2.06)
    fix = tk.LocalRecalibrator().fit(x, rng.normal(2 * x[:, 0], 0.5), original)
    assert np.median(fix.recalibrate(x, original).std) == pytest.approx(0.5, rel=0.07)


@pytest.mark.parametrize(("errors", "share"), [(stats.t(3), 0.03), (stats.lognorm(1), 0.1)])
def test_a_hundred_heavy_tailed_rows_seldom_narrow_a_right_spread(errors, share):
    """The errors have variance 1, so a spread s loses log(s) + (1 / s² - 1) / 2 on new rows."""
    rng, losses = np.random.default_rng(0), []
    for _ in range(150):
        y = (errors.rvs(106, random_state=rng) - errors.mean()) / errors.std()
        repaired = tk.LocalRecalibrator().fit(None, y, normal(106)).recalibrate(None, normal(1))
        losses.append(np.log(repaired.std) + ((1 + repaired.mean**2) / repaired.std**2 - 1) / 2)
    assert np.mean(np.array(losses) > 0.05) <= share
    assert np.mean(losses) < share / 5


def test_a_hundred_rows_still_narrow_a_spread_that_is_far_too_wide():
    y = np.random.default_rng(0).normal(size=100)
    fix = tk.LocalRecalibrator().fit(None, y, normal(100, 4))
    assert 1 < fix.recalibrate(None, normal(1, 4)).std.item() < 1.5


@pytest.mark.parametrize("method", ["stack", "ridge", "platt"])
def test_an_interrupted_refit_leaves_the_old_repair_whole(method, monkeypatch):
    rng = np.random.default_rng(0)
    x, original = rng.normal(size=(300, 2)), tk.Probabilities(rng.uniform(0.1, 0.5, 300))
    fix = FOR_CLASSES[method].fit(x, rng.random(300) < 0.6, original)
    before = fix.to_dataset()

    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("trustkit.recalibration.fitted.band_rows", interrupt)  # the last step
        fix.fit(x[:200, 0], rng.random(200) < 0.1, original[:200])
    assert fix.to_dataset().identical(before)


@pytest.mark.parametrize("is_in_x", [False, True])
def test_a_groups_band_holds_its_bias_and_is_narrow_if_x_tells_the_group(is_in_x):
    rng, original = np.random.default_rng(0), tk.Probabilities(np.full(4000, 0.4))
    held, widths = [], []
    for _ in range(10):
        is_woman = rng.random(4000) < 0.2
        x = np.column_stack([rng.normal(size=(4000, 2)), is_woman])[:, : 2 + is_in_x]
        fix = tk.LocalRecalibrator().fit(x, rng.random(4000) < 0.42 - 0.1 * is_woman, original)
        band = fix.group_bias(x, original, is_woman)
        held.append((band.lower < [0.02, -0.08]) & (band.upper > [0.02, -0.08]))
        widths.append(band.upper[1] - band.lower[1])
    assert np.sum(held) >= 17  # of 20; a 95% band falls short of that once in 60 times
    plain_width = 2 * 1.96 * np.sqrt(0.32 * 0.68 / 800)
    assert (np.mean(widths) < 1.5 * plain_width) == is_in_x


def test_the_share_of_a_group_that_columns_reveal():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(3000, 3))
    told, untold = np.digitize(table[:, 1], [-1, 0.5]), 1 * (rng.random(3000) < 0.2)
    np.testing.assert_allclose(recognised_shares(table, told, 3), 1, atol=0.01)
    np.testing.assert_allclose(recognised_shares(table, untold, 2), [0.8, 0.2], atol=0.05)


def test_bands_hold_a_thin_ring_that_the_fit_blurs():
    rng, original, held = np.random.default_rng(0), tk.Probabilities(np.full(4000, 0.4)), []
    for _ in range(3):
        x = rng.uniform(-1, 1, (4000, 2))
        true = 0.3 * (abs(np.hypot(*x.T) - 0.6) < 0.07)
        band = (
            tk.LocalRecalibrator().fit(x, rng.random(4000) < 0.4 + true, original).bias(x, original)
        )
        is_held = ((band.lower <= true) & (true <= band.upper)).values
        held.append([is_held[true > 0].mean(), is_held.mean()])
    in_ring, overall = np.mean(held, axis=0)
    assert in_ring > 0.8
    assert overall > 0.93


@pytest.mark.parametrize("method", ["stack", "ridge", "isotonic"])
def test_an_estimate_lies_well_inside_its_band(method):
    """The fault is too faint for the default to correct, and the others follow the noise."""
    rng = np.random.default_rng(0)
    x, original = rng.normal(size=(2000, 2)), tk.Probabilities(rng.uniform(0.3, 0.5, 2000))
    fix = FOR_CLASSES[method].fit(x, rng.random(2000) < original.p + 0.02, original)
    band = fix.bias(x, original)
    place = (band.bias - band.lower) / (band.upper - band.lower)
    assert 0.02 < place.min() < place.max() < 0.98


def test_a_repair_does_not_read_the_last_bits_of_a_prediction():
    rng, levels = np.random.default_rng(0), [0.1, 0.5, 0.9]
    x = rng.normal(size=(1000, 2))
    values = x[:, :1] + stats.norm.ppf(levels)
    y = rng.normal(x[:, 0] + 2 * (x[:, 0] * x[:, 1] > 0), 1 + abs(x[:, 0]))
    original = tk.Quantiles(values, levels=levels)
    nudged = tk.Quantiles(np.nextafter(values, [np.inf, -np.inf, np.inf]), levels=levels)
    fix = tk.LocalRecalibrator().fit(x, y, original)
    np.testing.assert_allclose(
        *(fix.recalibrate(x, q).values for q in (original, nudged)), atol=1e-9
    )


@pytest.mark.filterwarnings("error")
def test_one_prediction_for_all_rows_does_not_look_reversed():
    rng = np.random.default_rng(0)
    for chances in rng.dirichlet([3, 3, 3], 20):
        y, original = rng.choice(3, 1000, p=chances), tk.Probabilities(np.tile(chances, (1000, 1)))
        repaired = tk.GlobalRecalibrator(method="histogram").fit(None, y, original)
        shares = np.bincount(y) / 1000
        np.testing.assert_allclose(repaired.recalibrate(None, original[:1]).p, [shares])
