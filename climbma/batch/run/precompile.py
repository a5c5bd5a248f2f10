"""Compiling, in two processes, the kernels that a first run will come to later.

numba compiles one function at a time in a process. The solver alone takes as long as all the other kernels, so one
process starts on it at once, and another takes those that forecast and score. Each calls them on a few made-up
values. The run finds them in the cache, or waits for the one that is under way.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numba.core import event

import climbma as cb
from climbma.batch.backends.workers import ONE_THREAD
from climbma.engine.distribution import Distribution, Gammas, Normals
from climbma.engine.members import Members
from climbma.kernels import ranges, scores

PARTS = ("solver", "scores")


class _Starter(event.Listener):
    """Starts the processes when the run first compiles, so that a run with a full cache has none."""

    def __init__(self, family: str, stack: ExitStack) -> None:
        self.family, self.stack, self.parts = family, stack, list(PARTS)

    def on_start(self, event: event.Event) -> None:
        while self.parts:
            command = [sys.executable, "-P", "-m", __name__, self.parts.pop(0), self.family]
            silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            process = self.stack.enter_context(subprocess.Popen(command, env=os.environ | ONE_THREAD, **silent))
            self.stack.callback(process.kill)

    def on_end(self, event: event.Event) -> None:
        """Nothing to add."""


@contextmanager
def compiling_ahead(family: str) -> Iterator[None]:
    """Inside it, a run of this family that has to compile gets help. The processes end with it."""
    with ExitStack() as stack, event.install_listener("numba:compile", _Starter(family, stack)):
        yield


def call_kernels(part: str, family: str) -> None:
    """Compile one of the `PARTS`, or load it from the cache."""
    if part == "solver":  # rain and wind share theirs, and wind comes to it sooner
        values = np.random.default_rng(0).gamma(4, size=(40, 3))
        cb.fit(values[:, 1:], values[:, 0], family="normal" if family == "normal" else "gamma", pool=0)
        return
    mixed, ones = np.full((2, 2, 2), 0.5), np.ones((2, 2))
    distribution: Distribution = (
        Normals(mixed, mixed, ones, 0.0, ones)
        if family == "normal"
        else Gammas(mixed, mixed, mixed, 0 * ones, ones, 1.0)
    )
    for forecast in (distribution, Members(mixed.copy(), np.arange(2))):
        for method in (forecast.crps, forecast.cdf, forecast.log_score):
            method(ones)
        forecast.quantile(0.5)
    used, outcome = ones > 0, ones.astype(np.int8)
    ranges.bound(mixed.copy(), mixed, ones, 1.0)
    scores.run_sums(mixed, used, np.array([0, 2]), np.empty((2, 2, 1)))
    scores.persistence(ones, ones, np.empty((3, 2)))
    scores.pit_histogram(mixed, mixed, used, np.empty((2, 2, 2)))
    scores.ordered_pairs(ones, outcome, np.empty((2, 3, 3)))
    scores.reliability_sums(mixed, outcome, np.empty((2, 3, 2, 2)))


if __name__ == "__main__":
    if sys.argv[1] == "scores" and sys.platform != "win32":
        os.nice(4)  # on two cores, the run needs the solver first
    call_kernels(*sys.argv[1:])
