import numpy as np
import pytest

from trustkit.rows.coding import column_scales


def test_a_constant_columns_rounding_error_is_not_blown_up():
    values = np.array([[1.0, 0.1], [3.0, 0.1], [2.0, 0.1]])
    assert values[:, 1].std() > 0
    assert column_scales(values) == pytest.approx([(2 / 3) ** 0.5, 1])
