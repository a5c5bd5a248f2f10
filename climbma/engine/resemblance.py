"""What a fit remembers of its hindcasts, and the refusal of new forecasts that are something else.

The bias correction would turn any numbers into a plausible forecast, so a mistake has to be caught before it.
"""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr

from climbma.common.chunks import later, may_wait
from climbma.common.errors import InputError
from climbma.common.timeline import Timeline
from climbma.common.units import conversion, is_temperature, is_water_rate, quantity, same_variable
from climbma.engine.block import Block
from climbma.engine.cells import Outputs
from climbma.engine.pairing import check_season, model_names
from climbma.engine.plan import MIN_SAMPLES, Plan
from climbma.kernels.layout import gather
from climbma.kernels.ranges import monthly_range

RANGES = ("hindcast_range", "obs_range")
STARTS = ("start", "init", "init_time", "initial_time", "forecast_reference_time", "S")
SAMPLE_CELLS, SAMPLE_TIMES = 2000, 36
# Each pair is the limit for one model, and for all of them at once. Under it a value may be weather, and is bounded.
KELVIN_APART = 40.0, 12.0
WARMING = 60.0  # K: sea that loses its ice can warm by over half of this
MM_PER_DAY = 40.0, 10.0  # in the mean of a month or more
TIMES_APART = 8.0
FIX = "Check its units and variable, and that it is not a total or an anomaly where the hindcasts were not."


def ranges(block: Block, plan: Plan) -> Outputs:
    """The extremes of each model and of the observations: in each calendar month, given the years for that."""
    rows = plan.record.rows
    times = plan.timeline[rows]
    months = 12 if times.unit in ("month", "day") and times.years >= MIN_SAMPLES and times.month.any() else 1
    found = [np.empty((len(block.y), n, months, 2)) for n in (block.f.shape[1], 1)]
    for out, values in zip(found, (block.f, block.y), strict=True):
        values = gather(values, rows) if len(rows) < values.shape[-1] or not block.gathered else values
        monthly_range(values.reshape(-1, len(rows)), *times.by_bin(months), out.reshape(-1, months, 2))
    found = [out.clip(-1e38, 1e38).astype("f4") for out in found]
    found[0][np.isnan(found[1]).all((1, 2, 3))] = np.nan  # a cell without observations has no fit
    if block.area is not None:
        by_region = [array.reshape(*block.area.shape, *array.shape[1:]) for array in found]
        found = [np.stack([np.fmin.reduce(a[..., 0], 1), np.fmax.reduce(a[..., 1], 1)], -1) for a in by_region]
    dims = ("range_month", "range_end")
    return {"hindcast_range": (("model", *dims), found[0]), "obs_range": (dims, found[1][:, 0])}


def remembered(forecast: xr.DataArray, plan: Plan) -> dict[str, Any]:
    """The attributes that say what the hindcasts were. A fit's others describe the observations."""
    rows = plan.record.rows
    times = plan.timeline[rows]
    attrs = {
        "hindcast_variable": _variable(forecast),
        "cell_methods": forecast.attrs.get("cell_methods"),  # open_ensemble aggregates new files by it
        "hindcast_values": "anomalies" if forecast.attrs.get("anomaly") else "absolute",
        "hindcast_months": _text(times.month) if times.dated and times.years >= 1.99 else "",
        "hindcast_start_months": _start_months(forecast.coords.to_dataset().isel(time=rows, missing_dims="ignore")),
    }
    return {key: value for key, value in attrs.items() if value}


def _variable(forecast: xr.DataArray) -> str:
    return str(forecast.attrs.get("variable") or forecast.name or "")


def _text(months: np.ndarray) -> str:
    return ", ".join(str(month + 1) for month in np.unique(months))


def _start_months(forecast: xr.DataArray | xr.Dataset) -> str:
    for name in STARTS:
        start = forecast.coords.get(name)
        if start is not None and (start.dtype.kind == "M" or hasattr(start.values.flat[0], "calendar")):
            dates = start.values[start.notnull().values]
            return _text(Timeline.of(xr.DataArray(dates)).month)
    return ""


def _unseen(new: str, seen: str | None) -> bool:
    return bool(new and seen and set(new.split(", ")).isdisjoint(seen.split(", ")))


