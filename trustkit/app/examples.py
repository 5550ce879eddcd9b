"""Tables to try the app on, with their columns already chosen."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from trustkit import datasets
from trustkit.app.job import CLASSES, EVENT, NORMAL, Job


def _rain() -> Job:
    rng, n_rows = np.random.default_rng(0), 4000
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
    features = ("terrain", "wind", "temperature")
    return Job(table, "weather", EVENT, ("forecast",), features, classes=("rain",))


def _network() -> Job:
    data = datasets.voronoi_experiment()
    table = data["x"].to_pandas().assign(y=data["y"], mean=data["svi_mean"], std=data["svi_std"])
    return Job(table, "y", NORMAL, ("mean", "std"), ("x1", "x2"))


def _football() -> Job:
    matches, results = datasets.football(), ("home win", "tie", "away win")
    predicted = ("prob1", "probtie", "prob2")
    one_hot = [f"{name}_outcome" for name in predicted]
    table = matches.drop(columns=one_hot)
    table["result"] = np.take(results, matches[one_hot].to_numpy().argmax(axis=1))
    return Job(table, "result", CLASSES, predicted, ("season", "league"), classes=results)


EXAMPLES = {
    "Rain forecasts (simulated)": _rain,
    "A Bayesian network (simulated)": _network,
    "Football (FiveThirtyEight)": _football,
}
