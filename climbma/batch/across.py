"""Tables and figures that set a run's regions side by side."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import xarray as xr

import climbma as cb
from climbma.batch.inputs import region_specs
from climbma.batch.recipe import Recipe
from climbma.batch.tables import csv
from climbma.common.errors import InputError
from climbma.common.netcdf import atomic


def write_across(recipe: Recipe, summaries: Mapping[str, Any]) -> list[str]:
    """For a projection of several regions: the weights by model and region, and each change. Returns the files."""
    written = []
    regions = {name: summary for name, summary in summaries.items() if summary.get("kind") == "projection"}
    if len(regions) > 1 and "figures" in recipe.products:
        for file, content in _files(recipe, regions):
            with atomic(recipe.path(recipe.output) / file) as temporary:
                temporary.write_text(content, encoding="utf-8") if isinstance(content, str) else content.savefig(
                    temporary
                )
            written.append(file)
    return written


def _files(recipe: Recipe, summaries: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    first = next(iter(summaries.values()))
    attrs = {key: first[key] for key in ("kind", "variable", "long_name", "season", "synthetic") if first.get(key)}
    weights = pd.DataFrame({name: own["weights"] for name, own in summaries.items()}, dtype=float)
    weights = weights.rename_axis(index="model", columns="region")
    yield "region_weights.csv", csv(weights)
    yield "region_weights.png", cb.plot.weight_table(xr.Dataset({"weights": xr.DataArray(weights)}, attrs=attrs))
    if "regional_change" not in first:
        return
    rows = {
        (name, scenario): {
            f"{kind}q{level}": value
            for kind in ("", "equal_")
            for level, value in own["regional_change"][f"{kind}quantiles"][scenario].items()
        }
        for name, own in summaries.items()
        for scenario in own["regional_change"]["quantiles"]
    }
    table = pd.DataFrame(rows, dtype=float).T.rename_axis(["region", "scenario"])
    yield "region_change.csv", csv(table)
    attrs |= {key: first["change"][key] for key in ("baseline", "period", "units")}
    median = table["q0.5"].to_xarray().assign_attrs(attrs)
    polygons = {name: spec if isinstance(spec, dict) else {"name": spec} for name, spec in region_specs(recipe).items()}
    with suppress(InputError):  # boxes, masks and labels have no polygons
        yield "region_change.png", cb.plot.region_map(median, polygons, title="Median change of each region's mean")
