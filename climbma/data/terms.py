"""Which steps of which files make up each period of a run, with their weights and unit conversions."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from climbma.common.calendars import MONTH, month_seconds
from climbma.common.errors import InputError
from climbma.data.indexing import Window, as_slice, ranges, window_shape
from climbma.data.runs import Run
from climbma.data.scaling import factors
from climbma.data.segments import Segment
from climbma.data.time.axes import Axes
from climbma.data.values import Reader

VALUES_PER_READ = 4_000_000
MONTHS_PER_SLOT = 1 << 17  # exceeds any month's number, so slot * this + month sorts by slot, then by month


@dataclass(frozen=True, eq=False)
class Terms:
    """A run's contribution to the result: `result[slot] += weight * (scale * value[step] + offset)`, sorted by slot.

    A slot is a period and a lead: period * number of leads + lead.
    """

    run: Run
    slot: np.ndarray
    step: np.ndarray
    weight: np.ndarray
    scale: np.ndarray
    offset: np.ndarray

    def take(self, which: Any) -> "Terms":
        return Terms(self.run, *(part[which] for part in (self.slot, self.step, self.weight, self.scale, self.offset)))


@dataclass(frozen=True, eq=False)
class Duplicate:
    """A second copy of some steps. It fills the first one's blanks; with `must_agree`, it may not differ from it."""

    reader: Reader
    index: np.ndarray
    must_agree: bool


