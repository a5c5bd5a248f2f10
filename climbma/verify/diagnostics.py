"""`diagnose`: what a reader of a fit's weights should know, in plain words."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from climbma.approaches.bma.pruning import ALIKE, correlations
from climbma.common.errors import InputError
from climbma.common.space import cell_mean, horizontal_dims
from climbma.common.timeline import WHOLE_YEARS, Timeline
from climbma.engine import seasonal
from climbma.engine.cells import Outputs, map_cells
from climbma.engine.drift import weight_drift
from climbma.engine.faults import Fault
from climbma.engine.fitted import Fit
from climbma.engine.job import Job
from climbma.engine.options import Options
from climbma.engine.pairing import model_names
from climbma.engine.plan import MIN_SAMPLES, Params, Plan
from climbma.engine.status import Status
from climbma.kernels.layout import gather

DOMINANT, NEGLIGIBLE = 0.9, 0.05
WIDESPREAD = 0.05  # of the area: less is not worth a sentence
DRIFT = 0.1  # of the weight, beyond what chance moves
STARTS_APART = 0.05  # in a weight
LISTED = 8
UNSOUND = {
    Status.TOO_FEW_SAMPLES: f"under {MIN_SAMPLES} samples, and so no fit",
    Status.NOT_CONVERGED: "a fit that did not converge",
    Status.CONSTANT_OBSERVATIONS: "observations that never vary, so that the weights mean nothing",
    Status.ALL_DRY: "no rain at all, so that the weights mean nothing",
    Status.SPREAD_AT_FLOOR: "a spread held at its floor (a model equals the observations, or it hardly ever rains)",
    Status.NO_DATA: "no observations or no models (such as the sea in a land data set), and so no fit",
}
BROKEN = {
    Fault.TOO_HIGH: "a mean far above the observations and the other models",
    Fault.TOO_LOW: "a mean far below the observations and the other models",
    Fault.SEASONS_REVERSED: "its seasons reversed",
    Fault.JUMP: "a jump where its history meets the scenario",
}


class Finding(NamedTuple):
    """One thing to know: a fixed `code`, a sentence, and the models that it is about."""

    code: str
    text: str
    models: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


def diagnose(fit: Fit, forecast: Any = None, obs: Any = None) -> list[Finding]:
    """What to know before reading a fit's weights.

    Parameters
    ----------
    fit : Fit
        Alone, it shows broken, dominant and negligible models, models that act as climatology, cells with no sound
        fit, and, if it had several `starts`, whether they disagree.
    forecast : DataArray (model, time, ...)
        The training forecasts, to find pairs of models that are nearly the same.
    obs : DataArray (time, ...)
        With `forecast`, to find drift: the weights are refitted on the early, middle and recent years.

    Returns
    -------
    list of Finding
        Each has a `code`, a `text` and its `models`. Empty if nothing stands out.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"diagnose needs a fit first, not a {type(fit).__name__}: diagnose(fit, forecast, obs).")
    if forecast is None and obs is not None:
        raise InputError("diagnose needs the forecasts beside the observations: diagnose(fit, forecast, obs).")
    if forecast is None:
        return findings(fit.params, xr.Dataset())
    if obs is None:
        forecast = fit.conform(forecast)[0]
    return findings(fit.params, evidence(forecast, obs, fit.options))


def evidence(forecast: Any, obs: Any, options: Options) -> xr.Dataset:
    """The maps behind the findings that need data: each pair's `correlation`, and with `obs` the drift."""
    if obs is None:
        return _pair_correlations({"f": forecast}, Timeline.of(forecast["time"]), options)
    job = Job.of(forecast, obs, options)
    found = _pair_correlations({"f": job.forecast, "y": job.obs}, job.plan.timeline, options)
    if options.sliding or not job.approach.weighs or len(np.unique(job.plan.timeline.year[job.plan.record.rows])) < 3:
        return found
    given: dict[str, Any] = {**options.given(), "surroundings": options.surroundings}
    drift = weight_drift(job.forecast, job.obs, **given)
    return drift.merge(found, compat="override")


