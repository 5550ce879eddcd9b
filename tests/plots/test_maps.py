import numpy as np
import pandas as pd
import pytest
from bokeh.events import RangesUpdate
from scipy.spatial.distance import cdist

import trustkit as tk
from tests.plots.cases import MARKUP, TEX, audited, colors, disc, drawn, legend, segments, voronoi
from trustkit.plots import cells, marks
from trustkit.plots.cuts import tree_cuts
from trustkit.plots.shading import DARKENED, EMPTY, Scale
from trustkit.plots.style import VERDICT_COLORS
from trustkit.regions.trees import descend


def pixel_centres(image):
    rows, columns = np.indices(image["shade"][0].shape) + 0.5
    x = image["x"][0] + columns / columns.shape[1] * image["dw"][0]
    return np.stack([x, image["y"][0] + rows / rows.shape[0] * image["dh"][0]], axis=-1)


def verdict_colors(result, points):
    return [VERDICT_COLORS[verdict] for verdict in tk.locate(result, points).verdict.values]


def test_a_small_map_has_true_polygons_in_their_verdicts_colours():
    result = voronoi(500)
    plot = tk.plots.region_map(result)
    patches = drawn(plot, "Patches")[0]
    corners = list(zip(patches["xs"], patches["ys"], strict=True))
    areas = [abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in corners]
    np.testing.assert_allclose(areas, result.area)
    middles = [(x.mean(), y.mean()) for x, y in corners]
    assert colors(plot, patches["shade"]).tolist() == verdict_colors(result, middles)
    assert ((patches["hatch"] > 0) == result.is_outlier.values[result.cell_region]).all()
    assert (plot.xaxis.axis_label, plot.yaxis.axis_label) == ("east", "north")


@pytest.mark.parametrize("columns", [["east", "north"], ["north", "east"]])
def test_a_large_map_is_an_image_that_is_drawn_again_on_zoom(columns):
    result = voronoi(2000)
    plot = tk.plots.region_map(result, columns=columns)
    for zoom in (None, RangesUpdate(plot, x0=0.5, x1=9, y0=-1, y1=0.8)):
        if zoom:
            plot._trigger_event(zoom)
        image = drawn(plot, "Image")[0]
        points = pd.DataFrame(pixel_centres(image)[::17, ::17].reshape(-1, 2), columns=columns)
        nearest = cdist(points[["east", "north"]], result.site).argmin(axis=1)
        assert (image["unit"][0][::17, ::17].ravel() == nearest).all()
        shades = image["shade"][0][::17, ::17].ravel() % DARKENED
        assert colors(plot, shades).tolist() == verdict_colors(result, points)
    assert (image["x"], image["y"], image["dh"]) == ([0.5], [-1], [1.8])
    assert image["x"][0] + image["dw"][0] == pytest.approx(plot.x_range.end)


def test_lines_follow_region_borders_and_hatch_only_outliers():
    result = voronoi(2000)
    hatching, outline, selected = map(segments, drawn(tk.plots.region_map(result), "MultiLine"))
    sides = result.cell_region.values[result.edge_cells]
    np.testing.assert_array_equal(outline, result.edge_segment[sides[:, 0] != sides[:, 1]])
    assert len(selected) == 0
    lengths = np.linalg.norm(hatching[:, 1] - hatching[:, 0], axis=1)
    under = tk.locate(result, hatching[lengths > 0.03].mean(axis=1)).values
    assert result.is_outlier.values[under].all()
    # Evenly spaced lines have a total length in proportion to the area that they cover.
    area = result.area.values[result.is_outlier.values[result.cell_region]].sum()
    gap = cells.HATCH_SPACING * 4.16 / 480 / np.sqrt(2)
    assert lengths.sum() * gap == pytest.approx(area, rel=0.1)


def test_too_many_walls_are_drawn_into_the_image(monkeypatch):
    result = voronoi(2000)
    plain = drawn(tk.plots.region_map(result), "Image")[0]
    monkeypatch.setattr(cells, "MAX_WALLS", 10)
    plot = tk.plots.region_map(result)
    region = result.cell_region.values[plain["unit"][0]]
    is_border = np.diff(region, axis=1) != 0
    assert len(drawn(plot, "MultiLine")[1]["xs"][0]) == 0
    assert (drawn(plot, "Image")[0]["shade"][0][:, 1:][is_border] >= DARKENED).all()


def test_reach_veils_what_is_far_from_every_row():
    regions = tk.merge_regions(tk.tessellate([[1, 1], [2, 1]], bounds=[(0, 8), (0, 4)]), [1, 2])
    veil = drawn(tk.plots.region_map(regions, reach=0.5), "Image")[0]["image"][0]
    assert (veil == 0).mean() * 32 == pytest.approx(2 * np.pi * 0.5**2, rel=0.03)
    assert (veil[160, 80], veil[160, 400]) == (0, 15)


def test_rows_of_an_audit_lie_at_their_dates_and_categories():
    result = audited()
    plot = tk.plots.region_map(result, columns=["day", MARKUP])
    dots = drawn(plot, "Scatter")[0]
    x = result.x.values[dots["unit"]]
    np.testing.assert_array_equal(dots["x"], x[:, 0] * 86_400_000)
    np.testing.assert_array_equal(np.round(dots["y"]), x[:, 1])
    verdicts = result.verdict.values[result.sample_region.values[dots["unit"]]]
    assert colors(plot, dots["shade"]).tolist() == [VERDICT_COLORS[v] for v in verdicts]
    assert type(plot.xaxis[0]).__name__ == "DatetimeAxis"
    assert plot.yaxis.formatter.args["names"][0] == TEX


