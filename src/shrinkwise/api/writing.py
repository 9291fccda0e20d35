"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from shrinkwise.errors import InputError


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well. A pipe or a device is written directly."""
    name = os.path.expanduser(path)
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            with open(name, "wb") as file:
                yield file
            return
        final = os.path.realpath(name)
        draft = os.path.join(os.path.dirname(final), f".shrinkwise-{os.urandom(8).hex()}.part")
        try:
            with open(draft, "xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(final, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, final)
        finally:
            with suppress(OSError):
                os.remove(draft)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror}.") from None
