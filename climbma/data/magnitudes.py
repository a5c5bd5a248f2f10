"""Samples of the inputs' values, to catch wrong units or signs before a bias correction hides them."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from climbma.common.errors import InputError
from climbma.common.units import conversion, is_temperature, millimetres
from climbma.data.indexing import Window, distinct, window_shape
from climbma.data.space.target_grid import TargetGrid
from climbma.data.terms import Read, Terms, file_reads
from climbma.data.values import counting

SMALL = 100_000  # a run with so few values is read whole
_SAMPLE = 2_000_000
_STEPS = 24
_QUICK_CELLS, _SAMPLE_CELLS = 10_000, 250_000
_GROSS_KELVIN, _GROSS_RAIN, _GROSS_OTHER = 40, 15, 50
_TENFOLD, _LIKELY_TENFOLD = 7, 5  # ten, less what a bias may hide of it; more so if only the larger input lacks units
_ONE_SIGN = 0.8
_GOLDEN_RATIO = 0.618034  # its multiples spread evenly and follow no season


class Summary(NamedTuple):
    """Of the valid values of a sample. `positive` and `negative` are shares of those that are not zero."""

    mean: float
    sd: float
    positive: float
    negative: float
    n: int

    @property
    def size(self) -> float:
        return math.hypot(self.mean, self.sd)

    @property
    def sign(self) -> int:
        """1 or -1 if there are enough values and nearly all have that sign, else 0."""
        return (self.positive > _ONE_SIGN) - (self.negative > _ONE_SIGN) if self.n >= 12 else 0


@dataclass(frozen=True, eq=False)
class Sampler:
    """Reads one step of an input (`quick`) or a wider sample (`sample`), in the ensemble's units."""

    label: str
    variable: str
    units: str
    whole: bool
    one: list[tuple[Read, Window]]
    many: list[tuple[Read, Window]]

    @cached_property
    def quick(self) -> Summary:
        return _summary(self.one)

    @cached_property
    def sample(self) -> Summary:
        if self.whole:
            return self.quick
        with counting(Counter()):
            return _summary(self.many)


