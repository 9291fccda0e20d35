"""The decorator that every kernel uses."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import overload

from shrinkwise.runtime import clock
from shrinkwise.runtime.progress import at_terminal

# Sums may be reordered, so that they vectorize. Infinities keep their meaning: bounds and incumbents use them.
OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

_njit: Any = numba.njit  # its stubs lack the options that leave out wrappers


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep it on disk where a folder is writable."""
    try:
        return _njit(cache=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    except RuntimeError:
        return _njit(no_cfunc_wrapper=True, **OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It needs no Python wrapper, which halves its compile time."""
    return _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)


# Without reference counts, which are atomic and dominate short loops. Such a function cannot allocate.
LEAN: dict[str, Any] = {**OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def lean(function: Callable[..., Any]) -> Any:
    """A `helper` that allocates nothing."""
    return _njit(**LEAN)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A `lean` function with one caller. Numba optimizes all of a function's callees anew, so depth costs seconds."""
    return _njit(inline="always", **LEAN)(function)


def by_type(*, allocates: bool = False, **versions: Callable[..., Any]) -> Any:
    """A `lean` function with a version for each named tuple class that its first argument may have."""

    def dispatched(*_: Any) -> Any:
        raise TypeError("Only kernels can call this function.")

    def choose(*arguments: Any) -> Any:
        return versions[arguments[0].instance_class.__name__]

    choose.__signature__ = inspect.signature(next(iter(versions.values())))  # type: ignore[attr-defined]
    options: Any = {**LEAN, "_nrt": allocates}
    overload(dispatched, jit_options=options, strict=False)(choose)
    return dispatched


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        clock.pause()
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__) and at_terminal():
            self.said = True
            print("shrinkwise: compiling this solver, which takes a few seconds once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        clock.resume()


event.register("numba:compile", _CompileNotice())
