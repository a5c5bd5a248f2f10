"""Quantile delta mapping: correct each quantile's bias, and keep the model's change in that quantile."""

import numpy as np

from climbma.bma.plan import Params
from climbma.bma.projection import climate
from climbma.bma.timeline import Timeline
from climbma.kernels.projection import window_ranks

LEVELS = (np.arange(25) + 0.5) / 25
REACH = 15  # years on each side of a value, among which it is ranked


def fit_quantiles(f: np.ndarray, y: np.ndarray, s: np.ndarray, times: Timeline, terms: int, ratio: bool) -> Params:
    """The training quantiles (..., term, level): of the amounts for a ratio, else of what mean and trend leave."""
    series = np.where(s[:, None] > 0, np.concatenate([y[:, None], f], 1), np.nan)
    bins = times.bins(terms)
    quantiles = np.full((*series.shape[:2], terms, len(LEVELS)), np.nan)
    for term in np.unique(bins):
        values = series[..., bins == term]
        if not ratio:
            values, when = (
                array - climate.known_mean(array)[..., None]
                for array in (values, times.position[bins == term] + 0 * values)
            )
            values -= when * (climate.known_mean(when * values) / climate.known_mean(when**2).clip(1e-300))[..., None]
        count = np.isfinite(values).sum(2, keepdims=True)
        quantiles[:, :, term] = _interpolate(np.sort(values), LEVELS * count - 0.5, (count - 1).clip(0))
    return {"obs_quantiles": quantiles[:, 0], "model_quantiles": quantiles[:, 1:]}


def _interpolate(table: np.ndarray, place: np.ndarray, last: np.ndarray | int) -> np.ndarray:
    """Values at fractional places along the last axis, held constant past both ends."""
    place = np.clip(place, 0, last)
    low = place.astype(int)
    below, above = (np.take_along_axis(table, index, -1) for index in (low, np.minimum(low + 1, last)))
    return below + (place - low) * (above - below)


def mapped(f: np.ndarray, times: Timeline, params: Params, ratio: bool) -> np.ndarray:
    """Corrected anomalies (cell, model, time) for new model output."""
    bins, out = times.bins(params["obs_cycle"].shape[-1]), np.empty_like(f)
    for term in np.unique(bins):
        rows = np.flatnonzero(bins == term)
        rows = rows[np.argsort(times.position[rows], kind="stable")]
        values = np.ascontiguousarray(f[..., rows])
        place = _ranks(values, times.year[rows].astype(float), not ratio) * len(LEVELS) - 0.5
        observed, modelled = (
            _interpolate(table, place, len(LEVELS) - 1)
            for table in (params["obs_quantiles"][:, None, term], params["model_quantiles"][:, :, term])
        )
        if ratio:
            gain = climate.safe_ratio(observed, modelled)
            out[..., rows] = observed + gain * (values - modelled) - params["obs_cycle"][:, term, None, None]
        else:
            out[..., rows] = values - params["model_cycle"][:, :, term, None] + observed - modelled
    return out


def _ranks(values: np.ndarray, years: np.ndarray, detrend: bool) -> np.ndarray:
    distinct, first = np.unique(years, return_index=True)
    start = np.maximum(np.minimum(distinct - REACH, distinct[-1] - 2 * REACH), distinct[0])
    window = [np.searchsorted(years, start), np.searchsorted(years, start + 2 * REACH, "right")]
    spans = np.stack([first, np.append(first[1:], len(years)), *window], 1)
    ranks = np.empty_like(values)
    window_ranks(values.reshape(-1, len(years)), years - years[0], spans, detrend, ranks.reshape(-1, len(years)))
    return ranks
