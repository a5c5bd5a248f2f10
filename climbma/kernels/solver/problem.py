"""What the solver is given, and how a family plugs into it.

A family is a named tuple of its arrays, with overloads of the four hooks below. Time is taken in spans that fit
the processor's cache, so a pass costs the same per value on 30 samples as on 30 million.
"""

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np

SPAN = 512
LANES = 16  # records are padded to a multiple of this, so that vector loops leave no remainder

# Rows of `Work.vectors`. X is the point being tried and ORIGIN the last one accepted; LOW and HIGH bound a STEP from
# it; METRIC stands in for curvature that is not positive; ALPHA holds the pseudo-counts.
X, ORIGIN, GRADIENT, STEP, EM_STEP, LOW, HIGH, METRIC, ALPHA = range(9)
SIDE, FREE = range(2)  # rows of `Work.pinned`: the bound that holds each unknown, and the indices of the free ones
PRIOR_SLOPE, PRIOR_CURVATURE = range(2)  # rows of the log prior that `restrain` fills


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
    exposure: np.ndarray  # (K,) the value of `mass` at the maximum of the likelihood
    cross: np.ndarray  # (K, D) sum_t s (g / sum w g) dlog g / dtheta
    second: np.ndarray  # (P, P) sum_tk s z (d2 g / dtheta2) / g
    information: np.ndarray  # (P,) the curvature that EM's own step in theta uses
    rows: np.ndarray  # (K + P, span) in single precision: curvature steers the search but does not move its end
    gram: np.ndarray  # (K + P, K + P)
    vectors: np.ndarray  # (row, unknown)
    curvature: np.ndarray  # (unknown, unknown)
    factor: np.ndarray  # (unknown + 3, unknown)
    pinned: np.ndarray  # (row, unknown)


def padded(times: int) -> int:
    """The length of scratch rows for a record of this length."""
    return -(-times // LANES) * LANES


def aligned(*shape: int, dtype: type = np.float64) -> np.ndarray:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % 64)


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
        np.zeros((ALPHA + 1, unknowns)),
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
