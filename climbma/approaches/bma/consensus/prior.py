"""The prior of each cell's regression, from the same regression on its whole neighbourhood. See docs/methods.md."""

from collections.abc import Callable

import numpy as np

from climbma.approaches.bma.consensus.regression import HELD, Errors, coefficients, normalised, ratio, regress
from climbma.engine.plan import Params
from climbma.kernels.regression import OBSERVED, YEAR, Penalty, Record

REGIONAL_COUNT = 0.1  # the regional weights vary as if Dirichlet about equal ones, with this count for each model
LOCAL_COUNT = 3.0  # and a cell's about the region's at least as with this count
REGIONAL_GAIN = 0.2  # the standard deviation of the regional gain about 0
LOCAL_GAIN = 0.25  # and the least of a cell's about the region's
LEAST_GAIN = 0.3  # the priors on the weights are as for a gain of at least this
EVIDENCE = (0.5, 3.5)  # in standard errors: trust in the models rises from 0 to 1 between these
TREND_EVIDENCE, OWN_TREND_EVIDENCE = 4.0, 2.5  # the ratios of signal to noise variance from which a trend counts
SHIFTS, BLOCKS, TREND_BLOCKS = 40, 24, 12

Average = Callable[[np.ndarray], np.ndarray]


def average_by(weights: np.ndarray, used: np.ndarray) -> Average:
    """What takes values (anchor, ...) to their means over each anchor's neighbours that are `used`."""
    total = weights @ used

    def around(values: np.ndarray) -> np.ndarray:
        flat = values.reshape(len(values), -1) * used[:, None]
        return ratio(weights @ flat, total[:, None]).reshape(values.shape)

    return around


def prior_of(record: Record, series: np.ndarray, around: Average, weighs: bool = True) -> Params:
    """At each anchor: the regional `shares` and `gain`, a cell's precisions about them, `trust`, and no trends.

    `series` are those of the record. Unless it `weighs`, the shares are held at those before any data.
    """
    rows, columns = np.tril_indices(series.shape[1] - 1)
    gram, x, z = np.zeros_like(record.gram), series[:, :OBSERVED], series[:, OBSERVED]
    gram[:, rows, columns] = gram[:, columns, rows] = around(record.gram[:, rows, columns])
    xx, xz, size, shares = *_products(gram), around(record.size), around(record.shares)
    mean = _combined(record.shares, x)
    mm, mz = around(np.column_stack([np.vecdot(mean, mean), np.vecdot(mean, z)])).T
    gain = ratio(mz, mm)
    left = z - gain[:, None] * mean
    noise = ratio(around(np.vecdot(left, left)), size).clip(1e-12)
    chance = _chance(mean, left, around)
    gain_noise = np.maximum(ratio(chance, mm), 1e-3 * noise)
    regional, local = _dependence(record, x, mean, left, noise, around)

    groups, typical = xz.shape[1], np.maximum(gain, LEAST_GAIN) ** 2
    tight = noise * regional * groups * (groups * REGIONAL_COUNT + 1) / typical if weighs else HELD * size
    b = regress(gram, Penalty(normalised(shares), tight, 0 * gain, gain_noise * ratio(mm, size) / REGIONAL_GAIN**2))
    squares = np.column_stack([mm, np.einsum("ckk->ck", xx)])
    prior = {
        "shares": normalised(b + 1e-9 * shares),
        "gain": b.sum(1),
        "dependence": local,
        "trust": _trust(ratio(np.column_stack([mz, xz]), np.sqrt(gain_noise[:, None] * squares))),
    }
    share_variance, gain_variance = _straying(record, b, prior["shares"], local, around)
    prior["share_precision"] = local / np.maximum(share_variance, typical / groups / (groups * LOCAL_COUNT + 1))
    prior["share_precision"] += 0 if weighs else 1e30
    prior["gain_precision"] = local / np.maximum(gain_variance, LOCAL_GAIN**2)
    return prior | {"regional_trend": 0 * gain, "own_trend": 0 * gain}


