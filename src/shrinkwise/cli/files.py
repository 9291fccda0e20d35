"""The files that a command reads, and the checks on those that it will write."""

import os
import signal
import stat
import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from shrinkwise.api.writing import whole_file
from shrinkwise.cli.options import Reading
from shrinkwise.errors import InputError
from shrinkwise.tables.files import TableFile

FIGURE_FORMATS = ("png", "svg", "pdf")


def table(names: list[str], reading: Reading) -> TableFile:
    import polars  # noqa: F401

    if hasattr(signal, "siginterrupt"):
        # The handler that Polars installs resumes a blocked read or write, so Ctrl-C would wait on a silent pipe.
        signal.siginterrupt(signal.SIGINT, True)
    if "-" not in names:
        return TableFile(names if len(names) > 1 else names[0], **asdict(reading))
    if len(names) > 1:
        raise InputError("Standard input (-) cannot be read together with files. Give one or the other.")
    if sys.stdin is None:
        raise InputError("Standard input is closed, so there is no table to read from it.")
    return TableFile(sys.stdin.buffer, **asdict(reading))


def _identity(file: Any) -> tuple[int, int] | None:
    """What a regular file is, under whichever name, link or open stream."""
    try:
        found = os.stat(os.path.expanduser(file) if isinstance(file, str) else file.fileno())
    except (OSError, ValueError, AttributeError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[Any]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input or another output."""
    read = set(map(_identity, inputs)) - {None}
    if _identity(sys.stdout) in read:
        raise InputError("Standard output is one of the input files. Send it to another file.")
    taken: dict[str, str] = {}
    for option, name in outputs.items():
        if name is None:
            continue
        if name in ("", "-"):
            raise InputError(f"{option} needs the name of a file, not {name!r}.")
        if option == "--plot" and _extension(name) not in FIGURE_FORMATS:
            raise InputError(f"--plot {name} must end in .png, .svg or .pdf.")
        path = os.path.realpath(os.path.expanduser(name))
        folder = os.path.dirname(path)
        if _identity(name) in read:
            raise InputError(f"{option} {name} would overwrite an input of this command. Choose another name.")
        if taken.setdefault(path, option) != option:
            raise InputError(f"{taken[path]} and {option} both name {name}. Give each a file of its own.")
        if os.path.isdir(path) or name.endswith(os.sep):
            raise InputError(f"{option} {name} is a folder. Name a file in it.")
        if not os.path.exists(name) and not os.path.isdir(folder):
            raise InputError(f"{option} {name} cannot be written, because there is no folder {folder}.")
        if not os.access(name if os.path.exists(name) else folder, os.W_OK):
            raise InputError(f"{option} {name} cannot be written: permission is denied.")


def _extension(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


def write_figure(figure: Any, name: str) -> None:
    with whole_file(name) as file:
        figure.savefig(file, format=_extension(name), dpi=150)
