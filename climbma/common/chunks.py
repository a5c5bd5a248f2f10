"""Dask chunks that hold whole series, which a fit in every cell needs."""

import shutil
import tempfile
import uuid
import weakref
from collections.abc import Collection, Hashable, Mapping
from itertools import product
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph

from climbma.common.store import CellStore, Chunks, Index, cell_numbers, merge_chunks

BLOCK_VALUES = 2**23
SPILL_VALUES = 2**26  # regrouping more values than this at once goes through the disk


def whole_series(arrays: Mapping[str, xr.DataArray], core: Collection[Hashable]) -> dict[str, xr.DataArray]:
    """The arrays with each `core` dimension in one chunk, and the same chunks of bounded size along the others.

    If each block of the input covers many cells, as in files chunked by time step, every new chunk needs a part of
    every block, and dask would hold the whole array in memory. Such an array passes through a temporary store.
    """
    largest = max(arrays.values(), key=lambda array: (array.chunks is not None, array.size))
    if largest.chunks is None:
        return dict(arrays)
    chunks = {dim: -1 if dim in core else sizes for dim, sizes in largest.chunksizes.items()}
    if _series_block(largest, core) > 2 * BLOCK_VALUES:
        wanted = tuple(-1 if dim in core else "auto" for dim in largest.dims)
        sizes = normalize_chunks(wanted, largest.shape, limit=BLOCK_VALUES, dtype="i1")
        chunks = dict(zip(largest.dims, sizes, strict=True))
    result = {}
    for name, array in arrays.items():
        result[name] = array.chunk({dim: chunks.get(dim, -1) for dim in array.dims})
        if _should_spill(array, result[name], core):
            order = sorted(array.dims, key=lambda dim: dim not in core)
            target = result[name].transpose(*order)
            spilled = _spill(array.transpose(*order).data, len(set(core) & set(order)), target.data.chunks)
            result[name] = target.copy(data=spilled).transpose(*array.dims)
    return result


def _series_block(array: xr.DataArray, core: Collection[Hashable]) -> int:
    """The number of values in the largest chunk, once the `core` dimensions are whole."""
    return int(np.prod([(sum if dim in core else max)(sizes) for dim, sizes in array.chunksizes.items()]))


def _should_spill(array: xr.DataArray, rechunked: xr.DataArray, core: Collection[Hashable]) -> bool:
    if array.chunks is None or array.dtype.kind != "f" or array.data.npartitions == 1:
        return False
    # Workers on other machines cannot see this temporary folder, and distributed has a bounded rechunk of its own.
    local = get_scheduler() in (None, dask.threaded.get, dask.local.get_sync)
    return local and _series_block(array, core) > max(SPILL_VALUES, _series_block(rechunked, core))


class _Spill:
    """A temporary store, which is removed when no dask graph refers to it any more."""

    def __init__(self, chunks: Chunks, n_series: int, dtype: np.dtype) -> None:
        self.name = f"climbma-{uuid.uuid4().hex}"
        folder = Path(dask.config.get("temporary-directory", None) or tempfile.gettempdir(), self.name)
        self.store = CellStore(folder, chunks, n_series, dtype)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    def write(self, index: Index, block: np.ndarray) -> None:
        self.store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.store.has(index):
            self.store.write(index, block)

    def read(self, window: tuple[slice, ...], _written: int) -> np.ndarray:
        n_series = self.store.n_series
        return self.store.read(cell_numbers(self.store.shape[n_series:], window[n_series:]))


def _spill(array: da.Array, n_series: int, chunks: Chunks) -> da.Array:
    """`array.rechunk(chunks)` by way of a store: every block is written before any chunk is read."""
    array = array.rechunk(merge_chunks(array.chunks, BLOCK_VALUES))
    spill = _Spill(array.chunks, n_series, array.dtype)
    writes = {(f"write-{spill.name}", *i): (spill.write, i, (array.name, *i)) for i in spill.store.pieces()}
    written = f"written-{spill.name}"
    blocks = zip(product(*(range(len(sizes)) for sizes in chunks)), slices_from_chunks(chunks), strict=True)
    reads = {(spill.name, *index): (spill.read, window, written) for index, window in blocks}
    tasks: dict = {**writes, written: (len, list(writes)), **reads}
    graph = HighLevelGraph.from_collections(spill.name, tasks, dependencies=[array])  # type: ignore[list-item]
    return da.Array(graph, spill.name, chunks, dtype=array.dtype)
