"""The fit against plain NumPy, its invariances, and awkward cells."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import KINDS, rain, temperature
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import climbma as cb
from climbma.engine.status import Status


def plain_em(residuals, prior=0.0, s=1.0, steps=4000):
    """Weights and sigma for residuals (model, time), NaN where a member is missing."""
    present, squares = np.isfinite(residuals), np.nan_to_num(residuals) ** 2
    s = s * np.ones(residuals.shape[1])
    weights, variance = np.full(len(residuals), 1 / len(residuals)), squares.mean()
    for _ in range(steps):
        z = weights[:, None] * present * np.exp(-0.5 * squares / variance)
        z *= s / z.sum(0)
        exposure = (s * present / (weights @ present)).sum(1)
        weights = (z.sum(1) + prior) / (exposure + np.sum(prior * np.ones(len(weights))))
        weights, variance = weights / weights.sum(), (z * squares).sum() / s.sum()
    return weights, np.sqrt(variance)


def left_out(f, y, s=None):
    """Each row's residual from a line that was really fitted without it."""
    s = np.ones(len(y)) if s is None else s
    residuals = np.full(f.shape, np.nan)
    for k, t in zip(*np.nonzero(np.isfinite(f)), strict=True):
        rows = np.isfinite(f[k]) & (np.arange(len(y)) != t)
        residuals[k, t] = y[t] - np.polyval(np.polyfit(f[k, rows], y[rows], 1, w=np.sqrt(s[rows])), f[k, t])
    return residuals


def series(seed, times=50, models=3):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=times)
    return 2 + y + np.linspace(0.5, 1, models)[:, None] * rng.normal(size=(models, times)), y


@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([0, 0.25]))
@settings(max_examples=10)
def test_robust_fit_is_em_on_left_out_residuals(seed, models, missing):
    f, y = series(seed, 60, models)
    f[1:][np.random.default_rng(seed).random(f[1:].shape) < missing] = np.nan
    weights, sigma = plain_em(left_out(f, y), 0.5, steps=300)
    params = cb.fit(f.T, y, pool=0).params
    np.testing.assert_allclose(params.weights, weights, atol=2e-4)
    assert params.sigma == pytest.approx(sigma, rel=2e-4)


def test_log_likelihood_is_that_of_the_parameters():
    f, y = series(1)
    p = cb.fit(f.T, y, preset="textbook", variance="per_model").params
    density = stats.norm.pdf(y, p.intercept.values[:, None] + p.slope.values[:, None] * f, p.sigma.values[:, None])
    assert p.log_likelihood == pytest.approx(np.log(p.weights.values @ density).sum(), abs=1e-6)


def test_recency_weights():
    f, y = series(2)
    s = 0.5 ** (np.arange(50)[::-1] / 20)
    s *= s.sum() / (s * s).sum()
    weights, sigma = plain_em(left_out(f, y, s), 0.5, s)
    params = cb.fit(f.T, y, half_life=20, pool=0).params
    np.testing.assert_allclose([*params.weights, params.sigma], [*weights, sigma], atol=1e-4)


def test_model_prior_and_families_share_out_the_pseudo_counts():
    f, y = series(3)
    believed = cb.fit(f.T, y, prior=2, model_prior={2: 4}).weights
    np.testing.assert_allclose(believed, plain_em(left_out(f, y), np.array([1, 1, 4]))[0], atol=1e-4)
    related = cb.fit(f.T, y, prior=2, families={0: "a", 1: "a"}).weights
    np.testing.assert_allclose(related, plain_em(left_out(f, y), np.array([1, 1, 2]))[0], atol=1e-4)


def test_fixed_variance_is_each_regressions_own():
    f, y = series(4)
    expected = [np.sqrt(np.polyfit(x, y, 1, full=True)[1][0] / 48) for x in f]
    np.testing.assert_allclose(cb.fit(f.T, y, preset="textbook", variance="fixed").params.sigma, expected)


@pytest.mark.parametrize("preset", ["robust", "textbook"])
def test_per_model_variances_cannot_collapse(preset):
    forecast, obs = temperature(30, 5, (10, 10))
    ratio = (
        cb.fit(forecast, obs, preset=preset, variance="per_model").params.sigma
        / cb.fit(forecast, obs, preset=preset).params.sigma
    )
    assert ratio.min() > 0.12


