"""Public data sets, downloaded once from a pinned address and kept in a cache folder."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pooch

_GITHUB = "https://raw.githubusercontent.com"
_COMPAS_COLUMNS = [
    "sex",
    "age",
    "race",
    "juv_fel_count",
    "juv_misd_count",
    "juv_other_count",
    "priors_count",
    "c_charge_degree",
    "decile_score",
    "two_year_recid",
]


@dataclass(frozen=True)
class Source:
    """Where a data set comes from. `extract` picks what we keep, if that is not all of it."""

    filename: str
    url: str
    sha256: str
    extract: Callable[[pd.DataFrame], pd.DataFrame] | None = None


def _compas_extract(original: pd.DataFrame) -> pd.DataFrame:
    """ProPublica's own row filter, and none of the names, birth dates or case numbers."""
    usable = (
        original["days_b_screening_arrest"].between(-30, 30)
        & (original["is_recid"] != -1)
        & (original["c_charge_degree"] != "O")
        & original["score_text"].notna()
    )
    return original.loc[usable, _COMPAS_COLUMNS]


SOURCES = {
    "compas": Source(
        "compas.csv",
        f"{_GITHUB}/propublica/compas-analysis/bafff5da3f2e45eca6c2d5055faad269defd135a"
        "/compas-scores-two-years.csv",
        "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d",
        extract=_compas_extract,
    ),
    "football": Source(
        "club_soccer_matches.csv",
        f"{_GITHUB}/fivethirtyeight/checking-our-work-data/aa1404686a409dd4ff77af03ba30f150f05f2b15"
        "/club_soccer_matches.csv",
        "2a93fa77cf68446273c2ab49f2d84c6336e016f7b9e86b3ec6b8ae6ec59e883c",
    ),
    "housing": Source(
        "housing.csv",
        f"{_GITHUB}/ageron/handson-ml2/1e2115277b50f6c584cd668fa30e3af309a5b136"
        "/datasets/housing/housing.csv",
        "8a3727f4cf54ac1a327f69b1d5b4db54c5834ea81c6e4efc0d163300022a685e",
    ),
}


def housing() -> pd.DataFrame:
    """California housing: 20,640 districts of the 1990 US census.

    From Pace and Barry (1997), as edited by A. Géron. ``median_house_value`` is capped in 965
    rows, and 207 ``total_bedrooms`` are empty. Downloaded once into the folder that the
    environment variable ``TRUSTKIT_DATA`` names, or else into the user's cache folder.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> housing().shape
    (20640, 10)
    """
    return _load("housing")


def compas() -> pd.DataFrame:
    """COMPAS: 6,172 defendants, and whether each was charged again within two years.

    An extract of ProPublica's data (Angwin, Larson, Mattu and Kirchner, 2016). The original's
    names, birth dates and case numbers are not kept on disk. ``decile_score`` is a rank, not a
    probability. Cached like `housing`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> compas().shape
    (6172, 10)
    """
    return _load("compas")


def football() -> pd.DataFrame:
    """Football: 32,390 published forecasts of home win, tie and away win, with one-hot outcomes.

    From FiveThirtyEight (CC BY 4.0). In 112 rows a tie has probability 0. Cached like `housing`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> football().shape
    (32390, 11)
    """
    return _load("football")


def cached_path(name: str) -> Path:
    """Where the data set `name` is kept, whether or not it is there yet."""
    folder = os.environ.get("TRUSTKIT_DATA") or pooch.os_cache("trustkit")
    return Path(folder).expanduser() / SOURCES[name].filename


def _load(name: str) -> pd.DataFrame:
    """The data set from the cache, after a download if it is not there yet."""
    source = SOURCES[name]
    path = cached_path(name)
    if not path.exists():
        try:
            _download(source, path)
        except OSError as error:  # the errors of requests are OSErrors too
            raise OSError(
                f"Could not download {source.filename} into {path.parent} "
                f"({type(error).__name__}): run trustkit.datasets.{name}() once with a network "
                "connection, or set TRUSTKIT_DATA to a folder that holds the file."
            ) from None
    elif source.extract is None and pooch.file_hash(str(path)) != source.sha256:
        raise ValueError(f"{path} is not the published file: delete it to download it again.")
    return pd.read_csv(path)


def _download(source: Source, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The original is deleted with the scratch folder, and only a complete file enters the cache.
    with TemporaryDirectory(dir=path.parent) as scratch:
        original = Path(scratch, source.filename)
        pooch.HTTPDownloader()(source.url, str(original), None)
        if pooch.file_hash(str(original)) != source.sha256:
            raise ValueError(f"{source.url} did not send the published file: its hash differs.")
        if source.extract is not None:
            source.extract(pd.read_csv(original)).to_csv(original, index=False)
        original.replace(path)
