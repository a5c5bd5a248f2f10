"""The steps of a file, and the periods that their stamps stand for."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from climbma.common import calendars as cal
from climbma.common.calendars import DAY, GREGORIAN, MONTH
from climbma.common.memo import kept_in
from climbma.common.seasons import Season, Span

Kind = Literal["dates", "years", "positions"]


@dataclass(frozen=True)
class Times:
    """The steps of one file. Arrays have an element for each step.

    Until `span` is known, `keys` are the file's stamps; from then on they are the starts of the periods.
    """

    keys: np.ndarray
    index: np.ndarray  # where the step is in the file: start * number of leads + lead
    kind: Kind = "dates"
    calendar: str = GREGORIAN
    span: Span | None = None
    origins: np.ndarray | None = None  # the start date of the forecast that made the step
    issued: np.ndarray | None = None  # its true start, where `origins` holds the nominal start of a lagged forecast
    leads: np.ndarray | None = None  # the file's own label for the lead
    lead_units: str = ""
    lead_offsets: np.ndarray | None = None  # for each lead of the file, how far it lies from the start
    accumulated: bool = False  # GRIB's label, which running totals and their differences both carry
    per_step: bool = False  # whether the file says that each amount is its own step's
    hint: Span | None = None  # the file's `frequency`, which is often stale and serves only a lone step
    remarks: tuple[tuple[str, bool], ...] = ()

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """What follows from these steps alone, for all the models of a file that share them."""
        return kept_in(self.__dict__.setdefault("_kept", {}), key, compute)

    def spacing(self) -> Span | None:
        """See `infer_span`."""
        return self.once("spacing", lambda: infer_span(self.keys, self.calendar))

    def take(self, which: np.ndarray) -> "Times":
        arrays = {name: getattr(self, name) for name in ("keys", "index", "origins", "issued", "leads")}
        return replace(self, **{name: array[which] for name, array in arrays.items() if array is not None})

    def remark(self, sentence: str, *, warn: bool = False) -> "Times":
        return replace(self, remarks=(*self.remarks, (sentence, warn)))


def about_one_step(gaps: np.ndarray, seconds: int) -> np.ndarray:
    """Which gaps are one step, allowing for the pentad of 6 days and the dekad of 8 that end a month."""
    return np.abs(gaps - seconds) <= 0.21 * seconds


def infer_span(keys: np.ndarray, calendar: str) -> Span | None:
    """How long values last, by the spacing of their stamps. None for a lone stamp."""
    keys = keys if np.all(np.diff(keys) > 0) else np.unique(keys)
    if keys.size < 2:
        return None
    gaps = np.diff(cal.to_seconds(keys, calendar))
    typical, months = int(np.median(gaps)), np.diff(keys // MONTH)
    if typical > 26 * DAY and gaps.min() > 12 * DAY:
        if months.min() >= 11:
            return Span(months=12)
        step = int(np.median(months))
        return Span(months=step if step in (3, 6) and np.sum(months % step != 0) <= 2 < months.size else 1)
    if typical < 0.9 * DAY:
        return Span(seconds=int(np.gcd.reduce(np.append(gaps, DAY))) if DAY % typical else typical)
    regular = np.mean(about_one_step(gaps, typical)) > 0.7 and gaps.min() > 0.7 * typical
    return Span(seconds=round(typical / DAY) * DAY if regular else DAY)


def with_span(times: Times, span: Span, stamp: str | None) -> Times:
    """Turn stamps into the starts of periods of a given length."""
    keys, calendar = times.keys, times.calendar
    if stamp is None and span.months > 1:
        day = np.median(keys % MONTH) / DAY
        stamp = "start" if day < 1 else "end" if day >= 27 else "middle"
    if stamp == "end" and span.seconds <= DAY:
        keys = cal.shifted(keys, -1, calendar)
    if span.months:
        back = {"end": span.months - 1, "middle": span.months // 2}.get(stamp or "", 0)
        keys = (keys // MONTH - back) * MONTH
    elif span.seconds > DAY:
        back = {"end": span.seconds - DAY, "middle": span.seconds // 2 // DAY * DAY}.get(stamp or "", 0)
        keys = cal.shifted(keys // DAY * DAY, -back, calendar)
    else:
        keys = keys // span.seconds * span.seconds
    return replace(times, keys=keys, span=span)


def as_season(times: Times, season: Season, by_year: bool) -> Times:
    """Take one value a year as a season's: that which starts in the stamp's year, or that which holds the stamp."""
    months: Any = times.keys // MONTH
    first = months // 12 * 12 + season.first if by_year else months - (months - season.first) % 12
    return replace(times, keys=first * MONTH, span=Span(months=season.months))