@dataclass(frozen=True, eq=False)
class Read:
    """The terms that one file supplies to one chunk."""

    reader: Reader
    index: np.ndarray
    slot: np.ndarray
    weight: np.ndarray
    scale: np.ndarray
    offset: float
    duplicate: Duplicate | None
    keys: np.ndarray
    absent: np.ndarray | None  # as in Run

    @cached_property
    def part(self) -> np.ndarray:
        """What each step is summed into first: its month, where months may lack days, and else its slot."""
        return self.slot * MONTHS_PER_SLOT + (0 if self.absent is None else self.keys // MONTH)

    def values(self, window: Window, part: slice = slice(None)) -> np.ndarray:
        values = self.reader.read(self.index[part], window)
        if self.duplicate is not None:
            other = self.duplicate.reader.read(self.duplicate.index[part], window)
            if self.duplicate.must_agree:
                refuse_differing(values, other, self.reader, self.duplicate.reader, "some periods")
            values = np.where(np.isnan(values), other, values)
        return values

    def converted(self, window: Window, dtype: np.dtype) -> np.ndarray:
        values = self.values(window).astype(dtype, copy=False)
        if np.any(self.scale != 1):
            values *= self.scale.astype(dtype).reshape(-1, *[1] * len(window))
        if self.offset:
            values += self.offset
        return values

    def batches(self, window: Window, within: slice) -> Iterator[tuple[slice, np.ndarray]]:
        """Some of the steps, a few at a time, as (step, cell)."""
        cells, chunk = math.prod(window_shape(window)), self.reader.time_chunk
        batch = max(VALUES_PER_READ // (cells * chunk), 1) * chunk
        for start in range(within.start, within.stop, batch):
            own = slice(start, min(start + batch, within.stop))
            yield own, self.values(window, own).reshape(-1, cells)


def refuse_differing(values: np.ndarray, others: np.ndarray, one: Reader, other: Reader, when: str) -> None:
    """Refuse two copies of the same steps that differ by more than their packing and precision explain."""
    packing = sum(abs(reader.decoder.scale) for reader in (one, other) if reader.decoder.scale != 1)
    gaps = np.abs(values - others)
    if np.any(gaps > packing + 1e-6 * np.abs(values)):
        where = f"{one.label} has {when} twice" if one is other else f"{one.label} and {other.label} overlap in {when}"
        raise InputError(
            f"{where}, with values of {one.name!r} that differ by up to {np.nanmax(gaps):.3g}. Remove one copy. "
            "If they are different models or runs, name them, as in models={'a': ..., 'b': ...}."
        )


def is_copy(segment: Segment, other: Segment) -> bool:
    """Whether two segments that overlap should agree there. A scenario need not agree with the history before it."""
    scenarios = {segment.identity.scenario, other.identity.scenario}
    return len(scenarios) == 1 or None in scenarios


def file_reads(terms: Terms, first_slot: int = 0) -> Iterator[tuple[Segment, Read]]:
    """The terms as one read for each file, or for each pair of files that hold the same steps."""
    run = terms.run
    groups: list[Any] = [slice(None)] if terms.step.size else []
    if terms.step.size and (len(run.segments) > 1 or np.ptp(run.duplicate_segment)):
        main, second_copy = run.segment[terms.step], run.duplicate_segment[terms.step]
        order = np.lexsort((second_copy, main))
        changes = (np.diff(main[order]) != 0) | (np.diff(second_copy[order]) != 0)
        groups = np.split(order, np.flatnonzero(changes) + 1)
    for which in groups:
        own = terms.take(which)
        segment, second = run.segments[run.segment[own.step[0]]], run.duplicate_segment[own.step[0]]
        duplicate = None
        if second >= 0 and (other := run.segments[second]).grid is segment.grid and other.units == segment.units:
            duplicate = Duplicate(other.reader, run.duplicate_index[own.step], is_copy(segment, other))
        weighing = (own.slot - first_slot if first_slot else own.slot, own.weight, own.scale, float(own.offset[0]))
        step = as_slice(own.step)
        absent = None if run.absent is None else run.absent[step]
        yield segment, Read(segment.reader, run.index[step], *weighing, duplicate, run.keys[step], absent)


def run_terms(runs: Sequence[Run], axes: Axes, units: str, with_leads: bool, by_step: bool) -> dict[Run, Terms]:
    """With `by_step`, each step has the weight 1. Without, its share of its period's length."""
    shared: dict[Hashable, tuple[np.ndarray, ...]] = {}  # the columns of a table have the same arrays of steps
    found = {}
    for run in runs:
        if (key := tuple(map(id, (run.keys, run.origins, run.first, run.count, run.absent)))) not in shared:
            shared[key] = _steps(run, axes, with_leads, by_step)
        slot, step, weight, starts = shared[key]
        found[run] = Terms(run, slot, step, weight, *_factors(run, step, starts, units, axes))
    return found


def _steps(run: Run, axes: Axes, with_leads: bool, by_step: bool) -> tuple[np.ndarray, ...]:
    """Each term's slot, step and weight, and the start of its period."""
    slots = axes.slots(run, with_leads)
    periods = np.argsort(slots, kind="stable")[np.sum(slots < 0) :]
    first, count = run.first[periods], run.count[periods]
    step, period = ranges(first, count), np.repeat(np.arange(count.size), count)
    lengths = run.lengths[step]
    weight = np.ones(step.size) if by_step else lengths.astype(float)
    if run.absent is not None:  # the days that a month has stand for all of its days
        month = np.unique(run.keys // MONTH, return_inverse=True)[1]
        weight *= month_seconds(run.keys[step], run.calendar) / np.bincount(month, run.lengths)[month[step]]
    if not by_step:
        weight /= np.bincount(period, weight)[period]
    return slots[periods][period], step, weight, run.starts[periods][period]


def _factors(run: Run, step: np.ndarray, starts: np.ndarray, units: str, axes: Axes) -> Sequence[np.ndarray]:
    """Each term's scale and offset."""
    kinds = {(segment.units, segment.attrs.get("anomaly")): segment for segment in run.segments}
    if len(kinds) == 1:
        return [
            np.broadcast_to(own, step.size)
            for own in factors(run.segments[-1], units, run.keys[step], starts, axes.cadence)
        ]
    scale, offset = np.ones(step.size), np.zeros(step.size)
    for kind, segment in kinds.items():
        own = np.array([(other.units, other.attrs.get("anomaly")) == kind for other in run.segments])[run.segment[step]]
        scale[own], offset[own] = factors(segment, units, run.keys[step[own]], starts[own], axes.cadence)
    return scale, offset
