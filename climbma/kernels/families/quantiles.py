"""Distribution functions and quantiles of any mixture, a row of times at once.

A mixture is a named tuple whose `weights` are (cell, model, time), with overloads of the two hooks below.
"""

from typing import Any

import numpy as np

from climbma.kernels.compiling import outer_helper
from climbma.kernels.special import larger, smaller

SPAN = 64
CDF, PDF, BEND = range(3)  # rows of `sums`: the distribution function and its first two derivatives
GUESS, LOW, HIGH = range(3)  # rows of `bounds`: a guess at a quantile, and values below and above it


def cumulate(mixture: Any, cell: int, start: int, x: np.ndarray, sums: np.ndarray) -> Any:
    """Hook: fill `sums` at x."""
    raise NotImplementedError


def bracket(
    mixture: Any, cell: int, start: int, level: float, z: float, n: int, bounds: np.ndarray, scratch: np.ndarray
) -> Any:
    """Hook: fill `bounds` for n times. `z` is the standard normal's quantile at `level`."""
    raise NotImplementedError


@outer_helper
def fill_cdf(mixture: Any, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """The distribution function at x (cell, time). `scratch` is (6, SPAN)."""
    for cell in range(len(x)):
        for start in range(0, x.shape[1], SPAN):
            row = x[cell, start : start + SPAN]
            cumulate(mixture, cell, start, row, scratch[:3])
            for t in range(len(row)):
                out[cell, start + t] = smaller(scratch[CDF, t], 1.0) + 0 * row[t]


@outer_helper
def fill_quantile(mixture: Any, level: float, z: float, out: np.ndarray, scratch: np.ndarray) -> None:
    """One quantile (cell, time) by Halley's method, which bisects whenever a step would leave the bracket."""
    sums, bounds = scratch[:3], scratch[3:]
    cdf, pdf, bend, low, high = sums[CDF], sums[PDF], sums[BEND], bounds[LOW], bounds[HIGH]
    near = 1e-3 * min(level, 1 - level)  # from this close, one more step leaves about its cube
    for cell in range(len(out)):
        for start in range(0, out.shape[1], SPAN):
            n = min(SPAN, out.shape[1] - start)
            x = bounds[GUESS, :n]
            bracket(mixture, cell, start, level, z, n, bounds, sums)
            unfinished = 0
            for t in range(n):
                unfinished += low[t] < high[t]
            for iteration in range(200 if unfinished else 0):
                cumulate(mixture, cell, start, x, sums)
                unfinished = 0
                for t in range(n):
                    excess = cdf[t] - level
                    below, above = (x[t] if excess < 0 else low[t]), (high[t] if excess < 0 else x[t])
                    step = excess / pdf[t]
                    correction = 0.5 * step * bend[t] / pdf[t]
                    proposal = x[t] - step / larger(1 - correction, 0.5)
                    inside = (proposal >= below) & (proposal <= above)
                    close = inside & (abs(excess) < near) & (abs(correction) < 1e-3)
                    trusted = close | (inside & (iteration < 6 or iteration % 2 == 0))
                    moving = low[t] < high[t]
                    x[t] = (proposal if trusted else 0.5 * (below + above)) if moving else x[t]
                    done = close | (not moving) | (above - below <= 1e-14 * abs(above))
                    low[t], high[t] = (x[t] if done else below), (x[t] if done else above)
                    unfinished += not done
                if unfinished == 0:
                    break
            for t in range(n):
                out[cell, start + t] = x[t]
