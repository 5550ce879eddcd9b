import numpy as np
import pandas as pd

from trustkit.measures.profiles import profile_along


def test_a_profile_equals_pandas_means_within_quantile_bins():
    x, predicted, observed = np.random.default_rng(0).normal(size=(3, 600))
    profile = profile_along(x, predicted, observed, is_category=False)
    table = pd.DataFrame({"x": x, "p": predicted, "y": observed, "error": observed - predicted})
    bins = table.groupby(pd.qcut(x, 6), observed=True)
    np.testing.assert_allclose(np.transpose(profile[:3]), bins[["x", "p", "y"]].mean())
    np.testing.assert_allclose(profile.margin, 2 * bins["error"].sem())
