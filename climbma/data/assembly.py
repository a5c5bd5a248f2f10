"""The steps from sources to an ensemble, in order."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from climbma.common.errors import InputError, did_you_mean
from climbma.common.units import split_units
from climbma.data import gathering
from climbma.data.axes import Axes, build_axes, report_breaks, report_gaps
from climbma.data.blocks import Target, Terms, is_copy, lazy_array, refuse_differing
from climbma.data.calendars import show
from climbma.data.catalog import CatalogFiles, load_catalog
from climbma.data.grids import Grid, grid_of
from climbma.data.magnitudes import CHEAP, SMALL, Comparison, Probe, probe
from climbma.data.notes import Notes, listing
from climbma.data.pieces import Piece, Request
from climbma.data.placing import choose_grid, place_all
from climbma.data.reading import Reading
from climbma.data.regions import blank_outside, find_cut
from climbma.data.regrid import ranges
from climbma.data.runs import Run, group, has_starts, join
from climbma.data.scaling import factors, state_intervals
from climbma.data.seasons import Season, Span
from climbma.data.sources import Source, is_name, is_table, parse_sources, source_files
from climbma.data.stores import XarrayStore
from climbma.data.timeline import Cadence, choose_cadence, period_limits, settle_spans
from climbma.data.values import counting

log = logging.getLogger("climbma")

OBS = "observations"
_FIT_DIMS = frozenset({"model", "time", "lead", "month", "season", "trained_to"})


@dataclass(frozen=True)
class Wishes:
    """The keyword arguments of `open_ensemble`."""

    variable: str | None = None
    region: Any = None
    period: Any = None
    season: Any = None
    grid: Any = None
    scenario: str | None = None
    members: str = "mean"
    select: Mapping[str, Any] | None = None
    like: Any = None
    catalog: CatalogFiles = None


@dataclass(frozen=True)
class Template:
    """What `like=fit` asks of new files. Empty without a fit."""

    attrs: Mapping[Any, Any] = field(default_factory=dict)
    models: tuple[str, ...] = ()
    grid: Grid | None = None
    leads: np.ndarray | None = None
    members: bool = False

    @staticmethod
    def of(like: Any) -> "Template":
        if like is None:
            return Template()
        params = getattr(like, "params", like)
        if not isinstance(params, xr.Dataset):
            raise InputError(f"like={like!r} must be a fit, as from climbma.fit or climbma.load_fit.")
        cells = xr.Dataset({f"_{dim}": (dim, np.zeros(n)) for dim, n in params.sizes.items()}, params.coords)
        grid = grid_of(XarrayStore(cells), _FIT_DIMS | {str(dim) for dim in params.dims if _is_parameter(params, dim)})
        names = [params[name].values for name in ("model", "group") if name in params.coords]
        models = tuple(str(name) for own in names for name in own)
        leads = params["lead"].values if "lead" in params.dims else None
        return Template(params.attrs, models, grid if grid.dims else None, leads, "group" in params.coords)


def _is_parameter(params: xr.Dataset, dim: Any) -> bool:
    """Whether a dimension indexes parameters, such as harmonics of the seasonal cycle, and not cells."""
    cellwise = [params[name] for name in ("weights", "intercept", "sigma", "status") if name in params]
    return bool(cellwise) and not any(dim in array.dims for array in cellwise)


def assemble(models: Any, obs: Any, wishes: Wishes, notes: Notes) -> xr.Dataset:
    """Open an ensemble. Each stage finds all the mistakes that it can before they are raised together."""
    template = Template.of(wishes.like)
    season = wishes.season if wishes.season is not None else template.attrs.get("season")
    with notes.attempt():
        season = None if season is None else Season.parse(season)
    with notes.attempt():
        period_limits(wishes.period, Cadence(Span()))
    if wishes.members not in ("mean", "keep"):
        notes.errors.append(
            f"members={wishes.members!r} is not known. {did_you_mean(wishes.members, ['mean', 'keep'])}"
        )
    if not isinstance(wishes.select or {}, Mapping):
        raise InputError(f"select={wishes.select!r} must map dimensions to labels, as in {{'plev': 85000}}.")
    forecasts, observed = _read(models, obs, wishes, template, notes)
    if not forecasts or isinstance(season, str | list):
        notes.stop_if_wrong()
    pieces = observed + forecasts
    grouped = [*gathering.by_model(forecasts).items(), *gathering.by_model(observed).items()]
    for name, own in grouped:
        with notes.attempt():
            gathering.one_variable(name, own)
        settle_spans(own)
        notes.inputs.append(_record(name, own, own[0] in observed))

    step = None if season else Span.parse(template.attrs.get("time_step"))
    cadence = choose_cadence(pieces, season, step, notes)
    if step is not None and cadence.span != step and not cadence.season:
        raise InputError(
            f"The fit has a time step of {step.counted}, but these files' is {cadence.span.counted}. Give finer files."
        )
    convertible = state_intervals(pieces, cadence, template.attrs.get("units"), notes)
    units = template.attrs.get("units") or next((piece.units for piece in pieces if piece.units), "")
    units = "" if units == "1" and wishes.like is not None else units
    runs: list[Run] = []
    obs_runs: list[Run] = []
    for (name, own), record in zip(grouped, notes.inputs, strict=True):
        is_obs = record["role"] == "obs"
        by_start = not is_obs and has_starts(own, template.leads is not None)
        with notes.attempt(own[0].label if len({piece.label for piece in own}) == 1 else name):
            (obs_runs if is_obs else runs).extend(_runs(name, own, by_start, cadence, record, notes))
        for piece in {piece.units: piece for piece in own if convertible}.values():
            with notes.attempt(f"{piece.label}, variable {piece.attrs['variable']!r}"):
                _note_units(piece, units, cadence, notes)

    whole = (
        template.grid
        if template.grid and wishes.grid is None
        else choose_grid(wishes.grid, forecasts, observed, wishes.catalog)
    )
    grid, inside = whole, None
    with notes.attempt():
        if wishes.region is not None:
            cut = find_cut(whole.dataset, wishes.region, wishes.catalog)
            grid, inside = whole.isel(cut.cells, cut.lon), cut.inside
    quantity = next((piece.quantity for piece in pieces if piece.quantity and not piece.attrs.get("anomaly")), None)
    target = place_all(pieces, whole, grid, quantity == "precipitation", notes)
    notes.stop_if_wrong()

    axes = build_axes(runs, obs_runs, cadence, period_limits(wishes.period, cadence), template.leads, notes)
    terms = {run: _terms(run, axes, units, run not in obs_runs, notes) for run in runs + obs_runs}
    columns = _columns(runs, wishes.members == "keep" or template.members, notes)
    _report_coverage(columns, obs_runs, terms, axes, notes)
    checks = _look_at_values(runs, obs_runs, terms, target, axes, units, quantity, notes)
    notes.stop_if_wrong()

    sizes = {"model": len(columns), "time": axes.keys.size} | ({} if axes.lead is None else {"lead": axes.lead.size})
    attrs = _attrs(pieces, template, units, cadence)
    own_checks = [[check for run in own for check in checks.get(run, [])] for own in columns.values()]
    array = lazy_array([[terms[run] for run in own] for own in columns.values()], own_checks, target, sizes)
    variables = {"forecast": xr.Variable((*sizes, *grid.dims), array, _attrs(forecasts, template, units, cadence))}
    if obs_runs:
        array = lazy_array([[terms[run] for run in obs_runs]], [[]], target, {"time": sizes["time"]})
        variables["obs"] = xr.Variable(("time", *grid.dims), array, attrs)
    coords: dict[str, Any] = {"model": list(columns), "time": axes.time, **grid.coords}
    coords["run_type"] = ("model", [_run_type(own[0]) for own in columns.values()])
    if wishes.members == "keep" or template.members:
        coords["group"] = ("model", [own[0].model for own in columns.values()])
    if axes.lead is not None:
        coords["lead"] = axes.lead
    ensemble = blank_outside(xr.Dataset(variables, coords), inside)
    return ensemble.assign_attrs(inputs=json.dumps(notes.inputs), repairs=json.dumps(notes.repairs))


def _read(models: Any, obs: Any, wishes: Wishes, template: Template, notes: Notes) -> tuple[list[Piece], list[Piece]]:
    """The headers of all the files, as the models' pieces and the observations'."""
    catalog = wishes.catalog
    sources = parse_sources(models, catalog, notes)
    tables = [Source((item,), source.reading) for source in sources for item in source.items if is_table(item)]
    column = obs if tables and is_name(obs) and obs not in load_catalog(catalog) else None
    obs_sources = [] if obs is None or column else parse_sources(obs, catalog, notes)
    region_files = [] if is_name(wishes.region) else source_files(wishes.region, catalog)
    sources = gathering.without(sources, obs_sources, region_files)
    shared = {item for source in obs_sources for item in source.items if is_table(item)}
    column = column or next((source.reading.variable for source in obs_sources if shared), None)

    request = Request(wishes.variable, template.attrs.get("variable"), wishes.select or {})
    forecasts, with_obs = gathering.gather(sources, request, notes, obs_column=column, obs_tables=obs_sources)
    if not obs_sources:
        obs_sources = with_obs
        if column and not with_obs and forecasts:
            obs_sources = [Source(tables[0].items, tables[0].reading.model_copy(update={"variable": column}))]
    for_obs = Request(wishes.variable, forecasts[0].attrs["variable"] if forecasts else None, request.select, True)
    for_obs.selected, for_obs.grids = request.selected, request.grids
    places = forecasts[0].grid if forecasts else None
    observed, _ = gathering.gather(obs_sources, for_obs, notes, obs_column=column, places=places)
    if len(names := {piece.identity.model for piece in observed if piece.among_others}) > 1:
        notes.errors.append(f"{observed[0].label}: holds several data sets ({listing(names)}). Pick one with `select`.")
    for piece in observed:
        piece.model = OBS
    if (
        observed
        and wishes.variable
        and not observed[0].reading.variable
        and observed[0].attrs["variable"] != wishes.variable
    ):
        notes.add(OBS, f"The only variable, {observed[0].attrs['variable']!r}, stands for {wishes.variable!r}.")
    gathering.name_models(forecasts, template.models)
    if forecasts:
        chosen: list[Piece] = []
        with notes.attempt():
            chosen = gathering.choose_scenario(gathering.select_runs(forecasts, request), wishes.scenario, notes)
        forecasts = _usable(chosen, template, notes)
    for piece in observed + forecasts:
        for sentence, warn in piece.times.remarks:
            notes.add(piece.model, sentence, warn=warn)
    return forecasts, observed


def _usable(pieces: list[Piece], template: Template, notes: Notes) -> list[Piece]:
    """The pieces that a fit can use, if there is a fit and some can be used."""
    unknown = {piece for piece in pieces if template.models and piece.model not in template.models}
    gridless = {piece for piece in pieces if template.grid and template.grid.size > 1 and not piece.grid.dims} - unknown
    kept = [piece for piece in pieces if piece not in unknown and piece not in gridless]
    for piece in pieces if kept else ():
        if piece in unknown:
            notes.add(piece.model, "Left out, being none of the fit's models.", warn=True)
        elif piece in gridless:
            notes.add(piece.model, f"Left out, because {piece.label} has no grid.", warn=True)
    return kept or pieces


def _record(name: str, pieces: list[Piece], is_obs: bool) -> dict[str, Any]:
    return {
        "name": name,
        "role": "obs" if is_obs else "model",
        "files": list(dict.fromkeys(str(piece.path) for piece in pieces if piece.path)),
        "variable": pieces[0].attrs["variable"],
        "units": listing(piece.units for piece in pieces),
        "calendar": listing(piece.times.calendar if piece.times.kind == "dates" else "none" for piece in pieces),
        "grid": str(pieces[0].grid),
        "members": len({piece.identity.member for piece in pieces}),
        "scenario": listing(filter(None, (piece.identity.scenario for piece in pieces))),
        "period": "",
        "time_step": "",
    }


def _runs(
    name: str, pieces: list[Piece], by_start: bool, cadence: Cadence, record: dict[str, Any], notes: Notes
) -> list[Run]:
    members: dict[str, list[Piece]] = {}
    for piece in pieces:
        members.setdefault(piece.identity.member, []).append(piece)
    runs = [join(name, member, own, by_start) for member, own in members.items()]
    first, last = min(run.keys.min() for run in runs), max(run.keys.max() for run in runs)
    span = runs[0].span
    same = span == cadence.span
    record["period"] = " to ".join(cadence.show(key) if same else show(key, span.seconds) for key in (first, last))
    record["time_step"] = f"{cadence} ({cadence.season})" if same and cadence.season else str(cadence if same else span)
    log.info("%s: %s, by %s", name, record["period"], record["time_step"])
    for run in runs:
        group(run, cadence, notes)
    return runs


def _note_units(piece: Piece, units: str, cadence: Cadence, notes: Notes) -> None:
    keys = piece.times.keys[:1]
    factors(piece, units, keys, keys, cadence)
    if units and not piece.units:
        notes.add(piece.model, f"No units are given; taken as {units}.")
    elif split_units(piece.units) != split_units(units):
        notes.add(piece.model, f"Converted from {piece.units} to {units}.")


def _terms(run: Run, axes: Axes, units: str, with_leads: bool, notes: Notes) -> Terms:
    slots = axes.slots(run, with_leads)
    distinct, latest = np.unique(slots[::-1], return_index=True)
    periods = (slots.size - 1 - latest)[distinct >= 0]
    if periods.size < np.sum(slots >= 0):
        notes.add(run.model, "Where several start dates give one period at one lead, the latest is used.", warn=True)
    first, count = run.first[periods], run.count[periods]
    step, period = ranges(first, count), np.repeat(np.arange(count.size), count)
    lengths = run.lengths[step]
    scale, offset = np.ones(step.size), np.zeros(step.size)
    kinds = {(piece.units, piece.attrs.get("anomaly")): piece for piece in run.pieces}
    for kind, piece in kinds.items():
        own = np.array([(other.units, other.attrs.get("anomaly")) == kind for other in run.pieces])[run.piece[step]]
        scale[own], offset[own] = factors(piece, units, run.keys[step[own]], run.keys[first][period[own]], axes.cadence)
    return Terms(run, slots[periods][period], step, lengths / np.bincount(period, lengths)[period], scale, offset)


def _columns(runs: list[Run], keep_members: bool, notes: Notes) -> dict[str, list[Run]]:
    """The runs behind each position along `model`."""
    counts = Counter(run.model for run in runs)
    columns: dict[str, list[Run]] = {}
    for run in runs:
        apart = keep_members and counts[run.model] > 1
        columns.setdefault(f"{run.model}_{run.member}" if apart and run.member else run.model, []).append(run)
    for name, own in columns.items():
        if len(own) > 1:
            notes.add(name, f"{len(own)} runs were averaged.")
    return columns


def _report_coverage(
    columns: dict[str, list[Run]], obs: list[Run], terms: dict[Run, Terms], axes: Axes, notes: Notes
) -> None:
    n_leads = 1 if axes.lead is None else axes.lead.size
    for name, own in columns.items():
        present = np.zeros(axes.keys.size, bool)
        for run in own:
            present[terms[run].slot // n_leads] = True
        report_gaps(name, present, axes, notes)
    report_breaks(axes, notes)
    if obs and not any(terms[run].slot.size for run in obs):
        covers = " to ".join(axes.cadence.show(key) for key in obs[0].starts[[0, -1]])
        wanted = " to ".join(axes.cadence.show(key) for key in axes.keys[[0, -1]])
        notes.add(OBS, f"They cover {covers}, and share no period with the ensemble ({wanted}).", warn=True)


def _check_overlaps(terms: Terms, target: Target, axes: Axes, notes: Notes) -> None:
    """Compare the two copies of the steps that a run has twice: all if they are few, else one for each pair of files."""
    run = terms.run
    twice = terms.step[run.spare_piece[terms.step] >= 0]
    for first, second in {*zip(run.piece[twice].tolist(), run.spare_piece[twice].tolist(), strict=True)}:
        steps = twice[(run.piece[twice] == first) & (run.spare_piece[twice] == second)]
        one, other = run.pieces[first], run.pieces[second]
        ends = run.keys[steps].min(), run.keys[steps].max()
        when = " to ".join(
            dict.fromkeys(
                axes.cadence.show(key) if run.span == axes.cadence.span else show(key, run.span.seconds) for key in ends
            )
        )
        if not is_copy(one, other):
            notes.add(
                run.model, f"The historical run and {one.identity.scenario} overlap in {when}; the scenario is used."
            )
            continue
        steps = steps[: max(SMALL // target.grid.size, 1)]
        copies = []
        for piece, index in ((one, run.index), (other, run.spare_index)):
            placement = target.placement(piece)
            scale, offset = factors(piece, one.units, run.keys[steps[:1]], run.keys[steps[:1]], axes.cadence)
            values = placement(piece.reader.read(index[steps], placement.window))
            copies.append(values if piece.units == one.units else values * scale + offset)
        refuse_differing(copies[0], copies[1], one.reader, other.reader, when)
        notes.add(run.model, f"{when} is given twice, alike; one copy is kept.")


def _probes(terms: Terms, observed: np.ndarray, target: Target) -> dict[Piece, Probe]:
    """A probe for each kind of file in a run, from the observed periods if it has any."""
    run, probes = terms.run, {}
    kinds = [(piece.units, piece.identity.scenario, piece.reading.check) for piece in run.pieces]
    for kind in dict.fromkeys(kinds):
        own = np.array([other == kind for other in kinds])[run.piece[terms.step]]
        if own.any():
            probes[run.pieces[kinds.index(kind)]] = probe(
                terms.take(own & observed if (own & observed).any() else own), target
            )
    return probes


def _look_at_values(
    runs: list[Run],
    obs: list[Run],
    terms: dict[Run, Terms],
    target: Target,
    axes: Axes,
    units: str,
    quantity: str | None,
    notes: Notes,
) -> dict[Run, list[Callable[[], object]]]:
    """Run the guards that need values. Those that would be slow are returned, to run when a model is first read."""
    n_leads = 1 if axes.lead is None else axes.lead.size
    seen = np.zeros(axes.keys.size, bool)
    for run in obs:
        seen[terms[run].slot] = True
    later: dict[Run, list[Callable[[], object]]] = {}
    reference: tuple[Piece, Probe] | None = None
    done = set()
    for run in obs + runs:
        with notes.attempt():
            with counting(Counter()):
                _check_overlaps(terms[run], target, axes, notes)
            if (mark := (run.model, run.pieces[0].label)) in done:
                continue
            done.add(mark)
            observed = seen[terms[run].slot // (1 if run in obs else n_leads)]
            for piece, own in _probes(terms[run], observed, target).items():
                if own.cost <= CHEAP:
                    with counting(tally := Counter[tuple[str, str]]()):
                        own.glance  # noqa: B018
                    for (label, sentence), count in tally.items():
                        notes.add(label, f"{'' if own.whole else 'At least '}{count:,} {sentence}")
                if reference is None:
                    reference = piece, own
                elif _comparable(piece, reference[0]):
                    compare = Comparison(
                        own,
                        reference[1],
                        units,
                        "other" if piece.attrs.get("anomaly") and quantity != "temperature" else quantity,
                    )
                    if max(own.cost, reference[1].cost) > CHEAP:
                        later.setdefault(run, []).append(compare)
                    elif compare() and obs:
                        reference[0].attrs["anomaly"] = 1
                        notes.add(OBS, "Their values lie near 0 K, so they are taken as anomalies.", warn=True)
    return later


def _comparable(piece: Piece, other: Piece) -> bool:
    return piece.reading.check and other.reading.check and piece.attrs.get("anomaly") == other.attrs.get("anomaly")


def _run_type(run: Run) -> str:
    return "initialised" if run.origins.any() else run.pieces[0].identity.run_type


def _attrs(pieces: list[Piece], template: Template, units: str, cadence: Cadence) -> dict[str, Any]:
    """The first piece's description, in the ensemble's units and time step."""
    attrs = {key: value for key, value in pieces[0].attrs.items() if key not in ("cell_methods", "units")}
    attrs.setdefault("long_name", attrs["variable"])
    if " " in attrs.get("standard_name", "") or split_units(pieces[0].units) != split_units(units):
        standard_name = attrs.pop("standard_name", "")
        if "temperature" in standard_name and " " not in standard_name:
            attrs["standard_name"] = standard_name
    if any(piece.attrs.get("synthetic") for piece in pieces):
        attrs["synthetic"] = 1
    attrs |= {"units": units} if units else {}
    return attrs | {"time_step": str(cadence)} | ({"season": str(cadence.season)} if cadence.season else {})
