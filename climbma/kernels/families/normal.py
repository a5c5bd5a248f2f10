"""The normal family's part in the solver (Raftery et al. 2005). Each theta is the log of a precision."""

import math
from typing import NamedTuple

import numpy as np

from climbma.kernels.compiling import implements, outer_kernel
from climbma.kernels.solver import em
from climbma.kernels.solver.problem import (
    PRIOR_CURVATURE,
    PRIOR_SLOPE,
    Problem,
    Solution,
    Work,
    aligned,
    densities,
    moments,
    padded,
    prepare,
    restrain,
)
from climbma.kernels.special import LOG_ROOT_2PI, exp, larger, smaller

ABSENT = 1e60  # the squared residual of a missing member: its density vanishes, and its square stays finite


class Normal(NamedTuple):
    """Observations, what restrains the spread, and scratch."""

    target: np.ndarray  # (cell, time)
    unit: np.ndarray  # (cell,): the variance at which theta is 0
    most: np.ndarray  # (cell,): the largest theta, which floors the spread
    shrinkage: float  # pseudo-observations that pull each variance towards `unit`
    squares: np.ndarray  # (model, padded time)
    least: np.ndarray  # (padded time,): the smallest square in each row, taken out so that no row underflows


def scratch(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The last two fields of `Normal`."""
    _, members, times = problem.mean.shape
    return aligned(members, padded(times)), aligned(padded(times))


@implements(prepare, Normal)
def _prepare(family: Normal, problem: Problem, cell: int, work: Work) -> float:
    y, least, inverse = family.target[cell], family.least, 1 / family.unit[cell]
    for t in range(len(y)):
        least[t] = ABSENT
    for k in range(len(work.w)):
        mean, squares, ceiling = problem.mean[cell, k], family.squares[k], 0.0 if work.share[k] > 0 else ABSENT
        for t in range(len(y)):
            square = larger(smaller((y[t] - mean[t]) ** 2 * inverse, ABSENT), ceiling)
            squares[t], least[t] = square, smaller(square, least[t])
    size, s = 0.0, work.s
    for t in range(len(y)):
        size += s[t]
    return size * (0.5 * math.log(inverse) - LOG_ROOT_2PI)


@implements(densities, Normal)
def _densities(family: Normal, problem: Problem, start: int, n: int, theta: np.ndarray, work: Work) -> float:
    lowest = theta[0]
    for value in theta:
        lowest = smaller(value, lowest)
    s, least, shift, widest = work.s[start:], family.least[start:], work.root, 0.5 * exp(lowest)
    factor = 0.0
    for t in range(n):
        shift[t] = widest * least[t] if s[t] > 0 else 0.0
        factor += s[t] * (0.5 * lowest - shift[t])
    for k in range(len(work.w)):
        own = theta[problem.slot[k]]
        g, squares = work.density[k], family.squares[k, start:]
        if own == lowest:
            for t in range(n):
                g[t] = exp(shift[t] - widest * squares[t])
        else:
            half, gain = 0.5 * exp(own), 0.5 * (own - lowest)
            for t in range(n):
                g[t] = exp(shift[t] + gain - half * squares[t])
    return factor


@implements(moments, Normal)
def _moments(family: Normal, problem: Problem, start: int, n: int, theta: np.ndarray, work: Work) -> None:
    """dlog g / dtheta = 1/2 - e and d2 log g / dtheta2 = -e, with e = precision * square / 2."""
    s, inverse = work.s[start:], work.inverse
    for p in range(len(theta)):
        score = work.score[p]
        for t in range(n):
            score[t] = 0.0
    for k in range(len(work.w)):
        p, weight = problem.slot[k], work.w[k]
        g, squares, score, half = work.density[k], family.squares[k, start:], work.score[p], 0.5 * exp(theta[p])
        mass = first = second = 0.0
        for t in range(n):
            u, slope = g[t] * inverse[t], larger(0.5 - half * squares[t], -1e4)
            score[t] += weight * (u * slope)
            u *= s[t]
            mass, first, second = mass + u, first + u * slope, second + u * slope * slope
        work.mass[k] += mass
        work.cross[k, 0] += first
        work.second[p, p] += weight * (second + first - 0.5 * mass)
        # EM's step is log(a / b), with a = mass / 2 and b = a - first: nearly 2 (a - b) / (a + b).
        work.information[p] += weight * 0.5 * (mass - first)


@implements(restrain, Normal)
def _restrain(
    family: Normal, cell: int, theta: np.ndarray, low: np.ndarray, high: np.ndarray, prior: np.ndarray
) -> float:
    total, half = 0.0, 0.5 * family.shrinkage
    for p in range(len(theta)):
        low[p], high[p] = -1.5, smaller(1.5, larger(family.most[cell] - theta[p], 0.0))
        precision = exp(theta[p])
        prior[PRIOR_SLOPE, p], prior[PRIOR_CURVATURE, p] = half * (1 - precision), half * precision
        total += half * (theta[p] - precision + 1)
    return total


@outer_kernel
def moment_variance(
    target: np.ndarray, s: np.ndarray, mean: np.ndarray, weights: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """The variance (cell,) at which a mixture of these weights is as wide as its errors. `scratch` is (2, time)."""
    first, second = scratch[0], scratch[1]
    for cell in range(len(target)):
        y, weight, total, size = target[cell], s[cell], 0.0, 0.0
        scratch.fill(0.0)
        for k in range(mean.shape[1]):
            row, w = mean[cell, k], weights[cell, k]
            for t in range(len(y) if w > 0 else 0):
                first[t], second[t] = first[t] + w * (y[t] - row[t]), second[t] + w * (y[t] - row[t]) ** 2
        for t in range(len(y)):
            known, value = first[t] == first[t], weight[t] * (2 * first[t] ** 2 - second[t])
            total, size = total + (value if known else 0.0), size + (weight[t] if known else 0.0)
        out[cell] = total / size


@outer_kernel
def solve_normal(family: Normal, problem: Problem, solution: Solution, work: Work) -> None:
    """The solver, compiled for this family."""
    em.maximise(family, problem, solution, work)
