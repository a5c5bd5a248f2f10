"""Prediction against observation, as counts in bins, so that millions of points take seconds and little memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from climbma.common.errors import InputError
from climbma.common.units import convert
from climbma.plot.labels import pretty_units, subject, with_units
from climbma.plot.lines import line
from climbma.plot.results import caption, pick, require
from climbma.plot.sheet import MARGIN, Sheet
from climbma.plot.style import DASHED, PALETTE, styled

_BLOCK = 2**20  # values read at once
_MOST_DOTS = 1500
_SIDE, _LEFT = 3.3, 0.7  # inches
_RUN = 4  # bins that make one point of the line of means


@dataclass(frozen=True)
class _Moments:
    count: int
    low: float
    high: float
    bias: float
    rmse: float
    correlation: float


@styled
def density_scatter(
    predicted: Any,
    observed: Any = None,
    *,
    select: Mapping[str, Any] | None = None,
    title: str = "Prediction against observation",
) -> Figure:
    """Draw how many pairs of a prediction and an observation fall in each bin, with their bias, RMSE and correlation.

    Up to 1,500 pairs are drawn as dots. Every pair counts once, whatever its cell's area.

    Parameters
    ----------
    predicted
        The result of `verification`, which holds BMA's held-out means and the observations. Or any predictions, as a
        DataArray or an array. Lazy input is read in blocks, twice.
    observed
        The observations that go with an array of predictions. DataArrays are paired by their labels.
    select
        Values to draw along some dimensions, such as ``{"lead": 1}``.
    title
        The figure's heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    pairs = pick(_paired(predicted, observed), select, [])
    units = pairs["observed"].attrs.get("units")
    moments = _moments(pairs)
    held_out = "held-out forecasts" * (pairs.attrs.get("evaluation") == "held out")
    sheet = Sheet(title, caption(pairs, subject(pairs.attrs), held_out), pairs)
    ax = sheet.axes(MARGIN + _LEFT, sheet.top, _SIDE, _SIDE)
    pad = 0.02 * (moments.high - moments.low) or abs(moments.high) / 10 or 1.0
    span = (moments.low - pad, moments.high + pad)
    beside = MARGIN + _LEFT + _SIDE + 0.3
    if moments.count > _MOST_DOTS:
        counts = _counts(pairs, span, _RUN * int(np.clip(moments.count**0.5 / 12, 10, 40)))
        norm = LogNorm(1, max(counts.max(), 10))
        image = ax.imshow(counts, "viridis_r", norm, origin="lower", extent=(*span, *span), interpolation="nearest")
        place = sheet.axes(beside, sheet.top + _SIDE / 2, 0.1, _SIDE / 2)
        bar = sheet.figure.colorbar(image, cax=place, label="Pairs in a bin", ticks=LogLocator(), format="{x:,.0f}")
        bar.ax.yaxis.set_minor_locator(NullLocator())
        line(ax, *_mean_observed(counts, span), PALETTE[1])
        sheet.key(Line2D([], [], color=PALETTE[1]), "Mean of the observations for that prediction")
    else:
        for x, y in _blocks(pairs):
            ax.plot(x, y, "o", ms=3, mew=0, color=PALETTE[0], alpha=0.6)
    ax.plot(span, span, **DASHED)
    ax.set(xlim=span, ylim=span, xlabel=with_units("Predicted", units), ylabel=with_units("Observed", units))
    sheet.key(Line2D([], [], **DASHED), "Perfect prediction")
    sheet.text(beside, sheet.top, _words(moments, pretty_units(units)), linespacing=1.6)
    sheet.top += _SIDE + 0.45
    sheet.note("Any differences between places and seasons count here too, so the correlation can overstate the skill.")
    return sheet.finish()