def test_an_audit_is_drawn_over_the_columns_of_its_findings():
    x, y, base, _ = disc(1500)
    x = x.assign(idle=np.random.default_rng(5).normal(size=1500))[["idle", "east", "north"]]
    plot = tk.plots.region_map(tk.audit(x, y, base, n_resamples=99, rng=1))
    assert (plot.xaxis.axis_label, plot.yaxis.axis_label) == ("east", "north")


@pytest.mark.parametrize(("n_faulty", "on_top"), [(40, 40), (500, 20)])
def test_faulty_rows_lie_on_top_only_while_they_are_few(n_faulty, on_top):
    is_faulty = np.arange(1000) >= 1000 - n_faulty
    y = is_faulty | (np.arange(1000) % 2 == 0)
    scored = tk.score_regions(tk.group_regions(is_faulty), y, tk.Probabilities([0.5] * 1000))
    last = drawn(tk.plots.region_map(scored), "Scatter")[0]["unit"][-40:]
    assert abs(is_faulty[last].sum() - on_top) < 10


def test_many_rows_become_an_image_of_dots(monkeypatch):
    monkeypatch.setattr(marks, "MAX_DOTS", 100)
    x, y, base, _ = disc(500)
    image = drawn(tk.plots.region_map(tk.score_regions(tk.kdtree_regions(x), y, base)), "Image")[0]
    unit = image["unit"][0]
    assert ((unit < 0) == (image["shade"][0] == EMPTY)).all()
    assert len(np.unique(unit)) > 490
    assert np.abs(pixel_centres(image)[unit >= 0] - x.to_numpy()[unit[unit >= 0]]).max() < 0.05


def test_one_column_gets_curves_of_mean_prediction_and_outcome():
    groups = tk.group_regions(list("aabbbb"))
    scored = tk.score_regions(groups, [0, 1, 1, 1, 1, 0], tk.Probabilities([0.1, 0.3] + [0.9] * 4))
    plot = tk.plots.region_map(scored)
    predicted, bars = drawn(plot, "Segment")
    np.testing.assert_allclose(predicted["y0"], [0.2, 0.9])
    np.testing.assert_allclose(bars["y0"], [0.5 - 2 * 0.4, 0.75 - 2 * 0.25])
    assert {"mean prediction", "mean outcome ± 2 s.e."} <= set(legend(plot))


@pytest.mark.parametrize("make", [tk.kdtree_regions, tk.balltree_regions])
def test_a_trees_cuts_part_its_leaves(make):
    tree = make(disc(500)[0] * [1, 30])
    cuts = tree_cuts(tree, np.array([[-2, 2], [-60, 60]]))
    assert len(cuts) == tree.sizes["region"] - 1
    across = 1e-6 * (cuts[:, 1] - cuts[:, 0])[:, ::-1] * [1, -1]
    for share in (0.01, 0.37, 0.99):
        points = cuts[:, 0] + share * (cuts[:, 1] - cuts[:, 0])
        assert (descend(tree, points + across) != descend(tree, points - across)).all()


def test_cell_map_averages_rows_that_share_a_cell():
    tessellation = tk.tessellate([[0, 0], [1, 2], [0, 0], [2, 1]])
    plot = tk.plots.cell_map(tessellation, [0, 10, 4, 0], limits=(0, 10))
    shades = drawn(plot, "Patches")[0]["shade"][tessellation.sample_cell]
    assert shades.tolist() == [16, 80, 16, 0]


@pytest.mark.parametrize(
    ("values", "centre", "expected"),
    [
        ([3.1, 7.2], None, (3.0, 7.5, False, False)),
        ([-0.2, 0.13], 0, (-0.2, 0.2, False, True)),
        ([0, 0.002, 0.003, 50], None, (-2, 2, True, False)),
        ([0.5, 9], 1, (-1, 1, True, True)),
        ([2, 2, np.nan, np.inf], None, (2, 2.1, False, False)),
    ],
)
def test_scales_have_round_limits(values, centre, expected):
    scale = Scale.fit(np.array(values), "", centre=centre)
    assert (scale.low, scale.high, scale.log, scale.diverging) == pytest.approx(expected)


def test_the_legend_explains_what_is_shown():
    marks_of_cells = ["outliers", "region border", "rows"]
    assert legend(tk.plots.region_map(voronoi(500))) == [*VERDICT_COLORS, *marks_of_cells]
    plot = tk.plots.region_map(voronoi(500), color="uce")
    assert legend(plot) == marks_of_cells
    assert (plot.right[0].visible, plot.right[0].title) == (True, "UCE")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "ece"}, "color must be one of"),
        ({"columns": ["east", "up"]}, "must be one of .'east', 'north'"),
        ({"columns": ["east", "east"]}, "two different"),
        ({"color": "uce", "limits": (1, 0)}, "low < high"),
        ({"color": "bias", "log": True}, "at least 0"),
        ({"reach": -1}, "reach must be a positive"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tk.plots.region_map(voronoi(500), **options)
