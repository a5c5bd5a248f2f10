"""Dask chunks that hold whole series, which a fit in every cell needs."""

from collections.abc import Collection, Hashable, Mapping

import xarray as xr
from dask.array.core import normalize_chunks

BLOCK_VALUES = 2**23


def whole_series(arrays: Mapping[str, xr.DataArray], core: Collection[Hashable]) -> dict[str, xr.DataArray]:
    """The arrays with each `core` dimension in one chunk, and the same chunks of bounded size along the others."""
    largest = max(arrays.values(), key=lambda array: (array.chunks is not None, array.size))
    if largest.chunks is None:
        return dict(arrays)
    chunks = {dim: -1 if dim in core else sizes for dim, sizes in largest.chunksizes.items()}
    if largest.chunk(chunks).data.blocks[(0,) * largest.ndim].size > 2 * BLOCK_VALUES:
        wanted = tuple(-1 if dim in core else "auto" for dim in largest.dims)
        sizes = normalize_chunks(wanted, largest.shape, limit=BLOCK_VALUES, dtype="i1")
        chunks = dict(zip(largest.dims, sizes, strict=True))
    return {name: array.chunk({dim: chunks.get(dim, -1) for dim in array.dims}) for name, array in arrays.items()}
