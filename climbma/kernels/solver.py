"""The one solver: mixture weights and spread by EM, accelerated by Newton's method.

With sample weights s, component densities g and pseudo-counts alpha, it maximises

    sum_t s_t log( sum_k w_k g_kt(theta) / sum_{k present at t} w_k ) + sum_k alpha_k log w_k

over weights w that sum to one and the spread parameters theta. The objective is extended off the simplex so that
its maximum lies on it, which leaves only bounds. Members of a group share one unknown, the group's total weight.

A family is a named tuple of its arrays, with overloads of the four hooks below. Time is taken in spans that fit
the processor's cache, so a pass costs the same per value on 30 samples as on 30 million.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import overload

from climbma.kernels.compiling import HELPER_OPTIONS, helper
from climbma.kernels.newton import box_step
from climbma.kernels.special import larger, log, smaller

SPAN = 512
LANES = 16  # records are padded to a multiple of this, so that vector loops leave no remainder
LEAST_WEIGHT = 1e-12  # not zero: a row whose members all have no weight must still have a forecast
# With gaps, a row that has only members of no weight makes the likelihood jump at zero. So slight a prior smooths that.
LEAST_COUNT = 1e-5


class Problem(NamedTuple):
    """What is fitted in a block of cells, whatever the family."""

    sample_weights: np.ndarray  # (cell, time); zero leaves a row out
    mean: np.ndarray  # (cell, model, time): each component's mean, NaN where the member is missing
    group: np.ndarray  # (model,): the index of its weight
    slot: np.ndarray  # (model,): the index of its first spread parameter
    pseudo_counts: np.ndarray  # (cell, model)
    free_weights: bool
    free_spread: bool
    newton: bool  # False: plain EM
    tolerance: float  # stop once the gradient promises less gain than this
    max_passes: int


class Solution(NamedTuple):
    """Starting values going in, the maximum coming out. Cells that start with no weight are skipped."""

    weights: np.ndarray  # (cell, model); NaN for a model that is absent from the cell
    spread: np.ndarray  # (cell, parameter), as the family defines them
    log_likelihood: np.ndarray  # (cell,)
    objective: np.ndarray  # (cell,): with the priors
    passes: np.ndarray  # (cell,): over the data; negative where it did not converge
    trace: np.ndarray  # (cell, iteration) log-likelihoods; may have no columns


class Work(NamedTuple):
    """Scratch for one cell. K members, P spread parameters, of which D bear on any one member."""

    s: np.ndarray  # (time,) padded sample weights
    present: np.ndarray  # (K, time) 1 or 0, filled only where members are missing
    w: np.ndarray  # (K,) member weights
    share: np.ndarray  # (K,) each member's part of its group's weight
    density: np.ndarray  # (K, span) g, up to a factor common to a row
    inverse: np.ndarray  # (span,) 1 / sum_k w g
    root: np.ndarray  # (span,)
    score: np.ndarray  # (P, span) sum_k z dlog g / dtheta, with z = w g / sum w g
    mass: np.ndarray  # (K,) sum_t s g / sum w g
    exposure: np.ndarray  # (K,) what mass is at the maximum of the likelihood
    cross: np.ndarray  # (K, D) sum_t s (g / sum w g) dlog g / dtheta
    second: np.ndarray  # (P, P) sum_tk s z (d2 g / dtheta2) / g
    information: np.ndarray  # (P,) the curvature that EM's own step in theta uses
    rows: np.ndarray  # (K + P, span) in single precision: curvature steers the search but does not move its end
    gram: np.ndarray  # (K + P, K + P)
    vectors: np.ndarray  # (9, unknown)
    curvature: np.ndarray  # (unknown, unknown)
    factor: np.ndarray  # (unknown + 3, unknown)
    pinned: np.ndarray  # (2, unknown)


def padded(times: int) -> int:
    """The length of scratch rows for a record of this length."""
    return -(-times // LANES) * LANES


def aligned(*shape: int, dtype: type = np.float64) -> np.ndarray:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


def workspace(problem: Problem, parameters: int, per_member: int) -> Work:
    """Scratch for `maximise`, for a family with these many spread parameters in all and per member."""
    _, members, times = problem.mean.shape
    times, unknowns = padded(times), int(problem.group.max()) + 1 + parameters
    span, rows = min(times, SPAN), -(-(members + parameters) // 4) * 4
    return Work(
        aligned(times),
        np.empty((members, times), np.uint8),
        np.zeros(members),
        np.zeros(members),
        aligned(members, span),
        aligned(span),
        aligned(span),
        aligned(parameters, span),
        np.zeros(members),
        np.zeros(members),
        np.zeros((members, per_member)),
        np.zeros((parameters, parameters)),
        np.zeros(parameters),
        aligned(rows, span, dtype=np.float32),
        np.zeros((rows, rows)),
        np.zeros((9, unknowns)),
        np.zeros((unknowns, unknowns)),
        np.zeros((unknowns + 3, unknowns)),
        np.zeros((2, unknowns), np.int64),
    )


def prepare(family: Any, problem: Problem, cell: int, work: Work) -> Any:
    """Hook: fill the family's scratch for a cell. Returns the part of the log-likelihood that no parameter moves."""
    raise NotImplementedError


