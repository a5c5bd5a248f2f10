"""Small archives, recipes and comparisons for the tests of batch runs."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr

COMMAND = [sys.executable, "-m", "climbma"]
REGIONS = {
    "globe": None,
    "date line": {"lat": [-30, 50], "lon": [120, -130]},
    "it's $(north); <b>": {"lat": [10, 90], "lon": [-70, 70]},
}


def write_archive(folder, seed=0):
    rng = np.random.default_rng(seed)
    coords = {
        "time": np.arange("2001-01", "2010-01", dtype="datetime64[M]").astype("datetime64[s]"),
        "lat": ("lat", np.arange(-70.0, 80, 20), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(0.0, 360, 20), {"units": "degrees_east"}),
    }
    shape = (108, 8, 18)
    signal = rng.normal(size=shape)
    cycle = 280 + 5 * np.sin(np.arange(108) * np.pi / 6)[:, None, None]

    def save(name, values, months):
        data = xr.Dataset({"tas": (list(coords), values.astype("float32"), {"units": "K"})}, coords).isel(time=months)
        (folder / name).parent.mkdir(exist_ok=True)
        data.to_netcdf(folder / name, encoding={"tas": {"zlib": True, "chunksizes": (1, 8, 18)}})

    obs = cycle + signal
    obs[:, :4, 3:12] = np.nan  # a sea that covers whole tiles
    obs[:30, 4:, 9:] = np.nan  # tiles whose record starts late
    save("obs.nc", obs, slice(96))
    for name, noise in (("good", 0.7), ("fair", 1.5), ("poor", 6)):
        values = cycle + 1 + signal + noise * rng.normal(size=shape)
        if name == "fair":
            values[:, 7] = np.nan
        save(f"hindcasts/{name}.nc", values, slice(96))
        save(f"forecasts/{name}.nc", values, slice(96, 98))
    return folder


def write_recipe(folder, archive, **keys):
    settings = {
        "models": f"{archive}/hindcasts/*.nc",
        "obs": f"{archive}/obs.nc",
        "regions": REGIONS,
        "products": ["fit", "skill", "weight_series"],
        "weight_series": {"window": 6},
        "predict": {"models": f"{archive}/forecasts/*.nc", "thresholds": [281]},
        "tile_cells": 36,
    }
    (folder / "recipe.yaml").write_text(json.dumps(settings | keys, indent=1))
    return folder / "recipe.yaml"


def climbma(*arguments, **options):
    """The command line, in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def assert_same_results(output, reference, complete=True):
    """Every result in `output` equals the reference's. If `complete`, none is missing.

    The tolerance is for the process that compiled a kernel, whose last bits differ from those of the cached code.
    """
    for expected in reference.glob("*/*.nc"):
        found = output / expected.relative_to(reference)
        if complete or found.exists() or (found.parent / "summary.json").exists():
            ours, theirs = xr.load_dataset(found), xr.load_dataset(expected)
            xr.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)
            assert ours.attrs | {"history": ""} == theirs.attrs | {"history": ""}
    for expected in reference.glob("*/summary.json") if complete else ():
        texts = [path.read_text() for path in (output / expected.relative_to(reference), expected)]
        ours, theirs = (json.loads(text, parse_float=parse) for text, parse in zip(texts, (float, _about), strict=True))
        assert ours == theirs


def _about(text):
    return pytest.approx(float(text), rel=1e-10, abs=1e-12)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