def _pair_correlations(inputs: dict[str, xr.DataArray], timeline: Timeline, options: Options) -> xr.Dataset:
    assert options.training
    names, rows = np.array(model_names(inputs["f"])), np.flatnonzero(timeline.within(*options.training))
    if len(names) < 2 or not len(rows):
        return xr.Dataset()
    plan = Plan.of(Options(family="normal"), timeline, ["only"])
    found = map_cells(partial(_correlate, plan, rows), inputs, ("model", "time"))
    found["correlation"].attrs = {"long_name": "correlation of two models, without the seasonal cycle", "units": "1"}
    first, second = (names[index] for index in np.triu_indices(len(names), 1))
    return found.assign_coords(first_model=("pair", first), second_model=("pair", second))


def _correlate(plan: Plan, rows: np.ndarray, arrays: Params, shape: tuple[int, ...]) -> Outputs:
    f, times = gather(arrays["f"], rows), plan.timeline[rows]
    if "y" in arrays and (unobserved := np.isnan(arrays["y"][:, rows])).any():
        np.copyto(f, np.nan, where=unobserved[:, None])
    if times.years >= WHOLE_YEARS and times.unit != "year":
        f = seasonal.fit_cycle(f, times, seasonal.count_terms(plan, times), plan).anomaly
    first, second = np.triu_indices(f.shape[1], 1)
    return {"correlation": (("pair",), correlations(f)[0][:, first, second].astype(np.float32))}


def findings(params: xr.Dataset, found: xr.Dataset) -> list[Finding]:
    """The findings from a fit's parameters and its `evidence`, either of which may be joined from tiles."""
    status, weights = params["status"].compute(), params["weights"].compute()
    weights = weights.where(status.isin([Status.GOOD, Status.SPREAD_AT_FLOOR, Status.NOT_CONVERGED]))
    fit = Fit(params)
    groups, sloped = fit.options.groups or {}, "model" in params.get("slope", status).dims
    names = xr.DataArray([groups.get(name, name) for name in model_names(weights)], dims="model", name="owner")
    owners = weights.groupby(names).sum(min_count=1).rename(owner="model") if groups else weights
    return [
        *broken_models(params),
        *(_weights(owners) if fit.approach.weighs else ()),
        *_alike(found, groups),
        *(_climatology(params["slope"].compute().where(weights.notnull()), weights) if sloped else ()),
        *_drift(found),
        *_starts(params),
        *_unsound(status),
    ]


def _mean(values: xr.DataArray, *keep: str) -> xr.DataArray:
    """The mean over cells and seasons, by area where the grid gives it."""
    return cell_mean(values, [dim for dim in values.dims if dim not in keep]).compute()


def _where(share: float, values: xr.DataArray, along: str = "model") -> str:
    """How much of the fit a statement holds in."""
    if values.size == values.sizes.get(along, 1):
        return ""
    amount = "all" if share > 0.995 else f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f" in {amount} of the {'area' if horizontal_dims(values) else 'fits'}"


def _join(items: Sequence[str]) -> str:
    items = [*items[: LISTED - 1], f"{len(items) - LISTED + 1} more"] if len(items) > LISTED else items
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _ranked(shares: xr.DataArray, least: float) -> list[int]:
    return [int(i) for i in np.argsort(-shares.values, kind="stable") if shares.values[i] >= least]


def broken_models(params: xr.Dataset) -> Iterator[Finding]:
    if "fault" not in params:
        return
    fault, fitted = params["fault"].fillna(0).astype(int).compute(), params["weights"].notnull().compute()
    shares = {reason: _mean(((fault & int(bit)) > 0).where(fitted), "model").values for bit, reason in BROKEN.items()}
    source = f", in this variable or one of {params.attrs['weights_from']}" if "weights_from" in params.attrs else ""
    for k, name in enumerate(model_names(fault)):
        if reasons := [
            reason + _where(own[k], fault) * bool(own[k] < 1) for reason, own in shares.items() if own[k] > 0
        ]:
            text = (
                f"{name} looks broken, and gets next to no weight: it has {_join(reasons)}{source}. Check its files "
                "and units, or set drop_broken=False to keep it."
            )
            yield Finding("broken", text, (name,))


