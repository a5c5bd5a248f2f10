"""Joining a product's tiles into its NetCDF file or Zarr store."""

import shutil
import uuid
from collections.abc import Hashable
from functools import partial
from itertools import product as combinations
from pathlib import Path

import dask
import dask.array as da
import xarray as xr

from climbma.batch.backends.workers import Work
from climbma.batch.products import PRODUCTS
from climbma.batch.run.region import BLANK, Region
from climbma.batch.run.tile_files import Layout, fill_netcdf, fill_zarr, tile_values
from climbma.common.netcdf import as_stored, atomic, write_stored
from climbma.common.zarr_stores import write_zarr
from climbma.engine.formats import load_result

_ZARR_CHUNK_VALUES = 2**20  # each chunk is a file
_JOINED = "tiles-"  # starts the dask name of a variable that is its tiles' values and no more


def merge(region: Region, product: str) -> list[Work]:
    """Write a product aside from its tiles. Returns the jobs, if any, that complete it side by side."""
    with _merged(region, product) as result:
        return write_aside(region, product, result)


def write_aside(region: Region, product: str, result: xr.Dataset) -> list[Work]:
    """Write a whole product, beside the folder's results. A store's tiles are left to the jobs that it returns."""
    attrs = region.provenance[product] | {
        "fingerprint": region.fingerprints[product],
        "fit_fingerprint": region.fit_fingerprint,
    }
    path, zarr = region.result_path(product), region.recipe.format == "zarr"
    shutil.rmtree(path, ignore_errors=True)  # of a worker that died at this job
    with dask.config.set(scheduler="synchronous"):
        result = PRODUCTS[product].finish(result, region.recipe).assign_attrs(attrs)
        joined = [name for name, own in result.variables.items() if own.chunks and own.data.name.startswith(_JOINED)]
        stored = as_stored(result, chunk_values=_ZARR_CHUNK_VALUES) if zarr else as_stored(result)
        layouts = {str(name): Layout.of(stored.variables[name]) for name in joined if stored[name].size}
        for name in stored.variables.keys() - layouts.keys() if layouts else ():
            stored.variables[name].load()
        tiles = list(zip(_paths(region, product), region.windows.values(), strict=True)) if layouts else []
        if zarr:
            write_zarr(stored, path, compute=not layouts)
            return [partial(fill_zarr, path, layouts, [tile]) for tile in tiles]
        with atomic(path) as temporary:
            write_stored(stored, temporary, compute=not layouts)
            if layouts:
                fill_netcdf(temporary, layouts, tiles)
    return []


def _paths(region: Region, product: str) -> list[Path]:
    return [region.tile_path(BLANK if tile in region.outside else tile, product) for tile in region.windows]


def _merged(region: Region, product: str) -> xr.Dataset:
    """The product over the whole region, with lazy maps."""
    paths = _paths(region, product)
    first = load_result(
        next(path for tile, path in zip(region.windows, paths, strict=True) if tile not in region.outside), lazy=True
    )
    grid = region.cells.dims
    if len(paths) == 1 and all(first.sizes.get(dim, size) == size for dim, size in region.cells.sizes.items()):
        merged = first.chunk("auto") if region.one_piece else first.compute()
        merged.set_close(first.close)
        return merged

    with first:
        merged = first.drop_dims(grid, errors="ignore").load().assign_coords(region.cells.coords)
        for name, array in merged.data_vars.items():
            if array.attrs.pop("merge", None) == "sum":
                array.values = sum(
                    tile_values(path, str(name), array.shape, array.dtype) for path in dict.fromkeys(paths)
                )
        for name, variable in first.variables.items():
            if name not in merged.variables:
                joined = xr.Variable(variable.dims, _joined(region, paths, name, variable), variable.attrs)
                merged = merged.assign_coords({name: joined}) if name in first.coords else merged.assign({name: joined})
    return merged


def _joined(region: Region, paths: list[Path], name: Hashable, variable: xr.Variable) -> da.Array:
    """One variable from every tile. An empty tile's single cell is repeated over its window."""
    windows = list(region.windows.values())
    parts = {dim: sorted({(w[dim].start, w[dim].stop) for w in windows}) for dim in region.cells.dims}
    chunks = [
        tuple(stop - start for start, stop in parts[dim]) if dim in parts else (size,)
        for dim, size in variable.sizes.items()
    ]
    key, graph = _JOINED + uuid.uuid4().hex, {}
    for path, position in zip(paths, combinations(*(range(len(part)) for part in parts.values())), strict=True):
        index = [dict(zip(parts, position, strict=True)).get(dim, 0) for dim in variable.dims]
        shape = [sizes[i] for sizes, i in zip(chunks, index, strict=True)]
        graph[(key, *index)] = (tile_values, path, str(name), shape, variable.dtype)
    return da.Array(graph, key, tuple(chunks), dtype=variable.dtype)
