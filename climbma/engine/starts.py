"""Runs the solver from one start or many, and keeps each cell's best."""

from collections.abc import Callable, Iterable

import numpy as np

from climbma.engine.parameters import Parameter
from climbma.engine.plan import Effort, Params, Plan
from climbma.engine.sample import Corrected
from climbma.kernels.solver.problem import Problem, Solution

PARAMETERS = {
    "sigma": Parameter(("model",), "standard deviation about a corrected model", "fitted"),
    "log_likelihood": Parameter((), "in-sample log-likelihood of the values as fitted", forecasts=False),
    "passes": Parameter((), "passes of the solver over the data", forecasts=False),
    "start_spread": Parameter((), "range of the log posterior over the starts", forecasts=False),
    "start_weight_spread": Parameter((), "largest range of a weight over the starts", forecasts=False),
    "trace": Parameter(("start", "iteration"), "in-sample log-likelihood", forecasts=False),
}

Start = tuple[np.ndarray, np.ndarray]  # weights (cell, model) and the spread's parameters (cell, parameter)


def problem_for(data: Corrected, plan: Plan, free_weights: bool) -> Problem:
    """The solver's problem, with one spread for all models."""
    pseudo_counts = np.tile((plan.options.prior or 0.0) * plan.belief * free_weights, (len(data.active), 1))
    slot = np.zeros_like(plan.group)
    return Problem(data.sample.s, data.mean, plan.group, slot, pseudo_counts, free_weights, True, *plan.effort[:3])


def starting_weights(given: np.ndarray, data: Corrected, plan: Plan, free: bool) -> list[np.ndarray]:
    """The weights to start from, as `starts` asks."""
    if not free:
        return [given]
    return [leaning(given, data)] if plan.options.starts == "auto" else spread_starts(given, plan, plan.options.starts)


def leaning(given: np.ndarray, data: Corrected) -> np.ndarray:
    """Weights that lean towards the models with the least error, which saves a quarter of the solver's passes."""
    error = np.where(data.active & (data.error > 0), data.error, np.inf)
    lean = np.divide(error.min(1, keepdims=True), error, out=np.ones_like(error), where=error < np.inf)
    return given * (lean**5 + 0.01)


def spread_starts(first: np.ndarray, plan: Plan, count: int | str) -> list[np.ndarray]:
    """`first`, then each model at 0.9, then seeded draws that are uniform on the simplex: `count` in all."""
    groups = plan.group.max() + 1
    wanted = count if isinstance(count, int) else groups + 1
    shares = [np.where(plan.group == g, 0.9, 0.1 / max(groups - 1, 1)) for g in range(min(groups, wanted - 1))]
    if wanted > groups + 1:
        shares += list(
            np.random.default_rng(plan.options.seed).dirichlet(np.ones(groups), wanted - groups - 1)[:, plan.group]
        )
    return [first, *(np.where(first > 0, share / np.bincount(plan.group)[plan.group], first) for share in shares)]


def climb(
    solve: Callable[[Problem, Solution], None],
    problem: Problem,
    starts: Iterable[Start],
    effort: Effort,
    margin: float = 1e-6,
) -> tuple[Solution, Params]:
    """The best maximum from these starts, and how far the starts disagree where there are several.

    The first start is kept unless another beats it by `margin`, so that rounding does not pick among equal maxima.
    """
    solutions = []
    for weights, spread in starts:
        cells = len(weights)
        trace = np.full((cells, problem.max_passes if effort.trace else 0), np.nan)
        likelihood, objective = np.full((2, cells), np.nan)
        solution = Solution(weights.copy(), spread.copy(), likelihood, objective, np.zeros(cells, np.int64), trace)
        if (weights > 0).any():
            solve(problem, solution)
        solutions.append(solution)
    record = {"trace": np.stack([solution.trace for solution in solutions], 1)} if effort.trace else {}
    if len(solutions) == 1:
        return solutions[0], record
    every = Solution(*map(np.stack, zip(*solutions, strict=True)))
    top = np.fmax.reduce(every.objective)
    winner = np.argmax(every.objective >= top - 1e-6, axis=0) * (every.objective[0] < top - margin)
    record["start_spread"] = np.ptp(every.objective, axis=0)
    record["start_weight_spread"] = np.fmax.reduce(np.ptp(every.weights, axis=0), axis=-1)
    return Solution(*(array[winner, np.arange(len(winner))] for array in every)), record
