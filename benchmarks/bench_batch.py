"""`climbma run` on an archive of compressed files chunked by time step, beside one plain read of them.

Run alone, `python benchmarks/bench_batch.py FOLDER [--large]` keeps its archives in FOLDER for the next time.
`--large` adds ten times the cells, which needs about 25 GB of disk.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import netCDF4
import numpy as np
import psutil
from harness import Row

MODELS, MONTHS, BUDGET = 10, 360, 2e9
LAZY_FIT = """
import climbma as cb
ens = cb.open_ensemble("model*.nc", obs="obs.nc")
cb.fit(ens.forecast, ens.obs).to_netcdf("out/lazy.nc")
"""


def write_archive(folder: Path, n_lat: int, n_lon: int) -> Path:
    """Temperatures with a shared signal, a file for each model, one zlib chunk for each month."""
    folder = folder / f"{n_lat}x{n_lon}"
    if (folder / "complete").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    axes = {
        "time": (np.arange(MONTHS) * 30 + 15, "days since 1991-01-01"),
        "lat": (np.linspace(-60, 60, n_lat), "degrees_north"),
        "lon": (np.linspace(0, 120, n_lon), "degrees_east"),
    }
    for k, name in enumerate(["obs", *(f"model{k}" for k in range(MODELS))]):
        with netCDF4.Dataset(folder / f"{name}.nc", "w") as file:
            for dim, (values, units) in axes.items():
                file.createDimension(dim, len(values))
                file.createVariable(dim, "f8", dim)[:] = values
                file[dim].units = units
            file["time"].calendar = "360_day"
            tas = file.createVariable("tas", "f4", tuple(axes), zlib=True, complevel=1, chunksizes=(1, n_lat, n_lon))
            tas.units = "K"
            for month in range(MONTHS):
                signal, noise = (
                    np.random.default_rng(seed).standard_normal((n_lat, n_lon), "f4")
                    for seed in ([month], [month, k + 1])
                )
                tas[month] = 285 + 5 * np.sin(month * np.pi / 6) + signal + (0.5 + 0.2 * k) * noise
    (folder / "complete").touch()
    return folder


def plain_read(folder: Path) -> float:
    start = time.perf_counter()
    for path in folder.glob("*.nc"):
        with netCDF4.Dataset(path) as file:
            file.set_auto_mask(False)
            for month in range(0, MONTHS, 12):
                file["tas"][month : month + 12]
    return time.perf_counter() - start


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds that Python takes with these arguments, and the peak resident bytes of all its processes together."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed in {folder}")
    return time.perf_counter() - start, peak


def run(folder: Path, products: str) -> tuple[float, float]:
    (folder / "recipe.yaml").write_text(f"models: model*.nc\nobs: obs.nc\nproducts: {products}\n")
    return measure(folder, "-m", "climbma", "run", "recipe.yaml", "--workers", "2", "--memory", "2GB")


def archive_rows(root: Path, side: int, large: bool) -> Iterator[Row]:
    run(write_archive(root, 8, 8), "[fit, skill, weight_series]")  # fills the kernels' cache
    folder, case = write_archive(root, side, side), f"{MODELS} x {MONTHS} x {side} x {side}, 2 workers"
    read, full_size = plain_read(folder), side == 256
    fit, peak = run(folder, "[fit]")
    yield Row("climbma run, fit", case, fit, "one serial read", read, 3 if full_size else None)
    yield Row("climbma run, fit: memory", case, peak / 1e9, "--memory", BUDGET / 1e9, 1, "GB")
    seconds, peak = measure(folder, "-c", LAZY_FIT)
    yield Row("lazy fit(...).to_netcdf", case, seconds, "climbma run, fit", fit, 2)
    yield Row("lazy fit(...).to_netcdf: memory", case, peak / 1e9, "--memory", BUDGET / 1e9, 1, "GB")
    seconds, peak = run(folder, "[fit, skill, weight_series, figures, report]")
    yield Row("climbma run, all products", case, seconds, "one serial read", read, 10 if full_size else None)
    yield Row("climbma run, all products: memory", case, peak / 1e9, "--memory", BUDGET / 1e9, 1, "GB")
    if large:
        folder, case = write_archive(root, 640, 1024), f"{MODELS} x {MONTHS} x 640 x 1024, 2 workers"
        seconds, peak = run(folder, "[fit]")
        yield Row("climbma run, fit", case, seconds, "10 times the smaller run", 10 * fit, 1.2)
        yield Row("climbma run, fit: memory", case, peak / 1e9, "--memory", BUDGET / 1e9, 1, "GB")


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as root:
        yield from archive_rows(Path(root), 64 if quick else 256, large=not quick)


if __name__ == "__main__":
    for row in archive_rows(Path(sys.argv[1]), 256, large="--large" in sys.argv):
        print(f"{row.feature}, {row.case}: {row.ours:.3g} {row.unit}, {row.ratio:.2f} of {row.peer_name}", flush=True)
