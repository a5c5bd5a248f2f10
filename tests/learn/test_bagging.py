import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

import climbma as cb
from climbma.learn import BaggedForecaster
from climbma.learn.blocks import block_rows


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, x, y):
        self.windows_ = np.c_[x, y]
        return self

    def predict(self, x):
        return x[:, -1]


def autoregression(rows=300, terms=(0.7,), seed=0):
    values = lfilter([1], [1, *np.negative(terms)], np.random.default_rng(seed).normal(size=rows))
    return pd.Series(values, pd.date_range("1980", periods=rows, freq="MS"))


def quick(**options):
    return BaggedForecaster(**{"n_estimators": 5, "lags": 3, "block_length": "sqrt", "n_jobs": 1} | options)


def rmse(table):
    return np.sqrt(((table.forecast - table.observed) ** 2).mean())


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 200), st.integers(1, 40), st.booleans(), st.integers(0, 99))
def test_resamples_are_blocks_of_consecutive_rows(count, length, overlapping, seed):
    rows = block_rows(count, length, overlapping, np.random.default_rng(seed))
    assert len(rows) == count
    assert 0 <= rows.min() <= rows.max() < count
    joins, length = np.flatnonzero(np.diff(rows) != 1) + 1, min(length, count)
    assert (joins % length == 0).all() if overlapping else ((count - 1 - rows[joins - 1]) % length == 0).all()


@pytest.mark.parametrize("overlapping", [True, False])
def test_no_window_spans_two_blocks_or_a_gap(overlapping):
    y = pd.Series(np.arange(200.0)).drop([90, 91])
    model = quick(estimator=Recorder(), lags=12, block_length=5, overlapping=overlapping).fit(y)
    for member in model.estimators_:
        np.testing.assert_allclose(np.diff(member.windows_) * model.scale_, 1)
    assert len({member.windows_.sum() for member in model.estimators_}) == 5


def test_the_defaults():
    model = BaggedForecaster().fit(autoregression(400))
    assert (len(model.estimators_), model.lags_, model.period_) == (30, 12, 12)
    assert list(model.block_errors_) == [10, 20, 40]
    assert model.block_errors_[model.block_length_] == min(model.block_errors_.values())


def test_lags_follow_the_partial_autocorrelation():
    assert quick(lags="auto", season=None).fit(autoregression(1500, (0.4, 0, 0, 0, 0.35))).lags_ == 5


def test_networks_learn_a_nonlinear_map():
    y = [0.3]
    for _ in range(399):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    networks, lines = (rmse(quick(estimator=own).rolling(y, 300, retrain=None)) for own in (None, LinearRegression()))
    assert networks < 0.15 * lines


@pytest.mark.parametrize("difference", [1, 2])
def test_differencing_and_seasons_are_undone(difference):
    t = np.arange(133)
    y = pd.Series(1e4 + 0.3 * t**difference + 5 * (t % 12 == 3), pd.date_range("2000", periods=133, freq="MS"))
    model = quick(difference=difference).fit(y[:101])
    np.testing.assert_allclose(model.predict(20), y[101:121], atol=0.01)
    np.testing.assert_allclose(model.predict(8, y=y[107:125]), y[125:], atol=0.01)


def test_a_daily_cycle_is_removed():
    time = pd.date_range("2000", periods=1600)
    y = pd.Series(10 * np.sin(2 * np.pi * np.arange(1600) / 365.25) + autoregression(1600).to_numpy() / 10, time)
    np.testing.assert_allclose(quick().fit(y[:1400]).predict(200), y[1400:], atol=0.7)


@pytest.mark.parametrize(("steps", "error"), [(1, 1.0), (3, np.sqrt(1 + 0.49 + 0.49**2))])
@pytest.mark.parametrize("aggregate", ["mean", "median"])
def test_errors_and_intervals_are_those_of_theory(steps, error, aggregate):
    model = quick(aggregate=aggregate)
    table = pd.concat(model.rolling(autoregression(600, seed=n), "2005", steps=steps, retrain=None) for n in range(8))
    assert rmse(table) == pytest.approx(error, rel=0.08)
    assert 0.86 < table.observed.between(table.lower, table.upper).mean() < 0.94


