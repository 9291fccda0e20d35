"""Dask collections and files as parts that workers read. Their results meet in a tree, and only its root comes back.

Dask does the scheduling, and recomputes what a lost worker held.
"""

import ctypes
import functools
import io
import math
import os
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from shrinkwise.api.chunks import Chunk, memory_bytes
from shrinkwise.api.large_files import active_client
from shrinkwise.api.options import Options
from shrinkwise.api.streaming import Stream, refuse_early, starts_of, streamed_training
from shrinkwise.api.training import Given, Training
from shrinkwise.designs.parts import LocalParts, Parts, Work, total
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import spans
from shrinkwise.errors import InputError
from shrinkwise.runtime.workers import Workers
from shrinkwise.tables.detect import is_dask, is_table
from shrinkwise.tables.pieces import Origin

FAN_IN = 8
ARGUMENTS = {"target": "y", "weight": "sample_weight", "offset": "offset", "group": "groups"}


class _Pickler(cloudpickle.Pickler):
    """The client's threads and progress bar stay behind. Results that the workers hold go by their number."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.held: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, DaskParts):
            self.held.append(value.parts)
            return _held, (len(self.held) - 1,)
        return (Workers, (1,)) if isinstance(value, Workers) else super().reducer_override(value)


def _held(number: int) -> None:
    """`_Unpickler` puts the result itself here."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, work: bytes, held: list[Any]) -> None:
        super().__init__(io.BytesIO(work))
        self._held = held

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return (lambda number: LocalParts(self._held[number])) if found is _held else found


def _packed(work: Any) -> list[Any]:
    """One task that all others share, and those that it mentions. As bytes, Dask neither searches nor hashes it."""
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.dump(work)
    return [dask.delayed(buffer.getvalue(), pure=False), pickler.held]


def _unpacked(packed: list[Any]) -> Any:
    return _Unpickler(*packed).load()


class _WarmHeap:
    """Dask starts its workers with MALLOC_TRIM_THRESHOLD_, under which glibc maps each array over 128 kB afresh.

    A pass makes thousands of those, and their page faults would take longer than its arithmetic. So the limits are
    lifted while a task runs, to where glibc would put them by itself.
    """

    TRIM, MMAP = -1, -3  # the parameters of mallopt

    def __init__(self) -> None:
        self._tasks, self._lock = 0, threading.Lock()

    def _count(self, change: int) -> None:
        with self._lock, suppress(KeyError, ValueError, AttributeError, OSError, TypeError):
            self._tasks += change
            usual = int(os.environ["MALLOC_TRIM_THRESHOLD_"]), int(os.environ.get("MALLOC_MMAP_THRESHOLD_", 2**17))
            for parameter, value in zip((self.TRIM, self.MMAP), (2**26, 2**25) if self._tasks else usual, strict=True):
                ctypes.CDLL(None).mallopt(parameter, value)

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *_: object) -> None:
        self._count(-1)


_WARM_HEAP = _WarmHeap()


def _run(work: list[Any], part: Any, at: int) -> Any:
    with _WARM_HEAP, Workers(1) as own:
        return _unpacked(work)(part, at, own)


def _merged(*results: Any) -> Any:
    with Workers(1):
        return total(results)


class _Stored:
    """Rows on a worker. Dask goes by their size when it moves tasks, or spills to disk."""

    def __init__(self, read: Work, *part: Any) -> None:
        self._pieces: list[Rows] = list(read(*part))

    def __iter__(self) -> Iterator[Rows]:
        return iter(self._pieces)

    def __sizeof__(self) -> int:
        return sum(8 * (rows.design.stored + len(rows.y) * (4 + rows.fold_count)) for rows in self._pieces)


