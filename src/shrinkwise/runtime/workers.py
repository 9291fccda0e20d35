"""The thread pool, and the hold on BLAS's own threads that keeps the two from competing for cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Self, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it beside NumPy's)
from threadpoolctl import ThreadpoolController

from shrinkwise.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 256
# Waking a thread takes about as long as this many floating-point operations.
WORTH_A_THREAD = 2e6


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def keep_freed_memory() -> None:
    """glibc returns freed memory beyond twice the largest block it has freed, so each pass would fault it in again."""
    np.empty(3 * 2**20)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Process:
    """What all fits in a process share. BLAS's thread count is global, so the last fit to end restores it."""

    def __init__(self) -> None:
        self.user_threads: list[int] = []
        self.restart()

    def restart(self) -> None:
        """Threads, and the locks they held, do not survive a fork."""
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="shrinkwise")
        self.fits = 0

    def enter(self) -> None:
        with self.lock:
            self.fits += 1
            if self.fits == 1:
                self.user_threads = [library.get_num_threads() for library in _blas_libraries()]
                self.limit_blas(1)

    def leave(self) -> None:
        with self.lock:
            self.fits -= 1
            if self.fits == 0:
                self.limit_blas(max(self.user_threads, default=1))

    def limit_blas(self, threads: int) -> None:
        for library, allowed in zip(_blas_libraries(), self.user_threads, strict=False):
            library.set_num_threads(min(threads, allowed))


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.restart)


class Workers:
    """The threads and the progress bar of one call. Inside its `with` block BLAS runs on one thread."""

    def __init__(self, threads: int | None = None, progress: bool | None = False) -> None:
        self.threads = min(threads or usable_cores(), MAX_THREADS)
        self.progress = Progress(progress)
        self._mapping = False
        self._cancelled = False

    def __enter__(self) -> Self:
        _process.enter()
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()
        _process.leave()

    def tick(self, steps: float = 0) -> None:
        """Report progress, and stop here if another thread has failed or was interrupted."""
        if self._cancelled:
            raise CancelledError
        self.progress.advance(steps)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item], flops: float = float("inf")) -> list[Result]:
        """`[work(item) for item in items]`, shared with the pool when the total of `flops` repays that.

        The calling thread takes items too, so Ctrl-C is seen when its present compiled call returns.
        A map inside another runs on its own thread alone.
        """
        helpers = min(self.threads, len(items)) - 1
        if helpers < 1 or flops < WORTH_A_THREAD or self._mapping:
            return [work(item) for item in items]
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))
        failures: list[BaseException] = []

        def drain() -> None:
            try:
                for index in queue:
                    self.tick()
                    results[index] = work(items[index])
            except BaseException as failure:
                failures.append(failure)
                self._cancelled = True

        self._mapping = True
        try:
            futures = [_process.pool.submit(drain) for _ in range(helpers)]
            drain()
            for future in futures:
                if not future.cancel():
                    future.result()
        except BaseException:
            self._cancelled = True
            raise
        finally:
            self._mapping = False
        if failures:
            self._cancelled = False
            raise failures[0]
        return results

    @contextmanager
    def blas(self, flops: float) -> Iterator[None]:
        """Give the threads to BLAS for a factorization so large that it repays their idle spinning afterwards."""
        lend = flops > 2e9 and not self._mapping and _process.fits == 1
        if lend:
            _process.limit_blas(self.threads)
        try:
            yield
        finally:
            if lend:
                _process.limit_blas(1)
