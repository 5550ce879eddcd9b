"""A progress bar that stays away from quick work."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, TypeVar

from tqdm import tqdm

Step = TypeVar("Step")
_TICK = 0.2  # seconds; an interrupt still feels prompt


def bar_options() -> dict[str, Any]:
    """For tqdm. Bars are drawn in a terminal or a notebook, and never in a log or a pipe."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_watched = is_notebook or (sys.stderr is not None and sys.stderr.isatty())
    # All bars share one line: a notebook would print the codes that move between several.
    return {"delay": 2, "leave": False, "position": 0} | ({} if is_watched else {"disable": True})


def progress(
    steps: Iterable[Step], description: str = "", total: int | None = None
) -> Iterable[Step]:
    """Iterate over `steps`, with a bar once two seconds have passed."""
    return tqdm(steps, desc=description, total=total, **bar_options())


@contextmanager
def clock(description: str) -> Iterator[None]:
    """For work that has no steps to count: show the time that it has taken, from two seconds on."""
    done = Event()

    def tick() -> None:
        with tqdm(desc=description, bar_format="{desc}: {elapsed}", **bar_options()) as bar:
            while not done.wait(_TICK):
                bar.update()

    ticker = Thread(target=tick)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def interruptibly(work: Callable[[], Step]) -> Step:
    """Run one long compiled call on a thread, so that an interrupt need not wait for it."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    while not wait([future], timeout=_TICK).done:
        pass
    return future.result()
