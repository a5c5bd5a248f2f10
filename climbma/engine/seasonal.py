"""Takes each cell's own climate out of the training rows, and puts it back into forecasts."""

from typing import NamedTuple

import numpy as np

from climbma.common.timeline import Timeline
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.kernels import cycle

LONG_RECORD = 5.5  # years, from which twelve separate means are worth their noise
DRY_FLOOR = 0.1  # of the wettest month's mean: the least that a ratio is taken to
# A month that hardly varied, or was dry by chance, must not blow a new forecast up. As the share of a model's values
# that are dry goes from 0 to 0.1, the floor of its monthly spreads goes from 0.2 to 0.8 of the year's.
MODEL_SCALE_FLOOR = (0, 0.1), (0.2, 0.8)
# A cycle of 1 term is a mean, and of 12 the monthly means. Others are annual harmonics, with diurnal ones or not.
HARMONICS = {7: (3, False), 13: (6, False), 11: (3, True), 17: (6, True)}
PARAMETERS = {
    "obs_cycle": Parameter(("cycle_term",), "terms of the observed seasonal cycle", "fitted"),
    "obs_scale": Parameter(("cycle_month",), "observed spread in each calendar month"),
    "model_cycle": Parameter(("model", "cycle_term"), "terms of the model's seasonal cycle", "fitted"),
    "model_scale": Parameter(("model", "cycle_month"), "the model's spread in each calendar month"),
}


class Anomalies(NamedTuple):
    """A cycle, and what is left of each value once the cycle of the other years is taken away."""

    terms: np.ndarray  # (..., term)
    scale: np.ndarray  # (..., month)
    anomaly: np.ndarray  # (..., time)
    own_scale: np.ndarray  # (..., time): the scale without that value


def count_terms(plan: Plan, training: Timeline) -> int:
    """The form of the cycle, known by its number of terms: see `HARMONICS`."""
    if plan.timeline.unit in ("year", "step"):
        return 1
    long = training.years >= LONG_RECORD
    if plan.options.bounded or (plan.timeline.unit == "month" and (long or len(set(training.month)) < 9)):
        return 12
    return (13 if long else 7) + (4 if plan.timeline.subdaily else 0)


def terms_for(window: Window, plan: Plan) -> int:
    """The number of terms of a window's cycle: 0 if none is removed."""
    return count_terms(plan, plan.timeline[window.whole_rows]) if plan.options.anomalies else 0


def _basis(timeline: Timeline, terms: int) -> np.ndarray:
    return timeline.harmonics(*HARMONICS[terms]) if terms in HARMONICS else np.empty((0, len(timeline)))


class _Cycle(NamedTuple):
    """The cycles of some series. Tables are (month, series)."""

    terms: np.ndarray  # (term, series)
    values: np.ndarray  # (series, time): the series, less any harmonics
    centre: np.ndarray  # a value's anomaly from the other years is its distance from this, times `factor`
    factor: np.ndarray
    squares: np.ndarray  # the shrunk sum of squared anomalies, and their shrunk count
    weight: np.ndarray
    scale: np.ndarray
    unit: np.ndarray  # (series,): the variance that a scale of 1 stands for; 0 if there is nothing but the cycle


def _fit(x: np.ndarray, timeline: Timeline, terms: int, plan: Plan) -> _Cycle:
    """Amounts are taken as ratios to their month's mean, since their spread grows with it.

    Without `over`, scales have a mean square near 1, so that standardised anomalies keep their units.
    """
    values, basis = x.reshape(-1, x.shape[-1]), _basis(timeline, terms)
    if len(basis):
        given, values, found = values, np.empty_like(values), np.empty((len(values), terms))
        cycle.remove_harmonics(given, basis, timeline.year_bounds, found, values)
    sums = np.empty((3, 1 if terms == 1 else 12, len(values)))
    cycle.month_sums(values, *timeline.by_bin(terms), sums)
    count, mean, squares = sums
    ratios, per_year = plan.options.bounded and not len(basis), 4.0 if plan.timeline.unit == "day" else 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(basis) or (ratios and terms > 1):
            found, centre, factor = (found.T, 0 * count, 1 + 0 * count) if len(basis) else _shrunk_means(*sums)
            squares = (squares + np.where(count > 0, count * (mean - centre) ** 2, 0)) * factor**2
        else:
            count[count < 2] = 0
            found, centre, factor = mean, mean, count / (count - 1)
            squares *= factor**2
        size, rounding = count.sum(0), (1e-6 if len(basis) else 1e-13) * np.fmax.reduce(np.abs(found))
        variance = squares.sum(0) / size
        variance = np.where(variance > rounding**2, variance, 0)
        level, least = np.ones_like(count), np.zeros_like(size)
        if ratios:  # a few wet values can be close by chance, so no month may be far steadier than the year
            level = np.fmax(found, DRY_FLOOR * np.fmax.reduce(found, initial=0)) ** 2
            least = 0.3 * (squares / level).sum(0) / size
        cycle.shrunk_squares(count, squares, level, least, per_year, shrunk := np.empty_like(count))
        weight, unit = count + cycle.SHRINKAGE * per_year, (variance > 0) * 1.0 if plan.options.over else variance
        scale = np.sqrt((shrunk / weight + 1e-18 * variance) / unit)
    if not (variance.all() and count.all()):
        scale, factor = (np.where(count > 0, a, np.nan) for a in (np.where(unit > 0, scale, 1), factor * (unit > 0)))
    return _Cycle(found, values, centre, factor, shrunk, weight, scale, unit)


