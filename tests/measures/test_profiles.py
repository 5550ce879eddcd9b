import numpy as np
import pandas as pd

from trustkit.measures.profiles import profile_at, profile_points
from trustkit.rows.design import SamplingDesign


def test_a_profile_equals_pandas_means_within_quantile_bins():
    x, predicted, observed = np.random.default_rng(0).normal(size=(3, 600))
    point = profile_points(x, is_category=False)
    profile = profile_at(point, x, predicted, observed, SamplingDesign(600))
    table = pd.DataFrame({"x": x, "p": predicted, "y": observed, "error": observed - predicted})
    bins = table.groupby(pd.qcut(x, 6), observed=True)
    np.testing.assert_allclose(np.transpose(profile[:3]), bins[["x", "p", "y"]].mean())
    np.testing.assert_allclose(profile.margin, 2 * bins["error"].sem())


def test_copies_within_a_cluster_do_not_narrow_the_margin():
    errors = np.random.default_rng(0).normal(size=30)
    clusters = np.repeat(np.arange(30), 10)
    point = np.zeros(300, dtype=int)
    design = SamplingDesign(300, clusters=clusters)
    profile = profile_at(point, point, np.zeros(300), errors[clusters], design)
    np.testing.assert_allclose(profile.margin, 2 * pd.Series(errors).sem())
