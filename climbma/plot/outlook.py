"""The map that forecast offices issue: the most likely tercile, shaded by its probability."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from climbma.common.units import quantity
from climbma.plot.forecast import few_times
from climbma.plot.labels import subject
from climbma.plot.layers import Layer, Mark
from climbma.plot.panels import draw
from climbma.plot.places import map_dims
from climbma.plot.results import caption, pick, require
from climbma.plot.scales import Scale
from climbma.plot.sheet import Sheet
from climbma.plot.style import MUTED, styled

TERCILES = ("Below normal", "Near normal", "Above normal")
_LEVELS = (40, 50, 60, 70, 100)  # percent: a tercile that leads with less is hardly favoured
_BROWNS = ("#f6e0a8", "#dfb25f", "#b5721d", "#713f05")
_PURPLES = ("#dccfe6", "#b79fd0", "#8c6bb1", "#5a3587")
_GREENS = ("#c2e8e0", "#78c6b9", "#2f938a", "#01554d")
_BLUES = ("#c6dff0", "#84badb", "#3a87bd", "#134b87")
_REDS = ("#fbd0b9", "#f09b7a", "#d0533f", "#8f0f23")
_UNDECIDED = "#fbfbf4"


@styled
def outlook_map(
    outlook: xr.Dataset, *, select: Mapping[str, Any] | None = None, title: str = "Most likely tercile"
) -> Figure:
    """Map the most likely tercile, shaded by its probability, and hatch where the climate is too dry for terciles.

    Cells without positions give a table of all three probabilities, and one cell at one time gives bars.

    Parameters
    ----------
    outlook
        The result of `outlook`.
    select
        Values to draw along any dimension, such as ``{"time": "2020-10"}``. Without it, each time gets a map; of more
        than six times, six are shown.
    title
        The figure's heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    outlook = require(outlook, ["probability"], ["category"], "outlook_map needs the result of cb.outlook")
    outlook = pick(outlook[[name for name in ("probability", "dry") if name in outlook]], select, ["category"])
    attrs = outlook.attrs
    edges = f"terciles of {attrs['training_period']}" if "training_period" in attrs else ""
    sheet = Sheet(title, caption(outlook, subject(attrs), edges), outlook)
    outlook = few_times(sheet, outlook).compute().transpose("category", "time", ..., missing_dims="ignore")
    percent = 100 * outlook["probability"]
    dry = outlook["dry"] > 0 if "dry" in outlook else xr.DataArray(False)
    if map_dims(percent):
        warm = quantity(attrs.get("variable"), attrs) == "temperature"
        _maps(sheet, percent, dry, (_BLUES, _PURPLES, _REDS) if warm else (_BROWNS, _PURPLES, _GREENS))
    else:
        draw(sheet, Layer(percent, Scale.sequential([0, 100], "Probability (%)", "Purples"), "category", TERCILES))
        sheet.note("No probabilities are given where the climate is too dry for terciles." * bool(dry.any()))
    sheet.note("With no information, each tercile has a probability of 33%.")
    if attrs.get("absent_models"):
        sheet.note(f"Made without {attrs['absent_models']}.")
    return sheet.finish()


def _maps(sheet: Sheet, percent: xr.DataArray, dry: xr.DataArray, ramps: tuple[tuple[str, ...], ...]) -> None:
    steps = len(_LEVELS) - 1
    filled = percent.fillna(0)
    top = filled.max("category")
    shade = np.digitize(top.values, _LEVELS[:-1]) - 1
    undecided, too_dry = 3 * steps, 3 * steps + 1
    code = top.copy(data=np.where(shade < 0, undecided, steps * filled.values.argmax(0) + shade))
    code = code.where(percent.notnull().all("category")).where(~dry, too_dry)
    colours = [*(colour for ramp in ramps for colour in ramp), _UNDECIDED, "white"]
    scale = Scale.categories([""] * len(colours), colours)  # the colour bars and the key name them
    if (code == undecided).any():
        sheet.key(Patch(facecolor=_UNDECIDED, edgecolor=MUTED, lw=0.4), f"No tercile reaches {_LEVELS[0]}%")
    marks = [Mark(dry, "Too dry for terciles", "hatch")] if dry.any() else []
    draw(sheet, Layer(code, scale, titles=[""], marks=marks))
    norm = BoundaryNorm(_LEVELS, steps)
    sheet.colour_bars(
        [Scale(f"{name} (%)", ListedColormap(list(ramp)), norm) for name, ramp in zip(TERCILES, ramps, strict=True)]
    )
