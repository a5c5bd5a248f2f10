"""Loops of verification: the raw ensemble as a distribution, and sums of scores over held-out samples."""

import numpy as np

from climbma.kernels.compiling import helper, kernel, outer_kernel
from climbma.kernels.special import larger, smaller

RUNS, T_STATISTIC, AUTOCORRELATION = range(3)  # what `persistence` fills
FORECASTS, PROBABILITY, EVENTS = range(3)  # what `reliability_sums` fills


@helper
def _order(x: np.ndarray, other: np.ndarray) -> None:
    for t in range(len(x)):
        a, b = x[t], other[t]
        x[t], other[t] = smaller(a, b), larger(a, b)


@helper
def _order_weighted(x: np.ndarray, other: np.ndarray, w: np.ndarray, other_w: np.ndarray) -> None:
    for t in range(len(x)):
        a, b, u, v = x[t], other[t], w[t], other_w[t]
        swap = (b < a) | ((b == a) & (v < u))
        x[t], other[t], w[t], other_w[t] = smaller(a, b), larger(a, b), (v if swap else u), (u if swap else v)


@kernel
def sort_members(x: np.ndarray, w: np.ndarray, pairs: np.ndarray, weighted: bool) -> None:
    """Sort x (cell, member, time) along the members by a sorting network, so that all times move at once.

    The weights `w` follow, if `weighted`; else they are all set equal. Missing members end up last, with the largest
    value and no weight. The weights then sum to one, or are NaN where there is no member.
    """
    cells, members, times = x.shape
    total = np.empty(times)
    for cell in range(cells):
        values, shares = x[cell], w[cell]
        for k in range(members):
            row = values[k]
            for t in range(times):
                row[t] = row[t] if row[t] == row[t] else np.inf
        for i in range(len(pairs)):
            j, k = pairs[i, 0], pairs[i, 1]
            if weighted:
                _order_weighted(values[j], values[k], shares[j], shares[k])
            else:
                _order(values[j], values[k])
        total.fill(0.0)
        for k in range(members):
            row, before, share = values[k], values[max(k - 1, 0)], shares[k]
            for t in range(times):
                share[t] = (share[t] if weighted else 1.0) if row[t] < np.inf else 0.0
                total[t] += share[t]
            for t in range(times if k else 0):
                row[t] = row[t] if row[t] < np.inf else before[t]
        for t in range(times):
            total[t] = 1 / total[t]
        for k in range(members):
            share = shares[k]
            for t in range(times):
                share[t] *= total[t]


@kernel
def ensemble_crps(x: np.ndarray, w: np.ndarray, y: np.ndarray, fair: bool, out: np.ndarray) -> None:
    """E|X - y| - E|X - X'| / 2 for sorted members. With `fair`, X and X' are never the same member."""
    cells, members, times = x.shape
    below, spread, squares = np.empty(times), np.empty(times), np.empty(times)
    for cell in range(cells):
        error, observed = out[cell], y[cell]
        for t in range(times):
            error[t] = below[t] = spread[t] = squares[t] = 0.0
        for k in range(members):
            row, share = x[cell, k], w[cell, k]
            for t in range(times):
                miss = row[t] - observed[t]
                error[t] += share[t] * abs(miss)
                spread[t] += share[t] * miss * (2 * below[t] + share[t] - 1)
                below[t] += share[t]
                squares[t] += share[t] ** 2
        for t in range(times):
            error[t] -= spread[t] / (1 - squares[t]) if fair else spread[t]


