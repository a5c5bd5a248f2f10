"""Tercile categories: their edges from the training years, and the scores of probabilities for them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from climbma.common.errors import InputError
from climbma.common.units import convert, quantity
from climbma.engine.cells import Outputs
from climbma.engine.members import quantiles_of_sorted
from climbma.engine.normals import FEWEST, by_month
from climbma.kernels import scores
from climbma.verify.scoring import ratio
from climbma.verify.trial import Trial

CATEGORIES = ("below", "normal", "above")
BINS = 10
DRY = 0.1  # mm/day
ROC_BINS = 20
TABLE = ("reliability_count", "reliability_probability", "reliability_events")
_EVENTS = np.eye(3)[:, :, None] * (1 - np.eye(3))[:, None]  # for each category, the pairs of it and another

TERCILE_SCORES = {
    "rps": ("held-out ranked probability score of the tercile probabilities", False),
    "rpss": ("held-out ranked probability skill score against climatology", False),
    "rpss_equal_odds": ("held-out ranked probability skill score against one third for each tercile", False),
    "rps_equal_odds": ("ranked probability score of one third for each tercile", False),
    "roc_area": ("held-out area under the ROC curve of the probability's departure from climatology's", False),
    "groc": ("held-out generalised ROC area, of the probabilities' departure from climatology's", False),
    "roc_count": ("number of held-out forecasts whose departure, plus one third, is in this bin", False),
    "roc_events": ("number of those forecasts after which the category occurred", False),
    "dry": ("share of the samples whose climate is too dry for terciles", False),
    "reliability_count": ("number of held-out forecasts with a probability in this bin", False),
    "reliability_probability": ("sum of those forecasts' probabilities", False),
    "reliability_events": ("number of those forecasts after which the category occurred", False),
}


def dry_limit(given: float | None, attrs: Mapping[Any, Any], family: str | None) -> float:
    """The lower edge at or under which terciles mean nothing: for rain 0.1 mm/day, or 0 where units do not tell."""
    if given is not None:
        return given
    if attrs.get("anomaly") or (family != "gamma0" and quantity(attrs.get("variable"), attrs) != "precipitation"):
        return -np.inf
    try:
        rate = xr.DataArray(DRY, attrs={"units": "mm/day", "season": attrs.get("season", "")})
        return float(convert(rate, attrs["units"])) if attrs.get("units") else 0.0
    except InputError:
        return 0.0


def edges_of(y: np.ndarray, months: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The terciles (2, cell, wanted time) of training values y (cell, time) in the same month, as NumPy's quantile."""
    labels, place = np.unique(wanted, return_inverse=True)
    table, count = by_month(y, months, labels)
    edges = np.where(count >= FEWEST, quantiles_of_sorted(table, count, np.array([1, 2]) / 3), np.nan)
    return np.moveaxis(edges, -1, 0)[..., place]


def held_out_edges(trial: Trial, y: np.ndarray) -> np.ndarray:
    """Each held-out row's edges, from its fold's training rows of the whole record y (cell, time)."""
    month = trial.plan.timeline.month * trial.cyclic
    return np.concatenate([edges_of(y[:, f.train.rows], month[f.train.rows], month[f.test]) for f in trial.folds], -1)


def too_dry(edges: np.ndarray, limit: float) -> np.ndarray:
    """Where there are no three categories: the lower edge is near zero, or the edges coincide."""
    return ((edges[0] >= 0) & (edges[0] <= limit)) | (edges[0] == edges[1])


