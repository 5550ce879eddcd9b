"""A progress bar that stays away from quick work."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def progress(
    steps: Iterable[Step], description: str = "", total: int | None = None
) -> Iterable[Step]:
    """Iterate over `steps`, with a bar once two seconds have passed."""
    return tqdm(steps, desc=description, total=total, delay=2, leave=False)
