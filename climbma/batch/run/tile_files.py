"""Reading the tiles' files, and copying them into a result whose chunks are cut as they are, a tile at a time.

h5py opens a tile in a tenth of the time of the NetCDF library, which first reads every variable's header.
The libraries deflate with zlib, at a tenth of the speed of ISA-L, whose output they read. So each chunk is compressed
here, and stored as it is.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product as combinations
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import xarray as xr

from climbma.batch.run.region import Slices
from climbma.common.netcdf import NETCDF_LOCK
from climbma.common.store import Index

Tiles = Iterable[tuple[Path, Slices]]  # each one's file, and its part of the region


class Layout(NamedTuple):
    """How a variable is stored."""

    sizes: dict[Hashable, int]
    chunk: Index
    dtype: np.dtype

    @classmethod
    def of(cls, stored: xr.Variable) -> "Layout":
        dtype = np.dtype(stored.encoding.get("dtype", stored.dtype))
        return cls(dict(stored.sizes), stored.encoding["chunksizes"], dtype)


@contextmanager
def _opened(path: Path, mode: str = "r") -> Iterator[h5py.File]:
    with NETCDF_LOCK, h5py.File(path, mode) as file:
        yield file


def tile_stamp(path: Path) -> str | None:
    """The fingerprint in a tile's file, if it is there and opens."""
    try:
        with _opened(path) as file:
            return str(file.attrs["fingerprint"].decode())
    except (OSError, KeyError):
        return None


def tile_values(path: Path, name: str, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """A variable of a tile, in the shape of its window."""
    with _opened(path) as file:
        return _values(file, name, shape, dtype)


def _values(file: h5py.File, name: str, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """An empty tile's single cell fills its window."""
    return np.broadcast_to(np.asarray(file[name][()], dtype), shape)


def fill_netcdf(path: Path, layouts: Mapping[str, Layout], tiles: Tiles) -> None:
    """Write variables that a file declares, but has no values for."""
    with _opened(path, "r+") as file:
        targets = {name: file[name] for name in layouts}
        for name, target in targets.items():
            target.resize(tuple(layouts[name].sizes.values()))  # the record dimension starts empty
        for name, corner, content in _chunks(layouts, tiles):
            targets[name].id.write_direct_chunk(corner, content)


def fill_zarr(path: Path, layouts: Mapping[str, Layout], tiles: Tiles) -> None:
    """The same for a store. Each chunk is a file, so any number of processes can write their own tiles at once."""
    for name, corner, content in _chunks(layouts, tiles):
        key = ".".join(str(start // size) for start, size in zip(corner, layouts[name].chunk, strict=True))
        (path / name / key).write_bytes(content)


def _chunks(layouts: Mapping[str, Layout], tiles: Tiles) -> Iterator[tuple[str, Index, bytes]]:
    """Each chunk's variable, first index and compressed bytes."""
    for path, window in tiles:
        with _opened(path) as file:
            for name, (sizes, chunk, dtype) in layouts.items():
                spans = [range(size)[window.get(dim, slice(None))] for dim, size in sizes.items()]
                values = _values(file, name, [len(span) for span in spans], dtype)
                for corner in combinations(*(span[::size] for span, size in zip(spans, chunk, strict=True))):
                    part = zip(corner, spans, chunk, strict=True)
                    block = values[tuple(slice(i - span.start, i - span.start + size) for i, span, size in part)]
                    yield name, corner, _compressed(block, chunk)


def _compressed(block: np.ndarray, chunk: Index) -> bytes:
    """Shuffled and deflated. A chunk that reaches past the array's edge is stored at its full size."""
    from isal import isal_zlib

    if block.shape != chunk:
        block = np.pad(block, [(0, size - own) for size, own in zip(chunk, block.shape, strict=True)])
    octets = np.ascontiguousarray(block).view(np.uint8).reshape(-1, block.itemsize)
    return isal_zlib.compress(octets.T.tobytes(), 1)
