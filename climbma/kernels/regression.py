"""The consensus in each cell: a regression on all the models at once, with a prior on its coefficients."""

import math
from typing import NamedTuple

import numpy as np

from climbma.kernels.bias import WEIGHT, XX, YY, X, Y
from climbma.kernels.compiling import helper, outer_kernel
from climbma.kernels.solver.newton import box_step, dot
from climbma.kernels.solver.passes import add_gram
from climbma.kernels.special import larger, smaller

DISAGREEMENT = 0.2  # of the error variance: what the components' distances from the consensus stand for
STAND_IN = 1e-3  # of the error variance: the weight that models share by their own skill, for when the rest are absent
OBSERVED, YEAR = -2, -1  # the two series that follow the predictors


class Record(NamedTuple):
    """Standardised anomalies times the roots of the sample weights. A group of members is one predictor, their mean."""

    gram: np.ndarray  # (cell, series, series): their inner products
    size: np.ndarray  # (cell,): the sum of the sample weights; 0 where the observations never vary
    shares: np.ndarray  # (cell, group): the weights before any data; 0 for a group that is absent or never varies
    level: np.ndarray  # (cell, group): a predictor is level + slope times the model's anomaly
    slope: np.ndarray
    mean: np.ndarray  # (cell,): the observed anomaly is mean + spread times its series
    spread: np.ndarray
    middle: np.ndarray  # (cell,): the mean year, from which the last series counts
    total: np.ndarray  # (cell,): the sum of the sample weights, whatever varies


class Prior(NamedTuple):
    """What each cell takes from its neighbourhood. All but `shares` (cell, group) are (cell,)."""

    shares: np.ndarray
    gain: np.ndarray
    share_precision: np.ndarray
    gain_precision: np.ndarray
    dependence: np.ndarray
    trust: np.ndarray
    regional_trend: np.ndarray
    own_trend: np.ndarray


class Penalty(NamedTuple):
    """With g the sum of the coefficients b, share_precision |b - g shares|**2 + gain_precision (g - gain)**2."""

    shares: np.ndarray
    share_precision: np.ndarray
    gain: np.ndarray
    gain_precision: np.ndarray


class Consensus(NamedTuple):
    """The consensus as `components.of` takes it: the first four are (cell, group), and the rest (cell,)."""

    weights: np.ndarray
    intercept: np.ndarray
    slope: np.ndarray
    own_error: np.ndarray
    contraction: np.ndarray
    trend: np.ndarray
    leverage: np.ndarray  # the share of each row in its own forecast


@helper
def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0


@helper
def _clipped(value: float, low: float, high: float) -> float:
    return smaller(high, larger(low, value))


@helper
def _fill_gaps(rows: np.ndarray, groups: int, times: int) -> None:
    """A missing model says what the others do on average. The next two rows are scratch."""
    total, count = rows[groups], rows[groups + 1]
    for t in range(times):
        total[t], count[t] = 0.0, 1e-300
    for k in range(groups):
        own = rows[k]
        for t in range(times):
            total[t] += own[t] if own[t] == own[t] else 0.0
            count[t] += 1.0 if own[t] == own[t] else 0.0
    for t in range(times):
        total[t] /= count[t]
    for k in range(groups):
        own = rows[k]
        for t in range(times):
            own[t] = own[t] if own[t] == own[t] else total[t]


