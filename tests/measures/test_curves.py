import numpy as np
import pytest

import trustkit as tk
from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import evidence_of
from trustkit.rows.checked import check_rows


def band_widths(y, prediction, clusters=None):
    rows = check_rows(None, y, prediction, clusters=clusters)
    curve = curve_of(evidence_of(rows, np.random.default_rng(0)))
    return (curve["upper"] - curve["lower"]).values


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_copies_within_a_cluster_do_not_narrow_the_band(kind):
    rng = np.random.default_rng(0)
    p = rng.uniform(0.3, 0.7, 400)
    if kind == "numbers":
        y, prediction = rng.normal(p), tk.Normal(p, std=1)
    else:
        y, prediction = rng.random(400) < p, tk.Probabilities(p)
    copies = np.repeat(np.arange(400), 8)
    widths = band_widths(y[copies], prediction[copies], clusters=copies)
    np.testing.assert_allclose(widths, band_widths(y, prediction), rtol=0.02)
