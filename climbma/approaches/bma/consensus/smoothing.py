"""A model's field smoothed over the neighbourhood often predicts a cell better than its value there."""

from dataclasses import replace

import numpy as np

from climbma.approaches.bma.consensus.neighbours import among, to_cells
from climbma.approaches.bma.consensus.prior import average_by
from climbma.approaches.bma.consensus.regression import ratio
from climbma.engine.block import Block
from climbma.engine.families.gamma import nonnegative
from climbma.engine.families.interface import sample_of
from climbma.engine.parameters import Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.kernels.bias import WEIGHT, XX, XY, YY
from climbma.kernels.layout import gather, stretches
from climbma.kernels.smoothing import blend, candidates

SHARES = np.array([0, 0.5, 0.8, 1])  # of the smoothed field in a predictor, all equally likely beforehand
LEAST_SHARE = 0.01  # less is not worth the work
COVERED = 0.99  # of its usual weight: a smoothed value from fewer anchors would jump with their climates
REACH = 1.5  # widths of its training range: an anchor further out than this does not drag its neighbours along
PARAMETERS = {
    "smoothing": Parameter(("anchor",), "share of the smoothed field in the predictors"),
    "anchor_climate": Parameter(
        ("anchor", "model", "statistic"), "mean, least and greatest value of the model in training", "own"
    ),
}


def survey(anchors: Block, window: Window, plan: Plan) -> Params:
    """Each anchor's share of the smoothed field: the posterior mean, by the correlations in its neighbourhood."""
    if among(anchors).smoothing is None:
        return {}
    rows = window.some_rows
    wide, cover = _training_fields(anchors, plan)
    own, climate = _checked(gather(anchors.f, rows), plan), np.empty((*wide.shape[:2], 3))
    candidates(own, gather(wide, rows), SHARES, climate, mixed := np.empty((len(own), len(SHARES), len(rows))))
    normal = replace(plan, options=plan.options.but(family="normal"))
    blank = anchors.with_forecasts(np.empty((len(own), len(SHARES), wide.shape[2])))
    sums = sample_of(blank, window, normal, lambda f, rows: np.copyto(f, mixed))[0].sums
    correlation, size = ratio(sums[..., XY], np.sqrt(sums[..., XX] * sums[..., YY])), sums[..., WEIGHT]
    means = average_by(among(anchors).borrowing, np.where(size.any(1), 1.0, 0.0))(np.stack([correlation, size], 1))
    evidence = -0.5 * means[:, 1] * np.log(1 - means[:, 0].clip(0, 0.9999) ** 2)
    odds = np.exp(evidence - evidence.max(1, keepdims=True))
    share = odds @ SHARES / odds.sum(1)
    if cover.shape[2] > 1:
        cover = ratio(cover[..., rows], cover[..., rows].max(2, keepdims=True))
        share[((cover > 0) & (cover < COVERED)).any((1, 2))] = 0
    return {"smoothing": share * (share > LEAST_SHARE), "anchor_climate": climate}


def key(summary: Params) -> bytes | None:
    """What tells the blend from others: None if it changes nothing."""
    return summary["smoothing"].tobytes() if "smoothing" in summary and summary["smoothing"].any() else None


def blend_training(block: Block, plan: Plan, summary: Params, f: np.ndarray, rows: np.ndarray) -> None:
    """Mix the smoothed fields into f, which is a working copy of the block's forecasts at these rows."""
    if key(summary):
        _blend(f, _training_fields(block.anchors or block, plan)[0], rows, block, plan, summary)


def blend_new(f: np.ndarray, rows: np.ndarray, block: Block, plan: Plan, summary: Params) -> None:
    """The same for new model output, in which an anchor may be missing or wild."""
    if key(summary):
        anchors, climate = block.anchors or block, summary["anchor_climate"]
        wide = anchors.once((rows.tobytes(), climate.tobytes()), lambda: _new_fields(anchors, rows, climate, plan))
        _blend(f, wide, np.arange(len(rows)), block, plan, summary)


def _blend(f: np.ndarray, wide: np.ndarray, rows: np.ndarray, block: Block, plan: Plan, summary: Params) -> None:
    nearest, rows = to_cells(block), rows.astype(np.uint64)
    blend(_checked(f, plan), wide, rows, stretches(rows), *nearest, nearest(summary["smoothing"]))


def _checked(f: np.ndarray, plan: Plan) -> np.ndarray:
    return nonnegative(f, "forecasts", plan.options.family) if plan.options.bounded else f


def _smoothed(f: np.ndarray, anchors: Block) -> tuple[np.ndarray, np.ndarray]:
    """The means (anchor, model, time) over the anchors present, and their weight: once, if it never changes."""
    near, known = among(anchors).smoothing, np.isfinite(f)
    assert near is not None
    cover = np.tensordot(near, known[..., :1] if (known == known[..., :1]).all() else known, 1)
    wide = np.tensordot(near, f if known.all() else np.where(known, f, 0), 1)
    wide /= np.where(cover > 0, cover, np.nan)
    return wide, cover


def _training_fields(anchors: Block, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Nothing is learnt in smoothing, so all windows share it."""
    return anchors.once("smoothed", lambda: _smoothed(_checked(gather(anchors.f), plan), anchors))


def _new_fields(anchors: Block, rows: np.ndarray, climate: np.ndarray, plan: Plan) -> np.ndarray:
    """Departures are smoothed apart from the training means, so that a missing anchor keeps its part in those."""
    mean, least, greatest = np.moveaxis(climate, 2, 0)[..., None]
    f, reach = _checked(gather(anchors.f, rows), plan), REACH * (greatest - least)
    wide = _smoothed(f.clip(least - reach, greatest + reach) - mean, anchors)[0] + _smoothed(mean, anchors)[0]
    return wide.clip(0) if plan.options.bounded else wide
