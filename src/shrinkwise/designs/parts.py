"""Data in parts that are read on demand. This file runs them on threads; `api.distributed` runs them on a cluster."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from shrinkwise.designs.source import merge
from shrinkwise.designs.spill import Spill
from shrinkwise.designs.storage import shares
from shrinkwise.runtime.workers import Workers

# Each holds a part in memory, so further cores help within a part.
MOST_READERS = 3

# Takes a part, its place among the parts, and the threads that it may use.
Work = Callable[[Any, int, Workers], Any]


class Parts(Protocol):
    def reduce(self, work: Work, workers: Workers) -> Any:
        """The `total` of the results of all parts, in their order."""

    def gathered(self, work: Work, workers: Workers) -> "Parts":
        """That total as a single part, which stays where it was computed."""

    def kept(self, read: Work, size: int, workers: Workers) -> "Parts | None":
        """The lists that `read` yields, of about `size` bytes in all, stored for quick passes. None without room."""


def total(results: Iterable[Any]) -> Any:
    return functools.reduce(merge, results, None)


class _Share(Workers):
    """Some of a call's threads. They report no stages of their own, and stop when the call does."""

    def __init__(self, threads: int, whole: Workers) -> None:
        super().__init__(threads)
        self._whole = whole

    def tick(self, steps: float = 0) -> None:
        super().tick()
        self._whole.tick()


class LocalParts:
    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts

    def reduce(self, work: Work, workers: Workers) -> Any:
        runs = shares(len(self._parts), min(workers.threads, MOST_READERS))

        def run(places: slice) -> Any:
            own = _Share(workers.threads // len(runs), workers)
            return total(work(self._parts[at], at, own) for at in range(places.start, places.stop))

        return total(workers.map(run, runs))

    def gathered(self, work: Work, workers: Workers) -> Parts:
        return LocalParts([self.reduce(work, workers)])

    def kept(self, read: Work, size: int, workers: Workers) -> Parts | None:
        try:
            spill = Spill(size)
            stored = self.reduce(lambda *part: list(map(spill.store, read(*part))), workers)
        except OSError:
            return None
        return LocalParts([_Reloaded(spill, entry) for entry in stored])


class _Reloaded(Iterable[Any]):
    def __init__(self, spill: Spill, entry: Any) -> None:
        self._load = functools.partial(spill.load, entry)

    def __iter__(self) -> Any:
        yield self._load()
