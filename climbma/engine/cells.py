"""The one `apply_ufunc` call: runs a function of plain arrays on blocks of cells, in memory or on dask."""

import math
import uuid
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.core import flatten

from climbma.common.chunks import whole_series
from climbma.common.errors import InputError
from climbma.common.space import horizontal_dims, is_global, longitude

BATCH_VALUES = 2**18  # few enough to stay in the processor's cache, enough to hide Python's share
LONG_VALUES = 2**20
POOLED_VALUES = 2**22

Outputs = dict[str, tuple[tuple[str, ...], np.ndarray]]
BlockFunction = Callable[[dict[str, np.ndarray], tuple[int, ...]], Outputs]


class Shared(NamedTuple):
    """An object that every block gets whole."""

    value: Any  # it, or a Delayed that gives it
    stand_in: Any  # of the same shapes, and at hand

    def computed(self) -> "Shared":
        value = dask.compute(self.value, traverse=False)[0]
        return Shared(value, value)


def map_cells(
    function: BlockFunction,
    inputs: Mapping[str, xr.DataArray],
    core: Sequence[Hashable],
    halo: int = 0,
    batch: int = BATCH_VALUES,
    shared: Mapping[str, Shared] = {},
) -> xr.Dataset:
    """Apply `function(arrays, shape)` to every cell. Dask input stays lazy.

    Every dimension outside `core` is a cell dimension. Each array arrives as (cell, its core dimensions in the order
    of `core`), and the function returns {name: (dimensions after the cell's, array)}. For dask it is also called once
    on a cell of NaN, to learn those. With a `halo`, each block reaches that many cells past its own along the
    horizontal axes, and `shape` is its extent along them. `shared` objects arrive among the arrays, as they are. The
    result takes its coordinates from the inputs.
    """
    first = next(iter(inputs.values()))
    lazy = any(array.chunks is not None for array in inputs.values())
    variables = {name: array.variable for name, array in whole_series(inputs, core).items()}
    horizontal = horizontal_dims(first) if halo else []
    interior: dict[Hashable, np.ndarray] = {}
    if horizontal:
        variables, interior = _with_halos(variables, first, horizontal, core, halo)
    cores = {name: [dim for dim in core if dim in variable.dims] for name, variable in variables.items()}

    ranks, layout = {name: len(dims) for name, dims in cores.items()}, Outputs()
    order = [dim for array in inputs.values() for dim in array.dims if dim not in core]
    checked = partial(_checked, function, set(order))
    run: Callable[..., Any] = partial(_in_batches, checked, ranks, len(horizontal), batch, list(shared))
    whole = [own.value for own in shared.values()]
    if lazy or horizontal:
        empty = {
            name: np.full((1, *(v.sizes[dim] for dim in cores[name])), np.nan if v.dtype.kind == "f" else 0, v.dtype)
            for name, v in variables.items()
        }
        layout = checked(empty | {name: own.stand_in for name, own in shared.items()}, (1,) * len(horizontal))
        run = partial(_on_chunks, run, list(ranks.values()), layout)

    def apply(*arrays: Any) -> np.ndarray:
        """The outputs' dimensions need not be known beforehand. They take those of the cells from this result."""
        layout.update(run(whole, *arrays))
        own, array = next(iter(layout.values()))
        return np.broadcast_to(0, array.shape[: array.ndim - len(own)])

    cells = xr.apply_ufunc(apply, *variables.values(), input_core_dims=list(cores.values()), dask="allowed").dims
    found = {name: xr.Variable((*cells, *dims), array) for name, (dims, array) in layout.items()}
    found = {name: own.isel(interior) for name, own in found.items()} if interior else found
    found = {name: own.transpose(*layout[name][0], *dict.fromkeys(order)) for name, own in found.items()}
    sizes = {dim: size for own in found.values() for dim, size in own.sizes.items()}
    coords = {
        name: coord
        for array in reversed(list(inputs.values()))
        for name, coord in array.coords.variables.items()
        if coord.sizes.items() <= sizes.items() and name not in found and (coord.ndim or name not in sizes)
    }
    data = xr.Dataset(found, coords)
    return data if lazy or not dask.is_dask_collection(data) else data.compute(scheduler="synchronous")


def _checked(
    function: BlockFunction, cell_dims: set[Hashable], arrays: dict[str, np.ndarray], shape: tuple[int, ...]
) -> Outputs:
    """The outputs, unless they take a name of the cells' dimensions."""
    outputs = function(arrays, shape)
    if taken := [dim for own, _ in outputs.values() for dim in own if dim in cell_dims]:
        raise InputError(
            f"The result has a dimension {taken[0]!r} of its own, and so has the input. "
            f"Rename the input's: .rename({taken[0]}='another name')."
        )
    if taken := [name for name in outputs if name in cell_dims]:
        raise InputError(
            f"The result has a variable {taken[0]!r}, and the input a dimension of that name. "
            f"Rename the input's: .rename({taken[0]}='another name')."
        )
    return outputs