def _summary(parts: list[tuple[Read, Window]]) -> Summary:
    thinned = []
    for read, window in parts:
        values = read.converted(window, read.reader.decoder.dtype)
        thinned.append(values.ravel()[:: max(values.size // 20_000, 1) | 1].astype(float))
    values = np.concatenate(thinned)
    values = values[~np.isnan(values)]
    if not values.size:
        return Summary(math.nan, math.nan, 0, 0, 0)
    shares = (float(np.sum(side) / max(np.count_nonzero(values), 1)) for side in (values > 0, values < 0))
    return Summary(float(values.mean()), float(values.std()), next(shares), next(shares), values.size)


def sampler(terms: Terms, target: TargetGrid) -> Sampler:
    """A sampler of some terms of one run. Which values it reads does not depend on how the files are chunked."""
    run = terms.run
    segment = run.segments[run.segment[terms.step[0]]]
    cells = math.prod(window_shape(target.cell_map(segment).window))
    n, files = terms.step.size, distinct(run.segment[terms.step]).size if len(run.segments) > 1 else 1
    whole = n * cells <= SMALL and files <= 3
    count = min(n, max(_SAMPLE // cells, _STEPS)) if files <= _STEPS else min(n, _STEPS)

    def parts(which: slice | np.ndarray, most_cells: int) -> list[tuple[Read, Window]]:
        share = most_cells / target.grid.size
        return [(read, _middle(target.cell_map(own).window, share)) for own, read in file_reads(terms.take(which))]

    one = parts(slice(None), SMALL) if whole else parts(slice(1), _QUICK_CELLS)
    many = [] if whole else parts(distinct((np.arange(count) * _GOLDEN_RATIO % 1 * n).astype(int)), _SAMPLE_CELLS)
    return Sampler(segment.label, segment.attrs["variable"], segment.units, whole, one, many)


def _middle(window: Window, share: float) -> Window:
    """The middle of a window, with about a given share of its cells."""
    margin = max(1 - share ** (1 / max(len(window), 1)), 0) / 2
    cuts = [int((part.stop - part.start - 1) * margin) for part in window]
    return tuple(slice(part.start + cut, part.stop - cut) for part, cut in zip(window, cuts, strict=True))


@dataclass(frozen=True, eq=False)
class MagnitudeCheck:
    """Refuses a model of another size or sign than the reference. One step of each clears most models."""

    model: Sampler
    reference: Sampler
    units: str
    quantity: str | None
    anomalies: bool

    @property
    def _is_temperature(self) -> bool:
        return is_temperature(self.units) or (not self.units and self.quantity == "temperature")

    def _gap(self, own: Summary, other: Summary) -> float:
        """How far apart two summaries are; 1 is gross."""
        if self._is_temperature:
            return abs(own.mean - other.mean) * (conversion(self.units, "K")[0] if self.units else 1) / _GROSS_KELVIN
        limit = _GROSS_OTHER
        if self.quantity == "precipitation":
            sizes = abs(own.mean), abs(other.mean)
            limit = 100 if self._is_arid(own, other) else _GROSS_RAIN  # models can be tens of times too wet in a desert
        elif abs(other.mean) < other.sd / 2 and abs(own.mean) > 2 * own.sd:
            return 0  # anomalies beside absolute values
        else:
            sizes = own.size, other.size
        return abs(math.log(sizes[0] / sizes[1], limit)) if min(sizes) > 0 else math.nan

    def _is_arid(self, own: Summary, other: Summary) -> bool:
        """Whether both have under 1 mm a day."""
        scale = (millimetres(self.units) or math.nan) if self.units else 1
        return bool(max(abs(own.mean), abs(other.mean)) * scale < 1)

    def _is_tenfold(self, own: Summary, other: Summary) -> bool:
        """Whether values without units seem to be in tenths, or in tens, of the other input's."""
        if (self.model.units and self.reference.units) or self.anomalies or min(own.n, other.n) < 12:
            return False
        if self._is_temperature:
            return max(own.sd, other.sd) > max(_TENFOLD * min(own.sd, other.sd), 8) and min(own.sd, other.sd) > 0
        if own.sign * other.sign <= 0 or (self.quantity == "precipitation" and self._is_arid(own, other)):
            return False
        small, large = sorted((own, other), key=lambda summary: abs(summary.mean))
        limit = _LIKELY_TENFOLD if (self.model if small is own else self.reference).units else _TENFOLD
        return abs(large.mean) > limit * abs(small.mean) and large.sd >= 3 * small.sd

    def _is_opposite(self, own: Summary, other: Summary) -> bool:
        """Whether the two count a flux in opposite directions. Without units they might be degC, unless they mirror."""
        mirrored = abs(own.mean + other.mean) < 0.2 * abs(own.mean - other.mean)
        return (
            own.sign * other.sign < 0 and not (self._is_temperature or self.anomalies) and bool(self.units or mirrored)
        )

    def __call__(self) -> bool:
        """Whether the reference turns out to hold anomalies."""
        model, reference = self.model, self.reference
        same_sign = self._is_temperature or model.quick.mean * reference.quick.mean > 0
        if model.units and reference.units and same_sign and self._gap(model.quick, reference.quick) < 0.4:
            return False
        own, other = model.sample, reference.sample
        gross = self._gap(own, other) > 1
        in_kelvin = self._is_temperature and not (self.units and conversion(self.units, "K")[1])
        could_be_celsius = abs(own.mean - 273.15 - other.mean) < 6
        if gross and in_kelvin and own.mean > 180 and abs(other.mean) < 3 and other.sd < 5 and not could_be_celsius:
            return True
        if gross or self._is_tenfold(own, other):
            fix = (
                f"Their standard deviations are {own.sd:.3g} and {other.sd:.3g}. The units of one are wrong: give its "
                'source the true ones, as in {"path": ..., "units": ...}; tenths are "0.1 mm/day". For anomalies give '
                "`anomaly: true`, and if both are right, `check: false`."
            )
        elif self._is_opposite(own, other):
            fix = (
                "They have opposite signs, as when one counts a flux upward and the other downward. Multiply one by "
                "-1, or if both are right, give its source `check: false`."
            )
        else:
            return False
        said = f"read as {model.units!r}" if model.units else "which has no units"
        raise InputError(
            f"{model.label}: {model.variable!r}, {said}, averages about {own.mean:.4g} {self.units}".rstrip()
            + f", but {reference.variable!r} in {reference.label} averages about {other.mean:.4g} {self.units}".rstrip()
            + f". {fix}"
        )
