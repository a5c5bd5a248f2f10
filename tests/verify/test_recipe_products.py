import pytest
import xarray as xr
from batch_support import write_archive, write_recipe

import climbma as cb

PRODUCTS = ["skill", "weight_series", "verification", "held_out", "diagnostics"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive"))


@pytest.mark.parametrize(
    ("options", "outlook"), [({}, {}), ({"pool": 1}, {"recalibrate": "platt"}), ({"over": ["lat", "lon"]}, {})]
)
def test_tiled_products_equal_the_python_calls(tmp_path, archive, options, outlook):
    sections = {"verify": {"folds": 4, "thresholds": 281}, "bootstrap": {"resamples": 20, "series": True}}
    recipe = write_recipe(
        tmp_path,
        archive,
        regions=None,
        products=PRODUCTS,
        fit=options,
        outlook=outlook,
        workers=1,
        tile_cells=72,
        **sections,
    )
    summary = cb.run(recipe)["all"]
    data = cb.open_ensemble(f"{archive}/hindcasts/*.nc", obs=archive / "obs.nc").load()
    forecast, obs = data.forecast, data.obs
    fit = cb.fit(forecast, obs, **options)
    new = cb.open_ensemble(f"{archive}/forecasts/*.nc", like=fit).forecast
    verification = cb.verification(forecast, obs, folds=4, thresholds=281, yearly="crps", **options)
    expected = {
        "skill": cb.cross_validate(forecast, obs, folds=4, **options),
        "verification": verification.isel(time=slice(None, None, 5)),
        "held_out": cb.held_out(forecast, obs, folds=4, **options).mean().to_dataset(),
        "outlook": cb.outlook(fit, new, obs, hindcasts=forecast, folds=4, **outlook),
        "weight_intervals": cb.bootstrap_weights(forecast, obs, resamples=20, **options).reset_coords(
            ["lower", "upper"]
        ),
        "weight_series": cb.bootstrap_series(forecast, obs, window=6, resamples=20, **options).reset_coords("upper"),
    }
    for product, wanted in expected.items():
        stored = xr.load_dataset(tmp_path / "out" / "all" / f"{product}.nc")
        for name, values in wanted.items():
            assert stored[name].attrs["long_name"]
            xr.testing.assert_allclose(stored[name].variable.transpose(*values.dims), values.variable, atol=1e-5)
    assert [finding["text"] for finding in summary["diagnostics"]] == list(map(str, cb.diagnose(fit, forecast, obs)))
    improvement = cb.area_summary(verification).improvement.loc["equal_weights"].item()
    assert summary["skill"]["equal_weights"]["improvement"] == pytest.approx(improvement, rel=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"verify": {"scheme": "random"}}, "random splits of time"),
        ({"verify": {"fold": 3}}, "Did you mean 'folds'"),
        ({"outlook": {}, "predict": None}, "Name them under `predict`"),
    ],
)
def test_mistakes_in_these_sections_are_refused(tmp_path, archive, keys, message):
    with pytest.raises(cb.InputError, match=message):
        cb.run(write_recipe(tmp_path, archive, **keys))
