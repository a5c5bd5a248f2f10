"""The gamma families, for values that are never negative.

gamma0 (rain): zero with probability P0, else y**power is gamma with mean a + b f**power and variance c0 + c1 F.
gamma (wind): y**power is gamma with that mean and standard deviation c0 + c1 F.
F is the forecast itself. Once the seasonal cycle is removed, it is the month's share of dry rows for rain, whose
amounts are least predictable where it seldom falls, and the component's mean over the month's for wind. About a
consensus, the component's mean takes the place of the forecast, and rain follows both it and the share of dry rows.
"""

from dataclasses import replace

import numpy as np

from climbma.common.errors import InputError
from climbma.common.timeline import Timeline
from climbma.engine import components, seasonal
from climbma.engine.bounds import bound
from climbma.engine.distribution import Gammas
from climbma.engine.families import dryness
from climbma.engine.lines import PARAMETERS as LINE
from climbma.engine.lines import corrected, line
from climbma.engine.options import Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan
from climbma.engine.sample import Corrected, Sample
from climbma.engine.starts import PARAMETERS as SOLUTION
from climbma.engine.starts import climb, problem_for, starting_weights
from climbma.engine.status import Status
from climbma.kernels.bias import COUNT, WEIGHT, XX, XY, YY, X, Y, merge_groups
from climbma.kernels.families import gamma
from climbma.kernels.solver.problem import Problem, workspace

NOISE = 0.02  # of a series' largest observation, or of 1: a negative one this small is a zero
FILL_VALUES = -np.array([99, 99.9, 99.99, 999, 999.9, 9999, 9999.9, 99999, 32767, 32768, 1e9], np.float32)
MEAN_FLOOR = 0.1  # robust: of the usual amount, the least that a component's mean may be
LEAST_SHAPE = 0.2  # robust: over power squared; a low mean beside an unchanged spread must not grow a huge tail
AMOUNT_SHARE = 0.25  # of the mean over the month's: its part in F beside the share of dry rows
RECORDS = 2.5  # robust: no component's mean is over this many times the greatest amount observed
FEW_WET = 4  # with fewer wet rows the spread is not fitted, but taken as that of an exponential distribution
TILT_SHRINKAGE = 20.0  # robust: the prior precision of c1's share of the spread
PARAMETERS = (
    LINE
    | SOLUTION
    | seasonal.PARAMETERS
    | {
        "spread_coefficients": Parameter(("spread_term",), "c0 and c1 of the spread"),
        "dry_coefficients": Parameter(("model", "dry_term"), "q0, q1 and q2 of the log odds of zero"),
        "least_mean": Parameter((), "floor of a component's mean"),
        "greatest_mean": Parameter((), "ceiling of a component's mean, after the transform", "fitted"),
        "wet_shift": Parameter(
            ("model", "cycle_month"), "the model's mean anomaly when it rains, in each calendar month"
        ),
        "dry_cycle": Parameter(("cycle_month",), "log odds of zero in each calendar month"),
    }
)


def nonnegative(values: np.ndarray, name: str, family: str) -> np.ndarray:
    """The "forecasts" or "observations" (..., time) with negatives set to zero, in place.

    A model may dip below zero, unless to a fill value. Observations may only by the noise of their own series.
    """
    if not np.fmin.reduce(values, None, initial=0) < 0:
        return values
    lowest = np.fmin.reduce(values, -1, initial=0)
    if name == "forecasts":
        wrong = np.isin(lowest.clip(-1e9).astype(np.float32), FILL_VALUES)
    else:
        wrong = lowest < -NOISE * np.fmax.reduce(values, -1, initial=1)
    if wrong.any():
        raise InputError(
            f"The {name} reach {lowest[wrong].min():g}, but family {family!r} is for values that are never negative. "
            "Use family='normal' for anomalies; if this is a fill value, mask it; if it is noise, clip it at 0."
        )
    return np.maximum(values, 0, out=values)


def _transformed(values: np.ndarray, options: Options) -> np.ndarray:
    return np.cbrt(values) if options.power == 1 / 3 else values ** (options.power or 1)


