"""How well recalibration works, beside MCGrad where that is installed.

python -m benchmarks.recalibration [accuracy] [rivals] [disc] [bands] [compas]
"""

import argparse
import logging
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss, log_loss

import trustkit as tk
from benchmarks import recalibration_problems as problems

HAS_MCGRAD = find_spec("mcgrad") is not None


class MCGradRecalibrator:
    """MCGrad with its defaults, behind our interface."""

    def fit(self, x, y, prediction):
        from mcgrad.methods import MCGrad

        logging.getLogger("mcgrad").setLevel(logging.ERROR)
        table, columns = self._table(x, prediction)
        self.model = MCGrad().fit(table.assign(y=np.asarray(y, int)), "p", "y", **columns)
        return self

    def recalibrate(self, x, prediction):
        table, columns = self._table(x, prediction)
        return tk.Probabilities(self.model.predict(table, "p", **columns))

    @staticmethod
    def _table(x, prediction):
        table = pd.DataFrame(x).add_prefix("x_")
        columns = {
            "numerical_feature_column_names": list(table.select_dtypes("number")),
            "categorical_feature_column_names": list(table.select_dtypes(exclude="number")) or None,
        }
        return table.assign(p=prediction.expected()[:, 0]), columns


def mcgrad_fit(x, y, p):
    return MCGradRecalibrator().fit(x, y, tk.Probabilities(p))


def recalibrators():
    return {
        "Platt": tk.GlobalRecalibrator(method="platt"),
        "isotonic": tk.GlobalRecalibrator(method="isotonic"),
        **({"MCGrad": MCGradRecalibrator()} if HAS_MCGRAD else {}),
        "ridge": tk.LocalRecalibrator(method="ridge"),
        "default": tk.LocalRecalibrator(),
    }


def accuracy(n_runs=10, methods=("Platt", "isotonic", "default")):
    """Mean squared distance to the true probability, times 10,000; 5,000 calibration rows."""
    settings = [(fault, 2) for fault in problems.FAULTS]
    settings += [(fault, 20) for fault in ("missing input", "bump", "calibrated")]
    records = []
    for (fault, n_columns), run in ((s, run) for s in settings for run in range(n_runs)):
        rng = np.random.default_rng([1, run])
        fitted, fresh = (problems.classification(fault, n, rng, n_columns) for n in (5000, 10_000))
        distances = {"none": np.mean((fresh.prediction.p - fresh.truth) ** 2)} | {
            name: problems.squared_distance(fix.fit(*fitted[:3]), fresh)
            for name, fix in recalibrators().items()
            if name in methods
        }
        records.append({"fault": fault, "columns": n_columns, **distances})
    return (1e4 * pd.DataFrame(records).groupby(["columns", "fault"], sort=False).mean()).round(1)


def rivals():
    """The same for the slower methods, on the first two runs."""
    return accuracy(2, ("MCGrad", "ridge", "default"))


def disc(n_runs=10):
    """Coverage of the 95% interval on fresh rows, in percent; 3,000 calibration rows."""
    records = []
    for kind, n_columns in [*((kind, 2) for kind in problems.REGRESSIONS), ("Normal", 20)]:
        for run in range(n_runs):
            rng = np.random.default_rng([2, run])
            fitted, fresh = (problems.noisy_disc(n, rng, kind, n_columns) for n in (3000, 30_000))
            fixes = {
                "variance": tk.GlobalRecalibrator(method="variance"),
                "default": tk.LocalRecalibrator(),
            }
            predictions = {"none": fresh.prediction} | {
                name: fix.fit(*fitted[:3]).recalibrate(fresh.x, fresh.prediction)
                for name, fix in fixes.items()
            }
            for name, prediction in predictions.items():
                records.append((kind, n_columns, name, *problems.disc_coverage(prediction, fresh)))
    table = pd.DataFrame(records, columns=["kind", "columns", "method", "inside", "outside"])
    summary = table.groupby(["kind", "columns", "method"], sort=False).agg(["mean", "min", "max"])
    return (100 * summary).round(1)


def bands(n_runs=10):
    """How often the 95% band holds the true bias: of a row, and of a ninth of the plane."""
    records = []
    for fault, run in ((fault, run) for fault in problems.FAULTS for run in range(n_runs)):
        rng = np.random.default_rng([3, run])
        fitted, fresh = (problems.classification(fault, 5000, rng) for _ in range(2))
        fix, true_bias = tk.LocalRecalibrator().fit(*fitted[:3]), fresh.truth - fresh.prediction.p
        ninth = np.digitize(fresh.x, [-0.5, 0.5]) @ [3, 1]
        truths = true_bias, pd.Series(true_bias).groupby(ninth).mean().to_numpy()
        found = (
            fix.bias(fresh.x, fresh.prediction),
            fix.group_bias(fresh.x, fresh.prediction, ninth),
        )
        record = {"fault": fault}
        for name, truth, band in zip(("row", "group"), truths, found, strict=True):
            record[f"{name} held"] = float(((band.lower <= truth) & (truth <= band.upper)).mean())
            record[f"{name} width"] = float((band.upper - band.lower).mean())
        records.append(record)
    return pd.DataFrame(records).groupby("fault", sort=False).mean().round(3)


def compas(n_runs=3):
    """A random forest on COMPAS, recalibrated on race, age and sex: scores on the test third."""
    people, records = tk.datasets.compas(), []
    inputs = pd.get_dummies(people.drop(columns=["two_year_recid", "decile_score", "race"]))
    x, y = people[["race", "age", "sex"]], people.two_year_recid.to_numpy()
    for run in range(n_runs):
        train, fit, test = np.array_split(np.random.default_rng(run).permutation(len(y)), 3)
        forest = RandomForestClassifier(random_state=run).fit(inputs.iloc[train], y[train])
        stated = tk.Probabilities(forest.predict_proba(inputs)[:, 1])
        predictions = {"none": stated[test]} | {
            name: fix.fit(x.iloc[fit], y[fit], stated[fit]).recalibrate(x.iloc[test], stated[test])
            for name, fix in recalibrators().items()
        }
        for name, prediction in predictions.items():
            scores = (score(y[test], prediction.p) for score in (log_loss, brier_score_loss))
            records.append((name, *scores))
    table = pd.DataFrame(records, columns=["method", "log loss", "Brier"])
    return table.groupby("method", sort=False).mean().round(4)


def main():
    studies = {study.__name__: study for study in (accuracy, rivals, disc, bands, compas)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies), help=", ".join(studies))
    for name in parser.parse_args().studies:
        print(studies[name].__doc__, studies[name]().to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
