"""Formulas of the normal distribution, with Φ its CDF and φ its density."""

import numpy as np
from scipy import special

# Learning and searching cut normal scores off here, so that one row cannot outweigh thousands.
OUTLIER_SCORE = 5.0
_LEAST_TAIL = 1e-16  # 1 minus anything smaller is 1, whose normal score is infinite
_NARROWEST_RANGE = 1e-4  # of scores; the mass of a narrower one would lose too many digits


def normal_log_density(y: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    return -0.5 * ((y - mean) / std) ** 2 - np.log(std) - 0.5 * np.log(2 * np.pi)


def log_normal_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """log(Φ(high) - Φ(low)). It is mirrored into the lower tail, where Φ keeps its digits."""
    log_inner = special.log_ndtr(np.minimum(high, -low))
    log_outer = special.log_ndtr(np.minimum(low, -high))
    with np.errstate(divide="ignore", invalid="ignore"):
        log_share = np.log(-np.expm1(log_outer - log_inner))
    return np.where(low < high, log_inner + log_share, -np.inf)


def draw_scores(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The normal scores of a randomised PIT, which is uniform from `low` to `high` in each row."""
    pit = low + rng.random(len(low)) * (high - low)
    return special.ndtri(pit.clip(_LEAST_TAIL, 1 - _LEAST_TAIL))


def truncated_moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """E[z] and E[z²], for a standard normal z that is known to lie between `low` and `high`.

    With m = Φ(high) - Φ(low) they are (φ(low) - φ(high)) / m and
    1 + (low φ(low) - high φ(high)) / m. Both ends are first cut off at `OUTLIER_SCORE`.
    """
    low = low.clip(-OUTLIER_SCORE, OUTLIER_SCORE)
    high = high.clip(-OUTLIER_SCORE, OUTLIER_SCORE)
    is_point = high - low < _NARROWEST_RANGE
    mass = np.where(is_point, 1, special.ndtr(high) - special.ndtr(low))
    normaliser = mass * np.sqrt(2 * np.pi)
    density_at_low = np.exp(-(low**2) / 2) / normaliser
    density_at_high = np.exp(-(high**2) / 2) / normaliser
    mean = density_at_low - density_at_high
    mean_square = 1 + low * density_at_low - high * density_at_high
    return np.where(is_point, low, mean), np.where(is_point, low**2, mean_square)


def capped_square(z: np.ndarray) -> np.ndarray:
    """z² up to twice `OUTLIER_SCORE`. Beyond, it grows as log |z|, with no jump in its slope."""
    edge = 2 * OUTLIER_SCORE
    size = abs(z)
    return np.minimum(size, edge) ** 2 + 2 * edge**2 * np.log(np.maximum(size / edge, 1))
