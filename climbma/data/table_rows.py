"""A table's rows, spread out along their time and their labels."""

import math
import re
from typing import Any

import numpy as np
import xarray as xr

from climbma.common.errors import InputError
from climbma.common.units import is_units
from climbma.data.notes import Notes, listing
from climbma.data.pieces import OBS_NAME, ROLE_NAMES
from climbma.data.sheets import MOST_CELLS, Sheet, is_number
from climbma.data.table_times import bare

LABELS = {
    "model": ROLE_NAMES["model"] | {"source", "dataset"},
    "member": ROLE_NAMES["member"] - {"m", "number", "ensemble", "ens", "expver"},
    "scenario": ROLE_NAMES["scenario"],
    "station": {"station", "station_id", "station_name", "site", "site_id", "location", "gauge", "basin", "catchment"},
    "region": {"region", "province", "district", "country"},
    "lead": {"lead", "lead_time", "leadtime"},
    "variable": {"variable", "parameter", "element"},
    "lat": {"lat", "latitude"},
    "lon": {"lon", "longitude", "long"},
    "units": {"unit", "units"},
}


def name_and_units(header: str) -> tuple[str, str]:
    """A header's name, and its units if it gives them in brackets."""
    match = re.fullmatch(r"(.+?)[ _]*[(\[] *([^()\[\]]+?) *[)\]]", header)
    return (match[1], match[2]) if match and is_units(match[2]) and not is_number(match[2]) else (header, "")


class Rows:
    """A table's rows, keyed by their time and their labels."""

    def __init__(
        self, sheet: Sheet, times: np.ndarray | None, axis: str, labels: dict[str, np.ndarray], keep: np.ndarray
    ) -> None:
        self._sheet, self._times, self._axis, self._labels, self._keep = sheet, times, axis, labels, keep

    def where(self, keep: np.ndarray) -> "Rows":
        return Rows(self._sheet, self._times, self._axis, self._labels, self._keep & keep)

    def without(self, *roles: str) -> "Rows":
        labels = {role: own for role, own in self._labels.items() if role not in roles}
        return Rows(self._sheet, self._times, self._axis, labels, self._keep)

    def find_label(self, texts: list[str], usual: str, label: str, notes: Notes) -> None:
        """Take a column of text as models or stations if rows would repeat without it; ignore other text."""
        for name in texts:
            keys = [] if self._times is None else [self._times, *self._labels.values()]
            column = self._sheet.columns[name]
            role = "model" if any(map(OBS_NAME.fullmatch, set(column))) else usual
            count = len({*zip(*keys, strict=True)})
            if keys and role not in self._labels and len({*zip(column, *keys, strict=True)}) >= 1.5 * count:
                self._labels[role] = column.astype(str)
                notes.add(label, f"The column {name!r} names the {role}s.")
            elif len(set(column)) > 1:
                notes.add(
                    label, f"The column {name!r} holds text, and was ignored.", warn=len(set(column)) > column.size / 2
                )

    def by_month(self, table: np.ndarray) -> xr.DataArray:
        assert self._times is not None
        months = (self._times.astype(int)[:, None] - 1970) * 12 + np.arange(12)
        sheet = Sheet({}, np.repeat(self._sheet.lines, 12).tolist())
        labels = {role: own.repeat(12) for role, own in self._labels.items()}
        rows = Rows(sheet, months.ravel().astype("M8[M]").astype("M8[s]"), "time", labels, self._keep.repeat(12))
        return rows.spread(table.reshape(-1, 1), [], None)

    def spread(self, table: np.ndarray, names: list[str], along: str | None) -> xr.DataArray:
        """The rows' values on a dimension for the time, for each label and (`along`) for the columns."""
        import pandas as pd

        labels, table = {role: own[self._keep] for role, own in self._labels.items()}, table[self._keep]
        lines = np.flatnonzero(self._keep)
        if not lines.size:
            raise InputError("it has no rows of models, only observations. Give it as `obs`.")
        place = next((role for role in ("station", "region") if role in labels), None)
        located = {
            axis: labels.pop(axis) for axis in ("lat", "lon") if axis in labels and (place or np.ptp(labels[axis]) == 0)
        }
        if "station" in labels:
            labels.pop("region", None)
        codes = {
            role: pd.factorize(own)
            for role, own in labels.items()
            if role in ("model", "scenario") or len(set(own)) > 1 or role == place
        }
        if self._times is None:
            groups = (
                np.ravel_multi_index([own for own, _ in codes.values()], [len(own) for _, own in codes.values()])
                if codes
                else lines * 0
            )
            index = pd.Series(groups).groupby(groups).cumcount().to_numpy()
            codes = {self._axis: (index, np.arange(index.max() + 1))} | codes
        else:
            codes = {self._axis: pd.factorize(self._times[self._keep], sort=True)} | codes
        shape = [len(own) for _, own in codes.values()]
        if math.prod(shape) * table.shape[1] > MOST_CELLS:
            raise InputError(
                f"its rows span over {MOST_CELLS:,} combinations of {listing(codes)}. Check those columns."
            )
        flat = np.ravel_multi_index([own for own, _ in codes.values()], shape)
        cube = np.full((math.prod(shape), table.shape[1]), np.nan)
        row, column = np.nonzero(~np.isnan(table))
        cube[flat[row], column] = table[row, column]
        if np.any(differs := cube[flat[row], column] != table[row, column]):
            first = row[differs.argmax()]
            one, other = (self._sheet.lines[lines[i]] for i in (first, np.flatnonzero(flat == flat[first])[-1]))
            raise InputError(
                f"{one} and {other} have the same {' and '.join(codes)}, but different values. Remove one, or add a "
                "column that tells them apart (month, model, member, scenario or station)."
            )
        coords: dict[str, Any] = {role: np.asarray(own) for role, (_, own) in codes.items()}
        if self._times is None:
            del coords[self._axis]
        if "lead" in coords:
            coords["lead"] = ("lead", coords["lead"], {"units": _lead_units(self._sheet)})
        if place and len(located) == 2:
            coords |= {
                axis: (place, own[np.unique(codes[place][0], return_index=True)[1]]) for axis, own in located.items()
            }
        if along is None:
            return xr.DataArray(cube.reshape(shape), coords, list(codes))
        if along in codes:
            raise InputError(f"both its columns and its rows list {along}s. Choose one column with `variable`.")
        own_names = [
            name_and_units(name)[0] if self._sheet.headed else f"{along}{i}" for i, name in enumerate(names, 1)
        ]
        return xr.DataArray(cube.reshape(*shape, -1), coords | {along: own_names}, [*codes, along])


def _lead_units(sheet: Sheet) -> str:
    header = next(name for name in sheet.columns if bare(name).replace(" ", "_") in LABELS["lead"])
    return name_and_units(header)[1]
