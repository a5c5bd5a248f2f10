"""The kernels of EMOS: its predictors, and Newton's method on the CRPS of a normal that may be censored."""

import math

import numpy as np

from climbma.kernels.compiling import helper, kernel
from climbma.kernels.solver.newton import box_step, dot
from climbma.kernels.special import larger, normal_cdf_pdf, smaller

LEAST_VARIANCE = 1e-8  # of the observations', for models that are all but perfect
TOLERANCE = 1e-5  # of the CRPS: the gain that a step still promises. The step then taken leaves about its square.
MOST_STEPS = 100
_ROOT_2, _INVERSE_ROOT_PI = math.sqrt(2), 1 / math.sqrt(math.pi)


@kernel
def predictors(
    x: np.ndarray, offset: np.ndarray, factor: np.ndarray, group: np.ndarray, means: np.ndarray, spread: np.ndarray
) -> None:
    """Fill means (cell, group, time) with each group's mean of offset + factor x, and spread with their variance.

    A missing group says what the members present do on average, and is NaN if there are none. The variance
    (cell, time) is NaN with under two members. A member whose factor is 0 or NaN is left out.
    """
    cells, members, times = x.shape
    counts, total, count = np.empty(means.shape[1:]), np.empty(times), np.empty(times)
    for cell in range(cells):
        squares, own = spread[cell], means[cell]
        for array in (total, count, squares):
            array.fill(0.0)
        own.fill(0.0)
        counts.fill(0.0)
        for k in range(members):
            row, a, b, sums, n = x[cell, k], offset[cell, k], factor[cell, k], own[group[k]], counts[group[k]]
            for t in range(times if b > 0 else 0):
                value = a + b * row[t]
                present, value = (1.0, value) if value == value else (0.0, 0.0)
                sums[t] += value
                n[t] += present
                total[t] += value
                count[t] += present
                squares[t] += value * value
        for t in range(times):
            total[t] /= count[t]
            variance = larger(squares[t] - count[t] * total[t] ** 2, 0.0) / (count[t] - 1)
            squares[t] = variance if count[t] > 1 else np.nan
        for g in range(len(own)):
            sums, n = own[g], counts[g]
            for t in range(times):
                sums[t] = sums[t] / n[t] if n[t] > 0 else total[t]


@helper
def _crps(
    theta: np.ndarray, design: np.ndarray, z: np.ndarray, zero: np.ndarray, s: np.ndarray, out: np.ndarray
) -> float:
    """The sum of s CRPS. Fills out with each row's derivatives by the mean m and variance v: m, v, mm, mv and vv.

    With u and l the standard scores of z and of zero, CRPS = sigma (g(u) - h(l)), where g(u) = u (2 Phi(u) - 1) +
    2 phi(u) - 1 / sqrt(pi), and h(l) is the integral of Phi**2 up to l. `zero` is empty if nothing is censored.
    """
    n, total = len(theta), 0.0
    by_m, by_v, mm, mv, vv, mean, sigma = out[0], out[1], out[2], out[3], out[4], out[5], out[6]
    spread, a, c, d = design[n - 1], theta[0], theta[n - 2], theta[n - 1]
    for t in range(len(z)):
        mean[t], sigma[t] = a, math.sqrt(c + d * spread[t])
    for i in range(1, n - 2):
        row, b = design[i], theta[i]
        for t in range(len(z) if b else 0):
            mean[t] += b * row[t]
    for t in range(len(z)):
        u = (z[t] - mean[t]) / sigma[t]
        cdf, pdf = normal_cdf_pdf(u)
        by_m[t], by_v[t] = 1 - 2 * cdf, 2 * pdf - _INVERSE_ROOT_PI
        mm[t], mv[t], vv[t] = 2 * pdf, 2 * pdf * u, 2 * pdf * u * u
        total += s[t] * sigma[t] * (by_v[t] - u * by_m[t])
    for t in range(len(zero)):
        u = smaller(larger((zero[t] - mean[t]) / sigma[t], -30.0), 1e6)
        cdf, pdf = normal_cdf_pdf(u)
        bend = 2 * cdf * pdf
        rest = bend - normal_cdf_pdf(_ROOT_2 * u)[0] * _INVERSE_ROOT_PI
        by_m[t] += cdf * cdf
        by_v[t] -= rest
        mm[t] -= bend
        mv[t] -= bend * u
        vv[t] -= bend * u * u
        total -= s[t] * sigma[t] * (u * cdf * cdf + rest)
    for t in range(len(z)):  # so far these are by sigma, and the second ones lack a factor of 1 / sigma
        half = 0.5 / sigma[t]
        weight = 2 * half * s[t]
        mm[t], mv[t], vv[t] = weight * mm[t], weight * half * mv[t], weight * half * half * (vv[t] - by_v[t])
        by_m[t], by_v[t] = s[t] * by_m[t], s[t] * half * by_v[t]
    return total


