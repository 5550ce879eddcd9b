"""The sizes past which input is refused before any work starts."""

from trustkit.support.checks import InputError, require_count

MAX_ROWS = 5_000_000
MAX_COLUMNS = 200
MAX_EMBEDDING_WIDTH = 4096
MAX_CATEGORIES = 10_000
MAX_CLASSES = 100
MAX_RESAMPLES = 100_000
MAX_BINS = 1000


def require_within(size: int, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise InputError(f"The limit is {limit:,} {what}, but there are {size:,}.", remedy)


def require_bins(n_bins: int) -> None:
    require_count(n_bins, "n_bins")
    require_within(n_bins, MAX_BINS, "bins", "Most would be empty.")


def require_row_count(n_rows: int, name: str) -> None:
    if n_rows == 0:
        raise ValueError(f"{name} must have at least one row, but is empty.")
    require_within(n_rows, MAX_ROWS, f"rows in {name}", "Take a sample, or see docs/dask.md.")
