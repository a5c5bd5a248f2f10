"""The decorators that compile kernels, at first use, into a cache that many processes can share."""

import functools
import gc
import hashlib
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from climbma.common.errors import ClimbmaWarning
from climbma.common.locks import lock

# These flags let sums vectorise but leave NaN and infinity their meaning, so any kernel may test for them.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
OPTIONS["no_cfunc_wrapper"] = True
# A helper allocates nothing and so needs no reference counts, whose atomic updates outweigh a short record's sums.
# (`_nrt` is numba's documented switch for that; see `register_jitable`.)
# It is always inlined: a fresh compilation and a cached one then round alike, and the loops around it vectorise.
HELPER_OPTIONS: dict[str, Any] = OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}

# Unlike `njit`, this does not compile a helper again for each constant that it is given.
helper = register_jitable(**HELPER_OPTIONS)
# LLVM optimises a helper anew in every function above it. The large ones at the top are pasted in before it sees them.
outer_helper = numba.njit(**HELPER_OPTIONS, inline="always")

# numba renews a cached kernel only when its own file changes, but helpers from the other files are compiled into it.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()[:8]


def implements(hook: Callable[..., Any], family: type) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function as what `hook` does when its first argument is of this named-tuple class."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def choose(*args: Any) -> Callable[..., Any] | None:
            return function if args[0].instance_class is family else None

        overload(hook, jit_options=cast(Any, HELPER_OPTIONS), strict=False)(choose)
        return function

    return register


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


@contextmanager
def _no_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and searching them for garbage takes a ninth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def kernel(function: Callable[..., Any], options: dict[str, Any] = OPTIONS) -> Callable[..., Any]:
    """Compile a function that Python calls. Processes that start together take turns, so only the first compiles."""

    @functools.cache
    def dispatcher() -> Any:
        function.__qualname__ = f"{function.__name__}_{_DIGEST}"  # the cache's files are named after it
        try:
            return numba.njit(**options, cache=True)(function)
        except RuntimeError:
            _warn_uncached()
            return numba.njit(**options)(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        compiled = dispatcher()
        if not compiled.overloads:
            folder = compiled.stats.cache_path
            turn = lock(Path(folder, f"{function.__name__}.lock")) if folder else nullcontext()
            with turn, event.install_listener("numba:compile", _Announce()), _no_collection():
                compiled.compile(tuple(numba.typeof(arg) for arg in args))
        return compiled(*args)

    return call


def outer_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel of outer helpers. Like them, it allocates nothing and keeps no reference counts."""
    return kernel(function, OPTIONS | {"_nrt": False})
