"""Canonical correlation analysis as the Climate Predictability Tool does it: patterns forecast patterns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel, ConfigDict, Field

from climbma.approaches import anomalies, canonical
from climbma.approaches.bma.approach import WINDOWS
from climbma.common.errors import InputError
from climbma.common.timeline import Timeline
from climbma.engine import predictor_cells
from climbma.engine.approach import Approach
from climbma.engine.block import Block
from climbma.engine.bounds import bound
from climbma.engine.distribution import Distribution
from climbma.engine.options import Options
from climbma.engine.parameters import Parameter
from climbma.engine.plan import MIN_SAMPLES, Params, Plan, Window
from climbma.engine.predictor_cells import PredictorCells
from climbma.engine.sample import failure, range_of
from climbma.engine.seasonal import terms_for
from climbma.kernels.layout import gather

MOST_MODES = 5  # that cross-validation tries
SIGNAL_WIDTH = 4.0  # standard deviations: the range of some decades' values
Count = Annotated[int, Field(ge=1, le=20)] | None

CELLS = {name: anomalies.PARAMETERS[name] for name in ("obs_cycle", "obs_scale")} | {
    "loading": Parameter(("mode",), "the cell's standardised anomaly for a unit of each observed principal component"),
    "level": Parameter((), "the standardised forecast where the predictors show no anomaly"),
    "error": Parameter((), "root mean square of the standardised, cross-validated errors"),
}
# What is stored of each cell of the predictor, under names that begin with "field_", or "remote_" for one of its own.
FIELD = {name: own for name, own in anomalies.PARAMETERS.items() if name not in CELLS} | {
    "pattern": Parameter(("model", "field_lead", "mode"), "what the anomaly adds to each principal component"),
    "modes": Parameter(("model", "mode_kind"), "EOFs of the predictor and of the observations, and canonical modes"),
}


class CcaSettings(BaseModel):
    """The numbers of modes. Cross-validation chooses those that are left at None."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    x_modes: Count = None
    """cca: the EOFs of each predictor field. By default, cross-validation chooses from 1 to 5."""
    y_modes: Count = None
    """cca: the EOFs of the observations, likewise."""
    cca_modes: Count = None
    """cca: the canonical modes, likewise. They are no more than either number of EOFs."""

    def ranges(self) -> list[range]:
        """The numbers to try of each."""
        least = self.cca_modes or 1
        most = max(MOST_MODES, least)
        eofs = [range(n or least, (n or most) + 1) for n in (self.x_modes, self.y_modes)]
        return [*eofs, range(least, (self.cca_modes or min(own[-1] for own in eofs)) + 1)]