def test_dropping_and_imputing_equal_doing_it_by_hand():
    f, y = series(5)
    f[1, :12] = np.nan
    dropped = cb.fit(f.T, y, missing="drop")
    np.testing.assert_allclose(dropped.weights, cb.fit(f.T[12:], y[12:], pool=0).weights, atol=1e-9)
    filled = np.where(np.isnan(f), np.nanmean(f[1]), f)
    np.testing.assert_allclose(cb.fit(f.T, y, missing="impute").weights, cb.fit(filled.T, y, pool=0).weights, atol=1e-9)


def test_a_group_counts_as_one_model():
    f, y = series(6)
    copies = cb.fit(f[[0, 1, 2, 2, 2]].T, y, groups={2: "c", 3: "c", 4: "c"}).weights.values
    np.testing.assert_allclose([*copies[:2], 3 * copies[2]], cb.fit(f.T, y).weights, atol=1e-4)
    equal = cb.fit(f[[0, 1, 2, 2]].T, y, groups={2: "c", 3: "c"}, weighting="equal").weights
    np.testing.assert_allclose(equal, [1 / 3, 1 / 3, 1 / 6, 1 / 6])


def test_negative_slopes_are_held_at_zero_unless_textbook():
    f, y = series(7)
    f[2] *= -1
    assert cb.fit(f.T, y).params.slope[2] == 0
    assert cb.fit(f.T, y, preset="textbook").params.slope[2] == pytest.approx(np.polyfit(f[2], y, 1)[0])
    assert cb.fit(f.T, y, preset="textbook", bias="nonnegative").params.slope[2] == 0


@pytest.mark.parametrize("family", KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"pool": 1}, {"over": ["lat", "lon"]}, {"by": "season"}, {"starts": 6}], ids=str
)
def test_chunks_and_order_change_nothing_and_dask_stays_lazy(family, options):
    forecast, obs = KINDS[family](steps=72, freq="MS")
    obs[:, 0, 0], forecast[1, 5:9] = np.nan, np.nan
    expected = cb.fit(forecast, obs, **options).params
    assert expected.attrs["family"] == family
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed early")):
        lazy = cb.fit(forecast.T.chunk(time=10, lat=2, lon=3, model=1), obs[:, ::-1].chunk(lon=1), **options).params
    assert lazy.weights.chunks
    xr.testing.assert_allclose(lazy.compute(), expected, atol=1e-7, check_dim_order=False)


@pytest.mark.parametrize("preset", ["robust", "textbook"])
def test_units_and_model_order_change_nothing(preset):
    forecast, obs = temperature()
    weights = cb.fit(forecast, obs, preset=preset).weights
    other = cb.fit((forecast[::-1] - 273.15).assign_attrs(units="degC"), obs, preset=preset).weights
    xr.testing.assert_allclose(other.sel(model=weights.model), weights, atol=1e-5)
    small = cb.fit(forecast * 1e-7, obs * 1e-7, preset=preset).weights
    xr.testing.assert_allclose(small, weights, atol=1e-5)


@pytest.mark.parametrize("family", KINDS)
@pytest.mark.parametrize("preset", ["robust", "textbook"])
@pytest.mark.parametrize("freq", ["YS", "MS"])
def test_awkward_cells_get_an_answer_or_a_status(family, preset, freq):
    forecast, obs = KINDS[family](steps=72, shape=(1, 9), freq=freq)
    clean = cb.fit(forecast, obs, preset=preset).params
    obs[:, 0, 0] = np.nan
    obs[3:, 0, 1] = np.nan
    obs[:, 0, 2] = 2.5
    forecast[1, :, 0, 3] = forecast[0, :, 0, 3]
    forecast[1, :, 0, 4] = np.nan
    forecast[0, :, 0, 5] = 1.0
    forecast[0, :, 0, 6] = obs[:, 0, 6]
    forecast[:, :, 0, 7] = np.nan
    with pytest.warns(cb.ClimbmaWarning, match="1 of 9 cells have under 5 samples"):
        fit = cb.fit(forecast, obs, preset=preset, family=family)
    p, mean = fit.params.isel(lat=0), fit.predict(forecast).mean().isel(lat=0)
    assert p.status.values[[0, 2, 3, 4, 5, 7]].tolist() == [1, Status.CONSTANT_OBSERVATIONS, 0, 0, 0, 1]
    assert p.status[1] == Status.TOO_FEW_SAMPLES
    assert p.weights[:, [0, 1, 7]].isnull().all()
    assert mean[:, [0, 1, 7]].isnull().all()
    assert mean[:, [2, 3, 4, 5, 6, 8]].notnull().all()
    np.testing.assert_allclose(mean[:, 2], 2.5, rtol=1e-6)
    assert p.weights[1, 4].isnull()
    assert p.weights[0, 6] > 0.9
    np.testing.assert_allclose(p.weights.sum("model")[[2, 3, 4, 5, 6]], 1)
    if fit.options.pool == 0:  # neighbours have no say
        assert p.weights[0, 3] == pytest.approx(p.weights[1, 3].item(), abs=1e-5)
        xr.testing.assert_equal(p.weights[:, 8], clean.weights[:, 0, 8])


