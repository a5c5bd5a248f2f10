"""What a mixture of normals says: its distribution function, quantiles, scores and draws."""

import math
from typing import NamedTuple

import numpy as np

from climbma.kernels import streams
from climbma.kernels.compiling import implements, kernel
from climbma.kernels.families import quantiles
from climbma.kernels.families.quantiles import BEND, CDF, GUESS, HIGH, LOW, PDF
from climbma.kernels.special import LOG_ROOT_2PI, exp, larger, log, mean_distance, normal_cdf_pdf, smaller

SPAN = 256


class NormalMixture(NamedTuple):
    """Finite everywhere: a missing member has weight 0."""

    weights: np.ndarray  # (cell, model, time)
    mean: np.ndarray  # (cell, model, time)
    sigma: np.ndarray  # (cell, model), above zero


@kernel
def arrange(weights: np.ndarray, means: np.ndarray, centre: np.ndarray, width: np.ndarray, out: NormalMixture) -> None:
    """Fill `out` with the mixtures (cell, model, time) about `centre`, in units of `width`.

    The centre is the component nearest to zero, so that a wild one costs the others no digits.
    The width is raised to the rounding of the centre, if that is more. Where `out` has a single row,
    the cells stand in it one after another, so that vector loops stay long however short the record.
    """
    cells, members, times = means.shape
    flat_w, flat_mean = weights.reshape(-1), means.reshape(-1)
    to_w, to_mean = out.weights.reshape(-1), out.mean.reshape(-1)
    inverse, length = np.empty(times), out.mean.shape[2]
    for cell in range(cells):
        middle, own = centre[cell], width[cell]
        middle.fill(np.inf)
        for k in range(members):
            source = np.uint64((cell * members + k) * times)
            for t in range(np.uint64(times)):
                mean = flat_mean[source + t]
                middle[t] = mean if (flat_w[source + t] > 0) & (abs(mean) < abs(middle[t])) else middle[t]
        for t in range(times):
            middle[t] = middle[t] if middle[t] < np.inf else 0.0
            own[t] = larger(own[t], 1e-14 * abs(middle[t]) + 1e-100)
            inverse[t] = 1 / own[t]
        first = cell * times if len(out.mean) == 1 else cell * members * length
        for k in range(members):
            source, place = np.uint64((cell * members + k) * times), np.uint64(first + k * length)
            for t in range(np.uint64(times)):
                weight = flat_w[source + t]
                to_w[place + t] = weight
                to_mean[place + t] = (flat_mean[source + t] - middle[t]) * inverse[t] if weight > 0 else 0.0


@implements(quantiles.cumulate, NormalMixture)
def _cumulate(mixture: NormalMixture, cell: int, start: int, x: np.ndarray, sums: np.ndarray) -> None:
    sums.fill(0.0)
    cdf, pdf, bend = sums[CDF], sums[PDF], sums[BEND]
    for k in range(mixture.sigma.shape[1]):
        w, mean, inverse = mixture.weights[cell, k, start:], mixture.mean[cell, k, start:], 1 / mixture.sigma[cell, k]
        for t in range(len(x)):
            z = (x[t] - mean[t]) * inverse
            below, density = normal_cdf_pdf(z)
            density *= w[t] * inverse
            cdf[t], pdf[t], bend[t] = cdf[t] + w[t] * below, pdf[t] + density, bend[t] - density * z * inverse