def _shrunk_means(count: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each month borrows from its neighbours, since it may have few wet values or none. Also `_Cycle`'s next tables.

    It borrows as many values as the relative variance within months is times that of months about their neighbours.
    """
    sums, size, seen = np.where(count > 0, count * mean, 0), count.sum(0), np.count_nonzero(count, 0)
    half_mean = 0.5 * sums.sum(0) / size
    floor = half_mean + 1e-300  # what keeps ratios to a dry month's mean in bounds
    near = np.roll(count, 1, 0) + np.roll(count, -1, 0) + 0.5
    lent = (np.roll(sums, 1, 0) + np.roll(sums, -1, 0) + half_mean) / near
    between = np.nansum(((mean - lent) / (0.5 * (mean + lent) + floor)) ** 2, 0)
    noise = np.where(count > 0, 1 / count + 1 / near, 0).sum(0)
    within = np.where(size > seen + 2, np.nansum(squares / (mean + floor) ** 2, 0) / (size - seen), between)
    borrowed = np.where(within > 0, within / np.fmax((between - within * noise) / seen, 0.1 * within), 1e-13)
    terms = (sums + borrowed * lent) / (count + borrowed)
    return terms, np.where(count > 1, terms, lent), np.where(count > 1, (count + borrowed) / (count - 1 + borrowed), 1)


def _by_series(table: np.ndarray, x: np.ndarray) -> np.ndarray:
    return table.T.reshape(*x.shape[:-1], len(table))


def _by_month(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values.reshape(-1, values.shape[-1]).T)


def fit_cycle(x: np.ndarray, timeline: Timeline, terms: int, plan: Plan) -> Anomalies:
    """The cycle of each series in (cell, time) or (cell, model, time). Only the former gets `own_scale`."""
    found, bins = _fit(x, timeline, terms, plan), timeline.bins(terms)
    anomaly, own_scale = np.empty_like(found.values), np.empty((0, x.shape[-1]))
    cycle.standardise(found.values, bins, found.centre, found.factor, anomaly)
    if x.ndim == 2:
        cycle.own_scales(anomaly, bins, found.squares, found.weight, found.unit, own_scale := np.empty_like(x))
    return Anomalies(_by_series(found.terms, x), _by_series(found.scale, x), anomaly.reshape(x.shape), own_scale)


def model_anomalies(f: np.ndarray, timeline: Timeline, observed: Anomalies, plan: Plan) -> tuple[np.ndarray, Params]:
    """The models' standardised anomalies, and the parameters of their cycles and the observations'. f is overwritten.

    Where the slope is held at 1, models take the observed scale.
    """
    terms = observed.terms.shape[-1]
    found = _fit(f, timeline, terms, plan)
    if plan.options.bias in ("additive", "none"):
        scale = observed.scale.T.clip(1e-30).repeat(f.shape[1], 1) + 0 * found.scale
    else:
        typical = np.sqrt((np.fmax(found.scale, 0) ** 2).sum(0) / np.isfinite(found.scale).sum(0).clip(1))
        zeros = (f == 0).mean(-1).ravel() if plan.options.bounded else 0.0
        scale = np.maximum(found.scale, np.interp(zeros, *MODEL_SCALE_FLOOR) * typical)
    cycle.standardise(found.values, timeline.bins(terms), found.centre, found.factor / scale, found.values)
    params = {
        "obs_cycle": observed.terms,
        "obs_scale": observed.scale,
        "model_cycle": _by_series(found.terms, f),
        "model_scale": _by_series(scale, f),
    }
    return found.values.reshape(f.shape), params


def new_anomalies(x: np.ndarray, timeline: Timeline, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Turn new model output into standardised anomalies, in place. Returns the observed cycle and scale then."""
    terms, values = params["obs_cycle"].shape[-1], x.reshape(-1, x.shape[-1])
    bins, basis, factor = timeline.bins(terms), _basis(timeline, terms), 1 / _by_month(params["model_scale"])
    if len(basis):
        cycle.subtract_harmonics(values, basis, params["model_cycle"].reshape(-1, terms))
    cycle.standardise(values, bins, 0 * factor if len(basis) else _by_month(params["model_cycle"]), factor, values)
    return cycle_at(params["obs_cycle"], timeline), params["obs_scale"][:, bins]


def cycle_at(terms: np.ndarray, timeline: Timeline) -> np.ndarray:
    """A cycle (cell, term) at these times."""
    basis = _basis(timeline, terms.shape[-1])
    if not len(basis):
        return terms[:, timeline.bins(terms.shape[-1])]
    return sum((terms[:, i, None] * wave for i, wave in enumerate(basis)), np.zeros(1))
