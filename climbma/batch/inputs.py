"""Opening what a recipe names, and finding each region's cells in it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from climbma import data
from climbma.batch.recipe import MAX_NAME_BYTES, RESERVED_NAMES, UNSAFE_IN_NAMES, Recipe, RegionFile
from climbma.batch.recipe_file import Keys, read_draft
from climbma.common.errors import InputError
from climbma.common.version import FORMAT_VERSION, __version__

# The recipe's keys that are arguments of `open_ensemble`.
ENSEMBLE_KEYS = ("models", "obs", "variable", "period", "season", "grid", "scenario", "members", "select")
SERIES_DIMS = ("model", "lead", "time")

RecipeSource = str | os.PathLike[str] | Mapping[str, Any] | Recipe


def load_recipe(source: RecipeSource) -> Recipe:
    """A recipe from a file or a mapping. All its mistakes, files that are not there included, are refused together."""
    if isinstance(source, Recipe):
        return source
    draft = read_draft(source)
    for keys, message in absent_files(draft.recipe) if draft.recipe else ():
        draft.add(keys, message)
    return draft.accepted()


def absent_files(recipe: Recipe) -> Iterable[tuple[Keys, str]]:
    """Each source of models that names no file. Observations may be a table's column, so only opening tells."""
    settings = recipe.settings()
    for keys, models in (
        (("models",), settings["models"]),
        (("predict", "models"), settings.get("predict", {}).get("models")),
    ):
        if isinstance(models, dict) and "path" not in models:
            sources = [((*keys, name), source) for name, source in models.items()]
        elif isinstance(models, list):
            sources = [((*keys, index), source) for index, source in enumerate(models)]
        else:
            sources = [(keys, models)] if models else []
        for where, source in sources:
            try:
                data.source_files(located(recipe, source), catalog=catalogs(recipe))
            except InputError as error:
                yield where, str(error)


def catalogs(recipe: Recipe) -> list[Path] | None:
    return [recipe.path(name) for name in recipe.catalog] if recipe.catalog else None


def located(recipe: Recipe, spec: Any) -> Any:
    """A source or a region from the recipe, with its paths made absolute."""
    return None if spec is None else data.resolve_paths(spec, recipe.folder, catalog=catalogs(recipe))


def ensemble_arguments(recipe: Recipe, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments for `open_ensemble` from a recipe's settings."""
    arguments = {key: value for key, value in settings.items() if key in ENSEMBLE_KEYS and value is not None}
    arguments |= {key: located(recipe, arguments[key]) for key in ("models", "obs", "grid") if key in arguments}
    return arguments | {"catalog": catalogs(recipe)}


def region_specs(recipe: Recipe) -> dict[str, Any]:
    """Each region's name, with what `open_ensemble` takes as its `region`. None stands for all cells."""
    regions = recipe.settings("regions").get("regions", {"all": None})
    if isinstance(regions, list):
        regions = {name: name for name in regions}
    elif isinstance(recipe.regions, str | RegionFile):
        found = data.expand_regions(located(recipe, regions), catalog=catalogs(recipe))
        _require_distinct(names := [_folder_name(str(name)) for name in found])
        return dict(zip(names, found.values(), strict=True))
    _require_distinct(regions)
    return {name: located(recipe, spec) for name, spec in regions.items()}


def _folder_name(name: str) -> str:
    """A name from a file of regions, which its user may be unable to change, made safe as a folder's."""
    name = UNSAFE_IN_NAMES.sub("_", name.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))
    return name if name and name.lower() not in RESERVED_NAMES else f"{name}_"


def _require_distinct(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if name.casefold() in seen:
            raise InputError(f"The regions {seen[name.casefold()]!r} and {name!r} would share a folder. Rename one.")
        seen[name.casefold()] = name


def open_training(recipe: Recipe, specs: Mapping[str, Any]) -> xr.Dataset:
    """The lazy ensemble of models and observations, over one window that holds all the regions."""
    arguments = ensemble_arguments(recipe, recipe.settings())
    if len(specs) == 1:
        ensemble = data.open_ensemble(**arguments, region=next(iter(specs.values())))
    else:
        ensemble = data.open_ensemble(**arguments)
        if box := _box_around(recipe, ensemble, specs):
            ensemble = data.open_ensemble(**arguments, region=box)
    if "obs" not in ensemble:
        raise InputError("The recipe has no observations. Add `obs:` with their file, or their column in the table.")
    return ensemble


def _box_around(recipe: Recipe, ensemble: xr.Dataset, specs: Mapping[str, Any]) -> dict[str, list[float]] | None:
    """The least box that holds every region, if it spares reading and regridding much of a regular grid."""
    if "obs" not in ensemble or not {"lat", "lon"} <= set(ensemble.dims):
        return None
    used = np.zeros(cell_grid(ensemble).shape, dtype=bool)
    for spec in specs.values():
        with suppress(InputError):  # the plan reports it for that region alone
            cells = region_cells(recipe, ensemble, spec).values
            used.flat[cells[cells >= 0]] = True
    if not used.any():
        return None
    mask = cell_grid(ensemble).copy(data=used)
    lat, lon = (mask[dim].values[mask.any(set(mask.dims) - {dim})].astype(float) for dim in ("lat", "lon"))
    around = np.sort(lon % 360)
    gap = np.diff(around, append=around[0] + 360).argmax()
    west, east = around[(gap + 1) % around.size], around[gap]
    n_lat = ((mask.lat >= lat.min()) & (mask.lat <= lat.max())).sum()
    n_lon = ((mask.lon.astype(float) - west) % 360 <= (east - west) % 360).sum()
    if n_lat * n_lon > mask.lat.size * mask.lon.size / 2:
        return None
    return {"lat": [float(lat.min()), float(lat.max())], "lon": [float(west), float(east)]}


def cell_grid(ensemble: xr.Dataset) -> xr.DataArray:
    """Each cell's number, in C order, with the grid's coordinates. Leads stay with a cell's series."""
    sizes = {dim: size for dim, size in ensemble.obs.sizes.items() if dim not in SERIES_DIMS}
    coords = {name: coord.variable for name, coord in ensemble.coords.items() if set(coord.dims) <= set(sizes)}
    numbers = np.arange(np.prod(list(sizes.values()), dtype=int)).reshape(list(sizes.values()))
    return xr.DataArray(numbers, coords=coords, dims=list(sizes), name="cell").compute()


def region_cells(recipe: Recipe, ensemble: xr.Dataset, spec: Any) -> xr.DataArray:
    """The numbers of the ensemble's cells on a region's own grid, and -1 outside the region."""
    grid = cell_grid(ensemble)
    if spec is None:
        return grid
    return data.select_region(grid.astype(float), spec, catalog=catalogs(recipe)).fillna(-1).astype(int).compute()


def input_files(opened: xr.Dataset) -> list[Path]:
    """Every file behind an opened data set. A Zarr store counts with all that it holds."""
    paths = {Path(file) for record in json.loads(opened.attrs.get("inputs", "[]")) for file in record["files"]}
    return sorted(file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))


def file_stamps(files: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """What tells that files have changed, without reading them. Copying can keep mtime, but not ctime."""
    return [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files for stat in [file.stat()]]


def fingerprint(*parts: Any) -> str:
    """A short hash of plain data and arrays, and of the release and format that work on them."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return (
                value.tolist()
                if value.dtype.kind == "O"
                else [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
            )
        return str(value)

    text = json.dumps([FORMAT_VERSION, __version__, parts], default=plain)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
