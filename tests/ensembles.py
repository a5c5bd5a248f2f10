"""Small synthetic ensembles whose right answers are known."""

import numpy as np
import xarray as xr
from scipy import stats

RAIN = {"units": "mm/day", "standard_name": "precipitation_flux"}
WIND = {"units": "m s-1", "standard_name": "wind_speed"}


def _labelled(forecast, obs, time, attrs):
    models, _, lats, lons = forecast.shape
    coords = {"time": time, "lat": np.linspace(-10, 50, lats), "lon": np.linspace(0, 20, lons)}
    names = {"model": [f"m{k}" for k in range(models)]}
    return (
        xr.DataArray(forecast, dims=("model", *coords), coords=coords | names, attrs=attrs),
        xr.DataArray(obs, dims=tuple(coords), coords=coords, attrs=attrs),
    )


def _scores(steps, models, shape, seed):
    """Standard normal observations, and models whose correlation with them falls from 0.85 to 0.2."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(steps, *shape))
    skill = np.linspace(0.85, 0.2, models).reshape(-1, 1, 1, 1)
    return skill * truth + np.sqrt(1 - skill**2) * rng.normal(size=(models, steps, *shape)), truth


def temperature(steps=40, models=3, shape=(3, 4), freq="YS", seed=0):
    """With a seasonal cycle in both mean and spread, if the steps are shorter than a year."""
    time = xr.date_range("1980-01-01", periods=steps, freq=freq)
    forecast, obs = _scores(steps, models, shape, seed)
    phase = (2 * np.pi * time.day_of_year.to_numpy() / 365.25)[:, None, None]
    spread, offsets = 1 + 0.5 * np.cos(phase), np.arange(models).reshape(-1, 1, 1, 1)
    forecast = 283 + offsets + 7 * np.sin(phase + 0.3) + spread * forecast
    return _labelled(forecast, 285 + 10 * np.sin(phase) + spread * obs, time, {"units": "K"})


def rain(steps=40, models=3, shape=(3, 4), freq="YS", seed=0, dry=0.3, size=3.0, attrs=RAIN):
    """Gamma amounts. `dry`, the chance of none, and `size` may be given for each calendar month."""
    time = xr.date_range("1980-01-01", periods=steps, freq=freq)
    dry, size = (np.broadcast_to(value, 12)[time.month - 1][:, None, None] for value in (dry, size))

    def amounts(z):
        level = (stats.norm.cdf(z) - dry) / (1 - dry + 1e-12)
        return size * stats.gamma.ppf(level.clip(0), 3) / 3

    forecast, obs = _scores(steps, models, shape, seed)
    return _labelled(1.3 * amounts(forecast), amounts(obs), time, attrs)


def wind(**kwargs):
    return rain(dry=0.0, size=6.0, attrs=WIND, **kwargs)


KINDS = {"normal": temperature, "gamma0": rain, "gamma": wind}