class Cca(Approach):
    """See docs/approaches.md. Each lead has its own analysis, since a shorter one was not known at its start."""

    title = "CCA"
    description = (
        "Canonical correlation analysis (CCA) forecasts the leading patterns of the observations from those of each "
        "predictor field, averages these forecasts, and takes the spread from their cross-validated errors."
    )
    references = (
        "Barnett, T. P. and R. Preisendorfer (1987). Origins and levels of monthly and seasonal forecast skill for "
        "United States surface air temperatures determined by canonical correlation analysis. Monthly Weather Review "
        "115, 1825-1850.",
    )
    options = (WINDOWS - {"over", "half_life"}) | {"predictor"}
    settings = CcaSettings

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        def stored(prefix: str, cell: str, model: str) -> dict[str, Parameter]:
            return {
                prefix + name: own._replace(dims=(cell, *(model if d == "model" else d for d in own.dims)), units="1")
                for name, own in FIELD.items()
            }

        remote = stored("remote_", predictor_cells.CELL, predictor_cells.MODEL)
        return CELLS | anomalies.SIGNAL | stored("field_", "anchor", "model") | remote

    def defaults(self, options: Options) -> dict[str, Any]:
        return {"anomalies": "auto"}

    def check(self, options: Options, forecast: xr.DataArray, training: Timeline) -> Options:
        own = self.own(options)
        if (own.cca_modes or 1) > min(own.x_modes or np.inf, own.y_modes or np.inf):
            raise InputError(f"cca_modes={own.cca_modes} is more than x_modes or y_modes. Lower it, or raise those.")
        if not options.predictor:
            return options
        return options.but(predictor=predictor_cells.for_fit(options.predictor, forecast, options))

    def label(self, params: xr.Dataset, plan: Plan) -> xr.Dataset:
        coords = plan.options.predictor.coords if plan.options.predictor else {}
        return params.assign_coords(coords | {"mode_kind": list(CcaSettings.model_fields)})

    def anchor_spacing(self, options: Options) -> float:
        return 0.0

    def survey(self, anchors: Block, window: Window, plan: Plan) -> Params:
        terms, times, ranges = terms_for(window, plan), plan.times(window), self.own(plan.options).ranges()
        field = _Field(anchors, plan)
        x, params = field.trained(window, terms)
        z = anomalies.observed(_observations(anchors, window), times, terms, plan).filled()[0] * _root_area(anchors)
        leads, count, groups = _leads(anchors).max() + 1, ranges[1][-1], x.shape[1]
        pattern, modes = np.zeros((len(x), groups, leads, count)), np.zeros((len(x), groups, 3))
        series = np.zeros((leads, canonical.FOLDS + 1, len(times), count))
        held_out, fold = np.zeros((leads, len(times), count)), np.full((leads, len(times)), -1)
        usable = params["model_factor"] > 0
        for lead in range(leads):
            own, seen = field.cells(lead), z[_leads(anchors) == lead]
            rows = np.isfinite(seen).any(0) & np.isfinite(x[own, 0]).any(0)
            if rows.sum() < MIN_SAMPLES:
                # Models that never vary leave the climate as the forecast.
                rows = np.isfinite(seen).any(0)
                fold[lead, rows] = np.arange(rows.sum()) * canonical.FOLDS // max(rows.sum(), 1)
                continue
            y = canonical.Eofs(np.nan_to_num(seen[:, rows].T), count)
            series[lead][:, rows], fold[lead, rows] = y.series, y.trained.argmin(0)
            present, area = np.unique(field.group[usable[own].any(0)]), _root_area(field.block)[own]
            for g in present:
                values = canonical.Eofs(np.nan_to_num(x[own, g][:, rows] * area).T, ranges[0][-1])
                found = canonical.analyse(values, y, *ranges)
                pattern[own, g, lead], modes[own, g] = found.pattern * area, found.modes
                held_out[lead, rows] += found.held_out / len(present)
        params |= {"pattern": pattern[:, field.group], "modes": modes[:, field.group]}
        stored = {field.prefix + name: array for name, array in params.items()}
        summary = stored | {"series": series, "held_out": held_out, "fold": fold}
        signal = field.signal(x, params["pattern"], usable[..., None])
        counted = (fold >= 0)[..., None]
        return summary | {"mean_signal": np.nansum(signal * counted, 1) / counted.sum(1).clip(1)}

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        seen = anomalies.observed(_observations(block, window), plan.times(window), terms_for(window, plan), plan)
        (z, hidden), lead = seen.filled(), _leads(block)
        known = np.isfinite(z) & (summary["fold"][lead] >= 0)
        count, z = known.sum(1, dtype=np.int32), np.where(known, z, 0)
        loading, (level, squares, climate) = np.zeros((len(z), summary["series"].shape[-1])), np.zeros((3, len(z)))
        for index in np.unique(lead):
            own, fold = lead == index, summary["fold"][index]
            for i, series in enumerate(summary["series"][index]):
                mean, slopes = _regression(z[own], known[own], series, (fold >= 0) & (fold != i))
                anomaly, tested = z[own][:, fold == i] - mean[:, None], known[own][:, fold == i]
                squares[own] += ((anomaly - slopes @ summary["held_out"][index, fold == i].T) ** 2 * tested).sum(1)
                climate[own] += (anomaly**2 * tested).sum(1)
            loading[own], level[own] = slopes, mean - slopes @ summary["mean_signal"][index]
        if plan.options.bounded:  # a month that never varies tells nothing of the rest
            known &= np.isfinite(seen.zero)
        error = np.sqrt(anomalies.divided(squares + (hidden * known).sum(1), known.sum(1)))
        params, fitted = seen.params | {"loading": loading, "level": level, "error": error}, count >= MIN_SAMPLES
        present = np.isfinite(gather(block.f, window.some_rows)).any(2)
        present |= ~present.any(1, keepdims=True)
        return params | {
            "level": np.where(fitted, level, np.nan),
            "weights": plan.equal_weights(present & fitted[:, None]),
            "status": np.where(fitted, seen.status(plan.options), failure(count)).astype(np.int8),
            "n_samples": count,
            "signal_range": SIGNAL_WIDTH * np.sqrt((climate / squares.clip(1e-100) - 1).clip(0)),
        }

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        assert block.anchors
        field = _Field(block.anchors, plan)
        own = {name: summary[field.prefix + name] for name in FIELD if field.prefix + name in summary}
        key = field.prefix, rows.tobytes(), hash(own["pattern"].tobytes()), hash(own["model_offset"].tobytes())
        signal = block.anchors.once(key, lambda: field.forecast(rows, own))
        mean = params["level"][:, None] + np.einsum("cm,ctm->ct", params["loading"], signal[_leads(block)])
        return anomalies.distribution(mean, params["error"][:, None] + 0 * mean, plan.timeline[rows], params, plan)


