"""The ensemble's time step, and which of each input's steps make up each of its periods."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from climbma.common import calendars as cal
from climbma.common.calendars import DAY, MONTH, YEAR, parse_date
from climbma.common.errors import InputError
from climbma.common.seasons import ANNUAL, Season, Span, Weeks
from climbma.data.indexing import distinct
from climbma.data.notes import Notes, listing
from climbma.data.segments import Segment, by_model
from climbma.data.time.steps import as_season, infer_span, with_span

_YEARLY = Span(months=12)


@dataclass(frozen=True)
class Cadence:
    """The periods that the ensemble's values cover."""

    span: Span  # empty for undated rows
    kind: str = "dates"
    start_months: tuple[int, ...] | None = None  # the months of the year in which periods start; None for any
    starts: np.ndarray | None = None  # for periods of several days, the dates on which they start
    known: bool = True  # False for one value a year, of months that no input states
    weeks: Weeks | None = None  # the weeks of each forecast, if they were asked for

    @property
    def season(self) -> Season | None:
        once_a_year = (
            self.known and self.start_months is not None and len(self.start_months) == 1 and self.span.months <= 12
        )
        return Season(self.start_months[0], self.span.months) if once_a_year and self.start_months else None

    def __str__(self) -> str:
        if self.kind == "positions":
            return "undated"
        return "year" if self.season or not self.known else str(self.span)

    def begins_period(self, keys: np.ndarray) -> np.ndarray:
        if self.starts is not None:
            return np.isin(keys, self.starts)
        if not self.span.months:
            step = max(min(self.span.seconds, DAY), 1)
            return keys // step * step == keys  # NumPy divides several times faster than it finds remainders
        return (keys % MONTH == 0) & np.isin(keys // MONTH % 12, self.start_months or range(12))

    def show(self, key: int) -> str:
        if self.kind == "positions":
            return f"row {key}"
        return str(key // YEAR) if self.kind == "years" or str(self) == "year" else cal.show(key, self.span.seconds)

    def show_range(self, keys: np.ndarray, span: Span) -> list[str]:
        """The first and last of some steps that last `span`, as text."""
        return [self.show(k) if span == self.span else cal.show(k, span.seconds) for k in (keys.min(), keys.max())]


def infer_spans(segments: list[Segment]) -> None:
    """Give one model's segments their steps' length, where the spacing of all their stamps shows it.

    Lone stamps and one value a year stay without a span: what they cover depends on the other inputs.
    """
    _date_starts(segments)
    unknown = [segment for segment in segments if segment.times.span is None and segment.times.kind == "dates"]
    if not unknown:
        return
    stated = {segment.times.span for segment in segments if segment.times.span}
    # Runs that overlap may stamp one month on different days, which together would look like daily steps.
    span = unknown[0].times.spacing()
    if len(unknown) > 1 and {segment.times.spacing() for segment in unknown} != {Span(months=1)}:
        span = infer_span(np.concatenate([segment.times.keys for segment in unknown]), unknown[0].times.calendar)
    if len(stated) == 1 and (span is None or span > min(stated)):
        span = min(stated)
    for segment in unknown:
        own = span or segment.times.hint
        if own == _YEARLY or _has_season(segment):
            segment.times = replace(segment.times, hint=_YEARLY)
        elif own is not None:
            stamp = segment.reading.stamp
            segment.times = segment.times.once((own, stamp), partial(with_span, segment.times, own, stamp))


def _date_starts(segments: list[Segment]) -> None:
    """A decadal forecast starts with the first step of its files."""
    first: dict[str, int] = {}
    for segment in segments:
        if tag := segment.identity.start:
            first[tag] = min(first.get(tag, np.iinfo(np.int64).max), int(segment.times.keys.min()))
    for segment in segments:
        if segment.identity.start and segment.times.leads is None:
            origin = first[segment.identity.start] // MONTH * MONTH
            segment.times = replace(segment.times, origins=np.full(segment.times.keys.size, origin))


def _stamp(segment: Segment) -> int:
    key = segment.times.keys[:1]
    return int((cal.shifted(key, -1, segment.times.calendar) if segment.reading.stamp == "end" else key)[0])


def _names_a_year(segment: Segment) -> bool:
    """Whether a yearly stamp only names its year, lying at the start, middle or end of it."""
    month, second = divmod(_stamp(segment) % YEAR, MONTH)
    day = (month + 1, second // DAY + 1)
    return segment.times.kind == "years" or day == (1, 1) or (6, 15) <= day <= (7, 2) or day >= (12, 30)


def _start_months(segments: Iterable[Segment]) -> set[int]:
    return {int(month) for segment in segments for month in np.unique(segment.times.keys // MONTH % 12)}


def choose_cadence(
    segments: list[Segment], season: Season | None, step: Span | None, notes: Notes, first_months: tuple[int, ...] = ()
) -> Cadence:
    """The coarsest input's step, or the season or step asked for. Every segment has a span afterwards.

    A step of several months begins in `first_months`, unless the inputs already have that step.
    """
    if any(segment.times.kind == "positions" for segment in segments):
        return _undated_cadence(segments, season)
    spanned, yearly = _assign_spans(segments, season, step)
    coarsest = max([step or Span(), *(segment.span for segment in spanned)])
    at_coarsest = [segment for segment in spanned if segment.span == coarsest]
    kind = "years" if all(segment.times.kind == "years" for segment in segments) else "dates"
    season = season or _implied_season(at_coarsest, coarsest, bool(yearly))
    if season is not None:
        for segment in yearly:
            _fit_to_season(segment, season, notes)
        return Cadence(Span(months=season.months), kind, (season.first,))
    if step == _YEARLY and spanned:
        raise InputError("The fit has one value a year, but does not say of which months. Give `season`.")
    if yearly:
        return _yearly_cadence(yearly, spanned, kind, notes)
    if coarsest.months > 1:
        if not at_coarsest and not first_months:
            raise InputError(
                f"The fit has periods of {coarsest}, and these inputs are finer. Give the `season` to predict."
            )
        return Cadence(coarsest, kind, tuple(sorted(_start_months(at_coarsest))) or first_months)
    if coarsest.seconds > DAY and at_coarsest:
        return Cadence(coarsest, starts=distinct(np.concatenate([segment.times.keys for segment in at_coarsest])))
    return Cadence(coarsest)


def _undated_cadence(segments: list[Segment], season: Season | None) -> Cadence:
    """Inputs without dates are paired row by row."""
    undated = [segment.label for segment in segments if segment.times.kind == "positions"]
    if len(undated) < len(segments) or season:
        raise InputError(
            f"{listing(undated, 3)}: has no dates, so it cannot be "
            f"{'cut to a season' if season else 'paired with the dated inputs'}. Give it a `start` and a `frequency`."
        )
    rows = {segment.label: segment.times.keys.size for segment in segments}
    if len(set(rows.values())) > 1:
        sizes = listing(f"{label} has {count}" for label, count in rows.items())
        raise InputError(
            f"Undated inputs need the same number of rows, but {sizes}. Give each a `start` and a `frequency`."
        )
    for segment in segments:
        segment.times = replace(segment.times, keys=np.arange(segment.times.keys.size), span=Span())
    return Cadence(Span(), "positions")


def _assign_spans(
    segments: list[Segment], season: Season | None, step: Span | None
) -> tuple[list[Segment], list[Segment]]:
    """Give lone stamps the others' span. Returns the segments with a span, and those with one value a year."""
    for segment in segments:
        if segment.times.span is None and _has_season(segment):
            segment.times = as_season(segment.times, _frequency_season(segment), segment.times.kind == "years")
    spanned, yearly = [segment for segment in segments if segment.times.span], []
    coarsest = max([step or Span(), *(segment.span for segment in spanned)])
    for segment in [segment for segment in segments if segment.times.span is None]:
        if segment.times.kind == "years" or segment.times.hint == _YEARLY or season or coarsest.months > 1:
            yearly.append(segment)
        else:
            span = coarsest if coarsest != Span() else Span(seconds=DAY)
            segment.times = with_span(segment.times, span, segment.reading.stamp)
            spanned.append(segment)
    return spanned, yearly


def _implied_season(segments: list[Segment], span: Span, beside_yearly: bool) -> Season | None:
    """The season of segments whose periods, of `span`, come once a year."""
    if not 1 <= span.months <= 12:
        return None
    starts = [_start_months(own) for own in by_model(segments).values()]
    once_a_year = {min(months) for months in starts if len(months) == 1}
    repeats = span.months > 1 or len({key for segment in segments for key in segment.times.keys[:2]}) > 1
    if len(once_a_year) == 1 and repeats and (beside_yearly or len(set().union(*starts)) == 1):
        return Season(min(once_a_year), span.months)
    return None


def _has_season(segment: Segment) -> bool:
    """Whether a source's `frequency` is no time step, and so should name a season."""
    return bool(segment.reading.frequency) and not Span.parse(segment.reading.frequency)


def _frequency_season(segment: Segment) -> Season:
    try:
        return Season.parse(segment.reading.frequency)
    except InputError:
        raise InputError(
            f"{segment.label}: frequency {segment.reading.frequency!r} is neither a step (day, month, year, 6h) nor "
            "the season of one value a year (OND)."
        ) from None


def _yearly_cadence(yearly: list[Segment], finer: list[Segment], kind: str, notes: Notes) -> Cadence:
    """Some inputs have one value a year, and none says of which months."""
    within_year = [segment for segment in yearly if not _names_a_year(segment)]
    months = {_stamp(segment) // MONTH % 12 for segment in within_year}
    if finer and within_year:
        raise InputError(
            f"{within_year[0].label}: has one value a year, stamped {cal.show(_stamp(within_year[0]), DAY)}, and no "
            f"time bounds to say of which months, so {finer[0].label} cannot be aggregated to match. Give `season`, "
            "such as OND or annual."
        )
    first = min(months, key=lambda start: max((month - start) % 12 for month in months), default=0)
    for segment in yearly:
        if finer:
            notes.add(
                segment.model,
                "One value a year is taken as the calendar year's. If it is a season's, give `season`.",
                warn=True,
            )
        elif months and segment not in within_year:
            notes.add(
                segment.model,
                f"Each year is paired with the others' values of that year, stamped in {Season(first, 1)}.",
            )
        _relabel(segment, Season(first, 12), segment not in within_year)
    return Cadence(_YEARLY, kind, (first,), known=bool(finer))


def _relabel(segment: Segment, season: Season, by_year: bool) -> None:
    times = segment.times
    if segment.reading.stamp == "end" and times.kind == "dates":
        times = replace(times, keys=cal.shifted(times.keys, -1, times.calendar))
    segment.times = as_season(times, season, by_year)


def _fit_to_season(segment: Segment, season: Season, notes: Notes) -> None:
    inside = segment.times.kind == "dates" and (_stamp(segment) // MONTH - season.first) % 12 < season.months
    if not inside and not _names_a_year(segment):
        raise InputError(
            f"{segment.label}: has one value a year, stamped {cal.show(_stamp(segment), DAY)}, which is not in "
            f"{season}. If its values are for {season}, stamp them within it; if not, correct `season`."
        )
    if season != ANNUAL:
        crosses = not inside and season.first + season.months > 12
        which = ", in the year in which it starts" * crosses
        notes.add(segment.model, f"One value a year is taken as that of {season}{which}.", warn=not inside)
    _relabel(segment, season, not inside)


def period_limits(period: Any, cadence: Cadence) -> tuple[int, int]:
    """The first and last keys at which a period may start."""
    if period is None:
        return np.iinfo(np.int64).min, np.iinfo(np.int64).max
    if not isinstance(period, list | tuple) or len(period) != 2:
        raise InputError(f"period={period!r} must be two years or dates, as in (1991, 2020).")
    if cadence.kind == "positions":
        raise InputError("`period` needs dates. Give the source a `start` and a `frequency`.")
    first = 0 if period[0] is None else parse_date(period[0])
    last = 10_000 * YEAR if period[1] is None else parse_date(period[1], last=True)
    if first > last:
        raise InputError(f"period={period!r} ends before it starts. Swap the two.")
    return first // MONTH * MONTH if cadence.span.months else first, last
