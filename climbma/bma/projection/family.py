"""The four steps of `Family` for projections, whatever the variable."""

from dataclasses import replace

import numpy as np

from climbma.bma.distribution import Distribution, Gammas, Normals
from climbma.bma.families.gamma import nonnegative
from climbma.bma.options import Options
from climbma.bma.plan import Params, Plan
from climbma.bma.projection import climate, quantile_delta, response
from climbma.bma.sample import Corrected, Sample
from climbma.bma.search import Effort
from climbma.bma.status import Status
from climbma.bma.timeline import Timeline
from climbma.kernels import projection

SHAPES = (0.25, 1e6)  # the least and greatest shape of a gamma kernel
FITTED = ("weights", "prior_weights", "multiplicity", "response_error", "constraint_error")


def checked(f: np.ndarray, options: Options) -> np.ndarray:
    """Model output, refused if it is negative where the family cannot be."""
    return f if options.family == "normal" else nonnegative(f, "forecasts", options.family)


def sample(
    f: np.ndarray, y: np.ndarray, s: np.ndarray, times: Timeline, terms: int, plan: Plan
) -> tuple[Sample, Params]:
    options = plan.options
    f, y = checked(f, options), y if options.family == "normal" else nonnegative(y, "observations", options.family)
    counted = s * (y == y)
    params = {"obs_count": counted.sum(1) ** 2 / (counted**2).sum(1).clip(1e-300) / terms}
    if options.bias == "quantile_delta":
        params |= quantile_delta.fit_quantiles(f, y, s, times, terms, climate.is_ratio(options))
    if options.family == "gamma0" and options.bias != "quantile_delta":
        dry = np.where(y == y, y == 0, np.nan)[:, None]
        params["obs_dry"] = np.empty((len(y), terms))
        projection.binned_means(dry, s, times.bins(terms), params["obs_dry"][:, None])
    extra = {"year": np.broadcast_to(times.year, y.shape), "wet": y > 0}
    return Sample(f, y, y, s, extra), params | climate.fit_climate(f, y, s, times, terms, plan)


def correct(sample: Sample, active: np.ndarray, plan: Plan, shape: tuple[int, ...]) -> Corrected:
    """Each model's forced response against the observed one. The findings are in `sample.extra`."""
    years = response.yearly(sample, active, plan.timeline.calendar)
    found = response.weigh(years, years.regress(years.series), active, plan)
    found["wet"] = np.asarray(sample.extra["wet"].any(1))
    return Corrected(replace(sample, extra=found), active, {}, sample.x, found["response_error"] ** 2, np.empty(0))


def solve(data: Corrected, weights: np.ndarray, free: bool, plan: Plan, effort: Effort) -> Params:
    """The whole record is one draw from one model, so the posterior has a closed form and nothing is searched for."""
    found = data.sample.extra
    if free:
        weights = found["weights"]
    elif (equal := (climate.or_zero(weights - plan.equal_weights(data.active)) == 0).all(1, keepdims=True)).any():
        found = found | {"response_error": np.where(equal, 0.0, found["response_error"])}  # they have learnt nothing
    params = {name: np.where(data.active, (found | {"weights": weights})[name], np.nan) for name in FITTED}
    fitted, shares = data.active.any(1), climate.or_zero(params["weights"])
    logs = np.log(shares, where=shares > 0, out=np.full_like(shares, -np.inf)) + found["log_density"]
    params["log_likelihood"] = np.where(fitted, np.logaddexp.reduce(logs, 1), np.nan)
    dry = ~found["wet"] & (plan.options.family != "normal")
    params["status"] = np.where(dry, Status.ALL_DRY, found["constant"] * Status.CONSTANT_OBSERVATIONS)
    return params | ({"trace": params["log_likelihood"][:, None, None]} if effort.trace else {})


def mixed(
    x: np.ndarray, params: Params, noise: np.ndarray, observed_noise: np.ndarray, bins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Constrain x (cell, model, time) in place. Returns the models' shares and the variance (cell, time) about each."""
    fitted = climate.or_zero(np.stack([params[name] for name in FITTED], 1))
    shares, variance = np.empty_like(x), np.empty((len(x), x.shape[2]))
    noise, observed_noise = (np.ascontiguousarray(climate.or_zero(array)) for array in (noise, observed_noise))
    projection.project(x, np.ascontiguousarray(fitted), noise, observed_noise, bins, shares, variance)
    return shares, variance


def normals(x: np.ndarray, shares: np.ndarray, variance: np.ndarray, level: np.ndarray | float = 0.0) -> Normals:
    """The mixture about `level` + x, with one variance for all the models of a cell and time."""
    middle = np.einsum("ckt,ckt->ct", shares, x)
    scale = np.sqrt(variance) + 1e-12 * np.abs(level + middle) + 1e-30
    x -= middle[:, None]
    x /= np.fmax(scale, 1e-30)[:, None]
    x *= shares > 0
    return Normals(shares, x, np.ones((len(x), 1)), level + middle, scale)


def distribution(params: Params, f: np.ndarray, times: Timeline, options: Options) -> Distribution:
    f, noise = checked(f, options), params["model_scale"] ** 2
    if options.bias == "quantile_delta":
        f, noise = quantile_delta.mapped(f, times, params, climate.is_ratio(options)), 0 * noise
        noise += params["obs_scale"][:, None] ** 2
    else:
        climate.to_anomalies(f, times, params)
    bins = times.bins(params["obs_cycle"].shape[-1])
    # The observed mean and variance are estimates, which widens a prediction about as Student's t would.
    observed = params["obs_scale"] ** 2 * (1 + 3 / params["obs_count"].clip(1)[:, None])
    shares, variance = mixed(f, params, noise, observed, bins)
    level = params["obs_cycle"][:, bins]
    if options.family == "normal":
        return normals(f, shares, variance, level)

    f += climate.or_zero(level)[:, None]
    wet = (shares > 0) & (f > 1e-9 * level[:, None])
    shares, f = shares * wet, np.where(wet, f, 1.0)
    spread = np.fmax(variance, 1e-200) / np.einsum("ckt,ckt,ckt->ct", shares, f, f).clip(1e-100)
    # It is dry at least as often as was observed. Wet amounts rise to keep the mean, and narrow to keep the variance.
    kept = np.ones_like(spread)
    if "obs_dry" in params:
        rainy = 1 - params["obs_dry"][:, bins]
        kept = np.where(rainy > 0, np.minimum(rainy / shares.sum(1).clip(1e-100), 1), 1.0)
    shares, f = shares * kept[:, None], f / kept[:, None]
    zero = (1 - shares.sum(1)).round(12).clip(0)
    shape = 1 / np.maximum(kept * (1 + spread) - 1, kept * spread / 4)
    return Gammas(shares, f, np.repeat(shape.clip(*SHAPES)[:, None], f.shape[1], 1), zero, 1 + 0 * variance, 1)
