"""The Voronoi paper's experiment: the shipped file, and a tiny run of its recipe."""

import subprocess
import sys
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
import xarray as xr

from trustkit.datasets import voronoi_experiment
from trustkit.datasets.experiment import simulate_data


@pytest.fixture
def training():
    pytest.importorskip("numpyro", reason='training needs the extra: pip install ".[train]"')
    from trustkit.datasets import training

    return training


def test_the_data_follows_the_paper():
    data = simulate_data(4500, 3000, np.random.default_rng(1))
    assert data.sizes["training_sample"] == 3150
    # A disc that covers 30% of a square of side 3.5.
    assert data.hole_radius == pytest.approx(np.sqrt(0.3 * 3.5**2 / np.pi), abs=0.04)
    assert np.hypot(*data.x_train.values.T).min() > data.hole_radius
    assert (data.zone == "outside").mean() == pytest.approx(1 - (3.5 / 5) ** 2, abs=0.03)
    assert np.std(data.y - np.sin(np.hypot(*data.x.values.T) ** 2)) == pytest.approx(0.1, abs=0.005)


def test_the_shipped_file_was_made_by_the_default_recipe(training):
    shipped, recipe = voronoi_experiment(), training.Recipe()
    assert asdict(recipe).items() <= shipped.attrs.items()
    data = simulate_data(recipe.n_train, recipe.n_test, np.random.default_rng(recipe.seed))
    xr.testing.assert_allclose(shipped[list(data)], data)


def test_the_shipped_variational_fit_has_levelled_off():
    before, last = voronoi_experiment().svi_loss.values[-20:].reshape(2, 10).mean(axis=1)
    assert abs(before - last) < 0.01  # nats per training row


def test_loading_does_not_import_jax():
    check = (
        "import sys, trustkit.datasets as d; d.voronoi_experiment(); print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"


def test_the_command_trains_a_tiny_version_that_learns(training, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(training, "trange", partial(training.trange, disable=False))
    options = "--n-train 400 --n-test 300 --hidden-units 12 --svi-steps 8000 --warmup 80 --draws 40"
    training.main([str(tmp_path / "tiny.nc"), *options.split(), "--tree-depth", "6"])
    tiny = xr.load_dataset(tmp_path / "tiny.nc")
    trained = tiny.isel(sample=tiny.zone == "trained")
    for method in ("svi", "nuts"):
        assert np.square(trained.y - trained[f"{method}_mean"]).mean() < trained.y.var() / 2
        assert (tiny[f"{method}_std"] > 0).all()
    assert "100/100" in capsys.readouterr().err