def densities(family: Any, problem: Problem, start: int, n: int, theta: np.ndarray, work: Work) -> Any:
    """Hook: fill `work.density` for a span. Returns sum_t s log(the factor taken out of row t)."""
    raise NotImplementedError


def moments(family: Any, problem: Problem, start: int, n: int, theta: np.ndarray, work: Work) -> Any:
    """Hook: fill `work.score`, and add a span to `work.mass`, `cross`, `second` and `information`."""
    raise NotImplementedError


def restrain(family: Any, cell: int, theta: np.ndarray, low: np.ndarray, high: np.ndarray, prior: np.ndarray) -> Any:
    """Hook: fill the box for the next step in theta, and the log prior's slope and curvature. Returns that prior."""
    raise NotImplementedError


def implements(hook: Callable[..., Any], family: type) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function as what `hook` does when its first argument is of this named-tuple class."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def choose(*args: Any) -> Callable[..., Any] | None:
            return function if args[0].instance_class is family else None

        overload(hook, jit_options=cast(Any, HELPER_OPTIONS), strict=False)(choose)
        return function

    return register


@helper
def _add_gram(rows: np.ndarray, first: int, count: int, n: int, sign: float, gram: np.ndarray) -> None:
    """Add the rows' inner products to the lower triangle, two rows by four at a time to keep them in registers."""
    for i in range(first - first % 2, count, 2):
        a, b = rows[i], rows[i + 1]
        for j in range(first - first % 4, i + 1, 4):
            p, q, r, s = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            ap = aq = ar = az = bp = bq = br = bz = np.float32(0)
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
    _add_gram(work.rows, 0 if free_weights else members, members + parameters, n, 1.0, work.gram)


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
        _add_gram(work.rows, 0, members, n, -1.0, work.gram)
    return log_likelihood


@helper
def _evaluate(family: Any, problem: Problem, x: np.ndarray, gaps: bool, curved: bool, work: Work) -> float:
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
def _fold_curvature(problem: Problem, size: float, gaps: bool, work: Work) -> None:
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


@helper
def _log_prior(x: np.ndarray, alpha: np.ndarray, groups: int) -> float:
    total = 0.0
    for g in range(groups):
        total += alpha[g] * log(larger(x[g], LEAST_WEIGHT))
    return total


@helper
def _move(origin: np.ndarray, step: np.ndarray, length: float, groups: int, x: np.ndarray) -> None:
    total = 0.0
    for i in range(len(x)):
        x[i] = origin[i] + length * step[i]
        total += x[i] if i < groups else 0.0
    for g in range(groups):
        x[g] /= total


@helper
def _even_out_twins(work: Work, size: float, groups: int, x: np.ndarray, alpha: np.ndarray) -> None:
    """Without a prior, the likelihood cannot tell identical models apart. Give them equal weights."""
    curvature, gradient, twins = work.curvature, work.vectors[2], work.pinned[0]
    for g in range(groups):
        count, total = 0, 0.0
        for j in range(g, groups if alpha[g] == 0 and x[g] > 0 else g):
            apart = curvature[g, g] + curvature[j, j] - 2 * curvature[g, j]
            if x[j] > 0 and abs(gradient[g] - gradient[j]) < 1e-6 * size and abs(apart) < 1e-5 * curvature[g, g]:
                twins[count] = j
                count, total = count + 1, total + x[j]
        for i in range(count):
            x[twins[i]] = total / count


