"""An approach's steps over the parts that `by` or `sliding` make. Fits, folds, windows and resamples all come here."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from climbma.engine.anchors import SUMMARY_BYTES, Surroundings
from climbma.engine.approach import approach_of
from climbma.engine.block import FOLDS_KEPT, Block
from climbma.engine.distribution import Distribution, piecewise
from climbma.engine.plan import Params, Plan, Window


def summaries(anchors: Block | None, window: Window, plan: Plan) -> list[Params]:
    """Each part's summary of the region, worked out once for all blocks. Empty if the approach asks for none."""
    if anchors is None:
        return []
    if (found := _kept(anchors).get(key := (plan.key, window.key))) is None:
        _keep(anchors, key, found := _survey(anchors, window, plan))
    return found


def survey_together(whole: Surroundings, anchors: Block, windows: Sequence[Window], plan: Plan) -> None:
    """Get the summaries ahead of their use, with the help of the others who work on the region."""
    wanted = {(plan.key, window.key): partial(_survey, anchors, window, plan) for window in windows}
    for key, found in whole.shared_out({key: work for key, work in wanted.items() if key not in _kept(anchors)}):
        if not _keep(anchors, key, found):
            break


def _survey(anchors: Block, window: Window, plan: Plan) -> list[Params]:
    seen = anchors.seen_by(window, FOLDS_KEPT)
    return [approach_of(plan.options).survey(seen, part, plan) for part in plan.parts(window)]


def _kept(anchors: Block) -> dict[Hashable, list[Params]]:
    return anchors.once("summaries", dict)


def _keep(anchors: Block, key: tuple[str, tuple[bytes, ...]], found: list[Params]) -> bool:
    """Whether there was room for one more window's summaries."""
    size = sum(map(len, key[1])) + sum(np.asarray(own).nbytes for part in found for own in part.values())
    kept = _kept(anchors)
    if fits := (not kept or (len(kept) + 1) * size <= SUMMARY_BYTES):
        kept[key] = found
    return fits


def train(block: Block, window: Window, plan: Plan) -> Params:
    """The parameters (cell, part, ...). For a block with `area`, the first axis is the region."""
    approach, found, seen = approach_of(plan.options), summaries(block.anchors, window, plan), block.seen_by(window)
    parts = enumerate(plan.parts(window))
    return stack([approach.train(seen, part, plan, found[i] if found else {}) for i, part in parts])


def climate(block: Block, window: Window, plan: Plan) -> Params:
    """Only each cell's own climate (cell, part, ...): what completes a regional fit."""
    approach, seen = approach_of(plan.options), block.seen_by(window)
    if not approach.has_climate(plan.options):
        return {}
    return stack([approach.climate(seen, part, plan) for part in plan.parts(window)])


def forecast(
    params: Params, found: Sequence[Params], block: Block, rows: np.ndarray, part: np.ndarray, plan: Plan
) -> Distribution:
    """The distribution at some rows of a block, from the parameters and each part's summary.

    `part` is each of those rows' part, or -1. The plan's timeline is the block's.
    """

    def piece(index: int, own: np.ndarray) -> Distribution:
        summary = found[index] if found else {}
        return approach_of(plan.options).forecast(one_part(params, index), block, own, plan, summary)

    if part.min() == part.max() >= 0:
        return piece(part[0], rows)
    places = {index: np.flatnonzero(part == index) for index in np.unique(part[part >= 0])}
    return piecewise([(own, piece(index, rows[own])) for index, own in places.items()], (len(block.f), len(part)))


def stack(parts: Sequence[Params]) -> Params:
    """The parts' parameters along a second axis."""
    if len(parts) == 1:
        return {name: array[:, None] for name, array in parts[0].items()}
    return {name: np.stack([part[name] for part in parts], 1) for name in parts[0]}


def one_part(params: Params, index: int) -> Params:
    """Working copies of one part's parameters."""
    return {name: np.array(array[:, index], float, order="C") for name, array in params.items()}
