"""A region's staged inputs as the Python calls take them: at some cells, or whole as a tile's surroundings."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from filelock import Timeout

from climbma.batch.recipe.inputs import fingerprint
from climbma.batch.recipe.predictor import predictor_of
from climbma.batch.run.members import HISTORY, with_members
from climbma.batch.run.region import TRAINING, Region
from climbma.common.locks import lock
from climbma.common.netcdf import atomic
from climbma.engine.anchors import Picks, Surroundings
from climbma.engine.plan import Params
from climbma.engine.predictor import Predictor

PREDICT = "predict"  # the input that holds the new forecasts

# The surroundings that this process's tiles share. Tiles come region by region, so only the latest region's are kept.
_SHARED: dict[tuple[Path, str], dict[str, Surroundings]] = {}


def ensemble_at(region: Region, name: str, cells: xr.DataArray, lazy: bool = False) -> xr.Dataset:
    """An input at some of the region's cells. Hindcasts and new forecasts come with any statistical members."""
    chunks = region.tile_shape if lazy else None
    ensemble = region.sources[name].read(cells, chunks)
    if name == PREDICT:
        return with_members(region, ensemble, region.sources[HISTORY].read(cells, chunks))
    return with_members(region, ensemble) if name == TRAINING else ensemble


def is_observed(region: Region, cells: np.ndarray) -> bool:
    """Whether any of the numbered cells has an observation."""
    return not np.isnan(region.sources[TRAINING].stores["obs"].read(np.asarray(cells))).all()


def surroundings(region: Region, name: str) -> Surroundings:
    """A whole input, as one object for all the tiles that this process computes."""
    key = region.scratch, region.fingerprint
    if key not in _SHARED:
        forget_surroundings()
    shared = _SHARED.setdefault(key, {})
    if name not in shared:
        whole = ensemble_at(region, name, region.cells, lazy=True)
        shared.setdefault(name, StagedSurroundings(whole.forecast, whole.get("obs"), region=region, name=name))
    return shared[name]


def predictor(region: Region, section: str) -> Predictor | None:
    """The predictor field that a section of the recipe names, as one object for all this process's tiles."""
    if getattr(getattr(region.recipe, section), "predictor", None) is None:
        return None
    return surroundings(region, TRAINING).once(("predictor", section), lambda: predictor_of(region.recipe, section))


def forget_surroundings() -> None:
    _SHARED.clear()


@dataclass(kw_only=True)
class StagedSurroundings(Surroundings):
    """One process of a run chooses the anchors, and each reads only those cells from the store."""

    region: Region
    name: str

    def chosen(self, key: Hashable, choose: Callable[[], Picks]) -> Picks:
        def saved() -> Picks:
            found = self.region.once(
                f"anchors-{fingerprint(key)}", lambda: {d: i.tolist() for d, i in choose().items()}
            )
            return {dim: np.array(index, int) for dim, index in found.items()}

        return super().chosen(key, saved)

    def shared_out(self, surveys: Mapping[Any, Callable[[], list[Params]]]) -> Iterator[tuple[Any, list[Params]]]:
        """Each process does those that no other has begun, and then waits for the rest. A lone one is not shared."""
        for wait in (False, True) if min(len(self.region.windows), len(surveys)) > 1 else ():
            for key, survey in surveys.items():
                path = self.region.scratch / f"survey-{fingerprint(self.name, key, self.region.fingerprint)}.npz"
                with suppress(Timeout), lock(path.with_suffix(".lock"), blocking=wait):
                    if not path.exists():
                        _save(survey(), path)
                if wait:
                    yield key, _load(path)

    def holding(self, picks: Picks) -> tuple[xr.DataArray, xr.DataArray | None, Picks]:
        grid = self.region.cells
        if not grid.dims or not set(grid.dims) <= set(picks):
            return super().holding(picks)
        places, place = np.unique(np.ravel_multi_index([picks[d] for d in grid.dims], grid.shape), return_inverse=True)
        indices = zip(grid.dims, np.unravel_index(places, grid.shape), strict=True)
        cells = grid.isel({dim: xr.Variable("_cell", index) for dim, index in indices})
        ensemble = ensemble_at(self.region, self.name, cells)
        others = {dim: index for dim, index in picks.items() if dim not in grid.dims}
        return ensemble.forecast, ensemble.get("obs"), others | {"_cell": place}


def _save(parts: list[Params], path: Path) -> None:
    arrays: dict[str, Any] = {f"{i} {name}": array for i, part in enumerate(parts) for name, array in part.items()}
    with atomic(path) as temporary:
        np.savez(temporary, parts=len(parts), **arrays)


def _load(path: Path) -> list[Params]:
    with np.load(path) as file:
        parts: list[Params] = [{} for _ in range(file["parts"])]
        for key in (key for key in file if key != "parts"):
            index, name = key.split(" ", 1)
            parts[int(index)][name] = file[key]
    return parts
