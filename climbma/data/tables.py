"""Wide and long tables as Datasets with `forecast` and `obs`, which are then read like any NetCDF file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from climbma.common.errors import InputError, did_you_mean
from climbma.data.grids import Grid
from climbma.data.matlab import read_matlab
from climbma.data.naming import is_member_name
from climbma.data.notes import Notes, listing
from climbma.data.pieces import OBS_NAME, Request
from climbma.data.reading import Reading
from climbma.data.seasons import month_number
from climbma.data.sheets import BLANKS, Sheet, decimal_mark, is_number, read_sheet, to_numbers
from climbma.data.sources import Source, is_table
from climbma.data.table_rows import LABELS, Rows, name_and_units
from climbma.data.table_times import bare, has_fractions, row_times

_SUMMARY = re.compile(
    r"ensemble|ens(?:emble)? ?(?:mean|avg|average|median)|mme|mmm|multi ?model(?: mean)?|mean|average|median"
)
_UNCERTAINTY = re.compile(
    r"^(?:lower|upper)$|(?:lower|upper) (?:limit|bound|ci)|confidence|uncertain|error|\bstd|\bflag|quality"
)
_SENTINELS = (-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999)


def _sheet(path: Path, reading: Reading, request: Request, obs_column: str | None) -> Sheet:
    if path.suffix.lower() == ".mat":
        return read_matlab(path, reading.variable, obs_column, request.observed, request.variable)
    if (key := (path, reading.sheet)) not in request.sheets:
        request.sheets.clear()
        request.sheets[key] = read_sheet(path, reading)
    return request.sheets[key]


def _is_numeric(column: np.ndarray) -> bool:
    filled = (
        [cell for cell in column[:: max(column.size // 300, 1)] if cell.lower() not in BLANKS]
        if column.dtype == object
        else []
    )
    return sum(map(is_number, filled)) >= len(filled) / 2


def _column(name: str | None, headers: Sequence[str]) -> str | None:
    found = [
        header for header in headers if name and name.lower() in (header.lower(), name_and_units(header)[0].lower())
    ]
    return name if name in found else next(iter(found), None)


def _sort_columns(
    sheet: Sheet, spent: set[str], label: str, notes: Notes
) -> tuple[dict[str, np.ndarray], list[str], list[str]]:
    """The columns that label rows, by role; those of other text; and those of values."""
    labels, texts, values = {}, [], []
    for name, column in sheet.columns.items():
        role = next((role for role, names in LABELS.items() if bare(name).replace(" ", "_") in names), None)
        numeric = name not in spent and _is_numeric(column)
        if role in ("model", "scenario", "variable") and numeric and np.unique(column).size > column.size / 2:
            role = None  # one model's values, in a column called "model"
        elif role not in (None, "lat", "lon", "lead") and numeric and has_fractions(column):
            role = None  # measurements, in a column called "gauge"
        if name in spent:
            continue
        if role and role not in labels:
            labels[role] = (
                to_numbers(sheet, name, decimal_mark(sheet, [name], None))
                if role in ("lat", "lon", "lead")
                else column.astype(str)
            )
        elif not numeric:
            texts.append(name)
        elif _UNCERTAINTY.search(bare(name)):
            notes.add(label, f"The column {name!r} was ignored.")
        else:
            values.append(name)
    return labels, texts, values


def _month_columns(values: list[str], variable: str | None) -> list[str] | None:
    """The twelve columns of a table with a row for each year: Jan to Dec, 1 to 12, or tas01 to tas12."""
    for prefix in dict.fromkeys(["", (variable or "").lower()]):
        months = {
            month_number(bare(name).removeprefix(prefix)): name for name in values if bare(name).startswith(prefix)
        }
        if all(month in months for month in range(1, 13)) and (
            prefix or not bare(months[1]).isdecimal() or len(values) <= 13
        ):
            return [months[month] for month in range(1, 13)]
    return None


def _obs_headers(sources: Sequence[Source], path: Path) -> set[str]:
    """The headers of the observations' own tables."""
    tables = [(item, source.reading) for source in sources for item in source.items if is_table(item) and item != path]
    try:
        return {
            name_and_units(name)[0].lower()
            for item, reading in tables[:1]
            for name in _sheet(Path(str(item)), reading, Request(observed=True), None).columns
        }
    except InputError:
        return set()  # reading the observations reports it


