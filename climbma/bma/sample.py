"""A window's training data for a block of cells, and each model's correction to it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from climbma.bma.plan import Params, Plan
from climbma.bma.pooling import neighbourhood_mean
from climbma.kernels import bias
from climbma.kernels.bias import COUNT, XX, XY, YY, X, Y


@dataclass
class Sample:
    """Values on the scale that the family works in: transformed, and standardised if the cycle is removed."""

    x: np.ndarray  # (cell, model, time): the regressions' predictors
    z: np.ndarray  # (cell, time): their target
    target: np.ndarray  # (cell, time): what the components' densities are taken at
    s: np.ndarray  # (cell, time): sample weights
    extra: dict[str, np.ndarray] = field(default_factory=dict)  # the family's own arrays, time last

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Sample":
        """The sample with `function` applied to each of its arrays."""
        x, z, target, s = (np.ascontiguousarray(function(array)) for array in (self.x, self.z, self.target, self.s))
        extra = {name: np.ascontiguousarray(function(array)) for name, array in self.extra.items()}
        return replace(self, x=x, z=z, target=target, s=s, extra=extra)


class Corrected(NamedTuple):
    """A sample with each model's correction, ready for weighting."""

    sample: Sample
    active: np.ndarray  # (cell, model): whether the model has enough rows there
    params: Params  # intercept, slope, and what else the family has fitted so far
    mean: np.ndarray  # (cell, model, time): each component's mean, as it would be without that row if so asked
    error: np.ndarray  # (cell, model): the mean square of its residuals
    sums: np.ndarray  # (cell, model, 7): see kernels.bias


def pair_sums(sample: Sample) -> np.ndarray:
    """Each model's sums for its regression."""
    sums = np.empty((*sample.x.shape[:2], 7))
    bias.pair_sums(sample.x, sample.z, sample.s, sums)
    return sums


def line(sums: np.ndarray, active: np.ndarray, plan: Plan, shape: tuple[int, ...]) -> Params:
    """The intercept and slope (cell, model) that `bias` asks for. A constant model gets slope 0."""
    if plan.options.bias in ("additive", "none"):
        slope = np.ones(active.shape)
    else:
        varies = (sums[..., XX] > 0) & (sums[..., YY] > 0) & (sums[..., COUNT] > 3)
        slope = np.divide(sums[..., XY], sums[..., XX], out=np.zeros(active.shape), where=varies)
        if plan.options.pool:  # borrow the correlation, which unlike the slope does not depend on a cell's variances
            gain = np.sqrt(
                np.divide(sums[..., YY], sums[..., XX], out=np.full(active.shape, np.nan), where=varies & active)
            )
            slope = np.nan_to_num(neighbourhood_mean(slope / gain, shape, plan.options.pool) * gain)
        if plan.options.bias == "nonnegative":
            slope = np.maximum(slope, 0)
    intercept = 0 * slope if plan.options.bias == "none" else sums[..., Y] - slope * sums[..., X]
    return {"intercept": np.where(active, intercept, np.nan), "slope": np.where(active, slope, np.nan)}


def corrected(sample: Sample, active: np.ndarray, params: Params, sums: np.ndarray, plan: Plan) -> Corrected:
    """The components' means on the training rows."""
    left_out = plan.options.residuals == "leave_one_out" and plan.options.bias != "none"
    free_slope = left_out and plan.options.bias != "additive"
    mean, error = np.empty_like(sample.x), np.empty(active.shape)
    bias.fitted_means(
        sample.x, sample.z, sample.s, params["intercept"], params["slope"], sums, left_out, free_slope, mean, error
    )
    return Corrected(sample, active, params, mean, error, sums)
