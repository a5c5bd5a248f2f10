"""What cross-validation needs of normal mixtures, in few passes: the spread for fixed weights, and the main scores."""

import math

import numpy as np
from numpy.polynomial import Polynomial

from climbma.kernels.compiling import helper, inlined, kernel
from climbma.kernels.special import exp, larger, smaller

SPAN = 128
F = np.float32
ZERO, HALF, ONE, FAR, HUGE = F(0), F(0.5), F(1), F(8), F(1e30)
LEAST_SIGMA = 1e-20


def _eighth_root(values: np.ndarray) -> tuple[np.float32, ...]:
    """The polynomial, highest term first, whose power -8 is within 1e-7 of these falling values on `_Z`."""
    series = Polynomial.fit(_Z, values**-0.125, 8, w=values**1.125 + 1e-9)
    return tuple(map(F, series.convert().coef[::-1]))


_Z = np.linspace(0, 6.5, 400)
_ABOVE = np.array([0.5 * math.erfc(z / math.sqrt(2)) for z in _Z])
_TAIL = _eighth_root(_ABOVE)
_SLOPE = tuple(F(8 * (8 - i) * c) for i, c in enumerate(_TAIL[:-1]))
_EXCESS = _eighth_root(2 * (np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi) - _Z * _ABOVE))


@inlined
def _low_terms(c: tuple[np.float32, ...], z: np.float32, zz: np.float32) -> np.float32:
    """A polynomial's last eight terms, in pairs that do not wait for each other."""
    return (c[-1] + c[-2] * z + (c[-3] + c[-4] * z) * zz) + (c[-5] + c[-6] * z + (c[-7] + c[-8] * z) * zz) * (zz * zz)


@inlined
def _falling(c: tuple[np.float32, ...], z: np.float32) -> tuple[np.float32, np.float32]:
    """The powers -1 and -8 of a polynomial."""
    zz = z * z
    root = ONE / (_low_terms(c, z, zz) + c[0] * (zz * zz) * (zz * zz))
    fourth = (root * root) * (root * root)
    return root, fourth * fourth


@inlined
def _distance(z: np.float32) -> np.float32:
    """E|Z - z| for a standard normal Z."""
    return abs(z) + _falling(_EXCESS, smaller(abs(z), FAR))[1]


@inlined
def _cdf_pdf(z: np.float32) -> tuple[np.float32, np.float32]:
    far = smaller(abs(z), FAR)
    root, tail = _falling(_TAIL, far)
    return (ONE - tail if z > 0 else tail), tail * root * _low_terms(_SLOPE, far, far * far)


@helper
def _crps_mean_pit(w: np.ndarray, d: np.ndarray, s: np.ndarray, common: bool, n: int, out: np.ndarray) -> None:
    """Fill out[0], out[1] and out[3] for components with weights w, means d and spreads s, observed at 0."""
    crps, mean, pit = out[0], out[1], out[3]
    for t in range(n):
        crps[t] = mean[t] = pit[t] = ZERO
    for k in range(len(w)):
        wk, dk, sk = w[k], d[k], s[k]
        for t in range(n):
            z = dk[t] if common else dk[t] / sk[t]
            crps[t] += sk[t] * wk[t] * (_distance(z) - wk[t] * F(1 / math.sqrt(math.pi)))
            pit[t] += wk[t] * _cdf_pdf(-z)[0]
            mean[t] += wk[t] * dk[t]
        for j in range(k):
            wj, dj, sj = w[j], d[j], s[j]
            for t in range(n if common else 0):
                crps[t] -= F(math.sqrt(2)) * wk[t] * wj[t] * _distance((dk[t] - dj[t]) * F(math.sqrt(0.5)))
            for t in range(0 if common else n):
                pair = np.sqrt(sk[t] * sk[t] + sj[t] * sj[t])
                crps[t] -= pair * wk[t] * wj[t] * _distance((dk[t] - dj[t]) / pair)


@helper
def _median(w: np.ndarray, d: np.ndarray, s: np.ndarray, common: bool, n: int, out: np.ndarray) -> None:
    """Fill out[2] by Newton's method from the mean, bisecting whenever a step would leave the bracket."""
    x, low, high, cdf, pdf = out[2], out[4], out[5], out[6], out[7]
    for t in range(n):
        x[t], low[t], high[t] = out[1, t], HUGE, -HUGE
    for k in range(len(w) if len(w) > 1 else 0):
        wk, dk = w[k], d[k]
        for t in range(n):
            low[t] = smaller(dk[t] if wk[t] > 0 else HUGE, low[t])
            high[t] = larger(dk[t] if wk[t] > 0 else -HUGE, high[t])
    for iteration in range(100 if len(w) > 1 else 0):
        for t in range(n):
            cdf[t], pdf[t] = -HALF, ZERO
        for k in range(len(w)):
            wk, dk, sk = w[k], d[k], s[k]
            for t in range(n):
                inverse = ONE if common else ONE / sk[t]
                below, density = _cdf_pdf((x[t] - dk[t]) * inverse)
                cdf[t] += wk[t] * below
                pdf[t] += wk[t] * density * inverse
        unfinished = 0
        for t in range(n):
            under, over = (x[t] if cdf[t] < 0 else low[t]), (high[t] if cdf[t] < 0 else x[t])
            step = cdf[t] / pdf[t]
            inside = (x[t] - step >= under) & (x[t] - step <= over)
            close, moving = inside & (abs(step) < F(0.004)), low[t] < high[t]
            trusted = close | (inside & (iteration < 6 or iteration % 2 == 0))
            moved = (x[t] - step if trusted else HALF * (under + over)) if moving else x[t]
            done = close | (not moving) | (over - under <= F(1e-6) * abs(over))
            x[t], low[t], high[t] = moved, (moved if done else under), (moved if done else over)
            unfinished += not done
        if unfinished == 0:
            break


