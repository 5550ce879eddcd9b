import numpy as np

import trustkit as tk
from tests.plots.cases import MARKUP, audited, drawn, units


def test_the_stake_is_each_gain_with_its_interval():
    result = audited()
    plot = tk.plots.stake_plot(result)
    assert plot.yaxis.tags[3] == ["local repair on top", "global repair"]
    np.testing.assert_array_equal(drawn(plot, "Scatter")[0]["x"], result.gain[:0:-1])
    np.testing.assert_array_equal(drawn(plot, "Segment")[0]["x0"], result.gain_lower[:0:-1])


def test_the_first_profile_puts_the_faulty_category_at_its_own_name():
    plot = tk.plots.profile_plots(audited())[0]
    points, (_, _, places, names, _) = drawn(plot, "Scatter")[0], plot.yaxis.tags
    worst = points["y"].argmax()
    assert plot.title.text == f"1. {MARKUP}"
    assert names[places.index(points["x"][worst])].startswith("<img")
    assert points["lower"][worst] < 0.35 < points["upper"][worst]


def test_the_fault_shows_before_the_repair_and_not_after():
    maps = tk.plots.repair_maps(audited(), columns=[MARKUP])
    before, after = (abs(units(plot)["shade"].astype(int) - 40).max() for plot in maps)
    assert before > 30 and after < 10
