"""The plan of a run: its regions and tiles, what is already done, and what must be read."""

import json
import math
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray as xr

from climbma.batch.backends.workers import Outcome
from climbma.batch.issue.files import own_polygons
from climbma.batch.products import PRODUCTS, Product, products_of, rivals_of
from climbma.batch.products.base import MAP_CELLS
from climbma.batch.recipe import inputs
from climbma.batch.recipe.constraint import with_constraint_inputs
from climbma.batch.recipe.inputs import ENSEMBLE_KEYS, file_stamps, fingerprint
from climbma.batch.recipe.predictor import with_predictor_inputs
from climbma.batch.recipe.schema import Recipe
from climbma.batch.run import across, folder
from climbma.batch.run.finish import finished_summary
from climbma.batch.run.members import network_cells
from climbma.batch.run.region import TRAINING, Region, stamp_of, tile_shape
from climbma.batch.run.resources import MANY, PROCESS_BYTES, Resources
from climbma.batch.run.staging import Staging
from climbma.common.errors import InputError, require_extra
from climbma.common.netcdf import atomic
from climbma.data.paths import is_table
from climbma.data.sources import source_files
from climbma.engine import anchors
from climbma.engine.approach import title_of
from climbma.engine.job import REGION_VALUES
from climbma.engine.options import Options
from climbma.engine.tiling import likely_reach

SMALL_BYTES = 2**25  # inputs up to this size are read into memory, with no scratch store
_SMALL_FILES_BYTES = 2**28  # unless they are cut from files so large that reading in parallel pays
_TILE_BYTES = (2**24, 2**26)  # of input: below this range a tile's overhead tells, and above it nothing is gained
_TILES_WANTED = 16
_FIGURE_BYTES = 150 * 10**6


