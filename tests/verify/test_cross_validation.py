import dask
import numpy as np
import pytest
import scoringrules
import xarray as xr
from ensembles import temperature
from verify_support import blocked, ensemble

import climbma as cb
from climbma.approaches import COMPARED as METHODS
from climbma.engine.anchors import Surroundings
from climbma.verify.significance import with_significance


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({}, {}),
        ({}, {"variance": "per_model"}),
        ({}, {"pool": 1}),
        ({}, {"prune": 0.3}),
        ({}, {"kind": "projection"}),
        ({"rain": True}, {}),
        ({"monthly": True, "years": 7}, {"over": ("lat", "lon")}),
        ({"monthly": True, "years": 10}, {"by": "season", "half_life": 5}),
    ],
)
def test_scores_are_those_of_fitting_and_predicting_each_fold(data, options):
    forecast, obs = ensemble(**data)
    forecast[0, 3:5, 0], obs[7, 1] = np.nan, np.nan
    skill = cb.cross_validate(forecast, obs, **options)
    assert skill["approach"].values.tolist() == list(METHODS)
    mixtures = [(cb.fit(forecast[:, a], obs[a], **options).predict(forecast), b) for a, b in blocked(obs)]

    def joined(function):
        return xr.concat([function(mixture).isel(time=held) for mixture, held in mixtures], "time")

    inside = (joined(lambda m: m.quantile(0.05)) <= obs) & (obs <= joined(lambda m: m.quantile(0.95)))
    expected = {
        "crps": joined(lambda m: m.crps(obs)).mean("time"),
        "rmse": np.sqrt(((joined(lambda m: m.mean()) - obs) ** 2).mean("time")),
        "mae": abs(joined(lambda m: m.median()) - obs).mean("time"),
        "coverage_90": inside.where(obs.notnull()).mean("time"),
        "n_samples": obs.count("time"),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(skill[name].loc["bma"], values, rtol=1e-6, err_msg=name)
    np.testing.assert_allclose(cb.held_out(forecast, obs, **options).mean(), joined(lambda m: m.mean()), rtol=1e-6)


def test_the_simple_methods_equal_plain_numpy():
    forecast, obs = (data[..., 0, 0] for data in ensemble(years=30))
    f, y, scores = forecast.values, obs.values, {"best_model": [], "mean_regression": [], "climatology": []}
    for train, test in blocked(obs):

        def regression(x):
            mean = np.polyval(np.polyfit(x[train], y[train], 1), x)  # noqa: B023
            return mean[test], np.sqrt(((mean - y)[train] ** 2).mean())  # noqa: B023

        standard = (f - f[:, train].mean(1, keepdims=True)) / f[:, train].std(1, keepdims=True)
        normals = {
            "best_model": min(map(regression, f), key=lambda pair: pair[1]),
            "mean_regression": regression(standard.mean(0)),
            "climatology": (y[train].mean(), y[train].std() * train.sum() / (train.sum() - 1)),
        }
        for name, normal in normals.items():
            scores[name].extend(scoringrules.crps_normal(y[test], *normal))
    skill = cb.cross_validate(forecast, obs, preset="textbook")
    for name, values in scores.items():
        assert skill.crps.loc[name] == pytest.approx(np.mean(values), rel=1e-3), name
    assert skill.crps.loc["raw_ensemble"] == pytest.approx(scoringrules.crps_ensemble(y, f.T, estimator="nrg").mean())
    assert skill.mae.loc["raw_ensemble"] == pytest.approx(np.abs(np.median(f, 0) - y).mean())
    equal = cb.cross_validate(forecast, obs, preset="textbook", weighting="equal")
    assert skill.crps.loc["equal_weights"] == pytest.approx(equal.crps.loc["bma"].item())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rain", [False, True])
def test_no_forecast_has_seen_its_own_or_later_years(method, rain):
    forecast, obs = ensemble(years=10, monthly=True, cells=(1, 2), rain=rain)
    forecast[0, 100, 0, 0] = np.nan
    later = obs["time"].dt.year >= 1998
    changed = cb.held_out(
        forecast.where(obs["time"].dt.year < 1999, 2 * forecast),
        obs.where(~later, 3 * obs),
        approach=method,
        scheme="expanding",
    )
    usual = cb.held_out(forecast, obs, approach=method, scheme="expanding")
    xr.testing.assert_allclose(changed.quantile(0.8).loc[:"1998"], usual.quantile(0.8).loc[:"1998"], rtol=1e-12)
    assert not np.allclose(changed.mean().loc["1999":], usual.mean().loc["1999":])
    skill = cb.cross_validate(forecast, obs, scheme="expanding")
    np.testing.assert_allclose(usual.crps(obs).mean("time"), skill.crps.loc[method], rtol=1e-6)


def test_climatology_is_each_cells_own_and_follows_the_seasons_whatever_the_fit():
    forecast, obs = ensemble(monthly=True, years=12)
    usual = cb.cross_validate(forecast, obs).crps.loc["climatology"]
    assert usual.mean() == pytest.approx(1 / np.sqrt(np.pi), rel=0.1)  # that of a standard normal, with no cycle left
    for options in ({"preset": "textbook"}, {"over": "lat"}, {"pool": 1}, {"bias": "none"}, {"kind": "projection"}):
        np.testing.assert_allclose(cb.cross_validate(forecast, obs, **options).crps.loc["climatology"], usual)
        np.testing.assert_allclose(
            cb.held_out(forecast, obs, approach="climatology", **options).crps(obs).mean("time"), usual
        )


def test_sliding_scores_are_those_of_the_sliding_fit():
    forecast, obs = ensemble(years=25)
    expected = cb.fit(forecast, obs, sliding=12, lag=2).predict(forecast).crps(obs).mean("time")
    np.testing.assert_allclose(cb.cross_validate(forecast, obs, sliding=12, lag=2).crps.loc["bma"], expected)


@pytest.mark.parametrize("function", [cb.cross_validate, cb.verification])
def test_chunks_order_and_tiles_change_nothing(function):
    forecast, obs = ensemble(monthly=True, years=8)
    obs[:30, 0], obs[:, 1, 1] = np.nan, np.nan
    whole = function(forecast, obs)
    options = {"training": ("1990-01", "1997-12"), "family": "normal"}
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed too early")):
        lazy = function(
            forecast.transpose("lon", "time", "model", "lat").chunk(time=7, lat=2), obs.chunk(lon=3), **options
        )
    xr.testing.assert_allclose(lazy.compute().transpose(..., "lat", "lon"), whole, rtol=1e-6)
    options["surroundings"] = Surroundings(forecast, obs)
    tiles = [function(forecast[:, :, [i]], obs[:, [i]], **options) for i in range(3)]
    xr.testing.assert_allclose(with_significance(xr.concat(tiles, "lat")), whole, rtol=1e-6)


@pytest.mark.parametrize("rain", [False, True])
def test_odd_cells_get_no_exception_and_no_silent_number(rain):
    forecast, obs = ensemble(cells=(1, 6), rain=rain)
    obs[:, 0, 0], obs[3:, 0, 1], obs[:, 0, 2] = np.nan, np.nan, 0.0
    forecast[:, :, 0, 3], forecast[1, :, 0, 4], forecast[:, 5, 0, 5] = forecast[0, :, 0, 3], np.nan, np.nan
    result = cb.verification(forecast, obs, thresholds=[1]).isel(lat=0)
    assert result.n_samples.loc["climatology"].values.tolist() == [0, 0, 20, 20, 20, 19]
    assert result.crps[:, :2].isnull().all()
    assert result.crps[:, 2:].notnull().all()
    assert result.crps[0, 2] == pytest.approx(0, abs=1e-12)
    assert result.coverage_90[0, 2] == 1
    assert np.isnan(result.crpss[0, 2])
    assert cb.cross_validate(forecast, obs, pool=0).p_value.loc["equal_weights"][0, 3] == 1
    assert not result.significant[:, :2].any()


def test_bare_arrays_are_folded_by_position():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=100)
    result = cb.verification(truth[:, None] + rng.normal(size=(100, 2)) * [0.3, 3], truth)
    assert "no seasonal cycle could be removed" in result.attrs["seasonal_cycle"]
    assert result.significant.loc["climatology"]
    assert cb.area_summary(result).crpss.loc["bma"] == result.crpss.loc["bma"] > 0.6


