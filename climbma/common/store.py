"""A scratch copy of an array in which each cell's series is contiguous.

Archives are compressed and chunked by time step, so reading one tile of cells decompresses the whole archive. Here
each block of the archive is read once and written to a file of its own, with cells as the slowest axis. A tile
then costs one plain read from each file.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from pathlib import Path

import numpy as np

from climbma.common.netcdf import atomic

Chunks = tuple[tuple[int, ...], ...]
Index = tuple[int, ...]

_CACHE_BYTES = 2**17  # a slab of this size is transposed inside the processor's cache


def merge_chunks(chunks: Chunks, values: int) -> Chunks:
    """Join neighbouring blocks, along the last axes first, into blocks of up to `values`. No block is split."""
    merged = list(chunks)
    for axis in reversed(range(len(chunks))):
        longest = values // math.prod(max(sizes) for other, sizes in enumerate(merged) if other != axis)
        joined = [chunks[axis][0]]
        for size in chunks[axis][1:]:
            if joined[-1] + size <= longest:
                joined[-1] += size
            else:
                joined.append(size)
        merged[axis] = tuple(joined)
    return tuple(merged)


@dataclass(frozen=True)
class CellStore:
    """The layout of a store: an array whose first `n_series` axes run along a series, and whose others are cells.

    Cells are numbered in C order. If `kept` is given, only the cells that it marks are stored.
    """

    folder: Path
    chunks: Chunks
    n_series: int
    dtype: np.dtype
    kept: np.ndarray | None = None

    @property
    def shape(self) -> Index:
        return tuple(sum(sizes) for sizes in self.chunks)

    @property
    def nbytes(self) -> int:
        values = (
            math.prod(self.shape) if self.kept is None else math.prod(self.shape[: self.n_series]) * self.kept.sum()
        )
        return int(values) * self.dtype.itemsize

    def pieces(self) -> Iterator[Index]:
        """The index of each block that holds a kept cell."""
        for cells, count in self._counts.items():
            if count:
                yield from (series + cells for series in self._blocks(slice(self.n_series)))

    def slices(self, index: Index, first_axis: int = 0) -> tuple[slice, ...]:
        """The part of the array that a block covers."""
        return tuple(slice(edge[i], edge[i + 1]) for edge, i in zip(self._edges[first_axis:], index, strict=False))

    def has(self, index: Index) -> bool:
        """Whether a block is on disk, at its full size."""
        path = self._path(index)
        length = math.prod(sizes[i] for sizes, i in zip(self.chunks, index[: self.n_series], strict=False))
        size = length * self._counts[index[self.n_series :]] * self.dtype.itemsize
        return path.exists() and path.stat().st_size == size

    def write(self, index: Index, block: np.ndarray) -> None:
        """Store one block of the array."""
        kept = self._kept_in(index[self.n_series :])
        values = np.asarray(block, dtype=self.dtype).reshape(-1, kept.size)
        step = max(_CACHE_BYTES // values[:, :1].nbytes, 64)
        with atomic(self._path(index)) as temporary, temporary.open("wb") as file:
            for start in range(0, kept.size, step):
                # The plain copy brings the slab into the cache, which halves the time of turning it.
                slab = np.ascontiguousarray(values[:, start : start + step].copy().T)
                file.write(slab[kept[start : start + step]].data)

    def read(self, cells: np.ndarray) -> np.ndarray:
        """The series of the numbered cells, with shape (*series, *cells.shape). Cell -1 is all NaN."""
        wanted = cells.ravel()
        values = np.empty((wanted.size, *self.shape[: self.n_series]), self.dtype)
        values[wanted < 0] = np.nan
        spans = [(series, self.slices(series)) for series in self._blocks(slice(self.n_series))]
        for block in self._blocks(slice(self.n_series, None)):
            runs = self._runs(block, wanted)
            for series, span in spans if runs else ():
                shape = [part.stop - part.start for part in span]
                row_bytes = math.prod(shape) * self.dtype.itemsize
                with self._path(series + block).open("rb") as file:
                    for target, row, count in runs:
                        file.seek(row * row_bytes)
                        rows = np.frombuffer(file.read(count * row_bytes), self.dtype).reshape(count, *shape)
                        values[(slice(target, target + count), *span)] = rows
        values = values.reshape(cells.shape + values.shape[1:])
        return np.moveaxis(values, range(cells.ndim), range(self.n_series, values.ndim))

    def _runs(self, block: Index, wanted: np.ndarray) -> list[tuple[int, int, int]]:
        """The wanted cells that a block holds, as runs: (position in `wanted`, row in the file, length)."""
        stored = cell_numbers(self.shape[self.n_series :], self.slices(block, self.n_series)).ravel()
        stored = stored[self._kept_in(block)]
        if not stored.size:
            return []
        rows = np.searchsorted(stored, wanted).clip(max=stored.size - 1)
        targets = np.flatnonzero(stored[rows] == wanted)
        rows = rows[targets]
        starts = np.flatnonzero((np.diff(targets, prepend=-2) != 1) | (np.diff(rows, prepend=-2) != 1))
        counts = np.diff(starts, append=targets.size)
        return list(zip(targets[starts].tolist(), rows[starts].tolist(), counts.tolist(), strict=True))

    @cached_property
    def _edges(self) -> list[list[int]]:
        return [[0, *accumulate(sizes)] for sizes in self.chunks]

    @cached_property
    def _counts(self) -> dict[Index, int]:
        """The kept cells in each block of cells."""
        return {block: int(self._kept_in(block).sum()) for block in self._blocks(slice(self.n_series, None))}

    def _blocks(self, axes: slice) -> Iterator[Index]:
        return product(*(range(len(sizes)) for sizes in self.chunks[axes]))

    def _kept_in(self, block: Index) -> np.ndarray:
        kept = np.broadcast_to(True, self.shape[self.n_series :]) if self.kept is None else self.kept
        return np.ravel(kept[self.slices(block, self.n_series)])

    def _path(self, index: Index) -> Path:
        return self.folder / f"{'-'.join(map(str, index))}.bin"


def cell_numbers(shape: Index, window: tuple[slice, ...]) -> np.ndarray:
    """The numbers, in C order over a grid of `shape`, of the cells in a window."""
    numbers = np.zeros((), dtype=np.int64)
    for size, part in zip(shape, window, strict=True):
        numbers = numbers[..., None] * size + np.arange(size)[part]
    return numbers
