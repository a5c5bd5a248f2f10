"""From the arrays that users hold to the layout that kernels want."""

import numpy as np

from climbma.kernels.compiling import kernel


@kernel
def _gather(source: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    cells, members, times = out.shape
    if abs(source.strides[2]) <= abs(source.strides[0]) or cells == 1:
        for cell in range(cells):
            for k in range(members):
                for t in range(times):
                    out[cell, k, t] = source[cell, k, rows[t]]
    else:  # cells lie side by side in memory: go by tiles, so that each cache line is fetched once
        for k in range(members):
            for first in range(0, cells, 16):
                for start in range(0, times, 8):
                    for cell in range(first, min(first + 16, cells)):
                        for t in range(start, min(start + 8, times)):
                            out[np.uint64(cell), k, np.uint64(t)] = source[np.uint64(cell), k, rows[np.uint64(t)]]
    flat = out.reshape(-1)
    for i in range(len(flat)):
        flat[i] = flat[i] if abs(flat[i]) < np.inf else np.nan


def gather(source: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """A float64 copy of some times of (cell, time) or (cell, model, time), with time contiguous and infinities NaN."""
    rows = np.arange(source.shape[-1], dtype=np.uint64) if rows is None else rows.astype(np.uint64)
    out = np.empty((*source.shape[:-1], len(rows)))
    view = source.astype(np.float32 if source.dtype == np.float32 else np.float64, copy=False).view()
    view.flags.writeable = False  # one compiled version serves read-only and writable input
    if source.ndim == 2:
        _gather(view[:, None], rows, out[:, None])
    else:
        _gather(view, rows, out)
    return out
