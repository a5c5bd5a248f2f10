"""What a family is: a module with the names of `Family`."""

from collections.abc import Callable, Hashable, Mapping
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from climbma.common.timeline import Timeline
from climbma.engine.block import Block
from climbma.engine.distribution import Distribution
from climbma.engine.families import FAMILIES
from climbma.engine.options import Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.engine.sample import Corrected, Sample, counted, usable
from climbma.engine.seasonal import terms_for
from climbma.kernels.solver.problem import Problem

Adjust = Callable[[np.ndarray, np.ndarray], None]


class Family(Protocol):
    """The steps from data to forecast. Arrays are (cell, model, time) or (cell, time).

    They may be overwritten, except those of a `Sample`, which approaches share.
    """

    PARAMETERS: Mapping[str, Parameter]

    def sample(
        self, f: np.ndarray, y: np.ndarray, s: np.ndarray, times: Timeline, terms: int, plan: Plan
    ) -> tuple[Sample, Params]:
        """The training data on the family's scale, and each cell's own climate if `terms` asks for a cycle."""

    def correct(self, sample: Sample, active: np.ndarray, plan: Plan, shape: tuple[int, ...]) -> Corrected:
        """Fit each model on its own."""

    def anomalies(self, sample: Sample) -> Sample:
        """The sample for a consensus, whose `z` has all rows. The family's own may lack the dry ones."""

    def complete(self, data: Corrected, consensus: np.ndarray | None, plan: Plan) -> Corrected:
        """With what else `solve` needs, for components' means that lie about a consensus (cell, time)."""

    def solve(self, data: Corrected, weights: np.ndarray, free: bool, plan: Plan) -> Params:
        """Fit the spread, and if `free` the weights: weights, log_likelihood, status and the spread's parameters."""

    def at_spread(self, data: Corrected, problem: Problem, fitted: Params, plan: Plan) -> tuple[Any, Problem, Any]:
        """The solver's family, problem and theta for a spread that `solve` found."""

    def distribution(self, params: Params, f: np.ndarray, times: Timeline, options: Options) -> Distribution:
        """The forecast for new model output."""


def family_of(options: Options) -> Family:
    """The module for settled options."""
    return import_module(f"climbma.engine.families.{FAMILIES[options.family].module}")


def sample_of(block: Block, window: Window, plan: Plan, adjust: Adjust | None = None) -> tuple[Sample, Params]:
    """A window's rows on the family's scale, and each cell's own climate. `adjust(f, rows)` may first change f."""
    terms = terms_for(window, plan)
    f, y, s = block.training(window, plan, terms > 0)
    if adjust:
        adjust(f, window.some_rows)
    sample, params = family_of(plan.options).sample(f, y, s.copy(), plan.times(window), terms, plan)
    return counted(sample, s[0]), params


def shared_sample(
    block: Block, window: Window, plan: Plan, adjust: Adjust | None = None, key: Hashable = None
) -> tuple[Sample, Params, np.ndarray]:
    """The `usable` sample, which approaches that are compared on one fold share. `key` tells `adjust` from others."""
    options = plan.options
    own = [
        getattr(options, name)
        for name in ("family", "power", "startup_speed", "preset", "over", "half_life", "missing")
    ]
    key = terms_for(window, plan), key, options.bias in ("additive", "none"), *own
    return block.in_window(window, key, lambda: usable(*sample_of(block, window, plan, adjust), block, plan))
