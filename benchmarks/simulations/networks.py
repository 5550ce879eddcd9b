"""What a deep-learning user brings: many classes, and embeddings with one faulty topic."""

import numpy as np
from scipy import special

import trustkit as tk


def many_classes(n_rows, rng, n_classes=100, temperature=1.5, bad_classes=()):
    """About 75% right and, at this temperature, 90% confident. Bad classes are picked too often."""
    logits = rng.normal(size=(n_rows, n_classes))
    logits[np.arange(n_rows), rng.integers(n_classes, size=n_rows)] += rng.normal(6.8, 1.8, n_rows)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    is_mistaken = np.isin(logits.argmax(axis=1), bad_classes) & (rng.random(n_rows) < 0.6)
    y = np.where(is_mistaken, rng.integers(n_classes, size=n_rows), y)
    return y, tk.Probabilities(special.softmax(temperature * logits, axis=1))


def topics(n_rows, rng, width=384, n_topics=20, noise=1.0):
    """Unit vectors around equally likely topics, and each row's topic."""
    topic = rng.integers(n_topics, size=n_rows)
    vectors = noise * rng.standard_normal((n_rows, width), np.float32)
    vectors += rng.standard_normal((n_topics, width), np.float32)[topic]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), topic


def small_topics(n_rows, rng):
    """One topic of 5% among 200 smaller ones."""
    topic = rng.integers(1, 200, n_rows) * (rng.random(n_rows) > 0.05)
    return rng.normal(size=(200, 384))[topic] + rng.normal(size=(n_rows, 384)), topic == 0


def crossed_topics(n_rows, rng):
    """Twelve styles set the rows further apart than the twenty topics do."""
    topic, style = rng.integers(20, size=n_rows), rng.integers(12, size=n_rows)
    centres = 0.7 * rng.normal(size=(20, 384))[topic] + rng.normal(size=(12, 384))[style]
    return centres + 0.5 * rng.normal(size=(n_rows, 384)), topic == 0


def no_topics(n_rows, rng):
    """One cloud, of which the 5% that are most like its first row are faulty."""
    vectors = rng.normal(size=(n_rows, 384)) / np.sqrt(np.arange(1, 385))
    likeness = vectors @ vectors[0] / np.linalg.norm(vectors, axis=1)
    return vectors, likeness > np.quantile(likeness, 0.95)


def outcomes(is_faulty, rng, kind="binary"):
    """A calibrated prediction, but for an error of 1.5 logits or 1 std in the faulty rows."""
    score = rng.normal(size=len(is_faulty))
    if kind == "normal":
        return rng.normal(score + is_faulty), tk.Normal(score, std=1)
    if kind == "binary":
        y = rng.random(len(score)) < special.expit(score - 1.5 * is_faulty)
        return y, tk.Probabilities(special.expit(score))
    y, prediction = many_classes(len(score), rng, kind, temperature=1)
    is_mistaken = is_faulty & (rng.random(len(y)) < 0.4)
    return np.where(is_mistaken, rng.integers(kind, size=len(y)), y), prediction
