"""From the arrays that users hold to the layout that kernels want."""

import numpy as np

from climbma.kernels.compiling import kernel, outer_kernel


@kernel
def stretches(rows: np.ndarray) -> np.ndarray:
    """Where each run of consecutive rows ends among them."""
    ends, count = np.empty(len(rows), np.uint64), 0
    for i in range(1, len(rows) + 1):
        if i == len(rows) or rows[i] != rows[i - 1] + np.uint64(1):
            ends[count] = i
            count += 1
    return ends[:count]


@outer_kernel
def _take_times(source: np.ndarray, rows: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Copy each run of consecutive rows, which end at `ends`, as one stretch."""
    for series in range(len(out)):
        start = np.uint64(0)
        for end in ends:
            given, taken = source[series, rows[start] :], out[series, start:end]
            for t in range(len(taken)):
                taken[t] = given[t] if abs(given[t]) < np.inf else np.nan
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
        if not source.flags.c_contiguous or source.dtype.kind != "f":  # copy no more than is wanted
            source, rows = source[..., rows.min() : rows.max() + 1], rows - rows.min()
        series, rows = _read_only(source).reshape(-1, source.shape[-1]), rows.astype(np.uint64)
        _take_times(series, rows, stretches(rows), out.reshape(-1, len(rows)))
    return out
