"""The lock on the NetCDF library, and results as compressed CF files, which appear whole or not at all."""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

# xarray has no public name for the lock under which it reads the files that users open themselves.
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from climbma.common.errors import InputError
from climbma.common.space import AXES, latitude, longitude
from climbma.common.version import FORMAT_VERSION, __version__
from climbma.common.zarr_stores import open_zarr, store_attrs

# The first of these that a result has is its record dimension, which CDO takes for time.
_RECORD_DIMS = ("time", "year", "trained_to", "month", "season", "lead", "iteration")
_CHUNK_VALUES = 2**16
_INT32 = np.iinfo(np.int32)
_WGS84 = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
    "crs_wkt": 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]',
}


class _LibraryLock:
    """xarray's lock on the NetCDF library, which is not thread-safe, made so that its holder can take it again.

    xarray reads and writes headers without its lock, so we hold this one around the whole call and hand it to xarray
    too. Compute nothing while holding it: dask's threads and the files that users opened would wait for ever.
    """

    def __init__(self) -> None:
        self._holder = threading.RLock()
        self._depth = 0

    def acquire(self, blocking: bool = True) -> bool:
        if not self._holder.acquire(blocking):
            return False
        taken = False
        try:
            taken = self._depth > 0 or NETCDF4_PYTHON_LOCK.acquire(blocking)
        finally:
            if taken:
                self._depth += 1
            else:
                self._holder.release()
        return taken

    def release(self) -> None:
        self._depth -= 1
        if not self._depth:
            NETCDF4_PYTHON_LOCK.release()
        self._holder.release()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        return "NETCDF_LOCK"  # each process has its own


NETCDF_LOCK = _LibraryLock()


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


def write_netcdf(data: xr.Dataset, path: str | os.PathLike[str], *, compress: bool = True) -> None:
    """Write a result. Lazy data are computed chunk by chunk."""
    stored = as_stored(data, compress=compress)
    with atomic(path) as temporary, _lock_hint(path):
        write_stored(stored, temporary)


def stored_attrs(path: Path) -> dict[str, Any] | None:
    """The attributes of a NetCDF file or Zarr store, or None if it does not open."""
    try:
        if path.suffix == ".zarr":
            return store_attrs(path)
        with NETCDF_LOCK, netCDF4.Dataset(path) as file:
            return dict(file.__dict__)
    except (OSError, ValueError, TypeError):
        return None


def _record(data: xr.Dataset) -> list[str]:
    return [dim for dim in _RECORD_DIMS if dim in data.dims][:1]


def as_stored(data: xr.Dataset, *, compress: bool = True, chunk_values: int = _CHUNK_VALUES) -> xr.Dataset:
    """A result with climbma's version and format version, and each variable's encoding.

    It keeps to what CF 1.8 and CDO both accept: time or its like is the record dimension and comes first, labels are
    character arrays, and integers have at most 32 bits. Without `compress`, for work in progress, arrays in memory
    are stored in one piece and no dimension is the record's.
    """
    data = data.transpose(*_record(data), ...).copy()
    if "time" in data.dims and data["time"].dtype.kind == "i" and data["time"].attrs.get("long_name") == "year":
        dates = (data["time"].values - 1970).astype("M8[Y]").astype("M8[s]")  # CF's time has no plain years
        data = data.assign_coords(time=("time", dates, {"long_name": "year", "plain_years": np.int32(1)}))
    data.attrs = {
        "title": "Bayesian model averaging of a climate ensemble",
        **data.attrs,
        "Conventions": "CF-1.8",
        "history": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by climbma {__version__}",
        "climbma_version": __version__,
        "format_version": np.int32(FORMAT_VERSION),
    }
    data = _with_crs(data)
    for name, variable in data.variables.items():
        if variable.chunks is None or variable.dtype.kind not in "biuf":
            variable.load()  # xarray would do so under the lock
        variable.encoding = _types(variable)
        if not {"long_name", "standard_name"} & variable.attrs.keys():
            variable.attrs["long_name"] = str(name).replace("_", " ")
        if variable.attrs.get("bounds") not in data.variables:
            variable.attrs.pop("bounds", None)
        if "flag_values" in variable.attrs:
            stored_as = variable.encoding.get("dtype", variable.dtype)
            variable.attrs["flag_values"] = np.asarray(variable.attrs["flag_values"], dtype=stored_as)
        if name == "time" and variable.encoding.get("dtype") == "float64":
            variable.attrs |= {"standard_name": "time", "axis": "T"}
        if name in data.dims:
            variable.encoding["_FillValue"] = None
        elif variable.ndim and variable.size and variable.dtype.kind in "biuf" and (compress or variable.chunks):
            variable.encoding |= {"zlib": compress, "complevel": 1, "shuffle": True}
            variable.encoding["chunksizes"] = _chunk_shape(variable, chunk_values)
    data.encoding = {"unlimited_dims": _record(data) if compress else []}
    return data


