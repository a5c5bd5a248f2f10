"""The change in the mean between two periods, as a mixture of the models' own changes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from climbma.bma.cells import Outputs, map_cells
from climbma.bma.distribution import Distribution
from climbma.bma.inputs import model_names
from climbma.bma.mixture import Mixture
from climbma.bma.options import Options
from climbma.bma.parameters import CARRIED, CORE_DIMS
from climbma.bma.plan import Params
from climbma.bma.projection import climate, family, history
from climbma.bma.timeline import Timeline
from climbma.common.errors import InputError
from climbma.common.units import conversion, convert, is_temperature, is_water_rate

if TYPE_CHECKING:
    from climbma.bma.fitted import Fit

RANGES = (0.05, 0.17, 0.5, 0.83, 0.95)
COVERAGE = 0.8  # of a period's years: with fewer, a model is left out
TRACE = 0.001  # mm/day: a change from less rain than this has no percentage
_CLIMATE = ("slope", "model_ratio", "obs_cycle", "obs_scale", "model_cycle", "model_scale", "model_history")


class Change(Mixture):
    """A `Mixture` of changes, and the models' own that it is made of."""

    def models(self) -> xr.DataArray:
        """Each model's change (model, ...cells), after `constrain`. NaN for a model that lacks a period."""
        return self._named(self._components()["change"], "model_change", "each model's value")

    def agreement(self) -> xr.DataArray:
        """The share of the weight on models whose change has the sign of the mean change."""
        change, shares = self._components().values()
        agreeing = shares.where(np.sign(change) == np.sign((shares * change).sum("model")), 0).sum("model")
        return self._named(agreeing.where(change.notnull().any("model")), "agreement", "agreement on the sign", "1")

    def unweighted(self) -> "Change":
        """The reference: every model counts the same, with no families and no constraint. Its members count once."""
        inputs, present = self._inputs, self._inputs["weights"].notnull()
        nothing = 0 * inputs["weights"]
        equal = {"weights": present / inputs["runs"], "prior_weights": 1 / inputs["multiplicity"]}
        equal = {name: values + nothing for name, values in equal.items()}
        equal |= {"response_error": nothing, "constraint_error": nothing}
        return Change(inputs | equal, ("model",), _build, self.attrs, self._timeless)

    def summary(self, quantiles: Sequence[float] = RANGES) -> xr.Dataset:
        """What a recipe's change.nc holds.

        `mean`, `std`, `quantiles`, `agreement` and `model_change`, and the unweighted `equal_mean` and
        `equal_quantiles`. The default levels bound the very likely and likely ranges.
        """
        levels, equal = sorted(set(quantiles)), self.unweighted()
        parts = [self.mean(), self.std(), self.quantile(levels), self.agreement(), self.models()]
        for part in (equal.mean(), equal.quantile(levels)):
            name = f"{part.attrs['long_name']}, with equal weights"
            parts.append(part.rename(f"equal_{part.name}").assign_attrs(long_name=name))
        return xr.Dataset({part.name: part for part in parts}, attrs=self.attrs)

    def _components(self) -> xr.Dataset:
        found = map_cells(_components, self._inputs, self._core)
        return found.isel(time=0) if self._timeless else found

    def _at(self, method: str, x: xr.DataArray) -> xr.DataArray:
        units = self.attrs.get("units")
        if units and not self.attrs["percent"]:
            x = convert(x, units, difference=True)
        return super()._at(method, x.drop_attrs(deep=False))


class Periods(NamedTuple):
    """What is the same in all cells."""

    times: Timeline
    rows: list[np.ndarray]  # the scenario's, for each part of the fit
    baseline: np.ndarray
    period: np.ndarray
    kept: np.ndarray  # the baseline years that the fit holds
    percent: bool
    yearly: bool  # each year of the period on its own
    trace: float
    options: Options


def years_from(given: Any, name: str) -> np.ndarray:
    """All the years from a first to a last."""
    try:
        first, last = (float(year) for year in ((given.start, given.stop) if isinstance(given, slice) else given))
    except (TypeError, ValueError):
        first = last = np.nan
    if not (first % 1 == last % 1 == 0 and 0 < first <= last < 10_000):
        raise InputError(f"{name} must be a first and a last year, as in (1995, 2014), not {given!r}.")
    return np.arange(int(first), int(last) + 1)


