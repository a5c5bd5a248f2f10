"""Sums for free-running models: monthly climates, yearly means, forced responses and the spread about each model."""

import numpy as np

from climbma.kernels.compiling import helper, kernel

# The last axis of what `forced_responses` fills.
SLOPE, LEVERAGE, VARIANCE, PERSISTENCE, JITTER = range(5)


@kernel
def monthly_sums(x: np.ndarray, y: np.ndarray, s: np.ndarray, bins: np.ndarray, sums: np.ndarray) -> None:
    """Add to sums (cell, model, bin, 3) the weight, x and y of the rows where both exist."""
    cells, members, times = x.shape
    for cell in range(cells):
        target, weight = y[cell], s[cell]
        for k in range(members):
            row, out = x[cell, k], sums[cell, k]
            for t in range(times):
                if row[t] + target[t] == row[t] + target[t]:
                    out[bins[t], 0] += weight[t]
                    out[bins[t], 1] += weight[t] * row[t]
                    out[bins[t], 2] += weight[t] * target[t]


@kernel
def to_anomalies(x: np.ndarray, bins: np.ndarray, centre: np.ndarray, gain: np.ndarray) -> None:
    """Turn x (cell, model, time) into gain (x - centre), both given by (cell, model, bin)."""
    cells, members, times = x.shape
    for cell in range(cells):
        for k in range(members):
            row, level, factor = x[cell, k], centre[cell, k], gain[cell, k]
            for t in range(times):
                row[t] = (row[t] - level[bins[t]]) * factor[bins[t]]


@kernel
def binned_means(x: np.ndarray, s: np.ndarray, bins: np.ndarray, means: np.ndarray) -> None:
    """Fill means (cell, model, bin) with each bin's mean, weighted by s (cell, time). NaN if it is empty."""
    cells, members, times = x.shape
    total = np.empty(means.shape[2])
    for cell in range(cells):
        weight = s[cell]
        for k in range(members):
            row, out = x[cell, k], means[cell, k]
            out.fill(0.0)
            total.fill(0.0)
            for t in range(times):
                if row[t] == row[t]:
                    out[bins[t]] += weight[t] * row[t]
                    total[bins[t]] += weight[t]
            for b in range(len(out)):
                out[b] = out[b] / total[b] if total[b] > 0 else np.nan


@helper
def _line(row: np.ndarray, s: np.ndarray, u: np.ndarray) -> tuple[float, float, float, float]:
    """Weighted least squares of a row on u: the slope, the intercept, the mean of u and its sum of squares."""
    n = su = sx = suu = sux = 0.0
    for t in range(len(row)):
        known = row[t] == row[t]
        w, x = (s[t] if known else 0.0), (row[t] if known else 0.0)
        n, su, sx, suu, sux = n + w, su + w * u[t], sx + w * x, suu + w * u[t] * u[t], sux + w * u[t] * x
    squares = suu - su * su / n
    slope = (sux - su * sx / n) / squares if squares > 1e-9 * suu else 0.0
    return slope, (sx - slope * su) / n, su / n, squares


@kernel
def unforced_variances(x: np.ndarray, s: np.ndarray, bins: np.ndarray, u: np.ndarray, variance: np.ndarray) -> None:
    """Fill variance (cell, model, bin) with that of the anomalies x about their regression on u (time,)."""
    cells, members, times = x.shape
    total, count = np.empty(variance.shape[2]), np.empty(variance.shape[2])
    for cell in range(cells):
        weight = s[cell]
        for k in range(members):
            row, out = x[cell, k], variance[cell, k]
            slope, level, _, _ = _line(row, weight, u)
            for sums in (out, total, count):
                sums.fill(0.0)
            for t in range(times):
                if row[t] == row[t] and weight[t] > 0:
                    out[bins[t]] += weight[t] * (row[t] - level - slope * u[t]) ** 2
                    total[bins[t]] += weight[t]
                    count[bins[t]] += 1.0
            for b in range(len(out)):
                out[b] *= count[b] / (total[b] * max(count[b] - 1 - 1 / len(out), 0.5))


@kernel
def forced_responses(x: np.ndarray, s: np.ndarray, u: np.ndarray, least: int, out: np.ndarray) -> None:
    """Regress each yearly series x (cell, model, year) on u (cell, year). All NaN with under `least` years.

    LEVERAGE is the slope's variance for white noise of variance 1, VARIANCE that of the residuals, PERSISTENCE their
    correlation from one year to the next, and JITTER half the mean square of their steps.
    """
    cells, members, years = x.shape
    for cell in range(cells):
        weight, shape = s[cell], u[cell]
        for k in range(members):
            row, own = x[cell, k], out[cell, k]
            slope, level, middle, squares = _line(row, weight, shape)
            count = n = leverage = variance = lagged = steps = pairs = 0.0
            before = np.nan
            for t in range(years):
                residual = row[t] - level - slope * shape[t] if weight[t] > 0 else np.nan
                if residual == residual:
                    count, n = count + 1, n + weight[t]
                    leverage += (weight[t] * (shape[t] - middle)) ** 2
                    variance += weight[t] * residual * residual
                    if before == before:
                        lagged, steps, pairs = lagged + residual * before, steps + (residual - before) ** 2, pairs + 1
                before = residual
            if count < least:
                own.fill(np.nan)
                continue
            own[SLOPE], own[LEVERAGE] = slope, leverage / squares**2
            own[VARIANCE] = variance / n * count / (count - 2)
            own[PERSISTENCE] = lagged / (lagged + 0.5 * steps) if steps > 0 else 0.0
            own[JITTER] = 0.5 * steps / pairs if pairs > 0 else 0.0


