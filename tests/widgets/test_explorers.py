import ipywidgets
import numpy as np
import pytest
import xarray as xr
from bokeh.events import Tap
from scipy import stats

import trustkit as tk
from tests.plots.cases import MARKUP, TEX, audited, disc, drawn, elce_tested, mixed, voronoi


def control(explorer, description):
    bars = [child for child in explorer.children if "trustkit-controls" in child._dom_classes]
    return next(widget for widget in bars[0].children if widget.description == description)


def tap(explorer, x, y):
    plot = explorer._map.figure
    plot._trigger_event(Tap(plot, x=x, y=y))


def reloaded(result, folder):
    result.to_netcdf(folder / "result.nc")
    return xr.load_dataset(folder / "result.nc")


def test_the_result_equals_what_the_plain_functions_return(tmp_path):
    x, y, base, reference = disc(500)
    explorer = tk.explore(reloaded(voronoi(500), tmp_path))
    seen = []
    explorer.observe(lambda change: seen.append(change["new"].threshold_quantile.item()), "result")
    control(explorer, "Threshold quantile").value = 0.3
    explorer.min_cells = 4
    expected = tk.trust_regions(x, y, base, reference, quantile=0.3, min_cells=4, rng=1)
    xr.testing.assert_equal(explorer.result, expected)
    control(explorer, "Swap base and reference").value = True
    expected = tk.trust_regions(x, y, reference, base, quantile=0.3, min_cells=4, rng=1)
    xr.testing.assert_allclose(explorer.result, expected)
    assert (seen, control(explorer, "Outlier below (cells)").value) == ([0.3] * 3, 4)


def test_the_sliders_stops_are_those_that_the_p_values_hold_over():
    explorer = tk.explore(voronoi(500))
    slider = control(explorer, "Threshold quantile")
    result = explorer.result
    corrected = np.minimum(result.pvalue * len(slider.options), 1)
    np.testing.assert_allclose(result.pvalue_any_threshold, corrected)
    assert explorer.color == "verdict_any_threshold"
    assert "drag it freely" in explorer._summary.value
    explorer.quantile = 0.123
    assert "not one of the stops" in explorer._summary.value


def test_a_given_threshold_is_kept_until_the_slider_moves():
    explorer = tk.explore(tk.trust_regions(*disc(500), threshold=0.02), min_cells=3)
    assert (explorer.quantile, explorer.result.threshold) == (None, 0.02)
    control(explorer, "Threshold quantile").index = 10
    assert explorer.result.threshold == explorer.result.cell_distance.median()


@pytest.mark.parametrize("n_rows", [500, 2000])
def test_a_tap_selects_rows_by_label_and_the_selection_follows_its_cell(n_rows):
    x, y, base, _ = disc(n_rows)
    explorer = tk.explore(voronoi(n_rows))
    tap(explorer, -1, 0.5)
    for explorer.quantile in (0.5, 0.2, 0.8):
        inside = (
            explorer.result.sample_region == tk.locate(explorer.result, [[-1, 0.5]])[0]
        ).values
        assert explorer.selection.tolist() == x.index[inside].tolist()
        shown = drawn(explorer._calibration.figure, "Scatter")[0]["observed"]
        np.testing.assert_array_equal(
            shown, tk.calibration_curve(y[inside], base[inside]).observed[0]
        )
    tap(explorer, -1, 0.5)
    assert (explorer.region, len(explorer.selection)) == (None, 0)


def test_every_colouring_paints_a_different_map():
    explorer = tk.explore(voronoi(2000))
    pictures = {}
    for _, color in control(explorer, "Colour").options:
        explorer.color = color
        pictures[color] = drawn(explorer._map.figure, "Image")[0]["shade"][0].tobytes()
    assert len({pictures[name] for name in ("verdict", "uce", "anees", "distance", "bias")}) == 5


def test_the_button_steps_from_the_worst_region():
    explorer = tk.explore(voronoi(500))
    control(explorer, "Next worst region").click()
    assert explorer.region == explorer.result.pvalue.argmin("region")


def test_an_error_or_a_warning_in_a_step_reaches_the_status_line(monkeypatch):
    x, y, base, _ = disc(500)
    reference = tk.Normal(np.maximum(x.east + 1, 0).to_numpy(), std=1)
    explorer = tk.explore(tk.trust_regions(x, y, base, reference))
    explorer.quantile = 0.1
    assert "threshold is zero" in explorer.status
    with monkeypatch.context() as patch, pytest.raises(KeyError):
        patch.setattr(explorer, "_scored_at", lambda **_: {}["<b>"])
        explorer.quantile = 0.6
    assert "out of date" in explorer.status
    assert "&lt;b&gt;" in explorer._status.value
    explorer.quantile = 0.7
    assert explorer.status == explorer._status.value == ""


@pytest.mark.parametrize(
    ("state", "error", "message"),
    [
        ({"quantile": 50}, ValueError, "between 0 and 1"),
        ({"min_cells": 0}, ValueError, "at least 1"),
        ({"color": "red"}, ValueError, "color must be one of"),
        ({"region": 999}, ValueError, "region must be None or from 0"),
        ({"bandwidth": 1}, TypeError, "options are"),
    ],
)
def test_bad_state_is_refused(state, error, message):
    with pytest.raises(error, match=message):
        tk.explore(voronoi(500), **state)


