"""Reading a run's numbers: unpacked, with fill values and markers missing and impossible values refused."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from netCDF4 import default_fillvals

from climbma.common.errors import InputError
from climbma.common.units import is_temperature, millimetres
from climbma.data.indexing import Window, distinct
from climbma.data.markers import MarkerRules, marker_rules
from climbma.data.readers.netcdf import Handle, Key, Variable
from climbma.data.source_options import Reading

log = logging.getLogger("climbma")

_TALLY: ContextVar[Counter[tuple[str, str]] | None] = ContextVar("tally", default=None)
ROUNDING_MM = 0.1  # negative rain smaller than this, in mm or mm/day, comes from rounding
_ABSURD = 1e15
_ABSURD_TEMPERATURES = (-200.0, 9000.0)
_VALUES_WORTH_A_CALL = 20_000
_SURVEY_VALUES, _SURVEY_CELLS = 200_000, 20_000
_STEPS_ALIKE = 12  # a cell that holds zero in so many steps, spread over its file, has no data


@contextmanager
def counting(tally: Counter[tuple[str, str]]) -> Iterator[None]:
    """Count the values that this thread repairs while reading, by file and sentence, and do not log them."""
    token = _TALLY.set(tally)
    try:
        yield
    finally:
        _TALLY.reset(token)


@dataclass(frozen=True)
class Decoder:
    """What the raw numbers of one variable mean."""

    dtype: np.dtype
    fills: tuple[Any, ...]
    default_fill: Any  # NetCDF's own, if the file does not declare it
    scale: float
    offset: float
    unsigned: bool
    limits: tuple[float, float]
    floor: float | None  # for rain: the least value that is taken for zero
    marker_rules: MarkerRules
    observed: bool


def decoder(
    array: Variable, reading: Reading, attrs: Mapping[str, Any], quantity: str | None, observed: bool
) -> Decoder:
    units, rain = attrs.get("units", ""), quantity == "precipitation" and not attrs.get("anomaly")
    raw = array.dtype.newbyteorder("=")
    declared = [value for key in ("_FillValue", "missing_value") for value in np.ravel(array.attrs.get(key, []))]
    declared += np.ravel([] if reading.missing_value is None else reading.missing_value).tolist()
    fills = {number for value in declared if np.isfinite(number := _number(value))}
    with np.errstate(over="ignore"):  # a fill value is often stored in another precision than the data
        fills |= {float(np.float32(fill)) for fill in fills if raw.kind == "f"}
    default = default_fillvals.get(raw.str[1:]) if raw.kind == "f" or (raw.itemsize > 1 and not fills) else None
    scale, offset = (_number(np.ravel(array.attrs.get(k, v))[0]) for k, v in (("scale_factor", 1), ("add_offset", 0)))
    floor = None
    if rain and reading.negative == "zero":
        floor = -np.inf
    elif rain and reading.negative == "refuse":
        floor = -max(ROUNDING_MM / (millimetres(units) or 1), abs(scale) if raw.kind != "f" and scale != 1 else 0)
    return Decoder(
        dtype=np.dtype(np.float32 if raw == np.float32 or raw.itemsize <= 2 else np.float64),
        fills=tuple(fills),
        default_fill=None if default in fills else default,
        scale=scale,
        offset=offset,
        unsigned=raw.kind == "i" and array.attr("_Unsigned").lower() == "true",
        limits=_ABSURD_TEMPERATURES if is_temperature(units) else (-_ABSURD, _ABSURD),
        floor=floor,
        observed=observed,
        marker_rules=marker_rules(array, attrs, quantity, scale, offset, floor) if reading.check else MarkerRules(),
    )


def _number(value: Any) -> float:
    try:
        return float(value)
    except ValueError:
        return math.nan


@dataclass(frozen=True, eq=False)
class Reader:
    """One run's values in one file, as (step, ...cells)."""

    handle: Handle
    label: str
    name: str
    decoder: Decoder
    sizes: dict[str, int]  # in the file's order of dimensions
    fixed: dict[str, int]  # the position along each dimension that is neither time nor cells
    time_dim: str | None
    lead_dim: str | None
    cell_dims: tuple[str, ...]
    chunks: dict[str, int]  # empty if any part can be read alone

    @property
    def n_leads(self) -> int:
        return self.sizes.get(self.lead_dim or "", 1)

    @property
    def time_chunk(self) -> int:
        return self.chunks.get(self.time_dim or "", 1)

    def _cost(self, window: Window) -> int:
        """How many values must be read or decompressed to get one step of a window."""
        parts = dict(zip(self.cell_dims, window, strict=True))
        sizes = {dim: self.chunks.get(dim, 1) for dim in self.sizes}
        touched = [(part.stop - 1) // sizes[dim] - part.start // sizes[dim] + 1 for dim, part in parts.items()]
        return math.prod(sizes.values()) * math.prod(touched)

    def read(self, steps: np.ndarray, window: Window) -> np.ndarray:
        """Some steps, in the order given, in a window of cells."""
        times = steps // self.n_leads
        leads = steps - times * self.n_leads
        wanted = distinct(times)
        reach = max(self.time_chunk, _VALUES_WORTH_A_CALL // self._cost(window), 1)
        groups = np.split(wanted, np.flatnonzero(np.diff(wanted) > reach) + 1)
        spans = [slice(int(group[0]), int(group[-1]) + 1) for group in groups]
        parts: dict[Any, Any] = self.fixed | dict(zip(self.cell_dims, window, strict=True))
        parts[self.lead_dim] = slice(int(leads.min()), int(leads.max()) + 1)
        keys: list[Key] = [tuple(span if dim == self.time_dim else parts[dim] for dim in self.sizes) for span in spans]
        blocks = [self.arranged(block) for block in self.handle.read(keys)]
        block = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        if block.shape[1] == 1 and len(block) == steps.size and np.all(np.diff(times) > 0):
            raw = block[:, 0]
        else:
            read = np.concatenate([np.arange(span.start, span.stop) for span in spans])
            raw = block[np.searchsorted(read, times), leads - leads.min()]
        return self._decoded(raw, steps, window)

    def arranged(self, block: np.ndarray) -> np.ndarray:
        """A block in the file's order of dimensions, as (time, lead, ...cells)."""
        kept = [dim for dim in self.sizes if dim not in self.fixed]
        block = block.transpose([kept.index(dim) for dim in (self.time_dim, self.lead_dim, *self.cell_dims) if dim])
        return block[(slice(None) if self.time_dim else None, slice(None) if self.lead_dim else None)]

    def _unpacked(self, raw: np.ndarray, count: bool = False) -> tuple[np.ndarray, float, float]:
        """Raw numbers as values, with fill values missing, and their least and greatest."""
        code = self.decoder
        low, high = _extremes(raw)
        missing = None
        for fill in (*code.fills, code.default_fill):
            if fill is not None and low <= fill <= high and (found := raw == fill).any():
                missing = found if missing is None else missing | found
                if count and fill == code.default_fill:
                    self._count(found, "values held NetCDF's default fill value, undeclared, and are missing.")
        if code.unsigned:
            raw = raw.astype(f"u{raw.itemsize}")
        packed = code.scale != 1 or code.offset != 0
        values = (raw * np.float64(code.scale) + code.offset if packed else raw).astype(code.dtype, copy=False)
        if missing is not None:
            np.copyto(values, np.nan, where=missing)
        if packed or code.unsigned or missing is not None:
            low, high = _extremes(values)
        return values, low, high

    def _spaced_steps(self, cells: Mapping[str, slice], most_steps: int) -> np.ndarray:
        """Steps from all through the file, at intervals that follow no season, as (step, ...cells)."""
        stride = math.ceil(self.sizes.get(self.time_dim or "", 1) / most_steps)
        while math.gcd(stride, 12 * 365) > 1:
            stride += 1
        parts: dict[Any, Any] = {self.time_dim: slice(None, None, stride), **self.fixed, **cells}
        parts[self.lead_dim] = slice(None, None, math.ceil(self.n_leads / 3))
        block = self.arranged(self.handle.read([tuple(parts[dim] for dim in self.sizes)])[0])
        return self._unpacked(block.reshape(-1, *block.shape[2:]))[0]

    @cached_property
    def _survey(self) -> np.ndarray:
        """The ordinary values of the file, evenly thinned. Read only once a possible marker turns up."""
        sizes = [self.sizes[dim] for dim in self.cell_dims]
        stride = math.ceil((math.prod(sizes) / _SURVEY_CELLS) ** (1 / max(len(sizes), 1)))
        cells = math.prod(math.ceil(size / stride) for size in sizes)
        values = self._spaced_steps(dict.fromkeys(self.cell_dims, slice(None, None, stride)), _SURVEY_VALUES // cells)
        return self.decoder.marker_rules.ordinary(values[np.isfinite(values)].astype(float))

    @property
    def is_blank(self) -> bool:
        """Whether a survey of the run finds no value."""
        return not self._survey.size

    @cached_property
    def _range_holds(self) -> bool:
        return self.decoder.marker_rules.range_holds(self._survey, f"{self.label}: {self.name!r}")

    @cached_property
    def _deepest_dip(self) -> float:
        """How far below zero a statistical model's rain may go. Markers have few values, and anomalies are common."""
        negative = self._survey[self._survey < (self.decoder.floor or 0)]
        dips = not self.decoder.observed and np.unique(negative).size >= 5 and negative.size < 0.15 * self._survey.size
        return -float(self._survey.max()) if dips else 0

    def _marked(self, values: np.ndarray, low: float, high: float, window: Window) -> Iterator[tuple[np.ndarray, str]]:
        """Where values stand for missing data, each time with a sentence that says so."""
        own = self.decoder.marker_rules
        if (own.outside(low) or own.outside(high)) and self._range_holds:
            yield own.outside(values), "values outside the valid_range are missing."
        for marker, margin in own.markers:
            if own.lies_in(marker, low, high) and (found := own.equal(values, marker)).any():  # noqa: SIM102
                if own.is_marker(marker, margin, self._survey):
                    yield found, f"values of {marker:g}, far from all others, are missing."
        for blank in own.blanks:
            if own.lies_in(blank, low, high) and (found := own.equal(values, blank)).any():
                yield (
                    found & self._without_data(blank, window),
                    f"values of {blank:g} stand for no data, and are missing.",
                )

    def _without_data(self, blank: float, window: Window) -> np.ndarray | bool:
        """In which cells a value such as 0 stands for no data: all if it is 0 K, else those that hold nothing else."""
        own = self.decoder.marker_rules
        others = self._survey[~own.equal(self._survey, blank)]
        if others.size and others.min() > blank + 150:
            return True
        if not self.cell_dims or not own.is_heaped(blank, self._survey):
            return False
        steps = self._spaced_steps(dict(zip(self.cell_dims, window, strict=True)), _STEPS_ALIKE)
        return np.all(own.equal(steps, blank) | np.isnan(steps), axis=0)

    def _decoded(self, raw: np.ndarray, steps: np.ndarray, window: Window) -> np.ndarray:
        code = self.decoder
        values, low, high = self._unpacked(raw, count=True)
        with np.errstate(over="ignore", invalid="ignore"):
            for found, sentence in self._marked(values, low, high, window):
                if found.any():
                    self._count(found, sentence)
                    np.copyto(values, np.nan, where=found)
                    low, high = _extremes(values)
        if low <= code.limits[0] or high >= code.limits[1]:
            value, place = self._first((values <= code.limits[0]) | (values >= code.limits[1]), values, steps, window)
            raise InputError(
                f"{self.label}: {self.name!r} is {value:.7g} at {place}, which cannot be real. If it marks missing "
                f"data, give the source `missing_value: {value:.7g}`."
            )
        if code.floor is not None and low < 0:
            if low < code.floor and low < self._deepest_dip:
                value, place = self._first(values == low, values, steps, window)
                raise InputError(
                    f"{self.label}: {self.name!r} is precipitation, but is {value:.7g} at {place}: too negative for "
                    f"rounding. Give the source `missing_value: {value:.7g}` if that marks missing data, "
                    "`anomaly: true` if the values are anomalies, or `negative: zero` or `negative: keep`."
                )
            self._count(values < 0, "negative values of precipitation were set to zero.")
            np.maximum(values, 0, out=values)
        return values

    def _count(self, found: np.ndarray, sentence: str) -> None:
        if (tally := _TALLY.get()) is None:
            log.info("%s: %s %s", self.label, f"{np.count_nonzero(found):,}", sentence)
        else:
            tally[self.label, sentence] += int(np.count_nonzero(found))

    def _first(self, wrong: np.ndarray, values: np.ndarray, steps: np.ndarray, window: Window) -> tuple[float, str]:
        """The first wrong value, and its position in the file."""
        step, *cell = np.unravel_index(wrong.argmax(), wrong.shape)
        index: dict[Any, Any] = dict(
            zip((self.time_dim, self.lead_dim), divmod(steps[step], self.n_leads), strict=True)
        )
        index |= self.fixed | {dim: part.start + i for dim, part, i in zip(self.cell_dims, window, cell, strict=True)}
        return float(values[(step, *cell)]), "index " + ", ".join(f"{dim}={index[dim]}" for dim in self.sizes)


def _extremes(values: np.ndarray) -> tuple[float, float]:
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
