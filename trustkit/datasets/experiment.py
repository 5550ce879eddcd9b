"""The experiment of Walker, Bien and Hanebeck: its data, and the predictions that ship with us."""

from pathlib import Path

import numpy as np
import xarray as xr

SHIPPED_PREDICTIONS = Path(__file__).with_name("voronoi_experiment.nc")
# The paper's design: tests reach beyond the training square, and into a hole in its middle.
NOISE_STD = 0.1
TRAINING_HALF_WIDTH = 1.75
TEST_HALF_WIDTH = 2.5
HOLE_SHARE = 0.3


def voronoi_experiment() -> xr.Dataset:
    """Two Bayesian networks' predictions of y = sin(x1² + x2²) + noise, with their data.

    This is section VI of Walker, Bien and Hanebeck, "Voronoi Trust Regions for Local Calibration
    Testing in Supervised Machine Learning Models". The training rows fill a square with a hole in
    it, and the test rows a larger square. One network was fitted by variational inference (SVI,
    the paper's base model), the other by the No-U-Turn Sampler (NUTS, its reference model).
    Loading needs neither JAX nor a network connection. To train them again, run
    ``python -m trustkit.datasets.training``.

    Returns
    -------
    xarray.Dataset
        Per test row: ``x``, ``y``, ``true_mean``, ``svi_mean``, ``svi_std``, ``nuts_mean``,
        ``nuts_std`` and ``zone`` ("trained", "hole" or "outside"). Also ``x_train``, ``y_train``,
        ``hole_radius``, ``noise_std`` and the training diagnostics. The attributes hold the recipe.

    Examples
    --------
    >>> experiment = voronoi_experiment()
    >>> experiment.x.shape, experiment.x_train.shape
    ((3000, 2), (3150, 2))
    """
    return xr.load_dataset(SHIPPED_PREDICTIONS)


def simulate_data(n_train: int, n_test: int, rng: np.random.Generator) -> xr.Dataset:
    """Draw the paper's equation 3. The hole takes its share out of the `n_train` rows."""
    x_train = rng.uniform(-TRAINING_HALF_WIDTH, TRAINING_HALF_WIDTH, (n_train, 2))
    radius = np.linalg.norm(x_train, axis=1)
    hole_radius = np.quantile(radius, HOLE_SHARE)
    x_train = x_train[radius > hole_radius]
    x = rng.uniform(-TEST_HALF_WIDTH, TEST_HALF_WIDTH, (n_test, 2))
    zone = np.select(
        [np.abs(x).max(axis=1) > TRAINING_HALF_WIDTH, np.linalg.norm(x, axis=1) <= hole_radius],
        ["outside", "hole"],
        default="trained",
    )
    return xr.Dataset(
        {
            "x_train": (("training_sample", "feature"), x_train),
            "y_train": ("training_sample", rng.normal(_true_mean(x_train), NOISE_STD)),
            "x": (("sample", "feature"), x),
            "y": ("sample", rng.normal(_true_mean(x), NOISE_STD)),
            "true_mean": ("sample", _true_mean(x)),
            "zone": ("sample", zone),
            "hole_radius": hole_radius,
            "noise_std": NOISE_STD,
        },
        coords={"feature": ["x1", "x2"]},
    )


def _true_mean(x: np.ndarray) -> np.ndarray:
    return np.sin(np.square(x).sum(axis=1))