def _products(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those among the predictors, and those with the observations."""
    return gram[:, :OBSERVED, :OBSERVED], gram[:, OBSERVED, :OBSERVED]


def _combined(b: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.einsum("ck,ckt->ct", b, x)


def _chance(mean: np.ndarray, left: np.ndarray, around: Average) -> np.ndarray:
    """The variance of the neighbourhood's sum of products when the two series are shifted against each other in time.

    It holds all the dependence between times and between cells.
    """
    times = mean.shape[1]
    twice, shifts = np.tile(left, 2), np.unique(np.arange(SHIFTS) * times // SHIFTS)[times > 1 :]
    products = np.column_stack([np.vecdot(mean, twice[:, shift : shift + times]) for shift in shifts])
    return (around(products) ** 2).mean(1)


def _blocks(times: int, count: int) -> np.ndarray:
    """(time, block): 1 where a row lies in a block."""
    return np.eye(min(count, times))[np.arange(times) * min(count, times) // times]


def _dependence(
    record: Record, x: np.ndarray, mean: np.ndarray, left: np.ndarray, noise: np.ndarray, around: Average
) -> tuple[np.ndarray, np.ndarray]:
    """How noisy the evidence on the weights is, in the neighbourhood and in a cell, if one cell of independent rows
    has 1. It is judged by how much blocks of time differ."""
    blocks = _blocks(mean.shape[1], BLOCKS)
    count, (cells, groups, times) = blocks.shape[1], x.shape
    parts = ((x * left[:, None]).reshape(-1, times) @ blocks).reshape(cells, groups, count)
    parts -= ((mean * left) @ blocks)[:, None]
    parts -= parts.sum(2, keepdims=True) * blocks.mean(0)
    xx = _products(record.gram)[0]
    apart = np.einsum("ckk->c", xx) - 2 * np.einsum("cjk,ck->c", xx, record.shares) + groups * np.vecdot(mean, mean)
    expected = around(apart) * noise * (count - 1) / count
    regional, local = ratio((around(parts) ** 2).sum((1, 2)), expected), ratio(around((parts**2).sum((1, 2))), expected)
    return regional.clip(1e-3), local.clip(1)


def _trust(scores: np.ndarray) -> np.ndarray:
    """From the standard scores of the plain mean and of each model. Beforehand, the first is as likely as the rest."""
    odds = np.exp(scores.clip(0, 9) ** 2 / 2)
    return np.interp(np.sqrt(2 * np.log((odds[:, 0] + odds[:, 1:].mean(1)) / 2)), EVIDENCE, (0, 1))


def _straying(
    record: Record, b: np.ndarray, shares: np.ndarray, local: np.ndarray, around: Average
) -> tuple[np.ndarray, np.ndarray]:
    """The variances of cells' coefficients and gains about the regional ones: what their pull has beyond noise."""
    xx, xz = _products(record.gram)
    pull, noise = xz - np.einsum("cjk,ck->cj", xx, b), Errors.of(record, b).noise * local
    centred = xx - xx.mean(1, keepdims=True)
    centred -= centred.mean(2, keepdims=True)
    excess = pull.var(1) * pull.shape[1] - noise * np.einsum("ckk->c", centred)
    common = Errors.of(record, shares).variance
    sums = excess, np.einsum("cjk,cjk->c", centred, centred), (shares * pull).sum(1) ** 2 - noise * common, common**2
    means = around(np.column_stack(sums))
    return ratio(means[:, 0], means[:, 1]), ratio(means[:, 2], means[:, 3])


def trends(record: Record, series: np.ndarray, root: np.ndarray, prior: Params, around: Average) -> Params:
    """The errors' `regional_trend`, and the share `own_trend` of a cell's departure from it that is kept.

    `root` holds the roots of the sample weights.
    """
    left = series[:, OBSERVED] - _combined(coefficients(record, prior)[0], series[:, :OBSERVED])
    when, blocks = series[:, YEAR], _blocks(root.shape[1], TREND_BLOCKS)
    errors, times, counts = ((values * root) @ blocks for values in (left, when, root))
    products, squares = np.vecdot(left, when), record.gram[:, YEAR, YEAR]

    def noise(slope: np.ndarray, errors: np.ndarray, times: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """A row's variance about a line, from the scatter of the blocks' means."""
        return ratio((errors - slope[:, None] * times) ** 2, counts).sum(1) / max(blocks.shape[1] - 2, 1)

    regional, own = ratio(around(products), around(squares)), ratio(products, squares)
    doubt = ratio(noise(regional, *map(around, (errors, times, counts))), around(squares) * regional**2)
    trend = regional * (1 - TREND_EVIDENCE * doubt).clip(0) * prior["trust"]
    stray = around((own - trend) ** 2 * squares)
    doubt = ratio(around(noise(own, errors, times, counts)), stray)
    return {
        "regional_trend": trend,
        "own_trend": (1 - OWN_TREND_EVIDENCE * doubt).clip(0) * prior["trust"] * (stray > 0),
    }
