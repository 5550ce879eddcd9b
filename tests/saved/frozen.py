"""The files that stand for what users have saved. From format 4 on they are packed with xz."""

import lzma
import tempfile
from functools import cache
from pathlib import Path

import xarray as xr

SAVED = Path(__file__).parent
FOLDERS = sorted(SAVED.glob("format_*"))


def files_in(folder):
    return sorted([*folder.glob("*.nc"), *folder.glob("*.nc.xz")])


FILES = [path for folder in FOLDERS for path in files_in(folder)]


def name_of(path):
    return path.name.partition(".")[0]


@cache
def load(path):
    if path.suffix == ".nc":
        return xr.load_dataset(path)
    with tempfile.TemporaryDirectory() as folder:
        unpacked = Path(folder, path.stem)
        unpacked.write_bytes(lzma.decompress(path.read_bytes()))
        return xr.load_dataset(unpacked)


def freeze(result, path):
    """Write the very file that `to_netcdf` gives a user, packed."""
    with tempfile.TemporaryDirectory() as folder:
        unpacked = Path(folder, path.stem)
        result.to_netcdf(unpacked)
        path.write_bytes(lzma.compress(unpacked.read_bytes()))