def test_two_years_of_months_are_scored_only_with_the_cycle_left_in():
    with pytest.raises(cb.InputError, match="anomalies=False"):
        cb.cross_validate(*ensemble(years=2, monthly=True))
    with pytest.warns(cb.ClimbmaWarning, match="too few years to find the seasonal cycle"):
        assert (cb.cross_validate(*ensemble(years=2, monthly=True), anomalies=False).n_samples == 24).all()


def test_tanzania_has_the_skill_found_by_independent_code(shared):
    folder = shared / "data" / "nmme_tanzania_rain"
    data = cb.open_ensemble(f"{folder}/*_hindcast.nc", obs=folder / "chirps_hindcast.nc").load()
    robust, textbook = (
        cb.area_summary(
            cb.cross_validate(data.forecast, data.obs, family="normal", preset=preset, pool=0), by_area=False
        )
        for preset in ("robust", "textbook")
    )
    assert robust.crps.loc["bma"] == pytest.approx(0.6043, abs=4e-4)  # that code has no bounds
    assert robust.coverage_90.loc["bma"] == pytest.approx(0.896, abs=1e-3)
    expected = {"bma": 0.6075, "equal_weights": 0.6175, "mean_regression": 0.6329, "climatology": 0.6660}
    assert {name: textbook.crps.loc[name].item() for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("steps", "freq"), [(250, "MS"), (60, "MS"), (1500, "D")])
def test_observations_that_never_vary_get_no_skill_score_from_rounding(steps, freq):
    forecast, obs = temperature(steps=steps, freq=freq)
    obs[:, 0, 0] = 281.2345678
    scores = cb.cross_validate(forecast, obs).isel(lat=0, lon=0)
    assert scores.crpss.isnull().all()
    assert scores.crps.loc["bma"] < 1e-7