@pytest.mark.parametrize("options", [{}, {"variance": "per_model"}, {"family": "gamma0"}], ids=str)
@pytest.mark.parametrize("missing", [0, 0.25])
def test_no_cell_crawls_without_a_prior(options, missing):
    forecast, obs = (rain if "family" in options else temperature)(30, 8, (15, 15))
    forecast = forecast.where(np.random.default_rng(0).random(forecast.shape) >= missing)
    assert cb.fit(forecast, obs, preset="textbook", **options).params.passes.max() < 150


def test_over_is_one_area_weighted_fit():
    forecast, obs = temperature(shape=(3, 2))
    s = np.cos(np.deg2rad(obs.lat)).broadcast_like(obs).values.ravel()
    f, y = forecast.values.reshape(3, -1), obs.values.ravel()
    residuals = np.array([y - np.polyval(np.polyfit(x, y, 1, w=np.sqrt(s)), x) for x in f])
    fit = cb.fit(forecast, obs, preset="textbook", over=["lat", "lon"])
    np.testing.assert_allclose(fit.weights, plain_em(residuals, s=s)[0], atol=1e-3)


def test_over_does_not_take_geography_for_skill():
    forecast, obs = temperature(shape=(4, 4))
    relief = xr.DataArray(np.random.default_rng(0).normal(0, 8, (4, 4)), dims=("lat", "lon"))
    forecast[2] += relief
    fit = cb.fit(forecast, obs + relief, over=["lat", "lon"])
    assert fit.weights.idxmax() == "m0"
    assert abs(fit.predict(forecast).mean() - obs - relief).mean() < 1


