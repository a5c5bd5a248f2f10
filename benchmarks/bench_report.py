"""The report on 29 models beside bare matplotlib panels, and the density scatter beside NumPy's histogram."""

import io
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from bench_plot import GRIDS, bare
from harness import Row, best_time
from matplotlib.figure import Figure

import climbma as cb

MODELS = 29
CHARTS = {"weight_series": 2, "calibration": 6, "yearly_skill": 2, "scatter": 1, "weight_drift": 1, "convergence": 2}


def save(figure: Figure) -> None:
    figure.savefig(io.BytesIO(), format="png")


def archive(folder: Path) -> dict[str, str]:
    rng = np.random.default_rng(0)
    coords = {"time": np.arange("1991", "2021", dtype="M8[Y]").astype("M8[s]"), **GRIDS["25 x 25 cells"]}
    signal = rng.normal(size=[len(values) for values in coords.values()])
    for name, noise in {"obs": 0, **{f"model-{k}": 1 + k / 10 for k in range(MODELS)}}.items():
        values = 280 + signal + noise * rng.normal(size=signal.shape)
        xr.DataArray(values, coords, name="tas", attrs={"units": "K"}).to_netcdf(folder / f"{name}.nc")
    return {"models": f"{folder}/model-*.nc", "obs": f"{folder}/obs.nc", "output": f"{folder}/out"}


def bare_panels() -> None:
    """As many maps and charts as the report has, with nothing but their data and default axes."""
    rng = np.random.default_rng(0)
    for maps, height in ((MODELS + 1, 9), (3, 4)):
        save(bare(rng.random((maps, 25, 25)), Figure((7.1, height), dpi=150)))
    for charts in CHARTS.values():
        figure = Figure((7.1, 4.5), dpi=150)
        for ax in np.atleast_1d(figure.subplots(charts)):
            ax.plot(rng.random((30, 3)))
        save(figure)


def report() -> Row:
    """Everything after the NetCDF files: the summary, all figures and both pages, less a run that has nothing to do."""
    with tempfile.TemporaryDirectory() as name:
        recipe = archive(Path(name))

        def present() -> None:
            Path(name, "out/all/summary.json").unlink(missing_ok=True)
            cb.run(recipe, workers=1, progress=False)

        ours = best_time(present, repeats=2)
        ours -= best_time(lambda: cb.run(recipe, workers=1, progress=False), repeats=2, warm=False)
    case = f"{MODELS} models, 25 x 25 cells"
    return Row("summary, figures and report", case, ours, "bare matplotlib panels", best_time(bare_panels, 2), 1.5)


def rows(quick: bool) -> Iterator[Row]:
    yield report()
    x, noise = np.random.default_rng(0).standard_normal((2, 10**6 if quick else 10**7), np.float32)
    y, case = x + noise, f"{x.size:,} points"

    def hist2d() -> None:
        figure = Figure((7.1, 4.5), dpi=150)
        figure.add_subplot().hist2d(x, y, 160)
        save(figure)

    def peak(call: Callable[[], None]) -> float:
        tracemalloc.start()
        call()
        size = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        return size

    def ours() -> None:
        save(cb.plot.density_scatter(x, y))

    target = None if quick else 1.0
    yield Row("plot.density_scatter", case, best_time(ours, 2), "matplotlib hist2d", best_time(hist2d, 2), target)
    yield Row("plot.density_scatter", case, peak(ours), "matplotlib hist2d", peak(hist2d), target, unit="MB")
