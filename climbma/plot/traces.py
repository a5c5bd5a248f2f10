"""The solver's climb from each start."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from climbma.common.errors import InputError
from climbma.plot.labels import combined_labels, subject
from climbma.plot.results import caption, pick, require
from climbma.plot.sheet import Sheet
from climbma.plot.style import PALETTE, SMALL, styled

_MOST_CHARTS = 12
_LONG = 60  # iterations, from which the axis is logarithmic
_SOLVERS = {"newton": "Newton steps, as in the fit", "em": "Plain EM"}


@styled
def likelihood_trace(
    *traces: xr.DataArray, select: Mapping[str, Any] | None = None, title: str = "Log-likelihood from each start"
) -> Figure:
    """Draw the in-sample log-likelihood against the iteration, with a line for each start and a dot at its end.

    Parameters
    ----------
    *traces
        Results of `likelihood_trace`. Give one for each solver to set them side by side.
    select
        Values to draw along further dimensions, such as ``{"month": 1}``. Without it, each cell gets a chart.
    title
        The figure's heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    needs = "likelihood_trace needs the result of cb.likelihood_trace"
    arrays = []
    charts: list[tuple[str, np.ndarray]] = []
    for trace in traces or (None,):
        array = require(trace, ["log_likelihood"], ["start", "iteration"], needs)["log_likelihood"]
        array = pick(array, select, ["start", "iteration"]).transpose(..., "start", "iteration")
        solver = _SOLVERS.get(array.attrs.get("solver", ""), "")
        titles = [", ".join(filter(None, [cell, solver])) for cell in combined_labels(array, array.dims[:-2])]
        charts += zip(titles, array.values.reshape(-1, *array.shape[-2:]), strict=True)
        arrays.append(array)
    if len(charts) > _MOST_CHARTS:
        raise InputError(f"That is {len(charts)} charts, over the limit of {_MOST_CHARTS}. Pick some with select=.")

    first = arrays[0]
    about = subject(first.attrs | {"long_name": first.attrs.get("variable_long_name")})
    sheet = Sheet(title, caption(first, about, first.attrs.get("sample", "")), first)
    columns = min(len(charts), 2)
    panels = sheet.charts([name for name, _ in charts], columns, 2.0 if len(charts) <= 2 else 1.4, left=0.7)
    for place, (ax, (_, values)) in enumerate(zip(panels, charts, strict=True)):
        _curves(ax, values)
        ax.set(xlabel="Iteration", ylabel="Log-likelihood" * (place % columns == 0))
    if len(panels) == len(arrays):
        limits = np.array([ax.get_ylim() for ax in panels])
        for ax in panels:
            ax.set_ylim(limits.min(), limits.max())
    others = first.sizes["start"] - 1
    sheet.key(Line2D([], [], color=PALETTE[0]), "From equal weights")
    if others:
        sheet.key(Line2D([], [], color=PALETTE[1], lw=0.7), f"From {others} other start{'s' * (others > 1)}")
    sheet.note("Lines that end at one height found the same maximum. With a prior, a line may dip on its way there.")
    return sheet.finish()


def _curves(ax: Axes, values: np.ndarray) -> None:
    paths = [
        np.stack([np.flatnonzero(known) + 1, own[known]], 1) for own in values if (known := np.isfinite(own)).any()
    ]
    if not paths:
        ax.text(0.5, 0.5, "No data", transform=ax.transAxes, ha="center")
        return
    ends = np.array([path[-1] for path in paths])
    ax.add_collection(LineCollection(paths[1:], colors=PALETTE[1], linewidths=0.7))
    ax.plot(*paths[0].T, color=PALETTE[0], zorder=3)
    ax.plot(*ends.T, "o", ms=2.5, color=PALETTE[0], zorder=4, gid="ends")
    if ends[:, 0].max() > _LONG:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    apart = float(np.ptp(ends[:, 1]))
    words = f"The ends differ by {'under 0.01' if apart < 0.01 else f'{apart:.2f}'}"
    ax.text(0.98, 0.03, words * (len(ends) > 1), transform=ax.transAxes, ha="right", size=SMALL)
