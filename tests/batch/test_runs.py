"""A run gives what the Python calls give, however it is tiled."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from batch_support import REGIONS, assert_same_results, names_in
from hypothesis import given
from hypothesis import strategies as st

import climbma as cb
from climbma.batch.products import PRODUCTS, Product
from climbma.batch.recipe.inputs import load_recipe
from climbma.batch.run import finish, plan, staging
from climbma.batch.run.region import tile_shape
from climbma.batch.run.resources import allot
from climbma.batch.run.runner import dry_run


def opened(archive, region=None):
    return cb.open_ensemble(f"{archive}/hindcasts/*.nc", obs=archive / "obs.nc", region=region).compute()


def assert_stored(path, expected):
    stored = xr.load_dataset(path)
    assert set(stored.data_vars) >= set(expected.data_vars)
    for name, array in expected.data_vars.items():
        np.testing.assert_allclose(stored[name].transpose(*array.dims), array, rtol=1e-9, atol=1e-12, err_msg=name)
    for name, index in expected.indexes.items():
        assert list(stored.indexes[name]) == list(index)


@pytest.mark.parametrize("region", REGIONS)
def test_each_product_is_what_the_python_call_gives(archive, reference, region):
    ens = opened(archive, REGIONS[region])
    fit = cb.fit(ens.forecast, ens.obs)
    mixture = fit.predict(cb.open_ensemble(f"{archive}/forecasts/*.nc", like=fit).forecast.compute())
    assert_stored(reference / region / "fit.nc", fit.params)
    assert_stored(reference / region / "skill.nc", cb.cross_validate(ens.forecast, ens.obs))
    series = cb.weight_series(ens.forecast, ens.obs, window=6)
    assert_stored(reference / region / "weight_series.nc", series.to_dataset(name="weights"))
    forecast = {"mean": mixture.mean(), "quantiles": mixture.quantile([0.05, 0.5, 0.95])}
    assert_stored(reference / region / "forecast.nc", xr.Dataset(forecast))
    assert cb.load_fit(reference / region / "fit.nc").params.attrs["kind_assumed"] == fit.params.attrs["kind_assumed"]


def test_the_summary_holds_area_weighted_means(reference):
    summary = json.loads((reference / "globe/summary.json").read_text())
    weights, skill = (xr.load_dataset(reference / "globe" / name) for name in ("fit.nc", "skill.nc"))
    area = np.cos(np.deg2rad(weights.lat))
    assert summary["weights"]["good"] == pytest.approx(weights.weights.sel(model="good").weighted(area).mean().item())
    assert sum(summary["weights"].values()) == pytest.approx(1)
    assert summary["skill"]["bma"]["crps"] == pytest.approx(skill.crps.loc["bma"].weighted(area).mean().item())
    assert summary["cells"]["no_data"] == 36


@pytest.mark.parametrize("staged", [False, True])
def test_tiles_and_the_store_change_nothing(recipe, reference, monkeypatch, staged):
    monkeypatch.setattr(plan, "SMALL_BYTES", 0 if staged else plan.SMALL_BYTES)
    monkeypatch.setattr(finish, "LARGE_BYTES", 1000 if staged else finish.LARGE_BYTES)
    path = recipe(tile_cells=33 if staged else 80, regions=REGIONS)
    assert dry_run(load_recipe(path), local=True).staged == staged
    cb.run(path, workers=1)
    assert_same_results(path.parent / "out", reference)
    assert names_in(path.parent / "out") == sorted([*REGIONS, "logs"])


@pytest.mark.parametrize("options", [{"pool": 1}, {"over": ["lat", "lon"]}, {"by": "season"}], ids=str)
def test_options_that_reach_across_tiles(archive, recipe, options):
    path = recipe(fit=options, regions=None, tile_cells=80)
    cb.run(path, workers=1)
    ens = opened(archive)
    assert_stored(path.parent / "out/all/fit.nc", cb.fit(ens.forecast, ens.obs, **options).params)
    assert_stored(path.parent / "out/all/skill.nc", cb.cross_validate(ens.forecast, ens.obs, **options))


def test_a_regional_weight_series_beside_local_fits(archive, recipe):
    path = recipe(regions=None, products=["fit", "weight_series"], weight_series={"window": 6, "over": ["lat", "lon"]})
    cb.run(path, workers=1)
    ens = opened(archive)
    expected = cb.weight_series(ens.forecast, ens.obs, window=6, over=["lat", "lon"])
    assert_stored(path.parent / "out/all/weight_series.nc", expected.to_dataset(name="weights"))


def test_tiles_outside_a_polygon_are_skipped(archive, recipe, tmp_path):
    triangle = {"type": "Polygon", "coordinates": [[[5, -80], [175, 80], [5, 80], [5, -80]]]}
    (tmp_path / "triangle.geojson").write_text(json.dumps(triangle))
    path = recipe(regions={"triangle": "triangle.geojson"}, tile_cells=4, products=["fit"])
    assert dry_run(load_recipe(path), local=True).regions[0].outside
    cb.run(path, workers=1)
    ens = opened(archive, tmp_path / "triangle.geojson")
    assert_stored(tmp_path / "out/triangle/fit.nc", cb.fit(ens.forecast, ens.obs).params)


def test_sums_are_added_up_over_tiles_without_their_halos(archive, recipe, monkeypatch):
    def count(tile):
        observed = tile.without_halo(tile.training).obs.notnull().sum(["lat", "lon"])
        return observed.assign_attrs(merge="sum").to_dataset(name="observed")

    monkeypatch.setitem(PRODUCTS, "count", Product("count", count, wanted=lambda recipe: True))
    path = recipe(regions=None, products=["fit"], predict=None, fit={"pool": 1}, tile_cells=64)
    cb.run(path, workers=1)
    expected = opened(archive).obs.notnull().sum(["lat", "lon"])
    np.testing.assert_array_equal(xr.load_dataset(path.parent / "out/all/count.nc").observed, expected)


def test_each_block_is_read_once_however_many_regions_overlap(recipe, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_BYTES", 0)
    keys, get = [], staging.dask.get
    monkeypatch.setattr(staging.dask, "get", lambda graph, key: keys.append(key) or get(graph, key))
    monkeypatch.setattr(plan, "_cell_bytes", lambda *_: 1)  # small blocks, but not tiles of one cell
    cb.run(recipe(products=["fit"]), workers=1, memory="1MB")
    assert len(keys) > 3
    assert len(keys) == len(set(keys))


@given(sizes=st.lists(st.integers(1, 60), min_size=2, max_size=2), most=st.integers(1, 500), halo=st.integers(0, 3))
def test_tiles_keep_to_their_size(sizes, most, halo):
    cells = xr.DataArray(np.zeros(sizes), dims=["lat", "lon"])
    shape = tile_shape(cells, most, halo)
    with_halo = [min(shape[dim] + 2 * halo, size) for dim, size in cells.sizes.items()]
    assert np.prod(with_halo) <= max(most, (3 * halo) ** 2)


def test_workers_and_memory_come_from_the_slurm_allocation(recipe, monkeypatch):
    monkeypatch.setattr("climbma.batch.run.resources.cpu_count", lambda: 128)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "12")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1000")
    resources = allot(load_recipe(recipe()), remote=False)
    assert (resources.workers, resources.memory) == (12, 12_000 * 2**20)
    assert allot(load_recipe(recipe(memory="2GB")), remote=False).workers == 4


def series_file(folder, kind):
    rng = np.random.default_rng(1)
    truth = rng.normal(size=(40, 3))
    columns = {"obs": truth, "a": truth + rng.normal(size=(40, 3)) / 2, "b": rng.normal(size=(40, 3))}
    if kind == "table":
        pd.DataFrame({"year": range(1981, 2021)} | {k: v[:, 0] for k, v in columns.items()}).to_csv(
            folder / "t.csv", index=False
        )
        return {"models": folder / "t.csv"}
    coords = {"time": pd.date_range("1981", periods=40, freq="YS"), kind: ["x", "=y", "z"]}
    for name, values in columns.items():
        xr.Dataset({"tas": (["time", kind], values, {"units": "K"})}, coords).to_netcdf(folder / f"{name}.nc")
    return {"models": [folder / "a.nc", folder / "b.nc"], "obs": folder / "obs.nc"}


@pytest.mark.parametrize("kind", ["table", "station", "region"])
def test_series_without_a_grid_take_the_same_path(tmp_path, kind):
    sources = series_file(tmp_path, kind)
    extra = {"output": tmp_path / "out", "tile_cells": 2, "predict": {"models": sources["models"]}}
    summary = cb.run(sources | extra, workers=1)["all"]
    ens = cb.open_ensemble(**sources).compute()
    assert_stored(tmp_path / "out/all/fit.nc", cb.fit(ens.forecast, ens.obs).params)
    assert summary["weights"]["a"] > 0.7
    assert {"weights.png", "crps.png", "weight_series.png", "forecast.png"} <= set(summary["files"])


@pytest.mark.parametrize("name", ["fit", "skill", "weight_series", "forecast"])
def test_other_tools_accept_the_results(reference, name):
    path = reference / "globe" / f"{name}.nc"
    if not (shutil.which("ncdump") and shutil.which("cdo")):
        pytest.skip("needs ncdump and cdo")
    header = subprocess.check_output(["ncdump", "-hs", path], text=True)
    assert all(word in header for word in ("_DeflateLevel", "CF-1.8", ":recipe", ":inputs", ":format_version"))
    assert not any(f"\t{kind} " in header for kind in ("int64", "string"))
    listed = subprocess.run(["cdo", "-s", "showname", path], capture_output=True, text=True, check=True).stdout
    several_levels = {"model_cycle", "model_scale", "predictor_range", "hindcast_range", "obs_range"}  # cdo reads one
    assert set(listed.split()) >= set(cb.load_result(path)) - several_levels


def test_the_cf_checker_accepts_the_results(reference):
    if not shutil.which("compliance-checker"):
        pytest.skip("needs the IOOS compliance-checker")
    files = sorted((reference / "globe").glob("*.nc"))
    reply = subprocess.run(["compliance-checker", "-t", "cf:1.8", *files], capture_output=True, text=True)
    assert reply.stdout.count("All tests passed!") == len(files), reply.stdout


def test_the_tanzania_recipe(shared, tmp_path, request, monkeypatch):
    monkeypatch.setenv("CLIMBMA_DATA", str(shared / "data"))
    recipe = load_recipe(request.config.rootpath / "recipes/tanzania.yaml")
    with pytest.warns(cb.ClimbmaWarning, match="cansipsv2"):
        summary = cb.run(recipe.model_copy(update={"output": str(tmp_path)}), workers=1)["all"]
    assert summary["weights"]["flor_a06"] + summary["weights"]["flor_b01"] > 0.7
    assert summary["skill"]["bma"]["crps"] <= 0.5900
    assert 0.87 <= summary["skill"]["bma"]["coverage_90"] <= 0.93
    assert summary["forecast"]["absent_models"] == "cansipsv2"
    assert all((tmp_path / "all" / name).stat().st_size for name in summary["files"])


def test_cells_with_too_few_samples_are_counted_once_for_the_region(archive, recipe, tmp_path):
    obs = xr.load_dataset(archive / "obs.nc")
    obs.tas[3:, :, 0] = np.nan
    obs.to_netcdf(tmp_path / "short.nc")
    with pytest.warns(cb.ClimbmaWarning) as caught:
        cb.run(recipe(obs="short.nc", regions=None, products=["fit"], predict=None), workers=1)
    assert [str(warning.message) for warning in caught] == ["Region all: 8 of 144 cells have status too_few_samples."]
