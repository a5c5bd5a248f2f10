"""Timing helpers. Each bench_*.py has `def rows(quick: bool) -> Iterator[Row]`, which run.py gathers into one table."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Row:
    """One feature beside its peer or its floor, both measured in the same run."""

    feature: str  # what ran, through which interface
    case: str  # on what input
    ours: float
    peer_name: str
    peer: float
    target: float | None = None  # the most that ours / peer may be; 0.01 is "100 times faster"
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.ours / self.peer


def best_time(call: Callable[[], object], repeats: int = 3, warm: bool = True) -> float:
    """The least wall-clock seconds of several calls, after one that compiles and fills caches."""
    if warm:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