@kernel
def minimise(
    x: np.ndarray,
    spread: np.ndarray,
    z: np.ndarray,
    zero: np.ndarray,
    s: np.ndarray,
    free: np.ndarray,
    out: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Fill out (cell, group + 3) with the a, b >= 0, c > 0, d >= 0 of least CRPS for Normal(a + b x, c + d spread).

    Only the b and d that are `free` (cell, group + 3) leave 0. Rows with s = 0 count for nothing, and may be NaN.
    The search starts from the regression on the mean of x.
    """
    cells, groups, times = x.shape
    n = groups + 3
    design, rows, work = np.ones((n, times)), np.empty((7, times)), np.empty((4, times))
    curvature, scratch, pinned = np.empty((n, n)), np.empty((n + 3, n)), np.empty((2, n), np.int64)
    gradient, metric, low, high = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    step, trial = np.empty(n), np.empty(n)
    target, limit, common, weighted = work[0], work[1, : zero.shape[1]], work[2], work[3]
    for cell in range(cells):
        theta, weight, count = out[cell], s[cell], 0
        for t in range(times):
            used = weight[t] > 0
            target[t], design[n - 1, t], common[t] = (z[cell, t], spread[cell, t], 0.0) if used else (0.0, 0.0, 0.0)
        for t in range(len(limit)):
            limit[t] = zero[cell, t] if weight[t] > 0 else 0.0
        for i in range(1, n - 2):
            row, source, kept = design[i], x[cell, i - 1], free[cell, i]
            count += kept
            for t in range(times):
                row[t] = source[t] if kept and weight[t] > 0 else 0.0
                common[t] += row[t]
        size = dot(weight, design[0]) + 1e-300
        middle, level, xx, xz, zz = dot(weight, common) / size, dot(weight, target) / size, 1e-300, 0.0, 0.0
        for t in range(times):
            xx += weight[t] * (common[t] - middle) ** 2
            xz += weight[t] * (common[t] - middle) * (target[t] - level)
            zz += weight[t] * (target[t] - level) ** 2
        slope = larger(xz / xx, 0.0) if count else 0.0
        for i in range(1, n - 2):
            theta[i] = slope if free[cell, i] else 0.0
        theta[0], theta[n - 2], theta[n - 1] = level - slope * middle, larger((zz - slope * xz) / size, 1e-4), 0.0

        done, score = not zz > 0, _crps(theta, design, target, limit, weight, rows)
        for _ in range(0 if done else MOST_STEPS):
            for i in range(n):
                gradient[i] = -dot(design[i], rows[0 if i < n - 2 else 1])
                held = not free[cell, i] or (i > 0 and theta[i] == 0 and gradient[i] <= 0)
                low[i], high[i] = (0.0, 0.0) if held else (-theta[i], 1e3)
            # The CRPS is far from quadratic in the variance, so one step may take only a share of it.
            low[0], low[n - 2] = -1e3, larger(-0.9 * theta[n - 2], LEAST_VARIANCE - theta[n - 2])
            curvature.fill(0.0)
            for i in range(n):
                row = design[i]
                for j in range(i + 1 if high[i] else 0):
                    if j == 0 or j == n - 2:
                        second = rows[2 + (i >= n - 2) + (j >= n - 2)]
                        for t in range(times):
                            weighted[t] = row[t] * second[t]
                    if high[j]:
                        curvature[i, j] = curvature[j, i] = dot(weighted, design[j])
                curvature[i, i] += 1e-9 * size
                metric[i] = abs(curvature[i, i]) + 0.01 * size
            gain, _ = box_step(gradient, curvature, metric, low, high, step, pinned, scratch)
            done, length, better = not gain > TOLERANCE * score + 1e-9 * size, 1.0, False
            while not better and length > 1e-6:
                for i in range(n):
                    trial[i] = theta[i] + length * step[i] if i == 0 else larger(theta[i] + length * step[i], 0.0)
                found = score if done else _crps(trial, design, target, limit, weight, rows)
                better, length = done or found < score, 0.3 * length
            for i in range(n if better else 0):
                theta[i] = trial[i]
            done, score = done or not better, found
            if done:
                break
        converged[cell] = done
