"""A progress bar on standard error that appears only once the work has proved to be long."""

import sys
import threading
import time
from typing import Any

QUIET_SECONDS = 1.0


def at_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class Progress:
    """Counts steps of the current stage. `wanted=None` means: only at a terminal."""

    def __init__(self, wanted: bool | None = None) -> None:
        self._wanted = at_terminal() if wanted is None else wanted
        self._show_from = time.monotonic() + QUIET_SECONDS
        self._lock = threading.Lock()
        self._bar: Any = None
        self._label = "Fitting"
        self._total: float | None = None
        self._done = 0.0

    def stage(self, label: str, total: float | None = None) -> None:
        """Begin a stage of `total` steps, or of unknown length."""
        self._label, self._total, self._done = label, total, 0.0

    def advance(self, steps: float = 1) -> None:
        if not self._wanted:
            return
        with self._lock:
            self._done += steps
            if time.monotonic() >= self._show_from:
                self._bar = self._bar or _start_bar()
                self._bar.update(0, description=self._label, total=self._total, completed=self._done)

    def close(self) -> None:
        with self._lock:
            self._wanted = False
            if self._bar is not None:
                self._bar.stop()


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=at_terminal(),
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
