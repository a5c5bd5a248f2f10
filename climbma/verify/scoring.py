"""A block of cells' held-out forecasts beside the observations, and their mean scores."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from climbma.bma.cells import Outputs
from climbma.bma.distribution import Distribution
from climbma.bma.job import Trainer
from climbma.kernels import scores
from climbma.kernels.layout import gather
from climbma.verify.raw import Members
from climbma.verify.significance import paired_p_values, run_bounds
from climbma.verify.trial import METHODS, Trial

# name: (long name, whether it is in the variable's units)
SCORES: dict[str, tuple[str, bool]] = {
    "crps": ("held-out continuous ranked probability score", True),
    "crpss": ("held-out CRPS skill score against climatology", False),
    "rmse": ("held-out root mean square error of the mean", True),
    "mae": ("held-out mean absolute error of the median", True),
    "coverage_90": ("share of held-out observations inside the central 90% range", False),
    "p_value": ("p-value of the test that BMA has a lower CRPS than this method", False),
    "n_samples": ("number of held-out samples", False),
}


class Scored:
    """Every method's value of each score, as lists of (cell, time), and their means over the samples that all share."""

    def __init__(self, trial: Trial, trainer: Trainer) -> None:
        self.trial, self.forecasts = trial, trial.forecasts(trainer)
        self.y = gather(trainer.block.y, trial.rows)
        self.crps = self.each(lambda forecast: forecast.crps(self.y))
        self.used = np.isfinite(sum(self.crps))
        self.whole = np.array([0, len(trial.rows)])

    def each(self, function: Callable[[Distribution], np.ndarray]) -> list[np.ndarray]:
        return [function(forecast) for forecast in self.forecasts.values()]

    def sums(self, values: list[np.ndarray], bounds: np.ndarray) -> np.ndarray:
        """(cell, method, run)."""
        out = np.empty((len(values), len(self.y), len(bounds) - 1))
        for own, total in zip(values, out, strict=True):
            scores.run_sums(np.ascontiguousarray(own, float), self.used, bounds, total)
        return out.swapaxes(0, 1)

    def counts(self, bounds: np.ndarray) -> np.ndarray:
        """(cell, 1, run)."""
        return self.sums([self.used], bounds)

    @cached_property
    def count(self) -> np.ndarray:
        return self.used.sum(1, dtype=np.int32)

    def mean(self, values: list[np.ndarray]) -> np.ndarray:
        """(cell, method)."""
        return ratio(self.sums(values, self.whole)[..., 0], self.count[:, None])

    @cached_property
    def means(self) -> list[np.ndarray]:
        return self.each(lambda forecast: forecast.mean())

    @cached_property
    def errors(self) -> list[np.ndarray]:
        return [mean - self.y for mean in self.means]

    @cached_property
    def misses(self) -> list[np.ndarray]:
        return self.each(lambda forecast: np.abs(forecast.quantile(0.5) - self.y))

    def pit(self, method: str) -> tuple[np.ndarray, np.ndarray]:
        """P(X < y) and P(X <= y). They differ at no rain, at a certain forecast and at a tie with a raw member."""
        forecast = self.forecasts[method]
        upper = forecast.cdf(self.y)
        if isinstance(forecast, Members):
            return forecast.cdf(np.nextafter(self.y, -np.inf)), upper
        atom = self.crps[METHODS.index(method)] <= 1e-12 * np.abs(self.y) + 1e-90
        if self.trial.plan.options.family != "normal":
            atom |= self.y <= 0
        return (np.where(atom, 0.0, upper) if atom.any() else upper), upper

    @cached_property
    def pits(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {name: self.pit(name) for name in METHODS if name != "raw_ensemble"}

    @cached_property
    def covered(self) -> list[np.ndarray]:
        """Whether y lies from the 5% to the 95% quantile, which the distribution function shows at less cost."""
        inside = {name: (upper >= 0.05) & (lower <= 0.95) for name, (lower, upper) in self.pits.items()}
        raw = self.forecasts["raw_ensemble"]
        inside["raw_ensemble"] = (raw.quantile(0.05) <= self.y) & (self.y <= raw.quantile(0.95))
        return [inside[name] for name in METHODS]

    def p_values(self) -> np.ndarray:
        bounds = run_bounds(self.trial.times)
        sums = self.sums(self.crps, bounds)
        gain = sums[:, 1:] - sums[:, :1]
        same = (np.abs(gain) <= 1e-6 * sums[:, :1] + 1e-80).all(-1)  # one forecast, but for the solver's tolerance
        p = np.where(same, 1.0, paired_p_values(gain, self.counts(bounds)))
        return np.where(self.count[:, None] > 0, np.insert(p, 0, np.nan, 1), np.nan)

    def main_scores(self) -> Outputs:
        """What `cross_validate` returns."""
        crps = self.mean(self.crps)
        found = {
            "crps": crps,
            "crpss": 1 - ratio(crps, crps[:, -1:], least=1e-80),
            "rmse": np.sqrt(self.mean([error**2 for error in self.errors])),
            "mae": self.mean(self.misses),
            "coverage_90": self.mean(self.covered),
            "p_value": self.p_values(),
            "n_samples": np.repeat(self.count[:, None], len(METHODS), 1),
        }
        return {name: (("method",), values) for name, values in found.items()}


def ratio(above: np.ndarray, below: np.ndarray, least: float = 0.0) -> np.ndarray:
    """above / below, and NaN where `below` is not over `least`."""
    return above / np.where(below > least, below, np.nan)


def named(result: xr.Dataset, names: dict[str, tuple[str, bool]]) -> xr.Dataset:
    """The result with each variable's long name and units, and the methods' names."""
    for name in result.keys() & names.keys():
        long_name, physical = names[str(name)]
        units: Any = result.attrs.get("units") if physical else "1"
        result[name].attrs |= {"long_name": long_name} | ({"units": units} if units else {})
    return result.assign_coords(method=list(METHODS)) if "method" in result.dims else result
