"""An audited row keeps its region and estimates when it is located again."""

import numpy as np

import trustkit as tk


def test_a_row_is_known_though_its_prediction_differs_in_the_last_bit():
    rng = np.random.default_rng(0)
    x, mean = rng.normal(size=(400, 2)), rng.normal(size=400)
    result = tk.audit(x, rng.normal(mean + x[:, 0]), tk.Normal(mean, std=1), n_resamples=39)
    again = tk.locate(result, x, tk.Normal(np.nextafter(mean, np.inf), std=1))
    np.testing.assert_array_equal(again.sample_bias, result.sample_bias)
    other = tk.locate(result, x, tk.Normal(mean + 0.001, std=1))
    assert (other.sample_bias.values != result.sample_bias.values).mean() > 0.9
