"""The Newton step inside a box, for a handful of unknowns."""

import numpy as np

from climbma.kernels.compiling import helper


@helper
def solve_positive(matrix: np.ndarray, x: np.ndarray, n: int, mend: np.ndarray) -> None:
    """Solve in place by Cholesky's method on the lower triangle, raising the diagonal where it is not positive enough.

    A pivot at or below zero becomes its own size, and at least mend[i]. Afterwards mend[i] is what was added.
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
                pivot = total if total > 0 else max(-total, mend[i], 1e-100)
                row[i], mend[i] = 1 / np.sqrt(pivot), pivot - total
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

    Where the curvature is not positive along an unknown, it is raised there, to at least that unknown's `metric`.
    Returns the gain that the quadratic predicts, and whether the step is the maximum of the true quadratic.
    """
    n = len(gradient)
    free, solution, mend, raised = pinned[1], scratch[n], scratch[n + 1], scratch[n + 2]
    side = pinned[0]  # -1 or 1 at the lower or upper bound, 0 where free
    for i in range(n):
        side[i] = -1 if (gradient[i] <= 0 and low[i] ** 2 * abs(curvature[i, i]) < 1e-12) or low[i] == high[i] else 0
        raised[i] = 0.0
    changed = True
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
            solution[a], mend[a] = total, metric[free[a]]
            for b in range(a + 1):
                scratch[a, b] = row[free[b]]
            scratch[a, a] += raised[free[a]]
        solve_positive(scratch, solution, count, mend)
        for a in range(count):
            step[free[a]] = solution[a]
            raised[free[a]] += mend[a]
        changed = False
        for i in range(n):
            if side[i] == 0:
                side[i] = -1 if step[i] < low[i] else 1 if step[i] > high[i] else 0
                changed |= side[i] != 0
            elif attempt < 20 and low[i] < high[i]:  # later rounds only pin, so that the search cannot cycle
                pull = gradient[i] - raised[i] * step[i]
                for j in range(n):
                    pull -= curvature[i, j] * step[j]
                if pull * side[i] < 0:
                    side[i], changed = 0, True
        if not changed:
            break
    gain, exact = 0.0, not changed
    for i in range(n):
        step[i] = min(max(step[i], low[i]), high[i])
    for i in range(n):
        pull = raised[i] * step[i]
        exact &= pull == 0
        for j in range(n):
            pull += curvature[i, j] * step[j]
        gain += step[i] * (gradient[i] - 0.5 * pull)
    return gain, exact
