"""Recipes with a `change` section, and the figures of projections."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from free_runs import PERIODS, between, gridded, rain, runs, split

import climbma as cb

RECIPES = Path(__file__).parents[1] / "recipes"


def box(name, west, east, south, north):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Feature", "properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}


def write_polygons(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def drawn(figure, gid):
    return figure.findobj(lambda artist: artist.get_gid() == gid)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    data = gridded(runs([4, 2, 3, 5, 6, 7], cells=12)).assign_coords(model=["obs", "=a", "b", "c", "d", "e"])
    series = data.mean(["lat", "lon"]).T.to_pandas().rename_axis("year")
    series.loc[:2024].to_csv(folder / "world.csv")
    data["time"] = pd.to_datetime([f"{year}-01-01" for year in data.time.values])
    models, obs, _ = split(data)
    obs = obs.where((obs.lat < 50) | (obs.lon > 25))
    obs.to_netcdf(folder / "obs.nc")
    future = between(models, 2015, 2100)
    for name, own in {"historical": between(models, 1975, 2014), "ssp585": future, "ssp126": future[:4] - 1}.items():
        own.to_netcdf(folder / f"tas_{name}.nc")
    write_polygons(folder / "halves.geojson", box("west", 5, 25, -10, 70), box("east", 25, 45, -10, 70))
    return folder, models, obs, series


def recipe(folder, output, **keys):
    return {
        "models": f"{folder}/tas_*.nc",
        "obs": f"{folder}/obs.nc",
        "change": {"scenarios": ["ssp585", "ssp126"], **PERIODS},
        "products": ["fit"],
        "workers": 1,
        "output": str(output),
    } | keys


@pytest.mark.parametrize("options", [{}, {"pool": 1}, {"over": ["lat", "lon"]}])
def test_tiles_give_what_python_gives(archive, tmp_path, options):
    folder, models, obs, series = archive
    tile_cells = 20 if "pool" in options else 8  # with their halo
    cb.run(recipe(folder, tmp_path, tile_cells=tile_cells, fit=options | {"constrain": f"{folder}/world.csv"}))
    options = options | {"constrain": (series, series["obs"])}
    expected = cb.fit(models, obs, **options).change(models, **PERIODS).summary()
    change = xr.load_dataset(tmp_path / "all/change.nc")
    for name in ("quantiles", "equal_mean", "agreement"):
        np.testing.assert_allclose(change[name].sel(scenario="ssp585"), expected[name], rtol=1e-5)
    assert change.model_change.sel(scenario="ssp126", model="e").isnull().all()
    test = cb.perfect_model_test(models.where(obs.notnull().any("time")), training=(1975, 2024), **PERIODS, **options)
    found = xr.load_dataset(tmp_path / "all/perfect_model.nc").sel(scenario="ssp585")
    np.testing.assert_allclose(found.crps, test.crps, rtol=1e-5)


def test_relatives_by_pattern_and_gaps_in_the_observations_count_as_in_python(tmp_path):
    rng = np.random.default_rng(1)
    time = pd.date_range("1975", "2100", freq="YS")
    coords = {"model": list("abcdef"), "time": time, "lat": np.arange(0.0, 60, 10), "lon": np.arange(0.0, 80, 10)}
    climate = 280 + 3 * rng.normal(size=(6, 1, 6, 8))
    climate[2] = climate[1] + 0.01
    warming = np.array([4, 2, 2.1, 5, 6, 7])[:, None, None, None] * np.linspace(0, 1, len(time))[:, None, None]
    data = xr.DataArray(climate + warming + 0.2 * rng.normal(size=(6, len(time), 6, 8)), coords, name="tas")
    models, obs = data[1:].assign_attrs(units="K"), data[0, :50].drop_vars("model").assign_attrs(units="K")
    obs[:20, :3] = np.nan
    models.to_netcdf(tmp_path / "tas_ssp585.nc")
    obs.to_netcdf(tmp_path / "obs.nc")
    cb.run(recipe(tmp_path, tmp_path / "out", tile_cells=24, change=PERIODS))

    test = cb.perfect_model_test(models, training=(1975, 2024), **PERIODS)
    assert json.loads(test.attrs["relatives"])["c"] == "b"
    found = xr.load_dataset(tmp_path / "out/all/perfect_model.nc").isel(scenario=0)
    np.testing.assert_allclose(found.crps, test.crps, rtol=1e-5)
    plume = cb.regional_plume(models, obs, models, **PERIODS)
    found = xr.load_dataset(tmp_path / "out/all/plume.nc").isel(scenario=0)
    for name in ("yearly_quantiles", "obs", "weights"):
        np.testing.assert_allclose(found[name].transpose(*plume[name].dims), plume[name], rtol=1e-5, atol=1e-6)
    assert abs(plume.obs.diff("year")).max() < 0.2  # no jump where half the cells begin


def test_the_order_of_scenarios_changes_nothing(archive, tmp_path):
    changes = []
    for order in (["ssp126", "ssp585"], ["ssp585", "ssp126"]):
        change = {"scenarios": order, "perfect_model": False, **PERIODS}
        summary = cb.run(recipe(archive[0], tmp_path / order[0], change=change))["all"]
        assert summary["change"]["n_models"] == pytest.approx({"ssp585": 5, "ssp126": 4})
        assert summary["regional_change"]["n_models"] == {"ssp585": 5, "ssp126": 4}
        changes.append(xr.load_dataset(tmp_path / order[0] / "all/change.nc").sortby("scenario"))
    xr.testing.assert_equal(*changes)


def test_regions_get_figures_and_tables(archive, tmp_path):
    folder = archive[0]
    summaries = cb.run(recipe(folder, tmp_path, regions=f"{folder}/halves.geojson", products=["figures"]))
    assert {"change.png", "plume.png", "perfect_model.png", "plume.csv"} <= set(summaries["east"]["files"])
    assert (tmp_path / "region_change.png").exists()
    weights = pd.read_csv(tmp_path / "region_weights.csv", index_col=0)
    assert weights.loc["'=a", "west"] == pytest.approx(summaries["west"]["weights"]["=a"], rel=1e-5)
    table = pd.read_csv(tmp_path / "region_change.csv", index_col=[0, 1])
    assert table.loc[("east", "ssp585"), "q0.05"] < 4 * 0.75 < table.loc[("east", "ssp585"), "q0.95"]


def test_a_changed_constraint_is_noticed_and_few_families_are_no_failure(archive, tmp_path):
    folder, _, _, series = archive
    settings = recipe(folder, tmp_path / "out", models=f"{folder}/tas_historical.nc")
    settings["change"]["scenarios"] = {"mine": f"{folder}/tas_ssp585.nc"}
    settings["fit"] = {
        "constrain": str(tmp_path / "world.csv"),
        "families": dict.fromkeys(["=a", "b", "c", "d", "e"], "x"),
    }
    means = []
    for factor in (1, 1.5):
        series.assign(obs=285 + factor * (series["obs"] - 285)).to_csv(tmp_path / "world.csv")
        summary = cb.run(settings)["all"]
        means.append(summary["change"]["mean"]["mine"])
    assert means[1] > means[0] + 1
    assert summary["perfect_model"] is None
    assert any("form 1 families" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fit": {"kind": "forecast"}}, "change needs a projection"),
        ({"change": {"baseline": [2014, 1995], "period": [2081, 2100]}}, "first year, then the last"),
        ({"change": {"scenarios": ["ssp585", "ssp586"], **PERIODS}}, "ssp586"),
        ({"fit": {"constrain": "nowhere.csv"}}, "fit.constrain"),
    ],
)
def test_mistakes_in_recipes(archive, tmp_path, keys, message):
    with pytest.raises(cb.InputError, match=message):
        cb.run(recipe(archive[0], tmp_path, **keys))


def test_the_global_mean_recipe(shared, tmp_path):
    text = (RECIPES / "global_mean.yaml").read_text().replace("../../../shared", str(shared))
    (tmp_path / "recipe.yaml").write_text(text + "products: [fit]\nworkers: 1\n")
    change = cb.run(tmp_path / "recipe.yaml")["all"]["change"]
    assert change["equal_mean"]["ssp245"] == pytest.approx(16.599 - 14.518, abs=0.03)
    assert 1 < change["mean"]["ssp245"] < change["equal_mean"]["ssp245"]


def test_plumes_draw_the_numbers_in_the_ssp_colours():
    models, obs, _ = (data.isel(region=0) for data in split(runs([5, 1, 3, 5, 7, 9], monthly=True)))
    fit = cb.fit(models, obs)
    plume = cb.plume(fit, {"ssp245": models, "SSP5-8.5": models}, **PERIODS, obs=obs)
    yearly = obs.groupby("time.year").mean()
    np.testing.assert_allclose(plume.obs.dropna("year"), yearly - yearly.sel(year=slice(1995, 2014)).mean(), atol=1e-9)
    short = cb.plume(fit, models, **PERIODS, obs=between(obs, 2010, 2024))
    np.testing.assert_allclose(short.obs.dropna("year"), plume.obs.sel(year=slice(2010, 2024)), atol=0.05)
    figure = cb.plot.plumes(plume)
    lines = drawn(figure, "scenario")
    assert [line.get_color() for line in lines] == ["#f79420", "#951b1e"]
    assert lines[0].get_ydata()[-1] == plume.yearly_quantiles.sel(quantile=0.5, year=2100, scenario="ssp245")
    for name in ("quantiles", "equal_quantiles"):
        likely = plume[name].sel(scenario="ssp245", quantile=[0.17, 0.83]).values
        np.testing.assert_allclose(drawn(figure, name)[0].get_bbox().intervaly, likely)


def test_disagreement_is_hatched(tmp_path):
    models, obs, _ = split(rain(cells=12))
    models = models * xr.where((models.time.dt.year > 2050) & models.region.isin(["r0", "r1", "r2"]), 3, 1)
    change = cb.fit(models, obs, weighting="equal", family="gamma0").change(models, **PERIODS, percent=True)
    summary = change.summary()
    doubtful = int((summary.agreement < 0.79).sum())
    assert 0 < doubtful <= 9
    maps = cb.plot.change_maps(xr.Dataset({name: gridded(summary[name]) for name in ("mean", "agreement")}))
    assert sum(len(patch.get_path().vertices) for patch in drawn(maps, "hatch")) == 5 * doubtful
    polygons = write_polygons(
        tmp_path / "r.geojson", *(box(f"r{i}", 125 + 10 * i, 135 + 10 * i, 0, 9) for i in range(12))
    )
    figure = cb.plot.region_map(change, polygons)
    assert len(drawn(figure, "region")) == 12
    marked = [len(drawn(figure, kind)) for kind in ("hatch", "crosshatch")]
    assert marked == [int((summary.robustness == code).sum()) for code in (0, 2)] != [0, 0]
    with pytest.raises(cb.InputError, match="no polygon for the region 'r1'"):
        cb.plot.region_map(change, write_polygons(tmp_path / "one.geojson", box("r0", 0, 9, 0, 9)))


def test_the_weight_table_leads_with_the_best_model():
    models, obs, _ = split(runs([5, 1, 3, 5, 7, 9], noise=0.05))
    ax = cb.plot.weight_table(cb.fit(models, obs)).axes[0]
    assert ax.get_yticklabels()[0].get_text() == "m3"
    ax = cb.plot.weight_table(cb.weight_drift(models, obs, over="region")).axes[0]
    assert ax.get_xticklabels()[0].get_text() == "1975\N{EN DASH}1991"
