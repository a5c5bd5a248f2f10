"""The normal family: each model's component is Normal(a + b f, sigma)."""

import numpy as np

from climbma.bma import seasonal
from climbma.bma.distribution import Normals, components
from climbma.bma.options import Options
from climbma.bma.plan import Params, Plan
from climbma.bma.sample import Corrected, Sample, corrected, line, pair_sums
from climbma.bma.search import Effort, climb, problem_for, starting_weights
from climbma.bma.status import Status
from climbma.bma.timeline import Timeline
from climbma.kernels import normal, solver
from climbma.kernels.bias import COUNT, WEIGHT, YY, merge_groups
from climbma.kernels.solver import Problem, Solution

FLOOR = 1e-6  # of the observations' standard deviation, for a model that is all but perfect
PER_MODEL_FLOOR = 0.25  # of the common sigma
PER_MODEL_SHRINKAGE = 8.0  # robust: each model's variance starts with this many samples' worth of the common one


def sample(
    f: np.ndarray, y: np.ndarray, s: np.ndarray, times: Timeline, terms: int, plan: Plan
) -> tuple[Sample, Params]:
    if not terms:
        return Sample(f, y, y, s), {}
    observed = seasonal.fit_cycle(y, times, terms, plan)
    x, params = seasonal.model_anomalies(f, times, observed, plan)
    z = observed.anomaly / observed.own_scale
    return Sample(x, z, z, s), params


def correct(sample: Sample, active: np.ndarray, plan: Plan, shape: tuple[int, ...]) -> Corrected:
    sums = pair_sums(sample)
    params = line(merge_groups(sums * active[..., None], plan.group), active, plan, shape)
    return corrected(sample, active, params, sums, plan)


def kernel_family(
    data: Corrected, problem: Problem, unit: np.ndarray, floor: np.ndarray, shrinkage: float = 0.0
) -> normal.Normal:
    """The solver's view of the data: variances count in `unit` (cell,), and stay above `floor`."""
    return normal.Normal(data.sample.target, unit, np.log(unit / floor), shrinkage, *normal.scratch(problem))


def solve(data: Corrected, weights: np.ndarray, free: bool, plan: Plan, effort: Effort) -> Params:
    options, problem = plan.options, problem_for(data, plan, free, effort)
    observed = np.fmax.reduce(
        np.where(data.active, data.sums[..., YY] / data.sums[..., WEIGHT].clip(1e-300), np.nan), 1
    )
    best = np.fmin.reduce(np.where(weights > 0, data.error, np.nan), 1)
    exact = (observed == 0) & (best == 0)
    floor = np.where(exact, np.nan, FLOOR**2 * np.where(observed > 0, observed, best))
    unit = np.maximum(best, floor)
    guarded = options.variance == "per_model" and options.preset == "textbook"
    count = 1 if not free else options.starts if options.starts != "auto" else "all" if guarded else 1
    starts = starting_weights(np.where(exact[:, None], 0.0, weights), plan, count)

    def run(
        problem: Problem, starts: list[np.ndarray], theta: np.ndarray, shrinkage: float = 0.0
    ) -> tuple[Solution, Params]:
        family, work = (
            kernel_family(data, problem, unit, floor, shrinkage),
            solver.workspace(problem, theta.shape[1], 1),
        )
        return climb(
            lambda *args: normal.solve_normal(family, *args, work), problem, [(w, theta) for w in starts], effort
        )

    theta = np.minimum(START, np.log(unit / floor))[:, None]
    if options.variance == "common":
        solution, record = run(problem, starts, theta)
    elif options.variance == "fixed":
        theta = np.log(unit[:, None] / np.maximum(_own_variance(data, plan), floor[:, None]))
        solution, record = run(problem._replace(slot=plan.group, free_spread=False), starts, np.nan_to_num(theta))
    else:
        rough, _ = run(problem._replace(newton=False, max_passes=3), starts[:1], theta)
        unit = unit * np.exp(-rough.spread[:, 0])
        floor = np.maximum(PER_MODEL_FLOOR**2 * unit, floor)
        shrinkage = PER_MODEL_SHRINKAGE if options.preset == "robust" else 0.0
        solution, record = run(
            problem._replace(slot=plan.group), starts, np.zeros((len(unit), plan.group.max() + 1)), shrinkage
        )

    variance = np.where(exact[:, None], 0.0, unit[:, None] * np.exp(-solution.spread))
    variance = variance[:, plan.group if options.variance != "common" else problem.slot]
    floored = ((variance < 1.001 * floor[:, None]) & (solution.weights > 0.01)).any(1)
    status = np.where(solution.passes < 0, Status.NOT_CONVERGED, floored * Status.SPREAD_AT_FLOOR)
    sigma = np.sqrt(np.where(data.active, variance, np.nan))
    return record | {
        "weights": np.where(exact[:, None], weights, solution.weights),
        "sigma": np.fmax.reduce(sigma, 1) if options.variance == "common" else sigma,
        "log_likelihood": solution.log_likelihood,
        "passes": np.abs(solution.passes),
        "status": np.where(observed == 0, Status.CONSTANT_OBSERVATIONS, status),
    }


START = 0.25


def _own_variance(data: Corrected, plan: Plan) -> np.ndarray:
    """Each group's regression variance (cell, group). Left-out residuals need no allowance for the coefficients."""
    fitted = {"none": 0, "additive": 1}.get(plan.options.bias or "", 2) * (plan.options.residuals == "in_sample")
    count = np.where(data.active, data.sums[..., COUNT], 0)
    squares = np.where(data.active, data.error, 0) * count
    members = [plan.group == g for g in range(plan.group.max() + 1)]
    return np.stack([squares[:, own].sum(1) / (count[:, own].sum(1) - fitted).clip(1) for own in members], 1)


def distribution(params: Params, f: np.ndarray, times: Timeline, options: Options) -> Normals:
    offset, scale = seasonal.new_anomalies(f, times, params) if "obs_cycle" in params else (0.0, 1.0)
    weights, known = components(f, params)
    return Normals(weights, f, params["sigma"].reshape(len(f), -1), offset, scale * known)