def check_labels(forecast: xr.DataArray, params: xr.Dataset) -> None:
    """Refuse forecasts whose metadata name another variable, season, start month or lead than the hindcasts'."""
    attrs, times = params.attrs, Timeline.of(forecast["time"])
    check_season(forecast.attrs, attrs, "The forecast", "the fit")
    differences = []
    if not same_variable(_variable(forecast), attrs.get("hindcast_variable", "")):
        differences.append(("variable", repr(_variable(forecast)), repr(attrs["hindcast_variable"])))
    if forecast.attrs.get("anomaly") and attrs.get("hindcast_values") == "absolute" and not attrs.get("anomaly"):
        differences.append(("kind of value", "anomalies", "absolute values"))
    # A stated season, or a whole year, may be stamped in any of its months.
    stamped_freely = attrs.get("season") == "annual" or forecast.attrs.get("time_step") == "year"
    stamped_freely |= bool(attrs.get("season") and forecast.attrs.get("season"))
    months = _text(times.month) if attrs["kind"] == "forecast" and times.dated and not stamped_freely else ""
    if _unseen(months, attrs.get("hindcast_months")):
        differences.append(("season", f"month {months}", f"month {attrs['hindcast_months']}"))
    if _unseen(_start_months(forecast), attrs.get("hindcast_start_months")):
        differences.append(("start month", _start_months(forecast), attrs["hindcast_start_months"]))
    if "lead" in forecast.coords and "lead" in params.coords and not params["lead"].ndim:
        new, old = forecast["lead"].values, params["lead"].values
        if new.dtype.kind.replace("f", "i") == old.dtype.kind.replace("f", "i") and (new != old).any():
            differences.append(("lead", str(new), str(old)))
    if "model_lead" in forecast.coords and "model_lead" in params.coords:
        leads = dict(zip(model_names(params["model"]), params["model_lead"].values, strict=True))
        for name, lead in zip(model_names(forecast), forecast["model_lead"].values, strict=True):
            if lead and leads.get(name) and lead != leads[name]:
                differences.append((f"lead after the start date, for {name},", lead, leads[name]))
    if differences:
        said = (f"The forecast's {what} is {new}, but the hindcasts' was {old}." for what, new, old in differences)
        raise InputError(f"{' '.join(said)} Give forecasts like the hindcasts, or refit on hindcasts like these.")


def checked_values(forecast: xr.DataArray, params: xr.Dataset, training: tuple[Any, Any] | None) -> xr.DataArray:
    """The forecast, once an even sample of its values has passed. If either is lazy, that is when it is computed.

    Chunks wait in memory for that, so a forecast too large to hold is sampled at once.
    """
    cells = [dim for dim in forecast.dims if dim not in ("model", "time")]
    each = max(int(SAMPLE_CELLS ** (1 / max(sum(forecast.sizes[dim] > 1 for dim in cells), 1))), 1)
    picks = {dim: _spread(forecast[dim], each) for dim in cells} | {"time": _spread(forecast["time"], SAMPLE_TIMES)}
    sample = forecast.variable.isel(picks)
    known = [params[name].variable.isel(picks, missing_dims="ignore") for name in RANGES if name in params]
    sizes = {dim: sample.sizes[dim] for dim in cells}
    arrays = [sample.transpose("model", "time", *cells).data] + [
        own.set_dims(
            {dim: own.sizes[dim] for dim in ("range_end", "model", "range_month") if dim in own.dims} | sizes
        ).data
        for own in known
    ]
    times = Timeline.of(forecast["time"])[picks["time"]]
    is_new = bool(training and times.calendar and not times.within(*training).all())
    check = partial(_check, model_names(forecast), times, is_new and len(times) == forecast.sizes["time"], params.attrs)
    if not may_wait(forecast) or not any(map(dask.is_dask_collection, arrays)):
        check(*dask.compute(*arrays))
        return forecast
    if forecast.chunks is None:
        forecast = forecast.chunk(dict(params[RANGES[0]].variable.isel(model=0, range_month=0, range_end=0).chunksizes))
    verdict = da.from_delayed(later(check, *arrays), (), object)
    return forecast.copy(
        data=da.map_blocks(_after, forecast.data, verdict, meta=np.empty((0,) * forecast.ndim, forecast.dtype))
    )


def _after(block: np.ndarray, verdict: None) -> np.ndarray:
    return block


def _spread(labels: xr.DataArray, most: int) -> np.ndarray:
    """Up to `most` positions, spaced along the sorted labels so as to follow no cycle."""
    if labels.size <= most:
        return np.arange(labels.size)
    order = np.argsort(labels.values if labels.dtype.kind != "O" else labels.values.astype(str), kind="stable")
    return np.unique(order[(np.arange(most) * 0.618034 % 1 * labels.size).astype(int)])


def _check(names: list[str], times: Timeline, dates: bool, attrs: Mapping[Hashable, Any], *arrays: np.ndarray) -> None:
    new = arrays[0].reshape(len(names), len(times), -1).astype(float)
    new[np.isinf(new)] = np.nan
    if dates:
        _check_dates(names, times, np.isfinite(new).any(2))
    if len(arrays) > 1:
        hindcasts, obs = (
            a.reshape(2, n, -1, new.shape[2]).astype(float) for a, n in zip(arrays[1:], (len(names), 1), strict=True)
        )
        _check_sizes(names, new, hindcasts, obs, times, attrs)


def _check_dates(names: list[str], times: Timeline, present: np.ndarray) -> None:
    """Refuse a model whose dates (model, time) all lie before those of every other: an old file among the new."""
    last = np.where(present, times.days, -np.inf).max(1)
    newest = present[last.argmax()]
    shared = (present & present[(present & newest).any(1)].any(0)).any(1)
    for k in np.flatnonzero(present.any(1) & ~shared):
        old, new = (times.stamp(int(np.flatnonzero(row)[-1]), times.unit) for row in (present[k], newest))
        raise InputError(
            f"{names[k]}'s forecast ends in {old}, and shares no date with {names[last.argmax()]}'s, which ends in "
            f"{new}. If it is an old file, replace it or leave the model out."
        )


