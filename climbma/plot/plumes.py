"""The observed history and each scenario's weighted range, year by year, with the period's ranges beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from climbma.common.errors import InputError
from climbma.plot.change import with_scenario_names
from climbma.plot.labels import combined_labels, subject, with_units
from climbma.plot.lines import band, line, year_axis
from climbma.plot.results import caption, pick, require
from climbma.plot.sheet import INNER, MARGIN, Sheet
from climbma.plot.style import INK, MUTED, PALETTE, SMALL, styled

# The scenario colours of the IPCC's Sixth Assessment Report.
COLOURS = {
    "SSP1-1.9": "#00adcf",
    "SSP1-2.6": "#173c66",
    "SSP2-4.5": "#f79420",
    "SSP3-7.0": "#e71d25",
    "SSP5-8.5": "#951b1e",
    "RCP2.6": "#003466",
    "RCP4.5": "#709fcc",
    "RCP6.0": "#c37900",
    "RCP8.5": "#980002",
}
HISTORY = "#777777"
MOST_PANELS = 12
_LEFT, _PITCH = 0.55, 0.34  # inches for the y axis, and for each scenario's two bars


@styled
def plumes(plume: xr.Dataset, *, select: Mapping[str, Any] | None = None, title: str | None = None) -> Figure:
    """Draw the observations, and each scenario's median with its likely and very likely range.

    Bars on the right give the ranges of the period's mean, weighted and with equal weights.

    Parameters
    ----------
    plume
        The result of `cb.plume`, or a recipe's plume.nc. Each of up to 12 cells gets a panel.
    select
        The cells or scenarios to draw, such as ``{"region": ["MED", "SAH"]}``.
    title
        The figure's heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    names = ["yearly_quantiles", "quantiles", "equal_quantiles"]
    data = require(plume, names, ["quantile", "year"], "plumes needs the result of cb.plume")
    data = pick(data, select, ["scenario", "year", "quantile"])
    if "scenario" not in data.dims:
        data = data.expand_dims("scenario" if "scenario" in data.coords else {"scenario": ["Projection"]})
    cells = [dim for dim in data["quantiles"].dims if dim not in ("scenario", "quantile")]
    if (count := int(np.prod([data.sizes[dim] for dim in cells]))) > MOST_PANELS:
        raise InputError(
            f"The plume has {count:,} cells, and a figure holds {MOST_PANELS}. Choose some with `select`, or fit the "
            "region's mean series."
        )
    data = with_scenario_names(data.compute())
    scenarios = data["scenario"].values.tolist()
    colours = [COLOURS.get(name, PALETTE[i % len(PALETTE)]) for i, name in enumerate(scenarios)]
    baseline, period = (str(data.attrs.get(key, "")).replace("-", "\N{EN DASH}") for key in ("baseline", "period"))
    sheet = Sheet(
        title or subject(data.attrs) or "Change",
        caption(data, subject(data.attrs) if title else "", f"relative to {baseline}"),
        data,
    )
    side, height = max(_PITCH * len(scenarios), 0.75), 2.9 if count == 1 else 1.8
    width = INNER - _LEFT - side - 0.2
    for index, label in zip(np.ndindex(*(data.sizes[dim] for dim in cells)), combined_labels(data, cells), strict=True):
        own = data.isel(dict(zip(cells, index, strict=True)))
        sheet.top += 0.16
        ax = sheet.axes(MARGIN + _LEFT, sheet.top, width, height)
        bars = sheet.axes(MARGIN + INNER - side, sheet.top, side, height, sharey=ax)
        sheet.top += height + 0.3
        ax.set(title=label, ylabel=with_units("Change", data.attrs.get("units")))
        bars.set_title(period, loc="center", size=SMALL)
        _years(ax, own, colours)
        _ranges(bars, own, colours)
    entries: list[Any] = [(Line2D([], [], color=INK, lw=1.0), "Observed")] * ("obs" in data)
    entries += [(Line2D([], [], color=HISTORY), "Historical runs")] * any(
        drawn.get_gid() == "history" for ax in sheet.figure.axes for drawn in ax.lines
    )
    sheet.legend(
        entries + [(Line2D([], [], color=colour), name) for colour, name in zip(colours, scenarios, strict=True)]
    )
    sheet.key(Patch(facecolor=MUTED, alpha=0.45, lw=0), "Likely (17\N{EN DASH}83%)")
    sheet.key(Patch(facecolor=MUTED, alpha=0.18, lw=0), "Very likely (5\N{EN DASH}95%)")
    sheet.key(Patch(facecolor=MUTED, edgecolor=MUTED, lw=0.7), "Period mean, weighted")
    sheet.key(Patch(facecolor="white", edgecolor=MUTED, lw=0.7), "Period mean, equal weights")
    sheet.note(
        "Lines are medians, and shading holds single years. Bars span the likely range, whiskers the very likely."
    )
    return sheet.finish()


def _years(ax: Axes, data: xr.Dataset, colours: list[str]) -> None:
    years = data["year"].values
    ranges = data["yearly_quantiles"].transpose("scenario", "quantile", "year").values
    observed = data["obs"].values.reshape(-1, len(years))[0] if "obs" in data else np.full(len(years), np.nan)
    shared = years <= _last_historical(data["scenario"].values.tolist())
    later = ~shared | np.append((~shared & np.isfinite(ranges[0, 2]))[1:], False)
    pieces = [(ranges[0], shared, HISTORY, "history")]
    pieces += [(own, later, colour, "scenario") for own, colour in zip(ranges, colours, strict=True)]
    for own, rows, colour, role in pieces:
        if np.isfinite(own[2, rows]).any():
            lowest, low, median, high, highest = own[:, rows]
            band(ax, years[rows], lowest, highest, colour, 0.15)
            band(ax, years[rows], low, high, colour, 0.24)
            line(ax, years[rows], median, colour, 1.3)
            ax.lines[-1].set_gid(role)
    line(ax, years, observed, INK, 0.9, zorder=4)
    ax.axhline(0, color=MUTED, lw=0.5, zorder=1)
    drawn = np.isfinite(observed) | np.isfinite(ranges).any((0, 1))
    year_axis(ax, years[drawn] if drawn.any() else years)


def _last_historical(scenarios: list[str]) -> float:
    """The last year before these scenarios begin, where their names tell."""
    ends = [{"SSP": 2014, "RCP": 2005}.get(name[:3], -np.inf) for name in scenarios]
    return min(ends)


def _ranges(ax: Axes, data: xr.Dataset, colours: list[str]) -> None:
    for name, shift in (("quantiles", -0.2), ("equal_quantiles", 0.2)):
        values = data[name].transpose("scenario", "quantile").values
        for place, ((lowest, low, median, high, highest), colour) in enumerate(zip(values, colours, strict=True)):
            x, filled = place + shift, name == "quantiles"
            if np.isfinite(median):
                ax.vlines(x, lowest, highest, color=colour, lw=0.8, zorder=1)
                ax.bar(x, high - low, 0.3, low, color=colour if filled else "white", edgecolor=colour, lw=0.7, gid=name)
                ax.hlines(median, x - 0.15, x + 0.15, color="white" if filled else colour, lw=1.0, zorder=3)
    ax.use_sticky_edges = False
    ax.set_xlim(min(-0.5, len(colours) / 2 - 1.5), max(len(colours) - 0.5, len(colours) / 2 + 0.5))
    ax.grid(axis="y", color="#e8e8e8", lw=0.5)
    ax.set_axisbelow(True)
    ax.xaxis.set_visible(False)
    ax.tick_params(axis="y", length=0, labelleft=False)
    ax.spines[:].set_visible(False)
