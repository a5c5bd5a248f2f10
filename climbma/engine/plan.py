"""Settled options as the arrays that a block of cells needs, and the windows of rows that it is trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from climbma.common.errors import InputError, did_you_mean
from climbma.common.timeline import Timeline
from climbma.engine.options import DATA_OPTIONS, Options

MIN_SAMPLES = 5  # a line takes two, and leaving one out must leave something to judge it by
TOLERANCE = 1e-5  # of the gain still promised by the gradient; the step then taken leaves about its square
MAX_PASSES = 300

Params = dict[str, np.ndarray]


class Effort(NamedTuple):
    """How the solver is run."""

    newton: bool = True
    tolerance: float = TOLERANCE
    max_passes: int = MAX_PASSES
    trace: bool = False  # keep every start's log-likelihood at every iteration
    weights_only: bool = False  # nothing else is wanted, so an approach may stop at them


class Hider(Protocol):
    """Remakes forecasts (cell, model, time) that drew on the observations (cell, time) of held-out rows."""

    @property
    def held_out(self) -> np.ndarray: ...

    def __call__(self, f: np.ndarray, y: np.ndarray) -> np.ndarray: ...


class Window(NamedTuple):
    """The rows of one fit, in time order, and how much each counts: a fold, a run of years or a resample.

    A row of weight 0 helps to estimate the seasonal cycle and nothing else.
    """

    rows: np.ndarray
    weights: np.ndarray | None = None
    hide: Hider | None = None
    whole: np.ndarray | None = None  # for a part: the rows that settle the form of every part's seasonal cycle

    def where(self, keep: np.ndarray, whole: np.ndarray | None = None) -> "Window":
        return Window(self.rows[keep], None if self.weights is None else self.weights[keep], None, whole)

    @property
    def some_rows(self) -> np.ndarray:
        """The rows, or for an empty window one that stands in and counts for nothing."""
        return self.rows if len(self.rows) else np.zeros(1, int)

    @property
    def whole_rows(self) -> np.ndarray:
        return self.rows if self.whole is None else self.whole

    @property
    def key(self) -> tuple[bytes, ...]:
        """What tells it from other windows."""
        arrays = self.rows, self.weights, self.hide.held_out if self.hide else None
        return tuple(b"" if array is None else array.tobytes() for array in arrays)


@dataclass(frozen=True)
class Plan:
    """Everything about a fit that is the same in all cells."""

    options: Options
    timeline: Timeline
    group: np.ndarray  # (model,): members with one index share coefficients and weight
    belief: np.ndarray  # (model,): the prior weight of each member's group, 1 for an ordinary model
    family: np.ndarray  # (model,): related models have one index
    effort: Effort = Effort()  # noqa: RUF009

    @classmethod
    def of(cls, options: Options, timeline: Timeline, models: Sequence[str]) -> Self:
        group = _indices(options.groups or {}, models, "groups")
        family = _indices(options.families if isinstance(options.families, dict) else {}, models, "families")
        family = family[np.unique(group, return_index=True)[1]]  # a group is in its first member's family
        belief = (1 / np.bincount(family)[family])[group]
        if options.model_prior is not None:
            belief = belief * _relative_prior(options, models)
        return cls(options, timeline, group, belief, family[group])

    @cached_property
    def key(self) -> str:
        """What tells it from other plans for the same data."""
        return f"{self.effort.weights_only} {self.options.model_dump_json(exclude=DATA_OPTIONS)}"

    @cached_property
    def grouped(self) -> bool:
        """See `has_members`."""
        return has_members(self.group)

    def times(self, window: Window) -> Timeline:
        """The times of `Block.training`."""
        return self.timeline[window.some_rows]

    @cached_property
    def record(self) -> Window:
        """All the training rows."""
        assert self.options.training
        return Window(np.flatnonzero(self.timeline.within(*self.options.training)))

    def parts(self, window: Window) -> list[Window]:
        """The window divided as `by` or `sliding` ask, in the order of `labels`."""
        if self.options.by:
            label = self.timeline.label(self.options.by)[window.rows]
            return [window.where(label == value, window.rows) for value in self.labels()]
        if self.options.sliding:
            days, dates = self.timeline.days[window.rows], self.timeline.days[self._dates()]
            firsts = np.searchsorted(days, dates[: len(dates) - self.options.sliding + 1], "left")
            ends = np.searchsorted(days, dates[self.options.sliding - 1 :], "right")
            earliest = window.rows[firsts[0] : ends[0]]
            return [window.where(np.arange(first, end), earliest) for first, end in zip(firsts, ends, strict=True)]
        return [window]

    def labels(self) -> np.ndarray:
        """What tells the parts apart: months or seasons from 0, or the row of each sliding window's last date."""
        if self.options.by:
            return np.unique(self.timeline.label(self.options.by)[self.record.rows])
        return self._dates()[self.options.sliding - 1 :] if self.options.sliding else np.zeros(1, int)

    def part_of(self, rows: np.ndarray) -> np.ndarray:
        """The part that forecasts each of these rows of the timeline, or -1."""
        if not self.options.by:
            return np.zeros(len(rows), int)
        return pd.Index(self.labels()).get_indexer(self.timeline.label(self.options.by)[rows])

    def _dates(self) -> np.ndarray:
        """One row for each date that counts towards a sliding window."""
        rows = self.record.rows
        rows = rows[np.unique(self.timeline.days[rows], return_index=True)[1]]
        for gap in self.options.gaps or ():
            rows = rows[~self.timeline[rows].within(gap, gap)]
        if len(rows) < (self.options.sliding or 0):
            raise InputError(f"sliding={self.options.sliding}, but only {len(rows)} dates are observed. Shorten it.")
        return rows

    def sample_weights(self, window: Window) -> np.ndarray:
        """Each row's weight. Recency weights sum to the number of equal rows that would be worth as much."""
        weights = np.ones(len(window.rows)) if window.weights is None else window.weights.astype(float)
        if self.options.half_life and weights.any():
            position = self.timeline.position[window.rows]
            recency = 0.5 ** (np.maximum(position[weights > 0].max() - position, 0) / self.options.half_life)
            weights = weights * recency * (weights * recency).sum() / (weights * recency**2).sum()
        return weights

    def equal_weights(self, active: np.ndarray) -> np.ndarray:
        """The weights (cell, model) before any data: a model's belief, split among its members. NaN where absent."""
        weights = active * self.belief
        if self.grouped:
            weights = weights / np.maximum(active @ (self.group[:, None] == self.group).astype(int), 1)
        return np.where(active, weights / np.maximum(np.einsum("ck->c", weights), 1e-300)[:, None], np.nan)


def has_members(group: np.ndarray) -> bool:
    """Whether any model has several members."""
    return bool(group.max() + 1 < len(group))


def _check_names(given: Mapping[str, object], models: Sequence[str], option: str) -> None:
    for name in given:
        if name not in models:
            raise InputError(f"{option} names {name!r}, which is not among the models. {did_you_mean(name, models)}")


def _indices(labels: Mapping[str, str], models: Sequence[str], option: str) -> np.ndarray:
    """Numbers from 0 for the labels. A model with none stands alone."""
    _check_names(labels, models, option)
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(labels.get(name, k), len(numbers)) for k, name in enumerate(models)])


def _relative_prior(options: Options, models: Sequence[str]) -> np.ndarray:
    given = options.model_prior
    if options.prior == 0 and options.weighting == "em":
        raise InputError("model_prior shares out the pseudo-counts of `prior`, which is 0 here. Set prior above 0.")
    if isinstance(given, dict):
        _check_names(given, models, "model_prior")
        given = [given.get(name, 1.0) for name in models]
    if given is None or len(given) != len(models):
        raise InputError(
            f"model_prior needs a value for each of the {len(models)} models, or a {{model: value}} mapping."
        )
    return np.array(given) / np.mean(given)
