"""Posterior model probabilities from the Bayesian information criterion (Schwarz 1978; Raftery 1995)."""

from dataclasses import replace

import numpy as np

from climbma.engine.families.interface import family_of
from climbma.engine.plan import MIN_SAMPLES, Effort, Plan
from climbma.engine.sample import Corrected


def posterior_probabilities(prior: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """prior x exp(evidence), summing to one along the last axis. A NaN prior stays NaN."""
    logs = np.log(prior) + evidence
    odds = np.exp(logs - np.fmax.reduce(logs, -1, keepdims=True))
    return odds / np.nansum(odds, -1, keepdims=True).clip(1)


def bic_weights(data: Corrected, plan: Plan, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The weights (cell, model), and each model's BIC less the cell's lowest.

    A model, or a group with its members mixed equally, is judged alone by its greatest in-sample likelihood. All have
    as many parameters, so the penalty tells only where they were fitted to different numbers of rows.
    """
    options = plan.options.but(residuals="in_sample", variance="common", starts="auto")
    if plan.options.residuals != "in_sample":
        data = family_of(options).correct(data.sample, data.active, replace(plan, options=options), shape)
    plan, groups, cells = replace(plan, options=options), range(plan.group.max() + 1), np.arange(len(data.active))
    rows = np.stack([covered(data, data.active & (plan.group == g)) for g in groups], 1)
    evidence = np.stack([_alone(data, plan, g, cells, rows[:, g]) for g in groups], 1)
    count, most = rows.sum(2), np.count_nonzero(data.sample.s, 1)[:, None]
    if len(uneven := cells[((count > 0) & (count < most)).any(1)]):
        evidence[uneven] = _against_leader(data, plan, uneven, rows[uneven], evidence[uneven])
    evidence = np.where(data.active, np.nan_to_num(evidence)[:, plan.group], np.nan)
    weights = posterior_probabilities(plan.equal_weights(data.active), evidence)
    return weights, 2 * (np.fmax.reduce(evidence, 1, keepdims=True) - evidence)


def covered(data: Corrected, members: np.ndarray) -> np.ndarray:
    """The training rows (cell, time) at which any of these members (cell, model) is present."""
    used = np.flatnonzero(members.any(0))
    return (np.isfinite(data.mean[:, used]) & members[:, used, None]).any(1) & (data.sample.s > 0)


def _alone(data: Corrected, plan: Plan, group: int, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A group's log-likelihood in these cells, each on its rows (cell, time), with its spread fitted to them."""
    members = np.flatnonzero(plan.group == group)
    own = np.ix_(cells, members)
    sample = data.sample.map(lambda array: array[own] if array.ndim == 3 else array[cells])
    sample.s *= rows
    active = data.active[own] & rows.any(1, keepdims=True)
    data = data._replace(sample=sample, active=active, mean=data.mean[own], error=data.error[own], sums=data.sums[own])
    plan = replace(plan, effort=Effort(), group=0 * members, belief=np.ones(len(members)))
    return family_of(plan.options).solve(data, plan.equal_weights(active), False, plan)["log_likelihood"]


def _against_leader(data: Corrected, plan: Plan, cells: np.ndarray, rows: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Likelihoods of different rows do not compare. So each model meets one other on the rows that the two share.

    That one is the best of those with the most rows. A model that shares too few with it keeps its prior odds to it.
    """
    count, s, each = rows.sum(2), data.sample.s[cells, None], np.arange(len(cells))
    leader = np.where(count == count.max(1, keepdims=True), np.nan_to_num(own), -np.inf).argmax(1)
    shared = rows & rows[each, leader, None]
    shared &= shared.sum(2, keepdims=True) >= MIN_SAMPLES
    gain = np.stack([_alone(data, plan, g, cells, shared[:, g]) for g in range(count.shape[1])], 1)
    for g in np.unique(leader):
        led, others = np.nonzero((leader == g)[:, None] & shared.any(2))
        gain[led, others] -= _alone(data, plan, g, cells[led], shared[led, others])
    terms = {"none": 0, "additive": 1}.get(plan.options.bias or "", 2) + 3 * (plan.options.family == "gamma0")
    size = (rows * s).sum(2).clip(1)
    penalty = 0.5 * terms * np.log(size) / size  # for each row, so that a part of the rows bears its part
    return gain - (shared * s).sum(2) * (penalty - penalty[each, leader, None])