def outcomes(y: np.ndarray, edges: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The category observed, or -1. A value on an edge belongs below it."""
    category = (y > edges[0]).astype(np.int8) + (y > edges[1])
    return np.where(used & np.isfinite(y + edges[0]), category, np.int8(-1))


def probabilities(below: Any) -> np.ndarray:
    """(category, ...) from the probabilities (2, ...) of lying at or below each edge."""
    shares = np.empty((3, *below[0].shape))
    shares[0] = below[0]
    np.subtract(below[1], below[0], out=shares[1])
    np.subtract(1, below[1], out=shares[2])
    return np.maximum(shares, 0, out=shares)


def ranked_score(low: np.ndarray | float, high: np.ndarray | float, outcome: np.ndarray) -> np.ndarray:
    """The sum over both edges of (P(X <= edge) - [y <= edge])**2."""
    return (low - (outcome < 1)) ** 2 + (high - (outcome < 2)) ** 2


def reliability_table(probability: np.ndarray, outcome: np.ndarray, bins: int = BINS) -> np.ndarray:
    """(cell, `TABLE`, category, bin)."""
    table = np.empty((len(outcome), len(TABLE), len(CATEGORIES), bins))
    scores.reliability_sums(np.ascontiguousarray(probability), np.ascontiguousarray(outcome), table)
    return table


def leaning(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """From -1 to 1, the order in which Mason and Weigel's two-alternative test puts forecasts of three categories.

    It asks whether a draw from one forecast more often lies above a draw from another than below it. With
    a = 1 - P(below) and b = 1 - P(above), the difference of those chances is a b' - a' b, so a / b gives the order.
    """
    return (1 - low - high) / (1 - low + high).clip(1e-12)


def _ordered_share(signal: np.ndarray, outcome: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Of the pairs of times with outcomes (higher, lower) among `pairs`, the share that `signal` puts in that order."""
    scores.ordered_pairs(signal, outcome, wins := np.empty((len(outcome), 3, 3)))
    return ratio(np.einsum("cij,ij->c", wins, pairs), np.einsum("cij,ij->c", wins, pairs + pairs.T))


def tercile_scores(below: np.ndarray, outcome: np.ndarray) -> Outputs:
    """The scores of P(X <= edge), given as (edge, approach, cell, time). The reliability is the first approach's.

    The last approach is climatology. Edges from a few years are off by chance, and any fitted distribution knows which
    way: that alone gives a ROC area near 0.58 and beats equal odds. So both skill measures start from climatology's.
    """
    used = outcome >= 0
    count = np.where(used.any(1), used.sum(1), np.nan)
    sums, whole = np.empty((below.shape[1], len(outcome), 1, 1)), np.array([0, used.shape[1]])
    usual, usual_order, areas, groc = probabilities(below[:, -1]), leaning(*below[:, -1]), [], []
    for (low, high), total in zip(below.swapaxes(0, 1), sums, strict=True):
        scores.run_sums(ranked_score(low, high, outcome)[None], used, whole, total)
        departure = probabilities((low, high))
        departure -= usual
        areas.append([_ordered_share(own, outcome, pairs) for own, pairs in zip(departure, _EVENTS, strict=True)])
        groc.append(_ordered_share(leaning(low, high) - usual_order, outcome, np.tri(3, k=-1)))
    rps, even = sums[..., 0, 0].T / count[:, None], (5 - 3 * (outcome == 1).sum(1) / count) / 9
    own = probabilities(below[:, 0])
    table = reliability_table(own, outcome).astype(np.float32)
    departures = reliability_table(own - usual + 1 / 3, outcome, ROC_BINS).astype(np.float32)
    return {
        "rps": (("approach",), rps),
        "rpss": (("approach",), 1 - ratio(rps, rps[:, -1:])),
        "rpss_equal_odds": (("approach",), 1 - rps / even[:, None]),
        "rps_equal_odds": ((), even),
        "roc_area": (("approach", "category"), np.moveaxis(np.array(areas), -1, 0)),
        "groc": (("approach",), np.stack(groc, 1)),
        "roc_count": (("category", "roc_bin"), departures[:, 0]),
        "roc_events": (("category", "roc_bin"), departures[:, 2]),
    } | {name: (("category", "probability_bin"), table[:, i]) for i, name in enumerate(TABLE)}


def bin_middles(dim: str, long_name: str, bins: int = BINS) -> xr.Variable:
    """The coordinate of equal bins from 0 to 1."""
    return xr.Variable(
        dim, (np.arange(bins) + 0.5) / bins, {"long_name": f"middle of the bin of {long_name}", "units": "1"}
    )


def with_categories(result: xr.Dataset) -> xr.Dataset:
    """The result with its categories and bins labelled."""
    coords = {"category": list(CATEGORIES), "probability_bin": bin_middles("probability_bin", "forecast probability")}
    coords["roc_bin"] = bin_middles("roc_bin", "one third plus the departure from climatology", ROC_BINS)
    return result.assign_coords({dim: labels for dim, labels in coords.items() if dim in result.dims})
