"""The components of a forecast, from fitted parameters and new model output."""

import numpy as np

from climbma.kernels.compiling import kernel


@kernel
def present_weights(
    x: np.ndarray, weights: np.ndarray, intercept: np.ndarray, slope: np.ndarray, shares: np.ndarray, known: np.ndarray
) -> None:
    """Turn x (cell, model, time) into the means a + b x, and fill `shares` with weights rescaled over those present.

    A missing member gets weight 0 and mean 1. Where all present have weight 0, they share equally.
    `known` (cell, time) becomes 1 where there is a forecast and NaN where there is none.
    """
    cells, members, times = x.shape
    for cell in range(cells):
        total = known[cell]
        total.fill(0.0)
        for k in range(members):
            row, share, a, b = x[cell, k], shares[cell, k], intercept[cell, k], slope[cell, k]
            weight = weights[cell, k] + 1e-200
            for t in range(times):
                mean = a + b * row[t]
                present = (mean == mean) & (weight == weight)
                row[t], share[t] = (mean if present else 1.0), (weight if present else 0.0)
                total[t] += share[t]
        for t in range(times):
            total[t] = 1 / total[t] if total[t] > 0 else 0.0
        for k in range(members):
            share = shares[cell, k]
            for t in range(times):
                part = share[t] * total[t]
                share[t] = part if part > 1e-100 else 0.0
        for t in range(times):
            total[t] = 1.0 if total[t] > 0 else np.nan
