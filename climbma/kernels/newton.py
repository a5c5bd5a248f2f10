"""The Newton step inside a box, for a handful of unknowns."""

import numpy as np

from climbma.kernels.compiling import helper


@helper
def solve_positive(matrix: np.ndarray, x: np.ndarray, n: int) -> bool:
    """Solve in place by Cholesky's method on the lower triangle. False where the matrix is not positive definite."""
    for i in range(n):
        row = matrix[i]
        for j in range(i + 1):
            other, total = matrix[j], row[j]
            for m in range(j):
                total -= row[m] * other[m]
            if j < i:
                row[j] = total * other[j]
            elif total > 0:
                row[i] = 1 / np.sqrt(total)
            else:
                return False
        total = x[i]
        for m in range(i):
            total -= row[m] * x[m]
        x[i] = total * row[i]
    for i in range(n - 1, -1, -1):
        row = matrix[i]
        x[i] = value = x[i] * row[i]
        for m in range(i):
            x[m] -= row[m] * value
    return True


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

    Where the curvature is not positive, it is damped by a growing multiple of the diagonal `metric`.
    Returns the gain that the quadratic predicts, and whether the step is its undamped maximum.
    """
    n = len(gradient)
    free, solution = pinned[1], scratch[n]
    side = pinned[0]  # -1 or 1 at the lower or upper bound, 0 where free
    for i in range(n):
        side[i] = -1 if (gradient[i] <= 0 and low[i] > -1e-9 * curvature[i, i] ** -0.5) or low[i] == high[i] else 0
    damping, changed = 0.0, True
    for attempt in range(30):
        count = 0
        for i in range(n):
            step[i] = low[i] if side[i] < 0 else high[i] if side[i] > 0 else 0.0
            if side[i] == 0:
                free[count] = i
                count += 1
        for a in range(count):
            row, total = curvature[free[a]], gradient[free[a]]
            for j in range(n):
                total -= row[j] * step[j]
            solution[a] = total
            for b in range(a + 1):
                scratch[a, b] = row[free[b]]
            scratch[a, a] += damping * metric[free[a]]
        if not solve_positive(scratch, solution, count):
            damping = max(4 * damping, 0.03)
            continue
        for a in range(count):
            step[free[a]] = solution[a]
        changed = False
        for i in range(n):
            if side[i] == 0:
                side[i] = -1 if step[i] < low[i] else 1 if step[i] > high[i] else 0
                changed |= side[i] != 0
            elif attempt < 12 and low[i] < high[i]:  # later rounds only pin, so that the search cannot cycle
                pull = gradient[i] - damping * metric[i] * step[i]
                for j in range(n):
                    pull -= curvature[i, j] * step[j]
                if pull * side[i] < 0:
                    side[i], changed = 0, True
        if not changed:
            break
    gain = 0.0
    for i in range(n):
        step[i] = min(max(step[i], low[i]), high[i])
    for i in range(n):
        pull = 0.0
        for j in range(n):
            pull += curvature[i, j] * step[j]
        gain += step[i] * (gradient[i] - 0.5 * pull)
    return gain, damping == 0 and not changed