@dataclass
class RunPlan:
    recipe: Recipe
    resources: Resources
    regions: list[Region]
    refused: dict[str, Outcome]  # the regions that cannot be cut from the ensemble
    stagings: dict[str, Staging]
    staged: bool
    scratch: Path
    files: list[Path]
    stamps: list[Any]
    inputs: set[Path]  # those files, with the regions' and the grid's, resolved
    cell_bytes: int  # the memory that a tile needs for each of its cells
    anchor_bytes: int  # that each worker keeps of the whole region
    survey_bytes: int  # and that it needs for a pass over that, while a tile holds little more than its input

    def needed(self, regions: list[Region]) -> dict[str, Staging]:
        """The inputs that these regions' pending products read."""
        names = {name for region in regions for product in region.pending for name in PRODUCTS[product].input_names}
        return {name: staging for name, staging in self.stagings.items() if name in names}

    @property
    def peak_bytes(self) -> int:
        """The memory that the run is expected to stay under."""
        tile = max((math.prod(region.tile_shape.values()) for region in self.regions), default=0) * self.cell_bytes
        reading = 8 * self.resources.block_bytes if self.staged else 0
        finishing = self.finishers(self.regions) * self._finish_bytes(self.regions)
        computing = self.anchor_bytes + max(tile, tile // 3 + self.survey_bytes)
        return max(self.resources.process_bytes + self.resources.workers * max(computing, reading), finishing)

    def finishers(self, regions: list[Region]) -> int:
        """How many processes can merge and draw these regions side by side."""
        fitting = (self.resources.memory - PROCESS_BYTES - self.resources.table_bytes) // self._finish_bytes(regions)
        return max(min(self.resources.workers, sum(len(r.fingerprints) for r in regions), fitting), 1)

    def _finish_bytes(self, regions: list[Region]) -> int:
        """A process that merges the largest region. A map holds its cells for every model, up to a limit."""
        cells = max((region.cells.size for region in regions), default=0)
        drawn = bool({"figures", "report"} & set(self.recipe.products))
        models = self.stagings[TRAINING].source.frame.sizes["model"]
        return PROCESS_BYTES + drawn * _FIGURE_BYTES + (10 + models) * (30 * cells + 60 * drawn * min(cells, MAP_CELLS))

    @property
    def result_bytes(self) -> int:
        """A rough size of all tiles: parameters and scores, and the weights and scores of every year."""
        frame = self.stagings[TRAINING].source.frame
        years = np.unique(frame.time.dt.year).size if frame.time.dtype.kind in "MO" else frame.time.size
        models, yearly = frame.sizes["model"], bool({"weight_series", "report"} & set(self.recipe.products))
        values = (100 + 30 * models + years * yearly * (models + 10)) * frame.sizes.get("lead", 1)
        return 8 * values * sum(region.cells.size for region in self.regions if region.pending)

    def require_every_region(self) -> None:
        if self.refused:
            raise InputError("\n".join(f"Region {name}: {outcome.error}" for name, outcome in self.refused.items()))

    def clashes(self) -> list[str]:
        """A refusal for each input, and each file of the user's, that the run would replace."""
        found = [text for region in self.regions if not finished_summary(region) for text in folder.clashes(region)]
        found += across.clashes(self.recipe, self.regions, self.inputs)
        inside = sorted(file for file in self.inputs if file.is_relative_to(self.scratch))
        return found + [f"{file}: is an input, but its folder is removed after the run. Move it." for file in inside]

    def require_no_clash(self) -> None:
        if found := self.clashes():
            raise InputError("\n".join(found))

    def require_unchanged(self) -> None:
        """Tiles from before and after a change to a file must not be joined."""
        for now, before in zip(file_stamps(self.files), self.stamps, strict=True):
            if now != before:
                raise InputError(f"{now[0]}: changed during the run, so no result was written. Run it again.")


def make_plan(recipe: Recipe, resources: Resources, *, shared: bool = False, keep_tiling: bool = False) -> RunPlan:
    """Open the inputs and lay out the work. Nothing is written.

    If the work is `shared` with other machines or jobs, even a small input goes through the store. `keep_tiling`
    takes the tiles of an earlier run even if they are too large for this one's memory.
    """
    if recipe.format == "zarr":
        require_extra("format: zarr", "zarr", "zarr")
    specs, products = inputs.region_specs(recipe), products_of(recipe)
    with dask.config.set({"array.chunk-size": resources.block_bytes}):
        ensemble, cells, errors = inputs.open_training(recipe, specs)
        opened = {TRAINING: with_predictor_inputs(with_constraint_inputs(ensemble, recipe), recipe, "fit")}
        others = {item.name: item for product in products for item in product.inputs}
        opened |= {name: item.open(recipe, opened[TRAINING]) for name, item in others.items()}
    catalogs = [*(inputs.catalogs(recipe) or ()), *map(Path, filter(None, [os.environ.get("CLIMBMA_CATALOG")]))]
    own_files = {name: inputs.input_files(data) + catalogs for name, data in opened.items()}
    stamps = {name: file_stamps(files) for name, files in own_files.items()}
    tables = [opened[name] for name, files in own_files.items() if any(map(is_table, files))]
    resources = replace(resources, table_bytes=sum(table.nbytes for table in tables))

    grid = inputs.cell_grid(opened[TRAINING])
    kept = xr.zeros_like(grid, dtype=bool)
    for numbers in cells.values():
        kept.values.flat[numbers.values[numbers.values >= 0]] = True

    small = sum(data.nbytes for data in opened.values()) <= min(SMALL_BYTES, resources.data_bytes // 4)
    staged = shared or not small or sum(stamp[1] for part in stamps.values() for stamp in part) > _SMALL_FILES_BYTES
    scratch, stagings = scratch_folder(recipe), {}
    for name, data in opened.items():
        sections = [
            key for product in products if name in [item.name for item in product.inputs] for key in product.sections
        ]
        key = fingerprint(
            name, recipe.settings(*ENSEMBLE_KEYS, *sections), stamps[name], stamps[TRAINING], _places(grid)
        )
        stagings[name] = Staging(
            data, kept, scratch / "store" / key if staged else None, resources.piece_bytes(data.nbytes)
        )
    sources = {name: staging.source for name, staging in stagings.items()}
    cell_bytes = _cell_bytes(opened, stagings)
    options = Options.parse(recipe.fit.model_dump(exclude={"constrain", "predictor"}))
    reach = likely_reach(options, opened[TRAINING].forecast, rivals_of(recipe))
    anchor_bytes, survey_bytes = anchors.most_bytes(opened[TRAINING].forecast.size if reach.anchors else 0)
    if options.over:  # the cells that a regional fit is made on, and their working copies
        anchor_bytes += 5 * 8 * min(opened[TRAINING].forecast.size, REGION_VALUES)
    tile_bytes = max(resources.data_bytes - anchor_bytes, resources.data_bytes // 4)

    files_read = [file for files in own_files.values() for file in files]
    named = source_files(
        [*specs.values(), inputs.located(recipe, recipe.settings("grid").get("grid"))], inputs.catalogs(recipe)
    )
    drawn = source_files(own_polygons(recipe), inputs.catalogs(recipe))
    presentation = [recipe.settings("maps"), file_stamps(drawn)] if drawn or recipe.settings("maps") else []
    all_inputs = {file.resolve() for file in files_read + named + drawn}
    training = (recipe.settings(*ENSEMBLE_KEYS, "statistical", "fit"), stamps[TRAINING])

    regions = []
    for name, numbers in cells.items():
        place = fingerprint(numbers.values >= 0, _places(numbers))
        prints: dict[str, str] = {}
        provenance = {product.name: _provenance(recipe, product, opened, name, specs[name]) for product in products}
        for product in products:
            files = [stamps[item] for item in product.input_names]
            earlier = [prints[other] for other in product.needs]
            prints[product.name] = fingerprint(product.name, provenance[product.name]["recipe"], place, files, earlier)
        own_folder = (recipe.path(recipe.output) / name).resolve()
        region = Region(
            name=name,
            recipe=recipe,
            cells=numbers,
            sources=sources,
            fingerprints=prints,
            fingerprint=fingerprint(prints, sorted(recipe.products), recipe.format, *presentation),
            fit_fingerprint=fingerprint(training, place),
            inputs={part for file in all_inputs for part in (file, *file.parents) if part.parent == own_folder},
            provenance=provenance,
            scratch=scratch / "regions" / fingerprint(name, place),
            pending=[],
            tile_shape={},
            likely_reach=reach,
            network_cells=network_cells(recipe, numbers),
        )
        region.pending = [product for product in prints if stamp_of(region.result_path(product)) != prints[product]]
        region.tile_shape = _tiling(region, tile_bytes // cell_bytes, keep_tiling)
        regions.append(region)
    refused = {name: Outcome.of(error) for name, error in errors.items()}
    all_stamps = [stamp for part in stamps.values() for stamp in part]
    return RunPlan(
        recipe,
        resources,
        regions,
        refused,
        stagings,
        staged,
        scratch,
        files_read,
        all_stamps,
        all_inputs,
        cell_bytes,
        anchor_bytes,
        survey_bytes,
    )


def scratch_folder(recipe: Recipe) -> Path:
    """The folder for work in progress. It is climbma's own, wherever the recipe puts it."""
    output = recipe.path(recipe.output)
    place = os.path.expandvars(recipe.scratch or "")
    if not place or place.startswith("$") or "/$" in place:  # a variable that only the cluster sets
        return output / ".climbma-scratch"
    return recipe.path(place) / f"climbma-{fingerprint(output)}"


def _places(cells: xr.DataArray) -> dict[str, np.ndarray]:
    return {str(name): cells[name].values for name in sorted(cells.coords, key=str)}


def _provenance(
    recipe: Recipe, product: Product, opened: dict[str, xr.Dataset], name: str, spec: Any
) -> dict[str, Any]:
    """The attributes that say how a product was made. Where and with how many workers is no part of it."""
    settings = recipe.settings(*ENSEMBLE_KEYS, "title", "statistical", "fit", *product.sections) | {
        "regions": {name: spec}
    }
    used = [opened[item] for item in dict.fromkeys([TRAINING, *product.input_names])]
    attrs = {
        key: [entry for data in used for entry in json.loads(data.attrs.get(key, "[]"))]
        for key in ("inputs", "repairs")
    }
    return {
        "title": f"{recipe.title or title_of(recipe.fit.approach)}: {product.name.replace('_', ' ')}",
        "region": name,
        "recipe": json.dumps(settings, default=str),
        **{key: json.dumps(entries) for key, entries in attrs.items()},
        **({"synthetic": 1} if opened[TRAINING].obs.attrs.get("synthetic") else {}),
    }


def _cell_bytes(opened: dict[str, xr.Dataset], stagings: dict[str, Staging]) -> int:
    """A bound on a tile's memory for each cell: copies of the inputs, the scores of every time, and parameters."""
    steps = max(data.sizes.get("time", 1) * data.sizes.get("lead", 1) for data in opened.values())
    return 6 * sum(staging.source.cell_bytes for staging in stagings.values()) + 128 * steps + 4096


def _tiling(region: Region, fitting: int, keep: bool) -> dict[Any, int]:
    """The tile shape for a memory that holds `fitting` cells. An earlier run's stays, so that its tiles count."""
    halo, recipe = region.likely_reach.halo, region.recipe
    input_bytes = region.sources[TRAINING].cell_bytes
    size = np.clip(input_bytes * region.cells.size // _TILES_WANTED, *_TILE_BYTES) if not halo else _TILE_BYTES[1]
    size = max(size, input_bytes * region.cells.size // MANY)
    most = max(min(fitting, recipe.tile_cells or int(size // input_bytes)), 1)
    with suppress(OSError, ValueError, KeyError):
        earlier = json.loads(_tiling_path(region).read_text())
        if keep or np.prod(list(earlier.values())) <= max(fitting, 1):
            return {dim: int(earlier[dim]) for dim in region.cells.dims}
    return tile_shape(region.cells, most, halo)


def keep_tiling(region: Region) -> None:
    """Record a region's tile shape for later runs."""
    with atomic(_tiling_path(region)) as temporary:
        temporary.write_text(json.dumps(region.tile_shape))


def _tiling_path(region: Region) -> Path:
    return region.scratch / f"tiling-{fingerprint(region.likely_reach.halo, region.recipe.tile_cells)}.json"