@outer_kernel
def standardise(
    x: np.ndarray,
    z: np.ndarray,
    s: np.ndarray,
    years: np.ndarray,
    sums: np.ndarray,
    observed: np.ndarray,
    record: Record,
    series: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The bias correction: each of x (cell, group, time) gets the mean and variance that z has in its rows.

    `sums` and `observed` are the `pair_sums` of x and of z. `record.shares` comes in with the groups that never vary.
    `series` (cell, series, time) keeps what `record.gram` is made of, or only the last cell's if it has room for one.
    It has a multiple of four series, as has the scratch `gram`.
    """
    cells, groups, times = x.shape
    for cell in range(cells):
        own, rows, shares, weight = observed[cell, 0], series[cell % len(series)], record.shares[cell], s[cell]
        mean, spread, total = own[Y], math.sqrt(_ratio(own[YY], own[WEIGHT])), 0.0
        root, all_weight, middle, gaps = rows[groups + 1], 0.0, 0.0, 0
        for t in range(times):
            root[t], all_weight, middle = math.sqrt(weight[t]), all_weight + weight[t], middle + weight[t] * years[t]
        for k in range(groups):
            slope = _ratio(math.sqrt(_ratio(sums[cell, k, YY], sums[cell, k, XX])), spread)
            level = _ratio(sums[cell, k, Y] - mean, spread) - slope * sums[cell, k, X]
            record.level[cell, k], record.slope[cell, k], shares[k] = level, slope, shares[k] if slope > 0 else 0.0
            total, level, given, row = total + shares[k], level if shares[k] > 0 else np.nan, x[cell, k], rows[k]
            for t in range(times):
                value = (level + slope * given[t]) * root[t]
                row[t], gaps = value, gaps + (value != value)
        if gaps:
            _fill_gaps(rows, groups, times)
            for t in range(times):
                root[t] = math.sqrt(weight[t])
        for k in range(groups):
            shares[k] = _ratio(shares[k], total)
        size = own[WEIGHT] if total > 0 else 0.0
        middle, inverse, target, row = _ratio(middle, size), _ratio(1.0, spread), z[cell], rows[groups]
        for t in range(times):
            anomaly = (target[t] - mean) * inverse * root[t]
            row[t] = anomaly if (root[t] > 0) & (inverse > 0) else 0.0
            root[t] *= years[t] - middle if size > 0 else 0.0
        gram.fill(0.0)
        add_gram(rows, 0, groups + 2, times, 1.0, gram)
        for k in range(groups + 2):
            for j in range(k + 1):
                record.gram[cell, k, j] = record.gram[cell, j, k] = gram[k, j]
        record.size[cell], record.mean[cell], record.spread[cell] = size, mean, spread
        record.middle[cell], record.total[cell] = middle, all_weight


@helper
def _variance(gram: np.ndarray, b: np.ndarray) -> float:
    """The sum of squares of the combination b."""
    total = 0.0
    for k in range(len(b)):
        for j in range(len(b)):
            total += b[k] * gram[k, j] * b[j]
    return total


@helper
def _error(gram: np.ndarray, size: float, b: np.ndarray, gain: float) -> float:
    """The mean square error of the combination gain b."""
    return larger(_ratio(size - 2 * gain * dot(b, gram[OBSERVED]) + gain**2 * _variance(gram, b), size), 1e-12)


@helper
def _apart(gram: np.ndarray, weights: np.ndarray) -> float:
    """The predictors' mean sum of squares about their weighted mean."""
    total = -_variance(gram, weights)
    for k in range(len(weights)):
        total += weights[k] * gram[k, k]
    return larger(total, 0.0)


@helper
def _explained(gram: np.ndarray, size: float, k: int) -> float:
    """The share of the variance that a predictor explains alone."""
    return _ratio(larger(gram[OBSERVED, k], 0.0) ** 2, gram[k, k] * size)


@outer_kernel
def errors(record: Record, b: np.ndarray, out: np.ndarray) -> None:
    """Fill out (3, cell) with the combination b's sum of squares, its mean square error, and the best predictor's."""
    for cell in range(len(b)):
        gram, size, best = record.gram[cell], record.size[cell], 0.0
        for k in range(b.shape[1]):
            best = larger(_explained(gram, size, k), best)
        out[0, cell], out[1, cell] = _variance(gram, b[cell]), _error(gram, size, b[cell], 1.0)
        out[2, cell] = 1 - best


@outer_kernel
def regress(gram: np.ndarray, penalty: Penalty, out: np.ndarray, work: np.ndarray, pinned: np.ndarray) -> None:
    """Fill out (cell, group) with the coefficients b >= 0 of least squared error and penalty.

    A model whose share is 0 is left out. `work` is (2 groups + 6, groups) of zeros, and `pinned` (2, groups).
    """
    cells, groups = out.shape
    gradient, low, high, curvature, scratch = work[0], work[1], work[2], work[3 : groups + 3], work[groups + 3 :]
    for cell in range(cells):
        w, tight, steady = penalty.shares[cell], penalty.share_precision[cell], penalty.gain_precision[cell]
        common = steady + tight * dot(w, w)
        for k in range(groups):
            for j in range(groups):
                curvature[k, j] = gram[cell, k, j] + common - tight * (w[k] + w[j])
            curvature[k, k] += tight + 1e-9
            gradient[k], high[k] = gram[cell, OBSERVED, k] + steady * penalty.gain[cell], 1e6 if w[k] > 0 else 0.0
        box_step(gradient, curvature, high, low, high, out[cell], pinned, scratch)


@outer_kernel
def lines_of(record: Record, prior: Prior, b: np.ndarray, trust: np.ndarray, out: Consensus) -> None:
    """From the coefficients b (cell, group). `out.weights` comes in with the weights before any data: with no gain,
    they stay.

    Each model's error is taken as one that all share and one of its own. That gives the error of any subset.
    A model that only stands in keeps its own slope, which is 0 if it does not follow the observations.
    """
    cells, groups = b.shape
    for cell in range(cells):
        gram, size, shares, spread = record.gram[cell], record.size[cell], record.shares[cell], record.spread[cell]
        own, weights, alone, errors = b[cell], out.weights[cell], out.slope[cell], out.own_error[cell]
        gain, total, used = 0.0, 0.0, 0
        for k in range(groups):
            alone[k] = _explained(gram, size, k) + 1e-9 * shares[k]
            gain, total, used = gain + own[k], total + alone[k], used + (own[k] != 0)
        stand_in, whole = STAND_IN * _ratio(_error(gram, size, own, 1.0), total), 0.0
        for k in range(groups if used else 0):
            weights[k] = own[k] / gain + (stand_in * alone[k] if shares[k] > 0 else 0.0)
            whole += weights[k]
        for k in range(groups if used else 0):
            weights[k] /= whole

        error, common, rest, spare = _error(gram, size, weights, gain), _variance(gram, weights), 0.0, 1.0
        for k in range(groups):
            slope = gain if own[k] > 0 else _clipped(_ratio(gram[OBSERVED, k], gram[k, k]), 0.0, gain)
            errors[k] = _ratio(size - 2 * slope * gram[OBSERVED, k] + slope**2 * gram[k, k], size)
            out.intercept[cell, k] = record.mean[cell] + spread * slope * record.level[cell, k]
            out.slope[cell, k] = spread * slope * record.slope[cell, k]
            rest, spare = rest + weights[k] ** 2 * errors[k], spare - weights[k] ** 2
        shared = _clipped(_ratio(error - rest, spare), 0.2 * error, error)
        for k in range(groups):
            errors[k] = larger(errors[k] - shared, 0.0) / shared
        contraction = math.sqrt(_ratio(DISAGREEMENT * error * size, gain**2 * _apart(gram, weights)))
        out.contraction[cell] = smaller(contraction, 1.0)

        regional, kept = prior.regional_trend[cell], prior.own_trend[cell]
        trend = _ratio(gram[YEAR, OBSERVED] - dot(own, gram[YEAR]), gram[YEAR, YEAR])
        out.trend[cell] = (regional + kept * (trend - regional)) * spread if used else 0.0
        contrast = _apart(gram, shares)
        free = _ratio(common, common + error * prior.gain_precision[cell])
        free += (used - 1) * _ratio(contrast, contrast + error * prior.share_precision[cell])
        leverage = _ratio(1 + (trust[cell] * free + kept if used else 0.0), record.total[cell])
        out.leverage[cell] = _clipped(leverage, 0.0, 0.5)
