"""The steps of the consensus, in the region and in each cell."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from climbma.approaches import HELD_EQUAL
from climbma.approaches.bma.approach import WINDOWS, Bma
from climbma.approaches.bma.consensus import regression, smoothing
from climbma.approaches.bma.consensus.neighbours import among, to_cells
from climbma.approaches.bma.consensus.prior import average_by, prior_of, trends
from climbma.approaches.bma.consensus.regression import ratio
from climbma.common.timeline import Timeline
from climbma.engine import components
from climbma.engine.approach import Approach
from climbma.engine.block import Block
from climbma.engine.bounds import fit_bounds
from climbma.engine.distribution import Distribution
from climbma.engine.families.interface import family_of, sample_of, shared_sample
from climbma.engine.options import PRESETS, Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.engine.sample import Corrected, Sample, pair_sums, usable, with_outcome
from climbma.kernels.bias import WEIGHT, XX, XY, X, Y
from climbma.kernels.components import monthly_errors
from climbma.kernels.layout import gather

SPACING = 100.0  # km between anchors: nearer cells tell little more
TREND_YEARS = 5  # a shorter record gets no trend
WET_ROWS = 20.0  # the neighbours' slope on wet rows counts as this many of a cell's own
WET_FACTORS = 0.25, 1.5  # the bounds of that slope over the one on all rows
MONTH_ROWS = 200.0  # the error of the whole year counts as this many rows in each month's
_ROBUST = PRESETS["robust"] | {"shrink": True}


class Consensus(Approach):
    """BMA with `pool="auto"`. An option that only the mixture of single regressions has selects that instead."""

    title = Bma.title
    description = (
        "Bayesian model averaging corrects each model's bias, weights the models by what each adds to their "
        "consensus in the cell and its neighbourhood, and fits the spread about that consensus by EM."
    )
    references = Bma.references
    choices: ClassVar = {"pool": ("auto",)} | {name: (own,) for name, own in _ROBUST.items() if name != "anomalies"}
    options = (WINDOWS - {"over"}) | {"families", "model_prior", *choices}
    ignores = Bma.ignores
    weighs = True
    held_equal: ClassVar[str | None] = HELD_EQUAL

    def suits(self, options: Options) -> bool:
        return super().suits(options) and not Bma.options.intersection(self.refused(options))

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        return {**family_of(options).PARAMETERS, **components.PARAMETERS, **smoothing.PARAMETERS}

    def defaults(self, options: Options) -> dict[str, Any]:
        return _ROBUST

    def anchor_spacing(self, options: Options) -> float:
        return SPACING

    def survey(self, anchors: Block, window: Window, plan: Plan) -> Params:
        observed = np.isfinite(anchors.y[:, window.rows]).any(0)  # other rows would only move the blocks of time
        window = window.where(observed, window.whole_rows) if observed.any() else window
        summary = smoothing.survey(anchors, window, plan)
        blend = partial(smoothing.blend_training, anchors, plan, summary)
        cells = _Cells(usable(*sample_of(anchors, window, plan, blend), anchors, plan), window, plan, keep=True)
        around = average_by(among(anchors).borrowing, (cells.record.size > 0) * 1.0)
        prior = prior_of(cells.record, cells.series, around, self.weighs) | {"wet_slope": np.zeros(len(anchors.f))}
        if not plan.effort.weights_only and cells.years is not None:
            prior |= trends(cells.record, cells.series, np.sqrt(cells.sample.s), prior, around)
        if not plan.effort.weights_only and cells.has_dry_rows:
            change, dry, wet = cells.on_wet_rows(cells.fit(prior)[0])
            prior["wet_slope"] = ratio(around(change * wet[:, WEIGHT] * dry), around(wet[:, WEIGHT] * dry**2))
        return summary | prior

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        blend = partial(smoothing.blend_training, block, plan, summary)
        found = shared_sample(block, window, plan, blend, smoothing.key(summary))
        cells = block.in_window(window, (id(found), plan.belief.tobytes()), lambda: _Cells(found, window, plan))
        nearest = to_cells(block)
        prior = {name: nearest(values) for name, values in summary.items() if name not in smoothing.PARAMETERS}
        params, leverage = cells.fit(prior)
        if plan.effort.weights_only:
            return {"weights": params["weights"]}
        if cells.has_dry_rows:
            params |= cells.for_amounts(params, prior["wet_slope"])
        family, data = family_of(plan.options), cells.corrected(params, leverage)
        data = family.complete(data, cells.consensus(cells.every.x, params) if cells.has_dry_rows else None, plan)
        solution = family.solve(data, params["weights"], False, plan) | {"weights": params["weights"]}
        return with_outcome(cells.climate | data.params, solution, cells.sample, cells.active, block, window)

    def predictors(self, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> np.ndarray:
        smoothing.blend_new(f := gather(block.f, rows), rows, block, plan, summary)
        return f

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        f = self.predictors(block, rows, plan, summary)
        return family_of(plan.options).distribution(params, f, plan.timeline[rows], plan.options)


class _Cells:
    """Some cells' training data, with smoothed fields mixed in and the seasonal cycle taken out."""

    def __init__(
        self, found: tuple[Sample, Params, np.ndarray], window: Window, plan: Plan, keep: bool = False
    ) -> None:
        self.sample, self.climate, self.active = found
        self.plan, self.times = plan, _times(self.sample, window, plan)
        self.every = family_of(plan.options).anomalies(self.sample)
        long = self.times.calendar and np.ptp(self.times.position) > TREND_YEARS
        self.years = self.times.position if long else None
        self.record, self.series = regression.standardise(self.every, self.active, self.years, plan, keep)

    @property
    def has_dry_rows(self) -> bool:
        """Whether the family fits its amounts to only some of the rows."""
        return self.every is not self.sample

    def fit(self, prior: Params) -> tuple[Params, np.ndarray]:
        return regression.fit(self.record, prior, self.active, self.years, self.plan)

    def consensus(self, x: np.ndarray, params: Params) -> np.ndarray:
        return components.consensus(x, params, self.times)

    def on_wet_rows(self, params: Params) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How much steeper the line on the consensus is on wet rows, the share of dry rows, and the wet rows' sums."""
        wet, every = (
            pair_sums(self.consensus(own.x, params)[:, None], own.z, own.s)[:, 0] for own in (self.sample, self.every)
        )
        dry = 1 - ratio(wet[:, WEIGHT], every[:, WEIGHT])
        return (ratio(wet[:, XY], wet[:, XX]) - ratio(every[:, XY], every[:, XX])) * (dry > 0), dry, wet

    def for_amounts(self, params: Params, regional: np.ndarray) -> Params:
        """The lines for the wet rows alone. `regional` is the neighbours' change in slope over their dry share."""
        change, dry, wet = self.on_wet_rows(params)
        count = wet[:, WEIGHT]
        factor = (1 + (count * change + WET_ROWS * regional * dry) / (count + WET_ROWS)).clip(*WET_FACTORS)
        return {
            "intercept": (wet[:, Y] - factor * wet[:, X])[:, None] + factor[:, None] * params["intercept"],
            "slope": factor[:, None] * params["slope"],
            "trend": factor * params["trend"],
        }

    def corrected(self, params: Params, leverage: np.ndarray) -> Corrected:
        """The components' means as they would be without each row, with the parameters of the error's course."""
        sample, models = self.sample, self.active.shape[1]
        found = components.left_out(sample.x, params, self.times, sample.z, leverage)
        terms = self.climate["obs_scale"].shape[1] if "obs_scale" in self.climate else 1
        monthly_errors(sample.z, sample.s, found, self.times.bins(terms), months := np.zeros((len(leverage), 3, terms)))
        size, squares, variance = np.einsum("cim->ic", months)
        error, usual = ratio(squares, size), ratio(variance, size)
        cycle = _by_month(ratio(months[:, 1], error[:, None]), months[:, 0])
        params = params | fit_bounds(sample, self.plan.options)
        params["error_cycle"] = cycle / np.where(usual > 0, usual, 1.0)[:, None]
        sums = pair_sums(sample.z[:, None], sample.z, sample.s).repeat(models, 1)
        error = (error / (1 - leverage) ** 2)[:, None].repeat(models, 1)
        return Corrected(sample, self.active, params, found.means, error, sums)


def _times(sample: Sample, window: Window, plan: Plan) -> Timeline:
    """The times of a sample, which lacks the window's rows of weight 0."""
    times = plan.times(window)
    return times if len(times) == sample.s.shape[1] else times[plan.sample_weights(window) > 0]


def _by_month(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each month's mean (cell, month) of values whose mean is 1, pulled towards its neighbours' and towards 1."""
    own = np.eye(sums.shape[1])
    near = 2 * own + own[np.arange(len(own)) - 1] + own[:, np.arange(len(own)) - 1]
    return (sums @ near + MONTH_ROWS) / (sizes @ near + MONTH_ROWS)
