"""Work that is done once and shared must change no result, and must really be done once."""

import numpy as np
import pytest
import xarray as xr
from ensembles import rain, temperature

import climbma as cb
from climbma.approaches.bma.consensus.approach import Consensus


@pytest.mark.parametrize("make", [temperature, rain])
def test_approaches_score_the_same_together_as_alone(make):
    forecast, obs = make(steps=96, freq="MS")
    forecast[0, :20] = np.nan
    names = ["bma", "equal_weights", "equal_consensus", "best_model", "mean_regression"]
    together = cb.cross_validate(forecast, obs, approaches=names).crps
    for name in names:
        alone = cb.cross_validate(forecast, obs, approaches=[name]).crps
        xr.testing.assert_allclose(together.loc[name], alone.loc[name], rtol=1e-12)


def test_a_lazy_fit_is_computed_once_for_a_forecast(monkeypatch):
    forecast, obs = (array.chunk(lat=1) for array in temperature())
    mean = cb.fit(forecast, obs).predict(forecast).mean()
    cells, train = [], Consensus.train
    monkeypatch.setattr(Consensus, "train", lambda *args: cells.append(len(args[1].f)) or train(*args))
    mean.compute(scheduler="synchronous")
    assert sum(cells) == obs[0].size
