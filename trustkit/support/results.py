"""The former home of `trustkit.saved`, kept until its last callers have moved."""

from typing import Any

from trustkit.saved.opening import open_result
from trustkit.saved.packing import embedded, extended, joined, parted, prefixed
from trustkit.saved.stamps import kind_of, stamp

__all__ = ["check_result", "embedded", "extended", "joined", "parted", "prefixed", "stamp"]


def check_result(dataset: Any, *kinds: str) -> str:
    return kind_of(open_result(dataset, *kinds))
