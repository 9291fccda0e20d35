"""The `shrinkwise` command. Nothing here imports NumPy before a command runs, which keeps --help quick."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from shrinkwise.cli.console import tell
from shrinkwise.cli.spelling import in_option_terms
from shrinkwise.errors import InputError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE, TERMINATED = 2, 130, 141, 143


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. With no arguments it is the whole process, and reads `sys.argv`."""
    if arguments is not None:
        return _status(list(arguments))
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115  (a closed stream is None)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # As an exception, it removes a file that is half written.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    # Imports make many objects and no garbage, so the collector's usual pace, and its sweep at exit, only cost time.
    gc.set_threshold(200_000, 20, 20)
    status = _status(sys.argv[1:])
    gc.freeze()
    if status:  # what could not be written is not tried again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _status(arguments: list[str]) -> int:
    try:
        return _run(arguments or ["--help"])
    except InputError as error:
        tell(f"Error: {in_option_terms(str(error))}")
        return BAD_INPUT
    except KeyboardInterrupt:
        tell("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except MemoryError:
        tell("Error: There is not enough memory. Use fewer columns or a lower degree.")
    except OSError as error:
        tell(f"Error: {error}")
    return 1


def _run(arguments: list[str]) -> int:
    import typer

    from shrinkwise.cli.app import app

    command = typer.main.get_command(app)
    try:
        with command.make_context("shrinkwise", arguments) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        where = getattr(getattr(error, "ctx", None), "command_path", "shrinkwise")
        tell(f"Error: {error.format_message()} (see `{where} --help`)")
        return BAD_INPUT
    return 0
