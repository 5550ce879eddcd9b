import numpy as np
import pytest

from tests.kernels.oracle import kernel_matrix
from trustkit.rows.basis import KernelBasis, gaussian_kernel


@pytest.mark.parametrize("bandwidth", [0.01, 1.0, 50.0])
def test_kernel_equals_scikit_learns(bandwidth):
    points = np.random.default_rng(0).normal(size=(60, 3))
    expected = kernel_matrix(points, bandwidth)
    assert gaussian_kernel(points, points, bandwidth) == pytest.approx(expected, abs=1e-9)
    single = gaussian_kernel(points, points, bandwidth, np.float32)
    assert single == pytest.approx(expected, abs=1e-6)


def test_category_codes_count_as_one_hot():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=40), rng.integers(5, size=(40, 2))])
    one_hot = np.hstack([values[:, :1], *np.eye(5)[values[:, 1:].T.astype(int)]])
    coded = gaussian_kernel(values, values, 0.8, n_coded=2)
    assert coded == pytest.approx(kernel_matrix(one_hot, 0.8))


@pytest.mark.parametrize(("d", "bandwidth"), [(1, 0.1), (2, 1.0), (10, 20.0)])
def test_basis_reproduces_the_kernel_at_new_points(d, bandwidth):
    fitted, new = np.random.default_rng(d).uniform(-2, 2, size=(2, 600, d))
    basis = KernelBasis.fit(fitted, bandwidth, tolerance=1e-5)
    features, exact = basis.features(new), kernel_matrix(new, bandwidth)
    assert basis.rank < 150
    assert np.linalg.norm(features @ features.T - exact) < 1e-3 * np.linalg.norm(exact)


def test_basis_owns_up_to_what_it_misses():
    points = np.random.default_rng(0).normal(size=(500, 2))
    basis = KernelBasis.fit(points, 0.2, max_rank=40)
    assert basis.rank == 40
    assert basis.error == pytest.approx(1 - (basis.features(points) ** 2).sum(axis=1).mean())
    assert basis.error > 0.3


def test_repeated_points_need_one_landmark_each():
    assert KernelBasis.fit(np.repeat([[0.0], [1.0], [2.0]], 100, axis=0), 0.5).rank == 3
