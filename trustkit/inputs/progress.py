"""A progress bar that stays away from quick work."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def progress(
    steps: Iterable[Step], description: str = "", total: int | None = None
) -> Iterable[Step]:
    """Iterate over `steps`, with a bar once two seconds have passed."""
    return tqdm(steps, desc=description, total=total, delay=2, leave=False)


def patiently(work: Callable[[], Step], description: str) -> Step:
    """Run one long compiled call on a thread, so that a clock shows and interrupts get through."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    with tqdm(desc=description, delay=2, leave=False, bar_format="{desc}: {elapsed}") as clock:
        while not wait([future], timeout=0.2).done:
            clock.update()
    return future.result()