def conformed(fit: "Fit", scenario: Any) -> tuple[xr.DataArray, list[str]]:
    """A scenario as `Fit.conform` gives it. Those of a {name: scenario} mapping are joined along `scenario`."""
    if not isinstance(scenario, Mapping) or isinstance(scenario, xr.Dataset):
        return fit.conform(scenario)
    if not scenario:
        raise InputError("The mapping of scenarios is empty. Give {name: model output}.")
    arrays, absent = zip(*(fit.conform(array) for array in scenario.values()), strict=True)
    joined = xr.concat(arrays, "scenario", join="outer", coords="minimal", compat="override")
    return joined.assign_coords(scenario=list(map(str, scenario))), sorted(set().union(*absent))


def change(fit: "Fit", scenario: Any, baseline: Any, period: Any, percent: bool, yearly: bool = False) -> Change:
    """See `Fit.change`. With `yearly`, each of the scenario's years takes the place of the period, along `time`."""
    options, attrs = fit.options, fit.params.attrs
    if options.kind != "projection":
        raise InputError(
            "change needs a projection, but this fit has kind='forecast': it paired the models' years with the "
            "observed ones, which shrinks their change. For free-running models, refit with kind='projection'."
        )
    if percent and (is_temperature(attrs.get("units", "1")) or attrs.get("anomaly")):
        raise InputError(
            "A temperature or an anomaly has no true zero, so its change has no percentage. Drop `percent`."
        )
    scenario, absent = conformed(fit, scenario)
    times = Timeline.of(scenario["time"])
    if not times.calendar:
        raise InputError("change needs years or dates along the scenario's 'time', but it holds positions.")
    fit.check_times(times)
    baseline, period = years_from(baseline, "baseline"), years_from(period, "period")
    part, parts = fit.part_of(times), fit.params.sizes.get(options.by, 1)
    rows = [history.whole_years(times, np.flatnonzero(part == index), options) for index in range(parts)]
    held = history.years_of(times, options)[np.concatenate(rows)]
    _check_coverage("period", period, held, f"the scenario holds {_span(held)}")
    period = np.arange(held.min(), held.max() + 1) if yearly else period
    kept = _kept_years(fit, times, baseline, held)

    params = fit.params[[name for name in _CLIMATE if name in fit.params]]
    params = params.sel(history_year=kept) if len(kept) else params.drop_dims("history_year", errors="ignore")
    params = params.rename({options.by: "part"}).drop_vars("part") if options.by else params.expand_dims("part")
    units = attrs.get("units", "1")
    trace = TRACE * conversion("mm/day", units, {"season": 91})[0] if percent and is_water_rate(units) else 0.0
    reduce = partial(_changes, Periods(times, rows, baseline, period, kept, percent, yearly, trace, options))
    inputs = {"f": scenario} | {str(name): array for name, array in params.items()}
    found = map_cells(reduce, inputs, (*CORE_DIMS, "time"))
    found = (
        found.rename(part=options.by).assign_coords(fit.params[options.by].coords) if options.by else found.isel(part=0)
    )
    subject = attrs.get("long_name") or attrs.get("variable")
    attrs = {key: attrs[key] for key in (*CARRIED, "kind", "training_period") if key in attrs} | {
        "long_name": f"Change in {subject}" if subject else "Change",
        "family": "normal",
        "baseline": f"{baseline[0]}-{baseline[-1]}",
        "period": f"{period[0]}-{period[-1]}",
        "percent": int(percent),
    }
    attrs |= ({"units": "%"} if percent else {}) | ({"absent_models": ", ".join(absent)} if absent else {})
    found = found.rename(changed_year="time").assign_coords({"time": period} if yearly else {})
    groups = [(options.groups or {}).get(name, k) for k, name in enumerate(model_names(fit.weights))]
    inputs = {name: found[name] for name in ("f", "noise", "observed_noise")}
    inputs["runs"] = xr.DataArray([float(groups.count(group)) for group in groups], dims="model")
    return Change(inputs | {name: fit.params[name] for name in family.FITTED}, ("model",), _build, attrs, not yearly)


