"""What a mixture of gammas, each with a probability of zero, says. Values are on the transformed scale."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from climbma.kernels import streams
from climbma.kernels.compiling import helper, implements, kernel
from climbma.kernels.families import quantiles
from climbma.kernels.families.quantiles import BEND, CDF, GUESS, HIGH, LOW, PDF
from climbma.kernels.special import (
    LARGE_SHAPE,
    exp,
    gamma_cdf,
    gamma_peak,
    gamma_reach,
    larger,
    log,
    smaller,
)

NODES = 16
_X, _W = legendre.leggauss(NODES)
# Row j integrates, from -1 to each node, the polynomial that is 1 at node j and 0 at the others.
_RUNNING = np.array(
    [
        legendre.legval(_X, legendre.legint(c, lbnd=-1))
        for c in legendre.legvander(_X, NODES - 1) * np.outer(_W, np.arange(NODES) + 0.5)
    ]
)
QUADRATURE = np.vstack([_X + 1, _W, _RUNNING]) / 2  # on (0, 1)
ABSCISSA, WEIGHT, RUNNING = range(3)  # its rows; the running integrals take the rest
TAIL = 14.0  # a component counts where its log density is within this of its peak
# Rows of a table of components in s = log u: the gamma's shape, the place and log height of its peak, where it starts
# and ends, the widest panel that resolves it, and its rate.
SHAPE, CENTRE, HEIGHT, START, END, WIDTH, RATE = range(7)


class GammaMixture(NamedTuple):
    """Finite everywhere: a missing member has weight 0."""

    weights: np.ndarray  # (cell, model, time): of each gamma, so that they sum to 1 - zero
    mean: np.ndarray  # (cell, model, time)
    shape: np.ndarray  # (cell, model, time)
    zero: np.ndarray  # (cell, time): the probability of zero
    scratch: np.ndarray  # (6, quantiles.SPAN)


@implements(quantiles.cumulate, GammaMixture)
def _cumulate(mixture: GammaMixture, cell: int, start: int, x: np.ndarray, sums: np.ndarray) -> None:
    """The series of `gamma_cdf`, summed for a row of times at once."""
    sums.fill(0.0)
    cdf, pdf, bend, n = sums[CDF], sums[PDF], sums[BEND], len(x)
    term, total, reduced, front = mixture.scratch[0], mixture.scratch[1], mixture.scratch[2], mixture.scratch[3]
    for t in range(n):
        cdf[t] = mixture.zero[cell, start + t]
    for k in range(mixture.mean.shape[1]):
        w, mean, shape = mixture.weights[cell, k, start:], mixture.mean[cell, k, start:], mixture.shape[cell, k, start:]
        large = 0
        for t in range(n):
            a, at = shape[t], larger(x[t], 1e-200 * mean[t])
            ratio = smaller(at / mean[t], 1e100)
            front[t] = w[t] * exp(a * (log(ratio) - ratio + 1) + gamma_peak(a)[0]) if x[t] > 0 else 0.0
        for t in range(n):
            a, inverse = shape[t], 1 / larger(x[t], 1e-200 * mean[t])
            scaled = a * x[t] / mean[t]
            pdf[t] += front[t] * inverse
            bend[t] += front[t] * inverse * (a - 1 - scaled) * inverse
            summed = (scaled < gamma_reach(a)) & (a <= LARGE_SHAPE) & (front[t] > 1e-100)
            reduced[t], term[t], total[t] = (scaled if summed else 0.0), 1.0, 1.0
            large += a > LARGE_SHAPE
        count, unfinished = 0.0, 1
        while unfinished:
            unfinished = 0
            for t in range(n):  # four terms for one division
                y, a = reduced[t], shape[t] + count
                b, c, d = a + 2, a + 3, a + 4
                common = term[t] * y / ((a + 1) * b * c * d)
                total[t] += common * (((b + y) * c + y * y) * d + y * y * y)
                last = common * y * y * y
                term[t] = last if last > 1e-14 * total[t] else 0.0
                unfinished += term[t] > 0
            count += 4
        for t in range(n):
            beyond = w[t] if x[t] > mean[t] else 0.0
            total[t] = front[t] * total[t] / shape[t] if reduced[t] > 0 else beyond
        for t in range(n if large else 0):
            if shape[t] > LARGE_SHAPE:
                total[t] = w[t] * gamma_cdf(shape[t], shape[t] * x[t] / mean[t])
        for t in range(n):
            cdf[t] += total[t]


@implements(quantiles.bracket, GammaMixture)
def _bracket(
    mixture: GammaMixture,
    cell: int,
    start: int,
    level: float,
    z: float,
    n: int,
    bounds: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """The guess is the quantile of one gamma with the mean and variance of the mixture's wet part."""
    for t in range(n):
        wet = first = second = reach = 0.0
        for k in range(mixture.mean.shape[1]):
            w, mean, a = (
                mixture.weights[cell, k, start + t],
                mixture.mean[cell, k, start + t],
                mixture.shape[cell, k, start + t],
            )
            wet, first, second = wet + w, first + w * mean, second + w * mean * mean * (1 + 1 / a)
            reach = larger(mean * gamma_reach(a) / a if w > 0 else 0.0, reach)
        zero = mixture.zero[cell, start + t]
        guess = 0.0
        if level > zero and wet > 0:
            p, mean = (level - zero) / wet, first / wet
            a = 1 / larger(second * wet / first**2 - 1, 1e-12)
            score = 0.6 * log(p / larger(1 - p, 1e-16)) if zero > 1e-3 else z  # the logit is nearly the probit
            guess = mean * larger(1 - 1 / (9 * a) + score / (3 * math.sqrt(a)), 0.0) ** 3
            if guess < 0.2 * mean:  # near zero the distribution function is a power
                guess = mean / a * math.exp((math.log(p) + math.lgamma(a + 1)) / a)
            guess = larger(guess, 1e-100 * mean)  # beside a far larger component that power underflows
        bounds[GUESS, t], bounds[LOW, t], bounds[HIGH, t] = smaller(guess, reach), 0.0, reach if guess > 0 else 0.0


