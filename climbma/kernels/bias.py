"""Each model's straight-line correction, from weighted sums over the rows where it and the observation exist."""

import numpy as np

from climbma.kernels.compiling import helper, kernel
from climbma.kernels.special import larger, smaller

# The last axis of `sums`: the number of pairs, their weight, both means, and centred sums of products.
COUNT, WEIGHT, X, Y, XX, XY, YY = range(7)
MAX_LEVERAGE = 0.9


@helper
def _first_finite(values: np.ndarray, s: np.ndarray) -> float:
    for t in range(len(values)):
        if s[t] > 0 and values[t] == values[t]:
            return values[t]
    return 0.0


@kernel
def pair_sums(x: np.ndarray, y: np.ndarray, s: np.ndarray, sums: np.ndarray) -> None:
    """Fill sums (cell, model, 7). Values are taken about the first one, so that a constant has no variance at all."""
    cells, members, times = x.shape
    for cell in range(cells):
        target, weight = y[cell], s[cell]
        y0 = _first_finite(target, weight)
        for k in range(members):
            row = x[cell, k]
            x0 = _first_finite(row, weight)
            count = n = sx = sy = sxx = sxy = syy = 0.0
            for t in range(times):
                dx, dy, w = row[t] - x0, target[t] - y0, weight[t]
                used = (w > 0) & (dx * dy == dx * dy)
                dx, dy, w = (dx if used else 0.0), (dy if used else 0.0), (w if used else 0.0)
                count, n, sx, sy = count + (1.0 if used else 0.0), n + w, sx + w * dx, sy + w * dy
                sxx, sxy, syy = sxx + w * dx * dx, sxy + w * dx * dy, syy + w * dy * dy
            out, inverse = sums[cell, k], 1 / n if n > 0 else 0.0
            out[COUNT], out[WEIGHT], out[X], out[Y] = count, n, x0 + sx * inverse, y0 + sy * inverse
            out[XX], out[YY] = larger(sxx - sx * sx * inverse, 0.0), larger(syy - sy * sy * inverse, 0.0)
            out[XY] = sxy - sx * sy * inverse


def merge_groups(sums: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each member's sums as they would be with all of its group's members stacked."""
    if group.max() + 1 == len(group):
        return sums
    merged = np.empty_like(sums)
    for g in range(group.max() + 1):
        own = sums[:, group == g]
        total, weight = own.sum(1), own[..., WEIGHT]
        for mean in (X, Y):
            anchor = np.take_along_axis(own[..., mean], weight.argmax(1)[:, None], 1)
            total[:, mean] = anchor[:, 0] + (weight * (own[..., mean] - anchor)).sum(1) / weight.sum(1).clip(1e-300)
        for product, a, b in ((XX, X, X), (XY, X, Y), (YY, Y, Y)):
            total[:, product] += (weight * (own[..., a] - total[:, a, None]) * (own[..., b] - total[:, b, None])).sum(1)
        merged[:, group == g] = total[:, None]
    return merged


@kernel
def fitted_means(
    x: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    intercept: np.ndarray,
    slope: np.ndarray,
    sums: np.ndarray,
    free_level: bool,
    free_slope: bool,
    mean: np.ndarray,
    error: np.ndarray,
) -> None:
    """Fill mean (cell, model, time) with a + b x as it would be without that row, and error with its mean square.

    Leaving a row out divides its residual by 1 - leverage. The leverage counts the level and the slope only where
    they are marked free, so with neither these are the in-sample means. A slope held at zero adds none.
    """
    cells, members, times = x.shape
    for cell in range(cells):
        target, weight = y[cell], s[cell]
        for k in range(members):
            row, out, own, a, b = x[cell, k], mean[cell, k], sums[cell, k], intercept[cell, k], slope[cell, k]
            level, centre = 1 / own[WEIGHT] if free_level and own[WEIGHT] > 0 else 0.0, own[X]
            tilt = 1 / own[XX] if free_slope and b != 0 and own[XX] > 0 else 0.0
            squares = 0.0
            for t in range(times):
                fitted = a + b * row[t]
                residual = target[t] - fitted
                residual = residual if residual == residual else 0.0
                leverage = smaller(weight[t] * (level + tilt * (row[t] - centre) ** 2), MAX_LEVERAGE)
                extra = residual * leverage / (1 - leverage)
                out[t] = fitted - extra
                squares += weight[t] * (residual + extra) ** 2
            error[cell, k] = squares / own[WEIGHT]


@kernel
def usable_rows(x: np.ndarray, y: np.ndarray, s: np.ndarray, least: int, complete: bool, active: np.ndarray) -> None:
    """Mark the models (cell, model) that share `least` rows with y, then zero s where a row is of no use.

    A row is of use if it has an observation and an active model: with `complete`, all active models.
    """
    cells, members, times = x.shape
    seen = np.empty(times)
    for cell in range(cells):
        weight, target, whole, count = s[cell], y[cell], 0, 0
        observed = 0
        for t in range(times):
            weight[t] = weight[t] if target[t] == target[t] else 0.0
            observed += weight[t] > 0
            seen[t] = 0.0
        for k in range(members):
            row, pairs = x[cell, k], 0
            for t in range(times):
                pairs += (weight[t] > 0) & (row[t] == row[t])
            active[cell, k] = pairs >= least
            if pairs >= least:
                count, whole = count + 1, whole + (pairs == observed)
                for t in range(times if pairs < observed else 0):
                    seen[t] += 1.0 if row[t] == row[t] else 0.0
        needed = (count if complete else 1) - whole
        for t in range(times if count > 0 else 0):
            weight[t] = weight[t] if seen[t] >= needed else 0.0