def _check_sizes(
    names: list[str], new: np.ndarray, hindcasts: np.ndarray, obs: np.ndarray, times: Timeline, attrs: Mapping[Any, Any]
) -> None:
    """Refuse a model if most of its values (model, time, cell) are of another size than its (2, model, month, cell)."""
    low, high = hindcasts[:, :, times.bins(hindcasts.shape[2])]
    # A model may have been flat where the observations were not.
    width, top = (
        np.fmax(*(np.fmax.reduce(of(own), 1, keepdims=True) for own in (hindcasts, obs)))
        for of in (lambda ends: ends[1] - ends[0], lambda ends: ends[1])
    )
    units = attrs.get("units", "")
    temperature = is_temperature(units) if units else quantity(None, attrs) == "temperature"
    if temperature:
        kelvin = conversion(units, "K")[0] if units else 1.0
        judged, alone, together = _temperatures(new, low, high, width, kelvin, attrs)
    elif attrs["family"] != "normal" or quantity(None, attrs) == "precipitation":
        judged, alone, together = _amounts(
            new, low, high, np.fmax(high, obs[1][:, times.bins(obs.shape[2])]), top, attrs
        )
    else:
        judged, alone, together = _others(new, low, high, width)
    judged = judged & np.isfinite(new + low)
    count = judged.sum((1, 2))
    wrong, doubtful = (2 * (own & judged).sum((1, 2)) > count for own in (alone, alone | together))
    if np.count_nonzero(count) > 1 and doubtful[count > 0].all():
        wrong = doubtful
    if attrs["family"] != "normal":  # anomalies are below zero about half of the time, and a model that dips seldom
        never = np.isfinite(new) & (low >= 0) & (high > 0.1 * np.fmax.reduce(high, None))
        below = (never & (new < -0.02 * high)).sum((1, 2))
        wrong |= (below > never.sum((1, 2)) / 3) & (below.sum() >= MIN_SAMPLES)
    said, unit = [], f" {units}".rstrip()
    for k in np.flatnonzero(wrong):
        value, least, most = (np.nanmedian(a[k][np.isfinite(new[k] + low[k])]) for a in (new, low, high))
        said.append(
            f"{names[k]}'s forecast is about {value:.4g}{unit}, but in training it lay from {least:.4g} to {most:.4g}."
        )
    if said:
        raise InputError(f"{' '.join(said[:3])} {FIX}")


Verdicts = tuple[Any, np.ndarray, np.ndarray]  # the values that can tell; those wrong in one model; those wrong in all


def _temperatures(
    new: np.ndarray, low: np.ndarray, high: np.ndarray, width: np.ndarray, kelvin: float, attrs: Mapping[Any, Any]
) -> Verdicts:
    gap = np.fmax(low - new, new - high) * kelvin
    anomaly = (np.abs(new) * kelvin < 4) & (gap > np.fmax(2 * width * kelvin, 8))
    if attrs["kind"] == "projection":
        gap, anomaly = np.where((new > high) & (gap < WARMING), 0, gap), anomaly & (new < low)
    alone, together = (gap > np.fmax(3 * width * kelvin, limit) for limit in KELVIN_APART)
    if attrs.get("hindcast_values") == "anomalies":
        alone = together
    return True, alone | anomaly | (gap > 2 * WARMING), together


def _amounts(
    new: np.ndarray, low: np.ndarray, high: np.ndarray, usual: np.ndarray, top: np.ndarray, attrs: Mapping[Any, Any]
) -> Verdicts:
    """A desert's rain may grow a thousandfold, so it also has to pass what no desert gets."""
    units, daily = attrs.get("units", ""), attrs["time_unit"] in ("day", "step")
    if units and attrs["family"] != "gamma" and is_water_rate(units):
        mm = conversion("mm/day", units, {"season": 91})[0]
        judged, floors = high > 0.3 * mm, [limit * mm * (10 if daily else 1) for limit in MM_PER_DAY]
    else:
        judged, floors = (low > 0.02 * top) & (low > 0), [0.0, 0.0]
    small = (new > 0) & (new < low * np.where(low > 0.1 * high, 1 / 20, 1 / 500))
    alone, together = (new > np.fmax(TIMES_APART * usual, floor) for floor in floors)
    return judged, alone | small, together


def _others(new: np.ndarray, low: np.ndarray, high: np.ndarray, width: np.ndarray) -> Verdicts:
    gap, size = np.fmax(low - new, new - high), np.fmax(np.abs(low), np.abs(high))
    steady = (low > 2 * width) & ((new > TIMES_APART * high) | (new < low / TIMES_APART))
    kelvin = (np.abs(np.abs(new - (low + high) / 2) - 273.15) < np.fmax(width, 3)) & (gap > 3 * width)
    return True, steady | kelvin, (gap > 10 * width) & (gap > 2 * size)
