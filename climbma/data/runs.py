"""One run of one model: its files joined in time, and its steps grouped into the ensemble's periods."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from climbma.common import calendars as cal
from climbma.common.calendars import DAY, MONTH, YEAR
from climbma.common.errors import InputError
from climbma.common.seasons import WEEK, Span
from climbma.data.cmip import HISTORICAL
from climbma.data.notes import Notes, listing
from climbma.data.segments import Segment
from climbma.data.time.cadence import Cadence
from climbma.data.time.gaps import absent_days, too_gappy
from climbma.data.time.statistic import EXTREMES, METHODS
from climbma.data.time.steps import about_one_step

_ERA = 11_000 * YEAR  # more than any key, so that one integer can sort by start date and then by time


@dataclass(eq=False)
class Run:
    """Arrays from `keys` to `duplicate_index` have an element for each step; `first` and `count`, for each period."""

    model: str
    member: str
    segments: list[Segment]
    span: Span
    calendar: str
    keys: np.ndarray  # when the step begins: see common.calendars
    origins: np.ndarray  # start dates; all 0 unless the run is a set of forecasts
    labels: np.ndarray  # the files' own leads, or NaN
    segment: np.ndarray  # which of `segments` has the step
    index: np.ndarray  # where in that segment's file
    duplicate_segment: np.ndarray  # a second segment that has the same step, or -1
    duplicate_index: np.ndarray
    first: np.ndarray  # the period's first step
    count: np.ndarray  # its number of steps
    absent: np.ndarray | None = None  # where months may lack days: those that each step's month lacks, as bits

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each step's length in seconds, in the run's own calendar."""
        if self.span.months:
            return cal.month_seconds(self.keys, self.calendar, self.span.months)
        lengths = np.full(self.keys.size, self.span.seconds or 1)
        if self.span.seconds > DAY:  # pentads and dekads stretch to meet the next one
            gaps = np.diff(cal.to_seconds(self.keys, self.calendar))
            lengths[:-1] = np.where(about_one_step(gaps, self.span.seconds), gaps, lengths[:-1])
        return lengths

    @property
    def starts(self) -> np.ndarray:
        keys = self.keys if self.first.size == self.keys.size else self.keys[self.first]
        return keys if self.absent is None else keys // MONTH * MONTH

    def keep(self, periods: np.ndarray) -> None:
        if not periods.all():
            self.first, self.count = self.first[periods], self.count[periods]

    def leads(self, cadence: Cadence) -> np.ndarray:
        """From each period's start date to the period: months if periods are months, else seconds."""
        origins = self.origins[self.first]
        if cadence.span.months:
            return self.starts // MONTH - origins // MONTH
        return cal.to_seconds(self.starts, self.calendar) - cal.to_seconds(origins, self.calendar)


def has_starts(segments: list[Segment], cadence: Cadence, even_one: bool) -> bool:
    """Whether a model's steps are to be told apart by start date."""
    if any(segment.times.origins is None for segment in segments):
        return False
    if even_one or any(segment.times.leads is not None for segment in segments):
        return True
    reach = np.ptp(np.concatenate([segment.times.keys for segment in segments]))
    if reach == 0 or (cadence.season and reach < YEAR):  # one period, so one lead
        return True
    return (
        len({int(key) for segment in segments if segment.times.origins is not None for key in segment.times.origins})
        > 1
    )


def join(model: str, member: str, segments: list[Segment], by_start: bool, cadence: Cadence) -> list[Run]:
    """Put a run's steps in order, each once. Where a scenario and the history before it overlap, the scenario is used.

    Lagged forecasts give a run for each of the starts that share a nominal start.
    """
    spans = {segment.span for segment in segments}
    if len(spans) > 1:
        steps = {segment.times.span: segment.label for segment in segments}
        raise InputError(
            f"its files have different time steps ({listing(f'{span} in {label}' for span, label in steps.items())}). "
            "Leave one kind out."
        )
    span = spans.pop()
    calendars = {segment.times.calendar.replace(cal.GREGORIAN, "standard") for segment in segments}
    if len(calendars) > 1 and not span.months:
        raise InputError(
            f"its daily files have different calendars ({listing(sorted(calendars))}). Leave one kind out."
        )
    joined = partial(_joined, segments, span, by_start, cadence)
    runs = (
        segments[0].times.once((by_start, cadence.span, bool(cadence.weeks)), joined)
        if len(segments) == 1
        else joined()
    )
    return [
        replace(run, model=model, member=f"{member}_lag{lag}".lstrip("_") if lag else member, segments=segments)
        for lag, run in enumerate(runs)
    ]


