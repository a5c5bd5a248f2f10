"""Results as compressed CF NetCDF files, which appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import xarray as xr

from climbma.common.errors import InputError
from climbma.common.version import FORMAT_VERSION, __version__


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary name beside `path`. What is written there replaces `path` once it is complete and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex}.part{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_netcdf(data: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a result with climbma's version and format version. Lazy data are computed chunk by chunk."""
    data = data.drop_encoding().assign_attrs(
        Conventions="CF-1.8",
        history=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by climbma {__version__}",
        climbma_version=__version__,
        format_version=FORMAT_VERSION,
    )
    encoding: dict = {name: {"zlib": True, "complevel": 1} for name, array in data.data_vars.items() if array.ndim}
    encoding |= {name: {"_FillValue": None} for name, array in data.coords.items() if array.dtype.kind == "f"}
    with atomic(path) as temporary:
        data.to_netcdf(temporary, engine="netcdf4", encoding=encoding)


def read_netcdf(path: str | os.PathLike[str]) -> xr.Dataset:
    """Load a result that `write_netcdf` stored."""
    try:
        data = xr.load_dataset(path, engine="netcdf4", decode_times=xr.coders.CFDatetimeCoder(time_unit="s"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a NetCDF result of climbma ({error}). Check the path.") from error
    version = data.attrs.get("format_version")
    if version is None:
        raise InputError(f"{path}: climbma did not write this file. Give the path of a result, such as fit.nc.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: has format {version}, but this climbma reads up to {FORMAT_VERSION}. Upgrade it.")
    return data.drop_encoding()
