"""Cross-validation beside one fit, full verification beside cross-validation, and the bootstrap beside its refits."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from harness import Row, best_time

import climbma as cb

# times, models, cells, whether rain
CASES = [
    (30, 5, 10_000, False),
    (120, 10, 3_000, False),
    (480, 10, 1_000, False),
    (480, 30, 400, False),
    (30, 5, 2_000, True),
]


def ensemble(times: int, models: int, cells: int, rain: bool) -> tuple[xr.DataArray, xr.DataArray]:
    """Yearly values for a short record, and monthly ones for a long one."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(times, cells))
    obs = signal + 0.7 * rng.normal(size=signal.shape)
    forecast = signal + rng.normal(size=(models, times, cells)) * np.linspace(0.5, 2, models)[:, None, None]
    if rain:
        forecast, obs = (np.maximum(values + 1, 0) ** 2 for values in (forecast, obs))
    coords = {"time": pd.date_range("1980", periods=times, freq="MS" if times > 60 else "YS")}
    dims = ("model", "time", "cell")
    return xr.DataArray(forecast.astype("f4"), coords, dims), xr.DataArray(obs.astype("f4"), coords, dims[1:])


def rows(quick: bool) -> Iterator[Row]:
    for times, models, cells, rain in CASES[::2] if quick else CASES:
        data = ensemble(times, models, cells // 2 if quick else cells, rain)
        case = f"{'gamma0' if rain else 'normal'}, T={times}, K={models}, {data[1].sizes['cell']:,} cells"
        fit, validate = (best_time(partial(function, *data)) for function in (cb.fit, cb.cross_validate))
        yield Row("cb.cross_validate", case, validate, "one cb.fit", fit, 20 if rain else 8)
        yield Row(
            "cb.verification", case, best_time(partial(cb.verification, *data), 2), "cb.cross_validate", validate, 2
        )
        cb.bootstrap_weights(*(array[..., :16] for array in data), resamples=20)
        resampled = best_time(partial(cb.bootstrap_weights, *data), 1, warm=False)
        yield Row("cb.bootstrap_weights, 200 refits", case, resampled, "one cb.fit", fit, 150)