class DaskParts:
    """With no client, Dask's own threads run the tasks."""

    def __init__(self, parts: list[Any], client: Any, are_bounded: bool = True) -> None:
        self.parts, self._client, self._are_bounded = parts, client, are_bounded

    @staticmethod
    def of(parts: list[Any], client: Any) -> "DaskParts":
        """From descriptions of files. One of them may stand for more rows than a worker can hold."""
        return DaskParts([dask.delayed(_unpacked)(_packed(part)) for part in parts], client, False)

    def _each(self, work: Work) -> list[Any]:
        packed, run = _packed(work), dask.delayed(_run, pure=False)
        return [run(packed, part, at) for at, part in enumerate(self.parts)]

    def _tree(self, work: Work) -> Any:
        level, merged = self._each(work), dask.delayed(_merged, pure=False)
        while len(level) > 1:
            level = [merged(*level[span]) for span in spans(len(level), FAN_IN)]
        return level[0]

    def _persisted(self, tasks: list[Any]) -> Parts:
        tasks = self._client.persist(tasks, optimize_graph=False) if self._client else list(dask.persist(*tasks))
        return DaskParts(tasks, self._client)

    def reduce(self, work: Work, workers: Workers) -> Any:
        if self._client is None:
            return self._tree(work).compute(optimize_graph=False)
        future = self._client.compute(self._tree(work), optimize_graph=False)
        # `result(timeout=)` fails inside Dask when its time runs out just as the work ends.
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        while not (ended.wait(0.5) or future.done()):
            workers.tick()
        return future.result()

    def gathered(self, work: Work, workers: Workers) -> Parts:
        return self._persisted([self._tree(work)])

    def kept(self, read: Work, size: int, workers: Workers) -> Parts | None:
        limits = _memory_limits(self._client) or [memory_bytes()]
        if size > sum(limits) / 2 or (not self._are_bounded and size > len(self.parts) * min(limits) / 4):
            return None
        return self._persisted(self._each(functools.partial(_Stored, read)))


def _memory_limits(client: Any) -> list[int]:
    workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else ()
    return [worker["memory_limit"] or memory_bytes() for worker in workers]


def least_memory(client: Any) -> int:
    return min([memory_bytes(), *_memory_limits(client)])


def _as_chunk(X: Any, values: Any, first: int | None, at: int) -> Chunk:
    """`values` are those of `Given`."""
    label = f"partition {at}"
    if is_table(X):
        from shrinkwise.tables.sources import load

        X = load(X)
        X.origin = Origin(label, functools.partial("row {} (counting from 0) of {label}".format, label=label))
    elif hasattr(X, "to_scipy_sparse"):  # a block of the `sparse` library
        X = X.to_scipy_sparse()
    elif isinstance(X, np.ndarray):  # one that came over the network may be unaligned, and so be copied in each product
        X = np.require(X, requirements="A")
    return Chunk(X, Given(*values), first or 0, label if first is None else "")


def _as_part(X: Any, first: int | None, at: int, *values: Any) -> list[Chunk]:
    return [_as_chunk(X, values, first, at)]


def _by_rows(values: Any, argument: str) -> Any:
    """An array with its columns in one block, or a frame."""
    if not hasattr(values, "_meta"):
        raise InputError(f"{argument} must be a Dask array, frame or series, not {type(values).__name__}.")
    if not isinstance(values, da.Array):
        return values
    if values.ndim not in (1, 2):
        raise InputError(f"{argument} must have one or two dimensions, not shape {values.shape}.")
    if math.isnan(math.prod(values.shape[1:])):
        values = values.copy().compute_chunk_sizes()
    return values.rechunk({1: -1}) if values.ndim == 2 and values.numblocks[1] > 1 else values


def _known_lengths(values: Any) -> list[int | None]:
    if not isinstance(values, da.Array):
        return [None] * values.npartitions
    return [None if math.isnan(size) else size for size in values.chunks[0]]


def _blocks(values: Any, optimize: bool = False) -> list[Any]:
    """Optimizing may join the partitions of a frame, and hides what two collections share."""
    blocks = values.to_delayed(optimize_graph=optimize)
    return list(blocks.ravel()) if isinstance(values, da.Array) else blocks