class _Field:
    """The predictor: the models at the anchors, or a field of its own, which is never transformed."""

    def __init__(self, anchors: Block, plan: Plan) -> None:
        self.remote: PredictorCells | None = plan.options.predictor
        self.block, self.plan, self.group, self.prefix = anchors, plan, plan.group, "field_"
        if self.remote:
            self.block, self.group, self.prefix = self.remote.block, np.arange(self.remote.block.f.shape[1]), "remote_"
            self.plan = replace(plan, options=plan.options.but(family="normal", power=None))

    def cells(self, lead: int) -> np.ndarray:
        """Which of its cells forecast a lead."""
        return (_leads(self.block) == lead) | bool(self.remote and not self.remote.by_lead)

    def _values(self, rows: np.ndarray) -> np.ndarray:
        rows = self.remote.rows(self.plan.timeline[rows]) if self.remote else rows
        return anomalies.transformed(gather(self.block.f, rows), "forecasts", self.plan.options)

    def trained(self, window: Window, terms: int) -> tuple[np.ndarray, Params]:
        """Each group's standardised anomalies (cell, group, time), and what made them."""
        x, params = anomalies.without_cycle(self._values(window.some_rows), self.plan.times(window), terms, self.plan)
        every = np.ones((len(x), x.shape[2]))
        params |= anomalies.scaling(x, None, every, self.group) | {"predictor_range": range_of(x, every, every)}
        return anomalies.group_means(x, params, self.group)[0], params

    def forecast(self, rows: np.ndarray, params: Params) -> np.ndarray:
        """The observations' principal components (lead, time, mode), from new values."""
        x = self._values(rows)
        present = np.isfinite(x) & np.isfinite(params["model_factor"])[..., None]
        anomalies.remove_cycle(x, self.plan.timeline[rows], params)
        bound(x, params | {"weights": np.ones(x.shape[:2])}, self.plan.options.power)
        return self.signal(anomalies.group_means(x, params, self.group)[0], params["pattern"], present)

    def signal(self, x: np.ndarray, pattern: np.ndarray, present: np.ndarray) -> np.ndarray:
        """The mean of the forecasts of the groups that have a member `present` (cell, model, time)."""
        first, members = np.unique(self.group, return_index=True)[1], np.eye(x.shape[1])[:, self.group]
        signal = np.empty((pattern.shape[2], x.shape[2], pattern.shape[3]))
        for lead in range(len(signal)):
            own = self.cells(lead)
            patterns, there = pattern[own][:, first, lead], members @ present[own].any(0) > 0
            each = np.nan_to_num(x[own]).transpose(1, 2, 0) @ patterns.transpose(1, 0, 2)
            counted = (there & patterns.any((0, 2))[:, None])[..., None]
            signal[lead] = np.where(there.any(0)[:, None], (each * counted).sum(0) / counted.sum(0).clip(1), np.nan)
        return signal


def _observations(block: Block, window: Window) -> np.ndarray:
    return gather(block.y, window.some_rows) + (0 if len(window.rows) else np.nan)


def _leads(block: Block) -> np.ndarray:
    assert block.position is not None
    return np.nan_to_num(block.position[:, 3]).astype(int)


def _root_area(block: Block) -> np.ndarray:
    """The root of the area (cell, 1) that each stands for: cos(latitude) times its row's usual step in longitude."""

    def weigh() -> np.ndarray:
        assert block.position is not None
        x, y, height = block.position[:, :3].T
        places = pd.DataFrame({"row": height.round(3), "lon": np.arctan2(y, x).round(9)})
        distinct = places.drop_duplicates().sort_values("lon")
        steps = distinct.groupby("row")["lon"].diff().groupby(distinct["row"]).quantile(0.5, "lower").dropna()
        area = np.hypot(x, y) * (places["row"].map(steps).fillna(steps.median()).to_numpy() if len(steps) else 1)
        usual = np.median(area)
        return np.sqrt((area / usual).clip(max=2) if usual > 0 else np.ones_like(area))[:, None]

    return block.once("root area", weigh)


def _regression(
    z: np.ndarray, known: np.ndarray, series: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's intercept and slopes on the components (time, mode), which are orthonormal over these rows.

    A cell that lacks some of the rows is held back, as if it were unrelated to them in a few more.
    """
    design = np.column_stack([np.full(len(series), max(rows.sum(), 1) ** -0.5), series]) * rows[:, None]
    found, size = z @ design, design.shape[1]
    gaps = (known < rows).any(1) & known.any(1)
    if gaps.any():
        gram = (known[gaps] @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)).reshape(-1, size, size)
        ridge = (1 - gram[:, :1, :1]) * size / rows.sum() * np.eye(size)
        found[gaps] = np.linalg.solve(gram + ridge, found[gaps, :, None])[..., 0]
    return found[:, 0] * design[:, 0].max(), found[:, 1:]
