"""A glance at the models' values and the observations', to catch wrong units before a bias correction hides them."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from climbma.common.errors import InputError
from climbma.common.units import conversion, is_depth, is_temperature, is_water_rate
from climbma.data.blocks import Read, Target, Terms, reads
from climbma.data.values import counting

SMALL = 100_000  # a run with so few values is read whole
CHEAP = 300_000  # a step that takes more values than this to decompress is not read while opening
_SAMPLE = 2_000_000
_STEPS = 24
_MOST_PER_STEP = 8_000_000
_GROSS_KELVIN, _GROSS_RAIN, _GROSS_OTHER = 40, 15, 50


@dataclass(frozen=True, eq=False)
class Probe:
    """A way to one step of an input, and to a wider sample, in the ensemble's units."""

    label: str
    variable: str
    units: str
    cost: int
    whole: bool
    one: list[tuple[Read, tuple[slice, ...]]]
    many: list[tuple[Read, tuple[slice, ...]]]

    @cached_property
    def glance(self) -> tuple[float, float]:
        return _summary(self.one)

    @cached_property
    def sample(self) -> tuple[float, float]:
        if self.whole:
            return self.glance
        with counting(Counter()):
            return _summary(self.many)


def _summary(parts: list[tuple[Read, tuple[slice, ...]]]) -> tuple[float, float]:
    """The mean and standard deviation of the valid values."""
    count, total, squares = 0, 0.0, 0.0
    for read, window in parts:
        values = read.converted(window, read.reader.decoder.dtype)
        values = values.ravel()[:: max(values.size // 20_000, 1) | 1].astype(float)
        values = values[~np.isnan(values)]
        count, total, squares = count + values.size, total + values.sum(), squares + np.square(values).sum()
    if not count:
        return math.nan, math.nan
    return total / count, math.sqrt(max(squares / count - (total / count) ** 2, 0))


def probe(terms: Terms, target: Target) -> Probe:
    """A probe of some terms of one run."""
    run = terms.run
    piece = run.pieces[run.piece[terms.step[0]]]
    cost = piece.reader.cost(target.placement(piece).window)
    cells = math.prod(part.stop - part.start for part in target.placement(piece).window)
    n, files = terms.step.size, np.unique(run.piece[terms.step]).size
    whole = n * cells <= SMALL and cost * math.ceil(n / piece.reader.time_chunk) <= CHEAP and files <= 3
    count = min(n, max(_SAMPLE // cost, _STEPS)) if files <= _STEPS else min(n, _STEPS)
    spread = np.unique((np.arange(count) * 0.618034 % 1 * n).astype(int))  # spaced so as to follow no season

    def parts(which: slice | np.ndarray) -> list[tuple[Read, tuple[slice, ...]]]:
        return [(read, _narrowed(read, target.placement(own).window)) for own, read in reads(terms.take(which))]

    one = parts(slice(None) if whole else slice(1))
    return Probe(piece.label, piece.attrs["variable"], piece.units, cost, whole, one, [] if whole else parts(spread))


def _narrowed(read: Read, window: tuple[slice, ...]) -> tuple[slice, ...]:
    """The middle of a window, where a file's chunks would make one step of all of it cost most of the file."""
    while (
        read.reader.cost(window) > _MOST_PER_STEP
        and max(part.stop - part.start for part in window or [slice(0, 0)]) > 3
    ):
        window = tuple(slice(p.start + (p.stop - p.start) // 4, p.stop - (p.stop - p.start) // 4) for p in window)
    return window


@dataclass(frozen=True, eq=False)
class Comparison:
    """Refuses a model whose values are of another size than the reference's. One step of each clears most models."""

    model: Probe
    reference: Probe
    units: str
    quantity: str | None

    @property
    def _is_temperature(self) -> bool:
        return is_temperature(self.units) or (not self.units and self.quantity == "temperature")

    def _gap(self, own: tuple[float, float], other: tuple[float, float]) -> float:
        """How far apart two summaries are; 1 is gross."""
        if self._is_temperature:
            return abs(own[0] - other[0]) * (conversion(self.units, "K")[0] if self.units else 1) / _GROSS_KELVIN
        limit = _GROSS_OTHER
        if self.quantity == "precipitation":
            sizes = abs(own[0]), abs(other[0])
            to = "mm/day" if is_water_rate(self.units) else "mm" if is_depth(self.units) else None
            arid = to and max(sizes) * conversion(self.units, to, {"season": 91})[0] < 1
            limit = 100 if arid else _GROSS_RAIN  # models can be tens of times too wet in a desert
        elif abs(other[0]) < other[1] / 2 and abs(own[0]) > 2 * own[1]:
            return 0  # anomalies beside absolute values
        else:
            sizes = math.hypot(*own), math.hypot(*other)
        return abs(math.log(sizes[0] / sizes[1], limit)) if min(sizes) > 0 else math.nan

    def __call__(self) -> bool:
        """Whether the reference turns out to hold anomalies."""
        if self._gap(self.model.glance, self.reference.glance) < 0.4:
            return False
        own, other = self.model.sample, self.reference.sample
        if not self._gap(own, other) > 1:
            return False
        in_kelvin = self._is_temperature and not (self.units and conversion(self.units, "K")[1])
        could_be_celsius = abs(own[0] - 273.15 - other[0]) < 6
        if in_kelvin and own[0] > 180 and abs(other[0]) < 3 and other[1] < 5 and not could_be_celsius:
            return True
        model, reference = self.model, self.reference
        said = f"read as {model.units!r}" if model.units else "which has no units"
        raise InputError(
            f"{model.label}: {model.variable!r}, {said}, averages about {own[0]:.4g} {self.units}".rstrip()
            + f", but {reference.variable!r} in {reference.label} averages about {other[0]:.4g} {self.units}".rstrip()
            + '. The units of one are wrong: give its source the true ones, as in {"path": ..., "units": ...}. For '
            "anomalies give `anomaly: true`, and if both are right, `check: false`."
        )
