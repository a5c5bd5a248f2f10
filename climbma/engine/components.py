"""The means and weights of a mixture's components, from a fit's lines and the models' anomalies."""

import numpy as np

from climbma.common.timeline import Timeline
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params
from climbma.kernels.components import Components, Lines, components

PARAMETERS = {
    "contraction": Parameter((), "share of its distance from the consensus that each component keeps"),
    "trend": Parameter((), "yearly trend that is added to the consensus", "fitted"),
    "trend_years": Parameter(
        ("trend_term",), "year at which the trend adds nothing, and the first and last it follows"
    ),
    "own_error": Parameter(("model",), "variance of the model's own error, over that of the error that all share"),
    "error_cycle": Parameter(("cycle_month",), "factor on the variance about the components, in each calendar month"),
}


def has_consensus(params: Params) -> bool:
    """Whether a fit's components lie about a consensus, and not each on its own line."""
    return "contraction" in params


def of(x: np.ndarray, params: Params, times: Timeline) -> Components:
    """The components for the predictors x (cell, model, time). About a consensus, `variance` follows the month."""
    found = _components(x, params, times, len(x), len(x))
    if "error_cycle" in params:
        found.variance[...] *= params["error_cycle"][:, times.bins(params["error_cycle"].shape[1])]
    return found


def consensus(x: np.ndarray, params: Params, times: Timeline) -> np.ndarray:
    """Their weighted mean (cell, time) alone."""
    return _components(x, params, times, 1, 1).centre


def left_out(x: np.ndarray, params: Params, times: Timeline, z: np.ndarray, leverage: np.ndarray) -> Components:
    """The components of training rows, as they would be without each row's observation z. They keep no weights."""
    return _components(x, params, times, len(x), 1, (z, leverage))


def _components(
    x: np.ndarray, params: Params, times: Timeline, means: int, weights: int, training: tuple[np.ndarray, ...] = ()
) -> Components:
    """With the means and the weights of so many cells."""
    table, row = np.empty((0, 0)), np.empty(0)
    none = {"own_error": table, "contraction": row, "trend": row, "trend_years": table}
    lines = Lines(*(np.ascontiguousarray((none | params)[name]) for name in Lines._fields))
    found = Components(*(np.empty((n, *x.shape[1:])) for n in (means, weights)), *np.empty((3, len(x), x.shape[2])))
    components(x, lines, times.position, *(training or (table, row)), found)
    return found
