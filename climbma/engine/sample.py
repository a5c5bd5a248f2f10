"""A window's training data for a block of cells, and what became of each cell."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from climbma.engine.block import Block
from climbma.engine.plan import MIN_SAMPLES, Params, Plan, Window
from climbma.engine.status import Status
from climbma.kernels import bias, ranges


def pair_sums(x: np.ndarray, y: np.ndarray, s: np.ndarray) -> np.ndarray:
    """The sums (cell, model, 7) for the regression of y (cell, time) on each of x (cell, model, time)."""
    bias.pair_sums(x, y, s, sums := np.empty((*x.shape[:2], 7)))
    return sums


def range_of(x: np.ndarray, y: np.ndarray, s: np.ndarray) -> np.ndarray:
    """The least and greatest (cell, model, 2) of x, on the rows that have y and a weight s."""
    ranges.range_within(x, np.where(s > 0, y, np.nan), out := np.empty((*x.shape[:2], 2)))
    return out


@dataclass
class Sample:
    """Values on the scale that the family works in: transformed, and standardised if the cycle is removed."""

    x: np.ndarray  # (cell, model, time): the regressions' predictors
    z: np.ndarray  # (cell, time): their target
    target: np.ndarray  # (cell, time): what the components' densities are taken at
    s: np.ndarray  # (cell, time): sample weights
    extra: dict[str, np.ndarray] = field(default_factory=dict)  # the family's own arrays, time last

    @cached_property
    def sums(self) -> np.ndarray:
        """See `pair_sums`."""
        return pair_sums(self.x, self.z, self.s)

    @cached_property
    def ends(self) -> np.ndarray:
        """See `range_of`."""
        return range_of(self.x, self.z, self.s)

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


def counted(sample: Sample, weights: np.ndarray) -> Sample:
    """The sample without the rows of weight 0, which have served to find the seasonal cycle."""
    if 0 < np.count_nonzero(weights) < len(weights):
        return sample.map(lambda array: array[..., weights > 0])
    return sample


def usable(sample: Sample, climate: Params, block: Block, plan: Plan) -> tuple[Sample, Params, np.ndarray]:
    """The sample with weight only on rows of use, the cells' climates, and the models (cell, model) with enough rows.

    For a block with `area`, each region's cells become one record, and their own climates are left out.
    """
    if block.area is not None:
        sample, climate = _as_regions(sample, block.area), {}
    active, missing = np.empty(sample.x.shape[:2], bool), plan.options.missing
    if missing != "rescale":
        bias.usable_rows(
            sample.x, sample.target, sample.s if missing == "drop" else sample.s.copy(), MIN_SAMPLES, True, active
        )
        if missing == "impute":
            _impute(sample, active)
    bias.usable_rows(sample.x, sample.target, sample.s, MIN_SAMPLES, False, active)
    return sample, climate, active


def with_outcome(
    own: Params, found: Params, sample: Sample, active: np.ndarray, block: Block, window: Window
) -> Params:
    """The parameters with `n_samples`. Where no model is active, `own` is NaN and the `status` of `found` says why."""
    fitted, count = np.asarray(active.any(1)), np.count_nonzero(sample.s, 1).astype(np.int32)
    if not fitted.all():
        count[~fitted] = count_pairs(block, window.rows, ~fitted)
    status = np.where(fitted, found["status"], failure(count)).astype(np.int8)
    return {name: _blank(array, fitted) for name, array in own.items()} | found | {"n_samples": count, "status": status}


def failure(count: np.ndarray) -> np.ndarray:
    """The status of a cell that could not be fitted on so many samples."""
    return np.where(count > 0, Status.TOO_FEW_SAMPLES, Status.NO_DATA)


def _as_regions(sample: Sample, area: np.ndarray) -> Sample:
    """Each region's cells as one long record, weighted by area, without the rows that have no observation."""
    regions, cells = area.shape
    observed = np.isfinite(sample.target).any(1).reshape(area.shape)
    typical = (area * observed).sum(1, keepdims=True) / observed.sum(1, keepdims=True).clip(1)
    sample.s *= np.nan_to_num(area / typical.clip(1e-300)).reshape(-1, 1) * observed.reshape(-1, 1)

    def joined(array: np.ndarray) -> np.ndarray:
        array = np.moveaxis(array.reshape(regions, cells, *array.shape[1:]), 1, -2)
        return array.reshape(*array.shape[:-2], -1)

    sample = sample.map(joined)
    used = np.flatnonzero(np.isfinite(sample.target[0]))
    return sample.map(lambda array: array[..., used]) if regions == 1 and 0 < len(used) < sample.s.shape[1] else sample


def _impute(sample: Sample, active: np.ndarray) -> None:
    """Fill a model's gaps with its mean over the training rows."""
    for array in (sample.x, *(extra for extra in sample.extra.values() if extra.ndim == 3)):
        known = np.isfinite(array) & np.isfinite(sample.target)[:, None]
        mean = np.where(known, array, 0).sum(2, keepdims=True) / known.sum(2, keepdims=True).clip(1)
        np.copyto(array, mean, where=np.isnan(array) & active[..., None])


def count_pairs(block: Block, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """How many rows have both an observation and a model, in some of the cells or regions."""
    cells = np.flatnonzero(np.repeat(wanted, len(block.y) // len(wanted)))
    paired = np.isfinite(block.y[cells][:, rows])
    observed = paired.any(1)
    paired[observed] &= np.isfinite(block.f[cells[observed]][..., rows]).any(1)
    return paired.reshape(wanted.sum(), -1).sum(1)


def _blank(array: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    return array if fitted.all() else np.where(fitted.reshape(-1, *[1] * (array.ndim - 1)), array, np.nan)
