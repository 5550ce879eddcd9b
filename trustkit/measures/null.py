"""P-values from simulated statistics, and their adjustment for many tests."""

from typing import Any

import numpy as np

from trustkit.support.checks import require_count
from trustkit.support.limits import MAX_RESAMPLES, require_within

# The tests that can only withhold trust keep this level, or a stricter alpha would add trust.
# It is small so that they cost a calibrated model next to nothing.
GUARD_LEVEL = 0.002
_ROUNDING = 1e-5  # simulations run in float32


def simulated_pvalue(observed: Any, simulated: np.ndarray) -> Any:
    """(1 + simulated values at least as large) / (1 + simulations), exact under the null.

    Values that differ only by rounding count as ties.

    >>> float(simulated_pvalue(0.3, np.array([0.1, 0.1 + 0.2, 0.5])))
    0.75
    """
    ordered = np.sort(np.asarray(simulated, dtype=float))
    sizes = abs(ordered[np.isfinite(ordered)])
    slack = _ROUNDING * (np.median(sizes) if len(sizes) else 0)
    lowered = np.asarray(observed) * (1 - _ROUNDING * np.sign(observed)) - slack
    return (1 + len(ordered) - np.searchsorted(ordered, lowered)) / (1 + len(ordered))


def require_resamples(n_resamples: int, *, least: int = 1) -> None:
    require_count(n_resamples, "n_resamples", least=least)
    require_within(n_resamples, MAX_RESAMPLES, "resamples", "Fewer give the same verdicts.")


def holm(pvalues: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values: the chance of any false alarm among them is at most alpha.

    >>> holm(np.array([0.04, 0.01, 0.03]))
    array([0.06, 0.03, 0.06])
    """
    flat = pvalues.ravel()
    order = np.argsort(flat)
    adjusted = np.empty_like(flat)
    adjusted[order] = np.maximum.accumulate(flat[order] * np.arange(len(flat), 0, -1))
    return adjusted.clip(max=1).reshape(pvalues.shape)
