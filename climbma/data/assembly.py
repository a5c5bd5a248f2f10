"""The steps from sources to an ensemble, in order."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from climbma.common.errors import InputError, did_you_mean
from climbma.common.seasons import Span
from climbma.common.units import split_units
from climbma.data import discovery
from climbma.data.arguments import Arguments, FitLayout
from climbma.data.checks import check_values, refuse_stale
from climbma.data.headers import read_headers
from climbma.data.lazy_arrays import lazy_array
from climbma.data.notes import Notes, listing
from climbma.data.provenance import input_record, report_coverage, run_type, variable_attrs
from climbma.data.rain_totals import label_totals
from climbma.data.runs import Run, group, has_starts, join
from climbma.data.scaling import factors, state_intervals, total_units
from climbma.data.segments import Segment, by_model
from climbma.data.space.grids import Grid
from climbma.data.space.regions import blank_outside
from climbma.data.space.target_grid import choose_cells, map_to_grid
from climbma.data.terms import run_terms
from climbma.data.time.axes import Axes, build_axes, lead_time
from climbma.data.time.cadence import Cadence, infer_spans, period_limits
from climbma.data.time.periods import Periods
from climbma.data.time.running_totals import difference_totals
from climbma.data.time.statistic import EXTREMES, METHODS, cell_methods, choose_statistic

log = logging.getLogger("climbma")


class _Units(NamedTuple):
    shown: str  # the ensemble's attribute
    computed: str  # what the steps are converted to: for the total of a rate, the rate per period
    by_step: bool  # whether steps count alike, as in an extreme or a sum of amounts, and not by their length
    convertible: bool  # whether every depth that needs an interval has one


def assemble(models: Any, obs: Any, arguments: Arguments, notes: Notes) -> xr.Dataset:
    """Open an ensemble. Each stage finds all the mistakes that it can before they are raised together."""
    like = FitLayout.of(arguments.like)
    periods = None
    with notes.attempt():
        periods = Periods.of(arguments, like)
    _check_arguments(arguments, notes)
    forecasts, observed = read_headers(models, obs, arguments, like, notes)
    if not forecasts or periods is None:
        notes.stop_if_wrong()
    assert periods is not None
    segments = observed + forecasts
    inputs = [*by_model(forecasts).values(), *by_model(observed).values()]
    for own in inputs:
        with notes.attempt():
            discovery.one_variable(own[0].model, own)
            difference_totals(own, notes)
        infer_spans(own)
        notes.inputs.append(input_record(own[0].model, own, own[0] in observed))

    label_totals(segments, like, notes)
    cadence = periods.cadence(forecasts, observed, like, notes)
    statistic = choose_statistic(segments, cadence, arguments.statistic, like)
    units = _choose_units(segments, cadence, statistic, arguments, like, notes)
    _same_quantity(segments, notes)
    by_lead = like.leads is not None or arguments.lead is not None or bool(cadence.weeks or like.model_leads)
    runs, obs_runs = _join_runs(inputs, cadence, statistic, units, by_lead, notes)
    whole, grid, inside = choose_cells(forecasts, observed, arguments, like.grid, notes)
    quantity = next((own.quantity for own in segments if own.quantity and not own.attrs.get("anomaly")), None)
    target = map_to_grid(segments, whole, grid, quantity == "precipitation", notes)
    notes.stop_if_wrong()

    axes = build_axes(runs, obs_runs, cadence, period_limits(arguments.period, cadence), arguments.lead, like, notes)
    terms = run_terms(runs, axes, units.computed, True, units.by_step)
    terms |= run_terms(obs_runs, axes, units.computed, False, units.by_step)
    keep_members = arguments.members == "keep" or like.members
    columns = _columns(runs, keep_members, notes)
    report_coverage(columns, obs_runs, terms, axes, notes)
    if like.models:
        refuse_stale(runs, terms, axes, notes)
    check_values(runs, obs_runs, terms, target, axes, units.computed, quantity, notes)
    notes.stop_if_wrong()

    sizes = {"model": len(columns), "time": axes.keys.size} | ({} if axes.lead is None else {"lead": axes.lead.size})
    methods = cell_methods(segments, cadence, statistic)
    attrs, forecast_attrs = (variable_attrs(own, units.shown, methods, cadence) for own in (segments, forecasts))
    array = lazy_array([[terms[run] for run in own] for own in columns.values()], target, sizes, statistic)
    variables = {"forecast": xr.Variable((*sizes, *grid.dims), array, forecast_attrs)}
    if obs_runs:
        array = lazy_array([[terms[run] for run in obs_runs]], target, {"time": sizes["time"]}, statistic)
        variables["obs"] = xr.Variable(("time", *grid.dims), array, attrs)
    ensemble = blank_outside(xr.Dataset(variables, _coords(columns, axes, grid, keep_members)), inside)
    return ensemble.assign_attrs(inputs=json.dumps(notes.inputs), repairs=json.dumps(notes.repairs))


def _check_arguments(arguments: Arguments, notes: Notes) -> None:
    members, statistic, variable = arguments.members, arguments.statistic, arguments.variable
    with notes.attempt():
        period_limits(arguments.period, Cadence(Span()))
    if members not in ("mean", "keep"):
        notes.errors.append(f"members={members!r} is not known. {did_you_mean(members, ['mean', 'keep'])}")
    if statistic not in (None, *METHODS):
        raise InputError(f"statistic={statistic!r} is not known. {did_you_mean(statistic, METHODS)}")
    if not isinstance(variable, str | None):
        raise InputError(f"variable={variable!r} must be one name, such as 'tas'. Open each variable by itself.")
    if not isinstance(arguments.select or {}, Mapping):
        raise InputError(f"select={arguments.select!r} must map dimensions to labels, as in {{'plev': 85000}}.")


def _choose_units(
    segments: list[Segment], cadence: Cadence, statistic: str, arguments: Arguments, like: FitLayout, notes: Notes
) -> _Units:
    """The fit's units, or else those of the first input that has any."""
    asked = bool(arguments.statistic)
    convertible = state_intervals(segments, cadence, like.attrs.get("units"), statistic, asked, notes)
    units = like.attrs.get("units") or next((segment.units for segment in segments if segment.units), "")
    units = "" if units == "1" and arguments.like is not None else units
    total = total_units(segments, units, cadence) if statistic == "sum" else None
    if total and split_units(units) == split_units(total[1]) and (like.attrs or not asked):
        total = units, units  # they say already what the total is over
    by_step = statistic in EXTREMES or (statistic == "sum" and not total)
    for segment in segments:  # a day's rain is no guide to the size of a year's wettest day, or of its total
        if by_step and segment.times.span != segments[0].times.span and segment.quantity != "temperature":
            segment.reading = segment.reading.model_copy(update={"check": False})
    shown, computed = total or (units, units)
    return _Units(shown, computed, by_step, convertible)