@helper
def _regress(x: np.ndarray, error: np.ndarray, p: np.ndarray, models: float) -> tuple[float, float, float, float]:
    """Across models with shares p: x's slope on `error`, its variance in all and about that line, and the slope's.

    The slope is shrunk by t**2 / (t**2 + n / (n - 2)), where the last term is what t**2 comes to by chance.
    The variance about the line counts the whole variance as one more sample.
    """
    mx = me = xx = xe = ee = 0.0
    for k in range(len(x)):
        mx, me = mx + p[k] * x[k], me + p[k] * error[k]
    for k in range(len(x)):
        dx, de = x[k] - mx, error[k] - me
        xx, xe, ee = xx + p[k] * dx * dx, xe + p[k] * dx * de, ee + p[k] * de * de
    whole = xx * models / max(models - 1, 0.5)
    if models < 2.5 or not ee > 1e-12 * me * me or not xx > 0:
        return 0.0, whole, whole, 0.0
    slope = xe / ee
    left = (models * max(xx - slope * xe, 0.0) + whole) / (models - 1)
    doubt = left / (models * ee)
    kept = slope * slope / (slope * slope + doubt * models / (models - 2))
    return kept * slope, whole, left, kept * doubt


@kernel
def project(
    x: np.ndarray, fitted: np.ndarray, noise: np.ndarray, observed_noise: np.ndarray, bins: np.ndarray,
    shares: np.ndarray, variance: np.ndarray,
) -> None:  # fmt: skip
    """Constrain the models' values x (cell, model, time) in place, and fill their shares and the kernel's variance.

    `fitted` (cell, 5, model) holds the weights, prior weights, multiplicities, and the errors in the local and the
    large-scale response. `noise` (cell, model, bin) and `observed_noise` (cell, bin) are internal variances.
    A missing model gets share 0 and value 0. `variance` (cell, time) is NaN where there is no model.
    """
    cells, members, times = x.shape
    values, w, p = np.empty(members), np.empty(members), np.empty(members)
    for cell in range(cells):
        weights, prior, copies, local, large = fitted[cell]
        constrained = (large != 0).any()
        for t in range(times):
            w_total = p_total = 0.0
            for k in range(members):
                present = x[cell, k, t] == x[cell, k, t] and prior[k] > 0
                values[k] = x[cell, k, t] if present else 0.0
                w[k], p[k] = (weights[k] + 1e-200 if present else 0.0), (prior[k] if present else 0.0)
                w_total, p_total = w_total + w[k], p_total + p[k]
            w_scale, p_scale = (1 / w_total, 1 / p_total) if p_total > 0 else (0.0, 0.0)
            w_squares = p_squares = internal = local_left = large_mean = 0.0
            for k in range(members):
                w[k], p[k] = w[k] * w_scale, p[k] * p_scale
                w_squares, p_squares = w_squares + copies[k] * w[k] ** 2, p_squares + copies[k] * p[k] ** 2
                internal += p[k] * noise[cell, k, bins[t]] if p[k] > 0 else 0.0
                local_left, large_mean = local_left + w[k] * local[k], large_mean + p[k] * large[k]
            w_squares, p_squares = min(w_squares, 1.0), min(p_squares, 1.0)
            extra = 0.0
            if constrained:
                slope, _, _, doubt = _regress(values, large, p, 1 / p_squares)
                extra = doubt * large_mean**2
                for k in range(members):
                    values[k] -= slope * large[k]
            slope, whole, left, _ = _regress(values, local, p, 1 / p_squares)
            left = max(left, internal)
            own = (
                2 * left * w_squares + 2 * (left - internal) * p_squares + extra + min((slope * local_left) ** 2, whole)
            )
            variance[cell, t] = own + max(observed_noise[cell, bins[t]] - internal, -own / 2) if p_total > 0 else np.nan
            for k in range(members):
                x[cell, k, t], shares[cell, k, t] = (values[k] if p[k] > 0 else 0.0), (w[k] if w[k] > 1e-100 else 0.0)


@kernel
def window_ranks(x: np.ndarray, years: np.ndarray, spans: np.ndarray, detrend: bool, ranks: np.ndarray) -> None:
    """Each value's non-exceedance probability among its window, for series x (series, time).

    A row of `spans` holds the first and end row of a run, then of its window. Ties, such as dry days, are spread
    evenly over their ranks.
    """
    left, ones = np.empty(x.shape[1]), np.ones(x.shape[1])
    for series in range(len(x)):
        for first, end, low, high in spans:
            row, when = x[series, low:high], years[low:high]
            slope = _line(row, ones, when)[0] if detrend and when[-1] - when[0] >= 9 else 0.0
            count = 0
            for t in range(len(row)):
                left[t] = row[t] - slope * when[t]
                count += row[t] == row[t]
            for t in range(first, end):
                value, below, level = left[t - low], 0, 0
                for other in range(len(row)):
                    below, level = below + (left[other] < value), level + (left[other] == value)
                place = (t * 0.6180339887 + 0.5) % 1 if level > 1 else 0.5
                ranks[series, t] = (below + place * level) / count if level else 0.5
