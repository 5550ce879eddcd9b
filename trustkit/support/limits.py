"""The sizes past which input is refused before any work starts."""

from trustkit.support.checks import InputError, require_count

MAX_ROWS = 5_000_000  # beyond it a laptop's memory runs out, and Dask takes over
MAX_COLUMNS = 200  # in more, no row has neighbours; a wider table is an embedding
MAX_EMBEDDING_WIDTH = 4096  # that of large language models
MAX_CATEGORIES = 10_000  # a column with more is nearly always an identifier
MAX_FEATURE_SIZE = 1e150  # the squares of larger values overflow when they are summed
MAX_CLASSES = 100  # each has a residual in every row and resample
MAX_RESAMPLES = 100_000  # gives p-values down to 0.00001
MAX_BINS = 1000  # more would be mostly empty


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
