import numpy as np
import pandas as pd

from trustkit.auditing.sentences import describe_place
from trustkit.regions.rules import Range
from trustkit.rows.features import as_features

DAYS = pd.date_range("2020-01-01", periods=101)
FEATURES = as_features({"day": DAYS.repeat(101), "depth": np.tile(np.arange(101), 101)})
TWO_RULES = [(Range((0,), 0, 1),), (Range((1,), 0, 1),)]


def square(day, depth, reach):
    offsets = FEATURES.values - FEATURES.values[0] - (day, depth)
    return (abs(offsets) <= reach).all(axis=1)


def test_a_scattered_patch_names_where_most_of_it_lies():
    rows = square(10, 80, reach=5) | square(90, 10, reach=2)
    assert describe_place(TWO_RULES, FEATURES.columns, FEATURES.values, rows) == (
        "a patch within day 2020-01-06 to 2020-04-02 and depth 8 to 85 "
        "(densest near day 2020-01-11, depth 80)"
    )


def test_a_patch_that_fills_its_extent_needs_no_landmark():
    place = describe_place(TWO_RULES, FEATURES.columns, FEATURES.values, square(10, 80, reach=5))
    assert place == "a patch within day 2020-01-06 to 2020-01-16 and depth 75 to 85"
