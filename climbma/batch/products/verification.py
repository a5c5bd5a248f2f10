"""verification.nc, with every held-out score and the calibration, and held_out.nc, with the forecasts behind them."""

import math
from itertools import count
from typing import Any

import xarray as xr

import climbma as cb
from climbma.batch.products.base import Product, Results
from climbma.batch.products.presentation import verification_figures
from climbma.batch.products.skill import by_approach, finish, regional_scores, verify_settings
from climbma.batch.run.tile import Tile
from climbma.verify.options import Verification
from climbma.verify.splits import Split

SCATTER_TIMES = 60  # of `predicted` and `observed`: enough for a figure, and held_out.nc has them all
QUANTILES = [0.05, 0.5, 0.95]


def compute(tile: Tile) -> xr.Dataset:
    settings = verify_settings(tile, Verification)
    settings["yearly"] = tile.region.recipe.verify.yearly
    result = cb.verification(tile.training.forecast, tile.training.obs, **settings)
    least = math.ceil(result.sizes["time"] / SCATTER_TIMES)
    step = next(step for step in count(least) if math.gcd(step, 12) == 1)  # so that every month has its turn
    return result.isel(time=slice(None, None, step))


def summarise(results: Results) -> dict[str, Any]:
    from climbma.verify.verification import HELD_EQUAL_CRPS

    means = results.shared["verification"] = regional_scores(results.products["verification"])
    tables = ("pit", "roc_area", "brier", "brier_skill", "forecast_probability", "observed_frequency", "forecast_share")
    names = [name for name in means if name in (*tables, "dry", HELD_EQUAL_CRPS) or str(name).startswith("yearly_")]
    split = {key: means.attrs[key] for key in ("scheme", "folds")}
    return {"verification": split | {"scores": by_approach(means)} | {name: means[name] for name in names}}


def compute_held_out(tile: Tile) -> xr.Dataset:
    obs = tile.training.obs
    mixture = cb.held_out(tile.training.forecast, obs, **verify_settings(tile, Split))
    result = xr.Dataset({"mean": mixture.mean(), "std": mixture.std(), "quantiles": mixture.quantile(QUANTILES)})
    return result.assign(crps=mixture.crps(obs), obs=obs.sel(time=result["time"])).assign_attrs(mixture.attrs)


VERIFICATION = Product(
    "verification",
    compute,
    wanted=lambda recipe: (
        "verification" in recipe.products
        or ("skill" in recipe.products and ("report" in recipe.products or bool(recipe.verify.thresholds)))
    ),
    sections=("verify",),
    finish=finish,
    summarise=summarise,
    figures=verification_figures,
)
HELD_OUT = Product(
    "held_out", compute_held_out, wanted=lambda recipe: "held_out" in recipe.products, sections=("verify",)
)
