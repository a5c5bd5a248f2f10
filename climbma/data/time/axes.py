"""The ensemble's `time` and `lead` axes, from the periods that its models cover."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from climbma.common import calendars as cal
from climbma.common.calendars import DAY, MONTH, YEAR
from climbma.common.errors import InputError
from climbma.common.seasons import WEEK, Season
from climbma.data.arguments import FitLayout
from climbma.data.indexing import distinct
from climbma.data.notes import Notes, listing
from climbma.data.runs import Run
from climbma.data.selection import positions
from climbma.data.time.cadence import Cadence
from climbma.data.time.lead_choice import keep_fitted_leads, keep_leads, keep_weeks, require_starts, unit_size

_DECADAL_MONTHS = 4


@dataclass(frozen=True)
class Axes:
    """The ensemble's periods, by the keys of their starts, and its leads."""

    cadence: Cadence
    keys: np.ndarray
    calendar: str
    offsets: np.ndarray | None  # each lead in months or seconds; None if there is no `lead` axis
    lead: xr.Variable | None

    @property
    def n_leads(self) -> int:
        return 1 if self.lead is None else self.lead.size

    @property
    def time(self) -> xr.Variable:
        if self.cadence.kind == "dates":
            attrs = {"standard_name": "time", "long_name": "start of the period", "axis": "T"}
            return xr.Variable("time", cal.to_dates(self.keys, self.calendar), attrs)
        years = self.cadence.kind == "years"
        return xr.Variable("time", self.keys // YEAR if years else self.keys, {"long_name": "year" if years else "row"})

    def period_of(self, slots: np.ndarray) -> np.ndarray:
        """The position along `time` of each of a model's slots."""
        return slots // self.n_leads

    def slots(self, run: Run, with_leads: bool) -> np.ndarray:
        """The slot of each of the run's periods: period * number of leads + lead, or -1 if the ensemble lacks it."""
        slots = _find(self.keys, run.starts)
        if self.offsets is None or not with_leads:
            return slots
        leads = _find(self.offsets, run.leads(self.cadence))
        return np.where((slots < 0) | (leads < 0), -1, slots * self.offsets.size + leads)


def _find(axis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    at = np.minimum(np.searchsorted(axis, wanted), axis.size - 1)
    return np.where(axis[at] == wanted, at, -1)


def build_axes(
    models: list[Run],
    obs: list[Run],
    cadence: Cadence,
    limits: tuple[int, int],
    lead: Any,
    like: FitLayout,
    notes: Notes,
) -> Axes:
    """All the periods of the models within `limits`, and their leads if they have several."""
    covered = _all_starts(models)
    _align_decadal(models, cadence, like.leads, notes)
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
    if cadence.weeks:
        keep_weeks(models, cadence.weeks, cadence, notes)
    elif lead is not None:
        require_starts(models, "lead")
        held, labels, _, _ = _lead_labels(models, cadence, notes)
        keep_leads(models, held[positions(labels, lead, "lead")], cadence, f"lead {lead}")
    else:
        keep_fitted_leads(models, like.model_leads, cadence)
    offsets, axis = _leads(models, cadence, like.leads, notes)
    keys = distinct(_all_starts(models))
    return Axes(cadence, keys, models[0].calendar, offsets, axis)


def _all_starts(runs: list[Run]) -> np.ndarray:
    """The starts of the runs' periods. The columns of a table have them as one array."""
    return np.concatenate(list({id(starts): starts for starts in [run.starts for run in runs]}.values()))


def lead_time(runs: list[Run], cadence: Cadence) -> str:
    """The time from the start to the period of a model that has one lead, such as "2 months". Empty if unknown."""
    leads = np.array([run.leads(cadence).max() for run in runs if run.first.size and run.origins.any()])
    unit, size = _lead_unit(leads, cadence)
    return f"{leads.max() / size:g} {unit}" if leads.size else ""


def _align_decadal(runs: list[Run], cadence: Cadence, like_leads: Any, notes: Notes) -> None:
    """Count the leads of forecasts for several years, started once a year within a few months, from one start."""
    started = [run for run in runs if run.origins.any()]
    if not started or not cadence.span.months or any(np.ptp(run.origins // MONTH % 12) for run in started):
        return
    if not all(run.segments[0].identity.start or run.leads(cadence).max() >= 23 for run in started):
        return
    months = {run: int(run.origins[0] // MONTH % 12) for run in started}
    candidates = set(months.values())
    counted = like_leads is not None and like_leads.attrs.get("lead_units") == "months"
    if counted and cadence.season:  # the fit may count from a model that is absent today
        fitted = (cadence.season.first - int(like_leads.values.min() - like_leads.attrs["first_lead"])) % 12
        candidates |= {fitted} if np.all(np.diff(like_leads.values) % 12 == 0) else set()
    for first in candidates:
        if all((month - first) % 12 <= _DECADAL_MONTHS for month in candidates):
            for run in (run for run in started if months[run] != first):
                run.origins = run.origins - (months[run] - first) % 12 * MONTH
                notes.add(run.model, f"Leads count from the {Season(first, 1)} before each start, as the others' do.")


def _lead_unit(offsets: np.ndarray, cadence: Cadence) -> tuple[str, int]:
    return ("months", 1) if cadence.span.months else ("hours", 3600) if np.any(offsets % DAY) else ("days", DAY)


def _leads(
    runs: list[Run], cadence: Cadence, like_leads: Any, notes: Notes
) -> tuple[np.ndarray | None, xr.Variable | None]:
    """Each lead in months or seconds, and the `lead` coordinate. Both are None if each model has one lead."""
    started = [run for run in runs if run.origins.any()]
    own: dict[str, set[int]] = {}
    for run in started:
        own.setdefault(run.model, set()).update(run.leads(cadence).tolist())
    if not started or (max(map(len, own.values())) <= 1 and like_leads is None):
        if len({offset for leads in own.values() for offset in leads}) > 1:
            notes.add("models", "Each has one lead, but not the same one; they are paired by valid time.", warn=True)
        return None, None
    if len(started) < len(runs):
        plain = listing(run.model for run in runs if run not in started)
        raise InputError(f"{listing(own)} have several leads, but {plain} no start dates. Pick one with `lead`.")
    offsets, values, unit, first = _lead_labels(started, cadence, notes)
    if like_leads is not None:
        if own_size := unit_size(like_leads.attrs.get("lead_units", ""), cadence):  # label them as the fit does
            unit, first = like_leads.attrs["lead_units"], like_leads.attrs["first_lead"]
            values = offsets / own_size + first
        near = np.isclose(values[:, None], like_leads.values.astype(float))
        if not near.any():
            raise InputError(
                f"The files' leads ({listing(values)}) are none of the fit's ({listing(like_leads.values)})."
            )
        offsets, values = offsets[near.any(axis=1)], like_leads.values[near.nonzero()[1]]
        for run in runs:
            run.keep(np.isin(run.leads(cadence), offsets))
    values = values.astype(int) if np.all(values == np.round(values)) else values
    # Not `units`, which xarray would decode. Lead less first_lead is the time from the start to the period.
    return offsets, xr.Variable(
        "lead", values, {"long_name": f"lead in {unit}", "lead_units": unit, "first_lead": first}
    )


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
        years = distinct(axes.keys // YEAR)
        if gaps := [f"{years[i] + 1} to {years[i + 1] - 1}" for i in np.flatnonzero(np.diff(years) > 1)]:
            notes.add("models", f"No model has values for {listing(gaps, 6)}; `time` skips these years.")


def _lead_labels(runs: list[Run], cadence: Cadence, notes: Notes) -> tuple[np.ndarray, np.ndarray, str, float]:
    """The offsets of the periods from their start dates, their labels, the unit and the label of offset 0.

    The files' own labels are kept if they all count alike.
    """
    labels = set()
    for run in runs:
        leads, unit = run.leads(cadence), run.segments[0].times.lead_units
        own = run.labels[run.first] if run.span == cadence.span else np.full(leads.size, np.nan)
        if cadence.weeks:
            own, unit = leads // WEEK + 1.0, "weeks"
        pairs = np.unique(np.column_stack([leads, np.nan_to_num(own, nan=np.inf)]), axis=0)
        labels |= {(int(offset), label, unit) for offset, label in pairs}
    offsets, values, units = (np.array(column) for column in zip(*sorted(labels), strict=True))
    unit = str(units[0])
    if not (
        len(set(units)) == 1
        and np.isfinite(values).all()
        and (size := unit_size(unit, cadence))
        and np.ptp(values - offsets / size) < 1e-6
    ):
        offsets = np.unique(offsets)
        unit, size = _lead_unit(offsets, cadence)
        values = offsets / size
        notes.add("models", f"`lead` counts {unit} from the start date to the beginning of the period.")
    return offsets, values, unit, float(values[0] - offsets[0] / size)
