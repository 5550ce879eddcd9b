"""The check that the false-alarm tests share can fail, and seldom does so wrongly."""

import numpy as np
import pytest

from tests.levels import assert_level_holds


@pytest.mark.parametrize(("rate", "least", "most"), [(0.05, 0.995, 1), (0.15, 0, 0.02)])
def test_share_of_checks_that_pass(rate, least, most):
    rng = np.random.default_rng(0)

    def passes():
        try:
            assert_level_holds(lambda: rng.random() < rate)
        except AssertionError:
            return False
        return True

    assert least <= np.mean([passes() for _ in range(2000)]) <= most
