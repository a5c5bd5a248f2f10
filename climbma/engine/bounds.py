"""Keeps a model's new values near those that its correction was fitted to. A line says nothing far beyond them."""

import numpy as np

from climbma.engine.options import Options
from climbma.engine.plan import Params
from climbma.engine.sample import Sample, range_of
from climbma.kernels import ranges

TOGETHER = 1.0  # the further widths of their ranges to which models are followed when they all agree
TOGETHER_TRANSFORMED = 0.5  # undoing a root magnifies them


def fit_bounds(sample: Sample, options: Options) -> Params:
    """`predictor_range`, for a sample's predictors. The textbook's lines have no bounds."""
    if options.preset == "textbook":
        return {}
    ends = sample.ends
    if options.bias in ("additive", "none"):  # a slope of 1 magnifies nothing, so a flat model may move as y did
        lacking = np.diff(range_of(sample.z[:, None], sample.z, sample.s)) - np.diff(ends)
        ends = ends + lacking.clip(0) * [-0.5, 0.5]
    return {"predictor_range": ends}


def bound(x: np.ndarray, params: Params, power: float | None = None) -> None:
    """Hold new predictors x (cell, model, time) near the fit's `predictor_range`, in place, if it has one."""
    if "predictor_range" in params:
        together = TOGETHER if (power or 1) == 1 else TOGETHER_TRANSFORMED
        ranges.bound(x, params["predictor_range"], params["weights"], together)
