"""Made-up free-running models, whose forced responses are known."""

import numpy as np
import xarray as xr

YEARS = np.arange(1975, 2101)
PERIODS = {"baseline": (1995, 2014), "period": (2081, 2100)}


def forcing(years):
    return ((years - 1950) / 150) ** 2


def runs(sensitivities, cells=6, noise=0.15, seed=0, monthly=False):
    """Temperatures (model, time, region): a bias, the forcing times each sensitivity, and independent weather."""
    rng = np.random.default_rng(seed)
    count = len(sensitivities)
    when = np.repeat(YEARS, 12) + np.tile(np.arange(12), len(YEARS)) / 12 if monthly else YEARS
    values = 285 + 2 * rng.normal(size=(count, 1, cells)) + np.multiply.outer(sensitivities, forcing(when))[..., None]
    values += np.reshape(noise, (-1, 1, 1)) * rng.normal(size=values.shape)
    if monthly:
        values += rng.uniform(2, 8, (count, 1, cells)) * np.cos(2 * np.pi * when)[:, None]
    time = np.arange("1975-01", "2101-01", dtype="datetime64[M]").astype("datetime64[s]") if monthly else YEARS
    coords = {"model": [f"m{k}" for k in range(count)], "time": time, "region": [f"r{c}" for c in range(cells)]}
    return xr.DataArray(values, coords, name="tas", attrs={"units": "K"})


def years_of(data):
    return data.time if data.time.dtype.kind == "i" else data.time.dt.year


def between(data, first, last):
    return data.isel(time=((years_of(data) >= first) & (years_of(data) <= last)).values)


def own_change(data, percent=False):
    before, after = (between(data, *years).mean("time") for years in PERIODS.values())
    return 100 * (after / before - 1) if percent else after - before


def split(data):
    """The models, the first one's past as the observations, and its change."""
    truth = data.isel(model=0, drop=True)
    return data.isel(model=slice(1, None)), between(truth, 1975, 2024), own_change(truth)


def rain(seed=0, count=6, cells=5):
    """Monthly rain with a dry season. Each model has its own bias and its own relative change."""
    rng = np.random.default_rng(seed)
    data = runs(np.zeros(count), cells, monthly=True)
    year = data.time.dt.year.values
    cycle = (4 * (1.02 + np.cos(2 * np.pi * data.time.dt.month.values / 12)))[:, None]
    trend = 1 + np.multiply.outer(np.linspace(-0.4, 0.4, count), forcing(year))[..., None]
    values = rng.uniform(0.5, 2, (count, 1, cells)) * cycle * trend * rng.gamma(4, 0.25, data.shape)
    return data.copy(data=values).rename("pr").assign_attrs(units="mm/day")


def gridded(data):
    """Twelve regions as a grid of three by four."""
    values = data.values.reshape(*data.shape[:-1], 3, 4)
    coords = {dim: data[dim] for dim in data.dims[:-1]} | {"lat": [0.0, 30, 60], "lon": [10.0, 20, 30, 40]}
    return xr.DataArray(values, coords, name=data.name, attrs=data.attrs)
