"""Cutting a region's tiles, computing them, and finding those that are missing."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import dask
import xarray as xr

from climbma.batch.backends.workers import describe
from climbma.batch.products import PRODUCTS, rivals_of
from climbma.batch.recipe.constraint import fit_options
from climbma.batch.run.inputs import is_observed
from climbma.batch.run.region import BLANK, Region
from climbma.batch.run.resources import release_memory
from climbma.batch.run.tile import Tile
from climbma.batch.run.tile_files import tile_stamp
from climbma.common.errors import InputError
from climbma.common.locks import lock
from climbma.common.netcdf import write_netcdf
from climbma.common.space import horizontal_dims
from climbma.engine.cells import with_halo
from climbma.engine.tiling import Reach, Settled, for_tiles


def cut_tile(region: Region, name: str) -> Tile:
    """A named tile with the halo that its approaches ask for."""
    window = region.windows[min(region.outside, key=int) if name == BLANK else name]
    halo = region.settled.reach.halo if region.settled else 0
    padded: dict[Hashable, Any] = dict(window)
    core = {dim: slice(0, part.stop - part.start) for dim, part in window.items()}
    for dim in horizontal_dims(region.cells) if halo else ():
        padded[dim], core[dim] = with_halo(region.cells, dim, window[dim], halo)
        if len(padded[dim]) >= region.cells.sizes[dim]:  # the fit itself joins the ends of a whole axis
            padded[dim], core[dim] = slice(None), window[dim]
    stored = tuple(product for product in region.fingerprints if product not in region.pending)
    return Tile(region, name, region.cells.isel(padded), window, core, _make, stored)


def whole_tile(region: Region, stored: tuple[str, ...] = ()) -> Tile:
    """The whole region as one tile."""
    return Tile(region, "whole", region.cells, region.whole, region.whole, _make, stored)


def compute_tile(tile: Tile) -> None:
    """Write a tile's missing products, each to a file of its own."""
    region, name = tile.region, tile.name
    with lock(note_path(region, name, "lock")), _noted(region, name):
        if name == BLANK or (region.settled and not tile.lazy and not is_observed(region, tile.cells.values)):
            tile = tile.blank()
        for product in missing_products(region, name):
            try:
                result = tile.result(product).assign_attrs(fingerprint=region.fingerprints[product])
            except InputError as error:
                advice = "" if product == "fit" else " Or ask for less under `products`, such as [fit, figures]."
                raise InputError(f"{region.result_name(product)}: {error}{advice}") from error
            write_netcdf(result, region.tile_path(name, product), compress=False)
            if not _is_needed(region, product):
                del tile.results[product]
            if tile.lazy:
                release_memory()
        tile.inputs.clear()
        tile.results.clear()


def _make(tile: Tile, product: str) -> xr.Dataset:
    result = tile.without_halo(PRODUCTS[product].compute(tile))
    return result.load() if not tile.lazy or _is_needed(tile.region, product) else result


def _is_needed(region: Region, product: str) -> bool:
    return any(product in PRODUCTS[other].needs for other in region.pending)


def settle(region: Region) -> Settled:
    """The fit's options with every `auto` resolved on the whole region."""

    def work_out() -> Settled:
        if not any(is_observed(region, region.cells.values[tuple(w.values())]) for w in region.blocks.values()):
            raise InputError("None of its cells has an observation. Check its place, and the recipe's `period`.")
        ensemble = whole_tile(region).training
        with dask.config.set(scheduler="synchronous") if ensemble.chunks else nullcontext():
            return for_tiles(fit_options(region.recipe), ensemble.forecast, ensemble.obs, rivals_of(region.recipe))

    own, comparison, reach = region.once("options", work_out)
    return Settled(own, comparison, Reach(*reach))


def tiled_products(region: Region) -> list[str]:
    """The pending products that are computed tile by tile."""
    return [product for product in region.pending if PRODUCTS[product].tiled(region)]


def missing_products(region: Region, tile: str) -> list[str]:
    """The products of which a tile has no finished file for this recipe and these inputs."""
    return [
        name for name in tiled_products(region) if tile_stamp(region.tile_path(tile, name)) != region.fingerprints[name]
    ]


def missing_tiles(region: Region) -> list[str]:
    return [tile for tile in region.tile_names if missing_products(region, tile)]


def note_path(region: Region, tile: str, kind: str) -> Path:
    """A tile's `lock`, held while it is computed, or its `note`, which outlives a failure."""
    return region.tile_folder / f"{tile}-{region.fingerprint}.{kind}"


@contextmanager
def _noted(region: Region, tile: str) -> Iterator[None]:
    """Keep a note of why a tile failed. It is written first, since a killed process writes nothing."""
    note = note_path(region, tile, "note")
    note.write_text("Its process was killed: by a signal, the wall-time limit or a lack of memory.", encoding="utf-8")
    try:
        yield
    except Exception as error:
        with suppress(OSError):
            note.write_text(describe(error), encoding="utf-8")
        raise
    note.unlink(missing_ok=True)
