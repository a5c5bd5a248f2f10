"""The Newton step inside a box, for a handful of unknowns."""

import numpy as np

from climbma.kernels.compiling import helper
from climbma.kernels.solver.problem import FREE, SIDE

MANY = 12  # unknowns: with more, the whole system is slow to solve and often singular
NEAR_BOUND = 0.1


@helper
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """The sum of products over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def solve_positive(matrix: np.ndarray, x: np.ndarray, n: int, added: np.ndarray) -> None:
    """Solve in place by Cholesky's method on the lower triangle, raising the diagonal where it is not positive enough.

    A pivot at or below zero becomes its own size, and at least added[i], which then holds what was added to it.
    """
    for i in range(n):
        row = matrix[i]
        for j in range(i + 1):
            other, total = matrix[j], row[j]
            for m in range(j):
                total -= row[m] * other[m]
            if j < i:
                row[j] = total * other[j]
            else:
                pivot = total if total > 0 else max(-total, added[i], 1e-100)
                row[i], added[i] = 1 / np.sqrt(pivot), pivot - total
        total = x[i]
        for m in range(i):
            total -= row[m] * x[m]
        x[i] = total * row[i]
    for i in range(n - 1, -1, -1):
        row = matrix[i]
        x[i] = value = x[i] * row[i]
        for m in range(i):
            x[m] -= row[m] * value


@helper
def _free_direction(
    slope: np.ndarray, curvature: np.ndarray, metric: np.ndarray, pinned: np.ndarray, scratch: np.ndarray
) -> tuple[int, bool]:
    """Newton's direction over the unknowns that are not pinned, left in scratch[n] in the order of pinned[FREE].

    Returns how many they are, and whether the curvature among them is positive.
    """
    n, count = len(slope), 0
    side, free, direction, added = pinned[SIDE], pinned[FREE], scratch[n], scratch[n + 1]
    for i in range(n):
        if side[i] == 0:
            free[count], direction[count], added[count] = i, slope[i], metric[i]
            row, out = curvature[i], scratch[count]
            count += 1
            for b in range(count):
                out[b] = row[free[b]]
    solve_positive(scratch, direction, count, added)
    concave = True
    for a in range(count):
        concave &= added[a] == 0
    return count, concave


@helper
def _shift(i: int, to: float, curvature: np.ndarray, step: np.ndarray, slope: np.ndarray) -> None:
    """Move one unknown, and keep `slope` the gradient of the quadratic."""
    change, row, step[i] = to - step[i], curvature[i], to
    for j in range(len(slope) if change != 0 else 0):
        slope[j] -= change * row[j]


@helper
def box_step(
    gradient: np.ndarray,
    curvature: np.ndarray,
    metric: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    step: np.ndarray,
    pinned: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, bool]:
    """Maximise gradient . step - step . curvature . step / 2 over low <= step <= high, by an active set.

    The first search pins or frees many unknowns a round, which is quick where the quadratic is concave. Where it is
    not, or that search cycles, a careful one starts afresh and climbs from bound to bound; `metric` then stands in
    for curvature that is not positive. Returns the predicted gain, and whether the step is a true maximum.
    """
    n = len(gradient)
    # A side is -1 at the lower bound, 1 at the upper, and 0 for a free unknown.
    side, free, direction, slope = pinned[SIDE], pinned[FREE], scratch[n], scratch[n + 2]
    changed = concave = True
    for careful in (False, True):
        for i in range(n):
            step[i], slope[i] = 0.0, gradient[i]
            side[i] = (
                -1 if (gradient[i] <= 0 and low[i] ** 2 * abs(curvature[i, i]) < 1e-12) or low[i] == high[i] else 0
            )
        for i in range(n if n > MANY and not careful else 0):  # most of so many end at their bound
            if gradient[i] < 0 and side[i] == 0 and low[i] > -NEAR_BOUND:
                side[i] = -1
                _shift(i, low[i], curvature, step, slope)
        for _ in range(3 * n if careful else 12):
            count, concave = _free_direction(slope, curvature, metric, pinned, scratch)
            if not (concave or careful):
                break
            length, blocked = 1.0, -1
            for a in range(count if careful else 0):
                i = free[a]
                room = ((high[i] if direction[a] > 0 else low[i]) - step[i]) / direction[a]
                if room < length and direction[a] != 0:
                    length, blocked = max(room, 0.0), i
            changed = False
            for a in range(count):
                i = free[a]
                to = step[i] + length * direction[a]
                if i == blocked or not (careful or low[i] <= to <= high[i]):
                    side[i], changed = (1 if direction[a] > 0 else -1), True
                    to = high[i] if direction[a] > 0 else low[i]
                _shift(i, to, curvature, step, slope)
            if changed:
                continue
            for i in range(n):
                if slope[i] * side[i] < 0 and slope[i] ** 2 > 1e-12 * abs(curvature[i, i]) and low[i] < high[i]:
                    side[i], changed = 0, True
            if not changed:
                break
        if concave and not changed:
            break
    gain = 0.0
    for i in range(n):
        gain += 0.5 * step[i] * (gradient[i] + slope[i])
    return gain, concave and not changed