def _joined(segments: list[Segment], span: Span, by_start: bool, cadence: Cadence) -> list[Run]:
    """The runs of each lag, as yet of no model."""
    times = [segment.times for segment in segments]
    keys, index = np.concatenate([own.keys for own in times]), np.concatenate([own.index for own in times])
    origins = np.concatenate([own.origins if by_start else np.zeros_like(own.keys) for own in times])
    labels = np.concatenate([np.full(own.keys.size, np.nan) if own.leads is None else own.leads for own in times])
    segment = np.repeat(np.arange(len(segments)), [own.keys.size for own in times])
    is_history = np.array([own.identity.scenario == HISTORICAL for own in segments])[segment]
    lags = np.zeros_like(keys)
    if by_start and cadence.span.months:
        issued = np.concatenate([own.origins if own.issued is None else own.issued for own in times])
        origins, lags = _nominal_starts(origins, issued, span)
    elif by_start and (cadence.weeks or (span != cadence.span and cadence.span.seconds >= WEEK)):
        starts, each = np.unique(origins, return_inverse=True)
        origins, lags = origins // DAY * DAY, _later_starts(starts // DAY)[each]
    runs = []
    for lag in range(lags.max() + 1):
        own = np.flatnonzero(lags == lag)
        order = own[np.lexsort((is_history[own], keys[own], origins[own]))]
        repeat = np.append(False, (np.diff(keys[order]) == 0) & (np.diff(origins[order]) == 0))
        kept = order[~repeat]
        duplicate = np.where(np.append(repeat[1:], False), np.roll(order, -1), -1)[~repeat]
        run = Run(
            model="",
            member="",
            segments=[],
            span=span,
            calendar=times[0].calendar,
            keys=keys[kept],
            origins=origins[kept],
            labels=labels[kept],
            segment=segment[kept],
            index=index[kept],
            duplicate_segment=np.where(duplicate < 0, -1, segment[duplicate]),
            duplicate_index=index[duplicate],
            first=np.arange(kept.size),
            count=np.ones(kept.size, int),
        )
        runs.append(run)
    return runs


def _nominal_starts(origins: np.ndarray, issued: np.ndarray, span: Span) -> tuple[np.ndarray, np.ndarray]:
    """The month that each step's forecast counts as starting in, and how many later starts share that month."""
    starts, first, each = np.unique(issued, return_index=True, return_inverse=True)
    months = origins[first] // MONTH * MONTH
    if not span.months and np.unique(cal.whole_month(starts)).size < starts.size:
        months = cal.whole_month(starts)
    return months[each], _later_starts(months)[each]


def _later_starts(nominal: np.ndarray) -> np.ndarray:
    """For the nominal starts of forecasts in order of issue, how many later forecasts share each."""
    return np.searchsorted(nominal, nominal, side="right") - 1 - np.arange(nominal.size)


def group(run: Run, cadence: Cadence, statistic: str, notes: Notes) -> None:
    """Find the ensemble's periods that the run covers. A forecast's periods never mix start dates."""
    span, keys = cadence.span, run.keys
    if cadence.kind == "positions":
        return
    may_lack_days = span.months and 0 < run.span.seconds <= DAY and statistic not in EXTREMES and not run.origins.any()
    first, count = _usable_months(run, cadence) if may_lack_days else _whole_periods(run, cadence)
    what = cadence.season or span.counted
    if not first.size:
        raise InputError(
            f"its steps (of {run.span.counted}, from {cal.show(keys.min(), run.span.seconds)} to "
            f"{cal.show(keys.max(), run.span.seconds)}) make up no whole period of {what}. Check `season`, and that "
            "the files have every step of it."
            + " To choose a period's lead, give `lead`, not `select`."
            * bool(run.origins.any())
        )
    run.first, run.count = first, count
    if run.span != span:
        done = "Averaged" if statistic == "mean" else f"The {METHODS[statistic]} was taken"
        gaps = "incomplete periods are missing."
        if may_lack_days:
            gaps = "a month may lack up to 10 days, at most 4 in a row, which count as its mean."
        weighted = ", weighted by days" * (statistic == "mean")
        notes.add(run.model, f"{done} from steps of {run.span.counted} to {what}{weighted}; {gaps}")


def _whole_periods(run: Run, cadence: Cadence) -> tuple[np.ndarray, np.ndarray]:
    """The first step and the number of steps of each period that lacks none."""
    span, keys = cadence.span, run.keys
    first = np.flatnonzero(cadence.begins_period(keys))
    if run.span == span:
        return (run.first, run.count) if first.size == keys.size else (first, np.ones(first.size, int))
    starts = keys[first]
    if span.months:
        ends, needed = starts + span.months * MONTH, cal.month_seconds(starts, run.calendar, span.months)
    else:
        needed = _period_seconds(starts, cadence, run.calendar)
        ends = cal.shifted(starts, needed, run.calendar)
    era = np.unique(run.origins, return_inverse=True)[1] * _ERA
    count = np.searchsorted(era + keys, era[first] + ends) - first
    elapsed = np.append(0, np.cumsum(run.lengths))
    whole = elapsed[first + count] - elapsed[first] == needed
    return first[whole], count[whole]


def _usable_months(run: Run, cadence: Cadence) -> tuple[np.ndarray, np.ndarray]:
    """The same for periods whose every month has enough of its days."""
    run.absent = absent_days(run.keys, run.span.seconds, run.calendar)
    months, length = np.unique(run.keys[~too_gappy(run.absent)] // MONTH) * MONTH, cadence.span.months
    whole = np.searchsorted(months, months + length * MONTH) - np.arange(months.size) == length
    starts = months[whole & cadence.begins_period(months)]
    first = np.searchsorted(run.keys, starts)
    return first, np.searchsorted(run.keys, starts + length * MONTH) - first


def _period_seconds(starts: np.ndarray, cadence: Cadence, calendar: str) -> np.ndarray:
    nominal = cadence.span.seconds
    if cadence.starts is None:
        return np.full(starts.size, nominal)
    following = cadence.starts[np.minimum(np.searchsorted(cadence.starts, starts) + 1, cadence.starts.size - 1)]
    gaps = cal.to_seconds(following, calendar) - cal.to_seconds(starts, calendar)
    return np.where(about_one_step(gaps, nominal) & (nominal != 7 * DAY), gaps, nominal)
