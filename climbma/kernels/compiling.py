"""The decorators that compile kernels, at first use, into a cache that many processes can share."""

import functools
import hashlib
import logging
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event

from climbma.common.errors import ClimbmaWarning

# These flags let sums vectorise but leave NaN and infinity their meaning, so any kernel may test for them.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
OPTIONS["no_cfunc_wrapper"] = True
# A helper allocates nothing and so needs no reference counts, whose atomic updates outweigh a short record's sums.
HELPER_OPTIONS: dict[str, Any] = OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}

helper = numba.njit(**HELPER_OPTIONS)
inlined = numba.njit(**HELPER_OPTIONS, forceinline=True)

# numba renews a cached kernel only when the kernel's own file changes. These files are compiled into the others.
_SHARED = ("compiling.py", "special.py", "solver.py", "newton.py", "quantiles.py", "streams.py")
_DIGEST = hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED)).hexdigest()[:8]


class _Announce(event.Listener):
    def on_start(self, event: event.Event) -> None:
        _say_compiling()

    def on_end(self, event: event.Event) -> None:
        """Nothing to add."""


@functools.cache
def _say_compiling() -> None:
    logging.getLogger("climbma").warning("Compiling the kernels that this run needs. Later runs reuse them.")


@functools.cache
def _warn_uncached() -> None:
    warnings.warn(
        "No writable folder for compiled kernels, so each run compiles them again. Set NUMBA_CACHE_DIR to one.",
        ClimbmaWarning,
        stacklevel=2,
    )


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. Processes that start together take turns, so only the first compiles."""

    @functools.cache
    def dispatcher() -> Any:
        function.__qualname__ = f"{function.__name__}_{_DIGEST}"  # the cache's files are named after it
        try:
            return numba.njit(**OPTIONS, cache=True)(function)
        except RuntimeError:
            _warn_uncached()
            return numba.njit(**OPTIONS)(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        compiled = dispatcher()
        if not compiled.overloads:
            folder = compiled.stats.cache_path
            turn = FileLock(Path(folder, f"{function.__name__}.lock")) if folder else nullcontext()
            with turn, event.install_listener("numba:compile", _Announce()):
                compiled.compile(tuple(numba.typeof(arg) for arg in args))
        return compiled(*args)

    return call
