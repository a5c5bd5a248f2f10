"""The components of a forecast, from fitted parameters and model output."""

from typing import NamedTuple

import numpy as np

from climbma.kernels.compiling import helper, outer_kernel
from climbma.kernels.special import larger, smaller

LEAST_VARIANCE = 0.3  # of the error that all models share


class Lines(NamedTuple):
    """Each model's weight and correction (cell, model), and how the components lie about the consensus, if any."""

    weights: np.ndarray
    intercept: np.ndarray
    slope: np.ndarray
    own_error: np.ndarray  # with no cells where each component stays on its own line
    contraction: np.ndarray  # (cell,)
    trend: np.ndarray  # (cell,)
    trend_years: np.ndarray  # (cell, 3)


class Components(NamedTuple):
    """What a mixture is made of."""

    means: np.ndarray  # (cell, model, time)
    weights: np.ndarray  # (cell, model, time), rescaled over the models present
    known: np.ndarray  # (cell, time): 1, or NaN where none is present
    centre: np.ndarray  # (cell, time): the weighted mean
    variance: np.ndarray  # (cell, time): the factor on the fitted variance, for these models


@helper
def _mix(x: np.ndarray, lines: Lines, cell: int, out: Components) -> None:
    """A missing member gets weight 0 and mean 1. Where all present have weight 0, they share equally."""
    members, times = x.shape[1:]
    means, shares = out.means[cell % len(out.means)], out.weights[cell % len(out.weights)]
    total, centre = out.known[cell], out.centre[cell]
    for t in range(times):
        total[t] = centre[t] = 0.0
    for k in range(members):
        given, share, a, b = x[cell, k], shares[k], lines.intercept[cell, k], lines.slope[cell, k]
        row, weight = means[k], lines.weights[cell, k] + 1e-200
        for t in range(times):
            mean = a + b * given[t]
            present = (mean == mean) & (weight == weight)
            row[t], share[t] = (mean if present else 1.0), (weight if present else 0.0)
            total[t] += weight if present else 0.0
    for t in range(times):
        total[t] = 1 / total[t] if total[t] > 0 else 0.0
    for k in range(members):
        row, share = means[k], shares[k]
        for t in range(times):
            part = share[t] * total[t]
            share[t] = part = part if part > 1e-100 else 0.0
            centre[t] += part * row[t]
    for t in range(times):
        total[t] = 1.0 if total[t] > 0 else np.nan


@outer_kernel
def components(
    x: np.ndarray, lines: Lines, years: np.ndarray, z: np.ndarray, leverage: np.ndarray, out: Components
) -> None:
    """The means are a + b x, or about their consensus c they are c + contraction (a + b x - c) + trend.

    The variance then grows by what the consensus keeps of the models' independent errors, less what the components
    show. If there are training observations z (cell, time), the means are as they would be without each row, and NaN
    where they have no weight. `out.means` and `out.weights` are only scratch if they have room for one cell.
    """
    cells, members, times = x.shape
    for cell in range(cells):
        _mix(x, lines, cell, out)
        centre, variance, known = out.centre[cell], out.variance[cell], out.known[cell]
        if len(lines.own_error):
            means, shares = out.means[cell % len(out.means)], out.weights[cell % len(out.weights)]
            kept, trend, shift = lines.contraction[cell], lines.trend[cell], variance
            middle, first, last = lines.trend_years[cell, 0], lines.trend_years[cell, 1], lines.trend_years[cell, 2]
            for t in range(times):
                moved = trend * (smaller(larger(years[t], first), last) - middle)
                shift[t], centre[t] = (1 - kept) * centre[t] + moved, centre[t] + moved
            if len(z):
                target, pull = z[cell], leverage[cell] / (1 - leverage[cell])
                for t in range(times):
                    residual = target[t] - centre[t]
                    shift[t] -= pull * residual if residual == residual else 0.0
            for k in range(members):
                row, w, unused = means[k], shares[k], np.nan if len(z) else 0.0
                for t in range(times):
                    row[t] = shift[t] + kept * row[t] + (0.0 if w[t] > 0 else unused)
            for t in range(times):
                variance[t] = 1.0
            for k in range(members):
                w, own = shares[k], larger(lines.own_error[cell, k], 0.0)
                for t in range(times):
                    variance[t] += own * w[t] * (w[t] - kept**2 * (1 - w[t]))
            for t in range(times):
                variance[t] = larger(LEAST_VARIANCE, variance[t])
        for t in range(times):
            centre[t] *= known[t]


@outer_kernel
def monthly_errors(z: np.ndarray, s: np.ndarray, found: Components, month: np.ndarray, out: np.ndarray) -> None:
    """Add up, in out (cell, 3, month), the weights s of the rows that have z, the consensus' squared errors and the
    factors on the variance."""
    for cell in range(len(z)):
        target, weight, centre, variance, sums = z[cell], s[cell], found.centre[cell], found.variance[cell], out[cell]
        for t in range(len(target)):
            if weight[t] > 0 and target[t] == target[t]:
                sums[0, month[t]] += weight[t]
                sums[1, month[t]] += weight[t] * (target[t] - centre[t]) ** 2
                sums[2, month[t]] += weight[t] * variance[t]
