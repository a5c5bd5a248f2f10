"""Dask chunks that hold whole series, which a fit in every cell needs."""

import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.array.core import normalize_chunks
from dask.base import get_scheduler

from climbma.common.store import CellStore, Index, cell_numbers, merge_chunks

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
    chunks = {
        dim: -1 if dim in core else tuple(filter(None, sizes)) for dim, sizes in largest.variable.chunksizes.items()
    }
    if _series_block(largest, core) > 2 * BLOCK_VALUES:
        wanted = tuple(-1 if dim in core else "auto" for dim in largest.dims)
        sizes = normalize_chunks(wanted, largest.shape, limit=BLOCK_VALUES, dtype="i1")
        chunks = dict(zip(largest.dims, sizes, strict=True))
    result = {name: array.chunk({dim: chunks.get(dim, -1) for dim in array.dims}) for name, array in arrays.items()}
    # Workers on other machines cannot see a temporary folder here, and distributed has a bounded rechunk of its own.
    if get_scheduler() not in (None, dask.threaded.get, dask.local.get_sync):
        return result
    regrouped = {name: array for name, array in arrays.items() if _is_regrouped(array, result[name], core)}
    if all(_series_block(array, core) <= SPILL_VALUES for array in regrouped.values()):
        return result
    # One barrier for all: dask would otherwise read every chunk of one array while it waits for another.
    spills = {name: _Spill(array, core) for name, array in regrouped.items()}
    written = sum(spill.written(regrouped[name]) for name, spill in spills.items())
    return result | {name: spill.read(result[name], written) for name, spill in spills.items()}


def _series_block(array: xr.DataArray, core: Collection[Hashable]) -> int:
    """The number of values in the largest chunk, once the `core` dimensions are whole."""
    return int(np.prod([(sum if dim in core else max)(sizes) for dim, sizes in array.variable.chunksizes.items()]))


def _is_regrouped(array: xr.DataArray, rechunked: xr.DataArray, core: Collection[Hashable]) -> bool:
    """Whether new chunks share the blocks of a lazy array."""
    if array.chunks is None or array.dtype.kind != "f":
        return False
    return _series_block(array, core) > _series_block(rechunked, core)


class _Spill:
    """A temporary store for an array, which is removed when no dask graph refers to it any more."""

    def __init__(self, array: xr.DataArray, core: Collection[Hashable]) -> None:
        self.dims = sorted(array.dims, key=lambda dim: dim not in core)
        self.name = f"climbma-{uuid.uuid4().hex}"
        folder = Path(dask.config.get("temporary-directory", None) or tempfile.gettempdir(), self.name)
        blocks = merge_chunks(array.transpose(*self.dims).data.chunks, BLOCK_VALUES)
        self.store = CellStore(folder, blocks, len(set(core) & set(self.dims)), array.dtype)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    def written(self, array: xr.DataArray) -> da.Array:
        """A lazy scalar that is ready once every block is in the store."""
        blocks = array.transpose(*self.dims).data.rechunk(self.store.chunks)
        meta = np.empty((0,) * array.ndim, int)
        return blocks.map_blocks(self._write, name=f"write-{self.name}", chunks=(1,) * array.ndim, meta=meta).sum()

    def read(self, like: xr.DataArray, written: Any) -> xr.DataArray:
        """The stored array, in the chunks of `like`. Each is read inside the task that uses it."""
        target = like.transpose(*self.dims)
        meta = np.empty((0,) * like.ndim, like.dtype)
        data = da.map_blocks(
            self._read, written, name=self.name, new_axis=list(range(like.ndim)), chunks=target.chunks, meta=meta
        )
        return target.copy(data=data).transpose(*like.dims)

    def _write(self, block: np.ndarray, block_id: Index) -> np.ndarray:
        self.store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.store.has(block_id):
            self.store.write(block_id, block)
        return np.ones((1,) * block.ndim, int)

    def _read(self, _written: int, block_info: dict) -> np.ndarray:
        window = tuple(slice(*span) for span in block_info[None]["array-location"])
        return self.store.read(cell_numbers(self.store.shape[self.store.n_series :], window[self.store.n_series :]))

    def __dask_tokenize__(self) -> str:
        return self.name


def later(function: Callable[..., Any], *arrays: Any) -> Any:
    """A delayed call on some small arrays, which may be lazy.

    `dask.delayed` alone would optimise each one's graph apart, and so repeat the work that it shares with the others.
    """
    whole = (a.rechunk(-1).to_delayed(optimize_graph=False).item() if isinstance(a, da.Array) else a for a in arrays)
    return dask.delayed(function)(*whole)


def glance(data: xr.DataArray) -> np.ndarray:
    """The values of a small lazy array, read in this thread unless they live on a cluster."""
    on_cluster = dask.config.get("scheduler", None) == "dask.distributed"
    return data.compute(scheduler=None if on_cluster else "synchronous").values


def may_wait(array: xr.DataArray) -> bool:
    """Whether a lazy array's chunks may all wait in memory for a small result that is drawn from across it.

    If not, that result is computed at once. A run with a memory budget sets dask's `climbma.eager` to say so.
    """
    return array.size <= SPILL_VALUES and not dask.config.get("climbma.eager", False)
