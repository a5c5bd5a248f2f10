"""Synthetic ensembles for the tests of verification."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter


def ensemble(years=20, monthly=False, cells=(3, 4), skill=(1.0, 0.6, 0.0), rain=False, memory=0.0, seed=0):
    """Forecasts and observations that share a seasonal cycle, and `skill` times a signal (which may vary by cell)."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("1990", periods=years * (12 if monthly else 1), freq="MS" if monthly else "YS")

    def noise(*first):
        return lfilter([1], [1, -memory], rng.normal(size=(*first, len(time), *cells)), axis=len(first))

    cycle = 4 * np.sin(time.month.values * np.pi / 6)[:, None, None]
    signal, skill = noise(), np.asarray(skill)
    obs = cycle + signal
    forecast = 1 + cycle + noise(len(skill)) + skill.reshape(len(skill), 1, 1, -1) * signal
    attrs = {"units": "degC"}
    if rain:
        obs, forecast = (np.maximum(np.exp(0.4 * values) - 0.6, 0) for values in (obs, forecast))
        attrs = {"units": "mm/day", "standard_name": "lwe_precipitation_rate"}
    coords = {"time": time, "lat": np.linspace(0, 60, cells[0]), "lon": 10.0 + np.arange(cells[1])}
    names = [f"m{k}" for k in range(len(skill))]
    return xr.DataArray(forecast, {"model": names} | coords, attrs=attrs), xr.DataArray(obs, coords, attrs=attrs)


def blocked(obs, folds=5):
    """Each fold's training and held-out times, as masks."""
    year = obs["time"].dt.year.values
    return [(~np.isin(year, own), np.isin(year, own)) for own in np.array_split(np.unique(year), folds)]