def _on_chunks(run: Callable[..., Any], ranks: list[int], layout: Outputs, whole: list[Any], *arrays: da.Array) -> Any:
    """`run` on each chunk of cells, with outputs like those of one cell in `layout`.

    This is dask's `apply_gufunc` without its copy of every chunk into cell order, which takes as long as the fit.
    """
    loops = max(array.ndim - rank for array, rank in zip(arrays, ranks, strict=True))
    cells, indexed = tuple(f"cell {axis}" for axis in range(loops)), []
    for i, (array, rank) in enumerate(zip(arrays, ranks, strict=True)):
        indexed += [array, (*cells[loops + rank - array.ndim :], *(f"{i} {axis}" for axis in range(rank)))]
    name = f"climbma-{uuid.uuid4().hex}"
    once = dask.delayed(_listed, traverse=False)(*(dask.delayed(own, traverse=False) for own in whole)) if whole else ()
    joint = da.blockwise(
        partial(_unwrapped, run), cells, once, None, *indexed, name=name, meta=np.empty((0,) * loops, object)
    )
    results = {}
    for key, (dims, sample) in layout.items():
        axes = {f"new {axis}": size for axis, size in enumerate(sample.shape[1:])}
        meta = np.empty((0,) * (loops + len(axes)), sample.dtype)
        results[key] = (
            dims,
            da.blockwise(partial(_output, key), (*cells, *axes), joint, cells, new_axes=axes, meta=meta),
        )
    return results


def _output(name: str, outputs: Outputs) -> np.ndarray:
    return outputs[name][1]


def _listed(*items: Any) -> tuple[Any, ...]:
    return items


def _unwrapped(run: Callable[..., Any], whole: Sequence[Any], *chunks: Any) -> Any:
    """dask hands over each chunk inside one list for each of its core dimensions."""
    return run(whole, *(next(flatten([chunk])) for chunk in chunks))


def _in_batches(
    function: BlockFunction,
    ranks: dict[str, int],
    horizontal: int,
    values: int,
    names: list[str],
    whole: Sequence[Any],
    *blocks: np.ndarray,
) -> Outputs:
    cores = [block.shape[block.ndim - rank :] for block, rank in zip(blocks, ranks.values(), strict=True)]
    loop = np.broadcast_shapes(
        *(block.shape[: block.ndim - len(core)] for block, core in zip(blocks, cores, strict=True))
    )
    cells, shape = math.prod(loop), loop[len(loop) - horizontal :]
    flat = [
        np.broadcast_to(block, loop + core).reshape(cells, *core) for block, core in zip(blocks, cores, strict=True)
    ]
    # Sixteen cells fill a cache line of a file's layout, so long records take that many too, if memory allows.
    size = max(map(math.prod, cores))
    batch = math.prod(shape) if horizontal else max(values // size // 16 * 16, min(16, LONG_VALUES // size), 1)
    batch = min(batch, 16 * math.ceil(cells / math.ceil(cells / batch) / 16))  # so that the last is no mere remnant
    # Once glibc has freed a block this large, it keeps smaller ones, and batches stop faulting in their scratch anew.
    np.empty(31 * 2**20, np.uint8)
    results: Outputs = {}
    for start in range(0, cells, batch):
        arrays = {name: array[start : start + batch] for name, array in zip(ranks, flat, strict=True)}
        for name, (dims, array) in function(arrays | dict(zip(names, whole, strict=True)), shape).items():
            if not start:
                results[name] = dims, np.empty((cells, *array.shape[1:]), array.dtype)
            results[name][1][start : start + batch] = array
    return {name: (dims, array.reshape(loop + array.shape[1:])) for name, (dims, array) in results.items()}


def with_halo(grid: xr.DataArray, dim: Hashable, part: slice, halo: int) -> tuple[np.ndarray, slice]:
    """The indices of a part of an axis and of its halo, and where the part lies among them.

    A halo ends at the grid's edge, but continues across the seam of a global grid.
    """
    size, lon = grid.sizes[dim], longitude(grid)
    start, stop = part.start - halo, part.stop + halo
    if not (lon is not None and lon.dims == (dim,) and is_global(lon)):
        start, stop = max(start, 0), min(stop, size)
    return np.arange(start, stop) % size, slice(part.start - start, part.stop - start)


def _with_halos(
    variables: dict[str, xr.Variable],
    grid: xr.DataArray,
    horizontal: list[Hashable],
    core: Sequence[Hashable],
    halo: int,
) -> tuple[dict[str, xr.Variable], dict[Hashable, np.ndarray]]:
    """The variables in overlapping chunks, and where each original cell lies among them."""
    per_cell = math.prod(size for dim, size in grid.sizes.items() if dim in core)
    side = max(4 * halo, int((POOLED_VALUES / per_cell) ** (1 / len(horizontal))) - 2 * halo)
    spread, interior, chunks = {}, {}, {}
    for dim in horizontal:
        pieces = np.array_split(np.arange(grid.sizes[dim]), -(-grid.sizes[dim] // side))
        reaches = [with_halo(grid, dim, slice(piece[0], piece[-1] + 1), halo) for piece in pieces]
        spread[dim], chunks[dim] = np.concatenate([cells for cells, _ in reaches]), tuple(len(c) for c, _ in reaches)
        places = np.split(np.arange(len(spread[dim])), np.cumsum(chunks[dim])[:-1])
        interior[dim] = np.concatenate([place[own] for place, (_, own) in zip(places, reaches, strict=True)])
    for name, variable in variables.items():
        own = [dim for dim in horizontal if dim in variable.dims]
        variable = variable.chunk() if variable.chunks is None else variable
        for dim in own:
            variable = variable.isel({dim: spread[dim]}).chunk({dim: chunks[dim]})
        variables[name] = variable.transpose(..., *own)
    return variables, interior
