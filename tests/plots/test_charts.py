import numpy as np
import pytest
import xarray as xr

import trustkit as tk
from tests.plots.cases import drawn, elce_tested, legend, painted, ticks, voronoi
from trustkit.plots.shading import DIVERGING
from trustkit.plots.text import literal


def estimates(dim, values, **more):
    values = np.array(values, float)
    columns = {"bias": values, "lower": values - 0.1, "upper": values + 0.2, **more}
    return xr.Dataset({name: (dim, column) for name, column in columns.items()})


def test_the_cdf_is_the_share_of_cells_and_the_threshold_meets_it():
    result = voronoi(500)
    plot = tk.plots.distance_cdf(result)
    cdf, marker = drawn(plot, "Step")[0], drawn(plot, "Line")[0]
    shares = (result.cell_distance.values <= cdf["x"][5:, None]).mean(axis=1)
    np.testing.assert_allclose(cdf["y"][5:], shares)
    assert (marker["x"][1], marker["y"][1]) == (result.threshold, 0.5)


def test_the_null_histogram_holds_every_resample_and_the_statistic():
    test = elce_tested()
    plot = tk.plots.null_histogram(test)
    assert drawn(plot, "Quad")[0]["top"].sum() == 199
    assert drawn(plot, "VSpan")[0]["x"][0] == test.statistic
    assert plot.x_range.start < test.null_distribution.min() < test.statistic < plot.x_range.end


def test_a_bound_has_no_histogram():
    test = tk.elce_test([0, 1, 2], [0, 1, 1], tk.Probabilities([0.5] * 3), null="bound")
    with pytest.raises(ValueError, match="no null distribution"):
        tk.plots.null_histogram(test)


def test_calibration_plots_skip_empty_bins_and_name_their_curves():
    curve = tk.calibration_curve([0, 1, 1], tk.Probabilities([0.2, 0.2, 0.9]))
    plot = tk.plots.calibration_plot({"before": curve, "after": curve})
    dots = drawn(plot, "Scatter")[0]
    assert (dots["predicted"].tolist(), dots["observed"].tolist()) == ([0.2, 0.9], [0.5, 1])
    assert legend(plot)[:2] == ["before", "after"]


def test_bins_of_few_rows_are_faint_and_not_joined():
    p = [0.15] * 10 + [0.55] * 9 + [0.85] * 10
    plot = tk.plots.calibration_plot(tk.calibration_curve([1] * 29, tk.Probabilities(p)))
    assert drawn(plot, "Line")[1]["predicted"] == pytest.approx([0.15, 0.85])
    assert (drawn(plot, "Scatter")[0]["alpha"] < 1).tolist() == [False, True, False]
    assert legend(plot)[-1] == "under 10 rows"


def test_a_bias_map_is_centred_on_no_bias():
    plot = tk.plots.bias_map([[0, 0], [1, 0], [0, 1]], estimates("sample", [-0.3, 0, 0.3]))
    assert painted(plot)["colors"].tolist() == [DIVERGING[k].upper() for k in (0, 40, -1)]


def test_a_bias_curve_is_a_line_only_if_the_column_decides_the_estimate():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    band = drawn(tk.plots.bias_map(x, estimates("sample", np.sin(x))), "VArea")[0]
    np.testing.assert_allclose(band["upper"], np.sin(np.sort(x)) + 0.2)
    assert not drawn(tk.plots.bias_map(x, estimates("sample", noise)), "VArea")


def test_a_recalibrators_output_is_drawn_with_classes_and_omitted_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 2)), rng.choice(list("abc"), 200)
    prediction = tk.Probabilities(np.tile([0.6, 0.2, 0.2], (200, 1)), classes=list("abc"))
    fix = tk.LocalRecalibrator().fit(x, y, prediction)
    x[3, 0] = np.nan
    with pytest.warns(UserWarning, match="1 of 200"):
        bias = fix.bias(x, prediction, nan_policy="omit")
    plot = tk.plots.bias_map(x, bias, aspect="b")
    np.testing.assert_allclose(painted(plot)["x"], np.delete(x[:, 0], 3), rtol=1e-6)
    assert plot.right[0].title.startswith("b: ")
    with pytest.raises(ValueError, match="aspect must be one of"):
        tk.plots.bias_map(x, bias, aspect="spread")
    with pytest.raises(ValueError, match="has 9 against"):
        tk.plots.bias_map(x[:9], bias)


def test_groups_line_up_by_name_across_series():
    before = estimates("group", [0.1, 0.2], n_samples=[5, 6], group=["a", "b"])
    after = estimates("group", [0.3], n_samples=[6], group=["b"])
    plot = tk.plots.group_bias_plot({"before": before, "after": after})
    names = ticks(plot.yaxis).labels
    found = [
        (names[round(y)], estimate)
        for dots in drawn(plot, "Scatter")
        for y, estimate in zip(dots["place"], dots["estimate"], strict=True)
    ]
    assert found == [("a", 0.1), ("b", 0.2), ("b", 0.3)]


@pytest.mark.parametrize("text", ["$$a$$", "$$$a$$$", r"\[a\]", r"\(a\)", "US$ 5"])
def test_labels_keep_their_letters_but_no_tex_delimiter(text):
    assert literal(text).replace("\u2060", "") == text
    assert not any(delimiter in literal(text) for delimiter in ("$$", r"\[", r"\("))


def test_the_chances_of_a_rare_event_fill_the_plot():
    curve = tk.calibration_curve([0] * 98 + [1] * 2, tk.Probabilities([0.02] * 100))
    assert 0.02 < tk.plots.calibration_plot(curve).x_range.end < 0.05


def test_a_histogram_is_drawn_against_what_each_bin_expects():
    quantiles = tk.Quantiles([[0, 1]] * 10, levels=[0.1, 0.5])
    histogram = tk.rank_histogram([-1] * 2 + [0.5] * 4 + [2] * 4, quantiles)
    bars, band = drawn(tk.plots.histogram_plot(histogram), "Quad")
    np.testing.assert_allclose(bars["top"], [2, 1, 0.8])
    assert (band["bottom"] < 1).all() and (band["top"] > 1).all()
