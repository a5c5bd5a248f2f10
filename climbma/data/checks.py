"""The checks that need values, on samples small enough to read while opening."""

from collections import Counter

import numpy as np

from climbma.data.headers import OBS
from climbma.data.magnitudes import SMALL, MagnitudeCheck, Sampler, sampler
from climbma.data.notes import Notes
from climbma.data.runs import Run
from climbma.data.scaling import factors
from climbma.data.segments import Segment
from climbma.data.space.target_grid import TargetGrid
from climbma.data.terms import Terms, is_copy, refuse_differing
from climbma.data.time.axes import Axes
from climbma.data.values import counting


def _check_overlaps(terms: Terms, target: TargetGrid, axes: Axes, notes: Notes) -> None:
    """Compare the copies of the steps that a run has twice: all if they are few, else one for each pair of files."""
    run = terms.run
    twice = terms.step[run.duplicate_segment[terms.step] >= 0]
    for first, second in {*zip(run.segment[twice].tolist(), run.duplicate_segment[twice].tolist(), strict=True)}:
        steps = twice[(run.segment[twice] == first) & (run.duplicate_segment[twice] == second)]
        one, other = run.segments[first], run.segments[second]
        when = " to ".join(dict.fromkeys(axes.cadence.show_range(run.keys[steps], run.span)))
        if not is_copy(one, other):
            notes.add(
                run.model, f"The historical run and {one.identity.scenario} overlap in {when}; the scenario is used."
            )
            continue
        steps = steps[: max(SMALL // target.grid.size, 1)]
        copies = []
        for segment, index in ((one, run.index), (other, run.duplicate_index)):
            cell_map = target.cell_map(segment)
            scale, offset = factors(segment, one.units, run.keys[steps[:1]], run.keys[steps[:1]], axes.cadence)
            values = cell_map(segment.reader.read(index[steps], cell_map.window))
            copies.append(values if segment.units == one.units else values * scale + offset)
        refuse_differing(copies[0], copies[1], one.reader, other.reader, when)
        notes.add(run.model, f"{when} is given twice, alike; one copy is kept.")


def _samplers(terms: Terms, observed: np.ndarray, target: TargetGrid) -> dict[Segment, Sampler]:
    """A sampler for each kind of file in a run, from the observed periods if it has any."""
    run, samplers = terms.run, {}
    kinds = [(segment.units, segment.identity.scenario, segment.reading.check) for segment in run.segments]
    for kind in dict.fromkeys(kinds):
        own = np.array([other == kind for other in kinds])[run.segment[terms.step]]
        if own.any():
            own = own & observed if (own & observed).any() else own
            samplers[run.segments[kinds.index(kind)]] = sampler(terms if own.all() else terms.take(own), target)
    return samplers


def check_values(
    runs: list[Run],
    obs: list[Run],
    terms: dict[Run, Terms],
    target: TargetGrid,
    axes: Axes,
    units: str,
    quantity: str | None,
    notes: Notes,
) -> None:
    """Compare overlapping files, count the repairs in a sample, and compare each input's size with the first's."""
    seen = np.zeros(axes.keys.size, bool)
    for run in obs:
        seen[terms[run].slot] = True
    reference: tuple[Segment, Sampler] | None = None
    done = set()
    for run in obs + runs:
        with notes.attempt():
            with counting(Counter()):
                _check_overlaps(terms[run], target, axes, notes)
            if (mark := (run.model, run.segments[0].label)) in done:
                continue
            done.add(mark)
            observed = seen[terms[run].slot if run in obs else axes.period_of(terms[run].slot)]
            for segment, own in _samplers(terms[run], observed, target).items():
                with counting(tally := Counter[tuple[str, str]]()):
                    own.quick  # noqa: B018
                for (label, sentence), count in tally.items():
                    notes.add(label, f"{'' if own.whole else 'At least '}{count:,} {sentence}")
                if reference is None:
                    reference = segment, own
                elif _comparable(segment, reference[0]):
                    anomalies = bool(segment.attrs.get("anomaly"))
                    kind = "other" if anomalies and quantity != "temperature" else quantity
                    if MagnitudeCheck(own, reference[1], units, kind, anomalies)() and obs:
                        reference[0].attrs["anomaly"] = 1
                        notes.add(OBS, "Their values lie near 0 K, so they are taken as anomalies.", warn=True)


def refuse_stale(runs: list[Run], terms: dict[Run, Terms], axes: Axes, notes: Notes) -> None:
    """Refuse a new forecast that shares no period with the newest, as last month's file left in a folder does."""
    periods: dict[str, set[int]] = {}
    labels = {run.model: run.segments[-1].label for run in runs}
    for run in runs:
        if run.segments[0].identity.run_type != "free_running" and terms[run].slot.size:
            own = axes.period_of(terms[run].slot)
            periods.setdefault(run.model, set()).update(own.tolist())
    ends = {model: axes.cadence.show(axes.keys[max(own)]) for model, own in periods.items()}
    newest = max(periods, key=lambda model: (max(periods[model]), len(periods[model])), default="")
    for model in (model for model, own in periods.items() if not own & periods[newest]):
        notes.errors.append(
            f"{labels[model]}: {model} ends in {ends[model]} and shares no date with {newest}, which ends in "
            f"{ends[newest]}. Replace the stale file, or leave it out."
        )


def _comparable(segment: Segment, other: Segment) -> bool:
    return segment.reading.check and other.reading.check and segment.attrs.get("anomaly") == other.attrs.get("anomaly")