@implements(quantiles.bracket, NormalMixture)
def _bracket(
    mixture: NormalMixture,
    cell: int,
    start: int,
    level: float,
    z: float,
    n: int,
    bounds: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """The quantile lies among those of the components. The guess is Cornish and Fisher's, from four moments."""
    guess, low, high = bounds[GUESS], bounds[LOW], bounds[HIGH]
    second, third, fourth = scratch[0], scratch[1], scratch[2]
    for t in range(n):
        guess[t], low[t], high[t], second[t], third[t], fourth[t] = 0.0, 1e200, -1e200, 0.0, 0.0, 0.0
    for k in range(mixture.sigma.shape[1]):
        w, mean, sigma = mixture.weights[cell, k, start:], mixture.mean[cell, k, start:], mixture.sigma[cell, k]
        for t in range(n):
            own = mean[t] + z * sigma
            guess[t] += w[t] * mean[t]
            low[t], high[t] = (
                smaller(own if w[t] > 0 else 1e200, low[t]),
                larger(own if w[t] > 0 else -1e200, high[t]),
            )
    for k in range(mixture.sigma.shape[1]):
        w, mean, v = mixture.weights[cell, k, start:], mixture.mean[cell, k, start:], mixture.sigma[cell, k] ** 2
        for t in range(n):
            apart = mean[t] - guess[t]
            square = apart * apart
            second[t] += w[t] * (square + v)
            third[t] += w[t] * apart * (square + 3 * v)
            fourth[t] += w[t] * (square * (square + 6 * v) + 3 * v * v)
    c = smaller(larger(z, -3.0), 3.0)
    for t in range(n):
        spread = math.sqrt(second[t])
        inverse = 1 / spread
        skew, excess = third[t] * inverse**3, fourth[t] * inverse**4 - 3
        lean = skew * (c * c - 1) / 6 + excess * c * (c * c - 3) / 24 - skew * skew * c * (2 * c * c - 5) / 36
        guess[t] = smaller(larger(guess[t] + spread * (z + smaller(larger(lean, -0.3), 0.3)), low[t]), high[t])


@kernel
def standardise(apart: np.ndarray, width: np.ndarray, out: np.ndarray) -> None:
    """Lay out distances from the centre (cell, time) as `arrange` does the means. NaN stays, and infinity is finite."""
    given, unit, rows, used = apart.reshape(-1), width.reshape(-1), len(out), apart.size // len(out)
    for row in range(rows):
        values, widths, z = given[row * used :], unit[row * used :], out[row]
        for t in range(used):
            z[t] = smaller(1e120, larger(-1e120, values[t] / widths[t]))
        z[used:].fill(0.0)


@kernel
def normal_cdf(mixture: NormalMixture, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """P(X <= x) for x (cell, time)."""
    quantiles.fill_cdf(mixture, x, out, scratch)


@kernel
def normal_quantile(mixture: NormalMixture, level: float, z: float, out: np.ndarray, scratch: np.ndarray) -> None:
    """The quantile at one level."""
    quantiles.fill_quantile(mixture, level, z, out, scratch)


@kernel
def normal_crps(mixture: NormalMixture, y: np.ndarray, out: np.ndarray) -> None:
    """CRPS = E|X - y| - E|X - X'| / 2, in closed form (Grimit et al. 2006). The pair term is symmetric."""
    cells, members, times = mixture.mean.shape
    for cell in range(cells):
        for start in range(0, times, SPAN):
            crps, observed = out[cell, start : start + SPAN], y[cell, start:]
            for t in range(len(crps)):
                crps[t] = 0 * observed[t]
            for k in range(members):
                w, mean, sigma = mixture.weights[cell, k, start:], mixture.mean[cell, k, start:], mixture.sigma[cell, k]
                inverse = 1 / sigma
                for t in range(len(crps)):
                    distance = mean_distance((observed[t] - mean[t]) * inverse)
                    crps[t] += sigma * w[t] * (distance - w[t] * (1 / math.sqrt(math.pi)))
                for j in range(k):
                    other_w, other = mixture.weights[cell, j, start:], mixture.mean[cell, j, start:]
                    pair = math.sqrt(sigma**2 + mixture.sigma[cell, j] ** 2)
                    inverse = 1 / pair
                    for t in range(len(crps)):
                        crps[t] -= pair * w[t] * other_w[t] * mean_distance((mean[t] - other[t]) * inverse)


@kernel
def normal_log_density(mixture: NormalMixture, y: np.ndarray, out: np.ndarray, total: np.ndarray) -> None:
    """The log density at y. Each row's largest term is taken out, so that far tails stay finite. `total` is (time,)."""
    cells, members, times = mixture.mean.shape
    for cell in range(cells):
        peak, observed = out[cell], y[cell]
        peak.fill(-1e300)
        total.fill(0.0)
        for k in range(members):
            w, mean, inverse = mixture.weights[cell, k], mixture.mean[cell, k], 1 / mixture.sigma[cell, k]
            for t in range(times):
                exponent = -0.5 * ((observed[t] - mean[t]) * inverse) ** 2
                peak[t] = larger(exponent if w[t] > 0 else -1e300, peak[t])
        for k in range(members):
            w, mean, inverse = mixture.weights[cell, k], mixture.mean[cell, k], 1 / mixture.sigma[cell, k]
            for t in range(times):
                total[t] += w[t] * inverse * exp(smaller(-0.5 * ((observed[t] - mean[t]) * inverse) ** 2 - peak[t], 0))
        for t in range(times):
            peak[t] += log(total[t]) - LOG_ROOT_2PI + 0 * observed[t]


@kernel
def normal_draws(mixture: NormalMixture, keys: np.ndarray, out: np.ndarray) -> None:
    """Fill out (cell, time, sample), each row from the stream of its own key (cell, time), which is used up."""
    for cell in range(out.shape[0]):
        for t in range(out.shape[1]):
            state, weights = keys[cell, t:], mixture.weights[cell, :, t]
            for i in range(out.shape[2]):
                k = streams.choice(state, weights)
                out[cell, t, i] = mixture.mean[cell, k, t] + mixture.sigma[cell, k] * streams.normal(state)
