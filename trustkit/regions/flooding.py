"""The walk over neighbouring cells that grows regions."""

from typing import Any

import numpy as np

from trustkit.support.compiling import compiled

MOST_INTERPRETED_CELLS = 20_000  # These take milliseconds, and starting Numba takes seconds.


def flood(
    starts: np.ndarray,
    neighbours: np.ndarray,
    distance: np.ndarray,
    threshold: float,
    region: np.ndarray,
    n_regions: int,
) -> int:
    """Give each free cell (-1) a region, and return the new number of regions.

    The cells come in ascending order of distance. Cell i's neighbours start at `starts[i]`.
    """
    arrays = [starts, neighbours, distance, region, np.empty_like(region)]
    if len(region) > MOST_INTERPRETED_CELLS:
        return compiled(_walk)(threshold, n_regions, *arrays)
    return _walk(threshold, n_regions, *(array.data for array in arrays))  # quicker to index


def _walk(
    threshold: float,
    n_regions: int,
    starts: Any,
    neighbours: Any,
    distance: Any,
    region: Any,
    queue: Any,
) -> int:
    for seed in range(len(region)):
        if region[seed] >= 0:
            continue
        region[seed], queue[0], head, tail = n_regions, seed, 0, 1
        while head < tail:
            cell = queue[head]
            head += 1
            for link in range(starts[cell], starts[cell + 1]):
                other = neighbours[link]
                if region[other] < 0 and distance[other] - distance[seed] < threshold:
                    region[other], queue[tail] = n_regions, other
                    tail += 1
        n_regions += 1
    return n_regions
