"""Forecasts, observations and settled options, and the way to train them on any windows of rows in every cell."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from climbma.common.chunks import may_wait
from climbma.common.errors import InputError
from climbma.common.space import area_weights
from climbma.common.timeline import Timeline
from climbma.engine import anchors, training
from climbma.engine.approach import Approach, approach_of
from climbma.engine.block import Block
from climbma.engine.cells import BATCH_VALUES, Outputs, Shared, map_cells
from climbma.engine.defaults import for_comparison, from_data, settle, with_datasets
from climbma.engine.options import Options
from climbma.engine.pairing import check_cell_names, model_names, paired
from climbma.engine.plan import Effort, Params, Plan, Window
from climbma.kernels.layout import gather

MANY_WINDOWS = 4
REGION_VALUES = 2**22  # a region with more forecast values than this is fitted on evenly spread cells of it


def anchors_name(plan: int) -> str:
    """The name under which a plan's anchors reach a block."""
    return f"anchors of plan {plan}"


class Trainer:
    """Trains a block of cells on demand. With `over`, it completes the regional fits with the cells' own climates."""

    def __init__(self, block: Block, windows: Sequence[Window], plans: Sequence[Plan], more: Mapping[str, Any]) -> None:
        block = replace(block, f=gather(block.f), y=gather(block.y), gathered=True)  # bring it into cache once
        self.block, self.windows, self.plans, self._more = block, windows, plans, more
        self.blocks = [replace(block, anchors=more.get(anchors_name(i))) for i in range(len(plans))]

    def __call__(self, window: int, plan: int = 0) -> Params:
        """The parameters (cell, part, ...) of one of the windows, by one of the plans."""
        arguments = self.blocks[plan], self.windows[window], self.plans[plan]
        if self.block.area is not None or not self.plans[plan].options.over:
            return training.train(*arguments)
        regional = {key.split()[1]: array for key, array in self._more.items() if key.startswith(f"{plan} ")}
        return training.climate(*arguments) | {name: array[:, window] for name, array in regional.items()}

    def summaries(self, window: int, plan: int = 0) -> list[Params]:
        """What the region's survey found for each part."""
        return training.summaries(self.blocks[plan].anchors, self.windows[window], self.plans[plan])


Consumer = Callable[[Trainer], Outputs]


