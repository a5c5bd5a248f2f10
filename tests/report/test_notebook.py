"""A fit in a notebook."""

import dask
import numpy as np
import pytest
import xarray as xr
from report_support import Page

import climbma as cb


@pytest.fixture
def ensemble():
    rng = np.random.default_rng(0)
    obs = xr.DataArray(rng.normal(size=(40, 2, 3)), {"time": range(1981, 2021), "lat": [0, 60], "lon": [0, 1, 2]})
    noise = xr.DataArray([3, 0.3], {"model": ["<img src=x>", "good"]})
    forecast = noise + obs
    return obs + noise * forecast.copy(data=rng.normal(size=forecast.shape)), obs.where(obs.lon > 0)


def shown(fit, folder):
    (folder / "fit.html").write_text(fit._repr_html_())
    return Page(folder / "fit.html")


def test_it_ranks_the_models_by_their_weight_over_the_area(ensemble, tmp_path):
    fit = cb.fit(*ensemble)
    good = fit.weights.sel(model="good")
    mean = float((2 * good.sel(lat=0).mean() + good.sel(lat=60).mean()) / 3)
    page = shown(fit, tmp_path)
    assert f"good {mean:.3f} {float(good.min()):.3f} {float(good.max()):.3f} 0% <img src=x>" in page.text
    assert "4 good, 2 no data" in page.text
    assert not page.values("img", "src")


def test_a_lazy_fit_is_not_computed(ensemble, tmp_path):
    fit = cb.fit(*(array.chunk(lon=1) for array in ensemble))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        assert "Not computed yet" in shown(fit, tmp_path).text


@pytest.mark.parametrize("options", [{"over": ["lat", "lon"]}, {"kind": "projection"}, {"sliding": 20}])
def test_other_fits_show_their_weights(ensemble, tmp_path, options):
    fit = cb.fit(*ensemble, **options)
    assert f"{float(fit.weights.sel(model='good').max()):.3f}" in shown(fit, tmp_path).text
