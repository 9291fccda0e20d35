"""Arrays in a nameless temporary file, so that further passes over a table neither parse it nor hold it in memory."""

import errno
import mmap
import pickle
import shutil
import tempfile
import threading
import weakref
from typing import Any, NamedTuple

ALIGNMENT = 64


class Entry(NamedTuple):
    outline: bytes  # the value without its arrays' contents; it never leaves this process's memory
    start: int
    buffers: list[slice]  # from `start`


class Spill:
    """Raises OSError where `size` bytes would take over half of the free space."""

    def __init__(self, size: int) -> None:
        if size > shutil.disk_usage(tempfile.gettempdir()).free / 2:
            raise OSError(errno.ENOSPC, "too little room for a temporary file")
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def _pad(self, multiple: int) -> int:
        self._file.write(bytes(-self._file.tell() % multiple))
        return self._file.tell()

    def store(self, value: Any) -> Entry:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        with self._lock:
            start, places = self._pad(mmap.ALLOCATIONGRANULARITY), []
            for buffer in buffers:
                first = self._pad(ALIGNMENT) - start
                places.append(slice(first, first + self._file.write(buffer.raw())))
            self._file.flush()
        return Entry(outline, start, places)

    def load(self, entry: Entry) -> Any:
        """The arrays are mapped, and take memory only while the value lives."""
        size = entry.buffers[-1].stop
        mapped = memoryview(mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_COPY, offset=entry.start))
        return pickle.loads(entry.outline, buffers=[mapped[place] for place in entry.buffers])