@outer_kernel
def ensemble_cdf(x: np.ndarray, w: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """The weight of the members at or below y."""
    for cell in range(len(x)):
        below, limit = out[cell], y[cell]
        for t in range(len(below)):
            below[t] = 0.0 if limit[t] == limit[t] else np.nan
        for k in range(x.shape[1]):
            row, share = x[cell, k], w[cell, k]
            for t in range(len(below)):
                below[t] = smaller(1.0, below[t] + share[t] * (1.0 if row[t] <= limit[t] else 0.0))


@kernel
def ensemble_quantile(x: np.ndarray, w: np.ndarray, level: float, out: np.ndarray) -> None:
    """A quantile of sorted members, linear between the middles of their weights: NumPy's, if those are equal."""
    cells, members, times = x.shape
    left = np.empty(times)
    for cell in range(cells):
        value, first = out[cell], w[cell, 0]
        left.fill(0.0)
        for k in range(members):  # the last member's weight
            share = w[cell, k]
            for t in range(times):
                left[t] = share[t] if share[t] > 0 else left[t]
        for t in range(times):
            value[t], left[t] = x[cell, 0, t] + 0 * first[t], level * (1 - 0.5 * (first[t] + left[t]))
        for k in range(1, members):
            row, before, share, before_share = x[cell, k], x[cell, k - 1], w[cell, k], w[cell, k - 1]
            for t in range(times):
                width = 0.5 * (share[t] + before_share[t])
                value[t] += (row[t] - before[t]) * smaller(larger(left[t] / width, 0.0), 1.0)
                left[t] -= width


@outer_kernel
def run_sums(values: np.ndarray, used: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """Sum values (approach, cell, time) over the `used` times of each run between `bounds`: (cell, approach, run)."""
    for approach in range(len(values)):
        for cell in range(len(used)):
            for run in range(len(bounds) - 1):
                total, row, counts = (
                    0.0,
                    values[approach, cell, bounds[run] : bounds[run + 1]],
                    used[cell, bounds[run] :],
                )
                for t in range(len(row)):
                    value = row[t]
                    total += value if counts[t] else 0.0
                out[cell, approach, run] = total


@kernel
def persistence(gain: np.ndarray, count: np.ndarray, out: np.ndarray) -> None:
    """From each run's summed gain and count (cell, run): the runs with data, the t statistic as if they were
    independent, and their lag-one autocorrelation, in out (3, cell)."""
    for cell in range(len(gain)):
        own, size = gain[cell], count[cell]
        total = samples = runs = 0.0
        for i in range(len(own)):
            total, samples, runs = total + own[i], samples + size[i], runs + (size[i] > 0)
        mean, squares, lagged, before = total / samples, 0.0, 0.0, 0.0
        for i in range(len(own)):
            if size[i] > 0:
                residual = own[i] - mean * size[i]
                squares, lagged, before = squares + residual**2, lagged + residual * before, residual
        out[RUNS, cell], out[T_STATISTIC, cell] = runs, total / np.sqrt(squares * runs / (runs - 1))
        out[AUTOCORRELATION, cell] = lagged / squares if squares > 0 else 0.0


@kernel
def pit_histogram(lower: np.ndarray, upper: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
    """Count PIT values (approach, cell, time) in equal bins (cell, approach, bin). A range is spread over its bins."""
    bins = out.shape[2]
    out.fill(0.0)
    for approach in range(len(lower)):
        for cell in range(len(used)):
            counts = out[cell, approach]
            for t in range(used.shape[1]):
                low, high = lower[approach, cell, t] * bins, upper[approach, cell, t] * bins
                if used[cell, t] and low == low and high == high:
                    first, last = min(max(int(low), 0), bins - 1), min(max(int(high), 0), bins - 1)
                    if first >= last:
                        counts[last] += 1
                    else:
                        inverse = 1 / (high - low)
                        for i in range(first, last + 1):
                            counts[i] += (min(high, i + 1) - max(low, i)) * inverse


@kernel
def ordered_pairs(signal: np.ndarray, outcome: np.ndarray, out: np.ndarray) -> None:
    """Count the pairs of times in which one outcome had a higher signal than another, with ties as half.

    signal (cell, time) is from -1 to 1 and judged in hundredths, outcome (cell, time) is the category observed or -1,
    and out is (cell, higher, lower).
    """
    counts, places = np.zeros((201, 4), np.int32), np.empty(signal.shape[1], np.uint32)
    flat = counts.reshape(-1)
    for cell in range(len(outcome)):
        values, seen, lowest, highest = signal[cell], outcome[cell], np.int32(200), np.int32(0)
        for t in range(len(places)):
            percent = np.int32(smaller(larger(values[t], -1.0), 1.0) * 100 + 100.5)
            places[t], lowest, highest = 4 * percent + seen[t] + 1, min(lowest, percent), max(highest, percent)
        for place in places:
            flat[place] += 1
        a = b = c = ab = ac = bc = 0  # each category's count so far, and twice the pairs that the later one won
        for i in range(np.uint64(lowest), np.uint64(highest + 1)):
            da, db, dc = counts[i, 1], counts[i, 2], counts[i, 3]
            ab, ac, bc = ab + db * (2 * a + da), ac + dc * (2 * a + da), bc + dc * (2 * b + db)
            a, b, c = a + da, b + db, c + dc
        flat[4 * lowest : 4 * highest + 4].fill(0)
        wins = out[cell]
        wins[0, 0] = wins[1, 1] = wins[2, 2] = 0.0
        wins[1, 0], wins[2, 0], wins[2, 1] = ab / 2, ac / 2, bc / 2
        wins[0, 1], wins[0, 2], wins[1, 2] = a * b - ab / 2, a * c - ac / 2, b * c - bc / 2


@kernel
def reliability_sums(probability: np.ndarray, outcome: np.ndarray, out: np.ndarray) -> None:
    """The forecasts, their summed probability and the events in equal bins of probability: (cell, 3, category, bin)."""
    bins = out.shape[3]
    out.fill(0.0)
    for category in range(len(probability)):
        for cell in range(len(outcome)):
            for t in range(outcome.shape[1]):
                if outcome[cell, t] >= 0:
                    p = smaller(larger(probability[category, cell, t], 0.0), 1.0)
                    i = min(int(p * bins), bins - 1)
                    out[cell, FORECASTS, category, i] += 1
                    out[cell, PROBABILITY, category, i] += p
                    out[cell, EVENTS, category, i] += outcome[cell, t] == category
