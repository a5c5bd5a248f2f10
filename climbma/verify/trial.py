"""The approaches, trained on each fold and set to forecast the rows that it holds out."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from climbma.approaches import REFERENCE, UNWEIGHTED
from climbma.common.calendars import DAY
from climbma.common.errors import ClimbmaWarning, InputError
from climbma.common.seasons import WEEK, Span
from climbma.common.timeline import WHOLE_YEARS, Timeline
from climbma.engine import training
from climbma.engine.approach import approach_of
from climbma.engine.block import Block
from climbma.engine.defaults import for_comparison, settle
from climbma.engine.distribution import Distribution, piecewise
from climbma.engine.job import Consumer, Job, Trainer
from climbma.engine.labels import describe
from climbma.engine.options import Options
from climbma.engine.pairing import model_names
from climbma.engine.plan import Params, Plan
from climbma.engine.statistical import hider
from climbma.verify.splits import Fold, Split


@dataclass(frozen=True)
class Trial:
    """What is the same in all cells: the inputs, the folds, and how each approach is trained."""

    job: Job
    split: Split
    folds: list[Fold]
    plans: list[Plan]  # the approach on trial first, and the reference of the skill scores last
    cyclic: bool  # whether the climate follows the seasons, and every fold has the years to show it
    twins: tuple[Plan, ...] = ()  # trained after the `plans` and numbered on from them, but not among the results

    @classmethod
    def of(cls, forecast: Any, obs: Any, options: Options, split: Split, rivals: Sequence[str] = ()) -> Self:
        """The trial of `options.approach` beside some rivals and the reference."""
        others = [*(name for name in dict.fromkeys(rivals) if name not in (options.approach, REFERENCE)), REFERENCE]
        job = Job.of(forecast, obs, options, beside=others)
        if options.sliding:  # the scheme of them all, whether or not the first can slide on its own
            sliding = job.plan.options.but(sliding=options.sliding, gaps=job.asked.gaps)
            job = replace(job, plan=Plan.of(sliding, job.plan.timeline, model_names(job.forecast)))
        if (
            options.sliding and not job.plan.options.sliding
        ):  # it makes the folds, so the approach on trial must take it
            settle(job.asked, job.forecast, job.plan.timeline)
        folds = [_guarded(job, fold, fold.test) for fold in split.divide(job.plan)]
        timeline, record = job.plan.timeline, job.plan.timeline[job.plan.record.rows]
        cyclic = record.shows_cycle(min(timeline[fold.train.rows].years for fold in folds))
        if record.seasonal and not cyclic and record.years >= WHOLE_YEARS and not options.sliding:
            message = "Some folds train on too few years to find the seasonal cycle, so it counts as skill."
            if job.plan.options.anomalies:
                raise InputError(f"{message} Give a longer record or window, or anomalies=False to score it so.")
            warnings.warn(f"{message} Give a longer record or window.", ClimbmaWarning, stacklevel=4)

        everyone = [for_comparison(job.asked, name) for name in (options.approach, *others)]
        settled = [job.plan.options, *(settle(own, job.forecast, timeline, everyone) for own in everyone[1:])]
        # A sliding window is one fold here.
        settled = [
            own.but(sliding=None, anomalies=own.anomalies and (cyclic or not record.seasonal)) for own in settled
        ]
        return cls(job, split, folds, [replace(job.plan, options=own) for own in settled], cyclic)

    @property
    def plan(self) -> Plan:
        return self.plans[0]

    @property
    def names(self) -> list[str]:
        return [plan.options.approach for plan in self.plans]

    @cached_property
    def rows(self) -> np.ndarray:
        """All the held-out rows, in time order."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def times(self) -> Timeline:
        return self.plan.timeline[self.rows]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each fold's rows lie among `rows`."""
        ends = np.cumsum([len(fold.test) for fold in self.folds]).tolist()
        return [slice(end - len(fold.test), end) for fold, end in zip(self.folds, ends, strict=True)]

    @property
    def _trained(self) -> list[Plan]:
        return [*self.plans, *self.twins]

    @cached_property
    def _held_out_plans(self) -> list[Plan]:
        return [replace(plan, timeline=self.times) for plan in self._trained]

    def with_equal_twin(self) -> Self:
        """With the approach on trial again, its weights held equal, if it can be and stands beside equal weights."""
        twin = approach_of(self.plan.options).held_equal
        if not twin or UNWEIGHTED not in self.names:
            return self
        return replace(self, twins=(replace(self.plan, options=self.plan.options.but(approach=twin)),))

    def alone(self) -> Self:
        """The trial without rivals or reference."""
        return replace(self, plans=self.plans[:1])

    def inside(self, fold: Fold) -> Self:
        """The same approaches, cross-validated in blocks within one fold's training rows."""
        inner = Split(gap=self.split.gap).among(self.plan, fold.train.rows)
        return replace(self, folds=[_guarded(self.job, own, np.union1d(own.test, fold.test)) for own in inner])

    def run(self, consume: Consumer) -> xr.Dataset:
        """Apply `consume` to each cell's fits. The result has the held-out times, and says how it was made."""
        job = replace(self.job, plan=self.plan)
        result = job.map_cells(consume, [fold.train for fold in self.folds], self._trained)
        if "time" in result.dims:
            timed = {name: c.variable for name, c in job.forecast.coords.items() if c.dims == ("time",)}
            result = result.assign_coords({name: values[self.rows] for name, values in timed.items()})
        if "approach" in result.dims:
            result = result.assign_coords(approach=self.names)
        attrs = describe(job) | {"options": describe(self.job)["options"]}
        scheme = "sliding" if self.job.plan.options.sliding else self.split.name
        given = self.split.model_dump(mode="json", include=set(Split.model_fields), exclude_none=True)
        attrs |= {"evaluation": "held out", "scheme": scheme, "folds": len(self.folds), "split": json.dumps(given)}
        return result.assign_attrs(attrs)

    def forecast(self, params: Params, found: list[Params], held: Block, fold: int, plan: int = 0) -> Distribution:
        """One plan's forecast of a fold, from its parameters and summaries, and a block of all the held-out rows."""
        rows, part = np.arange(len(self.rows))[self.spans[fold]], self._trained[plan].part_of(self.folds[fold].test)
        return training.forecast(params, found, held, rows, part, self._held_out_plans[plan])

    def trained(self, trainer: Trainer, fold: int, plan: int = 0) -> Distribution:
        """The same, for a block of cells that is trained now."""
        held = trainer.blocks[plan].at(self.rows)
        return self.forecast(trainer(fold, plan), trainer.summaries(fold, plan), held, fold, plan)

    def untrained(self, trainer: Trainer, plan: int) -> Distribution:
        """The forecast of all the held-out rows by an approach that learns nothing."""
        rows, held = np.arange(len(self.rows)), trainer.blocks[plan].at(self.rows)
        return training.forecast({}, [], held, rows, 0 * rows, self._held_out_plans[plan])

    def joined(self, pieces: list[Distribution], cells: int) -> Distribution:
        """The folds' forecasts as one, over `rows`."""
        spans: list[Any] = self.spans
        return piecewise(list(zip(spans, pieces, strict=True)), (cells, len(self.rows)))


def _guarded(job: Job, fold: Fold, held_out: np.ndarray) -> Fold:
    """The fold with these rows' observations taken out of its training rows, and of models made from observations."""
    train = fold.train
    if (shared := _overlapping(job, train.rows, held_out)).any():
        train = train.where(~shared)
    return Fold(train._replace(hide=hider(job.forecast, job.plan.timeline, held_out)), fold.test)


def _overlapping(job: Job, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Which rows share days with a held-out one, as rolling seasons and the weeks of close starts do."""
    span, timeline = Span.parse(job.obs.attrs.get("time_step")) or Span(), job.plan.timeline
    if not timeline.dated or not (1 < span.months < 12 or (span.seconds and span.seconds % WEEK == 0)):
        return np.zeros(len(rows), bool)
    ticks, length = timeline.ticks("month" if span.months else "day"), span.months or span.seconds / DAY
    held = np.sort(ticks[held_out])
    return np.searchsorted(held, ticks[rows] + length) > np.searchsorted(held, ticks[rows] - length, side="right")
