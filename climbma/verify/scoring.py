"""A block of cells' held-out forecasts beside the observations, and their mean scores."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from climbma.bma.cells import Outputs
from climbma.bma.distribution import Distribution, Normals
from climbma.bma.job import Trainer
from climbma.kernels import scores
from climbma.kernels.layout import gather
from climbma.kernels.normal_scores import LEAST_SIGMA, main_scores
from climbma.verify.raw import Members
from climbma.verify.significance import paired_p_values, run_bounds
from climbma.verify.trial import METHODS, Trial

RAW = METHODS.index("raw_ensemble")
CERTAIN = 10 * LEAST_SIGMA  # a CRPS this small is that of a forecast with no spread
Extra = Callable[[Distribution, slice], np.ndarray]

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
    """What each method made of each held-out sample, as (method, cell, time), and means over the samples all share.

    `more` names further values to take from each forecast, given the method, its forecast and a slice of the times.
    """

    def __init__(self, trial: Trial, trainer: Trainer, more: Mapping[str, Extra] = {}) -> None:
        self.trial, self.y = trial, gather(trainer.block.y, trial.rows)
        main = np.empty((4, len(METHODS), *self.y.shape))
        self.crps, self.error, self.miss, self.pit = main  # the errors are those of the mean and of the median
        self.more = {name: np.empty_like(self.crps) for name in more}
        self.raw = Members(gather(trainer.block.f, trial.rows), trial.plan.group)
        pieces = chain(
            [("raw_ensemble", self.raw, slice(None))],
            ((*pair, span) for fold, span in enumerate(trial.spans) for pair in trial.forecasts(trainer, fold)),
        )
        for method, forecast, span in pieces:
            main[:, METHODS.index(method), :, span] = _main_values(forecast, self.y[:, span])
            for name, extra in more.items():
                self.more[name][METHODS.index(method), :, span] = extra(forecast, span)
        self.used = np.isfinite(self.crps.sum(0))
        self.whole = np.array([0, len(trial.rows)])

    def sums(self, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """(cell, method, run), from (method, cell, time)."""
        out = np.empty((len(self.y), len(values), len(bounds) - 1))
        scores.run_sums(np.ascontiguousarray(values, float), self.used, bounds, out)
        return out

    def counts(self, bounds: np.ndarray) -> np.ndarray:
        """(cell, 1, run)."""
        return self.sums(self.used[None], bounds)

    @cached_property
    def count(self) -> np.ndarray:
        return self.used.sum(1, dtype=np.int32)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(cell, method)."""
        return ratio(self.sums(values, self.whole)[..., 0], self.count[:, None])

    @cached_property
    def pit_range(self) -> tuple[np.ndarray, np.ndarray]:
        """P(X < y) and P(X <= y). They differ at no rain and at a certain forecast that came true."""
        atom = self.crps <= 1e-12 * np.abs(self.y) + CERTAIN
        upper = np.where(atom, 1.0, self.pit) if atom.any() else self.pit
        if self.trial.plan.options.family != "normal":
            atom |= self.y <= 0
        return (np.where(atom, 0.0, upper) if atom.any() else upper), upper

    @cached_property
    def covered(self) -> np.ndarray:
        """Whether y lies from the 5% to the 95% quantile, which the distribution function shows at less cost."""
        lower, upper = self.pit_range
        inside = (upper >= 0.05) & (lower <= 0.95)
        inside[RAW] = (self.raw.quantile(0.05) <= self.y) & (self.y <= self.raw.quantile(0.95))
        return inside

    def p_values(self) -> np.ndarray:
        bounds = run_bounds(self.trial.times)
        sums = self.sums(self.crps, bounds)
        gain = sums[:, 1:] - sums[:, :1]
        same = (np.abs(gain) <= 1e-4 * sums[:, :1] + 1e3 * CERTAIN).all(
            -1
        )  # one forecast, but for the solver's tolerance
        p = np.where(same, 1.0, paired_p_values(gain, self.counts(bounds)))
        return np.where(self.count[:, None] > 0, np.insert(p, 0, np.nan, 1), np.nan)

    def main_scores(self) -> Outputs:
        """What `cross_validate` returns."""
        crps = self.mean(self.crps)
        found = {
            "crps": crps,
            "crpss": 1 - ratio(crps, crps[:, -1:], least=CERTAIN),
            "rmse": np.sqrt(self.mean(self.error**2)),
            "mae": self.mean(np.abs(self.miss)),
            "coverage_90": self.mean(self.covered),
            "p_value": self.p_values(),
            "n_samples": np.repeat(self.count[:, None], len(METHODS), 1),
        }
        return {name: (("method",), values) for name, values in found.items()}


def _main_values(forecast: Distribution, y: np.ndarray) -> np.ndarray:
    """The CRPS, the errors of the mean and of the median, and P(X <= y): in one pass for a normal mixture."""
    if not isinstance(forecast, Normals):
        return np.array([forecast.crps(y), forecast.mean() - y, forecast.quantile(0.5) - y, forecast.cdf(y)])
    z, sigma = np.ascontiguousarray((y - forecast.offset) / forecast.scale), forecast.mixture.sigma
    main_scores(*forecast.mixture, z, bool((sigma == sigma[:, :1]).all()), out := np.empty((4, *z.shape)))
    out[:3] *= forecast.scale + 0 * z
    return out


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
