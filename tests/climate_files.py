"""Small climate files for the tests of climbma.data."""

import json

import numpy as np
import xarray as xr

LAT, LON = np.array([-1.0, 0.0, 1.0]), np.array([10.0, 11.0, 12.0, 13.0])


def dates(start="1990-01-01", periods=24, freq="MS", calendar="standard"):
    return xr.date_range(start, periods=periods, freq=freq, calendar=calendar, use_cftime=True)


def field(time=None, values=None, *, lat=LAT, lon=LON, name="tas", units="K", seed=0, dtype="float32", **attrs):
    """A Dataset of one variable. `values` is a number, a value for each step, or a whole array."""
    time = dates() if time is None else time
    shape = (len(time), len(lat), len(lon))
    if values is None:
        values = 288 + np.random.default_rng(seed).normal(size=shape)
    elif np.ndim(values) == 1:
        values = np.asarray(values)[:, None, None]
    array = (("time", "lat", "lon"), np.broadcast_to(values, shape).astype(dtype), {"units": units} if units else {})
    return xr.Dataset({name: array}, {"time": time, "lat": lat, "lon": lon}, attrs)


def rain(time=None, values=3.0, units="mm/day", **options):
    return field(time, values, name="pr", units=units, **options)


def save(data, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    data.to_netcdf(path, **options)
    return path


def repairs(ensemble):
    return " ".join(json.loads(ensemble.attrs["repairs"]))


def days(ensemble):
    return ensemble.time.values.astype("M8[D]").astype(str).tolist()


def series(array):
    """The values in the first cell of the first model."""
    return array.isel(dict.fromkeys(set(array.dims) & {"model", "lat", "lon"}, 0)).values