@dataclass(frozen=True)
class Job:
    """Checked and paired inputs with their plan."""

    forecast: xr.DataArray
    obs: xr.DataArray
    plan: Plan
    asked: Options  # as given, with what the data decide
    surroundings: anchors.Surroundings | None = None

    @classmethod
    def of(cls, forecast: Any, obs: Any, options: Options, beside: Sequence[str] = ()) -> Self:
        """An option is accepted if the approach takes it, or one of those that it stands `beside`."""
        given, (forecast, obs) = obs, paired(forecast, obs)
        check_cell_names(forecast, options.by)
        timeline = Timeline.of(forecast["time"])
        asked = with_datasets(from_data(options, forecast, obs, timeline), forecast, given, beside)
        others = [for_comparison(asked, name) for name in beside]
        own = for_comparison(asked, asked.approach) if beside else asked
        plan = Plan.of(settle(own, forecast, timeline, others), timeline, model_names(forecast))
        return cls(forecast, obs, plan, asked.without(()), options.surroundings)

    @classmethod
    def weighing(cls, forecast: Any, obs: Any, options: Options) -> Self:
        """A job whose weights are studied."""
        job = cls.of(forecast, obs, options)
        if not job.approach.weighs:
            raise InputError(f"approach={options.approach!r} learns no weights. Choose one that does, or drop it.")
        return replace(job, plan=replace(job.plan, effort=Effort(weights_only=True)))

    @property
    def approach(self) -> Approach:
        return approach_of(self.plan.options)

    def anchor_cells(self, spacing: float) -> tuple[xr.DataArray, xr.DataArray, anchors.Picks]:
        """The whole region's forecasts and observations, and its anchors among them."""
        whole, rows = self.surroundings, self.plan.record.rows
        if not whole:
            return self.forecast, self.obs, anchors.choose(self.forecast, self.obs, rows, spacing)
        forecast, obs = whole.once("paired", partial(paired, whole.forecast, whole.obs))
        choose = partial(anchors.choose, forecast, obs, rows, spacing)
        return forecast, obs, whole.chosen((spacing, self.plan.options.training), choose)

    def anchors(self, spacing: float) -> Shared:
        """The block that stands for the whole region."""
        if not (whole := self.surroundings):
            return anchors.read(*self.anchor_cells(spacing))

        def read() -> Shared:
            forecast, obs, picks = whole.holding(self.anchor_cells(spacing)[2])
            return anchors.read(*paired(forecast, obs), picks).computed()

        return whole.once(("anchors", spacing, self.plan.options.training), read)

    def surveys(self, plans: Sequence[Plan]) -> dict[str, Shared]:
        """The anchors of each plan that asks for any, by `anchors_name`."""
        spacings = [approach_of(plan.options).anchor_spacing(plan.options) for plan in plans]
        found = {spacing: self.anchors(spacing) for spacing in set(spacings) if spacing is not None}
        return {anchors_name(i): found[spacing] for i, spacing in enumerate(spacings) if spacing is not None}

    def map_fits(
        self,
        consume: Consumer,
        windows: Sequence[Window],
        plans: Sequence[Plan] = (),
        surveys: Mapping[str, Shared] | None = None,
    ) -> xr.Dataset:
        """Fit each cell (or each region, with `over`) and apply `consume` to the result."""
        plans = plans or [self.plan]
        if over := self.plan.options.over:
            function = partial(_consume_block, consume, windows, plans)
            shared = self.surveys(plans) if surveys is None else surveys
            return map_cells(function, self._regions(over), ("_cell", "model", "time"), 0, _batch(windows), shared)
        return self._map(consume, windows, plans, {}, surveys)

    def map_cells(self, consume: Consumer, windows: Sequence[Window], plans: Sequence[Plan]) -> xr.Dataset:
        """Apply `consume` to each cell, with complete parameters for it even where a fit is regional."""
        over = next((plan for plan in plans if plan.options.over), None)
        regional = replace(self, plan=over).map_fits(_all_regional, windows, plans) if over else xr.Dataset()
        if not may_wait(self.forecast):
            regional = regional.persist()
        return self._map(consume, windows, plans, {str(name): array for name, array in regional.items()})

    def _map(
        self,
        consume: Consumer,
        windows: Sequence[Window],
        plans: Sequence[Plan],
        regional: dict[str, xr.DataArray],
        surveys: Mapping[str, Shared] | None = None,
    ) -> xr.Dataset:
        surveys = self.surveys(plans) if surveys is None else surveys
        for i, plan in enumerate(plans):
            if self.surroundings and anchors_name(i) in surveys:
                training.survey_together(self.surroundings, surveys[anchors_name(i)].value, windows, plan)
        inputs = {"f": self.forecast, "y": self.obs} | anchors.placed(self.forecast, surveys)
        core = [dim for array in regional.values() for dim in array.dims if dim not in self.forecast.dims]
        halo = max(approach_of(plan.options).halo(plan.options) for plan in plans)
        function = partial(_consume_block, consume, windows, plans)
        return map_cells(function, inputs | regional, ("model", "time", "axis", *core), halo, _batch(windows), surveys)

    def _regions(self, over: Sequence[Hashable]) -> dict[str, xr.DataArray]:
        """The inputs with the `over` dimensions as one, thinned to a size that any machine holds."""
        over = sorted(over, key=str)
        arrays = {"f": self.forecast, "y": self.obs, "area": area_weights(self.forecast)}
        cells = math.prod(self.forecast.sizes[dim] for dim in over)
        excess = cells * self.forecast.sizes["model"] * self.forecast.sizes["time"] / REGION_VALUES
        excess *= 2 if self.plan.options.bounded else 1  # the gamma families keep more copies
        step = math.ceil(max(excess, 1) ** (1 / len(over)))
        chosen = {dim: np.sort(np.argsort(self.forecast[dim].values, kind="stable")[step // 2 :: step]) for dim in over}
        for name, array in arrays.items():
            array = array.drop_vars([key for key, coord in array.coords.items() if set(coord.dims) & set(over)])
            array = array.expand_dims({dim: self.forecast.sizes[dim] for dim in over if dim not in array.dims})
            if step > 1:
                array = array.isel({dim: rows for dim, rows in chosen.items() if len(rows)})
            arrays[name] = array.chunk(dict.fromkeys(over, -1)) if array.chunks else array
        return {name: array.stack(_cell=over, create_index=False) for name, array in arrays.items()}


def _batch(windows: Sequence[Window]) -> int:
    """Several windows make many small calls, which larger batches pay for."""
    return BATCH_VALUES * (MANY_WINDOWS if len(windows) > 1 else 1)


def _consume_block(
    consume: Consumer, windows: Sequence[Window], plans: Sequence[Plan], arrays: Params, shape: tuple[int, ...]
) -> Outputs:
    f, y, area = arrays.pop("f"), arrays.pop("y"), arrays.pop("area", None)
    if area is not None:
        f, y = f.reshape(-1, *f.shape[2:]), y.reshape(-1, y.shape[2])
    return consume(Trainer(Block(f, y, shape, area, arrays.pop("position", None)), windows, plans, arrays))


def _all_regional(trainer: Trainer) -> Outputs:
    """Every regional plan's parameters for every window, under names that `Trainer` finds again."""
    outputs: Outputs = {}
    for i, plan in enumerate(trainer.plans):
        fits = [trainer(w, i) for w in range(len(trainer.windows))] if plan.options.over else [{}]
        for name, stacked in training.stack(fits).items():
            key = f"{i} {name}"
            outputs[key] = (tuple(f"{key} {axis}" for axis in range(1, stacked.ndim)), stacked)
    return outputs
