"""An aspect's role says what it measures, whatever its label is."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import trustkit as tk
from trustkit.predictions.aspects import (
    Aspect,
    Family,
    Role,
    saved_checks,
    score_column,
    score_columns,
)

N = 60
RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=N)
AWKWARD_OUTPUTS = pd.DataFrame({"salt and pepper": NUMBERS, "cost of oil": -NUMBERS})
CASES = {
    "classes": (np.arange(N) % 3, tk.Probabilities(np.full((N, 3), 1 / 3))),
    "counts": (np.arange(N) % 3, tk.Distribution(stats.poisson(np.ones(N)))),
    "ensemble": (NUMBERS, tk.Ensemble(RNG.normal(size=(N, 8)))),
    "interval": (NUMBERS, tk.Interval(-np.ones(N), 1, level=0.7)),
    "quantiles": (NUMBERS, tk.Quantiles(np.tile([-1, 1], (N, 1)), levels=[0.025, 0.9])),
    "outputs": (RNG.normal(size=(N, 2)), tk.Normal(AWKWARD_OUTPUTS, std=1)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_saved_result_gives_back_every_check(case, tmp_path):
    y, prediction = CASES[case]
    scored = tk.score_regions(tk.group_regions(np.arange(N) % 2), y, prediction)
    scored.to_netcdf(tmp_path / "scored.nc")
    y = prediction.encode(y)
    sides = prediction.side_checks(y, prediction.residuals(y, np.random.default_rng(0)))
    expected = (*prediction.aspects, *(side.aspect for side in sides))
    assert saved_checks(xr.load_dataset(tmp_path / "scored.nc")) == expected


def test_a_label_does_not_decide_the_role():
    assert Aspect("confidence", "event").role is Role.EVENT
    assert not Aspect("below the 10% quantile", "event").rises_with_prediction
    assert Aspect.below_quantile(0, 0.1).rises_with_prediction
    assert Aspect.below_quantile(0, 0.1).family is Family.EVENT


def test_a_spread_finds_its_score_wherever_that_stands():
    checks = [Aspect.location(0, "a"), Aspect.location(1, "b")]
    checks += [Aspect.spread(1, "b"), Aspect.spread(0, "a")]
    assert score_columns(checks) == [1, 0]
    with pytest.raises(ValueError, match="needs a location"):
        score_column(checks[2:], checks[2])