def _with_crs(data: xr.Dataset) -> xr.Dataset:
    """Maps of latitude and longitude with the CF grid mapping by which GDAL places them. Changes their attributes."""
    axes = dict(zip(AXES.values(), (latitude(data), longitude(data)), strict=True))
    dims = {coord.name for coord in axes.values() if coord is not None and coord.name in data.dims}
    maps = [array for array in data.values() if dims <= set(array.dims)]
    if len(dims) < 2 or not maps or "crs" in data.variables:
        return data
    for axis, coord in axes.items():
        assert coord is not None
        coord.attrs |= {"standard_name": axis.standard_name, "units": f"degrees_{axis.direction}"}
    for array in maps:
        array.attrs["grid_mapping"] = "crs"
    return data.assign(crs=((), np.int32(0), _WGS84))


def without_crs(data: xr.Dataset) -> xr.Dataset:
    """A stored result as it was before it was written."""
    if "crs" not in data.variables or data["crs"].attrs.get("crs_wkt") != _WGS84["crs_wkt"]:
        return data
    data = data.drop_vars("crs").copy()
    for variable in data.variables.values():
        variable.attrs.pop("grid_mapping", None)
    return data


class _Writer:
    """Takes each variable's values from xarray, for later: the library rewrites the header after every write."""

    def __init__(self) -> None:
        self.lazy: list[tuple[Any, Any]] = []
        self.in_memory: list[tuple[Any, Any]] = []

    def add(self, source: Any, target: Any) -> None:
        (self.lazy if hasattr(source, "dask") else self.in_memory).append((source, target))


def _close(file: Any) -> None:
    """Older releases of xarray close a file without the lock."""
    with NETCDF_LOCK:
        file.close()


def write_stored(data: xr.Dataset, path: Path, *, compute: bool = True) -> None:
    """Write the header under the lock, and then each lazy chunk under it as soon as it is computed.

    Unless `compute`, lazy variables are left empty. `to_netcdf` cannot serve: it takes no lock, and it writes the
    header and computes the chunks in one call.
    """
    import dask.base
    import dask.threaded

    lazy = compute and any(variable.chunks is not None for variable in data.variables.values())
    other_processes = lazy and dask.base.get_scheduler() not in (None, dask.get, dask.threaded.get)
    writer = _Writer()
    with NETCDF_LOCK, _small_caches():
        store = xr.backends.NetCDF4DataStore.open(path, mode="w", lock=NETCDF_LOCK, autoclose=other_processes)
    close = partial(_close, store)
    with ExitStack() as stack:
        stack.callback(close)
        with NETCDF_LOCK, _small_caches():
            data.dump_to_store(store, writer=writer, unlimited_dims=data.encoding["unlimited_dims"])
            for source, target in writer.in_memory:
                target[...] = source
        if other_processes:
            close()
        if lazy:
            import dask.array

            sources, targets = ([pair[i] for pair in writer.lazy] for i in (0, 1))
            dask.array.store(sources, targets, lock=other_processes)


