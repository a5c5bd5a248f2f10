"""`verification`: every held-out score of every approach, from one round of fits."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack, get_args

import numpy as np
import xarray as xr

from climbma.approaches import HELD_EQUAL
from climbma.engine import seasonal
from climbma.engine.cells import Outputs
from climbma.engine.job import Trainer
from climbma.engine.labels import describe
from climbma.engine.options import Options
from climbma.engine.signatures import shows_options
from climbma.kernels import scores
from climbma.keywords import VerificationKeywords
from climbma.verify import terciles
from climbma.verify.options import Verification, Yearly
from climbma.verify.scoring import SCORES, Scored, named, ratio, shown
from climbma.verify.significance import run_bounds, with_significance
from climbma.verify.trial import Trial

HELD_EQUAL_CRPS = f"crps_{HELD_EQUAL}"
MORE_SCORES = {
    HELD_EQUAL_CRPS: ("held-out CRPS with the weights held equal", True),
    "crps_fair": ("held-out CRPS, with the raw ensemble's adjusted to endless members", True),
    "bias": ("held-out mean error of the mean, forecast less observed", True),
    "correlation": ("held-out correlation of the mean with the observations, without the seasonal cycle", False),
    "log_score": ("held-out log score", False),
    "width_90": ("mean width of the held-out central 90% range", True),
    "pit": ("share of held-out observations in this bin of the probability integral transform", False),
    "brier": ("held-out Brier score for exceeding the threshold", False),
    "brier_skill": ("held-out Brier skill score against climatology", False),
    "predicted": ("held-out mean of the approach on trial", True),
    "observed": ("observed value", True),
    "yearly_samples": ("number of held-out samples in the year", False),
}
NAMES = SCORES | MORE_SCORES | terciles.TERCILE_SCORES
NAMES |= {f"yearly_{name}": (f"{NAMES[name][0]}, by year", NAMES[name][1]) for name in get_args(Yearly)}


@shows_options(Verification, Options)
def verification(forecast: Any, obs: Any, **options: Unpack[VerificationKeywords]) -> xr.Dataset:
    """All that `cross_validate` gives, with more scores, calibration, tercile skill and yearly series.

    The Brier score is the mean of (p - o)^2 for a probability p and an outcome o of 0 or 1 (Brier 1950, Mon. Wea. Rev.
    78, 1-3). See `tercile_skill` for the RPS, and `Mixture` for the CRPS and the log score.

    Parameters
    ----------
    forecast, obs, **options
        As `cross_validate` takes them, with `thresholds`, `dry` and `yearly`.

    Returns
    -------
    Dataset
        Maps, each variable with its `long_name`. `area_summary` gives their means. Where the default is compared with
        equal weights, `crps_equal_consensus` is its CRPS with its own weights held equal.
    """
    settings, fit_options = Verification.take(options)
    fit_options, names = settings.led(fit_options)
    trial = Trial.of(forecast, obs, fit_options, settings, names).with_equal_twin()
    limit = terciles.dry_limit(settings.dry, describe(trial.job), trial.plan.options.family)
    thresholds = sorted(set(settings.thresholds))
    result = shown(named(trial.run(partial(_score, trial, thresholds, limit, settings.yearly)), NAMES), names)
    year = "year" if trial.times.calendar else "first position of the run of rows"
    units = {"units": result.attrs["units"]} if "units" in result.attrs else {}
    coords = {
        "year": ("year", trial.times.year[_year_bounds(trial)[:-1]], {"long_name": year}),
        "threshold": ("threshold", thresholds, {"long_name": "threshold"} | units),
        "pit_bin": terciles.bin_middles("pit_bin", "the probability integral transform"),
    }
    result = result.assign_coords({dim: labels for dim, labels in coords.items() if dim in result.dims})
    return with_significance(terciles.with_categories(result), settings.fdr)


def _year_bounds(trial: Trial) -> np.ndarray:
    if not trial.times.calendar:
        return run_bounds(trial.times)
    return np.append(np.unique(trial.times.year, return_index=True)[1], len(trial.rows))


def _score(trial: Trial, thresholds: list[float], limit: float, yearly: list[Yearly], trainer: Trainer) -> Outputs:
    edges = terciles.held_out_edges(trial, trainer.block.y)
    points = np.concatenate([edges, np.reshape(thresholds, (-1, 1, 1)) + np.zeros(edges.shape[1:])])
    scored = Scored(trial, trainer, (0.05, 0.95), points, log_score=True)
    dry = terciles.too_dry(edges, limit)
    outcome = terciles.outcomes(scored.y, edges, scored.used & ~dry)
    fair = scored.crps.copy()
    for index, members in scored.ensembles.items():
        fair[index] = members.crps(scored.y, fair=True)
    values = {
        "crps_fair": fair,
        "bias": scored.error,
        "log_score": scored.log_score,
        "width_90": scored.quantile_errors[1] - scored.quantile_errors[0],
    }
    found = scored.main_scores() | {name: (("approach",), scored.mean(own)) for name, own in values.items()}
    found |= terciles.tercile_scores(scored.below[:2], outcome)
    found |= {
        "correlation": (("approach",), _correlation(scored)),
        "pit": (("approach", "pit_bin"), _pit_histogram(scored)),
        "dry": ((), scored.mean(dry[None])[:, 0]),
        "predicted": (("time",), np.where(scored.used, scored.error[0] + scored.y, np.nan).astype(np.float32)),
        "observed": (("time",), np.where(scored.used, scored.y, np.nan).astype(np.float32)),
    }
    if trial.twins:
        found[HELD_EQUAL_CRPS] = (), scored.mean(scored.twin_crps)[:, 0]
    briers = [(below - (scored.y <= level)) ** 2 for below, level in zip(scored.below[2:], thresholds, strict=True)]
    if briers:
        brier = np.stack([scored.mean(own) for own in briers], -1)
        found["brier"] = ("approach", "threshold"), brier
        found["brier_skill"] = ("approach", "threshold"), 1 - ratio(brier, brier[:, -1:], least=1e-9)
    return found | _yearly(scored, values, briers, outcome, yearly) if yearly else found


def _yearly(
    scored: Scored, values: dict[str, np.ndarray], briers: list[np.ndarray], outcome: np.ndarray, wanted: list[Yearly]
) -> Outputs:
    bounds = _year_bounds(scored.trial)
    counts = scored.counts(bounds)
    inverse = ratio(np.ones(1), counts)
    values = values | scored.main_values
    found: Outputs = {"yearly_samples": (("year",), counts[:, 0].astype(np.int32))}
    for name in wanted:
        if name == "rps":
            rps = np.where(outcome >= 0, terciles.ranked_score(scored.below[0], scored.below[1], outcome), 0)
            means = ratio(scored.sums(rps, bounds), scored.sums(outcome[None] >= 0, bounds))
        elif name != "brier":
            means = scored.sums(values[name], bounds) * inverse
        elif briers:
            means = np.stack([scored.sums(own, bounds) * inverse for own in briers], -1)
        else:
            continue
        means = means.astype(np.float32)
        dims = ("approach", "year", "threshold")[: means.ndim - 1]
        found[f"yearly_{name}"] = dims, np.sqrt(means) if name == "rmse" else means
    return found


def _correlation(scored: Scored) -> np.ndarray:
    """Of anomalies from the observed cycle, which would otherwise pass for skill. No forecast has seen that cycle."""
    trial, observed = scored.trial, np.where(scored.used, scored.y, np.nan)
    if trial.cyclic and trial.times.years >= 1.99:
        plan = trial.plans[-1]
        plan = replace(plan, options=plan.options.but(family="normal"))
        cycle = seasonal.fit_cycle(observed, trial.times, seasonal.count_terms(plan, trial.times), plan)
        observed = observed - seasonal.cycle_at(cycle.terms, trial.times)
    observed = observed - scored.mean(observed[None])
    predicted = scored.error + observed
    mean, variance = scored.mean(predicted), scored.mean(observed[None] ** 2)
    own = scored.mean(predicted**2) - mean**2
    varies = (own > 1e-9 * (variance + mean**2)) & (variance > 1e-20 * scored.mean(scored.y[None] ** 2))
    return scored.mean(predicted * observed) / np.sqrt(np.where(varies, own * variance, np.nan))


def _pit_histogram(scored: Scored) -> np.ndarray:
    """For the raw ensemble it is the rank histogram: n members divide the probability into n + 1 equal parts."""
    lower, upper = (bound.copy() for bound in scored.pit_range)
    for index, members in scored.ensembles.items():
        size = np.count_nonzero(members.weights > 0, 1)
        lower[index] = members.cdf(np.nextafter(scored.y, -np.inf)) * size / (size + 1)
        upper[index] = (scored.pit[index] * size + 1) / (size + 1)
    counts = np.empty((len(scored.y), len(lower), terciles.BINS))
    scores.pit_histogram(lower, upper, scored.used, counts)
    return ratio(counts, scored.count[:, None, None]).astype(np.float32)