def test_a_region_past_the_limit_is_fitted_on_spread_cells(monkeypatch):
    forecast, obs = temperature(shape=(12, 12))
    whole = cb.fit(forecast, obs, over=["lat", "lon"])
    monkeypatch.setattr("climbma.engine.job.REGION_VALUES", forecast.size // 4)
    thinned = cb.fit(forecast.chunk(lat=5), obs, over=["lat", "lon"]).compute()
    assert thinned.params.n_samples == whole.params.n_samples // 4
    np.testing.assert_allclose(thinned.weights, whole.weights, atol=0.03)
    xr.testing.assert_allclose(thinned.params.obs_cycle, whole.params.obs_cycle)


def test_by_month_is_a_fit_on_each_month():
    forecast, obs = temperature(240, freq="MS")
    fit, july = cb.fit(forecast, obs, by="month"), forecast.time.dt.month == 7
    alone = cb.fit(forecast[:, july], obs[july])
    np.testing.assert_allclose(fit.weights.sel(month=7), alone.weights)
    xr.testing.assert_allclose(fit.predict(forecast).std()[july], alone.predict(forecast[:, july]).std())


def test_pool_averages_neighbours_across_the_seam_but_not_the_mask(monkeypatch):
    forecast, obs = (a.assign_coords(lon=np.arange(0, 360, 30)) for a in temperature(shape=(7, 12)))
    obs[:, 2, 11] = np.nan
    own = cb.fit(forecast, obs, bias="additive", prior=0.1).weights
    pooled = cb.fit(forecast, obs, bias="additive", pool=1).weights
    np.testing.assert_allclose(pooled[:, 1, 0], own[:, :3, [11, 0, 1]].mean(["lat", "lon"]))
    assert pooled[:, 2, 11].isnull().all()
    whole = cb.fit(forecast, obs, pool=1).params
    monkeypatch.setattr("climbma.engine.cells.POOLED_VALUES", 1)
    xr.testing.assert_allclose(cb.fit(forecast, obs, pool=1).params, whole, atol=1e-12)


def test_a_sliding_fit_never_sees_its_own_date_or_later():
    forecast, obs = temperature(60, freq="D", shape=(1, 2))
    obs[20] = np.nan
    mean = cb.fit(forecast, obs, sliding=15, lag=2).predict(forecast).mean()
    rows = [t for t in range(13, 29) if t != 20]
    expected = cb.fit(forecast[:, rows], obs[rows]).predict(forecast[:, [30]]).mean()
    xr.testing.assert_allclose(mean[[30]], expected)
    assert mean[:16].isnull().all()
    assert mean[16:].notnull().all()


def test_times_are_paired_by_period_and_grids_by_value():
    forecast, obs = temperature(60, freq="MS")
    stamps = xr.date_range("1980-01-16", periods=60, freq="30D", calendar="360_day", use_cftime=True)
    shifted = forecast.assign_coords(time=stamps, lat=forecast.lat + 1e-6)
    np.testing.assert_allclose(cb.fit(shifted, obs[12:]).weights, cb.fit(forecast[:, 12:], obs[12:]).weights, atol=0.01)
    with pytest.raises(cb.InputError, match=r"different grids: lat.*offset by up to 5"):
        cb.fit(forecast.assign_coords(lat=forecast.lat + 5), obs)


def test_tables_and_bare_arrays():
    f, y = series(8)
    years = pd.RangeIndex(1970, 2020)
    table = cb.fit(pd.DataFrame(f.T, years, ["a", "b", "c"]), pd.Series(y, years))
    bare = cb.fit(f.T, y[:, None])
    np.testing.assert_allclose(table.weights.sel(model=["a", "b", "c"]), bare.weights)
    assert "no seasonal cycle could be removed" in bare.params.attrs["seasonal_cycle"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prio": 1}, "Did you mean 'prior'"),
        ({"bias": "lineal"}, "should be 'nonnegative', 'linear'"),
        ({"prior": -1}, "greater than or equal to 0"),
        ({"over": "latitude"}, "not a dimension of the cells"),
        ({"groups": {"m9": "a"}}, "'m9', which is not among the models"),
        ({"pool": 1, "over": "lat"}, "Drop one of the two"),
        ({"training": (2100, 2110)}, "Choose a period inside"),
        ({"sliding": 99}, "only 40 dates"),
        ({"preset": "textbook", "model_prior": [1, 2, 3]}, "Set prior above 0"),
    ],
)
def test_bad_options_name_the_fix(options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.fit(*temperature(), **options)


def test_a_cell_dimension_with_a_results_name_is_refused():
    with pytest.raises(cb.InputError, match="Rename the input's"):
        cb.weight_series(*(array.rename(lon="year") for array in temperature()))


def test_bad_inputs_name_the_fix():
    forecast, obs = temperature()
    for arguments, message in [
        ((obs, forecast), "needs a 'model' dimension"),
        ((forecast.to_dataset(name="f"), obs), "is a Dataset"),
        ((forecast[:, :20], obs[20:]), "share no time"),
        ((np.ones((30, 3)), np.ones(29)), "30 rows and the observations 29"),
        ((np.ones((3, 900)), np.ones(3)), "over the limit"),
        ((forecast.assign_coords(model=["a", "a", "b"]), obs), "more than once"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            cb.fit(*arguments)


@pytest.mark.parametrize("solver", ["newton", "em"])
def test_traces_climb_to_the_fit(solver):
    f, y = series(9)
    trace = cb.likelihood_trace(f.T, y, preset="textbook", solver=solver, starts=6)
    fit = cb.fit(f.T, y, preset="textbook", starts=6)
    assert trace.sizes["start"] == 6
    assert len(set(trace[:, 0].values)) == 6
    assert trace.diff("iteration").min() > -1e-6
    np.testing.assert_allclose(trace.max("iteration"), fit.params.log_likelihood.item(), atol=1e-3)
    assert fit.params.start_spread < 1e-5


def test_an_empty_chunk_changes_nothing():
    forecast, obs = temperature()
    lazy = cb.fit(forecast.chunk(lat=(1, 0, 2)), obs.chunk(lat=(1, 0, 2)))
    xr.testing.assert_allclose(lazy.weights.compute(), cb.fit(forecast, obs).weights)
