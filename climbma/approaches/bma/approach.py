"""BMA of forecasts, and the two baselines that differ from it only in their weights."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr

from climbma.approaches.bma.pruning import redundant, restored
from climbma.approaches.bma.weighting import best, weighed_models
from climbma.common.errors import InputError
from climbma.common.timeline import Timeline
from climbma.engine.approach import Approach
from climbma.engine.block import Block
from climbma.engine.distribution import Distribution
from climbma.engine.families.interface import family_of, sample_of, shared_sample
from climbma.engine.options import PRESETS, Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.engine.sample import Corrected, with_outcome
from climbma.kernels.layout import gather

POOLED_PRIOR = 0.1  # neighbours steady the weights, so the prior need do less
WINDOWS = frozenset({"anomalies", "over", "by", "half_life", "sliding", "lag", "gaps"})
CORRECTION = WINDOWS | {"preset", "bias", "residuals", "shrink", "variance", "missing", "pool"}
WEIGHING = frozenset({"weighting", "prior", "draws", "screen", "prune", "starts"})

_EVIDENCE = {
    "delta_bic": "BIC of the model alone, less the lowest",
    "weights_std": "posterior standard deviation of the model weight",
    "weights_lower": "lower end of the 90% credible interval of the model weight",
    "weights_upper": "upper end of the 90% credible interval of the model weight",
    "r_hat": "split R-hat of the weight's chains",
    "ess": "effective sample size of the weight's chains",
}


class Regressions(Approach):
    """A mixture of each model's own regression. A subclass says how they are weighted."""

    options = CORRECTION | {"families", "model_prior", "independence"}
    choices: ClassVar = {"bias": ("nonnegative", "linear", "additive", "none"), "independence": (False,)}

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        return family_of(options).PARAMETERS

    def defaults(self, options: Options) -> dict[str, Any]:
        preset = PRESETS[options.preset]
        shrink = options.bounded and options.preset == "robust" and (options.bias or preset["bias"]) == "nonnegative"
        return preset | {"shrink": shrink}

    def check(self, options: Options, forecast: xr.DataArray, training: Timeline) -> Options:
        if options.bounded and options.variance != "common":
            raise InputError(
                f"variance={options.variance!r} is for the normal family, but this variable takes {options.family!r}, "
                "whose spread follows the forecast. Drop `variance`, or set family='normal'."
            )
        return options.but(pool=options.radius)

    def halo(self, options: Options) -> int:
        """Slopes are pooled and then weights, so a cell's fit reaches twice the radius."""
        return 2 * options.radius

    def has_climate(self, options: Options) -> bool:
        return bool(options.anomalies)

    def climate(self, block: Block, window: Window, plan: Plan) -> Params:
        return sample_of(block, window, plan)[1]

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        def correct() -> tuple[Corrected, Params]:
            sample, climate, active = shared_sample(block, window, plan)
            return family_of(plan.options).correct(sample, active, plan, block.shape), climate

        # Approaches that are compared on one fold share their corrections.
        key = plan.options.radius, *(getattr(plan.options, name) for name in sorted(CORRECTION - {"pool"}))
        data, climate = block.in_window(window, key, correct)
        found = self.weigh(data, plan, block.shape)
        return with_outcome(climate | data.params, found, data.sample, data.active, block, window)

    def weigh(self, data: Corrected, plan: Plan, shape: tuple[int, ...]) -> Params:
        """The weights, with the spread fitted to them."""
        raise NotImplementedError

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        return family_of(plan.options).distribution(params, gather(block.f, rows), plan.timeline[rows], plan.options)


class Bma(Regressions):
    """See docs/methods.md."""

    title = "BMA"
    description = "Bayesian model averaging corrects each model's bias, and learns its weight and the spread."
    references = (
        "Raftery, A. E., T. Gneiting, F. Balabdaoui and M. Polakowski (2005). Using Bayesian model averaging to "
        "calibrate forecast ensembles. Monthly Weather Review 133, 1155-1174.",
    )
    options = Regressions.options | WEIGHING
    weighs = True

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        evidence = {name: Parameter(("model",), text, forecasts=False) for name, text in _EVIDENCE.items()}
        return {**super().parameters(options), **evidence}

    def defaults(self, options: Options) -> dict[str, Any]:
        pooled = {"prior": POOLED_PRIOR} if options.radius and options.preset == "robust" else {}
        return super().defaults(options) | pooled

    def weigh(self, data: Corrected, plan: Plan, shape: tuple[int, ...]) -> Params:
        weighting = plan.options.weighting
        if not plan.options.prune:
            return weighed_models(data, plan, shape, weighting)
        pruned = redundant(data, plan)
        return restored(weighed_models(data._replace(active=data.active & ~pruned), plan, shape, weighting), pruned)


class EqualWeights(Regressions):
    title = "equal weights"
    description = "Equal weights mixes the same corrected models, each with the same weight."

    def weigh(self, data: Corrected, plan: Plan, shape: tuple[int, ...]) -> Params:
        return weighed_models(data, plan, shape, "equal")


class BestModel(Regressions):
    title = "the best model"
    description = "The best model is the corrected model with the least error in training, in each cell."
    weighs = True

    def weigh(self, data: Corrected, plan: Plan, shape: tuple[int, ...]) -> Params:
        return family_of(plan.options).solve(data, best(data.error, data.active, plan), False, plan)

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        """Where no other model has to stand in for the best, it is forecast alone, which costs less."""
        weights, cells = params["weights"], np.arange(len(block.f))
        winner = (weights > 0).argmax(1)
        f = gather(block.f[cells, winner], rows)
        needed = np.isnan(f) & (weights[cells, winner] > 0)[:, None]
        if ((weights > 0) & (weights < 1)).any() or needed.any():
            return super().forecast(params, block, rows, plan, summary)
        table = self.stored(plan.options)
        each = [name for name, array in params.items() if array.ndim > 1 and table[name].dims[0] == "model"]
        alone = params | {name: params[name][cells, winner][:, None].copy() for name in each}
        return family_of(plan.options).distribution(alone, f[:, None], plan.timeline[rows], plan.options)
