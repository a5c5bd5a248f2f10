"""The simple forecasts that weighting should beat: the ensemble as it is, a line on its mean, and climatology."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from climbma.approaches.bma.approach import WINDOWS, EqualWeights
from climbma.common.timeline import Timeline
from climbma.engine.approach import Approach
from climbma.engine.block import Block
from climbma.engine.bounds import bound, fit_bounds
from climbma.engine.components import consensus
from climbma.engine.distribution import Distribution
from climbma.engine.members import Members
from climbma.engine.options import PRESETS, Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Effort, Params, Plan, Window
from climbma.engine.sample import Sample
from climbma.kernels.bias import WEIGHT, XX, X
from climbma.kernels.layout import gather

ROUGH = Effort(tolerance=1e-2)  # enough for one spread alone
_REGRESSION = EqualWeights()


class RawEnsemble(Approach):
    title = "the raw ensemble"
    description = "The raw ensemble takes the uncorrected models as equally likely outcomes."
    kinds = ("forecast", "projection")
    learns = False

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        return {}

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        return Members(gather(block.f, rows), plan.group)


class OnePredictor(Approach):
    """A regression, in the variable's family, on one series that a subclass makes."""

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        return {
            name: own._replace(dims=tuple("predictor" if dim == "model" else dim for dim in own.dims))
            for name, own in _REGRESSION.parameters(options).items()
        }

    def regress(self, x: np.ndarray, block: Block, window: Window, plan: Plan) -> Params:
        """The parameters of the regression on x (cell, 1, time)."""
        params = _REGRESSION.train(block.with_forecasts(x), window, _single(plan), {})
        return {name: array for name, array in params.items() if name != "weights"}

    def about(self, x: np.ndarray, params: Params, rows: np.ndarray, plan: Plan) -> Distribution:
        """Its forecast from x (cell, 1, row)."""
        own = replace(plan, timeline=plan.timeline[rows])
        params = params | {"weights": 1 + 0 * params["slope"]}
        return _REGRESSION.forecast(params, Block(x, x[:, 0]), np.arange(len(rows)), own, {})


def _single(plan: Plan) -> Plan:
    return replace(plan, group=np.zeros(1, int), belief=np.ones(1), family=np.zeros(1, int), effort=ROUGH)


class MeanRegression(OnePredictor):
    title = "regression on the ensemble mean"
    description = "Regression on the ensemble mean fits one line to the mean of the standardised models."
    options = WINDOWS | {"preset", "bias", "residuals"}
    choices: ClassVar = {"bias": ("nonnegative", "linear")}

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        return {
            **super().parameters(options),
            "model_offset": Parameter(("model",), "what is added to the model before the mean is taken", "own"),
            "model_factor": Parameter(("model",), "what the model is multiplied by before the mean is taken"),
            "model_range": Parameter(("model", "range_end"), "least and greatest value of the model", "own"),
        }

    def defaults(self, options: Options) -> dict[str, Any]:
        return PRESETS[options.preset]

    def has_climate(self, options: Options) -> bool:
        return True

    def climate(self, block: Block, window: Window, plan: Plan) -> Params:
        scaling = _scaling(block, window, plan)
        mean = _mean(block.working_f, scaling, plan.timeline, plan)
        return scaling | _REGRESSION.climate(block.with_forecasts(mean), window, _single(plan))

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        scaling = _scaling(block, window, plan)
        params = self.regress(_mean(block.working_f, scaling, plan.timeline, plan), block, window, plan)
        return params | scaling if block.area is None else params

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        f = gather(block.f, rows)
        if "model_range" in params:
            bound(f, {"predictor_range": params["model_range"], "weights": _shares(f, plan)})
        return self.about(_mean(f, params, plan.timeline[rows], plan), params, rows, plan)


def _scaling(block: Block, window: Window, plan: Plan) -> Params:
    """What brings each model to the models' average level and spread, so that none dominates by its scale.

    Rain and wind are only rescaled, so that they keep their zeros. Each model is bounded as in any other fit.
    """
    trained = np.zeros(block.y.shape[1])
    trained[window.whole_rows if plan.options.by else window.rows] = 1
    trained = np.tile(trained, (len(block.y), 1))
    sample = Sample(block.working_f, trained, trained, trained)
    sums = sample.sums
    shares = np.fmax(plan.equal_weights(sums[..., WEIGHT] > 0), 0)
    spread, level = np.sqrt(sums[..., XX] / sums[..., WEIGHT].clip(1)), sums[..., X] * (not plan.options.bounded)
    factor = np.divide((shares * spread).sum(1, keepdims=True), spread, out=np.zeros_like(spread), where=spread > 0)
    offset = (shares * level).sum(1, keepdims=True) - factor * level
    scaling = {"model_offset": np.where(shares > 0, offset, np.nan), "model_factor": factor}
    if bounds := fit_bounds(sample, plan.options):
        scaling["model_range"] = bounds["predictor_range"]
    return scaling


def _shares(f: np.ndarray, plan: Plan) -> np.ndarray:
    """Each model counts once, whatever its members."""
    return np.tile(1 / np.bincount(plan.group)[plan.group], (len(f), 1))


def _mean(f: np.ndarray, scaling: Params, times: Timeline, plan: Plan) -> np.ndarray:
    """The mean (cell, 1, time) of the models present."""
    lines = {"weights": _shares(f, plan), "intercept": scaling["model_offset"], "slope": scaling["model_factor"]}
    return consensus(f, lines, times)[:, None]


class Climatology(OnePredictor):
    """A regression on a model that never varies has slope 0, and so forecasts the observations' own climate."""

    title = "climatology"
    description = "Climatology is the distribution of the observations in the training years, whatever the models say."
    kinds = ("forecast", "projection")
    options = frozenset({"sliding", "lag", "gaps"})

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        cyclic = plan.timeline[plan.record.rows].shows_cycle(plan.timeline[window.whole_rows].years)
        own = replace(plan, options=plan.options.but(**PRESETS["robust"] | {"anomalies": cyclic}))
        return self.regress(np.ones_like(block.y, float)[:, None], block, window, own)

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        return self.about(np.ones((len(block.f), 1, len(rows))), params, rows, plan)
