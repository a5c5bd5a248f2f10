"""In each cell: one regression on all the models, with coefficients that are never negative and a prior on them."""

from typing import NamedTuple

import numpy as np

from climbma.engine.plan import Params, Plan
from climbma.engine.sample import Sample, pair_sums
from climbma.kernels import regression
from climbma.kernels.regression import Consensus, Penalty, Prior, Record

OWN_EVIDENCE = (4.0, 5.0)  # in standard errors: beyond what chance gives in any of many thousand cells
HELD = 1e5  # times a record's size: a prior precision that holds the weights, and that rounding does not upset
TREND_REACH = 10  # years outside the training period after which the trend is held


class Errors(NamedTuple):
    """Of a combination of the predictors, in each cell."""

    variance: np.ndarray  # its own sum of squares
    error: np.ndarray  # its mean square error
    alone: np.ndarray  # that of the best predictor alone

    @classmethod
    def of(cls, record: Record, b: np.ndarray) -> "Errors":
        regression.errors(record, b, found := np.empty((3, len(b))))
        return cls(*found)

    @property
    def noise(self) -> np.ndarray:
        """The error variance that is left at best."""
        return np.maximum(np.minimum(self.error, self.alone), 1e-12)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """above / below, and 0 where `below` is not positive."""
    positive = below > 0
    return above / below if positive.all() else np.where(positive, above / np.where(positive, below, 1), 0)


def normalised(weights: np.ndarray) -> np.ndarray:
    """Weights (cell, group) that sum to 1, or to 0."""
    return ratio(weights, np.einsum("ck->c", weights)[:, None])


def standardise(
    sample: Sample, active: np.ndarray, years: np.ndarray | None, plan: Plan, keep: bool
) -> tuple[Record, np.ndarray]:
    """The sample's record, and if it is to `keep` them its series (cell, series, time). Without `years`, no trend."""
    shares = _by_group(np.fmax(plan.equal_weights(active), 0), plan)
    if plan.grouped:
        members, known = np.eye(shares.shape[1])[:, plan.group], np.isfinite(sample.x) & active[..., None]
        with np.errstate(invalid="ignore"):
            sample = Sample((members @ np.where(known, sample.x, 0)) / (members @ known), sample.z, sample.z, sample.s)
    (cells, groups, times), z, s = sample.x.shape, sample.z, sample.s
    (level, slope), (size, *others), room = np.empty((2, cells, groups)), np.empty((5, cells)), (groups + 5) // 4 * 4
    record = Record(np.empty((cells, groups + 2, groups + 2)), size, shares, level, slope, *others)
    series, years = np.zeros((cells if keep else 1, room, times)), np.zeros(times) if years is None else years
    sums, observed = sample.sums, pair_sums(z[:, None], z, s)
    regression.standardise(sample.x, z, s, years, sums, observed, record, series, np.empty((room, room)))
    return record, series[:, : groups + 2]


def _by_group(values: np.ndarray, plan: Plan) -> np.ndarray:
    return values @ np.eye(plan.group.max() + 1)[plan.group] if plan.grouped else values


def regress(gram: np.ndarray, penalty: Penalty) -> np.ndarray:
    """See `kernels.regression.regress`."""
    b, groups = np.empty_like(penalty.shares), penalty.shares.shape[1]
    regression.regress(gram, penalty, b, np.zeros((2 * groups + 6, groups)), np.empty((2, groups), np.int64))
    return b


def coefficients(record: Record, prior: Params) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mode (cell, group) about the neighbourhood's, shrunk by the trust in the models, and that trust.

    The trust is the neighbourhood's, unless a cell's own record shows skill beyond any doubt.
    """
    shares = normalised(np.where(record.shares > 0, prior["shares"] + 1e-6 * record.shares, 0))
    regional, size = Errors.of(record, shares * prior["gain"][:, None]), record.size
    # The prior has heavy tails: it gives way where one model alone does far better than the neighbourhood's blend.
    misfit = size * (regional.error / regional.noise - 1) / prior["dependence"]
    noise = regional.noise / np.maximum(misfit / OWN_EVIDENCE[0] ** 2, 1)
    tight, steady = np.minimum(noise * prior["share_precision"], HELD * size), noise * prior["gain_precision"]
    squared = -np.log(np.maximum(regional.alone, 1e-3)) * (size - 3) / prior["dependence"]
    own = np.interp(squared - 2 * np.log(shares.shape[1]), np.square(OWN_EVIDENCE), (0, 1))
    trust = np.maximum(prior["trust"], own)
    return regress(record.gram, Penalty(shares, tight, prior["gain"], steady)) * trust[:, None], trust


def fit(
    record: Record, prior: Params, active: np.ndarray, years: np.ndarray | None, plan: Plan
) -> tuple[Params, np.ndarray]:
    """The parameters of `components.of`, and the share (cell,) of each row in its own forecast."""
    before = plan.equal_weights(active)
    totals = _by_group(np.fmax(before, 0), plan)
    lines = Consensus(totals.copy(), *np.empty((3, *totals.shape)), *np.empty((3, len(totals))))
    regression.lines_of(record, Prior(*(prior[name] for name in Prior._fields)), *coefficients(record, prior), lines)
    params, absent = lines._asdict(), 0 * before
    if plan.grouped:
        runs = _by_group(active, plan)[:, plan.group]
        params |= {name: params[name][:, plan.group] for name in Consensus._fields[:4]}
        params["weights"] = before * ratio(params["weights"], totals[:, plan.group])
        params["own_error"] *= runs
        # Members lie further apart than their means, by an amount that is not fitted.
        params["contraction"] /= np.sqrt(np.nansum(params["weights"] * runs, 1).clip(1))
    params |= {name: np.add(params[name], absent, order="C") for name in Consensus._fields[:4]}
    params["trend_years"] = np.zeros((len(before), 3))
    if years is not None:
        params["trend_years"][:, 0] = record.middle
        params["trend_years"][:, 1:] = years[0] - TREND_REACH, years[-1] + TREND_REACH
    return params, params.pop("leverage")
