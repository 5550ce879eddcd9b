"""Tables to try the app on, with their columns already chosen."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from trustkit import datasets
from trustkit.app.upload import Choices
from trustkit.datasets.downloads import cached_path

Example = tuple[pd.DataFrame, Choices]
_FOOTBALL = "Football (FiveThirtyEight)"


def _choices(outcome: str, kind: str, predicted: dict[str, str], features: list[str]) -> Choices:
    """A filled form. `predicted` maps each field of the kind to its column."""
    fields = {f"first.{kind}.{field}": [column] for field, column in predicted.items()}
    return Choices(outcome=[outcome], kind=[kind], features=features, **fields)


def _rain() -> Example:
    """Forecasts that are calibrated, except that it rains more on the coast in a strong wind."""
    rng = np.random.default_rng(0)
    n_rows = 4000
    table = pd.DataFrame(
        {
            "terrain": rng.choice(["coast", "plain", "hills"], n_rows),
            "wind": rng.gamma(3, 2, n_rows).round(1),
            "temperature": rng.normal(12, 7, n_rows).round(1),
            "forecast": rng.beta(2, 3, n_rows).clip(0.01, 0.99).round(2),
        }
    )
    is_onshore_wind = (table["terrain"] == "coast") & (table["wind"] > 7)
    log_odds = logit(table["forecast"]) + 1.3 * is_onshore_wind
    table["weather"] = np.where(rng.random(n_rows) < expit(log_odds), "rain", "dry")
    features = ["terrain", "wind", "temperature"]
    return table, _choices("weather", "event", {"p": "forecast"}, features)


def _network() -> Example:
    """The variational network of the Voronoi experiment."""
    data = datasets.voronoi_experiment()
    table = data["x"].to_pandas().assign(y=data["y"], mean=data["svi_mean"], std=data["svi_std"])
    return table, _choices("y", "normal", {"mean": "mean", "std": "std"}, ["x1", "x2"])


def _football() -> Example:
    """Published forecasts of three outcomes. The data have a flag for each."""
    matches = datasets.football()
    predicted = {"home win": "prob1", "tie": "probtie", "away win": "prob2"}
    one_hot = [f"{name}_outcome" for name in predicted.values()]
    table = matches.drop(columns=one_hot)
    table["result"] = np.take(list(predicted), matches[one_hot].to_numpy().argmax(axis=1))
    return table, _choices("result", "classes", predicted, ["season", "league"])


EXAMPLES = {
    "Rain forecasts (simulated)": _rain,
    "A Bayesian network (simulated)": _network,
    _FOOTBALL: _football,
}


def examples_at_hand() -> list[str]:
    """The app downloads nothing, so public data are offered only once `make data` has run."""
    return [name for name in EXAMPLES if name != _FOOTBALL or cached_path("football").exists()]
