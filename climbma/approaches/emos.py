"""Ensemble model output statistics: one distribution in each cell, fitted by minimum CRPS."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from climbma.approaches import anomalies
from climbma.approaches.bma.approach import WINDOWS
from climbma.engine.approach import Approach
from climbma.engine.block import Block
from climbma.engine.bounds import bound
from climbma.engine.distribution import Distribution
from climbma.engine.options import Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.engine.sample import Sample, range_of, usable, with_outcome
from climbma.engine.seasonal import terms_for
from climbma.engine.status import Status
from climbma.kernels import minimum_crps
from climbma.kernels.layout import gather

PARAMETERS = (
    anomalies.PARAMETERS
    | anomalies.SIGNAL
    | {
        "level": Parameter((), "a: the standardised forecast where the models show no anomaly"),
        "gain": Parameter((), "sum of the models' coefficients b"),
        "spread_coefficients": Parameter(("spread_term",), "c and d of the standardised variance c + d S**2"),
        "usual_spread": Parameter((), "mean of the members' variance S**2 in training"),
        "widening": Parameter((), "factor on the variance, for the error of the fitted coefficients"),
    }
)


class Emos(Approach):
    """See docs/approaches.md."""

    title = "EMOS"
    description = (
        "Ensemble model output statistics (EMOS) fits one normal distribution by minimum CRPS: its mean is a "
        "regression on the models with no negative coefficient, and its variance follows their spread."
    )
    references = (
        "Gneiting, T., A. E. Raftery, A. H. Westveld III and T. Goldman (2005). Calibrated probabilistic forecasting "
        "using ensemble model output statistics and minimum CRPS estimation. Monthly Weather Review 133, 1098-1118.",
    )
    options = WINDOWS - {"over"}
    weighs = True

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        return PARAMETERS

    def defaults(self, options: Options) -> dict[str, Any]:
        return {"anomalies": "auto"}

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        terms, times = terms_for(window, plan), plan.times(window)
        f, y, s = block.training(window, plan, terms > 0)
        seen = anomalies.observed(y, times, terms, plan)
        x, params = anomalies.without_cycle(anomalies.transformed(f, "forecasts", plan.options), times, terms, plan)
        sample, _, active = usable(Sample(x, seen.z, seen.z, s), {}, block, plan)
        params |= anomalies.scaling(x, seen.filled()[0] if plan.options.bounded else seen.z, s, plan.group)
        params["predictor_range"] = range_of(x, seen.z, s)

        means, spread = anomalies.group_means(x, params, plan.group)
        counted = s * np.isfinite(means[:, 0])
        if plan.options.bounded:  # a month that never varies tells nothing of the rest
            counted *= np.isfinite(seen.zero)
        known = counted * np.isfinite(spread)
        usual = anomalies.divided((known * np.nan_to_num(spread)).sum(1), known.sum(1))
        varies, members = params["model_factor"] > 0, np.eye(plan.group.max() + 1)[plan.group]
        free = np.ones((len(x), means.shape[1] + 3), bool)
        free[:, 1:-2], free[:, -1] = varies @ members > 0, usual > minimum_crps.LEAST_VARIANCE
        counted = np.where(varies.any(1, keepdims=True), counted, s)
        zero = seen.zero if plan.options.bounded else np.empty((len(x), 0))
        theta, converged = np.empty(free.shape), np.empty(len(x), bool)
        minimum_crps.minimise(means, _or_usual(spread, usual), seen.z, zero, counted, free, theta, converged)

        b = theta[:, 1:-2]
        gain, size, fitted = b.sum(1), counted.sum(1), 1 + np.count_nonzero(b, 1)
        shares = anomalies.divided(b, gain[:, None] * (varies @ members))[:, plan.group] * varies
        equal = plan.equal_weights(active)
        widths = np.nansum(shares * params["model_factor"] * np.diff(params["predictor_range"])[..., 0], 1)
        params |= {
            "signal_range": gain * widths / np.sqrt(theta[:, -2] + theta[:, -1] * usual),
            "level": theta[:, 0],
            "gain": gain,
            "spread_coefficients": theta[:, -2:],
            "usual_spread": usual,
            "widening": (size + fitted) / (size - fitted).clip(1),
        }
        found = {
            "weights": np.where(gain[:, None] > 0, shares + 0 * equal, equal),
            "status": np.where(converged, seen.status(plan.options), Status.NOT_CONVERGED),
        }
        return with_outcome(seen.params | params, found, sample, active, block, window)

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        x, times = anomalies.transformed(gather(block.f, rows), "forecasts", plan.options), plan.timeline[rows]
        present = (np.isfinite(x) & np.isfinite(params["weights"])[..., None]).any(1)
        anomalies.remove_cycle(x, times, params)
        bound(x, params, plan.options.power)
        means, spread = anomalies.group_means(x, params, plan.group)
        shares = np.nan_to_num(params["weights"]) @ np.eye(means.shape[1])[plan.group]
        signal = params["gain"][:, None] * np.nan_to_num(np.einsum("cg,cgt->ct", shares, means))
        c, d = params["spread_coefficients"].T[..., None] * params["widening"][:, None]
        sigma = np.sqrt(c + d * _or_usual(spread, params["usual_spread"]))
        mean = np.where(present, params["level"][:, None] + signal, np.nan)
        return anomalies.distribution(mean, sigma, times, params, plan)


def _or_usual(spread: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A lone member has no spread, which must not pass for certainty."""
    return np.where(np.isnan(spread), usual[:, None], spread)