def sample(
    f: np.ndarray, y: np.ndarray, s: np.ndarray, times: Timeline, terms: int, plan: Plan
) -> tuple[Sample, Params]:
    options = plan.options
    f, y = nonnegative(f, "forecasts", options.family), nonnegative(y, "observations", options.family)
    x, u = _transformed(f, options), _transformed(y, options)
    z = np.where(u > 0, u, np.nan) if options.family == "gamma0" else u
    extra, scale = {"raw": f, "offset": np.zeros_like(u)}, np.ones_like(u)
    params: Params = {}
    if terms:
        observed = seasonal.fit_cycle(z, times, terms, plan)
        observed, centre = _fill_dry_months(observed, z, times)
        x, params = seasonal.model_anomalies(x, times, observed, plan)
        scale = observed.own_scale
        z, extra["base"] = (z - centre) / scale, centre / scale
        if options.family == "gamma0":
            params["dry_cycle"], extra["offset"] = dryness.cycle(u, times, terms)
            params["wet_shift"], extra["unshifted"] = dryness.wet_shift(x, u > 0, params["dry_cycle"], times), x
            x = x - params["wet_shift"][..., times.bins(terms)]
    if options.family == "gamma":
        least = np.fmin.reduce(np.where(u > 0, u, np.nan), 1, keepdims=True)
        extra["calm"] = (
            _transformed(np.array(options.startup_speed), options) if options.startup_speed else least
        ) / scale
    if options.preset == "robust":
        params["greatest_mean"] = RECORDS ** (options.power or 1) * np.fmax.reduce(u, 1)
    return Sample(x, z, u / scale, s, extra), params


def _fill_dry_months(
    cycle: seasonal.Anomalies, z: np.ndarray, times: Timeline
) -> tuple[seasonal.Anomalies, np.ndarray]:
    """Give a month with no wet row the driest month's amounts. Also returns each row's mean without that row."""
    means = np.where(cycle.terms > 0, cycle.terms, np.nan)
    driest, calmest = (np.nan_to_num(np.fmin.reduce(a, 1, keepdims=True), nan=1.0) for a in (means, cycle.scale))
    means, scale = np.where(means > 0, means, driest), np.where(cycle.scale > 0, cycle.scale, calmest)
    centre = z - cycle.anomaly
    centre = np.where(centre > 0, centre, np.where(np.isfinite(z), driest, seasonal.cycle_at(means, times)))
    own_scale = np.where(np.isfinite(cycle.anomaly), cycle.own_scale, seasonal.cycle_at(scale, times))
    return cycle._replace(terms=means, scale=scale, own_scale=own_scale), centre


def correct(sample: Sample, active: np.ndarray, plan: Plan, shape: tuple[int, ...]) -> Corrected:
    options, textbook = plan.options, plan.options.preset == "textbook"
    stacked = textbook and options.family == "gamma"  # Sloughter et al. (2010) fit one line to all members
    merged = merge_groups(sample.sums * active[..., None], 0 * plan.group if stacked else plan.group)
    params = line(merged, active, plan, shape)
    if textbook and options.bias == "linear" and "base" not in sample.extra:
        _keep_intercept_positive(params, merged, _least_amount(sample))
    return complete(corrected(sample, active, params, plan), None, plan)


def anomalies(sample: Sample) -> Sample:
    extra = sample.extra
    if "calm" in extra:
        return sample
    usual = extra["base"] / (1 + np.exp(extra["offset"])) if "base" in extra else 0.0
    return replace(sample, x=extra.get("unshifted", sample.x), z=sample.target - usual)


