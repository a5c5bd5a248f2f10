"""The common spread of a normal mixture with given weights, where nothing else of the fit is wanted."""

import numpy as np

from climbma.bma.families.normal import FLOOR
from climbma.bma.plan import Params
from climbma.bma.sample import Corrected
from climbma.kernels.bias import WEIGHT, YY
from climbma.kernels.normal_scores import common_variance


def spread_for(data: Corrected, weights: np.ndarray) -> Params:
    """`weights` and sigma as the solver would give them. One model alone has its own mean square error."""
    weighted = weights > 0
    variance = np.fmin.reduce(np.where(weighted, data.error, np.nan), 1)
    observed = np.fmax.reduce(np.where(weighted, data.sums[..., YY] / data.sums[..., WEIGHT].clip(1e-300), np.nan), 1)
    floor = FLOOR**2 * observed
    variance = np.maximum(variance, floor)
    mixed = np.count_nonzero(weighted, 1) > 1
    if mixed.any():
        start = np.where(mixed, 0.8 * variance, 0.0)
        common_variance(data.mean, data.sample.target, data.sample.s, weights, floor, start)
        variance = np.where(mixed, start, variance)
    return {"weights": weights, "sigma": np.sqrt(variance), "status": np.zeros(len(weights), np.int8)}
