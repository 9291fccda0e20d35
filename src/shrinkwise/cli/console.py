"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from shrinkwise.cli.spelling import in_option_terms
from shrinkwise.plots.text import printable


def show(result: str) -> None:
    print(result, flush=True)


def tell(line: str) -> None:
    if sys.stderr is not None:
        print(printable(line), file=sys.stderr, flush=True)


def tell_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        tell(f"Note: {in_option_terms(note)}")


@contextmanager
def gathered_warnings() -> Iterator[list[str]]:
    """The text of each warning, with no line of source code around it."""
    messages: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: messages.append(str(message))
        yield messages


def as_json(value: Any) -> str:
    """ASCII, so that no control character reaches a terminal. What is not finite is null."""

    def plain(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, dict):
            return {key: plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(value), indent=2, default=str)