def _kept_years(fit: "Fit", times: Timeline, baseline: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The baseline years that the fit can supply: none, if its yearly means are of other months than the scenario's."""
    years = fit.params["history_year"].values if "history_year" in fit.params.coords else np.zeros(0, int)
    holds = f"the scenario holds {_span(held)}, and the fit {_span(years)}"
    if not fit.options.by and fit.params.attrs.get("months", "") not in ("", history.months_of(times)):
        years, holds = years[:0], f"the scenario holds {_span(held)}, and the fit's years are means of other months"
    _check_coverage("baseline", baseline, np.concatenate([held, years]), holds)
    return np.intersect1d(years, baseline)


def _check_coverage(name: str, wanted: np.ndarray, held: np.ndarray, holds: str) -> None:
    if np.isin(wanted, held).mean() < COVERAGE:
        raise InputError(
            f"The {name} is {wanted[0]} to {wanted[-1]}, but {holds}. Add the models' other years to the scenario, "
            f"or choose a {name} that is at least {COVERAGE:.0%} covered."
        )


def _span(years: np.ndarray) -> str:
    years = np.unique(years)
    runs = np.split(years, np.flatnonzero(np.diff(years) > 1) + 1) if len(years) else []
    return " and ".join(f"{run[0]} to {run[-1]}" for run in runs[:3]) + "..." * (len(runs) > 3) or "no whole year"


def _changes(periods: Periods, arrays: Params, shape: tuple[int, ...]) -> Outputs:
    f = arrays.pop("f")
    parts = [_change(periods, f, rows, history.one_part(arrays, index)) for index, rows in enumerate(periods.rows)]
    dims = {"f": ("part", "model", "changed_year"), "noise": ("part", "model"), "observed_noise": ("part",)}
    return {name: (own, np.stack([part[i] for part in parts], 1)) for i, (name, own) in enumerate(dims.items())}


def _change(periods: Periods, f: np.ndarray, rows: np.ndarray, params: Params) -> tuple[np.ndarray, ...]:
    """Each model's change, and the variance that internal variability gives its change and the observed one."""
    times, options = periods.times, periods.options
    before, after = (history.yearly_means(f, times, rows, years, params, options) for years in periods[2:4])
    if len(periods.kept):
        own = before[..., periods.kept - periods.baseline[0]]
        before[..., periods.kept - periods.baseline[0]] = np.where(np.isnan(own), params["model_history"], own)
    before, after = period_mean(before), after if periods.yearly else period_mean(after)
    terms = np.unique(times.bins(params["obs_cycle"].shape[-1])[rows]).astype(int)
    a_year = max(len(rows), 1) / max(len(np.unique(times.year[rows])), 1)
    share = (1 / len(periods.baseline) + (1 if periods.yearly else 1 / len(periods.period))) / a_year
    noise, observed = (
        share * climate.known_mean(params[name][..., terms] ** 2) for name in ("model_scale", "obs_scale")
    )
    if not periods.percent:
        return after - before, noise, observed
    level = climate.known_mean(params["obs_cycle"][:, terms])[:, None]
    level = np.where(level > periods.trace, level, np.nan)
    base = level[..., None] + before
    base[~(base > np.maximum(periods.trace, 1e-5 * level[..., None]))] = np.nan
    return 100 * (after - before) / base, noise * (100 / level) ** 2, observed * (100 / level[:, 0]) ** 2


def period_mean(years: np.ndarray) -> np.ndarray:
    """The mean along the last axis, which is kept. NaN where too few years have a value."""
    return np.where(np.isfinite(years).mean(-1) >= COVERAGE, climate.known_mean(years), np.nan)[..., None]


def _mixed(arrays: Params) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, noise, observed = np.array(arrays["f"], float, order="C"), arrays["noise"], arrays["observed_noise"]
    return x, *family.mixed(x, arrays, noise[..., None], observed[..., None], np.zeros(x.shape[2], np.uint64))


def _build(arrays: Params) -> Distribution:
    return family.normals(*_mixed(arrays))


def _components(arrays: Params, shape: tuple[int, ...]) -> Outputs:
    x, shares, _ = _mixed(arrays)
    present = np.isfinite(arrays["f"] + arrays["weights"][..., None])
    return {"change": (("model", "time"), np.where(present, x, np.nan)), "shares": (("model", "time"), shares)}
