"""The range of each model's training values, and how far beyond it a new value is followed."""

import numpy as np

from climbma.kernels.compiling import helper, kernel, outer_kernel
from climbma.kernels.special import larger, smaller, widened

ALONE = 0.5  # in widths of its range: how far beyond it a model is followed when no other goes with it
CREDIBLE = 4.0  # widths: a value further out than this is less a record than a fault
LOW, HIGH = range(2)  # the last axis of a range


@helper
def extremes(x: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The least and greatest x where the other series has a value too, or NaN."""
    low, high = np.inf, -np.inf
    for t in range(len(x)):
        low, high = widened(low, high, x[t] + 0 * other[t])
    return (low, high) if low <= high else (np.nan, np.nan)


@outer_kernel
def range_within(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """Fill out (cell, model, 2) with the least and greatest x (cell, model, time) on the rows that have y."""
    for cell in range(len(x)):
        for k in range(x.shape[1]):
            out[cell, k, LOW], out[cell, k, HIGH] = extremes(x[cell, k], y[cell])


@outer_kernel
def monthly_range(x: np.ndarray, rows: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """The same (series, month, 2) in each month of x (series, time). `rows` lists the times month by month."""
    for series in range(len(x)):
        values, start = x[series], np.uint64(0)
        for m in range(len(ends)):
            low, high = np.inf, -np.inf
            for i in range(start, ends[m]):
                low, high = smaller(values[rows[i]], low), larger(values[rows[i]], high)
            out[series, m, LOW], out[series, m, HIGH] = (low, high) if low <= high else (np.nan, np.nan)
            start = ends[m]


@helper
def _support(excess: float) -> float:
    """From 0 to 1: what a value so many widths beyond its range says for a record."""
    return min(excess, 1.0, CREDIBLE / excess) if excess > 0 else 0.0


@kernel
def bound(x: np.ndarray, ranges: np.ndarray, weights: np.ndarray, together: float) -> None:
    """Hold x (cell, model, time) within ALONE + together * agreement**2 widths of its range, in place.

    The agreement, from 0 to 1, is the weighted mean of the models' support at that end of their ranges. So a record
    that they share comes through, and one model's outlier does not.
    """
    cells, members, times = x.shape
    for cell in range(cells):
        low, high, outside = ranges[cell, :, LOW], ranges[cell, :, HIGH], 0
        for k in range(members):
            row, middle, reach = x[cell, k], 0.5 * (low[k] + high[k]), (0.5 + ALONE) * (high[k] - low[k])
            for t in range(times):
                outside += abs(row[t] - middle) > reach
        for t in range(times if outside else 0):
            total = above = below = 0.0
            for k in range(members):
                value, width, weight = x[cell, k, t], high[k] - low[k], weights[cell, k]
                if value == value and width > 0 and weight > 0:
                    total += weight
                    above += weight * _support((value - high[k]) / width)
                    below += weight * _support((low[k] - value) / width)
            up = ALONE + (together * (above / total) ** 2 if total else 0.0)
            down = ALONE + (together * (below / total) ** 2 if total else 0.0)
            for k in range(members):
                value, width = x[cell, k, t], high[k] - low[k]
                if value == value and width == width:
                    x[cell, k, t] = min(max(value, low[k] - down * width), high[k] + up * width)
