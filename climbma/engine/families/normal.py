"""The normal family: each model's component is Normal(a + b f, sigma)."""

from functools import cache, partial

import numpy as np

from climbma.common.timeline import Timeline
from climbma.engine import components, seasonal
from climbma.engine.bounds import bound
from climbma.engine.distribution import Normals
from climbma.engine.lines import PARAMETERS as LINE
from climbma.engine.lines import corrected, line
from climbma.engine.options import Options
from climbma.engine.plan import Effort, Params, Plan
from climbma.engine.sample import Corrected, Sample
from climbma.engine.starts import PARAMETERS as SOLUTION
from climbma.engine.starts import Start, climb, leaning, problem_for, spread_starts, starting_weights
from climbma.engine.status import Status
from climbma.kernels.bias import COUNT, WEIGHT, YY, merge_groups
from climbma.kernels.families import normal
from climbma.kernels.solver.problem import Problem, Solution, workspace

FLOOR = 1e-6  # of the observations' standard deviation, for a model that is all but perfect
EM_PASSES = 100
PER_MODEL_FLOOR = 0.25  # of the common sigma
PER_MODEL_SHRINKAGE = 8.0  # robust: each model's variance starts with this many samples' worth of the common one
PARAMETERS = LINE | SOLUTION | seasonal.PARAMETERS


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
    params = line(merge_groups(sample.sums * active[..., None], plan.group), active, plan, shape)
    return corrected(sample, active, params, plan)


def anomalies(sample: Sample) -> Sample:
    return sample


def complete(data: Corrected, consensus: np.ndarray | None, plan: Plan) -> Corrected:
    """The means are all that this family needs."""
    return data


def kernel_family(
    data: Corrected, problem: Problem, unit: np.ndarray, floor: np.ndarray, shrinkage: float = 0.0
) -> normal.Normal:
    """The solver's view of the data: variances count in `unit` (cell,), and stay above `floor`."""
    return normal.Normal(data.sample.target, unit, np.log(unit / floor), shrinkage, *normal.scratch(problem))


def solve(data: Corrected, weights: np.ndarray, free: bool, plan: Plan) -> Params:
    options, effort, problem = plan.options, plan.effort, problem_for(data, plan, free)
    variances = data.sums[..., YY] / data.sums[..., WEIGHT].clip(1e-300)
    observed = np.fmax.reduce(np.where(data.active, variances, np.nan), 1)
    best = np.fmin.reduce(np.where(weights > 0, data.error, np.nan), 1)
    exact = (observed == 0) & (best == 0)
    floor = FLOOR**2 * np.where(exact, np.nan, np.where(observed > 0, observed, best))
    family = kernel_family(data, problem, np.maximum(best, floor), floor)
    given = np.where(exact[:, None], 0.0, weights)
    starts = starting_weights(given, data, plan, free)
    # A mixture's sigma is usually somewhat under its best model's.
    theta = np.minimum(0.5, family.most)[:, None]

    if options.variance == "common":
        alone = _alone(data, given) & (not effort.trace)
        if not (free or alone.all() or effort.trace):
            theta = np.minimum(_moment_start(data, given, family.unit), family.most)[:, None]
        every = [(w * ~alone[:, None], theta) for w in starts]
        # With no prior and more models than rows, each row can find its own: a second maximum, with a small sigma.
        if free and not options.prior and options.starts == "auto" and data.mean.shape[2] < data.mean.shape[1]:
            every.append((given * ~alone[:, None], np.minimum(3.0, family.most)[:, None]))
        solution, record = _climb(family, problem, every, effort)
        if alone.any():  # one model's variance is its mean square error, the unit
            likelihood = -0.5 * data.sample.s.sum(1) * (np.log(2 * np.pi * family.unit) + best / family.unit)
            for found, known in zip(solution, (given, 0 * theta, likelihood), strict=False):
                found[alone] = known[alone]
    elif options.variance == "fixed":
        theta = np.nan_to_num(np.log(family.unit[:, None] / np.maximum(_own_variance(data, plan), floor[:, None])))
        problem = problem._replace(slot=plan.group, free_spread=False)
        solution, record = _climb(family, problem, [(w, theta) for w in starts], effort)
    else:
        first = leaning(given, data) if free else given
        common, _ = _climb(family, problem._replace(newton=True, tolerance=3.0), [(first, theta)], effort)
        unit = family.unit * np.exp(-common.spread[:, 0])
        floor = np.maximum(PER_MODEL_FLOOR**2 * unit, floor)
        family = kernel_family(data, problem, unit, floor, PER_MODEL_SHRINKAGE * (options.preset == "robust"))
        problem, theta = problem._replace(slot=plan.group), np.zeros((len(unit), plan.group.max() + 1))
        if options.starts != "auto" or not free:
            solution, record = _climb(family, problem, [(w, theta) for w in starts], effort)
        elif options.preset == "robust":
            solution, record = _climb(family, problem, [(common.weights, theta)], effort)
        else:
            solution, record = _textbook_per_model(family, problem, given, observed, plan, effort)

    variance = np.where(exact[:, None], 0.0, family.unit[:, None] * np.exp(-solution.spread))[:, problem.slot]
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


