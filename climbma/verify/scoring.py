"""A block of cells' held-out forecasts beside the observations, and their mean scores."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from climbma.engine.approach import approach_of
from climbma.engine.cells import Outputs
from climbma.engine.distribution import Distribution
from climbma.engine.job import Trainer
from climbma.engine.members import Members
from climbma.kernels import scores
from climbma.kernels.layout import gather
from climbma.verify.significance import paired_p_values, run_bounds
from climbma.verify.trial import Trial

CERTAIN = 1e-60  # a CRPS this small is that of a forecast with no spread

# name: (long name, whether it is in the variable's units)
SCORES: dict[str, tuple[str, bool]] = {
    "crps": ("held-out continuous ranked probability score", True),
    "crpss": ("held-out CRPS skill score against climatology", False),
    "rmse": ("held-out root mean square error of the mean", True),
    "mae": ("held-out mean absolute error of the median", True),
    "coverage_90": ("share of held-out observations inside the central 90% range", False),
    "p_value": ("p-value of the test that the approach on trial has a lower CRPS than this one", False),
    "n_samples": ("number of held-out samples", False),
}


class Scored:
    """What each approach made of each held-out sample, as (approach, cell, time), and means over the samples all share.

    Beside the main values it keeps the errors of the quantiles at further `levels`, the probabilities of lying at or
    below `points` (point, cell, time), and the log score if asked. Of the trial's twins it keeps only the CRPS.
    """

    def __init__(
        self,
        trial: Trial,
        trainer: Trainer,
        levels: Sequence[float] = (),
        points: np.ndarray | None = None,
        log_score: bool = False,
    ) -> None:
        self.trial, self.y = trial, gather(trainer.block.y, trial.rows)
        points = np.empty((0, *self.y.shape)) if points is None else points
        found = np.empty((4 + len(levels) + len(points), len(trial.plans), *self.y.shape))
        self.crps, self.error, self.pit, self.miss = found[:4]  # the errors are those of the mean and of the median
        self.quantile_errors, self.below = np.split(found[4:], [len(levels)])
        self.log_score, self.twin_crps = np.empty_like(self.crps), np.empty((len(trial.twins), *self.y.shape))
        self.ensembles: dict[int, Members] = {}  # the forecasts that are no more than their members, by approach
        for index, forecast, span in _forecasts(trial, trainer):
            y = np.ascontiguousarray(self.y[:, span])
            if index >= len(trial.plans):
                self.twin_crps[index - len(trial.plans), :, span] = forecast.crps(y)
                continue
            if isinstance(forecast, Members):
                self.ensembles[index] = forecast
            own = found[:, index, :, span]
            own[0], own[2] = forecast.crps(y), forecast.cdf(y)
            np.subtract(forecast.mean(), y, out=own[1])
            for i, level in enumerate((0.5, *levels), 3):
                np.subtract(forecast.quantile(level), y, out=own[i])
            for i, point in enumerate(points, 4 + len(levels)):
                own[i] = forecast.cdf(point[:, span])
            if log_score:
                self.log_score[index, :, span] = forecast.log_score(y)
        self.used = np.isfinite(self.crps.sum(0))
        self.whole = np.array([0, len(trial.rows)])

    def sums(self, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """(cell, approach, run), from (approach, cell, time)."""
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
        """(cell, approach)."""
        return ratio(self.sums(values, self.whole)[..., 0], self.count[:, None])

    @cached_property
    def pit_range(self) -> tuple[np.ndarray, np.ndarray]:
        """P(X < y) and P(X <= y). They differ at no rain and at a certain forecast that came true."""
        atom = self.crps <= 1e-12 * np.abs(self.y) + CERTAIN
        upper = np.where(atom, 1.0, self.pit) if atom.any() else self.pit
        if self.trial.plan.options.bounded:
            atom |= self.y <= 0
        return (np.where(atom, 0.0, upper) if atom.any() else upper), upper

    @cached_property
    def covered(self) -> np.ndarray:
        """Whether y lies from the 5% to the 95% quantile, which the distribution function shows at less cost."""
        lower, upper = self.pit_range
        inside = (upper >= 0.05) & (lower <= 0.95)
        for index, members in self.ensembles.items():
            inside[index] = (members.quantile(0.05) <= self.y) & (self.y <= members.quantile(0.95))
        return inside

    @cached_property
    def main_values(self) -> dict[str, np.ndarray]:
        """The values whose means are the main scores, or for the RMSE its square."""
        return {"crps": self.crps, "rmse": self.error**2, "mae": np.abs(self.miss), "coverage_90": self.covered}

    def p_values(self) -> np.ndarray:
        bounds = run_bounds(self.trial.times)
        sums = self.sums(self.crps, bounds)
        gain = sums[:, 1:] - sums[:, :1]
        # One forecast, but for the solver's tolerance, shows no lead however steady the difference.
        same = (
            np.einsum("cmr,cmr->cm", gain, gain)
            <= 1e-8 * np.einsum("cr,cr->c", sums[:, 0], sums[:, 0])[:, None] + CERTAIN**2
        )
        p = np.where(same, 1.0, paired_p_values(gain, self.counts(bounds)))
        return np.where(self.count[:, None] > 0, np.insert(p, 0, np.nan, 1), np.nan)

    def skill(self, crps: np.ndarray) -> np.ndarray:
        """From mean CRPS (cell, approach, ...). NaN where the reference's is only the rounding of the observations."""
        rounding = 1e-9 * np.fmax.reduce(np.abs(self.y), 1) + CERTAIN
        return 1 - ratio(crps, crps[:, -1:], least=rounding.reshape(-1, *[1] * (crps.ndim - 1)))

    def main_scores(self) -> Outputs:
        """What `cross_validate` returns."""
        crps, squares, mae, coverage = map(self.mean, self.main_values.values())
        found = {
            "crps": crps,
            "crpss": self.skill(crps),
            "rmse": np.sqrt(squares),
            "mae": mae,
            "coverage_90": coverage,
            "p_value": self.p_values(),
            "n_samples": np.repeat(self.count[:, None], len(self.crps), 1),
        }
        return {name: (("approach",), values) for name, values in found.items()}


def _forecasts(trial: Trial, trainer: Trainer) -> Iterator[tuple[int, Distribution, slice]]:
    """Each approach's index, with its forecast of some of the held-out rows."""
    learns = [approach_of(plan.options).learns for plan in trial.plans]
    yield from ((index, trial.untrained(trainer, index), slice(None)) for index, own in enumerate(learns) if not own)
    twins = range(len(learns), len(learns) + len(trial.twins))  # they share the first approach's sample, so come first
    for fold, span in enumerate(trial.spans):
        for index in (*twins, *(index for index, own in enumerate(learns) if own)):
            yield index, trial.trained(trainer, fold, index), span


def ratio(above: np.ndarray, below: np.ndarray, least: float | np.ndarray = 0.0) -> np.ndarray:
    """above / below, and NaN where `below` is not over `least`."""
    return above / np.where(below > least, below, np.nan)


def named(result: xr.Dataset, names: dict[str, tuple[str, bool]]) -> xr.Dataset:
    """The result with each variable's long name and units."""
    for name in result.keys() & names.keys():
        long_name, physical = names[str(name)]
        units: Any = result.attrs.get("units") if physical else "1"
        result[name].attrs |= {"long_name": long_name} | ({"units": units} if units else {})
    return result


def shown(result: xr.Dataset, names: list[str]) -> xr.Dataset:
    """The result for these approaches, in this order."""
    held = result["approach"].values.tolist()
    return result if held == names else result.isel(approach=[held.index(name) for name in names])
