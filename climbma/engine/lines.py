"""Each model's straight-line correction."""

import numpy as np

from climbma.engine.bounds import fit_bounds
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan
from climbma.engine.pooling import neighbourhood_mean
from climbma.engine.sample import Corrected, Sample
from climbma.kernels import bias
from climbma.kernels.bias import COUNT, XX, XY, YY, X, Y

POOLED_SAMPLES = 1.3  # neighbours are much alike, so together they are worth little more than one record
EVIDENCE = (1.3, 2.0)  # in standard errors: chance alone often reaches the first, and seldom the second
PARAMETERS = {
    "intercept": Parameter(("model",), "intercept of the bias correction", "fitted"),
    "slope": Parameter(("model",), "slope of the bias correction"),
    "predictor_range": Parameter(
        ("model", "range_end"), "least and greatest predictor of the bias correction in training"
    ),
}


def line(sums: np.ndarray, active: np.ndarray, plan: Plan, shape: tuple[int, ...]) -> Params:
    """The intercept and slope (cell, model) that `bias` asks for. A constant model gets slope 0."""
    if plan.options.bias in ("additive", "none"):
        slope = np.ones(active.shape)
    else:
        varies = (sums[..., XX] > 0) & (sums[..., YY] > 0) & (sums[..., COUNT] > 3)
        slope = np.divide(sums[..., XY], sums[..., XX], out=np.zeros(active.shape), where=varies)
        if plan.options.radius or plan.options.shrink:
            known = varies & active
            gain = np.sqrt(np.divide(sums[..., YY], sums[..., XX], out=np.full(active.shape, np.nan), where=known))
            correlation = slope / gain
            if plan.options.radius:  # unlike the slope, the correlation does not depend on a cell's variances
                correlation = neighbourhood_mean(correlation, shape, plan.options.radius)
            count = sums[..., COUNT] * (POOLED_SAMPLES if plan.options.radius else 1)
            trust = _trust(correlation, count) if plan.options.shrink else 1.0
            slope = np.nan_to_num(correlation * gain * trust)
        if plan.options.bias == "nonnegative":
            slope = np.maximum(slope, 0)
    intercept = 0 * slope if plan.options.bias == "none" else sums[..., Y] - slope * sums[..., X]
    return {"intercept": np.where(active, intercept, np.nan), "slope": np.where(active, slope, np.nan)}


def _trust(correlation: np.ndarray, count: np.ndarray) -> np.ndarray:
    """From 0 to 1 (cell, 1), as the evidence that any of a cell's models has skill rises through `EVIDENCE`.

    Each model's Fisher z gives a likelihood ratio exp(z**2 / 2) against no skill. The evidence is the z of their mean.
    """
    z = np.arctanh(correlation.clip(0, 0.999)) * np.sqrt((count - 3).clip(0))
    ratio = np.nansum(np.exp(z.clip(0, 10) ** 2 / 2), 1) / np.isfinite(z).sum(1).clip(1)
    return np.interp(np.sqrt(2 * np.log(ratio.clip(1))), EVIDENCE, (0, 1))[:, None]


def corrected(sample: Sample, active: np.ndarray, params: Params, plan: Plan) -> Corrected:
    """The components' means on the training rows. Adds the bounds of their predictors to `params`."""
    params |= fit_bounds(sample, plan.options)
    left_out = plan.options.residuals == "leave_one_out" and plan.options.bias != "none"
    free_slope = left_out and plan.options.bias != "additive"
    mean, error, sums = np.empty_like(sample.x), np.empty(active.shape), sample.sums
    bias.fitted_means(
        sample.x, sample.z, sample.s, params["intercept"], params["slope"], sums, left_out, free_slope, mean, error
    )
    return Corrected(sample, active, params, mean, error, sums)