def _types(variable: xr.Variable) -> dict[str, Any]:
    """How to store a variable whose own type CF 1.8 lacks."""
    kind = variable.dtype.kind
    if kind in "UT" or (kind == "O" and all(isinstance(value, str) for value in variable.values.flat)):
        return {"dtype": "S1"}
    if kind in "MmO":
        return {"dtype": "float64"}
    if kind == "u" or (kind == "i" and variable.dtype.itemsize > 4):
        # Lazy integers are counts and codes. Those in memory may be long station numbers.
        fits = variable.chunks is not None or np.abs(variable.values).max(initial=0) < _INT32.max
        return {"dtype": "int32"} if fits else {}
    return {}


def _chunk_shape(variable: xr.Variable, values: int) -> tuple[int, ...]:
    """Storage chunks within one dask block, so that none is compressed twice: whole maps, or several small ones."""
    block = [sizes[0] for sizes in variable.chunks] if variable.chunks else list(variable.shape)
    for axis in range(variable.ndim - 2):
        if block[axis] == variable.shape[axis]:
            block[axis] = int(np.clip(values // np.prod(block[axis + 1 :]), 1, block[axis]))
    return tuple(block)


@contextmanager
def _small_caches() -> Iterator[None]:
    """HDF5 keeps tens of megabytes of every variable in an open file. Results pass through in whole chunks, once."""
    before = netCDF4.get_chunk_cache()
    netCDF4.set_chunk_cache(2**22)
    try:
        yield
    finally:
        netCDF4.set_chunk_cache(*before)


@contextmanager
def _lock_hint(path: str | os.PathLike[str]) -> Iterator[None]:
    """Explain the error that HDF5 gives when it cannot lock a file."""
    try:
        yield
    except OSError as error:
        if error.errno != -101:  # NC_EHDFERR
            raise
        raise OSError(
            f"{path}: HDF5 cannot open the file. It is damaged, another program is writing it, or the file system "
            "has no locks: in that case set HDF5_USE_FILE_LOCKING=FALSE before Python starts"
        ) from error


def read_netcdf(path: str | os.PathLike[str], *, lazy: bool = False) -> xr.Dataset:
    """Load a result from its file or Zarr store. If `lazy`, values are read when used, and the caller closes it."""
    dates = xr.coders.CFDatetimeCoder(time_unit="s")
    decoding: dict[str, Any] = {"decode_times": dates, "decode_timedelta": False, "cache": False}
    kind = "Zarr" if Path(path).suffix == ".zarr" else "NetCDF"
    try:
        with NETCDF_LOCK, _small_caches(), _lock_hint(path):
            if kind == "Zarr":
                data = open_zarr(Path(path), **decoding)
            else:
                data = xr.open_dataset(path, engine="netcdf4", lock=NETCDF_LOCK, **decoding)
            if not lazy:
                data.load().close()
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a {kind} result of climbma ({error}). Check the path.") from error
    version = data.attrs.get("format_version")
    if version is None:
        _close(data)
        raise InputError(f"{path}: climbma did not write this file. Give the path of a result, such as fit.nc.")
    if version > FORMAT_VERSION:
        _close(data)
        raise InputError(f"{path}: has format {version}, but this climbma reads up to {FORMAT_VERSION}. Upgrade it.")
    labels = {name: coord.astype(str) for name, coord in data.coords.items() if coord.encoding.get("dtype") == "S1"}
    if "time" in data.coords and "plain_years" in data["time"].attrs:
        labels["time"] = xr.DataArray(data["time"].dt.year.values, dims="time", attrs={"long_name": "year"})
    result = data.assign_coords({name: coord.variable for name, coord in labels.items()}).drop_encoding()
    result = without_crs(result)
    result.set_close(partial(_close, data))
    return result