@kernel
def main_scores(
    weights: np.ndarray, means: np.ndarray, sigma: np.ndarray, y: np.ndarray, common: bool, out: np.ndarray
) -> None:
    """Fill out (4, cell, time) with the CRPS, the errors of the mean and of the median, and P(X <= y).

    Means are first taken about y, in units of the cell's widest sigma, so single precision leaves 1e-6 of that.
    Values of several cells stand side by side in the scratch, since a fold may hold out only a few times.
    """
    cells, members, times = means.shape
    w, d, s = np.zeros((members, SPAN), F), np.zeros((members, SPAN), F), np.ones((members, SPAN), F)
    found, unit, flat = np.zeros((8, SPAN), F), np.ones(SPAN), out.reshape(4, -1)
    cell = start = 0
    for first in range(0, cells * times, SPAN):
        filled = 0
        while filled < SPAN and cell < cells:
            n, widest = min(SPAN - filled, times - start), LEAST_SIGMA
            for k in range(members):
                widest = larger(sigma[cell, k], widest)
            inverse, source, place = 1 / widest, np.uint64(start), np.uint64(filled)
            for k in range(members):
                for t in range(np.uint64(n)):
                    w[k, place + t] = weights[cell, k, source + t]
                    offset = (means[cell, k, source + t] - y[cell, source + t]) * inverse
                    d[k, place + t] = larger(smaller(offset, 1e30), -1e30) if offset == offset else 0.0
                if not common:
                    s[k, filled : filled + n] = larger(sigma[cell, k] * inverse, 1e-6)
            unit[filled : filled + n] = widest
            filled, start = filled + n, start + n
            cell, start = (cell + 1, 0) if start == times else (cell, start)
        _crps_mean_pit(w, d, s, common, w.shape[1], found)
        _median(w, d, s, common, w.shape[1], found)
        for i in range(4):
            given, taken = found[i], flat[i, first:]
            for t in range(filled):
                taken[t] = given[t] * (unit[t] if i < 3 else 1.0)


@kernel
def common_variance(
    mean: np.ndarray, target: np.ndarray, s: np.ndarray, weights: np.ndarray, floor: np.ndarray, variance: np.ndarray
) -> None:
    """Move `variance` (cell,) to that of greatest likelihood for fixed weights, to about 1e-6.

    There the mean of e = residual**2 / (2 variance) under the posterior is 1/2. Its logarithm is nearly linear in
    that of the variance, with a slope that the posterior variance of e gives, so Newton's method needs few passes.
    """
    cells, members, times = mean.shape
    squares, least = np.empty((members, times)), np.empty(times)
    mass, first, second = np.empty(times), np.empty(times), np.empty(times)
    for cell in range(cells):
        y, counts = target[cell], s[cell]
        least.fill(1e200)
        for k in range(members):
            row, own = mean[cell, k], squares[k]
            for t in range(times if weights[cell, k] > 0 else 0):
                own[t] = smaller((y[t] - row[t]) ** 2, 1e200)
                least[t] = smaller(own[t], least[t])
        for _ in range(100 if variance[cell] > 0 else 0):
            half = 0.5 / variance[cell]
            for t in range(times):
                mass[t] = first[t] = second[t] = 0.0
            for k in range(members):
                own, weight = squares[k], weights[cell, k]
                for t in range(times if weight > 0 else 0):
                    e = smaller(half * (own[t] - least[t]), 200.0)
                    g = weight * exp(-e)
                    mass[t], first[t], second[t] = mass[t] + g, first[t] + g * e, second[t] + g * e * e
            level = spread = total = 0.0
            for t in range(times):
                count, inverse = (counts[t] if least[t] < 1e200 else 0.0), 1 / mass[t]
                average = first[t] * inverse
                level += count * (average + smaller(half * least[t], 1e100))
                spread += count * (second[t] * inverse - average * average)
                total += count
            step = np.log(2 * level / total) / larger(1 - spread / level, 0.2)
            before = variance[cell]
            variance[cell] = larger(before * np.exp(larger(smaller(step, 3.0), -3.0)), floor[cell])
            if not abs(variance[cell] / before - 1) > 0.005:
                break
