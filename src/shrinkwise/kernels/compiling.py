"""The decorator that every kernel uses."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from shrinkwise.kernels.linking import PIPELINE
from shrinkwise.runtime import clock
from shrinkwise.runtime.progress import at_terminal

# Sums may be reordered, so that they vectorize. Infinities keep their meaning: bounds and incumbents use them.
OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

_njit: Any = numba.njit  # its stubs lack the options that leave out wrappers

# Reference counts are atomic, and dominate short loops. A function without them cannot allocate.
KERNEL: dict[str, Any] = OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True}
LEAN = KERNEL | {"no_cpython_wrapper": True, "pipeline_class": PIPELINE}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep it on disk where a folder is writable."""
    try:
        return _njit(cache=True, **KERNEL)(function)
    except RuntimeError:
        return _njit(**KERNEL)(function)


def helper(function: Callable[..., Any]) -> Any:
    """A `lean` function that may allocate."""
    return _njit(**LEAN | {"_nrt": True})(function)


def lean(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _njit(**LEAN)(function)


def ordered(function: Callable[..., Any]) -> Any:
    """A `lean` function whose sums keep their order, and whose code becomes part of its callers' loops."""
    return _njit(forceinline=True, **LEAN | {"fastmath": {"contract"}})(function)


def shared(function: Callable[..., Any]) -> Any:
    """A plain function to Python, and a `lean` one to kernels."""
    return register_jitable(**LEAN)(function)


def inside(compiled: Any) -> Any:
    """A `kernel` as another kernel calls it."""
    return lean(compiled.py_func)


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