def _paired(predicted: Any, observed: Any) -> xr.Dataset:
    if observed is None:
        needs = "density_scatter needs the result of cb.verification, or predictions and observations"
        return require(predicted, ["predicted", "observed"], [], needs)[["predicted", "observed"]]
    if not (isinstance(predicted, xr.DataArray) and isinstance(observed, xr.DataArray)):
        if np.shape(predicted) != np.shape(observed):
            raise InputError(
                f"The predictions have the shape {np.shape(predicted)} and the observations {np.shape(observed)}. "
                "Give arrays of one shape, or two DataArrays."
            )
        predicted, observed = (xr.DataArray(np.ravel(np.asanyarray(values))) for values in (predicted, observed))
    if "units" in observed.attrs:
        predicted = convert(predicted, observed.attrs["units"])
    predicted, observed = xr.align(predicted, observed, join="inner", copy=False)
    return xr.Dataset({"predicted": predicted, "observed": observed.reset_coords(drop=True)}, attrs=observed.attrs)


def _blocks(pairs: xr.Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The pairs that have both values, a run of the first dimension at a time."""
    bare = xr.Dataset({name: array.variable for name, array in pairs.items()})
    first, size = next(iter(bare.sizes.items()), ("none", 1))
    chunk = max(bare["predicted"].chunksizes.get(first, [1]))
    step = chunk * max(_BLOCK * size // int(np.prod(list(bare.sizes.values()))) // chunk, 1)
    for start in range(0, size, step):
        block = bare.isel({first: slice(start, start + step)}, missing_dims="ignore").compute()
        x, y = (block[name].variable.set_dims(dict(block.sizes)).values for name in ("predicted", "observed"))
        known = np.isfinite(x) & np.isfinite(y)
        if known.any():
            yield x[known].astype(float), y[known].astype(float)


def _moments(pairs: xr.Dataset) -> _Moments:
    sums, low, high, origin = np.zeros(6), np.inf, -np.inf, None
    for x, y in _blocks(pairs):
        low, high = min(low, x.min(), y.min()), max(high, x.max(), y.max())
        origin = y[0] if origin is None else origin  # squares about it keep their digits
        x, y = x - origin, y - origin
        sums += x.size, x.sum(), y.sum(), x @ x, y @ y, x @ y
    if not sums[0]:
        return _Moments(0, 0.0, 1.0, np.nan, np.nan, np.nan)
    _, mean_x, mean_y, xx, yy, xy = sums / sums[0]
    variances = np.array([xx - mean_x**2, yy - mean_y**2])
    varies = (variances > 1e-12 * np.array([xx, yy])).all()
    correlation = (xy - mean_x * mean_y) / np.sqrt(variances.prod()) if varies else np.nan
    return _Moments(int(sums[0]), low, high, mean_x - mean_y, max(xx + yy - 2 * xy, 0) ** 0.5, correlation)


def _counts(pairs: xr.Dataset, span: tuple[float, float], bins: int) -> np.ndarray:
    """The number of pairs in each (observed, predicted) bin."""
    counts = np.zeros(bins * bins, np.int64)
    for block in _blocks(pairs):
        column, row = (((values - span[0]) * (bins / (span[1] - span[0]))).astype(np.intp) for values in block)
        counts += np.bincount(row * bins + column, minlength=counts.size)
    return counts.reshape(bins, bins)


def _mean_observed(counts: np.ndarray, span: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """The mean prediction and observation in each run of columns that holds enough pairs."""
    middles = span[0] + (np.arange(len(counts)) + 0.5) * (span[1] - span[0]) / len(counts)
    total, x, y = (a.reshape(-1, _RUN).sum(1) for a in (counts.sum(0), counts.sum(0) * middles, middles @ counts))
    total = np.where(total >= 30, total, np.nan)
    return x / total, y / total


def _words(moments: _Moments, units: str) -> str:
    if not moments.count:
        return "No data: no prediction has an observation."
    lines = [f"{moments.count:,} pairs", f"Bias {moments.bias:+.2g} {units}", f"RMSE {moments.rmse:.3g} {units}"]
    lines += [f"Correlation {moments.correlation:.2f}"] * bool(np.isfinite(moments.correlation))
    return "\n".join(lines).replace(" -", " \N{MINUS SIGN}")
