"""The clock of time limits. It stands still while kernels compile, so that a first call gets as far as later ones."""

import time

_paused_for, _paused_at, _depth = 0.0, 0.0, 0


def now() -> float:
    return (_paused_at if _depth else time.monotonic()) - _paused_for


def pause() -> None:
    """Pauses nest. Numba compiles under one lock, so they come from one thread at a time."""
    global _paused_at, _depth
    if not _depth:
        _paused_at = time.monotonic()
    _depth += 1


def resume() -> None:
    global _paused_for, _depth
    if _depth == 1:
        _paused_for += time.monotonic() - _paused_at
    _depth -= 1
