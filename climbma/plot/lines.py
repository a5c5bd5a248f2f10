"""Pieces of time-series charts in the manner of the IPCC's reports."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from climbma.plot.style import SMALL


def year_axis(ax: Axes, years: np.ndarray, most: int = 8) -> None:
    """Fit the x axis to the years, with whole years as ticks and faint horizontal rules."""
    pad = 0.0 if years.size > 1 else 1.0
    ax.set_xlim(years.min() - pad, years.max() + pad)
    ax.xaxis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 5, 10]))
    ax.grid(axis="y", color="#e8e8e8", lw=0.5)
    ax.set_axisbelow(True)


def line(ax: Axes, x: np.ndarray, y: np.ndarray, colour: str, width: float = 1.5, zorder: float = 3) -> None:
    """A line that breaks at missing values, with a dot for each value that has no neighbour."""
    known = np.pad(np.isfinite(y), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    dots = {"marker": "o", "markersize": 2.2 * width, "markevery": alone.tolist(), "clip_on": False}
    ax.plot(x, y, color=colour, lw=width, zorder=zorder, **(dots if alone.any() else {}))


def band(ax: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, colour: str, alpha: float = 0.16) -> None:
    """A shaded range, or a bar where there is only one time."""
    if x.size > 1:
        ax.fill_between(x, lower, upper, color=colour, alpha=alpha, lw=0, gid="band")
    else:
        ax.vlines(x, lower, upper, color=colour, alpha=2 * alpha, lw=6, gid="band")


def end_labels(ax: Axes, ends: Sequence[tuple[float, str, str]], height: float) -> None:
    """Name lines at their right ends, in their own colours, moved apart where they would overlap.

    `ends` holds each line's last value, name and colour. `height` is the axes' in inches. Set the y limits first.
    """
    if not ends:
        return
    ends = sorted(ends)
    bottom, top = ax.get_ylim()
    wanted = (np.array([value for value, _, _ in ends]) - bottom) / (top - bottom)
    stack = np.arange(len(ends)) * 1.25 * SMALL / 72 / height
    slack = wanted - stack
    level = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    for place, (_, name, colour) in zip(level.clip(0.02, 1 - stack[-1]) + stack, ends, strict=True):
        rgb = np.array(to_rgb(colour))
        legible = tuple(rgb * min(1.0, 0.55 / max(rgb.mean(), 1e-9)))  # pale lines need darker words
        ax.text(1.012, place, name, transform=ax.transAxes, size=SMALL, color=legible, va="center")
