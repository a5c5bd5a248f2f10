"""One view of a time axis, whether it holds dates in any calendar, years or plain positions."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from climbma.common.calendars import DAY, split_dates
from climbma.common.errors import InputError
from climbma.common.memo import Value

SEASONS = ("DJF", "MAM", "JJA", "SON")
YEARS = 101, 9999  # positions start lower
HISTORY = 850, 2500  # other years are a control run's, or could be positions, so they say nothing of the kind of model
WHOLE_YEARS = 1.99  # a record of this many years shows a seasonal cycle, and is divided by year
_JULIAN_DAY_1970 = 2_440_588
_MONTH_STARTS = np.cumsum([0, 31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
ROWS_KEPT = 2**19  # in the parts that a timeline remembers

Stamp = str | int | float


@dataclass(frozen=True)
class Timeline:
    """The calendar parts of each row. Without dates, `year` is the position and the rest are zero."""

    year: np.ndarray
    month: np.ndarray  # from 0
    day: np.ndarray  # from 0, with the time of day as a fraction
    days: np.ndarray  # elapsed since 1970 in the axis's own calendar
    calendar: bool  # whether `year` holds years
    dated: bool  # whether months and days are known

    @classmethod
    def of(cls, time: xr.DataArray) -> Self:
        """Read a time coordinate. Numbers within `YEARS` are years; a fraction places the month."""
        values = np.atleast_1d(time.values)
        if values.dtype.kind in "iuf":
            calendar = bool(values.size and values.min() >= YEARS[0] and values.max() <= YEARS[1])
            year = np.floor(values + 1e-6) if calendar else values.astype(float)
            fraction = np.maximum(values - year, 0)
            dated = calendar and len(np.unique(fraction.round(2))) > 1
            month = np.minimum(fraction * 12 + 0.05, 11).astype(int) if dated else np.zeros(len(values), int)
            return cls(year.astype(int) if calendar else year, month, 0.0 * month, values * 365.25, calendar, dated)
        is_numpy = values.dtype.kind == "M" and not np.isnat(values).any()
        if is_numpy or (values.size and hasattr(values[0], "calendar")):
            months, seconds = split_dates(values)
            if is_numpy:
                days = (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
            else:
                days = np.array([t.toordinal() for t in values]) - _JULIAN_DAY_1970 + seconds % DAY / DAY
            return cls(months // 12, months % 12, seconds / DAY, days, True, True)
        raise InputError(
            f"'time' holds {values[:1].tolist()}..., but it needs dates, years or positions, none missing. "
            "Convert it, for example with pandas.to_datetime."
        )

    def __len__(self) -> int:
        return len(self.year)

    def __getitem__(self, rows: np.ndarray) -> Self:
        names = [field.name for field in fields(self)[:4]]
        return self._once(
            (rows.dtype, rows.tobytes()), lambda: replace(self, **{n: getattr(self, n)[rows] for n in names})
        )

    def _once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Every block of cells asks for the same few things of its folds and windows."""
        kept = self.__dict__.setdefault("_kept", {})
        if (value := kept.get(key)) is None:
            value = compute()
            if (len(kept) + 1) * max(len(self), 256) <= ROWS_KEPT:
                kept[key] = value
        return value

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def unit(self) -> str:
        """What the rows are: "step" (no calendar), "year", "month", or "day" (that or finer)."""
        if not self.dated:
            return "year" if self.calendar else "step"
        gaps = np.diff(np.unique(self.days))
        shortest = gaps.min() if gaps.size else np.inf
        return "year" if shortest > 350 else "month" if shortest > 27 else "day"

    @cached_property
    def subdaily(self) -> bool:
        """Whether any day has several times."""
        return len(np.unique(np.floor(self.days))) < len(np.unique(self.days))

    def ticks(self, unit: str) -> np.ndarray:
        """Time counted in `unit`, so that two stamps of one month or year count the same."""
        return self.days if unit == "day" else self.year * 12 + self.month if unit == "month" else self.year

    @cached_property
    def step_length(self) -> float:
        """The usual gap between rows, in `unit`."""
        gaps = np.sort(np.diff(self.ticks(self.unit)))
        return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 1.0

    def step_numbers(self) -> np.ndarray:
        """Each row's number on the regular axis from the first row, on which a missing row leaves a gap."""
        gaps = np.diff(self.ticks(self.unit)).astype(float)
        if (gaps <= 0).any():
            row = int(np.argmax(gaps <= 0)) + 1
            raise InputError(
                f"The times must increase, but {self.stamp(row, self.unit)} is repeated or out of order. "
                "Sort them, and drop or average the repeats."
            )
        return np.concatenate([[0], np.cumsum(np.rint(gaps / self.step_length).clip(1))]).astype(np.int64)

    @cached_property
    def position(self) -> np.ndarray:
        """Years and their fraction, the same for one date in any calendar; positions where there is no calendar."""
        return self.year + (self.month + self.day / 31) / 12

    @cached_property
    def years(self) -> float:
        """The length of the record in years: 0 without a calendar."""
        if not self.calendar or len(self) < 2:
            return 0.0
        step = np.median(np.diff(np.unique(self.position))) if np.ptp(self.position) else 0.0
        return float(min(np.ptp(self.position) + step, len(np.unique(self.year))))

    @property
    def seasonal(self) -> bool:
        """Whether the rows lie in more than one season."""
        return self.unit in ("month", "day") and len(np.unique(self.month)) > 1

    def shows_cycle(self, years: float) -> bool:
        """Whether so many years of this record show its seasonal cycle. One of days does, but not one of months."""
        return self.seasonal and years >= (0.99 if self.unit == "day" and self.years >= WHOLE_YEARS else WHOLE_YEARS)

    def label(self, by: str) -> np.ndarray:
        """Each row's month or season, counted from 0."""
        if not self.dated:
            raise InputError(f"by={by!r} needs dates, but 'time' holds only {self.unit}s. Give it dates, or drop `by`.")
        return self.month if by == "month" else (self.month + 1) % 12 // 3

    def bins(self, terms: int) -> np.ndarray:
        """Each row's place in a cycle of so many terms: its month, or 0 where there is one term. As uint64."""
        return (self.month * (terms > 1)).astype(np.uint64)

    def by_bin(self, terms: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows in the order of their `bins`, and where each bin ends among them. As uint64."""

        def order() -> tuple[np.ndarray, np.ndarray]:
            bins = self.bins(terms).astype(int)
            ends = np.bincount(bins, minlength=12 if terms > 1 else 1).cumsum()
            return np.argsort(bins, kind="stable").astype(np.uint64), ends.astype(np.uint64)

        return self._once(terms > 1, order)

    @cached_property
    def year_bounds(self) -> np.ndarray:
        """The first row of each twelve months from the start, and the end."""
        return np.flatnonzero(np.diff(np.floor(self.position - self.position[0] + 1e-6), prepend=-1, append=np.inf))

    def harmonics(self, count: int, diurnal: bool) -> np.ndarray:
        """The basis (term, time): a constant, annual harmonics, and two daily ones if asked."""
        annual = 2 * np.pi * (_MONTH_STARTS[self.month] + self.day) / _MONTH_STARTS[-1]
        angles = [n * annual for n in range(1, count + 1)] + [2 * np.pi * n * self.day for n in (1, 2) if diurnal]
        return np.array([np.ones(len(self)), *(wave(angle) for angle in angles for wave in (np.cos, np.sin))])

    def within(self, first: Stamp, last: Stamp) -> np.ndarray:
        """Which rows lie from `first` to `last`, both included. A year or a month stands for all of itself."""
        return (self._against(first) >= 0) & (self._against(last) <= 0)

    def _against(self, stamp: Stamp) -> np.ndarray:
        """Each row's distance from a stamp, at the stamp's own precision."""
        if not isinstance(stamp, str):
            return (self.position if self.calendar and stamp % 1 else self.year) - stamp
        parts = [int(part) for part in stamp.replace("T", "-").replace(":", "-").split("-")]
        minutes = (self.day % 1 * 1440).round()
        own = (self.year, self.month + 1, np.floor(self.day) + 1, minutes // 60, minutes % 60)
        distance = np.zeros(len(self))
        for mine, given in zip(own if self.dated else own[:1], parts, strict=False):
            distance = 100 * distance + mine - given
        return distance

    def stamp(self, row: int, unit: str) -> Stamp:
        """A row as `within` takes it, as precisely as `unit` needs."""
        year = self.year[row].item()
        if unit in ("year", "step"):
            return int(year) if year % 1 == 0 else year
        text = f"{year:04d}-{self.month[row] + 1:02d}"
        if unit == "day":
            day, minute = divmod(round(self.day[row] * 1440), 1440)
            text += f"-{day + 1:02d}" + (f"T{minute // 60:02d}:{minute % 60:02d}" if (self.day % 1).any() else "")
        return text


def pair_in_time(other: xr.DataArray, time: xr.DataArray, name: str) -> xr.DataArray:
    """`other` on the axis `time`, matched by period and not by stamp; NaN where it has no value."""
    if "time" not in other.coords or "time" not in time.coords:
        if other.sizes["time"] != time.size:
            raise InputError(
                f"The forecasts have {time.size} rows and {name} {other.sizes['time']}, with no dates to pair them by. "
                "Give both a 'time' coordinate, or the same length."
            )
        return other
    if other.indexes["time"].equals(time.to_index()):
        return other
    wanted, held = Timeline.of(time), Timeline.of(other["time"])
    numbers = time.dtype.kind in "iuf" and other["time"].dtype.kind in "iuf"
    if numbers and wanted.calendar != held.calendar and np.isin(time, other["time"]).any():  # late positions
        wanted, held = (replace(line, calendar=False, dated=False) for line in (wanted, held))
    units = {line.unit for line in (wanted, held) if len(line) > 1 or not line.dated}
    if len(units) > 1 or wanted.calendar != held.calendar:
        raise InputError(
            f"The forecasts go by {wanted.unit} and {name} by {held.unit}. "
            "Bring both to one time step, as open_ensemble does."
        )
    unit = units.pop() if units else "month"
    keys = [
        (line.position * 372 * 1440).round() // (1 if wanted.subdaily or held.subdaily else 1440)
        if unit == "day"
        else line.ticks(unit)
        for line in (wanted, held)
    ]
    index = pd.Index(keys[1])
    if not index.is_unique:
        raise InputError(f"{name.capitalize()} hold one time twice, so rows cannot be paired. Drop the repeats.")
    rows = index.get_indexer(keys[0])
    if (rows < 0).all():
        raise InputError(
            f"The forecasts ({wanted.stamp(0, unit)} to {wanted.stamp(-1, unit)}) and {name} "
            f"({held.stamp(0, unit)} to {held.stamp(-1, unit)}) share no time. Check their periods."
        )
    paired = other.isel(time=np.maximum(rows, 0)).assign_coords(time=time.variable)
    return paired.where(xr.DataArray(rows >= 0, dims="time")) if (rows < 0).any() else paired
