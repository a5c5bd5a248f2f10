"""Standardised anomalies on the family's scale, for the approaches that forecast with one normal distribution."""

from typing import NamedTuple

import numpy as np

from climbma.common.timeline import Timeline
from climbma.engine import censored, seasonal
from climbma.engine.distribution import Distribution
from climbma.engine.families.gamma import nonnegative
from climbma.engine.options import Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import MIN_SAMPLES, Params, Plan
from climbma.engine.sample import pair_sums
from climbma.engine.status import Status
from climbma.kernels import bias, minimum_crps
from climbma.kernels.bias import COUNT, WEIGHT, XX, YY, X, Y

UNSEEN_WET = 0.25  # rows: a month that was always dry gets so many wet ones, with the lightest month's amounts
PARAMETERS = seasonal.PARAMETERS | {
    "model_offset": Parameter(("model",), "what is added to the model's scaled anomaly"),
    "model_factor": Parameter(("model",), "what the model's anomaly is multiplied by"),
    "predictor_range": Parameter(("model", "range_end"), "least and greatest anomaly of the model in training"),
}
SIGNAL = {"signal_range": Parameter((), "range of the forecast's mean, in its standard deviations", forecasts=False)}


class Observed(NamedTuple):
    """Observations (cell, time) in standard deviations from their climate."""

    z: np.ndarray
    zero: np.ndarray  # where a value of zero lies on that scale; -inf if nothing is censored there
    params: Params

    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        """z with each zero at the climate's mean below it, and the variance that this hides."""
        z, hidden, dry = self.z.copy(), np.zeros_like(self.z), self.z <= self.zero
        z[dry], hidden[dry] = censored.below(self.zero[dry])
        return z, hidden

    def status(self, options: Options) -> np.ndarray:
        """The outcome (cell,) of a fit that found nothing else amiss."""
        flat = ~(self.params["obs_scale"] > 0).any(1)
        dry = flat & ~(self.params["obs_cycle"] > 0).any(1) & options.bounded
        return np.select([dry, flat], [Status.ALL_DRY, Status.CONSTANT_OBSERVATIONS], Status.GOOD)


def transformed(values: np.ndarray, name: str, options: Options) -> np.ndarray:
    """The "forecasts" or "observations" on the family's scale. They may be overwritten."""
    return nonnegative(values, name, options.family) ** (options.power or 1) if options.bounded else values


def observed(y: np.ndarray, times: Timeline, terms: int, plan: Plan) -> Observed:
    """For rain and wind, the climate is the normal that has each month's mean and variance once it is censored."""
    y, zero = transformed(y, "observations", plan.options), np.full_like(y, -np.inf)
    if terms and not plan.options.bounded:
        cycle = seasonal.fit_cycle(y, times, terms, plan)
        z = divided(cycle.anomaly, cycle.own_scale)
        return Observed(z, zero, {"obs_cycle": cycle.terms, "obs_scale": cycle.scale})
    bins = times.bins(terms)
    months = [y[:, None, bins == month] if terms > 1 else y[:, None] for month in range(max(terms, 1))]
    sums = np.concatenate([_sums(own, own[:, 0], np.ones_like(own[:, 0])) for own in months], 1)
    centre = np.where(sums[..., COUNT] > 0, sums[..., Y], np.nan)
    scale = np.sqrt(sums[..., YY] / (sums[..., COUNT] - 1).clip(1)) + 0 * centre
    if plan.options.bounded:
        least = np.fmin.reduce(np.where(centre > 0, centre + divided(scale**2, centre), np.nan), 1, keepdims=True)
        never, chance = (centre == 0) & (least > 0), UNSEEN_WET / (sums[..., COUNT] + 1)
        centre, scale = np.where(never, least * chance, centre), np.where(never, least * np.sqrt(chance), scale)
        centre, scale = censored.uncensored(centre, scale)
        zero = np.where(scale > 0, divided(-centre, scale), -np.inf)[:, bins]
    z = divided(y - centre[:, bins], scale[:, bins])
    return Observed(z, np.ascontiguousarray(zero), {"obs_cycle": centre, "obs_scale": scale})


def without_cycle(x: np.ndarray, times: Timeline, terms: int, plan: Plan) -> tuple[np.ndarray, Params]:
    """The models (cell, model, time) less their own seasonal cycles, if `terms` asks for one."""
    if not terms:
        return x, {}
    blank = np.empty((0, terms))
    x, params = seasonal.model_anomalies(x, times, seasonal.Anomalies(blank, blank, blank, blank), plan)
    return x, {name: params[name] for name in ("model_cycle", "model_scale")}


def remove_cycle(x: np.ndarray, times: Timeline, params: Params) -> None:
    """The same for new model output, in place."""
    if "model_cycle" in params:
        own = {"obs_cycle": params["model_cycle"][:, 0], "obs_scale": params["model_scale"][:, 0]}
        seasonal.new_anomalies(x, times, params | own)


def scaling(x: np.ndarray, z: np.ndarray | None, s: np.ndarray, group: np.ndarray) -> Params:
    """What gives each model the mean and variance that z has in its rows, or without z those of 0 and 1.

    A group's members share one scaling. It is NaN for a model with too few rows.
    """
    sums = _sums(x, np.zeros_like(s) if z is None else z, s)
    active = sums[..., COUNT] >= MIN_SAMPLES
    sums = bias.merge_groups(sums * active[..., None], group)
    factor = np.sqrt(divided(sums[..., WEIGHT if z is None else YY], sums[..., XX]))
    factor = np.where(active, factor, np.nan)
    return {"model_offset": sums[..., Y] - factor * sums[..., X], "model_factor": factor}


def group_means(x: np.ndarray, params: Params, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scaled models (cell, group, time) and the members' variance (cell, time): see `minimum_crps.predictors`."""
    means, spread = np.empty((len(x), group.max() + 1, x.shape[2])), np.empty((len(x), x.shape[2]))
    minimum_crps.predictors(x, params["model_offset"], params["model_factor"], group, means, spread)
    return means, spread


def distribution(mean: np.ndarray, sigma: np.ndarray, times: Timeline, params: Params, plan: Plan) -> Distribution:
    """The forecast from a standardised mean and standard deviation (cell, time)."""
    centre, scale = (seasonal.cycle_at(params[name], times) for name in ("obs_cycle", "obs_scale"))
    return censored.normal_forecast(centre + scale * mean, scale * sigma, plan.options)


def divided(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """above / below, and 0 where `below` is not positive. NaN above stays NaN."""
    return above / np.where(below > 0, below, np.inf)


def _sums(x: np.ndarray, z: np.ndarray, s: np.ndarray) -> np.ndarray:
    return pair_sums(*map(np.ascontiguousarray, (x, z, s))) if x.shape[2] else np.zeros((*x.shape[:2], 7))
