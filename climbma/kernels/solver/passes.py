"""One pass of the solver over a cell's data: the log-likelihood, and the sums for its gradient and curvature."""

from typing import Any

import numpy as np

from climbma.kernels.compiling import helper, outer_helper
from climbma.kernels.solver.problem import SPAN, Problem, Work, densities, moments
from climbma.kernels.special import log


@helper
def add_gram(rows: np.ndarray, first: int, count: int, n: int, sign: float, gram: np.ndarray) -> None:
    """Add the rows' inner products to the lower triangle, two rows by four at a time to keep them in registers."""
    for i in range(first - first % 2, count, 2):
        a, b = rows[i], rows[i + 1]
        for j in range(first - first % 4, i + 1, 4):
            p, q, r, s = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            ap = aq = ar = az = bp = bq = br = bz = rows.dtype.type(0)
            for t in range(n):
                ap, aq, ar, az = ap + a[t] * p[t], aq + a[t] * q[t], ar + a[t] * r[t], az + a[t] * s[t]
                bp, bq, br, bz = bp + b[t] * p[t], bq + b[t] * q[t], br + b[t] * r[t], bz + b[t] * s[t]
            for m, (upper, lower) in enumerate(((ap, bp), (aq, bq), (ar, br), (az, bz))):
                gram[i, j + m] += sign * upper
                gram[i + 1, j + m] += sign * lower


@helper
def mix(work: Work, start: int, n: int) -> float:
    """Fill `work.inverse` from the densities and `work.w`. Returns the span's log-likelihood."""
    s, total = work.s[start:], work.inverse
    for t in range(n):
        total[t] = 1e-200
    for k in range(len(work.w)):
        g, weight = work.density[k], work.w[k]
        for t in range(n):
            total[t] += weight * g[t]
    log_likelihood = 0.0
    for t in range(n):
        log_likelihood += s[t] * log(total[t])
        total[t] = 1 / total[t]
    return log_likelihood


@helper
def _add_curvature(work: Work, start: int, n: int, free_weights: bool) -> None:
    members, parameters = len(work.w), len(work.score)
    s, root, inverse = work.s[start:], work.root, work.inverse
    for t in range(n):
        root[t] = np.sqrt(np.float32(s[t]))
    for p in range(parameters):
        row, score = work.rows[members + p], work.score[p]
        for t in range(n):
            row[t] = root[t] * score[t] + 1e-15  # the offset keeps products clear of slow subnormal numbers
    for t in range(n):
        root[t] *= inverse[t]
    for k in range(members if free_weights else 0):
        row, g = work.rows[k], work.density[k]
        for t in range(n):
            row[t] = root[t] * g[t] + 1e-15
    add_gram(work.rows, 0 if free_weights else members, members + parameters, n, 1.0, work.gram)


@helper
def rescale(work: Work, start: int, n: int, curved: bool) -> float:
    """The terms that come from rescaling the weights over the members present. Returns their log-likelihood."""
    members = len(work.w)
    for k in range(members):
        present, g = work.present[k, start:], work.density[k]
        for t in range(n):
            g[t] = present[t]
    log_likelihood = -mix(work, start, n)
    s, inverse = work.s[start:], work.inverse
    for k in range(members):
        g, total = work.density[k], 0.0
        for t in range(n):
            total += s[t] * inverse[t] * g[t]
        work.exposure[k] += total
    if curved:
        root = work.root
        for t in range(n):
            root[t] = np.sqrt(np.float32(s[t])) * inverse[t]
        for k in range(min(members + 1, len(work.rows))):
            row, g, used = work.rows[k], work.density[min(k, members - 1)], k < members
            for t in range(n):
                row[t] = root[t] * g[t] if used else 0.0
        add_gram(work.rows, 0, members, n, -1.0, work.gram)
    return log_likelihood


@outer_helper
def evaluate(family: Any, problem: Problem, x: np.ndarray, gaps: bool, curved: bool, work: Work) -> float:
    """One pass over the data at x = (group weights, theta). Returns the log-likelihood."""
    members, parameters = len(work.w), len(work.score)
    theta = x[len(x) - parameters :]
    for k in range(members):
        work.w[k] = x[problem.group[k]] * work.share[k]
    for sums in (work.mass, work.exposure, work.information):
        sums.fill(0.0)
    for table in (work.cross, work.second, work.gram):
        table.fill(0.0)
    log_likelihood = 0.0
    for start in range(0, len(work.s), SPAN):
        n = min(SPAN, len(work.s) - start)
        log_likelihood += densities(family, problem, start, n, theta, work) + mix(work, start, n)
        moments(family, problem, start, n, theta, work)
        if curved:
            _add_curvature(work, start, n, problem.free_weights)
        if gaps:
            log_likelihood += rescale(work, start, n, curved and problem.free_weights)
    return log_likelihood


@helper
def fold_curvature(problem: Problem, size: float, gaps: bool, work: Work) -> None:
    """Minus the log-likelihood's Hessian over the unknowns, from the sums over members."""
    members, parameters, curvature, gram = len(work.w), len(work.score), work.curvature, work.gram
    groups = len(curvature) - parameters
    curvature.fill(0.0)
    for k in range(members):
        g, share = problem.group[k], work.share[k]
        for j in range(k + 1 if problem.free_weights else 0):
            value = share * work.share[j] * (gram[k, j] + (size if gaps else 0.0))
            curvature[g, problem.group[j]] += value
            if j < k:
                curvature[problem.group[j], g] += value
        for p in range(parameters):
            curvature[groups + p, g] += share * gram[members + p, k]
        for d in range(work.cross.shape[1]):
            curvature[groups + problem.slot[k] + d, g] -= share * work.cross[k, d]
    for p in range(parameters):
        for q in range(p + 1):
            curvature[groups + p, groups + q] = gram[members + p, members + q] - work.second[p, q]
        for i in range(groups + p):
            curvature[i, groups + p] = curvature[groups + p, i]


@helper
def enter(problem: Problem, cell: int, weights: np.ndarray, work: Work) -> tuple[float, bool]:
    """Fill a cell's sample weights and shares. Returns the sample's size, and whether any member has gaps."""
    members, times = problem.mean.shape[1:]
    s, size, gaps = work.s, 0.0, 0.0
    for t in range(times):
        s[t] = problem.sample_weights[cell, t]
        size += s[t]
    for k in range(members):
        fellows = 0
        for j in range(members):
            fellows += problem.group[j] == problem.group[k] and weights[j] >= 0
        work.share[k] = 1 / fellows if weights[k] >= 0 else 0.0
        if weights[k] >= 0:
            mean = problem.mean[cell, k]
            for t in range(times):
                gaps += s[t] if mean[t] != mean[t] else 0.0
    for k in range(members if gaps > 0 else 0):
        mean, present = problem.mean[cell, k], work.present[k]
        for t in range(times):
            present[t] = mean[t] == mean[t]
        present[times:].fill(1)
    return size, gaps > 0
