"""Open model and observation files as one ensemble."""

import glob
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr


def _open(path: str) -> xr.DataArray:
    data = xr.open_dataset(path, decode_times=False, decode_timedelta=False, chunks=-1)
    array = next(iter(data.data_vars.values()))
    if "S" in array.dims:
        array = array.assign_coords(S=array.S + array.L.item()).squeeze("L", drop=True).rename(S="T")
    if "T" in array.dims:
        months = np.datetime64("1960-01") + (array["T"].values - 1.5).astype(int)
        array = array.assign_coords(T=months.astype("M8[s]")).rename(T="time", Y="lat", X="lon")
        array = array.assign_attrs(time_step="year", season="OND")
    else:
        array = array.assign_coords(time=xr.decode_cf(data).time.values.astype("M8[s]"))
    return array.assign_attrs(variable=array.name)


def open_ensemble(models: Any, obs: Any = None, **options: Any) -> xr.Dataset:
    """Open NetCDF files on one grid as `forecast` and `obs`."""
    paths = [path for path in sorted(glob.glob(str(models))) if obs is None or Path(path) != Path(obs)]  # noqa: PTH207
    forecast = xr.concat([_open(path) for path in paths], "model")
    names = [Path(path).stem.removesuffix("_hindcast") for path in paths]
    ensemble = forecast.assign_coords(model=names, run_type=("model", ["initialised"] * len(names))).to_dataset(
        name="forecast"
    )
    if obs is not None:
        ensemble["obs"] = _open(str(obs))
    return ensemble.assign_attrs(inputs="[]", repairs="[]")
