"""The combined forecast: its mean, quantiles and spread."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from climbma.common.units import quantity
from climbma.plot.labels import combined_labels, coordinate_labels, subject, with_units, wrap
from climbma.plot.layers import Layer
from climbma.plot.lines import band, line
from climbma.plot.panels import draw, spread
from climbma.plot.places import map_dims
from climbma.plot.results import caption, pick, require
from climbma.plot.scales import Scale
from climbma.plot.sheet import Sheet
from climbma.plot.style import PALETTE, TEXT, styled

_MOST_TIMES = 6
_MOST_CHARTS = 12


@styled
def forecast_maps(
    forecast: xr.Dataset, *, select: Mapping[str, Any] | None = None, title: str = "Combined forecast"
) -> Figure:
    """Map a forecast's mean and quantiles on one colour scale, beside its standard deviation.

    Up to twelve series without positions give charts against time, and more give a table.

    Parameters
    ----------
    forecast
        `mean`, and optionally `std` (time, cells) and `quantiles` (quantile, time, cells), as in a run's forecast.nc.
    select
        Values to draw along any dimension, such as ``{"time": "2020-10"}``. Without it, each time gets a row of maps;
        of more than six times, six are shown, evenly spread from the first to the last.
    title
        The figure's heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    forecast = require(forecast, ["mean"], [], "forecast_maps needs a Dataset of mean, std and quantiles")
    forecast = forecast[[name for name in ("mean", "std", "quantiles") if name in forecast]]
    if "quantiles" in forecast:
        require(forecast, ["quantiles"], ["quantile"], "forecast_maps needs quantiles as Mixture.quantile gives them")
        if "quantile" not in forecast.dims:
            forecast["quantiles"] = forecast["quantiles"].expand_dims("quantile")
    forecast = pick(forecast, select, ["quantile"])
    mean = forecast["mean"]
    attrs = {**mean.attrs, **forecast.attrs, "units": mean.attrs.get("units", forecast.attrs.get("units"))}
    sheet = Sheet(title, caption(mean, subject(attrs).replace(": mean", "")), forecast)
    label = with_units("Forecast anomaly" if attrs.get("anomaly") else "Forecast", attrs["units"])
    times = mean.sizes.get("time", 0)
    if times and not map_dims(mean) and mean.size <= _MOST_CHARTS * times:
        _charts(sheet, forecast.compute(), label)
        return sheet.finish()

    forecast = few_times(sheet, forecast).compute().transpose("time", ..., missing_dims="ignore")
    fields, titles = [forecast["mean"]], ["Mean"]
    for place, level in enumerate(forecast["quantile"].values if "quantiles" in forecast else []):
        fields.append(forecast["quantiles"].isel(quantile=place, drop=True))
        titles.append(_quantile_name(level))
    values = xr.concat(fields, "statistic", coords="minimal", compat="override")
    layers = [Layer(values, _scale(values, label, attrs), "statistic", titles)]
    if "std" in forecast:
        scale = Scale.sequential(forecast["std"], with_units("Standard deviation", attrs["units"]), "RdPu")
        layers.append(Layer(forecast["std"], scale, titles=["Standard deviation"]))
    draw(sheet, *layers)
    return sheet.finish()


def few_times(sheet: Sheet, forecast: xr.Dataset) -> xr.Dataset:
    """As many times as a page has room for, evenly spread, with a footnote if some are left out."""
    times = forecast.sizes.get("time", 0)
    if times <= _MOST_TIMES:
        return forecast
    sheet.note(f"{_MOST_TIMES} of {times:,} times are shown.")
    return forecast.isel(time=spread(times, _MOST_TIMES))


def _quantile_name(level: float) -> str:
    return "Median" if level == 0.5 else f"{100 * level:g}% quantile"


def _scale(values: xr.DataArray, label: str, attrs: Mapping[Any, Any]) -> Scale:
    """Warm colours for temperature, and two hues for anomalies: red for warm, brown for dry."""
    warm = quantity(None, {"units": attrs["units"]}) == "temperature"
    if attrs.get("anomaly"):
        return Scale.diverging(values, label, "RdBu_r" if warm else "BrBG")
    return Scale.sequential(values, label, "YlOrRd" if warm else "YlGnBu")


def _charts(sheet: Sheet, forecast: xr.Dataset, label: str) -> None:
    """The mean against time, inside a band for each pair of quantiles."""
    cells = [dim for dim in forecast["mean"].dims if dim != "time"]
    forecast = forecast.sortby([dim for dim in ("time", "quantile") if dim in forecast.indexes])
    forecast = forecast.transpose(*cells, "quantile", "time", missing_dims="ignore")
    titles, times = combined_labels(forecast, cells), coordinate_labels(forecast, "time")
    time = forecast["time"].values
    x = time.astype(float) if time.dtype.kind in "iuf" else (time - time[0]).astype("m8[s]").astype(float)
    mean = forecast["mean"].values.reshape(len(titles), x.size)
    ranges, singles = [], []
    if "quantiles" in forecast:
        percents = [f"{100 * level:g}" for level in forecast["quantile"].values]
        quantiles = forecast["quantiles"].values.reshape(len(titles), len(percents), x.size)
        middle = len(percents) // 2
        ranges = [(quantiles[:, i], quantiles[:, ~i], f"{percents[i]} to {percents[~i]}%") for i in range(middle)]
        singles = [(quantiles[:, middle], _quantile_name(forecast["quantile"].values[middle]))] * (len(percents) % 2)
    if not ranges and "std" in forecast:
        std = forecast["std"].values.reshape(mean.shape)
        ranges = [(mean - std, mean + std, "± 1 standard deviation")]

    columns = 1 if len(titles) == 1 else 2
    height = 2.7 if columns == 1 else 1.4
    ticks = np.arange(0, x.size, -(-x.size // (6 // columns)))
    for cell, ax in enumerate(sheet.charts(titles, columns, height, left=0.7, right=0.3)):
        for lower, upper, _ in ranges:
            band(ax, x, lower[cell], upper[cell], PALETTE[0])
        for values, _ in singles:
            line(ax, x, values[cell], PALETTE[1], width=0.8)
        line(ax, x, mean[cell], PALETTE[0], width=1.5 if x.size < 200 else 0.6)
        ax.set_xticks(x[ticks], [times[tick] for tick in ticks])
        ax.set_ylabel("\n".join(wrap(label, height, TEXT, most=2)) * (cell % columns == 0))
    key: list[tuple[Artist, str]] = [(Line2D([], [], color=PALETTE[0]), "Mean")]
    key += [(Line2D([], [], color=PALETTE[1], lw=0.8), words) for _, words in singles]
    key += [(Patch(color=PALETTE[0], alpha=1 - 0.84 ** (i + 1), lw=0), entry[2]) for i, entry in enumerate(ranges)]
    sheet.legend(key)
    if np.isnan(mean).all():
        sheet.note("No data: the forecast is missing at every time.")