def complete(data: Corrected, consensus: np.ndarray | None, plan: Plan) -> Corrected:
    sample, params, options, extra = data.sample, data.params, plan.options, dict(data.sample.extra)
    wet = (sample.target > 0) & (sample.s > 0)
    if "base" not in extra:
        level = np.where(wet.any(1), (wet * np.nan_to_num(sample.target)).sum(1) / wet.sum(1).clip(1), 1.0)
        textbook = options.preset == "textbook"
        params["least_mean"] = np.maximum(_least_amount(sample), 1e-4 * level) if textbook else MEAN_FLOOR * level
    extra["predictor"] = _finish_means(data.mean, extra["raw"], extra.get("base"), extra["offset"], params, options)
    if options.family == "gamma0":
        x, raw, group, least = extra.get("unshifted", sample.x), extra["raw"], plan.group, None
        if consensus is not None:
            x, raw, group = consensus[:, None], np.ones_like(consensus)[:, None], np.zeros(1, int)
            # A consensus that hardly varies has little skill, and a steep slope must not undo that.
            least = (np.fmax.reduce(sample.target, 1) - np.fmin.reduce(sample.target, 1)) / 12
        found = dryness.fit(sample, x, raw, wet, group, options, least)
        params["dry_coefficients"] = found.repeat(len(plan.group) // len(group), 1)
        dry = dryness.probability(x, raw, extra["offset"], params)
        extra["dry"] = dry if consensus is None else dry.repeat(len(plan.group), 1)
    return data._replace(sample=replace(sample, extra=extra))


def _least_amount(sample: Sample) -> np.ndarray:
    wet = (sample.target > 0) & (sample.s > 0)
    return np.where(wet.any(1), np.where(wet, sample.target, np.inf).min(1), 1.0)


def _keep_intercept_positive(params: Params, sums: np.ndarray, least: np.ndarray) -> None:
    """Where a <= 0, hold a at the least amount observed and refit the slope, as ensembleBMA does."""
    n, a = sums[..., WEIGHT], least[:, None]
    squares = (sums[..., XX] + n * sums[..., X] ** 2).clip(1e-300)
    slope = (sums[..., XY] + n * sums[..., X] * (sums[..., Y] - a)) / squares
    low = params["intercept"] <= 0
    params["intercept"], params["slope"] = np.where(low, a, params["intercept"]), np.where(low, slope, params["slope"])


def _finish_means(
    mean: np.ndarray, raw: np.ndarray, base: np.ndarray | None, offset: np.ndarray, params: Params, options: Options
) -> np.ndarray:
    """Add the month's own mean to a + b x and keep the sum above zero, in place. Returns F."""
    about_consensus = components.has_consensus(params)
    if base is not None:
        mean += base[:, None]
        np.maximum(mean, MEAN_FLOOR * base[:, None], out=mean)
        if options.family == "gamma":
            return mean / base[:, None]
        dry = 1 / (1 + np.exp(-offset))[:, None]
        return dry + AMOUNT_SHARE * mean / base[:, None] if about_consensus else dry.repeat(mean.shape[1], 1)
    least = params["least_mean"][:, None, None]
    np.copyto(mean, least, where=mean <= (0 if options.preset == "textbook" else least))
    if about_consensus:
        return mean.copy()
    return raw if options.family == "gamma0" or options.power == 1 else _transformed(raw, options)


def kernel_family(data: Corrected, problem: Problem, options: Options) -> gamma.Gamma:
    """The solver's view of the data. Its `floor` is 1 where there are too few wet rows to fit a spread to."""
    extra, robust, kappa = data.sample.extra, options.preset == "robust", 1.0 if options.family == "gamma0" else 2.0
    wet = (data.sample.target > 0) & (data.sample.s > 0)
    level = (wet * np.nan_to_num(data.sample.target)).sum(1) / wet.sum(1).clip(1)
    error = np.fmin.reduce(np.where(data.active & (data.sums[..., COUNT] > 0), data.error, np.nan), 1)
    few = wet.sum(1) < FEW_WET
    # An exponential amount, raised to the power p, has a coefficient of variation near p.
    variance = np.where(few, ((options.power or 1) * level) ** 2, np.fmax(error, (1e-5 * level) ** 2))
    predictor = extra["predictor"]
    counted = np.isfinite(predictor) & wet[:, None] & data.active[..., None]
    typical = np.where(counted, predictor, 0).sum((1, 2)) / counted.sum((1, 2)).clip(1)
    return gamma.Gamma(
        data.sample.target,
        predictor,
        extra.get("dry", np.empty((0, 0, 0))),
        extra.get("calm", np.empty((0, 0))),
        variance ** (1 / kappa),
        np.where(typical > 0, typical, 1.0),
        np.where(few, 1.0, 0.02 if robust else 1e-4),
        TILT_SHRINKAGE * robust,
        kappa,
        *gamma.scratch(problem),
    )


def solve(data: Corrected, weights: np.ndarray, free: bool, plan: Plan) -> Params:
    options, effort, problem = plan.options, plan.effort, problem_for(data, plan, free)
    family, work = kernel_family(data, problem, options), workspace(problem, 2, 2)
    never_wet = np.asarray(data.active.any(1) & ~(family.unit > 0))
    given = np.where(never_wet[:, None], 0.0, weights)

    def theta(c0: float, c1: float) -> np.ndarray:
        return np.stack([np.maximum(c0, family.floor), np.full(len(weights), c1)], 1)

    starts = [(start, theta(0.7, 0.1)) for start in starting_weights(given, data, plan, free)]
    # Where forecasts of zero meet rounded observations, a small c0 makes another maximum. The robust floor is above it.
    if options.preset == "textbook" and options.starts != 1:
        starts.append((given, theta(1e-3, 1.0)))
    solution, record = climb(lambda *args: gamma.solve_gamma(family, *args, work), problem, starts, effort)
    spread = solution.spread * np.stack([family.unit, family.unit / family.typical], 1)
    status = np.where(solution.passes < 0, Status.NOT_CONVERGED, (family.floor == 1) * Status.SPREAD_AT_FLOOR)
    constant = ~(data.active & (data.sums[..., YY] > 0)).any(1) & (family.floor < 1)
    status = np.where(constant, Status.CONSTANT_OBSERVATIONS, status)
    spread = np.where(data.active.any(1, keepdims=True), spread, np.nan)
    return record | {
        "weights": np.where(never_wet[:, None], weights, solution.weights),
        "sigma": (spread[:, 0] + spread[:, 1] * family.typical) ** (family.kappa / 2),
        "spread_coefficients": spread,
        "log_likelihood": np.where(never_wet, 0.0, solution.log_likelihood),
        "passes": np.abs(solution.passes),
        "status": np.where(never_wet, Status.ALL_DRY, status),
    }


def at_spread(data: Corrected, problem: Problem, fitted: Params, plan: Plan) -> tuple[gamma.Gamma, Problem, np.ndarray]:
    family = kernel_family(data, problem, plan.options)
    return family, problem, fitted["spread_coefficients"] / np.stack([family.unit, family.unit / family.typical], 1)


def distribution(params: Params, f: np.ndarray, times: Timeline, options: Options) -> Gammas:
    raw = nonnegative(f, "forecasts", options.family)
    x, base, scale, offset = _transformed(raw, options), None, np.ones((len(f), 1)), np.zeros((len(f), len(times)))
    if "obs_cycle" in params:
        centre, scale = seasonal.new_anomalies(x, times, params)
        base = centre / scale
        offset = seasonal.cycle_at(params["dry_cycle"], times) if "dry_cycle" in params else offset
    shift = params["wet_shift"][..., times.bins(params["wet_shift"].shape[2])] if "wet_shift" in params else 0.0
    dry, variance = None, np.ones(1)
    if components.has_consensus(params):
        x -= shift
        bound(x, params, options.power)
        middle = components.consensus(x + shift, params, times)[:, None] if options.family == "gamma0" else None
        x, weights, known, _, factor = components.of(x, params, times)
        variance = np.where(factor > 0, factor, 1.0)[:, None]
        if middle is not None:  # without its better models, the consensus is less sure of rain too
            dry = dryness.tempered(dryness.probability(middle, np.ones_like(middle), offset, params), variance)
    else:
        dry = dryness.probability(x, raw, offset, params) if options.family == "gamma0" else None
        x -= shift
        bound(x, params, options.power)
        if base is None and "predictor_range" in params:  # the spread follows the bounded forecast too
            raw = x.clip(0) ** (1 / (options.power or 1))
        x, weights, known, _, _ = components.of(x, params, times)
    predictor = np.fmax(_finish_means(x, raw, base, offset, params, options), 0)
    if "greatest_mean" in params:
        np.fmin(x, (params["greatest_mean"][:, None] / scale).clip(1e-100)[:, None], out=x)
    c0, c1 = np.nan_to_num(params["spread_coefficients"].T[..., None, None])
    spread = c0 + c1 * predictor
    shape = np.fmin(x * x / (variance * (spread if dry is not None else spread * spread)).clip(1e-200), 1e12)
    if options.preset == "robust":
        np.maximum(shape, LEAST_SHAPE / (options.power or 1) ** 2, out=shape)
    zero = np.where(c0[:, 0] > 0, 0.0, np.ones_like(known))
    if dry is not None:
        dry = np.fmax(dry, 0) * weights
        zero, weights = np.maximum(zero, dry.sum(1)), weights - dry
    return Gammas(weights * (c0 > 0), np.fmax(x, 1e-100), shape, zero, scale * known, options.power or 1)
