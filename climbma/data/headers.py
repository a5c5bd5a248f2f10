"""The headers of all the files, as the models' pieces and the observations'."""

from typing import Any

from climbma.common.errors import did_you_mean
from climbma.data import gathering
from climbma.data.catalog import load_catalog
from climbma.data.notes import Notes, listing
from climbma.data.pieces import Piece, Request
from climbma.data.sources import Source, is_name, is_table, parse_sources, source_files
from climbma.data.wishes import Template, Wishes

OBS = "observations"


def read_headers(
    models: Any, obs: Any, wishes: Wishes, template: Template, notes: Notes
) -> tuple[list[Piece], list[Piece]]:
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

    request = Request(wishes.variable, template.attrs.get("variable"), wishes.select or {}, known=template.models)
    forecasts, with_obs = gathering.gather(sources, request, notes, obs_column=column, obs_tables=obs_sources)
    if not obs_sources:
        obs_sources = with_obs
        if column and not with_obs and forecasts:
            obs_sources = [Source(tables[0].items, tables[0].reading.model_copy(update={"variable": column}))]
    for_obs = Request(wishes.variable, forecasts[0].attrs["variable"] if forecasts else None, request.select, True)
    for_obs.selected, for_obs.grids, for_obs.sheets = request.selected, request.grids, request.sheets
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
    absent = set(template.models) - {piece.model for piece in pieces}
    for piece in pieces if kept else ():
        near = did_you_mean(piece.model, absent)
        if piece in unknown and near.startswith("Did") and piece.identity.run_type != "free_running":
            notes.errors.append(f"{piece.label}: the fit has no model {piece.model!r}. {near} Rename it or drop it.")
        elif piece in unknown:
            notes.add(piece.model, "Left out, being none of the fit's models.", warn=True)
        elif piece in gridless:
            notes.add(piece.model, f"Left out, because {piece.label} has no grid.", warn=True)
    return kept or pieces
