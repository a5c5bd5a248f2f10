"""Posterior model probabilities from the Bayesian information criterion (Schwarz 1978; Raftery 1995)."""

from dataclasses import replace

import numpy as np

from climbma.bma.families import family_of
from climbma.bma.plan import MIN_SAMPLES, Plan
from climbma.bma.sample import Corrected
from climbma.bma.search import Effort
from climbma.common.errors import InputError


def posterior_probabilities(prior: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """prior x exp(evidence), summing to one along the last axis. A NaN prior stays NaN."""
    logs = np.log(prior) + evidence
    odds = np.exp(logs - np.fmax.reduce(logs, -1, keepdims=True))
    return odds / np.nansum(odds, -1, keepdims=True).clip(1)


def require_forecasts(plan: Plan) -> None:
    """Refuse a projection, which has no likelihood date by date."""
    if plan.options.kind == "projection":
        raise InputError(
            f"weighting={plan.options.weighting!r} compares models with the observations date by date, but these are "
            "taken as free-running, and their default weights are posterior probabilities already. "
            "Drop `weighting`, or set kind='forecast'."
        )


def bic_weights(data: Corrected, plan: Plan, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The weights (cell, model), and each model's BIC less the cell's lowest.

    A model, or a group with its members mixed equally, is judged alone by its greatest in-sample likelihood. All have
    as many parameters, so the penalty tells only where they were fitted to different numbers of rows.
    """
    require_forecasts(plan)
    options = plan.options.but(residuals="in_sample", variance="common", starts="auto")
    if plan.options.residuals != "in_sample":
        sample = replace(data.sample, extra=dict(data.sample.extra))
        data = family_of(options).correct(sample, data.active, replace(plan, options=options), shape)
    plan, groups = replace(plan, options=options), np.arange(plan.group.max() + 1)
    members = [data.active & (plan.group == g) for g in groups]
    rows = np.stack([covered(data, own) for own in members], 1)
    evidence = np.stack([_alone(data, plan, own, rows[:, g]) for g, own in enumerate(members)], 1)
    count, most = rows.sum(2), np.count_nonzero(data.sample.s, 1)[:, None]
    if (uneven := ((count > 0) & (count < most)).any(1)).any():
        evidence[uneven] = _against_leader(data, plan, members, rows & uneven[:, None, None], evidence)[uneven]
    evidence = np.where(data.active, np.nan_to_num(evidence)[:, plan.group], np.nan)
    weights = posterior_probabilities(plan.equal_weights(data.active), evidence)
    return weights, 2 * (np.fmax.reduce(evidence, 1, keepdims=True) - evidence)


def covered(data: Corrected, members: np.ndarray) -> np.ndarray:
    """The training rows (cell, time) at which any of these members (cell, model) is present."""
    used = np.flatnonzero(members.any(0))
    return (np.isfinite(data.mean[:, used]) & members[:, used, None]).any(1) & (data.sample.s > 0)


def _alone(data: Corrected, plan: Plan, members: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log-likelihood (cell,) of these members as one model, on these rows, with its spread fitted to them."""
    members = members & rows.any(1, keepdims=True)
    used = np.flatnonzero(members.any(0))
    if not len(used):
        return np.zeros(len(rows))
    sample = replace(data.sample, s=data.sample.s * rows).map(lambda a: a[:, used] if a.ndim == 3 else a)
    active, mean, error, sums = (np.take(a, used, 1) for a in (members, data.mean, data.error, data.sums))
    plan = replace(plan, group=np.zeros_like(used), belief=np.ones(len(used)))
    own = data._replace(sample=sample, active=active, mean=mean, error=error, sums=sums)
    return family_of(plan.options).solve(own, plan.equal_weights(active), False, plan, Effort())["log_likelihood"]


def _against_leader(
    data: Corrected, plan: Plan, members: list[np.ndarray], rows: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """Likelihoods of different rows do not compare. So each model meets one other on the rows that the two share.

    That one is the best of those with the most rows. A model that shares too few with it keeps its prior odds to it.
    """
    count, cells = rows.sum(2), np.arange(len(rows))
    leader = np.where(count == count.max(1, keepdims=True), np.nan_to_num(own), -np.inf).argmax(1)
    leading = data.active & (plan.group == leader[:, None])
    terms = {"none": 0, "additive": 1}.get(plan.options.bias or "", 2) + 3 * (plan.options.family == "gamma0")
    size = (rows * data.sample.s[:, None]).sum(2).clip(1)
    penalty = 0.5 * terms * np.log(size) / size  # for each row, so that a part of the rows bears its part
    evidence = np.zeros(count.shape)
    for g, group in enumerate(members):
        shared = rows[:, g] & rows[cells, leader]
        shared &= shared.sum(1, keepdims=True) >= MIN_SAMPLES
        gain = _alone(data, plan, group, shared) - _alone(data, plan, leading, shared)
        evidence[:, g] = gain - (shared * data.sample.s).sum(1) * (penalty[:, g] - penalty[cells, leader])
    return evidence