@helper
def _maximise_cell(family: Any, problem: Problem, cell: int, solution: Solution, work: Work) -> None:
    weights, vectors, curvature = solution.weights[cell], work.vectors, work.curvature
    x, origin, gradient, step, em_step = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    low, high, metric, alpha = vectors[5], vectors[6], vectors[7], vectors[8]
    members, parameters = len(weights), len(work.score)
    groups, spread_prior = len(x) - parameters, work.factor[:2]
    size, gaps = enter(problem, cell, weights, work)
    vectors.fill(0.0)
    pseudo_total = 0.0
    for k in range(members):
        if weights[k] >= 0:
            x[problem.group[k]] += larger(weights[k], LEAST_WEIGHT)
            count = larger(problem.pseudo_counts[cell, k], LEAST_COUNT if gaps and problem.free_weights else 0.0)
            alpha[problem.group[k]] += count * work.share[k]
            pseudo_total += count * work.share[k]
    for p in range(parameters):
        x[groups + p] = solution.spread[cell, p]
    _move(x, step, 0.0, groups, x)
    constant = prepare(family, problem, cell, work)
    tolerance = max(problem.tolerance, 1e-13 * size)

    # Each round evaluates one point. A Newton step that gained nothing is shortened, and at last replaced by EM's.
    best, log_likelihood, length, iteration, passes, converged = -np.inf, np.nan, 0.0, 0, 0, False
    while passes < problem.max_passes and not converged:
        curved = problem.newton and (passes > 0 or not problem.free_weights)
        value = constant + _evaluate(family, problem, x, gaps, curved, work)
        passes += 1
        prior = restrain(family, cell, x[groups:], low[groups:], high[groups:], spread_prior)
        objective = value + prior + _log_prior(x, alpha, groups)
        if length > 0 and not objective >= best - 0.01 * tolerance:
            length = 0.3 * length if length > 0.05 else 0.0
            _move(origin, step if length > 0 else em_step, length if length > 0 else 1.0, groups, x)
            continue
        gained, best, log_likelihood = objective - best, objective, value
        if iteration < solution.trace.shape[1]:
            solution.trace[cell, iteration] = value
        iteration += 1

        for i in range(len(x)):
            origin[i], gradient[i], metric[i] = x[i], 0.0, 0.0
        for k in range(members):
            g = problem.group[k]
            exposure = work.exposure[k] if gaps else size
            gradient[g] += work.share[k] * (work.mass[k] - exposure)
            metric[g] += work.share[k] * exposure
            for d in range(work.cross.shape[1]):
                gradient[groups + problem.slot[k] + d] += work.w[k] * work.cross[k, d]
        if curved:
            _fold_curvature(problem, size + pseudo_total, gaps, work)
        for g in range(groups):
            em_step[g] = low[g] = high[g] = 0.0
            if x[g] > 0 and problem.free_weights:
                barrier = alpha[g] / x[g]
                gradient[g] += barrier - pseudo_total
                em_step[g] = larger(x[g] * gradient[g] / (metric[g] + pseudo_total), LEAST_WEIGHT - x[g])
                low[g], high[g] = smaller(0.0, LEAST_WEIGHT + (0.05 * x[g] if alpha[g] > 0 else 0.0) - x[g]), 1.0
                if gradient[g] > metric[g] + pseudo_total:  # Newton's step only doubles a starved weight
                    low[g] = smaller(em_step[g], 0.5)
                if alpha[g] > 0:  # the prior's curvature as a primal-dual method takes it: exact in one dimension
                    curvature[g, g] += larger(barrier - gradient[g], 0.3 * barrier) / x[g]
            curvature[g, g] += 1e-6 * abs(curvature[g, g]) + 1e-9
            metric[g] = 0.03 * (metric[g] + pseudo_total) / (x[g] + 1e-30 if gaps else 1.0)
        for p in range(parameters):
            i = groups + p
            if not problem.free_spread or work.information[p] < 1e-9 * size * (parameters > work.cross.shape[1]):
                low[i] = high[i] = 0.0
            gradient[i] += spread_prior[0, p]
            metric[i] = work.information[p] + spread_prior[1, p] + 1e-30
            curvature[i, i] += spread_prior[1, p] + 1e-9 * metric[i]
            em_step[i] = smaller(larger(gradient[i] / (work.cross.shape[1] * metric[i]), low[i]), high[i])
            metric[i] *= 0.1

        length = 0.0
        if curved:
            gain, exact = box_step(gradient, curvature, metric, low, high, step, work.pinned, work.factor)
            converged = abs(gain) < (tolerance if exact else 1e-3 * tolerance)
            length = 1.0 if gain > 0 else 0.0
            if converged:  # so small a step needs no pass to confirm it
                _move(origin, step, length, groups, x)
                if problem.free_weights:
                    _even_out_twins(work, size, groups, x, alpha)
                best += length * gain
                prior = restrain(family, cell, x[groups:], low[groups:], high[groups:], spread_prior)
                log_likelihood = best - prior - _log_prior(x, alpha, groups)
        elif not problem.newton:
            converged = abs(gained) < tolerance
        if not converged:
            _move(origin, step if length > 0 else em_step, 1.0, groups, x)

    end = x if converged else origin
    for k in range(members):
        if weights[k] >= 0:
            total = end[problem.group[k]]
            weights[k] = total * work.share[k] if total > 2 * LEAST_WEIGHT else 0.0
    for p in range(parameters):
        solution.spread[cell, p] = end[groups + p]
    solution.log_likelihood[cell], solution.objective[cell] = log_likelihood, best
    solution.passes[cell] = passes if converged else -passes


@helper
def maximise(family: Any, problem: Problem, solution: Solution, work: Work) -> None:
    """Climb from `solution` to the nearest maximum in every cell, each on its own."""
    for cell in range(len(solution.weights)):
        wanted = False
        for weight in solution.weights[cell]:
            wanted |= weight > 0
        if wanted:
            _maximise_cell(family, problem, cell, solution, work)
