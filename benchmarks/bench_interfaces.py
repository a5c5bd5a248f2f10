"""Each feature in memory, on dask and from the command line, on a small and a large input.

In memory it stands beside the default fit. On dask it stands beside its time in memory, and from the command line
beside that time and a run of `products: [fit]`.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
import xarray as xr
from bench_batch import run
from harness import Row, best_time

import climbma as cb

PERIODS = {"baseline": (1995, 2014), "period": (2081, 2100)}
SIDES = {"small": 6, "large": 32}


class Feature(NamedTuple):
    call: Callable[[xr.DataArray, xr.DataArray], Any]  # of the models and the observations, with any fit that it needs
    recipe: dict[str, Any]  # the keys that ask for it


def fit(f: xr.DataArray, y: xr.DataArray, **options: Any) -> xr.Dataset:
    return cb.fit(f, y, **options).params


def outlook(f: xr.DataArray, y: xr.DataArray, **options: Any) -> xr.Dataset:
    return cb.outlook(cb.fit(f, y), f[:, -12:], y, hindcasts=f, **options)


def change(f: xr.DataArray, y: xr.DataArray, **options: Any) -> xr.Dataset:
    return cb.fit(f, y, **options).change(f, **PERIODS).summary([0.05, 0.5, 0.95])


def corrected(f: xr.DataArray, y: xr.DataArray, **options: Any) -> xr.DataArray:
    return cb.fit(f, y, **options).correct(f)


NEW = {"predict": {"models": "model*.nc", "period": [2020, 2020]}}
CHANGE = {"change": PERIODS | {"perfect_model": False}}
FORECASTS = {
    "emos": Feature(partial(fit, approach="emos"), {"fit": {"approach": "emos"}}),
    "cca": Feature(partial(fit, approach="cca"), {"fit": {"approach": "cca"}}),
    "cross_validate": Feature(cb.cross_validate, {"products": "skill"}),
    "verification": Feature(cb.verification, {"products": "verification"}),
    "weight_series": Feature(cb.weight_series, {"products": "weight_series"}),
    "outlook": Feature(outlook, NEW | {"outlook": {}}),
    "outlook with min_skill": Feature(partial(outlook, min_skill=0), NEW | {"outlook": {"min_skill": 0}}),
    "evaluate": Feature(cb.evaluate, {"products": "evaluation"}),
    "correct": Feature(corrected, {"products": "corrected"}),
}
PROJECTIONS = {
    "change": Feature(change, CHANGE),
    "change by climwip": Feature(partial(change, approach="climwip"), CHANGE | {"fit": {"approach": "climwip"}}),
    "correct by quantile_delta": Feature(
        partial(corrected, bias="quantile_delta"), {"products": "corrected", "fit": {"bias": "quantile_delta"}}
    ),
    "perfect_model_test": Feature(
        lambda f, y: cb.perfect_model_test(f, training=(1991, 2020), **PERIODS), {"change": PERIODS}
    ),
    "evaluate": FORECASTS["evaluate"],
}


def ensemble(side: int, rain: bool, projection: bool) -> tuple[xr.DataArray, xr.DataArray]:
    """Months from 1991, with observations to 2020. Forecasts share the observed weather, and projections warm."""
    rng, models, years = np.random.default_rng(side), 7, 110 if projection else 30
    time = xr.date_range("1991", periods=12 * years, freq="MS")
    noise = rng.standard_normal((models + 2, len(time), side, side), "f4")
    warming = rng.uniform(0.5, 2, (models + 1, 1, 1, 1)) * np.arange(len(time))[:, None, None] / 500
    values = noise[1:] + (warming if projection else noise[0]) + np.sin(time.month.values / 2)[:, None, None]
    name, units, values = ("pr", "mm/day", (values / 2 + 1).clip(0) ** 2) if rain else ("tas", "K", values + 285)
    coords = {"time": time, "lat": np.arange(side) * 1.0, "lon": np.arange(side) * 1.0}
    names = ["obs", *(f"model{k}" for k in range(models))]
    every = xr.DataArray(values.astype("f4"), {"model": names, **coords}, name=name, attrs={"units": units})
    return every[1:], every[0, :360].drop_vars("model")


def case_rows(folder: Path, side: int, rain: bool, projection: bool) -> Iterator[Row]:
    forecast, obs = ensemble(side, rain, projection)
    case = f"{forecast.name}, {'projections' if projection else 'forecasts'}, {' x '.join(map(str, forecast.shape))}"
    obs.to_netcdf(folder / "obs.nc")
    for model in forecast:
        model.drop_vars("model").to_netcdf(folder / f"{model['model'].item()}.nc")
    lazy = [array.chunk(lat=-(-side // 4)) for array in (forecast, obs)]
    plain, floor = best_time(partial(fit, forecast, obs), 2), min(run(folder)[0] for _ in range(2))
    for name, (call, recipe) in (PROJECTIONS if projection else FORECASTS).items():
        seconds = best_time(partial(call, forecast, obs), 1)
        yield Row(name, case, seconds, "the default fit", plain)
        with dask.config.set(scheduler="synchronous"):
            on_dask = best_time(lambda call=call: call(*lazy).compute(), 1, warm=False)
        yield Row(f"{name}, on dask", case, on_dask, "in memory", seconds)
        yield Row(f"{name}, climbma run", case, run(folder, **recipe)[0], "in memory, and a run's fit", seconds + floor)


def rows(quick: bool) -> Iterator[Row]:
    for side in list(SIDES.values())[: 1 if quick else None]:
        for rain in (False, True):
            for projection in (False, True):
                with tempfile.TemporaryDirectory() as folder:
                    yield from case_rows(Path(folder), side // 2 if rain and side > 10 else side, rain, projection)
