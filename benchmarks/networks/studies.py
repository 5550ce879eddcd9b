"""Networks: many classes, and a faulty topic in simulated and in real embeddings."""

import time

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import trustkit as tk
from benchmarks.networks import wordnet
from benchmarks.simulations import networks as problems
from benchmarks.simulations.scoring import best_overlap, overlap

N_ROWS = 20_000


def _timed_audit(x, y, prediction):
    start, result = time.process_time(), tk.audit(x, y, prediction, rng=0)
    return result, time.process_time() - start


def _worst_cell(cell, y, prediction):
    """The peer: the k-means cell whose mean residual lies furthest out."""
    scores = np.bincount(cell, y - prediction.expected()[:, 0]) / np.sqrt(np.bincount(cell))
    return cell == abs(scores).argmax()


def _search(vectors, inside, cell, rng, kind):
    y, prediction = problems.outcomes(inside, rng, kind)
    result, seconds = _timed_audit(vectors, y, prediction)
    peer = overlap(_worst_cell(cell, y, prediction), inside)
    return {"k-means": peer, "trustkit": best_overlap(result, inside), "seconds": seconds}


def _cells(vectors):
    return KMeans(20, max_iter=20, random_state=0).fit_predict(vectors)


def classes():
    """10,000 rows of 100 classes, two of them bad: CPU seconds, and how many of those are named."""
    rng, table = np.random.default_rng(0), {}
    y, prediction = problems.many_classes(10_000, rng, bad_classes=[7, 55])
    tables = {
        "none": None,
        "10 columns": rng.normal(size=(10_000, 10)),
        "embedding of 384": problems.topics(10_000, rng)[0],
        "embedding of 4,096": problems.topics(10_000, rng, 4096)[0],
    }
    for name, x in tables.items():
        result, seconds = _timed_audit(x, y, prediction)
        named = sum(f"picks class {k} " in tk.describe(result) for k in (7, 55))
        table[name] = {"seconds": round(seconds, 1), "named": named}
    return pd.DataFrame(table).T.rename_axis("x")


def topics(n_runs=3):
    """A faulty 5% of 20,000 rows in 384 columns: mean IoU of the best finding, and CPU seconds."""

    def twenty(noise):
        def draw(n_rows, rng):
            vectors, topic = problems.topics(n_rows, rng, noise=noise)
            return vectors, topic == 0

        return draw

    clouds = {
        "20 clear topics": twenty(1),
        "20 blurred topics": twenty(4),
        "200 topics": problems.small_topics,
        "topics across styles": problems.crossed_topics,
        "no topics": problems.no_topics,
    }
    table = {}
    for name, cloud in clouds.items():
        runs = []
        for rng in map(np.random.default_rng, range(n_runs)):
            vectors, inside = cloud(N_ROWS, rng)
            runs.append(_search(vectors, inside, _cells(vectors), rng, "binary"))
        table[name] = pd.DataFrame(runs).mean()
    return pd.DataFrame(table).T.round(2)


def false_alarms(n_runs=60, n_rows=4000):
    """Calibrated models over 4,000 embeddings, 60 runs: how often anything is found or flagged."""
    vectors, table = problems.topics(n_rows, np.random.default_rng(0), noise=4)[0], {}
    for kind in ("binary", 30):
        alarms = []
        for rng in map(np.random.default_rng, range(1, 1 + n_runs)):
            result = tk.audit(
                vectors, *problems.outcomes(np.zeros(n_rows, bool), rng, kind), rng=rng
            )
            is_found = result.sizes["finding"] or result.is_finding.any()
            alarms.append([bool(is_found), result.overall_pvalue <= 0.05])
        table[kind if kind == "binary" else f"{kind} classes"] = np.mean(alarms, axis=0)
    return pd.DataFrame(table, ["found or flagged", "overall p ≤ 0.05"]).T


def real_topics():
    """WordNet's definitions with a fault planted in each topic: IoU, beside a model that is told
    which rows those are (a logistic regression on all columns, out of fold)."""
    table, vectors = wordnet.embedded_definitions()
    rng, cell, scores = np.random.default_rng(0), _cells(vectors), {}
    for topic in wordnet.TOPICS.values():
        inside = (table.topic == topic).to_numpy()
        told = cross_val_predict(
            LogisticRegression(C=10), vectors, inside, cv=3, method="decision_function"
        )
        is_likeliest = told >= np.quantile(told, 1 - inside.mean())
        scores[topic] = {"told the rows": overlap(is_likeliest, inside)}
        scores[topic] |= _search(vectors, inside, cell, rng, "binary")
    return pd.DataFrame(scores).T.round(2)


def real_network():
    """A classifier of WordNet's 26 kinds of noun, trained with nine in ten foods left out."""
    table, vectors = wordnet.embedded_definitions()
    is_food, row = (table.topic == "food").to_numpy(), np.arange(len(table))
    is_new = row >= len(table) // 2
    is_taught = ~is_new & (~is_food | (row % 10 == 0))
    model = LogisticRegression(C=10, max_iter=500).fit(vectors[is_taught], table.file[is_taught])
    x = pd.DataFrame({"definition": list(vectors[is_new])}, table.index[is_new])
    result = tk.audit(x, table.file[is_new], tk.from_sklearn(model, vectors[is_new]), rng=0)
    found = result.in_finding.values
    figures = {"rows": found.sum(axis=0), "foods": found[is_food[is_new]].sum(axis=0)}
    return pd.DataFrame(figures, result.finding_text.values)


STUDIES = [classes, topics, false_alarms, real_topics, real_network]