def at_spread(
    data: Corrected, problem: Problem, fitted: Params, plan: Plan
) -> tuple[normal.Normal, Problem, np.ndarray]:
    variance = np.broadcast_to(fitted["sigma"].reshape(len(data.active), -1) ** 2, data.active.shape)
    unit = np.fmax.reduce(variance, 1)
    theta = np.nan_to_num(np.log(unit[:, None] / variance))
    return kernel_family(data, problem, unit, unit), problem._replace(slot=np.arange(len(plan.group))), theta


def _moment_start(data: Corrected, weights: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A theta near the best for fixed weights, which saves a third of the solver's passes."""
    sample, variance = data.sample, np.empty_like(unit)
    normal.moment_variance(sample.target, sample.s, data.mean, weights, np.empty((2, sample.s.shape[1])), variance)
    return np.where(variance > 0.2 * unit, -np.log(np.fmax(variance / unit, 0.2)), 0.5)


def _alone(data: Corrected, weights: np.ndarray) -> np.ndarray:
    """The cells where one model has all the weight, and no gap for another to fill."""
    weighted = weights > 0
    own = np.einsum("ck,ck->c", weighted, data.sums[..., WEIGHT])
    return (np.count_nonzero(weighted, 1) == 1) & (np.abs(own - data.sample.s.sum(1)) < 1e-9 * own)


def _climb(
    family: normal.Normal, problem: Problem, starts: list[Start], effort: Effort, margin: float = 1e-6
) -> tuple[Solution, Params]:
    work = cache(partial(workspace, problem, starts[0][1].shape[1], 1))
    return climb(lambda *args: normal.solve_normal(family, *args, work()), problem, starts, effort, margin)


def _textbook_per_model(
    family: normal.Normal, problem: Problem, weights: np.ndarray, observed: np.ndarray, plan: Plan, effort: Effort
) -> tuple[Solution, Params]:
    """The maximum that plain EM heads for from ensembleBMA's start, unless another start finds a clearly better one.

    Unshrunk variances make many maxima of nearly one height, so only a gain of over 1 in log-likelihood counts.
    """
    theta = np.zeros((len(weights), plan.group.max() + 1))
    wide = theta + np.log(family.unit / np.fmax(observed, family.unit))[:, None]
    headed, _ = _climb(family, problem._replace(newton=False, max_passes=EM_PASSES), [(weights, wide)], effort)
    others = [(start, theta) for start in spread_starts(weights, plan, "all")[1:]]
    return _climb(family, problem, [(headed.weights, headed.spread), *others], effort, margin=1.0)


def _own_variance(data: Corrected, plan: Plan) -> np.ndarray:
    """Each group's regression variance (cell, group). Left-out residuals need no allowance for the coefficients."""
    fitted = {"none": 0, "additive": 1}.get(plan.options.bias or "", 2) * (plan.options.residuals == "in_sample")
    count = np.where(data.active, data.sums[..., COUNT], 0)
    squares = np.where(data.active, data.error, 0) * count
    members = [plan.group == g for g in range(plan.group.max() + 1)]
    return np.stack([squares[:, own].sum(1) / (count[:, own].sum(1) - fitted).clip(1) for own in members], 1)


def distribution(params: Params, f: np.ndarray, times: Timeline, options: Options) -> Normals:
    offset, scale = seasonal.new_anomalies(f, times, params) if "obs_cycle" in params else (0.0, 1.0)
    bound(f, params)
    found, sigma = components.of(f, params, times), params["sigma"].reshape(len(f), -1)
    widening = np.sqrt(np.where(found.variance > 0, found.variance, 1.0)) if components.has_consensus(params) else None
    return Normals(found.weights, found.means, sigma, offset, scale * found.known, widening)
