"""Finds models that repeat one another, and leaves the poorer of each such pair out of the weighting."""

import numpy as np

from climbma.engine.plan import MIN_SAMPLES, Params, Plan
from climbma.engine.sample import Corrected

ALIKE = 0.95


def correlations(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlation of each pair of series (cell, model, time) over the times that both have, and their number."""
    known = np.isfinite(x)
    first = np.take_along_axis(x, known.argmax(2)[..., None], 2)  # about one of its values, a constant is exactly 0
    x = x - first
    if not known.all():
        x[~known] = 0
    if (known == known[:, :1]).all():  # the usual case, in which a model's sums are the same beside any other
        count, total, squares = (a[..., None] for a in (known[:, :1].sum(2), np.einsum("ckt->ck", x), np.vecdot(x, x)))
    else:
        present = known.astype(float)
        count, total, squares = (values @ present.mT for values in (present, x, x * x))
    variance = count * squares - total**2
    scale = np.where((count >= MIN_SAMPLES) & (variance > 0) & (variance.mT > 0), variance * variance.mT, np.nan)
    return (count * (x @ x.mT) - total * total.mT) / np.sqrt(scale), np.broadcast_to(count, scale.shape)


def redundant(data: Corrected, plan: Plan) -> np.ndarray:
    """(cell, model): whether a model with less training error, itself kept, correlates with it above `prune`.

    That model must have all its rows. Members of a group are exchangeable on purpose, and are never pruned.
    """
    limit = ALIKE if plan.options.prune is True else plan.options.prune
    correlation, shared = correlations(np.where(data.sample.s[:, None] > 0, data.sample.x, np.nan))
    repeats = (correlation > limit) & (shared == np.diagonal(shared, 0, 1, 2)[..., None])
    repeats &= (np.bincount(plan.group)[plan.group] == 1)[:, None]
    cells, kept = np.arange(len(repeats)), np.zeros_like(data.active)
    for model in np.argsort(np.where(data.active, data.error, np.inf), 1, kind="stable").T:
        kept[cells, model] = data.active[cells, model] & ~(repeats[cells, model] & kept).any(1)
    return data.active & ~kept


def restored(found: Params, pruned: np.ndarray) -> Params:
    """A solution without the pruned models, with them back at weight 0, to stand in if no other model arrives."""
    found = found | {"weights": np.where(pruned, 0.0, found["weights"])}
    if found["sigma"].ndim == 2:
        found["sigma"] = np.where(pruned, np.fmax.reduce(found["sigma"], 1, keepdims=True), found["sigma"])
    return found