def _join_runs(
    inputs: list[list[Segment]], cadence: Cadence, statistic: str, units: _Units, by_lead: bool, notes: Notes
) -> tuple[list[Run], list[Run]]:
    """The models' runs and the observations', from each input's segments. `notes.inputs` is in the same order."""
    runs: dict[str, list[Run]] = {"model": [], "obs": []}
    recorded = list(zip(inputs, notes.inputs, strict=True))
    any_leads = by_lead or any(has_starts(own, cadence, False) for own, record in recorded if record["role"] == "model")
    for own, record in recorded:
        by_start = record["role"] == "model" and has_starts(own, cadence, any_leads)
        with notes.attempt(own[0].label if len({segment.label for segment in own}) == 1 else record["name"]):
            runs[record["role"]] += _runs(record["name"], own, by_start, cadence, statistic, record, notes)
        for segment in {segment.units: segment for segment in own if units.convertible}.values():
            with notes.attempt(f"{segment.label}, variable {segment.attrs['variable']!r}"):
                _note_units(segment, units.computed, cadence, notes)
    return runs["model"], runs["obs"]


def _coords(columns: dict[str, list[Run]], axes: Axes, grid: Grid, keep_members: bool) -> dict[str, Any]:
    coords: dict[str, Any] = {"model": list(columns), "time": axes.time, **grid.coords}
    coords["run_type"] = ("model", [run_type(own[0]) for own in columns.values()])
    if keep_members:
        coords["group"] = ("model", [own[0].model for own in columns.values()])
    if axes.lead is not None:
        coords["lead"] = axes.lead
    elif any(lead_times := [lead_time(own, axes.cadence) for own in columns.values()]):
        coords["model_lead"] = ("model", lead_times)
    return coords


def _runs(
    name: str,
    segments: list[Segment],
    by_start: bool,
    cadence: Cadence,
    statistic: str,
    record: dict[str, Any],
    notes: Notes,
) -> list[Run]:
    members: dict[str, list[Segment]] = {}
    for segment in segments:
        members.setdefault(segment.identity.member, []).append(segment)
    runs = [run for member, own in members.items() for run in join(name, member, own, by_start, cadence)]
    if len(runs) > len(members):
        nominal = "month in" if cadence.span.months else "day on"
        notes.add(name, f"Lagged forecasts are members of the {nominal} which they nominally start.")
    span = runs[0].span
    same = span == cadence.span
    record["period"] = " to ".join(cadence.show_range(np.concatenate([run.keys for run in runs]), span))
    record["time_step"] = f"{cadence} ({cadence.season})" if same and cadence.season else str(cadence if same else span)
    log.info("%s: %s, by %s", name, record["period"], record["time_step"])
    for run in runs:
        group(run, cadence, statistic, notes)
    return runs


def _same_quantity(segments: list[Segment], notes: Notes) -> None:
    """Refuse rain beside wind or temperature, which missing or convertible units would let through."""
    kinds = {segment.quantity: segment for segment in reversed(segments) if segment.quantity not in (None, "other")}
    if len(kinds) > 1:
        said = (f"{own.attrs['variable']!r} in {own.label} is {kind}" for kind, own in kinds.items())
        notes.errors.append(f"The inputs measure different things: {listing(said)}. Correct `variable` or `units`.")


def _note_units(segment: Segment, units: str, cadence: Cadence, notes: Notes) -> None:
    keys = segment.times.keys[:1]
    factors(segment, units, keys, keys, cadence)
    if units and not segment.units:
        notes.add(segment.model, f"No units are given; taken as {units}.")
    elif split_units(segment.units) != split_units(units):
        notes.add(segment.model, f"Converted from {segment.units} to {units}.")


def _columns(runs: list[Run], keep_members: bool, notes: Notes) -> dict[str, list[Run]]:
    """The runs behind each position along `model`."""
    counts = Counter(run.model for run in runs)
    columns: dict[str, list[Run]] = {}
    for run in runs:
        apart = keep_members and counts[run.model] > 1
        columns.setdefault(f"{run.model}_{run.member}" if apart and run.member else run.model, []).append(run)
    for name, own in columns.items():
        if len(own) > 1:
            notes.add(f"{name} ({len(own)})", "Runs were averaged.")
    return columns