def test_rolling_forecasts_never_see_their_future():
    y = autoregression()
    changed = y.where(y.index < "2000-06", 100 * y)
    before, after = (quick(difference=1).rolling(own, "1998", steps=2, retrain=7, window=150) for own in (y, changed))
    pd.testing.assert_frame_equal(before.iloc[:, :3][:"2000-07"], after.iloc[:, :3][:"2000-07"])
    assert before.forecast["2000-08-01"] != after.forecast["2000-08-01"]
    first = quick(difference=1).fit(y[:"1997-11"][-150:]).forecast(2)
    np.testing.assert_allclose(before.iloc[0, :3], first.loc["1998-01-01"])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2000", periods=63, freq="MS"),
        pd.date_range("2000", periods=63, freq="MS") + pd.Timedelta(days=14),
        pd.date_range("2000", periods=63, freq="ME"),
        pd.date_range("2000", periods=63, freq="QS-DEC"),
        pd.date_range("1950", periods=63, freq="YS"),
        pd.date_range("2000", periods=63, freq="6h"),
        pd.date_range("2001-01-23", periods=63, tz="Europe/Oslo"),
        pd.period_range("2000-01", periods=63, freq="M"),
        xr.date_range("2000", periods=63, freq="MS", calendar="360_day"),
        xr.date_range("2000", periods=63, calendar="noleap"),
        pd.Index(np.arange(1950, 2013)),
        pd.RangeIndex(63),
    ],
    ids=lambda index: f"{type(index).__name__} {index[1]}",
)
def test_forecasts_carry_the_time_that_they_are_for(index, tmp_path):
    y = pd.Series(autoregression(63).to_numpy(), index)
    model = quick().fit(y[:60])
    assert list(model.predict(3).index) == list(index[60:])
    model.save(tmp_path / "model.skops")
    pd.testing.assert_frame_equal(BaggedForecaster.load(tmp_path / "model.skops").forecast(3), model.forecast(3))


def test_missing_ends_are_not_forecast_from():
    y = autoregression().to_xarray().rename(index="time").copy()
    y[-4:] = y[100] = y[-6] = np.nan
    forecast = quick().fit(y).predict()
    assert forecast.index[0] == y.time[-4]
    assert forecast.notna().all()


@pytest.mark.parametrize("estimator", [None, ExtraTreesRegressor(3)], ids=["networks", "trees"])
def test_a_seed_gives_one_result_whatever_n_jobs(estimator):
    one, two, other = (
        quick(estimator=estimator, n_estimators=12, n_jobs=jobs, random_state=seed).fit(autoregression()).forecast(3)
        for jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert not one.equals(other)


def test_loading_runs_no_code(tmp_path):
    path, y = tmp_path / "model.skops", autoregression()
    model = quick(estimator=LinearRegression()).fit(y)
    model.save(path)
    pd.testing.assert_series_equal(BaggedForecaster.load(path).predict(2, y=y[:99]), model.predict(2, y=y[:99]))
    quick(estimator=Recorder()).fit(y).save(path)
    with pytest.raises(cb.InputError, match=r"trusted=\['.*Recorder'\]"):
        BaggedForecaster.load(path)
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(cb.InputError, match="not a file that"):
        BaggedForecaster.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: BaggedForecaster().fit(y[:20]), "fewer `lags`"),
        (lambda y: quick().fit(y[::-1]), "must increase"),
        (lambda y: quick(lags=0).fit(y), "'auto' or 1 or more"),
        (lambda y: quick().fit(y).forecast(level=90), "such as 0.9"),
        (lambda y: quick().fit(y).predict(y=y[::12]), "same kind of times"),
        (lambda y: quick().rolling(y, "2050"), "a time in the series"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(cb.InputError, match=message):
        call(autoregression())


@pytest.mark.parametrize(
    ("file", "name"), [("NMME_Reyn_SmithOIv2_Nino34_sst.nc", "sst"), ("SOI_Darwin.nc", "SOI_Darwin")]
)
def test_bagging_beats_a_single_network_on_real_series(shared, file, name):
    y = xr.load_dataset(shared / "data/netcdf_zoo" / file)[name].to_series().dropna()

    def error(**options):
        return rmse(BaggedForecaster(**options).rolling(y, y.index[len(y) // 2], steps=3, retrain=120, level=None))

    assert error() < np.mean([error(n_estimators=1, block_length=len(y), random_state=seed) for seed in range(5)])
