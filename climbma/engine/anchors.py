"""The pass over a whole region: a bounded, evenly spread choice of its cells, held in memory beside every block.

The choice depends on the region alone, so chunks and tiles change nothing.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr

from climbma.common.chunks import glance, later, may_wait
from climbma.common.errors import InputError
from climbma.common.memo import kept_in
from climbma.common.space import latitude, longitude
from climbma.engine.block import Block
from climbma.engine.cells import Shared
from climbma.engine.plan import Params

EARTH_RADIUS = 6371.0  # km
ANCHORS = 512, 2048  # a quarter of the cells, within these bounds, unless `VALUES` allows fewer
MOST_UNPLACED = 256  # places without coordinates all count as neighbours, so a few stand for any number
FEW_PLACES = 16  # so few are all taken
VALUES = 2**21, 2**23  # forecast values in the anchors: a sixteenth of the region's, within these bounds
SUMMARY_BYTES = 2**26  # of the windows' summaries that are kept; any further ones are worked out for each block
GLANCES = 8  # times at which the observations show which cells have any

Picks = dict[Hashable, np.ndarray]  # for each dimension of the cells, each anchor's index


@dataclass
class Surroundings:
    """The whole region, where a fit or a forecast is made for one tile of it. Its arrays may be lazy.

    Tiles that share one object read the anchors, and work out each summary, once.
    """

    forecast: xr.DataArray
    obs: xr.DataArray | None = None
    kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        return kept_in(self.kept, key, compute)

    def chosen(self, key: Hashable, choose: Callable[[], Picks]) -> Picks:
        """The anchors. A subclass may get them from another process that has chosen them."""
        return self.once(("picks", key), choose)

    def shared_out(self, surveys: Mapping[Any, Callable[[], list[Params]]]) -> Iterator[tuple[Any, list[Params]]]:
        """These surveys' results, if a subclass divides them among processes. Otherwise each waits for its use."""
        yield from ()

    def holding(self, picks: Picks) -> tuple[xr.DataArray, xr.DataArray | None, Picks]:
        """Forecasts and observations that hold the anchors, and the anchors among them. A subclass may read less."""
        return self.forecast, self.obs, picks


def cell_dims(forecast: xr.DataArray) -> list[Hashable]:
    """The dimensions that are neither models nor times."""
    return [dim for dim in forecast.dims if dim not in ("model", "time")]


def _places(forecast: xr.DataArray) -> tuple[xr.Variable, xr.Variable] | None:
    lat, lon = latitude(forecast), longitude(forecast)
    if lat is None or lon is None or not {*lat.dims, *lon.dims} <= set(cell_dims(forecast)):
        return None
    return lat.variable.to_base_variable().compute().astype(float), lon.variable.to_base_variable().compute() % 360.0


def positions(forecast: xr.DataArray) -> xr.DataArray:
    """Each cell's x, y and z in km from the earth's centre, and the rank of its lead, along `axis`. 0 if unknown."""
    axes = [xr.Variable((), 0.0)] * 4
    if places := _places(forecast):
        lat, lon = (np.deg2rad(angle) for angle in places)
        axes[:3] = (EARTH_RADIUS * axis for axis in (np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)))
    if "lead" in forecast.dims:
        axes[3] = xr.Variable("lead", np.argsort(np.argsort(forecast["lead"].values)).astype(float))
    sizes = {dim: size for dim, size in forecast.sizes.items() if any(dim in axis.dims for axis in axes)}
    values = np.stack([axis.set_dims(sizes).values for axis in axes], -1)
    return xr.DataArray(np.nan_to_num(values), dims=(*sizes, "axis"))


