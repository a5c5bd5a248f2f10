"""skill.nc: held-out scores of BMA and of the methods that it should beat."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import xarray as xr

import climbma as cb
from climbma.batch.products.base import Product, Results, regional_mean
from climbma.batch.recipe import Recipe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from climbma.batch.tiles import Tile


def compute(tile: "Tile") -> xr.Dataset:
    return cb.cross_validate(tile.training.forecast, tile.training.obs, **tile.options)


def finish(skill: xr.Dataset, recipe: Recipe) -> xr.Dataset:
    from climbma.verify.significance import with_significance

    return with_significance(skill)


def summarise(results: Results) -> dict[str, Any]:
    skill = results.products["skill"]
    means = {name: regional_mean(skill[name], ["method"]) for name in ("crps", "rmse", "mae", "coverage_90")}
    means["crpss"] = 1 - means["crps"] / means["crps"].loc["climatology"]
    return {
        "skill": {method: {name: mean.loc[method] for name, mean in means.items()} for method in skill["method"].values}
    }


def figures(results: Results) -> Iterator[tuple[str, "Figure"]]:
    yield "crps.png", cb.plot.skill_map(results.products["skill"])


SKILL = Product(
    "skill",
    compute,
    wanted=lambda recipe: "skill" in recipe.products,
    finish=finish,
    summarise=summarise,
    figures=figures,
)