def open_table(
    path: Path,
    reading: Reading,
    request: Request,
    notes: Notes,
    obs_column: str | None = None,
    obs_tables: Sequence[Source] = (),
    places: Grid | None = None,
) -> xr.Dataset:
    """A table's `forecast`, and `obs` if it has them; for a request of observations, `obs` alone.

    `obs_column` names the observations beside the models. `obs_tables` and `places`, the models' cells, show whether
    the columns are stations.
    """
    label, variable = str(path), reading.variable or request.variable
    sheet = _sheet(path, reading, request, obs_column)
    is_matlab = path.suffix.lower() == ".mat"
    for remark in sheet.remarks:
        notes.add(label, remark)
    times, axis, spent = row_times(sheet, reading)
    labels, texts, values = _sort_columns(sheet, spent, label, notes)
    if not values:
        raise InputError(
            f"it has no column of values, only {listing(sheet.columns)}. Check the header and the delimiter."
        )
    keep = np.ones(len(sheet.lines), bool)
    if (
        "variable" in labels
        and "model" not in labels
        and not _column(variable, np.unique(labels["variable"]).tolist())
        and "units" not in labels
    ):
        labels["model"] = labels.pop("variable")  # as pandas and R name the column when they melt a wide table
    if "variable" in labels:
        held = labels.pop("variable")
        names = np.unique(held).tolist()
        if not (
            variable := _column(variable, names) or (names[0] if len(names) == 1 and not reading.variable else None)
        ):
            raise InputError(f"it has the variables {listing(names)}. Choose one with `variable`.")
        keep = held == variable
    stated = set(labels.pop("units")[keep]) - {""} if "units" in labels else set()
    if len(stated) > 1:
        raise InputError(f"its rows are in different units ({listing(sorted(stated))}). Convert them to one.")
    decimal = decimal_mark(sheet, values, reading.decimal)

    def numbers(names: list[str]) -> np.ndarray:
        table = np.column_stack([to_numbers(sheet, name, decimal) for name in names])
        if (
            np.any(marked := np.isin(table, _SENTINELS))
            and table[~marked & ~np.isnan(table)].min(initial=0) > table[marked].max() * 0.9
        ):
            notes.add(
                label, f"{marked.sum():,} values of {listing(f'{v:g}' for v in np.unique(table[marked]))} are missing."
            )
            table[marked] = np.nan
        return table

    def attrs(names: list[str], name: str | None) -> dict[str, Any]:
        units = stated or {name_and_units(own)[1] or sheet.units.get(own, "") for own in names} - {""}
        if len(units) > 1 and not reading.units:
            raise InputError(
                f"its columns are in different units ({listing(sorted(units))}). Choose one column with "
                "`variable`, or convert them."
            )
        metadata = sheet.metadata
        said = {
            "units": min(units, default=metadata.get("units", metadata.get("unit", ""))),
            "long_name": metadata.get("variable_longname", ""),
        }
        return said | {"variable": name or metadata.get("variable") or "value"}

    months = _month_columns(values, variable) if times is not None and times.dtype.kind != "M" else None
    chosen = None if is_matlab else _column(variable, values)
    observed = _column(None if is_matlab else obs_column, values)
    obs_like = [name for name in values if OBS_NAME.fullmatch(name_and_units(name)[0])]
    if len(obs_like) > 1 and not (observed or chosen or obs_tables or reading.columns):
        raise InputError(f"several columns could be the observations ({listing(obs_like)}). Name one as `obs`.")
    observed = observed or next(iter(obs_like), None)
    if (
        reading.variable
        and not (
            chosen
            or months
            or is_matlab
            or "model" in labels
            or len(values) == 1
            or variable in sheet.metadata.values()
        )
        and (request.observed or did_you_mean(variable, values).startswith("Did"))
    ):
        raise InputError(f"it has no column {variable!r}. {did_you_mean(variable, values)}")
    rows = Rows(sheet, times, axis, labels, keep)
    rows.find_label(
        texts, "model" if len({*values} - {observed}) == 1 and not request.observed else "station", label, notes
    )
    is_obs = np.array(
        [bool(OBS_NAME.fullmatch(name)) or name == obs_column for name in labels.get("model", [""] * keep.size)]
    )

    data = xr.Dataset(attrs=_identity(sheet))
    along: str | None
    name = "obs" if request.observed else "forecast"
    if months:
        data[name] = rows.by_month(numbers(months)).assign_attrs(attrs(months, variable))
        return data
    if request.observed:
        own = [chosen] if chosen and (reading.variable or not observed) else [observed] if observed else values
        stations = _places(places)
        if (
            len(own) > 1
            and reading.columns not in ("stations", "members")
            and len(stations & {name_and_units(n)[0].lower() for n in own}) < 2
        ):
            raise InputError(
                f"it has several columns of values ({listing(own, 20)}). Choose the observations with `variable`, "
                "or give `columns: stations`."
            )
        if obs_column and not is_matlab and not _column(obs_column, values) and not is_obs.any():
            raise InputError(f"it has no column {obs_column!r}. {did_you_mean(obs_column, values)}")
        along = "member" if reading.columns == "members" else places.dims[0] if places and stations else "station"
        apart = is_obs.any() or own == [observed]
        selection = rows.where(is_obs) if is_obs.any() else rows
        selection = selection.without("model", "member", "scenario", "lead") if apart else selection
        said = (
            name_and_units(own[0])[0]
            if len(own) == 1 and not OBS_NAME.fullmatch(name_and_units(own[0])[0]) and sheet.headed
            else variable
        )
        data["obs"] = selection.spread(numbers(own), own, along if len(own) > 1 else None).assign_attrs(
            attrs(own, said)
        )
        return data
    own = (
        [chosen]
        if chosen and chosen != observed
        else [name for name in values if name not in (observed, *obs_like)] or values
    )
    if len(own) > 2 and (summaries := [name for name in own if _SUMMARY.fullmatch(bare(name))]):
        notes.add(
            label, f"The column {listing(map(repr, summaries))} was left out, as a summary of the models.", warn=True
        )
        own = [name for name in own if name not in summaries]
    if "model" in labels and len(own) > 1 and reading.columns is None and not all(map(is_member_name, own)):
        raise InputError(
            f"it has several columns of values for each model ({listing(own, 20)}). Choose one with `variable`, "
            "or give `columns: stations`."
        )
    plain = {name_and_units(name)[0].lower() for name in own}
    if reading.columns is not None:
        along = reading.columns.removesuffix("s")
    elif len(own) == 1:
        is_model = (observed not in (None, own[0]) and not chosen) or name_and_units(own[0])[0] in request.known
        along = "model" if is_model and "model" not in labels else None
    elif "model" in sheet.metadata:
        along = "region" if "regions" in sheet.metadata else "station"
    elif sheet.headed and not is_matlab and len(plain & _obs_headers(obs_tables, path)) > 1:
        along = "station"
    else:
        along = (
            "member"
            if "model" in labels or (all(map(is_member_name, own)) and not re.fullmatch(r"m?[-_]?\d+", own[0], re.I))
            else "model"
        )
    said = name_and_units(own[0])[0] if along is None and "model" in labels else variable
    data["forecast"] = rows.where(~is_obs).spread(numbers(own), own, along).assign_attrs(attrs(own, said))
    if (observed and observed not in own) or is_obs.any():
        data["obs"] = 0  # only a sign: the observations are read by their own request
    return data


def _identity(sheet: Sheet) -> dict[str, str]:
    """Global attributes from the lines above the header, as the IPCC Atlas writes them."""
    model, _, member = sheet.metadata.get("model", "").partition("_r")
    found = {
        "source_id": model,
        "variant_label": member and f"r{member}",
        "experiment": sheet.metadata.get("experiment", sheet.metadata.get("scenario")),
    }
    return {key: value for key, value in found.items() if value}


def _places(grid: Grid | None) -> set[str]:
    named = grid is not None and len(grid.dims) == 1 and grid.dims[0] in grid.coords
    return {str(name).lower() for name in grid.coords[grid.dims[0]].values} if grid and named else set()