@kernel
def gamma_mixture_cdf(mixture: GammaMixture, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """P(X <= x) for x >= 0 (cell, time)."""
    quantiles.fill_cdf(mixture, x, out, scratch)


@kernel
def gamma_quantile(mixture: GammaMixture, level: float, z: float, out: np.ndarray, scratch: np.ndarray) -> None:
    """The quantile at one level: 0 at levels up to the probability of zero."""
    quantiles.fill_quantile(mixture, level, z, out, scratch)


@helper
def _crps(
    table: np.ndarray, count: int, zero: float, y: float, root: float, rule: np.ndarray, rows: np.ndarray
) -> float:
    """The integral of (F(x) - [x >= y**root])**2 over x = u**root, by panels of Gauss's rule in s = log u.

    In s every component is a smooth bump. A panel is as wide as the narrowest bump in it allows, and F comes from
    the running integral of the density, so no incomplete gamma function is needed along the way.
    """
    shape, centre, height = table[SHAPE], table[CENTRE], table[HEIGHT]
    low, high, width = table[START], table[END], table[WIDTH]
    at, u, density, cdf = rows[0], rows[1], rows[2], rows[3]
    first, last, top = np.inf, -np.inf, -np.inf
    for k in range(count):
        first, last, top = min(first, low[k]), max(last, high[k]), max(top, centre[k])
    s, so_far = max(first, top - 16 / root), zero
    for k in range(count):
        if low[k] < s:
            so_far += exp(height[k] - gamma_peak(shape[k])[0]) * gamma_cdf(shape[k], shape[k] * exp(s - centre[k]))
    observed, edge = log(y) if y > 0 else -np.inf, exp(root * s)
    value = exp(root * observed) if y > 0 else 0.0
    total = so_far**2 * min(value, edge) + (1 - so_far) ** 2 * max(edge - value, 0.0)
    while s < last:
        end = min(s + 10 / root, last, observed if observed > s else np.inf)
        for k in range(count):
            end = min(end, max(low[k], s + width[k])) if high[k] > s else end
        step, jump = end - s, 1.0 if observed <= s else 0.0
        for j in range(len(at)):
            at[j] = s + step * rule[ABSCISSA, j]
            u[j], density[j], cdf[j] = exp(at[j]), 0.0, so_far - jump
        for k in range(count):
            if high[k] > s and low[k] < end:
                a, rate, offset = shape[k], table[RATE, k], height[k] + shape[k] * (1 - centre[k])
                for j in range(len(at)):
                    density[j] += exp(offset + a * at[j] - rate * u[j])
        for i in range(len(at)):
            running, mass = rule[RUNNING + i], step * density[i]
            so_far += mass * rule[WEIGHT, i]
            for j in range(len(at)):
                cdf[j] += mass * running[j]
        part = 0.0
        for j in range(len(at)):
            part += rule[WEIGHT, j] * cdf[j] ** 2 * exp(root * at[j])
        total, s = total + root * step * part, end
    return total + max(value - exp(root * s), 0.0)


@kernel
def gamma_crps(mixture: GammaMixture, y: np.ndarray, root: float, rule: np.ndarray, out: np.ndarray) -> None:
    """The CRPS of X**root at y**root, for y >= 0 (cell, time). `rule` is `QUADRATURE`."""
    cells, members, times = mixture.mean.shape
    every, table = np.empty((RATE + 1, members, times)), np.empty((RATE + 1, members))
    rows = np.empty((4, rule.shape[1]))
    for cell in range(cells):
        for k in range(members):
            w, mean, shape = mixture.weights[cell, k], mixture.mean[cell, k], mixture.shape[cell, k]
            centre, height = every[CENTRE, k], every[HEIGHT, k]
            for t in range(times):
                centre[t], height[t] = log(mean[t]), log(w[t] + 1e-300) + gamma_peak(shape[t])[0]
            for t in range(times):
                reach = TAIL / shape[t]
                side = math.sqrt(2 * reach)
                every[SHAPE, k, t], every[RATE, k, t] = shape[t], shape[t] / mean[t]
                every[WIDTH, k, t] = 6.5 / math.sqrt(shape[t] + 3)
                every[START, k, t] = centre[t] - reach - smaller(side, 1.0)
                every[END, k, t] = centre[t] + log(1 + reach + side)
        for t in range(times):
            count = 0
            for k in range(members):
                if mixture.weights[cell, k, t] > 1e-9:
                    for field in range(RATE + 1):
                        table[field, count] = every[field, k, t]
                    count += 1
            if count and y[cell, t] >= 0:
                out[cell, t] = _crps(table, count, mixture.zero[cell, t], y[cell, t], root, rule, rows)
            else:
                out[cell, t] = y[cell, t] ** root


@kernel
def gamma_log_density(mixture: GammaMixture, y: np.ndarray, out: np.ndarray) -> None:
    """The log of the density at y above zero, and of the probability of zero at zero."""
    cells, members, times = mixture.mean.shape
    terms, total = np.empty((members, times)), np.empty(times)
    for cell in range(cells):
        peak, observed = out[cell], y[cell]
        peak.fill(-1e300)
        total.fill(0.0)
        for k in range(members):
            w, mean, shape, term = mixture.weights[cell, k], mixture.mean[cell, k], mixture.shape[cell, k], terms[k]
            for t in range(times):
                ratio = larger(observed[t] / mean[t], 1e-300)
                term[t] = shape[t] * (log(ratio) - ratio + 1) + gamma_peak(shape[t])[0] if w[t] > 0 else -1e300
                peak[t] = larger(term[t], peak[t])
        for k in range(members):
            w, term = mixture.weights[cell, k], terms[k]
            for t in range(times):
                total[t] += w[t] * exp(term[t] - peak[t])
        for t in range(times):
            peak[t] = peak[t] + np.log(total[t] / observed[t]) if observed[t] > 0 else np.log(mixture.zero[cell, t])


@kernel
def gamma_draws(mixture: GammaMixture, keys: np.ndarray, out: np.ndarray) -> None:
    """Fill out (cell, time, sample), each row from the stream of its own key (cell, time), which is used up."""
    members = mixture.mean.shape[1]
    weights = np.empty(members + 1)
    for cell in range(out.shape[0]):
        for t in range(out.shape[1]):
            state, weights[members] = keys[cell, t:], mixture.zero[cell, t]
            for k in range(members):
                weights[k] = mixture.weights[cell, k, t]
            for i in range(out.shape[2]):
                k = streams.choice(state, weights)
                if k == members:
                    out[cell, t, i] = 0.0
                else:
                    shape = mixture.shape[cell, k, t]
                    out[cell, t, i] = streams.gamma(state, shape) * mixture.mean[cell, k, t] / shape
