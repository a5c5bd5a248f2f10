"""The seasonal cycle: its mean, as calendar-month means or harmonics, and its spread by calendar month."""

import numpy as np

from climbma.kernels.compiling import helper, kernel, outer_kernel
from climbma.kernels.solver.newton import solve_positive
from climbma.kernels.special import exp, larger, log

SHRINKAGE = 8.0  # a month's variance is pulled towards its neighbours' as if by this many years of them

# Tables are (month, series), so that loops over them are long. These are the three that `month_sums` fills.
COUNT, MEAN, SQUARES = range(3)
# Matrices in `work`: the basis' inner products over the whole record, those over a series' known times, and the
# Cholesky factor of the latter with the solution below it.
WHOLE, NORMAL, FACTOR = range(3)


@outer_kernel
def month_sums(x: np.ndarray, rows: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Each month's count, mean and sum of squares about it, of x (series, time). `rows` lists the times month by month.

    Values are taken about the month's first, so that a constant has no variance at all.
    """
    for series in range(len(x)):
        values, start = x[series], np.uint64(0)
        for m in range(len(ends)):
            own, first = rows[start : ends[m]], np.nan
            for t in own:
                first = values[t]
                if first == first:
                    break
            count, total, squares = len(own), 0.0, 0.0
            for i in range(len(own)):
                apart = values[own[i]] - first
                total, squares = total + apart, squares + apart * apart
            if total != total:  # a test in the loop above would double its time
                count, total, squares = 0, 0.0, 0.0
                for i in range(len(own)):
                    apart = values[own[i]] - first
                    if apart == apart:
                        count, total, squares = count + 1, total + apart, squares + apart * apart
            mean, start = total / count, ends[m]
            out[COUNT, m, series], out[MEAN, m, series] = count, first + mean
            out[SQUARES, m, series] = larger(squares - total * mean, 0.0)


@helper
def _project(x: np.ndarray, basis: np.ndarray, start: int, normal: np.ndarray, work: np.ndarray) -> None:
    """Solve the normal equations for a stretch of values. The solution is row n of `work`."""
    n = len(basis)
    for i in range(n):
        row, total = basis[i, start:], 0.0
        for t in range(len(x)):
            total += row[t] * x[t] if x[t] == x[t] else 0.0
        work[n, i] = total
        for j in range(i + 1):
            work[i, j] = normal[i, j]
    solve_positive(work, work[n], n, work[n + 1])


@helper
def _harmonics(
    x: np.ndarray, basis: np.ndarray, years: np.ndarray, work: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> None:
    """Least squares on the basis, given its inner products in work[WHOLE].

    Leaving one year of N out raises that year's anomalies by their own projection over N - 1.
    """
    n, normal, solution = len(basis), work[NORMAL], work[FACTOR, len(basis)]
    count = 0
    for i in range(n):
        for j in range(i + 1):
            normal[i, j] = work[WHOLE, i, j]
    for t in range(len(x)):
        count += x[t] == x[t]
        out[t] = x[t]
    for i in range(n if count < len(x) else 0):
        for j in range(i + 1):
            first, second, total = basis[i], basis[j], 0.0
            for t in range(len(x)):
                total += first[t] * second[t] if x[t] == x[t] else 0.0
            normal[i, j] = total
    for i in range(n):
        normal[i, i] += 1e-9 + (1e-7 * count if i else 0.0)  # a record of one season fixes only some harmonics
    _project(x, basis, 0, normal, work[FACTOR])
    for i in range(n):
        terms[i], row = solution[i] if count else np.nan, basis[i]
        for t in range(len(x)):
            out[t] -= terms[i] * row[t]
    cover = count / len(x) * (len(years) - 1)
    for year in range(len(years) - 1 if cover > 1.5 else 0):
        own = out[years[year] : years[year + 1]]
        _project(own, basis, years[year], normal, work[FACTOR])
        for i in range(n):
            row, weight = basis[i, years[year] :], solution[i] * cover / (cover - 1)
            for t in range(len(own)):
                own[t] += weight * row[t]


@kernel
def remove_harmonics(x: np.ndarray, basis: np.ndarray, years: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    """Fit the `terms` (series, term) of x (series, time), and fill `out` with anomalies from the other years' cycle.

    `years` holds the first row of each year, and the end.
    """
    n = len(basis)
    work = np.zeros((3, n + 2, n))
    for i in range(n):
        for j in range(i + 1):
            total = 0.0
            for t in range(x.shape[1]):
                total += basis[i, t] * basis[j, t]
            work[WHOLE, i, j] = total
    for series in range(len(x)):
        _harmonics(x[series], basis, years, work, terms[series], out[series])


@kernel
def shrunk_squares(
    count: np.ndarray, squares: np.ndarray, level: np.ndarray, least: np.ndarray, per_year: float, out: np.ndarray
) -> None:
    """Fill `out` with each month's sum of squares, and as much again as SHRINKAGE years of its target variance add.

    The target is a geometric mean of the month, its neighbours and the whole year, each relative to its `level`, so
    that a wet season's variance does not swamp a dry one's. It is at least `least` (series,). If that is 0, a month
    that never varies, as under sea ice, gets a sum of zero.
    """
    months, series = count.shape
    logs, total, mean_log, seen = np.empty((months, series)), np.zeros(series), np.zeros(series), np.zeros(series)
    for m in range(months):
        for i in range(series):
            total[i] += squares[m, i]
    for m in range(months):
        n, own, unit, found = count[m], squares[m], level[m], logs[m]
        for i in range(series):
            inverse, varies = 1 / n[i], own[i] > 1e-12 * total[i]
            value = log(own[i] * inverse / unit[i]) + inverse  # which undoes the bias of a logarithm of few squares
            found[i] = value if varies else np.nan
            mean_log[i], seen[i] = mean_log[i] + (value if varies else 0.0), seen[i] + (1.0 if varies else 0.0)
    for m in range(months):
        before, middle, after = logs[m - 1], logs[m], logs[m + 1 - months]
        own, unit, found = squares[m], level[m], out[m]
        for i in range(series):
            target, weight = 0.5 * mean_log[i] / seen[i], 0.5
            target, weight = _with(middle[i], *_with(after[i], *_with(before[i], target, weight)))
            lent = larger(exp(target / weight), least[i])
            found[i] = (
                own[i] + SHRINKAGE * per_year * unit[i] * lent if (own[i] > 1e-12 * total[i]) | (least[i] > 0) else 0.0
            )


@helper
def _with(value: float, total: float, count: float) -> tuple[float, float]:
    return total + (value if value == value else 0.0), count + (1.0 if value == value else 0.0)


@kernel
def own_scales(
    anomaly: np.ndarray, month: np.ndarray, squares: np.ndarray, count: np.ndarray, unit: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (series, time) with each month's scale as it would be without that value, or 1 where `unit` is 0.

    It is NaN in a month that never varies, which says nothing of the others.
    """
    own = np.empty((len(count), 3))
    for series in range(len(anomaly)):
        for m in range(len(count)):
            total, size = squares[m, series] if squares[m, series] > 0 else np.nan, count[m, series]
            own[m, 0], own[m, 1], own[m, 2] = total, total / size, 1 / ((size - 1) * unit[series])
        values, scale = anomaly[series], out[series]
        for t in range(len(values)):
            total, usual, factor = own[month[t], 0], own[month[t], 1], own[month[t], 2]
            scale[t] = (total - (values[t] ** 2 if values[t] == values[t] else usual)) * factor
        for t in range(len(values)):
            scale[t] = np.sqrt(scale[t]) if unit[series] > 0 else 1.0


@kernel
def standardise(x: np.ndarray, month: np.ndarray, centre: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with x (series, time) less each month's `centre`, times its `factor`. It may be x itself."""
    own = np.empty((len(centre), 2))
    for series in range(len(x)):
        for m in range(len(centre)):
            own[m, 0], own[m, 1] = centre[m, series], factor[m, series]
        for t in range(x.shape[1]):
            out[series, t] = (x[series, t] - own[month[t], 0]) * own[month[t], 1]


@kernel
def subtract_harmonics(x: np.ndarray, basis: np.ndarray, terms: np.ndarray) -> None:
    """In place, take the cycle of these terms (series, term) from x (series, time)."""
    for series in range(len(x)):
        row = x[series]
        for i in range(len(basis)):
            wave, amount = basis[i], terms[series, i]
            for t in range(len(row)):
                row[t] -= amount * wave[t]