def _counted_lengths(values: Any) -> list[int]:
    known = _known_lengths(values)
    if None in known:
        return list(dask.compute(*(dask.delayed(np.shape)(block)[0] for block in _blocks(values))))
    return known  # type: ignore[return-value]


def _aligned(values: Any, argument: str, lengths: list[int]) -> Any:
    """Per-row values as an array with the blocks of X."""
    if not is_dask(values):
        values = da.from_array(np.asarray(values), chunks=-1, name=False)
    values = _by_rows(values, argument)
    if not isinstance(values, da.Array):
        values = values.to_dask_array(lengths=_counted_lengths(values))
    elif None in _known_lengths(values):
        values = values.copy().compute_chunk_sizes()
    if len(values) != sum(lengths):
        raise InputError(
            f"{argument} has shape {values.shape}, but X has {sum(lengths):,} rows. Give one value for each row."
        )
    return values.rechunk({0: tuple(lengths)})


def distributed_training(X: Any, y: Any, options: Options, workers: Workers, validated: bool) -> Training:
    refuse_early(options, options.family)
    X, given, client = _by_rows(X, "X"), Given.of(y, options), active_client()
    is_array, names = isinstance(X, da.Array), given.names(X._meta)
    if is_array and names:
        name = next(iter(names.values()))
        raise InputError(f"{name!r} names a column, but X is an array. Pass a table, or give the values.")
    beside = {
        role: _by_rows(value, ARGUMENTS[role]) if is_dask(value) else value
        for role, value in given._asdict().items()
        if role not in names and value is not None and not np.isscalar(value)
    }
    lengths: Any = _known_lengths(X)
    # Collections of unknown lengths that have as many partitions are taken to match, and each chunk checks that.
    paired = None in lengths and all(is_dask(value) and _known_lengths(value) == lengths for value in beside.values())
    if not paired:
        lengths = _counted_lengths(X)
        beside = {role: _aligned(value, ARGUMENTS[role], lengths) for role, value in beside.items()}
    blocks = _blocks(X, optimize=not beside and not is_array)
    lengths = [None] * len(blocks) if paired else lengths
    firsts = starts_of(lengths)
    columns = [
        _blocks(beside[role]) if role in beside else [value] * len(blocks) for role, value in given._asdict().items()
    ]
    make = dask.delayed(_as_part, pure=False)
    parts = [make(block, firsts[at], at, *(column[at] for column in columns)) for at, block in enumerate(blocks)]
    width = (X.shape[1] if X.ndim == 2 else 1) if is_array else None
    stream = Stream(DaskParts(parts, client), lengths, names, least_memory(client), width)
    return streamed_training(stream, options, workers, validated)


def _predict(method: list[Any], X: Any, first: int | None, at: int) -> Any:
    chunk = _as_chunk(X, [None], first, at)
    with chunk.located():
        return _unpacked(method)(chunk.X)


def predict_lazily(method: Callable[[Any], Any], X: Any) -> Any:
    """A Dask array of `method` on each block of rows. Its result for no rows checks the columns, and gives the type."""
    X = _by_rows(X, "X")
    with warnings.catch_warnings(action="ignore"):
        empty = method(np.empty((0, *X.shape[1:])) if isinstance(X, da.Array) else X._meta)
    firsts = starts_of(known := _known_lengths(X))[:-1]
    lengths = [math.nan if length is None else length for length in known]
    packed, predict, axis = _packed(method), dask.delayed(_predict, pure=False), empty.shape.index(0)
    blocks = [
        da.from_delayed(predict(packed, block, first, at), [size or length for size in empty.shape], meta=empty)
        for at, (block, first, length) in enumerate(zip(_blocks(X), firsts, lengths, strict=True))
    ]
    return da.concatenate(blocks, axis=axis)
