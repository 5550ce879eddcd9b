"""Rows in order of time, whose model goes wrong in known ways after the rows that are fitted."""

import numpy as np

from benchmarks.simulations.streams import lasting_noise, stream

DRIFTS = (
    "calibrated",
    "steady",
    "shift",
    "gradual",
    "spread",
    "appears",
    "reverses",
    "seasons",
    "wanders",
)


def fitted_and_later(kind, drift, n_fitted, n_later, rng):
    """Two streams. All but "calibrated" have a steady local fault as well as their drift.

    An abrupt change comes 30% of the way through the later rows.
    """

    def wrong_scores(z, x, time):
        elapsed = (time - n_fitted) / n_later
        is_after = elapsed > 0.3
        fault = 0.8 * (x["age"].to_numpy() > 0.6)
        season = np.sin(6 * np.pi * elapsed)
        bias = {
            "calibrated": 0,
            "shift": fault + 1.5 * is_after,
            "gradual": fault - 2 * elapsed.clip(0),
            "appears": fault + 1.5 * is_after * (x["depot"] == "North").to_numpy(),
            "reverses": np.where(is_after, -fault, fault),
            "seasons": fault + 1.5 * season * x["distance"].to_numpy(),
            "wanders": fault + 0.7 * lasting_noise(rng, len(time), 0.99),
        }.get(drift, fault)
        return bias + z * np.where(is_after & (drift == "spread"), 2, 1)

    rows = stream(rng, kind, (1,) * (n_fitted + n_later), wrong_scores)
    return rows.at(slice(n_fitted)), rows.at(slice(n_fitted, None))
