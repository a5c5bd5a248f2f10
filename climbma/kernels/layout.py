"""From the arrays that users hold to the layout that kernels want."""

import numpy as np

from climbma.kernels.compiling import kernel


@kernel
def _take_times(source: np.ndarray, rows: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Copy each run of consecutive rows, which end at `ends`, as one stretch."""
    for series in range(len(out)):
        start = np.uint64(0)
        for end in ends:
            first = rows[start]
            for t in range(end - start):
                value = source[series, first + t]
                out[series, start + t] = value if abs(value) < np.inf else np.nan
            start = end


@kernel
def _turn(source: np.ndarray, out: np.ndarray) -> None:
    """From (model, time, cell) to (cell, model, time), in stretches of time that stay in the first cache."""
    members, times, cells = source.shape
    for k in range(members):
        for start in range(0, times, 128):
            given = source[k, start : start + 128]
            for cell in range(cells):
                taken = out[cell, k, start:]
                for t in range(len(given)):
                    value = given[t, cell]
                    taken[t] = value if abs(value) < np.inf else np.nan


def _read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous float array of one numba type for each precision, however the user's was laid out."""
    view = np.ascontiguousarray(array, np.float32 if array.dtype == np.float32 else np.float64).view()
    view.flags.writeable = False
    return view


def gather(source: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """A float64 copy of some times of (cell, time) or (cell, model, time), with time contiguous and infinities NaN."""
    cells, times = len(source), source.shape[-1]
    rows = np.arange(times) if rows is None else rows
    out = np.empty((*source.shape[:-1], len(rows)))
    if cells > 1 and 0 < abs(source.strides[0]) < abs(source.strides[-1]):  # cells lie side by side in memory
        turned = source.reshape(cells, -1, times).transpose(1, 2, 0)
        whole = len(rows) == times and (rows == np.arange(times)).all()
        _turn(_read_only(turned if whole else turned[:, rows]), out.reshape(cells, -1, len(rows)))
    else:
        first, end = rows.min(), rows.max() + 1
        if not source.flags.c_contiguous or source.dtype.kind != "f":  # copy no more than is wanted
            source, rows = source[..., first:end], rows - first
        series = _read_only(source).reshape(-1, source.shape[-1])
        ends = np.append(np.flatnonzero(rows[1:] != rows[:-1] + 1) + 1, len(rows))
        _take_times(series, rows.astype(np.uint64), ends.astype(np.uint64), out.reshape(-1, len(rows)))
    return out