def choose(forecast: xr.DataArray, obs: xr.DataArray, rows: np.ndarray, spacing: float) -> Picks:
    """Observed cells about `spacing` km apart, or as much further as memory asks, each with all its leads."""
    cells, places = sorted(cell_dims(forecast), key=str), _places(forecast)
    where = [dim for dim in cells if (dim in (*places[0].dims, *places[1].dims) if places else dim != "lead")]
    sizes = {dim: forecast.sizes[dim] for dim in where}
    layers = {dim: forecast.sizes[dim] for dim in cells if dim not in where}
    each = forecast.sizes["model"] * forecast.sizes["time"]
    most = min(np.clip(forecast.size // each // 4, *ANCHORS), np.clip(forecast.size // 16, *VALUES) // each)
    most = max(int(most), FEW_PLACES)
    room = max(most // math.prod(layers.values()), 1)

    chosen = np.arange(math.prod(sizes.values())).reshape(*sizes.values(), 1)
    for axis, dim in enumerate(where):
        chosen = chosen.take(_label_order(forecast[dim]), axis)
    chosen = chosen.ravel()
    if len(chosen) > min(FEW_PLACES, room):
        seen = obs.isel(time=np.unique(rows[np.linspace(0, len(rows) - 1, GLANCES).astype(int)])).notnull()
        seen = seen.any([dim for dim in seen.dims if dim not in where])
        observed = xr.Variable(seen.dims, glance(seen)).set_dims(sizes).values.ravel()[chosen]
        chosen = chosen[observed] if observed.any() else chosen[:1]
        if places:
            lat, lon = (np.nan_to_num(angle.set_dims(sizes).values.ravel()[chosen]) for angle in places)
            chosen = chosen[_thinned(lat, lon, spacing, room)]
        else:
            chosen = _evenly(chosen, min(room, MOST_UNPLACED))
    grids = np.meshgrid(chosen, *(_label_order(forecast[dim]) for dim in layers), indexing="ij")
    place, *others = (_evenly(index.ravel(), most) for index in grids)
    indices: list[Any] = [*(np.unravel_index(place, tuple(sizes.values())) if sizes else ()), *others]
    return dict(zip([*where, *layers], indices, strict=True))


def most_bytes(values: int) -> tuple[int, int]:
    """Bounds on the memory for a region with so many forecast values: what its anchors and summaries keep, and what a
    survey needs beside that."""
    held = min(values, int(np.clip(values // 16, *VALUES)))
    return 2 * 8 * held + min(SUMMARY_BYTES, 64 * held), 6 * 8 * held


def _label_order(labels: xr.DataArray) -> np.ndarray:
    return np.argsort(labels.values.astype(str) if labels.dtype.kind == "O" else labels.values, kind="stable")


def _evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[(np.arange(most) * 2 + 1) * len(items) // (2 * most)]


def _thinned(lat: np.ndarray, lon: np.ndarray, spacing: float, most: int) -> np.ndarray:
    """The places nearest to the middles of boxes, which grow from `spacing` km until there are at most `most`."""
    lat, lon = lat.round(4), lon.round(4)
    if not spacing and len(lat) <= most:
        return np.lexsort((lon, lat))
    step = np.rad2deg(max(spacing, 1.0) / EARTH_RADIUS)
    while True:
        row = (lat + 90) / step
        columns = np.ceil(360 / step * np.cos(np.deg2rad((np.floor(row) + 0.5) * step - 90))).clip(1)
        column = lon / 360 * columns
        box = np.floor(row) * 2**24 + np.floor(column)
        if (count := len(pd.unique(box))) <= most:
            order = np.lexsort((lon, lat, ((row % 1 - 0.5) ** 2 + (column % 1 - 0.5) ** 2).round(9), box))
            return order[np.flatnonzero(np.diff(box[order], prepend=-1))]
        step *= max(math.sqrt(count / most), 1.1)


def read(forecast: xr.DataArray, obs: xr.DataArray | None, picks: Picks) -> Shared:
    """The anchors' block. For lazy input it is delayed, unless the input is too large to wait for it."""
    count = len(next(iter(picks.values()), [0]))
    indexers = {dim: xr.Variable("anchor", index) for dim, index in picks.items()}

    def picked(array: xr.DataArray, *dims: str) -> Any:
        own = array.variable.isel(indexers, missing_dims="ignore")
        return own.set_dims({"anchor": count} | {dim: own.sizes[dim] for dim in dims}).data

    build = partial(_block, picked(positions(forecast), "axis"))
    arrays = picked(forecast, "model", "time"), np.empty((count, 0)) if obs is None else picked(obs, "time")
    if not (may_wait(forecast) and any(map(dask.is_dask_collection, arrays))):
        return Shared(block := build(*dask.compute(*arrays)), block)
    return Shared(later(build, *arrays), build(*(np.broadcast_to(np.nan, array.shape) for array in arrays)))


def _block(position: np.ndarray, f: np.ndarray, y: np.ndarray) -> Block:
    return Block(np.ascontiguousarray(f), np.ascontiguousarray(y), position=position)


def placed(forecast: xr.DataArray, anchors: Mapping[str, Shared]) -> dict[str, xr.DataArray]:
    """What blocks need beside anchors, if there are any: each cell's position."""
    return {"position": positions(forecast)} if anchors else {}


def labels(forecast: xr.DataArray, picks: Picks) -> dict[str, xr.Variable]:
    """The coordinates by which a fit finds its anchors again."""
    return {
        f"anchor_{dim}": xr.Variable("anchor", forecast[dim].values[index], {"long_name": f"the anchor's {dim}"})
        for dim, index in picks.items()
    }


def located(forecast: xr.DataArray, coords: Mapping[Hashable, xr.DataArray]) -> Picks:
    """The anchors that `labels` recorded, among new model output."""
    picks = {}
    for dim in (dim for dim in cell_dims(forecast) if f"anchor_{dim}" in coords):
        own = pd.Series(np.arange(forecast.sizes[dim]), forecast[dim].values)
        rows = own[~own.index.duplicated()].reindex(coords[f"anchor_{dim}"].values)
        if rows.isna().any():
            raise InputError(
                f"This fit draws on cells across its whole region, and some along {dim} are gone. Forecast the whole "
                "region and cut the result, or refit on the part."
            )
        picks[dim] = rows.to_numpy(int)
    return picks
