"""The default with its weights held equal."""

import numpy as np
import pytest
import xarray as xr
from ensembles import rain, temperature

import climbma as cb


def test_its_weights_stay_equal_however_the_models_differ():
    forecast, obs = temperature(steps=200)
    forecast[0] = obs + 0.01 * forecast[0]
    np.testing.assert_allclose(cb.fit(forecast, obs, approach="equal_consensus").weights, 1 / 3, atol=0.01)


def test_with_one_model_it_is_the_default():
    forecast, obs = temperature(models=1)
    means = (cb.fit(forecast, obs, approach=name).predict(forecast).mean() for name in ("bma", "equal_consensus"))
    xr.testing.assert_allclose(*means)


@pytest.mark.parametrize("make", [temperature, rain])
def test_verification_scores_it_as_its_own_held_out_forecasts_do(make):
    forecast, obs = make(steps=96, freq="MS")
    alone = cb.held_out(forecast, obs, approach="equal_consensus").crps(obs).mean("time")
    np.testing.assert_allclose(cb.verification(forecast, obs)["crps_equal_consensus"], alone, rtol=1e-9)


@pytest.mark.parametrize("options", [{"pool": 0}, {"approaches": ["bma", "climatology"]}])
def test_verification_leaves_it_out_where_it_explains_nothing(options):
    assert "crps_equal_consensus" not in cb.verification(*temperature(), **options)