def test_findings_are_listed_in_order_and_linked_to_the_map(tmp_path):
    result = reloaded(audited(), tmp_path)
    explorer = tk.explore(result, columns=["day", TEX])
    assert explorer._ranking.options[1] == (result.description.values[0], 0)
    explorer._ranking.index = 1
    assert explorer.selection.tolist() == np.flatnonzero(result.sample_region == 0).tolist()
    assert explorer.columns == ("day", MARKUP)  # The finding's own column comes into view.
    dots = drawn(explorer._map.figure, "Scatter")[0]
    tap(explorer, dots["x"][0], dots["y"][0])
    assert explorer._ranking.value == result.sample_region[dots["unit"][0]] != 0


def test_the_column_menus_swap_axes_and_offer_a_curve():
    explorer = tk.explore(audited(), columns=["day", TEX])
    control(explorer, "Across").value = TEX
    assert explorer.columns == (TEX, "day")
    control(explorer, "Up").value = ""
    assert explorer.columns == (TEX,)
    assert explorer._map.figure.yaxis.axis_label.startswith("outcome")


def test_the_p_value_at_a_bandwidth_is_the_plain_tests(tmp_path):
    x, _, base, _ = disc(300)
    y = np.random.default_rng(3).normal(size=300)
    test = tk.elce_test(x, y, base, n_resamples=199, rng=4)
    explorer = tk.explore(reloaded(test, tmp_path))
    for control(explorer, "Bandwidth").index in (2, 7):
        plain = tk.elce_test(x, y, base, bandwidth=explorer.bandwidth, n_resamples=199, rng=4)
        assert explorer.pvalue == pytest.approx(float(plain.pvalue), abs=0.011)
        observed = drawn(explorer._null.figure, "Line")[0]["x"][0]
        assert observed == pytest.approx(float(plain.statistic), rel=0.02)
    assert f"Overall p = {float(test.pvalue):.3g}" in explorer._summary.value
    assert "Only the overall p-value survives" in explorer._summary.value


def test_the_bias_map_finds_the_fault_where_it_is():
    x, y, base, _ = disc(2000)
    explorer = tk.explore(tk.elce_test(x * [1, -1], y, base, n_resamples=19), bandwidth=0.5)
    shades = drawn(explorer._bias.figure, "Image")[0]["shade"][0]
    row, column = np.unravel_index(shades.argmax(), shades.shape)
    assert explorer.aspect == "spread"
    assert np.hypot(column / 16 - 2 - 1, row / 16 - 2 + 1) < 0.8


def test_only_the_sliders_move_the_picture():
    x, y, *_ = disc(400)
    members = tk.Ensemble(np.random.default_rng(8).normal(size=(400, 8)))  # Ranks are randomised.
    explorer = tk.explore(tk.elce_test(x, y, members, n_resamples=19))
    pictures = []
    for explorer.strength in (1.0, 100.0, 1.0):
        after = drawn(explorer._marginal.figure, "Scatter")[1]["observed"]
        pictures.append([*after, *drawn(explorer._local.figure, "Scatter")[0]["after"]])
    assert pictures[0] == pictures[2] != pictures[1]


def kinds(n_rows):
    rng = np.random.default_rng(6)
    zeros, y = np.zeros(n_rows), rng.normal(size=n_rows)
    return {
        "classes": (rng.integers(0, 3, n_rows), tk.Probabilities(rng.dirichlet([3] * 3, n_rows))),
        "ensemble": (y, tk.Ensemble(rng.normal(size=(n_rows, 8)))),
        "interval": (y, tk.Interval(zeros - 1, zeros + 1, level=0.9)),
        "counts": (rng.poisson(3, n_rows), tk.Distribution(stats.poisson(zeros + 2))),
        "vector": (rng.normal(size=(n_rows, 2)), tk.Normal(np.zeros((n_rows, 2)), cov=np.eye(2))),
    }


@pytest.mark.parametrize("kind", list(kinds(20)))
def test_every_kind_of_prediction_can_be_explored_and_reported(kind, tmp_path):
    x, (y, prediction) = mixed(200)[0], kinds(200)[kind]
    for call in (tk.audit, tk.elce_test):
        result = call(x, y, prediction, n_resamples=19, rng=0)
        explorer = tk.explore(result, columns=["day", MARKUP])
        explorer.columns = MARKUP
        assert explorer.status == ""
        tk.report(result, tmp_path / "report.html")
        assert "200 rows" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("columns", [["east"], ["east", "north", "up"]])
def test_voronoi_regions_of_one_and_three_inputs_follow_the_slider(columns):
    x, *rest = disc(300)
    explorer = tk.explore(tk.trust_regions(x.assign(up=x.north[::-1].values)[columns], *rest))
    explorer.color = "n_samples"
    before = drawn(explorer._map.figure, "Scatter")[0]["shade"]
    explorer.quantile = 0.9
    assert (drawn(explorer._map.figure, "Scatter")[0]["shade"] != before).any()


def test_closing_releases_the_figures():
    explorer = tk.explore(elce_tested())
    assert isinstance(explorer, ipywidgets.VBox)
    assert repr(explorer) == "<Explorer: ELCE test>"
    explorer.close()
    assert explorer._view.comm is None
