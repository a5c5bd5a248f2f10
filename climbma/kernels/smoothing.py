"""Mixing each model's smoothed field into its values."""

import math

import numpy as np

from climbma.kernels.compiling import helper, kernel, outer_kernel
from climbma.kernels.ranges import extremes


@outer_kernel
def blend(
    f: np.ndarray,
    wide: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    near: np.ndarray,
    pull: np.ndarray,
    share: np.ndarray,
) -> None:
    """Replace a `share` (cell,) of f (cell, model, time) by the mean of wide[near] with the weights `pull` (cell, 4).

    `rows` are f's times among those of `wide`, and `ends` their `stretches`. Where that mean is missing, f stays.
    """
    cells, members, _ = f.shape
    for cell in range(cells):
        i0, i1, i2, i3, part = near[cell, 0], near[cell, 1], near[cell, 2], near[cell, 3], share[cell]
        w0, w1, w2, w3 = pull[cell, 0], pull[cell, 1], pull[cell, 2], pull[cell, 3]
        for k in range(members if part > 0 else 0):
            start = np.uint64(0)
            for end in ends:
                row, first = f[cell, k, start:end], rows[start]
                a, b, c, d = wide[i0, k, first:], wide[i1, k, first:], wide[i2, k, first:], wide[i3, k, first:]
                for t in range(len(row)):
                    mean = w0 * a[t] + w1 * b[t] + w2 * c[t] + w3 * d[t]
                    row[t] += part * (mean - row[t]) if mean == mean else 0.0
                start = end


@helper
def _mean(values: np.ndarray) -> float:
    """Of the values that exist."""
    total = count = 0.0
    for t in range(len(values)):
        known = values[t] == values[t]
        total, count = total + (values[t] if known else 0.0), count + (1.0 if known else 0.0)
    return total / count


@kernel
def candidates(own: np.ndarray, wide: np.ndarray, shares: np.ndarray, climate: np.ndarray, out: np.ndarray) -> None:
    """Fill out (cell, share, time) with the mean of the standardised models, with each share of their smoothed fields.

    `climate` (cell, model, 3) gets the mean, least and greatest of their `own` values. Both fields are overwritten.
    """
    cells, members, times = own.shape
    sums, counts, squares = np.empty((2, times)), np.empty((2, times)), np.empty(times)
    for cell in range(cells):
        sums.fill(0.0)
        counts.fill(0.0)
        for k in range(members):
            row, field = own[cell, k], wide[cell, k]
            mean = climate[cell, k, 0] = _mean(row)
            climate[cell, k, 1], climate[cell, k, 2] = extremes(row, row)
            for t in range(times):
                field[t], squares[t] = field[t] + 0 * row[t], (row[t] - mean) ** 2
            spread = math.sqrt(_mean(squares))
            scale = 1 / spread if spread > 0 else 0.0
            for i in range(2):
                values, total, count = field if i else row, sums[i], counts[i]
                centre = _mean(values)
                for t in range(times):
                    value = (values[t] - centre) * scale
                    total[t] += value if value == value else 0.0
                    count[t] += 1.0 if value == value else 0.0
        for t in range(times):
            sums[0, t], sums[1, t] = sums[0, t] / counts[0, t], sums[1, t] / counts[1, t]
        for i in range(len(shares)):
            for t in range(times):
                out[cell, i, t] = sums[0, t] + shares[i] * (sums[1, t] - sums[0, t])
