"""The ensemble's `time` and `lead` axes, from the periods that its models cover."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from climbma.common.errors import InputError
from climbma.data import calendars as cal
from climbma.data.calendars import DAY, YEAR
from climbma.data.notes import Notes, listing
from climbma.data.runs import Run
from climbma.data.timeline import Cadence


@dataclass(frozen=True)
class Axes:
    cadence: Cadence
    keys: np.ndarray
    calendar: str
    offsets: np.ndarray | None  # each lead in months or seconds; None if there is no `lead` axis
    lead: xr.Variable | None

    @property
    def time(self) -> xr.Variable:
        if self.cadence.kind == "dates":
            attrs = {"standard_name": "time", "long_name": "start of the period", "axis": "T"}
            return xr.Variable("time", cal.to_dates(self.keys, self.calendar), attrs)
        years = self.cadence.kind == "years"
        return xr.Variable("time", self.keys // YEAR if years else self.keys, {"long_name": "year" if years else "row"})

    def slots(self, run: Run, with_leads: bool) -> np.ndarray:
        """For each of the run's periods: period * number of leads + lead, or -1 if the ensemble lacks it."""
        slots = _find(self.keys, run.starts)
        if self.offsets is None or not with_leads:
            return slots
        leads = _find(self.offsets, run.leads(self.cadence))
        return np.where((slots < 0) | (leads < 0), -1, slots * self.offsets.size + leads)


def _find(axis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    at = np.minimum(np.searchsorted(axis, wanted), axis.size - 1)
    return np.where(axis[at] == wanted, at, -1)


def build_axes(
    models: list[Run], obs: list[Run], cadence: Cadence, limits: tuple[int, int], like_leads: Any, notes: Notes
) -> Axes:
    """All the periods of the models within `limits`, and their leads if they have several."""
    covered = np.concatenate([run.starts for run in models])
    calendars = {run.calendar for run in models + obs}
    for run in models:
        keep = (run.starts >= limits[0]) & (run.starts <= limits[1])
        if cadence.span.seconds and len(calendars) > 1:
            unreal = keep & ~cal.exists(run.starts, cal.GREGORIAN)
            if unreal.any():
                notes.add(run.model, f"{unreal.sum():,} steps on dates that the real calendar lacks were left out.")
            keep &= ~unreal
        run.keep(keep)
    if not any(run.first.size for run in models):
        raise InputError(
            f"`period` holds none of the models' periods, which run from {cadence.show(covered.min())} to "
            f"{cadence.show(covered.max())}. Correct it."
        )
    offsets, lead = _leads(models, cadence, like_leads, notes)
    keys = np.unique(np.concatenate([run.starts for run in models]))
    return Axes(cadence, keys, models[0].calendar, offsets, lead)


def _leads(
    runs: list[Run], cadence: Cadence, like_leads: Any, notes: Notes
) -> tuple[np.ndarray | None, xr.Variable | None]:
    started = [run for run in runs if run.origins.any()]
    own: dict[str, set[int]] = {}
    labels = set()
    for run in started:
        leads = run.leads(cadence)
        own.setdefault(run.model, set()).update(leads.tolist())
        files_own = run.labels[run.first] if run.span == cadence.span else np.full(leads.size, np.nan)
        pairs = np.unique(np.column_stack([leads, np.nan_to_num(files_own, nan=np.inf)]), axis=0)
        labels |= {(int(offset), label, run.pieces[0].times.lead_units) for offset, label in pairs}
    if not started or (max(map(len, own.values())) <= 1 and like_leads is None):
        if len({offset for leads in own.values() for offset in leads}) > 1:
            notes.add("models", "Each has one lead, but not the same one; they are paired by valid time.", warn=True)
        return None, None
    if len(started) < len(runs):
        plain = listing(run.model for run in runs if run not in started)
        raise InputError(f"{listing(own)} have several leads, but {plain} no start dates. Pick one lead with `select`.")
    offsets, values, units = (np.array(column) for column in zip(*sorted(labels), strict=True))
    if not (
        np.isfinite(values).all()
        and np.all(np.diff(offsets) > 0)
        and np.all(np.diff(values) > 0)
        and len(set(units)) == 1
    ):
        offsets = np.unique(offsets)
        unit, size = (
            ("months", 1) if cadence.span.months else ("hours", 3600) if np.any(offsets % DAY) else ("days", DAY)
        )
        values, units = offsets / size, np.array([unit])
        notes.add("models", f"`lead` counts {unit} from the start date to the beginning of the period.")
    if like_leads is not None:
        fitted = np.isin(values, like_leads)
        if not fitted.any():
            raise InputError(f"The files' leads ({listing(values)}) are none of the fit's ({listing(like_leads)}).")
        offsets, values = offsets[fitted], values[fitted]
        for run in runs:
            run.keep(np.isin(run.leads(cadence), offsets))
    values = values.astype(int) if np.all(values == np.round(values)) else values
    return offsets, xr.Variable("lead", values, {"long_name": f"lead in {units[0]}"})


def report_gaps(model: str, present: np.ndarray, axes: Axes, notes: Notes) -> None:
    """Say which of the ensemble's periods a model lacks."""
    lacking = np.flatnonzero(~present)
    if lacking.size:
        show, keys = axes.cadence.show, axes.keys
        breaks = np.flatnonzero(np.diff(lacking) > 1)
        first, last = lacking[np.append(0, breaks + 1)], lacking[np.append(breaks, -1)]
        spans = [
            show(keys[a]) if a == b else f"{show(keys[a])} to {show(keys[b])}"
            for a, b in zip(first[:6], last[:6], strict=True)
        ]
        more = f" and {first.size - 6:,} more gaps" if first.size > 6 else ""
        notes.add(model, f"{lacking.size:,} of {keys.size:,} periods are missing: {', '.join(spans)}{more}.")


def report_breaks(axes: Axes, notes: Notes) -> None:
    """Say where years are absent from all the models, and so from the time axis."""
    if axes.cadence.kind != "positions" and axes.cadence.span.months <= 12:
        years = np.unique(axes.keys // YEAR)
        if gaps := [f"{years[i] + 1} to {years[i + 1] - 1}" for i in np.flatnonzero(np.diff(years) > 1)]:
            notes.add("models", f"No model has values for {listing(gaps, 6)}; `time` skips these years.")
