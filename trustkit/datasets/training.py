"""Train the Voronoi paper's two Bayesian networks with NumPyro (the `train` extra)."""

import argparse
import math
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path

import jax
import numpy as np
import numpyro
import xarray as xr
from numpyro.diagnostics import split_gelman_rubin
from numpyro.distributions import HalfNormal, Normal
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal
from numpyro.infer.svi import SVIState
from tqdm import trange

from trustkit.datasets.experiment import simulate_data

Draws = dict[str, jax.Array]

_SVI_BLOCKS = 100  # the progress bar's steps
_FIRST_STEP_SIZE = 1e-2  # large, for quick progress from the random start
_LAST_STEP_SIZE = 1e-4  # small, so that the noise of the stochastic gradients dies down


@dataclass(frozen=True)
class Recipe:
    """What a training run depends on. The paper states only the first three numbers."""

    n_train: int = 4500
    n_test: int = 3000
    hidden_units: int = 50
    prior_std: float = 1.0
    svi_steps: int = 300_000
    warmup: int = 400
    draws: int = 400
    tree_depth: int = 10
    seed: int = 0


def train(recipe: Recipe) -> xr.Dataset:
    """Simulate the data, fit the network both ways, and predict the test rows."""
    experiment = simulate_data(recipe.n_train, recipe.n_test, np.random.default_rng(recipe.seed))
    x, y = experiment.x_train.values, experiment.y_train.values
    svi_key, nuts_key = jax.random.split(jax.random.key(recipe.seed))
    svi_draws, losses = _fit_by_svi(recipe, x, y, svi_key)
    nuts_draws, n_divergent = _fit_by_nuts(recipe, x, y, nuts_key)

    for method, draws in {"svi": svi_draws, "nuts": nuts_draws}.items():
        outputs = _outputs(draws, experiment.x.values)
        # The law of total variance: that of the output over the weights, plus the noise.
        variance = outputs.var(axis=0) + np.square(np.asarray(draws["noise_std"])).mean()
        experiment[f"{method}_mean"] = "sample", outputs.mean(axis=0)
        experiment[f"{method}_std"] = "sample", np.sqrt(variance)

    experiment["svi_loss"] = "block", losses  # the negative ELBO per training row
    # Hidden units can swap places, so mixing is judged on the outputs and not on the weights.
    chain = _outputs(nuts_draws, experiment.x.values)[np.newaxis]
    experiment["nuts_rhat"] = "sample", split_gelman_rubin(chain)
    experiment["nuts_divergences"] = n_divergent
    return experiment.assign_attrs(asdict(recipe), numpyro=numpyro.__version__, jax=jax.__version__)


def _network(weights: Draws, x: np.ndarray) -> jax.Array:
    """One hidden layer of rectified units. `x` has shape (row, 2), and the output (row,)."""
    # With the rows along the last axis, the gradient takes less than half the time on a CPU.
    hidden = jax.nn.relu(weights["hidden_weight"] @ x.T + weights["hidden_bias"])
    return weights["output_weight"] @ hidden + weights["output_bias"]


def _model(recipe: Recipe, x: np.ndarray, y: np.ndarray) -> None:
    """Normal priors on the weights, a half-normal one on the noise, and a normal likelihood."""
    shapes = {
        "hidden_weight": (recipe.hidden_units, 2),
        "hidden_bias": (recipe.hidden_units, 1),
        "output_weight": (recipe.hidden_units,),
        "output_bias": (),
    }
    weights = {
        name: numpyro.sample(name, Normal(0, recipe.prior_std).expand(shape).to_event())
        for name, shape in shapes.items()
    }
    noise_std = numpyro.sample("noise_std", HalfNormal(1))
    numpyro.sample("y", Normal(_network(weights, x), noise_std).to_event(), obs=y)


def _outputs(draws: Draws, x: np.ndarray) -> np.ndarray:
    """The network's output for each draw of the weights, shaped (draw, row)."""
    return np.asarray(jax.lax.map(partial(_network, x=x), draws), dtype=float)


def _fit_by_svi(
    recipe: Recipe, x: np.ndarray, y: np.ndarray, key: jax.Array
) -> tuple[Draws, list[float]]:
    """Draws from a mean-field normal posterior, and each block's mean negative ELBO per row."""

    def step_size(step: jax.Array) -> jax.Array:
        shrinkage = _LAST_STEP_SIZE / _FIRST_STEP_SIZE
        return _FIRST_STEP_SIZE * shrinkage ** (step / recipe.svi_steps)

    model = partial(_model, recipe)
    guide = AutoNormal(model, init_scale=0.01)
    fit_key, draw_key = jax.random.split(key)
    svi = SVI(model, guide, numpyro.optim.Adam(step_size), Trace_ELBO())

    # SVI.run with a progress bar takes minutes just to stack this many losses.
    @jax.jit
    def run_block(state: SVIState) -> tuple[SVIState, jax.Array]:
        steps = math.ceil(recipe.svi_steps / _SVI_BLOCKS)
        return jax.lax.scan(lambda state, _: svi.update(state, x, y), state, length=steps)

    state = svi.init(fit_key, x, y)
    losses = []
    for _ in trange(_SVI_BLOCKS, desc="SVI", unit="block"):
        state, block_losses = run_block(state)
        losses.append(float(block_losses.mean()) / len(y))
    draws = guide.sample_posterior(draw_key, svi.get_params(state), sample_shape=(recipe.draws,))
    return draws, losses


def _fit_by_nuts(recipe: Recipe, x: np.ndarray, y: np.ndarray, key: jax.Array) -> tuple[Draws, int]:
    """Draws from one chain, and the number of its transitions that diverged."""
    sampler = NUTS(partial(_model, recipe), max_tree_depth=recipe.tree_depth)
    mcmc = MCMC(sampler, num_warmup=recipe.warmup, num_samples=recipe.draws)
    mcmc.run(key, x, y)
    return mcmc.get_samples(), int(mcmc.get_extra_fields()["diverging"].sum())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m trustkit.datasets.training",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("output", type=Path, help="the netCDF file to write")
    for field in fields(Recipe):
        flag = "--" + field.name.replace("_", "-")
        parser.add_argument(flag, type=field.type, default=field.default, help="%(default)s")
    options = vars(parser.parse_args(arguments))
    output = options.pop("output")
    if not output.parent.is_dir():
        parser.error(f"the folder {output.parent} does not exist")
    experiment = train(Recipe(**options))
    encoding = {"zone": {"dtype": "S1"}}  # fixed-width text is a tenth of the size
    experiment.to_netcdf(output, encoding=encoding)


if __name__ == "__main__":
    main()
