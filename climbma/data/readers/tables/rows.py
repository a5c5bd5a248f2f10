"""A table's rows, spread out along their time and their labels."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from climbma.common.errors import InputError
from climbma.data.data_variables import OBS_NAME
from climbma.data.notes import Notes, listing
from climbma.data.readers.tables.cells import MOST_CELLS, RawTable
from climbma.data.readers.tables.headers import label_role, name_and_units


class Rows:
    """A table's rows, keyed by their time and their labels."""

    def __init__(
        self, sheet: RawTable, times: np.ndarray | None, axis: str, labels: dict[str, np.ndarray], keep: np.ndarray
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
            distinct = pd.unique(column := self._sheet.columns[name])
            role = "model" if any(map(OBS_NAME.fullmatch, distinct)) else usual
            if keys and role not in self._labels and _count([column, *keys]) >= 1.5 * _count(keys):
                self._labels[role] = column
                notes.add(label, f"The column {name!r} names the {role}s.")
            elif distinct.size > 1:
                could_be_dates = self._times is None and distinct.size > column.size / 2
                notes.add(label, f"The column {name!r} holds text, and was ignored.", warn=could_be_dates)

    def by_month(self, columns: Iterable[np.ndarray], months: np.ndarray) -> xr.DataArray:
        """The values of a table with a column for each month, given the date of each cell."""
        count = months.shape[1]
        sheet = RawTable(self._sheet.columns, self._sheet.lines.repeat(count))
        labels = {role: own.repeat(count) for role, own in self._labels.items()}
        rows = Rows(sheet, months.ravel().astype("M8[s]"), "time", labels, self._keep.repeat(count))
        return rows.spread([np.column_stack(list(columns)).ravel()], [""], None)

    def spread(self, columns: Iterable[np.ndarray], names: list[str], along: str | None) -> xr.DataArray:
        """The rows' values on a dimension for the time, for each label and (`along`) for the columns."""
        keep = slice(None) if self._keep.all() else self._keep  # a slice copies nothing
        labels = {role: own[keep] for role, own in self._labels.items()}
        if not self._keep.any():
            raise InputError("it has no rows of models, only observations. Give it as `obs`.")
        place = next((role for role in ("station", "region") if role in labels), None)
        located = {
            axis: labels.pop(axis) for axis in ("lat", "lon") if axis in labels and (place or np.ptp(labels[axis]) == 0)
        }
        if "station" in labels:
            labels.pop("region", None)
        flat, coords = self._positions(labels, keep, place, len(names))
        dims, shape = list(coords), [len(own) for own in coords.values()]
        cube = np.full((len(names), math.prod(shape)), np.nan)
        once = np.bincount(flat).max() == 1
        for own, column in zip(cube, columns, strict=True):
            if once:
                own[flat] = column[keep]
                continue
            known = ~np.isnan(values := column[keep])
            own[flat[known]] = values[known]
            if np.any(differs := known & (own[flat] != values)):
                same = np.flatnonzero(self._keep)[known & (flat == flat[differs.argmax()])]
                raise InputError(
                    f"{self._sheet.place(same[0])} and {self._sheet.place(same[-1])} have the same "
                    f"{' and '.join(dims)}, but different values. Remove one, or add a column that tells them apart "
                    "(month, model, member, scenario or station)."
                )
        if self._times is None:
            del coords[self._axis]
        if "lead" in coords:
            coords["lead"] = ("lead", coords["lead"], {"units": _lead_units(self._sheet)})
        if place and len(located) == 2:
            firsts = ~pd.Index(labels[place], object).duplicated()
            coords |= {axis: (place, own[firsts]) for axis, own in located.items()}
        if along is None:
            return xr.DataArray(cube.reshape(shape), coords, dims)
        if along in dims:
            raise InputError(f"both its columns and its rows list {along}s. Choose one column with `variable`.")
        own_names = [
            name_and_units(name)[0] if self._sheet.headed else f"{along}{i}" for i, name in enumerate(names, 1)
        ]
        return xr.DataArray(cube.T.reshape(*shape, -1), coords | {along: own_names}, [*dims, along])

    def _positions(
        self, labels: dict[str, np.ndarray], keep: slice | np.ndarray, place: str | None, n_columns: int
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Each row's position in the flattened array of times by labels, and that array's coordinates."""
        flat, size, coords = np.zeros(self._keep.sum(), np.int64), 1, {}
        for role, own in labels.items():
            codes, distinct = pd.factorize(own, use_na_sentinel=False)
            if role in ("model", "scenario", place) or distinct.size > 1:
                flat, size = flat * distinct.size + codes, size * distinct.size
                coords[role] = distinct.astype(str) if distinct.dtype == object else distinct
        if self._times is None:
            codes, times = pd.factorize(pd.Series(flat).groupby(flat).cumcount().to_numpy())
        else:
            times, codes = np.unique(self._times[keep], return_inverse=True)
        coords = {self._axis: times} | coords
        if size * times.size * n_columns > MOST_CELLS:
            raise InputError(
                f"its rows span over {MOST_CELLS:,} combinations of {listing(coords)}. Check those columns."
            )
        return codes * size + flat, coords


def _count(keys: list[np.ndarray]) -> int:
    """How many distinct rows some columns make."""
    return len(pd.MultiIndex.from_arrays(keys).unique())


def _lead_units(sheet: RawTable) -> str:
    header = next(name for name in sheet.columns if label_role(name) == "lead")
    return name_and_units(header)[1]
