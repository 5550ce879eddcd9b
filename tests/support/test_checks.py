import pickle

import numpy as np
import pytest

import trustkit as tk


def test_an_error_has_its_sentence_and_its_parts_also_after_a_trip_to_a_worker():
    with pytest.raises(ValueError) as caught:
        tk.Probabilities([[0.5, 0.5], [0.5, 40], [0.5, 0.5], [50, 50]])
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error).startswith("p must be between 0 and 1, but 3 of 8 values are not (first at")
    assert str(error) == f"{error.problem} {error.remedy}"
    assert (error.argument, error.rule) == ("p", "be between 0 and 1")
    assert (error.column, error.value) == (1, 40)
    np.testing.assert_array_equal(error.rows, [1, 3])
