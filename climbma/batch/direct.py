"""Applying a saved fit to new forecasts, with no recipe."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import climbma as cb
from climbma.batch.inputs import ensemble_arguments, input_files
from climbma.batch.products.forecast import combine
from climbma.batch.recipe_file import read_draft
from climbma.batch.tables import as_text
from climbma.common.errors import InputError
from climbma.common.netcdf import atomic, read_netcdf, write_netcdf
from climbma.data.sources import is_table

_SHOWN_ROWS = 40


def predict(
    fit_path: Path, settings: dict[str, Any], wanted: dict[str, Any], output: Path
) -> tuple[pd.DataFrame | None, list[Path]]:
    """Write the forecast as NetCDF or CSV, and its figure. Returns it as a table, if short, and the files.

    `settings` has a recipe's top-level keys, and `wanted` those of its `predict` section.
    """
    recipe = read_draft({**settings, "models": wanted["models"], "predict": wanted}, label="Option").accepted()
    assert recipe.predict is not None
    if output.suffix not in (".nc", ".csv"):
        raise InputError(f"{output}: --output needs a file name that ends in .nc or .csv.")
    if fit_path.is_dir() or is_table(fit_path):
        raise InputError(f"{fit_path}: is not a fit. Name the fit first, as in: climbma predict out/all/fit.nc new.csv")
    fit = cb.load_fit(fit_path)
    new = cb.open_ensemble(**ensemble_arguments(recipe, settings | recipe.settings("predict")["predict"]), like=fit)
    if output.resolve() in {file.resolve() for file in (fit_path, *input_files(new))}:
        raise InputError(f"{output}: is one of the inputs, and would be overwritten. Give another --output.")
    provenance = {key: new.attrs[key] for key in ("inputs", "repairs") if key in new.attrs}
    forecast = combine(fit, new, recipe.predict).assign_attrs(provenance, fit=str(fit_path.absolute()))
    if output.suffix == ".nc":
        write_netcdf(forecast, output)
        forecast = read_netcdf(output, lazy=True)
    else:
        forecast = forecast.compute()
        with atomic(output) as temporary:
            as_table(forecast).to_csv(temporary, index=False)
    with forecast, atomic(output.with_suffix(".png")) as temporary:
        cb.plot.forecast_maps(forecast).savefig(temporary)
        return (as_table(forecast) if forecast["mean"].size <= _SHOWN_ROWS else None), [
            output,
            output.with_suffix(".png"),
        ]


def as_table(forecast: xr.Dataset) -> pd.DataFrame:
    """A row for each time and cell with a forecast, and a column for each statistic."""
    for name, dim, column in (("quantiles", "quantile", "q{:g}"), ("exceedance", "threshold", "p_over_{:g}")):
        if name in forecast:
            columns = {
                column.format(level): forecast[name].sel({dim: level}, drop=True) for level in forecast[dim].values
            }
            forecast = forecast.drop_dims(dim).assign(columns)
    table = forecast.to_dataframe().dropna(subset="mean").reset_index()
    return as_text(table)