def _weights(weights: xr.DataArray) -> Iterator[Finding]:
    names, fitted = model_names(weights), weights.notnull().any("model")
    if len(names) < 2:
        return
    shares = _mean((weights > DOMINANT).where(fitted), "model")
    if top := _ranked(shares, 1e-12):
        places = _join([f"{names[i]}{_where(float(shares[i]), weights)}" for i in top])
        text = f"One model has over {DOMINANT:.0%} of the weight, so the forecast rests on it alone: {places}."
        yield Finding("dominant", text, tuple(names[i] for i in top))
    highest = weights.fillna(-1).max([dim for dim in weights.dims if dim != "model"]).values
    if idle := tuple(name for name, most in zip(names, highest, strict=True) if 0 <= most < NEGLIGIBLE):
        text = f"The weight stays under {NEGLIGIBLE:.0%}{' everywhere' * (weights.ndim > 1)} for {_join(idle)}."
        crowded = f" With {len(names)} models an equal share is only {1 / len(names):.1%}, so that says little."
        advice = crowded if 1 / len(names) <= NEGLIGIBLE else " Such a model adds little to the others."
        yield Finding("negligible", text + advice, idle)


def _alike(found: xr.Dataset, groups: dict[str, str]) -> Iterator[Finding]:
    if "correlation" not in found:
        return
    correlation = found["correlation"]
    shares = _mean((correlation > ALIKE).where(correlation.notnull()), "pair")
    pairs = list(zip(found["first_model"].values.tolist(), found["second_model"].values.tolist(), strict=True))
    top = [i for i in _ranked(shares, WIDESPREAD) if len({groups.get(name, name) for name in pairs[i]}) == 2]
    if top:
        places = _join(
            [f"{pairs[i][0]} with {pairs[i][1]}{_where(float(shares[i]), correlation, 'pair')}" for i in top]
        )
        text = (
            f"Some models are nearly the same, with a correlation above {ALIKE}: {places}. How such a pair divides "
            "its weight is chance, so read the sum, or set `families` or `prune`."
        )
        yield Finding("alike", text, tuple(dict.fromkeys(name for i in top for name in pairs[i])))


def _climatology(slope: xr.DataArray, weights: xr.DataArray) -> Iterator[Finding]:
    names, flat = model_names(weights), (slope == 0).where(slope.notnull())
    shares = _mean(flat, "model")
    if top := _ranked(shares, WIDESPREAD):
        held = float(_mean((weights * flat).sum("model", min_count=1)))
        places = _join([f"{names[i]}{_where(float(shares[i]), weights)}" for i in top])
        text = (
            f"A model that does not follow the observations acts as climatology, and its weight is no sign of skill: "
            f"{places}. Such models hold {held:.0%} of the weight."
        )
        yield Finding("climatology", text, tuple(names[i] for i in top))


def _drift(found: xr.Dataset) -> Iterator[Finding]:
    if "drift" not in found:
        return
    moved = float(_mean(found["drift"]))
    chance = float(_mean(found["chance_drift"])) if "chance_drift" in found else 0.0
    if moved > max(chance + DRIFT, 1.5 * chance, 2 * DRIFT):
        means = _mean(found["weights"], "period", "model").transpose("period", "model").values
        model = int(np.nan_to_num(np.fmax.reduce(means) - np.fmin.reduce(means)).argmax())
        name, spans = (
            model_names(found["weights"])[model],
            zip(found["first_year"].values, found["last_year"].values, strict=True),
        )
        course = [f"{w:.2f} in {a:g}-{b:g}" for w, (a, b) in zip(means[:, model], spans, strict=True) if w == w]
        text = f"The weights drift: {moved:.0%} of the weight moves between sub-periods"
        text += f", where chance alone moves {chance:.0%}" * ("chance_drift" in found)
        yield Finding("drift", f"{text}. {name} changes most, with {_join(course)}.", (name,))


def _starts(params: xr.Dataset) -> Iterator[Finding]:
    if "start_weight_spread" not in params:
        return
    spread = params["start_weight_spread"].compute()
    if (share := float(_mean((spread > STARTS_APART).where(spread.notnull())))) > 0:
        text = (
            f"Different starting points end with weights over {STARTS_APART} apart{_where(share, spread)}. The best "
            "was kept, but the data do not settle the weights there."
        )
        yield Finding("starts", text)


def _unsound(status: xr.DataArray) -> Iterator[Finding]:
    for code, reason in UNSOUND.items():
        if count := int((status == code).sum()):
            unit = "fits" if {"month", "season", "trained_to"} & set(status.dims) else "cells"
            subject = f"{count:,} of {status.size:,} {unit}" if status.size > 1 else "The series"
            yield Finding(code.name.lower(), f"{subject} {'has' if count == 1 else 'have'} {reason}.")
